//! Objects that come back: into the same cluster, into a drill's beside it, or into the one that takes its place (G9).

use std::time::Duration;

use serde_json::{Value, json};

use super::rig::*;

fn with_a_backup(test: impl AsyncFnOnce(&mut Rig, Vec<Value>)) {
    simulate(0, Settings::paced(Duration::from_secs(2)), async |rig| {
        estate::apply(rig);
        rig.until_all_ready().await;
        let backup = rig.objects();
        rig.run_for(POLL_INTERVAL).await;
        test(rig, backup).await;
    });
}

/// As format 1 stored them.
fn without_holders(mut objects: Vec<Value>) -> Vec<Value> {
    let unsigned = json!({"status": {"binding": {"holder": null, "endpoint": null}, "passwordSecret": null}});
    objects.iter_mut().for_each(|object| merge(object, &unsigned));
    objects
}

/// `kinds::` has the rest of a drill, for every kind.
#[test]
#[ignore = "left to `make test-all`"]
fn a_drill_writes_nothing_with_an_old_backup_or_if_it_is_deleted_at_once() {
    let ways: [fn(&Rig, Vec<Value>); 3] = [
        |rig, backup| rig.restore_with_status(&backup),
        |rig, backup| rig.restore_with_status(&without_holders(backup)),
        |rig, backup| rig.apply_again(&backup),
    ];
    for (restore, looks_first) in ways.into_iter().map(|way| (way, false)).chain([(ways[1], true)]) {
        with_a_backup(async |rig, backup| {
            let inventory = rig.world.clouds.inventory().await;
            rig.move_to_cluster("drill", &[]);
            restore(rig, backup);
            if looks_first {
                estate::edit_all(rig);
                rig.run_for(3 * POLL_INTERVAL).await;
                for object in rig.objects() {
                    assert!(
                        ["OwnedByAnotherCluster", "ReferenceNotReady"].contains(&reason_of(&object)),
                        "{object}"
                    );
                }
            }
            rig.objects().iter().for_each(|object| rig.delete_by_accident(object));
            rig.until_none_is_left().await;
            assert_eq!(rig.world.clouds.inventory().await, inventory);
        });
    }
}

#[test]
#[ignore = "left to `make test-all`"]
fn a_drill_does_not_make_anew_what_the_first_cluster_has_since_deleted() {
    with_a_backup(async |rig, backup| {
        rig.clear().await;
        rig.move_to_cluster("drill", &[]);
        rig.restore_with_status(&backup);
        rig.until_all_are("OwnedByAnotherCluster").await;
        rig.assert_quiet(4).await;
    });
}

#[test]
#[ignore = "left to `make test-all`"]
fn a_cluster_that_takes_over_needs_no_hand_work() {
    for has_status in [true, false] {
        with_a_backup(async |rig, backup| {
            let (ids, inventory) = (rig.ids(), rig.world.clouds.inventory().await);
            rig.move_to_cluster("next", &["here"]);
            if has_status {
                rig.restore_with_status(&backup)
            } else {
                rig.apply_again(&backup)
            }
            rig.allow_writes();
            rig.run_for(POLL_INTERVAL).await;
            rig.until_all_ready().await;
            rig.run_as("next", &[]);
            rig.run_for(POLL_INTERVAL).await;
            rig.until_all_ready().await;
            assert_eq!((rig.ids(), rig.world.clouds.inventory().await), (ids, inventory));
            rig.clear().await;
        });
    }
}

#[test]
fn an_old_backup_with_status_carries_on_in_its_own_cluster() {
    with_a_backup(async |rig, backup| {
        let ids = rig.ids();
        rig.move_to_cluster("here", &[]);
        rig.restore_with_status(&without_holders(backup));
        rig.run_for(POLL_INTERVAL).await;
        rig.until_all_ready().await;
        assert_eq!(rig.ids(), ids);
        rig.clear().await;
    });
}

#[test]
fn two_objects_that_ask_for_one_lan_never_both_keep_it() {
    for is_restored in [false, true] {
        simulate(0, Settings::paced(Duration::from_secs(2)), async |rig| {
            estate::apply_some(rig, if is_restored { &["dc", "lan"] } else { &["dc"] });
            rig.until_all_ready().await;
            let datacenter = rig.get("dc").unwrap();
            rig.move_to_cluster("here", &[]);
            rig.apply_again(&[datacenter]);
            rig.lock().faults.watch_lag = Duration::from_secs(10);
            ["a", "b"].into_iter().for_each(|name| estate::entry_of("lan").apply(rig, name));
            rig.run_for(5 * POLL_INTERVAL).await;
            let (ready, stalled): (Vec<_>, Vec<_>) =
                ["a", "b"].into_iter().partition(|it| is_ready(&rig.get(it).unwrap()));
            assert_eq!((ready.len(), stalled.len()), (1, 1));
            rig.delete_by_accident(&rig.get(stalled[0]).unwrap());
            rig.until("the loser to go", |rig| rig.get(stalled[0]).is_none()).await;
            rig.clear().await;
        });
    }
}
