//! A pass that stops before anything is claimed, recorded or sent, and tells what the next ones would do.

use jiff::Timestamp;

use super::driver::Driver;
use super::moving::{inheritance, password_secrets};
use super::report::status_after;
use crate::api::{Key, Object, Status};
use crate::guard::{
    self, Account, Decision, Forecast, Foreseen, Found, LettingGo, Place, Problem, Purpose, Reason, Subject,
    Verdict,
};
use crate::kind::{Info, SecretData};
use crate::observe::{Connection, Freshness, Managed, Observation};

pub struct ObjectPlan {
    pub forecast: Forecast,
    /// What the next pass would wait for, or stall on.
    pub problem: Option<Problem>,
    /// The status once the resource has been found and has settled. With no resource, it has no `atProvider`.
    pub status: Status,
    /// The object has no resource yet, and may make one.
    pub is_new: bool,
    /// The objects that take up its changes, with steps of their own.
    pub affects: Vec<Subject>,
    pub remarks: Vec<String>,
    pub connection_secret: Option<Key>,
    /// What it is about to take that no other object of its kind can have too: a natural key, or the id that it adopts.
    pub takes: Option<(Account, Place, String)>,
}

impl Driver {
    /// A listing can only agree with the spec, so anything else is read live.
    pub async fn plan(&self, object: &Object, tries_listing: bool) -> Result<ObjectPlan, Problem> {
        let managed = self.parse(object.clone())?;
        if let Some(heir) = &managed.status.moved_to {
            let remarks = vec![format!("it has moved to {}; remove this manifest", managed.key.beside(heir))];
            let (forecast, problem, is_new, affects, connection_secret, takes) = Default::default();
            let status = managed.status;
            return Ok(ObjectPlan {
                forecast,
                problem,
                status,
                is_new,
                affects,
                remarks,
                connection_secret,
                takes,
            });
        }
        if let Some(former) = self.former_with_a_resource(&managed)
            && let Some(Ok(heir)) = inheritance(&managed, &former).map(|status| object.with_status(&status))
        {
            if let Some([from, to]) = password_secrets(&former, &managed) {
                self.fleet.secrets.suppose_copy(&from, to, &managed.intent.mark.key).await;
            }
            let mut plan = self.plan_on(&self.parse(heir)?, Freshness::Live).await;
            plan.remarks.push(format!("it takes the place of {}", former.key));
            return Ok(plan);
        }
        if tries_listing && object.deleted_at().is_none() && managed.status.record.operation.is_none() {
            let listed = self.plan_on(&managed, Freshness::Listed).await;
            if listed.problem.is_none() && listed.forecast.steps.is_empty() {
                return Ok(listed);
            }
        }
        Ok(self.plan_on(&managed, Freshness::Live).await)
    }

    async fn plan_on(&self, managed: &Managed, freshness: Freshness) -> ObjectPlan {
        let mut observation = self.kind.observe(&self.fleet, managed, freshness).await;
        // The operator has long been watching the clock, though this process has not.
        observation.situation.clock_steady_since = Timestamp::UNIX_EPOCH;
        observation.situation.withheld = self.move_forbids_create(managed);
        let (situation, record) = (&observation.situation, &managed.status.record);
        let (mut forecast, decision) = (guard::forecast(situation, record), guard::decide(situation, record));
        for step in forecast.steps.iter_mut().filter(|step| step.purpose == Purpose::Replace) {
            if let Err(obstacle) = self.require_replaceable(managed, &observation).await {
                step.next_hold = step.hold.replace(obstacle);
            }
        }
        for step in forecast.steps.iter_mut().filter(|it| it.purpose == Purpose::Delete && it.hold.is_none())
        {
            step.hold = self.require_deletable(managed, &observation).await.err();
        }
        if let Some(Connection { secret, details }) = &observation.connection {
            let entries = details.iter().map(|(name, value)| (name.clone(), value.clone().into_bytes()));
            if managed.object.handle.is_none() {
                self.fleet.secrets.suppose(SecretData::new(secret.clone(), entries)).await;
            }
        }
        let problem = match &decision.verdict {
            Verdict::Wait(it) if it.reason == Reason::Draining && record.maintenance.is_none() => None,
            Verdict::Wait(problem) | Verdict::Stalled(problem) => Some(problem.clone()),
            Verdict::Act { progress, .. } => record.operation.as_ref().map(|_| progress.clone()),
            Verdict::Settled | Verdict::Release => None,
        };
        let (intent, status) = (&managed.intent, once_settled(managed, &observation, decision));
        let is_new = status.record.id().is_none() && intent.adopt.is_none() && intent.policy.may_create;
        // Whatever keeps them from letting go now may be moved by the same apply.
        let may_let_go = situation.desired.as_ref().is_ok_and(|it| it.dependants_let_go != LettingGo::None);
        let affects = self.affected_by(managed, &forecast, may_let_go).await;
        let takes = about_to_take(managed, &observation, &forecast, &status);
        let remarks =
            situation.desired.iter().flat_map(|it| &it.remarks).map(|it| it.message.clone()).collect();
        let connection_secret = managed.connection_secret.clone();
        ObjectPlan { forecast, problem, status, is_new, affects, remarks, connection_secret, takes }
    }

    async fn require_deletable(&self, managed: &Managed, observation: &Observation) -> Result<(), Problem> {
        self.require_unused(managed, observation, false).await?;
        self.require_whole_unused(managed, observation).await?;
        self.require_no_collateral(managed, observation).await
    }

    async fn affected_by(
        &self,
        Managed { key, object, status, .. }: &Managed,
        forecast: &Forecast,
        may_let_go: bool,
    ) -> Vec<Subject> {
        let Info { passes_on, dependants_follow, followers, .. } = self.kind.info();
        let is_passed_on = |field: &str| passes_on.contains(&field.split_once('.').map_or(field, |it| it.0));
        let reaches_others = |step: &Foreseen| match step.purpose {
            // Other dependants have to go first.
            Purpose::Replace => dependants_follow || may_let_go || !followers.is_empty(),
            // It asks them only once it has stopped waiting for something else.
            _ if may_let_go && step.hold.as_ref().is_some_and(|it| it.reason == Reason::InUse) => true,
            _ => step.renews || step.fields.iter().any(|it| is_passed_on(&it.field)),
        };
        let mut affected =
            Vec::from_iter(forecast.steps.iter().filter_map(asked_to_let_go).flatten().cloned());
        let (Some(binding), Some(handle), true) =
            (&status.record.binding, &object.handle, forecast.steps.iter().any(reaches_others))
        else {
            return affected;
        };
        let dependants =
            self.fleet.dependants.of((key, object), &binding.account(), handle).await.unwrap_or_default();
        let names = Vec::from_iter(dependants.into_iter().map(|dependant| dependant.name));
        affected.retain(|it| !names.contains(it));
        [names, affected].concat()
    }
}

fn asked_to_let_go(step: &Foreseen) -> Option<&[Subject]> {
    Some(&step.hold.as_ref().filter(|it| it.reason == Reason::AwaitingDependants)?.subjects)
}

fn about_to_take(
    managed: &Managed,
    observation: &Observation,
    forecast: &Forecast,
    status: &Status,
) -> Option<(Account, Place, String)> {
    let (reading, _) = observation.reading_and_sender()?;
    let creates = forecast.steps.iter().any(|step| step.purpose == Purpose::Create);
    let adopts = managed.object.handle.is_none() && managed.intent.policy.may_write();
    let what = match &reading.found {
        Found::Absent => reading.search.key.as_deref().filter(|_| creates),
        Found::Present(_) => status.record.id().filter(|_| adopts),
    };
    Some((reading.account.clone(), reading.search.place.clone(), what?.to_owned()))
}

fn once_settled(managed: &Managed, observation: &Observation, mut decision: Decision) -> Status {
    decision.record.maintenance.clone_from(&managed.status.record.maintenance);
    if decision.record.id().is_some() {
        (decision.verdict, decision.record.operation) = (Verdict::Settled, None);
    }
    status_after(managed, observation, &decision)
}
