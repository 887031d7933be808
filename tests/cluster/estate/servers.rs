//! An Instance among the other kinds.

use std::sync::Arc;

use serde_json::json;
use settle_sim::proxy::Fault;

use super::*;
use crate::stage::{is_ready, reached, text};

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn ports_come_and_go_in_place_and_keep_their_own_groups() {
    let (scene, cloud) = Scene::in_new_project().await;
    let (ports_group, own) = (("SecurityGroup", "admin"), json!({"uuidRef": to(NETWORK)}));
    scene.apply(SERVER, server(json!({"network": [own], "securityGroupsRefs": [to(GROUP)]}))).await;
    scene.apply(PORT, json!({"networkIdRef": to(NETWORK), "securityGroupIdsRefs": [to(ports_group)]})).await;
    for object in [NETWORK, GROUP, ports_group] {
        scene.apply(object, json!({})).await;
    }
    scene.held(SERVER, "ReferenceNotReady", &["has no subnet yet"]).await;
    scene.apply(SUBNET, subnet(json!({}))).await;
    let (id, port) = (scene.ready_id(SERVER).await, scene.ready_id(PORT).await);
    let shown = async || {
        let port = cloud.in_neutron("port", &port).await;
        json!([port["device_id"], port["security_groups"]])
    };
    let groups = [scene.ready_id(ports_group).await];

    scene.edit(SERVER, json!({"network": [own, {"portRef": to(PORT)}]})).await;
    scene.ready(SERVER).await;
    assert_eq!(shown().await, json!([id, groups]));
    // With no list of interfaces, the server's groups are those of every port but one that has an owner.
    scene.edit(SERVER, json!({"network": null})).await;
    scene.ready(SERVER).await;
    scene.edit(SERVER, json!({"network": [own, {"port": port}]})).await;
    scene.ready(SERVER).await;

    scene.delete(&[SUBNET]).await;
    scene.edit(SERVER, json!({"network": [own]})).await;
    scene.ready(SERVER).await;
    assert_eq!(shown().await, json!(["", groups]));
    assert_eq!(writes_to(&scene, "/ports"), ["POST"]);
    assert_eq!(cloud.actions(&id).await, ["create", "attach_interface", "detach_interface"]);
    scene.held(SUBNET, "InUse", &["Instance", &format!("of server {id}"), "Port"]).await;
    clear(&scene, &cloud, &[NETWORK, SUBNET, GROUP, ports_group, PORT, SERVER]).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn an_address_and_a_volume_follow_a_server_that_is_replaced() {
    let (scene, cloud) = Scene::in_new_project().await;
    let stack =
        [&apply_routed_subnet(&scene, json!({})).await[..], &[SERVER, VOLUME, ATTACHMENT, ADDRESS]].concat();
    scene.apply(SERVER, server(json!({"network": [{"uuidRef": to(NETWORK)}]}))).await;
    scene.apply(VOLUME, json!({"size": 1})).await;
    scene.apply(ATTACHMENT, json!({"instanceIdRef": to(SERVER), "volumeIdRef": to(VOLUME)})).await;
    scene.apply(ADDRESS, json!({"pool": "public", "instanceIdRef": to(SERVER)})).await;
    scene.all_ready(&stack).await;
    let (old, address) = (scene.ready_id(SERVER).await, scene.ready(ADDRESS).await);

    scene.edit(SERVER, json!({"configDrive": true})).await;
    scene.do_as_asked(SERVER, "ApprovalRequired", &["Replace"]).await;
    let new = scene.ready_after(SERVER, &old).await;
    scene.ready_after(ATTACHMENT, &format!("{old}/{}", scene.ready_id(VOLUME).await)).await;
    scene
        .until(ADDRESS, "moved", |it| {
            is_ready(it) && it["status"]["atProvider"]["portId"] != address["portId"]
        })
        .await;
    assert_eq!(cloud.volume(&scene.ready_id(VOLUME).await).await["attachments"][0]["server_id"], new);
    assert_eq!(cloud.in_neutron("floatingip", &text(&address["id"])).await["port_details"]["device_id"], new);

    // Nova detaches nothing from a suspended server.
    cloud.act(&new, "suspend", json!(null)).await;
    cloud.until_status(&new, "SUSPENDED").await;
    clear(&scene, &cloud, &stack).await;
}

/// The lab reclaims at once, so the proxy stands in for the delay.
#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_port_and_a_volume_follow_a_soft_deleted_server_when_it_is_reclaimed() {
    let (scene, cloud) = Scene::in_new_project().await;
    let stack = [NETWORK, SUBNET, PORT, VOLUME, SERVER];
    scene.apply(NETWORK, json!({})).await;
    scene.apply(SUBNET, subnet(json!({}))).await;
    scene.apply(PORT, json!({"networkIdRef": to(NETWORK)})).await;
    scene.apply(VOLUME, json!({"size": 1})).await;
    let disks = json!([{"sourceType": "volume", "uuidRef": to(VOLUME), "bootIndex": -1}]);
    scene.apply(SERVER, server(json!({"network": [{"portRef": to(PORT)}], "blockDevice": disks}))).await;
    let id = scene.ready_id(SERVER).await;

    let accepted = Fault::Reply { status: 204, headers: Vec::new(), body: String::new() };
    let deletion = scene.inject(|call| call.method == "DELETE" && call.path.contains("/servers/"), accepted);
    scene.delete(&stack).await;
    reached(&deletion).await;
    let soften = |reply: &mut Value| {
        reply.pointer_mut("/server/status").into_iter().for_each(|it| *it = "SOFT_DELETED".into())
    };
    scene.proxy.inject(|_| true, Fault::Rewrite(Arc::new(soften)), usize::MAX);
    scene.held(SERVER, "Deleting", &["SOFT_DELETED"]).await;
    scene.held(PORT, "InUse", &["Instance"]).await;
    scene.held(VOLUME, "InUse", &["Instance"]).await;
    cloud.delete_server(&id).await;
    scene.gone(&stack).await;
    assert_eq!(cloud.inventory().await, Vec::<String>::new());
}
