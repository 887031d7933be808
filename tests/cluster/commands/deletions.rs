//! `settle keep` and `settle approve --deletions`, and how a hold shows.

use serde_json::{Value, json};

use crate::monitoring::until_scraped;
use crate::stage::*;

/// Four servers, of which no more than two may go at once. Returns their objects.
async fn launch(stage: &Stage) -> Vec<Value> {
    stage.configure(json!({"maxDeletions": 2})).await;
    stage.launch_fleet(4).await
}

async fn servers(stage: &Stage) -> Vec<String> {
    sorted(stage.cloud.servers_named(&stage.name).await.iter().map(|it| text(&it["id"])))
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_hold_is_shown_and_only_let_go_by_name_or_as_deletions() {
    let stage = Stage::simulated(Default::default()).await;
    let (cluster, namespace, fleet) = (&stage.cluster, &stage.name, launch(&stage).await);
    let name = |number: usize| format!("{namespace}-{number}");
    cluster.patch("Instance", &name(3), json!({"spec": {"deletionPolicy": "Orphan"}})).await;
    cluster.delete_all("Instance").await;
    stage.until_reasons(&[("MassDeletion", 4)]).await;

    let commands = [format!("keep -n {namespace} --all"), format!("approve --deletions -n {namespace}")];
    let status = cluster.settle("status instances", "").await.exits(0).stdout;
    assert_mentions(&status, &["4 objects held", "4 Instance", &commands[0], &commands[1]]);
    assert_eq!(status.lines().count(), 3, "{status}");
    let status = cluster.settle("status instances -o json", "").await.json();
    assert_eq!((&status["holds"][0]["count"], list(status["unsettled"].clone()).len()), (&json!(4), 4));
    let story = cluster.settle(&format!("why instance/{}", name(0)), "").await.exits(0).stdout;
    assert_mentions(&story, &["MassDeletion", &commands[0], &commands[1]]);
    until_scraped(&stage, &[r#"settle_held_deletions{cloud="openstack",kind="Instance"} 4"#.to_owned()])
        .await;

    let manifests = [0, 3].map(|number| {
        let policy = if number == 3 { "Orphan" } else { "Delete" };
        stage.manifest(json!({"metadata": {"name": name(number)}, "spec": {"deletionPolicy": policy}}))
    });
    let plan = cluster.plan(&manifests, 2).await;
    let gist = |it: &Value| {
        ["/action", "/steps/0/verb", "/steps/0/heldBy/0/reason"].map(|at| it.pointer(at).map(text).unwrap())
    };
    assert_eq!(gist(&plan[0]), ["Delete", "Delete", "MassDeletion"]);
    assert_eq!(gist(&plan[1]), ["Delete", "Orphan", "MassDeletion"]);
    let shown = cluster.settle("plan -f -", &as_a_file(&manifests)).await.exits(0).stdout;
    assert_mentions(
        &shown,
        &["2 being deleted", "Delete: destructive", &format!("keep -n {namespace} instance/")],
    );

    for bulk in ["approve --all --yes", "approve instances -l !none --yes"] {
        assert_mentions(&cluster.settle(bulk, "").await.exits(1).stderr, &["left out", &commands[1]]);
    }
    let asked = cluster.settle("approve --deletions", "n\n").await.exits(1).stderr;
    assert_mentions(
        &asked,
        &["Instance (3): each is deleted, and loses", &id_of(&fleet[0]), "delete 3 that hold data"],
    );
    assert!(asked.find("Left in the cloud") > asked.find(&id_of(&fleet[2])), "{asked}");
    assert!(cluster.list("Instance").await.iter().all(|it| it["metadata"]["annotations"].is_null()));

    cluster.settle(&format!("approve instance/{} --yes", name(0)), "").await.exits(0);
    stage.until_fleet("one to go", |all| all.len() == 3).await;
    stage.until_reasons(&[("MassDeletion", 3)]).await;
    assert_eq!(servers(&stage).await, sorted(fleet[1..].iter().map(id_of)));
    cluster.settle("approve --deletions", "y\n").await.exits(0);
    stage.until_fleet("all to go", |all| all.is_empty()).await;
    assert_eq!(servers(&stage).await, [id_of(&fleet[3])]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn approving_deletions_waits_until_the_operator_has_decided_on_all() {
    let mut stage = Stage::simulated(Default::default()).await;
    launch(&stage).await;
    stage.operator.kill();
    stage.cluster.delete_all("Instance").await;
    let mut command = stage.cluster.spawn_settle("approve --deletions --yes");
    let mut lines =
        tokio::io::AsyncBufReadExt::lines(tokio::io::BufReader::new(command.stderr.take().unwrap()));
    assert_mentions(&lines.next_line().await.unwrap().unwrap(), &["Waiting", "4 objects"]);
    stage.operator.start();
    assert!(command.wait().await.unwrap().success());
    stage.until_fleet("all to go", |all| all.is_empty()).await;
    assert_eq!(servers(&stage).await, [""; 0]);
}

#[tokio::test]
async fn keep_takes_only_what_is_being_deleted_and_sends_the_cloud_nothing() {
    let stage = Stage::simulated(Default::default()).await;
    let (cluster, fleet, writes) = (&stage.cluster, launch(&stage).await, stage.writes());
    let name = |number: usize| format!("{}-{number}", stage.name);
    assert_mentions(&cluster.settle("keep instances", "").await.exits(1).stderr, &["--all"]);
    assert_mentions(&cluster.settle("keep --all --yes", "").await.exits(0).stderr, &["No object needs"]);
    for number in 0..3 {
        cluster.delete("Instance", &name(number)).await;
    }
    stage.until_reasons(&[("MassDeletion", 3)]).await;
    let staying = cluster.settle(&format!("keep instance/{} --yes", name(3)), "").await.exits(1);
    assert_mentions(&staying.stderr, &["no resource that is being deleted"]);
    let asked = cluster.settle("keep --all", "").await.exits(1).stderr;
    assert_mentions(&asked, &[&id_of(&fleet[0]), "3 objects", "nothing was kept"]);
    assert!(cluster.list("Instance").await.iter().all(|it| it["metadata"]["annotations"].is_null()));

    cluster.settle(&format!("keep instance/{}", name(0)), "y\n").await.exits(0);
    stage.until_fleet("one to go", |all| all.len() == 3).await;
    // The file still names the one that has gone.
    let file =
        as_a_file(&Vec::from_iter((0..4).map(|it| stage.manifest(json!({"metadata": {"name": name(it)}})))));
    let kept = cluster.settle("keep -f - --yes -o json", &file).await.exits(0).json()["kept"].take();
    assert_eq!(sorted(list(kept).iter().map(|it| text(&it["name"]))), [name(1), name(2)]);
    let left = stage.until_fleet("two more to go", |all| all.len() == 1).await;
    assert!(left[0]["metadata"]["annotations"].is_null());
    assert_eq!((servers(&stage).await, stage.writes()), (sorted(fleet.iter().map(id_of)), writes));
}

/// No operator runs, so the status stays as it is given.
#[tokio::test]
async fn in_a_deleted_namespace_keep_names_lost_passwords_and_a_tenant_is_sent_to_an_administrator() {
    let cluster = Cluster::in_new_namespace(&unique_name(), "ionos").await;
    let namespace = &cluster.namespace;
    cluster.kubectl(&["create", "serviceaccount", "tenant"]).await;
    let tenant = kubeconfig_of(namespace, "tenant", None).await;
    let refused = cluster.settle(&format!("keep --all --yes --kubeconfig {tenant}"), "").await.exits(1);
    assert_mentions(&refused.stderr, &["RoleBindings", "an administrator has to run this"]);

    for (name, secret) in [("clerk", json!("clerk-user-password")), ("auditor", Value::Null)] {
        let user = json!({
            "apiVersion": "ionos.settle.dev/v1alpha1",
            "kind": "PostgresUser",
            "metadata": {"name": name, "finalizers": ["settle.dev/cloud-resource"]},
            "spec": {"forProvider": {"clusterId": "c1"}},
            "status": merged(json!({"observedGeneration": 1}), json!({"passwordSecret": secret})),
        });
        cluster.restore(&user).await;
    }
    cluster.delete("Namespace", namespace).await;
    let said = cluster.settle("keep --all --yes", "").await.exits(0).stderr;
    let losses = Vec::from_iter(said.lines().filter(|line| line.contains("password")));
    assert!(matches!(losses[..], [line] if line.contains("/clerk is lost")), "{said}");
    for name in ["clerk", "auditor"] {
        let user = cluster.get("PostgresUser", name).await.unwrap();
        assert_eq!(user["metadata"]["annotations"]["settle.dev/keep"], "true");
        cluster.patch("PostgresUser", name, json!({"metadata": {"finalizers": null}})).await;
    }
}

#[tokio::test]
async fn a_namesake_stops_the_plan_and_approving_a_second_loses_nothing() {
    let stage = Stage::simulated(Default::default()).await;
    let (cluster, first) = (&stage.cluster, stage.cloud.hand_made_server(&stage.name, json!({})).await);
    let manifests = [stage.manifest(json!({}))];
    let plan = cluster.settle("plan -f -", &as_a_file(&manifests)).await.exits(1).stdout;
    assert_mentions(
        &plan,
        &["Cannot plan", "NameTaken", &first, "0 to create", "once the object is in the cluster"],
    );

    stage.apply(json!({})).await;
    stage.until_stalled("NameTaken").await;
    let token = stage.instance().await["status"]["approvalToken"].take();
    assert_eq!(cluster.plan(&manifests, 1).await[0]["steps"][0]["approvalToken"], token);
    let object = format!("instance/{}", stage.name);
    assert_mentions(&cluster.settle(&format!("why {object}"), "").await.stdout, &["for a second one"]);
    let asked = cluster.settle(&format!("approve {object}"), "y\n").await.exits(0).stderr;
    assert!(asked.contains("A second resource") && !asked.contains("lost"), "{asked}");
    let second = id_of(&stage.until_ready().await);
    assert_eq!(servers(&stage).await, sorted([first, second]));
}
