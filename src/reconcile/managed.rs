//! One reconcile of a managed object: observe, decide, claim, record, send, report.

use async_trait::async_trait;
use kube::Resource;

use super::driver::Driver;
use super::reconciler::{Next, Reconciler};
use crate::api::{FINALIZER, Key, Object};
use crate::guard::{Decision, Reason, Verdict};
use crate::observe::{Freshness, Managed};

#[async_trait]
impl Reconciler for Driver {
    async fn reconcile(&self, key: &Key, _: &Object) -> kube::Result<Next> {
        if let Some(next) = self.in_a_long_line(key) {
            return Ok(next);
        }
        let outcome = match self.consult_listing(key).await {
            Ok(None) => Box::pin(self.pass(key)).await,
            Ok(Some(next)) => Ok(next),
            Err(error) => Err(error),
        };
        // If the object went meanwhile, no later pass would give back a lane or a slot that this one has claimed.
        if self.fleet.cache.get(key).is_none() {
            self.fleet.forget(key);
        }
        outcome
    }
}

impl Driver {
    async fn pass(&self, key: &Key) -> kube::Result<Next> {
        let Some(mut managed) = self.load(key).await? else { return Ok(self.next_poll()) };
        if let Some(next) = self.follow_move(&mut managed).await? {
            return Ok(next);
        }
        if let Some(delay) = self.gathering(&managed).or_else(|| self.behind_a_crowd(&managed)) {
            return Ok(Next::After(delay));
        }
        let mut observation = self.observe(&managed, Freshness::Live).await;
        let mut decision = self.decide(&managed, &mut observation);
        if !decision.record.drift.is_empty() {
            Box::pin(self.name_authors(&managed, &mut observation, &mut decision)).await;
        }
        self.publish_connection(&managed, &observation, &mut decision).await;
        if matches!(decision.verdict, Verdict::Act { .. }) {
            decision = Box::pin(self.claim_and_decide(&mut managed, &mut observation, &decision)).await?;
        }
        if decision.verdict == Verdict::Release {
            return Box::pin(self.release(managed, &observation, decision)).await.map(|()| Next::OnChange);
        }
        Box::pin(self.claim_to_ask(&managed, &mut observation, &mut decision)).await;
        self.limit_wait(&managed, &observation, &mut decision);
        self.fit_finalizer(&mut managed, &decision).await?;
        self.protect_password(&managed, &decision.record).await?;

        let _in_flight = match decision.verdict {
            Verdict::Act { .. } => Some(self.fleet.settings.leadership.begin_call().await),
            _ => None,
        };
        if !self.save_or_explain(&mut managed, &observation, &decision).await? {
            return Ok(self.next_poll());
        }
        let Verdict::Act { call, .. } = &decision.verdict else {
            return Ok(self.next_look(&managed, &decision.verdict, &observation));
        };
        Box::pin(self.send(managed, observation, call)).await
    }

    async fn load(&self, key: &Key) -> kube::Result<Option<Managed>> {
        let object = match self.fleet.cache.current(key) {
            Some(cached) => Object::clone(&cached),
            None => match self.fetch(key).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => return Ok(None),
                outcome => outcome?,
            },
        };
        if object.deleted_at().is_some() && !object.has_finalizer() {
            return Ok(None);
        }
        let mut managed = match self.parse(object.clone()) {
            Ok(managed) => managed,
            Err(_) if self.is_kept(key, &object).await => {
                self.fleet.kubernetes.set_finalizer(key, object.meta(), FINALIZER, false).await?;
                return Ok(None);
            }
            Err(problem) => {
                self.fleet.slots.stop_waiting(key);
                return self.report_unreadable(key, &object, problem).await.map(|()| None);
            }
        };
        // `kubectl replace` drops finalizers. Ours goes back before the cloud gets a chance to be slow.
        if managed.status.record.may_own_something() {
            self.set_finalizer(&mut managed, true).await?;
        }
        Ok(Some(managed))
    }

    async fn fit_finalizer(&self, managed: &mut Managed, decision: &Decision) -> kube::Result<()> {
        match (decision.record.may_own_something(), &decision.verdict) {
            (true, _) if !managed.object.has_finalizer() => {
                // What is found needs its credentials as much as what is made, and a watch may be behind. If they
                // are going already, the object still has to keep track of it.
                let (config, namespace) = (managed.config(), managed.key.namespace().to_owned());
                let _held = Box::pin(self.fleet.finalizers.hold_credentials(&config, &namespace, None)).await;
                self.set_finalizer(managed, true).await
            }
            // The credentials wait for every object with a finalizer, and this one waits for them to go.
            (false, Verdict::Wait(it)) if it.reason == Reason::CredentialsDeleting => {
                self.set_finalizer(managed, false).await
            }
            _ => Ok(()),
        }
    }
}
