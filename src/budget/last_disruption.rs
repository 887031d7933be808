//! What an object's last disruptive operation has left behind, followed from one of the guard's records to the next.

use crate::api::{Disruption, Status};
use crate::guard::{
    Finished, Found, Health, Note, Observed, Operation, Outcome, Phase, Record, Situation, Value,
};

/// `record` and `notes` are what the guard has made of `earlier`.
pub fn last_disruption(
    earlier: &Status,
    situation: &Situation,
    record: &Record,
    notes: &[Note],
) -> Option<Disruption> {
    // settle is not going to bring it back, so it must not hold up others.
    if !situation.intent.policy.may_write() {
        return None;
    }
    let mut last = earlier.disruption.clone();
    if let Some(last) = last.as_mut().filter(|_| record.last_retry != earlier.record.last_retry) {
        last.failure_stands = false;
    }
    let operation = earlier.record.operation.as_ref().filter(|operation| operation.disrupts());
    let ending = operation.zip(notes.iter().find_map(|note| note.ended.as_ref()));
    let last = match (last, ending.and_then(|(operation, finished)| ended(operation, finished, record))) {
        // Another field's success does not make up for a failure.
        (Some(old), Some(new)) if old.failure_stands && !new.failure_stands && !overlap(&old, &new) => {
            Some(Disruption { unusable: true, ..old })
        }
        (old, new) => new.or(old),
    };
    let is_unwell = |record: &Record| record.phase() == Some(Phase::Failed);
    let mut last = match is_unwell(record) && !is_unwell(&earlier.record) {
        true => Disruption {
            outcome: Outcome::Failed,
            ended_at: situation.now,
            unusable: true,
            failure_stands: true,
            stamps: last.map(|it| it.stamps).unwrap_or_default(),
        },
        false => last?,
    };

    // A clock that was ahead must not keep a failure out of a retry's reach.
    if last.ended_at.duration_since(situation.now).as_secs() > 60 {
        last.ended_at = situation.now;
    }
    let is_usable = shows_it_usable(situation, record);
    last.unusable &= !is_usable;
    if let Ok(desired) = &situation.desired {
        let wanted = |field: &String| {
            let target = desired.targets.iter().find(|target| target.field == *field);
            target.map_or_else(|| Value::none().stamp, |target| target.value.stamp.clone())
        };
        let is_withdrawn = last.stamps.iter().any(|(field, stamp)| wanted(field) != *stamp);
        let is_mended = is_usable
            && record.operation.is_none()
            && !record.drift.iter().any(|drift| last.stamps.contains_key(&drift.field));
        last.failure_stands &= !(is_withdrawn || is_mended);
    }
    if !last.failure_stands {
        last.stamps.clear();
    }
    Some(last)
}

/// With no fields, it was about the whole resource.
fn overlap(one: &Disruption, other: &Disruption) -> bool {
    one.stamps.is_empty() || one.stamps.keys().any(|field| other.stamps.contains_key(field))
}

/// `None` for an operation that came to nothing, and says nothing of the change.
fn ended(operation: &Operation, finished: &Finished, record: &Record) -> Option<Disruption> {
    let of_its_field = |field: &String| operation.fields.iter().any(|change| change.field == *field);
    let mut attempts =
        record.attempts.iter().filter(|it| it.verb == operation.verb && of_its_field(&it.field));
    let has_failed = match finished.outcome {
        // It only prepares the step that counts.
        Outcome::Done if operation.call.as_ref().is_some_and(|call| call.copy.is_some()) => return None,
        Outcome::Done => false,
        Outcome::Failed => true,
        Outcome::Reverted => !operation.reverting,
        // A restart can lose every call that was about to leave, and that must not halt a rollout.
        Outcome::Lost
            if operation.call.as_ref().is_some_and(|call| call.accepted)
                || attempts.clone().any(|it| it.are_used_up()) =>
        {
            true
        }
        Outcome::Refused if attempts.any(|it| it.were_rejected()) => true,
        Outcome::Lost | Outcome::Refused | Outcome::Cancelled => return None,
    };
    Some(Disruption {
        outcome: finished.outcome,
        ended_at: finished.ended_at,
        unusable: true,
        failure_stands: has_failed,
        stamps: operation.fields.iter().map(|it| (it.field.clone(), it.to_stamp.clone())).collect(),
    })
}

fn shows_it_usable(situation: &Situation, record: &Record) -> bool {
    let Observed::Read(reading) = &situation.observed else { return false };
    matches!(&reading.found, Found::Present(it) if matches!(it.health, Health::Usable) && record.id() == Some(&it.id))
        && !matches!(record.phase(), Some(Phase::Changing | Phase::Verifying | Phase::Failed))
}
