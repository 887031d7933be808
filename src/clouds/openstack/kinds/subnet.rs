//! Subnet: a block of addresses on a network.

use std::net::IpAddr;

use ipnet::IpNet;

use super::SubnetPool;
use super::prelude::*;
use crate::clouds::openstack::neutron::*;
use crate::guard::LettingGo;

pub struct Subnet;

/// The subnet as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = rules::id_or_ref("networkId"),
    validation = rules::at_most_one(&["gatewayIp", "noGateway"]),
    validation = Rule::new("self.?cidr.orValue('') != '' || self.?subnetpoolId.orValue('') != '' || has(self.subnetpoolIdRef)")
        .message("set cidr, or subnetpoolId to take a block from a pool"),
    validation = rules::not_both_id_and_ref("subnetpoolId"),
    validation = Rule::new("!has(self.prefixLength) || self.?cidr.orValue('') == ''")
        .message("cidr and prefixLength are both set; keep only one, so that they cannot disagree"),
    validation = Rule::new("!has(self.ipVersion) || !has(self.cidr) || !isCIDR(self.cidr) || cidr(self.cidr).ip().family() == self.ipVersion")
        .message("ipVersion is not that of cidr; correct it, or leave it out"),
    validation = Rule::new(
        "!has(self.allocationPool) || !has(self.cidr) || !isCIDR(self.cidr) || self.allocationPool.all(pool, \
         !isIP(pool.start) || !isIP(pool.end) || (cidr(self.cidr).containsIP(pool.start) && cidr(self.cidr).containsIP(pool.end)))"
    )
    .message("an allocationPool lies outside cidr; correct its start and end"),
)]
pub struct SubnetSpec {
    /// The network. Changing it replaces the subnet.
    #[schemars(length(max = 36))]
    network_id: Option<String>,
    /// A Network of this namespace, in place of networkId.
    #[x_kube(validation = rules::same_namespace())]
    network_id_ref: Option<ObjectRef>,
    /// The subnet's name. Defaults to the object's.
    #[schemars(length(max = 255))]
    name: Option<String>,
    #[serde(flatten)]
    labels: Labels,
    /// Its addresses, such as 192.0.2.0/24. Changing them replaces the subnet.
    #[schemars(length(max = 49))]
    #[x_kube(validation = rules::cidr())]
    cidr: Option<String>,
    /// 4 or 6. Defaults to that of cidr, and without one to 4.
    #[x_kube(validation = Rule::new("self in [4, 6]").message("write 4 or 6"))]
    ip_version: Option<i32>,
    /// The id of a subnet pool to take the addresses from. Changing it replaces the subnet.
    #[schemars(length(max = 36))]
    subnetpool_id: Option<String>,
    /// A SubnetPool, in place of subnetpoolId.
    subnetpool_id_ref: Option<ObjectRef>,
    /// The size of the block to take from the pool, in place of cidr. Changing it replaces the subnet.
    #[schemars(range(min = 1, max = 128))]
    prefix_length: Option<u32>,
    /// The default gateway. A new subnet takes its first address.
    #[schemars(length(max = 45))]
    #[x_kube(validation = rules::address())]
    gateway_ip: Option<String>,
    /// True leaves it without a gateway.
    no_gateway: Option<bool>,
    /// Exactly the ranges that addresses are handed out from. A new subnet takes all but the gateway; [] means none.
    #[schemars(length(max = 64))]
    allocation_pool: Option<Vec<Pool>>,
    /// Whether its hosts are configured by DHCP.
    enable_dhcp: Option<bool>,
    /// Name servers, in the order in which they are tried.
    #[schemars(length(max = 16), inner(length(max = 45)))]
    #[x_kube(validation = Rule::new("self.all(it, isIP(it))").message("write IP addresses, such as 192.0.2.53"))]
    dns_nameservers: Option<Vec<String>>,
    /// Exactly the routes that DHCP gives its hosts.
    #[schemars(length(max = 64))]
    host_routes: Option<Vec<Route>>,
    /// Whether its addresses are published in the cloud's DNS.
    dns_publish_fixed_ip: Option<bool>,
    /// The only kinds of ports that get its addresses, such as compute:nova.
    #[schemars(length(max = 16))]
    service_types: Option<Vec<String>>,
    /// How hosts get their IPv6 addresses. Changing it replaces the subnet.
    ipv6_address_mode: Option<Ipv6Mode>,
    /// What Neutron's router advertises. Changing it replaces the subnet.
    ipv6_ra_mode: Option<Ipv6Mode>,
}

/// A range of addresses, both ends included.
#[derive(Deserialize, Serialize, KubeSchema)]
#[x_kube(validation = Rule::new("isIP(self.start) && isIP(self.end)").message("start and end must be IP addresses"))]
pub struct Pool {
    #[schemars(length(max = 45))]
    start: String,
    #[schemars(length(max = 45))]
    end: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ipv6Mode {
    Slaac,
    Dhcpv6Stateful,
    Dhcpv6Stateless,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SubnetObservation {
    name: Option<String>,
    network_id: Option<String>,
    cidr: Option<String>,
    gateway_ip: Option<String>,
}

const POOL: &[Field] = &[Field::part("start"), Field::part("end")];

impl RestKind for Subnet {
    const COLLECTION: &Collection = SUBNETS;
    const KIND: Info = Info {
        columns: &[("CIDR", "cidr")],
        ..SUBNETS.info("A subnet of a network in OpenStack Neutron.", None)
    };
    const FIELDS: &[Field] = &[
        DESCRIPTION,
        NAME,
        Field::new("gatewayIp", DISRUPTIVE).addresses().along_with(&["allocationPool"]),
        Field::new("noGateway", DISRUPTIVE)
            .called("gateway_ip")
            .null_if_true()
            .along_with(&["allocationPool"]),
        Field::new("allocationPool", IN_PLACE).called("allocation_pools").items(POOL).addresses(),
        Field::new("enableDhcp", DISRUPTIVE).usually("true"),
        Field::new("dnsNameservers", IN_PLACE).addresses().ordered(),
        Field::new("hostRoutes", IN_PLACE).items(ROUTE).addresses(),
        Field::new("dnsPublishFixedIp", IN_PLACE)
            .of_extension("subnet-dns-publish-fixed-ip")
            .usually("false"),
        Field::new("serviceTypes", IN_PLACE),
        Field::new("networkId", Replace).lives_in(NETWORKS, By::Id),
        Field::new("cidr", Replace).spelled(canonical_cidr).addresses(),
        Field::new("ipVersion", Replace).or(version_of_the_block).not_imported(),
        Field::new("subnetpoolId", Replace).link(SubnetPool::COLLECTION, By::UncheckedId),
        Field::new("prefixLength", Replace).called("prefixlen").not_imported(),
        Field::new("ipv6AddressMode", Replace),
        Field::new("ipv6RaMode", Replace),
        TAGS,
    ];

    type Spec = SubnetSpec;
    type Details = SubnetObservation;
    type Action = NoAction;

    async fn adjust(
        desired: &mut Desired,
        spec: &SubnetSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        if observed.is_none() && desired.value("ipVersion").is_null() {
            desired.set("ipVersion", 4);
        }
        // Neutron shows the length only as a part of the block.
        if observed.and_then(Observed::block).map(|it| it.prefix_len().into()) == spec.prefix_length {
            desired.unset("prefixLength");
        }
        if let Some(old) = observed.filter(|old| desired.needs_a_replacement(old)) {
            if desired.differs("cidr", old) {
                // They speak of the new block.
                for field in ["gatewayIp", "allocationPool", "hostRoutes"] {
                    desired.mend(field, Replace);
                }
            }
            let mut users = ports_in_the_way(links.cloud, old).await?;
            users.retain(|port| blockers::port(links.cloud, port).is_some());
            let follows = |port: &Observed| {
                let spec = links.resolver.spec_if_it_can_follow(PORTS.id(), &port.id);
                spec.is_some_and(|spec| can_follow(&spec["fixedIp"], port, old, desired))
            };
            desired.dependants_let_go = match users.iter().filter(|port| follows(port)).count() {
                count if count == 0 || desired.differs("networkId", old) => LettingGo::None,
                count if count < users.len() => LettingGo::Some,
                _ => LettingGo::All,
            };
        }
        Ok(())
    }

    fn observe(observed: &Observed) -> SubnetObservation {
        SubnetObservation {
            name: observed.get("name"),
            network_id: observed.get("network_id"),
            cidr: observed.get("cidr"),
            gateway_ip: observed.get("gateway_ip"),
        }
    }

    async fn check_new(cloud: &OpenStack, new: &Value, old: &Observed) -> Result<()> {
        let network = text(&new["network_id"]);
        preflight::require_owner(cloud, network, "add a subnet", "choose another network").await?;
        if let Some(pool) = new["subnetpool_id"].as_str()
            && cloud.find::<Value>(NEUTRON.get(&["subnetpools", pool]), "subnetpool").await?.is_none()
        {
            return Err(not_in_project("subnet pool with the id", pool, "subnetpoolId"));
        }
        let block = new["cidr"].as_str().and_then(|cidr| cidr.parse::<IpNet>().ok());
        if let Some(contradiction) = contradiction(new, block) {
            return not_possible(contradiction.to_owned());
        }
        let mut others = SUBNETS.having(cloud, &[("network_id", network)]).await?;
        others.retain(|it| it.id != old.id);
        block.map_or(Ok(()), |block| preflight::require_no_overlap(block, &others))
    }

    async fn blockers(cloud: &OpenStack, observed: &Observed) -> Result<Vec<Blocker>> {
        Ok(blockers::ports(cloud, &ports_in_the_way(cloud, observed).await?))
    }
}

/// Whether a Port with this `fixedIp` can have all its addresses once `old` has been replaced.
fn can_follow(fixed_ips: &Value, port: &Observed, old: &Observed, new: &Desired) -> bool {
    let new_block = text(new.value("cidr")).parse::<IpNet>().ok();
    let has_a_home = |address: IpAddr| {
        new_block.is_some_and(|it| it.contains(&address))
            || port.fixed_ips().iter().any(|(has, subnet)| *has == address && *subnet != old.id)
    };
    let is_lost = |entry: &Value| {
        text(&entry["subnetId"]).eq_ignore_ascii_case(&old.id)
            || text(&entry["ipAddress"]).parse().is_ok_and(|it| !has_a_home(it))
    };
    // With no list, a port gets its addresses once.
    fixed_ips.is_array() && !items(fixed_ips).any(is_lost)
}

fn version_of_the_block(spec: &Value) -> Option<Value> {
    Some(json!(if matches!(spec["cidr"].as_str()?.parse(), Ok(IpNet::V6(_))) { 6 } else { 4 }))
}

pub(super) async fn ports_in_the_way(cloud: &OpenStack, subnet: &Observed) -> Result<Vec<Observed>> {
    let on_it = format!("subnet_id={}", subnet.id);
    let mut filters = vec![("fixed_ips", &*on_it)];
    // Every port of the network has such an address, and cannot give it up before the subnet goes.
    if is_autoconfigured(&subnet.attributes) {
        filters.extend(ports::OF_ROUTERS.map(|owner| ("device_owner", owner)));
    }
    PORTS.having(cloud, &filters).await
}

/// What Neutron refuses in any new subnet.
fn contradiction(new: &Value, block: Option<IpNet>) -> Option<&'static str> {
    let modes =
        Vec::from_iter(["ipv6_address_mode", "ipv6_ra_mode"].iter().filter_map(|it| new[it].as_str()));
    let gateway = new["gateway_ip"].as_str().and_then(|text| text.parse::<IpAddr>().ok());
    Some(match modes[..] {
        [_, ..] if new["ip_version"] != 6 => "ipv6AddressMode and ipv6RaMode are for IPv6; remove them",
        [_, ..] if new["enable_dhcp"] == false => {
            "ipv6AddressMode and ipv6RaMode need DHCP; remove enableDhcp"
        }
        [one, other] if one != other => "ipv6AddressMode and ipv6RaMode differ; make them the same",
        _ if is_autoconfigured(new) && block.is_some_and(|it| it.prefix_len() != 64) => {
            "addresses by SLAAC need a /64; correct cidr"
        }
        _ if gateway.is_some_and(|it| it.is_ipv6() != (new["ip_version"] == 6)) => {
            "gatewayIp is of the other IP version; correct it"
        }
        _ => return None,
    })
}

fn is_autoconfigured(subnet: &Value) -> bool {
    let modes = ["ipv6_address_mode", "ipv6_ra_mode"];
    modes.iter().any(|mode| matches!(subnet[mode].as_str(), Some("slaac" | "dhcpv6-stateless")))
}
