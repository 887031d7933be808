//! Port: it owns its addresses and security groups. The Instance that lists it owns only the attachment.

mod addresses;

use super::QoSPolicy;
use super::prelude::*;
use crate::clouds::openstack::neutron::ports::Ports;
use crate::clouds::openstack::neutron::*;
use crate::clouds::openstack::nova::SERVERS;
use crate::kind::survey::exactly;
use addresses::address_in;

pub struct Port;

const MAC: &str = "^(([0-9a-fA-F]{2}[:-]){5}[0-9a-fA-F]{2})?$";

/// The port as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = rules::id_or_ref("networkId"),
    validation = rules::not_both_id_and_ref("qosPolicyId"),
    validation = Rule::new(
        "self.?portSecurityEnabled.orValue(true) || (size(self.?securityGroupIds.orValue([])) == 0 && \
         size(self.?securityGroupIdsRefs.orValue([])) == 0 && size(self.?allowedAddressPairs.orValue([])) == 0)"
    )
    .message("security groups and allowedAddressPairs need port security; remove them, or set portSecurityEnabled: true"),
)]
pub struct PortSpec {
    /// The network. Changing it replaces the port.
    #[schemars(length(max = 36))]
    network_id: Option<String>,
    /// A Network, in place of networkId.
    network_id_ref: Option<ObjectRef>,
    /// The port's name. Defaults to the object's.
    #[schemars(length(max = 255))]
    name: Option<String>,
    #[serde(flatten)]
    labels: Labels,
    /// False stops all its traffic.
    admin_state_up: Option<bool>,
    /// Exactly its addresses, besides those that SLAAC adds. Absent lets Neutron choose; [] means none.
    #[schemars(length(max = 32))]
    fixed_ip: Option<Vec<FixedIp>>,
    /// Exactly its security groups, by id or name, together with securityGroupIdsRefs. [] means none.
    #[schemars(length(max = 64))]
    security_group_ids: Option<Vec<String>>,
    /// SecurityGroups, beside or in place of securityGroupIds.
    #[schemars(length(max = 64))]
    security_group_ids_refs: Option<Vec<ObjectRef>>,
    /// False turns off anti-spoofing, and takes its security groups and address pairs away.
    port_security_enabled: Option<bool>,
    /// Exactly the other addresses that it may send from, such as a virtual IP.
    #[schemars(length(max = 64))]
    allowed_address_pairs: Option<Vec<AddressPair>>,
    /// Exactly the DHCP options that it gets besides its subnet's.
    #[schemars(length(max = 64))]
    extra_dhcp_option: Option<Vec<DhcpOption>>,
    /// Its host name in the cloud's DNS. Nova attaches it only to a server of that name.
    #[schemars(length(max = 255))]
    dns_name: Option<String>,
    /// The id of a QoS policy.
    #[schemars(length(max = 36))]
    qos_policy_id: Option<String>,
    /// A QoSPolicy, in place of qosPolicyId.
    qos_policy_id_ref: Option<ObjectRef>,
    /// Its MAC address, which only the network's owner may choose. Changing it replaces the port.
    #[schemars(pattern(MAC))]
    mac_address: Option<String>,
    /// How it is plugged in.
    binding: Option<Binding>,
}

/// One address: any on a subnet, or a certain one.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = rules::not_both_id_and_ref("subnetId"),
    validation = Rule::new("has(self.subnetIdRef) || self.?subnetId.orValue('') != '' || self.?ipAddress.orValue('') != ''")
        .message("set subnetId, subnetIdRef or ipAddress"),
)]
pub struct FixedIp {
    /// The subnet to take it from.
    #[schemars(length(max = 36))]
    subnet_id: Option<String>,
    /// A Subnet, in place of subnetId.
    subnet_id_ref: Option<ObjectRef>,
    /// The address to ask for.
    #[schemars(length(max = 45))]
    #[x_kube(validation = rules::address())]
    ip_address: Option<String>,
}

#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct AddressPair {
    /// An address or a CIDR block.
    #[schemars(length(max = 49))]
    #[x_kube(validation = rules::network())]
    ip_address: String,
    /// Defaults to the port's own.
    #[schemars(pattern(MAC))]
    mac_address: Option<String>,
}

#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct DhcpOption {
    /// The option's name or number, such as bootfile-name.
    #[schemars(length(min = 1, max = 64))]
    name: String,
    /// Blank switches off the options router and classless-static-route.
    #[serde(default)]
    #[schemars(length(max = 255))]
    value: String,
    /// 4, the default, or 6.
    #[x_kube(validation = Rule::new("self in [4, 6]").message("write 4 or 6"))]
    ip_version: Option<i32>,
}

#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    /// normal, direct, macvtap and so on. Neutron changes it only while no server has the port.
    #[schemars(length(max = 64))]
    vnic_type: Option<String>,
}

#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PortObservation {
    name: Option<String>,
    network_id: Option<String>,
    mac_address: Option<String>,
    /// The first of allFixedIps.
    address: Option<String>,
    /// IPv4 first.
    all_fixed_ips: Vec<String>,
    all_security_group_ids: Vec<String>,
    /// The server or router that has it.
    device_id: Option<String>,
}

const FIXED_IP: &[Field] = &[Field::part("subnetId").link(SUBNETS, By::Id), Field::part("ipAddress")];
const PAIR: &[Field] = &[Field::part("ipAddress"), Field::part("macAddress").spelled(mac)];
const DHCP_OPTION: &[Field] = &[
    Field::part("name").called("opt_name"),
    Field::part("value").called("opt_value"),
    Field::part("ipVersion").or(|_| Some(4.into())),
];

impl RestKind for Port {
    const COLLECTION: &Collection = PORTS;
    const KIND: Info = Info {
        columns: &[("ADDRESS", "address")],
        ..PORTS.info("A port on a network in OpenStack Neutron.", None)
    };
    const FIELDS: &[Field] = &[
        DESCRIPTION,
        NAME,
        Field::new("adminStateUp", DISRUPTIVE).usually("true"),
        Field::new("fixedIp", DISRUPTIVE)
            .called("fixed_ips")
            .items(FIXED_IP)
            .addresses()
            .besides(|it| address_in(it).is_some_and(ports::is_by_slaac)),
        Field::new("securityGroupIds", IN_PLACE)
            .called("security_groups")
            .links(SECURITY_GROUPS, By::IdOrName)
            .or(none_if_open),
        Field::new("portSecurityEnabled", IN_PLACE)
            .usually("true")
            .along_with(&["securityGroupIds", "allowedAddressPairs"]),
        Field::new("allowedAddressPairs", IN_PLACE).items(PAIR).addresses().or(none_if_open),
        Field::new("extraDhcpOption", IN_PLACE).called("extra_dhcp_opts").items(DHCP_OPTION),
        Field::new("dnsName", IN_PLACE)
            .of_extension("dns-integration")
            .spelled(str::to_lowercase)
            .if_dropped(WITHOUT_DNS)
            .not_imported(),
        Field::new("qosPolicyId", IN_PLACE).of_extension("qos").link(QoSPolicy::COLLECTION, By::UncheckedId),
        Field::new("binding.vnicType", IN_PLACE).called("binding:vnic_type").usually("normal"),
        Field::new("networkId", Replace).lives_in(NETWORKS, By::Id),
        Field::new("macAddress", Replace).spelled(mac).not_imported(),
        TAGS,
    ];

    type Spec = PortSpec;
    type Details = PortObservation;
    type Action = NoAction;

    async fn adjust(
        desired: &mut Desired,
        _: &PortSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        match observed {
            None => addresses::require_available(desired, links).await,
            Some(old) if desired.needs_a_replacement(old) => {
                addresses::before_replacement(desired, old, links).await
            }
            Some(port) => addresses::adjust(desired, port, links).await,
        }
    }

    /// Unlike its other lists, Neutron merges the DHCP options, and drops only one whose value is null.
    fn update(observed: &Observed, mut members: Members) -> Request {
        if let Some(Value::Array(wanted)) = members.get_mut("extra_dhcp_opts") {
            for option in observed.items("extra_dhcp_opts") {
                let (name, version) = (&option["opt_name"], &option["ip_version"]);
                if !wanted.iter().any(|it| it["opt_name"] == *name && it["ip_version"] == *version) {
                    wanted.push(json!({"opt_name": name, "ip_version": version, "opt_value": null}));
                }
            }
        }
        observed.update(members)
    }

    fn observe(observed: &Observed) -> PortObservation {
        let all_fixed_ips =
            Vec::from_iter(observed.fixed_ips().iter().map(|(address, _)| address.to_string()));
        PortObservation {
            name: observed.get("name"),
            network_id: observed.get("network_id"),
            mac_address: observed.get("mac_address"),
            address: all_fixed_ips.first().cloned(),
            all_fixed_ips,
            all_security_group_ids: observed.sorted("security_groups"),
            device_id: observed.get("device_id"),
        }
    }

    fn connection(observed: &Observed) -> Entries {
        let address = Self::observe(observed).address.map(|address| ("address".to_owned(), address));
        address.into_iter().chain([("id".to_owned(), observed.id.clone())]).collect()
    }

    async fn check_new(cloud: &OpenStack, new: &Value, old: &Observed) -> Result<()> {
        let (network, entries) = (text(&new["network_id"]), items(&new["fixed_ips"]).as_slice());
        let for_the_owner = [
            ("ipAddress", entries.iter().any(|it| address_in(it).is_some())),
            ("macAddress", new["mac_address"].is_string()),
            ("allowedAddressPairs", items(&new["allowed_address_pairs"]).next().is_some()),
            ("portSecurityEnabled", new["port_security_enabled"].is_boolean()),
        ];
        if let Some((field, _)) = for_the_owner.iter().find(|(_, is_set)| *is_set) {
            preflight::require_owner(cloud, network, &format!("set {field}"), "take that out of the spec")
                .await?;
        }
        for subnet in entries.iter().filter_map(|it| it["subnet_id"].as_str()) {
            if SUBNETS.read(cloud, subnet).await?.is_some_and(|it| it.text("network_id") != network) {
                return not_possible(format!("subnet {subnet} is not on network {network}; correct fixedIp"));
            }
        }
        let Some(mac) = new["mac_address"].as_str() else { return Ok(()) };
        let holders = PORTS.having(cloud, &[("network_id", network), ("mac_address", mac)]).await?;
        match holders.iter().find(|port| port.id != old.id) {
            Some(port) => {
                not_possible(format!("{} has the MAC address {mac}; choose another", port.in_words(cloud)))
            }
            None => Ok(()),
        }
    }

    /// Neutron would pull it out of its server, and drop its floating IPs and forwardings, without a word.
    async fn blockers(cloud: &OpenStack, observed: &Observed) -> Result<Vec<Blocker>> {
        let mut all = blockers::floating_ips(cloud, ("port_id", &observed.id), |_| true).await?;
        all.extend(blockers::forwardings_to(cloud, observed).await?);
        let trunk = |id: &str| TRUNKS.blocker(id, format!("the trunk {}", cloud.gate.quote(id)));
        all.extend(observed.attributes["trunk_details"]["trunk_id"].as_str().map(trunk));
        if ports::is_router_interface(observed) {
            all.extend(blockers::port(cloud, observed));
        } else if observed.text("device_owner") == ports::SUB_PORT {
            all.extend(observed.attributes["device_id"].as_str().filter(|it| !it.is_empty()).map(trunk));
        } else if let Some(device) = observed.get::<String>("device_id") {
            all.push(SERVERS.blocker(&device, format!("an attachment to {}", cloud.gate.quote(&device))));
        }
        Ok(all)
    }

    async fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<()> {
        let ports = Ports::read(cloud, survey).await?;
        for port in ports.all.iter().filter(|it| ports::stands_alone(it)) {
            let may_choose = ports.may_choose_address(port);
            let address = |(address, subnet)| json!({"subnetId": SUBNETS.link(subnet), "ipAddress": may_choose.then_some(address)});
            let pair = |pair: &Value| json!({"ipAddress": pair["ip_address"], "macAddress": Some(&pair["mac_address"]).filter(|mac| **mac != port.attributes["mac_address"])});
            let own = json!({
                "fixedIp": exactly(ports::chosen_addresses(port).into_iter().map(address)),
                "securityGroupIds": ports.groups_of(port),
                "allowedAddressPairs": Value::from_iter(port.items("allowed_address_pairs").iter().map(pair)),
            });
            import::add(survey, Self::FIELDS, port, own);
        }
        Some(())
    }
}

/// Neutron turns port security off only together with what rests on it.
fn none_if_open(spec: &Value) -> Option<Value> {
    (spec["portSecurityEnabled"] == false).then(|| json!([]))
}

fn mac(text: &str) -> String {
    text.to_lowercase().replace('-', ":")
}
