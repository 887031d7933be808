//! A plan, as `-o json` prints it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::draft::Draft;
use super::rounds::{Outcome, is_about_a_reference};
use crate::api::{Key, annotation};
use crate::cli::state::without_approval_command;
use crate::fleet::Fleet;
use crate::guard::{FieldChange, Foreseen, Impact, Problem, Purpose, Reason, Record, Stages, Subject};

#[derive(Serialize)]
pub struct Report {
    pub summary: Summary,
    pub objects: Vec<Entry>,
}

/// Objects by their action, and then steps by their impact.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub create: usize,
    pub update: usize,
    pub replace: usize,
    pub delete: usize,
    pub unchanged: usize,
    pub unknown: usize,
    /// Those that may take further steps, of any impact, after others.
    pub incomplete: usize,
    pub disruptive_steps: usize,
    pub destructive_steps: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub enum Action {
    Unchanged,
    Create,
    Update,
    Replace,
    /// The object is being deleted. Its steps say whether its resource goes too.
    Delete,
    /// It cannot be planned, and `problem` or a step says why.
    #[default]
    Unknown,
}

#[serde_with::apply(
    Option => #[serde(skip_serializing_if = "Option::is_none")],
    bool => #[serde(skip_serializing_if = "std::ops::Not::not")],
)]
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(flatten)]
    pub key: Key,
    pub id: Option<String>,
    pub action: Action,
    pub adopts: bool,
    pub marks: bool,
    pub steps: Vec<Step>,
    /// What settle does before and after the steps that are more than in place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub before_steps: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after_steps: Vec<String>,
    pub problem: Option<Obstacle>,
    /// The objects of this plan that have to change before the rest of it can be told.
    pub after: Vec<String>,
    #[serde(serialize_with = "as_text")]
    pub affects: Vec<Subject>,
    /// What is worth knowing of it, though it is no change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
}

#[serde_with::apply(
    Option => #[serde(skip_serializing_if = "Option::is_none")],
    bool => #[serde(skip_serializing_if = "std::ops::Not::not")],
)]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub verb: Option<&'static str>,
    pub impact: Option<Impact>,
    pub fields: Vec<Change>,
    pub drift: bool,
    /// All that select it, whether or not they would hold it just now.
    pub budgets: BTreeSet<String>,
    pub held_by: Vec<Obstacle>,
    pub approval_token: Option<String>,
}

#[derive(Serialize)]
pub struct Change {
    pub field: String,
    pub from: String,
    pub to: String,
}

#[derive(Serialize)]
pub struct Obstacle {
    pub reason: Reason,
    pub message: String,
}

fn as_text<S: serde::Serializer>(subjects: &[Subject], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(subjects.iter().map(Subject::to_string))
}

impl Obstacle {
    pub fn new(key: &Key, problem: &Problem) -> Self {
        let message = without_approval_command(key, &problem.message, problem.approval.as_deref());
        Self { reason: problem.reason, message }
    }
}

impl Report {
    pub fn new(objects: Vec<Entry>) -> Self {
        let with = |action| objects.iter().filter(|entry| entry.action == action).count();
        let steps =
            |impact| objects.iter().flat_map(|it| &it.steps).filter(|it| it.impact == Some(impact)).count();
        let summary = Summary {
            create: with(Action::Create),
            update: with(Action::Update),
            replace: with(Action::Replace),
            delete: with(Action::Delete),
            unchanged: with(Action::Unchanged),
            unknown: with(Action::Unknown),
            incomplete: objects.iter().filter(|entry| !entry.after.is_empty()).count(),
            disruptive_steps: steps(Impact::Disruptive),
            destructive_steps: steps(Impact::Destructive),
        };
        Self { summary, objects }
    }
}

impl Entry {
    pub fn new(draft: &Draft, outcome: &Outcome, fleet: &Fleet) -> Self {
        let key = draft.key.clone();
        let plan = match outcome {
            Ok(plan) => plan,
            Err(problem) => {
                return Self { problem: Some(Obstacle::new(&key, problem)), key, ..Self::default() };
            }
        };
        let (foreseen, record) = (&plan.forecast.steps, &plan.status.record);
        let is_a_steps = |problem: &&Problem| {
            problem.reason == Reason::DriftSuspected
                || foreseen.iter().flat_map(|it| &it.hold).any(|it| it.reason == problem.reason)
        };
        // A replacement may show another obstacle in place of its approval.
        let problem = plan.problem.as_ref().filter(|it| !is_a_steps(it) && it.approval.is_none());
        let does = |purpose| foreseen.iter().any(|step| step.purpose == purpose);
        let action = match problem {
            _ if foreseen.iter().any(|step| impossible_hold(step).is_some()) => Action::Unknown,
            Some(problem) if cannot_be_planned(problem, false) => Action::Unknown,
            _ if draft.object.deleted_at().is_some() => Action::Delete,
            _ if does(Purpose::Replace) => Action::Replace,
            _ if does(Purpose::Create) => Action::Create,
            _ if !foreseen.is_empty() => Action::Update,
            Some(problem) => match problem.reason {
                Reason::Creating => Action::Create,
                Reason::Replacing => Action::Replace,
                // Only the mark waits.
                Reason::Unhealthy | Reason::Paused => Action::Unchanged,
                _ if plan.is_new => Action::Create,
                _ => Action::Update,
            },
            None => Action::Unchanged,
        };
        let id = record.id().map(str::to_owned);
        let mut entry = Self {
            key,
            action,
            adopts: id.is_some()
                && draft.object.handle.is_none()
                && draft.object.annotation(annotation::EXTERNAL_NAME).is_some(),
            id,
            marks: plan.forecast.marks,
            steps: foreseen.iter().map(|step| Step::new(step, draft)).collect(),
            problem: problem.map(|it| Obstacle::new(&draft.key, it)),
            affects: plan.affects.clone(),
            remarks: plan.remarks.clone(),
            ..Self::default()
        };
        entry.add_stages(plan.forecast.stages.clone());
        entry.ask_budgets(draft, record, fleet);
        entry
    }

    fn add_stages(&mut self, Stages { before, copy, after, warning }: Stages) {
        let gravest = self.steps.iter().filter_map(|step| step.impact).max();
        if gravest > Some(Impact::InPlace) {
            (self.before_steps, self.after_steps) = (before, after);
            self.remarks.extend(warning);
        }
        let copy = copy.filter(|_| gravest == Some(Impact::Destructive)).map(str::to_lowercase);
        self.before_steps.extend(copy.map(|it| format!("take a {it}, and wait until it is complete")));
    }

    /// An object takes one slot, unless all its disruptions wait for something else first.
    fn ask_budgets(&mut self, Draft { key, object, .. }: &Draft, record: &Record, fleet: &Fleet) {
        let mut disruptions =
            Vec::from_iter(self.steps.iter_mut().filter(|it| it.impact > Some(Impact::InPlace)));
        if disruptions.is_empty() || object.deleted_at().is_some() {
            return;
        }
        let slot = match disruptions.iter().any(|step| step.held_by.is_empty()) {
            true => fleet.slots.suppose(key, object, record),
            false => fleet.slots.ask(key, object, record),
        };
        for step in &mut disruptions {
            step.budgets = fleet.slots.budgets_over(key, object);
            step.held_by.extend(slot.as_ref().err().map(|it| Obstacle::new(key, it)));
        }
    }
}

impl Step {
    fn new(foreseen: &Foreseen, draft: &Draft) -> Self {
        let (verb, impact) = foreseen.step.unzip();
        let holds = || foreseen.hold.iter().chain(&foreseen.next_hold);
        let change = |FieldChange { field, from, to, .. }| Change { field, from, to };
        // Whether anything is made is for a person to say.
        let has_a_namesake = holds().any(|hold| hold.reason == Reason::NameTaken);
        Self {
            verb,
            impact,
            fields: foreseen.fields.iter().filter(|_| !has_a_namesake).cloned().map(change).collect(),
            drift: foreseen.is_drift,
            budgets: BTreeSet::new(),
            held_by: holds().map(|it| Obstacle::new(&draft.key, it)).collect(),
            approval_token: holds()
                .find_map(|hold| hold.approval.clone())
                .filter(|_| draft.is_in_the_cluster()),
        }
    }
}

/// What holds the step, if that keeps its object from being planned.
pub fn impossible_hold(foreseen: &Foreseen) -> Option<&Problem> {
    foreseen.hold.as_ref().filter(|hold| cannot_be_planned(hold, foreseen.step.is_some()))
}

/// Whether the manifest cannot be carried out as it is, or the cloud cannot be read. What only holds up a step that is
/// known is part of the plan.
pub fn cannot_be_planned(problem: &Problem, holds_a_step: bool) -> bool {
    use Reason::*;
    match problem.reason {
        NotPossible | NameNotFound | NameAmbiguous | NameTaken | InvalidSpec => true,
        _ if holds_a_step => false,
        BlockedByPolicy | Deleting => false,
        reason => reason.needs_a_person() || reason.is_failed_exchange() || is_about_a_reference(problem),
    }
}
