//! When to look at an object again. A reconcile never sleeps; it says when it wants to run next.

use std::time::Duration;

use super::Driver;
use crate::api::{Key, Object, Status};
use crate::clock;
use crate::fleet::{LineId, line_of, urgency_of};
use crate::gate::Urgency;
use crate::guard::{Call, Observed, Reason, Verdict};
use crate::observe::{Managed, Observation};

pub(super) const AFTER_CALL: Duration = Duration::from_millis(250);
/// For a wait that a wake-up ends, unless what it waits for has no object.
const UNHURRIED: Duration = Duration::from_secs(5);
const QUICKEST: Duration = Duration::from_millis(300);
/// A cloud that takes longer to answer is busy, and asking it less often helps it finish.
const USUAL_READ: Duration = Duration::from_millis(250);
/// So the open operations of a config and kind are polled 100 times a second at most, together.
const PER_OPEN_OPERATION: Duration = Duration::from_millis(10);

/// Whichever it is, a change brings the next pass at once.
#[derive(Clone, Copy)]
pub enum Next {
    /// To follow an open operation.
    Follow(Duration),
    After(Duration),
    /// A routine check.
    Poll(Duration),
    OnChange,
}

impl Next {
    pub fn on_the_agenda(self, key: &Key, object: &Object) -> Option<(LineId, Duration)> {
        let (urgency, delay) = match self {
            Self::Follow(delay) => (Urgency::Open, delay),
            Self::After(delay) => (urgency_of(key, object), delay),
            Self::Poll(delay) => (Urgency::Routine, delay),
            Self::OnChange => return None,
        };
        Some((line_of(key, object, urgency), delay))
    }
}

impl Driver {
    pub(super) fn next_poll(&self) -> Next {
        Next::Poll(self.fleet.settings.poll_interval)
    }

    /// An operation is polled more slowly as it ages, and as more of its config and kind are open.
    pub(super) fn follow_interval(&self, managed: &Managed) -> Duration {
        let [open, ..] = self.fleet.agenda.members(&managed.config(), managed.key.kind);
        let (longest, open) = (self.fleet.settings.poll_interval, u32::try_from(open).unwrap_or(u32::MAX));
        by_age(waiting_for(&managed.status), longest).max(PER_OPEN_OPERATION * open).min(longest)
    }

    pub(super) fn next_look(&self, managed: &Managed, verdict: &Verdict, observation: &Observation) -> Next {
        let (status, &Observation { ref situation, poll_interval, took, .. }) =
            (&managed.status, observation);
        // Counting from the reading makes all who share a listing come back together for the next.
        let (poll, could_read) = match &situation.observed {
            Observed::Read(reading) => (poll_interval.saturating_sub(clock::since(reading.began)), true),
            Observed::Unknown(_) => (poll_interval, false),
        };
        let wait = match verdict {
            Verdict::Wait(problem) | Verdict::Stalled(problem)
                if let Some(until) = problem.until.filter(|until| *until > situation.now) =>
            {
                Some(clock::until(until)).filter(|delay| *delay < poll)
            }
            Verdict::Wait(problem) if matches!(problem.reason, Reason::ReferenceNotReady | Reason::InUse) => {
                Some(by_age(waiting_for(status), poll_interval).max(UNHURRIED).min(poll_interval))
            }
            Verdict::Wait(problem)
                if problem.reason != Reason::Paused && !problem.reason.is_budget_hold() =>
            {
                Some(
                    self.follow_interval(managed).max(took.saturating_sub(USUAL_READ) * 4).min(poll_interval),
                )
            }
            _ => None,
        };
        // The margin keeps a timer that fires a moment early from costing a pass.
        let delay = wait.unwrap_or(poll) + Duration::from_millis(20);
        match wait {
            _ if status.record.operation.is_some() => Next::Follow(delay),
            Some(_) if could_read => Next::After(delay),
            _ => Next::Poll(delay),
        }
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
