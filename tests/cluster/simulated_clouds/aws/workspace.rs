//! A WorkSpace's properties, tags and failures.

use std::time::Duration;

use settle_sim::proxy::Fault;

use super::*;
use crate::stage::{eventually, history, is_ready, reached};

fn properties(properties: Value) -> Value {
    json!({"workspaceProperties": properties})
}

fn modifications(aws: &Simulator) -> Vec<Value> {
    let all = aws
        .journal()
        .all()
        .into_iter()
        .filter(|it| it.operation == "ModifyWorkspaceProperties" && it.error.is_none());
    all.map(|it| it.request["WorkspaceProperties"].clone()).collect()
}

#[tokio::test]
async fn properties_change_one_at_a_time_in_an_allowed_order() {
    let (scene, aws) = start(Settings { step: Duration::from_secs(1), ..Settings::default() }).await;
    scene.apply(DESKTOP, desktop(json!({}))).await;
    scene.ready(DESKTOP).await;
    let all = json!({
        "runningMode": "AUTO_STOP",
        "runningModeAutoStopTimeoutInMinutes": 120,
        "computeTypeName": "POWER",
        "rootVolumeSizeGib": 200,
        "userVolumeSizeGib": 500,
    });
    scene.edit(DESKTOP, properties(all.clone())).await;
    assert_eq!(scene.ready(DESKTOP).await["workspaceProperties"], all);
    let expected = json!([
        {"RunningMode": "AUTO_STOP"},
        {"RunningModeAutoStopTimeoutInMinutes": 120},
        {"ComputeTypeName": "POWER"},
        {"UserVolumeSizeGib": 100},
        {"RootVolumeSizeGib": 200},
        {"UserVolumeSizeGib": 500},
    ]);
    assert_eq!(json!(modifications(&aws)), expected);
    assert_eq!(errors_with(&aws, "InvalidParameter"), 0);
    let before = aws.journal().accepted_writes();
    let shrunk = properties(json!({"userVolumeSizeGib": 400}));
    scene.edit_spec(DESKTOP, json!({"replacePolicy": "Auto", "forProvider": shrunk})).await;
    scene.held(DESKTOP, "NotPossible", &["userVolumeSizeGib is 500", "cannot shrink"]).await;
    assert_eq!(aws.journal().accepted_writes(), before);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_cool_down_is_a_wait_whatever_aws_calls_it_and_the_edit_can_be_undone() {
    let cool_down_exception = "InvalidParameterValuesException";
    let (scene, aws) =
        start(Settings { cool_down: Duration::from_secs(3600), cool_down_exception, ..Settings::default() })
            .await;
    scene.apply(DESKTOP, desktop(json!({}))).await;
    scene.ready(DESKTOP).await;
    scene.edit(DESKTOP, properties(json!({"userVolumeSizeGib": 100}))).await;
    scene.held(DESKTOP, "CoolingDown", &["6 hours", "The next try"]).await;
    scene.edit(DESKTOP, properties(json!({"userVolumeSizeGib": 50, "computeTypeName": "POWER"}))).await;
    scene.held(DESKTOP, "CoolingDown", &["SetComputeType"]).await;
    aws.end_cool_downs();
    scene.ready(DESKTOP).await;
    assert_eq!(modifications(&aws), [json!({"ComputeTypeName": "POWER"})]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_change_that_fails_or_is_ignored_is_never_reported_as_done() {
    let (scene, aws) = start(Settings::default()).await;
    scene.apply(DESKTOP, desktop(properties(json!({"runningMode": "AUTO_STOP"})))).await;
    scene.ready(DESKTOP).await;
    aws.fail_next_modification();
    scene.edit(DESKTOP, properties(json!({"computeTypeName": "POWER"}))).await;
    let object = scene.until(DESKTOP, "Ready", is_ready).await;
    let history = history(&object);
    assert_eq!(
        [&history[1]["outcome"], &history[1]["message"], &history[2]["outcome"]],
        ["Failed", "AWS shows UPDATE_FAILED", "Done"]
    );

    aws.ignore_modifications(true);
    scene.edit(DESKTOP, properties(json!({"runningModeAutoStopTimeoutInMinutes": 120}))).await;
    scene
        .held(DESKTOP, "RetryingDaily", &["runningModeAutoStopTimeoutInMinutes", "3 of 3", "nothing changed"])
        .await;
    scene.assert_quiet(&[DESKTOP]).await;
    assert_eq!(modifications(&aws).len(), 2 + 3);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn an_alias_a_foreign_tag_and_an_auto_stop_are_no_drift() {
    let (scene, aws) =
        start(Settings { auto_stops_after: Some(Duration::from_secs(1)), ..Settings::default() }).await;
    let spec = json!({
        "rootVolumeEncryptionEnabled": true,
        "userVolumeEncryptionEnabled": false,
        "volumeEncryptionKey": "alias/workspaces",
        "workspaceProperties": {"runningMode": "AUTO_STOP"},
        "tags": {"team": "data", "old": "yes"},
    });
    scene.apply(DESKTOP, desktop(spec)).await;
    let id = scene.ready_id(DESKTOP).await;
    call(&aws, "CreateTags", json!({"ResourceId": id, "Tags": [{"Key": "company", "Value": "theirs"}]}));
    aws.protect_tag("company");
    scene
        .until(DESKTOP, "stopped and Ready", |it| {
            is_ready(it) && it["status"]["atProvider"]["state"] == "STOPPED"
        })
        .await;
    scene.assert_quiet(&[DESKTOP]).await;
    assert_eq!(aws.journal().accepted_writes(), ["CreateWorkspaces"]);

    scene.edit(DESKTOP, json!({"tags": {"old": null}})).await;
    scene.ready(DESKTOP).await;
    call(&aws, "CreateTags", json!({"ResourceId": id, "Tags": [{"Key": "team", "Value": "changed"}]}));
    eventually("the drift to be undone", async || {
        (tags(&aws, &id) == ["company=theirs", "mark", "team=data"]).then_some(())
    })
    .await;
    assert_eq!(errors_with(&aws, "AccessDenied"), 0);
}

#[tokio::test]
async fn failures_inside_a_200_and_after_it_are_failures() {
    let (scene, aws) = start(Settings::default()).await;
    scene.apply(DESKTOP, desktop(json!({"userName": "nobody"}))).await;
    scene.held(DESKTOP, "NameNotFound", &["ResourceNotFound.User"]).await;
    aws.set_quota(Some(0));
    scene.edit(DESKTOP, json!({"userName": "maria"})).await;
    scene.held(DESKTOP, "QuotaExceeded", &[]).await;
    aws.fail_next_launch("DomainJoin.Failed", "The computer could not join the domain.");
    aws.set_quota(None);
    scene.do_as_asked(DESKTOP, "ResourceFailed", &["could not join the domain"]).await;
    scene.ready(DESKTOP).await;
    assert_eq!(
        aws.journal().accepted_writes(),
        ["CreateWorkspaces", "TerminateWorkspaces", "CreateWorkspaces"]
    );
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_create_is_sent_once_though_it_answers_500_and_stays_hidden_with_no_tags() {
    let settings = Settings {
        invisible_for: Duration::from_secs(5),
        step: Duration::from_secs(3),
        tags_while_pending: false,
        ..Settings::default()
    };
    let (scene, aws) = start(settings).await;
    let create = scene.inject(|_| true, Fault::ReplyAfterForwarding { status: 500, body: "{}".into() });
    scene.apply(DESKTOP, desktop(json!({}))).await;
    reached(&create).await;
    scene.remove(&[DESKTOP]).await;
    let sent =
        Vec::from_iter(scene.proxy.calls().into_iter().filter(|it| it.is_write()).filter_map(|it| it.target));
    assert_eq!(
        (sent, aws.leftovers()),
        (vec!["CreateWorkspaces".into(), "TerminateWorkspaces".into()], Vec::new())
    );
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_workspace_is_adopted_and_found_again() {
    let (scene, aws) = start(Settings::default()).await;
    let request =
        json!({"Workspaces": [{"DirectoryId": DIRECTORY, "UserName": "jstewart", "BundleId": BUNDLE}]});
    let theirs = text(&call(&aws, "CreateWorkspaces", request)["PendingRequests"][0]["WorkspaceId"]);
    eventually("it to run", async || (read(&aws, &theirs)["State"] == "AVAILABLE").then_some(())).await;
    scene.apply(DESKTOP, desktop(json!({}))).await;
    scene.do_as_asked(DESKTOP, "NameTaken", &[&theirs]).await;
    scene.ready(DESKTOP).await;
    scene.lose(&[DESKTOP]).await;
    scene.apply(DESKTOP, desktop(json!({}))).await;
    scene.operator().start();
    assert_eq!(scene.ready_id(DESKTOP).await, theirs);
    assert_eq!(aws.journal().accepted_writes(), ["CreateTags"]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_mistyped_replacement_terminates_nothing() {
    let (scene, aws) = start(Settings::default()).await;
    let spec = json!({"replacePolicy": "Auto", "forProvider": desktop(json!({"bundleChange": "Replace"}))});
    scene.cluster.apply(&scene.manifest(DESKTOP, spec)).await;
    scene.ready(DESKTOP).await;
    scene.edit(DESKTOP, json!({"bundleId": "wsb-mistyped0"})).await;
    scene.held(DESKTOP, "NameNotFound", &["correct bundleId"]).await;
    scene.edit(DESKTOP, json!({"bundleId": BUNDLE, "directoryId": SPARE_DIRECTORY})).await;
    scene.held(DESKTOP, "NameNotFound", &["correct directoryId"]).await;
    assert_eq!(aws.journal().accepted_writes(), ["CreateWorkspaces"]);
}
