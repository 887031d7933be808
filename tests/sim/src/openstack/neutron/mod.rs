//! What is particular to Neutron's collections.

pub mod floating_ips;
pub mod forwardings;
pub mod ports;
mod qos;
pub mod routers;
pub mod security_groups;
pub mod subnet_pools;
pub mod subnets;
pub mod trunks;

use serde_json::{Value, json};

use super::Settings;
use super::keystone::{ADMIN, DEMO};
use super::paths::{
    FLOATING_IPS, FORWARDINGS, NETWORKS, QOS_POLICIES, ROUTERS, SECURITY_GROUPS, SUBNETS, TRUNKS,
};
use super::rest::{self, Service, Store};
use super::wire::{Outcome, Reply, Request};

pub fn seed(store: &mut Store) -> Outcome<()> {
    for (owner, name, cidr) in [(&ADMIN, "public", "203.0.113.0/24"), (&DEMO, "private", "10.10.0.0/20")] {
        let network =
            store.create(owner, NETWORKS, &json!({"name": name, "router:external": owner.admin}))?;
        store.create(owner, SUBNETS, &json!({"network_id": network, "cidr": cidr, "ip_version": 4}))?;
        store.create(owner, SECURITY_GROUPS, &json!({"name": "default"}))?;
    }
    Ok(())
}

pub fn extensions(Settings { missing_extensions, collections, .. }: &Settings) -> Reply {
    let always = "standard-attr-description standard-attr-tag router security-group port-security allowed-address-pairs \
                  extraroute vlan-transparent provider dns-integration subnet-dns-publish-fixed-ip \
                  qos rbac-policies trunk subnet_allocation floating-ip-port-forwarding-description";
    // A collection that a sample brings comes with the extension of its name.
    let aliases = always.split(' ').chain(collections.iter().map(|it| it.path.trim_end_matches('s')));
    let listed = aliases.filter(|it| !missing_extensions.contains(it)).map(|alias| json!({"alias": alias}));
    Reply::json(200, json!({"extensions": Value::from_iter(listed)}))
}

pub fn route(store: &mut Store, request: &Request, path: &[&str]) -> Outcome {
    request.user()?;
    match (request.method.as_str(), path) {
        ("GET", ["availability_zones"]) => Ok(Reply::json(200, json!({"availability_zones": []}))),
        ("PUT", [ROUTERS, id, "add_router_interface"]) => routers::add_interface(store, request, id),
        ("PUT", [ROUTERS, id, "remove_router_interface"]) => routers::remove_interface(store, request, id),
        ("PUT", [TRUNKS, id, action @ ("add_subports" | "remove_subports")]) => {
            trunks::act(store, request, id, action)
        }
        (_, ["qos", QOS_POLICIES, id, rules, rule @ ..]) if rules.ends_with("_rules") => {
            qos::rules(store, request, id, (rules, rule.first().copied()))
        }
        (_, [FLOATING_IPS, id, FORWARDINGS, ..]) => forwardings::route(store, request, id, &path[2..]),
        (_, ["qos", path @ ..] | path) => rest::route(store, Service::Network, request, path),
    }
}
