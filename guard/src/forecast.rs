//! Every step that lies ahead, where a decision has only the next. Each is put to the rule that will decide it.

use jiff::Timestamp;

use super::gaps::{Gap, OWNER};
use super::*;

#[derive(Clone, Debug, Default)]
pub struct Forecast {
    pub steps: Vec<Foreseen>,
    /// The owner mark is to be set, which changes no field.
    pub marks: bool,
    pub stages: Stages,
}

/// What surrounds the steps that are more than in place, in words.
#[derive(Clone, Debug, Default)]
pub struct Stages {
    pub before: Vec<String>,
    /// The verb of the copy that comes before a destructive step.
    pub copy: Option<&'static str>,
    pub after: Vec<String>,
    pub warning: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Foreseen {
    /// Missing where the kind has no step for the fields as things are. `hold` then says why.
    pub step: Option<(&'static str, Impact)>,
    pub purpose: Purpose,
    pub fields: Vec<FieldChange>,
    /// No edit explains it, so it waits for a second read (G4).
    pub is_drift: bool,
    /// The resource gets another id.
    pub renews: bool,
    pub hold: Option<Problem>,
    /// What holds it up besides.
    pub next_hold: Option<Problem>,
}

/// Empty where the cloud cannot be read, the spec cannot be resolved or the resource is another's.
pub fn forecast(situation: &Situation, record: &Record) -> Forecast {
    let mut pass = Pass::new(situation, record);
    let forecast = pass.look_ahead().continue_value().unwrap_or_default();
    Forecast { stages: pass.stages(), ..forecast }
}

impl Pass<'_> {
    fn stages(&self) -> Stages {
        let readiness = self.readiness().filter(|it| !it.is_off && self.intent.deleted_at.is_none());
        let (before, after) = readiness.map(Readiness::stages).unwrap_or_default();
        let copy = match &self.situation.observed {
            Observed::Read(reading) if let Found::Present(it) = &reading.found => it.copy.as_deref(),
            _ => None,
        };
        let copy = copy.and_then(|it| it.as_ref().ok()).map(|step| step.verb);
        Stages { before, copy, after, warning: readiness.and_then(Readiness::warning) }
    }

    fn look_ahead(&mut self) -> Flow<Forecast> {
        let reading = self.take_in()?;
        if self.intent.deleted_at.is_some() {
            let steps = Vec::from_iter(self.ending(reading));
            return Flow::Continue(Forecast { steps, ..Forecast::default() });
        }
        let _is_still_open = self.follow_call(reading);
        let desired = self.desired()?;
        let is_open = self.record.operation.is_some();
        let whole = match &reading.found {
            Found::Absent => self.whole(Purpose::Create, |pass| pass.create(reading)),
            Found::Present(resource) => match &resource.health {
                Health::Failed { cause, empty } if !desired.has_a_repair() => {
                    self.whole(Purpose::Replace, |pass| pass.replace_failed(resource, cause, *empty))
                }
                _ => return Flow::Continue(self.mendings(desired, reading, resource)),
            },
        };
        let mut steps = Vec::from_iter(whole.filter(|_| !is_open));
        if steps.iter().any(|it| it.purpose == Purpose::Create) {
            steps.extend(desired.targets.iter().filter_map(after_create));
        }
        Flow::Continue(Forecast { steps, ..Forecast::default() })
    }

    /// For an object that is being deleted. There is no step if it goes without a call.
    fn ending(&self, reading: &Reading) -> Option<Foreseen> {
        let hold = match (&reading.found, decide(self.situation, &self.record).verdict) {
            (Found::Absent, _) | (_, Verdict::Release | Verdict::Settled) => return None,
            (_, Verdict::Act { .. }) => None,
            (_, Verdict::Wait(it) | Verdict::Stalled(it)) => {
                Some(it).filter(|it| it.reason != Reason::Deleting)
            }
        };
        let (step, purpose) = match self.intent.policy.deletes() {
            true => (("Delete", Impact::Destructive), Purpose::Delete),
            false => (("Orphan", Impact::InPlace), Purpose::Orphan),
        };
        let fields = Vec::new();
        Some(Foreseen {
            step: Some(step),
            purpose,
            fields,
            is_drift: false,
            renews: false,
            hold,
            next_hold: None,
        })
    }

    /// A create or a replacement that no field calls for, unless the rule wants none.
    fn whole(&self, purpose: Purpose, rule: impl Fn(&mut Self) -> Flow<Verdict>) -> Option<Foreseen> {
        let hold = self.try_out(|pass| {
            let (Flow::Break(verdict) | Flow::Continue(verdict)) = rule(pass);
            verdict
        });
        let is_only_put_off = |it: &Problem| it.approval.is_some() || !it.reason.needs_a_person();
        if !hold.as_ref().is_none_or(is_only_put_off) {
            return None;
        }
        let (step, targets) = match (purpose, &self.situation.desired) {
            (Purpose::Create, Ok(desired)) => (("Create", Impact::InPlace), &desired.targets[..]),
            _ => (("Replace", Impact::Destructive), &[][..]),
        };
        let from_nothing = |target: &Target| FieldChange::new(&target.field, &Value::none(), &target.value);
        let had_one = self.record.id().is_some();
        let fields = targets.iter().map(from_nothing).collect();
        let is_drift = had_one && purpose == Purpose::Create;
        Some(Foreseen { step: Some(step), purpose, fields, is_drift, renews: had_one, hold, next_hold: None })
    }

    fn mendings(&mut self, desired: &Desired, reading: &Reading, resource: &Resource) -> Forecast {
        let mut gaps = self.due_gaps(desired, reading, resource);
        let marks = gaps.extract_if(.., |gap| gap.field == OWNER).count() > 0;
        let under_way = self.record.operation.take().map(|open| open.fields);
        // What a resource shows in the middle of a change says nothing of drift.
        if under_way.is_some() || !(resource.health.takes_changes() || desired.has_a_repair()) {
            let is_under_way = |gap: &Gap| {
                under_way.iter().flatten().any(|it| it.field == gap.field && it.to_stamp == gap.desired.stamp)
            };
            gaps.retain(|gap| gap.edited && !is_under_way(gap));
        }
        let mut steps = Vec::new();
        for (index, gap) in gaps.iter().enumerate() {
            if gaps[..index].iter().any(|earlier| earlier.fix == gap.fix) {
                continue;
            }
            let together = || gaps.iter().filter(|other| other.fix == gap.fix);
            let hold =
                self.try_out(|pass| pass.mend(gap, &gaps, reading, resource).unwrap_or_else(Verdict::from));
            let (step, purpose, renews) = match &gap.fix {
                Fix::Step(it) => (
                    Some((it.verb, it.impact)),
                    Purpose::Update,
                    matches!(it.effect, Effect::Succeeds { .. }),
                ),
                Fix::Replace => (Some(("Replace", Impact::Destructive)), Purpose::Replace, true),
                Fix::Await(_) | Fix::Impossible(_) => (None, Purpose::Update, false),
            };
            // The new resource is made with all the other values.
            let is_all_there_is = purpose == Purpose::Replace && hold.is_none();
            let (fields, is_drift) = (together().map(Gap::change).collect(), together().all(|it| !it.edited));
            steps.push(Foreseen { step, purpose, fields, is_drift, renews, hold, next_hold: None });
            if is_all_there_is {
                break;
            }
        }
        Forecast { steps, marks, ..Forecast::default() }
    }

    /// What would hold up the step that `rule` starts, once any drift has been read twice.
    fn try_out(&self, rule: impl Fn(&mut Self) -> Verdict) -> Option<Problem> {
        let mut pass = Self::new(self.situation, &self.record);
        let mut verdict = rule(&mut pass);
        if matches!(&verdict, Verdict::Wait(it) if it.reason == Reason::DriftSuspected) {
            pass.record.drift.iter_mut().for_each(|drift| drift.since = Timestamp::MIN);
            verdict = rule(&mut pass);
        }
        match verdict {
            // That is the first stage of the step.
            Verdict::Wait(problem) if problem.reason == Reason::Draining => None,
            Verdict::Wait(problem) | Verdict::Stalled(problem) => Some(problem),
            Verdict::Act { .. } | Verdict::Settled | Verdict::Release => None,
        }
    }
}

fn after_create(target: &Target) -> Option<Foreseen> {
    let (verb, impact) = target.after_create?;
    let asks = || {
        Problem::new(
            Reason::ApprovalRequired,
            format!("once the resource is there, {verb} asks for approval"),
        )
    };
    Some(Foreseen {
        step: Some((verb, impact)),
        purpose: Purpose::Update,
        fields: vec![FieldChange::new(&target.field, &Value::labelled("", "as created"), &target.value)],
        is_drift: false,
        renews: false,
        hold: (impact == Impact::Destructive).then(asks),
        next_hold: None,
    })
}
