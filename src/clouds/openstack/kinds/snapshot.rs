//! Snapshot: a volume's contents at one moment. It lives beside the volume, which cannot go before it.

use super::prelude::*;
use crate::clouds::openstack::cinder::{SNAPSHOTS, VOLUMES};

pub struct Snapshot;

/// The snapshot as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = rules::id_or_ref("volumeId"))]
pub struct SnapshotSpec {
    /// The snapshot's name. Defaults to the object's.
    #[schemars(length(max = 255))]
    name: Option<String>,
    /// Free text shown with the snapshot.
    #[schemars(length(max = 255))]
    description: Option<String>,
    /// The volume to take it of, attached or not. Changing it replaces the snapshot.
    #[schemars(length(max = 36))]
    volume_id: Option<String>,
    /// A Volume, in place of volumeId.
    volume_id_ref: Option<ObjectRef>,
    /// Metadata keys to set. Keys that others have set are left alone.
    #[schemars(extend("maxProperties" = 256, "additionalProperties" = {"type": "string", "maxLength": 255}))]
    #[x_kube(validation = rules::leaves_the_mark_alone())]
    metadata: Option<Entries>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotObservation {
    name: Option<String>,
    volume_id: Option<String>,
    /// In GiB.
    size: Option<u32>,
    /// The moment that it shows, in UTC.
    created_at: Option<String>,
}

impl RestKind for Snapshot {
    const COLLECTION: &Collection = SNAPSHOTS;
    const KIND: Info = Info {
        columns: &[("SIZE", "size"), ("TAKEN", "createdAt")],
        ..SNAPSHOTS.info(
            "A snapshot of a volume in OpenStack Cinder.",
            Some("what the volume held when it was taken"),
        )
    };
    const FIELDS: &[Field] = &[
        NAME.mended(Mending::UpdateTogether).spelled(|name| name.trim().to_owned()),
        DESCRIPTION.mended(Mending::UpdateTogether),
        Field::new("metadata", Mending::Metadata(&[])),
        Field::new("volumeId", Replace).lives_in(VOLUMES, By::UncheckedId),
    ];

    type Spec = SnapshotSpec;
    type Details = SnapshotObservation;
    type Action = NoAction;

    async fn adjust(
        desired: &mut Desired,
        _: &SnapshotSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        // Without it, Cinder refuses an attached volume.
        desired.also_at_create.insert("force".to_owned(), true.into());
        match observed {
            None => {
                links.cloud.require_in_cinder("volume", text(desired.value("volumeId")), "volumeId").await
            }
            Some(_) => Ok(()),
        }
    }

    fn observe(snapshot: &Observed) -> SnapshotObservation {
        SnapshotObservation {
            name: snapshot.get("name"),
            volume_id: snapshot.get("volume_id"),
            size: snapshot.get("size"),
            created_at: snapshot.get("created_at"),
        }
    }

    async fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<()> {
        for snapshot in import::in_cinder(cloud, survey, SNAPSHOTS).await?.iter() {
            import::add(survey, Self::FIELDS, snapshot, json!({}));
        }
        Some(())
    }
}
