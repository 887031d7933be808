//! The report: a WorkSpace recreated before the old one is gone. `tests/sim/tests/aws.rs` has the naive way.

use std::time::Duration;

use super::*;
use crate::simulated_clouds::crashes::{Crash, under_every_crash};

under_every_crash!(whole_life);

async fn whole_life(crash: Crash) {
    let (scene, aws) =
        start(Settings { terminated_for: Duration::from_secs(4), ..Settings::default() }).await;
    let story = async {
        scene.apply_samples(&STACK).await;
        scene.all_ready(&STACK).await;
        let first = scene.ready_id(DESKTOP).await;
        scene.edit(DESKTOP, json!({"bundleId": LINUX_BUNDLE, "bundleChange": "Replace"})).await;
        scene.do_as_asked(DESKTOP, "ApprovalRequired", &["Replace", "the user's files"]).await;
        let second = scene.ready_after(DESKTOP, &first).await;
        assert_eq!(read(&aws, &second)["BundleId"], LINUX_BUNDLE);
        scene.assert_quiet(&STACK).await;
        scene.remove(&STACK).await;
    };
    crash.throughout(&scene, story).await;

    let mut writes = aws.journal().accepted_writes();
    // The WorkSpace need not wait for the directory's groups.
    writes[2..4].sort();
    let made = ["CreateIpGroup", "RegisterWorkspaceDirectory", "AssociateIpGroups", "CreateWorkspaces"];
    let deleted = ["TerminateWorkspaces", "DeregisterWorkspaceDirectory", "DeleteIpGroup"];
    assert_eq!(writes, [&made[..], &["TerminateWorkspaces", "CreateWorkspaces"], &deleted].concat());
    assert_eq!((errors_with(&aws, "ResourceExists"), aws.leftovers()), (0, Vec::new()));
}

under_every_crash!(
    #[ignore = "left to `make test-all`"]
    migration
);

async fn migration(crash: Crash) {
    let (scene, aws) =
        start(Settings { tags_follow_migration: crash == Crash::AfterEachWrite, ..Settings::default() })
            .await;
    let story = async {
        scene.apply(DESKTOP, desktop(json!({"tags": {"team": "data"}}))).await;
        let first = scene.ready_id(DESKTOP).await;
        scene.edit(DESKTOP, json!({"bundleId": OTHER_BUNDLE})).await;
        scene.do_as_asked(DESKTOP, "ApprovalRequired", &["Migrate", "its root volume"]).await;
        let second = scene.ready_after(DESKTOP, &first).await;
        assert_eq!(
            (&read(&aws, &second)["BundleId"], tags(&aws, &second)),
            (&json!(OTHER_BUNDLE), vec!["mark".into(), "team=data".into()])
        );
        scene.remove(&[DESKTOP]).await;
    };
    crash.throughout(&scene, story).await;
    let mut writes = aws.journal().accepted_writes();
    writes.retain(|it| it != "CreateTags");
    assert_eq!(writes, ["CreateWorkspaces", "MigrateWorkspace", "TerminateWorkspaces"]);
    assert_eq!(aws.leftovers(), [""; 0]);
}

#[tokio::test]
async fn a_new_object_for_the_same_user_waits_until_the_old_id_has_disappeared() {
    let (scene, aws) = start(Settings::default()).await;
    let successor = (DESKTOP.0, "successor");
    scene.apply(DESKTOP, desktop(json!({}))).await;
    let first = scene.ready_id(DESKTOP).await;
    aws.freeze(true);
    scene.delete(&[DESKTOP]).await;
    scene.apply(successor, desktop(json!({}))).await;
    scene.held(DESKTOP, "Deleting", &["TERMINATING"]).await;
    aws.hold_state(&first, Some("TERMINATED"));
    scene.held(successor, "CloudBusy", &[&first, "TERMINATED", "once that has disappeared"]).await;
    aws.hold_state(&first, None);
    aws.freeze(false);
    scene.ready_after(successor, &first).await;
    scene.gone(&[DESKTOP]).await;
    assert_eq!(
        aws.journal().accepted_writes(),
        ["CreateWorkspaces", "TerminateWorkspaces", "CreateWorkspaces"]
    );
    assert_eq!(errors_with(&aws, "ResourceExists"), 0);
}

#[tokio::test]
async fn a_user_who_is_still_blocked_after_that_is_a_wait() {
    let (scene, aws) = start(Settings { blocked_after_absence: Duration::MAX, ..Settings::default() }).await;
    scene.apply(DESKTOP, desktop(json!({}))).await;
    scene.ready(DESKTOP).await;
    scene.remove(&[DESKTOP]).await;
    scene.apply(DESKTOP, desktop(json!({}))).await;
    scene
        .held(DESKTOP, "Refused", &["A WorkSpace already exists for the specified user", "The next try"])
        .await;
    scene.remove(&[DESKTOP]).await;
    assert_eq!(aws.journal().accepted_writes(), ["CreateWorkspaces", "TerminateWorkspaces"]);
}
