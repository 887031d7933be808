//! Which of a server's addresses a member has.

use std::net::IpAddr;

use serde::de::IgnoredAny;

use super::super::prelude::*;
use crate::clouds::openstack::neutron::PORTS;
use crate::clouds::openstack::octavia::{LOAD_BALANCERS, POOLS};

/// A member keeps its address for as long as the server has that.
pub async fn follow(
    desired: &mut Desired,
    (server, object): (&str, Option<&Referent<IgnoredAny>>),
    member: Option<&Observed>,
    links: &mut Links<'_, '_>,
) -> Result<()> {
    let subnet = desired.value("subnetId").as_str().map(str::to_owned);
    let stays = |it: &&Observed| subnet.as_ref().is_none_or(|subnet| subnet == it.text("subnet_id"));
    let current: Option<IpAddr> = member.filter(stays).and_then(|it| it.get("address"));
    // That saves a call at each poll. Nova's list lags behind a change, so it counts only at rest.
    let listed = object
        .iter()
        .filter(|it| it.is_ready)
        .filter_map(|it| it.at_provider.get("addresses"))
        .flat_map(items);
    if let Some(address) =
        listed.filter_map(|it| text(&it["address"]).parse().ok()).find(|it| Some(*it) == current)
    {
        desired.set("address", address);
        return Ok(());
    }
    let pool = parents::required(links, POOLS, text(desired.value("poolId")), "poolId").await?;
    let balancer = parents::required(links, LOAD_BALANCERS, pool.text("loadbalancer_id"), "poolId").await?;
    let is_ipv6 = balancer.text("vip_address").contains(':');
    let ports = PORTS.having(links.cloud, &[("device_id", server)]).await?;
    let all = ports.iter().flat_map(|port| port.fixed_ips().into_iter().map(move |it| (port, it)));
    let best = all.filter(|(_, (_, on))| subnet.as_ref().is_none_or(|it| it == on)).min_by_key(
        |(port, (address, on))| {
            let is_far = [
                Some(*address) != current,
                *on != balancer.text("vip_subnet_id"),
                address.is_ipv6() != is_ipv6,
                port.text("network_id") != balancer.text("vip_network_id"),
            ];
            (is_far, port.text("created_at"), *address)
        },
    );
    let Some((_, (address, on))) = best else {
        if object.is_none() {
            links.cloud.require_server(server, "instanceId").await?;
        }
        let name = object.as_ref().map_or_else(|| format!("server {server}"), |it| it.key.to_string());
        let place = subnet.map(|it| format!(" on subnet {it}")).unwrap_or_default();
        let message = format!("{name} has no address{place}; give it one, or correct the spec");
        return Err(Problem::new(Reason::ReferenceNotReady, message).about(object.iter().map(|it| &it.key)));
    };
    desired.set("address", address);
    desired.also_at_create.insert("subnet_id".to_owned(), on.into());
    Ok(())
}
