//! `settle reboot`, `logs` and `move`, and the filters of `import`.

use serde_json::{Value, json};

use crate::stage::*;

on_both_clouds!(usually simulated: a_server_is_rebooted_read_and_moved);

async fn a_server_is_rebooted_read_and_moved(stage: &mut Stage) {
    let readiness = json!({"consoleContains": "the guest is up"});
    let id = stage.launch(json!({"readiness": readiness, "metadata": {"lab_boot": "4"}})).await;
    let (cluster, name) = (&stage.cluster, &stage.name);

    let resized =
        stage.manifest(json!({"spec": {"forProvider": {"flavorName": "medium", "readiness": readiness}}}));
    let plan = cluster.settle("plan -f -", &resized.to_string()).await.exits(0).stdout;
    assert_mentions(&plan, &["Then: wait up to 10m for \"the guest is up\" on the console"]);

    cluster.settle(&format!("reboot {name}"), "").await.exits(0);
    stage
        .until("rebooted", |it| is_ready(it) && it["status"]["history"].to_string().contains("Reboot"))
        .await;
    assert_eq!(stage.cloud.actions(&id).await, ["create", "reboot"]);
    let console = cluster.settle(&format!("logs {name}"), "").await.exits(0).stdout;
    let last = cluster.settle(&format!("logs instance/{name} --tail 1"), "").await.exits(0).stdout;
    assert!(console.matches("booting").count() == 2 && console.ends_with(&last), "{console}");
    assert!(last.lines().count() == 1 && last.contains("the guest is up"), "{last}");

    let (writes, mark) = (stage.writes(), stage.cloud.server(&id).await["metadata"].take());
    cluster.settle(&format!("move instance/{name} shop --dry-run"), "").await.exits(0);
    assert_eq!((cluster.get("Instance", "shop").await, stage.writes()), (None, writes));
    cluster.settle(&format!("move instance/{name} shop"), "").await.exits(0);
    assert_eq!(id_of(&cluster.until("Instance", "shop", "Ready", is_ready).await), id);
    stage.until_deleted().await;
    let server = stage.cloud.server(&id).await;
    assert!(server["name"] == **name && server["metadata"] != mark, "{server}");
    assert_eq!(stage.cloud.actions(&id).await, ["create", "reboot"]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_move_to_another_namespace_needs_the_same_account_there() {
    let mut stage = Stage::simulated(Default::default()).await;
    let (id, there) = (stage.launch(json!({})).await, unique_name());
    let other = Cluster::in_new_namespace(&there, "openstack").await;
    let command = format!("move instance/{} {there}/web", stage.name);
    let refusal = stage.cluster.settle(&command, "").await.exits(1).stderr;
    assert_mentions(&refusal, &["nothing was moved", "ProviderConfig"]);

    other.secret("openstack", json!({"credentials": stage.clouds_yaml()})).await;
    let config = stage.cluster.get("ProviderConfig", "default").await.unwrap()["spec"].take();
    other.apply(&object("ProviderConfig", "default", config)).await;
    stage.operator.restart_with("SETTLE_NAMESPACES", &format!("{},{there}", stage.name));
    stage.cluster.settle(&command, "").await.exits(0);
    assert_eq!(id_of(&other.until("Instance", "web", "Ready", is_ready).await), id);
    assert_eq!(stage.writes(), ["POST servers", "POST metadata"]);
}

#[tokio::test]
async fn an_object_stays_while_a_reference_leads_through_it() {
    let (scene, _cloud) = Scene::on_simulated_openstack().await;
    scene.apply(("Volume", "first"), json!({"size": 1})).await;
    scene.apply(("Snapshot", "monday"), json!({"volumeIdRef": {"name": "first"}})).await;
    let id = scene.ready_id(("Snapshot", "monday")).await;
    for (from, to) in [("first", "second"), ("second", "third")] {
        let remarks = scene.cluster.settle(&format!("move volume/{from} {to}"), "").await.exits(0).stderr;
        assert_mentions(&remarks, &[&format!("{from} stays")]);
        scene.ready(("Volume", to)).await;
    }
    scene.edit(("Snapshot", "monday"), json!({"description": "edited"})).await;
    assert_eq!(scene.ready_id(("Snapshot", "monday")).await, id);
}

#[tokio::test]
async fn an_import_takes_what_passes_every_filter() {
    let stage = Stage::simulated(Default::default()).await;
    for (name, team) in [("web-0", "shop"), ("web-1", "blog"), ("db", "shop")] {
        let id = stage.cloud.hand_made_server(name, json!({"team": team})).await;
        let path = format!("/servers/{id}/tags/{}", &name[..2]);
        stage.cloud.member.send(reqwest::Method::PUT, "compute", &path, Value::Null).await;
    }
    for (filters, expected) in [
        ("--name web-*", &["web-0", "web-1"][..]),
        ("--metadata team=shop", &["db", "web-0"]),
        ("--tag we --metadata team=shop", &["web-0"]),
    ] {
        let ran = stage.cluster.settle(&format!("import openstack -o json {filters}"), "").await.exits(0);
        assert_eq!(
            sorted(list(ran.json()["items"].take()).iter().map(|it| text(&it["metadata"]["name"]))),
            expected
        );
    }
}
