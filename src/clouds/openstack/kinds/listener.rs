//! Listener: a port on which a load balancer takes connections.

use super::prelude::*;
use crate::api::Key;
use crate::clouds::openstack::barbican::CERTIFICATES;
use crate::clouds::openstack::octavia::*;
use crate::clouds::openstack::service::id_in_url;

pub struct Listener;

/// The listener as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = rules::id_or_ref("loadbalancerId"),
    validation = rules::not_both_id_and_ref("defaultPoolId"),
    validation = rules::not_both_id_and_ref("defaultTlsCertificate"),
    validation = rules::not_both_id_and_ref("clientCa"),
    validation = rules::not_both_id_and_ref("clientCrl"),
    validation = Rule::new(format!("self.protocol in ['TERMINATED_HTTPS', 'PROMETHEUS'] || !({HAS_A_CERTIFICATE})"))
        .message("a certificate needs protocol: TERMINATED_HTTPS. HTTPS passes TLS on to the members"),
)]
pub struct ListenerSpec {
    #[serde(flatten)]
    common: Common,
    /// Free text.
    #[schemars(length(max = 255))]
    description: Option<String>,
    /// Its load balancer. Changing it replaces the listener.
    #[schemars(length(max = 36))]
    loadbalancer_id: Option<String>,
    /// A LoadBalancer of this namespace, in place of loadbalancerId.
    #[x_kube(validation = rules::same_namespace())]
    loadbalancer_id_ref: Option<ObjectRef>,
    /// TERMINATED_HTTPS decrypts, and HTTPS passes TLS on. Changing it replaces the listener.
    protocol: ListenerProtocol,
    /// Changing it replaces the listener.
    #[schemars(range(min = 1, max = 65535))]
    protocol_port: u32,
    /// The pool that gets the requests which no L7 policy takes.
    #[schemars(length(max = 36))]
    default_pool_id: Option<String>,
    /// A Pool of this namespace, in place of defaultPoolId.
    #[x_kube(validation = rules::same_namespace())]
    default_pool_id_ref: Option<ObjectRef>,
    /// Exactly the blocks that may connect. [] means everyone.
    #[schemars(length(max = 256), inner(length(max = 49)))]
    #[x_kube(validation = rules::networks())]
    allowed_cidrs: Option<Vec<String>>,
    /// The most connections at once. -1 is the cloud's own limit.
    #[schemars(range(min = -1))]
    connection_limit: Option<i32>,
    /// Exactly the headers to add, such as X-Forwarded-For: "true".
    #[schemars(extend("maxProperties" = 32))]
    insert_headers: Option<Entries>,
    /// How long a client may be silent, in milliseconds.
    timeout_client_data: Option<u32>,
    /// How long connecting to a member may take, in milliseconds.
    timeout_member_connect: Option<u32>,
    /// How long a member may be silent, in milliseconds.
    timeout_member_data: Option<u32>,
    /// How long to wait for more packets to inspect, in milliseconds.
    timeout_tcp_inspect: Option<u32>,
    /// The URL in Barbican of the certificate that it shows.
    #[schemars(length(max = 255))]
    default_tls_certificate: Option<String>,
    /// A TLSCertificate, in place of defaultTlsCertificate. The listener follows its renewals.
    default_tls_certificate_ref: Option<ObjectRef>,
    /// The URLs of further certificates, of which it shows the one for the name that a client asks for.
    #[schemars(length(max = 64), inner(length(max = 255)))]
    sni_certificates: Option<Vec<String>>,
    /// TLSCertificates, in addition to sniCertificates.
    #[schemars(length(max = 64))]
    sni_certificates_refs: Option<Vec<ObjectRef>>,
    /// Whether clients have to show a certificate. It needs clientCa.
    client_authentication: Option<ClientAuthentication>,
    /// The URL in Barbican of the authority that signs the clients' certificates.
    #[schemars(length(max = 255))]
    client_ca: Option<String>,
    /// A TLSCertificate with a pemKey, in place of clientCa.
    client_ca_ref: Option<ObjectRef>,
    /// The URL in Barbican of that authority's list of revoked certificates.
    #[schemars(length(max = 255))]
    client_crl: Option<String>,
    /// A TLSCertificate with a pemKey, in place of clientCrl.
    client_crl_ref: Option<ObjectRef>,
    #[serde(flatten)]
    tls: TlsSettings,
    /// For how many seconds browsers are to insist on TLS.
    hsts_max_age: Option<u32>,
    /// Whether that holds for subdomains too.
    hsts_include_subdomains: Option<bool>,
    /// Whether browsers may build that in.
    hsts_preload: Option<bool>,
}

const HAS_A_CERTIFICATE: &str = "has(self.defaultTlsCertificateRef) || self.?defaultTlsCertificate.orValue('') != '' || \
    size(self.?sniCertificates.orValue([])) > 0 || size(self.?sniCertificatesRefs.orValue([])) > 0";

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ListenerProtocol {
    Tcp,
    Udp,
    Sctp,
    Http,
    Https,
    TerminatedHttps,
    Prometheus,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum ClientAuthentication {
    None,
    Optional,
    Mandatory,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListenerObservation {
    name: Option<String>,
    loadbalancer_id: Option<String>,
    protocol: Option<String>,
    protocol_port: Option<u32>,
    default_pool_id: Option<String>,
    default_tls_certificate: Option<String>,
    operating_status: Option<String>,
}

const fn certificate(name: &'static str, member: &'static str) -> Field {
    Field::new(name, IN_PLACE).called(member).link(CERTIFICATES, By::Url)
}

impl RestKind for Listener {
    const COLLECTION: &Collection = LISTENERS;
    const KIND: Info = Info {
        columns: &[("PROTOCOL", "protocol"), ("PORT", "protocolPort")],
        followers: &[POOLS.kind],
        ..LISTENERS.info("A listener of a load balancer in OpenStack Octavia.", None)
    };
    const FIELDS: &[Field] = &[
        Field::new("loadbalancerId", Mending::Parent).lives_in(LOAD_BALANCERS, By::UncheckedId),
        NAME,
        DESCRIPTION,
        Field::new("protocol", Replace),
        Field::new("protocolPort", Replace),
        Field::new("allowedCidrs", IN_PLACE).spelled(canonical_cidr).addresses(),
        certificate("defaultTlsCertificate", "default_tls_container_ref"),
        certificate("sniCertificates", "sni_container_refs").links(CERTIFICATES, By::Url),
        certificate("clientCa", "client_ca_tls_container_ref"),
        certificate("clientCrl", "client_crl_container_ref"),
        Field::new("clientAuthentication", IN_PLACE).usually("NONE"),
        Field::new("tlsCiphers", IN_PLACE).since(15),
        Field::new("tlsVersions", IN_PLACE).since(17),
        Field::new("alpnProtocols", IN_PLACE).since(20).ordered(),
        Field::new("hstsMaxAge", IN_PLACE).since(27),
        Field::new("hstsIncludeSubdomains", IN_PLACE).since(27).usually("false"),
        Field::new("hstsPreload", IN_PLACE).since(27).usually("false"),
        Field::new("connectionLimit", IN_PLACE).usually("-1"),
        Field::new("insertHeaders", IN_PLACE).exact(),
        Field::new("timeoutClientData", IN_PLACE).usually("50000"),
        Field::new("timeoutMemberConnect", IN_PLACE).usually("5000"),
        Field::new("timeoutMemberData", IN_PLACE).usually("50000"),
        Field::new("timeoutTcpInspect", IN_PLACE).usually("0"),
        Field::new("defaultPoolId", IN_PLACE).link(POOLS, By::UncheckedId),
        ADMIN_STATE_UP,
        TAGS,
    ];
    const KEY: Option<fn(&Value) -> String> = Some(|it| {
        let transport = Some(text(&it["protocol"])).filter(|it| ["UDP", "SCTP"].contains(it));
        format!("{} port {}", transport.unwrap_or("TCP"), it["protocol_port"])
    });

    type Spec = ListenerSpec;
    type Details = ListenerObservation;
    type Action = NoAction;

    async fn adjust(
        desired: &mut Desired,
        _: &ListenerSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        let has_one = |field| desired.value(field).is_string() || items(desired.value(field)).len() > 0;
        let lacks_one = !["defaultTlsCertificate", "sniCertificates"].into_iter().any(has_one);
        if observed.is_none() && desired.value("protocol") == "TERMINATED_HTTPS" && lacks_one {
            return Err(invalid_spec("TERMINATED_HTTPS needs a certificate; set defaultTlsCertificateRef"));
        }
        let shown = items(desired.value("sniCertificates")).chain([desired.value("defaultTlsCertificate")]);
        let has_no_key = |id: &&str| {
            links.resolver.spec_of(CERTIFICATES.id(), id).is_some_and(|it| !text(&it["pemKey"]).is_empty())
        };
        let keyless = shown.map(|url| id_in_url(text(url))).find(has_no_key);
        if let Some(object) = keyless.and_then(|id| links.resolver.object_of(CERTIFICATES.id(), id)) {
            return Err(invalid_spec(format!(
                "{object} has a pemKey, so it holds no private key; name a TLSCertificate without pemKey"
            ))
            .about([&object]));
        }
        let Some(id) = desired.value("defaultPoolId").as_str().map(str::to_owned) else { return Ok(()) };
        let resolver = &*links.resolver;
        // Each would wait for the other to be deleted first.
        if resolver
            .spec_of(POOLS.id(), &id)
            .is_some_and(|it| resolver.is_named_in(&it["listenerId"], &it["listenerIdRef"]))
        {
            return Err(invalid_spec(
                "its default Pool names this listener too; remove defaultPoolId here, or give that pool loadbalancerIdRef in \
                 place of its listener",
            ));
        }
        let current = observed.map_or("", |it| it.text("default_pool_id"));
        if current == id {
            return Ok(());
        }
        let pool = parents::required(links, POOLS, &id, "defaultPoolId").await?;
        if desired.value("loadbalancerId") != pool.text("loadbalancer_id") {
            let pool = pool.in_words(links.cloud);
            return not_possible(format!(
                "{pool} is of another load balancer; choose one of this listener's"
            ));
        }
        require_protocols_fit(text(desired.value("protocol")), pool.text("protocol"))?;
        if !current.is_empty() {
            desired.mend("defaultPoolId", DISRUPTIVE);
            if let Some(member) = member_to_come(&id, resolver) {
                desired.postpone("defaultPoolId", resolver.waiting_for(&member));
            }
        }
        Ok(())
    }

    fn observe(listener: &Observed) -> ListenerObservation {
        ListenerObservation {
            name: listener.get("name"),
            loadbalancer_id: listener.get("loadbalancer_id"),
            protocol: listener.get("protocol"),
            protocol_port: listener.get("protocol_port"),
            default_pool_id: listener.get("default_pool_id"),
            default_tls_certificate: listener.get("default_tls_container_ref"),
            operating_status: listener.get("operating_status"),
        }
    }

    async fn blockers(_: &OpenStack, listener: &Observed) -> Result<Vec<Blocker>> {
        Ok(parts_of(listener))
    }

    /// A pool that names the listener follows it to the new one.
    async fn check_new(cloud: &OpenStack, new: &Value, old: &Observed) -> Result<()> {
        let is_kept =
            new["default_pool_id"].is_null() && new["loadbalancer_id"] == old.text("loadbalancer_id");
        match POOLS.read(cloud, if is_kept { old.text("default_pool_id") } else { "" }).await? {
            Some(pool) => require_protocols_fit(text(&new["protocol"]), pool.text("protocol")),
            None => Ok(()),
        }
    }
}

/// Traffic moves to a pool only once that has the members which were applied with it (G12).
fn member_to_come(pool: &str, resolver: &Resolver<'_>) -> Option<Key> {
    let object = resolver.object_of(POOLS.id(), pool);
    let is_its = |spec: &Value| {
        spec["poolId"] == pool || object.as_ref().is_some_and(|it| spec["poolIdRef"]["name"] == *it.name)
    };
    resolver.unsettled(MEMBERS.id()).into_iter().find(|(_, spec)| is_its(spec)).map(|(key, _)| key)
}
