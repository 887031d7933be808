//! Releases that watch a list of namespaces.

use super::*;

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_deleted_namespace_finishes_after_a_hold_and_then_stops_no_other() {
    let (mut staying, mut going) =
        tokio::join!(Stage::simulated(Default::default()), Stage::simulated(Default::default()));
    staying.operator.kill();
    going.operator.kill();
    let values = json!({"namespaces": [staying.name, going.name], "maxDeletions": 0});
    install_release("helm", &staying.cluster, values).await;
    take_the_pods_place(&mut staying.operator, &staying.cluster).await;
    let mut standby = staying.operator.another();
    staying.operator.start();
    going.launch(json!({})).await;
    let until_bindings_are = async |count| {
        let names = async || going.cluster.kubectl(&["get", "rolebindings", "-o", "name"]).await;
        eventually("the RoleBindings", async || (names().await.lines().count() == count).then_some(())).await
    };
    until_bindings_are(2).await;
    standby.start();
    standby.logged("standing by").await;

    going.cluster.kubectl(&["delete", "namespace", &going.name, "--wait=false"]).await;
    until_bindings_are(1).await;
    going.until_stalled("MassDeletion").await;
    going.cluster.settle("approve --deletions --yes", "").await.exits(0);
    run("kubectl", &["wait", "--for=delete", "namespace", &going.name, "--timeout=240s"]).await;
    assert_eq!(going.cloud.servers_named(&going.name).await, [] as [Value; 0]);

    let mut leader = staying.operator.terminate();
    eventually("the exit", async || leader.try_wait().unwrap()).await;
    assert_mentions(&standby.logged("going on without").await, &[&going.name]);
    staying.launch(json!({})).await;

    // The deletion of what is shared looks for users in every namespace of the list.
    let cluster = &staying.cluster;
    cluster.apply(&object("Network", "shared", json!({"shareWith": {}, "forProvider": {}}))).await;
    cluster.until("Network", "shared", "Ready", is_ready).await;
    cluster.kubectl(&["delete", "network.openstack.settle.dev/shared", "--timeout=240s"]).await;
}

#[tokio::test]
async fn a_release_leaves_the_status_of_a_shared_config_to_one_that_can_read_its_secret() {
    let stage = Stage::simulated(Default::default()).await;
    let name = &stage.name;
    let secret = json!({"namespace": name, "name": "openstack", "key": "credentials"});
    let spec = json!({"credentials": {"secretRef": secret}, "cloud": "lab", "namespaceSelector": {}});
    stage.cluster.apply(&object("ClusterProviderConfig", name, spec)).await;
    let ready = stage.cluster.until("ClusterProviderConfig", name, "Ready", is_ready).await;

    let other = Cluster::in_new_namespace(&unique_name(), "openstack").await;
    install_release("helm", &other, json!({})).await;
    let mut operator = Operator::new(&other.namespace, "openstack");
    take_the_pods_place(&mut operator, &other).await;
    operator.start();
    let uses_it = json!({"spec": {"providerConfigRef": {"kind": "ClusterProviderConfig", "name": name}}});
    other.apply(&stage.manifest(uses_it)).await;
    other.until("Instance", name, "Forbidden", |it| condition(it, "Stalled")["reason"] == "Forbidden").await;

    let changes = format!(
        "/apis/openstack.settle.dev/v1alpha1/clusterproviderconfigs?watch=1&timeoutSeconds=1\
         &fieldSelector=metadata.name={name}&resourceVersion={}",
        text(&ready["metadata"]["resourceVersion"])
    );
    let changes = run("kubectl", &["get", "--raw", &changes]).await;
    assert!(!changes.contains("Forbidden") && !changes.contains("\"ERROR\""), "{changes}");
    stage.cluster.delete("ClusterProviderConfig", name).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn two_releases_share_an_account_each_with_its_own_lease_and_limits() {
    let east = Stage::simulated(Default::default()).await;
    let mut stages = [Stage::on(east.cloud.again().await).await, east];
    for stage in &mut stages {
        stage.operator.kill();
        install_release("helm", &stage.cluster, json!({"maxDisruptions": 1})).await;
        take_the_pods_place(&mut stage.operator, &stage.cluster).await;
        stage.operator.start();
    }
    for stage in &stages {
        stage.launch_fleet(2).await;
        stage.apply_fleet(2, json!({"flavorName": "medium", "resize": {"confirm": "External"}})).await;
        stage.until_reasons(&[("AwaitingConfirmation", 1), ("DisruptionLimit", 1)]).await;
        assert!(stage.cluster.get("Lease", &stage.name).await.unwrap()["spec"]["holderIdentity"].is_string());
    }
    let [west, mut east] = stages;
    let servers = east.cloud.servers_named("t").await;
    assert_eq!(servers.iter().filter(|server| server["status"] == "VERIFY_RESIZE").count(), 2);

    // One goes on without the other, and does none of its work.
    east.operator.kill();
    for stage in [&east, &west] {
        stage.apply_fleet(2, json!({"flavorName": "medium"})).await;
    }
    west.until_fleet_is_ready().await;
    west.clear().await;
    assert_eq!(east.writes(), ["POST servers", "POST servers", "resize"]);
    assert_eq!(east.cloud.servers_named("t").await.len(), 2);
}
