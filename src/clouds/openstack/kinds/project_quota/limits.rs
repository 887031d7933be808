//! The three services that keep quotas, and their limits by the names that a spec gives them.

use std::collections::BTreeMap;

use super::spec::{ComputeLimits, NetworkLimits, VolumeLimits};
use crate::clouds::openstack::prelude::*;
use crate::clouds::openstack::rest::snake_case;
use crate::clouds::openstack::service::Service;

/// By fields such as `compute.keyPairs`.
pub type Limits = BTreeMap<String, i64>;

const BY_TYPE: &str = "volumeTypeQuota";

pub struct Section {
    /// In the spec.
    pub name: &'static str,
    pub service: &'static Service,
    path: &'static str,
    wrapper: &'static str,
    defaults: &'static str,
    schema: fn() -> schemars::Schema,
}

pub const SECTIONS: &[Section] = &[
    Section {
        name: "compute",
        service: &NOVA,
        path: "os-quota-sets",
        wrapper: "quota_set",
        defaults: "defaults",
        schema: || schemars::schema_for!(ComputeLimits),
    },
    Section {
        name: "network",
        service: &NEUTRON,
        path: "quotas",
        wrapper: "quota",
        defaults: "default",
        schema: || schemars::schema_for!(NetworkLimits),
    },
    Section {
        name: "volume",
        service: &CINDER,
        path: "os-quota-sets",
        wrapper: "quota_set",
        defaults: "defaults",
        schema: || schemars::schema_for!(VolumeLimits),
    },
];

impl Section {
    pub fn of(field: &str) -> Option<&'static Self> {
        SECTIONS.iter().find(|it| field.split('.').next() == Some(it.name))
    }

    pub fn call(&self, method: Method, project: &str) -> Request {
        self.service.call(method, &[self.path, project]).in_any_scope()
    }

    pub async fn read(&self, cloud: &OpenStack, project: &str) -> Result<Limits> {
        cloud.get(self.call(Method::GET, project), self.wrapper).await.map(|it| self.known_in(&it))
    }

    pub async fn defaults(&self, cloud: &OpenStack, project: &str) -> Result<Limits> {
        let request = self.service.get(&[self.path, project, self.defaults]).in_any_scope();
        cloud.get(request, self.wrapper).await.map(|it| self.known_in(&it))
    }

    /// Those that a spec can name.
    fn known_in(&self, reply: &Map<String, Value>) -> Limits {
        let schema = (self.schema)().to_value();
        let names = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.clone());
        let is_by_type =
            |key: &&String| ["volumes_", "gigabytes_", "snapshots_"].iter().any(|it| key.starts_with(it));
        let by_type = reply.keys().filter(is_by_type).map(|key| format!("{BY_TYPE}.{key}"));
        let fields = names.chain(by_type).map(|name| format!("{}.{name}", self.name));
        fields.filter_map(|field| Some((field.clone(), reply.get(&member(&field))?.as_i64()?))).collect()
    }

    pub fn update(&self, project: &str, limits: &Limits) -> Request {
        let members = Value::from_iter(limits.iter().map(|(field, limit)| (member(field), *limit)));
        self.call(Method::PUT, project).body(json!({self.wrapper: members}))
    }
}

/// What the service calls a field.
fn member(field: &str) -> String {
    match field.splitn(3, '.').collect::<Vec<_>>()[..] {
        [_, BY_TYPE, key] => key.to_owned(),
        [_, name] => snake_case(name),
        _ => field.to_owned(),
    }
}

pub fn in_spec(spec: &Value) -> Limits {
    let numbers = |prefix: String, map: &Value| {
        let entries = map.as_object().into_iter().flatten();
        Vec::from_iter(entries.filter_map(|(name, it)| Some((format!("{prefix}.{name}"), it.as_i64()?))))
    };
    let plain = SECTIONS.iter().flat_map(|it| numbers(it.name.to_owned(), &spec[it.name]));
    plain.chain(numbers(format!("volume.{BY_TYPE}"), &spec["volume"][BY_TYPE])).collect()
}

pub fn as_spec(limits: &Limits) -> Value {
    let mut spec = json!({});
    for (field, limit) in limits {
        *field.splitn(3, '.').fold(&mut spec, |it, name| &mut it[name]) = json!(limit);
    }
    spec
}

/// The name of the volume type that a field is about.
pub fn volume_type(field: &str) -> Option<&str> {
    Some(field.strip_prefix("volume.")?.strip_prefix(BY_TYPE)?.split_once('_')?.1)
}
