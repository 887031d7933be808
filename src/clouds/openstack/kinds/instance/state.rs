//! What a server's state means: to the guard, to a user reading status, and to its teardown.

use std::net::IpAddr;

use super::change::SLOW;
use super::interfaces;
use super::prelude::*;
use super::spec::{Address, InstanceObservation};

pub fn health(observed: &Observed) -> Health {
    let (server, id) = (&observed.server, &observed.server.id);
    let held = |command| {
        Health::Held(format!(
            "settle leaves that to whoever did it; to end it, run: openstack server {command} {id}"
        ))
    };
    match server.status.as_str() {
        _ if server.task_state.is_some() => Health::Busy,
        // Nova leaves a server ACTIVE whose guest the hypervisor has lost or paused.
        "ACTIVE" if !server.guest_runs() => Health::Ailing(
            "its hypervisor says that the guest is not running; to start it anew, run `settle reboot --hard` on this object"
                .to_owned(),
        ),
        "ACTIVE" | "SHUTOFF" | "SHELVED" | "SHELVED_OFFLOADED" => Health::Usable,
        "VERIFY_RESIZE" if awaits_answer(observed) => Health::Unconfirmed(Box::new(Provisional {
            field: "flavor".to_owned(),
            origin: Change::Resize { flavor: server.flavor.id.clone(), after: before_last_resize(observed) }
                .step(),
            confirm: Change::ConfirmResize.step(),
            revert: Change::RevertResize.step(),
            how_to_confirm: format!(
                "run `openstack server resize confirm {id}` or `openstack server resize revert {id}`"
            ),
        })),
        "PAUSED" => held("unpause"),
        "SUSPENDED" => held("resume"),
        "RESCUE" => held("unrescue"),
        "ERROR" => Health::Failed {
            cause: server.fault().unwrap_or("Nova gives no cause").to_owned(),
            empty: server.launched_at.is_none()
                && server.volumes.iter().all(|volume| volume.delete_on_termination == Some(false)),
        },
        _ => Health::Busy,
    }
}

/// A server stays in VERIFY_RESIZE while a confirmation runs, and an administrator's migration puts it there too.
fn awaits_answer(observed: &Observed) -> bool {
    let moves = ["resize", "migrate", "confirmResize", "revertResize"];
    let last =
        observed.actions.iter().find(|action| moves.contains(&action.action.as_str()) && !action.failed());
    last.is_none_or(|action| action.action == "resize")
}

fn before_last_resize(observed: &Observed) -> Option<String> {
    observed.actions.iter().skip_while(|action| action.action != "resize").nth(1)?.request_id.clone()
}

pub fn teardown(spec: &InstanceSpec, observed: &Observed) -> Vec<Step> {
    let (server, asked) = (&observed.server, |option: Option<bool>| option == Some(true));
    match server.status.as_str() {
        "SOFT_DELETED" if asked(spec.force_delete) => return vec![Change::ForceDelete.step()],
        "SOFT_DELETED" | "DELETED" => return Vec::new(),
        _ => {}
    }
    // This is no courtesy, so there is no delete until it is done.
    if let Some(volume) = observed.marked_volumes.first() {
        return vec![Change::KeepVolume { volume: volume.clone() }.step()];
    }
    let mut steps = Vec::new();
    if asked(spec.stop_before_destroy) && server.rests_in(&["ACTIVE"]) {
        steps.push(Change::Stop { after: observed.log_position() }.step());
    }
    let of_objects = observed.ports.iter().filter(|port| port.has_an_owner() && observed.may_have_made(port));
    steps.extend(of_objects.map(|port| Change::KeepPort { port: port.id.clone() }.step()));
    if asked(spec.detach_ports_before_destroy) && server.takes_changes() {
        steps.extend(observed.ports.iter().map(|port| Change::Detach { port: port.id.clone() }.step()));
    }
    // A resize attaches the volumes anew. A delete that crosses that leaves them attached, and Nova only logs it.
    let is_moving_volumes =
        matches!(server.status.as_str(), "RESIZE" | "REVERT_RESIZE") && !server.volumes.is_empty();
    let delete = Change::Delete.step();
    steps.push(match is_moving_volumes {
        true => Step { would_leak: Some("its volumes"), windows: SLOW, ..delete },
        false => delete,
    });
    steps
}

pub fn details(observed: &Observed) -> InstanceObservation {
    let server = &observed.server;
    let mut addresses = Vec::from_iter(server.addresses.iter().map(|entry| Address {
        network: entry.network.clone(),
        address: entry.addr.to_string(),
        kind: entry.kind.clone().unwrap_or_else(|| "fixed".to_owned()),
    }));
    // Sorted, so that the order of a reply cannot cause a status write.
    addresses.sort();
    let mut volume_ids: Vec<String> = server.volumes.iter().map(|volume| volume.id.clone()).collect();
    volume_ids.sort();
    let best = server.addresses.iter().min_by_key(|it| (it.kind.as_deref() != Some("floating"), it.addr));
    let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    InstanceObservation {
        name: given(&server.name),
        flavor_id: given(&server.flavor.id),
        flavor_name: observed.flavor_name.clone(),
        image_id: server.image_id().map(str::to_owned),
        availability_zone: given(&server.zone),
        key_pair: server.key_name.clone(),
        address: best.map(|it| it.addr.to_string()),
        addresses,
        volume_ids,
        created: server.created.clone(),
    }
}

/// `id`, and of the access interface `ipv4`, `ipv6`, `floatingIp`, and as `host` the best of those.
pub fn connection(desired: &Desired, observed: &Observed) -> Entries {
    let mut details = Entries::from([("id".to_owned(), observed.server.id.clone())]);
    let Some(port) = interfaces::access_port(desired, observed) else { return details };
    let fixed =
        |family: fn(&IpAddr) -> bool| port.fixed_ips.iter().map(|it| it.ip_address).filter(family).min();
    let on_port = observed.server.addresses.iter().filter(|it| it.mac.as_ref() == Some(&port.mac_address));
    let floating = on_port.filter(|it| it.kind.as_deref() == Some("floating")).map(|it| it.addr).min();
    let (ipv4, ipv6) = (fixed(IpAddr::is_ipv4), fixed(IpAddr::is_ipv6));
    let addresses =
        [("host", floating.or(ipv4).or(ipv6)), ("floatingIp", floating), ("ipv4", ipv4), ("ipv6", ipv6)];
    details.extend(
        addresses.into_iter().filter_map(|(name, address)| Some((name.to_owned(), address?.to_string()))),
    );
    details
}
