//! A load balancer's tree, which takes one change at a time.

mod failures;
mod policies;
mod traffic;

use std::time::Duration;

use serde_json::{Value, json};
use settle_suite::merged;

use super::{QUIET, scenario, usual};
use crate::rig::*;

pub fn to(name: &str) -> Value {
    json!({"name": name})
}

pub fn apply(rig: &Rig, kind: &str, name: &str, for_provider: Value) {
    rig.apply("openstack", kind, name, for_provider);
}

pub fn apply_balancer(rig: &Rig, changes: Value) {
    apply(rig, "Network", "net", json!({}));
    apply(rig, "Subnet", "sub", json!({"networkIdRef": to("net"), "cidr": "10.1.0.0/24"}));
    apply(rig, "LoadBalancer", "lb", merged(json!({"vipSubnetIdRef": to("sub")}), changes));
}

pub fn apply_listener(rig: &Rig, name: &str, changes: Value) {
    let usual = json!({"loadbalancerIdRef": to("lb"), "protocol": "HTTP", "protocolPort": 80});
    apply(rig, "Listener", name, merged(usual, changes));
}

fn apply_pool(rig: &Rig, name: &str) {
    apply(rig, "Pool", name, json!({"loadbalancerIdRef": to("lb"), "protocol": "HTTP"}));
}

fn apply_member(rig: &Rig, name: &str, pool: &str, host: usize) {
    let spec = json!({"poolIdRef": to(pool), "address": format!("10.1.0.{host}"), "protocolPort": 8080});
    apply(rig, "PoolMember", name, spec);
}

const TREE: [&str; 5] = ["lb", "http", "web", "one", "check"];

fn apply_tree(rig: &Rig) {
    apply_balancer(rig, json!({}));
    apply_parts(rig);
}

fn apply_parts(rig: &Rig) {
    apply_pool(rig, "web");
    apply_listener(rig, "http", json!({"defaultPoolIdRef": to("web")}));
    apply_member(rig, "one", "web", 101);
    let check = json!({"poolIdRef": to("web"), "type": "TCP", "delay": 5, "timeout": 3, "maxRetries": 1});
    apply(rig, "HealthMonitor", "check", check);
}

pub fn apply_gateway(rig: &Rig) {
    apply(rig, "Router", "router", json!({"externalNetworkName": "public"}));
    apply(rig, "RouterInterface", "link", json!({"routerIdRef": to("router"), "subnetIdRef": to("sub")}));
}

pub fn apply_server(rig: &Rig, address: &str) {
    let network = json!([{"uuidRef": to("net"), "fixedIpV4": address}]);
    let spec =
        json!({"flavorName": "small", "imageId": "6f971b3f-7b26-4161-a4a6-9081bbad9667", "network": network});
    apply(rig, "Instance", "server", spec);
}

/// `{NAME}` in the path is that object's id.
async fn octavia(rig: &Rig, method: &str, path: &str, body: Value) -> Value {
    let filled = |segment: &str| match segment.strip_prefix('{').and_then(|it| it.strip_suffix('}')) {
        Some(name) => rig.id_of(name).unwrap(),
        None => segment.to_owned(),
    };
    let path = Vec::from_iter(path.split('/').map(filled)).join("/");
    rig.ask("openstack", &format!("{method} load-balancer /v2/lbaas/{path}"), body).await
}

/// The list that `path` ends in.
pub async fn listed(rig: &Rig, path: &str) -> Vec<Value> {
    let mut reply = octavia(rig, "GET", path, Value::Null).await;
    serde_json::from_value(reply[path.rsplit('/').next().unwrap()].take()).unwrap()
}

/// How many writes the cloud took whose method and path end like that.
pub fn accepted(rig: &Rig, end: &str) -> usize {
    rig.lock().evidence.accepted.iter().filter(|it| it.name.ends_with(end)).count()
}

fn conflicts(rig: &Rig) -> usize {
    rig.lock().evidence.story.iter().filter(|it| it.contains("→ 409")).count()
}

/// Approves what it asks for, and waits until all is Ready with the new resource.
pub async fn approve_replacement(rig: &mut Rig, name: &str) {
    let old = rig.id_of(name);
    rig.until_reason(name, "ApprovalRequired").await;
    rig.approve(&rig.get(name).unwrap());
    rig.until("a new resource", |rig| rig.id_of(name).is_some() && rig.id_of(name) != old).await;
    rig.run_for(POLL_INTERVAL).await;
    rig.until_all_ready().await;
}

#[test]
#[ignore = "left to `make test-all`"]
fn fifty_members_at_once_meet_no_conflict_and_cost_what_ten_do_each() {
    let calls_for = |members: usize| {
        simulate(0, usual(), async |rig| {
            apply_tree(rig);
            rig.until_all_ready().await;
            let before = rig.lock().evidence.calls.len();
            (0..members).for_each(|it| apply_member(rig, &format!("member-{it}"), "web", 150 + it));
            rig.until_all_ready().await;
            assert_eq!(listed(rig, "pools/{web}/members").await.len(), members + 1);
            assert_eq!(accepted(rig, "/members"), members + 1);
            rig.clear().await;
            assert_eq!(conflicts(rig), 0);
            rig.lock().evidence.calls.len() - before
        })
    };
    let (few, many) = (calls_for(10), calls_for(50));
    assert!(many <= 5 * few, "{few} calls for 10, and {many} for 50");
}

/// https://github.com/terraform-provider-openstack/terraform-provider-openstack/issues/950
#[test]
fn a_create_that_answers_500_and_takes_effect_is_not_sent_again() {
    scenario(async |rig| {
        rig.set_rule(|call| (call.writes && call.name.contains("/lbaas/")).then_some(Fault::FailAfter));
        apply_tree(rig);
        rig.until_all_ready().await;
        let creates =
            rig.lock().evidence.calls.iter().filter(|it| it.writes && it.name.contains("/lbaas/")).count();
        assert_eq!((creates, conflicts(rig)), (TREE.len(), 0));
    });
}

/// https://github.com/kubernetes-sigs/cluster-api-provider-openstack/issues/1687
#[test]
fn listeners_with_allowed_blocks_wait_for_each_other() {
    scenario(async |rig| {
        apply_balancer(rig, json!({}));
        for port in [6443, 443, 22] {
            let spec =
                json!({"protocolPort": port, "allowedCidrs": ["192.0.2.0/24"], "tags": ["lab_delay=40"]});
            apply_listener(rig, &format!("port-{port}"), spec);
        }
        rig.until_all_ready().await;
        assert_eq!((listed(rig, "listeners").await.len(), conflicts(rig)), (3, 0));
        rig.edit("port-22", json!({"allowedCidrs": []}));
        rig.until_all_ready().await;
        rig.assert_quiet(QUIET).await;
    });
}

/// https://github.com/kubernetes-sigs/cluster-api-provider-openstack/issues/1197
#[test]
fn a_balancer_that_someone_else_keeps_busy_has_not_failed() {
    scenario(async |rig| {
        apply_tree(rig);
        rig.until_all_ready().await;
        let theirs =
            json!({"member": {"address": "10.1.0.200", "protocol_port": 80, "tags": ["lab_delay=200"]}});
        octavia(rig, "POST", "pools/{web}/members", theirs).await;
        apply_member(rig, "two", "web", 102);
        rig.edit("lb", json!({"description": "edited"}));
        let message = rig.until_reason("two", "ParentBusy").await;
        assert!(message.contains("PENDING_UPDATE"), "{message}");
        rig.until_all_ready().await;
        assert_eq!(conflicts(rig), 0);
        assert!(
            !rig.lock()
                .evidence
                .shown
                .iter()
                .any(|it| it.contains("Stalled") || it.contains("ResourceFailed"))
        );
    });
}

#[test]
fn a_tree_that_is_orphaned_at_once_loses_every_mark() {
    scenario(async |rig| {
        apply_tree(rig);
        (2..12).for_each(|it| apply_member(rig, &format!("member-{it}"), "web", 150 + it));
        rig.until_all_ready().await;
        let members = format!("pools/{}/members", rig.id_of("web").unwrap());
        rig.objects()
            .iter()
            .for_each(|it| rig.patch_object(it, &json!({"spec": {"deletionPolicy": "Orphan"}})));
        rig.delete_all();
        rig.until_none_is_left().await;
        for path in ["loadbalancers", "listeners", "pools", "healthmonitors", &members] {
            let all = listed(rig, path).await;
            assert!(!all.is_empty() && all.iter().all(|it| it["tags"] == json!([])), "{all:?}");
        }
        assert_eq!(conflicts(rig), 0);
    });
}

#[test]
fn a_cloud_without_a_service_stalls_only_that_services_kinds() {
    let mut settings = usual();
    settings.openstack.missing_services = &["load-balancer", "dns"];
    simulate(0, settings, async |rig| {
        apply_balancer(rig, json!({}));
        apply(rig, "DNSZone", "shop.example", json!({}));
        rig.set_tls_secret("tls", "sec1");
        apply(rig, "TLSCertificate", "certificate", json!({"secretRef": to("tls")}));
        for (name, service) in [("lb", "Octavia"), ("shop.example", "Designate")] {
            let message = rig.until_reason(name, "NotPossible").await;
            assert!(message.contains("this cloud has no") && message.contains(service), "{message}");
        }
        rig.until("the rest", |rig| ["sub", "certificate"].iter().all(|it| is_ready(&rig.get(it).unwrap())))
            .await;
        rig.run_for(2 * POLL_INTERVAL).await;
        rig.assert_quiet(3).await;
        rig.clear().await;
    });
}
