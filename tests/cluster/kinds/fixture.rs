//! What the suite has to be told about a kind.
//!
//! In any text, `${NAME.FIELD}` is a field of `status.atProvider` of one of `needs`, and `${FIELD}` one of the
//! object under test.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Fixture {
    pub kind: String,
    /// Objects that are Ready before the test begins.
    #[serde(default)]
    pub needs: Vec<Need>,
    /// How the cloud itself lists such resources.
    pub list: Listing,
    pub mark: Marking,
    /// A new one after it has vanished needs approval.
    #[serde(default)]
    pub holds_data: bool,
    pub minimal: State,
    pub full: State,
    /// A merge patch on `full`.
    pub update: State,
    /// What the update does to the resource's id.
    #[serde(default)]
    pub updated: Updated,
    /// Calls that make it differ from `update`. None only if the cloud has no call that changes it.
    pub outside_change: Vec<Request>,
    /// Calls that make the minimal one vanish.
    pub removal: Vec<Request>,
    /// The fields that no state sets, each with the reason.
    #[serde(default)]
    pub omits: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Need {
    pub kind: String,
    pub name: String,
    pub spec: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listing {
    pub call: String,
    #[serde(default)]
    pub body: Value,
    /// A JSON pointer to the list in the reply.
    pub items: String,
    /// A JSON pointer to what tells one item from another.
    pub id: String,
    /// What an item contains that is still listed, though it has gone.
    pub gone: Option<Value>,
    /// Reads whose replies join the item under these names. `${item}` is its id.
    #[serde(default)]
    pub with: BTreeMap<String, Request>,
}

/// `call` is `METHOD SERVICE PATH` for OpenStack, `METHOD PATH` for Aiven and IONOS, and an operation for AWS.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub call: String,
    #[serde(default)]
    pub body: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    /// `forProvider`.
    pub spec: Value,
    /// What the cloud's item has to contain. A list has to hold just these and any mark, in any order, and a text that ends in
    /// `*` is a prefix.
    pub shows: Value,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Marking {
    Removable,
    Final,
    NoRoom,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Updated {
    #[default]
    InPlace,
    /// A new resource takes over, with no approval.
    BySuccessor,
    ByApprovedReplacement,
}

impl Fixture {
    pub fn read(cloud: &str, kind: &str) -> Self {
        let path = format!("{}/tests/fixtures/kinds/{cloud}/{kind}.yaml", env!("CARGO_MANIFEST_DIR"));
        let file = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
        serde_saphyr::from_str(&file).unwrap_or_else(|error| panic!("{path}: {error}"))
    }
}

pub fn contains(shown: &Value, expected: &Value) -> bool {
    match (shown, expected) {
        (_, Value::Object(members)) => {
            members.iter().all(|(name, expected)| contains(&shown[name], expected))
        }
        (Value::Array(shown), Value::Array(expected)) => {
            shown.iter().filter(|it| it["Key"] != "settle-owner").count() == expected.len()
                && expected.iter().all(|expected| shown.iter().any(|it| contains(it, expected)))
        }
        (Value::String(shown), Value::String(expected)) if let Some(prefix) = expected.strip_suffix('*') => {
            shown.starts_with(prefix)
        }
        _ => shown == expected,
    }
}
