//! PoolMember: an address and a port that get a share of a pool's requests. Octavia cannot change those, so a new
//! member is added first, and then the old one goes.

mod server;
mod traffic;

use std::net::IpAddr;

use super::prelude::*;
use crate::clouds::openstack::drain::is_drained;
use crate::clouds::openstack::neutron::SUBNETS;
use crate::clouds::openstack::neutron::ports::{Ports, is_a_servers};
use crate::clouds::openstack::nova::SERVERS;
use crate::clouds::openstack::octavia::*;
use crate::guard;

pub struct PoolMember;

/// The member as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = rules::id_or_ref("poolId"),
    validation = rules::exactly_one(&["address", "instanceId", "instanceIdRef"]),
    validation = rules::not_both_id_and_ref("subnetId"),
)]
pub struct PoolMemberSpec {
    #[serde(flatten)]
    common: Common,
    /// Its pool. Changing it replaces the member.
    #[schemars(length(max = 36))]
    pool_id: Option<String>,
    /// A Pool of this namespace, in place of poolId.
    #[x_kube(validation = rules::same_namespace())]
    pool_id_ref: Option<ObjectRef>,
    /// Where requests go. A change adds a new member, and then removes the old one.
    #[schemars(length(max = 45))]
    #[x_kube(validation = rules::address())]
    address: Option<String>,
    /// The server whose address it has, in place of address: the one on subnetId, or else the one nearest to the balancer.
    #[schemars(length(max = 36))]
    instance_id: Option<String>,
    /// An Instance, in place of instanceId. The member follows it to a new address, and to a new server.
    instance_id_ref: Option<ObjectRef>,
    /// The port that requests go to. A change adds a new member, and then removes the old one.
    #[schemars(range(min = 1, max = 65535))]
    protocol_port: u32,
    /// The subnet through which the balancer reaches it. Defaults to that of the server's address, or else to the balancer's.
    #[schemars(length(max = 36))]
    subnet_id: Option<String>,
    /// A Subnet, in place of subnetId.
    subnet_id_ref: Option<ObjectRef>,
    /// Its share of the requests. With 0 it gets no new ones, and finishes those that it has.
    #[schemars(range(max = 256))]
    weight: Option<u32>,
    /// True gives it requests only while all other members are down.
    backup: Option<bool>,
    /// The address that the health monitor checks, if that is another.
    #[schemars(length(max = 45))]
    #[x_kube(validation = rules::address())]
    monitor_address: Option<String>,
    /// The port that the health monitor checks, if that is another.
    #[schemars(range(min = 1, max = 65535))]
    monitor_port: Option<u32>,
    /// Whether the balancer reaches it through SR-IOV, which its flavor has to allow. Changing it replaces the member.
    request_sriov: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PoolMemberObservation {
    name: Option<String>,
    pool_id: Option<String>,
    address: Option<String>,
    protocol_port: Option<u32>,
    /// 0 while it is drained.
    weight: Option<u32>,
    /// What the health monitor says: ONLINE, DRAINING, ERROR, OFFLINE or NO_MONITOR.
    operating_status: Option<String>,
}

impl RestKind for PoolMember {
    const COLLECTION: &Collection = MEMBERS;
    const KIND: Info = Info {
        columns: &[("ADDRESS", "address"), ("PORT", "protocolPort"), ("HEALTH", "operatingStatus")],
        ..MEMBERS.info("A member of a load balancer's pool in OpenStack Octavia.", None)
    };
    const FIELDS: &[Field] = &[
        Field::new("poolId", Mending::Parent).lives_in(POOLS, By::UncheckedId),
        NAME,
        Field::new("address", CreateOnly),
        Field::new("instanceId", CreateOnly).link(SERVERS, By::UncheckedId).not_imported(),
        Field::new("protocolPort", CreateOnly),
        Field::new("subnetId", Replace).link(SUBNETS, By::Id),
        Field::new("requestSriov", Mending::ReplaceIfEdited).since(30).not_imported(),
        Field::new("weight", IN_PLACE).usually("1"),
        Field::new("backup", IN_PLACE).usually("false"),
        Field::new("monitorAddress", IN_PLACE).addresses(),
        Field::new("monitorPort", IN_PLACE),
        ADMIN_STATE_UP,
        TAGS,
        traffic::FIELD,
    ];
    const KEY: Option<fn(&Value) -> String> = Some(endpoint);
    const IS_FOUND_BY_KEY: bool = false;
    const IS_SUPERSEDED: bool = true;
    const INHERITED: &[&str] = &["weight", "backup", "admin_state_up", "monitor_port", "tags"];

    type Spec = PoolMemberSpec;
    type Details = PoolMemberObservation;
    type Action = NoAction;

    async fn adjust(
        desired: &mut Desired,
        spec: &PoolMemberSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        let mut asker = None;
        if let Some(server) = desired.value("instanceId").as_str().map(str::to_owned) {
            desired.unset("instanceId");
            let object = match &spec.instance_id_ref {
                Some(reference) => Some(links.resolver.behind(SERVERS.id(), reference)?),
                None => links.resolver.need(SERVERS.id(), &server)?,
            };
            server::follow(desired, (&server, object.as_ref()), observed, links).await?;
            asker = object.filter(|it| traffic::is_unwanted(it, observed)).map(|it| it.key);
        }
        traffic::follow(desired, asker, observed, links).await?;
        let (wanted, has) =
            (endpoint(&desired.members_at_create().into()), observed.map(|it| endpoint(&it.attributes)));
        let mut fix = Fix::Replace;
        if has.as_ref() != Some(&wanted) {
            let port = desired.value("protocolPort").to_string();
            let filters = [
                ("pool_id", text(desired.value("poolId"))),
                ("address", text(desired.value("address"))),
                ("protocol_port", &port),
            ];
            let holder = MEMBERS.having(links.cloud, &filters).await?.pop();
            match observed {
                Some(observed) => {
                    fix = superseding(
                        observed,
                        &wanted,
                        (holder.as_ref(), "has that address and port"),
                        links.resolver,
                    );
                    // The new one is made on the new subnet.
                    desired.fix("subnetId", fix.clone());
                }
                None => holder.map_or(Ok(()), |it| require_own(&it, &desired.mark, links))?,
            }
        }
        if let Some(member) = observed {
            desired.predecessor_stays = first_check(member, links).await?;
        }
        desired.compare("address", guard::Value::text(&wanted), has.as_deref().map(guard::Value::text), fix);
        Ok(())
    }

    fn observe(member: &Observed) -> PoolMemberObservation {
        PoolMemberObservation {
            name: member.get("name"),
            pool_id: member.get("pool_id"),
            address: member.get("address"),
            protocol_port: member.get("protocol_port"),
            weight: if is_drained(member) { Some(0) } else { member.get("weight") },
            operating_status: member.get("operating_status"),
        }
    }

    /// One that has a server's address names that server, and so follows it.
    async fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<()> {
        let members = import::all(cloud, survey, MEMBERS).await?;
        if members.is_empty() {
            return Some(());
        }
        let ports = Ports::read(cloud, survey).await?;
        let of_servers = ports.all.iter().filter(|port| is_a_servers(port));
        let servers = std::collections::HashMap::<_, _>::from_iter(
            of_servers.flat_map(|port| port.fixed_ips().into_iter().map(|it| (it, port.text("device_id")))),
        );
        for member in members.iter() {
            let server = member.get("address").and_then(|it| servers.get(&(it, member.text("subnet_id"))));
            let own = server.map_or(json!({}), |id| json!({"address": null, "instanceId": SERVERS.link(id)}));
            let added = import::add(survey, Self::FIELDS, member, own);
            if added.label.is_empty() {
                added.label = format!("member {}", endpoint(&member.attributes));
            }
        }
        Some(())
    }
}

/// "10.0.0.5:80", or "[2001:db8::5]:80".
fn endpoint(member: &Value) -> String {
    let (address, port) = (text(&member["address"]), &member["protocol_port"]);
    match address.parse::<IpAddr>() {
        Ok(IpAddr::V6(address)) => format!("[{address}]:{port}"),
        _ => format!("{address}:{port}"),
    }
}

/// A new member is OFFLINE until its monitor has checked it. So is every member of a pool that no listener uses, which is
/// why only an old one that is ONLINE has to stay.
async fn first_check(member: &Observed, links: &Links<'_, '_>) -> Result<Option<Problem>> {
    let is_unchecked =
        member.text("operating_status") == "OFFLINE" && member.attributes["admin_state_up"] != false;
    for id in links.resolver.predecessors().iter().filter(|_| is_unchecked) {
        let old = MEMBERS.read_below(links.cloud, member.text("pool_id"), id).await?;
        if old.is_some_and(|it| it.text("operating_status") == "ONLINE") {
            let message = format!(
                "the new member has not passed the pool's health monitor, so the old one stays; check what listens on {}, or \
                 undo the edit",
                endpoint(&member.attributes)
            );
            return Ok(Some(Problem::new(Reason::Unhealthy, message)));
        }
    }
    Ok(None)
}

/// A pool has each address and port once. One with the object's mark is what it is making, or is to replace.
fn require_own(holder: &Observed, mark: &Mark, links: &Links<'_, '_>) -> Result<()> {
    if holder.mark.as_ref().is_some_and(|it| it.key == mark.key)
        || links.resolver.own_id() == Some(&holder.id)
    {
        return Ok(());
    }
    let (id, obstacle) = (
        &holder.id,
        format!("{} has {} already", holder.in_words(links.cloud), endpoint(&holder.attributes)),
    );
    if links.resolver.object_of(MEMBERS.id(), id).is_some() || matches!(holder.health(), Health::Going) {
        links.resolver.wake_on(MEMBERS.id());
        let message =
            format!("{obstacle}; this one follows when that has gone. If it is to stay, delete this object");
        return Err(Problem::new(Reason::InUse, message).about(&links.resolver.object_of(MEMBERS.id(), id)));
    }
    let message = format!(
        "{obstacle}; change this spec, delete that member, or adopt it by putting {id} into the annotation \
         crossplane.io/external-name"
    );
    Err(Problem::new(Reason::NameTaken, message))
}
