//! Nothing repeats for ever (G5): counting tries, spacing them, and backing off after refusals.

use jiff::{SignedDuration, Timestamp};

use super::gaps::Gap;
use super::operation::later;
use super::record::{Attempts, RESOURCE, Refusal};
use super::words::with_retry;
use super::*;

pub(super) const MAX_TRIES: u32 = 3;
pub(super) const DAY: SignedDuration = SignedDuration::from_hours(24);

impl Attempts {
    pub fn are_used_up(&self) -> bool {
        self.tries >= MAX_TRIES
    }

    /// Whether the cloud called the last one invalid.
    pub fn were_rejected(&self) -> bool {
        self.refusal.as_ref().is_some_and(|refusal| refusal.retry_at.is_none())
    }

    fn is_of(&self, field: &str, verb: &str, subject: Option<&str>) -> bool {
        self.field == field && self.verb == verb && self.subject.as_deref() == subject
    }
}

impl Refusal {
    pub(super) fn describe(&self, what: &str) -> String {
        format!("{what} did not go through: {}", self.message.trim_end_matches(['.', ' ']))
    }
}

/// The fields that a call counts against, each with its desired value. `stamp` serves for the whole resource.
fn counted_fields<'a>(operation: &'a Operation, stamp: &'a str) -> Vec<(&'a str, &'a str)> {
    match operation.purpose {
        Purpose::Update => {
            operation.fields.iter().map(|change| (&*change.field, &*change.to_stamp)).collect()
        }
        _ => vec![(RESOURCE, stamp)],
    }
}

impl Pass<'_> {
    /// A new value of the retry annotation forgives everything.
    pub(super) fn honour_retry(&mut self) {
        if self.intent.retry.is_some() && self.intent.retry != self.record.last_retry {
            self.record.last_retry.clone_from(&self.intent.retry);
            self.record.attempts.clear();
        }
    }

    pub(super) fn attempts_at(&self, field: &str, step: &Step) -> Option<&Attempts> {
        self.record.attempts.iter().find(|attempts| attempts.is_of(field, step.verb, step.subject.as_deref()))
    }

    pub(super) fn attempts_of<'s>(
        &'s mut self,
        operation: &'s Operation,
        call: &'s Call,
    ) -> impl Iterator<Item = &'s mut Attempts> {
        let fields = counted_fields(operation, "");
        self.record.attempts.iter_mut().filter(move |attempts| {
            fields.iter().any(|(field, _)| attempts.is_of(field, &call.verb, call.subject.as_deref()))
        })
    }

    /// Whether the limits allow another try of `step` at `field` now.
    pub(super) fn may_try(&self, field: &str, step: &Step) -> Result<(), Problem> {
        let Some(attempts) = self.attempts_at(field, step) else { return Ok(()) };
        let what = if field == RESOURCE { step.verb.to_owned() } else { format!("{} of {field}", step.verb) };
        let retry = self.retry_hint();
        if let Some(cause) = attempts.failure.as_ref().filter(|_| attempts.reverted) {
            let noun = self.situation.traits.noun;
            let message = format!(
                "{what} was reverted, as the {noun} was not well: {cause}. Change the spec, or {retry}"
            );
            return Err(Problem::new(Reason::ReadinessFailed, message));
        }
        if attempts.reverted {
            let message = format!("{what} was reverted by someone else; change the spec, or {retry}");
            return Err(Problem::new(Reason::Reverted, message));
        }
        if let Some(refusal) = &attempts.refusal {
            return self.after_refusal(&what, refusal);
        }
        let failure = attempts.failure.as_deref().unwrap_or("it was done, and then undone by someone else");
        let mut tried =
            format!("{what} was tried {} of {MAX_TRIES} times; last time {failure}", attempts.tries);
        if let Some(hint) = step.if_ignored.filter(|_| attempts.failure.is_some()) {
            tried = format!("{tried}. {hint}");
        }
        let (reason, wait) = match attempts.tries {
            0 => return Ok(()),
            1 => (Reason::RetryScheduled, self.situation.timing.spacing(2)),
            2 => (Reason::RetryScheduled, self.situation.timing.spacing(8)),
            _ if step.impact == Impact::InPlace => (Reason::RetryingDaily, DAY),
            _ => {
                let message = format!("{tried}. Change the spec, or {retry}");
                return Err(Problem::new(Reason::TooManyFailures, message));
            }
        };
        self.not_before(later(attempts.last_at, wait), reason, tried)
    }

    pub(super) fn after_refusal(&self, what: &str, refusal: &Refusal) -> Result<(), Problem> {
        let refused = refusal.describe(what);
        match refusal.retry_at {
            // The edit may be what it takes, but no edit shortens a wait that the cloud asked for.
            _ if refusal.generation != self.intent.generation && refusal.reason != Reason::Throttled => {
                Ok(())
            }
            Some(retry_at) => self.not_before(retry_at, refusal.reason, refused),
            None => Err(Problem::new(
                refusal.reason,
                format!("{refused}. Change the spec, or {}", self.retry_hint()),
            )),
        }
    }

    pub(super) fn not_before(&self, time: Timestamp, reason: Reason, cause: String) -> Result<(), Problem> {
        if self.situation.now >= time {
            return Ok(());
        }
        Err(Problem::new(reason, format!("{cause}. The next try is at {time:.0}")).until(time))
    }

    pub(super) fn retry_hint(&self) -> String {
        format!("try again{}", with_retry(&self.intent.address))
    }

    /// A try counts when it is recorded, so that a crash cannot make one free.
    pub(super) fn count_try(&mut self, operation: &Operation, call: &Call, stamp: &str) {
        let now = self.situation.now;
        for (field, stamp) in counted_fields(operation, stamp) {
            let all = &mut self.record.attempts;
            let earlier =
                all.extract_if(.., |old| old.is_of(field, &call.verb, call.subject.as_deref())).last();
            let earlier = earlier.filter(|old| old.stamp == stamp);
            let new_day = |old: &Attempts| old.are_used_up() && now >= later(old.last_at, DAY);
            let tries = earlier.as_ref().filter(|old| !new_day(old)).map_or(0, |old| old.tries);
            all.push(Attempts {
                field: field.to_owned(),
                verb: call.verb.clone(),
                subject: call.subject.clone(),
                stamp: stamp.to_owned(),
                tries: tries.saturating_add(1),
                last_at: now,
                failure: None,
                reverted: false,
                refusal: earlier.and_then(|old| old.refusal),
            });
        }
    }

    pub(super) fn note_outcome(
        &mut self,
        operation: &Operation,
        call: &Call,
        outcome: Outcome,
        why: Option<&str>,
    ) {
        for attempts in self.attempts_of(operation, call) {
            attempts.refusal = None;
            attempts.failure = why.map(str::to_owned);
            attempts.reverted = outcome == Outcome::Reverted && !operation.reverting;
        }
    }

    /// A refused call changed nothing, so it is no try; it has a back-off of its own instead.
    pub(super) fn note_refusal(&mut self, operation: &Operation, call: &Call, problem: &Problem) {
        // A teardown or a follow-up that is invalid now is so because of the resource's state (G7).
        let about_the_spec =
            call.creates || (operation.purpose == Purpose::Update && operation.follow_up.is_none());
        let (situation, generation) = (self.situation, self.intent.generation);
        let reason = if problem.reason == Reason::Rejected && !about_the_spec {
            Reason::Refused
        } else {
            problem.reason
        };
        for attempts in self.attempts_of(operation, call) {
            let count = attempts.refusal.as_ref().map_or(0, |earlier| earlier.count).saturating_add(1);
            let backed_off = later(situation.now, back_off(situation, reason, count));
            let retry_at = (reason != Reason::Rejected)
                .then(|| problem.until.map_or(backed_off, |at| at.max(backed_off)));
            attempts.tries = attempts.tries.saturating_sub(1);
            attempts.refusal =
                Some(Refusal { reason, message: problem.message.clone(), count, generation, retry_at });
        }
    }

    /// Drops what only mattered while `operation` was open.
    pub(super) fn forget_after(&mut self, operation: &Operation, outcome: Outcome) {
        let own_revert = outcome == Outcome::Reverted && operation.reverting;
        self.record.attempts.retain(|attempts| {
            let of_its_field = operation.fields.iter().any(|change| change.field == attempts.field);
            let follow_up =
                of_its_field && operation.unconfirmed_since.is_some() && attempts.verb != operation.verb;
            !(follow_up || (of_its_field && own_revert))
        });
        if outcome == Outcome::Done {
            // What was invalid before this change need not be after it.
            for attempts in &mut self.record.attempts {
                attempts.refusal.take_if(|refusal| refusal.retry_at.is_none());
            }
        }
    }

    /// Forgets tries at a value that is no longer wanted, or at a field that has been quiet for a day.
    pub(super) fn forget_old_attempts(&mut self, desired: &Desired, gaps: &[Gap]) {
        let now = self.situation.now;
        self.record.attempts.retain_mut(|attempts| {
            if let Some(gap) = gaps.iter().find(|gap| gap.field == attempts.field) {
                let is_about_it =
                    |it: &Gap| matches!(&it.fix, Fix::Step(step) if step.subject == attempts.subject);
                let is_stale = attempts.subject.is_some()
                    && now >= later(attempts.last_at, DAY)
                    && !gaps.iter().any(is_about_it);
                return gap.desired.stamp == attempts.stamp && !is_stale;
            }
            attempts.refusal = None;
            attempts.reverted = false;
            let still_wanted = match desired.target(&attempts.field) {
                Some(target) => target.value.stamp == attempts.stamp,
                None => attempts.field == super::gaps::OWNER || attempts.stamp == desired.stamp(),
            };
            still_wanted && attempts.tries > 0 && now < later(attempts.last_at, DAY)
        });
    }
}

/// Doubles up to a cap. The jitter comes from the object's uid, which spreads a fleet without randomness.
pub(super) fn back_off(situation: &Situation, reason: Reason, count: u32) -> SignedDuration {
    let (first, cap) = match reason {
        _ if reason.needs_a_person() || matches!(reason, Reason::QuotaExceeded | Reason::CoolingDown) => {
            (4, situation.timing.spacing(10))
        }
        _ => (1, situation.timing.spacing(2)),
    };
    let full = SignedDuration::from_secs(first << count.saturating_sub(1).min(16)).min(cap);
    let seed = digest([&situation.intent.uid, &count.to_string()]).bytes().map(i32::from).sum::<i32>();
    full - full / 100 * (seed % 25)
}
