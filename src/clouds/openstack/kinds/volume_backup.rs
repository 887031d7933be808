//! VolumeBackup: a copy of a volume in Cinder's backup store. It outlives the volume.

use super::prelude::*;
use crate::clouds::openstack::cinder::{BACKUPS, SNAPSHOTS, VOLUMES, source_behind};
use crate::guard;

pub struct VolumeBackup;

/// The backup as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = rules::id_or_ref("volumeId"), validation = rules::not_both_id_and_ref("snapshotId"))]
pub struct VolumeBackupSpec {
    /// The backup's name. Defaults to the object's.
    #[schemars(length(max = 255))]
    name: Option<String>,
    /// Free text shown with the backup. settle adds its owner mark.
    #[schemars(length(max = 200))]
    #[x_kube(validation = rules::no_mark_in_text())]
    description: Option<String>,
    /// The volume to copy, attached or not. Changing it replaces the backup.
    #[schemars(length(max = 36))]
    volume_id: Option<String>,
    /// A Volume, in place of volumeId. It is needed only until the backup has been made.
    volume_id_ref: Option<ObjectRef>,
    /// A snapshot of that volume, to copy in its place. Changing it replaces the backup.
    #[schemars(length(max = 36))]
    snapshot_id: Option<String>,
    /// A Snapshot, in place of snapshotId. It is needed only until the backup has been made.
    snapshot_id_ref: Option<ObjectRef>,
    /// True copies only what has changed since the volume's latest backup, which then cannot go before this one.
    /// It counts only when the backup is made, as container and availabilityZone do.
    incremental: Option<bool>,
    /// Where in the backup store it goes.
    #[schemars(length(max = 255))]
    container: Option<String>,
    /// The zone of the backup service. Defaults to the volume's.
    #[schemars(length(max = 255))]
    availability_zone: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VolumeBackupObservation {
    name: Option<String>,
    volume_id: Option<String>,
    /// In GiB.
    size: Option<u32>,
    incremental: Option<bool>,
    /// The moment that it shows, in UTC.
    data_timestamp: Option<String>,
}

impl RestKind for VolumeBackup {
    const COLLECTION: &Collection = BACKUPS;
    const KIND: Info = Info {
        columns: &[("SIZE", "size"), ("TAKEN", "dataTimestamp")],
        ..BACKUPS.info(
            "A backup of a volume in OpenStack Cinder.",
            Some("what the volume held when it was copied"),
        )
    };
    const FIELDS: &[Field] = &[
        NAME.spelled(|name| name.trim().to_owned()),
        DESCRIPTION,
        Field::new("incremental", CreateOnly).not_imported(),
        Field::new("container", CreateOnly).not_imported(),
        Field::new("availabilityZone", CreateOnly).not_imported(),
    ];

    type Spec = VolumeBackupSpec;
    type Details = VolumeBackupObservation;
    type Action = NoAction;

    async fn adjust(
        desired: &mut Desired,
        spec: &VolumeBackupSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        // Without it, Cinder refuses an attached volume.
        desired.also_at_create.insert("force".to_owned(), true.into());
        for (field, member, of, given) in [
            ("volumeId", "volume_id", VOLUMES, (&spec.volume_id, &spec.volume_id_ref)),
            ("snapshotId", "snapshot_id", SNAPSHOTS, (&spec.snapshot_id, &spec.snapshot_id_ref)),
        ] {
            let shown = observed.map(|it| it.get::<String>(member));
            let Some(id) = source_behind(links, (of, field), given, shown.clone()).await? else { continue };
            let shown = shown.map(|it| guard::Value::optional(it.as_deref()));
            desired.compare(field, guard::Value::text(&id), shown, Fix::Replace);
            desired.also_at_create.insert(member.to_owned(), id.into());
        }
        Ok(())
    }

    fn observe(backup: &Observed) -> VolumeBackupObservation {
        VolumeBackupObservation {
            name: backup.get("name"),
            volume_id: backup.get("volume_id"),
            size: backup.get("size"),
            incremental: backup.get("is_incremental"),
            data_timestamp: backup.get("data_timestamp"),
        }
    }

    async fn blockers(cloud: &OpenStack, backup: &Observed) -> Result<Vec<Blocker>> {
        if backup.attributes["has_dependent_backups"] != true {
            return Ok(Vec::new());
        }
        // Cinder does not say which, but each builds on the one before it.
        let all = BACKUPS.having(cloud, &[("volume_id", backup.text("volume_id"))]).await?;
        let later = all.iter().filter(|it| {
            it.attributes["is_incremental"] == true && it.text("created_at") > backup.text("created_at")
        });
        Ok(Vec::from_iter(later.min_by_key(|it| it.text("created_at")).map(|it| it.blocker(cloud))))
    }

    async fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<()> {
        for backup in import::in_cinder(cloud, survey, BACKUPS).await?.iter() {
            import::add(
                survey,
                Self::FIELDS,
                backup,
                json!({"volumeId": VOLUMES.link(backup.text("volume_id"))}),
            );
        }
        Some(())
    }
}
