//! What Neutron would hold against a new resource, found out before the old one is removed (G12).

use std::net::IpAddr;

use ipnet::IpNet;

use super::collections::{NETWORKS, PORTS, ROUTERS, SUBNETS};
use super::ports::{OF_ROUTERS, interfaces_of};
use crate::api::Key;
use crate::clouds::openstack::nova::SERVERS;
use crate::clouds::openstack::prelude::*;
use crate::clouds::openstack::rest::{Links, Observed, filtered};
use crate::guard::words::name_some;

/// For what Neutron's policy keeps for a network's owner and for administrators.
pub async fn require_owner(cloud: &OpenStack, network: &str, to: &str, remedy: &str) -> Result<()> {
    // Only an administrator is shown how a network is provided.
    let is_closed = |it: &Observed| it.is_foreign && it.attributes.get("provider:network_type").is_none();
    match NETWORKS.read(cloud, network).await?.filter(is_closed) {
        Some(network) => not_possible(format!(
            "{} is another project's, and Neutron lets only its owner {to}; {remedy}",
            network.in_words(cloud)
        )),
        None => Ok(()),
    }
}

pub async fn holders_of(cloud: &OpenStack, network: &str, address: IpAddr) -> Result<Vec<Observed>> {
    PORTS.having(cloud, &[("network_id", network), ("fixed_ips", &format!("ip_address={address}"))]).await
}

/// `more` follows the remedy.
pub fn until_address_is_freed(
    links: &Links<'_, '_>,
    holder: &Observed,
    address: IpAddr,
    more: &str,
) -> Problem {
    let obstacle = format!("{} has the address {address}", holder.in_words(links.cloud));
    let holders = [(PORTS.id(), &*holder.id), (SERVERS.id(), holder.text("device_id"))];
    links.resolver.until_freed(
        &holders,
        &obstacle,
        &format!("choose another, or take it from that port first{more}"),
    )
}

/// `gives_way` tells by a port's id whether it goes first.
pub async fn require_free_address(
    cloud: &OpenStack,
    network: &str,
    address: IpAddr,
    gives_way: impl Fn(&str) -> bool,
) -> Result<()> {
    let holders = holders_of(cloud, network, address).await?;
    let Some(holder) = holders.iter().find(|port| !gives_way(&port.id)) else { return Ok(()) };
    let message = format!(
        "{} has the address {address}; choose another, or free that one first",
        holder.in_words(cloud)
    );
    Err(Problem::new(Reason::InUse, message))
}

pub async fn require_free_port(cloud: &OpenStack, id: &str) -> Result<()> {
    let Some(port) = PORTS.read(cloud, id).await?.filter(|it| !it.text("device_id").is_empty()) else {
        return Ok(());
    };
    let device = cloud.gate.quote(port.text("device_id"));
    Err(Problem::new(
        Reason::InUse,
        format!("{} is attached to {device}; detach it there first", port.in_words(cloud)),
    ))
}

/// Nova chooses a server's network only where there is no choice.
pub async fn require_one_network(cloud: &OpenStack) -> Result<()> {
    let fields = ["id", "project_id", "shared"].map(|field| ("fields", field));
    let networks = NETWORKS.having(cloud, &fields).await?;
    match networks.iter().filter(|it| !it.is_foreign || it.attributes["shared"] == true).count() {
        0 | 1 => Ok(()),
        count => {
            not_possible(format!("the project has {count} networks; choose in spec.forProvider.network"))
        }
    }
}

/// For a floating IP's pool and a router's gateway.
pub async fn require_external(cloud: &OpenStack, network: &Observed, field: &str) -> Result<()> {
    if network.attributes["router:external"] != false {
        return Ok(());
    }
    let external = NETWORKS.having(cloud, &[("router:external", "true")]).await?;
    let name = |it: &Observed| cloud.gate.quote(&it.get::<String>("name").unwrap_or_else(|| it.id.clone()));
    let mut names = Vec::from_iter(external.iter().map(name));
    names.sort();
    let what_next = match names.is_empty() {
        true => "the project sees none that is; ask the cloud's operator".to_owned(),
        false => format!("set spec.forProvider.{field} to one that is: {}", name_some(&names)),
    };
    not_possible(format!("network {} is not external; {what_next}", name(network)))
}

/// Neutron refuses two subnets that overlap on one network, and on one router.
pub fn require_no_overlap(block: IpNet, others: &[Observed]) -> Result<()> {
    let overlapping = |other: &Observed| {
        other.block().filter(|it| it.contains(&block) || block.contains(it)).map(|it| (other.id.clone(), it))
    };
    match others.iter().find_map(overlapping) {
        Some((id, other)) => {
            not_possible(format!("{block} overlaps subnet {id}, which is {other}; choose another"))
        }
        None => Ok(()),
    }
}

/// Whether a router connects a subnet to `pool`. False only where it is certain, since another project's routers and
/// their ports may be hidden.
pub async fn may_reach(cloud: &OpenStack, (network, subnet): (&str, &str), pool: &str) -> Result<bool> {
    let on_the_subnet = format!("subnet_id={subnet}");
    let mut filters = Vec::from(OF_ROUTERS.map(|owner| ("device_owner", owner)));
    filters.push(("fixed_ips", &on_the_subnet));
    for interface in PORTS.having(cloud, &filters).await? {
        let router = ROUTERS.read(cloud, interface.text("device_id")).await?;
        if router.is_none_or(|router| router.gateway() == Some(pool)) {
            return Ok(true);
        }
    }
    Ok(NETWORKS.read(cloud, network).await?.is_none_or(|network| network.is_foreign))
}

/// The wait for a router between a subnet and a floating IP's pool.
pub fn until_routed(Links { resolver, .. }: &Links<'_, '_>, subnet: &str) -> Problem {
    resolver.wake_on(ROUTERS.id());
    let subnet =
        resolver.object_of(SUBNETS.id(), subnet).map_or(format!("subnet {subnet}"), |it| it.to_string());
    let message = format!(
        "no router connects {subnet} to the pool; add a RouterInterface between it and a Router whose external network is the pool"
    );
    resolver.awaiting(super::ROUTER_INTERFACES.id(), message)
}

/// Those on its inner side.
pub async fn subnets_of_router(cloud: &OpenStack, router: &str) -> Result<Vec<Observed>> {
    let ports = interfaces_of(cloud, router).await?;
    let filters =
        Vec::from_iter(ports.iter().flat_map(Observed::fixed_ips).map(|(_, subnet)| ("id", subnet)));
    if filters.is_empty() { Ok(Vec::new()) } else { SUBNETS.having(cloud, &filters).await }
}

/// `resource` is `network` or `router`.
pub async fn require_zones(cloud: &OpenStack, resource: &str, new: &Value) -> Result<()> {
    let hints = items(&new["availability_zone_hints"]).as_slice();
    if hints.is_empty() {
        return Ok(());
    }
    let zones: Option<Vec<Value>> =
        cloud.find(NEUTRON.get(&["availability_zones"]), "availability_zones").await?;
    let exists =
        |hint: &Value| zones.iter().flatten().any(|it| it["name"] == *hint && it["resource"] == resource);
    let Some(hint) = hints.iter().find(|hint| !exists(hint)) else { return Ok(()) };
    let message = format!(
        "Neutron has no zone {hint} for a {resource}; correct spec.forProvider.availabilityZoneHints"
    );
    Err(not_found(message))
}

/// Why a port cannot be made on `network` yet. A port gets its addresses once, from the subnets that are there at that
/// moment.
pub async fn missing_subnet(
    links: &mut Links<'_, '_>,
    network: &str,
    addresses: &[IpAddr],
) -> Result<Option<Problem>> {
    let object = links.resolver.need(NETWORKS.id(), network)?.map(|referent| referent.key);
    let (cloud, resolver) = (links.cloud, &*links.resolver);
    let shared = resolver.shared_object(NETWORKS.id(), network);
    let name =
        object.as_ref().or(shared.as_ref()).map_or_else(|| format!("network {network}"), Key::to_string);
    let waiting = |message| Ok(Some(resolver.awaiting(SUBNETS.id(), message).about(&shared)));
    let is_on = |object: &Option<Key>, spec: &Value| {
        object.as_ref().is_some_and(|it| spec["networkIdRef"]["name"] == *it.name)
            || text(&spec["networkId"]).eq_ignore_ascii_case(network)
    };
    let is_on_it = |spec: &Value| is_on(&object, spec);
    if shared.iter().flat_map(|it| resolver.unmade_beside(it, SUBNETS.id())).any(|spec| is_on(&shared, &spec))
    {
        return waiting(format!("waiting for the subnets of {name}"));
    }
    if let Some((subnet, _)) = resolver.unmade(SUBNETS.id()).into_iter().find(|(_, spec)| is_on_it(spec)) {
        return Ok(Some(resolver.waiting_for(&subnet)));
    }
    let mut known = filtered(cloud, NETWORKS, "id", network).await?.pop().and_then(|it| it.subnets);
    if known.as_ref().is_none_or(Vec::is_empty) || !addresses.is_empty() {
        // That answer is shared, and may be a moment too old.
        known = NETWORKS.read(cloud, network).await?.and_then(|it| it.get("subnets"));
    }
    let Some(known) = known else { return Ok(None) };
    if known.is_empty() {
        return waiting(format!("{name} has no subnet yet; add a Subnet to it"));
    }
    if addresses.is_empty() {
        return Ok(None);
    }
    let subnets = SUBNETS.having(cloud, &[("network_id", network)]).await?;
    let blocks = Vec::from_iter(subnets.iter().filter_map(Observed::block));
    let stray = addresses.iter().find(|address| !blocks.iter().any(|block| block.contains(*address)));
    // Another project's subnets may be hidden.
    let Some(address) = stray.filter(|_| blocks.len() >= known.len()) else { return Ok(None) };
    let will_hold_it =
        |spec: &Value| text(&spec["cidr"]).parse::<IpNet>().is_ok_and(|it| it.contains(address));
    let coming =
        resolver.unsettled(SUBNETS.id()).into_iter().find(|(_, spec)| is_on_it(spec) && will_hold_it(spec));
    if let Some((subnet, _)) = coming {
        return Ok(Some(resolver.waiting_for(&subnet)));
    }
    waiting(format!(
        "no subnet of {name} holds {address}; add a Subnet that does, or correct the fixed address"
    ))
}
