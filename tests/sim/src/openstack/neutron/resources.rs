//! Neutron's resources and how it shows them.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::openstack::keystone::User;
use crate::openstack::wire::{Outcome, Refusal, new_id, whole_seconds};

/// What listing needs to know of a kind.
pub trait Resource {
    const PLURAL: &str;
    /// The filters it has besides the common ones.
    const FILTERS: &[&str] = &[];

    fn common(&self) -> &Common;
    fn view(&self) -> Value;

    fn own_field(&self, _name: &str) -> &str {
        ""
    }
}

pub struct Common {
    pub id: String,
    pub name: String,
    pub description: String,
    pub project: &'static str,
    revision: u32,
    created: Timestamp,
    updated: Timestamp,
}

impl Common {
    pub fn new(name: &str, owner: &User, now: Timestamp) -> Self {
        let (id, name, project) = (new_id(), name.to_owned(), owner.project);
        Self { id, name, description: String::new(), project, revision: 1, created: now, updated: now }
    }

    pub fn touch(&mut self, now: Timestamp) {
        self.revision += 1;
        self.updated = now;
    }

    pub fn view(&self, mut own: Value) -> Value {
        own["id"] = self.id.as_str().into();
        own["name"] = self.name.as_str().into();
        own["description"] = self.description.as_str().into();
        own["project_id"] = self.project.into();
        own["tenant_id"] = self.project.into();
        own["revision_number"] = self.revision.into();
        own["created_at"] = whole_seconds(self.created).into();
        own["updated_at"] = whole_seconds(self.updated).into();
        own["tags"] = json!([]);
        own
    }
}

pub struct Subnet {
    pub id: String,
    base: u32,
    mask: u32,
}

impl Subnet {
    pub fn parse(id: String, cidr: &str) -> Option<Self> {
        let (address, bits) = cidr.split_once('/')?;
        let mask = u32::MAX << (32 - bits.parse::<u32>().ok().filter(|bits| (1..=30).contains(bits))?);
        Some(Self { id, base: address.parse::<Ipv4Addr>().ok()?.to_bits() & mask, mask })
    }

    pub fn cidr(&self) -> String {
        format!("{}/{}", Ipv4Addr::from_bits(self.base), self.mask.count_ones())
    }

    pub fn gateway(&self) -> Ipv4Addr {
        Ipv4Addr::from_bits(self.base + 1)
    }
}

pub struct Network {
    pub common: Common,
    pub external: bool,
    pub subnets: Vec<Subnet>,
    /// The port that holds each address.
    pub leases: HashMap<Ipv4Addr, String>,
    last_offset: u32,
}

impl Network {
    pub fn new(common: Common, external: bool) -> Self {
        Self { common, external, subnets: Vec::new(), leases: HashMap::new(), last_offset: 1 }
    }

    pub fn is_visible_to(&self, user: &User) -> bool {
        self.external || user.may_see(self.common.project)
    }

    /// Gives `port` the wanted address or the next free one, with its subnet's id.
    pub fn lease(&mut self, wanted: Option<Ipv4Addr>, port: &str) -> Outcome<Option<(String, Ipv4Addr)>> {
        let (subnet, address) = match (wanted, self.subnets.first()) {
            (None, None) => return Ok(None),
            // This runs past the end of a full subnet, so that a fleet fits on the lab's /20.
            (None, Some(subnet)) => loop {
                self.last_offset += 1;
                let address = Ipv4Addr::from_bits(subnet.base.wrapping_add(self.last_offset));
                if !self.leases.contains_key(&address) {
                    break (subnet, address);
                }
            },
            (Some(address), _) => {
                let message = format!(
                    "IP address {address} is not a valid IP for any of the subnets on the specified network."
                );
                let subnet =
                    self.subnets.iter().find(|subnet| address.to_bits() & subnet.mask == subnet.base);
                (subnet.ok_or_else(|| Refusal::typed(400, "InvalidIpForNetwork", message))?, address)
            }
        };
        if self.leases.contains_key(&address) {
            let message = format!("IP address {address} already allocated in subnet {}", subnet.id);
            return Err(Refusal::typed(409, "IpAddressAlreadyAllocated", message));
        }
        self.leases.insert(address, port.to_owned());
        Ok(Some((subnet.id.clone(), address)))
    }
}

impl Resource for Network {
    const PLURAL: &str = "networks";
    const FILTERS: &[&str] = &["router:external"];

    fn common(&self) -> &Common {
        &self.common
    }

    fn own_field(&self, _name: &str) -> &str {
        if self.external { "true" } else { "false" }
    }

    fn view(&self) -> Value {
        self.common.view(json!({
            "status": "ACTIVE",
            "admin_state_up": true,
            "shared": false,
            "router:external": self.external,
            "port_security_enabled": true,
            "mtu": 1450,
            "subnets": self.subnets.iter().map(|subnet| &subnet.id).collect::<Vec<_>>(),
        }))
    }
}

pub struct SecurityGroup {
    pub common: Common,
}

impl Resource for SecurityGroup {
    const PLURAL: &str = "security_groups";

    fn common(&self) -> &Common {
        &self.common
    }

    fn view(&self) -> Value {
        self.common.view(json!({"shared": false, "stateful": true, "security_group_rules": []}))
    }
}

pub struct Port {
    pub common: Common,
    pub network: String,
    /// The subnet's id and the address; `None` on a network without subnets.
    pub fixed_ip: Option<(String, Ipv4Addr)>,
    pub mac: String,
    pub groups: Vec<String>,
    /// The server's id, or empty.
    pub device: String,
    pub made_by_nova: bool,
}

impl Port {
    pub fn fixed_ips(&self) -> Value {
        self.fixed_ip
            .iter()
            .map(|(subnet, address)| json!({"subnet_id": subnet, "ip_address": address}))
            .collect()
    }
}

impl Resource for Port {
    const PLURAL: &str = "ports";
    const FILTERS: &[&str] = &["device_id", "device_owner", "network_id", "mac_address", "status"];

    fn common(&self) -> &Common {
        &self.common
    }

    fn own_field(&self, name: &str) -> &str {
        match (name, self.device.is_empty()) {
            ("device_id", _) => &self.device,
            ("network_id", _) => &self.network,
            ("mac_address", _) => &self.mac,
            ("device_owner", false) => "compute:nova",
            ("status", false) => "ACTIVE",
            ("status", true) => "DOWN",
            _ => "",
        }
    }

    fn view(&self) -> Value {
        let mut view = self.common.view(json!({
            "fixed_ips": self.fixed_ips(),
            "security_groups": self.groups,
            "admin_state_up": true,
            "port_security_enabled": true,
            "allowed_address_pairs": [],
            "extra_dhcp_opts": [],
            "binding:vnic_type": "normal",
        }));
        for name in Self::FILTERS {
            view[name] = self.own_field(name).into();
        }
        view
    }
}
