//! The envelope around every kind's `forProvider`. Doc comments become `kubectl explain` text.

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Key, blank, rules};
use crate::guard::{Confirmation, OnDeletion, Policy};

/// What should exist in the cloud, and what settle may do about it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec<P> {
    /// The credentials to use.
    #[serde(default)]
    #[expect(dead_code, reason = "it is here for the schema; Object::config_ref holds the value")]
    provider_config_ref: ConfigRef,
    /// What deleting this object does. Delete deletes the resource, Orphan leaves it in the cloud, and
    /// Approve deletes it once the token that status prints has been given.
    #[serde(default)]
    deletion_policy: DeletionPolicy,
    /// What settle may do in the cloud: "*", or Observe with any of Create, Update and Delete.
    #[serde(default = "everything")]
    #[schemars(length(min = 1, max = 5), extend("x-kubernetes-validations" = [{
        "rule": "'*' in self || 'Observe' in self",
        "message": "settle cannot act on what it may not read; add Observe",
    }]))]
    management_policies: Vec<ManagementPolicy>,
    /// Approve holds an edit that loses data until the token that status prints has been given. Auto
    /// carries it out at once, provided that deletionPolicy is Delete.
    #[serde(default)]
    replace_policy: ReplacePolicy,
    /// A token, as in the annotation settle.dev/approve. Unlike that it raises the generation, so Helm and Flux wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub approve: Option<String>,
    /// Fields of forProvider that are set on create and on edit only, such as powerState or metadata.KEY.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 320)))]
    ignore_drift: Vec<String>,
    /// The other namespaces whose objects may refer to this one. Absent means none, and {} means all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "super::sharing::selector_schema")]
    pub(super) share_with: Option<LabelSelector>,
    /// A Secret in this namespace for settle to create and fill with the resource's connection details.
    #[serde(default)]
    pub write_connection_secret_to_ref: Option<NameRef>,
    pub for_provider: P,
}

impl<P> Spec<P> {
    pub fn policy(&self) -> Policy {
        let allows =
            |policy| self.management_policies.iter().any(|it| [policy, ManagementPolicy::All].contains(it));
        Policy {
            may_create: allows(ManagementPolicy::Create),
            may_update: allows(ManagementPolicy::Update),
            may_delete: allows(ManagementPolicy::Delete),
            on_deletion: match self.deletion_policy {
                DeletionPolicy::Delete => OnDeletion::Delete,
                DeletionPolicy::Orphan => OnDeletion::Orphan,
                DeletionPolicy::Approve => OnDeletion::Approve,
            },
            edits_may_destroy: self.replace_policy == ReplacePolicy::Auto,
            ignore_drift: self.ignore_drift.clone(),
        }
    }
}

fn everything() -> Vec<ManagementPolicy> {
    vec![ManagementPolicy::All]
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
enum DeletionPolicy {
    #[default]
    Delete,
    Orphan,
    Approve,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
enum ManagementPolicy {
    #[serde(rename = "*")]
    All,
    Observe,
    Create,
    Update,
    Delete,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
enum ReplacePolicy {
    #[default]
    Approve,
    Auto,
}

/// What Kubernetes allows as the name of a Secret or a custom object.
pub(super) const OBJECT_NAME: &str = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$";

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct ConfigRef {
    /// A ProviderConfig in this namespace, or a ClusterProviderConfig.
    pub kind: ConfigKind,
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: String,
}

impl Default for ConfigRef {
    fn default() -> Self {
        Self { kind: ConfigKind::ProviderConfig, name: "default".to_owned() }
    }
}

impl ConfigRef {
    /// The config that this means for an object in `namespace`.
    pub fn key(&self, group: &'static str, namespace: &str) -> Key {
        let namespace = (self.kind == ConfigKind::ProviderConfig).then(|| namespace.to_owned());
        Key { group, kind: self.kind.name(), namespace, name: self.name.clone() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum ConfigKind {
    ProviderConfig,
    ClusterProviderConfig,
}

impl ConfigKind {
    pub const ALL: [Self; 2] = [Self::ProviderConfig, Self::ClusterProviderConfig];

    pub fn name(self) -> &'static str {
        match self {
            Self::ProviderConfig => "ProviderConfig",
            Self::ClusterProviderConfig => "ClusterProviderConfig",
        }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct NameRef {
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: String,
}

/// One key of a Secret in the same namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct SecretKeyRef {
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: String,
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

/// How a change that the cloud holds open is confirmed.
#[serde_with::apply(
    Option => #[serde(default, deserialize_with = "blank::as_none", skip_serializing_if = "Option::is_none")],
)]
#[derive(Clone, Debug, Default, Deserialize, Serialize, KubeSchema)]
pub struct ConfirmationSpec {
    /// Auto, the default, confirms after soak. External never confirms, and leaves that to the cloud or a person.
    pub confirm: Option<Confirmer>,
    /// How long Auto waits before it confirms, such as 10m or 1h30m. Until then, changing the spec back reverts.
    #[schemars(with = "Option<String>", length(max = 32))]
    #[x_kube(validation = rules::duration())]
    pub soak: Option<SignedDuration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum Confirmer {
    Auto,
    External,
}

impl ConfirmationSpec {
    pub fn confirmation(&self) -> Confirmation {
        match self.confirm {
            Some(Confirmer::External) => Confirmation::External,
            Some(Confirmer::Auto) | None => Confirmation::After(self.soak.unwrap_or_default()),
        }
    }
}
