//! What a platform team does as an administrator, on real OpenStack.

mod extensions;
mod identity;
mod logins;
mod new_team;

use serde_json::Value;

use crate::stage::{Cloud, list};

/// As an administrator sees them.
async fn in_neutron(cloud: &Cloud, plural: &str, query: &str) -> Vec<Value> {
    let mut reply = cloud.admin.get("network", &format!("/v2.0/{}?{query}", plural.replace('_', "-"))).await;
    list(reply[plural].take())
}

async fn is_in_keystone(cloud: &Cloud, path: &str) -> bool {
    let (status, reply) = cloud.admin.try_send(reqwest::Method::GET, "identity", path, Value::Null).await;
    assert!([200, 204, 404].contains(&status), "{path}: {reply}");
    status != 404
}
