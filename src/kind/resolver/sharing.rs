//! Which objects a reference may reach. Of another namespace's, it learns nothing without an invitation.

use std::sync::Arc;

use kube::Resource;
use serde::de::DeserializeOwned;

use super::Resolver;
use super::references::not_ready;
use crate::api::{Edge, Key, KindId, Object};
use crate::guard::Problem;

impl Resolver<'_> {
    pub(super) fn object_behind(&self, key: &Key) -> Result<Arc<Object>, Problem> {
        let object = self.cluster_view.object_for(self.object, key);
        if !self.is_elsewhere(key) {
            let missing = || format!("{key} does not exist; create it, or correct the reference to it");
            return object.ok_or_else(|| not_ready(missing()).about([key]));
        }
        let is_in_use = |it: &&Arc<Object>| it.handle.as_ref().is_some_and(|it| self.stands_on(key, it));
        if let Some(object) = object.as_ref().filter(is_in_use) {
            return Ok(object.clone());
        }
        let labels = self.namespace_labels.as_ref().map_err(Problem::clone)?;
        // It has no subject, or the moment at which it stalls would tell whether one is at work there.
        object.filter(|it| it.is_shared_with(labels)).ok_or_else(|| {
            not_ready(format!(
                "{key} does not exist, or is not shared with the namespace {}; correct the reference, or ask its \
                 owner to select this namespace in spec.shareWith",
                self.namespace()
            ))
        })
    }

    pub fn is_elsewhere(&self, key: &Key) -> bool {
        key.namespace != self.object.namespace
    }

    pub(super) fn edge_to(&self, key: &Key, handle: &str) -> String {
        let shared_by = self.is_elsewhere(key).then(|| key.namespace());
        Edge { kind: key.kind, handle, shared_by }.to_string()
    }

    pub(super) fn stands_on(&self, key: &Key, handle: &str) -> bool {
        self.record.may_own_something() && self.record.uses.contains(&self.edge_to(key, handle))
    }

    /// The object of another namespace through which a reference has led to this resource.
    pub fn shared_object(&self, (group, kind): KindId, handle: &str) -> Option<Key> {
        let mut edges = self.uses.iter().filter_map(|it| Edge::parse(it));
        let namespace =
            edges.find_map(|it| it.shared_by.filter(|_| (it.kind, it.handle) == (kind, handle)))?;
        let object = self.cluster_view.owner_in(namespace, self.object, (group, kind), handle)?;
        Some(Key::of(group, kind, object.meta()))
    }

    /// The objects of other namespaces or configs that it needs, and does not use yet. Each with its handle.
    pub fn newly_shared(&self, kind: KindId) -> Vec<(Key, String)> {
        let object_of = |edge: Edge<'_>| {
            let namespace = edge.shared_by.unwrap_or(self.namespace());
            let object = self.cluster_view.owner_in(namespace, self.object, kind, edge.handle)?;
            let is_shared = edge.shared_by.is_some() || object.config_ref != self.stored.config_ref;
            is_shared.then(|| (Key::of(kind.0, kind.1, object.meta()), edge.handle.to_owned()))
        };
        let edges = self.uses.iter().filter_map(|it| Edge::parse(it)).filter(|it| it.kind == kind.1);
        edges.filter_map(object_of).filter(|(key, handle)| !self.stands_on(key, handle)).collect()
    }

    /// Has it reconciled whenever an object of `kind` beside a shared one changes.
    pub fn wake_beside(&self, shared: &Key, kind: KindId) {
        self.cluster_view.wake_on(self.object, kind, shared.namespace());
    }

    /// The specs of the objects beside a shared one that are on their way to a resource. No message may name them.
    pub fn unmade_beside<S: DeserializeOwned>(&self, shared: &Key, kind: KindId) -> Vec<S> {
        self.wake_beside(shared, kind);
        self.specs_of(kind, &self.cluster_view.unmade_for(shared, kind)).into_iter().map(|it| it.1).collect()
    }
}
