//! The description of a REST collection. `collections.yaml` holds the built-in ones, and a kind's sample
//! can bring another.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::Deserialize;
use serde_json::Value;

use crate::openstack::wire::{Outcome, Refusal};

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Collection {
    pub(super) service: Service,
    pub(crate) path: String,
    /// The key of one item in a body, unless that is the singular of `path`.
    member: Option<String>,
    /// What messages call an item, unless that is `member`.
    noun: Option<String>,
    pub(super) attributes: BTreeMap<String, Attribute>,
    /// The attribute that stands for the id in a URL.
    pub(super) addressed_by: Option<String>,
    #[serde(default)]
    pub(super) tags: bool,
    /// No two items of a project agree in all of these.
    #[serde(default)]
    pub(super) unique: Vec<String>,
    /// What is looked up so often that a large fleet needs an index. A dot leads into an attribute.
    #[serde(default)]
    pub(super) indexed: Vec<String>,
    /// The attribute of each other collection that refers to this one, and blocks a deletion here.
    #[serde(default)]
    pub(super) referenced_by: BTreeMap<String, String>,
    pub(super) states: Option<States>,
    /// All that a listing shows, unless it is the one under `/detail`.
    #[serde(default)]
    pub(super) brief: Vec<String>,
    /// A listing puts each item under `member`.
    #[serde(default)]
    pub(super) wraps_listed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Service {
    Network,
    BlockStorage,
    Compute,
    LoadBalancer,
    Dns,
    KeyManager,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Attribute {
    /// Unless it is null, it also says which type a value must have.
    pub default: Value,
    pub required: bool,
    /// Only a create sets it.
    pub immutable: bool,
    /// Only the service sets it.
    pub read_only: bool,
    /// Only the collection's hooks see it.
    pub write_only: bool,
    /// After the create, only `add_NAME` and `remove_NAME` change this list.
    pub by_actions: bool,
    spelling: Option<Spelling>,
    /// The collection in which the ids that it holds must exist.
    pub references: Option<String>,
    /// Where the id is, in an attribute that is an object or a list of them.
    pub at: Option<String>,
    pub on_delete: OnDelete,
}

/// What becomes of an item when one that it refers to is deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OnDelete {
    #[default]
    Block,
    Cascade,
    Clear,
    Keep,
}

/// How the service rewrites every text in a value.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Spelling {
    Trimmed,
    /// An IP address gets its shortest form, and other text stays.
    Address,
    /// A block loses its host bits.
    Cidr,
}

/// The values of `attribute` that a create and a delete pass through. Only a ready item can be deleted.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct States {
    pub attribute: String,
    pub creating: String,
    pub ready: String,
    pub deleting: String,
}

impl Collection {
    pub(super) fn member(&self) -> String {
        let singular = || match self.path.strip_suffix("ies") {
            Some(stem) => format!("{stem}y"),
            None => self.path.trim_end_matches('s').to_owned(),
        };
        self.member.clone().unwrap_or_else(|| singular().replace('-', "_"))
    }

    /// The key of a listing.
    pub(super) fn plural(&self) -> String {
        self.path.trim_start_matches("os-").replace('-', "_")
    }

    pub(super) fn noun(&self) -> String {
        self.noun.clone().unwrap_or_else(|| self.member().replace('_', " "))
    }

    pub(super) fn not_found(&self, id: &str) -> Refusal {
        self.refusal(404, "NotFound", &format!("{id} could not be found."))
    }

    /// Cinder answers a wrong state with 400.
    pub(super) fn conflict(&self, kind: &str, predicate: &str) -> Refusal {
        self.refusal(if self.service == Service::BlockStorage { 400 } else { 409 }, kind, predicate)
    }

    fn refusal(&self, status: u16, kind: &str, predicate: &str) -> Refusal {
        let noun = self.noun();
        let subject = String::from_iter(noun.split(' ').map(capitalized));
        Refusal::typed(status, &format!("{subject}{kind}"), format!("{} {predicate}", capitalized(&noun)))
    }

    /// Checks the members of a create or an update, and spells them as the service does.
    pub(super) fn accept(&self, given: &Value, is_create: bool) -> Outcome<Value> {
        let refuse = |message: String| Err(Refusal::new(400, message));
        let Some(mut members) = given.as_object().cloned() else {
            return refuse(format!("Unable to find '{}' in request body", self.member()));
        };
        for (name, value) in &mut members {
            let Some(attribute) = self.attributes.get(name) else {
                return refuse(format!("Unrecognized attribute(s) '{name}'"));
            };
            if attribute.read_only || (!is_create && (attribute.immutable || attribute.by_actions)) {
                return refuse(format!("Cannot update read-only attribute {name}"));
            }
            attribute.accept(name, value)?;
        }
        let is_absent = |name: &String| members.get(name).is_none_or(Value::is_null);
        match self.attributes.iter().find(|(name, it)| is_create && it.required && is_absent(name)) {
            Some((name, _)) => refuse(format!("Required attribute '{name}' not specified")),
            None => Ok(members.into()),
        }
    }
}

impl Attribute {
    pub fn accept(&self, name: &str, value: &mut Value) -> Outcome<()> {
        if value.is_null() {
            *value = self.default.clone();
        }
        let has_the_type =
            self.default.is_null() || std::mem::discriminant(value) == std::mem::discriminant(&self.default);
        if has_the_type && self.spelling.is_none_or(|spelling| spelling.rewrite(value)) {
            return Ok(());
        }
        Err(Refusal::new(400, format!("Invalid input for {name}. Reason: {value} is not valid.")))
    }

    /// The way from an item to the ids that this attribute holds.
    pub fn way_to_ids(&self, name: &str) -> String {
        self.at.as_ref().map_or_else(|| name.to_owned(), |at| format!("{name}.{at}"))
    }
}

impl Spelling {
    /// Returns whether all of the value could be read.
    fn rewrite(self, value: &mut Value) -> bool {
        match value {
            Value::Array(items) => items.iter_mut().all(|item| self.rewrite(item)),
            Value::Object(members) => members.values_mut().all(|member| self.rewrite(member)),
            Value::String(text) => self.of(text).map(|spelled| *text = spelled).is_some(),
            _ => true,
        }
    }

    fn of(self, text: &str) -> Option<String> {
        match (self, text.parse::<IpAddr>()) {
            (Self::Address, Ok(address)) => Some(address.to_string()),
            (Self::Address, Err(_)) => Some(text.to_owned()),
            (Self::Trimmed, _) => Some(text.trim().to_owned()),
            (Self::Cidr, Ok(address)) => Some(IpNet::from(address).to_string()),
            (Self::Cidr, Err(_)) => Some(text.parse::<IpNet>().ok()?.trunc().to_string()),
        }
    }
}

pub(super) fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
