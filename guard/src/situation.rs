//! The guard's input: what the user wants, what the cloud showed, and the time.

use jiff::{SignedDuration, Timestamp};

use super::{
    Account, Difference, Effect, Fix, Impact, Mark, Note, Pins, Place, Problem, Readiness, Record, Step,
    Subject, Target, Windows, digest,
};

#[derive(Clone, Debug)]
pub struct Situation {
    pub now: Timestamp,
    /// Since when the clock has run without a jump, as far as this process knows.
    pub clock_steady_since: Timestamp,
    pub timing: Timing,
    pub traits: Traits,
    pub intent: Intent,
    pub observed: Observed,
    /// The resolved spec, or why it cannot be resolved. Grading and deletion go on without it.
    pub desired: Result<Desired, Problem>,
    /// Why no create and no disruptive or destructive operation may start just now.
    pub withheld: Option<Problem>,
    /// Why no call at all may go just now: its lane is taken, its parent is busy, or it still has dependants.
    pub blocked: Option<Problem>,
    /// For an object that is being deleted: what else is going, or why that cannot be told.
    pub deletions: Result<Deletions, Problem>,
}

/// What surrounds one deletion (G11). Counts are of resources that hold data and that nobody has agreed to lose. They
/// take in the object's own, and those whose deletion began within the last minute.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Deletions {
    /// The object goes because its CRD does.
    pub api_is_removed: bool,
    /// How many may go from one namespace and account. `None` is any number.
    pub limit: Option<usize>,
    pub in_namespace: usize,
    pub in_account: usize,
    /// Another deletion in its namespace and account is held.
    pub another_is_held: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// The time between the two reads that prove drift. The waits between tries are multiples of it.
    pub settle_for: SignedDuration,
    /// How long a call may take before the gate gives up on it.
    pub call_timeout: SignedDuration,
}

impl Timing {
    /// How long after its record was written a call may still leave.
    pub const SEND_WITHIN: SignedDuration = SignedDuration::from_secs(5);

    /// A multiple of `settle_for` that stays a real wait even where drift is corrected at once.
    pub fn spacing(&self, multiple: i32) -> SignedDuration {
        self.settle_for.max(SignedDuration::from_secs(1)).saturating_mul(multiple)
    }
}

/// What the guard has to know about a kind.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    /// What messages call the cloud's resource: "server".
    pub noun: &'static str,
    /// What deleting it loses, for those who are asked to approve that. `None` if it holds no data.
    pub data: Option<&'static str>,
    pub create: Windows,
}

/// The object's metadata and policies.
#[derive(Clone, Debug)]
pub struct Intent {
    pub uid: String,
    pub namespace: String,
    pub generation: i64,
    /// How kubectl addresses the object, for the commands that messages suggest.
    pub address: String,
    pub deleted_at: Option<Timestamp>,
    pub mark: Mark,
    pub take_over_from: Vec<String>,
    /// The id of an existing resource to adopt.
    pub adopt: Option<String>,
    /// The mark of an object that has gone, which that adoption may replace.
    pub take_over: Option<Mark>,
    /// The status is older than the object, so it was copied here.
    pub status_is_restored: bool,
    /// Deleting the object is to leave the resource as it is.
    pub keep: bool,
    /// Its deletion is neither counted nor held.
    pub disposable: bool,
    pub paused: bool,
    pub approvals: Vec<String>,
    pub retry: Option<String>,
    pub policy: Policy,
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub may_create: bool,
    pub may_update: bool,
    pub may_delete: bool,
    pub on_deletion: OnDeletion,
    /// A witnessed spec edit is consent enough for a destructive step.
    pub edits_may_destroy: bool,
    pub ignore_drift: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnDeletion {
    Delete,
    Approve,
    Orphan,
}

impl Policy {
    pub fn may_write(&self) -> bool {
        self.may_create || self.may_update || self.may_delete
    }

    /// Whether deleting the object is meant to delete the resource.
    pub fn deletes(&self) -> bool {
        self.may_delete && self.on_deletion != OnDeletion::Orphan
    }

    /// `metadata` covers `metadata.key`, and `flavorName` or `flavorId` the one field `flavor`.
    pub(super) fn ignores_drift_of(&self, field: &str) -> bool {
        self.ignore_drift.iter().any(|entry| match field.split_once('.') {
            Some((parent, _)) => entry == field || entry == parent,
            None => matches!(
                entry.strip_prefix(field),
                Some("" | "Name" | "Id" | "Ref" | "Refs" | "IdRef" | "SecretRef")
            ),
        })
    }
}

#[derive(Clone, Debug)]
pub enum Observed {
    /// The cloud gave no answer that proves anything (G6).
    Unknown(Problem),
    Read(Box<Reading>),
}

#[derive(Clone, Debug)]
pub struct Reading {
    /// When the first request of this reading left. It knows nothing of what happened later.
    pub began: Timestamp,
    /// The account and region that answered.
    pub account: Account,
    pub search: SearchResult,
    pub found: Found,
    /// What the cloud says of the open call apart from the resource, as where it tracks requests.
    pub request: Option<Grade>,
    /// Those of the resource's predecessors that still exist.
    pub predecessors: Vec<Predecessor>,
}

/// Where the resource was found, or where a new one would go.
#[derive(Clone, Debug, Default)]
pub struct SearchResult {
    pub place: Place,
    /// The Secret that it takes to get there.
    pub secret: Option<String>,
    pub lane: Option<String>,
    /// The natural key, such as a name, that the spec asks for.
    pub key: Option<String>,
    /// Everything that the search under that key showed, none of it ours.
    pub strangers: Vec<String>,
    /// The one of them that holds the key now.
    pub rival: Option<Rival>,
    /// Where there is no natural key: the unmarked resources that have the name which the spec asks for.
    pub namesakes: Vec<String>,
    /// That name is empty, so they only look as a new one would.
    pub is_nameless: bool,
}

#[derive(Clone, Debug)]
pub struct Rival {
    pub id: String,
    pub state: String,
    /// The object that it belongs to, if it has one in this cluster.
    pub owner: Option<Subject>,
    /// It, or its object, is being deleted.
    pub leaving: bool,
    /// It is still being made, and may yet show the mark of our own create.
    pub unproven: bool,
}

#[derive(Clone, Debug)]
pub struct Predecessor {
    pub id: String,
    /// Missing while the cloud is removing it.
    pub removal: Option<Step>,
}

#[derive(Clone, Debug)]
pub enum Found {
    /// The service denied knowing the id, and a complete search found nothing with the object's mark.
    Absent,
    Present(Box<Resource>),
}

/// A resource as the guard sees it, whatever its kind.
#[derive(Clone, Debug)]
pub struct Resource {
    pub id: String,
    pub handle: Option<String>,
    pub created_at: Option<String>,
    pub mark: Option<Mark>,
    /// The mark can be neither changed nor removed.
    pub mark_is_final: bool,
    /// Another object that stands for it. Where there is no room for a mark, nothing else would tell.
    pub claimed_by: Option<Subject>,
    /// Set if it has no room for a mark, and the record does not vouch for it.
    pub relations: Option<Relations>,
    /// The cloud's own word for its state.
    pub state: String,
    pub health: Health,
    /// Other resources that carry the object's mark.
    pub twins: Vec<String>,
    /// Those of the recorded `uses` that it shows no sign of.
    pub unused: Vec<String>,
    /// What became of the open call, unless that is a create, which `health` grades.
    pub grade: Grade,
    /// The steps that remain to delete it. All but the last are courtesies, unless they insist.
    pub teardown: Vec<Step>,
    /// Where the spec asks for a copy before its data is lost: the step that makes one, or why none can be made.
    pub copy: Option<Box<Result<Step, Problem>>>,
    /// How to set the object's mark, if the resource takes one in this state.
    pub set_mark: Option<Step>,
    pub clear_mark: Option<Step>,
}

/// What tells whose a resource is, where it cannot carry a mark (G9).
#[derive(Clone, Debug, Default)]
pub struct Relations {
    /// Of each resource that it joins, lives in or serves, the mark, if that has one.
    pub marks: Vec<Option<Mark>>,
    /// The object of one of them has just found its resource again, as after a restore. With no marks, any
    /// object beside it counts.
    pub parent_was_found: bool,
}

#[derive(Clone, Debug)]
pub enum Health {
    Usable,
    /// It takes changes, but does not do its job. The text says why.
    Ailing(String),
    /// The cloud is working on it, or shows a state that the kind does not know.
    Busy,
    /// The cloud is removing it. That is not yet absence (G6).
    Going,
    /// A change has been made, and the cloud waits to hear whether to keep it.
    Unconfirmed(Box<Provisional>),
    /// Someone put it into a state that only a person should end. The text says how.
    Held(String),
    /// `empty` means that it never ran, and that deleting it can lose nothing.
    Failed {
        cause: String,
        empty: bool,
    },
}

impl Health {
    pub fn takes_changes(&self) -> bool {
        matches!(self, Self::Usable | Self::Ailing(_))
    }
}

/// A change that awaits confirmation.
#[derive(Clone, Debug)]
pub struct Provisional {
    pub field: String,
    /// The step that would have led here, under which the guard records a change that it finds.
    pub origin: Step,
    pub confirm: Step,
    pub revert: Step,
    /// How a person confirms it.
    pub how_to_confirm: String,
}

/// What a read shows of a call (G3).
#[derive(Clone, Debug, PartialEq)]
pub enum Grade {
    NoTrace,
    Pending,
    Unconfirmed,
    /// It has done its part, and this step completes the operation.
    Then(Box<Step>),
    /// The new value shows, on a cloud that may show it before it starts the work.
    Shown,
    /// The same for a value that never shows: only the cloud's acceptance stands for it.
    OnTrust,
    /// It never shows, and the cloud answers only when it has done it.
    Acknowledged,
    Done,
    Reverted,
    Failed(String),
}

/// The spec with its names resolved, and how the resource differs from it.
#[derive(Clone, Debug, Default)]
pub struct Desired {
    pub targets: Vec<Target>,
    /// In the order in which they are best corrected. Empty while there is no resource.
    pub differences: Vec<Difference>,
    pub pins: Pins,
    pub uses: Vec<String>,
    /// What a new resource will show besides its natural key.
    pub likeness: Option<String>,
    pub confirmation: Confirmation,
    /// Missing where there is nothing to drain and nothing to check.
    pub readiness: Option<Box<Readiness>>,
    /// The Secret in which settle has saved a password that it generated.
    pub password_secret: Option<String>,
    /// The resource that had that password when an earlier object let go of it.
    pub password_set_on: Option<String>,
    pub dependants_let_go: LettingGo,
    /// Why a usable resource cannot do without its predecessor yet.
    pub predecessor_stays: Option<Problem>,
    /// What is worth knowing, though it is no difference.
    pub remarks: Vec<Note>,
}

impl Desired {
    pub(super) fn target(&self, field: &str) -> Option<&Target> {
        self.targets.iter().find(|target| target.field == field)
    }

    pub(super) fn has_a_repair(&self) -> bool {
        self.differences.iter().any(|it| matches!(&it.fix, Fix::Step(step) if step.effect == Effect::Repairs))
    }

    /// False if no pass can want a disruptive step, so that `readiness` is not needed.
    pub fn may_disrupt(&self, record: &Record) -> bool {
        let is_edited = |field: &str| {
            let applied = record.applied.as_ref().map(|it| it.stamps.get(field));
            self.target(field).zip(applied).is_some_and(|(it, applied)| applied != Some(&it.value.stamp))
        };
        self.differences.iter().filter(|it| it.observed.is_some() || is_edited(&it.field)).any(|it| match &it
            .fix
        {
            Fix::Step(step) => step.impact > Impact::InPlace,
            fix => *fix == Fix::Replace,
        })
    }

    /// Whether the cloud has every password that the spec names, so that they may be published.
    pub fn secrets_are_applied(&self, record: &Record) -> bool {
        let applied = |target: &Target| {
            record.applied.as_ref().and_then(|it| it.stamps.get(&target.field)) == Some(&target.value.stamp)
        };
        self.targets.iter().filter(|target| target.is_secret).all(applied)
    }

    /// Changes with any managed field.
    pub(super) fn stamp(&self) -> String {
        digest(self.targets.iter().flat_map(|target| [&target.field, &target.value.stamp]))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Confirmation {
    After(SignedDuration),
    External,
}

impl Default for Confirmation {
    fn default() -> Self {
        Self::After(SignedDuration::ZERO)
    }
}

/// How many of a resource's users can give it up for a replacement, and take the new one (G13).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum LettingGo {
    #[default]
    None,
    /// They are asked once the others are out of the way. An approval covers that already.
    Some,
    All,
}
