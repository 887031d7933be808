//! Whether a record and a resource are this object's to act on (G9).

use super::attempts::DAY;
use super::operation::later;
use super::words::with_adoption;
use super::*;

/// The holder of a binding that has yet to be proved: a restored one that named none, or one that only observed.
pub(super) const UNKNOWN_HOLDER: &str = "unknown";

/// Why a resource is not the object's. An object that is being deleted is told only the finding.
struct NotOurs {
    finding: String,
    problem: Box<Problem>,
}

impl NotOurs {
    fn new(reason: Reason, finding: String, remedy: &str) -> Self {
        Self { problem: Box::new(Problem::new(reason, format!("{finding}; {remedy}"))), finding }
    }
}

impl From<&Problem> for NotOurs {
    fn from(problem: &Problem) -> Self {
        Self { finding: problem.message.clone(), problem: Box::new(problem.clone()) }
    }
}

impl Intent {
    /// Whether what `holder` has marked or recorded is this cluster's.
    pub fn answers_for(&self, holder: &str) -> bool {
        holder == self.mark.holder || self.take_over_from.iter().any(|it| it == holder)
    }

    /// The cluster that wrote `record`, if that is another.
    pub fn other_holder<'r>(&self, record: &'r Record) -> Option<&'r str> {
        let holder = record.binding.as_ref().filter(|_| record.may_own_something())?.holder.as_deref()?;
        Some(holder).filter(|it| *it != UNKNOWN_HOLDER && !self.answers_for(it))
    }

    /// Whether `record` was copied here from a cluster that it does not name.
    pub fn doubts(&self, record: &Record) -> bool {
        let holder =
            record.binding.as_ref().filter(|_| record.may_own_something()).map(|it| it.holder.as_deref());
        holder.is_some_and(|holder| holder.map_or(self.status_is_restored, |it| it == UNKNOWN_HOLDER))
    }
}

impl Pass<'_> {
    /// A status that was restored into a second cluster gives no right to write, whatever the cloud shows but our own mark.
    pub(super) fn require_own_record(&mut self) -> Flow {
        if self.intent.doubts(&self.record) {
            // What shows that it was restored does not last.
            self.record.binding.iter_mut().for_each(|it| it.holder = Some(UNKNOWN_HOLDER.to_owned()));
        }
        let Some(holder) = self.intent.other_holder(&self.record) else { return Flow::Continue(()) };
        let shows_our_mark = matches!(&self.situation.observed, Observed::Read(reading)
            if matches!(&reading.found, Found::Present(it) if it.mark.as_ref() == Some(&self.intent.mark)));
        if shows_our_mark || !self.intent.policy.may_write() {
            return Flow::Continue(());
        }
        let problem = self.held_elsewhere(self.record.id().unwrap_or("(id unknown)"), holder);
        self.stand_back(problem)
    }

    /// Returns how it is known to be the object's.
    pub(super) fn require_own_resource(&mut self, resource: &Resource) -> Flow<Option<FoundBy>> {
        match self.require_no_other_owner(resource).and_then(|()| self.recognise(resource)) {
            Ok(found_by) => Flow::Continue(found_by),
            Err(problem) => self.stand_back(problem),
        }
    }

    /// What is not the object's stalls it, but never holds up its deletion.
    fn stand_back<T>(&mut self, NotOurs { finding, problem }: NotOurs) -> Flow<T> {
        if self.intent.deleted_at.is_none() {
            return stop(*problem);
        }
        // Its own resource would have been found first.
        if self.record.operation.as_ref().is_some_and(|open| open.purpose == Purpose::Delete)
            && problem.reason == Reason::Duplicate
        {
            self.end_operation(Outcome::Done, None);
        }
        self.notes
            .push(Note::warning("ResourceLeft", format!("settle has left alone what it found: {finding}")));
        stop(Verdict::Release)
    }

    fn has_our_key(&self, resource: &Resource) -> bool {
        resource.mark.as_ref().is_some_and(|mark| mark.key == self.intent.mark.key)
    }

    /// The record stands in for a mark that cannot be rewritten. A copy of it in another cluster does not count.
    fn has_taken_over(&self, resource: &Resource) -> bool {
        let binding = self.record.binding.as_ref().filter(|it| it.id.as_ref() == Some(&resource.id));
        binding.is_some_and(|it| it.taken_over_as == Some(self.intent.mark.to_string()))
    }

    fn is_adopting(&self, resource: &Resource) -> bool {
        self.intent.adopt.as_ref() == Some(&resource.id)
    }

    fn require_no_other_owner(&self, resource: &Resource) -> Result<(), NotOurs> {
        // Only looking takes nothing from anyone.
        if !self.intent.policy.may_write() {
            return Ok(());
        }
        let (noun, id) = (self.situation.traits.noun, &resource.id);
        let mark = resource.mark.as_ref().filter(|_| !self.has_taken_over(resource));
        // Orphan cannot release a final mark, so it is no bar to an adoption.
        let is_overruled =
            self.is_adopting(resource) && (resource.mark_is_final || self.intent.take_over.as_ref() == mark);
        let other_mark = mark.filter(|mark| mark.key != self.intent.mark.key && !is_overruled);
        let orphan_it = "to move it here, name that object in the annotation settle.dev/moved-from, or set deletionPolicy: Orphan on that object and only then delete it. If it was moved there, remove this manifest. To just read it here, set managementPolicies: [Observe]";
        let (finding, remedy) = match (&resource.claimed_by, other_mark, mark) {
            (Some(owner), ..) => (format!("{noun} {id} belongs to {owner}"), orphan_it.to_owned()),
            (None, Some(_), _) if self.record.id() == Some(id) && !self.is_adopting(resource) => (
                format!("{noun} {id} now has another object's owner mark"),
                "if that was copied onto it, remove the mark in the cloud, and settle sets its own again"
                    .to_owned(),
            ),
            (None, Some(mark), _) => {
                let how =
                    words::with_annotation(&self.intent.address, "settle.dev/take-over", &mark.to_string());
                (
                    format!("{noun} {id} belongs to another object"),
                    format!("{orphan_it}. If that object has gone, take it over{how}"),
                )
            }
            (None, None, Some(mark)) if !self.intent.answers_for(&mark.holder) => {
                return Err(self.held_elsewhere(id, &mark.holder));
            }
            (None, None, _) => return Ok(()),
        };
        let NotOurs { finding, problem } = NotOurs::new(Reason::OwnedByAnotherObject, finding, &remedy);
        Err(NotOurs { finding, problem: Box::new(problem.about(resource.claimed_by.clone())) })
    }

    fn held_elsewhere(&self, id: &str, holder: &str) -> NotOurs {
        let finding = format!("{} {id} belongs to an object in another cluster", self.situation.traits.noun);
        let remedy = format!(
            "if that cluster is gone, start settle's operator with --take-over-from {holder}, and if both are in use, give each cluster's operator its own --scope"
        );
        NotOurs::new(Reason::OwnedByAnotherCluster, finding, &remedy)
    }

    /// What ties a resource that has no other owner to this object.
    fn recognise(&self, resource: &Resource) -> Result<Option<FoundBy>, NotOurs> {
        let earlier = self.record.binding.as_ref().and_then(|binding| binding.found_by);
        let is_recorded = self.record.id() == Some(&resource.id) || self.is_of_our_lineage(resource);
        let is_doubted = self.intent.doubts(&self.record) && self.intent.policy.may_write();
        // What nothing uses is this cluster's if it came back along with what is.
        let alike = match resource.relations.as_ref().is_some_and(|it| it.parent_was_found) {
            true => FoundBy::Parent,
            false => FoundBy::Likeness,
        };
        match earlier {
            _ if !is_recorded || (is_doubted && resource.mark.is_none()) => {}
            _ if is_doubted && self.has_our_key(resource) => return Ok(Some(FoundBy::Mark)),
            // An adoption gives what a likeness could not.
            Some(weak) if weak != FoundBy::Mark && self.is_adopting(resource) => return Ok(None),
            Some(FoundBy::Likeness) => return Ok(Some(alike)),
            earlier => return Ok(earlier),
        }
        if self.has_our_key(resource) {
            return self.require_mark_tells(resource).map(|()| Some(FoundBy::Mark));
        }
        let is_adopted = self.is_adopting(resource) || (self.intent.adopt.is_some() && !is_recorded);
        if is_adopted && !is_recorded && self.intent.deleted_at.is_some() {
            // Adopting it now would only serve to delete what was never ours.
            return Err(self.in_the_way(resource, "this object never stood for it"));
        }
        let relations = resource.relations.as_ref().filter(|_| self.intent.policy.may_write());
        let marks = || relations.into_iter().flat_map(|it| &it.marks).flatten();
        let is_ours = marks().any(|mark| self.intent.answers_for(&mark.holder));
        let other = marks().find(|mark| !self.intent.answers_for(&mark.holder));
        match (relations, other) {
            (_, Some(mark)) if !is_ours => Err(self.held_elsewhere(&resource.id, &mark.holder)),
            _ if is_adopted => Ok(None),
            (_, Some(_)) => Err(self.in_the_way(resource, "another cluster uses it too")),
            (Some(relations), None) if is_ours && (relations.parent_was_found || is_recorded) => {
                Ok(Some(FoundBy::Parent))
            }
            (Some(_), None) if is_ours && self.intent.deleted_at.is_none() => {
                self.require_alike(resource).map(|()| Some(FoundBy::Relation))
            }
            (Some(relations), None) if relations.marks.is_empty() && self.situation.traits.data.is_none() => {
                self.require_alike(resource).map(|()| Some(alike))
            }
            _ if is_recorded => Err(self.in_the_way(resource, "nothing shows which cluster it belongs to")),
            _ => Err(self.in_the_way(resource, "this object did not make it")),
        }
    }

    /// A mark can be copied. It counts if it is the only one, and the record can explain it or knows no better (G11).
    fn require_mark_tells(&self, resource: &Resource) -> Result<(), NotOurs> {
        let (noun, id) = (self.situation.traits.noun, &resource.id);
        let is_leaving = self.intent.deleted_at.is_some();
        // A backup may be older than a replacement, and a copy does not hold the natural key too.
        let is_current =
            !self.intent.status_is_restored && self.search().is_some_and(|search| search.key.is_none());
        let knows_better = |it: &Binding| is_leaving || (is_current && it.resources_seen > 0);
        let (finding, remedy) = match self.record.binding.as_ref().is_some_and(knows_better) {
            true if self.creates_lost() > 0 => return Ok(()),
            true => (
                format!("{noun} {id} has this object's owner mark, but no create of this object made it"),
                "remove the mark (settle-owner, or [settle:…] in its description) from it, or, to use it, empty this \
                 object's status (kubectl edit --subresource=status)",
            ),
            false if resource.twins.is_empty() || self.is_adopting(resource) => return Ok(()),
            false => (
                format!(
                    "this object's owner mark is on {noun} {id}, and also on {}",
                    resource.twins.join(", ")
                ),
                "remove the mark from all but the right one",
            ),
        };
        Err(NotOurs::new(Reason::Duplicate, finding, remedy))
    }

    /// A create that has left no trace for a day never will, and must not excuse a copy next year.
    pub(super) fn forget_lost_creates(&mut self) {
        let may_have_lost_one =
            |it: &Finished| it.outcome != Outcome::Done || ["Create", "Replace"].contains(&&*it.verb);
        let is_recent = |it: &Finished| may_have_lost_one(it) && self.situation.now < later(it.ended_at, DAY);
        if let Some(binding) =
            self.record.binding.as_mut().filter(|_| !self.record.history.iter().any(is_recent))
        {
            binding.creates_lost = 0;
        }
    }

    /// Someone else may have made it, so taking it must not lead to a write.
    fn require_alike(&self, resource: &Resource) -> Result<(), NotOurs> {
        let desired = self.situation.desired.as_ref()?;
        let mut differences = desired.differences.iter().filter(|it| it.observed.is_some());
        if let Some(other) = differences.find(|it| !self.intent.policy.ignores_drift_of(&it.field)) {
            return Err(self.in_the_way(resource, &format!("it differs from the spec in {}", other.field)));
        }
        let handle = resource.handle.as_ref().unwrap_or(&resource.id);
        if desired.targets.iter().any(|it| it.is_secret) && desired.password_set_on.as_ref() != Some(handle) {
            return Err(self.in_the_way(resource, "taking it would replace its password"));
        }
        Ok(())
    }

    fn in_the_way(&self, resource: &Resource, why: &str) -> NotOurs {
        let (noun, id) = (self.situation.traits.noun, &resource.id);
        let remedy = format!(
            "change this spec, {}, or adopt it{}",
            self.delete_it(),
            with_adoption(&self.intent.address, id)
        );
        NotOurs::new(Reason::NameTaken, format!("{noun} {id} is in the way, and {why}"), &remedy)
    }

    pub(super) fn require_more_than_likeness(&self) -> Result<(), Problem> {
        let Some(id) = self.record.id().filter(|_| self.found_by() == Some(FoundBy::Likeness)) else {
            return Ok(());
        };
        let message = format!(
            "{} {id} matched the spec, but nothing shows that this object made it, so settle does not change it; undo the edit, or adopt it{}",
            self.situation.traits.noun,
            with_adoption(&self.intent.address, id)
        );
        Err(Problem::new(Reason::NameTaken, message))
    }

    /// Advice to delete a resource says what that loses (G12).
    pub(super) fn delete_it(&self) -> String {
        self.situation
            .traits
            .data
            .map_or_else(|| "delete it".to_owned(), |data| format!("delete it and lose {data}"))
    }

    pub(super) fn found_by(&self) -> Option<FoundBy> {
        self.record.binding.as_ref()?.found_by
    }
}
