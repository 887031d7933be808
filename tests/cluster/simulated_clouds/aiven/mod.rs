mod deployment;
mod report;
mod service;

use serde_json::{Value, json};
use settle_sim::aiven::{Settings, Simulator, TOKEN};

use crate::stage::{Named, Scene, text};

const SERVICE: Named = ("FlinkService", "jobs");
const INTEGRATION: Named = ("ServiceIntegration", "events");
const APPLICATION: Named = ("FlinkApplication", "big-orders");
const JOB: Named = ("FlinkApplicationDeployment", "big-orders");
const STACK: [Named; 4] = [SERVICE, INTEGRATION, APPLICATION, JOB];

/// The applications of the seeded service, which settle does not own.
const APPLICATIONS: &str = "/project/shop/service/shared/flink/application";

pub async fn start(settings: Settings) -> (Scene, Simulator) {
    let aiven = Simulator::start(settings).await.unwrap();
    let scene = Scene::new("aiven", aiven.url()).await;
    scene.never_show(TOKEN);
    scene.set_credentials(&format!("{TOKEN}\n")).await;
    scene.configure(json!({"endpoint": scene.proxy.auth_url()})).await;
    (scene, aiven)
}

#[tokio::test]
async fn the_samples_suit_argo_cd() {
    let (scene, aiven) = start(Settings::default()).await;
    super::gitops::sync_replace_and_prune(&scene, &STACK).await;
    assert_eq!(aiven.leftovers(), Vec::<String>::new());
}

#[track_caller]
fn call(aiven: &Simulator, method: &str, path: &str, body: Value) -> Value {
    let (status, reply) = aiven.call(method, path, body);
    assert_eq!(status, 200, "{method} {path}: {reply}");
    reply
}

fn statement(limit: u32) -> String {
    format!("INSERT INTO big\nSELECT * FROM orders WHERE total > {limit};\n")
}

const SOURCE: &str = "CREATE TABLE orders (total INT) WITH ('connector' = 'datagen')";
const SINK: &str = "CREATE TABLE big (total INT) WITH ('connector' = 'blackhole')";

/// An application on the seeded service, and a deployment that follows it.
async fn apply_job(scene: &Scene, deployment: Value) {
    let sql = json!({
        "project": "shop",
        "serviceName": "shared",
        "statement": statement(1),
        "sources": [{"createTable": SOURCE}],
        "sinks": [{"createTable": SINK}],
    });
    scene.apply(APPLICATION, sql).await;
    scene
        .apply(JOB, crate::stage::merged(json!({"applicationIdRef": {"name": APPLICATION.1}}), deployment))
        .await;
}

/// Returns the ids of an application that settle did not make, and of its version.
fn hand_made_application(aiven: &Simulator, name: &str) -> (String, String) {
    let id = text(&call(aiven, "POST", APPLICATIONS, json!({"name": name}))["id"]);
    let version = hand_made_version(aiven, &id, 1);
    (id, version)
}

fn hand_made_version(aiven: &Simulator, application: &str, limit: u32) -> String {
    let sql = json!({"statement": statement(limit), "sources": [{"create_table": SOURCE}], "sinks": [{"create_table": SINK}]});
    text(&call(aiven, "POST", &format!("{APPLICATIONS}/{application}/version"), sql)["id"])
}

/// The bodies of the deployments that Aiven took.
fn starts(aiven: &Simulator) -> Vec<Value> {
    let all = aiven.journal().all().into_iter();
    all.filter(|it| it.operation == "CreateDeployment" && it.error.is_none()).map(|it| it.request).collect()
}
