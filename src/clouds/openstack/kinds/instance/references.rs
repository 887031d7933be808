//! The other resources that a server stands on, whether the spec gives them by reference, by id or by name.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde::de::IgnoredAny;

use super::interfaces;
use super::links::ServerLinks;
use super::prelude::*;
use super::spec;
use crate::clouds::openstack::cinder::SNAPSHOTS;
use crate::clouds::openstack::glance::{IMAGES, require_usable as require_usable_image};
use crate::clouds::openstack::kinds::{key_pair::KeyPair, server_group::ServerGroup, volume::Volume};
use crate::clouds::openstack::lookup::{Lookups, Named};
use crate::clouds::openstack::neutron::{NETWORKS, PORTS, SECURITY_GROUPS, preflight};
use crate::clouds::openstack::nova::SERVERS;
use crate::clouds::openstack::rest::{self, Links, RestKind, filtered};
use crate::clouds::openstack::service::is_uuid;

/// The spec with its key pair, image, disks and server group by id.
pub fn with_ids(
    spec: &InstanceSpec,
    resolver: &mut Resolver<'_>,
    problems: &mut Problems,
) -> Result<InstanceSpec> {
    let mut spec = spec.clone();
    problems.note(fill::<KeyPair>(&mut spec.key_pair, &spec.key_pair_ref, resolver))?;
    let image = |reference: &ObjectRef, resolver: &mut Resolver<'_>| {
        let image = resolver.behind(IMAGES.id(), reference)?;
        require_usable_image(&image, resolver).map(|()| image.id)
    };
    if let Some(reference) = &spec.image_id_ref {
        spec.image_id = problems.note(image(reference, resolver))?;
    }
    for device in spec.block_device.iter_mut().flatten() {
        match (device.source_type, &device.uuid_ref) {
            (SourceType::Volume, _) => {
                device.uuid.iter_mut().for_each(|id| id.make_ascii_lowercase());
                problems.note(fill::<Volume>(&mut device.uuid, &device.uuid_ref, resolver))?;
            }
            (SourceType::Snapshot, Some(it)) => {
                device.uuid = problems.note(resolver.id_behind(SNAPSHOTS.id(), it))?
            }
            (SourceType::Image, Some(it)) => device.uuid = problems.note(image(it, resolver))?,
            _ => {}
        }
    }
    for hints in spec.scheduler_hints.iter_mut().flatten() {
        hints.group.iter_mut().for_each(|id| id.make_ascii_lowercase());
        problems.note(fill::<ServerGroup>(&mut hints.group, &hints.group_ref, resolver))?;
    }
    Ok(spec)
}

/// One that has to be waited for is left out, so that no later check calls it missing.
fn fill<K: Kind>(
    id: &mut Option<String>,
    twin: &Option<ObjectRef>,
    resolver: &mut Resolver<'_>,
) -> Result<()> {
    *id = match (id.take(), twin) {
        (Some(id), _) => resolver.uses::<K>(&id).map(|_| Some(id))?,
        (None, Some(reference)) => Some(resolver.follow::<K>(reference)?.id),
        (None, None) => None,
    };
    Ok(())
}

pub async fn require_key_pair(cloud: &OpenStack, name: &str, resolver: &Resolver<'_>) -> Result<()> {
    let Err(missing) = cloud.require_key_pair(name).await else { return Ok(()) };
    resolver.wake_on(KeyPair::ID);
    let coming = resolver
        .unmade::<Value>(KeyPair::ID)
        .into_iter()
        .find(|(key, spec)| name == spec["name"].as_str().filter(|it| !it.is_empty()).unwrap_or(&key.name));
    Err(coming.map_or(missing, |(key, _)| resolver.waiting_for(&key)))
}

/// A key pair is known by its name alone, so with other credentials that may be another key.
pub async fn require_shared_key(
    cloud: &OpenStack,
    spec: &InstanceSpec,
    resolver: &mut Resolver<'_>,
) -> Result<()> {
    let is_new = |_: &&ObjectRef| !resolver.newly_shared(KeyPair::ID).is_empty();
    let Some(reference) = spec.key_pair_ref.as_ref().filter(is_new) else { return Ok(()) };
    let shared = resolver.follow::<KeyPair>(reference)?;
    let own = KeyPair::COLLECTION.read(cloud, &shared.id).await?;
    if own.is_some_and(|it| Some(&it.attributes["fingerprint"]) == shared.at_provider.get("fingerprint")) {
        return Ok(());
    }
    let message = format!(
        "the user of this object's credentials does not have the key of {}, and Nova shares no key pairs; make a \
         KeyPair in this namespace",
        shared.key
    );
    Err(Problem::new(Reason::ReferenceNotReady, message).about([&shared.key]))
}

pub struct Networking {
    pub interfaces: Option<Vec<Interface>>,
    pub not_attachable: Vec<(Interface, Problem)>,
    pub makes_way: bool,
    pub security_groups: Option<Vec<String>>,
    pub create_takes_groups: bool,
    pub names: Entries,
}

pub async fn networking(
    cloud: &OpenStack,
    spec: &InstanceSpec,
    observed: Option<&Observed>,
    resolver: &mut Resolver<'_>,
    problems: &mut Problems,
) -> Result<Networking> {
    // The ports of a server that is at work are not read, so its pins are trusted.
    let at_rest = observed.filter(|it| it.server.takes_changes() || it.server.is_shelved());
    let in_use =
        at_rest.into_iter().flat_map(|it| it.ids_in_neutron().chain([&it.server.id])).cloned().collect();
    let mut found = ServerLinks { links: Links { cloud, resolver, in_use }, names: Entries::new() };
    let mut wanted = Vec::new();
    for entry in spec.network.iter().flatten() {
        wanted.extend(problems.note(interface(entry, &mut found).await)?);
    }
    let security_groups = security_groups(spec, &mut found, problems).await?;
    let ServerLinks { mut links, names, .. } = found;
    problems.note(links.require_shared_in_the_cloud().await)?;
    let (mut not_attachable, mut create_takes_groups) = (Vec::new(), true);
    if observed.is_none() && spec.network.is_none() {
        wanted.extend(problems.note(Box::pin(only_network(&links)).await)?.flatten());
    }
    // The ports of a server that is at work are not read, and nothing is attached to it.
    let may_attach = observed.is_none_or(|observed| observed.server.takes_changes());
    for interface in
        interfaces::unattached(&wanted, observed, links.resolver).into_iter().filter(|_| may_attach)
    {
        if let Some(observed) = observed {
            let obstacle = Box::pin(obstacle(interface, &observed.server.id, &mut links)).await?;
            not_attachable.extend(obstacle.map(|problem| (interface.clone(), problem)));
            continue;
        }
        problems.note(Box::pin(require_usable(interface, &mut links)).await)?;
        if security_groups.as_ref().is_some_and(|groups| !groups.is_empty()) {
            create_takes_groups &= has_port_security(cloud, interface).await?;
        }
    }
    let interfaces = spec.network.as_ref().map(|_| wanted);
    let makes_way = not_attachable
        .iter()
        .any(|(_, wait)| links.resolver.has_to_make_way(wait, &[SERVERS.id(), PORTS.id()]));
    Ok(Networking { interfaces, not_attachable, makes_way, security_groups, create_takes_groups, names })
}

/// The ids of both lists, sorted. `None` if neither is given.
async fn security_groups(
    spec: &InstanceSpec,
    links: &mut ServerLinks<'_, '_>,
    problems: &mut Problems,
) -> Result<Option<Vec<String>>> {
    let mut ids = BTreeSet::new();
    for group in spec.security_groups.iter().flatten().filter(|group| !group.is_empty()) {
        ids.extend(problems.note(match is_uuid(group) {
            true => links.by_id(SECURITY_GROUPS, "securityGroups", group).await,
            false => links.by_name(SECURITY_GROUPS, "securityGroups", group).await,
        })?);
    }
    for reference in spec.security_groups_refs.iter().flatten() {
        ids.extend(problems.note(links.behind(SECURITY_GROUPS, reference))?);
    }
    Ok((spec.security_groups.is_some() || spec.security_groups_refs.is_some())
        .then(|| ids.into_iter().collect()))
}

/// The interface that Nova gives a server with no `network`.
async fn only_network(Links { cloud, resolver, .. }: &Links<'_, '_>) -> Result<Option<Interface>> {
    if let Some((network, _)) = resolver.unmade::<IgnoredAny>(NETWORKS.id()).first() {
        return Err(resolver.waiting_for(network));
    }
    let fetch = cloud.list(NETWORKS.call(Method::GET, &[]), "networks", Named::read_leniently);
    let mut networks = cloud.kept::<Lookups>().shared(("networks", String::new()), fetch).await?;
    let project = cloud.session().await?.project_id.clone();
    networks.retain(|it| it.project_id.as_ref() == Some(&project) || it.shared == Some(true));
    if networks.len() > 1 {
        let offer = |problem| with_nearest(problem, "", networks.iter().map(Named::name));
        return preflight::require_one_network(cloud).await.map(|()| None).map_err(offer);
    }
    Ok(networks.pop().map(|only| Interface::Network { network: only.id, address: None }))
}

/// Nova fails a build with security groups if any of its networks lacks this, even that of a port that it is given.
async fn has_port_security(cloud: &OpenStack, interface: &Interface) -> Result<bool> {
    let network = match interface {
        Interface::Network { network, .. } => Some(network.clone()),
        Interface::Port { port } => {
            filtered(cloud, PORTS, "id", port).await?.pop().and_then(|it| it.network_id)
        }
    };
    let Some(network) = network else { return Ok(true) };
    Ok(filtered(cloud, NETWORKS, "id", &network)
        .await?
        .iter()
        .all(|it| it.port_security_enabled != Some(false)))
}

/// Whether a new server can have `interface`.
async fn require_usable(interface: &Interface, links: &mut Links<'_, '_>) -> Result<()> {
    if let Interface::Network { network, address } = interface
        && let Some(problem) = preflight::missing_subnet(links, network, address.as_slice()).await?
    {
        return Err(problem);
    }
    // What is in the way of a first create may be the very server to adopt, which the guard tells, unless it has an object.
    let old = links.resolver.own_id();
    let wait = taken(interface, old.unwrap_or_default(), links, "").await?;
    wait.filter(|it| old.is_some() || it.reason == Reason::InUse).map_or(Ok(()), Err)
}

/// Why a running server cannot have `interface` as things are.
async fn obstacle(interface: &Interface, server: &str, links: &mut Links<'_, '_>) -> Result<Option<Problem>> {
    if let Interface::Network { network, address } = interface {
        if let Some(wait) = preflight::missing_subnet(links, network, &[]).await? {
            return Ok(Some(wait));
        }
        if address.is_some()
            && let Some(problem) = preflight::missing_subnet(links, network, address.as_slice()).await?
        {
            // With no Subnet on its way, the address is most likely a slip. One that comes later still ends the stall.
            let reason = if problem.subjects.is_empty() { Reason::NotPossible } else { problem.reason };
            return Ok(Some(Problem { reason, ..problem }));
        }
    }
    let meanwhile = ". Until then the server keeps the interfaces that it has; to give one up first, leave the \
                     new entry out for one edit";
    taken(interface, server, links, meanwhile).await
}

/// Set if anything but `server` has the port or the address.
async fn taken(
    interface: &Interface,
    server: &str,
    links: &Links<'_, '_>,
    meanwhile: &str,
) -> Result<Option<Problem>> {
    Ok(match interface {
        Interface::Port { port } => {
            let port = PORTS.read(links.cloud, port).await?;
            port.filter(|it| !["", server].contains(&it.text("device_id"))).map(|port| {
                let (label, device) =
                    (links.cloud.id_and_name(&port.id, port.text("name")), port.text("device_id"));
                let obstacle = format!("port {label} is attached to {}", links.cloud.gate.quote(device));
                links.resolver.until_freed(
                    &[(SERVERS.id(), device)],
                    &obstacle,
                    &format!("detach it there first{meanwhile}"),
                )
            })
        }
        Interface::Network { network, address: Some(address) } => {
            let holders = preflight::holders_of(links.cloud, network, *address).await?;
            // A Port has its address whichever server has the port.
            let is_anothers = |it: &&rest::Observed| {
                it.text("device_id") != server || links.resolver.object_of(PORTS.id(), &it.id).is_some()
            };
            holders
                .iter()
                .find(is_anothers)
                .map(|it| preflight::until_address_is_freed(links, it, *address, meanwhile))
        }
        Interface::Network { address: None, .. } => None,
    })
}

async fn interface(entry: &spec::Network, links: &mut ServerLinks<'_, '_>) -> Result<Interface> {
    let address = fixed_address(entry)?;
    let (port, network) =
        (|port| Interface::Port { port }, |network| Interface::Network { network, address });
    match entry {
        spec::Network { port: Some(id), .. } => links.by_id(PORTS, "network", id).await.map(port),
        spec::Network { port_ref: Some(reference), .. } => links.behind(PORTS, reference).map(port),
        spec::Network { name: Some(name), .. } => links.by_name(NETWORKS, "network", name).await.map(network),
        spec::Network { uuid: Some(id), .. } => links.by_id(NETWORKS, "network", id).await.map(network),
        spec::Network { uuid_ref: Some(reference), .. } => links.behind(NETWORKS, reference).map(network),
        _ => Err(invalid_spec("each entry of network needs a name, a uuid or a port")),
    }
}

fn fixed_address(entry: &spec::Network) -> Result<Option<IpAddr>> {
    let Some(text) = entry.fixed_ip_v4.as_ref().or(entry.fixed_ip_v6.as_ref()) else { return Ok(None) };
    let message = || format!("\"{text}\" is not an IP address; correct it in spec.forProvider.network");
    text.trim().parse().map(Some).map_err(|_| invalid_spec(message()))
}
