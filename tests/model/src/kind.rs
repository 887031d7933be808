//! What a kind makes of each cloud for the guard. It follows the real kinds, and `observe/locate.rs`.

use serde::{Deserialize, Serialize};
use settle_guard::*;

use crate::accidents::{Accident, Course};
use crate::cloud::{Cloud, Logged, Maker, Phase, Report, Spec, Thing, Verb};
use crate::time::{NOW, TIMING, WINDOWS, ticks_ago};
use crate::world::Object;

/// A step's `change`.
#[derive(Serialize, Deserialize)]
pub struct Change {
    pub verb: Verb,
    pub to: Spec,
    /// The length of the action log before the call.
    log: u8,
    was_running: bool,
}

/// Everything that one decision depends on, besides the record.
#[derive(Hash)]
pub struct View<'a> {
    pub index: u8,
    pub object: &'a Object,
    /// `None` in an outage.
    pub cloud: Option<&'a Cloud>,
    pub report: Report,
    pub accident: Option<Accident>,
    pub reading_age: u8,
    pub clock_age: u8,
    pub is_blocked: bool,
    pub misses_crd: bool,
}

fn mark(maker: Maker) -> Mark {
    let holder = if maker == Maker::Stranger { "there" } else { "here" };
    Mark { key: "key".into(), holder: holder.into() }
}

fn value(flag: bool) -> Value {
    Value { stamp: flag.to_string(), shown: flag.to_string() }
}

impl View<'_> {
    pub fn situation(&self) -> Situation {
        let Object { spec, generation, auto, approve, is_deleted, keep, course, .. } = *self.object;
        let is_during = |accident| (self.accident, course) == (Some(accident), Course::During);
        let is_restored = self.accident == Some(Accident::Restore) && course != Course::Before;
        let first = mark(Maker::Settle);
        let policy = Policy {
            may_create: true,
            may_update: true,
            may_delete: true,
            on_deletion: OnDeletion::Delete,
            edits_may_destroy: auto,
            ignore_drift: Vec::new(),
        };
        let intent = Intent {
            uid: self.index.to_string(),
            namespace: String::new(),
            generation: generation.into(),
            address: String::new(),
            deleted_at: is_deleted.then_some(NOW),
            mark: if is_restored { Mark { holder: "second".into(), ..first.clone() } } else { first.clone() },
            take_over_from: Vec::from_iter((is_restored && course == Course::After).then_some(first.holder)),
            adopt: None,
            take_over: None,
            status_is_restored: is_restored,
            keep,
            disposable: false,
            paused: false,
            approvals: Vec::from_iter(approve.map(|token| format!("t{token:012x}"))),
            retry: None,
            policy,
        };
        let outage = Problem::new(Reason::CloudUnavailable, "");
        let targets = vec![Target::new("size", value(spec.size)), Target::new("shape", value(spec.shape))];
        let differences = self.subject().map(|thing| self.differences(&thing)).unwrap_or_default();
        let service = self.cloud.and_then(|it| it.service).filter(|_| self.subject().is_some());
        let readiness = service.map(|it| Box::new(it.readiness()));
        let going = if is_during(Accident::MassDeletion) { 2 } else { 1 };
        let deletions = Deletions {
            api_is_removed: is_during(Accident::CrdRemoval),
            limit: Some(1),
            in_namespace: going,
            in_account: going,
            another_is_held: false,
        };
        Situation {
            now: NOW,
            clock_steady_since: ticks_ago(self.clock_age),
            timing: TIMING,
            traits: Traits { noun: "thing", data: Some("its data"), create: WINDOWS },
            intent,
            observed: self
                .cloud
                .map_or(Observed::Unknown(outage.clone()), |it| Observed::Read(self.reading(it))),
            desired: self
                .cloud
                .map(|_| Desired { targets, differences, readiness, ..Desired::default() })
                .ok_or(outage),
            withheld: is_during(Accident::RefusedInputs).then(|| Problem::new(Reason::NotPossible, "")),
            deletions: if self.misses_crd {
                Err(Problem::new(Reason::KubernetesUnavailable, ""))
            } else {
                Ok(deletions)
            },
            blocked: self.is_blocked.then(|| Problem::new(Reason::Queued, "")),
        }
    }

    fn record(&self) -> &Record {
        &self.object.status.record
    }

    fn namesakes(&self) -> impl Iterator<Item = Thing> {
        self.cloud.into_iter().flat_map(|cloud| &cloud.things).filter(|it| it.object == self.index).copied()
    }

    fn by_id(&self, id: &str) -> Option<Thing> {
        self.namesakes().find(|thing| thing.id.to_string() == id)
    }

    fn is_explained(&self, thing: &Thing) -> bool {
        let call =
            self.record().awaited().filter(|call| call.makes_successor || self.record().id().is_none());
        call.and_then(|it| it.sought.as_ref()).is_some_and(|it| it.explains(&thing.id.to_string(), None))
    }

    /// The predecessors, the recorded one, and the successor that an open call makes.
    fn lineage(&self) -> Vec<Thing> {
        let record = self.record();
        let recorded = record.predecessors().iter().map(String::as_str).chain(record.id());
        let successor =
            record.awaited().filter(|call| call.makes_successor).and_then(|call| match &call.successor {
                Some(id) => self.by_id(id),
                None => self.namesakes().find(|thing| self.is_explained(thing)),
            });
        recorded.filter_map(|id| self.by_id(id)).chain(successor).collect()
    }

    /// What a search shows of the object's own, best first.
    fn found(&self) -> Vec<Thing> {
        let mut found = Vec::from_iter(self.namesakes().filter(|thing| match self.report {
            Report::OpenStack => true,
            Report::Aws => thing.phase != Phase::Going,
            Report::Aiven | Report::Ionos => self.is_explained(thing),
        }));
        found.sort_by_key(|thing| thing.maker != Maker::Settle);
        found
    }

    pub fn subject(&self) -> Option<Thing> {
        self.lineage().pop().or_else(|| self.found().first().copied())
    }

    fn reading(&self, cloud: &Cloud) -> Box<Reading> {
        let (mut lineage, subject) = (self.lineage(), self.subject());
        let is_searched = lineage.pop().is_none() && self.report.has_keys();
        let strangers =
            Vec::from_iter(self.namesakes().filter(|it| is_searched && !self.found().contains(it)));
        let rival = strangers.iter().find(|it| it.holds_its_key(self.report)).map(|thing| Rival {
            id: thing.id.to_string(),
            state: String::new(),
            owner: None,
            leaving: thing.phase == Phase::Going,
            unproven: false,
        });
        let search = SearchResult {
            lane: (self.report == Report::Ionos).then(|| "cluster".to_owned()),
            key: self.report.has_keys().then(|| "key".to_owned()),
            strangers: strangers.iter().map(|thing| thing.id.to_string()).collect(),
            rival,
            ..SearchResult::default()
        };
        let predecessor =
            |it: &Thing| Predecessor { id: it.id.to_string(), removal: self.teardown(it).pop() };
        Box::new(Reading {
            began: ticks_ago(self.reading_age),
            account: Account::default(),
            search,
            found: subject.map_or(Found::Absent, |thing| Found::Present(Box::new(self.resource(&thing)))),
            request: (cloud.parent_is_busy && self.record().call().is_some()).then_some(Grade::Pending),
            predecessors: lineage.iter().map(predecessor).collect(),
        })
    }

    fn resource(&self, thing: &Thing) -> Resource {
        let twins = self.namesakes().filter(|it| !self.report.has_keys() && it.id != thing.id);
        let grade = |call: &Call| {
            let graded = call.retires.as_deref().map_or(Some(*thing), |id| self.by_id(id))?;
            Some(self.grade(&Change::deserialize(&call.change).ok()?, &graded))
        };
        Resource {
            id: thing.id.to_string(),
            handle: None,
            created_at: None,
            mark: self.report.has_marks().then(|| mark(thing.maker)),
            mark_is_final: false,
            claimed_by: None,
            relations: None,
            state: String::new(),
            health: self.health(thing),
            twins: twins.map(|twin| twin.id.to_string()).collect(),
            unused: Vec::new(),
            grade: self.record().call().and_then(grade).unwrap_or(Grade::NoTrace),
            teardown: self.teardown(thing),
            copy: None,
            set_mark: None,
            clear_mark: None,
        }
    }

    fn step(&self, verb: Verb, thing: &Thing) -> Step {
        let (name, impact) = match verb {
            Verb::Resize if self.report == Report::Ionos => ("Resize", Impact::InPlace),
            Verb::Resize => ("Resize", Impact::Disruptive),
            Verb::Confirm => ("Confirm", Impact::InPlace),
            Verb::Revert => ("Revert", Impact::Disruptive),
            Verb::Rebuild => ("Rebuild", Impact::Destructive),
            Verb::Stop => ("Stop", Impact::Disruptive),
            Verb::Create | Verb::Start => ("Start", Impact::Disruptive),
            Verb::Cancel => ("Cancel", Impact::Destructive),
            Verb::Delete => ("Delete", Impact::Destructive),
        };
        let is_logged = matches!(verb, Verb::Resize | Verb::Rebuild);
        let (to, log) = if is_logged { (self.object.spec, thing.log.0) } else { Default::default() };
        let change =
            Change { verb, to, log, was_running: verb == Verb::Cancel && thing.phase == Phase::Running };
        let effect = match verb {
            Verb::Start => Effect::Succeeds {
                key: "key".to_owned(),
                known: self.namesakes().map(|it| it.id.to_string()).collect(),
            },
            _ => Effect::Changes,
        };
        let restarts = matches!(verb, Verb::Resize | Verb::Revert | Verb::Rebuild);
        Step { effect, restarts, insists: verb == Verb::Cancel, ..Step::new(name, impact, WINDOWS, change) }
    }

    fn health(&self, thing: &Thing) -> Health {
        match thing.phase {
            Phase::Running => Health::Usable,
            Phase::Stopped => Health::Ailing("stopped".into()),
            Phase::Starting | Phase::Changing { .. } | Phase::Stopping => Health::Busy,
            Phase::Going => Health::Going,
            Phase::Broken => Health::Failed { cause: "broken".into(), empty: true },
            Phase::Unconfirmed => Health::Unconfirmed(Box::new(Provisional {
                field: "size".into(),
                origin: self
                    .step(Verb::Resize, &Thing { log: ((thing.log.0 + 3) % 4, thing.log.1), ..*thing }),
                confirm: self.step(Verb::Confirm, thing),
                revert: self.step(Verb::Revert, thing),
                how_to_confirm: String::new(),
            })),
        }
    }

    /// Another job of the application that may be running.
    fn has_a_rival(&self, thing: &Thing) -> bool {
        self.namesakes().any(|other| other.id != thing.id && other.holds_its_key(self.report))
    }

    fn differences(&self, thing: &Thing) -> Vec<Difference> {
        let (wanted, is_stopped) = (self.object.spec, thing.phase == Phase::Stopped);
        let resize = match self.report {
            Report::Aiven if self.has_a_rival(thing) => Fix::Impossible("two jobs".into()),
            Report::Aiven => self.step(if is_stopped { Verb::Start } else { Verb::Stop }, thing).into(),
            _ => self.step(Verb::Resize, thing).into(),
        };
        let reshape =
            if self.report == Report::Aws { Fix::Replace } else { self.step(Verb::Rebuild, thing).into() };
        let size = if is_stopped { Value::none() } else { value(thing.spec.size) };
        let differences = [
            (size != value(wanted.size)).then(|| Difference::new("size", size, resize)),
            (thing.spec.shape != wanted.shape)
                .then(|| Difference::new("shape", value(thing.spec.shape), reshape)),
        ];
        differences.into_iter().flatten().collect()
    }

    fn teardown(&self, thing: &Thing) -> Vec<Step> {
        let (cancel, delete) = (self.step(Verb::Cancel, thing), self.step(Verb::Delete, thing));
        match (self.report, thing.phase) {
            (Report::Aiven | Report::Aws, Phase::Going) => Vec::new(),
            (Report::Aiven, Phase::Stopped) => vec![delete],
            (Report::Aiven, _) => vec![cancel, delete],
            _ => vec![delete],
        }
    }

    fn grade(&self, change: &Change, thing: &Thing) -> Grade {
        let is_logged = thing.log.0 != change.log;
        let is_shown = match change.verb {
            Verb::Rebuild => thing.spec.shape == change.to.shape && is_logged,
            _ => thing.spec.size == change.to.size,
        };
        match (change.verb, thing.phase) {
            (Verb::Delete, Phase::Going) => Grade::Pending,
            (Verb::Cancel, Phase::Stopping | Phase::Stopped | Phase::Going) => Grade::Done,
            (Verb::Cancel, Phase::Running) if !change.was_running => Grade::Done,
            (Verb::Stop, Phase::Stopped) if self.has_a_rival(thing) => Grade::Failed("two jobs".into()),
            (Verb::Stop, Phase::Stopped) => Grade::Then(Box::new(self.step(Verb::Start, thing))),
            (Verb::Stop | Verb::Resize | Verb::Rebuild, _) if thing.is_at_work() => Grade::Pending,
            (Verb::Resize, Phase::Unconfirmed) if is_shown => Grade::Unconfirmed,
            (Verb::Resize, Phase::Running) if is_shown && self.report == Report::Aws => Grade::Shown,
            (Verb::Resize | Verb::Rebuild, Phase::Running) if is_shown => Grade::Done,
            (Verb::Resize | Verb::Rebuild, _) if is_logged => match thing.log.1 {
                Logged::Failed => Grade::Failed("it failed".into()),
                Logged::Reverted => Grade::Reverted,
                Logged::Fine => Grade::NoTrace,
            },
            _ => Grade::NoTrace,
        }
    }
}
