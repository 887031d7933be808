//! What a kind may ask for while it resolves a spec: pins, Secrets, and the objects that it refers to.

mod deadlocks;
mod maintenance;
mod references;
mod sharing;

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

pub use self::maintenance::User;
pub use self::references::Referent;
use super::{Password, SecretData};
use crate::api::{Key, KindId, Labels, Object, SecretKeyRef};
use crate::guard::{Desired, Intent, Mark, Pins, Problem, Reason, Record};

/// Each read also has `user` reconciled whenever what it read changes or appears.
#[async_trait::async_trait]
pub trait ClusterView: Sync {
    async fn secret_for(&self, user: &Key, secret: &Key) -> Result<Arc<SecretData>, Problem>;

    fn object_for(&self, user: &Key, object: &Key) -> Option<Arc<Object>>;

    /// The object of `namespace` that stands for a resource.
    fn owner_in(&self, namespace: &str, user: &Key, kind: KindId, handle: &str) -> Option<Arc<Object>>;

    /// The same in `user`'s namespace.
    fn owner_for(&self, user: &Key, kind: KindId, handle: &str) -> Option<Arc<Object>> {
        self.owner_in(user.namespace(), user, kind, handle)
    }

    /// Whether an object of `user`'s namespace has `id` as its resource, or as a predecessor of that.
    fn is_claimed(&self, user: &Key, kind: KindId, id: &str) -> bool;

    /// Whether an object of another namespace has it as its resource.
    fn is_claimed_elsewhere(&self, user: &Key, kind: KindId, id: &str) -> bool;

    /// The objects of `user`'s namespace that are staying, and are not known to match their spec.
    fn unsettled_for(&self, user: &Key, kind: KindId) -> Vec<Arc<Object>>;

    /// The objects of `user`'s namespace that have no resource yet, and are on their way to one.
    fn unmade_for(&self, user: &Key, kind: KindId) -> Vec<Arc<Object>>;

    /// The objects of `user`'s namespace whose spec has one of these words anywhere. None of them wakes it.
    fn mentioning(&self, user: &Key, kind: KindId, words: &[&str]) -> Vec<Arc<Object>>;

    /// Has `user` reconciled whenever the status of an object of `kind` in `namespace` changes.
    fn wake_on(&self, user: &Key, kind: KindId, namespace: &str);

    /// Saves a new password in a Secret that `user` owns.
    async fn generate_password(&self, user: &Key, intent: &Intent, secret: &Key) -> Result<(), Problem>;
}

pub struct Resolver<'a> {
    object: &'a Key,
    /// As the pass has read it.
    stored: &'a Object,
    /// What the resource is called unless the spec says.
    default_name: &'a str,
    intent: &'a Intent,
    record: &'a Record,
    cluster_view: &'a dyn ClusterView,
    /// Of its own namespace. They are read only for a spec that may name another.
    namespace_labels: Result<Labels, Problem>,
    /// Whether the record's pins and stamps are about the resource at hand.
    is_known: bool,
    wants_connection: bool,
    connection_secret: Option<&'a Key>,
    pins: Pins,
    /// The record's pins that no longer count.
    unpinned: BTreeSet<String>,
    uses: BTreeSet<String>,
    generated: Mutex<Option<Arc<SecretData>>>,
}

impl<'a> Resolver<'a> {
    pub fn new(
        (object, stored): (&'a Key, &'a Object),
        default_name: &'a str,
        intent: &'a Intent,
        record: &'a Record,
        connection_secret: Option<&'a Key>,
        cluster_view: &'a dyn ClusterView,
        namespace_labels: Result<Labels, Problem>,
    ) -> Self {
        let (pins, unpinned, uses, generated) = Default::default();
        Self {
            object,
            stored,
            default_name,
            intent,
            record,
            cluster_view,
            namespace_labels,
            is_known: false,
            wants_connection: false,
            connection_secret,
            pins,
            unpinned,
            uses,
            generated,
        }
    }

    pub fn knowing(self, is_known: bool, wants_connection: bool) -> Self {
        Self { is_known, wants_connection, ..self }
    }

    /// The spec's name, or else the object's.
    pub fn name(&self, given: &Option<String>) -> String {
        given.clone().unwrap_or_else(|| self.default_name.to_owned())
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.stored.annotation(name)
    }

    pub fn namespace(&self) -> &str {
        self.object.namespace()
    }

    /// The id of the resource that the object has, or is to replace.
    pub fn own_id(&self) -> Option<&str> {
        self.record.id()
    }

    /// How many resources the object has had.
    pub fn resources_seen(&self) -> u32 {
        self.record.binding.as_ref().map_or(0, |it| it.resources_seen)
    }

    /// Whether its next write may be the deletion of a resource.
    pub fn may_retire(&self) -> bool {
        self.intent.deleted_at.is_some() || !self.predecessors().is_empty()
    }

    /// Since when the resource has had a predecessor to retire.
    pub fn superseded_at(&self) -> Option<jiff::Timestamp> {
        self.record.superseded_at()
    }

    /// The stamp of what was last applied to the resource at hand.
    pub fn applied_stamp(&self, field: &str) -> Option<&str> {
        self.record.applied.as_ref().filter(|_| self.is_known)?.stamps.get(field).map(String::as_str)
    }

    /// Whether `ignoreDrift` has this very entry.
    pub fn ignores_drift_of(&self, field: &str) -> bool {
        self.intent.policy.ignore_drift.iter().any(|entry| entry == field)
    }

    pub fn mark(&self) -> &Mark {
        &self.intent.mark
    }

    /// The ids of those that the resource took over from, and that have yet to be retired.
    pub fn predecessors(&self) -> &[String] {
        self.record.predecessors()
    }

    /// Whether the object has yet to make or find a resource.
    pub fn is_new(&self) -> bool {
        !self.record.may_own_something() && self.intent.deleted_at.is_none()
    }

    /// Whether it names its resource in `crossplane.io/external-name`.
    pub fn is_adopting(&self) -> bool {
        self.intent.adopt.is_some()
    }

    /// Whether this is the first look at the resource, so that no edit can explain a difference.
    pub fn is_first_look(&self) -> bool {
        !self.is_known
    }

    /// Whether connection details are worth a call of their own.
    pub fn wants_connection(&self) -> bool {
        self.wants_connection && self.intent.deleted_at.is_none()
    }

    /// The id that `asked` stands for. `lookup` runs only until the value has been applied, so whatever
    /// later happens to the name does not touch a resource that exists (G10).
    pub async fn pin(
        &mut self,
        what: &str,
        asked: &str,
        lookup: impl Future<Output = Result<String, Problem>>,
    ) -> Result<String, Problem> {
        let id = match self.pinned(what, asked) {
            Some(id) => id,
            None => lookup.await?,
        };
        self.pins.insert(format!("{what}/{asked}"), id.clone());
        Ok(id)
    }

    pub fn pinned(&self, what: &str, asked: &str) -> Option<String> {
        let key = format!("{what}/{asked}");
        let counts = self.is_known && !self.unpinned.contains(&key);
        self.pins.get(&key).or_else(|| self.record.pins.get(&key).filter(|_| counts)).cloned()
    }

    /// Ids, with what the spec calls them or used to. One whose name has passed to another has none.
    pub fn names(&self) -> Vec<(String, String)> {
        let former = self.record.pins.iter().filter(|(key, _)| !self.pins.contains_key(*key));
        let named = self.pins.iter().chain(former).filter_map(|(key, id)| Some((id, key.split_once('/')?.1)));
        named.filter(|(id, name)| id != name).map(|(id, name)| (id.clone(), name.to_owned())).collect()
    }

    /// For a pin whose resource has gone: `asked` is looked up anew.
    pub fn unpin(&mut self, what: &str, asked: &str) {
        self.unpinned.insert(format!("{what}/{asked}"));
    }

    /// A pin of the resource at hand, or of the one that it is to replace.
    pub fn last_pinned(&self, what: &str, asked: &str) -> Option<String> {
        self.record.pins.get(&format!("{what}/{asked}")).cloned()
    }

    /// Whether managementPolicies let it make a new resource and delete the old.
    pub fn may_replace(&self) -> bool {
        self.intent.policy.may_create && self.intent.policy.may_delete
    }

    /// The name of the object's own connection Secret, once it has a resource.
    pub fn connection_secret(&self) -> Option<String> {
        self.record.id().and(self.connection_secret).map(|secret| secret.name.clone())
    }

    /// A Secret in the object's own namespace.
    pub async fn secret(&self, name: &str) -> Result<Arc<SecretData>, Problem> {
        self.cluster_view.secret_for(self.object, &Key::secret(self.object.namespace(), name)).await
    }

    /// The password that `given` names, or else a generated one, which is saved before anything can send it.
    /// A resource that came with a password of its own keeps it, and `None` is returned.
    pub async fn password(
        &self,
        given: Option<&SecretKeyRef>,
        suffix: &str,
        exists: bool,
    ) -> Result<Option<Password>, Problem> {
        if let Some(SecretKeyRef { name, key }) = given {
            return Password::read(&*self.secret(name).await?, key).map(Some);
        }
        let intent = self.intent;
        let was_set = self.record.applied.as_ref().is_some_and(|it| it.stamps.contains_key(Password::FIELD));
        // One that was found by its mark was made by settle, which has lost the password along with the status.
        let is_ours = if self.is_known { was_set } else { intent.adopt.is_none() || !exists };
        if !is_ours {
            return Ok(None);
        }
        self.generated_password(suffix, self.may_set(exists)).await
    }

    /// Whether its policies let it give the resource a value.
    pub fn may_set(&self, exists: bool) -> bool {
        if exists { self.intent.policy.may_update } else { self.intent.policy.may_create }
    }

    /// The one in the Secret that has the object's name and this suffix. `None` if that is missing, and stays so.
    pub async fn generated_password(
        &self,
        suffix: &str,
        may_generate: bool,
    ) -> Result<Option<Password>, Problem> {
        let (intent, name) = (self.intent, format!("{}{suffix}", self.object.name));
        let secret = match self.secret(&name).await {
            Err(missing) if missing.reason == Reason::SecretMissing => {
                if !may_generate
                    || (intent.adopt.is_some() && self.record.may_adopt())
                    || intent.deleted_at.is_some()
                {
                    return Ok(None);
                }
                let key = Key::secret(self.object.namespace(), &name);
                self.cluster_view.generate_password(self.object, intent, &key).await?;
                self.secret(&name).await?
            }
            outcome => outcome?,
        };
        if secret.made_for.as_ref() != Some(&intent.mark.key) {
            let message = format!(
                "{} was not made for this object. To have a password generated, delete that Secret and lose what it \
                 holds. Where the kind has passwordSecretRef, you can name it there instead",
                secret.key
            );
            return Err(Problem::new(Reason::SecretConflict, message));
        }
        *self.generated.lock() = Some(secret.clone());
        Password::read(&secret, Password::FIELD).map(Some)
    }

    /// What resolving has turned up on the way.
    pub fn into_findings(self) -> Desired {
        let generated = self.generated.into_inner();
        let set_on = generated.as_ref().and_then(|secret| secret.version.strip_prefix(Password::SET_ON));
        Desired {
            pins: self.pins,
            uses: self.uses.into_iter().collect(),
            password_set_on: set_on.map(str::to_owned),
            password_secret: generated.map(|secret| secret.key.name.clone()),
            ..Desired::default()
        }
    }
}
