//! Tying the record to a resource, on a reading from the right account (G6).

use jiff::Timestamp;

use super::operation::later;
use super::owner::UNKNOWN_HOLDER;
use super::*;

/// How an account's name begins where the cloud would not tell it. The endpoint follows.
pub const UNNAMED_ACCOUNT: &str = "an unnamed account at";

/// What is worth knowing of an object, even if it is settled.
pub fn remarks(situation: &Situation, record: &Record) -> Vec<Note> {
    let unused = unused_external_name(situation, record).map(|it| Note::warning("ExternalNameUnused", it));
    unused.into_iter().chain(situation.desired.iter().flat_map(|it| it.remarks.clone())).collect()
}

/// The annotation counts for the first binding only. This says so where it names another resource.
fn unused_external_name(Situation { intent, traits, .. }: &Situation, record: &Record) -> Option<String> {
    let (named, id) =
        intent.adopt.as_ref().zip(record.id()).filter(|(named, id)| !named.eq_ignore_ascii_case(id))?;
    Some(format!(
        "crossplane.io/external-name is {named}, but this object stands for {} {id}. To stay with that, correct the \
         annotation. To switch, set deletionPolicy: Orphan, delete this object and apply it again",
        traits.noun
    ))
}

impl Reading {
    /// The right to ask for an account's name can be granted later. The resource then shows that it is the same.
    fn is_of_the_account_in(&self, binding: &Binding) -> bool {
        let shows_it =
            matches!(&self.found, Found::Present(it) if binding.id.as_ref().is_none_or(|id| *id == it.id));
        binding.account == self.account.name || (binding.account.starts_with(UNNAMED_ACCOUNT) && shows_it)
    }
}

impl<'a> Pass<'a> {
    /// The reading, unless there is none or it comes from somewhere else than the resource lives.
    pub(super) fn trusted_reading(&mut self) -> Flow<&'a Reading> {
        let problem = match (&self.situation.observed, &self.record.binding) {
            (Observed::Unknown(problem), _) => problem.clone(),
            (Observed::Read(reading), Some(binding))
                if reading.account.name.starts_with(UNNAMED_ACCOUNT)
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
                let (noun, then, now) = (self.situation.traits.noun, &binding.account, &reading.account.name);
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

    /// A binding to the site, with no resource yet. It keeps what outlasts any one resource.
    pub(super) fn new_binding(&self, reading: &Reading) -> Binding {
        let (SearchResult { place, secret, .. }, Account { name, endpoint }) =
            (&reading.search, &reading.account);
        let earlier = self.record.binding.as_ref();
        Binding {
            account: name.clone(),
            endpoint: endpoint.clone(),
            holder: Some(self.intent.mark.holder.clone()),
            place: place.clone(),
            secret: secret.clone(),
            resources_seen: earlier.map_or(0, |it| it.resources_seen),
            creates_lost: self.creates_lost(),
            ..Binding::default()
        }
    }

    /// A binding that names no holder has no count either, but its history tells.
    pub(super) fn creates_lost(&self) -> u32 {
        let is_one = |it: &&Finished| it.verb == "Create" && it.outcome == Outcome::Lost;
        match &self.record.binding {
            Some(Binding { holder: Some(_), creates_lost, .. }) => *creates_lost,
            _ => self.record.history.iter().filter(is_one).map(|_| 1).sum(),
        }
    }

    /// Whether the open call makes it, or it came before the recorded resource.
    pub(super) fn is_of_our_lineage(&self, resource: &Resource) -> bool {
        self.record.awaited().is_some() || self.record.predecessors().contains(&resource.id)
    }

    /// Makes `resource` the one that the object stands for.
    pub(super) fn bind(&mut self, reading: &Reading, resource: &Resource, found_by: Option<FoundBy>) {
        let (is_new, is_of_our_lineage) =
            (self.record.id() != Some(&resource.id), self.is_of_our_lineage(resource));
        let mut blank = self.new_binding(reading);
        // A stale read may show what was there before. The open create then still explains what it has made.
        let was_replaced =
            self.record.operation.as_ref().is_some_and(|it| it.replaces.as_ref() == Some(&resource.id));
        if is_new
            && self.record.awaited().is_some_and(|it| it.creates)
            && (was_replaced || self.record.id().is_some())
        {
            blank.creates_lost = blank.creates_lost.saturating_add(1);
        }
        let first_sight = is_new || self.record.is_creating() && self.record.awaited().is_some();
        match (is_new, is_of_our_lineage) {
            (true, false) => self.start_afresh(resource, found_by),
            (true, true) if self.record.awaited().is_none() => self.fall_back(),
            _ => {}
        }
        let visible_by = first_sight.then(|| self.note_arrival());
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
        // Only looking gives no right that a later policy could build on, where no mark will tell.
        let holder = match self.intent.policy.may_write() {
            true => blank.holder.clone(),
            false if is_new && resource.mark.is_none() && resource.set_mark.is_none() => {
                Some(UNKNOWN_HOLDER.to_owned())
            }
            false => earlier.holder,
        };
        self.record.binding = Some(Binding {
            taken_over_as: takes_over.then(|| self.intent.mark.to_string()),
            id: Some(resource.id.clone()),
            handle: resource.handle.clone(),
            created_at,
            created_at_is_provisional,
            visible_by: visible_by.or(earlier.visible_by),
            predecessors: reading.predecessors.iter().map(|left| left.id.clone()).collect(),
            resources_seen: earlier.resources_seen.saturating_add(first_sight.into()),
            create_failed: !is_new && earlier.create_failed && !matches!(resource.health, Health::Usable),
            creates_lost: blank.creates_lost.saturating_sub((is_new && !is_of_our_lineage).into()),
            found_by,
            holder,
            ..blank
        });
        if let Ok(desired) = &self.situation.desired {
            self.take_as_found(desired);
        }
    }

    /// Returns when no read can miss the resource any more. One that was found or adopted may be new too.
    fn note_arrival(&mut self) -> Timestamp {
        let visible_by = later(self.situation.now, self.situation.traits.create.visible_within);
        let open = self.record.operation.as_mut().and_then(|it| it.follow_up.as_mut().or(it.call.as_mut()));
        // What the open call makes has shown, so a later absence needs no long wait.
        if let Some(call) = open.filter(|call| call.makes_a_resource()) {
            call.has_shown = true;
            call.lost_after = call.lost_after.min(visible_by);
        }
        visible_by
    }

    /// One read may show a new resource and the next miss it. Nothing is released, graded or forgotten on that (G6).
    pub(super) fn doubt_early_absence(&self, reading: &Reading) -> Flow {
        let has_consequences = match &reading.found {
            Found::Absent => self.intent.deleted_at.is_some() || self.record.operation.is_some(),
            Found::Present(resource) => self.misses_one_of_the_lineage(reading, resource),
        };
        if has_consequences && let Err(problem) = self.require_it_would_show(reading) {
            return stop(problem);
        }
        Flow::Continue(())
    }

    /// A binding keeps only what the reading shows, so a predecessor that it misses would never be removed.
    fn misses_one_of_the_lineage(&self, reading: &Reading, resource: &Resource) -> bool {
        let retired = self.record.call().filter(|call| call.accepted).and_then(|call| call.retires.as_ref());
        let predecessors = self.record.predecessors().iter().filter(|id| Some(*id) != retired);
        let shows = |id: &str| id == resource.id || reading.predecessors.iter().any(|it| it.id == id);
        !predecessors.map(String::as_str).chain(self.record.id()).all(shows)
    }

    /// A deletion explains the resource's absence, but not a predecessor's.
    pub(super) fn explains_any_absence(&self, call: &Call) -> bool {
        call.deletes && self.record.predecessors().is_empty()
    }

    pub(super) fn require_it_would_show(&self, reading: &Reading) -> Result<(), Problem> {
        let Some(mut time) = self.record.binding.as_ref().and_then(|binding| binding.visible_by) else {
            return Ok(());
        };
        let Traits { noun, create, .. } = self.situation.traits;
        // A clock may have jumped past it. But no restart prolongs the wait for an absence that is explained.
        if !self.record.latest_call().is_some_and(|call| self.explains_any_absence(call)) {
            time = time.max(later(self.situation.clock_steady_since, create.visible_within));
        }
        if reading.began >= time {
            return Ok(());
        }
        let which = match &reading.found {
            Found::Present(it) if !self.record.predecessors().contains(&it.id) => "old ",
            _ => "",
        };
        let message =
            format!("the {which}{noun} does not show; waiting until {time:.0} to be sure that it has gone");
        Err(Problem::new(Reason::CloudBusy, message).until(time))
    }

    pub(super) fn note_password_secret(&mut self, desired: &Desired) {
        if desired.password_secret.is_some() {
            self.record.password_secret.clone_from(&desired.password_secret);
        }
    }

    fn take_as_found(&mut self, desired: &Desired) {
        // What it used before an edit stays listed until the edit has been carried out.
        self.record.uses.extend(desired.uses.iter().cloned());
        self.record.uses.sort();
        self.record.uses.dedup();
        self.note_password_secret(desired);
        if self.record.applied.is_none() {
            // settle witnessed no edit of a resource that it found, so whatever differs there is drift.
            self.record.applied = Some(desired.as_applied(self.intent.generation, |_| true));
            // But a password is published, so it has to be set before it is believed.
            if self.intent.policy.may_update && desired.password_set_on.as_deref() != self.record.handle() {
                self.doubt_secrets(|_| true);
            }
            self.record.pins.clone_from(&desired.pins);
        }
    }

    /// Forgets what was known about an earlier resource, now that another has been found or adopted.
    fn start_afresh(&mut self, resource: &Resource, found_by: Option<FoundBy>) {
        let found = format!("{} {}", self.situation.traits.noun, resource.id);
        self.end_operation(Outcome::Cancelled, Some(format!("{found} turned up")));
        self.record.applied = None;
        self.record.pins.clear();
        self.record.drift.clear();
        self.record.attempts.clear();
        let (reason, how) = match found_by {
            Some(FoundBy::Mark) => ("Found", "by its owner mark"),
            Some(FoundBy::Parent | FoundBy::Relation) => {
                ("Found", "by the marked resources that it joins or serves")
            }
            Some(FoundBy::Likeness) => (
                "Found",
                "only because it matches the spec; settle will neither change nor delete it, unless you put its id \
                 into crossplane.io/external-name",
            ),
            None => ("Adopted", "by the id in crossplane.io/external-name"),
        };
        self.notes.push(Note::new(reason, format!("bound to {found} {how}")));
    }
}
