//! The image that is made of a server before it loses its root disk.

use super::prelude::*;
use crate::clouds::openstack::copy_name;
use crate::clouds::openstack::glance::IMAGES;

const WITHOUT_A_COPY: &str =
    "Nothing is lost meanwhile. To go on without a copy, set snapshotBeforeDestroy to false";

pub fn step(spec: &InstanceSpec, Observed { server, .. }: &Observed) -> Option<Result<Step>> {
    if spec.snapshot_before_destroy != Some(true) || server.launched_at.is_none() || server.is_going() {
        return None;
    }
    let why = match (server.volumes_deleted_with_it().next(), server.status.as_str()) {
        (Some(volume), _) => format!(
            "a snapshot cannot save volume {volume}, which goes with the server; turn its deleteOnTermination off"
        ),
        // All its disks outlive it.
        _ if server.image_id().is_none() => return None,
        (_, status @ ("ERROR" | "RESCUE" | "SHELVED" | "SHELVED_OFFLOADED" | "VERIFY_RESIZE")) => {
            format!("Nova takes no snapshot of a server that is {status}; end that state")
        }
        _ => {
            let name = copy_name(&server.name);
            let (effect, step) =
                (Effect::Copies(format!("the image {name}")), Change::Snapshot { name }.step());
            return Some(Ok(Step { effect, if_ignored: Some(WITHOUT_A_COPY), ..step }));
        }
    };
    Some(Err(Problem::new(Reason::NotPossible, format!("{why}, or set snapshotBeforeDestroy to false"))))
}

/// Nova deletes an image that it could not fill, so a failure shows as no trace.
pub async fn trace(cloud: &OpenStack, call: &Call) -> Result<Option<Grade>> {
    let Ok(Change::Snapshot { name }) = Change::deserialize(&call.change) else { return Ok(None) };
    let (name, session) = (format!("eq:{name}"), cloud.session().await?);
    let images = IMAGES.having(cloud, &[("name", &name), ("owner", &session.project_id)]).await?;
    Ok(images.first().map(|image| match image.state() {
        "active" => Grade::Done,
        "killed" | "deleted" | "pending_delete" => Grade::Failed(format!("image {} has failed", image.id)),
        _ => Grade::Pending,
    }))
}
