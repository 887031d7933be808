//! Who waits for whom, so that an object is reconciled when its config, a Secret or a referent changes, not at the next poll.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Fleet, LineId, is_managed};
use crate::api::{Key, Object};
use crate::gate::Urgency;

#[derive(Default)]
pub struct Wakeups(Mutex<Edges>);

/// Thousands depend on the same few, so each key is kept once.
#[derive(Default)]
struct Edges {
    dependants: HashMap<Arc<Key>, HashSet<Arc<Key>>>,
    dependencies: HashMap<Arc<Key>, Vec<Arc<Key>>>,
}

fn shared<T>(known: &HashMap<Arc<Key>, T>, key: &Key) -> Arc<Key> {
    known.get_key_value(key).map_or_else(|| Arc::new(key.clone()), |(key, _)| key.clone())
}

impl Wakeups {
    /// Call it before reading `dependency`, so that no change can fall between the two.
    pub fn depend(&self, dependant: &Key, dependency: &Key) {
        let mut edges = self.0.lock();
        if edges.dependencies.get(dependant).is_some_and(|known| known.iter().any(|it| **it == *dependency)) {
            return;
        }
        let (dependant, dependency) =
            (shared(&edges.dependencies, dependant), shared(&edges.dependants, dependency));
        edges.dependencies.entry(dependant.clone()).or_default().push(dependency.clone());
        edges.dependants.entry(dependency).or_default().insert(dependant);
    }

    pub fn is_waiting_for(&self, dependant: &Key, dependency: &Key) -> bool {
        self.0.lock().dependants.get(dependency).is_some_and(|all| all.contains(dependant))
    }

    pub(super) fn forget(&self, dependant: &Key) {
        let mut edges = self.0.lock();
        for dependency in edges.dependencies.remove(dependant).unwrap_or_default() {
            let Some(dependants) = edges.dependants.get_mut(&dependency) else { continue };
            dependants.remove(dependant);
            if dependants.is_empty() {
                edges.dependants.remove(&dependency);
            }
        }
    }
}

impl Fleet {
    pub fn wake(&self, key: &Key) {
        self.wake_after(key, Duration::ZERO);
    }

    pub(super) fn wake_after(&self, key: &Key, delay: Duration) {
        if let Some(object) = self.cached(key) {
            self.agenda.call(key, line_of(key, &object, urgency_of(key, &object)), delay);
        }
    }

    /// For an object that this process sees for the first time. After a restart, most are at rest.
    pub(super) fn greet(&self, key: &Key, object: &Object) {
        let is_known = object.standing.generation == object.generation() && object.deleted_at().is_none();
        let urgency = match urgency_of(key, object) {
            Urgency::Changed if is_known => Urgency::Routine,
            urgency => urgency,
        };
        self.agenda.call(key, line_of(key, object, urgency), Duration::ZERO);
    }

    pub(super) fn wake_dependants_of(&self, dependency: &Key) {
        let dependants = self.wakeups.0.lock().dependants.get(dependency).cloned();
        let mut dependants = Vec::from_iter(dependants.into_iter().flatten());
        // The order is not left to chance, so that a simulated history can be replayed.
        dependants.sort();
        dependants.iter().for_each(|dependant| self.wake(dependant));
    }
}

/// That of a change which concerns the object.
pub fn urgency_of(key: &Key, object: &Object) -> Urgency {
    if object.standing.has_operation {
        Urgency::Open
    } else if is_managed(key.kind_id()) && object.handle.is_none() && object.deleted_at().is_none() {
        Urgency::New
    } else {
        Urgency::Changed
    }
}

/// Configs and budgets have a line each to themselves.
pub fn line_of(key: &Key, object: &Object, urgency: Urgency) -> LineId {
    let config = match is_managed(key.kind_id()) {
        true => object.config_ref.key(key.group, key.namespace()),
        false => key.clone(),
    };
    LineId { config, kind: key.kind, urgency }
}
