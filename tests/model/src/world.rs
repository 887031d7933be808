//! All the state: the cluster, the operator's memory, the network and the cloud.

use std::fmt;

use settle_guard::Reason;

use crate::Bounds;
use crate::accidents::{Accident, Course};
use crate::cloud::{Cloud, Report, Spec, Write};
use crate::driver::{Pass, Stage};
use crate::promises::{Promise, Witness};
use crate::time::{LONG_AGO, Saved};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct World {
    pub slots: Vec<Slot>,
    pub cloud: Cloud,
    /// The cloud as it was before a call of this tick, which a read may still show.
    pub lagging: Option<Cloud>,
    pub flights: Vec<Flight>,
    pub lane_holder: Option<u8>,
    /// Ticks since the operator started, or its clock jumped.
    pub clock_age: u8,
    pub left: Bounds,
    /// What may befall the first object.
    pub accident: Option<Accident>,
    /// Each leader has its own lanes, so they are promised to hold only under one.
    pub had_two_leaders: bool,
    pub broken: Option<Promise>,
}

/// One object, and all that is about it alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub object: Option<Object>,
    /// An earlier version, which the next reconcile gets in its place.
    pub stale: Option<Object>,
    /// The reconciles under way: the leader's, and a second leader's.
    pub passes: [Option<Pass>; 2],
    pub witness: Witness,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Object {
    pub spec: Spec,
    pub generation: u8,
    /// `replacePolicy: Auto`.
    pub auto: bool,
    pub approve: Option<u64>,
    pub is_deleted: bool,
    pub keep: bool,
    /// How far the accident has got. The driver looks just before it saves, so this counts as a change of the object.
    pub course: Course,
    pub has_finalizer: bool,
    pub status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Status {
    pub record: Saved,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Standing {
    /// Also for a generation that it has not seen.
    #[default]
    Working,
    Ready,
    /// Stalled, or waiting for the next day's tries.
    Held {
        reason: Reason,
        token: Option<u64>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Flight {
    pub write: Write,
    pub is_late: bool,
    /// The leader whose reconcile waits for the reply.
    pub caller: Option<u8>,
}

impl World {
    pub fn new(report: Report, accident: Option<Accident>, left: Bounds, auto: bool) -> Self {
        let object = Some(Object { auto, ..Object::default() });
        let slot = Slot { object, stale: None, passes: [None, None], witness: Witness::default() };
        let mut world = Self {
            slots: vec![slot; report.objects().into()],
            cloud: Cloud::new(report),
            lagging: None,
            flights: Vec::new(),
            lane_holder: None,
            clock_age: LONG_AGO,
            left,
            accident,
            had_two_leaders: false,
            broken: None,
        };
        // A sibling that is there from the start meets all that the first object does, with far fewer states.
        (1..report.objects()).for_each(|sibling| world.bring_up(sibling));
        world
    }

    pub fn slot(&mut self, object: u8) -> &mut Slot {
        &mut self.slots[usize::from(object)]
    }

    pub fn passes(&self) -> impl Iterator<Item = &Pass> {
        self.slots.iter().flat_map(|slot| slot.passes.iter().flatten())
    }

    /// Changes an object as the API server does: whoever read it before can no longer write to it.
    pub fn update(&mut self, object: u8, change: impl FnOnce(&mut Object)) {
        let holds_lane = self.lane_holder == Some(object);
        let slot = self.slot(object);
        if let Some(object) = &mut slot.object {
            change(object);
        }
        for pass in &mut slot.passes {
            // All that such a one has left to do is to fail at its save, so the states on the way are spared.
            pass.take_if(|it| !holds_lane && matches!(it.stage, Stage::Read | Stage::Save(_)));
            pass.iter_mut().for_each(|pass| pass.is_current = false);
        }
        if let Some(gone) = slot.object.take_if(|it| it.is_deleted && !it.has_finalizer) {
            self.lane_holder.take_if(|holder| *holder == object);
            self.witness_release(object, &gone);
        }
    }
}

impl fmt::Display for World {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for object in self.slots.iter().filter_map(|slot| slot.object.as_ref()) {
            let Status { record, standing } = &object.status;
            let operation =
                record.operation.as_ref().map(|it| (it.purpose, record.latest_call().map(|it| &it.verb)));
            write!(out, "{:?} {standing:?} bound to {:?}, open {operation:?}; ", object.spec, record.id())?;
        }
        let things =
            self.cloud.things.iter().map(|it| (it.id, it.maker, it.phase, it.spec.size, it.spec.shape));
        write!(out, "cloud {:?}", Vec::from_iter(things))?;
        let phase = self.slots[0].object.as_ref().and_then(|it| it.status.record.phase());
        self.cloud.service.iter().try_for_each(|service| write!(out, "; {phase:?} {service:?}"))
    }
}
