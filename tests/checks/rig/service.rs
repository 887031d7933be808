//! Servers behind a balancer, and a client that never stops sending requests to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use settle_suite::merged;

use super::Rig;

pub const IMAGE: &str = "6f971b3f-7b26-4161-a4a6-9081bbad9667";
/// No guest comes up on it.
pub const BAD_FLAVOR: &str = "large";
pub const WEIGHT: u64 = 7;

/// Each as its kind, its name and its `forProvider`, parents first. The servers are web-0 and so on, with member-0 and so on.
pub fn objects(size: usize, readiness: &Value) -> Vec<(&'static str, String, Value)> {
    let to = |name: &str| json!({"name": name});
    let check = json!({"poolIdRef": to("pool"), "type": "TCP", "delay": 5, "timeout": 3, "maxRetries": 1});
    let mut all = Vec::from(
        [
            ("Network", "net", json!({})),
            ("Subnet", "sub", json!({"networkIdRef": to("net"), "cidr": "10.1.0.0/24"})),
            ("LoadBalancer", "lb", json!({"vipSubnetIdRef": to("sub")})),
            ("Pool", "pool", json!({"loadbalancerIdRef": to("lb"), "protocol": "HTTP"})),
            ("HealthMonitor", "check", check),
        ]
        .map(|(kind, name, spec)| (kind, name.to_owned(), spec)),
    );
    for number in 0..size {
        let (name, guest) = (format!("web-{number}"), json!({"lab_boot": "40", "lab_dead_on": BAD_FLAVOR}));
        let network = json!([{"uuidRef": to("net"), "fixedIpV4": format!("10.1.0.{}", 100 + number)}]);
        let server = json!({"flavorName": "small", "imageId": IMAGE, "network": network, "metadata": guest});
        let member = json!({"poolIdRef": to("pool"), "instanceIdRef": to(&name), "protocolPort": 80, "weight": WEIGHT});
        all.push(("Instance", name, merged(server, json!({"readiness": readiness}))));
        all.push(("PoolMember", format!("member-{number}"), member));
    }
    all
}

pub fn is_served(rig: &Rig) -> bool {
    rig.id_of("pool").is_some_and(|pool| rig.world.clouds.openstack.is_served(&pool))
}

/// As Octavia has it.
pub async fn member(rig: &Rig, name: &str) -> Value {
    let [pool, id] = ["pool", name].map(|it| rig.id_of(it).unwrap());
    let call = format!("GET load-balancer /v2/lbaas/pools/{pool}/members/{id}");
    rig.ask("openstack", &call, Value::Null).await["member"].take()
}

/// As Nova has it.
pub async fn server(rig: &Rig, name: &str) -> Value {
    let call = format!("GET compute /servers/{}", rig.id_of(name).unwrap());
    rig.ask("openstack", &call, Value::Null).await["server"].take()
}

/// No resize is open, and just the members of servers that are off are drained.
pub async fn assert_at_rest(rig: &Rig, size: usize) {
    for number in 0..size {
        let (server, name) = (server(rig, &format!("web-{number}")).await, format!("member-{number}"));
        let (member, wanted) =
            (member(rig, &name).await, rig.get(&name).unwrap()["spec"]["forProvider"].take());
        let is_drained = member["tags"].to_string().contains("settle-drained");
        assert!(
            server["status"] == "SHUTOFF" || server["status"] == "ACTIVE" && !is_drained,
            "{server} {member}"
        );
        assert_eq!(member["weight"], if is_drained { json!(0) } else { wanted["weight"].clone() }, "{name}");
    }
}

pub struct Client(Arc<AtomicUsize>);

impl Client {
    pub fn start(rig: &Rig) -> Self {
        let (world, pool, failed) =
            (rig.world.clone(), rig.id_of("pool").unwrap(), Arc::<AtomicUsize>::default());
        let client = Self(failed.clone());
        tokio::spawn(async move {
            while Arc::strong_count(&failed) > 1 {
                if !world.clouds.openstack.is_served(&pool) && failed.fetch_add(1, Ordering::Relaxed) == 0 {
                    world.lock().evidence.tell("CLIENT: the first request fails");
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
        client
    }

    pub fn failures(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}
