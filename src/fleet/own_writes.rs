//! Whether the cache has caught up with what this process knows of an object.
//!
//! If so, a pass can start from the cache. Anyone else's change that is still on its way makes the pass's first write
//! fail with a conflict, and no call goes without a write (G1).

use std::collections::HashMap;

use kube::Resource;
use parking_lot::Mutex;

use super::Fleet;
use crate::api::{Key, Object};

/// The resourceVersion that the cache has yet to show. `None` after a write with no clear outcome.
#[derive(Default)]
pub(super) struct Awaited(Mutex<HashMap<Key, Option<String>>>);

impl Awaited {
    /// Returns whether nothing newer than `cached` is known.
    pub fn note_cached(&self, key: &Key, cached: &Object) -> bool {
        let mut awaited = self.0.lock();
        let Some(version) = awaited.get(key) else { return true };
        version.is_some() && *version == cached.meta().resource_version && awaited.remove(key).is_some()
    }

    pub fn forget(&self, key: &Key) {
        self.0.lock().remove(key);
    }
}

impl Fleet {
    /// The cached object, unless this process knows of a later version.
    pub fn current(&self, key: &Key) -> Option<std::sync::Arc<Object>> {
        self.cached(key).filter(|cached| self.awaited.note_cached(key, cached))
    }

    /// For each read or write of a managed object by its driver.
    pub async fn ahead_of_cache(
        &self,
        key: &Key,
        call: impl Future<Output = kube::Result<Object>>,
    ) -> kube::Result<Object> {
        self.awaited.0.lock().insert(key.clone(), None);
        let object = call.await?;
        self.awaited.0.lock().insert(key.clone(), object.meta().resource_version.clone());
        // The watch may have been quicker than the reply.
        self.current(key);
        Ok(object)
    }
}
