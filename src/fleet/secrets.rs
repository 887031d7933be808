//! Secrets on demand. Only their metadata is watched, so settle holds the contents of none that it does not use.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use parking_lot::Mutex;

use super::base::Base;
use super::kubernetes::kubernetes_problem;
use crate::api::Key;
use crate::guard::{Problem, Reason, digest};
use crate::kind::{Password, SecretData};
use crate::memo::Memos;

/// Holds the key of the object's mark. Unlike an owner reference, it survives a restore from a backup.
pub const MADE_FOR: &str = "settle.dev/made-for";
/// `HASH VERSION`: the version that stands for the password with this hash, whatever has since changed around it.
pub(super) const PASSWORD_VERSION: &str = "settle.dev/password-version";

/// Contents, with the resourceVersion at which they were read.
type Versioned = (Option<String>, Arc<SecretData>);
type Read = Result<Arc<SecretData>, Problem>;

pub struct Secrets {
    base: Base,
    watched: Mutex<HashMap<Key, Versioned>>,
    /// A ClusterProviderConfig's Secret may live in a namespace that is not watched.
    unwatched: Memos<Key, Read>,
    /// In a plan, these stand in for the cluster's.
    supposed: Mutex<HashMap<Key, Arc<SecretData>>>,
}

impl Secrets {
    pub(super) fn new(base: &Base) -> Self {
        Self {
            base: base.clone(),
            watched: Mutex::default(),
            unwatched: Memos::new(Duration::from_secs(2)),
            supposed: Mutex::default(),
        }
    }

    /// It also has `user` reconciled whenever the Secret changes or appears.
    pub async fn get(&self, user: &Key, secret: &Key) -> Read {
        self.base.wakeups.depend(user, secret);
        self.read(secret).await
    }

    async fn read(&self, secret: &Key) -> Read {
        if let Some(supposed) = self.supposed.lock().get(secret) {
            return Ok(supposed.clone());
        }
        if self.base.settings.is_dry_run || !self.base.settings.watches(secret.namespace()) {
            return self.unwatched.get(secret.clone(), async { Ok(self.fetch(secret).await?.1) }).await;
        }
        let current = self.base.cache.secret(secret).map(|metadata| metadata.resource_version());
        let kept = self.watched.lock().get(secret).cloned();
        if let Some((_, data)) = kept.filter(|(version, _)| Some(version) == current.as_ref()) {
            return Ok(data);
        }
        let (version, data) = self.fetch(secret).await?;
        self.watched.lock().insert(secret.clone(), (version, data.clone()));
        Ok(data)
    }

    /// One that the cluster has just so keeps its version, since a new one would be a new password.
    pub async fn suppose(&self, secret: SecretData) {
        if !self.read(&secret.key).await.is_ok_and(|live| *live == secret) {
            self.supposed.lock().insert(secret.key.clone(), Arc::new(secret));
        }
    }

    /// For the plan of a move.
    pub async fn suppose_copy(&self, from: &Key, to: Key, made_for: &str) {
        if let Ok(secret) = self.read(from).await {
            self.supposed.lock().insert(to.clone(), Arc::new(secret.copy_as(to, made_for)));
        }
    }

    /// Returns whether its contents were kept.
    pub(super) fn forget(&self, key: &Key) -> bool {
        self.watched.lock().remove(key).is_some()
    }

    async fn fetch(&self, key: &Key) -> Result<Versioned, Problem> {
        match self.base.kubernetes.secrets(key).get_opt(&key.name).await {
            Ok(Some(mut secret)) => {
                let version = version_of(&secret);
                let entries = secret.data.take().into_iter().flatten().map(|(name, bytes)| (name, bytes.0));
                let mut data = SecretData::new(key.clone(), entries).at_version(version);
                data.made_for = secret.annotations().get(MADE_FOR).cloned();
                Ok((secret.metadata.resource_version, Arc::new(data)))
            }
            Ok(None) => {
                Err(Problem::new(Reason::SecretMissing, format!("{key} does not exist; create it"))
                    .about([key]))
            }
            Err(error) => Err(kubernetes_problem(key, &error)),
        }
    }
}

/// What tells one content of a Secret from the next.
pub(super) fn version_of(secret: &Secret) -> String {
    let own = || [secret.uid(), secret.resource_version()].map(Option::unwrap_or_default).join("/");
    noted_version(secret).map_or_else(own, str::to_owned)
}

/// Missing if someone has changed the password since.
pub(super) fn noted_version(secret: &Secret) -> Option<&str> {
    let (hash, version) = secret.annotations().get(PASSWORD_VERSION)?.split_once(' ')?;
    (hash == hash_of_password(secret)).then_some(version)
}

pub(super) fn hash_of_password(secret: &Secret) -> String {
    let password = secret.data.as_ref().and_then(|data| data.get(Password::FIELD));
    digest([
        secret.uid().unwrap_or_default(),
        String::from_utf8_lossy(password.map_or(&[], |it| &it.0)).into(),
    ])
}
