//! The quotas that an administrator sets in Nova, Neutron and Cinder. Nothing enforces them.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::wire::{Outcome, Refusal, Reply, Request};

/// What has been set, by service and project.
#[derive(Default)]
pub struct Quotas(BTreeMap<(&'static str, String), Map<String, Value>>);

/// The lab's.
fn defaults(service: &str) -> Value {
    match service {
        "compute" => json!({
            "instances": 2000, "cores": 10_000, "ram": 4_000_000, "key_pairs": 100, "metadata_items": 128,
            "server_groups": 10, "server_group_members": 10,
        }),
        "network" => json!({
            "network": 5000, "subnet": 5000, "port": 5000, "router": 5000, "floatingip": 5000, "security_group": 5000,
            "security_group_rule": 5000, "subnetpool": -1, "rbac_policy": 10, "trunk": -1,
        }),
        _ => json!({
            "volumes": 5000, "snapshots": 5000, "gigabytes": 500_000, "per_volume_gigabytes": -1, "backups": 10,
            "backup_gigabytes": 1000, "groups": 10, "volumes_Standard": -1, "gigabytes_Standard": -1, "snapshots_Standard": -1,
        }),
    }
}

impl Quotas {
    pub fn route(
        &mut self,
        service: &'static str,
        request: &Request,
        project: &str,
        rest: &[&str],
    ) -> Outcome {
        if request.method != "GET" || request.user()?.project != project {
            request.require_admin("os-quota-sets")?;
        }
        let (wrapper, key) =
            (if service == "network" { "quota" } else { "quota_set" }, (service, project.to_owned()));
        match request.method.as_str() {
            "PUT" => self
                .0
                .entry(key.clone())
                .or_default()
                .extend(request.body[wrapper].as_object().cloned().unwrap_or_default()),
            "DELETE" => drop(self.0.remove(&key)),
            "GET" => {}
            _ => return Err(Refusal::no_route()),
        }
        let mut limits = defaults(service);
        self.0
            .get(&key)
            .filter(|_| rest.is_empty())
            .into_iter()
            .flatten()
            .for_each(|(name, it)| limits[name] = it.clone());
        Ok(Reply::json(200, json!({wrapper: limits})))
    }

    pub fn inventory(&self) -> impl Iterator<Item = String> {
        self.0.keys().map(|(service, project)| format!("quota {service}/{project}"))
    }
}
