//! WorkspaceDirectory and WorkspaceIPGroup.

use super::*;
use crate::stage::eventually;

fn groups_of(aws: &Simulator, directory: &str) -> Value {
    call(aws, "DescribeWorkspaceDirectories", json!({"DirectoryIds": [directory]}))["Directories"][0]["ipGroupIds"].clone()
}

#[tokio::test]
async fn swapping_groups_never_opens_the_directory_and_rules_are_exact() {
    let (scene, aws) = start(Settings::default()).await;
    let home = (GROUP.0, "home");
    scene.apply_samples(&[GROUP, REGISTRATION]).await;
    scene.apply(home, json!({"rules": [{"source": "198.51.100.7"}, {"source": "192.0.2.0/24"}]})).await;
    scene.all_ready(&[GROUP, REGISTRATION]).await;
    let id = scene.ready_id(home).await;
    scene.delete(&[GROUP]).await;
    scene.held(GROUP, "InUse", &["WorkspaceDirectory", REGISTRATION.1]).await;
    scene.edit(REGISTRATION, json!({"ipGroupIdsRefs": [{"name": "home"}], "tags": {"team": "it"}})).await;
    scene.ready(REGISTRATION).await;
    scene.gone(&[GROUP]).await;
    assert_eq!(
        (groups_of(&aws, SPARE_DIRECTORY), tags(&aws, SPARE_DIRECTORY)),
        (json!([id]), vec!["mark".into(), "team=it".into()])
    );
    assert!(!aws.was_ever_open_after_a_group(SPARE_DIRECTORY));
    scene.assert_quiet(&[home, REGISTRATION]).await;

    call(&aws, "AuthorizeIpRules", json!({"GroupId": id, "UserRules": [{"ipRule": "0.0.0.0/1"}]}));
    let rules = || {
        call(&aws, "DescribeIpGroups", json!({"GroupIds": [id]}))["Result"][0]["userRules"]
            .as_array()
            .unwrap()
            .len()
    };
    eventually("the drift to be undone", async || (rules() == 2).then_some(())).await;
    scene.remove(&[home, REGISTRATION]).await;
    assert_eq!(aws.leftovers(), [""; 0]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn adopted_ones_wait_for_what_someone_else_has_put_in_the_way() {
    let (scene, aws) = start(Settings::default()).await;
    let group = text(&call(&aws, "CreateIpGroup", json!({"GroupName": GROUP.1}))["GroupId"]);
    call(&aws, "AssociateIpGroups", json!({"DirectoryId": DIRECTORY, "GroupIds": [group]}));
    let request = json!({"Workspaces": [{"DirectoryId": DIRECTORY, "UserName": "li", "BundleId": BUNDLE}]});
    let theirs = text(&call(&aws, "CreateWorkspaces", request)["PendingRequests"][0]["WorkspaceId"]);
    scene.apply(GROUP, json!({})).await;
    scene.apply(REGISTRATION, json!({"directoryId": DIRECTORY})).await;
    for object in [GROUP, REGISTRATION] {
        scene.do_as_asked(object, "NameTaken", &[]).await;
        scene.ready(object).await;
    }
    scene.delete(&[GROUP, REGISTRATION]).await;
    scene.held(GROUP, "InUse", &[DIRECTORY]).await;
    scene.held(REGISTRATION, "InUse", &[&theirs, "li"]).await;
    call(&aws, "TerminateWorkspaces", json!({"TerminateWorkspaceRequests": [{"WorkspaceId": theirs}]}));
    scene.gone(&[GROUP, REGISTRATION]).await;
    assert_eq!(
        aws.journal().accepted_writes(),
        ["CreateTags", "CreateTags", "DeregisterWorkspaceDirectory", "DeleteIpGroup"]
    );
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn an_object_at_another_endpoint_hides_nothing_from_an_import() {
    let ((one, _aws), (other, _its_namesake)) =
        (start(Settings::default()).await, start(Settings::default()).await);
    let spec = json!({"managementPolicies": ["Observe"], "forProvider": {"directoryId": DIRECTORY}});
    one.adopt(REGISTRATION, DIRECTORY, spec).await;
    one.ready(REGISTRATION).await;
    let has_it = |all: Vec<Value>| all.iter().any(|it| it["spec"]["forProvider"]["directoryId"] == DIRECTORY);
    assert!(has_it(other.cluster.import("aws").await));
    assert!(!has_it(one.cluster.import("aws").await));
}
