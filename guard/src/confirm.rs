//! Operations that take a second call: a confirmation, a revert, or a step that the first prepared (G2).

use super::grading::lost;
use super::maintenance::Unwell;
use super::operation::later;
use super::*;

impl Pass<'_> {
    /// Confirms, reverts or waits. Nothing else may be sent while a change is unconfirmed.
    pub(super) fn confirm<T>(
        &mut self,
        mut operation: Operation,
        reading: &Reading,
        resource: &Resource,
    ) -> Flow<T> {
        let Health::Unconfirmed(provisional) = &resource.health else {
            return stop(operation.progress(&format!("the cloud shows {}", resource.state)));
        };
        let since = *operation.unconfirmed_since.get_or_insert(self.situation.now);
        self.await_follow_up(&mut operation, reading)?;

        // Confirming cannot be undone, so it waits until the spec can be read.
        let desired = self.desired()?;
        let wanted_back = |change: &FieldChange| {
            desired.target(&change.field).is_some_and(|target| target.value.stamp == change.from_stamp)
        };
        operation.reverting = operation.fields.iter().all(wanted_back);
        if !operation.reverting && operation.unwell.is_none() {
            let is_external = desired.confirmation == Confirmation::External;
            match self.verify(reading) {
                Err(Unwell::NotYet(problem)) if !is_external => {
                    return stop(problem.within(operation.summary()));
                }
                Err(Unwell::TimedOut(cause)) if !is_external => operation.unwell = Some(cause),
                // Whoever confirms it also decides whether to wait.
                _ => {}
            }
        }
        let waiting = |reason, detail: String| Problem { reason, ..operation.progress(&detail) };
        let step = match desired.confirmation {
            _ if operation.reverting || operation.unwell.is_some() => &provisional.revert,
            Confirmation::External => {
                let detail = format!(
                    "it awaits confirmation, which this spec leaves to the cloud or a person; {}. To have \
                     settle confirm it, set confirm: Auto; to revert it, change the spec back",
                    provisional.how_to_confirm
                );
                return stop(waiting(Reason::AwaitingConfirmation, detail));
            }
            Confirmation::After(soak) if self.situation.now < later(since, soak) => {
                let until = later(since, soak);
                let detail =
                    format!("it is confirmed at {until:.0}; until then, changing the spec back reverts it");
                return stop(waiting(Reason::Soaking, detail).until(until));
            }
            Confirmation::After(_) => &provisional.confirm,
        };
        stop(self.follow_up(operation, step).unwrap_or_else(Verdict::from))
    }

    /// Sends the step that an operation's main call has prepared. The consent for the one covers the other.
    pub(super) fn complete<T>(
        &mut self,
        mut operation: Operation,
        reading: &Reading,
        step: &Step,
    ) -> Flow<T> {
        self.await_follow_up(&mut operation, reading)?;
        self.desired()?;
        stop(self.follow_up(operation, step).unwrap_or_else(Verdict::from))
    }

    /// The pass goes on only if no follow-up is out, or the last one has just proved lost.
    fn await_follow_up(&mut self, operation: &mut Operation, reading: &Reading) -> Flow {
        if let Some(call) = operation.follow_up.take() {
            if !self.has_waited_out(&call, reading) {
                return stop(self.awaiting_trace(operation, &call));
            }
            self.note_outcome(operation, &call, Outcome::Lost, Some(&lost(&call)));
        }
        self.record.operation = Some(operation.clone());
        Flow::Continue(())
    }

    fn follow_up(&mut self, mut operation: Operation, step: &Step) -> Result<Verdict, Problem> {
        self.require_permission(self.intent.policy.may_update, "Update", step.verb)?;
        for change in &operation.fields {
            self.may_try(&change.field, step)?;
        }
        let call = self.call_for(step);
        operation.follow_up = Some(call.clone());
        let verdict = self.act(operation, call, "")?;
        if step.restarts {
            self.note_change(true);
        }
        Ok(verdict)
    }

    /// An unconfirmed change with no record behind it is ours if the spec wants it, and a person's if not.
    pub(super) fn claim_unconfirmed<T>(
        &mut self,
        reading: &Reading,
        resource: &Resource,
        provisional: &Provisional,
    ) -> Flow<T> {
        let desired = self.desired()?;
        let field = &provisional.field;
        let differs = desired.differences.iter().any(|difference| difference.field == *field);
        let hands_off =
            !self.intent.policy.may_update || (differs && self.intent.policy.ignores_drift_of(field));
        let how = &provisional.how_to_confirm;
        let Some(target) = desired.target(field).filter(|_| !hands_off) else {
            let message = format!("someone else's change of {field} awaits confirmation; {how}");
            return stop(Problem::new(Reason::AwaitingConfirmation, message));
        };
        if differs {
            let message = format!(
                "a change of {field} that the spec does not ask for awaits confirmation; put it into the spec \
                 to keep it, or end it in the cloud: {how}"
            );
            return stop(Problem::new(Reason::UnexpectedChange, message));
        }
        let origin = &provisional.origin;
        let last_applied = self.applied_stamp(field).filter(|stamp| **stamp != target.value.stamp);
        let mut operation = Operation::new(Purpose::Update, origin.verb, origin.impact, self.situation.now);
        operation.call = Some(Call { accepted: true, ..self.call_for(origin) });
        operation.fields.push(FieldChange {
            field: field.clone(),
            from: "(unknown)".to_owned(),
            to: target.value.shown.clone(),
            from_stamp: last_applied.cloned().unwrap_or_default(),
            to_stamp: target.value.stamp.clone(),
        });
        let message = format!("{} was found awaiting confirmation", operation.summary());
        self.notes.push(Note::new("OperationStarted", message));
        self.confirm(operation, reading, resource)
    }
}
