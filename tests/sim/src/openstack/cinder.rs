//! What is particular to volumes and their copies: their source, their size, their type and their metadata.

use std::time::Duration;

use serde_json::{Value, json};

use super::glance::Glance;
use super::paths::{BACKUPS, SNAPSHOTS, VOLUMES};
use super::rest::{self, Hooks, Service, Store, Write};
use super::wire::{Outcome, Refusal, Reply, Request, text};

pub const HOOKS: Hooks = Hooks { admit, ..Hooks::NONE };
pub const COPY_HOOKS: Hooks = Hooks { admit: admit_copy, ..Hooks::NONE };
pub const VOLUME_TYPES: [&str; 2] = ["__DEFAULT__", "Standard"];
const ONLINE_EXTEND: u16 = 42;

pub fn route(store: &mut Store, glance: &Glance, request: &Request, path: &[&str]) -> Outcome {
    if path.is_empty() {
        let version = json!({"id": "v3.0", "status": "CURRENT", "version": "3.71", "min_version": "3.0"});
        return Ok(Reply::json(200, json!({"versions": [version]})));
    }
    let user = request.user()?;
    match (request.method.as_str(), path) {
        ("GET", ["os-availability-zone"]) => {
            let zone = json!({"zoneName": "nova", "zoneState": {"available": true}});
            Ok(Reply::json(200, json!({"availabilityZoneInfo": [zone]})))
        }
        ("POST", [VOLUMES])
            if request.body["volume"]["imageRef"]
                .as_str()
                .is_some_and(|id| glance.find(user, id).is_none()) =>
        {
            Err(Refusal::new(400, "Invalid image identifier or unable to access requested image."))
        }
        ("POST", [VOLUMES, id, "action"]) => act(store, request, id),
        (_, [path @ (VOLUMES | SNAPSHOTS), id, "metadata", rest @ ..]) => {
            metadata(store, request, (path, id), rest)
        }
        ("POST", [BACKUPS]) => {
            let reply = rest::route(store, Service::BlockStorage, request, path)?;
            let made = &serde_json::from_str::<Value>(&reply.body).unwrap_or_default()["backup"];
            if store.find(user, VOLUMES, text(&made["volume_id"]))?["metadata"]["lab_fail"] == "backup" {
                let failure = json!({"status": "error", "fail_reason": "lab_fail asked the backup to fail"});
                store.later(BACKUPS, text(&made["id"]), Some(failure));
            }
            Ok(reply)
        }
        _ => rest::route(store, Service::BlockStorage, request, path),
    }
}

pub fn over_rate_limit(request: &Request, left: Duration) -> Reply {
    let details = format!("Only 10 {} request(s) can be made to * every minute.", request.method);
    let fault = json!({"code": 413, "message": "This request was rate-limited.", "details": details});
    Reply::json(413, json!({"overLimitFault": fault}))
        .header("retry-after", left.as_secs_f64().ceil().to_string())
}

fn type_name(asked: &Value) -> Outcome<&'static str> {
    let found = VOLUME_TYPES.into_iter().find(|name| name.eq_ignore_ascii_case(text(asked)));
    found.ok_or_else(|| {
        Refusal::new(404, format!("Volume type with name {} could not be found.", text(asked)))
    })
}

fn admit_copy(store: &mut Store, write: &Write, copy: &mut Value) -> Outcome<()> {
    if write.old.is_some() {
        return Ok(());
    }
    let volume = store.find(write.user, VOLUMES, text(&copy["volume_id"]))?;
    if volume["status"] != "available" && !(volume["status"] == "in-use" && write.given["force"] == true) {
        return Err(Refusal::new(
            400,
            format!("Invalid volume: status must be available, but is {}.", volume["status"]),
        ));
    }
    (copy["size"], copy["_metadata"]) = (volume["size"].clone(), volume["metadata"].clone());
    Ok(())
}

fn admit(store: &mut Store, write: &Write, volume: &mut Value) -> Outcome<()> {
    volume["volume_type"] = type_name(&volume["volume_type"])?.into();
    if volume["availability_zone"] != "nova" {
        return Err(Refusal::new(
            400,
            format!("Availability zone {} is invalid.", volume["availability_zone"]),
        ));
    }
    // A restore replaces all metadata, just before the volume is available.
    if let Some(backup) = write.given["backup_id"].as_str() {
        let mut metadata = store.find(write.user, BACKUPS, backup)?["_metadata"].clone();
        metadata["src_backup_id"] = backup.into();
        store.later(VOLUMES, text(&volume["id"]), Some(json!({"metadata": metadata})));
    }
    if let Some(image) = write.given["imageRef"].as_str() {
        (volume["bootable"], volume["volume_image_metadata"]) = ("true".into(), json!({"image_id": image}));
    }
    Ok(())
}

fn act(store: &mut Store, request: &Request, id: &str) -> Outcome {
    let volume = store.find_to_change(request.user()?, VOLUMES, id)?;
    let status = text(&volume["status"]);
    let version =
        request.header("openstack-api-version").and_then(|it| it.strip_prefix("volume 3.")?.parse().ok());
    let (busy, takes_attached, mut outcome) = if let Some(given) = request.body.get("os-extend") {
        if given["new_size"].as_u64() <= volume["size"].as_u64() {
            return Err(Refusal::new(400, "New size for extend must be greater than current size."));
        }
        ("extending", version >= Some(ONLINE_EXTEND), json!({"size": given["new_size"]}))
    } else if let Some(given) = request.body.get("os-retype") {
        let name = type_name(&given["new_type"])?;
        if volume["volume_type"] == name {
            return Err(Refusal::new(400, "Retype needs volume to have a different type."));
        }
        ("retyping", true, json!({"volume_type": name}))
    } else if let Some(given) = request.body.get("os-volume_upload_image") {
        ("uploading", given["force"] == true, json!({}))
    } else {
        return Err(Refusal::new(400, "There is no such action."));
    };
    if status != "available" && !(status == "in-use" && takes_attached) {
        return Err(Refusal::new(400, format!("Volume {id} status must be available, currently {status}.")));
    }
    outcome["status"] = status.into();
    store.set(VOLUMES, id, json!({"status": busy}));
    store.later(VOLUMES, id, Some(outcome));
    Ok(Reply::empty(202))
}

fn metadata(store: &mut Store, request: &Request, (path, id): (&str, &str), rest: &[&str]) -> Outcome {
    let members = |of: &Value| of["metadata"].as_object().cloned().unwrap_or_default();
    let volume = store.find_to_change(request.user()?, path, id)?;
    if volume["status"] == "uploading" {
        let verb = if request.method == "DELETE" { "Deleting" } else { "Updating" };
        let why =
            format!("Invalid volume: {verb} volume metadata is not allowed for volumes in uploading status.");
        return Err(Refusal::new(400, why));
    }
    let mut metadata = members(&volume);
    match (request.method.as_str(), rest) {
        ("POST", []) => metadata.extend(members(&request.body)),
        ("PUT", []) => metadata = members(&request.body),
        ("DELETE", [key]) => {
            let missing = || Refusal::new(404, format!("Volume {id} has no metadata with key {key}."));
            metadata.shift_remove(*key).ok_or_else(missing)?;
        }
        _ => return Err(Refusal::no_route()),
    }
    let body = json!({"metadata": metadata});
    store.set(path, id, body.clone());
    Ok(Reply::json(200, body))
}
