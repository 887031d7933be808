use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{QUIET, count, scenario, usual};
use crate::api::annotation;
use crate::checks::rig::*;

const HIDDEN_FOR: Duration = Duration::from_secs(60);

/// Has Nova deny each new server for a while, as a lagging replica would.
fn hide_new_servers(rig: &Rig, answer: Option<Mishap>) {
    let mut until = None;
    rig.set_rule(move |call| {
        if call.writes && ["web-1", "desktop"].contains(&&*call.by.name) && until.is_none() {
            until = Some(Instant::now() + HIDDEN_FOR);
            return answer.clone();
        }
        let id = call.name.strip_prefix("GET /v2.1/servers/").filter(|_| Some(Instant::now()) < until)?;
        Some(match id {
            "detail" => Mishap::reply(200, json!({"servers": []})),
            _ => Mishap::reply(
                404,
                json!({"itemNotFound": {"message": format!("Instance {id} could not be found.")}}),
            ),
        })
    });
}

#[test]
fn a_resource_that_hides_for_a_minute_is_made_once_and_never_leaks() {
    for (name, create) in [("web-1", "web-1: POST"), ("desktop", "desktop: CreateWorkspaces")] {
        for (is_deleted, answer) in
            [false, true].into_iter().flat_map(|it| [(it, None), (it, Some(Mishap::LoseReply))])
        {
            let mut settings = usual();
            settings.aws.invisible_for = HIDDEN_FOR;
            simulate(0, settings, async |rig| {
                rig.lock().weather.watch_lag = Duration::from_secs(15);
                hide_new_servers(rig, answer);
                estate::apply_some(rig, &["office", "staff", name]);
                rig.until_written(create).await;
                if !is_deleted {
                    rig.until_all_ready().await;
                }
                rig.clear().await;
                assert_eq!(count(rig, create), 1);
            });
        }
    }
}

#[test]
fn a_restored_backup_creates_and_deletes_nothing() {
    scenario(async |rig| {
        estate::apply(rig);
        rig.until_all_ready().await;
        let ids = |rig: &Rig| Vec::from_iter(estate::members().map(|(name, _)| rig.id_of(name)));
        let (before, writes, objects) = (ids(rig), rig.writes().len(), rig.objects());
        let is_kept = |it: &Value| it["spec"].get("forProvider").is_none();
        let kept = Vec::from_iter(rig.lock().store.objects.values().filter(|it| is_kept(it)).cloned());
        rig.lock().store.restore(&kept);
        rig.run_for(POLL_INTERVAL).await;
        for object in objects {
            let cloud = object["spec"]["providerConfigRef"]["name"].as_str().unwrap();
            rig.create(cloud, object["kind"].as_str().unwrap(), name_of(&object), object["spec"].clone());
        }
        let mut asked = BTreeSet::new();
        let adopt = |rig: &Rig| {
            for object in rig.objects().iter().filter(|it| reason_of(it) == "NameTaken") {
                asked.insert(name_of(object).to_owned());
                let message = condition(object, "Ready")["message"].as_str().unwrap();
                rig.annotate(name_of(object), annotation::EXTERNAL_NAME, message.rsplit('=').next().unwrap());
            }
            rig.objects().iter().all(is_ready)
        };
        rig.until("all to be found", adopt).await;
        let unmarked = estate::members().filter(|(_, entry)| !entry.has_mark);
        assert_eq!(asked, unmarked.map(|(name, _)| name.to_owned()).collect());
        rig.assert_quiet(QUIET).await;
        assert_eq!(ids(rig), before);
        // A password cannot be read back, so it is set again before it is published.
        assert!(
            rig.writes()[writes..].iter().all(|write| write.ends_with(": PATCH")),
            "{:?}",
            &rig.writes()[writes..]
        );
    });
}
