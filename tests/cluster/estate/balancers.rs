//! What the simulators are told about Octavia and Designate, on the real services.

use reqwest::Method;
use serde_json::{Value, json};

use super::*;
use crate::stage::*;

const BALANCER: Named = ("LoadBalancer", "lb");
const POOL: Named = ("Pool", "web");
const MEMBER: Named = ("PoolMember", "one");
const TREE: [Named; 4] = [NETWORK, SUBNET, BALANCER, POOL];

async fn with_a_pool() -> (Scene, Cloud, String) {
    let (scene, cloud) = Scene::in_new_project().await;
    scene.apply(NETWORK, json!({})).await;
    scene.apply(SUBNET, subnet(json!({}))).await;
    scene.apply(BALANCER, json!({"vipSubnetIdRef": to(SUBNET)})).await;
    scene.apply(POOL, json!({"loadbalancerIdRef": to(BALANCER), "protocol": "HTTP"})).await;
    let members = format!("/v2/lbaas/pools/{}/members", scene.ready_id(POOL).await);
    (scene, cloud, members)
}

fn member(host: usize) -> Value {
    json!({"poolIdRef": to(POOL), "address": format!("10.1.0.{host}"), "protocolPort": 8080})
}

fn conflicts(scene: &Scene) -> usize {
    scene.proxy.calls().iter().filter(|it| it.status == Some(409)).count()
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn fifty_members_at_once_meet_no_conflict() {
    let (scene, cloud, members) = with_a_pool().await;
    let names = Vec::from_iter((0..50).map(|it| format!("member-{it}")));
    let all = Vec::from_iter(names.iter().map(|it| ("PoolMember", &**it)));
    let items = (100..).zip(&all).map(|(host, it)| scene.manifest(*it, json!({"forProvider": member(host)})));
    scene
        .cluster
        .kubectl_apply(&json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(items)}))
        .await;
    for count in (10..=50).step_by(10) {
        let has_them = async || {
            (scene.cluster.list("PoolMember").await.iter().filter(|it| is_ready(it)).count() >= count)
                .then_some(())
        };
        eventually("ten more", has_them).await;
    }
    assert_eq!(list(cloud.member.get("load-balancer", &members).await["members"].take()).len(), 50);
    clear(&scene, &cloud, &[&TREE[..], &all].concat()).await;
    assert_eq!(conflicts(&scene), 0);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_failed_member_is_repaired_and_a_failed_balancer_goes_with_its_parts() {
    let (scene, cloud, members) = with_a_pool().await;
    let shown = async || cloud.member.get("load-balancer", &members).await["members"][0].take();
    scene.apply(MEMBER, member(101)).await;
    let health = format!("/lab/members/{}", scene.ready_id(MEMBER).await);
    cloud.member.send(Method::PUT, "load-balancer", &health, json!({"operating_status": "ERROR"})).await;
    scene.operator().restart_with("SETTLE_POLL_INTERVAL", "5s");
    scene.held(MEMBER, "Unhealthy", &["port 8080"]).await;
    cloud.member.send(Method::PUT, "load-balancer", &health, json!({"operating_status": "ONLINE"})).await;

    scene.edit(MEMBER, json!({"weight": 7, "tags": ["lab_fail=update"]})).await;
    scene.until(MEMBER, "a failed call", |it| history(it).iter().any(|it| it["outcome"] == "Failed")).await;
    assert_eq!(shown().await["weight"], 7);
    scene.edit(MEMBER, json!({"tags": []})).await;
    scene.ready(MEMBER).await;
    assert_eq!(shown().await["provisioning_status"], "ACTIVE");

    scene.edit(BALANCER, json!({"tags": ["lab_fail=update"]})).await;
    scene.held(BALANCER, "ResourceFailed", &["loadbalancer failover"]).await;
    scene.delete(&TREE).await;
    scene.held(BALANCER, "InUse", &[]).await;
    assert_eq!(shown().await["weight"], 7);
    clear(&scene, &cloud, &[&TREE[..], &[MEMBER]].concat()).await;
    assert_eq!(conflicts(&scene), 0);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_zone_outlasts_slow_name_servers_and_keeps_someone_elses_record() {
    const ZONE: Named = ("DNSZone", "zone");
    let (scene, cloud) = Scene::in_new_project().await;
    scene.operator().restart_with("SETTLE_POLL_INTERVAL", "2s");
    let domain = format!("{}.example.", scene.cluster.namespace);
    scene.apply(ZONE, json!({"name": domain, "description": "lab_delay=20"})).await;
    let sets = format!("/v2/zones/{}/recordsets", scene.ready_id(ZONE).await);
    assert!(scene.proxy.calls().iter().any(|it| it.reply.to_string().contains("ERROR")));
    assert_eq!(scene.writes(), ["POST /v2/zones"]);
    scene.edit(ZONE, json!({"description": "prompt"})).await;
    scene.ready(ZONE).await;

    let theirs = json!({"name": format!("mail.{domain}"), "type": "A", "records": ["192.0.2.25"]});
    let theirs = text(&cloud.member.send(Method::POST, "dns", &sets, theirs).await["id"]);
    scene.delete(&[ZONE]).await;
    scene.held(ZONE, "InUse", &[&format!("mail.{domain}")]).await;
    cloud.member.send(Method::DELETE, "dns", &format!("{sets}/{theirs}"), Value::Null).await;
    clear(&scene, &cloud, &[ZONE]).await;
}
