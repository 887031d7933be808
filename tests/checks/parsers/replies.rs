//! What clouds answer, and what a cluster has stored, through the real drivers and kinds.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use proptest::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::garble::garble;
use super::seeded;
use crate::rig::*;

/// Real OpenStack's replies about the three-tier sample.
#[derive(Deserialize)]
struct Recording {
    objects: Vec<Value>,
    /// By path and query.
    replies: BTreeMap<String, Value>,
}

/// Puts the recorded objects into the cluster, and returns what answers their reads. Any write is accepted.
fn stage_recording(rig: &Rig) -> impl Fn(&Call) -> Option<(u16, Value)> + Send + use<> {
    let recording: Recording =
        serde_json::from_str(include_str!("../../fixtures/openstack-replies.json")).unwrap();
    for mut object in recording.objects {
        object["spec"]["providerConfigRef"] = json!({"name": "openstack"});
        rig.lock().store.create(object).unwrap();
    }
    move |call| {
        // The real Cinder has a port of its own, and so no prefix.
        let question = call.request.uri().to_string().replace("/volume/v3/", "/v3/");
        let unknown =
            || (404, json!({"itemNotFound": {"message": format!("{question} could not be found")}}));
        match recording.replies.get(&question) {
            _ if call.writes => Some((202, json!({}))),
            None if call.name.ends_with("/auth/tokens") || call.host != host("openstack") => None,
            // A config looks for the strays of kinds that are newer than the recording, too.
            None if call.by.kind == "ProviderConfig" => None,
            recorded => Some(recorded.map_or_else(unknown, |reply| (200, reply.clone()))),
        }
    }
}

fn garbling(seed: u64) -> Fault {
    Fault::rewrite_json(move |body| garble(body, &mut Rng::with_seed(seed)))
}

/// A cloud that says anything can mislead anyone, so these only ask that nothing panics.
async fn work_on(rig: &mut Rig) {
    rig.lock().evidence.judges_writes = false;
    rig.run_for(3 * POLL_INTERVAL).await;
    estate::edit_all(rig);
    rig.run_for(2 * POLL_INTERVAL).await;
    rig.delete_all();
    rig.run_for(POLL_INTERVAL).await;
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { max_shrink_iters: 0, ..seeded(2) })]

    #[test]
    fn garbled_replies_of_the_simulators_cause_no_panic(seed: u64) {
        simulate(seed, Settings::default(), async |rig| {
            let mut chance = Rng::with_seed(seed);
            rig.set_rule(move |_| (chance.u8(..3) == 0).then(|| garbling(chance.u64(..))));
            estate::apply(rig);
            work_on(rig).await;
        });
    }

    #[test]
    #[ignore = "left to `make test-all`"]
    fn garbled_replies_of_real_openstack_cause_no_panic(seed: u64) {
        simulate(seed, Settings::default(), async |rig| {
            let (answer, mut chance) = (stage_recording(rig), Rng::with_seed(seed));
            rig.set_rule(move |call| {
                let (status, mut body) = answer(call)?;
                if chance.bool() {
                    garble(&mut body, &mut chance);
                }
                Some(Fault::reply(status, body))
            });
            work_on(rig).await;
        });
    }

    #[test]
    #[ignore = "left to `make test-all`"]
    fn garbled_objects_cause_no_panic(seed: u64) {
        simulate(seed, Settings::default(), async |rig| {
            let mut chance = Rng::with_seed(seed);
            rig.lock().evidence.judges_writes = false;
            if chance.bool() {
                let answer = stage_recording(rig);
                rig.set_rule(move |call| answer(call).map(|(status, body)| Fault::reply(status, body)));
            } else {
                estate::apply(rig);
                rig.until_all_ready().await;
                estate::edit_all(rig);
                rig.run_for(Duration::from_millis(200)).await;
            }
            for object in rig.objects() {
                for part in ["spec", "status"].repeat(3) {
                    let mut odd = object[part].clone();
                    garble(&mut odd, &mut chance);
                    let wake = json!({"annotations": {"example.org/wake": chance.u64(..).to_string()}});
                    rig.patch_object(&object, &json!({part: odd, "metadata": wake}));
                    rig.run_for(Duration::from_millis(500)).await;
                    rig.patch_object(&object, &json!({part: object[part]}));
                }
            }
        });
    }
}

#[test]
fn the_recording_answers_all_that_its_objects_ask() {
    simulate(0, Settings::default(), async |rig| {
        let answer = stage_recording(rig);
        rig.set_rule(move |call| {
            let (status, body) = answer(call)?;
            assert_eq!(status, 200, "{} is not in the recording; record it anew", call.question());
            Some(Fault::reply(status, body))
        });
        rig.run_for(2 * POLL_INTERVAL).await;
        assert!(rig.objects().iter().all(is_ready));
    });
}

#[test]
#[ignore = "left to `make test-all`"]
fn no_reply_that_is_not_the_clouds_own_passes_for_absence() {
    let deep = "[".repeat(100_000);
    simulate(0, Settings::default(), async |rig| {
        estate::apply(rig);
        rig.until_all_ready().await;
        let objects = rig.objects().len();
        for body in [
            "",
            "{}",
            "[]",
            "null",
            "<html>Not Found</html>",
            r#"{"message": "Not Found", "data": []}"#,
            "{\"servers\": [",
            &deep,
        ] {
            for status in [200, 204, 301, 404, 410] {
                rig.tell(format_args!("every reply is {status} {body:.30}"));
                let fault = Fault::reply(status, body);
                let logs_in = |call: &Call| {
                    ["/auth/tokens", "/contracts", "/project", "Identity"]
                        .iter()
                        .any(|it| call.name.ends_with(it))
                };
                rig.set_rule(move |call| (!logs_in(call)).then(|| fault.clone()));
                rig.delete_all();
                rig.run_for(POLL_INTERVAL + Duration::from_secs(10)).await;
                assert_eq!(rig.objects().len(), objects, "an object went with no proof");
            }
        }
        rig.set_rule(|_| None);
        rig.clear().await;
    });
}

#[test]
fn a_listing_that_never_ends_is_refused_within_seconds_and_creates_nothing() {
    type Page = fn(u64) -> Value;
    let pages: [(&str, &str, Page); 3] = [
        (
            "web-1",
            "GET /v2.1/servers/detail",
            |number| json!({"servers": [], "servers_links": [{"rel": "next", "href": format!("http://a/?marker={number}")}]}),
        ),
        (
            "dc",
            "GET /cloudapi/v6/datacenters",
            |_| json!({"items": [{"id": "same", "properties": {"location": "de/txl"}}], "limit": 1}),
        ),
        ("office", "DescribeIpGroups", |number| json!({"Result": [], "NextToken": number.to_string()})),
    ];
    for (name, listing, page) in pages {
        simulate(0, Settings::default(), async |rig| {
            rig.set_rule(move |call| (call.name == listing).then(|| Fault::reply(200, page(call.number))));
            estate::apply_some(rig, &[name]);
            rig.run_for(Duration::from_secs(15)).await;
            let message = condition(&rig.get(name).unwrap(), "Synced")["message"].to_string();
            assert!(message.contains("does not end"), "{message}");
            assert_eq!(rig.writes(), [""; 0]);
        });
    }
}
