//! What a resource and the pool members that lead to it learn of each other while it is changed (G14).

use kube::Resource;
use serde::Deserialize;
use serde_json::Value;

use super::Resolver;
use crate::api::{Key, KindId, Object, ObjectRef, Spec, Status, parse};
use crate::guard::Phase;

/// An object whose spec names this one, and that has a resource in the same account.
pub struct User {
    pub key: Key,
    pub id: String,
    pub place: crate::guard::Place,
    pub may_update: bool,
    pub has_operation: bool,
}

impl Resolver<'_> {
    pub fn is_in_maintenance(&self) -> bool {
        self.record.maintenance.is_some()
    }

    /// Its own, and those of the objects that have moved to it and still pass references on.
    fn own_keys(&self) -> Vec<Key> {
        let (mut keys, mut next) = (vec![self.object.clone()], self.stored.former(self.object));
        while let Some(key) = next.take().filter(|it| !keys.contains(it))
            && let Some(object) = self.cluster_view.object_for(self.object, &key)
            && object.moved_to(&key).as_ref() == keys.last()
        {
            next = object.former(&key);
            keys.push(key);
        }
        keys
    }

    /// Those of the namespace that have this one in `field` or its twin, in the order of their names.
    pub fn users(&self, (group, kind): KindId, field: &str) -> Vec<User> {
        let (Some(own), Some(id)) = (&self.record.binding, self.record.id()) else { return Vec::new() };
        let keys = self.own_keys();
        let user = |object: &Object| {
            let spec = parse::<Spec<Value>>(&object.spec).ok()?;
            let twin = ObjectRef::deserialize(&spec.for_provider[format!("{field}Ref")]).ok();
            let names_it = twin.is_some_and(|it| keys.contains(&it.key(self.object.kind_id(), self.object)))
                || spec.for_provider[field].as_str().is_some_and(|it| it.eq_ignore_ascii_case(id));
            let key = names_it.then(|| Key::of(group, kind, object.meta()))?;
            let object =
                self.cluster_view.object_for(self.object, &key).filter(|it| it.deleted_at().is_none())?;
            let binding = object.record().binding.filter(|it| it.account().may_be(&own.account()))?;
            let (may_update, has_operation) = (spec.policy().may_update, object.summary.has_operation);
            Some(User { key, id: binding.id?, place: binding.place, may_update, has_operation })
        };
        let words = Vec::from_iter(keys.iter().map(|it| &*it.name).chain([id]));
        let mentioning = self.cluster_view.mentioning(self.object, (group, kind), &words);
        let mut users = Vec::from_iter(mentioning.iter().filter_map(|it| user(it)));
        users.sort_by(|a, b| a.key.cmp(&b.key));
        users
    }

    /// The object that a drained resource's object names in `field`, if that is on its way back into service. One
    /// whose own drain is stuck may be waiting for this object.
    pub fn returning(
        &self,
        (kind, id): (KindId, &str),
        (target, field): (KindId, &str),
        off_states: &[&str],
    ) -> Option<Key> {
        let spec = self.spec_of(kind, id)?;
        let key = match ObjectRef::deserialize(&spec[format!("{field}Ref")]) {
            Ok(reference) => reference.key(target, self.object),
            Err(_) => self.object_of(target, spec[field].as_str()?)?,
        };
        let (key, object) = self.after_moves(key.clone()).map_or((key, None), |(key, it)| (key, Some(it)));
        let is_off = |object: &Object| {
            let at_provider = parse::<Status>(&object.status.json()).ok().and_then(|it| it.at_provider);
            at_provider.is_some_and(|it| off_states.contains(&&*it.state))
        };
        let stays_away = object.is_some_and(|it| match it.record().phase() {
            Some(Phase::Draining) => it.summary.stalled,
            Some(phase) => phase == Phase::Off,
            // It was off already when it lost its status, or was adopted.
            None => is_off(&it),
        });
        (!stays_away).then_some(key)
    }
}
