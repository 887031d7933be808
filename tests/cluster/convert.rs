//! What `settle convert` prints, on the real API server and on real OpenStack.

use reqwest::Method;
use serde_json::{Value, json};

use crate::estate::stack::named;
use crate::stage::*;

const FIXTURES: [&str; 10] = [
    "instancev2-2024",
    "instancev2-live",
    "convert/openstack-git",
    "convert/openstack-live",
    "convert/openstack-2024",
    "convert/openstack-service",
    "convert/openstack-platform",
    "convert/ionos-git",
    "convert/ionos-live",
    "convert/aiven",
];

async fn convert(manifests: &str) -> String {
    try_run(&binary(), &["convert", "-f", "-"], manifests).await.unwrap_or_else(|error| panic!("{error}"))
}

/// The converter checks no pattern and no CEL rule.
#[tokio::test]
async fn the_api_server_accepts_every_converted_fixture() {
    let cluster = Cluster::in_new_namespace(&unique_name(), "openstack").await;
    for name in FIXTURES {
        let manifests = read_file(&format!("tests/fixtures/{name}.yaml"));
        let converted =
            convert(&manifests.replace("namespace: shop", &format!("namespace: {}", cluster.namespace)))
                .await;
        let arguments = ["apply", "--dry-run=server", "--validate=strict", "-o", "name", "-f", "-"];
        let accepted = cluster
            .try_kubectl(&arguments, &converted)
            .await
            .unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(accepted.lines().count(), documents(&converted).len(), "{name}");
    }
}

/// Builds what `openstack-live.yaml` describes, as the provider would have, and returns that file with the real ids.
async fn build_estate(cloud: &Cloud) -> String {
    let post = async |service: &str, path: &str, body: Value| {
        cloud.member.send(Method::POST, service, path, body).await
    };
    let public = text(&cloud.member.get("network", "/v2.0/networks?name=public").await["networks"][0]["id"]);
    let network = cloud.neutron("network", json!({"name": "Front", "mtu": 1400})).await;
    let subnet = json!({"name": "Front", "network_id": network, "ip_version": 4, "cidr": "10.20.1.0/24"});
    let subnet = cloud.neutron("subnet", subnet).await;
    let router = cloud
        .neutron("router", json!({"name": "Edge", "external_gateway_info": {"network_id": public}}))
        .await;
    let path = format!("/v2.0/routers/{router}/add_router_interface");
    let interface = text(
        &cloud.member.send(Method::PUT, "network", &path, json!({"subnet_id": subnet})).await["port_id"],
    );

    let group = cloud.neutron("security_group", json!({"name": "Web"})).await;
    let defaults = list(cloud.in_neutron("security_group", &group).await["security_group_rules"].take());
    let is_open = |rule: &&Value| rule["direction"] == "egress" && rule["ethertype"] == "IPv4";
    let egress = text(&defaults.iter().find(is_open).unwrap()["id"]);
    let https = json!({"security_group_id": group, "direction": "ingress", "protocol": "tcp", "port_range_min": 443, "port_range_max": 443});
    let https = cloud.neutron("security_group_rule", https).await;
    let port = json!({"name": "Web", "network_id": network, "security_groups": [group], "fixed_ips": [{"ip_address": "10.20.1.10"}]});
    let port = cloud.neutron("port", port).await;
    let address = cloud.neutron("floatingip", json!({"floating_network_id": public, "port_id": port})).await;

    cloud.key_pair("Deploy").await;
    let apart = json!({"server_group": {"name": "Web", "policies": ["soft-anti-affinity"]}});
    let apart = text(&post("compute", "/os-server-groups", apart).await["server_group"]["id"]);
    let networks = json!([{"port": port}, {"uuid": network, "fixed_ip": "10.20.1.50"}]);
    let server = json!({"name": "Web", "flavorRef": SMALL, "imageRef": IMAGE_ID, "key_name": "Deploy", "networks": networks});
    let server = json!({"server": server, "os:scheduler_hints": {"group": apart}});
    let server = text(&post("compute", "/servers", server).await["server"]["id"]);
    let volume = json!({"volume": {"name": "Data", "size": 1, "volume_type": "Standard"}});
    let volume = text(&post("block-storage", "/volumes", volume).await["volume"]["id"]);
    cloud.until_status(&server, "ACTIVE").await;
    cloud.until_volume_is(&volume, "available").await;
    let path = format!("/servers/{server}/os-volume_attachments");
    post("compute", &path, json!({"volumeAttachment": {"volumeId": volume}})).await;
    cloud.until_volume_is(&volume, "in-use").await;

    let ids = [
        &network, &subnet, &router, &interface, &port, &group, &https, &address, &volume, &server, &apart,
        &public, &egress,
    ];
    (1..).zip(ids).fold(read_file("tests/fixtures/convert/openstack-live.yaml"), |manifests, (number, id)| {
        manifests.replace(&format!("00000000-0000-4000-8000-0000000000{number:02}"), id)
    })
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_running_estate_is_adopted_and_only_marked() {
    let (scene, cloud) = Scene::in_new_project().await;
    let mut objects = documents(&convert(&build_estate(&cloud).await).await);
    // The scene has a config of its own, which leads through its proxy.
    objects.retain(|object| object["kind"] != "ClusterProviderConfig");
    for object in &objects {
        scene
            .cluster
            .apply(&merged(
                object.clone(),
                json!({"spec": {"providerConfigRef": {"kind": "ProviderConfig"}}}),
            ))
            .await;
    }
    for object in &objects {
        let adopted = scene.until(named(object), "Ready", is_ready).await;
        assert_eq!(
            adopted["status"]["atProvider"]["id"],
            object["metadata"]["annotations"]["crossplane.io/external-name"]
        );
        let mut operations = adopted["status"]["history"].as_array().into_iter().flatten();
        assert!(operations.all(|it| it["verb"] == "Mark"), "{adopted}");
    }
    scene.remove(&Vec::from_iter(objects.iter().map(named))).await;
    assert_eq!(cloud.inventory().await, Vec::<String>::new());
}
