//! Limits the reconciles that run at once per config and kind, so that a cloud that hangs holds up only its own.

use std::collections::{HashMap, HashSet, VecDeque};

use parking_lot::Mutex;

use super::Fleet;
use crate::api::Key;

const SEATS: usize = 32;

/// A config, and a kind.
type BenchId = (Key, &'static str);

#[derive(Default)]
pub(super) struct Seats(Mutex<HashMap<BenchId, Bench>>);

#[derive(Default)]
struct Bench {
    taken: usize,
    line: VecDeque<Key>,
    in_line: HashSet<Key>,
}

/// Dropping it wakes the next in line.
pub struct Seat<'a> {
    fleet: &'a Fleet,
    bench: BenchId,
}

impl Fleet {
    /// With no seat free, `user` is put in line. Nothing waits here, which would cost a task per object.
    pub fn take_seat(&self, config: Key, user: &Key) -> Option<Seat<'_>> {
        let (mut benches, id) = (self.seats.0.lock(), (config, user.kind));
        let bench = benches.entry(id.clone()).or_default();
        if bench.taken < SEATS {
            bench.taken += 1;
            return Some(Seat { fleet: self, bench: id });
        }
        if bench.in_line.insert(user.clone()) {
            bench.line.push_back(user.clone());
        }
        None
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let mut benches = self.fleet.seats.0.lock();
        let Some(bench) = benches.get_mut(&self.bench) else { return };
        bench.taken -= 1;
        while let Some(next) = bench.line.pop_front() {
            bench.in_line.remove(&next);
            self.fleet.wakeups.wake(&next);
            if self.fleet.cached(&next).is_some() {
                break;
            }
        }
        if bench.taken == 0 && bench.line.is_empty() {
            benches.remove(&self.bench);
        }
    }
}
