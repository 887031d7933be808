//! Where requests go while members, pools and balancers change.

use super::*;

/// The methods of an object's writes.
fn methods_of(rig: &Rig, name: &str) -> Vec<String> {
    let own =
        rig.writes().into_iter().filter_map(|it| Some(it.strip_prefix(name)?.strip_prefix(": ")?.to_owned()));
    own.map(|it| it.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn a_member_follows_its_server_to_a_new_address_and_through_a_replacement() {
    scenario(async |rig| {
        apply_balancer(rig, json!({}));
        apply_pool(rig, "web");
        apply_server(rig, "10.1.0.50");
        let spec = json!({"poolIdRef": to("web"), "instanceIdRef": to("server"), "protocolPort": 8080});
        apply(rig, "PoolMember", "one", spec);
        let addresses = async |rig: &Rig| {
            Vec::from_iter(listed(rig, "pools/{web}/members").await.iter().map(|it| it["address"].clone()))
        };
        rig.until_all_ready().await;
        assert_eq!(addresses(rig).await, ["10.1.0.50"]);

        rig.edit("server", json!({"network": [{"uuidRef": to("net"), "fixedIpV4": "10.1.0.51"}]}));
        rig.run_for(5 * POLL_INTERVAL).await;
        rig.until_all_ready().await;
        assert_eq!(addresses(rig).await, ["10.1.0.51"]);
        assert_eq!(methods_of(rig, "one"), ["POST", "PUT", "POST", "PUT", "DELETE"]);

        let network = json!([{"uuidRef": to("net"), "fixedIpV4": "10.1.0.52"}]);
        rig.edit("server", json!({"configDrive": true, "network": network}));
        approve_replacement(rig, "server").await;
        assert_eq!(addresses(rig).await, ["10.1.0.52"]);
        // The Pool's status counts its members at the next poll.
        rig.run_for(2 * POLL_INTERVAL).await;
        rig.assert_quiet(QUIET).await;
        rig.clear().await;
    });
}

#[test]
fn a_balancer_is_replaced_once_its_parts_are_off_it_and_its_floating_ip_follows() {
    scenario(async |rig| {
        apply_tree(rig);
        apply_gateway(rig);
        apply(rig, "FloatingIP", "public", json!({"pool": "public", "loadbalancerIdRef": to("lb")}));
        rig.until_all_ready().await;
        let (address, old) = (rig.id_of("public").unwrap(), rig.id_of("lb"));
        rig.edit("lb", json!({"vipAddress": "10.1.0.9"}));
        rig.until_reason("lb", "ApprovalRequired").await;
        rig.approve(&rig.get("lb").unwrap());
        let message = rig.until_reason("lb", "InUse").await;
        assert!(
            message.contains("Listener shop/http, Pool shop/web; undo")
                && message.contains("apply them again")
        );
        TREE[1..].iter().for_each(|it| rig.delete(it));
        rig.until("a new balancer", |rig| rig.id_of("lb").is_some() && rig.id_of("lb") != old).await;
        apply_parts(rig);
        rig.until_all_ready().await;
        rig.run_for(2 * POLL_INTERVAL).await;
        let shown =
            rig.ask("openstack", &format!("GET network /v2.0/floatingips/{address}"), Value::Null).await;
        assert_eq!(shown["floatingip"]["fixed_ip_address"], "10.1.0.9");
        assert_eq!(listed(rig, "listeners").await[0]["default_pool_id"], rig.id_of("web").unwrap());
        assert_eq!((listed(rig, "pools/{web}/members").await.len(), conflicts(rig)), (1, 0));
        rig.assert_quiet(QUIET).await;
        rig.clear().await;
    });
}

#[test]
fn traffic_moves_to_a_new_pool_only_once_that_has_its_members() {
    scenario(async |rig| {
        apply_tree(rig);
        rig.until_all_ready().await;
        rig.edit("http", json!({"defaultPoolIdRef": to("green")}));
        apply_pool(rig, "green");
        (0..3).for_each(|it| apply_member(rig, &format!("green-{it}"), "green", 150 + it));
        rig.until_all_ready().await;
        assert!(rig.writes().last().unwrap().starts_with("http: PUT"), "{:?}", rig.writes());
    });
}

#[test]
fn a_pool_that_names_its_listener_joins_the_new_one_before_it_leaves_the_old() {
    scenario(async |rig| {
        apply_balancer(rig, json!({}));
        apply_listener(rig, "old", json!({}));
        apply_listener(rig, "new", json!({"protocolPort": 8080}));
        apply(rig, "Pool", "web", json!({"listenerIdRef": to("old"), "protocol": "HTTP"}));
        rig.until_all_ready().await;
        rig.edit("web", json!({"listenerIdRef": to("new")}));
        rig.until_all_ready().await;
        let calls = Vec::from_iter(rig.lock().evidence.accepted.iter().map(|it| it.name.clone()));
        let [.., first, last] = &calls[..] else { unreachable!() };
        assert!(first.ends_with(&rig.id_of("new").unwrap()) && last.ends_with(&rig.id_of("old").unwrap()));

        rig.edit("new", json!({"protocolPort": 8081}));
        approve_replacement(rig, "new").await;
        let served = listed(rig, "listeners").await.into_iter().filter(|it| !it["default_pool_id"].is_null());
        assert_eq!(Vec::from_iter(served.map(|it| it["protocol_port"].clone())), [8081]);
        rig.assert_quiet(QUIET).await;
        rig.clear().await;
    });
}

#[test]
fn a_member_that_is_online_stays_until_its_successor_has_passed_a_check() {
    scenario(async |rig| {
        let set_health = async |rig: &Rig, status: &str| {
            let call = format!("PUT load-balancer /lab/members/{}", rig.id_of("one").unwrap());
            rig.ask("openstack", &call, json!({"operating_status": status})).await;
        };
        apply_tree(rig);
        rig.until_all_ready().await;
        set_health(rig, "ONLINE").await;
        let old = rig.id_of("one");
        rig.edit("one", json!({"protocolPort": 9999}));
        rig.until("a new member", |rig| rig.id_of("one") != old).await;
        set_health(rig, "OFFLINE").await;
        rig.run_for(10 * POLL_INTERVAL).await;
        assert!(rig.until_reason("one", "Unhealthy").await.contains("10.1.0.101:9999"));
        assert_eq!(listed(rig, "pools/{web}/members").await.len(), 2);
        set_health(rig, "ONLINE").await;
        rig.until_all_ready().await;
        assert_eq!(listed(rig, "pools/{web}/members").await.len(), 1);
    });
}
