//! Volume: a disk in Cinder. A VolumeAttach, or an Instance's blockDevice, owns where it is attached.

mod action;
mod backup;
mod source;
mod spec;

use std::collections::HashSet;

use super::VolumeType;
use super::prelude::*;
use crate::clouds::openstack::cinder::{CAUSE, IS_RESTORED, SNAPSHOTS, VOLUMES, holders};
use crate::clouds::openstack::lookup::{Named, not_on_offer};
use crate::clouds::openstack::nova::{Compute, SERVERS, disks, has_block_devices, is_of_kubernetes};
use crate::guard;
use action::VolumeAction;
use spec::{RetypePolicy, VolumeObservation, VolumeSpec};

/// From here on Cinder's messages, the only place where it gives a cause, can be filtered.
const FILTERED_MESSAGES: u16 = 5;
/// In a create, it stands beside the volume.
const HINTS: &str = "OS-SCH-HNT:scheduler_hints";

pub struct Volume;

impl RestKind for Volume {
    const COLLECTION: &Collection = VOLUMES;
    const KIND: Info = Info {
        columns: &[("SIZE", "size")],
        ..VOLUMES.info("A volume in OpenStack Cinder.", Some("all that is on it"))
    };
    const FIELDS: &[Field] = &[
        NAME.mended(Mending::UpdateTogether).spelled(|name| name.trim().to_owned()),
        DESCRIPTION.mended(Mending::UpdateTogether),
        Field::new("metadata", Mending::Metadata(&["readonly", "attached_mode"])),
        // `adjust` puts actions in the place of these two updates.
        Field::new("size", IN_PLACE),
        Field::new("volumeType", IN_PLACE),
        Field::new("availabilityZone", Replace),
    ];

    type Spec = VolumeSpec;
    type Details = VolumeObservation;
    type Action = VolumeAction;

    async fn adjust(
        desired: &mut Desired,
        spec: &VolumeSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        let mut problems = Problems::default();
        if let Some(asked) = &spec.volume_type
            && let Some(volume_type) = problems.note(type_name(asked, observed, links).await)?
        {
            let policy = spec.volume_retype_policy.unwrap_or(RetypePolicy::Never);
            desired.set("volumeType", &volume_type);
            desired.fix("volumeType", VolumeAction::Retype { volume_type, policy }.fix());
        }
        if let Some(observed) = observed {
            desired.fix("size", action::resize(links, spec, observed).await?);
        }
        desired
            .also_at_create
            .extend(Some(spec.hints()).filter(|it| !it.is_empty()).map(|it| (HINTS.to_owned(), it.into())));
        problems.note(source::add(desired, spec, observed, links).await)?;
        if observed.is_some_and(|it| it.attributes[IS_RESTORED] == true) {
            // That one call also sets these, and a description of its own would lose the mark.
            ["description", "metadata"].into_iter().for_each(|field| desired.mend(field, CreateOnly));
            let (now, wanted) = (guard::Value::text("the backup's"), guard::Value::text("the volume's own"));
            desired.compare("restoredMetadata", wanted, Some(now), VolumeAction::Remark.fix());
        }
        problems.into_result()
    }

    fn observe(observed: &Observed) -> VolumeObservation {
        VolumeObservation {
            name: observed.attributes["name"].as_str().map(str::to_owned),
            size: observed.get("size").unwrap_or_default(),
            volume_type: observed.get("volume_type"),
            availability_zone: observed.get("availability_zone"),
            instance_ids: holders(observed),
        }
    }

    async fn blockers(cloud: &OpenStack, observed: &Observed) -> Result<Vec<Blocker>> {
        let request = CINDER.get(&["snapshots"]).query("volume_id", &observed.id);
        let snapshots = cloud.list(request, "snapshots", Named::read_leniently).await?;
        let attached = |id: String| SERVERS.blocker(&id, format!("an attachment to server {id}"));
        let words =
            |it: &Named| format!("the snapshot {}, a restore point", cloud.id_and_name(&it.id, it.name()));
        let snapshots = snapshots.iter().map(|it| SNAPSHOTS.blocker(&it.id, words(it)));
        Ok(holders(observed).into_iter().map(attached).chain(snapshots).collect())
    }

    async fn check_new(cloud: &OpenStack, new: &Value, old: &Observed) -> Result<()> {
        let size = u32::deserialize(&new["size"]).unwrap_or_default();
        if let Some(size) = source::smallest_size(cloud, new).await?.filter(|smallest| *smallest > size) {
            return not_possible(format!("what it is made from needs {size} GiB; raise size to that"));
        }
        if let Some(zone) = new["availability_zone"].as_str() {
            let zones: Option<Vec<Value>> =
                cloud.find(CINDER.get(&["os-availability-zone"]), "availabilityZoneInfo").await?;
            if let Some(zones) = zones.filter(|zones| zones.iter().all(|it| it["zoneName"] != zone)) {
                let names = zones.iter().map(|it| text(&it["zoneName"]));
                return Err(not_on_offer("zone for volumes", zone, "availabilityZone", names));
            }
        }
        let growth = size.saturating_sub(old.get("size").unwrap_or_default());
        cloud
            .require_quota(&CINDER, &[("GiB", "maxTotalVolumeGigabytes", "totalGigabytesUsed", growth)])
            .await
    }

    fn copy(spec: &VolumeSpec, observed: &Observed) -> Option<Result<Step>> {
        backup::step(spec, observed)
    }

    async fn trace(cloud: &OpenStack, call: &Call) -> Result<Option<Grade>> {
        backup::trace(cloud, call).await
    }

    async fn read(cloud: &OpenStack, id: &str) -> Result<Option<Observed>> {
        let mut observed = VOLUMES.read(cloud, id).await?;
        if let Some(observed) = observed.as_mut().filter(|it| it.state().starts_with("error")) {
            observed.attributes[CAUSE] = latest_message(cloud, id).await.into();
        }
        Ok(observed)
    }

    fn create(mut members: Members, mark: &Mark) -> Request {
        let hints = members.shift_remove(HINTS);
        let mut request = match members.contains_key(source::BACKUP.1) {
            true => {
                members.insert(
                    "description".to_owned(),
                    Description::default().with_mark(Some(mark.clone())).whole().into(),
                );
                VOLUMES.post(members, mark).up_to(source::FROM_BACKUP)
            }
            false => VOLUMES.post(members, mark),
        };
        if let Some((body, hints)) = request.body.as_mut().zip(hints) {
            body[HINTS] = hints;
        }
        request
    }

    async fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<()> {
        let (compute, mut of_servers) = (Compute::read(cloud, survey).await?, HashSet::new());
        for server in compute.servers() {
            let goes_along = compute.boot_disk(server).filter(|disk| disk["delete_on_termination"] == true);
            let are_its_own = has_block_devices(survey, server);
            of_servers.extend(
                disks(server).filter(|_| are_its_own).chain(goes_along).map(|disk| text(&disk["id"])),
            );
        }
        for (id, volume) in compute.volumes.iter().filter(|(_, it)| it.state() != "deleting") {
            if is_of_kubernetes(&volume.attributes) {
                survey
                    .remark(format!("volume {id} is left out, since Kubernetes's Cinder driver manages it"));
            } else if !of_servers.contains(&**id) || volume.mark.is_some() {
                import::add(survey, Self::FIELDS, volume, json!({}));
            }
        }
        Some(())
    }
}

/// Cinder shows a volume's type by name, and an administrator may change that. So it is the id that is pinned.
async fn type_name(asked: &str, observed: Option<&Observed>, links: &mut Links<'_, '_>) -> Result<String> {
    let (cloud, has_it) = (links.cloud, observed.is_some_and(|it| it.text("volume_type") == asked));
    if !has_it && links.resolver.pinned("volumeType", asked).is_none() {
        Links::await_whole(links.resolver, VolumeType::COLLECTION, asked)?;
    }
    let lookup = async {
        match cloud.volume_type(asked, "volumeType").await {
            Err(hidden) if has_it && hidden.reason == Reason::NameNotFound => Ok(asked.to_owned()),
            outcome => outcome,
        }
    };
    let id = links.resolver.pin("volumeType", asked, lookup).await?;
    let types = if has_it { Vec::new() } else { cloud.volume_types().await? };
    Ok(types.iter().find(|it| it.id == id).map_or(asked, Named::name).to_owned())
}

/// It only adds to a message, so any trouble in getting it is ignored.
async fn latest_message(cloud: &OpenStack, id: &str) -> Option<String> {
    let request =
        CINDER.get(&["messages"]).query("resource_uuid", id).query("limit", "1").up_to(FILTERED_MESSAGES);
    let messages: Vec<Value> = cloud.find(request, "messages").await.ok()??;
    messages.first()?["user_message"].as_str().map(|text| cloud.gate.quote(text))
}
