//! Versions, and the job that follows them.

use settle_sim::proxy::Fault;

use super::*;
use crate::stage::{eventually, reached};

#[tokio::test]
async fn invalid_sql_shows_its_position_and_leaves_the_job_alone() {
    let (scene, aiven) = start(Settings::default()).await;
    apply_job(&scene, json!({})).await;
    let job = scene.ready_id(JOB).await;
    let [application, deployment] = [APPLICATION, JOB].map(|(kind, name)| scene.cluster.get(kind, name));
    let new_sql = json!({"spec": {"forProvider": {"statement": statement(2)}}});
    let manifests = [crate::stage::merged(application.await.unwrap(), new_sql), deployment.await.unwrap()];
    let plan = scene.cluster.plan(&manifests, 2).await;
    assert!(plan[1]["action"] == "Update" && plan[1]["after"].is_array(), "{plan:#?}");
    scene.edit(APPLICATION, json!({"statement": "INSERT INTO big\n  SELEC * FROM orders"})).await;
    scene.held(APPLICATION, "InvalidSpec", &["statement, line 2, column 3", "SELEC"]).await;
    // Another layout of the SQL that runs is no new version.
    scene.edit(APPLICATION, json!({"statement": statement(1).replace('\n', "\r\n  ")})).await;
    assert_eq!(scene.ready(APPLICATION).await["version"], 1);
    scene.edit(JOB, json!({"parallelism": 100})).await;
    scene.edit(APPLICATION, json!({"name": "renamed"})).await;
    scene.held(JOB, "InvalidSpec", &["12 task slots"]).await;
    scene.edit(JOB, json!({"parallelism": null})).await;
    assert_eq!(scene.ready(APPLICATION).await["name"], "renamed");
    assert_eq!(scene.ready_id(JOB).await, job);
    assert_eq!(
        aiven.journal().accepted_writes(),
        ["CreateApplication", "CreateVersion", "CreateDeployment", "UpdateApplication"]
    );
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_job_stuck_restarting_says_why_keeps_the_way_back_and_is_replaced_with_approval() {
    let (scene, aiven) = start(Settings::default()).await;
    apply_job(&scene, json!({})).await;
    let first = scene.ready_id(JOB).await;
    let broken = SOURCE.replace("'datagen'", "'datagen', 'topic' = 'missing_topic'");
    scene.edit(APPLICATION, json!({"sources": [{"createTable": broken}]})).await;
    scene.held(JOB, "Unhealthy", &["RESTARTING", "missing_topic"]).await;
    scene.assert_quiet(&[JOB]).await;

    scene.edit(APPLICATION, json!({"sources": [{"createTable": SOURCE}]})).await;
    scene.held(JOB, "ApprovalRequired", &["since the last savepoint"]).await;
    let taken = |name: &str| aiven.journal().accepted_writes().iter().filter(|it| *it == name).count();
    assert_eq!((taken("CancelDeployment"), taken("DeleteDeployment")), (0, 0));
    scene.do_as_asked(JOB, "ApprovalRequired", &[]).await;
    scene.ready_after(JOB, &first).await;
    let savepoints = Vec::from_iter(starts(&aiven).iter().map(|body| body["starting_savepoint"].clone()));
    assert!(
        savepoints.len() == 3 && savepoints[1].is_string() && savepoints[2] == savepoints[1],
        "{savepoints:?}"
    );
    assert_eq!((taken("DeleteDeployment"), aiven.most_jobs_at_once()), (2, 1));
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn deleting_a_stuck_job_also_removes_its_predecessor() {
    let (scene, aiven) = start(Settings::default()).await;
    apply_job(&scene, json!({})).await;
    scene.ready(JOB).await;
    scene
        .edit(APPLICATION, json!({"sinks": [{"createTable": SINK.replace("blackhole", "missing_topic")}]}))
        .await;
    scene.held(JOB, "Unhealthy", &["RESTARTING"]).await;
    scene.remove(&[APPLICATION, JOB]).await;
    assert_eq!(aiven.leftovers(), [""; 0]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_stateless_job_is_cancelled_and_restarted_with_no_approval() {
    let (scene, aiven) = start(Settings::default()).await;
    apply_job(&scene, json!({"upgradeMode": "Stateless"})).await;
    let first = scene.ready_id(JOB).await;
    scene.edit(JOB, json!({"parallelism": 3})).await;
    let second = scene.ready_after(JOB, &first).await;
    assert_eq!(
        aiven.journal().accepted_writes()[3..],
        ["CancelDeployment", "CreateDeployment", "DeleteDeployment"]
    );
    aiven.hold_deployment(&second, "FAILED");
    aiven.resume_deployment(&second);
    scene.ready_after(JOB, &second).await;
    assert!(
        starts(&aiven)[1..]
            .iter()
            .all(|body| body["parallelism"] == 3 && body["starting_savepoint"].is_null())
    );
}

#[tokio::test]
async fn a_job_that_someone_stops_is_restarted_and_one_that_they_cancel_needs_approval() {
    let (scene, aiven) = start(Settings::default()).await;
    apply_job(&scene, json!({})).await;
    let first = scene.ready_id(JOB).await;
    let path = format!("{APPLICATIONS}/{}/deployment", scene.ready_id(APPLICATION).await);
    call(&aiven, "POST", &format!("{path}/{first}/stop"), Value::Null);
    let second = scene.ready_after(JOB, &first).await;
    assert!(starts(&aiven)[1]["starting_savepoint"].is_string());
    call(&aiven, "POST", &format!("{path}/{second}/cancel"), Value::Null);
    scene.do_as_asked(JOB, "ApprovalRequired", &["CANCELED", "state"]).await;
    scene.ready_after(JOB, &second).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_hand_made_version_is_undone_and_never_runs() {
    let (scene, aiven) = start(Settings::default()).await;
    apply_job(&scene, json!({})).await;
    let first = scene.ready_id(JOB).await;
    let theirs = hand_made_version(&aiven, &scene.ready_id(APPLICATION).await, 999);
    scene.ready_after(JOB, &first).await;
    assert_eq!(scene.ready(APPLICATION).await["version"], 3);
    assert!(starts(&aiven).iter().all(|body| body["version_id"] != *theirs));
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn what_has_no_room_for_a_mark_is_someone_elses_until_it_is_adopted() {
    let (scene, aiven) = start(Settings::default()).await;
    let (application, version) = hand_made_application(&aiven, APPLICATION.1);
    let path = format!("{APPLICATIONS}/{application}/deployment");
    let job = text(&call(&aiven, "POST", &path, json!({"version_id": version}))["id"]);
    apply_job(&scene, json!({})).await;
    scene.do_as_asked(APPLICATION, "NameTaken", &[&application]).await;
    scene.do_as_asked(JOB, "NameTaken", &[&job]).await;
    assert_eq!(scene.ready_id(JOB).await, job);

    let second = (JOB.0, "second");
    scene
        .apply(second, json!({"project": "shop", "serviceName": "shared", "applicationId": application}))
        .await;
    scene.held(second, "NameTaken", &["it belongs to FlinkApplicationDeployment"]).await;
    scene.adopt(second, &job, json!({"forProvider": {"applicationIdRef": {"name": APPLICATION.1}}})).await;
    scene.held(second, "OwnedByAnotherObject", &[JOB.1]).await;
    scene.remove(&[second]).await;
    assert_eq!(aiven.journal().accepted_writes(), [""; 0]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn deleted_while_its_successor_is_on_the_way_it_leaves_no_job() {
    let (scene, aiven) = start(Settings::default()).await;
    apply_job(&scene, json!({})).await;
    scene.ready(JOB).await;
    scene.widen_windows();
    let late = scene.inject(|call| call.path.ends_with("/deployment"), Fault::HoldRequest);
    scene.edit(JOB, json!({"parallelism": 2})).await;
    reached(&late).await;
    scene.operator().kill();
    scene.delete(&[JOB]).await;
    scene.operator().start();
    scene.held(JOB, "Updating", &["Start may have been sent"]).await;
    late.release();
    eventually("the late call", async || (starts(&aiven).len() == 2).then_some(())).await;
    scene.gone(&[JOB]).await;
    scene.remove(&[APPLICATION]).await;
    assert_eq!(aiven.leftovers(), [""; 0]);
}

#[tokio::test]
async fn with_its_status_lost_a_stopped_job_is_not_started_afresh() {
    let (scene, aiven) = start(Settings::default()).await;
    apply_job(&scene, json!({})).await;
    let first = scene.ready_id(JOB).await;
    let path = format!("{APPLICATIONS}/{}/deployment/{first}", scene.ready_id(APPLICATION).await);
    scene.lose(&[JOB]).await;
    call(&aiven, "POST", &format!("{path}/stop"), Value::Null);
    apply_job(&scene, json!({})).await;
    scene.operator().start();
    scene.held(JOB, "NameTaken", &[&first, "stopped with a savepoint"]).await;
    scene.adopt(JOB, &first, json!({"forProvider": {"applicationIdRef": {"name": APPLICATION.1}}})).await;
    scene.ready_after(JOB, &first).await;
    assert!(starts(&aiven)[1]["starting_savepoint"].is_string());
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn it_follows_an_application_that_settle_does_not_own_unless_it_names_a_version() {
    let (scene, aiven) = start(Settings::default()).await;
    let (application, old) = hand_made_application(&aiven, "theirs");
    scene.apply(JOB, json!({"project": "shop", "serviceName": "shared", "applicationId": application})).await;
    let first = scene.ready_id(JOB).await;
    let new = hand_made_version(&aiven, &application, 2);
    let second = scene.ready_after(JOB, &first).await;
    scene.edit(JOB, json!({"versionId": "mistyped"})).await;
    scene.held(JOB, "NameNotFound", &["has no version mistyped"]).await;
    scene.edit(JOB, json!({"versionId": old})).await;
    scene.ready_after(JOB, &second).await;
    let versions = Vec::from_iter(starts(&aiven).iter().map(|body| text(&body["version_id"])));
    assert_eq!((versions, aiven.most_jobs_at_once()), (vec![old.clone(), new, old], 1));
}
