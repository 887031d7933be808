//! What the user has allowed: management policies, and approval for losing data (G8).

use super::gaps::Gap;
use super::words::with_approval;
use super::*;

/// The token fits one change to one resource of one object, once.
fn token(uid: &str, record: &Record, id: &str, change: &str) -> String {
    // The letter keeps YAML from reading a token as a number.
    format!("t{}", digest([uid, id, change, &record.approvals_used.to_string()]))
}

/// The token that lets an object's deletion go, whichever rule asks for it.
pub fn deletion_token(uid: &str, record: &Record) -> String {
    token(uid, record, record.id().unwrap_or_default(), "Delete")
}

impl Pass<'_> {
    pub(super) fn require_permission(&self, granted: bool, policy: &str, what: &str) -> Result<(), Problem> {
        if granted {
            return Ok(());
        }
        let message = format!(
            "{what} needs {policy} in managementPolicies; extend that list, or make the spec match the cloud"
        );
        Err(Problem::new(Reason::BlockedByPolicy, message))
    }

    pub(super) fn all_data(&self) -> &'static str {
        self.situation.traits.data.unwrap_or("whatever relies on it")
    }

    /// Consent for the destructive step that mends `gaps`, or without one, for a replacement.
    pub(super) fn require_consent(
        &mut self,
        resource: &Resource,
        step: Option<&Step>,
        gaps: &[&Gap],
    ) -> Result<(), Problem> {
        let policy = &self.intent.policy;
        // A stamp can also change with a referent. Only a new generation shows that a person edited the spec.
        let spec_changed =
            self.record.applied.as_ref().is_some_and(|applied| applied.generation != self.intent.generation);
        let witnessed = spec_changed && gaps.iter().any(|gap| gap.edited) && !self.has_a_new_referent();
        let is_waived = policy.edits_may_destroy && policy.on_deletion == OnDeletion::Delete;
        if is_waived && witnessed && !self.may_hold_others_data() {
            return Ok(());
        }
        let differences = gaps
            .iter()
            .map(|gap| gap.describe() + &self.author_of(&gap.field))
            .collect::<Vec<_>>()
            .join(", ");
        let verb = step.map_or("Replace", |step| step.verb);
        let (noun, id) = (self.situation.traits.noun, &resource.id);
        let mut harm = match step
            .or(resource.teardown.last())
            .and_then(|step| step.loses)
            .or(self.situation.traits.data)
        {
            Some(lost) => format!("{noun} {id} loses {lost}"),
            None => format!("{noun} {id} is deleted, and is missing until a new one is made"),
        };
        let cuts_off = step.is_none()
            && self.situation.desired.as_ref().is_ok_and(|it| it.dependants_let_go != LettingGo::None);
        if cuts_off {
            harm.push_str(". Whatever uses it is disconnected meanwhile");
        }
        if let Some(Ok(copy)) = resource.copy.as_deref() {
            harm.push_str(&format!(". A {} is taken first", copy.verb.to_lowercase()));
        }
        let way_back = if witnessed { "Undo the edit" } else { "Make the spec match the cloud" };
        let cause = format!("{differences}; that takes a {verb}, in which {harm}. {way_back}, or");
        let change =
            gaps.iter().flat_map(|gap| [gap.field.clone(), gap.observed().stamp, gap.desired.stamp.clone()]);
        let change = format!("{verb} {}", digest(change));
        // Consent to cutting dependants off is more than consent to the step, and still counts once they are off.
        let wider = format!("{change} and dependants");
        let has_wider =
            self.intent.approvals.contains(&token(&self.intent.uid, &self.record, &resource.id, &wider));
        let change = if cuts_off || has_wider { wider } else { change };
        self.require_approval(&resource.id, &change, Reason::ApprovalRequired, &cause)
    }

    /// Whether the resource holds data, and was taken for the object's on evidence that leaves a doubt (G9).
    pub(super) fn may_hold_others_data(&self) -> bool {
        self.situation.traits.data.is_some() && self.found_by() == Some(FoundBy::Relation)
    }

    /// Whether a reference has come to mean another resource. An edit made beside that says nothing of it.
    fn has_a_new_referent(&self) -> bool {
        let has_moved =
            |(name, id)| self.record.pins.get::<String>(name).is_some_and(|earlier| earlier != id);
        self.situation.desired.as_ref().is_ok_and(|desired| desired.pins.iter().any(has_moved))
    }

    /// Consent is for one loss of data, which a step that failed may have caused just as well.
    pub(super) fn spend_consent(&mut self, outcome: Outcome) {
        self.record.approval_waits = false;
        self.record.approvals_used = self.record.approvals_used.saturating_add(1);
        // A step that is done has stamped its fields. One that failed still looks like an edit.
        if let Some(applied) = self.record.applied.as_mut().filter(|_| outcome == Outcome::Failed) {
            applied.generation = self.intent.generation;
        }
    }

    /// An approval whose step was held, and then called off, must not let the same change through another day.
    pub(super) fn void_idle_approval(&mut self, verdict: &Verdict) {
        if self.is_approved && self.record.operation.is_none() {
            self.record.approval_waits = true;
        } else if *verdict == Verdict::Settled && std::mem::take(&mut self.record.approval_waits) {
            self.record.approvals_used = self.record.approvals_used.saturating_add(1);
        }
    }

    pub(super) fn require_approval(
        &mut self,
        id: &str,
        change: &str,
        reason: Reason,
        cause: &str,
    ) -> Result<(), Problem> {
        let token = token(&self.intent.uid, &self.record, id, change);
        if self.intent.approvals.contains(&token) {
            self.is_approved = true;
            return Ok(());
        }
        Err(self.ask_for(token, reason, cause))
    }

    pub(super) fn ask_for(&self, token: String, reason: Reason, cause: &str) -> Problem {
        let message = format!("{cause} approve it{}", with_approval(&self.intent.address, &token));
        Problem { approval: Some(token), ..Problem::new(reason, message) }
    }
}
