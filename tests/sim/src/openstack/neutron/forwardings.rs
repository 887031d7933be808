//! The port forwardings of a floating IP.

use serde_json::{Value, json};

use super::floating_ips::router_between;
use crate::openstack::paths::{FLOATING_IPS, FORWARDINGS, PORTS};
use crate::openstack::rest::{self, Hooks, Service, Store, Write};
use crate::openstack::wire::{Outcome, Refusal, Reply, Request, items, text};

pub const HOOKS: Hooks = Hooks { admit, ..Hooks::NONE };

/// `path` begins with the collection's.
pub fn route(store: &mut Store, request: &Request, floating_ip: &str, path: &[&str]) -> Outcome {
    store.find(request.user()?, FLOATING_IPS, floating_ip)?;
    match (request.method.as_str(), path) {
        ("GET", [_]) => rest::list_below(store, FORWARDINGS, request, Some(("floatingip_id", floating_ip))),
        ("POST", [_]) if request.body["port_forwarding"].is_object() => {
            let mut given = request.body["port_forwarding"].clone();
            given["floatingip_id"] = floating_ip.into();
            Ok(Reply::json(
                201,
                json!({"port_forwarding": {"id": store.create(request.user()?, FORWARDINGS, &given)?}}),
            ))
        }
        _ => rest::route(store, Service::Network, request, path),
    }
}

fn admit(store: &mut Store, write: &Write, forwarding: &mut Value) -> Outcome<()> {
    let refuse =
        |why: &str| Refusal::typed(400, "BadRequest", format!("Bad port_forwarding request: {why}."));
    let port = store.find(write.user, PORTS, text(&forwarding["internal_port_id"]))?;
    let fixed =
        items(&port["fixed_ips"]).iter().find(|it| it["ip_address"] == forwarding["internal_ip_address"]);
    let fixed = fixed.ok_or_else(|| refuse("the port lacks that address"))?;
    let floating_ip = store.find(write.user, FLOATING_IPS, text(&forwarding["floatingip_id"]))?;
    router_between(store, text(&fixed["subnet_id"]), text(&floating_ip["floating_network_id"]))?;
    let collides = |it: &Value| {
        it["id"] != forwarding["id"]
            && ["floatingip_id", "protocol", "external_port"].iter().all(|name| it[name] == forwarding[name])
    };
    if store.table(FORWARDINGS).all().any(collides) {
        Err(refuse("There is a port collision"))
    } else {
        Ok(())
    }
}
