//! A deletion must settle too (G11): what is held, and, as much, what just goes.

use std::time::Duration;

use serde_json::{Value, json};
use settle::api::annotation;

use super::rig::*;

const SECOND: Duration = Duration::from_secs(1);

fn with_servers(count: usize, test: impl AsyncFnOnce(&mut Rig)) {
    simulate(0, Settings::paced(SECOND), async |rig| {
        estate::apply_fleet(rig, count);
        rig.until_all_ready().await;
        test(rig).await;
    });
}

async fn servers(rig: &Rig) -> usize {
    rig.world.clouds.inventory().await.iter().filter(|it| it.starts_with("server ")).count()
}

fn delete_all_by_accident(rig: &Rig) {
    rig.objects().iter().for_each(|object| rig.delete_by_accident(object));
}

fn held(rig: &Rig) -> Vec<Value> {
    rig.objects().into_iter().filter(|it| reason_of(it) == "MassDeletion").collect()
}

async fn assert_left(rig: &mut Rig, count: usize) {
    rig.until("each to go or be held", |rig| held(rig).len() == rig.objects().len()).await;
    assert_eq!((rig.objects().len(), servers(rig).await), (count, count));
}

#[test]
fn ten_just_go() {
    with_servers(10, async |rig| {
        rig.delete_all();
        rig.until_none_is_left().await;
        assert_eq!(servers(rig).await, 0);
    });
}

#[test]
fn eleven_are_held_whatever_the_time_and_go_once_approved() {
    with_servers(11, async |rig| {
        delete_all_by_accident(rig);
        rig.until_all_are("MassDeletion").await;
        let calls = rig.lock().evidence.calls.len();
        rig.assert_quiet(10).await;
        let is_read_by_id =
            |call: &Call| call.name.strip_prefix("GET /v2.1/servers/").is_some_and(|id| id != "detail");
        assert!(!rig.lock().evidence.calls[calls..].iter().any(is_read_by_id));
        rig.set_skew(jiff::SignedDuration::from_hours(24 * 400));
        rig.run_for(2 * POLL_INTERVAL).await;
        rig.set_skew(jiff::SignedDuration::ZERO);

        // Fewer than eleven are left after this, and stay held.
        rig.objects()[..2].iter().for_each(|object| rig.approve(object));
        rig.until("two to go", |rig| rig.objects().len() == 9).await;
        rig.kill();
        rig.run_for(2 * POLL_INTERVAL).await;
        assert_eq!((held(rig).len(), servers(rig).await), (9, 9));

        rig.objects().iter().for_each(|object| rig.approve(object));
        rig.until_none_is_left().await;
        assert_eq!(servers(rig).await, 0);
    });
}

#[test]
fn deletions_that_come_one_by_one_gather() {
    with_servers(11, async |rig| {
        for object in rig.objects() {
            rig.delete_by_accident(&object);
            rig.run_for(SECOND * 3 / 2).await;
        }
        rig.until_all_are("MassDeletion").await;
    });
}

#[test]
fn a_terminating_namespace_counts_all_that_it_holds_from_the_start() {
    with_servers(11, async |rig| {
        rig.begin_to_delete_namespace();
        rig.delete_by_accident(&rig.get("web-0").unwrap());
        rig.until_reason("web-0", "MassDeletion").await;
    });
}

#[test]
fn slow_stages_lose_ten_at_most_and_an_approval_starts_the_count_anew() {
    with_servers(14, async |rig| {
        for number in 0..12 {
            rig.delete(&format!("web-{number}"));
            rig.run_for(3 * SECOND).await;
        }
        rig.until("the ten to go", |rig| rig.objects().len() == 4 && held(rig).len() == 2).await;
        assert_eq!(servers(rig).await, 4);
        held(rig).iter().for_each(|object| rig.approve(object));
        rig.delete_all();
        rig.until_none_is_left().await;
    });
}

#[test]
fn steady_churn_is_never_held() {
    with_servers(30, async |rig| {
        for object in rig.objects() {
            rig.delete(name_of(&object));
            rig.run_for(7 * SECOND).await;
        }
        rig.until_none_is_left().await;
    });
}

#[test]
#[ignore = "left to `make test-all`"]
fn churn_with_no_pause_does_not_keep_a_deletion_gathering() {
    with_servers(45, async |rig| {
        rig.patch("openstack", &json!({"spec": {"maxDeletions": "Unlimited"}}));
        for number in 0..45 {
            rig.delete(&format!("web-{number}"));
            rig.run_for(SECOND).await;
        }
        assert!(rig.get("web-0").is_none());
        rig.until_none_is_left().await;
    });
}

#[test]
#[ignore = "left to `make test-all`"]
fn what_is_disposable_is_neither_counted_nor_held() {
    with_servers(23, async |rig| {
        (0..12).for_each(|number| rig.annotate(&format!("web-{number}"), annotation::DISPOSABLE, "true"));
        (0..11).chain([12]).for_each(|number| rig.delete(&format!("web-{number}")));
        rig.until("twelve to go", |rig| rig.objects().len() == 11).await;

        // The one that has just gone makes these eleven.
        (13..23).for_each(|number| rig.delete_by_accident(&rig.get(&format!("web-{number}")).unwrap()));
        rig.delete("web-11");
        assert_left(rig, 10).await;
    });
}

#[test]
fn a_config_sets_its_own_limit() {
    for (limit, count, goes) in [(json!(12), 12, true), (json!("Unlimited"), 12, true), (json!(0), 1, false)]
    {
        with_servers(count, async |rig| {
            rig.patch("openstack", &json!({"spec": {"maxDeletions": limit}}));
            rig.delete_all();
            assert_left(rig, if goes { 0 } else { count }).await;
        });
    }
}

#[test]
#[ignore = "left to `make test-all`"]
fn what_is_deleted_during_a_hold_is_held_too_and_another_account_goes_on() {
    with_servers(12, async |rig| {
        estate::apply_some(rig, &["dc"]);
        rig.until_all_ready().await;
        (0..11).for_each(|number| rig.delete_by_accident(&rig.get(&format!("web-{number}")).unwrap()));
        rig.run_for(10 * POLL_INTERVAL).await;
        rig.patch("web-11", &json!({"spec": {"deletionPolicy": "Orphan"}}));
        rig.delete_by_accident(&rig.get("web-11").unwrap());
        rig.delete("dc");
        rig.until_all_are("MassDeletion").await;
    });
}

#[test]
#[ignore = "left to `make test-all`"]
fn five_times_as_many_across_namespaces_are_held() {
    for (namespaces, left) in [(5, 0), (6, 54)] {
        with_servers(1, async |rig| {
            let models = ["openstack-credentials", "openstack", "web-0"].map(|name| rig.get(name).unwrap());
            rig.clear().await;
            for team in 0..namespaces {
                let servers = (0..9).map(|number| (&models[2], format!("web-{team}-{number}")));
                for (model, name) in models[..2].iter().map(|it| (it, name_of(it).to_owned())).chain(servers)
                {
                    let mut copy = model.clone();
                    copy["metadata"] = json!({"name": name, "namespace": format!("team-{team}")});
                    copy.as_object_mut().unwrap().remove("status");
                    rig.lock().store.create(copy).unwrap();
                }
            }
            rig.until_all_ready().await;
            rig.delete_all();
            assert_left(rig, left).await;
        });
    }
}

#[test]
fn deleting_the_crds_keeps_every_resource_and_password_and_all_is_found_again() {
    simulate(0, Settings::paced(SECOND), async |rig| {
        estate::apply(rig);
        rig.until_all_ready().await;
        let (objects, ids, password) =
            (rig.objects(), rig.ids(), rig.secret("clerk-user-password", "password"));
        objects.iter().for_each(|object| rig.delete_crd_of(object));
        rig.until_none_is_left().await;
        rig.apply_again(&objects);
        rig.until_all_ready().await;
        rig.assert_quiet(4).await;
        assert_eq!((rig.ids(), rig.secret("clerk-user-password", "password")), (ids, password));
        rig.clear().await;
        assert_eq!(rig.get("clerk-user-password"), None);
    });
}

#[test]
fn what_is_kept_while_its_parent_stays_is_found_again_and_its_data_then_needs_a_token() {
    simulate(0, Settings::paced(SECOND), async |rig| {
        estate::apply_some(rig, &["dc", "lan", "db", "clerk", "ledger"]);
        rig.until_all_ready().await;
        let (objects, ids) = (["clerk", "ledger"].map(|name| rig.get(name).unwrap()), rig.ids());
        for object in &objects {
            rig.delete_by_accident(object);
            rig.annotate(name_of(object), annotation::KEEP, "true");
        }
        rig.until("both to go", |rig| rig.objects().len() == 3).await;
        rig.apply_again(&objects);
        rig.until_all_ready().await;
        assert_eq!(rig.ids(), ids);
        rig.delete_by_accident(&rig.get("ledger").unwrap());
        assert!(rig.until_reason("ledger", "ApprovalRequired").await.contains("cannot tell who made it"));
        rig.clear().await;
    });
}

#[test]
fn a_watch_that_is_behind_hides_no_accident() {
    for seed in 0..4 {
        simulate(seed, Settings::paced(SECOND), async |rig| {
            estate::apply_some(rig, &["dc", "lan", "db", "k8s", "pool", "clerk", "ledger"]);
            rig.patch("ionos", &json!({"spec": {"maxDeletions": 3}}));
            rig.until_all_ready().await;
            rig.lock().faults.api_server_is_down = true;
            rig.lock().store.compact();
            rig.run_for(POLL_INTERVAL + SECOND * 17 * seed as u32).await;
            delete_all_by_accident(rig);
            rig.lock().faults.api_server_is_down = false;
            rig.until_all_are("MassDeletion").await;
        });
    }
}

#[test]
fn a_hold_ends_when_the_crd_goes_or_the_config_is_unlimited() {
    for is_unlimited in [false, true] {
        with_servers(11, async |rig| {
            delete_all_by_accident(rig);
            rig.until_all_are("MassDeletion").await;
            if is_unlimited {
                rig.delete_all();
                rig.patch("openstack", &json!({"spec": {"maxDeletions": "Unlimited"}}));
            } else {
                rig.delete_crd_of(&rig.objects()[0]);
            }
            rig.until_none_is_left().await;
            assert_eq!(servers(rig).await, if is_unlimited { 0 } else { 11 });
        });
    }
}

#[test]
fn deletions_that_have_long_been_waiting_hold_up_no_new_one() {
    with_servers(12, async |rig| {
        for number in 0..11 {
            rig.patch(&format!("web-{number}"), &json!({"spec": {"deletionPolicy": "Approve"}}));
            rig.delete(&format!("web-{number}"));
            rig.run_for(2 * POLL_INTERVAL).await;
        }
        rig.delete("web-11");
        rig.until_all_are("ApprovalRequired").await;
        assert_eq!(servers(rig).await, 11);
    });
}

#[test]
#[ignore = "left to `make test-all`"]
fn what_a_higher_limit_lets_go_holds_up_no_other_config() {
    with_servers(13, async |rig| {
        rig.create("openstack", "ProviderConfig", "usual", rig.get("openstack").unwrap()["spec"].take());
        rig.patch("web-12", &json!({"spec": {"providerConfigRef": {"name": "usual"}}}));
        rig.patch("openstack", &json!({"spec": {"maxDeletions": 100}}));
        rig.until_all_ready().await;
        rig.delete_all();
        assert_left(rig, 0).await;
    });
}
