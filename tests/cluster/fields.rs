//! Each field reaches Nova, changes in place where Nova can, and is put back when it drifts.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};

use crate::stage::*;

on_both_clouds!(usually real: a_full_spec_is_one_request);
on_both_clouds!(usually simulated: delete_on_termination_changes_in_place_and_is_compared);
on_both_clouds!(usually simulated:
    labels_change_in_place_and_foreign_ones_stay,
    every_power_state_is_reached,
    drift_is_corrected_unless_ignored_and_three_times_a_day_at_most,
);

async fn a_full_spec_is_one_request(stage: &mut Stage) {
    let user_data = "#cloud-config\npassword: only-for-the-guest\n";
    stage.cluster.secret("boot", json!({"script": user_data})).await;
    stage.cloud.key_pair(&stage.name).await;
    let network = stage.cloud.network(&stage.name, "10.77.0.0/24").await;
    let for_provider = json!({
        // Nova keeps Latin-1 letters in a host name, and Neutron's DNS then refuses that.
        "name": format!("{} (ő/?#&)", stage.name),
        "description": "a whole spec",
        "flavorName": "",
        "flavorId": MEDIUM,
        "imageName": null,
        "imageId": IMAGE_ID,
        "blockDevice": [{"sourceType": "blank", "volumeSize": 1, "deleteOnTermination": true, "deviceType": ""}],
        "network": [{"name": "private"}, {"uuid": network, "fixedIpV4": "10.77.0.9", "accessNetwork": true}],
        "securityGroups": ["default"],
        "keyPair": stage.name,
        "userDataSecretRef": {"name": "boot", "key": "script"},
        "configDrive": true,
        "availabilityZone": "nova",
        "schedulerHints": [{"additionalProperties": {"rack": "7"}}],
        "metadata": {"role": "web", "empty": ""},
        "tags": ["Web", "web", "a b"],
        "powerState": "",
    });
    stage
        .cluster
        .apply(&stage.manifest(
            json!({"spec": {"forProvider": for_provider, "writeConnectionSecretToRef": {"name": "web"}}}),
        ))
        .await;
    let instance = stage.until_ready().await;
    let id = id_of(&instance);

    let server = stage.cloud.admin.get("compute", &format!("/servers/{id}")).await["server"].take();
    assert_eq!(server["OS-EXT-SRV-ATTR:user_data"], BASE64_STANDARD.encode(user_data));
    for (theirs, ours) in [
        ("name", "name"),
        ("description", "description"),
        ("key_name", "keyPair"),
        ("OS-EXT-AZ:availability_zone", "availabilityZone"),
    ] {
        assert_eq!(server[theirs], for_provider[ours]);
    }
    assert_eq!((&server["metadata"]["empty"], &server["image"]["id"]), (&json!(""), &json!(IMAGE_ID)));
    assert_eq!(
        (
            list(server["tags"].clone()).len(),
            list(server["os-extended-volumes:volumes_attached"].clone()).len()
        ),
        (2, 1)
    );
    let create = stage.proxy.calls().into_iter().find(|call| call.is_write()).unwrap();
    assert_eq!(create.body["os:scheduler_hints"], json!({"rack": "7"}));

    let secret = stage.cluster.get("Secret", "web").await.unwrap();
    assert_eq!(secret["data"]["host"], BASE64_STANDARD.encode("10.77.0.9"));
    assert_eq!(secret["data"]["id"], BASE64_STANDARD.encode(&id));
    assert_eq!(secret["metadata"]["ownerReferences"][0]["uid"], instance["metadata"]["uid"]);
    let shown = format!("{instance}{}", stage.operator.log());
    assert!(!shown.contains("only-for-the-guest") && !shown.contains(&BASE64_STANDARD.encode(user_data)));

    stage.cluster.kubectl(&["delete", "secret", "boot", "web"]).await;
    eventually("the connection Secret to return", async || stage.cluster.get("Secret", "web").await).await;
    stage.assert_quiet().await;
    assert_eq!(stage.writes(), ["POST servers"]);
}

async fn labels_change_in_place_and_foreign_ones_stay(stage: &mut Stage) {
    let id = stage
        .launch(json!({"metadata": {"a": "1", "x y:z.json": "2"}, "tags": ["old 50%?#", "kept", "日本"]}))
        .await;
    stage.cloud.set_metadata(&id, json!({"theirs": "x"})).await;
    stage.cloud.member.send(Method::PUT, "compute", &format!("/servers/{id}/tags/theirs"), Value::Null).await;
    let name = format!("{}-renamed", stage.name);
    let tags = ["kept", "né w.json", "v1.xml"];
    stage.edit(json!({"name": name, "description": "new", "metadata": {"a": "2", "x y:z.json": null, "c": "3"}, "tags": tags})).await;
    stage.until_ready().await;

    let mut server = stage.cloud.server(&id).await;
    assert_eq!((&server["name"], &server["description"]), (&json!(name), &json!("new")));
    server["metadata"].as_object_mut().unwrap().retain(|key, _| !key.starts_with("settle-"));
    assert_eq!(server["metadata"], json!({"a": "2", "c": "3", "theirs": "x"}));
    let mut tags: Vec<String> = list(server["tags"].take()).iter().map(text).collect();
    tags.sort();
    assert_eq!(tags, ["kept", "né w.json", "theirs", "v1.xml"]);

    // Absent means unmanaged, and [] means none of ours.
    stage.edit(json!({"metadata": null, "tags": []})).await;
    stage.until_ready().await;
    let server = stage.cloud.server(&id).await;
    assert_eq!((&server["metadata"]["a"], &server["tags"]), (&json!("2"), &json!(["theirs"])));
    assert_eq!(stage.cloud.actions(&id).await, ["create"]);
}

async fn every_power_state_is_reached(stage: &mut Stage) {
    let id = stage.launch(json!({})).await;
    for state in ["shutoff", "active", "shelved_offloaded", "shutoff"] {
        stage.edit(json!({"powerState": state})).await;
        stage.until_ready().await;
        assert_eq!(stage.cloud.server(&id).await["status"], state.to_uppercase());
        if state == "shelved_offloaded" {
            stage.edit(json!({"tags": ["late"]})).await;
            assert_mentions(&stage.until_stalled("NotPossible").await, &["tags.late", "powerState"]);
        }
    }
    assert_eq!(stage.cloud.server(&id).await["tags"], json!(["late"]));
    assert_eq!(
        stage.writes(),
        ["POST servers", "os-stop", "os-start", "shelve", "unshelve", "PUT tags", "os-stop"]
    );
}

async fn drift_is_corrected_unless_ignored_and_three_times_a_day_at_most(stage: &mut Stage) {
    let spec = json!({"ignoreDrift": ["metadata.bootstrapped"], "forProvider": {"metadata": {"bootstrapped": "false", "role": "web"}}});
    stage.cluster.apply(&stage.manifest(json!({"spec": spec}))).await;
    let id = id_of(&stage.until_ready().await);
    for round in 0..4 {
        stage.cloud.set_metadata(&id, json!({"bootstrapped": "true", "role": "db"})).await;
        if round < 3 {
            let corrected =
                |it: &Value| is_ready(it) && list(it["status"]["history"].clone()).len() == round + 2;
            stage.until("corrected", corrected).await;
            assert_eq!(stage.cloud.server(&id).await["metadata"]["role"], "web");
        }
    }
    assert_mentions(&stage.until_reason("RetryingDaily").await, &["metadata.role"]);
    let drift = stage.instance().await["status"]["drift"].take();
    assert_eq!(
        (&drift[0]["field"], &drift[0]["desired"], &drift[0]["observed"], &drift[1]),
        (&json!("metadata.role"), &json!("web"), &json!("db"), &Value::Null)
    );
    assert_eq!(stage.cloud.server(&id).await["metadata"]["bootstrapped"], "true");

    // An edit of an ignored field still counts, and a field that is held up does not hold up the others.
    stage.edit(json!({"metadata": {"bootstrapped": "again"}})).await;
    eventually("the edit", async || {
        (stage.cloud.server(&id).await["metadata"]["bootstrapped"] == "again").then_some(())
    })
    .await;
}

async fn delete_on_termination_changes_in_place_and_is_compared(stage: &mut Stage) {
    let disks = |flags: [bool; 3]| {
        let disk = |source, size: usize| json!({"sourceType": source, "volumeSize": size, "deleteOnTermination": flags[size - 1]});
        json!({"blockDevice": [disk("image", 1), disk("blank", 2), disk("blank", 3)]})
    };
    let id = stage.launch(disks([false, true, false])).await;
    let attached =
        async || list(stage.cloud.server(&id).await["os-extended-volumes:volumes_attached"].take());
    let mut by_size = [const { String::new() }; 3];
    for volume in attached().await.iter().map(|it| text(&it["id"])) {
        let size = stage.cloud.volume(&volume).await["size"].as_u64().unwrap();
        by_size[size as usize - 1] = volume;
    }
    let flags = async || {
        let all = attached().await;
        by_size
            .each_ref()
            .map(|id| all.iter().any(|it| it["id"] == *id && it["delete_on_termination"] == true))
    };
    let set_by_hand = async |volume: &str, flag: bool| {
        let path = format!("/servers/{id}/os-volume_attachments/{volume}");
        let body = json!({"volumeAttachment": {"volumeId": volume, "delete_on_termination": flag}});
        let request = stage
            .cloud
            .member
            .request(Method::PUT, "compute", &path)
            .header("OpenStack-API-Version", "compute 2.85")
            .json(&body);
        request.send().await.unwrap().error_for_status().unwrap();
    };

    stage.edit(disks([true, false, true])).await;
    assert_eq!(id_of(&stage.until_ready().await), id);
    assert_eq!(flags().await, [true, false, true]);

    set_by_hand(&by_size[1], true).await;
    eventually("it to be turned off", async || (!flags().await[1]).then_some(())).await;
    set_by_hand(&by_size[0], false).await;
    assert_mentions(
        &stage.until_stalled("NotPossible").await,
        &["blockDevice.0.deleteOnTermination", &by_size[0]],
    );
    for wanted in [[false, false, true], [true; 3]] {
        stage.edit(disks(wanted)).await;
        stage.until_ready().await;
        assert_eq!(flags().await, wanted);
    }
    assert_eq!(stage.cloud.actions(&id).await, ["create"]);
}

#[tokio::test]
async fn an_import_writes_the_power_state_that_it_finds() {
    let stage = Stage::simulated(Default::default()).await;
    let id = stage.cloud.hand_made_server("off", json!({})).await;
    stage.cloud.act(&id, "os-stop", Value::Null).await;
    stage.cloud.until_status(&id, "SHUTOFF").await;
    let imported = stage.cluster.settle("import openstack --kinds instances", "").await.exits(0);
    let instance = documents(&imported.stdout).into_iter().find(|it| it["kind"] == "Instance").unwrap();
    assert_eq!(instance["spec"]["forProvider"]["powerState"], "shutoff");
}
