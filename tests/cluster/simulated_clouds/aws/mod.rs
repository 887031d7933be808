mod access;
mod directory;
mod report;
mod workspace;

use serde_json::{Value, json};
use settle_sim::aws::*;

use crate::stage::{Named, Scene, merged, text};

const GROUP: Named = ("WorkspaceIPGroup", "office");
const REGISTRATION: Named = ("WorkspaceDirectory", "staff");
const DESKTOP: Named = ("Workspace", "jstewart");
const STACK: [Named; 3] = [GROUP, REGISTRATION, DESKTOP];

fn credentials_file(access_key: &str) -> String {
    format!(
        "\u{feff}[default]\r\naws_access_key_id = {access_key}\r\naws_secret_access_key = {SECRET_KEY}\r\n"
    )
}

pub async fn start(settings: Settings) -> (Scene, Simulator) {
    let aws = Simulator::start(settings).await.unwrap();
    let scene = Scene::new("aws", &aws.url()).await;
    scene.never_show(SECRET_KEY);
    scene.set_credentials(&credentials_file(ACCESS_KEY)).await;
    scene.configure(json!({"endpoint": scene.proxy.auth_url(), "region": REGION})).await;
    (scene, aws)
}

/// A WorkSpace in the directory that is registered already.
fn desktop(changes: Value) -> Value {
    merged(json!({"directoryId": DIRECTORY, "userName": "JStewart", "bundleId": BUNDLE}), changes)
}

#[tokio::test]
async fn the_samples_suit_argo_cd() {
    let (scene, aws) = start(Settings::default()).await;
    super::gitops::sync_replace_and_prune(&scene, &STACK).await;
    assert_eq!(aws.leftovers(), Vec::<String>::new());
}

#[track_caller]
fn call(aws: &Simulator, operation: &str, body: Value) -> Value {
    let (status, reply) = aws.call(operation, body);
    assert_eq!(status, 200, "{operation}: {reply}");
    reply
}

fn read(aws: &Simulator, id: &str) -> Value {
    call(aws, "DescribeWorkspaces", json!({"WorkspaceIds": [id]}))["Workspaces"][0].clone()
}

/// In order, without the owner mark's value.
fn tags(aws: &Simulator, id: &str) -> Vec<String> {
    let reply = call(aws, "DescribeTags", json!({"ResourceId": id}));
    let show = |tag: &Value| {
        if tag["Key"] == "settle-owner" {
            "mark".to_owned()
        } else {
            format!("{}={}", text(&tag["Key"]), text(&tag["Value"]))
        }
    };
    reply["TagList"].as_array().unwrap().iter().map(show).collect()
}

fn errors_with(aws: &Simulator, part: &str) -> usize {
    aws.journal()
        .errors()
        .iter()
        .filter(|it| it.error.as_ref().is_some_and(|error| error.contains(part)))
        .count()
}
