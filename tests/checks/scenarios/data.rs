//! Images, snapshots and backups: making them, restoring from them, and the copy before a loss.

use serde_json::{Value, json};
use settle_suite::merged;

use super::balancers::{accepted, apply, approve_replacement, to};
use super::{QUIET, count, scenario};
use crate::rig::service::IMAGE;
use crate::rig::*;

/// The file at such a URL holds its own name.
const DISK: (&str, &str) = (
    "http://127.0.0.1/disk.raw",
    "sha512:b18527d2948b2d46b4137299243d484ad1af30c5b7648ed38f8409a11dad5a0cd2496459f08fb56f5f8bbd6ac87d4abc61abb1b42d23ecd06ba22a13818ee6b5",
);

fn apply_image(rig: &Rig, url: &str) {
    apply(rig, "Image", "image", json!({"url": url, "checksum": DISK.1, "diskFormat": "raw"}));
}

fn apply_server(rig: &Rig, changes: Value) {
    apply(
        rig,
        "Instance",
        "web",
        merged(json!({"flavorName": "small", "network": [{"name": "private"}]}), changes),
    );
}

async fn shown(rig: &Rig, call: &str, name: &str) -> Value {
    rig.ask("openstack", &format!("GET {call}/{}", rig.id_of(name).unwrap()), Value::Null).await
}

async fn names_in(rig: &Rig, call: &str, member: &str) -> Vec<String> {
    let reply = rig.ask("openstack", call, Value::Null).await;
    Vec::from_iter(reply[member].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().to_owned()))
}

async fn until_stalled(rig: &mut Rig, name: &str) -> String {
    let stalled = |rig: &Rig| condition(&rig.get(name).unwrap(), "Stalled").clone();
    rig.until("a stall", |rig| stalled(rig)["status"] == "True").await;
    stalled(rig)["message"].as_str().unwrap().to_owned()
}

/// https://github.com/osism/openstack-image-manager/issues/617
#[test]
fn an_import_that_fails_is_told_and_nothing_boots_from_it() {
    let forbidden =
        |call: &Call| call.name.ends_with("/import").then(|| Fault::reply(403, "You are not authorized"));
    for (url, is_forbidden, words) in [
        ("http://127.0.0.1/missing", false, "could not download"),
        ("http://127.0.0.1/tampered.raw", false, "stays hidden"),
        (DISK.0, true, "403 Forbidden"),
    ] {
        scenario(async |rig| {
            rig.set_rule(move |call| forbidden(call).filter(|_| is_forbidden));
            apply_image(rig, url);
            apply_server(rig, json!({"imageIdRef": to("image")}));
            apply(rig, "Volume", "disk", json!({"size": 1, "imageIdRef": to("image")}));
            let message = until_stalled(rig, "image").await;
            assert!(message.contains(words), "{message}");
            assert_eq!(shown(rig, "image /v2/images", "image").await["os_hidden"], true);
            assert_eq!((rig.id_of("web"), rig.id_of("disk")), (None, None));

            rig.set_rule(|_| None);
            rig.edit("image", json!({"url": "http://127.0.0.1/mirror/disk.raw"}));
            rig.until("all to be Ready", |rig| {
                rig.approve(&rig.get("image").unwrap());
                rig.objects().iter().all(is_ready)
            })
            .await;
            assert_eq!(
                shown(rig, "compute /servers", "web").await["server"]["image"]["id"],
                rig.id_of("image").unwrap()
            );
            rig.assert_quiet(4).await;
            rig.clear().await;
        });
    }
}

#[test]
fn an_image_is_hidden_shared_and_protected_in_place() {
    scenario(async |rig| {
        apply_image(rig, DISK.0);
        rig.until_all_ready().await;
        rig.edit("image", json!({"hidden": true, "protected": true, "visibility": "community"}));
        rig.until_all_ready().await;
        let image = shown(rig, "image /v2/images", "image").await;
        assert_eq!(
            json!([image["os_hidden"], image["protected"], image["visibility"]]),
            json!([true, true, "community"])
        );
        rig.assert_quiet(QUIET).await;
        rig.delete("image");
        assert!(until_stalled(rig, "image").await.contains("protected"));
        rig.edit("image", json!({"protected": false}));
        rig.clear().await;
    });
}

#[test]
fn a_restored_volume_has_its_own_mark_and_its_source_stays() {
    for (kind, field, collection) in
        [("Snapshot", "snapshotIdRef", "snapshots"), ("VolumeBackup", "backupIdRef", "backups")]
    {
        scenario(async |rig| {
            apply(rig, "Volume", "data", json!({"size": 1, "metadata": {"role": "db"}}));
            apply(rig, kind, "monday", json!({"volumeIdRef": to("data")}));
            rig.until_all_ready().await;
            rig.set_rule(|call| call.writes.then_some(Fault::CrashAfter));
            apply(rig, "Volume", "restored", json!({"size": 1, field: to("monday")}));
            rig.until_all_ready().await;
            let original = shown(rig, "block-storage /volumes", "data").await["volume"].take();
            let restored = shown(rig, "block-storage /volumes", "restored").await["volume"].take();
            let mark = |volume: &Value| volume["metadata"]["settle-owner"].as_str().unwrap().to_owned();
            assert!(
                !restored.to_string().contains(&mark(&original)) && !mark(&restored).is_empty(),
                "{restored}"
            );
            assert_eq!((&restored["name"], accepted(rig, "/volumes")), (&json!("restored"), 2));
            assert_eq!(
                names_in(rig, &format!("GET block-storage /{collection}/detail"), collection).await,
                ["monday"]
            );
            rig.assert_quiet(QUIET).await;
            rig.clear().await;
        });
    }
}

#[test]
fn restoring_over_a_volume_asks_first_and_keeps_the_backup_until_it_is_done() {
    scenario(async |rig| {
        apply(rig, "Volume", "data", json!({"size": 1}));
        apply(rig, "VolumeBackup", "monday", json!({"volumeIdRef": to("data")}));
        rig.until_all_ready().await;
        let backup = rig.id_of("monday");
        rig.edit("data", json!({"backupIdRef": to("monday")}));
        approve_replacement(rig, "data").await;
        let volume = shown(rig, "block-storage /volumes", "data").await["volume"].take();
        assert_eq!(
            (volume["metadata"]["src_backup_id"].as_str(), rig.id_of("monday")),
            (backup.as_deref(), backup.clone())
        );
        rig.assert_quiet(QUIET).await;
        rig.clear().await;
    });
}

#[test]
fn a_volume_is_not_replaced_by_its_own_snapshot() {
    scenario(async |rig| {
        apply(rig, "Volume", "data", json!({"size": 1}));
        apply(rig, "Snapshot", "monday", json!({"volumeIdRef": to("data")}));
        rig.until_all_ready().await;
        rig.patch(
            "data",
            &json!({"spec": {"replacePolicy": "Auto", "forProvider": {"snapshotIdRef": to("monday")}}}),
        );
        assert!(until_stalled(rig, "data").await.contains("add a second Volume"));
        assert_eq!(count(rig, ": DELETE"), 0);
        rig.clear().await;
    });
}

#[test]
fn a_server_boots_from_a_snapshot_object() {
    scenario(async |rig| {
        apply(rig, "Volume", "golden", json!({"size": 1, "imageId": IMAGE}));
        apply(rig, "Snapshot", "monday", json!({"volumeIdRef": to("golden")}));
        let disk = json!({"sourceType": "snapshot", "uuidRef": to("monday"), "bootIndex": 0, "deleteOnTermination": true});
        apply_server(rig, json!({"blockDevice": [disk]}));
        rig.until_all_ready().await;
        let create = rig.lock().evidence.accepted.iter().find(|it| it.by.name == "web").unwrap().body.clone();
        assert_eq!(create["server"]["block_device_mapping_v2"][0]["uuid"], rig.id_of("monday").unwrap());
        rig.assert_quiet(4).await;
        rig.clear().await;
    });
}

#[test]
fn a_server_is_saved_once_before_each_loss_though_replies_are_lost() {
    scenario(async |rig| {
        apply_image(rig, DISK.0);
        apply_server(rig, json!({"imageId": IMAGE, "snapshotBeforeDestroy": true}));
        rig.until_all_ready().await;
        let before = rig.writes().len();
        rig.set_rule(|call| call.writes.then_some(Fault::CrashAfter));
        rig.edit("web", json!({"imageId": null, "imageIdRef": to("image")}));
        rig.until_reason("web", "ApprovalRequired").await;
        rig.approve(&rig.get("web").unwrap());
        rig.until_all_ready().await;
        rig.edit("web", json!({"configDrive": true}));
        approve_replacement(rig, "web").await;
        rig.delete("web");
        rig.until("it to go", |rig| rig.get("web").is_none()).await;
        let verbs = Vec::from_iter(rig.writes().split_off(before).iter().map(|it| it.replace("web: ", "")));
        assert_eq!(
            verbs,
            ["createImage", "rebuild", "createImage", "DELETE", "POST", "createImage", "DELETE"]
        );
        let saved = names_in(rig, "GET image /v2/images?status=active", "images").await;
        assert_eq!(saved.iter().filter(|it| it.starts_with("web-before-destroy-")).count(), 3, "{saved:?}");
    });
}

#[test]
fn nothing_is_lost_while_the_copy_fails() {
    let server = json!({"flavorName": "small", "imageId": IMAGE, "network": [{"name": "private"}]});
    for (kind, spec, field, copy) in [
        ("Instance", server, "snapshotBeforeDestroy", "snapshot"),
        ("Volume", json!({"size": 1}), "backupBeforeDestroy", "backup"),
    ] {
        scenario(async |rig| {
            apply(rig, kind, "it", merged(spec, json!({field: true, "metadata": {"lab_fail": copy}})));
            rig.until_all_ready().await;
            rig.delete("it");
            let message = until_stalled(rig, "it").await;
            assert!(count(rig, ": DELETE") == 0 && message.contains(field), "{message}");
            rig.edit("it", json!({field: false}));
            rig.until_none_is_left().await;
        });
    }
}

#[test]
fn a_volume_goes_only_once_its_backup_is_complete() {
    scenario(async |rig| {
        apply(rig, "Volume", "data", json!({"size": 1, "backupBeforeDestroy": true}));
        rig.until_all_ready().await;
        rig.set_rule(|call| call.writes.then_some(Fault::LoseReply));
        rig.delete("data");
        rig.until_written("data: DELETE").await;
        let backups =
            rig.ask("openstack", "GET block-storage /backups/detail", Value::Null).await["backups"].take();
        assert!(backups[0]["status"] == "available" && backups[1].is_null(), "{backups}");
        rig.until_none_is_left().await;
    });
}
