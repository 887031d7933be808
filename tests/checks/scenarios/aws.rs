use std::time::Duration;

use serde_json::{Value, json};
use settle::api::annotation;
use settle_sim::aws;

use super::changes::*;
use super::{QUIET, count, scenario, usual};
use crate::rig::*;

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
            let mut failures = std::iter::repeat_n(Fault::reply(404, "<html>no such upstream</html>"), times);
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
        rig.set_rule(|call| call.writes.then_some(Fault::LoseReply));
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

async fn run_stack(rig: &mut Rig) {
    estate::apply_some(rig, &["office", "staff", "desktop"]);
    rig.until_all_ready().await;
}

#[test]
fn a_workspace_goes_only_once_that_of_its_new_user_runs() {
    for fault in [None, Some(Fault::LoseReply), Some(Fault::CrashAfter)] {
        scenario(async |rig| {
            run_stack(rig).await;
            apply(rig, "jstewart", json!({}));
            rig.until_all_ready().await;
            assert_not_begun(rig, "desktop", json!({"userName": "jstewart"}), "that user has WorkSpace")
                .await;
            let before = rig.writes().len();
            rig.edit("desktop", json!({"userName": "mistyped"}));
            assert!(rig.until_reason("desktop", "NameNotFound").await.contains("ResourceNotFound.User"));

            rig.set_rule(move |call| fault.clone().filter(|_| call.name == "CreateWorkspaces"));
            rig.allow_loss("desktop");
            rig.edit("desktop", json!({"userName": "li"}));
            rig.until_all_ready().await;
            let mut writes = rig.writes().split_off(before);
            // A refusal comes inside a 200.
            writes.dedup();
            assert_eq!(writes, ["desktop: CreateWorkspaces", "desktop: TerminateWorkspaces"]);
            let shown =
                rig.ask("aws", "DescribeWorkspaces", json!({"WorkspaceIds": [rig.id_of("desktop")]})).await;
            assert_eq!(shown["Workspaces"][0]["UserName"], "li");
            rig.clear().await;
        });
    }
}

#[test]
fn a_workspace_outlives_a_new_users_that_fails() {
    scenario(async |rig| {
        run_stack(rig).await;
        let old = rig.id_of("desktop");
        rig.world.clouds.aws.fail_next_launch("DomainJoin.Failed", "It could not join the domain.");
        rig.patch("desktop", &json!({"spec": {"replacePolicy": "Auto", "forProvider": {"userName": "li"}}}));
        rig.until_reason("desktop", "ResourceFailed").await;
        assert_held(rig, "desktop", "could not join the domain").await;
        let shown = rig.ask("aws", "DescribeWorkspaces", json!({"WorkspaceIds": [old]})).await;
        assert_eq!(shown["Workspaces"][0]["State"], "AVAILABLE");
        rig.clear().await;
    });
}

#[test]
fn a_replacement_that_aws_would_refuse_terminates_nothing() {
    scenario(async |rig| {
        run_stack(rig).await;
        let with = |bundle, properties| json!({"bundleChange": "Replace", "bundleId": bundle, "workspaceProperties": properties});
        for (edit, words) in [
            (
                with(aws::GRAPHICS_BUNDLE, json!({"computeTypeName": "STANDARD"})),
                "only with a graphics bundle",
            ),
            (with(aws::GRAPHICS_BUNDLE, json!({"userVolumeSizeGib": 50})), "two volumes of 100 or more"),
            (with(aws::LINUX_BUNDLE, json!({"rootVolumeSizeGib": 175})), "set both sizes"),
            (
                json!({"rootVolumeEncryptionEnabled": true, "volumeEncryptionKey": "workspaces"}),
                "no KMS key's",
            ),
        ] {
            assert_not_begun(rig, "desktop", edit, words).await;
        }
    });
}

#[test]
fn no_registration_is_left_open_to_every_address() {
    scenario(async |rig| {
        let directory = json!({"directoryId": aws::SPARE_DIRECTORY, "ipGroupIds": ["wsipg-mistyped"]});
        rig.apply("aws", "WorkspaceDirectory", "staff", directory);
        assert_held(rig, "staff", "no IP group has the id wsipg-mistyped").await;
        let theirs = rig.ask("aws", "CreateIpGroup", json!({"GroupName": "theirs"})).await["GroupId"].take();
        rig.edit("staff", json!({"ipGroupIds": [theirs]}));
        rig.until_all_ready().await;
        let edit = json!({"tenancy": "DEDICATED", "ipGroupIds": null});
        assert_not_begun(rig, "staff", edit, "would be open to every address").await;
    });
}

#[test]
#[ignore = "left to `make test-all`"]
fn a_migration_that_fails_leaves_the_desktop_and_says_so() {
    for fault in [None, Some(Fault::LoseReply), Some(Fault::CrashAfter)] {
        let mut settings = usual();
        settings.aws.step = Duration::from_secs(120);
        simulate(0, settings, async |rig| {
            run_stack(rig).await;
            let (source, before) = (rig.id_of("desktop").unwrap(), rig.writes().len());
            rig.set_rule(move |call| fault.clone().filter(|_| call.name == "MigrateWorkspace"));
            rig.world.clouds.aws.fail_next_launch("DomainJoin.Failed", "It could not join the domain.");
            rig.allow_loss("desktop");
            let spec = json!({"replacePolicy": "Auto", "forProvider": {"bundleId": aws::OTHER_BUNDLE}});
            rig.patch("desktop", &json!({"spec": spec}));
            rig.until_reason("desktop", "ApprovalRequired").await;

            let object = rig.get("desktop").unwrap();
            let last = object["status"]["history"].as_array().unwrap().last().unwrap();
            let words = format!("AWS gave the migration up, and kept WorkSpace {source} as it was");
            assert_eq!((&last["outcome"], &last["message"]), (&json!("Failed"), &json!(words)));
            assert!(rig.lock().evidence.shown.iter().all(|it| !it.contains("has gone")));
            assert_eq!(rig.id_of("desktop").unwrap(), source);
            let shown = rig.ask("aws", "DescribeWorkspaces", json!({})).await["Workspaces"].take();
            assert_eq!((&shown[0]["State"], &shown[1]), (&json!("AVAILABLE"), &Value::Null));

            rig.approve(&object);
            rig.until_all_ready().await;
            rig.until("the source to go", |rig| {
                rig.world.clouds.aws.leftovers().iter().all(|it| !it.contains(&source))
            })
            .await;
            estate::assert_clouds_match(rig).await;
            assert_eq!(rig.writes()[before..], ["desktop: MigrateWorkspace"; 2]);
            rig.clear().await;
        });
    }
}

#[test]
fn a_workspace_that_nobody_can_use_is_not_ready_and_waits_for_no_cool_down() {
    scenario(async |rig| {
        run_stack(rig).await;
        let id = rig.id_of("desktop").unwrap();
        rig.world.clouds.aws.hold_state(&id, Some("STOPPED"));
        assert!(rig.until_reason("desktop", "Unhealthy").await.contains("start it in AWS"));

        rig.world.clouds.aws.hold_state(&id, Some("UNHEALTHY"));
        rig.edit("desktop", json!({"workspaceProperties": {"computeTypeName": "POWER"}}));
        assert!(rig.until_reason("desktop", "NotPossible").await.contains("reboot it in AWS"));
        rig.world.clouds.aws.hold_state(&id, None);
        rig.until_all_ready().await;
        assert_eq!(count(rig, "ModifyWorkspaceProperties"), 1);
    });
}

#[test]
fn a_group_that_guards_a_directory_is_renamed_by_steps_that_never_open_it() {
    scenario(async |rig| {
        estate::apply_some(rig, &["office", "staff"]);
        rig.until_all_ready().await;
        rig.edit("office", json!({"name": "branch"}));
        assert!(rig.until_reason("office", "NotPossible").await.contains("make a second WorkspaceIPGroup"));
        rig.apply("aws", "WorkspaceIPGroup", "branch", json!({}));
        rig.edit("staff", json!({"ipGroupIdsRefs": [{"name": "branch"}]}));
        rig.delete("office");
        rig.until("the old group to go", |rig| rig.get("office").is_none()).await;
        rig.until_all_ready().await;
        assert!(!rig.world.clouds.aws.was_ever_open_after_a_group(aws::SPARE_DIRECTORY));
    });
}
