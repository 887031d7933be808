//! Neutron's kinds, where they meet each other and Neutron's habits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use reqwest::Method;
use serde_json::{Value, json};
use settle_sim::proxy::Fault;

use super::*;
use crate::stage::{list, text};

/// A wait is polled by its age, so one that seems to be years old can end only by a wake-up.
async fn stop_polls_of(scene: &Scene, objects: &[Named<'_>]) {
    scene.operator().kill();
    for (kind, name) in objects {
        let mut conditions =
            list(scene.cluster.get(kind, name).await.unwrap()["status"]["conditions"].take());
        conditions.iter_mut().for_each(|it| it["lastTransitionTime"] = json!("2020-01-01T00:00:00Z"));
        let patch = json!({"status": {"conditions": conditions}}).to_string();
        scene
            .cluster
            .kubectl(&["patch", kind, name, "--subresource=status", "--type=merge", "-p", &patch])
            .await;
    }
    scene.operator().start();
    scene.after_more_reads(2 * objects.len()).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_wait_names_what_is_missing_and_ends_when_that_comes() {
    let (scene, cloud) = Scene::in_new_project().await;
    let routes = json!([{"destinationCidr": "10.8.0.0/16", "nextHop": "10.1.0.8"}]);
    scene.apply(ADDRESS, json!({"pool": "public", "portIdRef": to(PORT)})).await;
    scene.apply(PORT, json!({"networkIdRef": to(NETWORK)})).await;
    scene.held(PORT, "ReferenceNotReady", &["Network", "/net does not exist"]).await;
    scene.apply(NETWORK, json!({})).await;
    scene.apply(ROUTER, json!({"externalNetworkName": "public", "routes": routes})).await;
    scene.held(PORT, "ReferenceNotReady", &["has no subnet yet"]).await;
    scene.held(ROUTER, "ReferenceNotReady", &["10.8.0.0/16 via 10.1.0.8", "RouterInterface"]).await;
    scene.held(ADDRESS, "ReferenceNotReady", &["waiting for Port"]).await;

    stop_polls_of(&scene, &[PORT, ROUTER, ADDRESS]).await;
    scene.apply(SUBNET, subnet(json!({}))).await;
    scene.held(ADDRESS, "ReferenceNotReady", &["no router connects Subnet"]).await;
    scene.apply(INTERFACE, interface()).await;
    let stack = [NETWORK, SUBNET, ROUTER, INTERFACE, PORT, ADDRESS];
    scene.all_ready(&stack).await;
    let address = scene.ready_id(ADDRESS).await;
    assert_eq!(cloud.in_neutron("floatingip", &address).await["port_id"], scene.ready_id(PORT).await);
    assert_eq!(writes_to(&scene, "/floatingips"), ["POST", "PUT"]);

    // Two addresses can change places, though a port takes only one at a time.
    let (green, other) = (("Port", "green"), ("FloatingIP", "other"));
    scene.apply(green, json!({"networkIdRef": to(NETWORK)})).await;
    scene.apply(other, json!({"pool": "public", "portIdRef": to(green)})).await;
    scene.ready(other).await;
    scene.edit(ADDRESS, json!({"portIdRef": to(green)})).await;
    scene.held(ADDRESS, "InUse", &["FloatingIP", "this one follows"]).await;
    scene.edit(other, json!({"portIdRef": to(PORT)})).await;
    scene.all_ready(&[ADDRESS, other]).await;
    assert_eq!(cloud.in_neutron("floatingip", &address).await["port_id"], scene.ready_id(green).await);

    scene.delete(&[INTERFACE, PORT, green, other]).await;
    scene.held(INTERFACE, "InUse", &["FloatingIP", "the floating IP 203.0.113."]).await;
    scene.edit(ADDRESS, json!({"portIdRef": null, "noPort": true})).await;
    scene.edit(ROUTER, json!({"routes": []})).await;
    scene.gone(&[INTERFACE, PORT, green, other]).await;
    assert_eq!(cloud.in_neutron("floatingip", &address).await["port_id"], Value::Null);
    clear(&scene, &cloud, &[NETWORK, SUBNET, ROUTER, ADDRESS]).await;
}

#[tokio::test]
async fn shuffled_pools_and_others_tags_are_no_drift_but_the_order_of_name_servers_counts() {
    let (scene, cloud) = Scene::in_new_project().await;
    let is_reversed = AtomicBool::new(false);
    let shuffle = move |reply: &mut Value| {
        let subnet = if reply["subnet"].is_object() {
            reply.get_mut("subnet")
        } else {
            reply.pointer_mut("/subnets/0")
        };
        let pools = subnet.and_then(|it| it["allocation_pools"].as_array_mut());
        pools
            .filter(|_| is_reversed.fetch_not(Ordering::SeqCst))
            .into_iter()
            .for_each(|pools| pools.reverse());
    };
    scene.proxy.inject(|call| call.path.contains("/subnets"), Fault::Rewrite(Arc::new(shuffle)), usize::MAX);
    let pool = json!({"name": "blocks", "prefixes": ["10.4.0.0/16"]});
    let pool = cloud.neutron("subnetpool", pool).await;
    let ranges =
        json!([{"start": "10.4.0.2", "end": "10.4.0.9"}, {"start": "10.4.0.20", "end": "10.4.0.29"}]);
    scene.apply(NETWORK, json!({})).await;
    scene.apply(SUBNET, subnet(json!({"cidr": null, "subnetpoolId": pool, "prefixLength": 26}))).await;
    assert_eq!(scene.ready(SUBNET).await["cidr"], "10.4.0.0/26");
    scene
        .edit(
            SUBNET,
            json!({"allocationPool": ranges, "dnsNameservers": ["10.0.0.1", "10.0.0.2"], "tags": ["ours"]}),
        )
        .await;
    let id = scene.ready_id(SUBNET).await;
    cloud.member.send(Method::PUT, "network", &format!("/v2.0/subnets/{id}/tags/theirs"), Value::Null).await;

    let writes = scene.writes().len();
    scene.operator().restart_with("SETTLE_POLL_INTERVAL", "500ms");
    scene.after_more_reads(2 * 20).await;
    scene.edit(SUBNET, json!({"dnsNameservers": ["10.0.0.2", "10.0.0.1"]})).await;
    scene.ready(SUBNET).await;
    assert_eq!(scene.writes().len(), writes + 1);
    scene.edit(SUBNET, json!({"tags": []})).await;
    scene.ready(SUBNET).await;
    let shown = cloud.in_neutron("subnet", &id).await;
    assert_eq!(
        json!([shown["dns_nameservers"], shown["tags"]]),
        json!([["10.0.0.2", "10.0.0.1"], ["theirs"]])
    );
    scene.remove(&[SUBNET]).await;
    cloud.member.send(Method::DELETE, "network", &format!("/v2.0/subnetpools/{pool}"), Value::Null).await;
    clear(&scene, &cloud, &[NETWORK]).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_default_rule_is_the_groups_until_an_object_takes_it() {
    let (scene, cloud) = Scene::in_new_project().await;
    let (open, other) =
        (json!({"securityGroupIdRef": to(GROUP), "direction": "egress"}), ("SecurityGroupRule", "other"));
    scene.apply(GROUP, json!({})).await;
    scene.apply(RULE, open.clone()).await;
    let (adopted, group) = (scene.ready_id(RULE).await, scene.ready_id(GROUP).await);
    let rules =
        async || list(cloud.in_neutron("security_group", &group).await["security_group_rules"].take());

    scene.edit(GROUP, json!({"deleteDefaultRules": true})).await;
    scene.ready(GROUP).await;
    assert_eq!(Vec::from_iter(rules().await.iter().map(|it| text(&it["id"]))), [&*adopted]);
    scene.apply(other, merged(open.clone(), json!({"remoteIpPrefix": "0.0.0.0/0"}))).await;
    scene.held(other, "NameTaken", &[&adopted, "belongs to SecurityGroupRule"]).await;
    scene.remove(&[other]).await;

    scene.apply(other, merged(open.clone(), json!({"protocol": "udp"}))).await;
    let narrow = scene.ready_id(other).await;
    scene.edit(other, json!({"protocol": null})).await;
    scene.held(other, "NameTaken", &[&adopted, "the old rule is still in force"]).await;

    // An edit that is undone in time goes back to the rule that never stopped working.
    scene.operator().restart_with("SETTLE_SETTLE_FOR", "1h");
    scene.edit(other, json!({"protocol": "tcp"})).await;
    scene.held(other, "Soaking", &[&narrow]).await;
    scene.edit(other, json!({"protocol": "udp"})).await;
    assert_eq!((scene.ready_id(other).await, rules().await.len()), (narrow, 2));
    scene.remove(&[other]).await;
    scene.operator().restart_with("SETTLE_SETTLE_FOR", "1s");

    // The new rule is there before the old one goes, even if its answer is lost.
    let offices =
        cloud.neutron("address_group", json!({"name": "offices", "addresses": ["192.0.2.0/24"]})).await;
    let (writes, lost) = (writes_to(&scene, "-rules").len(), scene.inject(|_| true, Fault::DropReply));
    scene.edit(RULE, json!({"remoteAddressGroupId": offices})).await;
    scene.ready_after(RULE, &adopted).await;
    assert_eq!(
        (lost.hits(), &writes_to(&scene, "-rules")[writes..]),
        (1, &["POST".to_owned(), "DELETE".to_owned()][..])
    );
    assert_eq!(
        Vec::from_iter(rules().await.iter().map(|it| text(&it["remote_address_group_id"]))),
        [offices]
    );
    clear(&scene, &cloud, &[GROUP, RULE]).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn interfaces_may_share_a_port_or_take_a_given_one() {
    let (scene, cloud) = Scene::in_new_project().await;
    let [six, other_six] = ["six", "other-six"].map(|name| [("Subnet", name), ("RouterInterface", name)]);
    scene.apply(NETWORK, json!({})).await;
    scene.apply(ROUTER, json!({})).await;
    for ([block, link], cidr) in [(six, "2001:db8:1::/64"), (other_six, "2001:db8:2::/64")] {
        scene.apply(block, subnet(json!({"cidr": cidr}))).await;
        scene.apply(link, json!({"routerIdRef": to(ROUTER), "subnetIdRef": to(block)})).await;
    }
    scene.apply(SUBNET, subnet(json!({}))).await;
    scene.apply(PORT, json!({"networkIdRef": to(NETWORK), "fixedIp": [{"ipAddress": "10.1.0.9"}]})).await;
    scene.apply(INTERFACE, json!({"routerIdRef": to(ROUTER), "portIdRef": to(PORT)})).await;
    assert_eq!(scene.ready(INTERFACE).await["address"], "10.1.0.9");
    scene.delete(&[INTERFACE]).await;
    scene.held(INTERFACE, "InUse", &["would delete Port"]).await;
    let shared = scene.ready_id(six[1]).await;
    assert_eq!(scene.ready_id(other_six[1]).await, shared);

    scene.edit_spec(other_six[1], json!({"deletionPolicy": "Orphan"})).await;
    scene.remove(&[other_six[1]]).await;
    let heir = json!({"forProvider": {"routerIdRef": to(ROUTER), "subnetIdRef": to(other_six[0])}});
    scene.adopt(other_six[1], &shared, heir).await;
    scene.ready(other_six[1]).await;
    scene.remove(&six).await;
    let addresses = cloud.in_neutron("port", &shared).await["fixed_ips"].take();
    assert_eq!(Vec::from_iter(list(addresses).iter().map(|it| text(&it["ip_address"]))), ["2001:db8:2::"]);
    clear(&scene, &cloud, &[NETWORK, SUBNET, other_six[0], ROUTER, PORT, INTERFACE, other_six[1]]).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn an_administrator_can_build_the_outside_too() {
    let (scene, cloud) = Scene::in_new_project_with(&crate::stage::unique_name(), "admin").await;
    scene.apply(NETWORK, json!({"external": true})).await;
    scene.apply(SUBNET, subnet(json!({"cidr": "198.51.100.0/24", "allocationPool": [{"start": "198.51.100.10", "end": "198.51.100.19"}]}))).await;
    scene.apply(ROUTER, json!({"externalNetworkIdRef": to(NETWORK), "enableSnat": false})).await;
    scene
        .apply(
            ADDRESS,
            json!({"poolRef": to(NETWORK), "subnetIdRef": to(SUBNET), "address": "198.51.100.77"}),
        )
        .await;
    assert_eq!(scene.ready(ADDRESS).await["address"], "198.51.100.77");
    let gateway =
        cloud.in_neutron("router", &scene.ready_id(ROUTER).await).await["external_gateway_info"].take();
    assert_eq!(
        (&gateway["enable_snat"], list(gateway["external_fixed_ips"].clone()).len()),
        (&json!(false), 1)
    );
    clear(&scene, &cloud, &[NETWORK, SUBNET, ROUTER, ADDRESS]).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_refused_field_keeps_no_group_on_a_port_and_slaac_keeps_no_subnet() {
    let (scene, cloud) = Scene::in_new_project().await;
    let (six, namesake) = (("Subnet", "six"), cloud.neutron("security_group", json!({"name": "web"})).await);
    scene.apply(NETWORK, json!({})).await;
    scene.apply(SUBNET, subnet(json!({}))).await;
    scene.apply(six, subnet(json!({"cidr": "2001:db8::/64", "ipv6AddressMode": "slaac"}))).await;
    scene.apply(GROUP, json!({})).await;
    scene.do_as_asked(GROUP, "NameTaken", &[&namesake]).await;
    scene.ready(GROUP).await;
    scene.apply(PORT, json!({"networkIdRef": to(NETWORK), "securityGroupIds": ["web"]})).await;
    let port = scene.ready_id(PORT).await;
    let shown = async |member: &str| list(cloud.in_neutron("port", &port).await[member].take());
    assert_eq!(
        (shown("security_groups").await, shown("fixed_ips").await.len()),
        (vec![json!(scene.ready_id(GROUP).await)], 2)
    );

    scene.edit(PORT, json!({"binding": {"vnicType": "telepathy"}, "securityGroupIds": []})).await;
    scene.held(PORT, "Rejected", &["binding.vnicType"]).await;
    scene.remove(&[GROUP, six]).await;
    assert_eq!((shown("security_groups").await.len(), shown("fixed_ips").await.len()), (0, 1));
    cloud
        .member
        .send(Method::DELETE, "network", &format!("/v2.0/security-groups/{namesake}"), Value::Null)
        .await;
    clear(&scene, &cloud, &[NETWORK, SUBNET, PORT]).await;
}
