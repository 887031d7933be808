//! FloatingIP: a public address. It owns its association, so that it can move without a new address.

mod association;

use super::prelude::*;
use crate::clouds::openstack::designate::RECORD_SETS;
use crate::clouds::openstack::neutron::ports::{Ports, balancer_of, is_a_servers, stands_alone};
use crate::clouds::openstack::neutron::*;
use crate::clouds::openstack::nova::SERVERS;
use crate::clouds::openstack::octavia::LOAD_BALANCERS;
use association::Association;

pub struct FloatingIP;

/// The floating IP as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = rules::id_or_ref("pool"),
    validation = rules::not_both_id_and_ref("subnetId"),
    validation = rules::at_most_one(&["portId", "portIdRef", "instanceId", "instanceIdRef", "loadbalancerId", "loadbalancerIdRef", "noPort"]),
    validation = Rule::new(
        "self.?fixedIp.orValue('') == '' || has(self.portIdRef) || has(self.instanceIdRef) || \
         has(self.loadbalancerIdRef) || self.?portId.orValue('') != '' || self.?instanceId.orValue('') != '' || \
         self.?loadbalancerId.orValue('') != ''"
    )
    .message("fixedIp chooses among the addresses of a port, an instance or a load balancer; name one, or remove fixedIp"),
)]
pub struct FloatingIpSpec {
    /// The external network to take the address from, by name or id. Changing it replaces the address.
    #[schemars(length(max = 255))]
    pool: Option<String>,
    /// A Network, in place of pool.
    pool_ref: Option<ObjectRef>,
    /// The subnet of the pool to take the address from. Changing it replaces the address.
    #[schemars(length(max = 36))]
    subnet_id: Option<String>,
    /// A Subnet, in place of subnetId.
    subnet_id_ref: Option<ObjectRef>,
    /// The address to ask for. Most clouds let only administrators choose it.
    #[schemars(length(max = 45))]
    #[x_kube(validation = rules::address())]
    address: Option<String>,
    #[serde(flatten)]
    labels: Labels,
    /// The port that it leads to. Changing it moves the address.
    #[schemars(length(max = 36))]
    port_id: Option<String>,
    /// A Port of this namespace, in place of portId.
    #[x_kube(validation = rules::same_namespace())]
    port_id_ref: Option<ObjectRef>,
    /// The server that it leads to, in place of portId: to its oldest port that a router connects to the pool.
    #[schemars(length(max = 36))]
    instance_id: Option<String>,
    /// An Instance of this namespace, in place of instanceId.
    #[x_kube(validation = rules::same_namespace())]
    instance_id_ref: Option<ObjectRef>,
    /// The load balancer that it leads to, in place of portId.
    #[schemars(length(max = 36))]
    loadbalancer_id: Option<String>,
    /// A LoadBalancer of this namespace, in place of loadbalancerId.
    #[x_kube(validation = rules::same_namespace())]
    loadbalancer_id_ref: Option<ObjectRef>,
    /// True keeps the address, and has it lead nowhere.
    no_port: Option<bool>,
    /// Which address of the port, the server or the balancer it leads to.
    #[schemars(length(max = 45))]
    #[x_kube(validation = rules::address())]
    fixed_ip: Option<String>,
    /// Its host name in the cloud's DNS. Changing it replaces the address.
    #[schemars(length(max = 255))]
    dns_name: Option<String>,
    /// The domain of dnsName. Changing it replaces the address.
    #[schemars(length(max = 255))]
    dns_domain: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FloatingIpObservation {
    address: Option<String>,
    port_id: Option<String>,
    fixed_ip: Option<String>,
}

/// A create leaves out where it leads, so that a refusal does not cost an address each time.
const LATER: Mending = Mending::UpdateAfterCreate(Impact::InPlace);

impl RestKind for FloatingIP {
    const COLLECTION: &Collection = FLOATING_IPS;
    const KIND: Info = Info {
        columns: &[("ADDRESS", "address"), ("FIXED-IP", "fixedIp")],
        followers: &[RECORD_SETS.kind],
        ..FLOATING_IPS.info("A floating IP address in OpenStack Neutron.", Some("its public address"))
    };
    const FIELDS: &[Field] = &[
        DESCRIPTION,
        Field::new("pool", Replace).called("floating_network_id").lives_in(NETWORKS, By::IdOrName),
        Field::new("subnetId", Mending::ReplaceIfEdited).link(SUBNETS, By::UncheckedId).not_imported(),
        // Few clouds let a member ask for an address.
        Field::new("address", Replace).called("floating_ip_address").addresses().not_imported(),
        Field::new("dnsName", Replace)
            .of_extension("dns-integration")
            .spelled(str::to_lowercase)
            .if_dropped(WITHOUT_DNS)
            .not_imported(),
        Field::new("dnsDomain", Replace)
            .of_extension("dns-integration")
            .spelled(domain)
            .if_dropped(WITHOUT_DNS)
            .not_imported(),
        Field::new("instanceId", LATER).link(SERVERS, By::UncheckedId).addresses(),
        Field::new("portId", LATER).link(PORTS, By::Id).addresses(),
        Field::new("noPort", LATER).called("port_id").null_if_true().not_imported(),
        TAGS,
        Field::new("loadbalancerId", LATER).link(LOAD_BALANCERS, By::UncheckedId).addresses(),
    ];

    type Spec = FloatingIpSpec;
    type Details = FloatingIpObservation;
    type Action = NoAction;

    async fn adjust(
        desired: &mut Desired,
        spec: &FloatingIpSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        let pool = text(desired.value("pool")).to_owned();
        let Some(observed) = observed else {
            ["instanceId", "portId", "loadbalancerId"].into_iter().for_each(|field| desired.unset(field));
            if let Some(network) = NETWORKS.read(links.cloud, &pool).await? {
                preflight::require_external(links.cloud, &network, "pool").await?;
            }
            return preflight::missing_subnet(links, &pool, &[]).await?.map_or(Ok(()), Err);
        };
        Association { fixed_ip: spec.fixed_ip.as_deref(), observed, pool: &pool }.adjust(desired, links).await
    }

    /// At any change Neutron works out the association anew, and cannot if the port has two addresses.
    fn update(observed: &Observed, mut members: Members) -> Request {
        if !members.contains_key("port_id") && !observed.text("fixed_ip_address").is_empty() {
            members.extend(
                ["port_id", "fixed_ip_address"].map(|name| (name.to_owned(), observed.text(name).into())),
            );
        }
        observed.update(members)
    }

    fn observe(observed: &Observed) -> FloatingIpObservation {
        FloatingIpObservation {
            address: observed.get("floating_ip_address"),
            port_id: observed.get("port_id"),
            fixed_ip: observed.get("fixed_ip_address"),
        }
    }

    async fn blockers(cloud: &OpenStack, observed: &Observed) -> Result<Vec<Blocker>> {
        Ok(blockers::forwardings(cloud, observed, |_| true))
    }

    async fn check_new(cloud: &OpenStack, new: &Value, old: &Observed) -> Result<()> {
        let pool = text(&new["floating_network_id"]);
        if let Some(network) = NETWORKS.read(cloud, pool).await? {
            let subnets = network.items("subnets");
            if let Some(subnet) = new.get("subnet_id").filter(|it| !subnets.contains(it)) {
                return not_possible(format!("subnet {subnet} is not on network {pool}; correct subnetId"));
            }
        }
        let Some(address) = new["floating_ip_address"].as_str() else { return Ok(()) };
        let remedy = "undo the edit, or remove address to give up the present one for any other";
        preflight::require_owner(cloud, pool, &format!("ask for the address {address}"), remedy).await?;
        let filters = [("floating_network_id", pool), ("floating_ip_address", address)];
        match FLOATING_IPS.having(cloud, &filters).await?.iter().find(|it| it.id != old.id) {
            Some(holder) => {
                not_possible(format!("floating IP {} has {address}; choose another address", holder.id))
            }
            None => Ok(()),
        }
    }

    fn connection(observed: &Observed) -> Entries {
        [("id", "id"), ("address", "floating_ip_address")]
            .map(|(key, it)| (key.into(), observed.text(it).into()))
            .into()
    }

    async fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<()> {
        let ports = Ports::read(cloud, survey).await?;
        for observed in import::all(cloud, survey, FLOATING_IPS).await?.iter() {
            let port = ports.all.iter().find(|port| port.id == observed.text("port_id"));
            let server = port
                .filter(|port| is_a_servers(port) && !stands_alone(port))
                .map(|port| port.text("device_id"));
            let balancer = port.and_then(balancer_of);
            let own = json!({
                "loadbalancerId": balancer.map(|id| LOAD_BALANCERS.link(id)),
                "instanceId": server.map(|id| SERVERS.link(id)),
                "portId": server.or(balancer).is_none().then(|| PORTS.link(observed.text("port_id"))),
                // A new port would get another address.
                "fixedIp": port.is_none_or(|it| balancer.is_none() && ports.may_choose_address(it)).then(|| observed.text("fixed_ip_address")),
            });
            import::add(survey, Self::FIELDS, observed, own).label =
                format!("ip {}", observed.text("floating_ip_address"));
        }
        Some(())
    }
}
