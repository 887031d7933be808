use serde_json::{Value, json};
use settle_sim::aws;

use super::{QUIET, count, scenario};
use crate::api::annotation;
use crate::checks::rig::*;

fn apply(rig: &Rig, user: &str, changes: Value) {
    let mut spec = json!({"directoryIdRef": {"name": "staff"}, "bundleId": aws::BUNDLE, "userName": user});
    merge(&mut spec, &changes);
    rig.apply("aws", "Workspace", user, spec);
}

#[test]
fn a_key_named_by_its_alias_replaces_nothing() {
    scenario(async |rig| {
        estate::apply_some(rig, &["office", "staff"]);
        apply(
            rig,
            "maria",
            json!({"rootVolumeEncryptionEnabled": true, "volumeEncryptionKey": "alias/workspaces"}),
        );
        rig.patch("maria", &json!({"spec": {"replacePolicy": "Auto"}}));
        rig.until_all_ready().await;
        let id = rig.id_of("maria");
        rig.assert_quiet(QUIET).await;
        let shown = rig.ask("aws", "DescribeWorkspaces", json!({})).await["Workspaces"][0].take();
        assert!(shown["VolumeEncryptionKey"].as_str().unwrap().starts_with("arn:"));
        assert_eq!(shown["WorkspaceId"].as_str(), id.as_deref());
    });
}

#[test]
fn a_foreign_tag_that_may_not_be_removed_blocks_no_change() {
    scenario(async |rig| {
        estate::apply_some(rig, &["office", "staff"]);
        apply(rig, "maria", json!({"tags": {"team": "data"}}));
        rig.until_all_ready().await;
        let tag = json!({"ResourceId": rig.id_of("maria"), "Tags": [{"Key": "company", "Value": "theirs"}]});
        rig.ask("aws", "CreateTags", tag).await;
        rig.world.clouds.aws.protect_tag("company");
        rig.edit("maria", json!({"workspaceProperties": {"runningMode": "AUTO_STOP"}}));
        rig.until_all_ready().await;
        rig.assert_quiet(QUIET).await;
        assert_eq!(count(rig, "ModifyWorkspaceProperties"), 1);
        assert!(rig.lock().evidence.calls.iter().all(|call| call.name != "DeleteTags"));
    });
}

#[test]
fn a_timeout_that_is_not_given_is_not_sent() {
    scenario(async |rig| {
        estate::apply_some(rig, &["office", "staff"]);
        apply(rig, "maria", json!({"workspaceProperties": {"runningMode": "ALWAYS_ON"}}));
        apply(rig, "li", json!({"workspaceProperties": {"runningMode": "AUTO_STOP"}}));
        rig.until_all_ready().await;
        rig.assert_quiet(QUIET).await;
        assert_eq!(count(rig, "CreateWorkspaces"), 2);
        assert!(rig.lock().evidence.calls.iter().all(|call| !call.body.to_string().contains("Timeout")));
    });
}

#[test]
fn a_proxys_404_for_sts_neither_renames_the_account_nor_calls_for_a_person() {
    scenario(async |rig| {
        let fail = |rig: &Rig, times: usize| {
            let mut failures =
                std::iter::repeat_n(Mishap::reply(404, "<html>no such upstream</html>"), times);
            rig.set_rule(move |call| (call.name == "GetCallerIdentity").then(|| failures.next())?);
        };
        fail(rig, 1);
        estate::apply_some(rig, &["office"]);
        rig.until_all_ready().await;
        rig.assert_quiet(QUIET).await;
        fail(rig, 2);
        rig.until_reason("office", "CloudUnavailable").await;
        rig.until_all_ready().await;
    });
}

#[test]
fn a_migrations_target_is_found_though_its_reply_is_lost_and_the_spec_names_another_user() {
    scenario(async |rig| {
        estate::apply_some(rig, &["office", "staff", "desktop"]);
        rig.until_all_ready().await;
        let source = rig.id_of("desktop");
        rig.set_rule(|call| call.writes.then_some(Mishap::LoseReply));
        rig.edit("desktop", json!({"bundleId": "wsb-1b2c3d4e5"}));
        rig.until_reason("desktop", "ApprovalRequired").await;
        let token = rig.get("desktop").unwrap()["status"]["approvalToken"].take();
        rig.allow_loss("desktop");
        rig.annotate("desktop", annotation::APPROVE, token.as_str().unwrap());
        rig.edit("desktop", json!({"userName": "li"}));
        rig.until_written("desktop: MigrateWorkspace").await;
        assert!(rig.until_reason("desktop", "ApprovalRequired").await.contains("userName is maria"));
        assert_ne!(rig.id_of("desktop"), source);
        rig.clear().await;
    });
}
