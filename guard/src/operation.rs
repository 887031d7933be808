//! An operation from its record (G1) to its end.

use std::fmt::Write;

use jiff::{SignedDuration, Timestamp};

use super::*;

const HISTORY_LENGTH: usize = 10;

/// Adds without overflow, whatever duration a user has written.
pub(super) fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

impl Operation {
    pub(super) fn new(purpose: Purpose, verb: &str, impact: Impact, now: Timestamp) -> Self {
        Self {
            purpose,
            verb: verb.to_owned(),
            impact,
            fields: Vec::new(),
            started_at: now,
            replaces: None,
            lane: None,
            call: None,
            unconfirmed_since: None,
            follow_up: None,
            reverting: false,
            unwell: None,
        }
    }

    /// "Resize (flavor: small → medium)".
    pub fn summary(&self) -> String {
        let describe = |change: &FieldChange| format!("{}: {} → {}", change.field, change.from, change.to);
        match self.fields.iter().map(describe).collect::<Vec<_>>().join(", ") {
            changes if changes.is_empty() => self.verb.clone(),
            changes => format!("{} ({changes})", self.verb),
        }
    }

    /// Whether it takes from users a resource that they mean to keep.
    pub fn disrupts(&self) -> bool {
        self.impact > Impact::InPlace && self.purpose != Purpose::Delete
    }

    /// A replacement or a deletion outlives each of its calls.
    pub(super) fn has_several_calls(&self) -> bool {
        matches!(self.purpose, Purpose::Replace | Purpose::Delete)
    }

    pub(super) fn progress(&self, detail: &str) -> Problem {
        let reason = match self.purpose {
            Purpose::Create => Reason::Creating,
            Purpose::Update => Reason::Updating,
            Purpose::Replace => Reason::Replacing,
            Purpose::Delete | Purpose::Orphan => Reason::Deleting,
        };
        Problem::new(reason, format!("{}: {detail}", self.summary()))
    }
}

impl Pass<'_> {
    pub(super) fn call_for(&self, step: &Step) -> Call {
        let Situation { now, timing, .. } = *self.situation;
        let send_by = later(now, Timing::SEND_WITHIN);
        Call {
            verb: step.verb.to_owned(),
            subject: step.subject.clone(),
            retires: match &step.effect {
                Effect::Retires(id) => Some(id.clone()),
                _ => None,
            },
            copy: match &step.effect {
                Effect::Copies(name) => Some(name.clone()),
                _ => None,
            },
            creates: false,
            makes_successor: matches!(step.effect, Effect::Succeeds { .. }),
            deletes: false,
            may_recreate: step.effect == Effect::ChangesOrMakes,
            sought: match &step.effect {
                Effect::Succeeds { key, known } => Some(self.sought(key, known)),
                _ => None,
            },
            successor: None,
            has_shown: false,
            was_pending: false,
            change: step.change.clone(),
            send_by,
            lost_after: later(later(send_by, timing.call_timeout), step.windows.visible_within),
            overdue_after: later(now, step.windows.done_within),
            accepted: false,
            request_id: None,
            error: None,
        }
    }

    pub(super) fn sought(&self, key: &str, known: &[String]) -> Sought {
        let likeness = self.situation.desired.as_ref().ok().and_then(|desired| desired.likeness.clone());
        Sought { key: key.to_owned(), likeness, known: known.to_vec() }
    }

    fn needs_clearance(&self, operation: &Operation, call: &Call) -> bool {
        (self.record.operation.is_none() && operation.disrupts()) || call.creates
    }

    fn require_nothing_holds(
        &mut self,
        operation: &Operation,
        call: &Call,
        awaits: Option<&Problem>,
    ) -> Result<(), Problem> {
        if self.intent.deleted_at.is_some() {
            self.require_deletion_may_go_on()?;
        }
        if !call.creates {
            self.require_more_than_likeness()?;
        }
        if self.intent.paused {
            let part = if call.verb == operation.verb { String::new() } else { format!("{} in ", call.verb) };
            let message = format!(
                "the crossplane.io/paused annotation holds up {part}{}; end the pause with: settle resume {}",
                operation.summary(),
                self.intent.address
            );
            return Err(Problem::new(Reason::Paused, message));
        }
        if let Some(problem) =
            self.situation.withheld.clone().filter(|_| self.needs_clearance(operation, call))
        {
            return Err(problem.within(format_args!("{} cannot start", operation.summary())));
        }
        if let Some(problem) = awaits.or(self.situation.blocked.as_ref()) {
            return Err(problem.clone().within(format_args!("{} is waiting", operation.summary())));
        }
        Ok(())
    }

    /// The only way to an `Act`. `operation` holds the call, as its main call or as its follow-up.
    /// `stamp` names the value that the try counts towards, where the operation's fields do not.
    pub(super) fn act(
        &mut self,
        mut operation: Operation,
        call: Call,
        stamp: &str,
    ) -> Result<Verdict, Problem> {
        self.require_nothing_holds(&operation, &call, None)?;
        if self.record.operation.is_none() && operation.disrupts() {
            self.require_drained(&operation)?;
            self.note_change(false);
        }
        let needs_clearance = self.needs_clearance(&operation, &call);
        operation.lane = self.search().and_then(|search| search.lane.clone());
        if self.record.operation.is_none() {
            self.notes.push(Note::new("OperationStarted", operation.summary()));
        }
        self.count_try(&operation, &call, stamp);
        self.doubt_secrets(|field| operation.fields.iter().any(|change| change.field == field));
        let what = if call.verb == operation.verb { "the call" } else { &call.verb };
        // Where a read takes longer than the back-off, no pass waits, and this is all that status ever shows.
        let detail = match self.attempts_of(&operation, &call).find_map(|attempts| attempts.refusal.as_ref())
        {
            Some(refusal) => format!("sending {what} again, after {}", refusal.describe(&call.verb)),
            None => format!("sending {what}"),
        };
        let progress = operation.progress(&detail);
        self.record.operation = Some(operation);
        Ok(Verdict::Act { call: Box::new(call), progress, needs_clearance })
    }

    /// Opens or continues `operation` with `step` as its main call.
    pub(super) fn send(
        &mut self,
        mut operation: Operation,
        step: &Step,
        stamp: &str,
    ) -> Result<Verdict, Problem> {
        let call = self.call_for(step);
        if let Some(awaits) = &step.awaits {
            self.require_nothing_holds(&operation, &call, Some(awaits))?;
        }
        operation.call = Some(call.clone());
        let verdict = self.act(operation, call, stamp)?;
        if step.restarts {
            self.note_change(true);
        }
        if let Effect::LetsGoOf(parents) = &step.effect {
            let all = self.record.let_go_of.get_or_insert_default();
            all.retain(|it| !parents.contains(it));
            all.extend_from_slice(parents);
        }
        Ok(verdict)
    }

    pub(super) fn end_operation(&mut self, outcome: Outcome, message: Option<String>) {
        let Some(operation) = self.record.operation.take() else { return };
        self.forget_after(&operation, outcome);
        self.note_end(&operation, outcome);
        if operation.impact == Impact::Destructive {
            match outcome {
                Outcome::Done | Outcome::Failed => self.spend_consent(outcome),
                // The approval covers another try, but ends if the change is called off.
                _ => self.record.approval_waits = true,
            }
        }
        let finished = Finished {
            summary: operation.summary(),
            verb: operation.verb,
            outcome,
            started_at: operation.started_at,
            ended_at: self.situation.now,
            request_id: operation.call.and_then(|call| call.request_id),
            message,
        };
        self.notes.push(note_of(&finished));
        let history = &mut self.record.history;
        // A long run of refusals would otherwise push out everything that is worth reading.
        history.pop_if(|last| {
            outcome == Outcome::Refused && last.outcome == outcome && last.summary == finished.summary
        });
        history.push(finished);
        history.drain(..history.len().saturating_sub(HISTORY_LENGTH));
    }
}

fn note_of(finished: &Finished) -> Note {
    let mut message = finished.summary.clone();
    if let Some(detail) = &finished.message {
        let _ = write!(message, ": {detail}");
    }
    if let Some(id) = finished.request_id.as_ref().filter(|id| !message.contains(*id)) {
        let _ = write!(message, " (request {id})");
    }
    Note {
        reason: format!("Operation{}", finished.outcome),
        message,
        warning: match finished.outcome {
            Outcome::Failed | Outcome::Lost | Outcome::Refused => true,
            Outcome::Reverted => finished.message.is_some(),
            Outcome::Done | Outcome::Cancelled => false,
        },
        ended: Some(finished.clone()),
    }
}
