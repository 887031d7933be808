//! Volumes that grow, and volumes that are made from others.

use std::sync::Arc;

use reqwest::Method;
use serde_json::{Value, json};
use settle_sim::proxy::Fault;

use super::*;
use crate::stage::text;

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn an_attached_volume_grows_where_the_cloud_allows_it_and_never_shrinks() {
    let (scene, cloud) = Scene::in_new_project().await;
    scene.apply(SERVER, server(json!({}))).await;
    scene.apply(VOLUME, json!({"size": 10})).await;
    scene.apply(ATTACHMENT, json!({"instanceIdRef": to(SERVER), "volumeIdRef": to(VOLUME)})).await;
    scene.ready(ATTACHMENT).await;
    let (id, server) = (scene.ready_id(VOLUME).await, scene.ready_id(SERVER).await);
    let shown = async || {
        let volume = cloud.volume(&id).await;
        json!([volume["size"], volume["status"], writes_to(&scene, "/action").len()])
    };

    scene.edit(VOLUME, json!({"size": 20})).await;
    scene.ready(VOLUME).await;
    assert_eq!(shown().await, json!([20, "in-use", 1]));
    scene.edit(VOLUME, json!({"size": 5})).await;
    scene.held(VOLUME, "NotPossible", &["cannot shrink; set size to 20"]).await;
    scene.all_ready(&[SERVER, ATTACHMENT]).await;
    assert_eq!(shown().await, json!([20, "in-use", 1]));

    let age = |document: &mut Value| document["versions"][0]["version"] = json!("3.40");
    scene.proxy.inject(|call| call.path.ends_with("/v3/"), Fault::Rewrite(Arc::new(age)), usize::MAX);
    scene.operator().restart();
    scene.edit(VOLUME, json!({"size": 30})).await;
    scene
        .held(
            VOLUME,
            "InUse",
            &["cannot extend an attached volume", &format!("once it is detached from server {server}")],
        )
        .await;
    scene.remove(&[ATTACHMENT]).await;
    scene.ready(VOLUME).await;
    assert_eq!(shown().await, json!([30, "available", 2]));

    cloud
        .member
        .send(
            Method::POST,
            "block-storage",
            &format!("/volumes/{id}/action"),
            json!({"os-extend": {"new_size": 40}}),
        )
        .await;
    scene.operator().restart();
    scene.held(VOLUME, "NotPossible", &["set size to 40"]).await;
    clear(&scene, &cloud, &[SERVER, VOLUME]).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_clone_outlives_its_source_and_a_circle_of_sources_is_refused() {
    let (scene, cloud) = Scene::in_new_project().await;
    let (clone, restored) = (("Volume", "clone"), ("Volume", "restored"));
    scene.apply(VOLUME, json!({"size": 1, "sourceVolIdRef": to(clone)})).await;
    scene.apply(clone, json!({"size": 1, "sourceVolIdRef": to(VOLUME)})).await;
    scene.held(VOLUME, "InvalidSpec", &["spec.forProvider.sourceVolIdRef", "data → clone → data"]).await;
    scene.held(clone, "InvalidSpec", &["clone → data → clone"]).await;
    assert_eq!(scene.writes(), Vec::<String>::new());

    scene.edit(VOLUME, json!({"sourceVolIdRef": null})).await;
    let (source, copy) = (scene.ready_id(VOLUME).await, scene.ready_id(clone).await);
    assert_eq!(cloud.volume(&copy).await["source_volid"], source);

    let made = cloud
        .member
        .send(Method::POST, "block-storage", "/snapshots", json!({"snapshot": {"volume_id": source}}))
        .await;
    let snapshot = text(&made["snapshot"]["id"]);
    scene.apply(restored, json!({"size": 1, "snapshotId": snapshot})).await;
    assert_eq!(cloud.volume(&scene.ready_id(restored).await).await["snapshot_id"], snapshot);
    scene.delete(&[VOLUME]).await;
    scene.held(VOLUME, "InUse", &[&format!("the snapshot {snapshot}"), "leaves alone"]).await;
    cloud.member.send(Method::DELETE, "block-storage", &format!("/snapshots/{snapshot}"), Value::Null).await;
    scene.gone(&[VOLUME]).await;

    scene.edit(clone, json!({"size": 2})).await;
    assert_eq!(scene.ready_id(clone).await, copy);
    clear(&scene, &cloud, &[clone, restored]).await;
}
