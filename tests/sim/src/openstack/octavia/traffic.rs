//! The data path to servers that have `lab_boot`: what a monitor says of them, and whether a request gets an answer.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::openstack::cloud::Cloud;
use crate::openstack::paths::{MEMBERS, MONITORS, PORTS};
use crate::openstack::wire::{items, text};

/// `None` for a member that leads to no such server.
fn serves(cloud: &Cloud, member: &Value, time: Timestamp) -> Option<bool> {
    let has_it =
        |port: &&Value| items(&port["fixed_ips"]).iter().any(|it| it["ip_address"] == member["address"]);
    let port = cloud.store.table(PORTS).all().find(has_it)?;
    cloud.nova.guest_serves(text(&port["device_id"]), time)
}

/// A monitor takes all its tries to notice a change.
pub fn check_members(cloud: &mut Cloud, now: Timestamp) {
    let checked = |member: &Value| {
        let monitor = *cloud.store.table(MONITORS).having("pool_id", text(&member["pool_id"])).first()?;
        let lag = Duration::from_secs(monitor["delay"].as_u64()? * monitor["max_retries_down"].as_u64()?);
        let status = match serves(cloud, member, now - lag)? {
            false => "ERROR",
            true if member["weight"] == 0 => "DRAINING",
            true => "ONLINE",
        };
        Some((text(&member["id"]).to_owned(), status))
    };
    for (id, status) in Vec::from_iter(cloud.store.table(MEMBERS).all().filter_map(checked)) {
        cloud.store.set(MEMBERS, &id, json!({"operating_status": status}));
    }
}

/// Whether every request would be answered, whichever member gets it.
pub fn is_served(cloud: &Cloud, pool: &str, now: Timestamp) -> bool {
    let mut members = cloud.store.table(MEMBERS).having("pool_id", pool);
    members
        .retain(|it| it["weight"] != 0 && it["operating_status"] != "ERROR" && it["admin_state_up"] != false);
    !members.is_empty() && members.iter().all(|it| serves(cloud, it, now) == Some(true))
}
