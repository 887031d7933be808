//! Words for what is in the way of a deletion, and whose that is.

use std::sync::Arc;

use super::collections::{FLOATING_IPS, FORWARDINGS, PORTS, ROUTER_INTERFACES, RULES};
use super::group_rules::traffic;
use super::ports::{balancer_of, interface_handle, is_a_servers, is_router_interface};
use crate::clouds::openstack::nova::SERVERS;
use crate::clouds::openstack::octavia::LOAD_BALANCERS;
use crate::clouds::openstack::prelude::*;
use crate::clouds::openstack::rest::Observed;
use crate::memo::Memos;

/// It leaves out those that Neutron makes and removes by itself.
pub fn ports(cloud: &OpenStack, ports: &[Observed]) -> Vec<Blocker> {
    ports.iter().filter_map(|it| port(cloud, it)).collect()
}

/// By security group.
type PortSearches = Memos<String, Result<Arc<Vec<Observed>>>>;

/// The rules of a group ask together, and share the answer.
pub async fn ports_with_group(cloud: &OpenStack, group: &str) -> Result<Vec<Blocker>> {
    let fields = ["id", "name", "description", "device_id", "device_owner", "fixed_ips"];
    let filters = [&[("security_groups", group)][..], &fields.map(|field| ("fields", field))].concat();
    let fetch = async { PORTS.having(cloud, &filters).await.map(Arc::new) };
    Ok(ports(cloud, &cloud.kept::<PortSearches>().get(group.to_owned(), fetch).await?))
}

pub fn port(cloud: &OpenStack, port: &Observed) -> Option<Blocker> {
    const NEUTRONS_OWN: [&str; 5] = [
        "network:dhcp",
        "network:distributed",
        "network:floatingip_agent_gateway",
        "network:router_centralized_snat",
        "network:router_ha_interface",
    ];
    let (id, device) = (&port.id, port.text("device_id"));
    Some(match port.text("device_owner") {
        owner if NEUTRONS_OWN.contains(&owner) => return None,
        _ if is_router_interface(port) => {
            let description = format!("the interface {id} of router {}", cloud.gate.quote(device));
            // A port that Neutron made for a subnet has no name.
            let subnet =
                port.fixed_ips().first().map(|(_, subnet)| *subnet).filter(|_| port.text("name").is_empty());
            let handle = subnet.map_or_else(|| id.clone(), |subnet| interface_handle(id, subnet));
            ROUTER_INTERFACES.blocker(&handle, description)
        }
        _ if is_a_servers(port) && port.mark.is_none() => {
            SERVERS.blocker(device, format!("the port {id} of server {}", cloud.gate.quote(device)))
        }
        _ if let Some(balancer) = balancer_of(port) => LOAD_BALANCERS
            .blocker(balancer, format!("the port {id} of load balancer {}", cloud.gate.quote(balancer))),
        _ => port.blocker(cloud),
    })
}

pub async fn floating_ips(
    cloud: &OpenStack,
    filter: (&str, &str),
    keep: impl Fn(&Observed) -> bool,
) -> Result<Vec<Blocker>> {
    let describe = |it: &Observed| {
        let address = cloud.gate.quote(it.text("floating_ip_address"));
        FLOATING_IPS.blocker(&it.id, format!("the floating IP {address}"))
    };
    Ok(FLOATING_IPS.having(cloud, &[filter]).await?.iter().filter(|it| keep(it)).map(describe).collect())
}

/// Those of a floating IP's forwardings that `keep` picks.
pub fn forwardings(cloud: &OpenStack, floating_ip: &Observed, keep: impl Fn(&Value) -> bool) -> Vec<Blocker> {
    let describe = |it: &Value| {
        let from = format!("{}:{}", floating_ip.text("floating_ip_address"), it["external_port"]);
        FORWARDINGS.blocker(text(&it["id"]), format!("the forwarding from {}", cloud.gate.quote(&from)))
    };
    floating_ip.items("port_forwardings").iter().filter(|it| keep(it)).map(describe).collect()
}

/// All of the project's, for the ports that ask together.
type FloatingIps = Memos<(), Result<Arc<Vec<Observed>>>>;

pub async fn forwardings_to(cloud: &OpenStack, port: &Observed) -> Result<Vec<Blocker>> {
    if !FORWARDINGS.is_offered(cloud).await? {
        return Ok(Vec::new());
    }
    // An older Neutron shows only the address.
    let leads_there = |it: &Value| match it["internal_port_id"].as_str() {
        Some(id) => id == port.id,
        None => port.items("fixed_ips").iter().any(|own| own["ip_address"] == it["internal_ip_address"]),
    };
    let all =
        cloud.kept::<FloatingIps>().get((), async { FLOATING_IPS.all(cloud).await.map(Arc::new) }).await?;
    Ok(all.iter().flat_map(|it| forwardings(cloud, it, leads_there)).collect())
}

pub fn rule(cloud: &OpenStack, rule: &Observed) -> Blocker {
    RULES
        .blocker(&rule.id, cloud.gate.quote(&format!("the rule {} ({})", rule.id, traffic(&rule.attributes))))
}
