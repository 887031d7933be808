//! Images, restores and the copies before a loss, on the real services. The lab keeps their records, and no disk's contents.

use reqwest::Method;
use serde_json::{Value, json};

use super::*;
use crate::stage::{list, text};

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_failed_import_never_passes_for_an_image() {
    const IMAGE: Named = ("Image", "disk");
    let (scene, cloud) = Scene::in_new_project().await;
    let good = settle_suite::Sample::read("openstack", "Image").unwrap().minimal.spec;
    scene.apply(IMAGE, merged(good.clone(), json!({"url": "http://127.0.0.1/missing"}))).await;
    scene.apply(SERVER, server(json!({"imageId": null, "imageIdRef": to(IMAGE)}))).await;
    let tells = |it: &Value| it["status"]["conditions"].to_string().contains("could not download");
    scene.until(IMAGE, "told to have failed", tells).await;

    scene.edit(IMAGE, json!({"url": "http://127.0.0.1/tampered.raw"})).await;
    scene.held(IMAGE, "NotPossible", &["stays hidden"]).await;
    assert_eq!(cloud.member.get("image", "/v2/images?name=disk").await["images"], json!([]));
    assert_eq!(cloud.servers_named("").await, [] as [Value; 0]);

    scene.edit(IMAGE, good).await;
    scene.do_as_asked(IMAGE, "ApprovalRequired", &[]).await;
    let booted = cloud.server(&scene.ready_id(SERVER).await).await;
    assert_eq!(booted["image"]["id"], scene.ready_id(IMAGE).await);
    clear(&scene, &cloud, &[IMAGE, SERVER]).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_restore_keeps_its_source_asks_before_it_overwrites_and_carries_no_other_mark() {
    let (scene, cloud) = Scene::in_new_project().await;
    let (snapshot, backup) = (("Snapshot", "monday"), ("VolumeBackup", "monday"));
    let copies = [("Volume", "of-snapshot"), ("Volume", "of-backup")];
    scene.apply(VOLUME, json!({"size": 1, "metadata": {"role": "db"}})).await;
    scene.apply(snapshot, json!({"volumeIdRef": to(VOLUME)})).await;
    scene.apply(backup, json!({"volumeIdRef": to(VOLUME)})).await;
    scene.apply(copies[0], json!({"size": 1, "snapshotIdRef": to(snapshot)})).await;
    scene.apply(copies[1], json!({"size": 1, "backupIdRef": to(backup)})).await;
    let (original, saved) = (scene.ready_id(VOLUME).await, scene.ready_id(backup).await);
    let mark = text(&cloud.volume(&original).await["metadata"]["settle-owner"]);
    for copy in copies {
        let volume = cloud.volume(&scene.ready_id(copy).await).await;
        assert!(volume["name"] == copy.1 && !volume.to_string().contains(&mark), "{volume}");
        assert!(volume["metadata"]["settle-owner"].is_string(), "{volume}");
    }
    scene.remove(&[snapshot, copies[0], copies[1]]).await;

    scene.edit(VOLUME, json!({"backupIdRef": to(backup)})).await;
    scene.do_as_asked(VOLUME, "ApprovalRequired", &["backupId"]).await;
    let restored = cloud.volume(&scene.ready_after(VOLUME, &original).await).await;
    assert_eq!(restored["metadata"]["src_backup_id"], saved);
    assert_eq!(scene.ready_id(backup).await, saved);
    clear(&scene, &cloud, &[VOLUME, backup]).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_server_and_a_volume_are_copied_before_they_go_and_stay_while_that_fails() {
    let (scene, cloud) = Scene::in_new_project().await;
    scene
        .apply(SERVER, server(json!({"snapshotBeforeDestroy": true, "metadata": {"lab_fail": "snapshot"}})))
        .await;
    scene
        .apply(VOLUME, json!({"size": 1, "backupBeforeDestroy": true, "metadata": {"lab_fail": "backup"}}))
        .await;
    let (server, volume) = (scene.ready_id(SERVER).await, scene.ready_id(VOLUME).await);
    scene.delete(&[SERVER, VOLUME]).await;
    for object in [SERVER, VOLUME] {
        scene.held(object, "TooManyFailures", &["BeforeDestroy to false"]).await;
    }
    assert_eq!(writes_to(&scene, "").iter().filter(|it| *it == "DELETE").count(), 0);

    cloud.set_metadata(&server, json!({"lab_fail": "nothing"})).await;
    let mend = json!({"metadata": {"lab_fail": "nothing"}});
    cloud.member.send(Method::POST, "block-storage", &format!("/volumes/{volume}/metadata"), mend).await;
    scene.cluster.settle("retry --all", "").await.exits(0);
    scene.gone(&[SERVER, VOLUME]).await;
    let images = list(cloud.member.get("image", "/v2/images?visibility=private").await["images"].take());
    let backups =
        list(cloud.member.get("block-storage", "/backups/detail?status=available").await["backups"].take());
    assert_eq!(
        json!([images.len(), images[0]["status"], images[0]["instance_uuid"]]),
        json!([1, "active", server])
    );
    assert_eq!(json!([backups.len(), backups[0]["volume_id"]]), json!([1, volume]));
}
