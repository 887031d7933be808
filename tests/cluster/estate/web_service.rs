//! The sample of a web service, and its variant on another namespace's network.

use base64::prelude::*;
use serde_json::{Value, json};

use super::stack::{named, seeds};
use crate::stage::*;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/config/samples/openstack");

/// Those of settle's kinds.
async fn objects_of(scene: &Scene, folder: &str) -> Vec<Value> {
    let all = documents(&scene.cluster.kubectl(&["kustomize", &format!("{SAMPLES}/{folder}")]).await);
    all.into_iter().filter(|it| it["kind"] != "Secret").collect()
}

async fn assert_is_wired(scene: &Scene, cloud: &Cloud) {
    let id = async |kind, name| scene.ready_id((kind, name)).await;
    let octavia = async |path: &str| cloud.member.get("load-balancer", &format!("/v2/lbaas/{path}")).await;
    let address_of = async |name| {
        cloud.ports_of(&id("Instance", name).await).await[0]["fixed_ips"][0]["ip_address"].take()
    };
    let (pool, database) = (id("Pool", "web").await, text(&address_of("db").await));
    let members = list(octavia(&format!("pools/{pool}/members")).await["members"].take());
    assert_eq!(members.len(), 3);
    for name in ["web-0", "web-1", "web-2"] {
        let address = address_of(name).await;
        assert!(members.iter().any(|it| it["address"] == address && it["provisioning_status"] == "ACTIVE"));
        let shown = cloud.admin.get("compute", &format!("/servers/{}", id("Instance", name).await)).await;
        let user_data = BASE64_STANDARD.decode(text(&shown["server"]["OS-EXT-SRV-ATTR:user_data"])).unwrap();
        assert!(String::from_utf8(user_data).unwrap().contains(&format!("\"{database}\"")));
    }
    assert_eq!(
        octavia(&format!("pools/{pool}")).await["pool"]["healthmonitor_id"],
        id("HealthMonitor", "web").await
    );
    let listener = octavia(&format!("listeners/{}", id("Listener", "https").await)).await["listener"].take();
    let secrets = list(cloud.member.get("key-manager", "/v1/secrets").await["secrets"].take());
    assert_eq!(json!([listener["default_pool_id"], secrets.len()]), json!([pool, 1]));
    assert_eq!(listener["default_tls_container_ref"], secrets[0]["secret_ref"]);

    let balancers = list(octavia("loadbalancers").await["loadbalancers"].take());
    let public = cloud.in_neutron("floatingip", &id("FloatingIP", "shop").await).await;
    assert_eq!((balancers.len(), &public["port_id"]), (1, &balancers[0]["vip_port_id"]));
    let sets = format!("/v2/zones/{}/recordsets?type=A", id("DNSZone", "shop").await);
    let set = cloud.member.get("dns", &sets).await["recordsets"][0].take();
    assert_eq!(json!([set["records"], set["status"]]), json!([[public["floating_ip_address"]], "ACTIVE"]));
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn it_comes_up_rests_is_renewed_and_goes_though_the_operator_is_killed() {
    for seed in seeds("1") {
        println!("seed {seed}");
        let (mut random, folder) = (fastrand::Rng::with_seed(seed), format!("{SAMPLES}/web-service"));
        let (scene, cloud) = Scene::in_new_project().await;
        let objects = objects_of(&scene, "web-service").await;
        let stack = Vec::from_iter(objects.iter().map(named));
        scene.cluster.kubectl(&["apply", "-f", &folder]).await;
        scene.never_show(scene.secret_value("shop-tls", "tls.key").await.lines().nth(1).unwrap());
        scene.with_kills(&mut random, scene.all_ready(&stack)).await;
        assert_is_wired(&scene, &cloud).await;

        let writes = scene.writes();
        scene.restart_and_pass_over(stack.len()).await;
        assert_eq!(scene.writes(), writes);
        scene.cluster.plan(&objects, 0).await;

        let old = scene.ready_id(("TLSCertificate", "shop")).await;
        let renewed = settle_suite::tls_files("pkcs1");
        scene.never_show(renewed["tls.key"].lines().nth(1).unwrap());
        scene.cluster.patch("Secret", "shop-tls", json!({"stringData": renewed})).await;
        scene.operator().restart();
        scene.ready_after(("TLSCertificate", "shop"), &old).await;
        assert_is_wired(&scene, &cloud).await;
        let methods = Vec::from_iter(scene.writes()[writes.len()..].iter().map(|it| it[..3].to_owned()));
        assert_eq!(methods, ["POS", "PUT", "DEL"]);

        scene.assert_no_secret_shown(&stack).await;
        scene.cluster.kubectl(&["delete", "--wait=false", "-f", &folder]).await;
        scene.with_kills(&mut random, scene.gone(&stack)).await;
        assert_eq!(cloud.inventory().await, Vec::<String>::new());
    }
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn it_stands_on_the_network_of_another_namespace() {
    let (shop, cloud) = Scene::in_new_project().await;
    let (here, there) = (&shop.cluster.namespace, unique_name());
    let platform = Cluster::in_new_namespace(&there, "openstack").await;
    platform.secret("cloud", json!({"credentials": cloud.clouds_yaml})).await;
    let config =
        json!({"cloud": "lab", "credentials": {"secretRef": {"name": "cloud", "key": "credentials"}}});
    platform.apply(&shop.manifest(("ProviderConfig", "default"), config)).await;
    shop.operator().restart_with("SETTLE_NAMESPACES", &format!("{here},{there}"));

    let network = format!("{SAMPLES}/shared-network/platform");
    platform.kubectl(&["apply", "-f", &network]).await;
    let service = shop.cluster.kubectl(&["kustomize", &format!("{SAMPLES}/shared-network")]).await;
    // Designate has each zone once.
    let service = service
        .replace("namespace: platform", &format!("namespace: {there}"))
        .replace("shop.example", &format!("{here}.example"));
    shop.cluster.try_kubectl(&["apply", "-f", "-"], &service).await.unwrap();
    shop.held(("LoadBalancer", "shop"), "ReferenceNotReady", &["is not shared with"]).await;
    shop.cluster.kubectl(&["label", "namespace", here, "team=shop"]).await;
    let objects = objects_of(&shop, "shared-network").await;
    let stack = Vec::from_iter(objects.iter().map(named));
    shop.all_ready(&stack).await;
    assert_is_wired(&shop, &cloud).await;

    platform.kubectl(&["delete", "--wait=false", "-f", &network]).await;
    platform.until("Subnet", "shop", "InUse", |it| condition(it, "Ready")["reason"] == "InUse").await;
    assert_is_wired(&shop, &cloud).await;
    shop.remove(&stack).await;
    eventually("the network to go", async || platform.get("Network", "shop").await.is_none().then_some(()))
        .await;
    eventually("the router to go", async || platform.get("Router", "shop").await.is_none().then_some(()))
        .await;
    assert_eq!(cloud.inventory().await, Vec::<String>::new());
}
