//! The other objects that a spec refers to, or waits for.

use std::sync::Arc;

use kube::Resource;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::Resolver;
use crate::api::{Edge, Key, KindId, Object, ObjectRef, Spec, Status, parse};
use crate::guard::{Problem, Reason};
use crate::kind::Kind;
use crate::kind::problems::invalid_spec;

/// An object that a spec refers to, and the resource that it stands for.
pub struct Referent<P> {
    pub key: Key,
    pub id: String,
    pub place: P,
    /// Whether it was read back matching its latest spec.
    pub is_ready: bool,
    pub is_being_updated: bool,
    pub is_in_maintenance: bool,
    /// Whatever sends it traffic is to stop (G14).
    pub wants_no_traffic: bool,
    /// The cloud's word for it.
    pub state: String,
    pub at_provider: serde_json::Map<String, serde_json::Value>,
    /// Never one of another namespace.
    pub connection_secret: Option<String>,
}

impl<P> Referent<P> {
    /// For a field that the spec may repeat, though the reference brings it along.
    pub fn require_same(&self, field: &str, given: &Option<String>, brought: &str) -> Result<(), Problem> {
        let Some(given) = given.as_ref().filter(|given| *given != brought) else { return Ok(()) };
        let message =
            format!("{field} is {given}, but {} has {brought}; remove {field}, or correct it", self.key);
        Err(invalid_spec(message).about([&self.key]))
    }
}

impl Resolver<'_> {
    /// The resource behind a reference, once it has one.
    pub fn follow<K: Kind>(&mut self, reference: &ObjectRef) -> Result<Referent<K::Place>, Problem> {
        self.referent(K::ID, reference).map(|it| self.with_its_secret::<K>(it))
    }

    /// Only its id, for a kind that is known by name.
    pub fn id_behind(&mut self, kind: KindId, reference: &ObjectRef) -> Result<String, Problem> {
        Ok(self.behind(kind, reference)?.id)
    }

    /// All but its place, for such a kind.
    pub fn behind(&mut self, kind: KindId, reference: &ObjectRef) -> Result<Referent<IgnoredAny>, Problem> {
        self.referent(kind, reference)
    }

    fn referent<P: DeserializeOwned>(
        &mut self,
        kind: KindId,
        reference: &ObjectRef,
    ) -> Result<Referent<P>, Problem> {
        let (key, object) = self.after_moves(reference.key(kind, self.object))?;
        let referent = self.lean_on(key, &object)?;
        // Unlike a name's pin, this one holds nothing. It shows when the reference comes to mean another resource.
        self.pins.insert(format!("{}/{reference}", kind.1), referent.id.clone());
        Ok(referent)
    }

    /// Until it is deleted, an object that has moved passes references on.
    pub(super) fn after_moves(&self, mut key: Key) -> Result<(Key, Arc<Object>), Problem> {
        let mut passed = Vec::new();
        loop {
            let object = self.object_behind(&key)?;
            let heir = object.moved_to(&key).filter(|it| !passed.contains(it));
            let Some(heir) = heir else { return Ok((key, object)) };
            passed.push(std::mem::replace(&mut key, heir));
        }
    }

    /// What the resource is a copy of, which is needed only for the create.
    pub fn source(
        &mut self,
        kind: KindId,
        field: &str,
        reference: &ObjectRef,
    ) -> Result<Referent<IgnoredAny>, Problem> {
        let mut chain = vec![self.object.clone()];
        let mut next = Some(reference.key(kind, self.object));
        while let Some(link) = next.take().filter(|link| !chain[1..].contains(link)) {
            chain.push(link.clone());
            if link == *self.object {
                let message = format!(
                    "spec.forProvider.{field} leads in a circle ({}), so none can be made first; remove one of \
                     those references",
                    Vec::from_iter(chain.iter().map(|it| it.name.as_str())).join(" → ")
                );
                return Err(invalid_spec(message));
            }
            // One that exists waits for nothing, whatever it was made from.
            let unmade = self.object_behind(&link).ok();
            let spec = unmade
                .filter(|it| it.handle.is_none())
                .and_then(|it| parse::<Spec<serde_json::Value>>(&it.spec).ok());
            let onward = spec.and_then(|spec| ObjectRef::deserialize(&spec.for_provider[field]).ok());
            next = onward.map(|it| it.key(kind, &link));
        }
        let before = (self.pins.clone(), self.uses.clone());
        let source = self.behind(kind, reference);
        (self.pins, self.uses) = before;
        source
    }

    /// A wait for something that no reference names, and that an object of `kind` may bring about.
    pub fn awaiting(&self, kind: KindId, message: String) -> Problem {
        self.wake_on(kind);
        not_ready(message)
    }

    /// A wait for an object that no reference names.
    pub fn waiting_for(&self, key: &Key) -> Problem {
        self.awaiting(key.kind_id(), format!("waiting for {key}")).about([key])
    }

    pub fn wake_on(&self, kind: KindId) {
        self.cluster_view.wake_on(self.object, kind, self.namespace());
    }

    /// The objects of the namespace that are on their way to a resource, in the order of their names. `S` is
    /// as much of their spec as is wanted.
    pub fn unmade<S: DeserializeOwned>(&self, kind: KindId) -> Vec<(Key, S)> {
        self.specs_of(kind, &self.cluster_view.unmade_for(self.object, kind))
    }

    /// The same for all that have yet to match their spec.
    pub fn unsettled<S: DeserializeOwned>(&self, kind: KindId) -> Vec<(Key, S)> {
        self.specs_of(kind, &self.cluster_view.unsettled_for(self.object, kind))
    }

    pub(super) fn specs_of<S: DeserializeOwned>(
        &self,
        (group, kind): KindId,
        objects: &[Arc<Object>],
    ) -> Vec<(Key, S)> {
        let read = |object: &Arc<Object>| {
            let key = Key::of(group, kind, object.meta());
            Some((key, parse::<Spec<S>>(&object.spec).ok()?.for_provider))
        };
        let mut all = Vec::from_iter(objects.iter().filter_map(read));
        all.sort_by(|a, b| a.0.cmp(&b.0));
        all
    }

    /// Whether an object of the namespace, or one that it refers to, stands for a resource or has yet to retire it.
    pub fn has_object(&self, kind: KindId, id: &str) -> bool {
        self.shared_object(kind, id).is_some() || self.cluster_view.is_claimed(self.object, kind, id)
    }

    /// The same for any namespace.
    pub fn has_object_anywhere(&self, kind: KindId, id: &str) -> bool {
        self.has_object(kind, id) || self.cluster_view.is_claimed_elsewhere(self.object, kind, id)
    }

    /// Notes that a resource given by plain id is needed, and returns its object if the namespace has one.
    pub fn uses<K: Kind>(&mut self, handle: &str) -> Result<Option<Referent<K::Place>>, Problem> {
        Ok(self.owner(K::ID, handle)?.map(|it| self.with_its_secret::<K>(it)))
    }

    /// The same for a kind that is known by name.
    pub fn need(&mut self, kind: KindId, handle: &str) -> Result<Option<Referent<IgnoredAny>>, Problem> {
        self.owner(kind, handle)
    }

    fn owner<P: DeserializeOwned>(
        &mut self,
        (group, kind): KindId,
        handle: &str,
    ) -> Result<Option<Referent<P>>, Problem> {
        self.uses.insert(Edge::new(kind, handle).to_string());
        let Some(object) = self.cluster_view.owner_for(self.object, (group, kind), handle) else {
            return Ok(None);
        };
        self.lean_on(Key::of(group, kind, object.meta()), &object).map(Some)
    }

    /// The id in a field, or behind its twin, for a kind whose id is its handle.
    pub fn id_of(
        &mut self,
        kind: KindId,
        field: &str,
        id: &Option<String>,
        twin: &Option<ObjectRef>,
    ) -> Result<String, Problem> {
        match (id, twin) {
            (Some(id), _) => self.need(kind, id).map(|_| id.clone()),
            (None, Some(reference)) => self.id_behind(kind, reference),
            (None, None) => Err(invalid_spec(format!("set {field} or {field}Ref"))),
        }
    }

    fn lean_on<P: DeserializeOwned>(&mut self, key: Key, object: &Object) -> Result<Referent<P>, Problem> {
        let held_up = |message| not_ready(message).about([&key]);
        let waiting = || held_up(format!("waiting for {key}"));
        let Status { conditions, at_provider, record, was_shared, .. } =
            parse::<Status>(&object.status.json()).map_err(|_| waiting())?;
        let (Some(binding), Some(id), Some(handle)) = (&record.binding, record.id(), &object.handle) else {
            return Err(waiting());
        };
        // What already stands on it is not disturbed by its troubles, and has to be able to leave.
        if !self.stands_on(&key, handle) && self.intent.deleted_at.is_none() {
            if object.deleted_at().is_some() {
                return Err(held_up(format!("{key} is being deleted, so nothing new may use it")));
            }
            let is_disowned = [Reason::OwnedByAnotherCluster, Reason::OwnedByAnotherObject].map(Some);
            let may_write = object.policy().is_some_and(|policy| policy.may_write());
            if is_disowned.contains(&object.summary.hold)
                || (may_write && self.intent.other_holder(&record).is_some())
            {
                return Err(held_up(format!("waiting for {key}, whose resource has another owner")));
            }
            // Only with that saved is its deletion sure to look in this namespace, whatever becomes of the share.
            let may_overlook_this = self.is_elsewhere(&key) && !was_shared;
            if record.is_creating() || binding.create_failed || may_overlook_this {
                return Err(waiting());
            }
        }
        self.uses.insert(self.edge_to(&key, handle));
        let named =
            parse::<Spec<IgnoredAny>>(&object.spec).ok().and_then(|spec| spec.write_connection_secret_to_ref);
        Ok(Referent {
            id: id.to_owned(),
            place: serde_json::from_value(serde_json::json!(binding.place)).map_err(|_| waiting())?,
            is_ready: conditions.was_ready_at(object.generation()),
            is_being_updated: conditions.show(Reason::Updating),
            is_in_maintenance: record.maintenance.is_some(),
            wants_no_traffic: record.maintenance.as_ref().is_some_and(|it| it.wants_no_traffic()),
            state: at_provider.as_ref().map(|at| at.state.clone()).unwrap_or_default(),
            at_provider: at_provider.map(|at| at.details).unwrap_or_default(),
            connection_secret: named.map(|secret| secret.name),
            key,
        })
    }

    fn with_its_secret<K: Kind>(&self, referent: Referent<K::Place>) -> Referent<K::Place> {
        let secret = referent.connection_secret.or(K::INFO.default_connection_secret(&referent.key.name));
        Referent { connection_secret: secret.filter(|_| !self.is_elsewhere(&referent.key)), ..referent }
    }
}

pub(super) fn not_ready(message: String) -> Problem {
    Problem::new(Reason::ReferenceNotReady, message)
}
