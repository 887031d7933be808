//! The fields that need an extension of Neutron's, or an administrator.

use reqwest::Method;
use serde_json::{Value, json};

use super::in_neutron;
use crate::estate::*;
use crate::stage::*;

const POLICY: Named = ("QoSPolicy", "gold");
const POOL: Named = ("SubnetPool", "blocks");
const SHARE: Named = ("RBACPolicy", "share");

async fn assert_shows(scene: &Scene, cloud: &Cloud, (object, member): (Named<'_>, &str), expected: Value) {
    let shown = cloud.in_neutron(member, &scene.ready_id(object).await).await;
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&shown[key], value, "{key} of {shown}");
    }
}

async fn rest_and_remove(scene: &Scene, stack: &[Named<'_>]) {
    let writes = scene.writes();
    scene.restart_and_pass_over(stack.len()).await;
    assert_eq!(scene.writes(), writes);
    scene.remove(stack).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_qos_policy_limits_a_network_a_port_and_a_balancer_and_outlasts_them() {
    const BALANCER: Named = ("LoadBalancer", "front");
    let (scene, cloud) = Scene::as_admin(true).await;
    scene.apply(POLICY, json!({"bandwidthLimitRules": [{"maxKbps": 5000}]})).await;
    scene.apply(NETWORK, json!({"qosPolicyIdRef": to(POLICY)})).await;
    scene.apply(SUBNET, subnet(json!({}))).await;
    scene.apply(PORT, json!({"networkIdRef": to(NETWORK)})).await;
    scene.apply(BALANCER, json!({"vipSubnetIdRef": to(SUBNET), "vipQosPolicyIdRef": to(POLICY)})).await;
    scene
        .apply(SHARE, json!({"qosPolicyIdRef": to(POLICY), "targetProjectId": cloud.admin.project_id}))
        .await;
    let policy = scene.ready_id(POLICY).await;
    scene.ready(PORT).await;
    scene.edit(PORT, json!({"qosPolicyIdRef": to(POLICY)})).await;
    for limited in [(NETWORK, "network"), (PORT, "port")] {
        assert_shows(&scene, &cloud, limited, json!({"qos_policy_id": policy})).await;
    }
    let path = format!("/v2/lbaas/loadbalancers/{}", scene.ready_id(BALANCER).await);
    assert_eq!(cloud.member.get("load-balancer", &path).await["loadbalancer"]["vip_qos_policy_id"], policy);
    scene.ready(SHARE).await;
    assert_eq!(
        in_neutron(&cloud, "rbac_policies", &format!("object_id={policy}")).await[0]["object_type"],
        "qos_policy"
    );

    scene.delete(&[POLICY]).await;
    scene.held(POLICY, "InUse", &["net"]).await;
    rest_and_remove(&scene, &[POLICY, SHARE, NETWORK, SUBNET, PORT, BALANCER]).await;
    assert!(!cloud.exists("network", &format!("/v2.0/qos/policies/{policy}")).await);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn neutron_publishes_a_port_and_a_floating_ip_in_a_zone() {
    const ZONE: Named = ("DNSZone", "zone");
    let (scene, cloud) = Scene::in_new_project().await;
    let domain = format!("{}.example.", scene.cluster.namespace);
    scene.apply(ZONE, json!({"name": domain, "email": "admin@example.org"})).await;
    let zone = scene.ready_id(ZONE).await;
    scene.apply(NETWORK, json!({"dnsDomain": domain.to_uppercase()})).await;
    scene.apply(SUBNET, subnet(json!({"dnsPublishFixedIp": true}))).await;
    scene.apply(PORT, json!({"networkIdRef": to(NETWORK), "dnsName": "DB"})).await;
    scene.apply(ADDRESS, json!({"pool": "public", "dnsName": "www", "dnsDomain": domain})).await;
    scene.ready(PORT).await;
    scene.edit(PORT, json!({"dnsName": "Database"})).await;
    assert_shows(&scene, &cloud, (NETWORK, "network"), json!({"dns_domain": domain})).await;
    assert_shows(&scene, &cloud, (SUBNET, "subnet"), json!({"dns_publish_fixed_ip": true})).await;
    assert_shows(&scene, &cloud, (PORT, "port"), json!({"dns_name": "database"})).await;
    assert_shows(&scene, &cloud, (ADDRESS, "floatingip"), json!({"dns_name": "www", "dns_domain": domain}))
        .await;
    let are_published = async || {
        let sets = list(
            cloud.member.get("dns", &format!("/v2/zones/{zone}/recordsets?type=A")).await["recordsets"]
                .take(),
        );
        (sorted(sets.iter().map(|it| text(&it["name"])))
            == [format!("database.{domain}"), format!("www.{domain}")])
        .then_some(())
    };
    eventually("both names", are_published).await;
    rest_and_remove(&scene, &[NETWORK, SUBNET, PORT, ADDRESS]).await;
    clear(&scene, &cloud, &[ZONE]).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_provider_network_has_its_segments_and_a_subnet_from_a_scoped_pool() {
    const WIDE: Named = ("Network", "wide");
    let (scene, cloud) = Scene::as_admin(true).await;
    let vlan = |network: &str, id: u16| json!({"networkType": "vlan", "physicalNetwork": network, "segmentationId": id});
    let id = fastrand::u16(2000..4000);
    let scope = cloud.neutron("address_scope", json!({"name": "campus", "ip_version": 4})).await;
    scene.apply(NETWORK, json!({"segments": [vlan("storage", id)]})).await;
    scene.apply(WIDE, json!({"segments": [vlan("storage", id + 1), vlan("public", id)]})).await;
    scene
        .apply(POOL, json!({"prefixes": ["10.64.0.0/16"], "addressScopeId": scope, "isDefault": true}))
        .await;
    scene
        .apply(SUBNET, json!({"networkIdRef": to(NETWORK), "subnetpoolIdRef": to(POOL), "prefixLength": 26}))
        .await;
    scene.apply(SHARE, json!({"addressScopeId": scope, "targetProjectId": cloud.admin.project_id})).await;
    let segment = json!({"provider:network_type": "vlan", "provider:physical_network": "storage", "provider:segmentation_id": id});
    assert_shows(&scene, &cloud, (NETWORK, "network"), segment).await;
    assert_eq!(
        list(cloud.in_neutron("network", &scene.ready_id(WIDE).await).await["segments"].take()).len(),
        2
    );
    assert_shows(
        &scene,
        &cloud,
        (POOL, "subnetpool"),
        json!({"address_scope_id": scope, "is_default": true}),
    )
    .await;
    assert_shows(&scene, &cloud, (SUBNET, "subnet"), json!({"cidr": "10.64.0.0/26"})).await;
    scene.ready(SHARE).await;
    assert_eq!(
        in_neutron(&cloud, "rbac_policies", &format!("object_id={scope}")).await[0]["object_type"],
        "address_scope"
    );
    scene.edit(POOL, json!({"isDefault": false})).await;
    assert_shows(&scene, &cloud, (POOL, "subnetpool"), json!({"is_default": false})).await;

    let writes = scene.writes();
    scene.edit(WIDE, json!({"segments": [vlan("storage", id + 2)]})).await;
    scene.held(WIDE, "ApprovalRequired", &["segments"]).await;
    assert_eq!(scene.writes(), writes);
    rest_and_remove(&scene, &[POOL, SHARE, WIDE, NETWORK, SUBNET]).await;
    cloud.member.send(Method::DELETE, "network", &format!("/v2.0/address-scopes/{scope}"), Value::Null).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_volume_of_a_multiattach_type_is_on_two_servers() {
    const TYPE: Named = ("VolumeType", "shared");
    let (scene, cloud) = Scene::as_admin(true).await;
    let (name, pairs) =
        (unique_name(), [(SERVER, ATTACHMENT), (("Instance", "other"), ("VolumeAttach", "other"))]);
    scene.apply(TYPE, json!({"name": name, "extraSpecs": {"multiattach": "<is> True"}})).await;
    scene.apply(VOLUME, json!({"size": 1, "volumeType": name})).await;
    for (instance, attachment) in pairs {
        scene.apply(instance, server(json!({}))).await;
        scene.apply(attachment, json!({"instanceIdRef": to(instance), "volumeIdRef": to(VOLUME)})).await;
    }
    let stack = [TYPE, VOLUME, pairs[0].0, pairs[0].1, pairs[1].0, pairs[1].1];
    scene.all_ready(&stack).await;
    assert_eq!(list(cloud.volume(&scene.ready_id(VOLUME).await).await["attachments"].take()).len(), 2);
    rest_and_remove(&scene, &stack).await;
}

/// Terraform's provider, issue 2048.
#[tokio::test]
async fn one_more_subport_leaves_the_others_alone() {
    const TRUNK: Named = ("Trunk", "uplink");
    let (scene, cloud) = Scene::in_new_project().await;
    let (network, mut ports) = (cloud.neutron("network", json!({})).await, Vec::new());
    for _ in 0..4 {
        ports.push(cloud.neutron("port", json!({"network_id": network})).await);
    }
    let subports = |order: &[usize]| {
        Value::from_iter(order.iter().map(|at| json!({"portId": ports[*at], "segmentationId": 10 * at})))
    };
    scene.apply(TRUNK, json!({"portId": ports[0], "subPort": subports(&[1, 2])})).await;
    let trunk = scene.ready_id(TRUNK).await;
    let revisions =
        async || [cloud.in_neutron("port", &ports[1]).await, cloud.in_neutron("port", &ports[2]).await];
    let (before, writes) = (revisions().await, scene.writes().len());

    scene.edit(TRUNK, json!({"subPort": subports(&[3, 2, 1])})).await;
    scene.ready(TRUNK).await;
    assert_eq!(list(cloud.in_neutron("trunk", &trunk).await["sub_ports"].take()).len(), 3);
    assert_eq!(revisions().await, before);
    assert!(matches!(&scene.writes()[writes..], [only] if only.ends_with("/add_subports")));
    scene.remove(&[TRUNK]).await;
}
