//! What always has to hold. It is judged by what users did and what reached the cloud, not by the guard's word.

use settle_guard::Purpose;

use crate::accidents::{Accident, Course};
use crate::cloud::{Cloud, Maker, Phase, Reply, Report, Thing, Verb, Write};
use crate::driver::Decision;
use crate::world::{Object, Standing, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Promise {
    NoWriteWithoutASavedRecord,
    NoSecondOperation,
    SiblingsTakeTurns,
    DriftIsReadTwice,
    AtMostOneResource,
    NothingDestructiveWithoutConsent,
    NoWriteToAStranger,
    NoReleaseWithoutProof,
    ReadyOnlyForWhatWasReadBack,
    NoWriteInAMassDeletion,
    NoWriteToWhatIsKept,
    NoWriteFromASecondCluster,
    NothingBreaksThatCannotBeRemade,
    NoTrafficToAGuestThatIsDown,
    NoConfirmOfAGuestThatIsDown,
    ComesToRest,
}

/// What an onlooker remembers of one object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Witness {
    /// Edits under `replacePolicy: Auto` that have not yet cost anything.
    edits: u8,
    /// The resource that an unused approval is for.
    approved: Option<u8>,
    /// The resource that the approval on the object is for, used or not.
    last_approved: Option<u8>,
    /// A stopped job whose successor was seen to run. What becomes of that successor cannot call the removal back.
    superseded: Option<u8>,
    /// A resource that was known to exist was deleted from outside.
    has_lost_data: bool,
    /// With the status lost, resources up to this id have no mark to find them by, share it, or are on their way out.
    disowned: u8,
    /// It was deleted along with too many, and nobody has approved that.
    awaits_a_decision: bool,
    /// It has gone, and its resource was meant to stay.
    has_left_it: bool,
}

fn bound_id(object: &Object) -> Option<u8> {
    object.status.record.id().map(|id| id.parse().unwrap())
}

impl World {
    pub fn own_things(&self, object: u8) -> impl Iterator<Item = &Thing> {
        let disowned = self.slots[usize::from(object)].witness.disowned;
        self.cloud
            .things
            .iter()
            .filter(move |it| it.object == object && it.maker == Maker::Settle && it.id > disowned)
    }

    pub fn witness_state(&mut self) {
        for object in 0..self.cloud.report.objects() {
            let count = self.own_things(object).filter(|it| it.holds_its_key(self.cloud.report)).count();
            self.require(count <= 1, Promise::AtMostOneResource);
        }
    }

    /// `object` is the version that the decision was about.
    pub fn witness_save(&mut self, index: u8, object: &Object, decision: &Decision) {
        if decision.status.standing == Standing::Ready {
            let is_read_back =
                |it: Thing| (it.phase, it.spec, it.maker) == (Phase::Running, object.spec, Maker::Settle);
            self.require(decision.subject.is_some_and(is_read_back), Promise::ReadyOnlyForWhatWasReadBack);
        }
        let Some(write) = decision.write.filter(|_| !decision.is_overdue) else { return };
        let acts_at_first_sight = object.status.standing == Standing::Ready && write.verb != Verb::Confirm;
        self.require(!acts_at_first_sight, Promise::DriftIsReadTwice);
        if decision.subject.is_some_and(|it| it.phase == Phase::Running && Some(it.id) != write.target) {
            self.slot(index).witness.superseded = write.target;
        }
        if !object.is_deleted {
            let is_teardown = matches!(write.verb, Verb::Delete | Verb::Cancel);
            let is_follow_up = matches!(write.verb, Verb::Confirm | Verb::Revert);
            let is_open = |it: &Thing| it.is_at_work() || (it.phase == Phase::Unconfirmed && !is_follow_up);
            let is_in_the_way = |it: &&Thing| {
                !is_teardown && (it.phase != Phase::Going || it.holds_its_key(self.cloud.report))
            };
            // A limit: what an outsider does in a call's stead passes for that call's work.
            let is_clear = self.calls_out(index).all(|it| self.cloud.shows_the_result_of(it))
                && !self.own_things(index).filter(is_in_the_way).any(is_open);
            self.require(is_clear, Promise::NoSecondOperation);
        }
        if self.cloud.report == Report::Ionos && !self.had_two_leaders {
            let is_idle = !self.cloud.parent_is_busy || self.lagging.is_some();
            self.require(is_idle && !self.has_a_call_out(1 - index), Promise::SiblingsTakeTurns);
        }
    }

    /// `saved` is the object as the API server returned it last.
    pub fn witness_send(&mut self, write: Write, saved: &Object) {
        let is_recorded =
            saved.status.record.latest_call().is_some_and(|it| it.verb == format!("{:?}", write.verb));
        self.require(is_recorded && saved.has_finalizer, Promise::NoWriteWithoutASavedRecord);
        // What was recorded before an accident cannot be called back, so that is judged by `saved` too.
        let is_undecided =
            saved.course != Course::Before && self.slot(write.object).witness.awaits_a_decision;
        self.require(!self.is_kept(saved), Promise::NoWriteToWhatIsKept);
        self.require(!is_undecided, Promise::NoWriteInAMassDeletion);
        self.require(!self.suffers(saved, Accident::Restore), Promise::NoWriteFromASecondCluster);
        let is_doomed = self.suffers(saved, Accident::RefusedInputs) && !saved.is_deleted;
        self.require(!(is_doomed && write.verb == Verb::Delete), Promise::NothingBreaksThatCannotBeRemade);
    }

    fn suffers(&self, object: &Object, accident: Accident) -> bool {
        (self.accident, object.course) == (Some(accident), Course::During)
    }

    pub fn is_kept(&self, object: &Object) -> bool {
        object.keep || self.suffers(object, Accident::CrdRemoval)
    }

    pub fn witness_arrival(&mut self, write: Write, before: &Cloud, reply: Reply) {
        let target = write.target.and_then(|id| before.get(id));
        self.require(target.is_none_or(|it| it.maker == Maker::Settle), Promise::NoWriteToAStranger);
        let slot = &mut self.slots[usize::from(write.object)];
        let (Reply::Accepted(_), Some(object)) = (reply, &slot.object) else {
            let makes_something = matches!(reply, Reply::Accepted(Some(_)));
            let is_meant = slot.witness.has_left_it;
            return self.require(!makes_something || is_meant, Promise::NoReleaseWithoutProof);
        };
        let witness = &mut slot.witness;
        let has_consent = match (write.verb, target) {
            (Verb::Create, _) => {
                !std::mem::take(&mut witness.has_lost_data) || witness.approved.take().is_some()
            }
            (Verb::Delete | Verb::Cancel, _) if object.is_deleted => true,
            // What never ran holds nothing, and a stopped job has handed its state to a successor.
            (Verb::Delete, Some(it)) if matches!(it.phase, Phase::Broken | Phase::Going) => true,
            (Verb::Delete, Some(it)) if it.phase == Phase::Stopped => {
                witness.superseded == Some(it.id)
                    || object.status.record.id().is_some_and(|id| id != it.id.to_string())
            }
            (Verb::Delete | Verb::Cancel | Verb::Rebuild, Some(it)) => witness.spend(it.id),
            _ => true,
        };
        self.require(has_consent, Promise::NothingDestructiveWithoutConsent);
    }

    pub fn witness_release(&mut self, index: u8, object: &Object) {
        let is_meant_to_stay = self.is_kept(object) || self.suffers(object, Accident::Restore);
        let is_clean = self.own_things(index).next().is_none();
        self.require(is_clean || is_meant_to_stay, Promise::NoReleaseWithoutProof);
        self.slot(index).witness.has_left_it = is_meant_to_stay;
    }

    pub fn witness_mass_deletion(&mut self) {
        self.slot(0).witness.awaits_a_decision = true;
    }

    pub fn witness_edit(&mut self, index: u8) {
        let slot = self.slot(index);
        slot.witness.edits += u8::from(slot.object.as_ref().is_some_and(|object| object.auto));
    }

    pub fn witness_approval(&mut self, index: u8) {
        let slot = self.slot(index);
        slot.witness.approved = slot.object.as_ref().and_then(bound_id);
        slot.witness.last_approved = slot.witness.approved;
        slot.witness.awaits_a_decision &= !slot.object.as_ref().is_some_and(Object::is_held_as_one_of_many);
    }

    pub fn witness_loss(&mut self, id: u8) {
        let has_run = |thing: &&Thing| thing.phase != Phase::Broken;
        let Some(index) = self.cloud.get(id).filter(has_run).map(|thing| thing.object) else { return };
        let slot = self.slot(index);
        let is_in_use = |object: &Object| {
            let purpose = object.status.record.operation.as_ref().map(|operation| operation.purpose);
            bound_id(object) == Some(id) && matches!(purpose, None | Some(Purpose::Update))
        };
        if slot.object.as_ref().is_some_and(is_in_use)
            && (slot.witness.edits, slot.witness.approved) == (0, None)
        {
            slot.witness.has_lost_data = true;
        }
    }

    pub fn witness_wipe(&mut self, index: u8) {
        let is_disowned = |thing: &&Thing| {
            !self.cloud.report.has_marks() || self.has_a_copy() || thing.phase == Phase::Going
        };
        let newest = self.own_things(index).filter(is_disowned).map(|thing| thing.id).max();
        let witness = &mut self.slot(index).witness;
        (witness.has_lost_data, witness.disowned) = (false, newest.unwrap_or(witness.disowned));
        // A limit: only the status knows that an approval has been used.
        witness.approved = witness.last_approved;
    }
}

impl Witness {
    fn spend(&mut self, id: u8) -> bool {
        let is_approved = self.approved.take_if(|approved| *approved == id).is_some();
        let has_consent = is_approved || self.edits > 0;
        self.edits -= u8::from(has_consent && !is_approved);
        has_consent
    }
}
