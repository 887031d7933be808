//! What a kind and the engine hand each other.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Fields, Kind, SecretData};
use crate::guard::{
    Answer, FieldChange, Grade, Health, Impact, Mark, Note, Problem, Reason, Step, Traits, Windows,
};

/// The key of the owner mark, where that is a tag, metadata or an annotation.
pub const OWNER_KEY: &str = "settle-owner";

pub struct Info {
    pub kind: &'static str,
    pub description: &'static str,
    pub traits: Traits,
    /// The part of its cloud by which an install can leave it out. Empty if that has none.
    pub service: &'static str,
    /// Extra columns for `kubectl get`: a heading, and a field of `atProvider`.
    pub columns: &'static [(&'static str, &'static str)],
    /// Set where dependants need the connection Secret: without a name in the spec, it is the object's plus this.
    pub connection_suffix: Option<&'static str>,
    /// A config can log in with its connection Secret, so it stays while objects use such a config (G7).
    pub connection_is_credentials: bool,
    /// The kind whose resource it serves as a part of, as a rule does its group. While that is being deleted and
    /// still has [users](super::Preflight::users_of_whole), the part stays too (G11).
    pub part_of: Option<&'static str>,
    /// Its dependants come to no harm when it goes, and carry on with a new one. So a replacement does not wait
    /// for them, and a deletion not for those that fail to go.
    pub dependants_follow: bool,
    /// The kinds of dependant that carry on with a new one, where others do not. A replacement waits only for the others.
    pub followers: &'static [&'static str],
    /// Once it has failed, its parts cannot be deleted but along with it. It takes those whose own deletion has been
    /// cleared, and waits for the rest (G11).
    pub takes_parts_once_failed: bool,
    /// What it took over from stays until nothing uses that.
    pub predecessor_has_users: bool,
    /// The fields whose change its dependants take up, with steps of their own.
    pub passes_on: &'static [&'static str],
    /// The cloud makes some along with their parent, unmarked. [`related_marks`](Kind::related_marks) tells which.
    pub comes_with_parent: bool,
    /// False if a listing shows no mark that could outlast its object, so that none is made to find strays.
    pub can_be_stray: bool,
}

impl Info {
    pub const fn new(kind: &'static str, description: &'static str, traits: Traits) -> Self {
        Self {
            kind,
            description,
            traits,
            service: "",
            columns: &[],
            connection_suffix: None,
            connection_is_credentials: false,
            part_of: None,
            dependants_follow: false,
            followers: &[],
            takes_parts_once_failed: false,
            predecessor_has_users: false,
            passes_on: &[],
            comes_with_parent: false,
            can_be_stray: true,
        }
    }

    /// The name of an object's connection Secret, where its spec names none.
    pub fn default_connection_secret(&self, object: &str) -> Option<String> {
        self.connection_suffix.map(|suffix| format!("{object}{suffix}"))
    }
}

/// The place of a resource that lives in the account itself.
#[derive(Serialize, Deserialize)]
pub struct InAccount {}

pub struct Search<P> {
    pub place: P,
    /// What the place has only one of, such as a name. Without one, the resource is searched by its mark alone.
    pub key: Option<String>,
    /// A Secret of the object's namespace that it takes to reach the place.
    pub secret: Option<String>,
}

impl<P> Search<P> {
    pub fn by_mark(place: P) -> Self {
        Self { place, key: None, secret: None }
    }

    pub fn by_key(place: P, key: impl Into<String>) -> Self {
        Self { place, key: Some(key.into()), secret: None }
    }
}

/// One place in one account.
pub struct Context<'a, K: Kind> {
    pub cloud: &'a K::Cloud,
    pub place: &'a K::Place,
    /// The [`Search::secret`], or why it cannot be read.
    pub secret: Option<&'a Result<Arc<SecretData>, Problem>>,
}

pub struct Summary {
    pub id: String,
    /// The cloud's own word for its state.
    pub state: String,
    pub health: Health,
    pub owner: Owner,
    /// The natural key that it holds now.
    pub key: Option<String>,
    /// What tells it from another that could turn up under the same key.
    pub likeness: Option<String>,
    /// When it was made, if its id can later name another resource (G6). A later date has to sort later.
    pub created_at: Option<String>,
    /// Set by a kind with no natural key, unless the resource is another project's.
    pub label: Option<Label>,
}

/// What people know a resource by, where the cloud lets that repeat. An unmarked resource with the same label
/// stalls a first create (G9).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    /// Empty if it has none. Such a resource is in the way only if it turned up during a create that was lost.
    pub name: String,
    /// The id of what it lives in, where the place does not say that. Otherwise empty.
    pub parent: String,
}

pub enum Owner {
    Marked(Mark),
    /// Its create was the only chance to mark it, so the mark can be neither changed nor removed.
    MarkedForGood(Mark),
    Unmarked,
    /// It cannot carry a mark, so only an open call can account for it (G9).
    NoRoom,
}

impl From<Option<Mark>> for Owner {
    fn from(mark: Option<Mark>) -> Self {
        mark.map_or(Self::Unmarked, Self::Marked)
    }
}

impl Summary {
    pub fn new(id: &str, state: &str, health: Health, owner: impl Into<Owner>) -> Self {
        let (id, state) = (id.to_owned(), state.to_owned());
        Self {
            id,
            state,
            health,
            owner: owner.into(),
            key: None,
            likeness: None,
            created_at: None,
            label: None,
        }
    }

    pub fn holding(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    pub fn labelled(self, label: Label) -> Self {
        Self { label: Some(label), ..self }
    }

    pub fn mark(&self) -> Option<&Mark> {
        match &self.owner {
            Owner::Marked(mark) | Owner::MarkedForGood(mark) => Some(mark),
            Owner::Unmarked | Owner::NoRoom => None,
        }
    }
}

/// Something in the cloud that keeps a resource from being deleted.
pub struct Blocker {
    pub description: String,
    /// The resource that it is, or is part of. If an object stands for that, the message names the object.
    pub part_of: Option<Part>,
    /// It has an owner mark, so it is someone's even if no object stands for it here.
    pub is_marked: bool,
    pub holds: Holds,
}

/// When a [`Blocker`] holds a deletion up.
#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Always,
    /// For a deletion that takes access away, which those who lose it must not be able to prevent.
    IfManaged,
    /// The credentials may not look whether it is there, so a person has to.
    UnlessDisposable,
}

pub struct Part {
    pub kind: &'static str,
    pub handle: String,
    /// Set if it is the object's only where that has applied this field.
    pub field: Option<String>,
}

impl Blocker {
    pub fn of<K: Kind>(handle: &str, description: String) -> Self {
        Self::of_kind(K::INFO.kind, handle, description)
    }

    pub fn of_kind(kind: &'static str, handle: &str, description: String) -> Self {
        let part = Part { kind, handle: handle.to_owned(), field: None };
        Self { part_of: Some(part), ..description.into() }
    }

    pub fn applied_as(self, field: String) -> Self {
        Self { part_of: self.part_of.map(|part| Part { field: Some(field), ..part }), ..self }
    }
}

impl From<String> for Blocker {
    fn from(description: String) -> Self {
        Self { description, part_of: None, is_marked: false, holds: Holds::Always }
    }
}

/// Who changed a resource, by the cloud's own record.
#[derive(Clone, Debug, PartialEq)]
pub struct Author {
    /// Missing where the cloud acted by itself, as it does when a guest has shut down.
    pub user_id: Option<String>,
    pub request_id: Option<String>,
    /// The cloud's word for it, such as `stop`.
    pub action: String,
    pub at: Option<Timestamp>,
}

/// "a stop by user ID at TIME (request ID)".
impl fmt::Display for Author {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let article = if self.action.starts_with(['a', 'e', 'i', 'o', 'u']) { "an" } else { "a" };
        let who = self.user_id.as_ref().map_or("the cloud itself".to_owned(), |id| format!("user {id}"));
        let when = self.at.map(|at| format!(" at {at:.0}")).unwrap_or_default();
        let request = self.request_id.as_ref().map(|id| format!(" (request {id})")).unwrap_or_default();
        write!(out, "{article} {} by {who}{when}{request}", self.action)
    }
}

#[derive(Clone, Default)]
pub struct Findings {
    pub remarks: Vec<Note>,
    pub details: serde_json::Map<String, serde_json::Value>,
}

/// What a create gives the new resource.
pub struct NewIdentity {
    pub mark: Mark,
    /// For a cloud that lets the client choose the id: the same at every try, and new for every resource.
    pub id: uuid::Uuid,
}

/// Tags, labels and the like.
pub type Entries = BTreeMap<String, String>;

/// Those of `pairs` that have a value.
pub fn entries_of<const N: usize>(pairs: [(&str, Option<impl ToString>); N]) -> Entries {
    pairs.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.to_string()))).collect()
}

pub fn mark_in(entries: &Entries) -> Option<Mark> {
    entries.get(OWNER_KEY).map(|text| Mark::parse(text))
}

/// `entries`, with the mark set or removed.
pub fn marked(entries: Option<&Entries>, mark: Option<impl ToString>) -> Entries {
    let mut entries = entries.cloned().unwrap_or_default();
    entries.remove(OWNER_KEY);
    entries.extend(mark.map(|mark| (OWNER_KEY.to_owned(), mark.to_string())));
    entries
}

/// The step that sets a mark or clears it, by `change`.
pub fn marking(mark: Option<&Mark>, windows: Windows, change: impl Serialize) -> Step {
    Step::new(if mark.is_some() { "Mark" } else { "Unmark" }, Impact::InPlace, windows, change)
}

/// The teardown of a resource that one call deletes, and that shows when it is on its way out.
pub fn deleting(verb: &'static str, health: &Health, windows: Windows, change: impl Serialize) -> Vec<Step> {
    let step = || Step::new(verb, Impact::Destructive, windows, change);
    Vec::from_iter((!matches!(health, Health::Going)).then(step))
}

/// A recorded call, in the kind's own terms.
pub struct TypedCall<C> {
    pub change: C,
    /// What it is to mend. A field that differs and is not listed, such as an ignored one, has to be left alone.
    pub fields: Vec<FieldChange>,
    pub request_id: Option<String>,
}

impl<C> TypedCall<C> {
    pub fn covers(&self, field: &str) -> bool {
        self.fields.iter().any(|change| change.field == field)
    }

    /// The keys of the map `field` that it is to set or remove.
    pub fn keys_of<'a>(&'a self, field: &'a str) -> impl Iterator<Item = &'a str> {
        self.fields.iter().filter_map(move |change| change.field.strip_prefix(field)?.strip_prefix('.'))
    }

    /// `observed`, with the ordered keys of the map `field` set to their values in `wanted`, or removed.
    pub fn apply_to(&self, field: &str, observed: &Entries, wanted: Option<&Entries>) -> Entries {
        let mut entries = observed.clone();
        for key in self.keys_of(field) {
            match wanted.and_then(|wanted| wanted.get(key)) {
                Some(value) => entries.insert(key.to_owned(), value.clone()),
                None => entries.remove(key),
            };
        }
        entries
    }

    /// The usual grade: pending while the resource is busy, and done once every field reads as ordered.
    pub fn grade_by(&self, observed: &Fields, health: &Health) -> Grade {
        let shown =
            self.fields.iter().all(|change| observed.value_of(&change.field).stamp == change.to_stamp);
        grade_by(shown, health)
    }
}

pub fn grade_by(shown: bool, health: &Health) -> Grade {
    match health {
        Health::Busy | Health::Going => Grade::Pending,
        Health::Failed { cause, .. } => Grade::Failed(cause.clone()),
        _ if shown => Grade::Done,
        _ => Grade::NoTrace,
    }
}

/// For a long change on a cloud whose state lags behind its values.
pub fn once_worked_on(grade: Grade) -> Grade {
    if grade == Grade::Done { Grade::Shown } else { grade }
}

/// For a value that cannot be read back. `health` is that of whatever works on it.
pub fn on_trust(health: &Health) -> Grade {
    match grade_by(true, health) {
        Grade::Done => Grade::OnTrust,
        other => other,
    }
}

/// The grade of a delete, which only absence can finish.
pub fn grade_deletion(health: &Health) -> Grade {
    if matches!(health, Health::Going) { Grade::Pending } else { Grade::NoTrace }
}

/// The answer to a call that cannot be put into words. The guard sends none without a resolved spec.
pub fn not_prepared() -> Answer {
    Answer::Refused(Problem::new(Reason::Refused, "settle could not prepare the call, and did not send it"))
}
