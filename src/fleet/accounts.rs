//! From a ProviderConfig to a client. One client, with its token and its listings, serves all of a config's objects.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::Api;
use kube::core::{Selector, SelectorExt};
use parking_lot::Mutex;

use super::listing::Listings;
use super::{Fleet, kubernetes_problem};
use crate::api::{ClusterConfigSpec, Key, RateLimit, Source};
use crate::gate::{Rate, Rules};
use crate::guard::{Problem, Reason};
use crate::kind::{Access, Cloud, SecretData, Surroundings};
use crate::memo::Memos;

type Shared = Arc<dyn Any + Send + Sync>;
type Labels = Result<BTreeMap<String, String>, Problem>;

pub struct Account<C> {
    pub cloud: C,
    pub listings: Listings,
}

pub(super) struct Accounts {
    open: Mutex<HashMap<Key, Opened>>,
    namespace_labels: Memos<String, Labels>,
}

/// A client is replaced when any of what it was made from changes, and only then.
struct Opened {
    spec: Box<str>,
    secret: Option<Arc<SecretData>>,
    ca_secret: Option<Arc<SecretData>>,
    account: Shared,
}

impl Default for Accounts {
    fn default() -> Self {
        Self { open: Mutex::default(), namespace_labels: Memos::new(Duration::from_secs(2)) }
    }
}

impl Accounts {
    pub fn forget(&self, config: &Key) {
        self.open.lock().remove(config);
    }
}

impl Fleet {
    /// The account behind the config `key`, for `user`: a managed object, or the config itself.
    pub async fn account<C: Cloud>(&self, user: &Key, key: &Key) -> Result<Arc<Account<C>>, Problem> {
        if user != key {
            self.wakeups.depend(user, key);
        }
        let config = self.cached(key).ok_or_else(|| {
            let message =
                format!("{key} does not exist; create it, or name another in spec.providerConfigRef");
            Problem::new(Reason::ProviderConfigMissing, message)
        })?;
        let ClusterConfigSpec { config: spec, namespace_selector } =
            ClusterConfigSpec::<C::Settings>::of(key, &config).map_err(|cause| {
                Problem::new(Reason::InvalidSpec, format!("{key} cannot be read; correct spec.{cause}"))
            })?;
        if let (Some(selector), Some(namespace)) = (namespace_selector, &user.namespace) {
            self.require_selected(key, selector, namespace).await?;
        }
        let secret_ref = &spec.credentials.secret_ref;
        let secret = match secret_ref {
            Some(secret_ref) => Some(self.secret_for(user, &secret_ref.secret()).await?),
            None if spec.credentials.source == Some(Source::InjectedIdentity) => None,
            None => {
                return Err(Problem::new(
                    Reason::InvalidSpec,
                    format!("{key} needs spec.credentials.secretRef"),
                ));
            }
        };
        let ca_secret = match &spec.ca_secret_ref {
            Some(ca_ref) => Some(self.secret_for(user, &ca_ref.secret()).await?),
            None => None,
        };

        let mut open = self.accounts.open.lock();
        let unchanged =
            |it: &&Opened| it.spec == config.spec && it.secret == secret && it.ca_secret == ca_secret;
        if let Some(account) =
            open.get(key).filter(unchanged).and_then(|it| it.account.clone().downcast().ok())
        {
            return Ok(account);
        }
        let ca = ca_secret
            .as_ref()
            .zip(spec.ca_secret_ref.as_ref())
            .map(|(secret, at)| secret.require(&at.local.key));
        let cloud = C::new(Access {
            settings: spec.settings,
            secret: secret.as_deref().zip(secret_ref.as_ref().map(|at| &*at.local.key)),
            ca: ca.transpose()?,
            rules: &Rules {
                rate: rate::<C>(spec.rate_limit.unwrap_or_default()),
                ..self.settings.rules.clone()
            },
        })?;
        let account = Arc::new(Account { cloud, listings: Listings::default() });
        open.insert(
            key.clone(),
            Opened { spec: config.spec.clone(), secret, ca_secret, account: account.clone() },
        );
        Ok(account)
    }

    async fn require_selected(
        &self,
        config: &Key,
        selector: LabelSelector,
        namespace: &str,
    ) -> Result<(), Problem> {
        let selector = Selector::try_from(selector).map_err(|cause| {
            Problem::new(
                Reason::InvalidSpec,
                format!("{config} cannot be used; correct its namespaceSelector: {cause}"),
            )
        })?;
        let fetch = async {
            let found = Api::<Namespace>::all(self.client.clone()).get_metadata(namespace).await;
            let found =
                found.map_err(|error| kubernetes_problem(format_args!("Namespace {namespace}"), &error))?;
            Ok(found.metadata.labels.unwrap_or_default())
        };
        if selector.matches(&self.accounts.namespace_labels.get(namespace.to_owned(), fetch).await?) {
            return Ok(());
        }
        let message = format!(
            "{config} is only for namespaces that match {selector}; ask its owner for access, or use a \
             ProviderConfig of your own"
        );
        Err(Problem::new(Reason::NamespaceNotAllowed, message))
    }
}

fn rate<C: Cloud>(given: RateLimit) -> Rate {
    let calls_per_minute = given.calls_per_minute.unwrap_or(C::RATE.calls_per_minute);
    let burst = if C::RATE.burst > 1 { calls_per_minute / 60 } else { 1 };
    Rate { calls_per_minute, burst: given.burst.unwrap_or(burst) }
}
