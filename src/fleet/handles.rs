//! From a resource to the objects that stand for it. Every reference by id asks that at every poll.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Fleet;
use crate::api::{Key, KindId, Object};

/// By handle, for all kinds together.
#[derive(Default)]
pub(super) struct Handles(Mutex<HashMap<Box<str>, Vec<Key>>>);

impl Handles {
    pub fn update(&self, key: &Key, old: Option<&Object>, new: Option<&Object>) {
        let [old, new] = [old, new].map(|object| object.and_then(|it| it.handle.as_ref()));
        if old == new {
            return;
        }
        let mut handles = self.0.lock();
        if let Some((old, keys)) = old.and_then(|old| Some((old, handles.get_mut(old)?))) {
            keys.retain(|other| other != key);
            if keys.is_empty() {
                handles.remove(old);
            }
        }
        let keys = new.map(|new| handles.entry(new.clone()).or_insert_with(|| Vec::with_capacity(1)));
        keys.into_iter().filter(|keys| !keys.contains(key)).for_each(|keys| keys.push(key.clone()));
    }
}

impl Fleet {
    pub fn standing_for(&self, kind: KindId, handle: &str) -> impl Iterator<Item = (Key, Arc<Object>)> {
        let keys = self.handles.0.lock().get(handle).cloned().unwrap_or_default();
        let objects = keys.into_iter().filter(move |key| key.kind_id() == kind);
        objects.filter_map(move |key| {
            let object = self.cached(&key).filter(|it| it.handle.as_deref() == Some(handle))?;
            Some((key, object))
        })
    }
}
