//! FloatingIP: a public address. It owns its association, so that it can move without a new address.

use std::net::IpAddr;

use super::prelude::*;
use super::router::gateway_of;
use super::{Network, Port, Router, RouterInterface, Subnet};
use crate::clouds::openstack::Instance;
use crate::guard::Impact;

pub struct FloatingIP;

/// The floating IP as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(
    Option => #[serde(default, deserialize_with = "blank::as_none", skip_serializing_if = "Option::is_none")],
)]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = rules::id_or_ref("pool"),
    validation = rules::not_both_id_and_ref("subnetId"),
    validation = rules::at_most_one(&["portId", "portIdRef", "instanceId", "instanceIdRef", "noPort"]),
    validation = Rule::new(
        "self.?fixedIp.orValue('') == '' || has(self.portIdRef) || has(self.instanceIdRef) || \
         self.?portId.orValue('') != '' || self.?instanceId.orValue('') != ''"
    )
    .message("fixedIp chooses among the addresses of a port or an instance; name one, or remove fixedIp"),
)]
pub struct FloatingIpSpec {
    /// The external network to take the address from, by name or id. Changing it replaces the address.
    #[schemars(length(max = 255))]
    pool: Option<String>,
    /// A Network, in place of pool.
    pool_ref: Option<NameRef>,
    /// The subnet of the pool to take the address from. Changing it replaces the address.
    #[schemars(length(max = 36))]
    subnet_id: Option<String>,
    /// A Subnet, in place of subnetId.
    subnet_id_ref: Option<NameRef>,
    /// The address to ask for. Most clouds let only administrators choose it.
    #[schemars(length(max = 45))]
    #[x_kube(validation = rules::address())]
    address: Option<String>,
    #[serde(flatten)]
    labels: Labels,
    /// The port that it leads to. Changing it moves the address.
    #[schemars(length(max = 36))]
    port_id: Option<String>,
    /// A Port, in place of portId.
    port_id_ref: Option<NameRef>,
    /// The server that it leads to, in place of portId: to its oldest port that a router connects to the pool.
    #[schemars(length(max = 36))]
    instance_id: Option<String>,
    /// An Instance, in place of instanceId.
    instance_id_ref: Option<NameRef>,
    /// True keeps the address, and has it lead nowhere.
    no_port: Option<bool>,
    /// Which address of the port or the server it leads to.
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

#[serde_with::apply(
    Option => #[serde(skip_serializing_if = "Option::is_none")],
    Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
)]
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FloatingIpObservation {
    address: Option<String>,
    port_id: Option<String>,
    fixed_ip: Option<String>,
}

impl NeutronKind for FloatingIP {
    const KIND: Info = Info {
        columns: &[("ADDRESS", "address"), ("FIXED-IP", "fixedIp")],
        ..Info::new(
            "FloatingIP",
            "A floating IP address in OpenStack Neutron.",
            Traits { noun: "floating IP", data: Some("its public address"), create: CREATE },
        )
    };
    const COLLECTION: Collection = FLOATING_IPS;

    type Spec = FloatingIpSpec;
    type Observation = FloatingIpObservation;

    async fn want(
        spec: &FloatingIpSpec,
        seen: Option<&Seen>,
        links: &mut Links<'_, '_>,
    ) -> Result<Want, Problem> {
        let pool = match &spec.pool {
            Some(pool) => links.by_id_or_name::<Network>("pool", pool).await?,
            None => links.required::<Network>("pool", &None, &spec.pool_ref).await?,
        };
        if seen.is_none()
            && let Some(problem) = links.missing_subnet(&pool, &[]).await?
        {
            return Err(problem);
        }
        let subnet = match &spec.subnet_id {
            // A member may use a subnet of the pool without being able to see it.
            Some(id) => links.resolver.uses::<Subnet>(id).map(|_| Some(id.to_lowercase()))?,
            None => links.either::<Subnet>("subnetId", &None, &spec.subnet_id_ref).await?,
        };
        let want = Want::labelled(&spec.labels)
            .with_as(Replace, "pool", "floating_network_id", Some(&pool))
            .with(ReplaceIfEdited, "subnetId", subnet)
            .with_as(Replace, "address", "floating_ip_address", spec.address.as_ref())
            .with(Replace, "dnsName", spec.dns_name.as_deref().map(str::to_lowercase))
            .with(Replace, "dnsDomain", spec.dns_domain.as_deref().map(spelling::domain));
        Association { spec, seen, pool: &pool }.add_to(want, links).await
    }

    fn observe(seen: &Seen) -> FloatingIpObservation {
        FloatingIpObservation {
            address: seen.get("floating_ip_address"),
            port_id: seen.get("port_id"),
            fixed_ip: seen.get("fixed_ip_address"),
        }
    }

    fn details(seen: &Seen) -> Entries {
        [("address".to_owned(), seen.text("floating_ip_address").to_owned())].into()
    }
}

/// Where the address leads. The create leaves that out, so that a refusal does not cost an address each time.
struct Association<'a> {
    spec: &'a FloatingIpSpec,
    seen: Option<&'a Seen>,
    pool: &'a str,
}

impl Association<'_> {
    async fn add_to(&self, want: Want, links: &mut Links<'_, '_>) -> Result<Want, Problem> {
        let Self { spec, seen, .. } = self;
        let current = seen.and_then(|seen| seen.get::<String>("port_id"));
        let moving =
            Mending::UpdateAfterCreate(if current.is_some() { Impact::Disruptive } else { Impact::InPlace });
        let (field, filter, id) = if spec.instance_id.is_some() || spec.instance_id_ref.is_some() {
            let id = spec.instance_id.as_deref().map(str::to_lowercase);
            (
                "instanceId",
                "device_id",
                links.resolver.id_of::<Instance>("instanceId", &id, &spec.instance_id_ref)?,
            )
        } else if let Some(port) = links.either::<Port>("portId", &spec.port_id, &spec.port_id_ref).await? {
            ("portId", "id", port)
        } else {
            return Ok(want.with(moving, "portId", (spec.no_port == Some(true)).then_some(())));
        };
        let Some(seen) = seen else { return Ok(want) };
        let is_there = current.as_ref() == Some(&id) || seen.attributes["port_details"]["device_id"] == *id;
        let has_address =
            spec.fixed_ip.as_ref().is_none_or(|address| address == seen.text("fixed_ip_address"));
        let chosen = match current.clone().filter(|_| is_there && has_address) {
            Some(port) => Ok(port),
            None => self.choose(PORTS.having(links.cloud, &[(filter, &id)]).await?, field, links).await?,
        };
        let (port, mending) =
            chosen.map_or_else(|problem| (id, Mending::Await(problem)), |port| (port, moving));
        let members = without_nulls(json!({"port_id": port, "fixed_ip_address": spec.fixed_ip}));
        Ok(want.with_members(mending, field, Some(members)))
    }

    /// The one of `ports` to lead to, or else what there is to wait for.
    async fn choose(
        &self,
        mut ports: Vec<Seen>,
        field: &str,
        links: &Links<'_, '_>,
    ) -> Result<Result<String, Problem>, Problem> {
        let is_current = |port: &Seen| self.seen.is_some_and(|seen| seen.text("port_id") == port.id);
        ports.sort_by_key(|port| (!is_current(port), port.text("created_at").to_owned(), port.id.clone()));
        let wanted = self.spec.fixed_ip.as_ref().and_then(|text| text.parse::<IpAddr>().ok());
        let mut unrouted = None;
        for port in &ports {
            let fits =
                |(address, _): &(IpAddr, &str)| address.is_ipv4() && wanted.is_none_or(|it| it == *address);
            let Some((_, subnet)) = port.fixed_ips().into_iter().find(fits) else { continue };
            if is_current(port) || self.may_reach(links.cloud, port, subnet).await? {
                return Ok(Ok(port.id.clone()));
            }
            unrouted = unrouted.or(Some(subnet));
        }
        let Some(subnet) = unrouted else {
            let address =
                wanted.map_or_else(|| "an IPv4 address".to_owned(), |it| format!("the address {it}"));
            return Ok(Err(links.resolver.awaiting::<Port>(format!(
                "{field} leads to no port with {address}; add one, or correct the spec"
            ))));
        };
        links.resolver.wake_on::<Router>();
        Ok(Err(links.resolver.awaiting::<RouterInterface>(format!(
            "no router connects subnet {subnet} to the pool; add a RouterInterface for it, to a Router with that gateway"
        ))))
    }

    /// False only where it is certain. Another project's routers and their ports may be hidden.
    async fn may_reach(&self, cloud: &OpenStack, port: &Seen, subnet: &str) -> Result<bool, Problem> {
        let on_the_subnet = format!("subnet_id={subnet}");
        let mut filters = Vec::from(occupants::ROUTER_INTERFACES.map(|owner| ("device_owner", owner)));
        filters.push(("fixed_ips", &on_the_subnet));
        for interface in PORTS.having(cloud, &filters).await? {
            let router = ROUTERS.read(cloud, interface.text("device_id")).await?;
            if router.is_none_or(|router| gateway_of(&router) == Some(self.pool)) {
                return Ok(true);
            }
        }
        let network = NETWORKS.read(cloud, port.text("network_id")).await?;
        let project = cloud.session().await?.project_id.clone();
        Ok(network.is_none_or(|network| network.text("project_id") != project))
    }
}
