//! FlinkService and ServiceIntegration.

use super::*;
use crate::stage::eventually;

const PATH: &str = "/project/shop/service/jobs";

fn read(aiven: &Simulator) -> Value {
    call(aiven, "GET", PATH, Value::Null)["service"].take()
}

#[tokio::test]
async fn a_service_is_changed_in_place_and_keeps_what_others_set() {
    let (scene, aiven) = start(Settings { rare_lags: true, ..Settings::default() }).await;
    scene.apply_samples(&[SERVICE, INTEGRATION]).await;
    scene.all_ready(&[INTEGRATION, SERVICE]).await;
    scene.never_show(&scene.secret_value("jobs-connection", "password").await);
    assert_eq!(
        scene.secret_value("jobs-connection", "host").await,
        read(&aiven)["service_uri_params"]["host"]
    );
    let filters = json!(["10.1.0.0/16", "10.2.0.0/16", "10.3.0.7"]);
    call(&aiven, "PUT", PATH, json!({"user_config": {"ip_filter": filters}}));
    call(&aiven, "PATCH", &format!("{PATH}/tags"), json!({"tags": {"billing": "theirs"}}));

    let edit = json!({
        "plan": "business-8",
        "diskSpaceMiB": 40960,
        "maintenanceWindowDow": "friday",
        "technicalEmails": [{"email": "ops@example.com"}],
        "tags": {"team": null, "tier": "gold"},
        "userConfig": {"public_access": {"flink": true}},
    });
    scene.edit(SERVICE, edit).await;
    assert_eq!(scene.ready(SERVICE).await["diskSpaceMiB"], 40960);
    let service = read(&aiven);
    assert_eq!((&service["plan"], &service["maintenance"]["dow"]), (&json!("business-8"), &json!("friday")));
    assert_eq!(service["user_config"]["ip_filter"].as_array().unwrap().len(), 3);
    assert_eq!(
        (&service["tags"]["billing"], &service["tags"]["tier"], &service["tags"]["team"]),
        (&json!("theirs"), &json!("gold"), &Value::Null)
    );
    let before = aiven.journal().accepted_writes();
    scene.edit_spec(SERVICE, json!({"replacePolicy": "Auto", "forProvider": {"diskSpaceMiB": 30720}})).await;
    scene.held(SERVICE, "NotPossible", &["diskSpaceMiB is 40960", "cannot shrink"]).await;
    scene.edit(SERVICE, json!({"diskSpaceMiB": 40960})).await;

    let same_filters =
        json!([{"network": "10.3.0.7"}, {"network": "10.2.0.0/16"}, {"network": "10.1.0.0/16"}]);
    scene.edit(SERVICE, json!({"userConfig": {"ip_filter": same_filters}})).await;
    scene.ready(SERVICE).await;
    scene.assert_quiet(&[SERVICE, INTEGRATION]).await;
    assert_eq!(aiven.journal().accepted_writes(), before);
    call(&aiven, "PUT", PATH, json!({"user_config": {"ip_filter": ["0.0.0.0/0"]}}));
    let is_mended = || read(&aiven)["user_config"]["ip_filter"].as_array().unwrap().len() == 3;
    eventually("the drift to be undone", async || is_mended().then_some(())).await;
    scene.remove(&[SERVICE, INTEGRATION]).await;
    assert_eq!(aiven.leftovers(), [""; 0]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn what_would_lose_a_services_data_waits_for_a_person() {
    let (scene, aiven) = start(Settings::default()).await;
    scene.apply_samples(&[SERVICE]).await;
    scene.ready(SERVICE).await;
    scene.edit(SERVICE, json!({"userConfig": {"flink_version": "1.19"}})).await;
    scene.held(SERVICE, "NotPossible", &["make a second FlinkService"]).await;
    scene.edit(SERVICE, json!({"powered": false, "userConfig": {"flink_version": "1.20"}})).await;
    scene.do_as_asked(SERVICE, "ApprovalRequired", &["PowerOff"]).await;
    assert_eq!(scene.ready(SERVICE).await["state"], "POWEROFF");
    scene.edit(SERVICE, json!({"powered": null})).await;
    scene.held(SERVICE, "NotPossible", &["set powered to true or to false"]).await;
    scene.edit(SERVICE, json!({"powered": true, "terminationProtection": true})).await;
    assert_eq!(scene.ready(SERVICE).await["state"], "RUNNING");

    let applications = format!("{PATH}/flink/application");
    let make =
        async || Some(aiven.call("POST", &applications, json!({"name": "theirs"}))).filter(|it| it.0 == 200);
    let theirs = text(&eventually("the service to take an application", make).await.1["id"]);
    scene.delete(&[SERVICE]).await;
    scene.held(SERVICE, "InUse", &["the application \"theirs\""]).await;
    call(&aiven, "DELETE", &format!("{applications}/{theirs}"), Value::Null);
    scene.held(SERVICE, "Refused", &["set terminationProtection: false"]).await;
    scene.edit(SERVICE, json!({"terminationProtection": false})).await;
    scene.gone(&[SERVICE]).await;
    assert_eq!(aiven.leftovers(), [""; 0]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_service_is_adopted_found_again_and_orphaned() {
    let (scene, aiven) = start(Settings::default()).await;
    let (shared, path) = ((SERVICE.0, "shared"), "/project/shop/service/shared");
    let read = || call(&aiven, "GET", path, Value::Null)["service"].take();
    let spec = json!({"project": "shop", "plan": read()["plan"]});
    scene.apply(shared, spec.clone()).await;
    scene.do_as_asked(shared, "NameTaken", &["service shared"]).await;
    scene.ready(shared).await;
    assert!(read()["tags"]["settle-owner"].is_string());

    scene.lose(&[shared]).await;
    scene.apply(shared, spec).await;
    scene.operator().start();
    scene.ready(shared).await;
    scene.edit_spec(shared, json!({"deletionPolicy": "Orphan"})).await;
    scene.remove(&[shared]).await;
    assert_eq!(aiven.journal().accepted_writes(), ["UpdateTags", "ReplaceTags"]);
    assert_eq!(aiven.leftovers(), [""; 0]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn an_integration_is_adopted_made_anew_when_it_vanishes_and_changed() {
    let (scene, aiven) = start(Settings::default()).await;
    let body = json!({"integration_type": "flink", "source_service": "events", "dest_service": "shared"});
    let made = call(&aiven, "POST", "/project/shop/integration", body);
    let theirs = text(&made["service_integration"]["service_integration_id"]);
    scene
        .apply(
            INTEGRATION,
            json!({"project": "shop", "sourceServiceName": "events", "destinationServiceName": "shared"}),
        )
        .await;
    scene.do_as_asked(INTEGRATION, "NameTaken", &[&theirs]).await;
    assert_eq!(scene.ready_id(INTEGRATION).await, theirs);
    call(&aiven, "DELETE", &format!("/project/shop/integration/{theirs}"), Value::Null);
    let ours = scene.ready_after(INTEGRATION, &theirs).await;
    scene.edit(INTEGRATION, json!({"userConfig": {"limits": {"rows": 5}}})).await;
    scene.ready(INTEGRATION).await;
    let read = call(&aiven, "GET", &format!("/project/shop/integration/{ours}"), Value::Null);
    assert_eq!(read["service_integration"]["user_config"], json!({"limits": {"rows": 5}}));
    scene.remove(&[INTEGRATION]).await;
    assert_eq!(
        aiven.journal().accepted_writes(),
        ["CreateIntegration", "UpdateIntegration", "DeleteIntegration"]
    );
}

#[tokio::test]
async fn what_aiven_refuses_is_shown_with_its_cause() {
    let (scene, _aiven) = start(Settings::default()).await;
    scene.apply(SERVICE, json!({"project": "nowhere", "plan": "business-4"})).await;
    scene.held(SERVICE, "NameNotFound", &["Project does not exist", "correct the project's name"]).await;
    scene.edit(SERVICE, json!({"project": "shop", "plan": "enormous"})).await;
    scene.held(SERVICE, "Rejected", &["enormous"]).await;
    scene.edit(SERVICE, json!({"plan": "business-4"})).await;
    scene
        .apply(
            INTEGRATION,
            json!({"sourceServiceName": "evnts", "destinationServiceNameRef": {"name": SERVICE.1}}),
        )
        .await;
    scene.held(INTEGRATION, "NameNotFound", &["sourceServiceName", "no service evnts"]).await;
    scene.edit(INTEGRATION, json!({"sourceServiceName": "events"})).await;
    scene.all_ready(&[SERVICE, INTEGRATION]).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_service_that_is_off_hides_its_application_and_both_go_all_the_same() {
    let (scene, aiven) = start(Settings::default()).await;
    scene.apply_samples(&[SERVICE]).await;
    scene.apply(APPLICATION, json!({"serviceNameRef": {"name": SERVICE.1}})).await;
    scene.ready(APPLICATION).await;
    call(&aiven, "PUT", PATH, json!({"powered": false}));
    scene.remove(&[SERVICE, APPLICATION]).await;
    assert_eq!(aiven.leftovers(), [""; 0]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_service_that_runs_only_a_jar_waits() {
    let (scene, aiven) = start(Settings::default()).await;
    scene
        .apply(SERVICE, json!({"project": "shop", "plan": "business-4", "userConfig": {"custom_code": true}}))
        .await;
    scene.ready(SERVICE).await;
    aiven.run_jar(SERVICE.1, "fraud");
    scene.delete(&[SERVICE]).await;
    scene.held(SERVICE, "InUse", &["the JAR application \"fraud\""]).await;
    assert_eq!(aiven.journal().accepted_writes(), ["CreateService"]);
    let jars = format!("{PATH}/flink/jar_application");
    let id = text(&call(&aiven, "GET", &jars, Value::Null)["applications"][0]["id"]);
    call(&aiven, "DELETE", &format!("{jars}/{id}"), Value::Null);
    scene.gone(&[SERVICE]).await;
    assert_eq!(aiven.leftovers(), [""; 0]);
}
