//! What a read makes of the open call (G3).

use std::fmt::Write;

use super::*;

impl Pass<'_> {
    /// Grades the open call. The pass goes on only if there is none, or it has just ended (G2).
    pub(super) fn follow_call(&mut self, reading: &Reading) -> Flow {
        let Some(operation) = self.record.operation.clone() else { return Flow::Continue(()) };
        let Some(call) = &operation.call else { return Flow::Continue(()) };
        // An idle resource may be one that the cloud has not started on yet.
        let has_had_its_time = call.was_pending || self.has_waited_out(call, reading);
        let (outcome, message) = match (self.grade(&operation, call, reading), &reading.found) {
            (Grade::Done, _) => (Outcome::Done, None),
            (Grade::Failed(_), Found::Present(_)) if let Some(awaited) = self.unseen_successor(reading) => {
                return stop(self.awaiting_trace(&operation, awaited));
            }
            (Grade::Failed(cause), _) => (Outcome::Failed, Some(cause)),
            (Grade::Reverted, _) => (Outcome::Reverted, operation.unwell.clone()),
            (Grade::Unconfirmed, Found::Present(resource)) => {
                return self.confirm(operation, reading, resource);
            }
            (Grade::Then(step), Found::Present(_)) => return self.complete(operation, reading, &step),
            (Grade::Acknowledged, _) if call.accepted => (Outcome::Done, None),
            (Grade::Shown, _) if has_had_its_time => (Outcome::Done, None),
            (Grade::OnTrust, _) if has_had_its_time && call.accepted => (Outcome::Done, None),
            (Grade::Pending, Found::Absent) => {
                let problem = operation.progress("the cloud is still at work on it");
                let reason =
                    if self.situation.now > call.overdue_after { Reason::Overdue } else { problem.reason };
                return stop(Problem { reason, ..problem });
            }
            (Grade::Pending, Found::Present(resource)) => {
                if let Some(call) = self.record.operation.as_mut().and_then(|open| open.call.as_mut()) {
                    call.was_pending = true;
                }
                let overdue = self.situation.now > operation.follow_up.as_ref().unwrap_or(call).overdue_after;
                if !(overdue && operation.has_several_calls() && !call.creates && call.copy.is_none()) {
                    return stop(pending(&operation, resource, overdue));
                }
                // Asking for a deletion twice does no harm, and may be what it takes (G7).
                (Outcome::Failed, Some(format!("it is overdue, and the cloud shows {}", resource.state)))
            }
            _ if !self.has_waited_out(call, reading) => return stop(self.awaiting_trace(&operation, call)),
            _ => (Outcome::Lost, Some(lost(call))),
        };
        let made_it = call.creates && matches!(reading.found, Found::Present(_)) && outcome != Outcome::Lost;
        self.end_call(&operation, call, made_it, outcome, message);
        if let (Some(copy), Outcome::Done, Found::Present(_)) = (&call.copy, outcome, &reading.found) {
            self.note_copy(&operation, call, copy);
        }
        self.read_again_if_dropped(&operation)
    }

    /// The call whose successor may yet show. Once its operation had ended, that would be nobody's.
    fn unseen_successor(&self, reading: &Reading) -> Option<&Call> {
        self.record.awaited().filter(|call| call.makes_successor && !self.has_waited_out(call, reading))
    }

    fn grade(&self, operation: &Operation, call: &Call, reading: &Reading) -> Grade {
        let latest = operation.follow_up.as_ref().unwrap_or(call);
        let retired = |id: &String| reading.predecessors.iter().all(|left| left.id != *id);
        let may_be_ours = reading.search.rival.as_ref().is_some_and(|rival| rival.unproven);
        match (&reading.found, &reading.request) {
            (Found::Absent, Some(request)) if call.creates => request.clone(),
            (Found::Absent, _) if call.creates && may_be_ours => Grade::Pending,
            (Found::Absent, _) if call.creates => Grade::NoTrace,
            (Found::Absent, _) if operation.has_several_calls() => Grade::Done,
            // A resource may go before its successor shows.
            (Found::Absent, _) if latest.makes_successor && !self.has_waited_out(latest, reading) => {
                Grade::Pending
            }
            (Found::Absent, _) => Grade::Failed(format!("the {} has gone", self.situation.traits.noun)),
            (Found::Present(_), Some(request)) => request.clone(),
            (Found::Present(resource), _) if latest.has_shown => match &resource.health {
                Health::Busy | Health::Going => Grade::Pending,
                Health::Failed { cause, .. } => Grade::Failed(cause.clone()),
                Health::Usable | Health::Ailing(_) | Health::Unconfirmed(_) | Health::Held(_) => Grade::Done,
            },
            (Found::Present(resource), _)
                if call.retires.as_ref().is_some_and(|id| *id != resource.id && retired(id)) =>
            {
                Grade::Done
            }
            (Found::Present(resource), _) => resource.grade.clone(),
        }
    }

    pub(super) fn awaiting_trace(&self, operation: &Operation, call: &Call) -> Problem {
        let answer = match &call.error {
            Some(error) => format!("got no clear answer ({error})"),
            None if call.accepted => "was accepted".to_owned(),
            None => "may have been sent".to_owned(),
        };
        let until = self.window_end(call).strftime("%H:%M:%S UTC");
        operation.progress(&format!("{} {answer}; waiting until {until} for it to show", call.verb))
    }

    fn end_call(
        &mut self,
        operation: &Operation,
        call: &Call,
        made_it: bool,
        outcome: Outcome,
        message: Option<String>,
    ) {
        self.note_outcome(operation, call, outcome, message.as_deref());

        if call.creates {
            self.create_ended(made_it, outcome);
        }
        let may_yet_show =
            self.record.awaited().is_some_and(|it| it.makes_successor || outcome == Outcome::Lost);
        if let Some(binding) = self.record.binding.as_mut().filter(|_| may_yet_show) {
            binding.creates_lost = binding.creates_lost.saturating_add(1);
        }
        if outcome == Outcome::Done && operation.purpose == Purpose::Update && call.copy.is_none() {
            self.mark_applied(operation);
        }
        if !operation.has_several_calls() || made_it {
            self.end_operation(outcome, message);
        } else if let Some(open) = &mut self.record.operation {
            open.call = None;
        }
    }
}

fn pending(operation: &Operation, resource: &Resource, overdue: bool) -> Problem {
    let mut problem = operation.progress(&format!("the cloud shows {}", resource.state));
    if overdue {
        problem.reason = Reason::Overdue;
        problem
            .message
            .push_str(", for longer than this should take; settle keeps watching and sends nothing");
    }
    problem
}

pub(super) fn lost(call: &Call) -> String {
    let mut message = match (&call.error, call.accepted) {
        (Some(error), _) => format!("it left no trace in the cloud ({error})"),
        (None, true) => "the cloud accepted it, but nothing changed".to_owned(),
        (None, false) => "it left no trace in the cloud".to_owned(),
    };
    if let Some(id) = &call.request_id {
        let _ = write!(message, " (request {id})");
    }
    message
}
