//! A Secret's contents, in a type that cannot be printed.

use std::collections::BTreeMap;

use secrecy::SecretString;

use super::problems::invalid_spec;
use crate::api::Key;
use crate::guard::{Problem, Reason};

pub struct SecretData {
    pub key: Key,
    /// Its uid and resourceVersion.
    pub version: String,
    /// The key of the mark of the object that settle made it for.
    pub made_for: Option<String>,
    entries: BTreeMap<String, Vec<u8>>,
}

/// A finalizer or a label makes a new version, but no new contents.
impl PartialEq for SecretData {
    fn eq(&self, other: &Self) -> bool {
        (&self.key, &self.entries) == (&other.key, &other.entries)
    }
}

impl SecretData {
    pub fn new(key: Key, entries: impl IntoIterator<Item = (String, Vec<u8>)>) -> Self {
        Self { key, version: String::new(), made_for: None, entries: entries.into_iter().collect() }
    }

    pub fn at_version(self, version: String) -> Self {
        Self { version, ..self }
    }

    pub fn copy_as(&self, key: Key, made_for: &str) -> Self {
        Self {
            key,
            version: self.version.clone(),
            made_for: Some(made_for.to_owned()),
            entries: self.entries.clone(),
        }
    }

    /// An entry without the byte-order mark and the line end that an editor may have added.
    pub fn text(&self, name: &str) -> Result<SecretString, Problem> {
        let text = crate::text::decode(self.require(name)?)
            .map_err(|error| invalid_spec(format!("{}, key {name}: {error}", self.key)))?;
        Ok(text.trim_end_matches('\n').into())
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.entries.iter().map(|entry| size_of::<(String, Vec<u8>)>() + entry.0.len() + entry.1.len()).sum()
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.entries.get(name).map(Vec::as_slice)
    }

    pub fn require(&self, name: &str) -> Result<&[u8], Problem> {
        self.get(name).ok_or_else(|| {
            let has = self.entries.keys().take(20).map(String::as_str).collect::<Vec<_>>().join(", ");
            let message = format!("{} has no key {name}; add it, or name one of its keys: [{has}]", self.key);
            Problem::new(Reason::SecretKeyMissing, message)
        })
    }
}
