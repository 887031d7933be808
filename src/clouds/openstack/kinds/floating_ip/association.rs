//! Where a floating IP leads.

use std::net::IpAddr;

use super::super::prelude::*;
use crate::api::Key;
use crate::clouds::openstack::neutron::*;
use crate::clouds::openstack::nova::SERVERS;
use crate::clouds::openstack::octavia::LOAD_BALANCERS;

pub struct Association<'a> {
    pub fixed_ip: Option<&'a str>,
    pub observed: &'a Observed,
    pub pool: &'a str,
}

/// A port's id and the address on it, or else what there is to wait for.
type Choice = Result<(String, IpAddr)>;

impl Association<'_> {
    /// Turns the server, the port or the balancer that the spec names into the port and the address to send.
    pub async fn adjust(&self, desired: &mut Desired, links: &mut Links<'_, '_>) -> Result<()> {
        let (observed, current) = (self.observed, self.observed.get::<String>("port_id"));
        let ends = [("instanceId", "device_id"), ("portId", "id"), ("loadbalancerId", "id")];
        let (field, filter) =
            ends.into_iter().find(|(it, _)| desired.value(it).is_string()).unwrap_or(("noPort", ""));
        let impact = if current.is_some() { Impact::Disruptive } else { Impact::InPlace };
        desired.mend(field, Mending::UpdateAfterCreate(impact));
        let Some(mut id) = desired.value(field).as_str().map(str::to_owned) else { return Ok(()) };
        if field == "loadbalancerId" {
            id = port_of_balancer(&id, links).await?;
        }
        let is_there =
            current.as_ref() == Some(&id) || observed.attributes["port_details"]["device_id"] == *id;
        let has_address = self.fixed_ip.is_none_or(|address| address == observed.text("fixed_ip_address"));
        let mut asker = current.as_ref().and_then(|it| links.resolver.asked_to_let_go(PORTS.id(), it));
        if let Some(port) = current.filter(|_| is_there && has_address) {
            id = port;
        } else {
            let choice = match links.resolver.wait_to_follow(PORTS.id()) {
                Some(wait) => Err(wait),
                None => {
                    self.choose(PORTS.having(links.cloud, &[(filter, &id)]).await?, (field, &id), links)
                        .await?
                }
            };
            match choice {
                Ok((port, address)) => {
                    // Neutron does not choose among several addresses.
                    let there = Setting::new(field, json!({"port_id": port, "fixed_ip_address": address}));
                    desired.fix(field, there.step("Update", impact, FLOATING_IPS).into());
                    match self.taken((&port, address), links).await? {
                        None => asker = None,
                        Some(_) if asker.is_some() => {}
                        // Of those that wait for each other's places, one has to give up its own first.
                        Some(wait) if links.resolver.has_to_make_way(&wait, &[FLOATING_IPS.id()]) => {
                            desired.fix(field, nowhere(field, Vec::new()))
                        }
                        Some(wait) => desired.postpone(field, wait),
                    }
                    id = port;
                }
                Err(problem) => desired.hold(field, problem),
            }
        }
        desired.set_members(field, without_nulls(json!({"port_id": id, "fixed_ip_address": self.fixed_ip})));
        if let Some(port) = asker {
            desired.set_members(field, Members::from_iter([("port_id".to_owned(), Value::Null)]));
            desired.fix(field, nowhere(field, vec![port]));
        }
        Ok(())
    }

    /// The one of `ports` to lead to.
    async fn choose(
        &self,
        mut ports: Vec<Observed>,
        (field, id): (&str, &str),
        links: &Links<'_, '_>,
    ) -> Result<Choice> {
        let is_current = |port: &Observed| self.observed.text("port_id") == port.id;
        ports.sort_by_key(|port| (!is_current(port), port.text("created_at").to_owned(), port.id.clone()));
        let wanted = self.fixed_ip.and_then(|text| text.parse::<IpAddr>().ok());
        let mut unrouted = None;
        for port in &ports {
            let fits =
                |(address, _): &(IpAddr, &str)| address.is_ipv4() && wanted.is_none_or(|it| it == *address);
            for (address, subnet) in port.fixed_ips().into_iter().filter(fits) {
                if preflight::may_reach(links.cloud, (port.text("network_id"), subnet), self.pool).await? {
                    return Ok(self
                        .about_to_lose(port, address, links)
                        .map_or_else(|| Ok((port.id.clone(), address)), Err));
                }
                unrouted = unrouted.or(Some(subnet));
            }
        }
        let Some(subnet) = unrouted else {
            let address =
                wanted.map_or_else(|| "an IPv4 address".to_owned(), |it| format!("the address {it}"));
            let object =
                links.resolver.object_of(if field == "instanceId" { SERVERS.id() } else { PORTS.id() }, id);
            let name = object.as_ref().map_or_else(|| format!("what {field} names"), Key::to_string);
            let message = format!("{name} lacks {address}; add one there, or correct the spec");
            return Ok(Err(links.resolver.awaiting(PORTS.id(), message).about(&object)));
        };
        Ok(Err(preflight::until_routed(links, subnet)))
    }

    /// One that leads nowhere yet waits for a Port's edit, rather than being cut off by it a moment later.
    fn about_to_lose(&self, port: &Observed, address: IpAddr, links: &Links<'_, '_>) -> Option<Problem> {
        let spec = links.resolver.spec_if_it_can_follow(PORTS.id(), &port.id)?;
        let is_another =
            |entry: &Value| text(&entry["ipAddress"]).parse::<IpAddr>().is_ok_and(|it| it != address);
        let is_dropped =
            spec["fixedIp"].as_array()?.iter().all(is_another) && self.observed.text("port_id").is_empty();
        let mut unsettled =
            links.resolver.unsettled::<serde::de::IgnoredAny>(PORTS.id()).into_iter().filter(|_| is_dropped);
        let object = links.resolver.object_of(PORTS.id(), &port.id)?;
        unsettled.any(|(key, _)| key == object).then(|| links.resolver.waiting_for(&object))
    }

    /// An address has one floating IP of a pool.
    async fn taken(&self, (port, address): (&str, IpAddr), links: &Links<'_, '_>) -> Result<Option<Problem>> {
        let on_the_port = FLOATING_IPS
            .having(links.cloud, &[("port_id", port), ("floating_network_id", self.pool)])
            .await?;
        let is_holder =
            |it: &Observed| it.id != self.observed.id && it.get("fixed_ip_address") == Some(address);
        let Some(holder) = on_the_port.into_iter().find(is_holder) else { return Ok(None) };
        let other = links.cloud.gate.quote(holder.text("floating_ip_address"));
        let obstacle = format!("the floating IP {other} leads to {address} already");
        let remedy = "have it lead elsewhere, and this one follows";
        Ok(Some(links.resolver.until_freed(&[(FLOATING_IPS.id(), &holder.id)], &obstacle, remedy)))
    }
}

fn nowhere(field: &str, parents: Vec<ObjectName>) -> Fix {
    Setting::new(field, json!({"port_id": null})).letting_go("Disassociate", parents, FLOATING_IPS)
}

/// Its object's status saves a call at each poll.
async fn port_of_balancer(id: &str, links: &mut Links<'_, '_>) -> Result<String> {
    let object = links.resolver.need(LOAD_BALANCERS.id(), id)?;
    if let Some(port) = object.as_ref().and_then(|it| it.at_provider.get("vipPortId")?.as_str()) {
        return Ok(port.to_owned());
    }
    let port = LOAD_BALANCERS.read(links.cloud, id).await?.and_then(|it| it.get("vip_port_id"));
    port.ok_or_else(|| parents::missing(links.resolver, LOAD_BALANCERS, id, "loadbalancerId"))
}
