//! Time. It is always [`NOW`], and a tick makes everything older, up to an age beyond which nothing changes.
//!
//! | Tick | Of a call that is recorded at tick 0 |
//! |---|---|
//! | 0 | It may be sent |
//! | 1 | It may still arrive, and a read in the tick of its arrival may miss it |
//! | 2 | Its window has ended |
//!
//! Every pause between tries is over after one tick. A day never passes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use settle_guard::{Finished, FoundBy, Outcome, Record, Timing, Windows};

pub const NOW: Timestamp = Timestamp::constant(1_000_000, 0);
const TICK: SignedDuration = SignedDuration::from_secs(10);
pub const TIMING: Timing = Timing { settle_for: SignedDuration::from_secs(1), call_timeout: TICK };
pub const WINDOWS: Windows = Windows::seconds(5, 5);
/// The age at which the longest window that counts from a start or a deletion is over.
pub const LONG_AGO: u8 = 7;
const JUMP: SignedDuration = SignedDuration::from_hours(1);

pub fn ticks_ago(ticks: u8) -> Timestamp {
    NOW - TICK * i32::from(ticks)
}

pub fn fingerprint(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A record that can be part of a state. It has been through JSON, as in the cluster.
#[derive(Clone, Debug)]
pub struct Saved(Arc<(Record, u64)>);

impl Saved {
    pub fn new(mut record: Record) -> Self {
        // Nothing that is dropped here has a say in these models, but in the wording of a message.
        record.history.clear();
        if let Some(binding) = &mut record.binding {
            binding.resources_seen = binding.resources_seen.min(1);
            binding.creates_lost = binding.creates_lost.min(1);
            binding.found_by.take_if(|found_by| *found_by == FoundBy::Mark);
            // With no history at all, the guard would take the count for a day old.
            record.history.extend((binding.creates_lost > 0).then(|| Finished {
                verb: "Create".to_owned(),
                summary: String::new(),
                outcome: Outcome::Done,
                started_at: NOW,
                ended_at: NOW,
                request_id: None,
                message: None,
            }));
        }
        record.operation.iter_mut().for_each(|operation| operation.started_at = NOW);
        for attempts in &mut record.attempts {
            let is_teardown = matches!(&*attempts.verb, "Delete" | "Cancel") && attempts.subject.is_none();
            attempts.tries = attempts.tries.min(if is_teardown { 2 } else { 4 });
            attempts.failure = None;
            attempts.refusal.iter_mut().for_each(|refusal| refusal.count = 1);
        }
        let json = serde_json::to_string(&record).unwrap();
        Self(Arc::new((serde_json::from_str(&json).unwrap(), fingerprint(&json))))
    }

    /// `oldest_reading` is the age of the oldest reading that may yet be compared with it.
    pub fn after_a_tick(&self, oldest_reading: u8) -> Self {
        // What a clock wrote that was far ahead stays far ahead.
        self.moved(
            |time| if time > NOW + JUMP / 2 { time } else { time - TICK },
            ticks_ago(oldest_reading + 1),
        )
    }

    pub fn after_a_jump(&self, is_forward: bool) -> Self {
        self.moved(|time| if is_forward { time - JUMP } else { time + JUMP }, ticks_ago(1))
    }

    fn moved(&self, step: impl Fn(Timestamp) -> Timestamp, horizon: Timestamp) -> Self {
        let mut record = Record::clone(self);
        let mut times = Vec::new();
        if let Some(operation) = &mut record.operation {
            for call in operation.call.iter_mut().chain(&mut operation.follow_up) {
                // The length of its window still matters after a restart.
                let length = call.lost_after.duration_since(call.send_by);
                call.lost_after = step(call.lost_after).max(horizon);
                call.send_by = call.lost_after - length;
                times.push(&mut call.overdue_after);
            }
            times.extend(&mut operation.unconfirmed_since);
        }
        if let Some(it) = &mut record.maintenance {
            times.extend(
                [&mut it.drained_since, &mut it.changed_at, &mut it.well_since].into_iter().flatten(),
            );
        }
        for attempts in &mut record.attempts {
            times.push(&mut attempts.last_at);
            times.extend(attempts.refusal.as_mut().and_then(|refusal| refusal.retry_at.as_mut()));
        }
        times.extend(record.binding.as_mut().and_then(|binding| binding.visible_by.as_mut()));
        times.extend(record.drift.iter_mut().map(|drift| &mut drift.since));
        times.into_iter().for_each(|time| *time = step(*time).max(horizon));
        Self::new(record)
    }
}

impl Default for Saved {
    fn default() -> Self {
        Self::new(Record::default())
    }
}

impl std::ops::Deref for Saved {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.0.0
    }
}

impl PartialEq for Saved {
    fn eq(&self, other: &Self) -> bool {
        self.0.1 == other.0.1
    }
}

impl Eq for Saved {}

impl Hash for Saved {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.1.hash(hasher);
    }
}
