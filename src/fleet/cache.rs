//! The watched objects, and the indexes over them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::Resource;
use kube::api::PartialObjectMeta;
use kube::runtime::reflector::{ObjectRef, Store};
use parking_lot::Mutex;

use super::recoveries::Recoveries;
use crate::api::{BUDGET, ConfigKind, Edge, Key, KindId, Object};

/// All that is watched of a Secret.
pub type SecretMeta = PartialObjectMeta<Secret>;

/// Each kind has a store per watched namespace, or one for the whole cluster.
#[derive(Default)]
pub struct Stores {
    pub objects: BTreeMap<KindId, Vec<Store<Object>>>,
    pub secrets: Vec<Store<SecretMeta>>,
    /// The kinds whose deletion loses data.
    pub kinds_with_data: BTreeSet<KindId>,
}

#[derive(Default)]
pub struct Cache {
    pub stores: Stores,
    pub recoveries: Recoveries,
    /// For all kinds together. Every reference by id asks it.
    by_handle: Mutex<HashMap<Box<str>, Vec<Key>>>,
    /// By the object that they name as their former self.
    heirs: Mutex<HashMap<Key, BTreeSet<Key>>>,
    /// By config and kind.
    counts: Mutex<HashMap<(Key, &'static str), Count>>,
    /// The resourceVersion that the watch has yet to show. `None` after a write with no clear outcome.
    expected: Mutex<HashMap<Key, Option<String>>>,
}

#[derive(Clone, Copy, Default)]
pub struct Count {
    pub objects: usize,
    pub open_operations: usize,
}

impl Cache {
    pub(super) fn new(stores: Stores) -> Self {
        Self { stores, ..Self::default() }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Object>> {
        let reference = object_ref(key);
        self.stores.objects.get(&key.kind_id())?.iter().find_map(|store| store.get(&reference))
    }

    pub(super) fn secret(&self, key: &Key) -> Option<Arc<SecretMeta>> {
        let reference = ObjectRef::new(&key.name).within(key.namespace());
        self.stores.secrets.iter().find_map(|store| store.get(&reference))
    }

    pub fn managed_kinds(&self) -> impl Iterator<Item = KindId> {
        self.stores.objects.keys().copied().filter(|kind| is_managed(*kind))
    }

    pub fn filter(&self, kind: KindId, counts: impl Fn(&Object) -> bool) -> Vec<Arc<Object>> {
        let stores = self.stores.objects.get(&kind).into_iter().flatten();
        stores.flat_map(|store| store.state_filter(&counts)).collect()
    }

    pub(super) fn in_namespace(
        &self,
        kind: KindId,
        namespace: &str,
        counts: impl Fn(&Object) -> bool,
    ) -> Vec<Arc<Object>> {
        self.filter(kind, |object| object.meta().namespace.as_deref() == Some(namespace) && counts(object))
    }

    pub fn managed_in(&self, namespace: &str, counts: impl Fn(&Object) -> bool) -> Vec<(Key, Arc<Object>)> {
        let of_kind = |(group, kind)| {
            let objects = self.in_namespace((group, kind), namespace, &counts).into_iter();
            objects.map(move |object| (Key::of(group, kind, object.meta()), object))
        };
        self.managed_kinds().flat_map(of_kind).collect()
    }

    /// The objects that stand for a resource.
    pub fn standing_for(&self, kind: KindId, handle: &str) -> impl Iterator<Item = (Key, Arc<Object>)> {
        let keys = self.by_handle.lock().get(handle).cloned().unwrap_or_default();
        keys.into_iter().filter(move |key| key.kind_id() == kind).filter_map(move |key| {
            let object = self.get(&key).filter(|it| it.handle.as_deref() == Some(handle))?;
            Some((key, object))
        })
    }

    /// The object in `namespace` that stands for a resource. Of several, always the same one.
    pub(super) fn owner_of(&self, namespace: &str, kind: KindId, handle: &str) -> Option<(Key, Arc<Object>)> {
        let here = self.standing_for(kind, handle).filter(|(key, _)| key.namespace() == namespace);
        here.min_by(|a, b| a.0.cmp(&b.0))
    }

    /// The object that stands for the other end of one of `child`'s edges.
    pub fn parent(&self, child: &Key, edge: Edge<'_>) -> Option<(Key, Arc<Object>)> {
        let kind = self.managed_kinds().find(|known| *known == (child.group, edge.kind))?;
        self.owner_of(edge.shared_by.unwrap_or(child.namespace()), kind, edge.handle)
    }

    /// The object that is to take the place of `key`, or has. Of several, always the same one.
    pub fn heir_of(&self, key: &Key, object: &Object) -> Option<Key> {
        self.heirs.lock().get(key)?.iter().find(|heir| object.admits_heir(key, heir)).cloned()
    }

    pub fn count(&self, config: Key, kind: &'static str) -> Count {
        self.counts.lock().get(&(config, kind)).copied().unwrap_or_default()
    }

    /// Follows a change of a managed object that its store shows already.
    pub fn index(&self, key: &Key, old: Option<&Object>, new: Option<&Object>) {
        self.recoveries.index(key, old, new);
        let [old_handle, new_handle] = [old, new].map(|object| object?.handle.as_ref());
        if old_handle != new_handle {
            let mut by_handle = self.by_handle.lock();
            if let Some((handle, keys)) = old_handle.and_then(|it| Some((it, by_handle.get_mut(it)?))) {
                keys.retain(|other| other != key);
                if keys.is_empty() {
                    by_handle.remove(handle);
                }
            }
            if let Some(handle) = new_handle {
                by_handle.entry(handle.clone()).or_insert_with(|| Vec::with_capacity(1)).push(key.clone());
            }
        }
        let mut heirs = self.heirs.lock();
        if let Some(former) = old.and_then(|it| it.former(key))
            && heirs.get_mut(&former).is_some_and(|all| all.remove(key) && all.is_empty())
        {
            heirs.remove(&former);
        }
        if let Some(former) = new.and_then(|it| it.former(key)) {
            heirs.entry(former).or_default().insert(key.clone());
        }
        let mut counts = self.counts.lock();
        for (object, sign) in old.map(|it| (it, -1)).into_iter().chain(new.map(|it| (it, 1))) {
            let id = (object.config_ref.key(key.group, key.namespace()), key.kind);
            let Count { objects, open_operations } = counts.remove(&id).unwrap_or_default();
            let open = sign * isize::from(object.summary.has_operation);
            let count = Count {
                objects: objects.saturating_add_signed(sign),
                open_operations: open_operations.saturating_add_signed(open),
            };
            counts.extend((count.objects > 0).then_some((id, count)));
        }
        if let Some(new) = new {
            self.has_caught_up(key, new);
        }
    }

    /// The object, unless this process knows of a later version.
    ///
    /// Anyone else's change that is still on its way makes a reconcile's first write fail with a conflict, and no
    /// call goes without a write (G1).
    pub fn current(&self, key: &Key) -> Option<Arc<Object>> {
        self.get(key).filter(|cached| self.has_caught_up(key, cached))
    }

    /// For each read or write of a managed object by its driver.
    pub async fn track(
        &self,
        key: &Key,
        call: impl Future<Output = kube::Result<Object>>,
    ) -> kube::Result<Object> {
        self.expected.lock().insert(key.clone(), None);
        let object = call.await?;
        self.expected.lock().insert(key.clone(), object.meta().resource_version.clone());
        // The watch may have been quicker than the reply.
        self.current(key);
        Ok(object)
    }

    fn has_caught_up(&self, key: &Key, cached: &Object) -> bool {
        let mut expected = self.expected.lock();
        let Some(version) = expected.get(key) else { return true };
        version.is_some() && *version == cached.meta().resource_version && expected.remove(key).is_some()
    }

    pub(super) fn forget(&self, key: &Key) {
        self.expected.lock().remove(key);
    }
}

pub fn object_ref(key: &Key) -> ObjectRef<Object> {
    let mut reference = ObjectRef::new_with(&key.name, key.api_resource());
    reference.namespace.clone_from(&key.namespace);
    reference
}

pub fn is_config((_, kind): KindId) -> bool {
    ConfigKind::ALL.iter().any(|config| config.name() == kind)
}

/// Whether objects of the kind stand for resources.
pub fn is_managed(kind: KindId) -> bool {
    kind != BUDGET && !is_config(kind)
}
