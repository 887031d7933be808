//! Whose a port is, and what an import can say of it.

use std::net::IpAddr;
use std::sync::Arc;

use super::collections::{NETWORKS, PORTS, SECURITY_GROUPS};
use crate::clouds::openstack::prelude::*;
use crate::clouds::openstack::rest::{Observed, import};
use crate::kind::survey::{exactly, link_to};

/// The device owners of a router's ports on its inner side.
pub const OF_ROUTERS: [&str; 3] = [
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
];

/// The device owner of a port that a trunk carries.
pub const SUB_PORT: &str = "trunk:subport";

pub fn is_router_interface(port: &Observed) -> bool {
    OF_ROUTERS.contains(&port.text("device_owner"))
}

pub async fn interfaces_of(cloud: &OpenStack, router: &str) -> Result<Vec<Observed>> {
    let mut ports = PORTS.having(cloud, &[("device_id", router)]).await?;
    ports.retain(is_router_interface);
    Ok(ports)
}

/// The handle of a router's interface on a subnet. Two interfaces may have one port.
pub fn interface_handle(port: &str, subnet: &str) -> String {
    format!("{port}/{subnet}")
}

pub fn is_a_servers(port: &Observed) -> bool {
    port.text("device_owner").starts_with("compute:")
}

/// The id of the load balancer for whose address Octavia has made it.
pub fn balancer_of(port: &Observed) -> Option<&str> {
    port.text("device_id").strip_prefix("lb-").filter(|_| port.text("device_owner") == "Octavia")
}

/// Whether someone made it for its own sake. Neutron does not say, but Nova gives its ports none of these.
pub fn stands_alone(port: &Observed) -> bool {
    let has_its_own = !port.text("name").is_empty()
        || !port.text("description").is_empty()
        || port.mark.is_some()
        || !port.items("allowed_address_pairs").is_empty();
    ["", SUB_PORT].contains(&port.text("device_owner")) || (is_a_servers(port) && has_its_own)
}

/// Every port of a network gets an address from each of its SLAAC subnets, made of the MAC with ff:fe inside.
pub fn is_by_slaac(address: IpAddr) -> bool {
    matches!(address, IpAddr::V6(address) if address.octets()[11..13] == [0xff, 0xfe])
}

/// Less those by SLAAC, which cannot be asked for.
pub fn chosen_addresses(port: &Observed) -> Vec<(IpAddr, &str)> {
    port.fixed_ips().into_iter().filter(|(address, _)| !is_by_slaac(*address)).collect()
}

/// A project's ports, with what explains them.
pub struct Ports {
    networks: Arc<Vec<Observed>>,
    groups: Arc<Vec<Observed>>,
    pub all: Arc<Vec<Observed>>,
}

impl Ports {
    pub async fn read(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<Self> {
        Some(Self {
            networks: import::all(cloud, survey, NETWORKS).await?,
            groups: import::all(cloud, survey, SECURITY_GROUPS).await?,
            all: import::all(cloud, survey, PORTS).await?,
        })
    }

    /// The group that Neutron gives each project cannot be made or deleted, so it goes by its name and has no object.
    pub fn groups_of(&self, port: &Observed) -> Option<Value> {
        let is_default = |id: &str| self.groups.iter().any(|it| it.id == id && it.text("name") == "default");
        let link =
            |id: &String| link_to(SECURITY_GROUPS.kind, id, if is_default(id) { "default" } else { id });
        (port.attributes["port_security_enabled"] != false)
            .then(|| exactly(port.sorted("security_groups").iter().map(link)))
    }

    /// Neutron lets only a network's owner ask for an address, so elsewhere a spec that has one could not be made again.
    pub fn may_choose_address(&self, port: &Observed) -> bool {
        self.networks.iter().any(|network| network.id == port.text("network_id"))
    }
}
