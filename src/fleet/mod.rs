//! What spans objects: the watched caches, accounts and their listings, references, lanes and disruption slots.

mod accounts;
mod cache;
pub mod custody;
mod kin;
mod lanes;
mod ledger;
mod listing;
mod made_secrets;
mod seats;
mod secrets;
mod surroundings;
mod wakeups;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::api::PartialObjectMeta;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, Client};
use serde_json::json;

pub use accounts::Account;
pub use cache::watch;
pub use listing::Listing;

use crate::api::{ConfigKind, Key, KindId, Object};
use crate::clock;
use crate::gate::{Rules, Tenure};
use crate::guard::{Record, Timing};

/// What the administrator has set for this process.
#[derive(Clone)]
pub struct Settings {
    pub poll_interval: Duration,
    pub timing: Timing,
    pub rules: Rules,
    pub tenure: Arc<Tenure>,
    pub scope: String,
    /// Stands for this cluster in owner marks.
    pub holder: String,
    pub take_over_from: Vec<String>,
    pub max_disruptions: usize,
    /// Empty for all.
    pub namespaces: Vec<String>,
}

/// Each kind has a store per watched namespace, or one for the whole cluster.
#[derive(Default)]
pub struct Stores {
    pub objects: BTreeMap<KindId, Vec<Store<Object>>>,
    pub secrets: Vec<Store<PartialObjectMeta<Secret>>>,
}

pub struct Fleet {
    pub client: Client,
    pub settings: Settings,
    pub stores: Stores,
    pub wakeups: wakeups::Wakeups,
    pub ledger: ledger::Ledger,
    pub lanes: lanes::Lanes,
    pub custody: custody::Custody,
    pub steadiness: clock::Steadiness,
    accounts: accounts::Accounts,
    seats: seats::Seats,
    secrets: secrets::Secrets,
    user_lists: kin::UserLists,
}

impl Fleet {
    pub fn new(client: Client, settings: Settings, stores: Stores) -> Self {
        Self {
            client,
            ledger: ledger::Ledger::new(settings.max_disruptions),
            settings,
            stores,
            wakeups: Default::default(),
            lanes: Default::default(),
            custody: Default::default(),
            steadiness: Default::default(),
            accounts: Default::default(),
            seats: Default::default(),
            secrets: Default::default(),
            user_lists: Default::default(),
        }
    }

    pub fn api(&self, key: &Key) -> Api<Object> {
        match &key.namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &key.api_resource()),
            None => Api::all_with(self.client.clone(), &key.api_resource()),
        }
    }

    pub fn cached(&self, key: &Key) -> Option<Arc<Object>> {
        let reference = object_ref(key);
        self.stores.objects.get(&(key.group, key.kind))?.iter().find_map(|store| store.get(&reference))
    }

    /// Adds or removes one finalizer, provided that the object is still as it was read.
    pub async fn set_finalizer(
        &self,
        key: &Key,
        read: &kube::api::ObjectMeta,
        finalizer: &str,
        present: bool,
    ) -> kube::Result<Object> {
        let others = read.finalizers.iter().flatten().map(String::as_str).filter(|name| *name != finalizer);
        let finalizers: Vec<&str> = others.chain(present.then_some(finalizer)).collect();
        let patch = json!({"metadata": {"resourceVersion": read.resource_version, "finalizers": finalizers}});
        self.api(key).patch(&key.name, &Default::default(), &kube::api::Patch::Merge(patch)).await
    }

    /// Reacts to a watch event. Either side is missing if the object is new or gone.
    pub fn object_changed(&self, (group, kind): KindId, old: Option<&Object>, new: Option<&Object>) {
        use kube::Resource;
        let Some(key) = new.or(old).map(|object| Key::of(group, kind, object.meta())) else { return };
        match (old, new) {
            (Some(old), Some(new)) if !new.was_edited_since(old) => {
                // Its own status is no news to an object, but is to those who refer to it.
                if old.status != new.status && !is_config((group, kind)) {
                    self.wakeups.wake_dependants_of(&key);
                    self.wakeups.wake_dependants_of(&key.any_of_its_kind());
                }
                if old.needed_secret != new.needed_secret {
                    self.custody.review_soon();
                }
                return;
            }
            (_, Some(_)) => self.wakeups.wake(&key),
            (_, None) => self.forget(&key),
        }
        self.wakeups.wake_dependants_of(&key);
        self.custody.review_soon();
    }

    /// Lets go of all that was held for an object that has gone.
    pub fn forget(&self, key: &Key) {
        self.wakeups.forget(key);
        self.accounts.forget(key);
        self.release_disruption(key);
        self.enter_lane(key, None);
    }

    pub fn enter_lane(&self, key: &Key, record: Option<&Record>) {
        if let Some(next) = self.lanes.enter(key, record) {
            self.wakeups.wake(&next);
        }
    }

    pub fn release_disruption(&self, key: &Key) {
        if let Some(next) = self.ledger.release(key) {
            self.wakeups.wake(&next);
        }
    }
}

/// What to watch: each of `namespaces`, or with none, the whole cluster.
pub fn scopes(namespaces: &[String]) -> Vec<Option<String>> {
    match namespaces {
        [] => vec![None],
        names => names.iter().cloned().map(Some).collect(),
    }
}

/// Where one kind is watched: in each of `scopes`, unless it has no namespace.
pub fn scopes_of((_, kind): KindId, scopes: &[Option<String>]) -> &[Option<String>] {
    if kind == ConfigKind::ClusterProviderConfig.name() { &[None] } else { scopes }
}

pub fn object_ref(key: &Key) -> ObjectRef<Object> {
    let mut reference = ObjectRef::new_with(&key.name, key.api_resource());
    reference.namespace.clone_from(&key.namespace);
    reference
}

pub fn is_config((_, kind): KindId) -> bool {
    ConfigKind::ALL.iter().any(|config| config.name() == kind)
}
