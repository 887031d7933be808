//! `settle status` and `why`, and the commands that they lead to.

use serde_json::json;
use settle_sim::proxy::Fault;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::stage::*;

/// Runs the command that `why` ends with.
async fn do_as_why_says(stage: &Stage, object: &str, answer: &str) -> Ran {
    let next =
        text(&stage.cluster.settle(&format!("why {object} -o json"), "").await.exits(0).json()["next"]);
    let command = next.split_once(": settle ").expect(&next).1.replace(&format!("-n {} ", stage.name), "");
    stage.cluster.settle(&command, answer).await
}

#[tokio::test]
async fn a_stall_is_listed_explained_and_approved_only_on_a_yes() {
    let stage = Stage::simulated(Default::default()).await;
    let (cluster, object) = (&stage.cluster, format!("instance/{}", stage.name));
    let id = stage.launch(json!({})).await;
    let quiet = cluster.settle("status instances", "").await.exits(0);
    assert_eq!((&*quiet.stdout, &*quiet.stderr), ("", "Settled: 1 of 1.\n"));
    assert_mentions(
        &cluster.settle(&format!("approve {object}"), "y\n").await.exits(1).stderr,
        &["not waiting for approval"],
    );

    stage.edit(json!({"userData": "#cloud-config"})).await;
    stage.until_stalled("ApprovalRequired").await;
    assert_mentions(
        &cluster.settle("status", "").await.exits(0).stdout,
        &["REASON", &object, "Stalled", "ApprovalRequired"],
    );
    assert_eq!(
        cluster.settle("status -l tier=none -o json", "").await.json(),
        json!({"objects": 0, "unsettled": [], "holds": [], "strays": []})
    );
    let request = stage.cloud.action_log(&id).await[0]["request_id"].take();
    let story = cluster.settle(&format!("why {object}"), "").await.exits(0).stdout;
    assert_mentions(
        &story,
        &["Stalled (ApprovalRequired) for", &id, "userData has changed", &text(&request)],
    );

    for answer in ["", "n\n", "yesterday\n"] {
        assert_mentions(
            &do_as_why_says(&stage, &object, answer).await.exits(1).stderr,
            &["loses", "nothing was approved"],
        );
    }
    assert!(stage.instance().await["metadata"]["annotations"].is_null());
    do_as_why_says(&stage, &object, "y\n").await.exits(0);
    stage.until_ready().await;
    assert_eq!(stage.cloud.actions(&id).await, ["create", "rebuild"]);
    stage.clear().await;
}

#[tokio::test]
async fn a_pause_and_a_rejection_end_as_why_says_while_a_watch_follows() {
    let stage = Stage::simulated(Default::default()).await;
    let (cluster, object) = (&stage.cluster, format!("instance/{}", stage.name));
    let id = stage.launch(json!({})).await;
    assert_mentions(&cluster.settle("pause instances", "").await.exits(1).stderr, &["--all"]);
    assert_mentions(&cluster.settle("pause --all", "").await.exits(0).stdout, &["Instance", "paused"]);
    stage.edit(json!({"flavorName": "medium"})).await;
    stage.until_reason("Paused").await;

    let mut watch = cluster.spawn_settle("status instances --watch -l !old");
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    let mut shown = async |word: &str| {
        let find =
            async { while !lines.next_line().await.unwrap().expect("the watch has ended").contains(word) {} };
        in_time(word, find).await;
    };
    shown("Paused").await;
    let body = json!({"badRequest": {"code": 400, "message": "Not this flavor."}}).to_string();
    stage.inject("resize", Fault::Reply { status: 400, headers: Vec::new(), body });
    do_as_why_says(&stage, &object, "").await.exits(0);
    shown("Rejected").await;
    do_as_why_says(&stage, &object, "").await.exits(0);
    shown("Settled").await;
    assert_eq!(stage.cloud.actions(&id).await, ["create", "resize", "confirmResize"]);
    let label = async |value| {
        cluster.patch("Instance", &stage.name, json!({"metadata": {"labels": {"old": value}}})).await
    };
    label(Some("yes")).await;
    shown("no longer selects it").await;
    label(None).await;
    shown("Settled").await;
    stage.delete().await;
    shown("Gone").await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn an_approval_waits_for_the_operator_and_a_pasted_one_fits_only_its_step() {
    let mut stage = Stage::simulated(Default::default()).await;
    let id = stage.launch(json!({})).await;
    stage.edit(json!({"userData": "#first"})).await;
    let outdated = stage.until_stalled("ApprovalRequired").await;
    stage.edit(json!({"userData": "#second"})).await;
    let refused = stage
        .cluster
        .settle(
            &format!("approve instance/{} --token{}", stage.name, outdated.rsplit_once("--token").unwrap().1),
            "",
        )
        .await;
    assert_mentions(&refused.exits(1).stderr, &["another step", "nothing was approved"]);
    assert!(stage.instance().await["metadata"]["annotations"].is_null());
    let message = stage.until_stalled("ApprovalRequired").await;
    stage.operator.kill();
    stage.cluster.run_suggested(&message).await;
    assert_mentions(&stage.cluster.settle("status instances", "").await.stdout, &["Unseen", "the approval"]);
    // Flux takes away what a manager named kubectl has set.
    let fields = list(stage.instance().await["metadata"]["managedFields"].take());
    let owner = fields.iter().find(|it| it.to_string().contains("f:settle.dev/approve")).unwrap();
    assert_eq!(owner["manager"], "settle-cli");
    stage.operator.start();
    stage.until_ready().await;

    stage.operator.kill();
    stage.edit(json!({"userData": "#third"})).await;
    let mut command = stage.cluster.spawn_settle("approve --all --yes");
    let mut lines = BufReader::new(command.stderr.take().unwrap()).lines();
    assert_mentions(&lines.next_line().await.unwrap().unwrap(), &["Waiting", "1 object"]);
    stage.operator.start();
    assert!(command.wait().await.unwrap().success());
    stage.until_ready().await;
    assert_eq!(stage.cloud.actions(&id).await, ["create", "rebuild", "rebuild"]);
}

#[tokio::test]
async fn why_follows_the_chain_of_what_blocks_to_its_end() {
    let stage = Stage::simulated(Default::default()).await;
    let port = json!({"forProvider": {"networkIdRef": {"name": "net"}}});
    let server = json!({"forProvider": {"flavorName": "small", "imageId": IMAGE_ID, "network": [{"portRef": {"name": "front"}}]}});
    for (kind, name, spec) in [("Port", "front", port), ("Instance", "web", server)] {
        stage.cluster.apply(&object(kind, name, spec)).await;
        stage
            .cluster
            .until(kind, name, "waiting", |it| condition(it, "Ready")["reason"] == "ReferenceNotReady")
            .await;
    }
    let story = stage.cluster.settle("why instance web", "").await.exits(0).stdout;
    let namespace = &stage.name;
    let parts = [
        format!("\n  └─ Port {namespace}/front: Waiting"),
        format!("\n     └─ Network {namespace}/net: does not exist"),
        format!("Next\n  Create Network {namespace}/net"),
    ];
    assert_mentions(&story, &parts.each_ref().map(String::as_str));
    for (arguments, mention) in [
        ("why subnet/none", "does not exist"),
        ("why server/web", "has no kind"),
        ("why subnet", "one object"),
    ] {
        assert_mentions(&stage.cluster.settle(arguments, "").await.exits(1).stderr, &[mention]);
    }
}

#[tokio::test]
async fn kubectl_runs_it_as_a_plugin() {
    let cluster = Cluster::in_new_namespace(&unique_name(), "openstack").await;
    let folder = std::path::PathBuf::from(binary()).with_file_name("");
    let path = format!("PATH={}:{}", folder.display(), std::env::var("PATH").unwrap());
    let status = run(
        "env",
        &[&path, "kubectl", "settle", "status", "instances", "-n", &cluster.namespace, "-o", "yaml"],
    )
    .await;
    assert_mentions(&status, &["objects: 0"]);
    assert_mentions(
        &run("env", &[&path, "kubectl", "settle", "why", "--help"]).await,
        &["Usage: kubectl settle why"],
    );
}

#[tokio::test]
async fn a_foreign_rule_shows_wherever_one_looks_and_so_does_a_servers_address() {
    let stage = Stage::simulated(Default::default()).await;
    let (cluster, group) = (&stage.cluster, object("SecurityGroup", "web", json!({"forProvider": {}})));
    cluster.apply(&group).await;
    let id = id_of(&cluster.until("SecurityGroup", "web", "Ready", is_ready).await);
    let rule = json!({"security_group_id": id, "direction": "ingress", "protocol": "tcp"});
    let rule = stage.cloud.neutron("security_group_rule", rule).await;
    let is_reported = |it: &serde_json::Value| it["status"]["atProvider"]["foreignRules"] == json!([rule]);
    cluster.until("SecurityGroup", "web", "reported", is_reported).await;
    let plan = cluster.settle("plan -f - --detailed-exitcode", &group.to_string()).await.exits(0);
    for told in [plan.stdout, cluster.settle("why securitygroup/web", "").await.exits(0).stdout] {
        assert_mentions(&told, &[&rule, "ingress IPv4 tcp from anywhere"]);
    }
    assert_mentions(&stage.operator.get("/metrics").await.1, &["settle_foreign_rules 1"]);

    let server = stage.launch(json!({})).await;
    let address = text(&stage.cloud.ports_of(&server).await[0]["fixed_ips"][0]["ip_address"]);
    assert_mentions(&cluster.kubectl(&["get", "instances", "-o", "wide"]).await, &[&address]);
}
