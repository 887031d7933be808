//! The backup that is made of a volume before it is deleted. A snapshot would not outlive it.

use super::super::prelude::*;
use super::action::VolumeAction;
use super::spec::VolumeSpec;
use crate::clouds::openstack::cinder::BACKUPS;
use crate::clouds::openstack::copy_name;

const WITHOUT_A_COPY: &str =
    "Nothing is lost meanwhile. To go on without a copy, set backupBeforeDestroy to false";

pub fn step(spec: &VolumeSpec, volume: &Observed) -> Option<Result<Step>> {
    spec.backup_before_destroy.filter(|it| *it)?;
    if volume.state().starts_with("error") {
        let message = format!(
            "Cinder makes no backup of a volume that is {}; have it repaired, or set backupBeforeDestroy to false",
            volume.state()
        );
        return Some(Err(Problem::new(Reason::NotPossible, message)));
    }
    let name = copy_name(volume.text("name"));
    let effect = Effect::Copies(format!("the backup {name}"));
    let step = VolumeAction::Backup { name }.step();
    Some(Ok(Step { effect, if_ignored: Some(WITHOUT_A_COPY), ..step }))
}

pub async fn trace(cloud: &OpenStack, call: &Call) -> Result<Option<Grade>> {
    let Ok(VolumeAction::Backup { name }) = VolumeAction::deserialize(&call.change) else { return Ok(None) };
    Ok(BACKUPS.having(cloud, &[("name", &name)]).await?.first().map(|it| grade_by(true, &it.health())))
}
