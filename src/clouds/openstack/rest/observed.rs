//! A resource as its service shows it.

use std::hash::{Hash, Hasher};

use serde::de::{DeserializeOwned, Error};

use super::*;
use crate::clouds::openstack::service::id_in_url;

/// Which attributes there are depends on the cloud's version and extensions, so they stay JSON.
#[derive(Clone)]
pub struct Observed {
    pub collection: &'static Collection,
    pub id: String,
    pub mark: Option<Mark>,
    /// It belongs to another project, which may have shared it.
    pub is_foreign: bool,
    /// A description or tags here have no mark in them.
    pub attributes: Value,
}

impl Hash for Observed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.mark, &self.attributes).hash(state);
    }
}

impl Observed {
    pub(super) fn whole(self) -> serde_json::Result<Self> {
        let missing = self.collection.required.iter().find(|name| self.attributes[**name].is_null());
        missing.map_or(Ok(self), |name| Err(Error::missing_field(name)))
    }

    /// Empty if it is missing.
    pub fn text(&self, name: &str) -> &str {
        text(&self.attributes[name])
    }

    /// `None` if it is missing, null, `""` or of another type.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(Some(&self.attributes[name]).filter(|value| *value != "")?).ok()
    }

    pub fn items(&self, name: &str) -> &[Value] {
        items(&self.attributes[name]).as_slice()
    }

    /// The texts of a list, sorted, so that the order of a reply cannot cause a status write.
    pub fn sorted(&self, name: &str) -> Vec<String> {
        let mut texts: Vec<String> = self.get(name).unwrap_or_default();
        texts.sort();
        texts
    }

    /// The ids in a list of objects.
    pub fn ids(&self, name: &str) -> impl Iterator<Item = &str> {
        self.items(name).iter().filter_map(|it| it["id"].as_str())
    }

    /// Many kinds have no status.
    pub fn state(&self) -> &str {
        self.attributes["status"].as_str().unwrap_or("PRESENT")
    }

    pub fn health(&self) -> Health {
        (self.collection.health)(self)
    }

    /// The ids of what it uses, and some others.
    pub fn mentioned_ids(&self) -> Vec<String> {
        let (mut ids, mut values) = (Vec::new(), vec![&self.attributes]);
        while let Some(value) = values.pop() {
            match value {
                Value::String(text) if (self.collection.service.is_id)(id_in_url(text)) => {
                    ids.push(id_in_url(text).to_owned())
                }
                Value::Array(items) => values.extend(items),
                Value::Object(members) => values.extend(members.values()),
                _ => {}
            }
        }
        ids
    }

    /// A call to its own URL, or to one below that.
    pub fn call(&self, method: Method, rest: &[&str]) -> Request {
        let parent = self.collection.parent.map_or("", |it| self.text(it.member));
        self.collection.call_below(parent, method, &[&[&*self.id], rest].concat())
    }

    pub fn update(&self, mut members: Members) -> Request {
        let Collection { service, unshape, .. } = self.collection;
        unshape(&mut members, Some(self));
        let body =
            if service.patch_type.is_some() { json_patch(members) } else { self.collection.wrap(members) };
        self.call(service.update.clone(), &[]).body(body)
    }

    /// For a message: "subnet ID (NAME)".
    pub fn in_words(&self, cloud: &OpenStack) -> String {
        format!("{} {}", self.collection.noun, cloud.id_and_name(&self.id, self.text("name")))
    }

    /// As what is in the way of another's deletion.
    pub fn blocker(&self, cloud: &OpenStack) -> Blocker {
        self.collection.blocker(&self.id, format!("the {}", self.in_words(cloud)))
    }
}

/// Null removes a member.
fn json_patch(members: Members) -> Value {
    let change = |(name, value): (String, Value)| {
        let path = format!("/{}", name.replace('~', "~0").replace('/', "~1"));
        match value {
            Value::Null => json!({"op": "remove", "path": path}),
            value => json!({"op": "add", "path": path, "value": value}),
        }
    };
    members.into_iter().map(change).collect()
}
