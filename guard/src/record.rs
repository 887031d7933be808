//! What the guard remembers about an object. It is stored in status and read by later releases, so it only
//! ever gains fields. Doc comments become `kubectl explain` text.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Impact, Maintenance, ObjectName, Reason};

/// Stands in for a field where the whole resource is meant.
pub(super) const RESOURCE: &str = "(resource)";

/// The stamp of a password that may or may not have been set.
pub(super) const UNKNOWN_STAMP: &str = "unknown";

/// Resolved names, as `flavor/small` to an id.
pub type Pins = BTreeMap<String, String>;

/// What a resource lives in, by the spec's field names: `{datacenterId: …}`. Empty for the account itself.
pub type Place = BTreeMap<String, String>;

#[serde_with::apply(
    Option => #[serde(default, skip_serializing_if = "Option::is_none")],
    Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The operation in progress. It is saved before anything is sent.
    pub operation: Option<Operation>,
    /// The fields in which the resource differs from the spec.
    pub drift: Vec<Drift>,
    /// The latest operations, newest last.
    pub history: Vec<Finished>,
    /// The resource that this object stands for.
    pub binding: Option<Binding>,
    /// What was last applied, which is how an edit is told from drift.
    pub applied: Option<Applied>,
    /// The resources that this one needs, as KIND/HANDLE. Their objects wait for this one when they are deleted.
    pub uses: Vec<String>,
    /// Recent tries at each field, which are limited so that nothing repeats for ever.
    pub attempts: Vec<Attempts>,
    /// The id that each name and reference in the spec stood for when it was applied.
    #[serde(default, skip_serializing_if = "Pins::is_empty")]
    pub pins: Pins,
    /// How many destructive operations have been carried out or called off. It makes each approval token work once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvals_used: u32,
    /// A step has been approved, and something else holds it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approval_waits: bool,
    /// The last value of the settle.dev/retry annotation that was honoured.
    pub last_retry: Option<String>,
    /// Since when the deletion has been held as one of too many. Only a person ends that.
    pub deletion_held_since: Option<Timestamp>,
    /// The Secret with the password that settle generated. It lasts as long as the resource.
    pub password_secret: Option<String>,
    /// Set from when it gives something up for others' sake until it matches its spec again: the parents that asked.
    pub let_go_of: Option<Vec<ObjectName>>,
    /// Set from before a disruptive step until the resource is well, and has its traffic back.
    pub maintenance: Option<Maintenance>,
    /// A hash of the loss of data for which a snapshot is complete.
    pub copied_for: Option<String>,
    /// The wait that becomes a stall if it lasts.
    pub waiting: Option<Waiting>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waiting {
    /// A hash of what it waits for.
    pub cause: String,
    pub since: Timestamp,
}

impl Record {
    pub fn id(&self) -> Option<&str> {
        self.binding.as_ref()?.id.as_deref()
    }

    /// How dependants name the resource.
    pub fn handle(&self) -> Option<&str> {
        self.binding.as_ref()?.handle.as_deref().or(self.id())
    }

    /// Whether the cloud is known to have the value that was last applied to a field.
    pub fn has_applied(&self, field: &str) -> bool {
        self.applied.as_ref().and_then(|it| it.stamps.get(field)).is_some_and(|stamp| stamp != UNKNOWN_STAMP)
    }

    /// The open operation's main call.
    pub fn call(&self) -> Option<&Call> {
        self.operation.as_ref()?.call.as_ref()
    }

    /// The call that was recorded last.
    pub fn latest_call(&self) -> Option<&Call> {
        let operation = self.operation.as_ref()?;
        operation.follow_up.as_ref().or(operation.call.as_ref())
    }

    /// The open call, if it makes a resource that no read has shown yet.
    pub fn awaited(&self) -> Option<&Call> {
        self.latest_call().filter(|call| call.makes_a_resource() && !call.has_shown)
    }

    pub fn predecessors(&self) -> &[String] {
        self.binding.as_ref().map_or(&[], |binding| &binding.predecessors)
    }

    /// A lane is held only while a call is out. A deletion that waits for a sibling's would otherwise block it.
    pub fn lane(&self) -> Option<&str> {
        self.operation.as_ref().filter(|operation| operation.call.is_some())?.lane.as_deref()
    }

    pub fn is_creating(&self) -> bool {
        self.call().is_some_and(|call| call.creates)
    }

    /// When the resource was made, once that is certain. Whatever has its id and a later date is another.
    pub fn created_at(&self) -> Option<&String> {
        self.binding
            .as_ref()
            .filter(|it| !it.created_at_is_provisional && !self.is_creating())?
            .created_at
            .as_ref()
    }

    /// Whether something may exist in the cloud that deleting the object has to take care of.
    pub fn may_own_something(&self) -> bool {
        self.id().is_some() || self.operation.is_some()
    }

    /// An id to adopt counts for the first binding only.
    pub fn may_adopt(&self) -> bool {
        self.operation.is_none() && self.binding.as_ref().is_none_or(|binding| binding.resources_seen == 0)
    }
}

#[serde_with::apply(
    Option => #[serde(default, skip_serializing_if = "Option::is_none")],
    Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
    bool => #[serde(default, skip_serializing_if = "is_default")],
)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    /// The account and region. Only they can prove that the resource is gone.
    pub account: String,
    /// A hash of the endpoint that named the account.
    pub endpoint: Option<String>,
    /// The cluster that wrote this. A copy in another cluster gives no right to the resource.
    pub holder: Option<String>,
    /// How the resource was recognised, unless this object made it or adopted it by its id.
    pub found_by: Option<FoundBy>,
    /// What the resource lives in.
    #[serde(default, skip_serializing_if = "Place::is_empty")]
    pub place: Place,
    pub id: Option<String>,
    /// The id together with its parent's, where the id alone is not unique.
    pub handle: Option<String>,
    /// When the cloud made it, where an id can later name another resource.
    pub created_at: Option<String>,
    /// It was still being made when that date was read, so the final one may be later.
    pub created_at_is_provisional: bool,
    /// Until this time a read may still miss the new resource, so that proves nothing.
    pub visible_by: Option<Timestamp>,
    /// The object's owner mark when it took over a resource that keeps another for good.
    pub taken_over_as: Option<String>,
    /// A Secret without which it cannot be reached, and which is therefore kept until it is gone.
    pub secret: Option<String>,
    /// Resources that this one took over from, oldest first. They are removed once it is usable.
    pub predecessors: Vec<String>,
    /// How many resources this object has stood for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources_seen: u32,
    /// settle created this resource, and it has never been usable.
    pub create_failed: bool,
    /// How many creates left no trace. Each may yet turn up as a twin.
    #[serde(default, skip_serializing_if = "is_default")]
    pub creates_lost: u32,
    /// How many unmarked resources looked like the new one before the last create.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namesakes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum FoundBy {
    Mark,
    // Its parent, or with none an object beside it, was found again along with it.
    Parent,
    // It joins or serves this cluster's resources, though someone else may have made it.
    Relation,
    // It is just what the spec asks for, and nothing tells whose it is. So it is never written.
    Likeness,
}

/// Any endpoint can claim any account, so an account is known by both.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Account {
    pub name: String,
    /// Missing where a status does not say.
    pub endpoint: Option<String>,
}

impl Account {
    pub fn may_be(&self, other: &Self) -> bool {
        let endpoints = self.endpoint.as_ref().zip(other.endpoint.as_ref());
        self.name == other.name && endpoints.is_none_or(|(one, other)| one == other)
    }
}

impl Binding {
    pub fn account(&self) -> Account {
        Account { name: self.account.clone(), endpoint: self.endpoint.clone() }
    }

    /// What one set of limits is for. Where all customers share an account's name, their projects tell them apart.
    pub fn account_and_project(&self) -> Account {
        match self.place.get("project") {
            Some(project) => {
                Account { name: format!("{}, project {project}", self.account), ..self.account() }
            }
            None => self.account(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Applied {
    /// The last generation whose edits need nothing more, or have had their one destructive try.
    pub generation: i64,
    /// A hash of each field's last applied value.
    #[serde(default)]
    pub stamps: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Purpose {
    Create,
    Update,
    Replace,
    Delete,
    Orphan,
}

#[serde_with::apply(
    Option => #[serde(default, skip_serializing_if = "Option::is_none")],
    Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
    bool => #[serde(default, skip_serializing_if = "is_default")],
)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    pub purpose: Purpose,
    pub verb: String,
    pub impact: Impact,
    pub fields: Vec<FieldChange>,
    pub started_at: Timestamp,
    /// The id of the resource that a replacement does away with.
    pub replaces: Option<String>,
    /// What takes one change at a time, and is shared with other objects.
    pub lane: Option<String>,
    /// The write that is under way. A replacement or a deletion makes several, one after another.
    pub call: Option<Call>,
    /// Since when the cloud has been waiting for a confirmation.
    pub unconfirmed_since: Option<Timestamp>,
    /// The call that completes the main one, such as a confirmation, while it is under way.
    pub follow_up: Option<Call>,
    /// settle itself has asked for a revert.
    pub reverting: bool,
    /// What it has waited for in vain after the change, which is therefore reverted.
    pub unwell: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FieldChange {
    pub field: String,
    pub from: String,
    pub to: String,
    pub from_stamp: String,
    pub to_stamp: String,
}

#[serde_with::apply(
    Option => #[serde(default, skip_serializing_if = "Option::is_none")],
    bool => #[serde(default, skip_serializing_if = "is_default")],
)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    pub verb: String,
    pub subject: Option<String>,
    /// What it retires: a predecessor, or the resource in favour of one.
    pub retires: Option<String>,
    /// The copy that it makes before data is lost.
    pub copy: Option<String>,
    /// This call makes the resource.
    pub creates: bool,
    /// This call makes a successor, which has another id.
    pub makes_successor: bool,
    /// This call deletes the resource.
    pub deletes: bool,
    /// This call would make the resource anew if it arrived after a deletion.
    pub may_recreate: bool,
    /// How to recognise what it makes, should the answer be lost.
    pub sought: Option<Sought>,
    /// The id that the cloud gave the successor.
    pub successor: Option<String>,
    /// A read has shown what it makes.
    pub has_shown: bool,
    /// A read has shown the cloud at work since.
    pub was_pending: bool,
    /// What to send, and what was seen before, in the kind's own terms.
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    #[schemars(schema_with = "any_object")]
    pub change: serde_json::Value,
    /// The call is not sent after this time.
    pub send_by: Timestamp,
    /// A read that begins after this time and finds no trace shows that the call was lost.
    pub lost_after: Timestamp,
    pub overdue_after: Timestamp,
    /// The cloud answered that it took the call. That is not yet proof of anything.
    pub accepted: bool,
    pub request_id: Option<String>,
    /// What came instead of a clear answer.
    pub error: Option<String>,
}

impl Call {
    pub fn makes_a_resource(&self) -> bool {
        self.creates || self.makes_successor
    }
}

#[serde_with::apply(
    Option => #[serde(default, skip_serializing_if = "Option::is_none")],
    Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sought {
    /// Its natural key, such as a name.
    pub key: String,
    /// What else it will show, where the key alone says too little.
    pub likeness: Option<String>,
    /// What was there before the call.
    pub known: Vec<String>,
}

impl Sought {
    /// Whether the call accounts for a resource that turned up under its key (G9).
    pub fn explains(&self, id: &str, likeness: Option<&str>) -> bool {
        !self.known.iter().any(|known| known == id) && self.likeness.as_deref() == likeness
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Drift {
    pub field: String,
    pub desired: String,
    pub observed: String,
    /// A hash of that value, which may be shown cut short.
    #[serde(default, rename = "observedStamp", skip_serializing_if = "Option::is_none")]
    pub observed_stamp: Option<String>,
    /// The change behind it, with its user and its request, where the cloud records those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// When this difference was first read.
    pub since: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Outcome {
    Done,
    Failed,
    Lost,
    Refused,
    Reverted,
    Cancelled,
}

impl Outcome {
    pub const ALL: [Self; 6] =
        [Self::Done, Self::Failed, Self::Lost, Self::Refused, Self::Reverted, Self::Cancelled];
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "Option::is_none")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Finished {
    pub verb: String,
    pub summary: String,
    pub outcome: Outcome,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    pub request_id: Option<String>,
    pub message: Option<String>,
}

#[serde_with::apply(
    Option => #[serde(default, skip_serializing_if = "Option::is_none")],
    bool => #[serde(default, skip_serializing_if = "is_default")],
)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempts {
    pub field: String,
    pub verb: String,
    pub subject: Option<String>,
    /// The desired value that the tries were for.
    pub stamp: String,
    /// Calls that the cloud did not refuse, whatever came of them.
    pub tries: u32,
    pub last_at: Timestamp,
    /// Why the last try came to nothing.
    pub failure: Option<String>,
    /// The last try was reverted: by someone else, or with a failure, because it left the resource unwell.
    pub reverted: bool,
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    #[schemars(with = "String")]
    pub reason: Reason,
    pub message: String,
    /// Refusals in a row.
    pub count: u32,
    /// The generation that was refused.
    pub generation: i64,
    /// Absent if asking again is pointless until the spec changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<Timestamp>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
