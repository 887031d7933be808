//! OpenStack's kinds together, on the real services. Each test has a project of its own, and leaves it empty.

mod balancers;
mod data;
mod networking;
mod obstacles;
mod rollouts;
mod servers;
mod sharing;
pub mod stack;
mod volumes;
mod web_service;

use serde_json::{Value, json};

use crate::stage::{Cloud, IMAGE_ID, Named, Scene, merged};

pub const NETWORK: Named = ("Network", "net");
pub const SUBNET: Named = ("Subnet", "sub");
pub const ROUTER: Named = ("Router", "router");
pub const INTERFACE: Named = ("RouterInterface", "link");
pub const PORT: Named = ("Port", "port");
pub const GROUP: Named = ("SecurityGroup", "web");
pub const RULE: Named = ("SecurityGroupRule", "rule");
pub const ADDRESS: Named = ("FloatingIP", "address");
pub const SERVER: Named = ("Instance", "server");
pub const VOLUME: Named = ("Volume", "data");
pub const ATTACHMENT: Named = ("VolumeAttach", "data");

pub fn to((_, name): Named) -> Value {
    json!({"name": name})
}

pub fn subnet(changes: Value) -> Value {
    merged(json!({"networkIdRef": to(NETWORK), "cidr": "10.1.0.0/24"}), changes)
}

fn interface() -> Value {
    json!({"routerIdRef": to(ROUTER), "subnetIdRef": to(SUBNET)})
}

pub fn server(changes: Value) -> Value {
    merged(json!({"flavorName": "small", "imageId": IMAGE_ID, "network": []}), changes)
}

/// A subnet behind a router with a gateway.
pub async fn apply_routed_subnet(scene: &Scene, router: Value) -> [Named<'static>; 4] {
    scene.apply(NETWORK, json!({})).await;
    scene.apply(SUBNET, subnet(json!({}))).await;
    scene.apply(ROUTER, merged(json!({"externalNetworkName": "public"}), router)).await;
    scene.apply(INTERFACE, interface()).await;
    [NETWORK, SUBNET, ROUTER, INTERFACE]
}

pub async fn clear(scene: &Scene, cloud: &Cloud, objects: &[Named<'_>]) {
    scene.remove(objects).await;
    assert_eq!(cloud.inventory().await, Vec::<String>::new());
}

/// The methods of the operator's writes to anything whose path has `part`.
fn writes_to(scene: &Scene, part: &str) -> Vec<String> {
    scene
        .writes()
        .iter()
        .filter(|write| write.contains(part))
        .filter_map(|write| Some(write.split_once(' ')?.0.to_owned()))
        .collect()
}
