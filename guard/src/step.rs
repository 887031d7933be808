//! The words in which a kind tells the guard what it wants, what differs, and what would mend it.

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ObjectName, Problem, digest};

/// What a step costs the people who use the resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Impact {
    InPlace,
    Disruptive,
    Destructive,
}

/// How long a cloud may take over one verb.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Windows {
    /// From the cloud taking the call until a read shows a trace of it.
    pub visible_within: SignedDuration,
    /// From the call until it is reported as overdue.
    pub done_within: SignedDuration,
}

impl Windows {
    pub const fn seconds(visible_within: i64, done_within: i64) -> Self {
        Self {
            visible_within: SignedDuration::from_secs(visible_within),
            done_within: SignedDuration::from_secs(done_within),
        }
    }
}

/// One write to a cloud.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub verb: &'static str,
    /// The part that it acts on, where one verb may be needed for several parts.
    pub subject: Option<String>,
    pub impact: Impact,
    /// What a destructive step loses, if that is less than all the resource's data.
    pub loses: Option<&'static str>,
    pub windows: Windows,
    pub effect: Effect,
    /// What runs on the resource stops, or starts anew.
    pub restarts: bool,
    /// In a teardown: it is no courtesy, and takes turns with the last step until the resource is gone.
    pub insists: bool,
    /// In a deletion: its dependants cannot go before it, so it does not wait for them.
    pub frees_dependants: bool,
    /// In a deletion: what the cloud may leak if it goes now. It then waits, for its `done_within` at most.
    pub would_leak: Option<&'static str>,
    /// What others have to do before it can go. They are told so only once nothing else holds it.
    pub awaits: Option<Box<Problem>>,
    /// Why a cloud may accept it and change nothing, and what a person can do then.
    pub if_ignored: Option<&'static str>,
    /// What the kind needs to send and grade it. It is saved in status, so it holds no secret.
    pub change: serde_json::Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Changes,
    /// It changes the resource, but would make one if there were none, as a PUT may.
    ChangesOrMakes,
    /// It makes a resource with another id, which takes over.
    Succeeds {
        /// The natural key that the new one will hold.
        key: String,
        /// The ids that it cannot have.
        known: Vec<String>,
    },
    /// It removes this predecessor, or else the resource itself, so that its predecessor takes over again.
    Retires(String),
    /// It gives up what these parents need for a change, or with none, what a circle of waits needs (G13).
    LetsGoOf(Vec<ObjectName>),
    /// It has the cloud try again what left the resource failed. Such a resource takes other changes too.
    Repairs,
    /// It leaves a copy of the resource's data, which messages call this.
    Copies(String),
}

impl Step {
    pub fn new(verb: &'static str, impact: Impact, windows: Windows, change: impl Serialize) -> Self {
        let change = serde_json::to_value(change).unwrap_or_default();
        Self {
            verb,
            subject: None,
            impact,
            loses: None,
            windows,
            effect: Effect::Changes,
            restarts: false,
            insists: false,
            frees_dependants: false,
            would_leak: None,
            awaits: None,
            if_ignored: None,
            change,
        }
    }

    pub fn about(self, subject: impl ToString) -> Self {
        Self { subject: Some(subject.to_string()), ..self }
    }
}

/// A field's value, in a form to compare and a form to show.
#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub stamp: String,
    pub shown: String,
}

impl Value {
    const LONGEST_SHOWN: usize = 120;

    pub fn text(text: &str) -> Self {
        Self::labelled(text, text)
    }

    /// A value whose canonical form, such as an id, is not the one that people know it by.
    pub fn labelled(canonical: &str, label: &str) -> Self {
        let mut shown: String = label.chars().take(Self::LONGEST_SHOWN).collect();
        if shown.len() < label.len() {
            shown.push('…');
        }
        Self { stamp: digest([canonical]), shown }
    }

    pub fn none() -> Self {
        Self { stamp: "none".to_owned(), shown: "(none)".to_owned() }
    }

    pub fn optional(text: Option<&str>) -> Self {
        text.map_or_else(Self::none, Self::text)
    }
}

/// A field that the spec manages.
#[derive(Clone, Debug)]
pub struct Target {
    pub field: String,
    pub value: Value,
    /// False if the create request cannot carry it, so that it has to be applied afterwards.
    pub set_by_create: bool,
    /// The step that then applies it, if that is more than in place. Only a plan reads this.
    pub after_create: Option<(&'static str, Impact)>,
    /// It comes from a Secret and cannot be read back, so only settle's own write shows that it is set.
    pub is_secret: bool,
}

impl Target {
    pub fn new(field: impl Into<String>, value: Value) -> Self {
        Self { field: field.into(), value, set_by_create: true, after_create: None, is_secret: false }
    }

    pub fn secret(field: impl Into<String>, value: Value) -> Self {
        Self { is_secret: true, ..Self::new(field, value) }
    }

    pub fn set_by_create_if(self, set_by_create: bool) -> Self {
        Self { set_by_create, ..self }
    }

    pub fn set_after_create_by(self, verb: &'static str, impact: Impact) -> Self {
        Self { set_by_create: false, after_create: Some((verb, impact)), ..self }
    }
}

/// A field that is not, or cannot be shown to be, as the spec wants it.
/// Without a [`Target`] of the same name, it is something that settle applied and now has to remove.
#[derive(Clone, Debug)]
pub struct Difference {
    pub field: String,
    /// `None` for a field that cannot be read back. It then differs only if the spec has changed.
    pub observed: Option<Value>,
    pub fix: Fix,
    /// It waits for a second read even right after an edit.
    pub is_drift: bool,
}

impl Difference {
    pub fn new(field: impl Into<String>, observed: Value, fix: impl Into<Fix>) -> Self {
        Self { field: field.into(), observed: Some(observed), fix: fix.into(), is_drift: false }
    }

    pub fn unreadable(field: impl Into<String>, fix: impl Into<Fix>) -> Self {
        Self { field: field.into(), observed: None, fix: fix.into(), is_drift: false }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fix {
    /// Differences with equal steps are mended by one call.
    Step(Step),
    /// Only a new resource can have the value.
    Replace,
    /// Something else has to happen first. The other fields do not wait for it.
    Await(Problem),
    /// Nothing can be done as things are. The text says why, and what a person can do.
    Impossible(String),
}

impl From<Step> for Fix {
    fn from(step: Step) -> Self {
        Self::Step(step)
    }
}
