//! Bringing a resource that exists, and has no operation open, into line with the spec.

use super::gaps::{Gap, OWNER};
use super::*;

impl Pass<'_> {
    pub(super) fn converge(&mut self, reading: &Reading, resource: &Resource) -> Flow<Verdict> {
        self.require_idle(reading, resource)?;
        self.forget_lost_creates();
        let gaps = self.due_gaps(self.desired()?, reading, resource);
        self.finish_restoring();

        // One field that is held up does not hold up the others.
        let mut held = Vec::new();
        for gap in &gaps {
            match self.mend(gap, &gaps, reading, resource) {
                Ok(verdict) => return stop(verdict),
                Err(problem) => held.push(problem),
            }
        }
        held.splice(..0, self.return_to_service(reading));
        if let Health::Ailing(cause) | Health::Failed { cause, .. } = &resource.health {
            let message = format!("the {} is {}: {cause}", self.situation.traits.noun, resource.state);
            held.push(Problem::new(Reason::Unhealthy, message));
        }
        let until = held.iter().filter_map(|problem| problem.until).min();
        let gravest = held.into_iter().min_by_key(|problem| !problem.reason.needs_a_person());
        Flow::Continue(gravest.map_or(Verdict::Settled, |problem| Problem { until, ..problem }.into()))
    }

    /// What there is to mend, in the order in which it is tried.
    pub(super) fn due_gaps(&mut self, desired: &Desired, reading: &Reading, resource: &Resource) -> Vec<Gap> {
        let mut gaps = self.gaps(desired);
        self.stamp_matching(desired, &gaps);
        gaps.extend(self.predecessor_gap(reading, resource));
        self.list_drift(&gaps);
        gaps.sort_by_key(|gap| gap.fix != Fix::Replace);
        let may_replace = self.intent.policy.may_create && self.intent.policy.may_delete;
        if may_replace && gaps.iter().any(|gap| gap.edited && gap.fix == Fix::Replace) {
            // The rest of that edit is meant for the new resource, and must not break the old one meanwhile.
            gaps.retain(|gap| !matches!(&gap.fix, Fix::Step(step) if step.impact == Impact::Disruptive));
        }
        gaps.splice(..0, self.mark_gap(resource));
        let is_still_used = |edge: &String| !gaps.is_empty() && !resource.unused.contains(edge);
        self.record.uses.retain(|edge| desired.uses.contains(edge) || is_still_used(edge));
        self.forget_old_attempts(desired, &gaps);
        gaps
    }

    /// Nothing new starts unless the resource is the only one, and at rest (G2).
    fn require_idle(&mut self, reading: &Reading, resource: &Resource) -> Flow {
        let (noun, state) = (self.situation.traits.noun, &resource.state);
        if !resource.twins.is_empty() {
            let (id, twins) = (&resource.id, resource.twins.join(", "));
            let message = format!(
                "this object stands for {noun} {id}, but its owner mark (settle-owner, or [settle:…] in a description) \
                 is also on {twins}. To stay with {id}, remove the mark from the other, or {}. To use the other instead, \
                 remove the mark from {id}, and empty this object's status (kubectl edit --subresource=status)",
                self.delete_it()
            );
            return stop(Problem::new(Reason::Duplicate, message));
        }
        match &resource.health {
            Health::Usable | Health::Ailing(_) => Flow::Continue(()),
            Health::Going if let Some(old) = reading.predecessors.last() => {
                let message =
                    format!("the new {noun} is {state}; this object then stands for {} again", old.id);
                stop(Problem::new(Reason::CloudBusy, message))
            }
            Health::Busy | Health::Going => {
                stop(Problem::new(Reason::CloudBusy, format!("waiting while the {noun} is {state}")))
            }
            Health::Held(remedy) => {
                stop(Problem::new(Reason::ResourceHeld, format!("the {noun} is {state}; {remedy}")))
            }
            Health::Unconfirmed(provisional) => self.claim_unconfirmed(reading, resource, provisional),
            Health::Failed { .. } if self.situation.desired.as_ref().is_ok_and(Desired::has_a_repair) => {
                Flow::Continue(())
            }
            Health::Failed { cause, empty } => self.replace_failed(resource, cause, *empty),
        }
    }

    /// Without its mark a resource cannot be found again, so a cloud that drops it needs a person, not patience.
    fn with_dropped_mark(&self, gap: &Gap, step: &Step, problem: Problem) -> Problem {
        let never_shows = self.attempts_at(OWNER, step).is_some_and(|attempts| attempts.failure.is_some());
        if gap.field != OWNER || problem.reason != Reason::RetryingDaily || !never_shows {
            return problem;
        }
        let message = format!(
            "the cloud does not keep the {}'s owner mark, so a restore could not find it; ask the cloud's operator, or \
             put its id into crossplane.io/external-name and set managementPolicies: [Observe]. {}",
            self.situation.traits.noun, problem.message
        );
        Problem { reason: Reason::NotPossible, message, ..problem }
    }

    /// Starts the operation that mends `gap`, along with all others that the same step mends.
    pub(super) fn mend(
        &mut self,
        gap: &Gap,
        all: &[Gap],
        reading: &Reading,
        resource: &Resource,
    ) -> Result<Verdict, Problem> {
        self.require_more_than_likeness().map_err(|problem| problem.within(gap.describe()))?;
        if gap.field != OWNER {
            let what = format!("{}, and changing it", gap.describe());
            self.require_permission(self.intent.policy.may_update, "Update", &what)?;
        }
        self.require_settled(gap, reading)?;
        let together: Vec<&Gap> = all.iter().filter(|other| other.fix == gap.fix).collect();
        let fields = together.iter().map(|gap| gap.change()).collect();
        match &gap.fix {
            Fix::Impossible(why) => {
                Err(Problem::new(Reason::NotPossible, format!("{}, but {why}", gap.describe())))
            }
            Fix::Await(problem) => Err(problem.clone().within(gap.describe())),
            Fix::Replace => {
                self.require_replace_permission(&gap.describe())?;
                self.require_consent(resource, None, &together)?;
                self.start_replacement(resource, fields)
            }
            Fix::Step(step) => {
                self.may_try(&gap.field, step)
                    .map_err(|problem| self.with_dropped_mark(gap, step, problem))?;
                let operation = Operation::new(Purpose::Update, step.verb, step.impact, self.situation.now);
                let operation = Operation { fields, ..operation };
                if step.impact == Impact::Destructive {
                    self.require_consent(resource, Some(step), &together)?;
                    if let Some(copying) = self.copy_first(&operation, resource)? {
                        return Ok(copying);
                    }
                }
                self.send(operation, step, "")
            }
        }
    }
}
