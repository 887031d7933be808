//! The Secrets that settle makes, which are never written over someone else's.
//!
//! Connection details go with their object. A generated password goes with its resource, so its Secret has no owner
//! while there may be one: a foreground deletion would take it at once, even from an object that orphans.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ObjectMeta, PostParams};
use kube::{Resource, ResourceExt};

use super::base::Base;
use super::cache::SecretMeta;
use super::secrets::{MADE_FOR, PASSWORD_VERSION, Secrets, hash_of_password, noted_version, version_of};
use crate::api::{Key, SECRET};
use crate::guard::Intent;
use crate::kind::Password;

pub struct OwnedSecrets {
    base: Base,
    secrets: Arc<Secrets>,
}

impl OwnedSecrets {
    pub(super) fn new(base: &Base, secrets: &Arc<Secrets>) -> Self {
        Self { base: base.clone(), secrets: secrets.clone() }
    }

    /// Fails if it exists, so that a password which may have been sent is never lost.
    pub(super) async fn create(
        &self,
        (owner, intent): (&Key, &Intent),
        key: &Key,
        entries: &BTreeMap<String, String>,
    ) -> kube::Result<()> {
        let metadata = ObjectMeta {
            name: Some(key.name.clone()),
            annotations: Some([(MADE_FOR.to_owned(), intent.mark.key.clone())].into()),
            owner_references: owned_by(owner, intent),
            ..Default::default()
        };
        let secret = Secret { metadata, data: data(entries), ..Default::default() };
        self.base.kubernetes.secrets(key).create(&PostParams::default(), &secret).await.map(drop)
    }

    /// Returns false if the Secret is someone else's.
    pub async fn write(
        &self,
        (owner, intent): (&Key, &Intent),
        key: &Key,
        entries: &BTreeMap<String, String>,
    ) -> kube::Result<bool> {
        let api = self.base.kubernetes.secrets(key);
        let Some(mut secret) = api.get_opt(&key.name).await? else {
            return self.create((owner, intent), key, entries).await.map(|()| true);
        };
        let marks = [&intent.mark].into_iter().chain(&intent.take_over);
        if !marks.into_iter().any(|mark| secret.annotations().get(MADE_FOR) == Some(&mark.key)) {
            return Ok(false);
        }
        secret.annotations_mut().insert(MADE_FOR.to_owned(), intent.mark.key.clone());
        let (data, owner_references) = (data(entries), owned_by(owner, intent));
        if secret.data != data || secret.meta().owner_references != owner_references {
            (secret.data, secret.metadata.owner_references) = (data, owner_references);
            api.replace(&key.name, &PostParams::default(), &secret).await?;
        }
        Ok(true)
    }

    /// Gives the object that takes another's place the same password. One that is there already stays.
    pub async fn copy(
        &self,
        (former, from): (&Intent, &Key),
        owner: (&Key, &Intent),
        to: &Key,
    ) -> kube::Result<()> {
        let Some(secret) = self.made_for(former, from).await? else { return Ok(()) };
        let entries = secret.data.iter().flatten();
        let entries = entries.map(|(name, it)| (name.clone(), String::from_utf8_lossy(&it.0).into_owned()));
        match self.create(owner, to, &entries.collect()).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => {}
            outcome => outcome?,
        }
        // With a version of its own, it would pass for a new password.
        self.change(owner.1, to, |copy| {
            if copy.data == secret.data {
                let noted = format!("{} {}", hash_of_password(copy), version_of(&secret));
                copy.annotations_mut().insert(PASSWORD_VERSION.to_owned(), noted);
            }
        })
        .await
    }

    /// Makes a generated password outlast its object. `set_on` names the resource that was given it.
    pub async fn detach_password(
        &self,
        intent: &Intent,
        key: &Key,
        set_on: Option<&str>,
    ) -> kube::Result<()> {
        let is_detached = |secret: Arc<SecretMeta>| secret.owner_references().is_empty();
        if set_on.is_none() && self.base.cache.secret(key).is_some_and(is_detached) {
            return Ok(());
        }
        self.change(intent, key, |secret| {
            let set_on = set_on.filter(|_| noted_version(secret).is_some());
            let version =
                set_on.map_or_else(|| version_of(secret), |handle| format!("{}{handle}", Password::SET_ON));
            let noted = format!("{} {version}", hash_of_password(secret));
            secret.annotations_mut().insert(PASSWORD_VERSION.to_owned(), noted);
            secret.metadata.owner_references = None;
        })
        .await
    }

    /// The Secret of a generated password that still has the object as its owner.
    pub fn owned_password(&self, intent: &Intent) -> Option<Key> {
        let is_it = |secret: &SecretMeta| {
            secret.owner_references().iter().any(|owner| owner.uid == intent.uid)
                && secret.name_any().ends_with("-password")
        };
        let secret = self.base.cache.stores.secrets.iter().find_map(|store| store.find(is_it))?;
        Some(Key::of(SECRET.0, SECRET.1, &secret.metadata))
    }

    /// Makes it go with its object, once the resource has gone.
    pub async fn attach_password(&self, (owner, intent): (&Key, &Intent), key: &Key) -> kube::Result<()> {
        self.change(intent, key, |secret| secret.metadata.owner_references = owned_by(owner, intent)).await
    }

    /// Read live. `None` if it is missing, or someone else's.
    async fn made_for(&self, intent: &Intent, key: &Key) -> kube::Result<Option<Secret>> {
        let found = self.base.kubernetes.secrets(key).get_opt(&key.name).await?;
        Ok(found.filter(|it| it.annotations().get(MADE_FOR) == Some(&intent.mark.key)))
    }

    async fn change(&self, intent: &Intent, key: &Key, change: impl FnOnce(&mut Secret)) -> kube::Result<()> {
        let Some(old) = self.made_for(intent, key).await? else { return Ok(()) };
        let api = self.base.kubernetes.secrets(key);
        let mut new = old.clone();
        change(&mut new);
        if new != old {
            let written = api.replace(&key.name, &PostParams::default(), &new).await;
            // The watch may be behind, and would then vouch for the old version.
            self.secrets.forget(key);
            written?;
        }
        Ok(())
    }
}

fn data(entries: &BTreeMap<String, String>) -> Option<BTreeMap<String, ByteString>> {
    let entries = entries.iter().map(|(name, value)| (name.clone(), ByteString(value.clone().into_bytes())));
    // The API server leaves an empty map out.
    Some(entries.collect::<BTreeMap<_, _>>()).filter(|data| !data.is_empty())
}

/// Blocking the owner's deletion would need a permission on its finalizers, for no gain.
fn owned_by(owner: &Key, intent: &Intent) -> Option<Vec<OwnerReference>> {
    Some(vec![OwnerReference {
        api_version: owner.api_resource().api_version.clone(),
        kind: owner.kind.to_owned(),
        name: owner.name.clone(),
        uid: intent.uid.clone(),
        controller: Some(true),
        block_owner_deletion: None,
    }])
}
