use serde_json::{Value, json};

use super::{QUIET, count, scenario};
use crate::checks::rig::*;

const SERVICE: &str = "/project/shop/service/jobs";

#[test]
fn an_unrelated_edit_keeps_the_allow_list_whoever_set_it() {
    let filters = json!({"ip_filter": [{"network": "10.1.0.0/16"}, {"network": "10.2.0.0/16"}, {"network": "10.3.0.0/16"}]});
    for is_in_the_spec in [true, false] {
        scenario(async |rig| {
            estate::apply_some(rig, &["jobs"]);
            rig.until_all_ready().await;
            if is_in_the_spec {
                rig.edit("jobs", json!({"userConfig": filters}));
            } else {
                rig.ask("aiven", &format!("PUT {SERVICE}"), json!({"user_config": filters})).await;
            }
            rig.until_all_ready().await;
            rig.edit("jobs", json!({"maintenanceWindowDow": "friday"}));
            rig.until_all_ready().await;
            rig.assert_quiet(QUIET).await;
            let service = rig.ask("aiven", &format!("GET {SERVICE}"), Value::Null).await["service"].take();
            assert_eq!(service["maintenance"]["dow"], "friday");
            assert_eq!(service["user_config"]["ip_filter"].as_array().unwrap().len(), 3);
        });
    }
}

#[test]
fn a_deleted_token_stays_for_its_last_user_and_an_object_that_made_nothing_needs_none() {
    scenario(async |rig| {
        let service = json!({"project": "shop", "plan": "business-4"});
        rig.patch("aiven-credentials", &json!({"metadata": {"finalizers": ["example.org/keep"]}}));
        ["first", "second"].iter().for_each(|name| rig.apply("aiven", "FlinkService", name, service.clone()));
        rig.until_all_ready().await;
        rig.delete("aiven-credentials");
        rig.run_for(POLL_INTERVAL).await;
        rig.apply("aiven", "FlinkService", "third", service);
        rig.until_reason("third", "CredentialsDeleting").await;

        let finalizers = |rig: &Rig| rig.get("aiven-credentials").unwrap()["metadata"]["finalizers"].take();
        rig.delete("first");
        rig.until("the first to go", |rig| rig.get("first").is_none()).await;
        rig.run_for(POLL_INTERVAL).await;
        assert_eq!(finalizers(rig).as_array().unwrap().len(), 2);
        rig.delete("second");
        rig.until("our finalizer to go", |rig| finalizers(rig) == json!(["example.org/keep"])).await;
        rig.set_secret("aiven-credentials", "revoked");
        rig.clear().await;
        assert_eq!((count(rig, "POST"), count(rig, "DELETE")), (2, 2));
    });
}

#[test]
fn a_new_job_that_one_listing_shows_and_the_next_misses_is_still_ours() {
    scenario(async |rig| {
        estate::apply_some(rig, &["jobs", "events", "orders", "job"]);
        rig.until_all_ready().await;
        let (old, mut listings) = (rig.id_of("job").unwrap(), None);
        let hide_the_new = Mishap::rewrite_json(move |reply| {
            reply["deployments"].as_array_mut().unwrap().retain(|job| job["id"] == old)
        });
        rig.set_rule(move |call| match (call.name.ends_with("/deployment"), call.writes, &mut listings) {
            (true, true, _) => {
                listings = Some(0);
                Some(Mishap::LoseReply)
            }
            (true, false, Some(count)) => {
                *count += 1;
                (*count == 2).then(|| hide_the_new.clone())
            }
            _ => None,
        });
        rig.edit("job", json!({"parallelism": 2}));
        rig.until_all_ready().await;
        estate::assert_clouds_match(rig).await;
        rig.clear().await;
    });
}
