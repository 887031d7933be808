//! What has to be in hand before a call is recorded: a clear way, the credentials, a disruption slot, a
//! rate-limit token and a place among the calls in flight.

use tokio::sync::RwLockReadGuard;

use super::driver::Driver;
use crate::api::Edge;
use crate::clock;
use crate::gate::reservation;
use crate::guard::{
    self, Decision, Found, Observed, Operation, Phase, Problem, Purpose, Reading, Reason, Situation, Verdict,
};
use crate::observe::{Managed, Observation};

impl Driver {
    /// Asks the guard, and asks again if the disruption that it wants would have to wait.
    pub(super) fn decide(&self, managed: &Managed, observation: &mut Observation) -> Decision {
        let wish = guard::decide(&observation.situation, &managed.status.record);
        // Nobody may make way for a step that a budget would then hold.
        let awaits_others = waits_as(&wish, Reason::AwaitingDependants) || waits_as(&wish, Reason::InUse);
        let drains = wish.record.phase() == Some(Phase::Draining) && wish.record.operation.is_none();
        if (starts_a_disruption(&wish) || drains || (awaits_others && managed.intent.deleted_at.is_none()))
            && let Err(hold) = self.fleet.slots.ask(&managed.key, &managed.object, &wish.record)
        {
            observation.situation.withheld = Some(hold);
            return guard::decide(&observation.situation, &managed.status.record);
        }
        wish
    }

    /// Asking dependants to let go (G13) or to drain (G14) begins a disruption, so it takes a slot.
    pub(super) async fn claim_to_ask(
        &self,
        managed: &Managed,
        observation: &mut Observation,
        decision: &mut Decision,
    ) {
        let asks =
            waits_as(decision, Reason::AwaitingDependants) && !managed.object.summary.part.awaits_dependants;
        let drains =
            decision.record.phase() == Some(Phase::Draining) && managed.status.record.maintenance.is_none();
        let claim = async || {
            // Nothing is drained for a replacement that would then be refused (G12).
            let steps = || guard::forecast(&observation.situation, &managed.status.record).steps;
            if drains && steps().iter().any(|it| it.purpose == Purpose::Replace && it.hold.is_none()) {
                self.require_replaceable(managed, observation).await?;
            }
            self.fleet.slots.claim(&managed.key, &managed.object, &decision.record).await
        };
        if (asks || drains)
            && !matches!(decision.verdict, Verdict::Act { .. })
            && let Err(hold) = claim().await
        {
            observation.situation.withheld = Some(hold);
            *decision = guard::decide(&observation.situation, &managed.status.record);
        }
    }

    /// Claims what the guard's `wish` needs, and has it decide again, so that the send-by time starts after.
    pub(super) async fn claim_and_decide(
        &self,
        managed: &mut Managed,
        observation: &mut Observation,
        wish: &Decision,
    ) -> kube::Result<Decision> {
        if let Err(going) = self.save_new_parents(managed, wish).await? {
            observation.situation.desired = Err(going);
            let decision = guard::decide(&observation.situation, &managed.status.record);
            if !matches!(decision.verdict, Verdict::Act { .. }) {
                return Ok(decision);
            }
        }
        let claimed = match self.clear_the_way(managed, observation, wish).await {
            Ok(()) => self.claim(managed, observation, wish).await,
            Err(obstacle) => {
                observation.situation.blocked = Some(obstacle);
                return Ok(guard::decide(&observation.situation, &managed.status.record));
            }
        };
        if claimed.is_ok() {
            self.set_finalizer(managed, true).await?;
        }
        let mut withheld = claimed.err();
        if let Verdict::Act { call, .. } = &wish.verdict {
            reservation::ask_for(managed.key.kind, &call.verb);
        }
        let turn = match &observation.sender {
            Some(sender) => sender.take_turn().await,
            None => Ok(()),
        };
        // That wait may have outlasted a window.
        if withheld.is_none() && starts_a_disruption(wish) {
            withheld = self.fleet.slots.ask(&managed.key, &managed.object, &wish.record).err();
        }
        self.count_deletions(managed, &mut observation.situation);
        let Situation { now, observed, withheld: slot, .. } = &mut observation.situation;
        (*now, *slot) = (clock::now(), withheld);
        if let Err(throttled) = turn {
            *observed = Observed::Unknown(throttled);
        }
        Ok(guard::decide(&observation.situation, &managed.status.record))
    }

    /// An edit saves what it comes to use and then reads those parents live, as a create does (G7). If one is going,
    /// its edge is taken back, or it would wait for an object that never used it.
    async fn save_new_parents(
        &self,
        managed: &mut Managed,
        wish: &Decision,
    ) -> kube::Result<Result<(), Problem>> {
        let record = &managed.status.record;
        let is_an_edit = record.id().is_some()
            && wish
                .record
                .operation
                .as_ref()
                .is_some_and(|it| matches!(it.purpose, Purpose::Update | Purpose::Replace));
        let has_object =
            |edge: &str| Edge::parse(edge).and_then(|it| self.fleet.cache.parent(&managed.key, it)).is_some();
        let mut new = wish.record.uses.clone();
        new.retain(|edge| is_an_edit && !record.uses.contains(edge) && has_object(edge));
        if new.is_empty() {
            return Ok(Ok(()));
        }
        let (earlier, mut status) = (managed.status.clone(), managed.status.clone());
        status.record.uses.extend_from_slice(&new);
        self.store(managed, status).await?;
        let outcome = self.fleet.dependants.require_parents_stay(&managed.key, &new).await;
        if outcome.is_err() {
            self.store(managed, earlier).await?;
        }
        Ok(outcome)
    }

    /// Nothing goes while dependants remain in a teardown, the lane is taken, or the parent is busy.
    async fn clear_the_way(
        &self,
        managed: &Managed,
        observation: &Observation,
        wish: &Decision,
    ) -> Result<(), Problem> {
        let Some((reading, _)) = observation.reading_and_sender() else { return Ok(()) };
        let Some(operation) = &wish.record.operation else { return Ok(()) };
        match operation.purpose {
            Purpose::Delete => {
                let frees_dependants = frees_dependants(reading, operation);
                self.require_unused(managed, observation, frees_dependants).await?;
                self.require_whole_unused(managed, observation).await?;
                self.require_no_collateral(managed, observation).await?
            }
            // While the old resource is whole, what was checked at the start may no longer hold (G12).
            Purpose::Replace
                if managed.status.record.operation.is_some()
                    && matches!(&reading.found, Found::Present(old) if old.health.takes_changes()) =>
            {
                self.require_replaceable(managed, observation).await?
            }
            Purpose::Update => self.require_predecessor_unused(managed, observation, operation).await?,
            Purpose::Create | Purpose::Replace | Purpose::Orphan => {}
        }
        self.require_turn(managed, observation, operation).await
    }

    /// Nothing is deleted that is still needed, or that could not be made again (G8).
    pub(super) async fn require_replaceable(
        &self,
        managed: &Managed,
        observation: &Observation,
    ) -> Result<(), Problem> {
        let Some(sender) = &observation.sender else { return Ok(()) };
        let unused = match self.kind.info().dependants_follow {
            true => Ok(()),
            false => self.require_unused(managed, observation, false).await,
        };
        // Dependants are asked to let go only once all else is known to work (G13).
        if unused.as_ref().is_err_and(|it| it.reason != Reason::AwaitingDependants) {
            return unused;
        }
        self.require_no_collateral(managed, observation).await?;
        sender.check_inputs(&self.fleet, managed).await.and(unused)
    }

    /// What it returns keeps the credentials held until the object has its finalizer.
    async fn claim(
        &self,
        managed: &Managed,
        observation: &Observation,
        wish: &Decision,
    ) -> Result<Option<RwLockReadGuard<'_, ()>>, Problem> {
        let (Verdict::Act { call, needs_clearance: true, .. }, Some(operation), Some(binding)) =
            (&wish.verdict, &wish.record.operation, &wish.record.binding)
        else {
            // Nothing was claimed, so the second decision must not turn to a step that needs a claim.
            return Err(Problem::new(Reason::Updating, "another step goes first"));
        };
        // A replacement claims all at its start, and must be able to finish whatever happens after.
        let continues = managed.status.record.operation.is_some();
        let replaces = operation.purpose == Purpose::Replace;
        if replaces && !continues {
            self.require_replaceable(managed, observation).await?;
        }
        let credentials = match (call.creates || replaces) && !continues {
            true => {
                // The object's own connection Secret comes only after its resource.
                let own = managed.connection_secret.as_ref().map(|secret| secret.name.as_str());
                let secret = binding.secret.as_deref().filter(|name| Some(*name) != own);
                let (config, namespace) = (managed.config(), managed.key.namespace());
                Some(self.fleet.finalizers.hold_credentials(&config, namespace, secret).await?)
            }
            false => None,
        };
        if !call.creates {
            self.fleet.slots.claim(&managed.key, &managed.object, &wish.record).await?;
        }
        Ok(credentials)
    }

    /// Makes the slots and the lanes agree with what is stored.
    pub(super) fn sync_claims(&self, Managed { key, object, status, .. }: &Managed, situation: &Situation) {
        // One that cannot read would keep the lane from the very change that cures it.
        let has_lapsed = !status.conditions.is_synced()
            && status.record.latest_call().is_some_and(|it| it.lost_after < clock::now());
        self.fleet.lanes.sync(key, Some(&status.record).filter(|_| !has_lapsed));
        let is_waiting = situation.withheld.as_ref().is_some_and(|hold| hold.reason.is_budget_hold());
        self.fleet.slots.sync(key, object, &status.record, is_waiting);
    }
}

fn waits_as(decision: &Decision, reason: Reason) -> bool {
    matches!(&decision.verdict, Verdict::Wait(it) if it.reason == reason)
}

fn starts_a_disruption(wish: &Decision) -> bool {
    matches!(&wish.verdict, Verdict::Act { call, needs_clearance: true, .. } if !call.creates)
}

fn frees_dependants(reading: &Reading, deletion: &Operation) -> bool {
    let (Found::Present(resource), Some(call)) = (&reading.found, &deletion.call) else { return false };
    resource.teardown.iter().any(|step| step.frees_dependants && step.verb == call.verb)
}
