//! Datacenters, LANs and Managed Kubernetes.

use std::sync::Arc;

use settle_sim::proxy::{Call, Fault};

use super::*;
use crate::stage::{condition, history, id_of, is_ready, sorted};

const DATACENTERS: &str = "/cloudapi/v6/datacenters";

#[tokio::test]
async fn a_request_that_fails_after_its_202_is_a_failure_and_is_tried_again() {
    let (scene, ionos) = start(Settings::default()).await;
    ionos.fail_next_request("No capacity in this location");
    scene.apply_samples(&[DATACENTER]).await;
    let object = scene.until(DATACENTER, "Ready", is_ready).await;
    assert_eq!(history(&object)[0]["message"], "its request failed: No capacity in this location");
    assert!(history(&object)[0]["requestId"].is_string());
    assert_eq!(ionos.leftovers().len(), 1);

    let path = format!("{DATACENTERS}/{}", id_of(&object));
    scene.edit(DATACENTER, json!({"name": "renamed", "description": "Ünïcode & more"})).await;
    scene.ready(DATACENTER).await;
    let described = read(&ionos, &path)["description"].clone();
    assert!(text(&described).starts_with("Ünïcode & more [settle:"));
    call(&ionos, "PATCH", &path, json!({"name": "theirs", "description": "no mark"}));
    ionos.advance(std::time::Duration::from_secs(1));
    assert_eq!(read(&ionos, &path)["name"], "theirs");
    let is_mended =
        || read(&ionos, &path)["name"] == "renamed" && read(&ionos, &path)["description"] == described;
    eventually("the drift to be undone", async || is_mended().then_some(())).await;

    // An ignored field is not sent along with one that is edited.
    scene.edit_spec(DATACENTER, json!({"ignoreDrift": ["name"]})).await;
    scene.ready(DATACENTER).await;
    call(&ionos, "PATCH", &path, json!({"name": "theirs"}));
    scene.edit(DATACENTER, json!({"description": "edited"})).await;
    scene.ready(DATACENTER).await;
    assert!(
        read(&ionos, &path)["name"] == "theirs"
            && text(&read(&ionos, &path)["description"]).starts_with("edited")
    );
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_datacenter_is_deleted_only_when_empty_and_only_by_its_own_contract() {
    let (scene, ionos) = start(Settings::default()).await;
    let id = hand_made(&ionos, DATACENTERS, json!({"name": "shop", "location": "de/txl"})).await;
    ionos.add_server(&id, "precious");
    scene.adopt(DATACENTER, &id, json!({"forProvider": {"location": "de/txl"}})).await;
    scene.ready(DATACENTER).await;
    scene.delete(&[DATACENTER]).await;
    scene.held(DATACENTER, "InUse", &["servers/", "precious"]).await;
    scene.set_credentials("not.a.token").await;
    scene.held(DATACENTER, "CredentialsRejected", &["401", "put valid credentials into Secret"]).await;
    scene.set_credentials(OTHER_TOKEN).await;
    scene.held(DATACENTER, "AccountChanged", &[&CONTRACT.to_string(), &OTHER_CONTRACT.to_string()]).await;
    ionos.remove_servers(&id);
    scene.set_credentials(TOKEN).await;
    scene.gone(&[DATACENTER]).await;
    assert_eq!(ionos.journal().accepted_writes(), ["UpdateDatacenter", "DeleteDatacenter"]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_lan_number_that_someone_else_has_been_given_is_not_ours() {
    let (scene, ionos) = start(Settings::default()).await;
    scene.apply_samples(&[DATACENTER, LAN]).await;
    let (first, lans) =
        (scene.ready_id(LAN).await, format!("{DATACENTERS}/{}/lans", scene.ready_id(DATACENTER).await));
    scene.edit(LAN, json!({"name": "renamed", "ipv6CidrBlock": "AUTO"})).await;
    assert!(scene.ready(LAN).await["ipv6CidrBlock"].is_string());
    scene.assert_quiet(&[DATACENTER, LAN]).await;

    scene.operator().kill();
    call(&ionos, "DELETE", &format!("{lans}/{first}"), Value::Null);
    eventually("it to go", async || {
        (ionos.call("GET", &format!("{lans}/{first}"), Value::Null).0 == 404).then_some(())
    })
    .await;
    assert_eq!(hand_made(&ionos, &lans, json!({"name": "theirs", "public": true})).await, first);
    scene.operator().start();
    scene.ready_after(LAN, &first).await;
    scene.remove(&[LAN]).await;
    assert_eq!(read(&ionos, &format!("{lans}/{first}"))["name"], "theirs");
    scene
        .adopt((LAN.0, "theirs"), &first, json!({"forProvider": {"datacenterIdRef": {"name": DATACENTER.1}}}))
        .await;
    assert_eq!(scene.ready((LAN.0, "theirs")).await["public"], true);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn of_two_objects_that_want_one_name_only_one_creates() {
    let (scene, ionos) = start(Settings::default()).await;
    let twins = [(LAN.0, "a"), (LAN.0, "b")];
    for twin in twins {
        scene.apply(twin, json!({"datacenterIdRef": {"name": DATACENTER.1}, "name": "shared"})).await;
        scene.held(twin, "ReferenceNotReady", &["Datacenter", "does not exist"]).await;
    }
    scene.apply_samples(&[DATACENTER]).await;
    let reasons = async || {
        let all = scene.cluster.list(LAN.0).await;
        sorted(all.iter().map(|it| text(&condition(it, "Ready")["reason"])))
    };
    eventually("one to yield", async || (reasons().await == ["NameTaken", "Settled"]).then_some(())).await;
    assert_eq!(ionos.journal().accepted_writes(), ["CreateDatacenter", "CreateLan"]);
}

#[tokio::test]
async fn kubernetes_is_changed_without_undoing_what_the_spec_leaves_open() {
    let (scene, ionos) = start(Settings::default()).await;
    let stack = [DATACENTER, LAN, KUBERNETES, POOL];
    scene.apply_samples(&stack).await;
    scene.all_ready(&stack).await;
    assert!(scene.secret_value("shop-kubeconfig", "kubeconfig").await.contains("\nclusters:"));
    let (cluster, pool) = (scene.ready_id(KUBERNETES).await, scene.ready_id(POOL).await);
    let (cluster_path, pool_path) =
        (format!("/cloudapi/v6/k8s/{cluster}"), format!("/cloudapi/v6/k8s/{cluster}/nodepools/{pool}"));
    let before = read(&ionos, &pool_path);

    scene.edit(KUBERNETES, json!({"k8sVersion": "1.34.1", "apiSubnetAllowList": ["203.0.113.7"]})).await;
    scene.edit(POOL, json!({"nodeCount": 3, "labels": {"example.com/tier": "web"}})).await;
    scene.all_ready(&stack).await;
    assert_eq!(read(&ionos, &cluster_path)["maintenanceWindow"]["dayOfTheWeek"], "Friday");
    let after = read(&ionos, &pool_path);
    assert_eq!((&after["nodeCount"], &after["labels"]), (&json!(3), &json!({"example.com/tier": "web"})));
    assert!(
        ["maintenanceWindow", "lans", "annotations", "k8sVersion"]
            .iter()
            .all(|name| after[name] == before[name]),
        "{after}"
    );

    scene.edit(POOL, json!({"autoScaling": {"minNodeCount": 4, "maxNodeCount": 6}, "labels": {"example.com/tier": null}})).await;
    assert_eq!(scene.ready(POOL).await["nodeCount"], 4);
    scene.edit(POOL, json!({"autoScaling": {"minNodeCount": 2, "maxNodeCount": 3}})).await;
    let shrunk = scene.until(POOL, "Ready", is_ready).await;
    assert_eq!(read(&ionos, &pool_path)["nodeCount"], 3);
    assert_eq!(history(&shrunk).last().unwrap()["verb"], "ScaleDown");
    ionos.bump_patch_version(&cluster);
    scene.assert_quiet(&stack).await;
    assert_eq!(scene.ready(KUBERNETES).await["k8sVersion"], "1.34.2");

    scene.lose(&[POOL]).await;
    scene.apply_samples(&[POOL]).await;
    scene.operator().start();
    assert_eq!(scene.ready_id(POOL).await, pool);
    scene.edit(POOL, json!({"coresCount": 4})).await;
    scene.do_as_asked(POOL, "ApprovalRequired", &["its nodes"]).await;
    scene.ready_after(POOL, &pool).await;
    scene.remove(&stack).await;
    assert_eq!(ionos.leftovers(), [""; 0]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_422_from_a_cluster_that_has_just_turned_busy_is_not_held_against_the_spec() {
    let (scene, ionos) = start(Settings::default()).await;
    let stack = [DATACENTER, LAN, KUBERNETES, POOL];
    scene.apply_samples(&stack).await;
    scene.all_ready(&stack).await;
    let (ionos, cluster) = (Arc::new(ionos), scene.ready_id(KUBERNETES).await);
    let (cloud, id, first) = (ionos.clone(), cluster.clone(), std::sync::Once::new());
    let turns_busy = move |call: &Call| {
        if call.is_write() {
            first.call_once(|| cloud.hold_state(&id, Some("MAINTENANCE")));
        }
        call.is_write()
    };
    let body = json!({"httpStatus": 422, "messages": [{"errorCode": "1", "message": "No."}]}).to_string();
    scene.proxy.inject(turns_busy, Fault::Reply { status: 422, headers: Vec::new(), body }, 1);
    scene.edit(POOL, json!({"nodeCount": 3})).await;
    scene.held(POOL, "ParentBusy", &["MAINTENANCE"]).await;
    ionos.hold_state(&cluster, None);
    assert_eq!(scene.ready(POOL).await["nodeCount"], 3);
}
