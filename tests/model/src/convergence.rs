//! From every state, once the faults stop, the system comes to rest within a bounded number of steps.
//!
//! stateright's `eventually` overlooks cycles, so this runs each state to its end instead: once with a cloud that is
//! faster than the operator, and once with one that is slower. Time is part of the state, so a round that changes
//! nothing and writes nothing will do the same for ever.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::sync::Mutex;

use crate::Bounds;
use crate::accidents::Course;
use crate::cloud::{Maker, Phase};
use crate::driver::{Sight, Stage};
use crate::events::Action;
use crate::promises::Promise;
use crate::time::fingerprint;
use crate::world::{Slot, Standing, World};

/// K. Each effect of the operator, the cloud and the clock is one step.
const MOST_STEPS: u32 = 400;

#[derive(Clone, Copy, Hash)]
enum Pace {
    FastCloud,
    SlowCloud,
}

#[derive(Default)]
pub struct Convergence(Mutex<Findings>);

#[derive(Default)]
struct Findings {
    /// The steps that remain from states that are known to come to rest.
    distances: HashMap<u64, u32>,
    longest_way: u32,
    endings: BTreeSet<String>,
}

impl Convergence {
    pub fn holds_from(&self, world: &World) -> bool {
        let findings = &mut *self.0.lock().unwrap();
        world.broken.is_some()
            || [Pace::FastCloud, Pace::SlowCloud]
                .into_iter()
                .all(|pace| findings.run(world, pace, None).is_ok())
    }

    pub fn findings(&self) -> (u32, BTreeSet<String>) {
        let findings = self.0.lock().unwrap();
        (findings.longest_way, findings.endings.clone())
    }
}

/// The promise that breaks after `world`, and the rounds that lead there.
pub fn explain(world: &World) -> (Promise, String) {
    let failure = |pace| {
        let mut log = "with no more faults:\n".to_owned();
        Some((Findings::default().run(world, pace, Some(&mut log)).err()?, log))
    };
    failure(Pace::FastCloud).or_else(|| failure(Pace::SlowCloud)).expect("a state that does not come to rest")
}

impl Findings {
    fn run(&mut self, start: &World, pace: Pace, mut log: Option<&mut String>) -> Result<(), Promise> {
        let world = World { left: Bounds { faults: 0, edits: 0 }, ..start.clone() };
        let (mut run, mut trail) = (Run { world, pace, steps: 0, writes: 0 }, Vec::new());
        run.finish_what_is_begun();
        let total = loop {
            let (key, steps, writes) = (fingerprint(&(&run.world, pace)), run.steps, run.writes);
            if let Some(broken) = run.world.broken.or((steps > MOST_STEPS).then_some(Promise::ComesToRest)) {
                return Err(broken);
            }
            if let Some(rest) = self.distances.get(&key) {
                break steps + rest;
            }
            trail.push((key, steps));
            run.round();
            log.iter_mut().for_each(|log| writeln!(log, "{}", run.world).unwrap());
            if key == fingerprint(&(&run.world, pace)) && writes == run.writes {
                for (index, slot) in (0..).zip(&run.world.slots) {
                    self.endings.insert(ending(&run.world, index, slot).ok_or(Promise::ComesToRest)?);
                }
                break steps;
            }
        };
        self.distances.extend(trail.into_iter().map(|(key, steps)| (key, total - steps)));
        self.longest_way = self.longest_way.max(total);
        if total <= MOST_STEPS { Ok(()) } else { Err(Promise::ComesToRest) }
    }
}

/// `None` for a silent wedge, or for a Ready that the cloud does not bear out.
fn ending(world: &World, index: u8, slot: &Slot) -> Option<String> {
    let Some(object) = &slot.object else {
        return Some(if world.own_things(index).next().is_some() { "Left" } else { "Gone" }.to_owned());
    };
    // A deletion rests only while a person has yet to decide about it.
    let is_undecided =
        object.is_held_as_one_of_many() && object.course != Course::Before && !world.is_kept(object);
    let bound = object.status.record.id().and_then(|id| world.cloud.get(id.parse().unwrap()));
    let is_as_wanted =
        bound.is_some_and(|it| (it.spec, it.phase, it.maker) == (object.spec, Phase::Running, Maker::Settle));
    match object.status.standing {
        Standing::Held { reason, token } if is_undecided && token != object.approve => {
            Some(reason.to_string())
        }
        _ if object.is_deleted || !world.cloud.is_in_service() => None,
        Standing::Ready if is_as_wanted => Some("Settled".to_owned()),
        Standing::Held { reason, .. } => Some(reason.to_string()),
        _ => None,
    }
}

impl World {
    pub fn bring_up(&mut self, object: u8) {
        let mut run = Run { world: self.clone(), pace: Pace::FastCloud, steps: 0, writes: 0 };
        for action in
            [Action::ParentRests, Action::Finish { thing: 1 }, Action::Tick, Action::Tick, Action::Tick]
        {
            run.perform(Action::Load { object });
            run.finish_what_is_begun();
            run.perform(action);
        }
        *self = run.world;
    }
}

struct Run {
    world: World,
    pace: Pace,
    steps: u32,
    writes: u32,
}

impl Run {
    fn perform(&mut self, action: Action) {
        self.steps += 1;
        self.world.perform(action);
    }

    fn finish_what_is_begun(&mut self) {
        while !self.world.is_idle() {
            let can_go = |(object, slot): (u8, &Slot)| {
                let leader = slot
                    .passes
                    .iter()
                    .position(|it| it.as_ref().is_some_and(|it| it.stage != Stage::AwaitReply))?;
                Some(Action::Advance { object, leader: leader as u8, sight: Sight::Fresh })
            };
            let next = (0..).zip(&self.world.slots).find_map(can_go);
            self.writes += u32::from(next.is_none());
            self.perform(next.unwrap_or(Action::Deliver { flight: 0 }));
        }
    }

    fn reconcile_all(&mut self) {
        for object in 0..self.world.cloud.report.objects() {
            self.perform(Action::Load { object });
            self.finish_what_is_begun();
        }
    }

    fn round(&mut self) {
        self.reconcile_all();
        if matches!(self.pace, Pace::SlowCloud) {
            self.perform(Action::Tick);
            self.reconcile_all();
        }
        for thing in self.world.cloud.things.clone().iter().filter(|thing| thing.is_at_work()) {
            self.perform(Action::Finish { thing: thing.id });
        }
        self.world.service_actions().for_each(|action| self.perform(action));
        if self.world.cloud.parent_is_busy {
            self.perform(Action::ParentRests);
        }
        self.perform(Action::Tick);
    }
}
