//! What a load balancer and its parts share. Octavia takes one change at a time in the whole tree, and stores new
//! values before it starts the work, so only a resource's own provisioning status says that a change is done.

use super::drain;
use super::prelude::*;
pub use super::rest::tags::TAGS;
use super::rest::{Collection, Field, MarkIn, Members, Observed, Parent};
use super::service::OCTAVIA;

pub const LOAD_BALANCERS: &Collection = &Collection {
    takes_one_change: true,
    locks_parts: true,
    is_repaired_by_update: false,
    health: |balancer| match health(balancer) {
        Health::Failed { .. } => Health::Failed {
            cause: format!(
                "Octavia gives no cause, and only an administrator can repair it (openstack loadbalancer failover {})",
                balancer.id
            ),
            empty: !has_parts(balancer),
        },
        other => other,
    },
    is_of_kubernetes: |it| {
        ["kube_service_", "kube_ingress_"].iter().any(|start| it.text("name").starts_with(start))
    },
    // It boots a server or two.
    create: Windows::seconds(30, 30 * 60),
    ..collection(("LoadBalancer", "load balancer"), ("lbaas/loadbalancers", "loadbalancer"))
};
pub const LISTENERS: &Collection = &Collection {
    parent: part_of(LOAD_BALANCERS, "loadbalancer_id", false),
    ..collection(("Listener", "listener"), ("lbaas/listeners", "listener"))
};
pub const POOLS: &Collection = &Collection {
    parent: part_of(LOAD_BALANCERS, "loadbalancer_id", false),
    locks_parts: true,
    ..collection(("Pool", "pool"), ("lbaas/pools", "pool"))
};
pub const MEMBERS: &Collection = &Collection {
    parent: part_of(POOLS, "pool_id", true),
    reshape: |member| {
        reshape(member);
        drain::reshape(member);
    },
    unshape: drain::unshape,
    ..collection(("PoolMember", "member"), ("members", "member"))
};
pub const MONITORS: &Collection = &Collection {
    parent: part_of(POOLS, "pool_id", false),
    ..collection(("HealthMonitor", "health monitor"), ("lbaas/healthmonitors", "healthmonitor"))
};
pub const L7_POLICIES: &Collection = &Collection {
    parent: part_of(LISTENERS, "listener_id", false),
    many: Some("l7policies"),
    ..collection(("L7Policy", "L7 policy"), ("lbaas/l7policies", "l7policy"))
};
/// They are a field of their policy's.
pub const L7_RULES: &Collection = &Collection {
    parent: part_of(L7_POLICIES, "l7policy_id", true),
    mark: MarkIn::Nowhere,
    ..collection(("L7Policy", "L7 rule"), ("rules", "rule"))
};

const fn collection(kind: (&'static str, &'static str), path: (&'static str, &'static str)) -> Collection {
    // A member on another subnet has the balancer plugged into that first.
    const WINDOWS: Windows = Windows::seconds(30, 10 * 60);
    Collection {
        mark: MarkIn::Tags,
        updates_at_once: true,
        edits_await_replacement: true,
        is_repaired_by_update: true,
        reshape,
        required: &["status"],
        health,
        create: WINDOWS,
        change: WINDOWS,
        delete: WINDOWS,
        ..Collection::new(&OCTAVIA, kind, path)
    }
}

const fn part_of(collection: &'static Collection, member: &'static str, is_in_url: bool) -> Option<Parent> {
    Some(Parent { collection, member, is_in_url })
}

/// A create names the parent by id, and a read shows it in a list.
pub fn reshape(members: &mut Members) {
    let shown = |name: &str| members.get(name).cloned().unwrap_or_default();
    let derived = [
        ("status", shown("provisioning_status")),
        ("loadbalancer_id", shown("loadbalancers")[0]["id"].clone()),
        (
            "pool_id",
            if members.contains_key("delay") { shown("pools")[0]["id"].clone() } else { Value::Null },
        ),
        // The spec has it as text, so that 1.0 stays 1.0.
        ("http_version", json!(shown("http_version").as_f64().map(|it| format!("{it:.1}")))),
    ];
    members
        .extend(derived.into_iter().filter(|(_, it)| !it.is_null()).map(|(name, it)| (name.to_owned(), it)));
    // Octavia keeps what belonged to an L7 policy's former action.
    let of_actions = [
        ("redirect_url", &["REDIRECT_TO_URL"][..]),
        ("redirect_prefix", &["REDIRECT_PREFIX"]),
        ("redirect_http_code", &["REDIRECT_TO_URL", "REDIRECT_PREFIX"]),
    ];
    for (member, actions) in of_actions {
        if members.get("action").is_some_and(|it| !actions.contains(&text(it))) {
            members.shift_remove(member);
        }
    }
}

fn health(observed: &Observed) -> Health {
    match observed.state() {
        // Of the others, the operating status only sums up their members'.
        "ACTIVE"
            if observed.collection.kind == "PoolMember"
                && observed.text("operating_status") == "ERROR"
                && !drain::is_drained(observed) =>
        {
            Health::Ailing(format!(
                "it fails the pool's health monitor, and gets no traffic; check what listens on port {} of its server, \
                 and that the server's security groups let the balancer in",
                observed.get::<u16>("protocol_port").unwrap_or_default()
            ))
        }
        "ACTIVE" => Health::Usable,
        "PENDING_DELETE" | "DELETED" => Health::Going,
        "ERROR" => {
            Health::Failed { cause: "Octavia could not apply it, and gives no cause".to_owned(), empty: true }
        }
        _ => Health::Busy,
    }
}

pub fn has_parts(balancer: &Observed) -> bool {
    !(balancer.items("listeners").is_empty() && balancer.items("pools").is_empty())
}

/// What Octavia deletes along with a listener or a pool.
pub fn parts_of(whole: &Observed) -> Vec<Blocker> {
    let monitor = whole.attributes["healthmonitor_id"].as_str().map(|id| (MONITORS, id));
    let listed = [(MEMBERS, "members"), (L7_POLICIES, "l7policies")];
    let parts =
        listed.into_iter().flat_map(|(collection, list)| whole.ids(list).map(move |id| (collection, id)));
    parts.chain(monitor).map(|(it, id)| it.blocker(id, format!("the {} {id}", it.noun))).collect()
}

// The part of a spec that is the same for all.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct Common {
    /// Its name in Octavia. Defaults to the object's.
    #[schemars(length(max = 255))]
    name: Option<String>,
    /// False takes it out of service.
    admin_state_up: Option<bool>,
    /// Tags to set. Tags that others have set are left alone. settle adds one with its owner mark.
    #[schemars(length(max = 50), inner(length(min = 1, max = 255)))]
    #[x_kube(validation = Rule::new("self.all(it, !it.startsWith('settle-owner=') && !it.startsWith('settle-drained='))")
        .message("settle-owner=… is the owner mark, and settle-drained=… a member's weight, which settle adds itself; remove it"))]
    tags: Option<Vec<String>>,
}

// How a listener or a pool speaks TLS.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct TlsSettings {
    /// The ciphers to allow, as OpenSSL writes them, with colons between.
    #[schemars(length(max = 2048))]
    tls_ciphers: Option<String>,
    /// The versions to allow, such as TLSv1.3.
    #[schemars(length(min = 1, max = 8), inner(length(max = 32)))]
    tls_versions: Option<Vec<String>>,
    /// The protocols to offer, the preferred one first: h2, http/1.1 or http/1.0.
    #[schemars(length(min = 1, max = 8), inner(length(max = 32)))]
    alpn_protocols: Option<Vec<String>>,
}

pub const ADMIN_STATE_UP: Field = Field::new("adminStateUp", super::rest::DISRUPTIVE).usually("true");

/// Octavia refuses any other pair, and for a replacement that has to be known first (G12).
pub fn require_protocols_fit(listener: &str, pool: &str) -> Result<()> {
    let fitting: &[&str] = match listener {
        "TCP" => &["TCP", "HTTP", "HTTPS", "PROXY", "PROXYV2"],
        "HTTP" | "TERMINATED_HTTPS" => &["HTTP", "PROXY", "PROXYV2"],
        "HTTPS" => &["HTTPS", "TCP", "PROXY", "PROXYV2"],
        "PROMETHEUS" => &[],
        same => &[same],
    };
    match fitting.contains(&pool) {
        true => Ok(()),
        false => not_possible(format!(
            "a listener for {listener} cannot have a pool for {pool}; change one of the protocols. These pools fit: [{}]",
            fitting.join(", ")
        )),
    }
}
