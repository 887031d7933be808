//! An estate passes from the real OpenTofu to settle, on real OpenStack.

use std::fs;

use serde_json::{Value, json};

use crate::estate::stack::named;
use crate::stage::*;

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn both_tools_plan_no_change_afterwards_and_no_server_is_touched() {
    let (scene, cloud) = Scene::in_new_project().await;
    let installed = run("tests/lab/tool-lab", &["opentofu"]).await;
    let (installed, folder) =
        (installed.trim(), format!("{}/{}", env!("CARGO_TARGET_TMPDIR"), unique_name()));
    run("cp", &["-r", "tests/fixtures/terraform", &folder]).await;
    let credentials = format!("OS_CLIENT_CONFIG_FILE={}", scratch_file(&cloud.clouds_yaml));
    let (program, place) = (format!("{installed}/bin/tofu"), format!("-chdir={folder}"));
    let tofu = async |arguments: &[&str]| {
        run("env", &[&["CHECKPOINT_DISABLE=1", &credentials, &program, &place], arguments].concat()).await
    };
    tofu(&["init", "-plugin-dir", &format!("{installed}/plugins")]).await;
    tofu(&["apply", "-auto-approve"]).await;
    cloud.network("not of Terraform", "10.8.0.0/24").await;
    let histories = async || {
        let mut all = Vec::new();
        for server in cloud.servers_named("node").await {
            all.push(json!([server["id"], cloud.action_log(&text(&server["id"])).await]));
        }
        sorted(all)
    };
    let (before, state) = (histories().await, tofu(&["show", "-json"]).await);
    assert!(state.contains("hunter2") && state.contains("PRIVATE KEY"));

    let import = "import openstack -o json --from-terraform";
    let of_file = scene.cluster.settle(&format!("{import} {folder}/terraform.tfstate"), "").await.exits(0);
    let ran =
        scene.cluster.settle(&format!("{import} - --removed-to {folder}/removed.tf"), &state).await.exits(0);
    assert_eq!(ran.stdout, of_file.stdout);
    let shown = format!("{ran:?}{of_file:?}");
    assert!(!shown.contains("hunter2") && !shown.contains("PRIVATE KEY"), "{shown}");
    assert_mentions(
        &of_file.stderr,
        &["terraform_data.release stays", &fs::read_to_string(format!("{folder}/removed.tf")).unwrap()],
    );
    let imported: Vec<Value> = list(ran.json()["items"].take());
    let stack = Vec::from_iter(imported.iter().map(named));
    assert_eq!(
        sorted(stack.iter().map(|(kind, name)| format!("{kind}/{name}"))).join(" "),
        "Instance/web-server-0 Instance/web-server-1 KeyPair/ops Network/shop Router/edge RouterInterface/shop \
         SecurityGroup/web SecurityGroupRule/https Subnet/shop Volume/data VolumeAttach/data"
    );

    // With one server in another region, their block stays, and so the other server is Terraform's too.
    let split = state.replace(&text(&cloud.servers_named("node").await[0]["id"]), "elsewhere");
    let partly =
        scene.cluster.settle(&format!("{import} - --kinds instances,networks"), &split).await.exits(0);
    let printed: Vec<Value> = list(partly.json()["items"].take());
    assert_eq!(Vec::from_iter(printed.iter().map(|it| text(&it["kind"]))), ["Network"]);
    assert_mentions(&partly.stderr, &["openstack_compute_instance_v2.web_server stays"]);

    scene.cluster.apply(&json!({"items": imported})).await;
    scene.all_ready(&stack).await;
    fs::remove_file(format!("{folder}/shop.tf")).unwrap();
    tofu(&["apply", "-auto-approve"]).await;
    scene.cluster.apply(&json!({"items": managed(&imported)})).await;
    scene.all_ready(&stack).await;

    tofu(&["plan", "-detailed-exitcode"]).await;
    assert_eq!(tofu(&["state", "list"]).await, "terraform_data.release\n");
    scene.cluster.plan(&managed(&imported), 0).await;
    assert_eq!((before.len(), histories().await), (2, before));
}
