//! Making a resource: for the first time, after it has vanished, or in place of another (G8, G9).

use super::gaps::Gap;
use super::record::{FieldChange, RESOURCE};
use super::words::{name_some, with_adoption};
use super::*;

impl Pass<'_> {
    /// The resource is proven absent, and no call is open.
    pub(super) fn create(&mut self, reading: &Reading) -> Flow<Verdict> {
        let noun = self.situation.traits.noun;
        if let Some(id) = self.intent.adopt.as_ref().filter(|_| self.record.may_adopt()) {
            let message = format!(
                "no {noun} has the id {id} in {}; correct the crossplane.io/external-name annotation, or remove \
                 it to create a new {noun}",
                reading.account.name
            );
            return stop(Problem::new(Reason::ResourceNotFound, message));
        }
        if !self.intent.policy.may_create {
            let message = format!(
                "the {noun} does not exist, and managementPolicies lacks Create; add it, or name an existing \
                 {noun} in the crossplane.io/external-name annotation of a new object"
            );
            return stop(Problem::new(Reason::ResourceNotFound, message));
        }
        let desired = self.desired()?;
        if let Some(rival) = &reading.search.rival {
            return stop(self.yield_to(rival));
        }
        let next =
            self.require_no_namesake(&reading.search).and_then(|()| self.send_create(desired, reading));
        Flow::Continue(next.unwrap_or_else(Verdict::from))
    }

    /// An unmarked namesake may be what was orphaned under this name, or what a lost create made on a cloud that
    /// drops marks. A second resource would hide it (G9).
    fn require_no_namesake(&mut self, search: &SearchResult) -> Result<(), Problem> {
        let unbound = self.record.binding.as_ref().filter(|binding| binding.id.is_none());
        let follows_a_lost_create = unbound.is_some_and(|binding| binding.creates_lost > 0);
        let is_first = self.record.may_adopt();
        let known = unbound.map_or(0, |binding| binding.namesakes as usize);
        if search.namesakes.len() <= known || !(follows_a_lost_create || (is_first && !search.is_nameless)) {
            return Ok(());
        }
        let (noun, ids) = (self.situation.traits.noun, name_some(&search.namesakes));
        let likeness = match follows_a_lost_create {
            true => "may come from a create that got no answer, if the cloud drops owner marks",
            false => "has the same name, and no owner mark",
        };
        let adopt = match is_first {
            true => "set the annotation crossplane.io/external-name to its id",
            false => "give a new object its id in the annotation crossplane.io/external-name",
        };
        let cause =
            format!("{noun} {ids} {likeness}. To use it, {adopt}; to create another {noun} beside it,");
        self.require_approval(&digest(&search.namesakes), "Create", Reason::NameTaken, &cause)
    }

    /// Something holds the natural key, and no create of ours explains it (G9).
    fn yield_to(&self, rival: &Rival) -> Problem {
        let (noun, Rival { id, state, .. }) = (self.situation.traits.noun, rival);
        if rival.leaving || rival.unproven {
            let message = format!("{noun} {id} is {state}; a new one is created once that has disappeared");
            return Problem::new(Reason::CloudBusy, message);
        }
        let remedy = match &rival.owner {
            Some(owner) => {
                format!(
                    "it belongs to {owner}. Change this spec. Or, to move it here, set deletionPolicy: Orphan on that \
                     object, delete that object, and put the id into crossplane.io/external-name"
                )
            }
            None if self.record.may_adopt() => format!(
                "this object did not make it. Change this spec, {}, or adopt it{}",
                self.delete_it(),
                with_adoption(&self.intent.address, id)
            ),
            None => {
                format!("this object did not make it. Adopt it with a new object, or {}", self.delete_it())
            }
        };
        Problem::new(Reason::NameTaken, format!("{noun} {id} is in the way, and {remedy}"))
            .about(rival.owner.clone())
    }

    fn send_create(&mut self, desired: &Desired, reading: &Reading) -> Result<Verdict, Problem> {
        let (step, stamp) = (self.create_step(), desired.stamp());
        let operation = match self.record.operation.clone() {
            Some(replacement) => replacement,
            None => {
                self.allow_recreate(reading)?;
                Operation::new(Purpose::Create, step.verb, step.impact, self.situation.now)
            }
        };
        // All else was about a resource that is gone, or a spec that has changed.
        self.record.attempts.retain(|attempts| attempts.verb == step.verb && attempts.stamp == stamp);
        self.may_try(RESOURCE, &step)?;
        let sought = reading.search.key.as_deref().map(|key| self.sought(key, &reading.search.strangers));
        let call = Call { creates: true, sought, ..self.call_for(&step) };
        let verdict = self.act(Operation { call: Some(call.clone()), ..operation }, call, &stamp)?;

        let namesakes = reading.search.namesakes.len().try_into().unwrap_or(u32::MAX);
        self.record.binding = Some(Binding { namesakes, ..self.new_binding(reading) });
        self.note_password_secret(desired);
        self.record.uses.clone_from(&desired.uses);
        self.record.applied = Some(desired.as_applied(self.intent.generation, |target| target.set_by_create));
        self.record.pins.clone_from(&desired.pins);
        self.record.drift.clear();
        Ok(verdict)
    }

    fn create_step(&self) -> Step {
        Step::new("Create", Impact::InPlace, self.situation.traits.create, serde_json::Value::Null)
    }

    /// A resource that vanished is drift. If it held data, a new one would also hide the loss.
    fn allow_recreate(&mut self, reading: &Reading) -> Result<(), Problem> {
        let Some(id) = self.record.id().map(str::to_owned) else { return Ok(()) };
        let gap = Gap {
            field: RESOURCE.to_owned(),
            observed: Some(Value::text("gone")),
            desired: Value::text("present"),
            fix: Fix::Replace,
            edited: false,
        };
        self.list_drift(std::slice::from_ref(&gap));
        self.require_settled(&gap, reading)?;
        let Traits { noun, data, .. } = self.situation.traits;
        let Some(data) = data else { return self.require_it_would_show(reading) };
        let cause = format!(
            "{noun} {id} was deleted outside settle{}, and a new one would not have {data}. Delete this \
             object, or, to create a new {noun},",
            self.author_of(RESOURCE)
        );
        self.require_approval(&id, "Recreate", Reason::ApprovalRequired, &cause)?;
        // Last, or every restart would withdraw the question for a while.
        self.require_it_would_show(reading)
    }

    pub(super) fn create_ended(&mut self, made_it: bool, outcome: Outcome) {
        let Some(binding) = &mut self.record.binding else { return };
        binding.create_failed = made_it && outcome == Outcome::Failed;
        if !made_it {
            (binding.id, binding.handle, binding.created_at, binding.visible_by) = (None, None, None, None);
            binding.created_at_is_provisional = false;
            self.record.applied = None;
        }
    }

    pub(super) fn require_replace_permission(&self, cause: &str) -> Result<(), Problem> {
        let policy = &self.intent.policy;
        let what = format!("{cause}, and replacing the {}", self.situation.traits.noun);
        self.require_permission(policy.may_create && policy.may_delete, "Create and Delete", &what)
    }

    pub(super) fn start_replacement(
        &mut self,
        old: &Resource,
        fields: Vec<FieldChange>,
    ) -> Result<Verdict, Problem> {
        let operation = Operation::new(Purpose::Replace, "Replace", Impact::Destructive, self.situation.now);
        self.tear_down(Operation { fields, replaces: Some(old.id.clone()), ..operation }, old)
    }

    /// Between a replacement's calls: goes on with the teardown while the old resource is there.
    pub(super) fn continue_replacement(&mut self, reading: &Reading) -> Flow {
        let Some(operation) = self.record.operation.clone() else { return Flow::Continue(()) };
        if operation.purpose != Purpose::Replace {
            // Only a status restored from an object that was being deleted gets here.
            self.end_operation(Outcome::Cancelled, None);
            return Flow::Continue(());
        }
        let Found::Present(old) = &reading.found else { return Flow::Continue(()) };
        let desired = self.desired()?;
        // It may also be the predecessor of the one that the consent was for.
        let is_the_one = operation.replaces.as_ref() == Some(&old.id);
        let still_wanted = match operation.fields.is_empty() {
            true => is_the_one && matches!(old.health, Health::Failed { .. }),
            false => is_the_one && self.gaps(desired).iter().any(|gap| gap.fix == Fix::Replace),
        };
        let was_sent = |delete| self.attempts_at(RESOURCE, delete).is_some_and(|attempts| attempts.tries > 0);
        let may_be_going =
            is_the_one && !old.health.takes_changes() && old.teardown.last().is_none_or(was_sent);
        if !still_wanted && !may_be_going {
            self.end_operation(Outcome::Cancelled, Some("it is no longer needed".to_owned()));
            return Flow::Continue(());
        }
        let next = self
            .require_replace_permission("a replacement is open")
            .and_then(|()| self.tear_down(operation, old));
        // Only its copy fails for good. The old resource is whole then, and has to get back to work.
        if let Err(problem @ Problem { reason: Reason::TooManyFailures, .. }) = &next {
            self.end_operation(Outcome::Cancelled, Some(problem.message.clone()));
            return Flow::Continue(());
        }
        stop(next.unwrap_or_else(Verdict::from))
    }

    /// A failed resource stays for a person to look at, and is replaced only when they say so.
    pub(super) fn replace_failed<T>(&mut self, resource: &Resource, cause: &str, empty: bool) -> Flow<T> {
        let last = self.record.history.last().filter(|last| last.outcome == Outcome::Failed);
        let request = last.and_then(|last| last.request_id.as_ref()).map(|id| format!(" (request {id})"));
        let when = last.map(|last| format!(" in {}{}", last.summary, request.unwrap_or_default()));
        let (noun, cause) = (self.situation.traits.noun, cause.trim_end_matches(['.', ' ']));
        let failed = format!("{noun} {} has failed{}: {cause}", resource.id, when.unwrap_or_default());
        let policy = &self.intent.policy;
        if !(policy.may_create && policy.may_delete) {
            return stop(Problem::new(Reason::ResourceFailed, format!("{failed}. Repair it in the cloud")));
        }
        let desired = self.desired()?;
        let never_worked = empty && self.record.binding.as_ref().is_some_and(|binding| binding.create_failed);
        let allowed = if !never_worked {
            let cause =
                format!("{failed}. Repair it in the cloud, or, to replace it and lose {},", self.all_data());
            self.require_approval(&resource.id, "Replace", Reason::ResourceFailed, &cause)
        } else if self
            .attempts_at(RESOURCE, &self.create_step())
            .is_some_and(|last| last.stamp == desired.stamp())
        {
            let message =
                format!("{failed}. It never ran; to replace it, change the spec, or {}", self.retry_hint());
            Err(Problem::new(Reason::ResourceFailed, message))
        } else {
            Ok(())
        };
        stop(
            allowed.and_then(|()| self.start_replacement(resource, Vec::new())).unwrap_or_else(Verdict::from),
        )
    }
}
