//! The Secrets that settle makes: owned by their object, and never written over someone else's.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Resource, ResourceExt};

use super::Fleet;
use crate::api::Key;
use crate::guard::Intent;

/// Holds the key of the object's mark. Unlike an owner reference, it survives a restore from a backup.
pub(super) const MADE_FOR: &str = "settle.dev/made-for";

impl Fleet {
    /// Fails if it exists, so that a password which may have been sent is never lost.
    pub(super) async fn create_secret(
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
        self.secrets_api(key).create(&PostParams::default(), &secret).await.map(drop)
    }

    /// Returns false if the Secret is someone else's.
    pub async fn write_secret(
        &self,
        (owner, intent): (&Key, &Intent),
        key: &Key,
        entries: &BTreeMap<String, String>,
    ) -> kube::Result<bool> {
        let api = self.secrets_api(key);
        let Some(mut secret) = api.get_opt(&key.name).await? else {
            return self.create_secret((owner, intent), key, entries).await.map(|()| true);
        };
        if secret.annotations().get(MADE_FOR) != Some(&intent.mark.key) {
            return Ok(false);
        }
        let (data, owner_references) = (data(entries), owned_by(owner, intent));
        if secret.data != data || secret.meta().owner_references != owner_references {
            (secret.data, secret.metadata.owner_references) = (data, owner_references);
            api.replace(&key.name, &PostParams::default(), &secret).await?;
        }
        Ok(true)
    }

    pub(super) fn secrets_api(&self, key: &Key) -> Api<Secret> {
        Api::namespaced(self.client.clone(), key.namespace())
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
