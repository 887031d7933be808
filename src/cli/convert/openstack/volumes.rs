//! Volumes, and their attachments to servers.

use super::common::{BLOCK_STORAGE, COMPUTE, REGION};
use crate::cli::convert::prelude::*;

pub const VOLUME: Converter = converter(BLOCK_STORAGE, ("VolumeV3", "Volume"), "volume").with_rules(&[
    Name,
    Observed(&["size"]),
    Number(&["size"]),
    Text(&["description", "volumeType", "availabilityZone"]),
    Choice("volumeRetypePolicy", &["never", "on-demand"]),
    Switch(&["enableOnlineResize"]),
    FilledIn(&["snapshotId", "sourceVolId", "metadata"]),
    Text(&["imageId", "snapshotId"]),
    Link("sourceVolId", "Volume"),
    AtMostOne(&["imageId", "snapshotId", "sourceVolId"]),
    With(metadata),
    List(
        "schedulerHints",
        &[
            Texts(&["differentHost", "sameHost"]),
            Text(&["localToInstance", "query"]),
            Map(&["additionalProperties"]),
        ],
    ),
    REGION,
    Unsupported(&["backupId", "consistencyGroupId", "sourceReplica", "multiattach"]),
]);

pub const ATTACHMENT: Converter = converter(COMPUTE, ("VolumeAttachV2", "VolumeAttach"), "attachment")
    .with_id(IdFormat { translate: attachment_id, has_key: true, ..UUID })
    .with_rules(&[
        Parent("instanceId", "Instance"),
        Parent("volumeId", "Volume"),
        FilledIn(&["device"]),
        Text(&["device", "tag"]),
        Dropped(
            "multiattach",
            Level::Note,
            "dropped; it only chose an API version, and the volume's type decides the rest",
        ),
        Block(
            "vendorOptions",
            &[Dropped(
                "ignoreVolumeConfirmation",
                Level::Warning,
                "dropped; settle always waits until Cinder shows the attachment",
            )],
        ),
        REGION,
    ]);

fn metadata(fields: &mut Fields, source: &Source) {
    let mut metadata = fields.text_map("metadata");
    // Cinder adds these to a volume that is attached, and settle would put them back after a detach.
    for key in ["attached_mode", "readonly"] {
        if source.id().is_some() && metadata.shift_remove(key).is_some() {
            fields.note(&format!("metadata.{key}"), "dropped; it is Cinder's own, and the volume keeps it");
        }
    }
    fields.put("metadata", metadata);
}

/// Terraform's is `SERVER/ATTACHMENT`, and ours `SERVER/VOLUME`. As a rule Nova gives an attachment its volume's id.
fn attachment_id(id: &str, manifest: &Manifest) -> Option<String> {
    let (server, attachment) = id.split_once('/')?;
    let volumes = [
        manifest.text("/status/atProvider/volumeId"),
        manifest.text("/spec/forProvider/volumeId"),
        attachment,
    ];
    let volume = volumes.into_iter().find_map(|id| external_name::uuid(id, manifest))?;
    Some(format!("{}/{volume}", external_name::uuid(server, manifest)?))
}
