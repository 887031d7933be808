//! What users write in a ProjectQuota. Each limit has the service's own name, in camel case.

use std::collections::BTreeMap;

use crate::clouds::openstack::prelude::*;

/// The project's limits. Only those that are named are set, and -1 means unlimited.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = rules::id_or_ref("projectId"))]
pub struct ProjectQuotaSpec {
    /// The project. Changing it resets the old one's quota.
    #[schemars(length(max = 64))]
    pub project_id: Option<String>,
    /// A Project of this namespace, in place of projectId.
    #[x_kube(validation = rules::same_namespace())]
    pub project_id_ref: Option<ObjectRef>,
    /// Nova's limits.
    compute: Option<ComputeLimits>,
    /// Neutron's limits.
    network: Option<NetworkLimits>,
    /// Cinder's limits.
    volume: Option<VolumeLimits>,
}

#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComputeLimits {
    /// Servers.
    #[schemars(range(min = -1))]
    instances: Option<i32>,
    /// Virtual CPUs.
    #[schemars(range(min = -1))]
    cores: Option<i32>,
    /// Memory, in MiB.
    #[schemars(range(min = -1))]
    ram: Option<i32>,
    /// Key pairs of each user.
    #[schemars(range(min = -1))]
    key_pairs: Option<i32>,
    /// Server groups.
    #[schemars(range(min = -1))]
    server_groups: Option<i32>,
    /// Servers in each group.
    #[schemars(range(min = -1))]
    server_group_members: Option<i32>,
    /// Metadata keys on each server.
    #[schemars(range(min = -1))]
    metadata_items: Option<i32>,
}

#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct NetworkLimits {
    /// Networks.
    #[schemars(range(min = -1))]
    network: Option<i32>,
    /// Subnets.
    #[schemars(range(min = -1))]
    subnet: Option<i32>,
    /// Ports.
    #[schemars(range(min = -1))]
    port: Option<i32>,
    /// Routers.
    #[schemars(range(min = -1))]
    router: Option<i32>,
    /// Floating IPs.
    #[schemars(range(min = -1))]
    floatingip: Option<i32>,
    /// Security groups.
    #[schemars(range(min = -1))]
    security_group: Option<i32>,
    /// Rules, in all security groups together.
    #[schemars(range(min = -1))]
    security_group_rule: Option<i32>,
    /// Subnet pools.
    #[schemars(range(min = -1))]
    subnetpool: Option<i32>,
    /// RBAC policies.
    #[schemars(range(min = -1))]
    rbac_policy: Option<i32>,
    /// Trunks.
    #[schemars(range(min = -1))]
    trunk: Option<i32>,
}

#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct VolumeLimits {
    /// Volumes.
    #[schemars(range(min = -1))]
    volumes: Option<i32>,
    /// GiB, in all volumes and snapshots together.
    #[schemars(range(min = -1))]
    gigabytes: Option<i32>,
    /// GiB in each volume.
    #[schemars(range(min = -1))]
    per_volume_gigabytes: Option<i32>,
    /// Snapshots.
    #[schemars(range(min = -1))]
    snapshots: Option<i32>,
    /// Backups.
    #[schemars(range(min = -1))]
    backups: Option<i32>,
    /// GiB, in all backups together.
    #[schemars(range(min = -1))]
    backup_gigabytes: Option<i32>,
    /// Volume groups.
    #[schemars(range(min = -1))]
    groups: Option<i32>,
    /// Limits for one volume type, by keys such as volumes_ssd, gigabytes_ssd and snapshots_ssd.
    #[schemars(extend("maxProperties" = 256, "additionalProperties" = {"type": "integer", "format": "int32", "minimum": -1}))]
    #[x_kube(validation = Rule::new("self.all(key, key.matches('^(volumes|gigabytes|snapshots)_.'))")
        .message("a key is volumes_, gigabytes_ or snapshots_, and then the name of a volume type"))]
    volume_type_quota: Option<BTreeMap<String, i32>>,
}
