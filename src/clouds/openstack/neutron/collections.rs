//! The collections of Neutron's that several kinds speak of, and how Neutron writes their values.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::clouds::openstack::prelude::*;
use crate::clouds::openstack::rest::{Collection, MarkIn, Observed, Parent};

pub const NETWORKS: &Collection = &Collection {
    // Neutron shows a single segment in attributes of the network's own, and every cloud takes it there.
    reshape: |network| {
        if network.contains_key(SEGMENT[0]) {
            let segment = Value::from_iter(SEGMENT.map(|name| (name, network.get(name).cloned())));
            network.insert("segments".to_owned(), json!([segment]));
        }
    },
    unshape: |network, _| {
        if let Some([Value::Object(only)]) =
            network.get("segments").and_then(Value::as_array).cloned().as_deref()
        {
            network.shift_remove("segments");
            network.extend(only.clone());
        }
    },
    ..with_status(("Network", "network"), ("networks", "network"))
};
pub const SEGMENT: [&str; 3] =
    ["provider:network_type", "provider:physical_network", "provider:segmentation_id"];
pub const SUBNETS: &Collection = &Collection::new(&NEUTRON, ("Subnet", "subnet"), ("subnets", "subnet"));
pub const ROUTERS: &Collection = &with_status(("Router", "router"), ("routers", "router"));
pub const PORTS: &Collection = &with_status(("Port", "port"), ("ports", "port"));
/// They are ports too.
pub const ROUTER_INTERFACES: &Collection =
    &with_status(("RouterInterface", "router interface"), ("ports", "port"));
pub const FLOATING_IPS: &Collection = &Collection {
    is_of_kubernetes: |it| it.text("description").starts_with("Floating IP for Kubernetes "),
    ..with_status(("FloatingIP", "floating IP"), ("floatingips", "floatingip"))
};
pub const SECURITY_GROUPS: &Collection = &Collection {
    // Every project has a group named default, and an administrator sees them all.
    names_are_local: true,
    ..Collection::new(&NEUTRON, ("SecurityGroup", "security group"), ("security-groups", "security_group"))
};
pub const RULES: &Collection = &Collection {
    mark: MarkIn::FinalDescription,
    ..Collection::new(
        &NEUTRON,
        ("SecurityGroupRule", "rule"),
        ("security-group-rules", "security_group_rule"),
    )
};

pub const TRUNKS: &Collection =
    &Collection { extension: Some("trunk"), ..with_status(("Trunk", "trunk"), ("trunks", "trunk")) };
pub const FORWARDINGS: &Collection = &Collection {
    parent: Some(Parent { collection: FLOATING_IPS, member: "floatingip_id", is_in_url: true }),
    extension: Some("floating-ip-port-forwarding-description"),
    updates_at_once: true,
    ..Collection::new(
        &NEUTRON,
        ("PortForwarding", "port forwarding"),
        ("port_forwardings", "port_forwarding"),
    )
};

const fn with_status(kind: (&'static str, &'static str), path: (&'static str, &'static str)) -> Collection {
    Collection { health, ..Collection::new(&NEUTRON, kind, path) }
}

fn health(observed: &Observed) -> Health {
    match observed.state() {
        // DOWN is what a port or an address is while nothing uses it.
        "PRESENT" | "ACTIVE" | "DOWN" | "N/A" => Health::Usable,
        "ERROR" | "DEGRADED" => Health::Ailing("Neutron gives no cause; ask the cloud's operator".to_owned()),
        _ => Health::Busy,
    }
}

impl Observed {
    /// A subnet's block.
    pub fn block(&self) -> Option<IpNet> {
        self.text("cidr").parse().ok()
    }

    /// A port's addresses with their subnets, IPv4 first.
    pub fn fixed_ips(&self) -> Vec<(IpAddr, &str)> {
        fixed_ips(&self.attributes["fixed_ips"])
    }

    /// A router's external network.
    pub fn gateway(&self) -> Option<&str> {
        self.attributes["external_gateway_info"]["network_id"].as_str()
    }

    /// A router's addresses there.
    pub fn gateway_ips(&self) -> Vec<(IpAddr, &str)> {
        fixed_ips(&self.attributes["external_gateway_info"]["external_fixed_ips"])
    }
}

fn fixed_ips(list: &Value) -> Vec<(IpAddr, &str)> {
    let entries = items(list)
        .filter_map(|it| Some((it["ip_address"].as_str()?.parse().ok()?, it["subnet_id"].as_str()?)));
    let mut all = Vec::from_iter(entries);
    all.sort();
    all
}

pub const WITHOUT_DNS: &str = "Neutron drops it in silence where it has no DNS driver; remove it from the spec, or ask the cloud's operator";

/// As Neutron stores a DNS domain.
pub fn domain(text: &str) -> String {
    format!("{}.", text.trim().trim_end_matches('.').to_lowercase())
}
