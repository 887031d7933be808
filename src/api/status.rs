//! The status of every managed kind. Doc comments become `kubectl explain` text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Conditions, Disruption, MovedFrom};
use crate::guard::{ObjectName, Record};

/// What settle has seen and done. It carries on from here after a restart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status<A = serde_json::Map<String, serde_json::Value>> {
    /// The generation that the conditions speak of; -1 until settle has seen the object.
    #[serde(default = "unseen")]
    pub observed_generation: i64,
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The other objects that the conditions name as missing, or in the way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked_by: Vec<ObjectName>,
    /// The value for the settle.dev/approve annotation, while a step waits for it. Stalled says what it would lose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_token: Option<String>,
    /// The resource as it was last read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_provider: Option<AtProvider<A>>,
    /// The last disruptive or destructive operation, as budgets count it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disruption: Option<Disruption>,
    /// It has had a spec.shareWith, so its deletion looks for users in every namespace.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_shared: bool,
    /// The object whose place this one has taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<MovedFrom>,
    /// The object that takes this one's place, as NAMESPACE/NAME. This one makes no further call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<String>,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AtProvider<A = serde_json::Map<String, serde_json::Value>> {
    /// The cloud's id for it.
    pub id: String,
    /// The cloud's own word for its state.
    pub state: String,
    #[serde(flatten)]
    pub details: A,
}

pub(super) fn unseen() -> i64 {
    -1
}
