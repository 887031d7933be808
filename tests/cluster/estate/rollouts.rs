//! Six servers behind a real HAProxy, judged by a client's requests. Small web servers stand in for the guests.

use serde_json::{Value, json};
use settle_sim::client::{Client, Tally};

use super::*;
use crate::stage::*;

const SERVERS: [&str; 6] = ["web-0", "web-1", "web-2", "web-3", "web-4", "web-5"];
const BALANCER: Named = ("LoadBalancer", "lb");
const POOL: Named = ("Pool", "web");
const PORT: u16 = 18080;

struct Service {
    scene: Scene,
    cloud: Cloud,
    stack: Vec<Named<'static>>,
    client: Client,
}

impl Service {
    async fn start(readiness: Value, limits: Value) -> Self {
        let (scene, cloud) = Scene::in_new_project().await;
        // The lab serves 10.A.B.C at 127.A.B.C, which all tests share.
        let block = format!("{}.{}", fastrand::u8(100..250), fastrand::u8(..));
        let listener = json!({"loadbalancerIdRef": to(BALANCER), "defaultPoolIdRef": to(POOL), "protocol": "HTTP", "protocolPort": PORT});
        let mut objects = vec![
            (NETWORK, json!({})),
            (SUBNET, subnet(json!({"cidr": format!("10.{block}.0/24")}))),
            (
                BALANCER,
                json!({"vipSubnetIdRef": to(SUBNET), "vipAddress": format!("10.{block}.250"), "tags": ["lab_traffic"]}),
            ),
            (POOL, json!({"loadbalancerIdRef": to(BALANCER), "protocol": "HTTP"})),
            (("Listener", "http"), listener),
            (
                ("HealthMonitor", "web"),
                json!({"poolIdRef": to(POOL), "type": "HTTP", "delay": 3, "timeout": 2, "maxRetries": 1, "maxRetriesDown": 2}),
            ),
        ];
        for (number, name) in (100..).zip(SERVERS) {
            let guest = json!({"lab_port": PORT.to_string(), "lab_boot": "3", "lab_dead_on": "large"});
            let network = json!([{"uuidRef": to(NETWORK), "fixedIpV4": format!("10.{block}.{number}")}]);
            objects.push((
                ("Instance", name),
                server(json!({"network": network, "metadata": guest, "readiness": readiness})),
            ));
            objects.push((
                ("PoolMember", name),
                json!({"poolIdRef": to(POOL), "instanceIdRef": {"name": name}, "protocolPort": PORT}),
            ));
        }
        for (object, spec) in &objects {
            scene.apply(*object, spec.clone()).await;
        }
        scene.cluster.apply(&budget(limits)).await;
        let stack = Vec::from_iter(objects.iter().map(|it| it.0));
        scene.all_ready(&stack).await;
        until_all_are_online(&scene, &cloud).await;
        Self {
            client: Client::start(&format!("http://127.{block}.250:{PORT}/")).unwrap(),
            scene,
            cloud,
            stack,
        }
    }

    async fn edit_all(&self, for_provider: Value) {
        for name in SERVERS {
            self.scene
                .edit_spec(("Instance", name), json!({"replacePolicy": "Auto", "forProvider": for_provider}))
                .await;
        }
    }

    /// How often Nova's log has `action`, for each server.
    async fn counts(&self, action: &str) -> Vec<usize> {
        let mut counts = Vec::new();
        for server in self.cloud.servers_named("web").await {
            counts.push(
                self.cloud.actions(&text(&server["id"])).await.iter().filter(|it| *it == action).count(),
            );
        }
        counts.sort();
        counts
    }

    async fn failures(&self) -> usize {
        until_all_are_online(&self.scene, &self.cloud).await;
        let Tally { sent, failed } = self.client.take_tally();
        println!("{failed} of {sent} requests failed");
        assert!(sent > failed);
        failed
    }

    async fn end(self) {
        drop(self.client);
        clear(&self.scene, &self.cloud, &self.stack).await;
    }
}

/// By Octavia's word, which a member with no weight does not get.
async fn until_all_are_online(scene: &Scene, cloud: &Cloud) {
    let path = format!("/v2/lbaas/pools/{}/members", scene.ready_id(POOL).await);
    let are_online = async || {
        let members = list(cloud.member.get("load-balancer", &path).await["members"].take());
        members.iter().all(|it| it["operating_status"] == "ONLINE" && it["weight"] == 1).then_some(())
    };
    eventually("every member to be online", are_online).await;
}

fn checked(timeout: &str) -> Value {
    json!({"consoleContains": "the guest is up", "drainFor": "2s", "timeout": timeout})
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn no_request_fails_through_a_resize_and_a_rebuild_though_the_operator_is_killed() {
    let service = Service::start(checked("5m"), json!({"maxConcurrent": 2})).await;
    let (scene, mut random) = (&service.scene, fastrand::Rng::with_seed(stack::seeds("1")[0]));
    let image = service.cloud.image("next").await;
    for (edit, action) in
        [(json!({"flavorName": "medium"}), "resize"), (json!({"imageId": image}), "rebuild")]
    {
        service.edit_all(edit).await;
        scene.with_kills(&mut random, scene.all_ready(&service.stack)).await;
        assert_eq!((service.counts(action).await, service.failures().await), (vec![1; 6], 0));
    }
    assert_eq!(service.counts("confirmResize").await, [1; 6]);
    service
        .cloud
        .member
        .send(reqwest::Method::DELETE, "image", &format!("/v2/images/{image}"), Value::Null)
        .await;
    service.end().await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_flavor_on_which_no_guest_comes_up_is_reverted_and_no_request_fails() {
    let service = Service::start(checked("40s"), json!({"maxConcurrent": 1, "haltAfterFailures": 1})).await;
    service.edit_all(json!({"flavorName": "large"})).await;
    let is_halted = |it: &Value| condition(it, "Stalled")["reason"] == "RolloutHalted";
    service.scene.until(("DisruptionBudget", "budget"), "halted", is_halted).await;
    assert_eq!(service.failures().await, 0);
    for action in ["resize", "revertResize"] {
        assert_eq!(service.counts(action).await, [0, 0, 0, 0, 0, 1]);
    }
    let servers = service.cloud.servers_named("web").await;
    assert!(servers.iter().all(|it| it["status"] == "ACTIVE" && it["flavor"]["id"] == SMALL), "{servers:?}");
    service.end().await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn without_drain_and_readiness_some_requests_fail() {
    let service = Service::start(json!({"ignoreMembers": true}), json!({"maxConcurrent": 2})).await;
    service.edit_all(json!({"flavorName": "medium"})).await;
    service.scene.all_ready(&service.stack).await;
    assert!(service.failures().await > 0);
    service.end().await;
}
