//! The cluster, as a kind sees it while it resolves a spec.

use std::sync::Arc;

use kube::ResourceExt;

use super::Fleet;
use super::accounts::kubernetes_problem;
use crate::api::{Key, KindId, Object};
use crate::guard::{Intent, Problem, Reason};
use crate::kind::{Password, SecretData, Surroundings};

#[async_trait::async_trait]
impl Surroundings for Fleet {
    async fn secret_for(&self, user: &Key, secret: &Key) -> Result<Arc<SecretData>, Problem> {
        self.wakeups.depend(user, secret);
        self.secret(secret).await
    }

    fn object_for(&self, user: &Key, object: &Key) -> Option<Arc<Object>> {
        self.wakeups.depend(user, object);
        self.cached(object)
    }

    fn owner_for(&self, user: &Key, kind: KindId, handle: &str) -> Option<Arc<Object>> {
        self.object_for(user, &self.owner_of(user.namespace(), kind, handle)?.0)
    }

    fn unmade_for(&self, user: &Key, kind: KindId) -> Vec<Arc<Object>> {
        // One that is stuck must not hold up others.
        let is_on_its_way = |object: &Object| match object.standing.hold {
            None | Some(Reason::ReferenceNotReady) => object.handle.is_none(),
            Some(reason) => reason == Reason::Creating,
        };
        let counts =
            |it: &Object| it.namespace() == user.namespace && it.deleted_at().is_none() && is_on_its_way(it);
        self.stores
            .objects
            .get(&kind)
            .into_iter()
            .flatten()
            .flat_map(|store| store.state_filter(counts))
            .collect()
    }

    fn wake_on(&self, user: &Key, (group, kind): KindId) {
        self.wakeups.depend(user, &Key { group, kind, ..user.any_of_its_kind() });
    }

    async fn generate_password(&self, user: &Key, intent: &Intent, secret: &Key) -> Result<(), Problem> {
        let password = Password::generate().map_err(|error| {
            Problem::new(Reason::SecretMissing, format!("no password can be generated: {error}"))
        })?;
        match self
            .create_secret((user, intent), secret, &[(Password::FIELD.to_owned(), password)].into())
            .await
        {
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
            outcome => outcome.map_err(|error| kubernetes_problem(secret, &error)),
        }
    }
}
