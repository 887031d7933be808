//! Deleting from any state leaves nothing behind, and credentials go last.

use reqwest::Method;
use serde_json::{Value, json};

use crate::stage::*;

on_both_clouds!(usually real: in_resize);
on_both_clouds!(usually simulated:
    in_build,
    in_verify_resize,
    in_error,
    when_no_host_fits,
    stops_and_detaches_first_and_keeps_a_port_that_was_given,
    a_locked_server_is_asked_for_until_it_goes,
    with_its_namespace_and_a_restart_midway,
);

/// The reported manifest: a boot volume and a port are what could leak.
async fn apply_report(stage: &Stage, for_provider: Value) {
    stage
        .cluster
        .apply(&merged(converted_report(stage), json!({"spec": {"forProvider": for_provider}})))
        .await;
}

/// Waits until the server is in `status` with its port and volume, deletes the object, and looks for all three.
async fn delete_in(stage: &Stage, status: &str) {
    let equipped = async || {
        let server =
            stage.cloud.servers_named(&stage.name).await.pop().filter(|server| server["status"] == status)?;
        let volume = server["os-extended-volumes:volumes_attached"][0]["id"].as_str()?.to_owned();
        let port = stage.cloud.ports_of(&text(&server["id"])).await.pop()?;
        Some((text(&server["id"]), volume, text(&port["id"])))
    };
    let (id, volume, port) = eventually(&format!("a server in {status}"), equipped).await;
    stage.delete().await;
    stage.until_deleted().await;
    assert!(!stage.cloud.exists("compute", &format!("/servers/{id}")).await);
    stage.cloud.until_gone("network", &format!("/v2.0/ports/{port}")).await;
    stage.cloud.until_gone("block-storage", &format!("/volumes/{volume}")).await;
}

async fn in_build(stage: &mut Stage) {
    apply_report(stage, json!({"metadata": {"lab_delay": "10"}})).await;
    delete_in(stage, "BUILD").await;
}

async fn in_resize(stage: &mut Stage) {
    apply_report(stage, json!({})).await;
    stage.cloud.set_metadata(&id_of(&stage.until_ready().await), json!({"lab_delay": "5"})).await;
    stage.edit(json!({"flavorId": MEDIUM})).await;
    delete_in(stage, "RESIZE").await;
}

async fn in_verify_resize(stage: &mut Stage) {
    apply_report(stage, json!({})).await;
    stage.until_ready().await;
    stage.edit(json!({"flavorId": MEDIUM})).await;
    delete_in(stage, "VERIFY_RESIZE").await;
}

async fn in_error(stage: &mut Stage) {
    apply_report(stage, json!({"metadata": {"lab_fail": "migrate_disk"}})).await;
    stage.until_ready().await;
    stage.edit(json!({"flavorId": MEDIUM})).await;
    delete_in(stage, "ERROR").await;
}

async fn when_no_host_fits(stage: &mut Stage) {
    stage.apply(json!({"flavorName": "unschedulable"})).await;
    assert_mentions(&stage.until_stalled("ResourceFailed").await, &["No valid host"]);
    stage.assert_quiet().await;
    stage.delete().await;
    stage.until_deleted().await;
    assert_eq!(stage.writes(), ["POST servers", "DELETE servers"]);
}

async fn stops_and_detaches_first_and_keeps_a_port_that_was_given(stage: &mut Stage) {
    let port = stage.cloud.neutron("port", json!({"network_id": stage.cloud.private_network().await})).await;
    let id = stage
        .launch(
            json!({"network": [{"port": port}], "stopBeforeDestroy": true, "detachPortsBeforeDestroy": true}),
        )
        .await;
    stage.delete().await;
    stage.until_deleted().await;
    assert_eq!(stage.cloud.actions(&id).await, ["create", "stop", "detach_interface", "delete"]);
    assert_eq!(
        stage.cloud.member.get("network", &format!("/v2.0/ports/{port}")).await["port"]["device_id"],
        ""
    );
    stage.cloud.member.send(Method::DELETE, "network", &format!("/v2.0/ports/{port}"), Value::Null).await;
}

async fn a_locked_server_is_asked_for_until_it_goes(stage: &mut Stage) {
    let id = stage.launch(json!({"stopBeforeDestroy": true})).await;
    stage.cloud.act(&id, "lock", Value::Null).await;
    stage.delete().await;
    let refused_delete =
        |it: &Value| text(&condition(it, "Ready")["message"]).contains("Delete did not go through");
    assert_mentions(
        &text(&condition(&stage.until("refused", refused_delete).await, "Ready")["message"]),
        &["is locked"],
    );
    stage.cloud.act(&id, "unlock", Value::Null).await;
    stage.until_deleted().await;
}

async fn with_its_namespace_and_a_restart_midway(stage: &mut Stage) {
    stage.launch(json!({})).await;
    stage.operator.kill();
    stage.cluster.kubectl(&["delete", "namespace", &stage.name, "--wait=false"]).await;
    let doomed = async || {
        stage.cluster.get("Secret", "openstack").await.unwrap()["metadata"].get("deletionTimestamp").map(drop)
    };
    eventually("the Secret's deletion to begin", doomed).await;
    stage.operator.start();
    stage.cluster.kubectl(&["wait", "--for=delete", "namespace", &stage.name, "--timeout=240s"]).await;
}

#[tokio::test]
async fn credentials_outlive_their_last_user_and_only_our_finalizer_is_lifted() {
    let stage = Stage::simulated(Default::default()).await;
    stage
        .cluster
        .patch("Secret", "openstack", json!({"metadata": {"finalizers": ["example.org/keep"]}}))
        .await;
    stage.launch(json!({})).await;
    stage
        .cluster
        .kubectl(&[
            "delete",
            "secret/openstack",
            "providerconfig.openstack.settle.dev/default",
            "--wait=false",
        ])
        .await;
    let names_its_user = |config: &Value| text(&condition(config, "Ready")["message"]).contains(&stage.name);
    stage.cluster.until("ProviderConfig", "default", "blocked", names_its_user).await;

    let late = format!("{}-late", stage.name);
    stage.cluster.apply(&stage.manifest(json!({"metadata": {"name": late}}))).await;
    stage
        .cluster
        .until("Instance", &late, "held", |it| condition(it, "Ready")["reason"] == "CredentialsDeleting")
        .await;

    stage.delete().await;
    stage
        .cluster
        .kubectl(&["wait", "--for=delete", "providerconfig.openstack.settle.dev/default", "--timeout=240s"])
        .await;
    assert_eq!(
        stage.cluster.get("Secret", "openstack").await.unwrap()["metadata"]["finalizers"],
        json!(["example.org/keep"])
    );
    assert_eq!(stage.writes(), ["POST servers", "DELETE servers"]);
}

#[tokio::test]
async fn a_finalizer_that_kubectl_replace_dropped_comes_back() {
    let stage = Stage::simulated(Default::default()).await;
    stage.launch(json!({})).await;
    let replace = ["replace", "-f", "-"];
    eventually("the replace", async || {
        stage.cluster.try_kubectl(&replace, &stage.manifest(json!({})).to_string()).await.ok()
    })
    .await;
    stage.until("protected", |it| it["metadata"]["finalizers"] == json!(["settle.dev/cloud-resource"])).await;
    stage.clear().await;
}

#[tokio::test]
async fn a_404_from_a_proxy_is_not_absence() {
    let stage = Stage::simulated(Default::default()).await;
    let id = stage.launch(json!({})).await;
    let page = settle_sim::proxy::Fault::Reply {
        status: 404,
        headers: Vec::new(),
        body: format!("<html>{id} not found</html>"),
    };
    let outage = stage.proxy.inject(|call| call.path.contains("/servers"), page, usize::MAX);
    let unsynced = stage.until("unsynced", |it| condition(it, "Synced")["status"] == "False").await;
    assert_eq!(condition(&unsynced, "Ready")["status"], "True", "an outage says nothing of the server");
    stage.delete().await;
    assert_mentions(&stage.until_reason("CloudUnavailable").await, &["404", "deletionPolicy: Orphan"]);
    stage.after_more_looks().await;
    stage.instance().await;
    outage.remove();
    stage.clear().await;
}
