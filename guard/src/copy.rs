//! Where the spec asks for that, a step that loses data starts only once the cloud has a complete copy (G8).

use super::record::RESOURCE;
use super::*;

impl Pass<'_> {
    /// A copy serves one loss of one resource.
    fn occasion(&self, purpose: Purpose) -> String {
        digest([self.record.id().unwrap_or_default(), &format!("{purpose:?} {}", self.record.approvals_used)])
    }

    /// Sends the copy in place of the first call of `operation`, if one is due.
    pub(super) fn copy_first(
        &mut self,
        operation: &Operation,
        resource: &Resource,
    ) -> Result<Option<Verdict>, Problem> {
        let is_due = self.record.copied_for != Some(self.occasion(operation.purpose))
            && !matches!(resource.health, Health::Going)
            && !self.record.binding.as_ref().is_some_and(|it| it.create_failed);
        let step = match resource.copy.as_deref().filter(|_| is_due) {
            None => return Ok(None),
            Some(Err(problem)) => {
                return Err(problem.clone().within(format_args!("{} cannot start", operation.summary())));
            }
            Some(Ok(step)) => step,
        };
        let mut operation = operation.clone();
        let field = match (operation.purpose, operation.fields.first()) {
            (Purpose::Update, Some(change)) => change.field.clone(),
            _ => RESOURCE.to_owned(),
        };
        self.may_try(&field, step)?;
        // An update has one call, so the copy is an operation of its own. It uses up no consent.
        if operation.purpose == Purpose::Update {
            (operation.verb, operation.impact) = (step.verb.to_owned(), step.impact);
        }
        let stamp = self.situation.desired.as_ref().map(Desired::stamp).unwrap_or_default();
        self.send(operation, step, &stamp).map(Some)
    }

    pub(super) fn note_copy(&mut self, operation: &Operation, call: &Call, copy: &str) {
        self.record.copied_for = Some(self.occasion(operation.purpose));
        self.record.attempts.retain(|attempts| attempts.verb != call.verb);
        let message = format!(
            "{copy} is complete. It stays until you delete it, and `settle import` prints an object for it"
        );
        self.notes.push(Note::new("CopyTaken", message));
    }
}
