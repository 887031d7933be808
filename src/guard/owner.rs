//! Whether a reading speaks of our resource at all: the right account (G6) and the right owner (G9).

use jiff::Timestamp;

use super::operation::later;
use super::record::Binding;
use super::*;

/// How an account's name begins where the cloud would not tell it. The endpoint follows.
pub const UNNAMED_ACCOUNT: &str = "an unnamed account at";

impl Reading {
    /// The right to ask for an account's name can be granted later. The resource then shows that it is the same.
    fn is_of_the_account_in(&self, binding: &Binding) -> bool {
        let shows_it =
            matches!(&self.found, Found::Present(it) if binding.id.as_ref().is_none_or(|id| *id == it.id));
        binding.account == self.account || (binding.account.starts_with(UNNAMED_ACCOUNT) && shows_it)
    }

    /// A binding to the site, with no resource yet.
    pub(super) fn binding(&self) -> Binding {
        let Site { place, secret, .. } = self.site.clone();
        Binding { account: self.account.clone(), place, secret, ..Binding::default() }
    }
}

impl<'a> Pass<'a> {
    /// The reading, unless there is none or it comes from somewhere else than the resource lives.
    pub(super) fn trusted_reading(&mut self) -> Flow<&'a Reading> {
        let problem = match (&self.situation.observed, &self.record.binding) {
            (Observed::Unknown(problem), _) => problem.clone(),
            (Observed::Read(reading), Some(binding))
                if reading.account.starts_with(UNNAMED_ACCOUNT)
                    && !binding.account.starts_with(UNNAMED_ACCOUNT)
                    && self.record.may_own_something() =>
            {
                let message = format!(
                    "the cloud no longer says whether the credentials lead to {}; if that lasts, check the \
                     endpoint and their permissions",
                    binding.account
                );
                Problem::new(Reason::CloudUnavailable, message)
            }
            (Observed::Read(reading), Some(binding))
                if !reading.is_of_the_account_in(binding) && self.record.may_own_something() =>
            {
                let (noun, then, now) = (self.situation.traits.noun, &binding.account, &reading.account);
                let cause = match then.starts_with(UNNAMED_ACCOUNT) && !now.starts_with(UNNAMED_ACCOUNT) {
                    true => format!(
                        "the {noun} was in {then}, and is not in {now}, to which the credentials lead; if they \
                         have changed, restore them, and if not,"
                    ),
                    false => {
                        format!(
                            "the {noun} lives in {then}, but the credentials now lead to {now}; restore them, or"
                        )
                    }
                };
                let message = format!("{cause} set deletionPolicy: Orphan and delete this object");
                Problem::new(Reason::AccountChanged, message)
            }
            (Observed::Read(reading), _) => return Flow::Continue(reading),
        };
        match self.intent.deleted_at {
            Some(deleted_at) => stop(self.delete_blind(problem, deleted_at)),
            None => stop(problem),
        }
    }

    /// Makes `resource` the one that the object stands for, if it may be.
    pub(super) fn bind(&mut self, reading: &Reading, resource: &Resource) -> Flow {
        let is_new = self.record.id() != Some(&resource.id);
        let leaving = self.intent.deleted_at.is_some();
        if let Some(problem) = self.other_owner(resource) {
            return if leaving { stop(Verdict::Release) } else { stop(problem) };
        }
        let is_kin = self.record.awaited().is_some() || self.record.predecessors().contains(&resource.id);
        if is_new && leaving && !is_kin && !self.has_our_key(resource) {
            // Adopting it now would only serve to delete what was never ours.
            return stop(Verdict::Release);
        }
        let first_sight = is_new || self.record.is_creating() && self.record.awaited().is_some();
        match (is_new, is_kin) {
            (true, false) => self.start_afresh(resource),
            (true, true) if self.record.awaited().is_none() => self.fall_back(),
            _ => {}
        }
        let visible_by = first_sight.then(|| self.note_arrival()).flatten();
        let is_dated = self.record.created_at().is_some();
        let earlier = self.record.binding.take().unwrap_or_default();
        // An earlier date is that of what had the id before, which a stale read can still show.
        let (created_at, created_at_is_provisional) =
            match !is_new && (is_dated || resource.created_at < earlier.created_at) {
                true => (earlier.created_at, earlier.created_at_is_provisional),
                false => (
                    resource.created_at.clone(),
                    resource.created_at.is_some() && matches!(resource.health, Health::Busy),
                ),
            };
        let keeps_another_mark = resource.mark_is_final && resource.mark.as_ref() != Some(&self.intent.mark);
        let takes_over = keeps_another_mark && self.intent.policy.may_write();
        self.record.binding = Some(Binding {
            taken_over_as: takes_over.then(|| self.intent.mark.to_string()),
            id: Some(resource.id.clone()),
            handle: resource.handle.clone(),
            created_at,
            created_at_is_provisional,
            visible_by: visible_by.or(earlier.visible_by.filter(|_| !is_new)),
            predecessors: reading.predecessors.iter().map(|left| left.id.clone()).collect(),
            resources_seen: earlier.resources_seen.saturating_add(first_sight.into()),
            create_failed: !is_new && earlier.create_failed && !matches!(resource.health, Health::Usable),
            ..reading.binding()
        });
        if let Ok(desired) = &self.situation.desired {
            self.take_as_found(desired);
        }
        Flow::Continue(())
    }

    /// What the open call makes has shown, so a later absence needs no long wait. Returns when that wait ends.
    fn note_arrival(&mut self) -> Option<Timestamp> {
        let visible_by = later(self.situation.now, self.situation.traits.create.visible_within);
        let open = self.record.operation.as_mut().and_then(|it| it.follow_up.as_mut().or(it.call.as_mut()));
        let call = open.filter(|call| call.makes_a_resource())?;
        call.has_shown = true;
        call.lost_after = call.lost_after.min(visible_by);
        Some(visible_by)
    }

    /// One read may show a new resource and the next miss it. Nothing is released, graded or forgotten on that (G6).
    pub(super) fn doubt_early_absence(&self, reading: &Reading) -> Flow {
        let has_consequences = match &reading.found {
            Found::Absent => self.intent.deleted_at.is_some() || self.record.operation.is_some(),
            Found::Present(other) if self.record.id() == Some(&other.id) => false,
            Found::Present(other) => {
                self.record.awaited().is_none() || self.record.predecessors().contains(&other.id)
            }
        };
        if has_consequences && let Err(problem) = self.require_it_would_show(reading) {
            return stop(problem);
        }
        Flow::Continue(())
    }

    pub(super) fn require_it_would_show(&self, reading: &Reading) -> Result<(), Problem> {
        let Some(mut time) = self.record.binding.as_ref().and_then(|binding| binding.visible_by) else {
            return Ok(());
        };
        let Traits { noun, create, .. } = self.situation.traits;
        // A clock may have jumped past it. But an open deletion explains an absence, so no restart prolongs that.
        if !self.record.latest_call().is_some_and(|call| call.deletes) {
            time = time.max(later(self.situation.clock_steady_since, create.visible_within));
        }
        if reading.began >= time {
            return Ok(());
        }
        let message =
            format!("the {noun} does not show; waiting until {time:.0} to be sure that it has gone");
        Err(Problem::new(Reason::CloudBusy, message).until(time))
    }

    fn take_as_found(&mut self, desired: &Desired) {
        // What it used before an edit stays listed until the edit has been carried out.
        self.record.uses.extend(desired.uses.iter().cloned());
        self.record.uses.sort();
        self.record.uses.dedup();
        if self.record.applied.is_none() {
            // settle witnessed no edit of a resource that it found, so whatever differs there is drift.
            self.record.applied = Some(desired.as_applied(self.intent.generation, |_| true));
            // But a password is published, so it has to be set before it is believed.
            if self.intent.policy.may_update {
                self.doubt_secrets(|_| true);
            }
            self.record.pins.clone_from(&desired.pins);
        }
    }

    fn has_our_key(&self, resource: &Resource) -> bool {
        resource.mark.as_ref().is_some_and(|mark| mark.key == self.intent.mark.key)
    }

    /// The record stands in for a mark that cannot be rewritten. A copy of it in another cluster does not count.
    fn has_taken_over(&self, resource: &Resource) -> bool {
        let binding = self.record.binding.as_ref().filter(|it| it.id.as_ref() == Some(&resource.id));
        binding.is_some_and(|it| it.taken_over_as == Some(self.intent.mark.to_string()))
    }

    fn other_owner(&self, resource: &Resource) -> Option<Problem> {
        // Only looking takes nothing from anyone.
        if !self.intent.policy.may_write() {
            return None;
        }
        let (noun, id) = (self.situation.traits.noun, &resource.id);
        let mark = resource.mark.as_ref().filter(|_| !self.has_taken_over(resource));
        // Orphan cannot release a final mark, so it is no bar to an adoption.
        let is_overruled = resource.mark_is_final && self.intent.adopt.as_ref() == Some(id);
        let has_another_key = mark.is_some_and(|mark| mark.key != self.intent.mark.key) && !is_overruled;
        if has_another_key || resource.claimed_by.is_some() {
            let message = format!(
                "{noun} {id} belongs to {}; delete that one with deletionPolicy: Orphan first, \
                 or only observe it here with managementPolicies: [Observe]",
                resource.claimed_by.as_deref().unwrap_or("another object")
            );
            return Some(Problem::new(Reason::OwnedByAnotherObject, message));
        }
        let mark = mark?;
        let ours =
            mark.holder == self.intent.mark.holder || self.intent.take_over_from.contains(&mark.holder);
        (!ours).then(|| {
            let message = format!(
                "{noun} {id} belongs to an object of this name in another cluster; if that cluster is gone, \
                 run settle with --take-over-from {}, and otherwise give each cluster its own --scope",
                mark.holder
            );
            Problem::new(Reason::OwnedByAnotherCluster, message)
        })
    }

    /// Forgets what was known about an earlier resource, now that another has been found or adopted.
    fn start_afresh(&mut self, resource: &Resource) {
        let found = format!("{} {}", self.situation.traits.noun, resource.id);
        self.end_operation(Outcome::Cancelled, Some(format!("{found} turned up")));
        self.record.applied = None;
        self.record.pins.clear();
        self.record.drift.clear();
        self.record.attempts.clear();
        let (reason, how) = match self.has_our_key(resource) {
            true => ("Found", "by its owner mark"),
            false => ("Adopted", "by the id in crossplane.io/external-name"),
        };
        self.notes.push(Note::new(reason, format!("bound to {found} {how}")));
    }
}
