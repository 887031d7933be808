//! Floating IPs, and where they lead.

use serde_json::{Value, json};

use super::ports::ROUTER_INTERFACE;
use super::subnets;
use crate::openstack::paths::{FLOATING_IPS, FORWARDINGS, PORTS, ROUTERS};
use crate::openstack::rest::{Hooks, Store, Write};
use crate::openstack::wire::{Outcome, Refusal, Request, items, text};

pub const HOOKS: Hooks = Hooks { admit, show: Some(show), ..Hooks::NONE };

fn admit(store: &mut Store, write: &Write, floating_ip: &mut Value) -> Outcome<()> {
    if floating_ip["floating_ip_address"].is_null() {
        let subnet = subnets::of_external_network(store, text(&floating_ip["floating_network_id"]))?;
        floating_ip["floating_ip_address"] = subnets::next_address(store, &subnet)?.into();
    }
    let (fixed_ip_address, id) =
        (&write.given["fixed_ip_address"], &*text(&floating_ip["port_id"]).to_owned());
    if id.is_empty() {
        (floating_ip["fixed_ip_address"], floating_ip["router_id"]) = Default::default();
        return Ok(());
    }
    // Neutron works the association out anew at any change, from what that change says.
    let fits = |it: &&Value| match fixed_ip_address {
        Value::Null => text(&it["ip_address"]).contains('.'),
        wanted => it["ip_address"] == *wanted,
    };
    let port = store.find(write.user, PORTS, id)?;
    let fixed =
        match (&Vec::from_iter(items(&port["fixed_ips"]).iter().filter(fits))[..], fixed_ip_address.as_str())
        {
            ([fixed], _) => Ok(*fixed),
            (_, Some(address)) => Err(format!("Port {id} does not have fixed ip {address}")),
            ([], None) => {
                Err(format!("Cannot add floating IP to port {id} that has no fixed IPv4 addresses"))
            }
            _ => Err(format!("Port {id} has multiple fixed IPv4 addresses")),
        };
    let fixed =
        fixed.map_err(|why| Refusal::typed(400, "BadRequest", format!("Bad floatingip request: {why}.")))?;
    let is_rival =
        |it: &&Value| it["id"] != floating_ip["id"] && it["fixed_ip_address"] == fixed["ip_address"];
    if store.table(FLOATING_IPS).having("port_id", id).iter().any(is_rival) {
        let message = format!("Port {id} already has a floating IP on that external network.");
        return Err(Refusal::typed(409, "FloatingIPPortAlreadyAssociated", message));
    }
    floating_ip["router_id"] =
        router_between(store, text(&fixed["subnet_id"]), text(&floating_ip["floating_network_id"]))?;
    floating_ip["fixed_ip_address"] = fixed["ip_address"].clone();
    Ok(())
}

pub fn router_between(store: &Store, subnet: &str, pool: &str) -> Outcome<Value> {
    let ports = store.table(PORTS).having("fixed_ips.subnet_id", subnet).into_iter();
    let router = (ports.filter(|port| port["device_owner"] == ROUTER_INTERFACE))
        .filter_map(|port| store.table(ROUTERS).get(text(&port["device_id"])))
        .find(|router| router["external_gateway_info"]["network_id"] == pool);
    let message = format!("External network {pool} is not reachable from subnet {subnet}.");
    let unreachable = Refusal::typed(404, "ExternalGatewayForFloatingIPNotFound", message);
    router.map(|router| router["id"].clone()).ok_or(unreachable)
}

fn show(store: &Store, _: &Request, floating_ip: &mut Value) {
    let names =
        ["name", "network_id", "mac_address", "admin_state_up", "status", "device_id", "device_owner"];
    let port = store.table(PORTS).get(text(&floating_ip["port_id"]));
    let forwardings = store.table(FORWARDINGS).having("floatingip_id", text(&floating_ip["id"]));
    let brief = |it: &&Value| {
        Value::from_iter(["id", "internal_port_id", "external_port"].map(|name| (name, it[name].clone())))
    };
    floating_ip["port_forwardings"] = forwardings.iter().map(brief).collect();
    floating_ip["port_details"] =
        json!(port.map(|it| Value::from_iter(names.map(|name| (name, it[name].clone())))));
}
