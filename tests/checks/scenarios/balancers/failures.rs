//! Octavia keeps new values after a failure, and a balancer in ERROR lets nothing in it change.

use super::*;

async fn break_balancer(rig: &mut Rig) -> String {
    apply_tree(rig);
    rig.until_all_ready().await;
    let tags = json!([listed(rig, "loadbalancers").await[0]["tags"][0], "lab_fail=update"]);
    octavia(rig, "PUT", "loadbalancers/{lb}", json!({"loadbalancer": {"tags": tags}})).await;
    rig.until_reason("lb", "ResourceFailed").await
}

#[test]
fn a_value_that_shows_is_not_done_until_the_member_is_active() {
    scenario(async |rig| {
        apply_tree(rig);
        rig.edit("one", json!({"tags": ["lab_delay=100"]}));
        rig.until_all_ready().await;
        rig.edit("one", json!({"weight": 7}));
        rig.run_for(Duration::from_secs(90)).await;
        assert_eq!(listed(rig, "pools/{web}/members").await[0]["weight"], 7);
        assert_eq!(reason_of(&rig.get("one").unwrap()), "Updating");
        rig.until_all_ready().await;
    });
}

#[test]
fn a_failed_change_is_tried_a_few_times_and_never_passes_for_done() {
    scenario(async |rig| {
        apply_tree(rig);
        rig.edit("one", json!({"tags": ["lab_fail=update"]}));
        rig.until_all_ready().await;
        rig.edit("one", json!({"weight": 7}));
        rig.until("a stall", |rig| !condition(&rig.get("one").unwrap(), "Stalled").is_null()).await;
        rig.run_for(30 * POLL_INTERVAL).await;
        let member = listed(rig, "pools/{web}/members").await.remove(0);
        assert_eq!((&member["weight"], &member["provisioning_status"]), (&json!(7), &json!("ERROR")));
        assert!(!is_ready(&rig.get("one").unwrap()));
        let tries = rig.writes().iter().filter(|it| it.starts_with("one: PUT")).count();
        assert!((2..=8).contains(&tries), "{tries}");
        rig.assert_quiet(QUIET).await;

        rig.edit("one", json!({"tags": []}));
        rig.until_all_ready().await;
        assert_eq!(listed(rig, "pools/{web}/members").await[0]["provisioning_status"], "ACTIVE");
    });
}

#[test]
fn a_member_that_fails_its_check_says_so_and_is_left_alone() {
    scenario(async |rig| {
        apply_tree(rig);
        rig.until_all_ready().await;
        let (call, writes) =
            (format!("PUT load-balancer /lab/members/{}", rig.id_of("one").unwrap()), rig.writes());
        rig.ask("openstack", &call, json!({"operating_status": "ERROR"})).await;
        let message = rig.until_reason("one", "Unhealthy").await;
        assert!(message.contains("port 8080"), "{message}");
        rig.ask("openstack", &call, json!({"operating_status": "ONLINE"})).await;
        rig.until_all_ready().await;
        assert_eq!(rig.writes(), writes);
    });
}

/// https://github.com/kubernetes-sigs/cluster-api-provider-openstack/issues/1114
/// https://github.com/terraform-provider-openstack/terraform-provider-openstack/issues/1734
#[test]
fn a_balancer_whose_create_fails_is_not_forgotten_and_leaks_no_address() {
    scenario(async |rig| {
        rig.set_rule(|call| {
            (call.writes && call.name.ends_with("/loadbalancers")).then_some(Fault::CrashAfter)
        });
        apply_balancer(rig, json!({"tags": ["lab_fail=create"]}));
        apply_gateway(rig);
        apply(rig, "FloatingIP", "public", json!({"pool": "public", "loadbalancerIdRef": to("lb")}));
        rig.run_for(30 * POLL_INTERVAL).await;
        let stalled = condition(&rig.get("lb").unwrap(), "Stalled").clone();
        assert!(stalled["message"].as_str().unwrap().contains("failover"), "{stalled}");
        assert!(
            listed(rig, "loadbalancers").await.len() <= 1 && accepted(rig, "POST /v2.0/floatingips") <= 1
        );
        rig.assert_quiet(QUIET).await;
        rig.clear().await;
    });
}

#[test]
fn a_failed_balancer_says_what_to_do_and_goes_with_its_parts() {
    scenario(async |rig| {
        let message = break_balancer(rig).await;
        assert!(message.contains(&format!("failover {}", rig.id_of("lb").unwrap())), "{message}");
        rig.edit("one", json!({"weight": 7}));
        let message = rig.until_reason("one", "ResourceFailed").await;
        assert!(message.contains("load balancer"), "{message}");
        let earlier = rig.writes().len();
        rig.clear().await;
        assert_eq!(rig.writes()[earlier..], ["lb: DELETE", "sub: DELETE", "net: DELETE"]);
        assert_eq!(conflicts(rig), 0);
    });
}

#[test]
#[ignore = "left to `make test-all`"]
fn a_failed_balancer_takes_no_part_that_is_to_stay() {
    for way in ["is not deleted", "is orphaned", "is paused", "needs approval"] {
        scenario(async |rig| {
            break_balancer(rig).await;
            match way {
                "is orphaned" => rig.patch("one", &json!({"spec": {"deletionPolicy": "Orphan"}})),
                "needs approval" => rig.patch("one", &json!({"spec": {"deletionPolicy": "Approve"}})),
                "is paused" => rig.annotate("one", "crossplane.io/paused", "true"),
                _ => {}
            }
            TREE.iter().filter(|it| **it != "one" || way != "is not deleted").for_each(|it| rig.delete(it));
            rig.run_for(30 * POLL_INTERVAL).await;
            assert_eq!(listed(rig, "pools/{web}/members").await.len(), 1, "one that {way}");
            rig.until_reason("lb", "InUse").await;
        });
    }
}

#[test]
#[ignore = "left to `make test-all`"]
fn a_failed_balancer_takes_no_part_of_someone_elses() {
    scenario(async |rig| {
        apply_tree(rig);
        rig.until_all_ready().await;
        let theirs = json!({"member": {"address": "10.1.0.200", "protocol_port": 80}});
        let theirs = octavia(rig, "POST", "pools/{web}/members", theirs).await["member"]["id"].take();
        rig.run_for(POLL_INTERVAL).await;
        rig.edit("lb", json!({"tags": ["lab_fail=update"]}));
        rig.run_for(POLL_INTERVAL).await;
        TREE.iter().for_each(|it| rig.delete(it));
        rig.run_for(30 * POLL_INTERVAL).await;
        let message = rig.until_reason("lb", "InUse").await;
        assert!(message.contains(theirs.as_str().unwrap()), "{message}");
        assert_eq!(listed(rig, "pools/{web}/members").await.len(), 2);
    });
}

#[test]
fn a_replacement_that_cannot_work_deletes_nothing() {
    let edits = [
        ("lb", json!({"vipAddress": "10.9.0.9"}), "is not in"),
        ("lb", json!({"loadbalancerProvider": "amphore"}), "amphora"),
        ("web", json!({"protocol": "UDP"}), "cannot have a pool for UDP"),
        ("http", json!({"protocol": "UDP"}), "cannot have a pool for HTTP"),
        ("check", json!({"type": "SCTP"}), "takes no monitor"),
    ];
    for (name, edit, words) in edits {
        scenario(async |rig| {
            apply_tree(rig);
            rig.until_all_ready().await;
            let parts = if name == "lb" {
                &TREE[1..]
            } else if name == "web" {
                &TREE[3..]
            } else {
                &[]
            };
            parts.iter().for_each(|it| rig.delete(it));
            rig.run_for(2 * POLL_INTERVAL).await;
            let writes = rig.writes();
            rig.patch(name, &json!({"spec": {"replacePolicy": "Auto", "forProvider": edit}}));
            rig.run_for(10 * POLL_INTERVAL).await;
            let stalled = condition(&rig.get(name).unwrap(), "Stalled").clone();
            assert!(stalled["message"].to_string().contains(words), "{stalled}");
            assert_eq!(rig.writes(), writes);
        });
    }
}

#[test]
fn a_failed_balancer_is_replaced_by_the_steps_in_its_messages() {
    scenario(async |rig| {
        break_balancer(rig).await;
        let old = rig.id_of("lb");
        rig.approve(&rig.get("lb").unwrap());
        assert!(rig.until_reason("lb", "InUse").await.contains("repair it, or delete them"));
        TREE[1..].iter().for_each(|it| rig.delete(it));
        rig.until("the parts to go", |rig| TREE[1..].iter().all(|it| rig.get(it).is_none())).await;
        apply_parts(rig);
        rig.until_all_ready().await;
        assert!(rig.id_of("lb") != old && listed(rig, "loadbalancers").await.len() == 1);
    });
}
