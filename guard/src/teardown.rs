//! Asking until a resource is gone, for a deletion or a replacement (G7).

use super::attempts::{MAX_TRIES, back_off};
use super::operation::later;
use super::record::RESOURCE;
use super::*;

impl Pass<'_> {
    /// Sends the next teardown step. There is no model of the cloud's states here: a refusal means "not yet".
    pub(super) fn tear_down(
        &mut self,
        operation: Operation,
        resource: &Resource,
    ) -> Result<Verdict, Problem> {
        if let Some(copying) = self.copy_first(&operation, resource)? {
            return Ok(copying);
        }
        let mut steps = self.steps_in_turn(&resource.teardown);
        steps.sort_by_key(|step| self.attempts_at(RESOURCE, step).map(|attempts| attempts.last_at));
        let mut waits = Vec::new();
        for step in steps {
            match self.require_due(step) {
                Ok(()) => {
                    let call =
                        Call { deletes: resource.teardown.last() == Some(step), ..self.call_for(step) };
                    return self.act(Operation { call: Some(call.clone()), ..operation }, call, &resource.id);
                }
                Err(problem) => waits.push(problem),
            }
        }
        let by_itself =
            || operation.progress(&format!("the cloud shows {}, and removes it by itself", resource.state));
        Err(waits.into_iter().min_by_key(|problem| problem.until).unwrap_or_else(by_itself))
    }

    /// The first courtesy that has not had its chance, or else all the steps that are asked for until the end.
    fn steps_in_turn<'s>(&self, teardown: &'s [Step]) -> Vec<&'s Step> {
        let Some((last, earlier)) = teardown.split_last() else { return Vec::new() };
        match earlier.iter().find(|step| !step.insists && !self.has_had_its_chance(step)) {
            Some(courtesy) => vec![courtesy],
            None => earlier.iter().filter(|step| step.insists).chain([last]).collect(),
        }
    }

    /// A step that the object can go without is tried once, or refused a few times.
    fn has_had_its_chance(&self, step: &Step) -> bool {
        self.attempts_at(RESOURCE, step).is_some_and(|attempts| {
            attempts.tries > 0 || attempts.refusal.as_ref().is_some_and(|refusal| refusal.count >= MAX_TRIES)
        })
    }

    fn require_due(&self, step: &Step) -> Result<(), Problem> {
        let waiting_since = self.intent.deleted_at.map(|time| time.max(self.situation.clock_steady_since));
        let patient_until = waiting_since.map(|time| later(time, step.windows.done_within));
        if let Some((what, until)) = step.would_leak.zip(patient_until).filter(|it| self.situation.now < it.1)
        {
            let message = format!(
                "waiting for the cloud's work to end, until {until:.0} at most; deleting now could leak {what}"
            );
            return Err(Problem::new(Reason::Deleting, message));
        }
        let Some(attempts) = self.attempts_at(RESOURCE, step) else { return Ok(()) };
        if let Some(refusal) = &attempts.refusal {
            return self.after_refusal(step.verb, refusal);
        }
        let wait = back_off(self.situation, Reason::Refused, attempts.tries);
        let cause = format!(
            "{} did not work: {}",
            step.verb,
            attempts.failure.as_deref().unwrap_or("nothing changed")
        );
        self.not_before(later(attempts.last_at, wait), Reason::RetryScheduled, cause)
    }
}
