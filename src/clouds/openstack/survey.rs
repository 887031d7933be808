//! What a project holds in Nova and Cinder, as specs.

use serde_json::{Value, json};

use super::endpoints::Service::{Cinder, Nova};
use super::neutron::survey::{self as neutron, Interface};
use super::*;
use crate::kind::survey::*;
use crate::kind::{At, Entries, InAccount, Kind};

pub async fn take(cloud: &OpenStack, survey: &mut Survey<'_>) {
    let has_servers =
        survey.wants::<Instance>() || survey.wants::<VolumeAttach>() || survey.wants::<FloatingIP>();
    let interfaces = neutron::take(cloud, survey).await;
    let whole = |entry: Value| Ok(Some(entry));
    if survey.wants::<KeyPair>() || has_servers {
        let keys = survey.read("key pairs", cloud.list(Nova.get(&["os-keypairs"]), "keypairs", whole)).await;
        keys.iter().for_each(|entry| key_pair(survey, &entry["keypair"]));
    }
    let mut groups = Vec::new();
    if survey.wants::<ServerGroup>() || has_servers {
        let listed = survey
            .read("server groups", ServerGroup::list(&At { cloud, place: &InAccount {}, secret: None }))
            .await;
        groups = listed.iter().map(|group| json!(group)).collect();
        groups.iter().for_each(|group| server_group(survey, group));
    }
    let mut servers = Vec::new();
    if has_servers || survey.wants::<Volume>() {
        servers =
            survey.read("servers", cloud.list(Nova.get(&["servers", "detail"]), "servers", whole)).await;
        servers.retain(|server| !text(&server["status"]).ends_with("DELETED"));
    }
    let mut volumes = Vec::new();
    // A cloud need not have Cinder.
    if !servers.is_empty() || survey.wants::<Volume>() {
        let has_cinder = cloud.session().await.is_ok_and(|session| session.endpoints.url(Cinder).is_ok());
        if has_cinder {
            volumes = survey
                .read("volumes", cloud.list(Cinder.get(&["volumes", "detail"]), "volumes", whole))
                .await;
        }
    }
    let boot_disks = Vec::from_iter(servers.iter().map(|server| boot_disk(server, &volumes)));
    let goes_with_its_server =
        |id: &str| boot_disks.iter().flatten().any(|disk| disk.id == id && disk.goes_along);
    for it in volumes.iter().filter(|it| it["status"] != "deleting" && !goes_with_its_server(text(&it["id"])))
    {
        volume(survey, it);
    }
    for (it, boot_disk) in servers.iter().zip(&boot_disks) {
        let flavor_name = cloud.flavor_name(text(&it["flavor"]["id"])).await;
        let own = interfaces.get(text(&it["id"])).map_or(&[][..], Vec::as_slice);
        server(survey, it, flavor_name, own, &groups, boot_disk.as_ref());
        attachments(survey, it, &volumes, boot_disk.as_ref());
    }
}

fn key_pair(survey: &mut Survey<'_>, key: &Value) {
    let (name, public_key) = (text(&key["name"]), text(&key["public_key"]).trim());
    if !["ssh-", "ecdsa-", "sk-"].iter().any(|start| public_key.starts_with(start)) {
        return survey.remark(format!("key pair {name} is left out, since it is no SSH key"));
    }
    survey.add::<KeyPair>(name, name, json!({"name": name, "publicKey": public_key}));
}

fn server_group(survey: &mut Survey<'_>, group: &Value) {
    let policy = group["policy"].as_str().or(group["policies"][0].as_str());
    let rules = json!({"maxServerPerHost": group["rules"]["max_server_per_host"].as_u64()});
    let spec = json!({"name": group["name"], "policies": [policy], "rules": rules});
    survey.add::<ServerGroup>(text(&group["id"]), text(&group["name"]), spec);
}

fn metadata_of(resource: &Value) -> Entries {
    serde_json::from_value(resource["metadata"].clone()).unwrap_or_default()
}

fn volume(survey: &mut Survey<'_>, volume: &Value) {
    let metadata = metadata_of(volume);
    let spec = json!({
        "name": volume["name"],
        "description": volume["description"],
        "size": volume["size"],
        "volumeType": volume["volume_type"],
        "availabilityZone": volume["availability_zone"],
        "metadata": users_own(&metadata, |key| matches!(key, "attached_mode" | "readonly")),
    });
    survey.add::<Volume>(text(&volume["id"]), text(&volume["name"]), spec).marked_in(&metadata);
}

struct BootDisk<'a> {
    id: &'a str,
    /// It is deleted with its server, so it is part of that, and no Volume.
    goes_along: bool,
}

fn attached(server: &Value) -> impl Iterator<Item = &Value> {
    items(&server["os-extended-volumes:volumes_attached"])
}

/// A member is not told which volume boots, but that one is the first device.
fn boot_disk<'a>(server: &'a Value, volumes: &[Value]) -> Option<BootDisk<'a>> {
    let device = |disk: &&Value| {
        let attachments =
            volumes.iter().filter(|it| it["id"] == disk["id"]).flat_map(|it| items(&it["attachments"]));
        let name =
            attachments.filter(|it| it["server_id"] == server["id"]).find_map(|it| it["device"].as_str());
        (name.map_or(usize::MAX, str::len), name.map(str::to_owned))
    };
    let disk = attached(server).filter(|_| server["image"]["id"].is_null()).min_by_key(device)?;
    Some(BootDisk { id: text(&disk["id"]), goes_along: disk["delete_on_termination"] == true })
}

fn server(
    survey: &mut Survey<'_>,
    server: &Value,
    flavor_name: Option<String>,
    interfaces: &[Interface],
    groups: &[Value],
    boot_disk: Option<&BootDisk>,
) {
    let disk = |disk: &BootDisk| {
        let (uuid, goes_along) = (link::<Volume>(disk.id), disk.goes_along.then_some(true));
        json!([{"sourceType": "volume", "uuid": uuid, "bootIndex": 0, "deleteOnTermination": goes_along}])
    };
    let group = groups.iter().find(|group| items(&group["members"]).any(|id| *id == server["id"]));
    // One list serves all its interfaces, so where they differ, it is left to them.
    let mut lists = interfaces.iter().filter_map(|interface| interface.groups.as_ref());
    let security_groups = lists.next().filter(|first| lists.all(|other| other == *first));
    let metadata = metadata_of(server);
    let spec = json!({
        "name": server["name"],
        "description": server["description"],
        "flavorId": flavor_name.is_none().then_some(&server["flavor"]["id"]),
        "flavorName": flavor_name,
        "imageId": server["image"]["id"],
        "blockDevice": boot_disk.map(disk),
        "network": exactly(interfaces.iter().map(|interface| interface.entry.clone())),
        "securityGroups": security_groups,
        "keyPair": link::<KeyPair>(text(&server["key_name"])),
        "configDrive": (server["config_drive"] == true || server["config_drive"] == "True").then_some(true),
        "availabilityZone": server["OS-EXT-AZ:availability_zone"],
        "schedulerHints": group.map(|group| [json!({"group": link::<ServerGroup>(text(&group["id"]))})]),
        "metadata": users_own(&metadata, |key| key == "settle-image"),
        "tags": server["tags"],
    });
    survey.add::<Instance>(text(&server["id"]), text(&server["name"]), spec).marked_in(&metadata);
}

fn attachments(survey: &mut Survey<'_>, server: &Value, volumes: &[Value], boot_disk: Option<&BootDisk>) {
    let id = text(&server["id"]);
    for disk in attached(server)
        .map(|disk| text(&disk["id"]))
        .filter(|disk| boot_disk.is_none_or(|it| it.id != *disk))
    {
        let name = volumes.iter().find(|it| it["id"] == disk).map(|it| text(&it["name"])).unwrap_or_default();
        let spec = json!({"instanceId": link::<Instance>(id), "volumeId": link::<Volume>(disk)});
        let label = format!("{} {name}", text(&server["name"]));
        survey.add::<VolumeAttach>(&format!("{id}/{disk}"), &label, spec).part_of::<Instance>(id);
    }
}
