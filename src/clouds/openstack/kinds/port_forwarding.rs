//! PortForwarding: one TCP or UDP port of a floating IP leads to a port on a private network.

use super::prelude::*;
use crate::clouds::openstack::neutron::*;

pub struct PortForwarding;

/// The forwarding as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = rules::id_or_ref("floatingipId"), validation = rules::id_or_ref("internalPortId"))]
pub struct PortForwardingSpec {
    /// Free text. settle adds its owner mark to it.
    #[schemars(length(max = 200))]
    #[x_kube(validation = rules::no_mark_in_text())]
    description: Option<String>,
    /// The floating IP, which must not lead to a port as a whole. Changing it replaces the forwarding.
    #[schemars(length(max = 36))]
    floatingip_id: Option<String>,
    /// A FloatingIP of this namespace, in place of floatingipId.
    #[x_kube(validation = rules::same_namespace())]
    floatingip_id_ref: Option<ObjectRef>,
    /// The port number that clients connect to.
    #[schemars(range(min = 1, max = 65535))]
    external_port: u32,
    /// tcp, the default, or udp.
    #[schemars(length(max = 16))]
    protocol: Option<String>,
    /// The Neutron port that it leads to.
    #[schemars(length(max = 36))]
    internal_port_id: Option<String>,
    /// A Port of this namespace, in place of internalPortId.
    #[x_kube(validation = rules::same_namespace())]
    internal_port_id_ref: Option<ObjectRef>,
    /// Which of that port's addresses. Defaults to its first of IPv4.
    #[schemars(length(max = 45))]
    #[x_kube(validation = rules::address())]
    internal_ip_address: Option<String>,
    /// The port number there.
    #[schemars(range(min = 1, max = 65535))]
    internal_port: u32,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PortForwardingObservation {
    floatingip_id: Option<String>,
    external_port: Option<u32>,
    /// As ADDRESS:PORT.
    leads_to: String,
}

impl RestKind for PortForwarding {
    const COLLECTION: &Collection = FORWARDINGS;
    const KIND: Info = Info {
        columns: &[("PORT", "externalPort"), ("LEADS-TO", "leadsTo")],
        ..FORWARDINGS.info("A port forwarding of a floating IP in OpenStack Neutron.", None)
    };
    const FIELDS: &[Field] = &[
        Field::new("floatingipId", Mending::Parent).lives_in(FLOATING_IPS, By::UncheckedId),
        DESCRIPTION,
        Field::new("externalPort", DISRUPTIVE),
        Field::new("protocol", DISRUPTIVE)
            .spelled(str::to_lowercase)
            .or(|_| Some("tcp".into()))
            .usually("tcp"),
        Field::new("internalPortId", DISRUPTIVE).link(PORTS, By::Id),
        Field::new("internalIpAddress", DISRUPTIVE),
        Field::new("internalPort", DISRUPTIVE),
    ];

    type Spec = PortForwardingSpec;
    type Details = PortForwardingObservation;
    type Action = NoAction;

    async fn adjust(
        desired: &mut Desired,
        spec: &PortForwardingSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        if observed.is_some_and(|it| {
            !desired.differs("internalPortId", it) && !desired.differs("internalIpAddress", it)
        }) {
            return Ok(());
        }
        let (id, floating_ip) =
            (text(desired.value("internalPortId")).to_owned(), text(desired.value("floatingipId")));
        let port = PORTS.read(links.cloud, &id).await?;
        let port = port.ok_or_else(|| parents::missing(links.resolver, PORTS, &id, "internalPortId"))?;
        let fits = |(address, _): &(std::net::IpAddr, &str)| {
            address.is_ipv4() && spec.internal_ip_address.as_ref().is_none_or(|it| *it == address.to_string())
        };
        let Some((address, subnet)) = port.fixed_ips().into_iter().find(fits) else {
            let lacking = spec
                .internal_ip_address
                .as_ref()
                .map_or("an IPv4 address".to_owned(), |it| format!("the address {it}"));
            let message =
                format!("{} lacks {lacking}; add one there, or correct the spec", port.in_words(links.cloud));
            return Err(links.resolver.awaiting(PORTS.id(), message));
        };
        let floating_ip = parents::required(links, FLOATING_IPS, floating_ip, "floatingipId").await?;
        if !preflight::may_reach(
            links.cloud,
            (port.text("network_id"), subnet),
            floating_ip.text("floating_network_id"),
        )
        .await?
        {
            return Err(preflight::until_routed(links, subnet));
        }
        // The address goes with the port, and is no field of its own unless the spec names it.
        desired.also_at_create.insert("internal_ip_address".to_owned(), json!(address));
        if observed.is_some_and(|it| it.text("internal_port_id") != id) {
            let there = Setting::new(
                "internalPortId",
                json!({"internal_port_id": id, "internal_ip_address": address}),
            );
            let step = Fix::from(there.step("Update", Impact::Disruptive, FORWARDINGS));
            ["internalPortId", "internalIpAddress"]
                .into_iter()
                .for_each(|field| desired.fix(field, step.clone()));
        }
        Ok(())
    }

    fn observe(forwarding: &Observed) -> PortForwardingObservation {
        PortForwardingObservation {
            floatingip_id: forwarding.get("floatingip_id"),
            external_port: forwarding.get("external_port"),
            leads_to: format!(
                "{}:{}",
                forwarding.text("internal_ip_address"),
                forwarding.attributes["internal_port"]
            ),
        }
    }

    /// Only the floating IPs that show some are asked.
    async fn list(cloud: &OpenStack) -> Result<Vec<Observed>> {
        let mut all = Vec::new();
        for floating_ip in
            FLOATING_IPS.all(cloud).await?.iter().filter(|it| !it.items("port_forwardings").is_empty())
        {
            all.extend(FORWARDINGS.having(cloud, &[("floatingip_id", &floating_ip.id)]).await?);
        }
        Ok(all)
    }

    async fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<()> {
        for forwarding in
            import::all_by(cloud, survey, FORWARDINGS, || <Self as RestKind>::list(cloud)).await?.iter()
        {
            match forwarding.get::<u32>("external_port") {
                Some(port) => {
                    import::add(survey, Self::FIELDS, forwarding, json!({})).label =
                        format!("{} {port}", forwarding.text("protocol"))
                }
                None => survey.remark(format!(
                    "port forwarding {} is left out, since it has a range of ports",
                    forwarding.id
                )),
            }
        }
        Some(())
    }
}
