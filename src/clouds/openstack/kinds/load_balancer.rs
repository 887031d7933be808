//! LoadBalancer: an address, and the machines behind it that listeners and pools configure.

use std::net::IpAddr;

use super::QoSPolicy;
use super::prelude::*;
use crate::clouds::openstack::designate::RECORD_SETS;
use crate::clouds::openstack::neutron::{FLOATING_IPS, NETWORKS, PORTS, SECURITY_GROUPS, SUBNETS, preflight};
use crate::clouds::openstack::octavia::*;
use crate::clouds::openstack::service::OCTAVIA;

pub struct LoadBalancer;

/// The load balancer as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = rules::not_both_id_and_ref("vipSubnetId"),
    validation = rules::not_both_id_and_ref("vipNetworkId"),
    validation = rules::not_both_id_and_ref("vipPortId"),
    validation = rules::not_both_id_and_ref("vipQosPolicyId"),
    validation = rules::at_least_one(&[
        "vipSubnetId", "vipSubnetIdRef", "vipNetworkId", "vipNetworkIdRef", "vipPortId", "vipPortIdRef",
    ]),
)]
pub struct LoadBalancerSpec {
    #[serde(flatten)]
    common: Common,
    /// Free text.
    #[schemars(length(max = 255))]
    description: Option<String>,
    /// The subnet of its address. Changing it replaces the balancer.
    #[schemars(length(max = 36))]
    vip_subnet_id: Option<String>,
    /// A Subnet, in place of vipSubnetId.
    vip_subnet_id_ref: Option<ObjectRef>,
    /// The network of its address, on which Octavia chooses a subnet. Changing it replaces the balancer.
    #[schemars(length(max = 36))]
    vip_network_id: Option<String>,
    /// A Network, in place of vipNetworkId.
    vip_network_id_ref: Option<ObjectRef>,
    /// A port to take the address from, which outlasts the balancer. Changing it replaces the balancer.
    #[schemars(length(max = 36))]
    vip_port_id: Option<String>,
    /// A Port of this namespace, in place of vipPortId.
    #[x_kube(validation = rules::same_namespace())]
    vip_port_id_ref: Option<ObjectRef>,
    /// The address to ask for. Changing it replaces the balancer.
    #[schemars(length(max = 45))]
    #[x_kube(validation = rules::address())]
    vip_address: Option<String>,
    /// Addresses on other subnets of the same network, such as one for IPv6. Changing them replaces the balancer.
    #[schemars(length(max = 16))]
    additional_vips: Option<Vec<AdditionalVip>>,
    /// Security groups that guard its address, in place of the one that Octavia keeps from the listeners' allowedCidrs.
    #[schemars(length(max = 32), inner(length(max = 36)))]
    vip_security_group_ids: Option<Vec<String>>,
    /// SecurityGroups, in addition to vipSecurityGroupIds.
    #[schemars(length(max = 32))]
    vip_security_group_ids_refs: Option<Vec<ObjectRef>>,
    /// The id of a QoS policy for its address.
    #[schemars(length(max = 36))]
    vip_qos_policy_id: Option<String>,
    /// A QoSPolicy, in place of vipQosPolicyId.
    vip_qos_policy_id_ref: Option<ObjectRef>,
    /// The driver, such as amphora or ovn. Changing it replaces the balancer.
    #[schemars(length(max = 64))]
    loadbalancer_provider: Option<String>,
    /// The id of one of Octavia's flavors. Changing it replaces the balancer.
    #[schemars(length(max = 36))]
    flavor_id: Option<String>,
    /// One of Octavia's availability zones. Changing it replaces the balancer.
    #[schemars(length(max = 255))]
    availability_zone: Option<String>,
}

#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = rules::id_or_ref("subnetId"))]
pub struct AdditionalVip {
    /// The subnet of the address.
    #[schemars(length(max = 36))]
    subnet_id: Option<String>,
    /// A Subnet, in place of subnetId.
    subnet_id_ref: Option<ObjectRef>,
    /// The address to ask for.
    #[schemars(length(max = 45))]
    #[x_kube(validation = rules::address())]
    ip_address: Option<String>,
}

#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalancerObservation {
    name: Option<String>,
    vip_address: Option<String>,
    vip_port_id: Option<String>,
    vip_subnet_id: Option<String>,
    additional_vip_addresses: Vec<String>,
    provider: Option<String>,
    /// Whether traffic gets through: ONLINE, DEGRADED, ERROR or OFFLINE.
    operating_status: Option<String>,
}

impl RestKind for LoadBalancer {
    const COLLECTION: &Collection = LOAD_BALANCERS;
    const KIND: Info = Info {
        columns: &[("ADDRESS", "vipAddress"), ("HEALTH", "operatingStatus")],
        followers: &[FLOATING_IPS.kind, RECORD_SETS.kind],
        ..LOAD_BALANCERS.info("A load balancer in OpenStack Octavia.", Some("its address"))
    };
    const FIELDS: &[Field] = &[
        NAME,
        DESCRIPTION,
        ADMIN_STATE_UP,
        Field::new("vipSubnetId", Replace).link(SUBNETS, By::Id),
        Field::new("vipNetworkId", Replace).link(NETWORKS, By::Id).not_imported(),
        Field::new("vipPortId", Replace).link(PORTS, By::Id).not_imported(),
        Field::new("vipAddress", Replace).addresses(),
        Field::new("additionalVips", Replace)
            .since(26)
            .items(&[Field::part("subnetId").link(SUBNETS, By::Id), Field::part("ipAddress")])
            .addresses(),
        Field::new("vipSecurityGroupIds", IN_PLACE)
            .since(29)
            .called("vip_sg_ids")
            .links(SECURITY_GROUPS, By::Id),
        Field::new("vipQosPolicyId", IN_PLACE).link(QoSPolicy::COLLECTION, By::UncheckedId),
        Field::new("loadbalancerProvider", Replace).called("provider"),
        Field::new("flavorId", Replace).spelled(str::to_lowercase),
        Field::new("availabilityZone", Replace),
        TAGS,
    ];

    type Spec = LoadBalancerSpec;
    type Details = LoadBalancerObservation;
    type Action = BalancerAction;

    async fn adjust(
        desired: &mut Desired,
        _: &LoadBalancerSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        let Some(network) = desired.value("vipNetworkId").as_str().filter(|_| observed.is_none()) else {
            return Ok(());
        };
        let address = text(desired.value("vipAddress")).parse::<IpAddr>().ok();
        preflight::missing_subnet(links, network, address.as_slice()).await?.map_or(Ok(()), Err)
    }

    fn observe(balancer: &Observed) -> LoadBalancerObservation {
        let additional = balancer.items("additional_vips").iter().filter_map(|it| it["ip_address"].as_str());
        let mut additional_vip_addresses = Vec::from_iter(additional.map(str::to_owned));
        additional_vip_addresses.sort();
        LoadBalancerObservation {
            name: balancer.get("name"),
            vip_address: balancer.get("vip_address"),
            vip_port_id: balancer.get("vip_port_id"),
            vip_subnet_id: balancer.get("vip_subnet_id"),
            additional_vip_addresses,
            provider: balancer.get("provider"),
            operating_status: balancer.get("operating_status"),
        }
    }

    fn connection(balancer: &Observed) -> Entries {
        entries_of([("id", Some(&*balancer.id)), ("address", balancer.attributes["vip_address"].as_str())])
    }

    async fn blockers(cloud: &OpenStack, balancer: &Observed) -> Result<Vec<Blocker>> {
        let mut all = Vec::new();
        for collection in [LISTENERS, POOLS].into_iter().filter(|_| has_parts(balancer)) {
            for part in collection.having(cloud, &[("loadbalancer_id", &balancer.id)]).await? {
                all.push(part.blocker(cloud));
                all.extend(parts_of(&part));
            }
        }
        Ok(all)
    }

    /// One in ERROR lets none of its parts be deleted. The guard sends this only if each is to go anyway.
    fn deletion(balancer: &Observed) -> Option<Step> {
        match balancer.health() {
            Health::Going => None,
            Health::Failed { empty: false, .. } => {
                let action = BalancerAction::DeleteWithParts;
                Some(Step::new("DeleteWithParts", Impact::Destructive, LOAD_BALANCERS.delete, action))
            }
            _ => Some(Change::Delete.step(LOAD_BALANCERS)),
        }
    }

    async fn check_new(cloud: &OpenStack, new: &Value, old: &Observed) -> Result<()> {
        let offers = [
            ("provider", "loadbalancerProvider", ("providers", "providers", "name")),
            ("flavor_id", "flavorId", ("flavors", "flavors", "id")),
            ("availability_zone", "availabilityZone", ("availabilityzones", "availability_zones", "name")),
        ];
        for (member, field, (path, list, key)) in offers {
            let Some(asked) = new[member].as_str().filter(|it| *it != old.text(member)) else { continue };
            let name = |it: Value| Ok(it[key].as_str().filter(|_| it["enabled"] != false).map(str::to_owned));
            let offered = cloud.list(OCTAVIA.get(&["lbaas", path]), list, name).await?;
            if !offered.iter().any(|it| it == asked) {
                let message = format!("Octavia does not offer \"{asked}\"; correct spec.forProvider.{field}");
                return Err(with_nearest(not_found(message), asked, offered.iter().map(String::as_str)));
            }
        }
        let Some(subnet) = SUBNETS.read(cloud, text(&new["vip_subnet_id"])).await? else { return Ok(()) };
        let Ok(address) = text(&new["vip_address"]).parse::<IpAddr>() else { return Ok(()) };
        if subnet.block().is_some_and(|block| !block.contains(&address)) {
            return not_possible(format!(
                "{address} is not in {}; correct vipAddress",
                subnet.in_words(cloud)
            ));
        }
        let gives_way = |port: &str| port == old.text("vip_port_id") || new["vip_port_id"] == port;
        preflight::require_free_address(cloud, subnet.text("network_id"), address, gives_way).await
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum BalancerAction {
    DeleteWithParts,
}

impl Action for BalancerAction {
    fn request(&self, balancer: &Observed, _: Option<&Desired>) -> Option<Request> {
        Some(balancer.call(Method::DELETE, &[]).query("cascade", "true"))
    }

    fn grade(&self, balancer: &Observed) -> Grade {
        (LOAD_BALANCERS.grade_deletion)(&balancer.health())
    }
}
