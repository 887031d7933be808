//! How many calls and writes a fleet takes. Time and memory are for `make bench`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::rig::*;

fn calls_since(rig: &Rig, since: Instant, counts: impl Fn(&Call) -> bool) -> usize {
    rig.lock().evidence.calls.iter().filter(|call| call.at >= since && counts(call)).count()
}

fn is_listing(call: &Call) -> bool {
    call.name.ends_with("/servers/detail")
}

fn reads_a_server(call: &Call) -> bool {
    !call.writes && !is_listing(call) && call.name.rsplit('/').nth(1) == Some("servers")
}

#[test]
fn a_fleet_shares_its_searches_and_its_polls_and_each_create_takes_four_writes() {
    const SIZE: usize = 150;
    simulate(0, Settings::paced(Duration::from_secs(120)), async |rig| {
        let began = Instant::now();
        estate::apply_fleet(rig, SIZE);
        rig.until("all to be created", |rig| rig.writes().len() == SIZE).await;
        // A listing by an object that has made its server is a poll.
        let creates =
            BTreeMap::from_iter(rig.lock().evidence.accepted.iter().map(|it| (it.by.clone(), it.at)));
        assert_eq!(calls_since(rig, began, |call| is_listing(call) && call.at < creates[&call.by]), 1);
        rig.until_all_ready().await;
        let reads = calls_since(rig, began, reads_a_server);
        assert!((2 * SIZE..3 * SIZE).contains(&reads), "{reads}");
        let writes = rig.lock().evidence.shown.iter().filter(|it| !it.contains("\"regarding\"")).count();
        assert!((4 * SIZE..4 * SIZE + 10).contains(&writes), "{writes}");

        let began = Instant::now();
        rig.clear().await;
        let searches = calls_since(rig, began, is_listing);
        assert!(searches < SIZE / 3, "{searches}");
    });
}

#[test]
fn an_operation_is_polled_quickly_at_first_and_slower_as_it_ages() {
    simulate(0, Settings::paced(Duration::from_secs(1200)), async |rig| {
        estate::apply_fleet(rig, 1);
        let mut polls = Vec::new();
        for seconds in [5, 595, 300] {
            let began = Instant::now();
            rig.run_for(Duration::from_secs(seconds)).await;
            polls.push(calls_since(rig, began, reads_a_server));
        }
        assert!(polls[0] >= 7 && polls[1] < 35 && polls[2] <= 5, "{polls:?}");
    });
}

#[test]
fn at_rest_nothing_is_read_by_id_that_a_listing_shows() {
    simulate(0, Settings::default(), async |rig| {
        estate::apply(rig);
        rig.until_all_ready().await;
        rig.run_for(POLL_INTERVAL * 2).await;
        let began = Instant::now();
        rig.run_for(POLL_INTERVAL * 10).await;
        let calls = rig.lock().evidence.calls.clone();
        for call in calls.iter().filter(|call| call.at >= began) {
            let own_id = rig.id_of(&call.by.name).unwrap_or_default();
            // Aiven lists no application's versions, and AWS no tags.
            let is_unlisted = call.by.kind == "FlinkApplication" || call.host == host("aws");
            assert!(is_unlisted || !call.name.ends_with(&format!("/{own_id}")), "{call:?}");
        }
        assert_eq!(calls_since(rig, began, |call| call.host == host("openstack")), 2 * 10);
    });
}

#[test]
fn a_listing_that_outlasts_the_poll_interval_still_serves_the_whole_fleet() {
    let mut settings = Settings::default();
    settings.openstack.page_size = 10;
    simulate(0, settings, async |rig| {
        estate::apply_fleet(rig, 39);
        rig.until_all_ready().await;
        rig.set_rule(|call| is_listing(call).then_some(Mishap::Delay(Duration::from_secs(25))));
        rig.run_for(POLL_INTERVAL * 3).await;
        let began = Instant::now();
        rig.run_for(Duration::from_secs(1000)).await;
        let pages = calls_since(rig, began, is_listing);
        assert!((18..=22).contains(&pages), "{pages}");
    });
}

#[test]
fn workspaces_that_are_read_together_share_calls() {
    simulate(0, Settings::default(), async |rig| {
        estate::apply_some(rig, &["office", "staff"]);
        let spec = |user| json!({"directoryIdRef": {"name": "staff"}, "bundleId": "wsb-0a1b2c3d4", "userName": user});
        (0..30).for_each(|number| {
            rig.apply("aws", "Workspace", &format!("desk-{number}"), spec(format!("user{number:02}")))
        });
        rig.until_all_ready().await;
        rig.kill();
        let began = Instant::now();
        rig.run_for(POLL_INTERVAL * 2 / 3).await;
        let by_id = calls_since(rig, began, |call| call.body.get("WorkspaceIds").is_some());
        let tags = calls_since(rig, began, |call| call.by.kind == "Workspace" && call.name == "DescribeTags");
        assert!(tags == 30 && by_id <= 15, "{by_id} calls by id, and {tags} for tags");
    });
}

#[test]
fn two_configs_of_one_account_keep_to_its_rate_limit_and_an_operation_goes_first() {
    simulate(0, Settings::paced(Duration::from_secs(5)), async |rig| {
        estate::apply_fleet(rig, 40);
        rig.until_all_ready().await;
        rig.patch("openstack", &json!({"spec": {"rateLimit": {"callsPerMinute": 60}}}));
        rig.create("openstack", "ProviderConfig", "second", rig.get("openstack").unwrap()["spec"].take());
        for number in 0..20 {
            rig.patch(&format!("web-{number}"), &json!({"spec": {"providerConfigRef": {"name": "second"}}}));
        }
        rig.until_all_ready().await;
        rig.run_for(POLL_INTERVAL).await;

        // With no listing to go by, every object is read for itself at the next poll.
        rig.set_rule(|call| is_listing(call).then(|| Mishap::reply(503, "no")));
        rig.run_for(POLL_INTERVAL).await;
        let began = Instant::now();
        rig.edit("web-39", json!({"flavorName": "medium"}));
        rig.until_written("web-39: confirmResize").await;
        let (all, own) = (
            calls_since(rig, began, |call| call.host == host("openstack")),
            calls_since(rig, began, |call| call.by.name == "web-39"),
        );
        let seconds = began.elapsed().as_secs() as usize;
        assert!((seconds - 2..=seconds + 1).contains(&all), "{all} calls in {seconds} s");
        assert!(own * 4 > all, "{own} of {all}");
    });
}
