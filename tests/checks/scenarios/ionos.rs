use serde_json::{Value, json};
use settle_sim::ionos::Quota;

use super::changes::*;
use super::{QUIET, count, scenario, usual};
use crate::rig::*;

fn apply_cluster(rig: &Rig, name: &str, number: usize) {
    estate::entry_of("db").apply(rig, name);
    rig.edit(name, json!({"connection": {"cidr": format!("192.168.{number}.5/24")}}));
}

#[test]
fn a_restart_duplicates_neither_a_slow_cluster_nor_a_ready_one() {
    scenario(async |rig| {
        estate::apply_some(rig, &["dc", "lan", "db"]);
        rig.until_all_ready().await;
        rig.world.clouds.ionos.freeze(true);
        apply_cluster(rig, "slow", 11);
        rig.until("its id", |rig| rig.id_of("slow").is_some()).await;
        let before = (rig.id_of("db"), rig.id_of("slow"), rig.writes());
        rig.kill();
        rig.run_for(QUIET * POLL_INTERVAL).await;
        rig.world.clouds.ionos.freeze(false);
        rig.until_all_ready().await;
        assert_eq!((rig.id_of("db"), rig.id_of("slow"), rig.writes()), before);
    });
}

#[test]
fn after_a_lost_create_the_published_password_is_the_clouds_and_argo_cd_leaves_it_alone() {
    scenario(async |rig| {
        rig.set_rule(|call| (call.writes && call.by.name == "db").then_some(Fault::CrashAfter));
        estate::apply_some(rig, &["dc", "lan", "db"]);
        rig.annotate("db", "argocd.argoproj.io/tracking-id", "shop:ionos.settle.dev/PostgresCluster:shop/db");
        rig.patch("db", &json!({"metadata": {"labels": {"app.kubernetes.io/instance": "shop"}}}));
        rig.until_all_ready().await;
        assert_eq!((count(rig, "db: POST"), rig.lock().evidence.crashes), (1, 1));
        let password = rig.world.clouds.ionos.password_of(&rig.id_of("db").unwrap(), "first");
        assert_eq!(Some(rig.secret("db-admin", "password")), password);

        let metadata = rig.get("db-admin").unwrap()["metadata"].take();
        assert_eq!(metadata["ownerReferences"][0]["uid"], rig.get("db").unwrap()["metadata"]["uid"]);
        assert!(!["argocd", "app.kubernetes.io"].iter().any(|it| metadata.to_string().contains(it)));
    });
}

#[test]
#[ignore = "left to `make test-all`"]
fn forty_ready_clusters_cost_no_write_and_a_few_reads_a_poll() {
    let mut settings = usual();
    settings.ionos.quota = Quota { clusters: 40, cores: 40, ram_gb: 160, storage_gb: 400 };
    simulate(0, settings, async |rig| {
        estate::apply_some(rig, &["dc", "lan"]);
        (0..40).for_each(|number| apply_cluster(rig, &format!("db-{number}"), number));
        rig.until_all_ready().await;
        rig.run_for(POLL_INTERVAL).await;
        let before = rig.lock().evidence.calls.len();
        rig.assert_quiet(QUIET).await;
        let mut reads =
            Vec::from_iter(rig.lock().evidence.calls[before..].iter().map(|call| call.name.clone()));
        // The other clouds' configs look for strays.
        reads.retain(|name| name.contains(" /cloudapi/") || name.contains(" /databases/"));
        assert!(reads.len() < 5 * QUIET as usize, "{reads:?}");
    });
}

#[test]
fn what_the_cloud_chooses_shows_in_status_and_not_in_the_spec() {
    scenario(async |rig| {
        rig.apply("ionos", "KubernetesCluster", "k8s", json!({}));
        rig.until_all_ready().await;
        rig.assert_quiet(QUIET).await;
        let object = rig.get("k8s").unwrap();
        assert_eq!(
            (&object["spec"]["forProvider"], &object["metadata"]["generation"]),
            (&json!({}), &json!(1))
        );
        let path = format!("GET /cloudapi/v6/k8s/{}", rig.id_of("k8s").unwrap());
        let chosen = rig.ask("ionos", &path, Value::Null).await["properties"].take();
        let (shown, window) = (&object["status"]["atProvider"], &chosen["maintenanceWindow"]);
        let (day, time) = (window["dayOfTheWeek"].as_str().unwrap(), window["time"].as_str().unwrap());
        assert_eq!(shown["maintenanceWindow"], format!("{day} {}", time.trim_end_matches('Z')));
        assert_eq!(shown["k8sVersion"], chosen["k8sVersion"].as_str().unwrap());
    });
}

#[test]
fn a_user_who_is_later_allowed_to_read_the_contract_is_still_in_the_same_one() {
    scenario(async |rig| {
        let denial = json!({"messages": [{"message": "Access Denied"}]});
        rig.set_rule(move |call| call.name.ends_with("/contracts").then(|| Fault::reply(403, &denial)));
        estate::apply_some(rig, &["dc"]);
        rig.until_all_ready().await;
        rig.set_rule(|_| None);
        rig.run_for(10 * POLL_INTERVAL).await;
        rig.until_all_ready().await;
        assert_eq!(rig.get("dc").unwrap()["status"]["binding"]["account"], "contract 31000001");
    });
}

#[test]
fn a_proxys_404_for_the_contract_is_an_outage() {
    scenario(async |rig| {
        rig.set_rule(|call| call.name.ends_with("/contracts").then(|| Fault::reply(404, "no such upstream")));
        estate::apply_some(rig, &["dc"]);
        rig.until_reason("dc", "CloudUnavailable").await;
        rig.set_rule(|_| None);
        rig.until_all_ready().await;
        assert_eq!(rig.get("dc").unwrap()["status"]["binding"]["account"], "contract 31000001");
    });
}

#[test]
fn a_stale_read_of_the_lan_that_had_our_number_before_does_not_cost_us_ours() {
    for stale_read in 1..8 {
        scenario(async |rig| {
            let (mut reads, backdate) = (0, |reply: &mut Value| {
                reply["metadata"] = json!({"state": "AVAILABLE", "createdDate": "2020-01-01T00:00:00Z"})
            });
            rig.set_rule(move |call| {
                reads += usize::from(call.name.ends_with("/lans/1"));
                (call.name.ends_with("/lans/1") && reads == stale_read).then(|| Fault::rewrite_json(backdate))
            });
            estate::apply_some(rig, &["dc", "lan"]);
            rig.until_all_ready().await;
            rig.assert_quiet(4).await;
            rig.clear().await;
        });
    }
}

const STACK: [&str; 7] = ["dc", "lan", "k8s", "pool", "db", "clerk", "ledger"];

async fn run(rig: &mut Rig, names: &[&str]) {
    estate::apply_some(rig, names);
    rig.until_all_ready().await;
}

fn switch_to_v2(rig: &Rig) {
    rig.patch("ionos", &json!({"spec": {"postgresApi": "v2"}}));
}

#[test]
fn an_orphan_is_not_made_a_second_time() {
    for name in ["dc", "pool", "db"] {
        scenario(async |rig| {
            switch_to_v2(rig);
            run(rig, if name == "dc" { &STACK[..1] } else { &STACK[..5] }).await;
            let id = rig.id_of(name).unwrap();
            orphan(rig, name).await;
            estate::apply_some(rig, &[name]);
            assert_held(rig, name, &id).await;
            assert_eq!(reason_of(&rig.get(name).unwrap()), "NameTaken");
        });
    }
}

#[test]
fn a_namesake_in_another_location_is_not_in_the_way() {
    scenario(async |rig| {
        let theirs = json!({"properties": {"name": "shop", "location": "es/vit"}});
        rig.ask("ionos", "POST /cloudapi/v6/datacenters", theirs).await;
        rig.run_for(POLL_INTERVAL).await;
        run(rig, &["dc"]).await;
        assert_eq!(rig.writes(), ["dc: POST"]);
    });
}

#[test]
fn a_cluster_with_an_orphaned_database_keeps_its_users_and_stays_even_while_it_is_busy() {
    scenario(async |rig| {
        run(rig, &["dc", "lan", "db", "clerk", "auditor", "ledger"]).await;
        let id = rig.id_of("db").unwrap();
        orphan(rig, "ledger").await;
        rig.delete_all();
        assert_held(rig, "auditor", "the database sales").await;
        rig.world.clouds.ionos.hold_state(&id, Some("BUSY"));
        orphan(rig, "clerk").await;
        orphan(rig, "auditor").await;
        assert_held(rig, "db", "the database sales").await;
    });
}

#[test]
fn a_replacement_of_compute_that_ionos_would_refuse_deletes_nothing() {
    scenario(async |rig| {
        run(rig, &["dc"]).await;
        assert_not_begun(rig, "dc", json!({"location": "de/txk"}), "does not offer the location de/txk")
            .await;

        rig.apply("ionos", "Datacenter", "other", json!({"location": "es/vit"}));
        rig.apply("ionos", "Lan", "front", json!({"datacenterIdRef": {"name": "dc"}, "public": true}));
        run(rig, &["k8s"]).await;
        let moved = json!({"datacenterIdRef": {"name": "other"}, "ipv6CidrBlock": "2001:db8:1:1::/64"});
        assert_not_begun(rig, "front", moved, "a /64 of the new datacenter's block").await;
        let private =
            |location| json!({"public": false, "location": location, "natGatewayIp": "203.0.113.9"});
        assert_not_begun(rig, "k8s", private("de/txk"), "does not offer the location de/txk").await;
        assert_not_begun(rig, "k8s", json!({"nodeSubnet": "10.8.0.0/24"}), "an IPv4 /16").await;

        run(rig, &["pool"]).await;
        assert_not_begun(rig, "pool", json!({"name": "-workers"}), "none of those signs at an end").await;
        assert_not_begun(rig, "pool", json!({"cpuFamily": "AMD_OPTERON"}), "does not offer the cpuFamily")
            .await;
        let with_more_cores = |mut edit: Value| {
            edit["coresCount"] = 2.into();
            edit
        };
        let public = with_more_cores(json!({"lans": [{"lanIdRef": {"name": "front"}}]}));
        assert_not_begun(rig, "pool", public, "has to be private").await;
        assert_not_begun(
            rig,
            "pool",
            with_more_cores(json!({"publicIps": ["203.0.113.1"]})),
            "one address more",
        )
        .await;
    });
}

#[test]
fn a_replacement_is_made_with_what_ionos_offers_and_allows_by_then() {
    scenario(async |rig| {
        estate::apply_some(rig, &["k8s"]);
        rig.edit("k8s", json!({"k8sVersion": "1.33.1"}));
        rig.until_all_ready().await;
        let replace = async |rig: &mut Rig, name: &str, edit: Value| {
            let old = rig.id_of(name);
            rig.allow_loss(name);
            rig.patch(name, &json!({"spec": {"replacePolicy": "Auto", "forProvider": edit}}));
            rig.until_all_ready().await;
            assert_ne!(rig.id_of(name), old);
            rig.get(name).unwrap()["status"]["atProvider"].take()
        };
        rig.world.clouds.ionos.withdraw_version("1.33.1");
        assert_eq!(replace(rig, "k8s", json!({"nodeSubnet": "10.8.0.0/16"})).await["k8sVersion"], "1.33.2");

        run(rig, &["dc", "pool"]).await;
        rig.edit("pool", json!({"autoScaling": {"minNodeCount": 3, "maxNodeCount": 4}}));
        rig.until_all_ready().await;
        assert_eq!(replace(rig, "pool", json!({"coresCount": 2})).await["nodeCount"], 3);
    });
}

#[test]
fn a_replacement_of_a_postgres_cluster_that_ionos_would_refuse_deletes_nothing() {
    for is_v2 in [false, true] {
        scenario(async |rig| {
            if is_v2 {
                switch_to_v2(rig);
            }
            run(rig, &["dc", "lan", "db"]).await;
            let own = rig.ask("ionos", "GET /backups", Value::Null).await["items"][0]["id"].take();
            let mut cases = vec![
                (json!({"backupLocation": "moon"}), "does not offer the backupLocation moon"),
                (json!({"postgresVersion": "99"}), "does not offer the postgresVersion 99"),
                (json!({"location": "es/vit"}), "that of the connection's datacenter"),
                (json!({"connection": {"cidr": "10.233.0.5/24"}}), "stays clear of"),
                (json!({"credentials": {"username": "standby"}}), "none of postgres, admin and standby"),
                (json!({"fromBackup": {"backupId": "mistyped"}}), "no backup has the id mistyped"),
                (json!({"fromBackup": {"backupId": own}}), "restore into a second PostgresCluster"),
            ];
            cases.extend(match is_v2 {
                true => vec![
                    (json!({"name": "shop db"}), "none of those signs"),
                    (
                        json!({"instances": 2, "synchronizationMode": "STRICTLY_SYNCHRONOUS"}),
                        "has 3 instances",
                    ),
                ],
                false => vec![(json!({"ramGiB": 2}), "at least 4")],
            });
            for (fault, words) in cases {
                let mut edit = json!({"backupLocation": "eu-south-2"});
                merge(&mut edit, &fault);
                assert_not_begun(rig, "db", edit, words).await;
            }
        });
    }
}

#[test]
fn a_postgres_cluster_that_ionos_would_refuse_is_not_asked_for() {
    let strict = json!({"instances": 2, "synchronizationMode": "STRICTLY_SYNCHRONOUS"});
    let long = json!({"credentials": {"passwordSecretRef": {"name": "long", "key": "value"}}});
    for (is_v2, fault, words) in [
        (false, json!({"ramGiB": 2}), "ramGiB is at least 4"),
        (false, strict.clone(), "has 3 instances"),
        (true, strict, "has 3 instances"),
        (true, json!({"name": "shop db"}), "none of those signs"),
        (true, json!({"name": "s"}), "name has at least 2"),
        (true, json!({"credentials": {"database": "s"}}), "database has at least 2"),
        (true, long, "8 to 63 characters"),
    ] {
        scenario(async |rig| {
            if is_v2 {
                switch_to_v2(rig);
            }
            rig.set_secret("long", &"Aa1!".repeat(16));
            run(rig, &["dc", "lan"]).await;
            estate::apply_some(rig, &["db"]);
            rig.edit("db", fault);
            assert!(rig.until_reason("db", "InvalidSpec").await.contains(words), "{words}");
            assert!(rig.lock().evidence.calls.iter().all(|call| !call.writes || call.by.name != "db"));
        });
    }
}

#[test]
fn a_pooler_is_published_while_it_runs_and_keeps_the_mode_that_the_spec_leaves_open() {
    scenario(async |rig| {
        run(rig, &["dc", "lan", "db", "clerk"]).await;
        rig.patch("clerk", &json!({"spec": {"writeConnectionSecretToRef": {"name": "login"}}}));
        let are_published = |rig: &Rig| {
            ["db-admin", "login"]
                .map(|name| rig.get(name).is_some_and(|it| it["data"]["poolerUri"].is_string()))
        };
        rig.edit("db", json!({"connectionPooler": {"enabled": true, "poolMode": "session"}}));
        rig.until("the pooler to be published", |rig| are_published(rig) == [true; 2]).await;
        for name in ["db-admin", "login"] {
            assert_eq!([rig.secret(name, "port"), rig.secret(name, "poolerPort")], ["5432", "6432"]);
            assert_eq!(rig.secret(name, "poolerUri"), rig.secret(name, "uri").replace(":5432/", ":6432/"));
        }

        rig.edit("db", json!({"connectionPooler": {"poolMode": null}, "cores": 2}));
        rig.until_all_ready().await;
        let path = format!("GET /databases/postgresql/clusters/{}", rig.id_of("db").unwrap());
        let shown = rig.ask("ionos", &path, Value::Null).await["properties"].take();
        assert_eq!((&shown["cores"], &shown["connectionPooler"]["poolMode"]), (&json!(2), &json!("session")));

        rig.edit("db", json!({"connectionPooler": {"enabled": false}}));
        rig.until("the pooler to be withdrawn", |rig| are_published(rig) == [false; 2]).await;
    });
}

#[test]
fn limits_that_read_as_null_mean_that_a_pool_does_not_scale_itself() {
    scenario(async |rig| {
        run(rig, &["dc", "k8s", "pool"]).await;
        let path = format!("GET /cloudapi/v6/k8s/{}/nodepools?depth=1", rig.id_of("k8s").unwrap());
        let mut edit = async |change: Value| {
            rig.edit("pool", change);
            rig.until_all_ready().await;
            rig.assert_quiet(2).await;
            rig.ask("ionos", &path, Value::Null).await["items"][0]["properties"].take()
        };
        edit(json!({"autoScaling": {"minNodeCount": 1, "maxNodeCount": 2}})).await;
        let off = edit(json!({"autoScaling": {"minNodeCount": 0, "maxNodeCount": 0}})).await;
        assert_eq!(off["autoScaling"], json!({"minNodeCount": null, "maxNodeCount": null}));
        assert_eq!(edit(json!({"autoScaling": null, "nodeCount": 3})).await["nodeCount"], 3);
    });
}

#[test]
fn a_pool_is_upgraded_after_its_cluster_whichever_is_edited_first() {
    scenario(async |rig| {
        run(rig, &["dc", "k8s", "pool"]).await;
        rig.edit("pool", json!({"k8sVersion": "1.34.1"}));
        assert!(rig.until_reason("pool", "NotPossible").await.contains("raise the cluster's k8sVersion"));
        rig.edit("k8s", json!({"k8sVersion": "1.34.1"}));
        rig.until_all_ready().await;

        ["pool", "k8s"].iter().for_each(|name| rig.edit(name, json!({"k8sVersion": "1.35.1"})));
        rig.until_all_ready().await;
        let calls = rig.lock().evidence.calls.clone();
        let puts = calls.iter().filter(|call| call.name.starts_with("PUT")).map(|call| &*call.by.name);
        assert_eq!(Vec::from_iter(puts), ["k8s", "pool", "k8s", "pool"]);
    });
}

#[test]
fn no_kubernetes_cluster_is_replaced_by_one_that_is_open_to_every_address() {
    scenario(async |rig| {
        estate::apply_some(rig, &["k8s"]);
        rig.edit("k8s", json!({"apiSubnetAllowList": ["203.0.113.0/24"]}));
        rig.until_all_ready().await;
        let edit = json!({"nodeSubnet": "10.8.0.0/16", "apiSubnetAllowList": null});
        assert_not_begun(rig, "k8s", edit, "set apiSubnetAllowList to [203.0.113.0/24]").await;
    });
}

#[test]
fn what_ionos_has_stopped_needs_a_person_and_what_it_holds_is_not_ready() {
    scenario(async |rig| {
        run(rig, &["dc", "lan", "k8s", "db", "clerk", "ledger"]).await;
        let hold =
            |rig: &Rig, name, state| rig.world.clouds.ionos.hold_state(&rig.id_of(name).unwrap(), state);
        hold(rig, "k8s", Some("HIBERNATING"));
        hold(rig, "db", Some("FAILED"));
        assert!(rig.until_reason("k8s", "ResourceHeld").await.contains("bring it back"));
        for name in ["clerk", "ledger"] {
            assert!(rig.until_reason(name, "Unhealthy").await.contains("its cluster is FAILED"));
        }
        let before = rig.writes();
        ["k8s", "db"].into_iter().for_each(|name| hold(rig, name, None));
        rig.until_all_ready().await;
        assert_eq!(rig.writes(), before);
    });
}
