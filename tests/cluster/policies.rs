//! Policies, pausing, and the connection Secret.

use serde_json::json;

use crate::stage::*;

on_both_clouds!(usually simulated: observe_alone_writes_nothing, pause_blocks_writes_and_keeps_grading);

async fn observe_alone_writes_nothing(stage: &mut Stage) {
    let id = stage.cloud.hand_made_server(&stage.name, json!({})).await;
    let changes = json!({"metadata": {"annotations": {"crossplane.io/external-name": id}}, "spec": {"managementPolicies": ["Observe"]}});
    stage.cluster.apply(&stage.manifest(changes)).await;
    stage.until_ready().await;
    stage.edit(json!({"flavorName": "medium"})).await;
    assert_mentions(
        &stage.until_stalled("BlockedByPolicy").await,
        &["flavor is small and should be medium", "Update"],
    );
    stage.delete().await;
    stage.until_deleted().await;
    assert!(stage.writes().is_empty());
    stage.cloud.delete_server(&id).await;
}

async fn pause_blocks_writes_and_keeps_grading(stage: &mut Stage) {
    let id = stage.launch(json!({})).await;
    let resize = stage.inject("resize", settle_sim::proxy::Fault::HoldReply);
    stage.edit(json!({"flavorName": "medium"})).await;
    reached(&resize).await;
    stage.annotate("crossplane.io/paused", "true").await;
    resize.release();
    assert_mentions(&stage.until_reason("Paused").await, &["ConfirmResize", "small → medium"]);
    stage.cloud.act(&id, "confirmResize", serde_json::Value::Null).await;
    stage.until_ready().await;

    stage.delete().await;
    assert_mentions(&stage.until_reason("Paused").await, &["Delete"]);
    assert_eq!(stage.writes(), ["POST servers", "resize"]);
    stage.annotate("crossplane.io/paused", "false").await;
}

#[tokio::test]
async fn deletion_can_wait_for_approval() {
    let mut stage = Stage::simulated(Default::default()).await;
    stage.cluster.apply(&stage.manifest(json!({"spec": {"deletionPolicy": "Approve"}}))).await;
    stage.until_ready().await;
    stage.delete().await;
    let message = stage.until_stalled("ApprovalRequired").await;
    stage.assert_quiet().await;
    stage.cluster.run_suggested(&message).await;
    stage.clear().await;
}

#[tokio::test]
async fn orphan_is_the_way_out_when_the_credentials_are_revoked() {
    let stage = Stage::simulated(Default::default()).await;
    let id = stage.launch(json!({})).await;
    stage.set_credentials(&stage.clouds_yaml().replace(&stage.cloud.member.password, "revoked")).await;
    stage.until_stalled("CredentialsRejected").await;
    stage.delete().await;
    assert_mentions(&stage.until_stalled("CredentialsRejected").await, &["deletionPolicy: Orphan"]);
    stage.edit_spec(json!({"deletionPolicy": "Orphan"})).await;
    stage.until_deleted().await;
    assert_eq!(stage.cloud.server(&id).await["status"], "ACTIVE");
}

#[tokio::test]
async fn a_secret_that_settle_did_not_make_is_never_overwritten() {
    let stage = Stage::simulated(Default::default()).await;
    stage.cluster.secret("taken", json!({"host": "precious"})).await;
    let before = stage.cluster.get("Secret", "taken").await;
    stage
        .cluster
        .apply(&stage.manifest(json!({"spec": {"writeConnectionSecretToRef": {"name": "taken"}}})))
        .await;
    assert_mentions(&stage.until_stalled("SecretConflict").await, &["taken"]);
    assert_eq!(stage.cluster.get("Secret", "taken").await, before);
    stage.cluster.kubectl(&["delete", "secret", "taken"]).await;
    stage.until_ready().await;
    assert!(stage.cluster.get("Secret", "taken").await.unwrap()["data"]["ipv4"].is_string());
    stage.clear().await;
}
