//! The four reported clouds, cut down to what made automation fail on them.

use serde::{Deserialize, Serialize};

use crate::service::Service;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Report {
    /// A server with a mark. A resize has to be confirmed, and a new shape is a rebuild.
    OpenStack,
    /// A job with no mark, which nothing stops while it starts. A change is a stop and a successor.
    Aiven,
    /// Two users with no mark, in a cluster that is busy after each write and then answers 500.
    Ionos,
    /// A desktop that stays listed after its end, and blocks the next until then. A new shape is a replacement.
    Aws,
}

impl Report {
    pub fn objects(self) -> u8 {
        if self == Self::Ionos { 2 } else { 1 }
    }

    pub fn has_marks(self) -> bool {
        matches!(self, Self::OpenStack | Self::Aws)
    }

    /// Whether there is a field whose change loses data.
    pub fn has_shape(self) -> bool {
        matches!(self, Self::OpenStack | Self::Aws)
    }

    pub fn has_keys(self) -> bool {
        self != Self::OpenStack
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Spec {
    pub size: bool,
    pub shape: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Verb {
    Create,
    Resize,
    Confirm,
    Revert,
    Rebuild,
    Stop,
    Start,
    Cancel,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    Starting,
    Running,
    /// It shows the new value already, and `from` is what a failure falls back to.
    Changing {
        from: Spec,
    },
    Unconfirmed,
    Stopping,
    Stopped,
    Broken,
    Going,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Maker {
    Settle,
    /// An object of the same name in another cluster, or where there are no marks, a person.
    Stranger,
    /// A person, who has given it the object's very mark.
    Copier,
}

/// The last entry of a resource's action log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Logged {
    Fine,
    Failed,
    Reverted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Thing {
    pub id: u8,
    /// The object whose name it has.
    pub object: u8,
    pub maker: Maker,
    pub spec: Spec,
    pub phase: Phase,
    /// How long the action log is, wrapping, and how it ends.
    pub log: (u8, Logged),
}

impl Thing {
    pub fn holds_its_key(&self, report: Report) -> bool {
        report != Report::Aiven || !matches!(self.phase, Phase::Stopped | Phase::Going)
    }

    pub fn is_at_work(&self) -> bool {
        matches!(self.phase, Phase::Starting | Phase::Changing { .. } | Phase::Stopping | Phase::Going)
    }

    fn begin_change(&mut self, to: Spec) {
        (self.phase, self.spec) = (Phase::Changing { from: self.spec }, to);
        self.log = ((self.log.0 + 1) % 4, Logged::Fine);
    }

    pub fn revert(&mut self) {
        (self.phase, self.spec.size, self.log.1) = (Phase::Running, !self.spec.size, Logged::Reverted);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Write {
    pub object: u8,
    pub verb: Verb,
    pub target: Option<u8>,
    pub spec: Spec,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reply {
    Accepted(Option<u8>),
    NotNow,
    /// A 500, or nothing at all.
    Unclear,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cloud {
    pub report: Report,
    pub things: Vec<Thing>,
    pub parent_is_busy: bool,
    /// Every change is accepted and then fails. It stays so when the faults stop.
    pub is_stubborn: bool,
    pub service: Option<Service>,
    next_id: u8,
}

impl Cloud {
    pub fn new(report: Report) -> Self {
        Self {
            report,
            things: Vec::new(),
            parent_is_busy: false,
            is_stubborn: false,
            service: None,
            next_id: 1,
        }
    }

    pub fn get(&self, id: u8) -> Option<&Thing> {
        self.things.iter().find(|thing| thing.id == id)
    }

    pub fn get_mut(&mut self, id: u8) -> Option<&mut Thing> {
        self.things.iter_mut().find(|thing| thing.id == id)
    }

    pub fn remove(&mut self, id: u8) {
        self.things.retain(|thing| thing.id != id);
    }

    pub fn make(&mut self, object: u8, maker: Maker, spec: Spec) -> u8 {
        let is_slow = maker == Maker::Settle && self.report != Report::Ionos;
        let (id, phase) = (self.next_id, if is_slow { Phase::Starting } else { Phase::Running });
        self.things.push(Thing { id, object, maker, spec, phase, log: (0, Logged::Fine) });
        self.next_id += 1;
        id
    }

    pub fn shows_the_result_of(&self, Write { verb, target, spec, .. }: Write) -> bool {
        let Some(id) = target else { return false };
        self.get(id).is_none_or(|thing| match verb {
            Verb::Resize => thing.spec.size == spec.size,
            Verb::Confirm | Verb::Revert => thing.phase == Phase::Running,
            Verb::Stop | Verb::Cancel => thing.phase == Phase::Stopped,
            Verb::Create | Verb::Start | Verb::Rebuild | Verb::Delete => false,
        })
    }

    pub fn take(&mut self, write: Write) -> Reply {
        if self.parent_is_busy {
            return Reply::Unclear;
        }
        let reply = match write.verb {
            Verb::Create | Verb::Start => self.create(write),
            _ => self.change(write),
        };
        self.parent_is_busy = self.report == Report::Ionos && reply != Reply::NotNow;
        reply
    }

    fn create(&mut self, Write { object, spec, .. }: Write) -> Reply {
        let allows_twins = matches!(self.report, Report::OpenStack | Report::Aiven);
        if !allows_twins && self.things.iter().any(|thing| thing.object == object) {
            return Reply::NotNow;
        }
        Reply::Accepted(Some(self.make(object, Maker::Settle, spec)))
    }

    fn change(&mut self, Write { verb, target, spec, .. }: Write) -> Reply {
        let (report, is_stubborn) = (self.report, self.is_stubborn);
        let Some(thing) = target.and_then(|id| self.get_mut(id)) else { return Reply::NotNow };
        match (verb, thing.phase, report) {
            (Verb::Resize, _, Report::Ionos) if is_stubborn => {}
            (Verb::Resize, _, Report::Ionos) => thing.spec.size = spec.size,
            (Verb::Resize, Phase::Running, _) if thing.spec.size != spec.size => {
                thing.begin_change(Spec { size: spec.size, ..thing.spec });
            }
            (Verb::Rebuild, Phase::Running, _) => {
                thing.begin_change(Spec { shape: spec.shape, ..thing.spec })
            }
            (Verb::Confirm, Phase::Unconfirmed, _) => thing.phase = Phase::Running,
            (Verb::Revert, Phase::Unconfirmed, _) => thing.revert(),
            (Verb::Stop, Phase::Running, _) if is_stubborn => {}
            (Verb::Stop | Verb::Cancel, Phase::Running, _) => thing.phase = Phase::Stopping,
            (Verb::Delete, _, Report::Ionos) => self.things.retain(|thing| Some(thing.id) != target),
            (Verb::Delete, Phase::Stopped, Report::Aiven)
            | (Verb::Delete, Phase::Running | Phase::Broken, Report::Aws)
            | (Verb::Delete, _, Report::OpenStack) => thing.phase = Phase::Going,
            _ => return Reply::NotNow,
        }
        Reply::Accepted(None)
    }

    /// Ends the work on one thing.
    pub fn finish(&mut self, id: u8, fails: bool) {
        let (report, is_stubborn) = (self.report, self.is_stubborn);
        let Some(thing) = self.get_mut(id) else { return };
        thing.phase = match thing.phase {
            Phase::Starting if fails && report == Report::Aiven => Phase::Stopped,
            Phase::Starting if fails => Phase::Broken,
            Phase::Changing { from } if fails || is_stubborn => {
                (thing.spec, thing.log.1) = (from, Logged::Failed);
                Phase::Running
            }
            Phase::Changing { from } if report == Report::OpenStack && from.size != thing.spec.size => {
                Phase::Unconfirmed
            }
            Phase::Starting | Phase::Changing { .. } => Phase::Running,
            Phase::Stopping => Phase::Stopped,
            Phase::Going => return self.remove(id),
            at_rest => at_rest,
        };
    }
}
