//! A resource passes to an object of another name, as Git would ask for it.

use serde_json::{Value, json};
use settle::api::annotation::{MOVED_FROM, MOVED_TO};

use super::balancers::{apply, to};
use super::{count, scenario};
use crate::kinds::{for_each_kind, live};
use crate::rig::*;

/// The same manifest under another name.
pub fn apply_heir(rig: &Rig, former: &Value, (namespace, name): (&str, &str)) {
    rig.tell(format_args!("USER applies {namespace}/{name}"));
    let from = format!("{}/{}", former["metadata"]["namespace"].as_str().unwrap(), name_of(former));
    let metadata = json!({"name": name, "namespace": namespace, "annotations": {MOVED_FROM: from}});
    let heir = json!({"apiVersion": former["apiVersion"], "kind": former["kind"], "metadata": metadata, "spec": former["spec"]});
    rig.lock().store.create(heir).unwrap();
}

async fn volume(rig: &Rig, id: &str) -> Value {
    rig.ask("openstack", &format!("GET block-storage /volumes/{id}"), Value::Null).await["volume"].take()
}

async fn with_a_volume(rig: &mut Rig) -> (Value, String) {
    apply(rig, "Volume", "data", json!({"size": 1}));
    rig.until_all_ready().await;
    (rig.get("data").unwrap(), rig.id_of("data").unwrap())
}

#[test]
#[ignore = "left to `make test-all`"]
fn every_kind_keeps_its_resource_and_its_new_object_deletes_it() {
    for_each_kind(|sample| {
        live(sample, async |life| {
            life.create_full().await;
            let rig = &mut *life.stage.rig;
            let former = rig.get(life.object.1).unwrap();
            let (id, inventory) = (rig.id_of(name_of(&former)), rig.world.clouds.inventory().await);
            apply_heir(rig, &former, ("shop", "heir"));
            rig.until("the move", |rig| rig.id_of("heir") == id && rig.objects().iter().all(is_ready)).await;
            rig.delete(name_of(&former));
            rig.until("the former to go", |rig| rig.get(name_of(&former)).is_none()).await;
            rig.run_for(POLL_INTERVAL).await;
            assert_eq!((rig.id_of("heir"), rig.world.clouds.inventory().await), (id, inventory));
            rig.assert_quiet(2).await;
            rig.clear().await;
        });
    });
}

#[test]
#[ignore = "left to `make test-all`"]
fn a_rename_in_one_commit_loses_nothing_wherever_the_operator_dies() {
    for (write, crash) in (0..).flat_map(|it| [(it, Fault::CrashBefore), (it, Fault::CrashAfter)]) {
        let mut has_struck = false;
        scenario(async |rig| {
            let (former, id) = with_a_volume(rig).await;
            let mark = volume(rig, &id).await["metadata"].take();
            rig.lock().faults.countdown = Some((write, crash));
            apply_heir(rig, &former, ("shop", "archive"));
            rig.delete("data");
            rig.until("the move", |rig| rig.get("data").is_none() && rig.objects().iter().all(is_ready))
                .await;
            has_struck = rig.lock().faults.countdown.take().is_none();
            let volume = volume(rig, &id).await;
            assert!(volume["name"] == "data" && volume["metadata"] != mark, "{volume}");
            assert_eq!((rig.id_of("archive"), count(rig, ": DELETE")), (Some(id), 0));
            rig.clear().await;
        });
        if !has_struck {
            assert!(write > 4);
            break;
        }
    }
}

#[test]
fn references_to_the_old_name_lead_on_until_they_are_changed() {
    scenario(async |rig| {
        apply(rig, "Network", "net", json!({}));
        apply(rig, "Subnet", "sub", json!({"networkIdRef": to("net"), "cidr": "10.1.0.0/24"}));
        rig.until_all_ready().await;
        let (ids, before) = (["net", "sub"].map(|it| rig.id_of(it)), rig.writes().len());
        apply_heir(rig, &rig.get("net").unwrap(), ("shop", "backbone"));
        rig.run_for(3 * POLL_INTERVAL).await;
        rig.until_all_ready().await;
        rig.edit("sub", json!({"networkIdRef": to("backbone")}));
        rig.delete("net");
        rig.run_for(3 * POLL_INTERVAL).await;
        rig.until_all_ready().await;
        assert_eq!((["backbone", "sub"].map(|it| rig.id_of(it)), rig.writes().len()), (ids, before + 1));
        rig.clear().await;
    });
}

#[test]
fn another_namespace_takes_a_resource_only_if_its_object_says_so() {
    scenario(async |rig| {
        let (_, id) = with_a_volume(rig).await;
        rig.apply_in("other", "Volume", "taken", json!({"forProvider": {"size": 1}}));
        rig.annotate("taken", MOVED_FROM, "shop/data");
        assert!(rig.until_reason("taken", "NotPossible").await.contains("settle.dev/moved-to"));
        assert_eq!(rig.writes().len(), 1);

        // A GitOps tool may delete the old object first.
        rig.annotate("data", MOVED_TO, "other/later");
        rig.delete("data");
        assert!(rig.until_reason("data", "NotPossible").await.contains("its resource stays"));
        rig.annotate("data", MOVED_TO, "other/taken");
        rig.until("the move", |rig| rig.get("data").is_none() && rig.objects().iter().all(is_ready)).await;
        assert_eq!((rig.id_of("taken"), count(rig, "taken: POST")), (Some(id), 1));
        rig.clear().await;
    });
}

#[test]
fn a_generated_password_moves_along() {
    scenario(async |rig| {
        estate::apply_some(rig, &["dc", "lan", "db"]);
        rig.until_all_ready().await;
        let secret_of =
            |rig: &Rig, name| rig.get(name).unwrap()["status"]["passwordSecret"].as_str().unwrap().to_owned();
        let (password, before) = (rig.secret(&secret_of(rig, "db"), "password"), rig.writes().len());
        apply_heir(rig, &rig.get("db").unwrap(), ("shop", "orders"));
        rig.delete("db");
        rig.until("the move", |rig| rig.get("db").is_none() && rig.objects().iter().all(is_ready)).await;
        assert_eq!(rig.secret(&secret_of(rig, "orders"), "password"), password);
        let calls = rig.lock().evidence.accepted.split_off(before);
        assert!(calls.iter().all(|it| !it.body.to_string().contains("password")), "{calls:?}");
    });
}
