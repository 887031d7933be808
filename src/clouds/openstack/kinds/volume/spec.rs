//! What users write in a Volume, and what they read back.

use crate::clouds::openstack::prelude::*;

/// The volume as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = rules::at_most_one(&[
    "imageId", "imageIdRef", "imageName", "snapshotId", "snapshotIdRef", "backupId", "backupIdRef", "sourceVolId", "sourceVolIdRef",
]))]
pub struct VolumeSpec {
    /// The volume's name. Defaults to the object's.
    #[schemars(length(max = 255))]
    pub name: Option<String>,
    /// Free text shown with the volume.
    #[schemars(length(max = 255))]
    pub description: Option<String>,
    /// The size in GiB. It can grow, and never shrink.
    #[schemars(range(min = 1))]
    pub size: u32,
    /// False lets it grow only while it is detached. By default it also grows attached, where the cloud allows that.
    pub enable_online_resize: Option<bool>,
    /// The type's name or id. Changing it retypes the volume.
    #[schemars(length(max = 255))]
    pub volume_type: Option<String>,
    /// Whether a retype may move the data to another backend. Defaults to never.
    pub volume_retype_policy: Option<RetypePolicy>,
    /// The zone. Changing it replaces the volume.
    #[schemars(length(max = 255))]
    pub availability_zone: Option<String>,
    /// The image to fill it from. Changing what it is made from replaces the volume.
    #[schemars(length(max = 36))]
    pub image_id: Option<String>,
    /// An Image, in place of imageId. Like every source, it is needed only until the volume has been made.
    pub image_id_ref: Option<ObjectRef>,
    /// The image's name, in place of imageId.
    #[schemars(length(max = 255))]
    pub image_name: Option<String>,
    /// The snapshot to make it from.
    #[schemars(length(max = 36))]
    pub snapshot_id: Option<String>,
    /// A Snapshot, in place of snapshotId.
    pub snapshot_id_ref: Option<ObjectRef>,
    /// The backup to restore into it.
    #[schemars(length(max = 36))]
    pub backup_id: Option<String>,
    /// A VolumeBackup, in place of backupId.
    pub backup_id_ref: Option<ObjectRef>,
    /// The volume to clone.
    #[schemars(length(max = 36))]
    pub source_vol_id: Option<String>,
    /// A Volume, in place of sourceVolId.
    pub source_vol_id_ref: Option<ObjectRef>,
    /// Metadata keys to set. Keys that others have set are left alone.
    #[schemars(extend("maxProperties" = 256, "additionalProperties" = {"type": "string", "maxLength": 255}))]
    #[x_kube(validation = rules::leaves_the_mark_alone())]
    pub metadata: Option<Entries>,
    /// Hints for Cinder's scheduler; several entries are merged. They count only when the volume is created.
    pub scheduler_hints: Option<Vec<VolumeHints>>,
    /// True has the volume backed up before it is deleted or replaced. The backup stays, and has no object.
    pub backup_before_destroy: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RetypePolicy {
    Never,
    OnDemand,
}

/// Where the volume may be placed.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct VolumeHints {
    /// Ids of volumes whose backends to avoid.
    different_host: Option<Vec<String>>,
    /// Ids of volumes whose backend to share.
    same_host: Option<Vec<String>>,
    /// The id of a server on whose host to put it.
    local_to_instance: Option<String>,
    /// A JsonFilter query.
    query: Option<String>,
    /// Any other hints, passed on as they are.
    additional_properties: Option<Entries>,
}

impl VolumeSpec {
    /// In Cinder's form, with later entries winning.
    pub fn hints(&self) -> Map<String, Value> {
        let members = |hints: &VolumeHints| {
            let named = json!({
                "different_host": hints.different_host,
                "same_host": hints.same_host,
                "local_to_instance": hints.local_to_instance,
                "query": hints.query,
            });
            without_nulls(json!(hints.additional_properties)).into_iter().chain(without_nulls(named))
        };
        let all = self.scheduler_hints.iter().flatten().flat_map(members);
        all.filter(|(_, value)| *value != json!([])).collect()
    }
}

#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VolumeObservation {
    pub name: Option<String>,
    /// In GiB.
    pub size: u32,
    pub volume_type: Option<String>,
    pub availability_zone: Option<String>,
    /// The ids of the servers that it is attached to.
    pub instance_ids: Vec<String>,
}
