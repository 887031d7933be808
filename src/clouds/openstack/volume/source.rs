//! What a volume is made from. That matters only to the create, so the source may go afterwards.

use super::Volume;
use super::seen::Seen;
use super::spec::VolumeSpec;
use crate::clouds::openstack::OpenStack;
use crate::guard::Problem;
use crate::kind::Resolver;

pub struct Source {
    /// Its name in the spec.
    pub field: &'static str,
    /// Its name in Cinder's create.
    pub member: &'static str,
    pub id: String,
    /// Whether the volume says that it was made from this.
    pub is_shown: bool,
}

pub async fn resolve(
    cloud: &OpenStack,
    spec: &VolumeSpec,
    seen: Option<&Seen>,
    resolver: &mut Resolver<'_>,
) -> Result<Option<Source>, Problem> {
    let (image, clone_of) =
        (seen.and_then(|it| it.image("image_id")), seen.and_then(|it| it.source_volid.as_deref()));
    let (field, member, id, shown) = if let Some(name) = &spec.image_name {
        let lookup = async {
            // The name may have come to mean another image since.
            let own = image.filter(|_| seen.and_then(|it| it.image("image_name")) == Some(name));
            if let Some(id) = own { Ok(id.to_owned()) } else { cloud.image_by_name(name).await }
        };
        ("image", "imageRef", resolver.pin("imageName", name, lookup).await?, image)
    } else if let Some(id) = &spec.image_id {
        if seen.is_none() {
            cloud.image_by_id(id, "imageId").await?;
        }
        ("image", "imageRef", id.to_lowercase(), image)
    } else if let Some(id) = &spec.snapshot_id {
        if seen.is_none() {
            cloud.require_in_cinder("snapshot", id, "snapshotId").await?;
        }
        ("snapshotId", "snapshot_id", id.to_lowercase(), seen.and_then(|it| it.snapshot_id.as_deref()))
    } else if let Some(id) = &spec.source_vol_id {
        if seen.is_none() {
            cloud.require_in_cinder("volume", id, "sourceVolId").await?;
        }
        ("sourceVolId", "source_volid", id.to_lowercase(), clone_of)
    } else if let Some(reference) = &spec.source_vol_id_ref {
        let followed = resolver.source::<Volume>("sourceVolIdRef", reference, |spec| spec.source_vol_id_ref);
        let as_found = clone_of.filter(|_| resolver.is_first_look()).map(str::to_owned);
        let lookup = async { as_found.map_or(followed, Ok) };
        (
            "sourceVolId",
            "source_volid",
            resolver.pin("sourceVolIdRef", &reference.name, lookup).await?,
            clone_of,
        )
    } else {
        return Ok(None);
    };
    Ok(Some(Source { field, member, is_shown: shown == Some(&id), id }))
}
