//! Network: a layer 2 network.

use super::QoSPolicy;
use super::prelude::*;
use crate::clouds::openstack::neutron::*;

pub struct Network;

/// The network as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = rules::not_both_id_and_ref("qosPolicyId"))]
pub struct NetworkSpec {
    /// The network's name. Defaults to the object's.
    #[schemars(length(max = 255))]
    name: Option<String>,
    #[serde(flatten)]
    labels: Labels,
    /// False stops all its traffic.
    admin_state_up: Option<bool>,
    /// The largest packet, in bytes. Servers that are running keep the old value.
    #[schemars(range(min = 68))]
    mtu: Option<u32>,
    /// Whether new ports get security groups and anti-spoofing rules.
    port_security_enabled: Option<bool>,
    /// The domain in which its ports' names are published.
    #[schemars(length(max = 255))]
    dns_domain: Option<String>,
    /// The id of a QoS policy.
    #[schemars(length(max = 36))]
    qos_policy_id: Option<String>,
    /// A QoSPolicy, in place of qosPolicyId.
    qos_policy_id_ref: Option<ObjectRef>,
    /// Whether every project may use it. Most clouds let only administrators set it.
    shared: Option<bool>,
    /// Whether it serves as routers' gateway and as a pool. Most clouds let only administrators set it.
    external: Option<bool>,
    /// Whether it carries the guests' VLAN tags. Changing it replaces the network.
    transparent_vlan: Option<bool>,
    /// The zones for its DHCP servers. Changing them replaces the network.
    #[schemars(length(max = 16))]
    availability_zone_hints: Option<Vec<String>>,
    /// What it is on the wire. Only administrators may set and read it. Changing it replaces the network.
    #[schemars(length(min = 1, max = 16))]
    segments: Option<Vec<Segment>>,
}

#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct Segment {
    /// Such as flat, vlan, vxlan or geneve.
    #[schemars(length(min = 1, max = 32))]
    network_type: String,
    /// The name that the cloud's operator has given the physical network.
    #[schemars(length(max = 64))]
    physical_network: Option<String>,
    /// The VLAN id or the tunnel's. By default Neutron chooses one.
    segmentation_id: Option<u32>,
}

const SEGMENTS: &[Field] = &[
    Field::part("networkType").called(SEGMENT[0]).spelled(str::to_lowercase),
    Field::part("physicalNetwork").called(SEGMENT[1]),
    Field::part("segmentationId").called(SEGMENT[2]),
];

#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NetworkObservation {
    name: Option<String>,
    mtu: Option<u32>,
    subnet_ids: Vec<String>,
}

impl RestKind for Network {
    const COLLECTION: &Collection = NETWORKS;
    const KIND: Info = NETWORKS.info("A network in OpenStack Neutron.", None);
    const FIELDS: &[Field] = &[
        DESCRIPTION,
        NAME,
        Field::new("adminStateUp", DISRUPTIVE).usually("true"),
        Field::new("mtu", IN_PLACE),
        Field::new("portSecurityEnabled", IN_PLACE).usually("true"),
        Field::new("dnsDomain", IN_PLACE).of_extension("dns-integration").spelled(domain),
        Field::new("qosPolicyId", IN_PLACE).of_extension("qos").link(QoSPolicy::COLLECTION, By::UncheckedId),
        Field::new("shared", IN_PLACE).usually("false"),
        Field::new("external", IN_PLACE).called("router:external").usually("false"),
        Field::new("transparentVlan", Replace)
            .of_extension("vlan-transparent")
            .called("vlan_transparent")
            .usually("false"),
        Field::new("availabilityZoneHints", Replace),
        TAGS,
        Field::new("segments", Replace).of_extension("provider").items(SEGMENTS),
    ];

    type Spec = NetworkSpec;
    type Details = NetworkObservation;
    type Action = NoAction;

    fn observe(observed: &Observed) -> NetworkObservation {
        NetworkObservation {
            name: observed.get("name"),
            mtu: observed.get("mtu"),
            subnet_ids: observed.sorted("subnets"),
        }
    }

    async fn adjust(
        desired: &mut Desired,
        _: &NetworkSpec,
        observed: Option<&Observed>,
        _: &mut Links<'_, '_>,
    ) -> Result<()> {
        if observed.is_some_and(|it| it.attributes["segments"].is_null()) {
            let hidden = "these credentials may not read its segments; use an administrator's, or take segments out of the spec";
            desired.fix("segments", Fix::Impossible(hidden.to_owned()));
        }
        Ok(())
    }

    async fn check_new(cloud: &OpenStack, new: &Value, old: &Observed) -> Result<()> {
        for segment in
            items(&new["segments"]).filter(|it| it[SEGMENT[0]] == "flat" || it[SEGMENT[2]].is_number())
        {
            let as_text =
                |name| segment.get(name).map(|it| (name, it.as_str().map_or(it.to_string(), str::to_owned)));
            let filters = Vec::from_iter(SEGMENT.into_iter().filter_map(as_text));
            let holders = NETWORKS
                .having(cloud, &Vec::from_iter(filters.iter().map(|(name, it)| (*name, &**it))))
                .await?;
            if let Some(holder) = holders.iter().find(|it| it.id != old.id) {
                return not_possible(format!("{} has that segment; choose another", holder.in_words(cloud)));
            }
        }
        preflight::require_zones(cloud, "network", new).await
    }

    /// Neutron would delete the subnets along with it.
    async fn blockers(cloud: &OpenStack, observed: &Observed) -> Result<Vec<Blocker>> {
        let on_it = [("network_id", &*observed.id)];
        let mut all = blockers::ports(cloud, &PORTS.having(cloud, &on_it).await?);
        all.extend(SUBNETS.having(cloud, &on_it).await?.iter().map(|it| it.blocker(cloud)));
        Ok(all)
    }

    /// Only a segment on a physical network is someone's choice.
    async fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<()> {
        for network in import::all(cloud, survey, NETWORKS).await?.iter() {
            let is_chosen = network.items("segments").iter().any(|it| it[SEGMENT[1]].is_string());
            import::add(
                survey,
                Self::FIELDS,
                network,
                if is_chosen { json!({}) } else { json!({"segments": null}) },
            );
        }
        Some(())
    }
}
