//! Pool: the members among which a load balancer shares out requests.

mod listener;

use super::prelude::*;
use crate::clouds::openstack::barbican::CERTIFICATES;
use crate::clouds::openstack::octavia::*;
use listener::ListenerAction;

pub struct Pool;

/// The pool as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = rules::exactly_one(&["loadbalancerId", "loadbalancerIdRef", "listenerId", "listenerIdRef"]),
    validation = rules::not_both_id_and_ref("tlsCertificate"),
    validation = rules::not_both_id_and_ref("ca"),
    validation = rules::not_both_id_and_ref("crl"),
)]
pub struct PoolSpec {
    #[serde(flatten)]
    common: Common,
    /// Free text.
    #[schemars(length(max = 255))]
    description: Option<String>,
    /// Its load balancer. A Listener or an L7Policy then names the pool. Changing it replaces the pool.
    #[schemars(length(max = 36))]
    loadbalancer_id: Option<String>,
    /// A LoadBalancer of this namespace, in place of loadbalancerId.
    #[x_kube(validation = rules::same_namespace())]
    loadbalancer_id_ref: Option<ObjectRef>,
    /// The listener whose default pool it is, in place of loadbalancerId.
    #[schemars(length(max = 36))]
    listener_id: Option<String>,
    /// A Listener of this namespace, in place of listenerId.
    #[x_kube(validation = rules::same_namespace())]
    listener_id_ref: Option<ObjectRef>,
    /// What the members speak. Changing it replaces the pool.
    protocol: PoolProtocol,
    /// How a member is chosen. A new pool has ROUND_ROBIN by default.
    lb_method: Option<Algorithm>,
    /// What keeps a client with one member.
    persistence: Option<Persistence>,
    /// Whether it speaks TLS to the members.
    tls_enabled: Option<bool>,
    /// The URL in Barbican of the certificate that it shows the members.
    #[schemars(length(max = 255))]
    tls_certificate: Option<String>,
    /// A TLSCertificate, in place of tlsCertificate.
    tls_certificate_ref: Option<ObjectRef>,
    /// The URL in Barbican of the authority that signs the members' certificates.
    #[schemars(length(max = 255))]
    ca: Option<String>,
    /// A TLSCertificate with a pemKey, in place of ca.
    ca_ref: Option<ObjectRef>,
    /// The URL in Barbican of that authority's list of revoked certificates.
    #[schemars(length(max = 255))]
    crl: Option<String>,
    /// A TLSCertificate with a pemKey, in place of crl.
    crl_ref: Option<ObjectRef>,
    #[serde(flatten)]
    tls: TlsSettings,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum PoolProtocol {
    Tcp,
    Udp,
    Sctp,
    Http,
    Https,
    Proxy,
    ProxyV2,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Algorithm {
    RoundRobin,
    LeastConnections,
    SourceIp,
    SourceIpPort,
}

#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = Rule::new("(self.type == 'APP_COOKIE') == (self.?cookieName.orValue('') != '')")
    .message("APP_COOKIE needs cookieName, and no other type takes one"))]
pub struct Persistence {
    /// NONE turns it off.
    #[serde(rename = "type")]
    kind: PersistenceType,
    /// The application's own cookie, for APP_COOKIE.
    #[schemars(length(max = 255))]
    cookie_name: Option<String>,
    /// For UDP and SCTP, how many seconds it lasts.
    timeout: Option<u32>,
    /// For UDP and SCTP, the netmask within which clients count as one.
    #[schemars(length(max = 45))]
    granularity: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum PersistenceType {
    None,
    SourceIp,
    HttpCookie,
    AppCookie,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PoolObservation {
    name: Option<String>,
    loadbalancer_id: Option<String>,
    protocol: Option<String>,
    member_count: u32,
    /// Whether its members are healthy: ONLINE, DEGRADED, ERROR or OFFLINE.
    operating_status: Option<String>,
}

impl RestKind for Pool {
    const COLLECTION: &Collection = POOLS;
    const KIND: Info = Info {
        columns: &[("MEMBERS", "memberCount"), ("HEALTH", "operatingStatus")],
        followers: &[LISTENERS.kind],
        ..POOLS.info("A pool of a load balancer in OpenStack Octavia.", None)
    };
    const FIELDS: &[Field] = &[
        NAME,
        DESCRIPTION,
        Field::new("loadbalancerId", Replace).link(LOAD_BALANCERS, By::UncheckedId),
        Field::new("listenerId", CreateOnly).link(LISTENERS, By::UncheckedId).not_imported(),
        Field::new("protocol", Replace),
        Field::new("lbMethod", IN_PLACE).called("lb_algorithm"),
        Field::new("persistence", IN_PLACE).called("session_persistence").group(&[
            Field::part("persistence.type").called("type"),
            Field::part("persistence.cookieName").called("cookie_name"),
            Field::part("persistence.timeout").called("persistence_timeout"),
            Field::part("persistence.granularity").called("persistence_granularity"),
        ]),
        Field::new("tlsCertificate", IN_PLACE).called("tls_container_ref").link(CERTIFICATES, By::Url),
        Field::new("ca", IN_PLACE).called("ca_tls_container_ref").link(CERTIFICATES, By::Url),
        Field::new("crl", IN_PLACE).called("crl_container_ref").link(CERTIFICATES, By::Url),
        Field::new("tlsCiphers", IN_PLACE).since(15),
        Field::new("tlsVersions", IN_PLACE).since(18),
        Field::new("alpnProtocols", IN_PLACE).since(24).ordered(),
        Field::new("tlsEnabled", DISRUPTIVE).usually("false"),
        ADMIN_STATE_UP,
        TAGS,
    ];

    type Spec = PoolSpec;
    type Details = PoolObservation;
    type Action = ListenerAction;

    async fn adjust(
        desired: &mut Desired,
        _: &PoolSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        if desired.value("persistence")["type"] == "NONE" {
            desired.set("persistence", Value::Null);
        }
        if desired.value("lbMethod").is_null() {
            desired.also_at_create.insert("lb_algorithm".to_owned(), "ROUND_ROBIN".into());
        }
        match (desired.value("listenerId").as_str().map(str::to_owned), observed) {
            (Some(id), _) => listener::adjust(desired, &id, observed, links).await,
            (None, Some(_)) => Ok(()),
            (None, None) => {
                let balancer = text(desired.value("loadbalancerId"));
                parents::required(links, LOAD_BALANCERS, balancer, "loadbalancerId").await.map(drop)
            }
        }
    }

    fn observe(pool: &Observed) -> PoolObservation {
        PoolObservation {
            name: pool.get("name"),
            loadbalancer_id: pool.get("loadbalancer_id"),
            protocol: pool.get("protocol"),
            member_count: pool.items("members").len() as u32,
            operating_status: pool.get("operating_status"),
        }
    }

    async fn blockers(cloud: &OpenStack, pool: &Observed) -> Result<Vec<Blocker>> {
        let policies = L7_POLICIES.having(cloud, &[("redirect_pool_id", &pool.id)]).await?;
        Ok(policies.iter().map(|it| it.blocker(cloud)).chain(parts_of(pool)).collect())
    }

    async fn check_new(cloud: &OpenStack, new: &Value, old: &Observed) -> Result<()> {
        if new["loadbalancer_id"] != old.text("loadbalancer_id") {
            return Ok(());
        }
        let served = LISTENERS.having(cloud, &[("default_pool_id", &old.id)]).await?;
        served.iter().try_for_each(|it| require_protocols_fit(it.text("protocol"), text(&new["protocol"])))
    }

    async fn read(cloud: &OpenStack, id: &str) -> Result<Option<Observed>> {
        let mut pool = POOLS.read(cloud, id).await?;
        if let Some(pool) = pool.as_mut().filter(|it| !it.items("listeners").is_empty()) {
            listener::note_served(pool, &LISTENERS.having(cloud, &[("default_pool_id", id)]).await?);
        }
        Ok(pool)
    }

    async fn list(cloud: &OpenStack) -> Result<Vec<Observed>> {
        let mut pools = POOLS.all(cloud).await?;
        if pools.iter().any(|it| !it.items("listeners").is_empty()) {
            let mut listeners = LISTENERS.all(cloud).await?;
            listeners.sort_by(|a, b| a.text("default_pool_id").cmp(b.text("default_pool_id")));
            for pool in pools.iter_mut().filter(|it| !it.items("listeners").is_empty()) {
                let rest =
                    &listeners[listeners.partition_point(|it| it.text("default_pool_id") < &*pool.id)..];
                let count = rest.partition_point(|it| it.text("default_pool_id") == pool.id);
                listener::note_served(pool, &rest[..count]);
            }
        }
        Ok(pools)
    }
}
