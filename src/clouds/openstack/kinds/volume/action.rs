//! The calls that only a volume has.

use super::super::prelude::*;
use super::spec::{RetypePolicy, VolumeSpec};
use crate::clouds::openstack::cinder::{BACKUPS, CAUSE, IS_RESTORED, SLOW, VOLUMES, holders, until_detached};

/// From here on an attached volume can grow.
const ONLINE_EXTEND: u16 = 42;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
pub enum VolumeAction {
    Extend { size: u32, attached: bool },
    Retype { volume_type: String, policy: RetypePolicy },
    Backup { name: String },
    // Moves the mark of a restored volume into its metadata.
    Remark,
}

impl VolumeAction {
    pub fn step(&self) -> Step {
        let (verb, impact, windows) = match self {
            Self::Extend { attached: false, .. } => ("Extend", Impact::InPlace, VOLUMES.change),
            // With a verb of its own, what failed attached does not count against the try after a detach.
            Self::Extend { attached: true, .. } => ("ExtendAttached", Impact::InPlace, VOLUMES.change),
            Self::Retype { policy: RetypePolicy::Never, .. } => ("Retype", Impact::InPlace, SLOW),
            Self::Retype { policy: RetypePolicy::OnDemand, .. } => ("Retype", Impact::Disruptive, SLOW),
            Self::Backup { .. } => ("Backup", Impact::Disruptive, SLOW),
            Self::Remark => ("Mark", Impact::InPlace, VOLUMES.change),
        };
        Step::new(verb, impact, windows, self)
    }

    pub fn fix(&self) -> Fix {
        self.step().into()
    }
}

impl Action for VolumeAction {
    fn request(&self, volume: &Observed, desired: Option<&Desired>) -> Option<Request> {
        let action =
            |name: &str, body: Value| volume.call(Method::POST, &["action"]).body(json!({name: body}));
        Some(match self {
            Self::Extend { size, attached } => action("os-extend", json!({"new_size": size}))
                .up_to(if *attached { ONLINE_EXTEND } else { 0 }),
            Self::Retype { volume_type, policy } => {
                action("os-retype", json!({"new_type": volume_type, "migration_policy": policy}))
            }
            Self::Backup { name } => {
                let backup = json!({"volume_id": volume.id, "name": name, "force": true});
                BACKUPS.call(Method::POST, &[]).body(json!({"backup": backup}))
            }
            Self::Remark => {
                let (desired, mut metadata) =
                    (desired?, without_nulls(volume.attributes["metadata"].clone()));
                metadata.extend(without_nulls(desired.value("metadata").clone()));
                metadata.insert(OWNER_KEY.to_owned(), desired.mark.to_string().into());
                let description = text(desired.value("description"));
                volume.update(without_nulls(json!({"description": description, "metadata": metadata})))
            }
        })
    }

    fn grade(&self, volume: &Observed) -> Grade {
        match self {
            Self::Extend { .. } if volume.state() == "error_extending" => Grade::Failed(
                volume.get(CAUSE).unwrap_or_else(|| "the volume is in error_extending".to_owned()),
            ),
            // A backend may round up.
            Self::Extend { size, .. } => grade_by(volume.get("size") >= Some(*size), &volume.health()),
            Self::Retype { volume_type, .. } => {
                grade_by(volume.text("volume_type") == volume_type, &volume.health())
            }
            // Only the backup shows that.
            Self::Backup { .. } => Grade::NoTrace,
            Self::Remark => grade_by(volume.attributes[IS_RESTORED] != true, &volume.health()),
        }
    }
}

/// What it takes to give the volume the spec's size, if it has another.
pub async fn resize(links: &Links<'_, '_>, spec: &VolumeSpec, volume: &Observed) -> Result<Fix> {
    let (size, has) = (spec.size, volume.get::<u32>("size").unwrap_or(u32::MAX));
    let wait = |message: String| Fix::Await(Problem::new(Reason::InUse, message));
    let once_detached = |why: &str, other_way: &str| {
        let server = holders(volume).pop().unwrap_or_default();
        let obstacle = format!("{why}, so it grows once it is detached from server {server}");
        let remedy = format!("unmount it and delete its VolumeAttach until it has grown, or {other_way}");
        Fix::Await(until_detached(links.resolver, (&server, &volume.id), &obstacle, &remedy))
    };
    Ok(match volume.state() {
        _ if size <= has => Fix::Impossible(format!(
            "a volume cannot shrink; set size to {has}. For a smaller one, add a second Volume and copy the data"
        )),
        "available" => VolumeAction::Extend { size, attached: false }.fix(),
        "in-use" if spec.enable_online_resize == Some(false) => {
            once_detached("enableOnlineResize is false", "remove enableOnlineResize")
        }
        "in-use" if links.cloud.microversion(&CINDER).await? < ONLINE_EXTEND => {
            once_detached("this cloud cannot extend an attached volume", &format!("set size back to {has}"))
        }
        "in-use" => VolumeAction::Extend { size, attached: true }.fix(),
        "reserved" => wait(
            "it cannot grow while it is reserved for a server; if that is shelved, unshelve it".to_owned(),
        ),
        status => wait(format!("it cannot grow while it is {status}")),
    })
}
