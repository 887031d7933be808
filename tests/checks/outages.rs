//! Each outage on its own, in the middle of work in all four clouds. The histories mix them.

use std::time::Duration;

use jiff::SignedDuration;

use super::rig::*;

/// Edits everything, and has `outage` strike while calls are out. In the end the clouds have had the same writes as
/// with no outage at all.
fn ride_out(outage: impl AsyncFnOnce(&mut Rig)) {
    assert_eq!(writes_with(outage), writes_with(async |_| {}));
}

fn writes_with(outage: impl AsyncFnOnce(&mut Rig)) -> Vec<String> {
    simulate(0, Settings::paced(Duration::from_secs(2)), async |rig| {
        estate::apply(rig);
        rig.until_all_ready().await;
        let before = rig.writes().len();
        rig.set_rule(|call| call.writes.then_some(Fault::Delay(Duration::from_secs(20))));
        estate::edit_all(rig);
        // Or the job would restart once or twice, depending on which edit it hears of first.
        rig.edit("job", serde_json::json!({"parallelism": 1}));
        rig.run_for(Duration::from_secs(5)).await;
        outage(rig).await;
        rig.until_all_ready().await;
        assert_eq!(rig.lock().evidence.crashes, 0, "it takes no restart");
        rig.assert_quiet(2).await;
        estate::assert_clouds_match(rig).await;
        let mut writes = rig.writes().split_off(before);
        writes.sort();
        writes
    })
}

#[test]
#[ignore = "left to `make test-all`"]
fn the_api_server_is_away_for_ten_minutes_and_every_watch_expires() {
    ride_out(async |rig| {
        rig.lock().faults.api_server_is_down = true;
        rig.lock().store.compact();
        rig.run_for(Duration::from_secs(600)).await;
        rig.lock().faults.api_server_is_down = false;
    });
}

#[test]
fn nothing_is_sent_while_no_status_can_be_saved() {
    simulate(0, Settings::default(), async |rig| {
        for change in [estate::apply, estate::edit_all] {
            let before = rig.writes();
            rig.lock().faults.statuses_are_refused = true;
            change(rig);
            rig.run_for(Duration::from_secs(30)).await;
            assert_eq!(rig.writes(), before);
            rig.lock().faults.statuses_are_refused = false;
            rig.until_all_ready().await;
        }
        estate::assert_clouds_match(rig).await;
    });
}

#[test]
#[ignore = "left to `make test-all`"]
fn the_clouds_hang_or_go_away_for_ten_minutes() {
    for fault in [Fault::Hang, Fault::Unreachable, Fault::reply(503, "<html>maintenance</html>")] {
        ride_out(async |rig| {
            rig.set_rule(move |_| Some(fault.clone()));
            rig.run_for(Duration::from_secs(600)).await;
            assert!(rig.objects().iter().all(|object| condition(object, "Synced")["status"] == "False"));
            rig.set_rule(|_| None);
        });
    }
}

#[test]
#[ignore = "left to `make test-all`"]
fn the_clock_jumps_a_day_either_way() {
    for hours in [24, -24] {
        ride_out(async |rig| rig.set_skew(SignedDuration::from_hours(hours)));
    }
}

#[test]
fn an_object_at_rest_loses_its_times_in_the_future_when_the_clock_goes_back() {
    simulate(0, Settings::default(), async |rig| {
        rig.set_skew(SignedDuration::from_hours(24));
        estate::apply_fleet(rig, 1);
        rig.until_all_ready().await;
        rig.edit("web-0", serde_json::json!({"flavorName": "medium"}));
        rig.until_all_ready().await;
        rig.run_for(POLL_INTERVAL * 3).await;
        rig.set_skew(SignedDuration::ZERO);
        rig.run_for(POLL_INTERVAL * 2).await;
        let ended_at = rig.get("web-0").unwrap()["status"]["disruption"]["endedAt"].take();
        assert!(serde_json::from_value::<jiff::Timestamp>(ended_at).unwrap() <= settle::clock::now());
        rig.assert_quiet(2).await;
    });
}

#[test]
fn an_edit_takes_up_no_parent_whose_deletion_the_watch_has_yet_to_show() {
    simulate(0, Settings::default(), async |rig| {
        rig.apply("openstack", "Network", "net", serde_json::json!({}));
        let subnet = serde_json::json!({"networkIdRef": {"name": "net"}, "cidr": "10.1.0.0/24"});
        rig.apply("openstack", "Subnet", "subnet", subnet);
        rig.apply("openstack", "SecurityGroup", "group", serde_json::json!({}));
        rig.apply("openstack", "Port", "port", serde_json::json!({"networkIdRef": {"name": "net"}}));
        rig.until_all_ready().await;
        rig.run_for(POLL_INTERVAL).await;
        let writes = rig.writes();
        // Only the watch that has an event now is held up.
        rig.lock().faults.watch_lag = POLL_INTERVAL;
        rig.delete("group");
        rig.run_for(Duration::from_secs(1)).await;
        rig.lock().faults.watch_lag = Duration::ZERO;
        rig.edit("port", serde_json::json!({"securityGroupIdsRefs": [{"name": "group"}]}));
        assert!(rig.until_reason("port", "ReferenceNotReady").await.contains("is being deleted"));
        rig.until("the group to go", |rig| rig.get("group").is_none()).await;
        assert_eq!(rig.writes()[writes.len()..], ["group: DELETE"]);
    });
}

#[test]
fn what_changed_while_a_watch_had_expired_is_acted_on() {
    simulate(0, Settings::default(), async |rig| {
        estate::apply_some(rig, &["web-1", "web-2"]);
        rig.until_all_ready().await;
        rig.lock().store.compact();
        rig.edit("web-1", serde_json::json!({"flavorName": "medium"}));
        rig.delete("web-2");
        estate::apply_some(rig, &["web-3"]);
        rig.lock().store.compact();
        rig.until_all_ready().await;
        rig.until("web-2 to go", |rig| rig.get("web-2").is_none()).await;
        estate::assert_clouds_match(rig).await;
    });
}
