//! What a volume is made from. That matters only to the create, so the source may go afterwards.

use super::super::prelude::*;
use super::spec::VolumeSpec;
use crate::clouds::openstack::cinder::{BACKUPS, SNAPSHOTS, VOLUMES, source_behind};
use crate::clouds::openstack::glance::{IMAGES, require_usable};
use crate::guard;

/// Its name in stamps, and in Cinder's create.
type Source = (&'static str, &'static str);
const IMAGE: Source = ("image", "imageRef");
const SNAPSHOT: Source = ("snapshotId", "snapshot_id");
pub const BACKUP: Source = ("backupId", "backup_id");
const VOLUME: Source = ("sourceVolId", "source_volid");

/// From here on a create takes a backup.
pub const FROM_BACKUP: u16 = 47;

pub async fn add(
    desired: &mut Desired,
    spec: &VolumeSpec,
    observed: Option<&Observed>,
    links: &mut Links<'_, '_>,
) -> Result<()> {
    let Some((source @ (field, member), id)) = resolve(spec, observed, links).await? else { return Ok(()) };
    let fix = match observed.filter(|it| origin(it, source) != Some(&id)) {
        None => None,
        Some(observed) if source == SNAPSHOT && is_snapshot_of(links.cloud, &id, observed).await? => {
            Some(Fix::Impossible(format!(
                "snapshot {id} is of this very volume, and cannot outlast its replacement. Keep the snapshot, and undo \
                 the edit. To restore it, add a second Volume with this snapshotId, and attach that one instead"
            )))
        }
        Some(observed) if observed.id == id => Some(Fix::Impossible(
            "a volume cannot be a clone of itself; undo the edit, and for a copy add a second Volume"
                .to_owned(),
        )),
        Some(_) => Some(Fix::Replace),
    };
    let wanted = guard::Value::text(&id);
    let is_edited =
        !links.resolver.is_first_look() && links.resolver.applied_stamp(field) != Some(&wanted.stamp);
    let is_to_be_copied =
        observed.is_none_or(|it| it.state() == "creating" || (is_edited && fix == Some(Fix::Replace)));
    // A restore point must not go between the old volume's end and the new one's start.
    for (_, of) in
        [(SNAPSHOT, SNAPSHOTS), (BACKUP, BACKUPS)].into_iter().filter(|it| is_to_be_copied && it.0 == source)
    {
        links.resolver.need(of.id(), &id)?;
    }
    if is_to_be_copied && source == BACKUP && links.cloud.microversion(&CINDER).await? < FROM_BACKUP {
        return not_possible(format!(
            "backupId needs Cinder's API 3.{FROM_BACKUP}; restore the backup by hand, and adopt the volume"
        ));
    }
    // What a volume says of its origin can change or go, so only an edit counts.
    desired.add(Target::new(field, wanted), fix.map(|fix| Difference::unreadable(field, fix)));
    desired.also_at_create.insert(member.to_owned(), id.into());
    Ok(())
}

fn origin(volume: &Observed, source: Source) -> Option<&str> {
    let it = &volume.attributes;
    match source {
        IMAGE => it["volume_image_metadata"]["image_id"].as_str(),
        BACKUP => it["metadata"]["src_backup_id"].as_str(),
        (_, member) => it[member].as_str(),
    }
}

async fn resolve(
    spec: &VolumeSpec,
    observed: Option<&Observed>,
    links: &mut Links<'_, '_>,
) -> Result<Option<(Source, String)>> {
    let shown = |source| observed.map(|it| origin(it, source).map(str::to_owned));
    for (source, of, given) in [
        (SNAPSHOT, SNAPSHOTS, (&spec.snapshot_id, &spec.snapshot_id_ref)),
        (BACKUP, BACKUPS, (&spec.backup_id, &spec.backup_id_ref)),
        (VOLUME, VOLUMES, (&spec.source_vol_id, &spec.source_vol_id_ref)),
    ] {
        if let Some(id) = source_behind(links, (of, source.0), given, shown(source)).await? {
            return Ok(Some((source, id)));
        }
    }
    let (cloud, resolver, own) = (links.cloud, &mut *links.resolver, shown(IMAGE).flatten());
    let image = if let Some(name) = &spec.image_name {
        // The name may have come to mean another image since.
        let has_it =
            observed.is_some_and(|it| it.attributes["volume_image_metadata"]["image_name"] == **name);
        let own = own.filter(|_| has_it);
        let lookup = async { if let Some(id) = own { Ok(id) } else { cloud.image_by_name(name).await } };
        resolver.pin("imageName", name, lookup).await?
    } else if let Some(id) = &spec.image_id {
        if observed.is_none() {
            cloud.image_by_id(id, "imageId").await?;
        }
        id.to_lowercase()
    } else if let Some(reference) = &spec.image_id_ref {
        let followed = resolver.source(IMAGES.id(), "imageIdRef", reference);
        let followed = followed.and_then(|it| require_usable(&it, resolver).map(|()| it.id));
        let as_found = own.filter(|_| resolver.is_first_look());
        resolver.pin("imageIdRef", &reference.to_string(), async { as_found.map_or(followed, Ok) }).await?
    } else {
        return Ok(None);
    };
    Ok(Some((IMAGE, image)))
}

async fn is_snapshot_of(cloud: &OpenStack, id: &str, volume: &Observed) -> Result<bool> {
    let snapshot: Option<Value> = cloud.read_by_uuid(CINDER.get(&["snapshots", id]), "snapshot", id).await?;
    Ok(snapshot.is_some_and(|it| it["volume_id"] == *volume.id))
}

/// In GiB, for a create with the attributes `new`. It also checks that the source can be copied now (G12).
pub async fn smallest_size(cloud: &OpenStack, new: &Value) -> Result<Option<u32>> {
    let (noun, id) = match [IMAGE, SNAPSHOT, BACKUP, VOLUME].map(|(_, member)| new[member].as_str()) {
        [Some(id), ..] => return Ok(cloud.active_image(id, "imageId").await?.min_disk),
        [_, Some(id), ..] => ("snapshot", id),
        [.., Some(id), _] => ("backup", id),
        [.., Some(id)] => ("volume", id),
        _ => return Ok(None),
    };
    let source: Option<Value> = cloud.find(CINDER.get(&[&format!("{noun}s"), id]), noun).await?;
    let Some(source) = source else { return Ok(None) };
    let Some(status) = source["status"].as_str().filter(|it| !matches!(*it, "available" | "in-use")) else {
        return Ok(u32::deserialize(&source["size"]).ok());
    };
    let message = format!(
        "{noun} {id} is {}, and Cinder copies it only once it is available",
        cloud.gate.quote(status)
    );
    Err(Problem::new(Reason::CloudBusy, message))
}
