//! Disruptive steps on servers behind a balancer, judged by a client's requests (G14).

use std::time::Duration;

use serde_json::{Value, json};
use settle::api::annotation::{PAUSED, REBOOT, RETRY};

use super::{QUIET, count, usual};
use crate::rig::service::{self, BAD_FLAVOR, Client, WEIGHT, assert_at_rest, member, server};
use crate::rig::*;

fn with_service(size: usize, readiness: Value, test: impl AsyncFnOnce(&mut Rig, Client)) {
    with_seed(0, size, readiness, test);
}

fn with_seed(seed: u64, size: usize, readiness: Value, test: impl AsyncFnOnce(&mut Rig, Client)) {
    simulate(seed, usual(), async |rig| {
        for (kind, name, spec) in service::objects(size, &readiness) {
            rig.apply("openstack", kind, &name, spec);
        }
        rig.until_all_ready().await;
        rig.run_for(POLL_INTERVAL).await;
        assert!(service::is_served(rig));
        let client = Client::start(rig);
        test(rig, client).await;
    });
}

fn checked() -> Value {
    json!({"consoleContains": "the guest is up", "minReady": "20s", "timeout": "3m"})
}

fn edit_all(rig: &Rig, for_provider: Value) {
    let servers = rig.objects().into_iter().filter(|it| it["kind"] == "Instance");
    servers.for_each(|it| rig.edit(name_of(&it), for_provider.clone()));
}

fn has_shown(rig: &Rig, text: &str) -> bool {
    rig.lock().evidence.shown.iter().any(|it| it.contains(text))
}

fn writes_since(rig: &Rig, earlier: usize) -> Vec<String> {
    rig.writes().split_off(earlier)
}

#[test]
fn a_resize_is_confirmed_only_once_the_guest_is_well_and_traffic_returns_after_that() {
    with_service(2, checked(), async |rig, client| {
        let before = rig.writes().len();
        rig.edit("web-0", json!({"flavorName": "medium"}));
        assert!(rig.until_reason("web-0", "Draining").await.contains("PoolMember shop/member-0"));
        rig.until("the console to be awaited", |rig| has_shown(rig, "on the console, until")).await;
        assert_eq!(server(rig, "web-0").await["status"], "VERIFY_RESIZE");
        assert_eq!(member(rig, "member-0").await["weight"], 0);
        rig.until_all_ready().await;
        assert_eq!(
            writes_since(rig, before),
            ["member-0: PUT", "web-0: resize", "web-0: confirmResize", "member-0: PUT"]
        );
        assert!(!has_shown(rig, "Drift") && client.failures() == 0);
        assert_at_rest(rig, 2).await;
        rig.assert_quiet(QUIET).await;
    });
}

#[test]
fn no_request_fails_through_a_resize_and_a_rebuild_wherever_the_operator_dies() {
    with_service(3, checked(), async |rig, client| {
        let next = json!({"name": "next", "disk_format": "raw", "container_format": "bare"});
        let image = rig.ask("openstack", "POST image /v2/images", next).await["id"].take();
        rig.ask("openstack", &format!("PUT image /v2/images/{}/file", image.as_str().unwrap()), Value::Null)
            .await;
        rig.create_budget("budget", json!({"maxConcurrent": 1}));
        for (edit, write) in
            [(json!({"flavorName": "medium"}), ": resize"), (json!({"imageId": image}), ": rebuild")]
        {
            edit_all(rig, edit);
            for round in 0.. {
                assert!(round < 300, "{:#?}", rig.unready());
                rig.objects().iter().for_each(|it| rig.approve(it));
                // Nothing counts as well for longer than one process has seen it.
                rig.run_for(Duration::from_millis(
                    [900, 4300, 2100, 9000, 27_000][round % 5] + 130 * round as u64,
                ))
                .await;
                if rig.objects().iter().all(is_ready) {
                    break;
                }
                rig.kill();
            }
            assert_eq!((count(rig, write), client.failures()), (3, 0));
            assert_at_rest(rig, 3).await;
        }
    });
}

#[test]
#[ignore = "left to `make test-all`"]
fn no_request_fails_while_calls_are_lost_late_and_refused() {
    for seed in 0..3 {
        with_seed(seed, 3, checked(), async |rig, client| {
            rig.lock().faults.roughness = 0.3;
            edit_all(rig, json!({"flavorName": "medium"}));
            rig.run_for(6 * POLL_INTERVAL).await;
            rig.lock().faults.roughness = 0.0;
            rig.until("all to be Ready", |rig| {
                let given_up = rig.objects().into_iter().filter(|it| reason_of(it) == "TooManyFailures");
                given_up.for_each(|it| {
                    rig.annotate(name_of(&it), RETRY, &it["metadata"]["resourceVersion"].to_string())
                });
                rig.objects().iter().all(is_ready)
            })
            .await;
            assert_eq!(client.failures(), 0);
            assert_at_rest(rig, 3).await;
        });
    }
}

#[test]
fn a_flavor_on_which_no_guest_comes_up_is_taken_back_and_halts_the_rollout() {
    with_service(3, checked(), async |rig, client| {
        rig.create_budget("budget", json!({"maxConcurrent": 1, "haltAfterFailures": 1}));
        edit_all(rig, json!({"flavorName": BAD_FLAVOR}));
        rig.until_reason("budget", "RolloutHalted").await;
        rig.run_for(5 * POLL_INTERVAL).await;
        assert_eq!([": resize", ": revertResize", ": confirmResize"].map(|it| count(rig, it)), [1, 1, 0]);
        assert!(has_shown(rig, "settle waited 3m for"));
        assert_at_rest(rig, 3).await;
        rig.assert_quiet(QUIET).await;

        edit_all(rig, json!({"flavorName": "medium"}));
        rig.until_all_ready().await;
        assert_eq!((count(rig, ": confirmResize"), client.failures()), (3, 0));
    });
}

#[test]
fn without_drain_and_readiness_requests_fail() {
    with_service(3, json!({"ignoreMembers": true}), async |rig, client| {
        rig.create_budget("budget", json!({"maxConcurrent": 1}));
        edit_all(rig, json!({"flavorName": "medium"}));
        rig.until_all_ready().await;
        assert!(client.failures() > 0 && count(rig, ": PUT") == 0);
    });
}

#[test]
fn with_no_budget_and_no_readiness_one_member_still_stays_in_service() {
    with_service(3, Value::Null, async |rig, client| {
        edit_all(rig, json!({"flavorName": "medium"}));
        rig.until_all_ready().await;
        assert_eq!((count(rig, ": confirmResize"), client.failures()), (3, 0));
        assert_at_rest(rig, 3).await;
    });
}

#[test]
fn a_pools_only_member_is_drained_with_a_warning() {
    with_service(1, Value::Null, async |rig, _| {
        rig.edit("web-0", json!({"flavorName": "medium"}));
        rig.until_all_ready().await;
        assert!(has_shown(rig, "LastMemberDrained"));
        assert_at_rest(rig, 1).await;
    });
}

#[test]
fn a_guest_that_does_not_come_back_from_a_reboot_stays_drained_until_it_does() {
    with_service(2, checked(), async |rig, client| {
        rig.edit("web-0", json!({"metadata": {"lab_boot": "900"}}));
        rig.until_all_ready().await;
        rig.annotate("web-0", REBOOT, "1");
        let message = rig.until_reason("web-0", "ReadinessFailed").await;
        assert!(message.contains("gets no traffic until it is"), "{message}");
        assert_eq!(member(rig, "member-0").await["weight"], 0);
        rig.until_all_ready().await;
        assert_eq!((count(rig, ": reboot"), client.failures()), (1, 0));
        assert_at_rest(rig, 2).await;
    });
}

#[test]
fn each_request_reboots_once_even_if_its_reply_is_lost() {
    with_service(2, checked(), async |rig, client| {
        let reboots = |rig: &Rig| {
            let accepted = &rig.lock().evidence.accepted;
            Vec::from_iter(
                accepted.iter().filter_map(|it| Some(it.body["reboot"]["type"].as_str()?.to_owned())),
            )
        };
        rig.set_rule(|call| (call.verb() == "reboot").then_some(Fault::CrashAfter));
        rig.annotate("web-0", REBOOT, "monday");
        rig.until("a reboot", |rig| count(rig, ": reboot") == 1).await;
        rig.until_all_ready().await;
        rig.edit("web-0", json!({"reboot": {"request": "tuesday", "hard": true}}));
        rig.until_all_ready().await;
        assert_eq!((reboots(rig), client.failures()), (vec!["SOFT".to_owned(), "HARD".to_owned()], 0));

        // Neither taking a request away nor losing the status asks again.
        rig.patch("web-0", &json!({"metadata": {"annotations": {REBOOT: null}}}));
        rig.run_for(POLL_INTERVAL).await;
        rig.patch("web-0", &json!({"status": null}));
        rig.until_all_ready().await;
        rig.run_for(3 * POLL_INTERVAL).await;
        assert_eq!(reboots(rig).len(), 2);
    });
}

#[test]
fn a_server_that_is_stopped_gets_traffic_again_only_once_it_has_started_and_is_well() {
    with_service(2, checked(), async |rig, client| {
        rig.edit("web-0", json!({"powerState": "shutoff"}));
        rig.until_all_ready().await;
        rig.edit("member-0", json!({"weight": WEIGHT + 1, "tags": ["edited"]}));
        rig.until_all_ready().await;
        assert_eq!(member(rig, "member-0").await["weight"], 0);
        // Its status has yet to show that it fails its checks.
        rig.run_for(2 * POLL_INTERVAL).await;
        rig.assert_quiet(4).await;
        rig.edit("web-0", json!({"powerState": "active"}));
        rig.until_all_ready().await;
        assert_eq!(client.failures(), 0);
        assert_at_rest(rig, 2).await;

        rig.edit("web-0", json!({"powerState": "shutoff"}));
        rig.until_all_ready().await;
        ["web-0", "member-0"].iter().for_each(|it| rig.patch(it, &json!({"status": null})));
        rig.run_for(3 * POLL_INTERVAL).await;
        assert_eq!(member(rig, "member-0").await["weight"], 0);
        rig.edit("web-0", json!({"powerState": "active"}));
        rig.run_for(3 * POLL_INTERVAL).await;
        assert_at_rest(rig, 2).await;
    });
}

#[test]
fn a_stopped_server_is_resized_and_started_by_one_edit() {
    with_service(2, checked(), async |rig, client| {
        rig.edit("web-0", json!({"powerState": "shutoff"}));
        rig.until_all_ready().await;
        let before = rig.writes().len();
        rig.edit("web-0", json!({"powerState": "active", "flavorName": "medium"}));
        rig.until_all_ready().await;
        assert_eq!(
            writes_since(rig, before),
            ["web-0: resize", "web-0: confirmResize", "web-0: os-start", "member-0: PUT"]
        );
        assert_eq!(client.failures(), 0);
        assert_at_rest(rig, 2).await;
    });
}

#[test]
fn no_member_stays_drained_when_the_edit_is_undone_or_a_status_is_lost() {
    let undo = |rig: &Rig| rig.edit("web-0", json!({"flavorName": "small"}));
    let forget =
        |rig: &Rig| ["web-0", "member-0"].iter().for_each(|it| rig.patch(it, &json!({"status": null})));
    let orphan = |rig: &Rig| {
        rig.patch("member-0", &json!({"spec": {"deletionPolicy": "Orphan"}}));
        rig.delete("member-0");
    };
    for event in [undo, forget, orphan] {
        with_service(2, checked(), async |rig, _| {
            let [pool, id] = ["pool", "member-0"].map(|it| rig.id_of(it).unwrap());
            rig.edit("web-0", json!({"flavorName": "medium"}));
            rig.until("the drain", |rig| has_shown(rig, "open requests have until")).await;
            event(rig);
            rig.run_for(10 * POLL_INTERVAL).await;
            rig.until_all_ready().await;
            let call = format!("GET load-balancer /v2/lbaas/pools/{pool}/members/{id}");
            assert_eq!(rig.ask("openstack", &call, Value::Null).await["member"]["weight"], WEIGHT);
        });
    }
}

#[test]
fn a_server_that_has_moved_twice_is_drained_through_its_old_name() {
    with_service(2, checked(), async |rig, client| {
        let id = rig.id_of("web-0");
        for (from, to) in [("web-0", "second"), ("second", "third")] {
            super::moves::apply_heir(rig, &rig.get(from).unwrap(), ("shop", to));
            rig.until("the move", |rig| rig.id_of(to) == id && rig.objects().iter().all(is_ready)).await;
        }
        let before = rig.writes().len();
        rig.edit("third", json!({"flavorName": "medium"}));
        rig.until_all_ready().await;
        let expected = ["member-0: PUT", "third: resize", "third: confirmResize", "member-0: PUT"];
        assert_eq!(writes_since(rig, before), expected);
        assert_eq!(client.failures(), 0);
    });
}

#[test]
fn a_replacement_is_drained_and_checked_too() {
    with_service(2, checked(), async |rig, client| {
        rig.edit("web-0", json!({"configDrive": true}));
        super::balancers::approve_replacement(rig, "web-0").await;
        assert_eq!(client.failures(), 0);
        assert_at_rest(rig, 2).await;
        rig.clear().await;
    });
}

async fn stop_and_lose_the_status(rig: &mut Rig, name: &str) {
    rig.edit(name, json!({"powerState": "shutoff"}));
    rig.until_all_ready().await;
    rig.patch(name, &json!({"status": null}));
    rig.until_all_ready().await;
}

#[test]
fn the_last_member_does_not_wait_for_a_server_that_is_off_and_has_lost_its_status() {
    with_service(2, checked(), async |rig, _| {
        stop_and_lose_the_status(rig, "web-1").await;
        rig.annotate("web-1", PAUSED, "true");
        edit_all(rig, json!({"flavorName": "medium"}));
        rig.until_reason("web-1", "Paused").await;
        rig.until_reason("web-0", "Settled").await;
        assert_eq!(count(rig, "confirmResize"), 1);
    });
}

#[test]
fn a_server_that_is_off_and_has_lost_its_status_gets_no_traffic_when_it_is_resized() {
    with_service(2, checked(), async |rig, client| {
        stop_and_lose_the_status(rig, "web-1").await;
        rig.edit("web-1", json!({"flavorName": "medium"}));
        rig.until_all_ready().await;
        rig.run_for(POLL_INTERVAL).await;
        assert_eq!((member(rig, "member-1").await["weight"].take(), client.failures()), (json!(0), 0));
    });
}
