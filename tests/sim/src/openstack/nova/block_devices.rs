//! `block_device_mapping_v2`: checking it, and making its volumes.

use serde_json::{Value, json};

use super::server::{Attachment, Server};
use super::{schema, unexpected};
use crate::openstack::cinder::VOLUME_TYPES;
use crate::openstack::cloud::Cloud;
use crate::openstack::paths::{SNAPSHOTS, VOLUMES};
use crate::openstack::rest::Store;
use crate::openstack::wire::{Outcome, Refusal, Request, items, text};

const PROPERTIES: &[(&str, u16)] = &[
    ("uuid", 1),
    ("source_type", 1),
    ("destination_type", 1),
    ("boot_index", 1),
    ("volume_size", 1),
    ("delete_on_termination", 1),
    ("device_name", 1),
    ("device_type", 1),
    ("disk_bus", 1),
    ("guest_format", 1),
    ("no_device", 1),
    ("tag", 42),
    ("volume_type", 67),
];

/// A device that is backed by a volume. Local disks leave no trace in the API.
pub struct BlockDevice {
    pub boots: bool,
    source: Source,
    delete_on_termination: bool,
}

enum Source {
    Existing(String),
    /// What Nova asks of Cinder.
    New(Value),
}

pub fn parse(cloud: &Cloud, request: &Request, given: &Value) -> Outcome<Vec<BlockDevice>> {
    let mut devices = Vec::new();
    for (index, given) in items(given).iter().enumerate() {
        schema::properties(request, &index.to_string(), given, PROPERTIES)?;
        if given["device_type"] == "" {
            return Err(unexpected("ValueError"));
        }
        if let Some(field) =
            ["uuid", "volume_type", "device_name"].into_iter().find(|field| given[field] == "")
        {
            return Err(schema::unfit(field, &given[field], "should be non-empty"));
        }
        if given["destination_type"] == "volume" || given["source_type"] == "volume" {
            devices.push(BlockDevice {
                boots: given["boot_index"] == 0 || given["boot_index"] == "0",
                source: source(cloud, request, given)?,
                delete_on_termination: schema::flag(&given["delete_on_termination"]),
            });
        }
    }
    // Nova adds no entry for an image root by itself, so a list that is given has to hold the boot disk.
    let boot_disks =
        items(given).iter().filter(|it| it["boot_index"] == 0 || it["boot_index"] == "0").count();
    if !items(given).is_empty() && boot_disks != 1 {
        return Err(invalid(
            "Boot sequence for the instance and image/block device mapping combination is not valid.",
        ));
    }
    Ok(devices)
}

fn source(cloud: &Cloud, request: &Request, given: &Value) -> Outcome<Source> {
    let (user, id) = (request.user()?, text(&given["uuid"]));
    let image = match text(&given["source_type"]) {
        "blank" => None,
        "image" if cloud.glance.find(user, id).is_some() => Some(id.to_owned()),
        "volume" => {
            return match cloud.store.find(user, VOLUMES, id).map(|volume| text(&volume["status"])) {
                Err(_) => Err(invalid(&format!("failed to get volume {id}."))),
                Ok("available") => Ok(Source::Existing(id.to_owned())),
                Ok(status) => Err(Refusal::new(
                    400,
                    format!("Invalid volume: volume {id} status must be available, but is {status}."),
                )),
            };
        }
        "snapshot" if cloud.store.find(user, SNAPSHOTS, id).is_ok() => {
            let snapshot = cloud.store.find(user, SNAPSHOTS, id)?;
            return Ok(Source::New(
                json!({"name": "", "description": "", "size": snapshot["size"], "snapshot_id": id}),
            ));
        }
        kind @ ("image" | "snapshot") => return Err(invalid(&format!("failed to get {kind} {id}."))),
        _ => return Err(invalid("Invalid source_type field.")),
    };
    let kind = given["volume_type"].as_str().unwrap_or(VOLUME_TYPES[0]);
    if !VOLUME_TYPES.contains(&kind) {
        return Err(Refusal::new(400, format!("Volume type {kind} could not be found.")));
    }
    let unsized_volume =
        || Refusal::new(400, "Images with destination_type 'volume' need to have a non-zero size specified");
    let size = schema::integer("volume_size", given.get("volume_size").ok_or_else(unsized_volume)?)?;
    Ok(Source::New(
        json!({"name": "", "description": "", "size": size, "volume_type": kind, "imageRef": image}),
    ))
}

fn invalid(why: &str) -> Refusal {
    Refusal::new(400, format!("Block Device Mapping is Invalid: {why}"))
}

pub fn attach(store: &mut Store, server: &mut Server, device: BlockDevice) -> Outcome<()> {
    let volume = match device.source {
        Source::Existing(id) => store.find(server.owner, VOLUMES, &id).map(|_| id)?,
        Source::New(mut volume) => {
            if volume["imageRef"].is_null() {
                volume["name"] = json!(format!("{}-blank-vol", server.id));
            }
            store.create_ready(server.owner, VOLUMES, &volume)?
        }
    };
    let BlockDevice { boots, delete_on_termination, .. } = device;
    let (at, device) =
        if boots { (0, "/dev/sda".to_owned()) } else { (server.volumes.len(), server.free_device()) };
    server
        .volumes
        .insert(at, Attachment { volume: volume.clone(), device, tag: None, delete_on_termination });
    connect(store, server, &volume);
    Ok(())
}

pub fn connect(store: &mut Store, server: &Server, volume: &str) {
    let Some(Attachment { device, .. }) = server.volumes.iter().find(|it| it.volume == volume) else {
        return;
    };
    let attachment = json!({"id": volume, "volume_id": volume, "server_id": server.id, "device": device});
    store.set(VOLUMES, volume, json!({"status": "in-use", "attachments": [attachment]}));
}

pub fn disconnect(store: &mut Store, server: &mut Server, volume: &str) {
    server.volumes.retain(|it| it.volume != volume);
    store.set(VOLUMES, volume, json!({"status": "available", "attachments": []}));
}

pub fn release(store: &mut Store, server: &mut Server) {
    while let Some(attached) = server.volumes.pop() {
        match attached.delete_on_termination {
            true => store.remove(VOLUMES, &attached.volume),
            false => disconnect(store, server, &attached.volume),
        }
    }
}
