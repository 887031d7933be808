//! When to look at an object again. A reconcile never sleeps; it says when it wants to run next.

use std::time::Duration;

use super::Driver;
use crate::api::Status;
use crate::clock;
use crate::guard::{Call, Observed, Reason, Situation, Verdict};

pub(super) const AFTER_CALL: Duration = Duration::from_millis(250);
/// For a wait that a wake-up ends, unless what it waits for has no object.
const UNHURRIED: Duration = Duration::from_secs(5);
const QUICKEST: Duration = Duration::from_millis(500);

pub const LOST_BINDING: &str = "A namespace that is deleted takes its RoleBindings along; if objects are left in it, bind \
                                settle's ClusterRole for objects with a ClusterRoleBinding until they have gone";

#[derive(Clone, Copy)]
pub enum Next {
    /// Or sooner, on a change.
    After(Duration),
    OnChange,
}

impl Driver {
    pub(super) fn next_poll(&self) -> Next {
        Next::After(self.fleet.settings.poll_interval)
    }

    pub(super) fn next_look(&self, status: &Status, verdict: &Verdict, situation: &Situation) -> Next {
        let poll_interval = self.fleet.settings.poll_interval;
        // Counting from the reading makes all who share a listing come back together for the next.
        let poll = match &situation.observed {
            Observed::Read(reading) => poll_interval.saturating_sub(clock::since(reading.began)),
            Observed::Unknown(_) => poll_interval,
        };
        let delay = match verdict {
            Verdict::Wait(problem) | Verdict::Stalled(problem)
                if let Some(until) = problem.until.filter(|until| *until > situation.now) =>
            {
                clock::until(until).min(poll)
            }
            Verdict::Wait(problem) if matches!(problem.reason, Reason::ReferenceNotReady | Reason::InUse) => {
                by_age(waiting_for(status), poll_interval).max(UNHURRIED).min(poll_interval)
            }
            Verdict::Wait(problem) if !matches!(problem.reason, Reason::Paused | Reason::DisruptionLimit) => {
                // A cloud that is slow to answer is busy, and asking it less often helps it finish.
                let last_read_took = poll_interval.saturating_sub(poll);
                by_age(waiting_for(status), poll_interval).max(last_read_took * 3).min(poll_interval)
            }
            _ => poll,
        };
        // The margin keeps a timer that fires a moment early from costing a pass.
        Next::After(delay + Duration::from_millis(20))
    }
}

/// What has taken long will likely take longer: the delay is a sixth of the wait so far.
pub(super) fn by_age(age: Duration, longest: Duration) -> Duration {
    (age / 6).max(QUICKEST).min(longest)
}

fn waiting_for(status: &Status) -> Duration {
    let sent = status.record.latest_call().map(Call::recorded_at);
    sent.or(status.conditions.last_transition()).map_or(Duration::ZERO, clock::since)
}

/// The object has changed or gone meanwhile, which is no fault.
pub fn is_mere_race(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.is_conflict() || status.is_not_found())
}

/// Only Kubernetes can fail a reconcile.
pub fn after_error(error: &kube::Error) -> Next {
    if is_mere_race(error) {
        return Next::After(AFTER_CALL);
    }
    match error {
        kube::Error::Api(status) if status.is_forbidden() => {
            tracing::warn!(%error, "Kubernetes forbids a call; grant it in settle's RBAC. {LOST_BINDING}");
        }
        _ => tracing::warn!(%error, "a call to Kubernetes failed; trying again"),
    }
    Next::After(Duration::from_secs(5))
}
