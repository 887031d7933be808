//! The status of a ProviderConfig: whether its credentials work, and who keeps it from being deleted.

use std::sync::Arc;

use kube::Resource;

use super::report::write_status;
use super::schedule::{Next, by_age};
use crate::api::{ConfigKind, ConfigStatus, Key, Object, parse};
use crate::clock;
use crate::fleet::Fleet;
use crate::guard::words::name_some;
use crate::guard::{Problem, Reason, Verdict};
use crate::observe::AnyCloud;

pub struct ConfigDriver {
    pub fleet: Arc<Fleet>,
    pub cloud: Arc<dyn AnyCloud>,
    pub kind: ConfigKind,
}

impl ConfigDriver {
    pub async fn reconcile(&self, config: &Object) -> kube::Result<Next> {
        let key = Key::of(self.cloud.group(), self.kind.name(), config.meta());
        let earlier: ConfigStatus = parse(&config.status).unwrap_or_default();
        let account = self.cloud.log_in(&self.fleet, &key).await;
        let poll_interval = self.fleet.settings.poll_interval;
        // Its Secrets may be another release's, whose word then stands.
        let is_shared = key.namespace.is_none() && !self.fleet.settings.namespaces.is_empty();
        let is_forbidden = account.as_ref().is_err_and(|problem| problem.reason == Reason::Forbidden);
        if is_shared && is_forbidden && earlier.observed_generation == config.generation() {
            return Ok(Next::After(poll_interval));
        }
        let verdict = match &account {
            _ if config.deleted_at().is_some() => self.blockers(&key).into(),
            Ok(_) => Verdict::Settled,
            Err(problem) => problem.clone().into(),
        };
        let generation = config.generation();
        let conditions = earlier.conditions.after(&verdict, account.is_ok(), generation, clock::now());
        let status = ConfigStatus { observed_generation: generation, conditions, account: account.ok() };
        if status != earlier {
            write_status(&self.fleet, &key, config, &status).await?;
        }
        Ok(Next::After(match (verdict, status.conditions.last_transition()) {
            (Verdict::Wait(_), Some(since)) => by_age(clock::since(since), poll_interval),
            _ => poll_interval,
        }))
    }

    fn blockers(&self, key: &Key) -> Problem {
        let users = Vec::from_iter(self.fleet.users_of(key));
        let message = match users.is_empty() {
            true => "waiting for its finalizers".to_owned(),
            false => format!("it goes when the objects that use it have gone: {}", name_some(&users)),
        };
        Problem::new(Reason::Deleting, message)
    }
}
