//! A resource that took over from another. The old one is the way back until the new one is usable (G8).

use super::gaps::{Gap, PREDECESSOR};
use super::record::RESOURCE;
use super::*;

impl Pass<'_> {
    pub(super) fn predecessor_gap(&self, reading: &Reading, resource: &Resource) -> Option<Gap> {
        let may_go = matches!(resource.health, Health::Usable) && self.intent.policy.may_update;
        let (id, removal) =
            reading.predecessors.iter().find_map(|left| Some((&left.id, left.removal.clone()?)))?;
        // Its work has been handed over, so nothing is lost with it.
        let awaits =
            self.situation.desired.as_ref().ok().and_then(|it| it.predecessor_stays.clone()).map(Box::new);
        let step = Step {
            impact: Impact::InPlace,
            effect: Effect::Retires(id.clone()),
            awaits,
            ..removal.about(id)
        };
        may_go.then(|| Gap {
            field: PREDECESSOR.to_owned(),
            observed: Some(Value::text(id)),
            desired: Value::none(),
            fix: step.into(),
            // Like drift it takes two reads, since a job that crashes in a loop is usable for moments.
            edited: false,
        })
    }

    /// The resource is gone, and the object stands for its predecessor again. No call so far was about that.
    pub(super) fn fall_back(&mut self) {
        self.record.attempts.retain(|attempts| attempts.field != RESOURCE);
        let was_asked_for =
            self.record.call().is_some_and(|call| call.retires.as_deref() == self.record.id());
        match &mut self.record.operation {
            Some(open) if open.has_several_calls() => open.call = None,
            Some(_) if was_asked_for => self.end_operation(Outcome::Done, None),
            _ => self.end_operation(
                Outcome::Failed,
                Some(format!("the new {} has gone, and the old one stays", self.situation.traits.noun)),
            ),
        }
    }

    /// A deletion waits for a call that could still make something, which would leak, or still arrive in a lane.
    pub(super) fn await_call_on_its_way(&self, reading: &Reading) -> Flow {
        let (Some(operation), Some(call)) = (&self.record.operation, self.record.latest_call()) else {
            return Flow::Continue(());
        };
        let has_arrived = call.accepted || call.has_shown || call.was_pending;
        let is_on_its_way = (call.makes_successor && !call.has_shown)
            || (call.may_recreate && !call.accepted)
            || (operation.lane.is_some() && operation.purpose != Purpose::Delete && !has_arrived);
        if is_on_its_way && !self.has_waited_out(call, reading) {
            return stop(self.awaiting_trace(operation, call));
        }
        Flow::Continue(())
    }
}

impl Record {
    /// Since when a predecessor has been waiting to be retired.
    pub fn superseded_at(&self) -> Option<jiff::Timestamp> {
        self.drift.iter().find(|it| it.field == PREDECESSOR).map(|it| it.since)
    }
}
