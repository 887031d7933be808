//! The one driver for every kind: observe, decide, claim, record, send, report.

mod clearance;
pub mod config;
mod connection;
mod report;
mod schedule;

use std::sync::Arc;

use kube::Resource;

use crate::api::{FINALIZER, Key, Object, Status};
use crate::clock;
use crate::fleet::Fleet;
use crate::gate::Permit;
use crate::guard::{self, Answer, Call, Decision, Observed, Reason, Verdict};
use crate::observe::{AnyKind, Freshness, Managed, Observation};

pub use schedule::{LOST_BINDING, Next, after_error, is_mere_race};

pub struct Driver {
    pub fleet: Arc<Fleet>,
    pub kind: Arc<dyn AnyKind>,
}

impl Driver {
    pub async fn reconcile(&self, cached: &Object) -> kube::Result<Next> {
        let key = self.key_of(cached);
        let config = cached.config_ref.key(key.group, key.namespace());
        let Some(_seat) = self.fleet.take_seat(config, &key) else { return Ok(self.next_poll()) };
        let outcome = Box::pin(self.pass(cached)).await;
        // If the object went meanwhile, no later pass would give back a lane or a slot that this one has claimed.
        if self.fleet.cached(&key).is_none() {
            self.fleet.forget(&key);
        }
        outcome
    }

    fn key_of(&self, object: &Object) -> Key {
        let (group, kind) = self.kind.id();
        Key::of(group, kind, object.meta())
    }

    async fn pass(&self, cached: &Object) -> kube::Result<Next> {
        if let Some(next) = self.confirm_rest(cached).await {
            return Ok(next);
        }
        let Some(mut managed) = self.load(cached).await? else { return Ok(self.next_poll()) };
        let mut observation = self.observe(&managed, Freshness::Live).await;
        let mut decision = guard::decide(&observation.situation, &managed.status.record);
        self.publish_connection(&managed, &observation, &mut decision).await;
        if matches!(decision.verdict, Verdict::Act { .. }) {
            decision = self.seek_clearance(&mut managed, &mut observation, &decision).await?;
        }
        if decision.verdict == Verdict::Release {
            self.fleet.set_finalizer(&managed.key, managed.object.meta(), FINALIZER, false).await?;
            self.announce(&managed, decision.notes);
            return Ok(Next::OnChange);
        }
        self.fit_finalizer(&mut managed, &decision).await?;

        let _in_flight = match decision.verdict {
            Verdict::Act { .. } => Some(self.fleet.settings.tenure.begin_call().await),
            _ => None,
        };
        let saved = self.save(&mut managed, &observation, &decision).await;
        self.balance_ledger(&managed, &decision.verdict, saved.as_ref().err());
        saved?;
        let Verdict::Act { call, .. } = &decision.verdict else {
            return Ok(self.next_look(&managed.status, &decision.verdict, &observation.situation));
        };
        self.send(managed, observation, call).await?;
        Ok(Next::After(schedule::AFTER_CALL))
    }

    /// The cheap path of an object at rest. The shared listing may be a poll old, so all that it can do is
    /// agree with the status; anything else is left to a live read.
    async fn confirm_rest(&self, cached: &Object) -> Option<Next> {
        let managed = Managed::new(self.kind.id(), cached.clone(), &self.fleet.settings).ok()?;
        if !is_at_rest(&managed) {
            return None;
        }
        let observation = self.observe(&managed, Freshness::Listed).await;
        let decision = guard::decide(&observation.situation, &managed.status.record);
        let agrees = status_after(&managed, &observation, &decision) == managed.status
            && self.connection_is_current(&managed, &observation, &decision).await;
        agrees.then(|| {
            self.balance_ledger(&managed, &decision.verdict, None);
            self.next_look(&managed.status, &decision.verdict, &observation.situation)
        })
    }

    /// The object as it is now: the cache may not have our own last write yet.
    async fn load(&self, cached: &Object) -> kube::Result<Option<Managed>> {
        let key = self.key_of(cached);
        let Some(object) = self.fleet.api(&key).get_opt(&key.name).await? else { return Ok(None) };
        if object.deleted_at().is_some() && !object.has_finalizer() {
            return Ok(None);
        }
        let mut managed = match Managed::new(self.kind.id(), object.clone(), &self.fleet.settings) {
            Ok(managed) => managed,
            Err(problem) => return self.report_unreadable(&key, &object, problem).await.map(|()| None),
        };
        // `kubectl replace` drops finalizers. Ours goes back before the cloud gets a chance to be slow.
        if managed.status.record.may_own_something() {
            self.ensure_finalizer(&mut managed).await?;
        }
        Ok(Some(managed))
    }

    async fn fit_finalizer(&self, managed: &mut Managed, decision: &Decision) -> kube::Result<()> {
        if decision.record.may_own_something() {
            return self.ensure_finalizer(managed).await;
        }
        // The credentials wait for every object with a finalizer, and this one waits for them to go.
        let deadlocked =
            matches!(&decision.verdict, Verdict::Wait(it) if it.reason == Reason::CredentialsDeleting);
        if deadlocked && managed.object.has_finalizer() {
            managed.object =
                self.fleet.set_finalizer(&managed.key, managed.object.meta(), FINALIZER, false).await?;
        }
        Ok(())
    }

    /// An object gets its finalizer when it first may own something, so one that never did can always go.
    async fn ensure_finalizer(&self, managed: &mut Managed) -> kube::Result<()> {
        if !managed.object.has_finalizer() {
            managed.object =
                self.fleet.set_finalizer(&managed.key, managed.object.meta(), FINALIZER, true).await?;
        }
        Ok(())
    }

    async fn send(&self, managed: Managed, observation: Observation, call: &Call) -> kube::Result<()> {
        let Some(sender) = &observation.sender else { return Ok(()) };
        let permit = Permit::for_saved(call, &self.fleet.settings.tenure);
        let new_edges = if call.creates { &managed.status.record.uses[..] } else { &[] };
        let answer = match self.fleet.require_parents_stay(&managed.key, new_edges).await {
            Ok(()) => sender.send(&permit, &managed, call).await,
            Err(problem) => Answer::Refused(problem),
        };
        match &answer {
            Answer::Accepted(receipt) => {
                tracing::info!(verb = call.verb, request_id = receipt.request_id, "accepted")
            }
            Answer::Refused(problem) => tracing::warn!(verb = call.verb, "refused: {}", problem.message),
            Answer::Unclear(problem) => {
                tracing::warn!(verb = call.verb, "no clear answer: {}", problem.message)
            }
        }
        self.save_answer(managed, observation.situation, call, &answer).await
    }
}

fn is_at_rest(Managed { object, status, .. }: &Managed) -> bool {
    // These end on the strength of a fresh read.
    let watching = [
        Reason::DriftSuspected,
        Reason::Soaking,
        Reason::CloudBusy,
        Reason::AwaitingConfirmation,
        Reason::InUse,
    ];
    object.deleted_at().is_none()
        && (object.has_finalizer() || !status.record.may_own_something())
        && status.observed_generation == object.generation()
        && status.record.operation.is_none()
        && status.conditions.is_synced()
        && !watching.into_iter().any(|reason| status.conditions.show(reason))
}

fn status_after(managed: &Managed, observation: &Observation, decision: &Decision) -> Status {
    let could_read = matches!(observation.situation.observed, Observed::Read(_));
    let generation = managed.object.generation();
    Status {
        observed_generation: generation,
        conditions: managed.status.conditions.after(&decision.verdict, could_read, generation, clock::now()),
        approval_token: match &decision.verdict {
            Verdict::Stalled(problem) => problem.approval.clone(),
            _ => None,
        },
        at_provider: observation.at_provider.clone(),
        record: decision.record.clone(),
    }
}
