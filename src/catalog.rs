//! The list of clouds. Each lists its own kinds, with `kinds!`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use clap::builder::PossibleValuesParser;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::api::{BUDGET, ConfigKind, KindId, cloud_of};
use crate::clouds::{aiven, aws, ionos, openstack};
use crate::kind::{Cloud, ManagedKind, Registry, crd};
use crate::observe::{AnyCloud, AnyKind, erase_cloud, erase_kind};

pub struct Entry {
    pub cloud: Arc<dyn AnyCloud>,
    pub kinds: Vec<Arc<dyn AnyKind>>,
}

impl Entry {
    fn of<C: Cloud>() -> Self {
        let mut entry = Self { cloud: erase_cloud::<C>(), kinds: Vec::new() };
        C::register(&mut entry);
        entry
    }

    pub fn name(&self) -> &'static str {
        cloud_of(self.cloud.group())
    }
}

impl<C> Registry<C> for Entry {
    fn add<K: ManagedKind<Cloud = C>>(&mut self) {
        self.kinds.push(erase_kind::<K>());
    }
}

pub fn clouds() -> Vec<Entry> {
    vec![
        Entry::of::<openstack::OpenStack>(),
        Entry::of::<aiven::Aiven>(),
        Entry::of::<ionos::Ionos>(),
        Entry::of::<aws::Aws>(),
    ]
}

/// The flags by which an install leaves kinds out.
#[derive(clap::Args, Debug, Default)]
pub struct Selection {
    /// Only these clouds [default: all]
    #[arg(long, env = "SETTLE_CLOUDS", value_delimiter = ',', value_name = "NAMES")]
    #[arg(value_parser = PossibleValuesParser::new(clouds().iter().map(Entry::name)))]
    clouds: Vec<String>,

    /// Of OpenStack's kinds, only those of these services [default: all]
    #[arg(long, env = "SETTLE_OPENSTACK_SERVICES", value_delimiter = ',', value_name = "NAMES")]
    #[arg(value_parser = PossibleValuesParser::new(services()))]
    openstack_services: Vec<String>,
}

impl Selection {
    pub fn clouds(&self) -> Vec<Entry> {
        let allows = |chosen: &[String], name: &str| {
            chosen.is_empty() || name.is_empty() || chosen.iter().any(|it| it == name)
        };
        let mut chosen = clouds();
        chosen.retain(|entry| allows(&self.clouds, entry.name()));
        chosen
            .iter_mut()
            .for_each(|it| it.kinds.retain(|kind| allows(&self.openstack_services, kind.info().service)));
        chosen
    }
}

fn services() -> BTreeSet<&'static str> {
    kinds().map(|kind| kind.info().service).filter(|it| !it.is_empty()).collect()
}

/// The kinds of resource of all clouds.
pub fn kinds() -> impl Iterator<Item = Arc<dyn AnyKind>> {
    clouds().into_iter().flat_map(|entry| entry.kinds)
}

/// Each kind of resource, after the name of its cloud.
pub fn managed_kinds() -> Vec<(&'static str, &'static str)> {
    kinds().map(|kind| kind.id()).map(|(group, kind)| (cloud_of(group), kind)).collect()
}

/// Every kind that settle has a CRD for.
pub fn kind_ids() -> Vec<KindId> {
    kind_ids_of(&clouds())
}

pub fn kind_ids_of(clouds: &[Entry]) -> Vec<KindId> {
    let of_cloud = |Entry { cloud, kinds }: &Entry| {
        let configs = ConfigKind::ALL.map(|kind| (cloud.group(), kind.name()));
        Vec::from_iter(kinds.iter().map(|kind| kind.id()).chain(configs))
    };
    clouds.iter().flat_map(of_cloud).chain([BUDGET]).collect()
}

/// The schema of a kind's `spec`, or null. Each is built when it is first asked for, since all would take too long.
pub fn spec_schema(group: &str, kind: &str) -> Result<Arc<Value>, String> {
    static BUILT: Mutex<BTreeMap<(String, String), Arc<Value>>> = Mutex::new(BTreeMap::new());
    let key = (group.to_owned(), kind.to_owned());
    if let Some(schema) = BUILT.lock().get(&key) {
        return Ok(schema.clone());
    }
    let mut clouds = clouds();
    clouds.retain(|entry| entry.cloud.group() == group);
    clouds.iter_mut().for_each(|entry| entry.kinds.retain(|it| it.id().1 == kind));
    let crd =
        crds_of(&clouds)?.into_iter().find(|crd| crd.spec.group == group && crd.spec.names.kind == kind);
    let schema =
        Arc::new(json!(crd)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].take());
    BUILT.lock().insert(key, schema.clone());
    Ok(schema)
}

pub fn crds_of(clouds: &[Entry]) -> Result<Vec<CustomResourceDefinition>, String> {
    let of_cloud = |entry: &Entry| {
        entry.kinds.iter().map(|kind| kind.crd()).chain(entry.cloud.crds()).collect::<Vec<_>>()
    };
    let crds = clouds.iter().flat_map(of_cloud).chain([crd::of_budget()]);
    crds.collect::<Result<_, _>>().map_err(|error| format!("a CRD cannot be built: {error}"))
}
