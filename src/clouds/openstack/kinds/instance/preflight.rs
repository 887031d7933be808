//! Checks before a create. Nova would refuse most of this itself, but in a replacement that would come after
//! the old server is gone (G8).

use super::prelude::*;
use super::spec::BlockDevice;
use crate::clouds::openstack::cinder::require_detached;

pub async fn note_inputs(
    cloud: &OpenStack,
    desired: &Desired,
    resolver: &Resolver<'_>,
    problems: &mut Problems,
) -> Result<()> {
    let (spec, disks) = (&desired.spec, desired.disks_to_create());
    let lacks_an_image =
        |it: &BlockDevice| it.source_type == SourceType::Image && it.uuid.is_none() && it.uuid_ref.is_none();
    if !spec.names_an_image()
        && (!disks.iter().any(Disk::boots) || spec.block_device.iter().flatten().any(lacks_an_image))
    {
        let message = "there is nothing to boot from; set imageName or imageId, or a blockDevice with a uuid";
        problems.note(Err::<(), _>(invalid_spec(message)))?;
    }
    problems.note(desired.user_data.as_ref().map_err(Problem::clone))?;
    for disk in &desired.disks {
        problems.note(require_disk(cloud, disk).await)?;
        if let Some(name) = &disk.volume_type {
            problems.note(cloud.volume_type(name, "blockDevice").await)?;
        }
        // A first create is left to Nova. What is in its way may be the very server to adopt, which the guard tells.
        if let Some((volume, old)) = disk.given_volume().zip(resolver.own_id()) {
            problems.note(require_detached(cloud, volume, &[old], resolver).await)?;
        }
    }
    for group in spec.scheduler_hints.iter().flatten().filter_map(|hints| hints.group.as_ref()) {
        problems.note(cloud.require_server_group(group).await)?;
    }
    if let Some(zone) = spec.zone() {
        problems.note(cloud.require_zone(zone).await)?;
    }
    Ok(())
}

async fn require_disk(cloud: &OpenStack, disk: &Disk) -> Result<()> {
    let smallest = match (disk.source_type, &disk.uuid) {
        (SourceType::Image, Some(id)) => {
            cloud.image_by_id(id, "blockDevice").await?.min_disk.unwrap_or(0).max(1)
        }
        (SourceType::Volume, Some(id)) => {
            cloud.require_in_cinder("volume", id, "blockDevice").await.map(|()| 0)?
        }
        (SourceType::Snapshot, Some(id)) => {
            cloud.require_in_cinder("snapshot", id, "blockDevice").await.map(|()| 0)?
        }
        // Its object is being waited for.
        (SourceType::Volume | SourceType::Snapshot, None) => 0,
        _ => 1,
    };
    if disk.is_a_volume() && disk.volume_size.unwrap_or(0) < smallest {
        let message =
            format!("a new volume in spec.forProvider.blockDevice needs a volumeSize of at least {smallest}");
        return Err(invalid_spec(message));
    }
    Ok(())
}
