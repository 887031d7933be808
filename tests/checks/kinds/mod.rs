//! One suite for every kind in the catalog, from its sample in `tests/fixtures/kinds/`. `SETTLE_KIND=Network` runs one alone.

mod stage;

use std::collections::BTreeSet;
use std::time::Duration;

use settle::catalog;
use settle_suite::{Life, Recognition, Sample, merged, scenario};

use crate::rig::*;
use stage::OnRig;
pub use stage::live;

pub fn for_each_kind<T: Send>(test: impl Fn(&Sample) -> T + Sync) -> Vec<T> {
    let threads = std::thread::available_parallelism().unwrap().get();
    settle_suite::for_each_kind(&catalog::managed_kinds(), |_| true, threads, test)
}

#[test]
fn each_has_a_sample_with_every_field() {
    let gaps = for_each_kind(|sample| {
        let schema = catalog::spec_schema(&format!("{}.settle.dev", sample.cloud), &sample.kind).unwrap();
        sample.gaps(&schema["properties"]["forProvider"])
    });
    assert!(gaps.concat().is_empty(), "the samples have gaps:\n{}", gaps.concat().join("\n"));
}

#[test]
fn each_is_made_once_made_anew_and_deleted_in_any_order() {
    for_each_kind(|sample| {
        live(sample, async |life| {
            // Aiven denies a new service for a moment, and would refuse the call whose reply is to be lost.
            life.stage.rig.run_for(POLL_INTERVAL / 2).await;
            life.create_minimal_with_a_lost_reply().await;
            life.vanish().await;
            life.delete().await;
            delete_in_any_order_during_the_create(life).await;
        });
    });
}

#[test]
fn each_is_edited_corrected_orphaned_and_adopted() {
    for_each_kind(|sample| {
        live(sample, async |life| {
            life.create_full().await;
            life.try_held_edits().await;
            life.close_budget().await;
            life.edit_each_field(0).await;
            life.drift().await;
            life.rest().await;
            assert_is_left_alone(life).await;
            life.orphan().await;
            life.adopt_under_another_name().await;
            life.delete().await;
        });
    });
}

#[test]
#[ignore = "left to `make test-all`"]
fn each_gets_through_the_loss_of_every_reply() {
    for_each_kind(|sample| {
        live(sample, async |life| {
            // A call that is sent again gets its answer, since only that can prove that a password was set.
            let mut sent = BTreeSet::new();
            life.stage.rig.set_rule(move |call| {
                (call.writes && sent.insert(format!("{} {}", call.name, call.body)))
                    .then_some(Fault::LoseReply)
            });
            life.create_full().await;
            life.edit_each_field(0).await;
            life.delete().await;
        });
    });
}

#[test]
#[ignore = "left to `make test-all`"]
fn each_is_restored_and_a_second_cluster_never_writes() {
    for_each_kind(|sample| {
        live(sample, async |life| {
            life.create_full().await;
            let original = life.backup(true).await;
            for (has_status, backup) in [(true, original.clone()), (false, life.backup(false).await)] {
                scenario(format!("a second cluster, {} status", if has_status { "with" } else { "without" }));
                let writes = life.stage.rig.writes();
                life.stage.rig.restore_into("drill", &backup);
                life.stage.rig.run_for(POLL_INTERVAL).await;
                let expected: &[&str] = match (has_status, sample.recognised_by) {
                    (true, _) => &["OwnedByAnotherCluster"],
                    (_, Recognition::Likeness) => &["Settled"],
                    (_, Recognition::Nothing) => &["NameTaken"],
                    _ => &["OwnedByAnotherCluster", "ReferenceNotReady"],
                };
                let copy = life.stage.rig.get(life.object.1).unwrap();
                assert!(expected.contains(&reason_of(&copy)), "{}", condition(&copy, "Ready"));
                // With nothing to know it by, an edit of its name would ask for another resource.
                if expected != ["NameTaken"] {
                    life.set_spec(&merged(sample.full.spec.clone(), sample.edits[0].spec.clone())).await;
                    life.stage.rig.run_for(POLL_INTERVAL).await;
                }
                backup.iter().for_each(|object| life.stage.rig.delete_by_accident(object));
                life.stage.rig.until_none_is_left().await;
                life.assert_shows().await;
                assert_eq!(life.stage.rig.writes(), writes);
            }
            life.stage.rig.restore_into("here", &original);

            for writes in [life.restore_with_status().await, life.restore_without_status().await] {
                let own = writes.iter().filter(|write| write.starts_with("subject: "));
                assert!(own.count() <= usize::from(sample.has_password), "{writes:?}");
            }
            life.delete().await;
            // A parent that was recognised by its child alone goes only with approval.
            life.stage.rig.clear().await;
        });
    });
}

#[test]
#[ignore = "left to `make test-all`"]
fn each_outlives_the_deletion_of_its_parents() {
    for_each_kind(|sample| {
        live(sample, async |life| {
            life.create_full().await;
            scenario("deletion of its parents first");
            life.needs().iter().for_each(|(_, name)| life.stage.rig.delete(name));
            life.stage.rig.run_for(2 * POLL_INTERVAL).await;
            life.assert_shows().await;
        });
    });
}

async fn delete_in_any_order_during_the_create(life: &mut Life<'_, OnRig<'_>>) {
    let (sample, mut order) = (life.sample, life.objects());
    let mut chance = fastrand::Rng::with_seed(sample.kind.bytes().map(u64::from).sum());
    chance.shuffle(&mut order);
    scenario(format!("deletion in the order {order:?}, once its create has left"));
    let spec = life.filled(&sample.full.spec);
    let rig = &mut *life.stage.rig;
    let writes = rig.writes().len();
    rig.apply(&sample.cloud, &sample.kind, life.object.1, spec);
    rig.until("its create", |rig| rig.writes().len() > writes).await;
    for (_, name) in order {
        rig.delete(name);
        rig.run_for(Duration::from_secs(chance.u64(..10))).await;
    }
}

async fn assert_is_left_alone(life: &mut Life<'_, OnRig<'_>>) {
    scenario("no reconcile at rest");
    let rig = &mut *life.stage.rig;
    rig.run_for(POLL_INTERVAL).await;
    rig.lock().reconciles.clear();
    rig.run_for(2 * POLL_INTERVAL).await;
    let is_reconciled = rig.lock().reconciles.contains_key(life.object.1);
    assert_eq!(is_reconciled, life.sample.read_at_each_poll, "readAtEachPoll is wrong");
}
