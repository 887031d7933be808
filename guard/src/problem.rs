//! Why an object is not settled.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::words::MOST_NAMED;

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub reason: Reason,
    /// For its user. Code goes by the other fields.
    pub message: String,
    /// What the message names as missing, or in the way.
    pub subjects: Vec<Subject>,
    /// When to look again, if that is known.
    pub until: Option<Timestamp>,
    /// The token that would let the step go.
    pub approval: Option<String>,
    /// It began as a wait, and nothing is under way to end it (G13).
    pub has_lasted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Object(ObjectName),
    /// The name of a resource in the cloud, or words for an object whose name the user may not learn.
    Name(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ObjectName {
    pub kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
}

impl Problem {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        let (message, subjects) = (message.into(), Vec::new());
        Self { reason, message, subjects, until: None, approval: None, has_lasted: false }
    }

    pub fn until(self, until: Timestamp) -> Self {
        Self { until: Some(until), ..self }
    }

    /// Says what was being done when the problem arose.
    pub fn within(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Puts `subjects` before those that it has. Like a message, it names only the first few.
    pub fn about(self, subjects: impl IntoIterator<Item: Into<Subject>>) -> Self {
        let named = subjects.into_iter().take(MOST_NAMED).map(Into::into);
        Self { subjects: named.chain(self.subjects).collect(), ..self }
    }

    pub fn objects(&self) -> impl Iterator<Item = &ObjectName> {
        self.subjects.iter().filter_map(|subject| match subject {
            Subject::Object(object) => Some(object),
            Subject::Name(_) => None,
        })
    }
}

impl From<&str> for Subject {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object(ObjectName { kind, namespace: Some(namespace), name }) => {
                write!(out, "{kind} {namespace}/{name}")
            }
            Self::Object(ObjectName { kind, name, .. }) => write!(out, "{kind} {name}"),
            Self::Name(name) => out.write_str(name),
        }
    }
}

/// The `reason` of a condition. Users match on these names; `docs/status.md` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Reason {
    Creating,
    Updating,
    Replacing,
    Deleting,
    Overdue,
    Draining,
    Verifying,
    Restoring,
    Moving,
    Soaking,
    AwaitingConfirmation,
    CloudBusy,
    Unhealthy,
    ReferenceNotReady,
    ParentBusy,
    Queued,
    InUse,
    AwaitingDependants,
    DriftSuspected,
    RetryScheduled,
    RetryingDaily,
    Refused,
    QuotaExceeded,
    CoolingDown,
    Throttled,
    CloudUnavailable,
    KubernetesUnavailable,
    ProviderConfigMissing,
    SecretMissing,
    CredentialsDeleting,
    DisruptionLimit,
    OutsideWindow,
    Paused,

    // From here on, a person is needed.
    InvalidSpec,
    InvalidStatus,
    InvalidCredentials,
    CredentialsRejected,
    UntrustedCertificate,
    EndpointNotAllowed,
    NamespaceNotAllowed,
    SecretKeyMissing,
    SecretConflict,
    Forbidden,
    NameNotFound,
    NameAmbiguous,
    NameTaken,
    Rejected,
    TooManyFailures,
    Reverted,
    ReadinessFailed,
    ApprovalRequired,
    UnexpectedChange,
    AccountChanged,
    OwnedByAnotherObject,
    OwnedByAnotherCluster,
    Duplicate,
    ResourceNotFound,
    ResourceFailed,
    ResourceHeld,
    BlockedByPolicy,
    NotPossible,
    RolloutHalted,
    InvalidBudget,
    MassDeletion,
    CrdOutdated,
}

impl Reason {
    /// Where settle has stopped repeating a change that does not last (G5).
    pub const BROKEN_LOOPS: [Self; 3] = [Self::RetryingDaily, Self::TooManyFailures, Self::Reverted];

    pub fn needs_a_person(self) -> bool {
        self >= Self::InvalidSpec
    }

    /// Whether a budget or the account's limits hold up a step.
    pub fn is_budget_hold(self) -> bool {
        matches!(
            self,
            Self::DisruptionLimit | Self::OutsideWindow | Self::RolloutHalted | Self::InvalidBudget
        )
    }

    /// Whether it says that the last exchange with the cloud did not work, or could not be tried.
    pub fn is_failed_exchange(self) -> bool {
        use Reason::*;
        matches!(
            self,
            Refused
                | QuotaExceeded
                | Throttled
                | CloudUnavailable
                | KubernetesUnavailable
                | ProviderConfigMissing
                | InvalidStatus
                | InvalidCredentials
                | CredentialsRejected
                | UntrustedCertificate
                | EndpointNotAllowed
                | Forbidden
                | Rejected
        )
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}
