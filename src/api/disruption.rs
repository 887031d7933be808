//! What an object's last disruptive operation has left for budgets to count. Doc comments become `kubectl explain` text.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::guard::{Operation, Outcome, Phase, Reason};

#[serde_with::apply(bool => #[serde(default, skip_serializing_if = "std::ops::Not::not")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Disruption {
    pub outcome: Outcome,
    pub ended_at: Timestamp,
    /// The resource has not been usable since, so it still counts as disrupted.
    pub unusable: bool,
    /// It failed, and that counts towards a halt: nobody has retried it or asked for something else.
    pub failure_stands: bool,
    /// While a failure stands, a hash of the value that each field was to get.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub stamps: BTreeMap<String, String>,
}

/// An object's part in a rollout.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Part {
    pub is_running: bool,
    /// No operation is open, but the last one has left the resource unusable.
    pub is_down: bool,
    /// It is running, though all that it has done is to ask its dependants to let go.
    pub awaits_dependants: bool,
    /// It is running, and has been since before its step or will be after it.
    pub is_in_maintenance: bool,
    /// It is running, and will be until someone steps in.
    pub is_stuck: bool,
    pub failed_at: Option<Timestamp>,
    pub done_at: Option<Timestamp>,
}

impl Part {
    pub fn of(
        (operation, phase): (Option<&Operation>, Option<Phase>),
        last: Option<&Disruption>,
        hold: Option<Reason>,
        is_stalled: bool,
    ) -> Self {
        let awaits_dependants = hold == Some(Reason::AwaitingDependants);
        let is_in_maintenance = match phase {
            Some(Phase::Draining | Phase::Restoring) => true,
            // Otherwise it counts as down, so that nothing holds its repair.
            Some(Phase::Changing | Phase::Verifying) => !is_stalled,
            Some(Phase::Failed | Phase::Off) | None => false,
        };
        let is_running = operation.is_some_and(Operation::disrupts) || awaits_dependants || is_in_maintenance;
        let ended_if = |holds: fn(&Disruption) -> bool| last.filter(|it| holds(it)).map(|it| it.ended_at);
        Self {
            is_running,
            is_down: !is_running && last.is_some_and(|it| it.unusable),
            awaits_dependants,
            is_in_maintenance,
            is_stuck: is_running && (is_stalled || matches!(hold, Some(Reason::Paused | Reason::Overdue))),
            failed_at: ended_if(|it| it.failure_stands),
            done_at: ended_if(|it| it.outcome == Outcome::Done && !it.unusable),
        }
    }

    pub fn takes_a_slot(&self) -> bool {
        self.is_running || self.is_down
    }
}
