//! Times that another clock wrote: that of an earlier process, or this one's before it was set.

use jiff::{SignedDuration, Timestamp};

use super::operation::later;
use super::*;

/// Clocks that differ by less are simply waited for.
pub const USUAL_SKEW: SignedDuration = SignedDuration::from_secs(60);

impl Call {
    pub fn recorded_at(&self) -> Timestamp {
        earlier(self.send_by, Timing::SEND_WITHIN)
    }

    /// An answer comes within the time-out. If it seems not to have, the clock has jumped, and the call's times follow.
    pub(super) fn reckon_from_answer(&mut self, Situation { now, timing, .. }: &Situation) {
        let (first, last) = (self.recorded_at(), later(self.send_by, timing.call_timeout));
        let jump = now.duration_since((*now).max(first).min(last));
        if jump.abs() > USUAL_SKEW {
            for time in [&mut self.send_by, &mut self.lost_after, &mut self.overdue_after] {
                *time = later(*time, jump);
            }
        }
    }
}

fn earlier(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_sub(by).unwrap_or(Timestamp::MIN)
}

impl Pass<'_> {
    /// A clock that has jumped ahead must not cut a window short, so one that began before it was steady starts anew.
    pub(super) fn window_end(&self, call: &Call) -> Timestamp {
        let length = call.lost_after.duration_since(call.recorded_at());
        call.lost_after.max(later(self.situation.clock_steady_since, length))
    }

    /// Whether `reading` would show any trace that `call` is ever going to leave (G3).
    pub(super) fn has_waited_out(&self, call: &Call, reading: &Reading) -> bool {
        (self.window_end(call)..=self.situation.now).contains(&reading.began)
    }

    /// What has happened already did so by now at the latest. Otherwise a clock that was ahead would stretch every wait.
    pub(super) fn correct_future_times(&mut self) {
        let now = self.situation.now;
        let correct = |past: &mut Timestamp, counted_from_it: Vec<&mut Timestamp>| {
            let lead = past.duration_since(now);
            if lead > USUAL_SKEW {
                counted_from_it.into_iter().chain([past]).for_each(|time| *time = earlier(*time, lead));
            }
        };
        if let Some(operation) = &mut self.record.operation {
            for call in operation.call.iter_mut().chain(&mut operation.follow_up) {
                let mut recorded_at = call.recorded_at();
                correct(
                    &mut recorded_at,
                    vec![&mut call.send_by, &mut call.lost_after, &mut call.overdue_after],
                );
            }
            operation.unconfirmed_since.iter_mut().for_each(|since| correct(since, Vec::new()));
        }
        for attempts in &mut self.record.attempts {
            let retry_at = attempts.refusal.as_mut().and_then(|refusal| refusal.retry_at.as_mut());
            correct(&mut attempts.last_at, Vec::from_iter(retry_at));
        }
        if let Some(visible_by) = self.record.binding.as_mut().and_then(|binding| binding.visible_by.as_mut())
        {
            correct(&mut earlier(*visible_by, self.situation.traits.create.visible_within), vec![visible_by]);
        }
        if let Some(Maintenance { drained_since, changed_at, well_since, .. }) = &mut self.record.maintenance
        {
            [drained_since, changed_at, well_since]
                .into_iter()
                .flatten()
                .for_each(|it| correct(it, Vec::new()));
        }
        self.record.drift.iter_mut().for_each(|drift| correct(&mut drift.since, Vec::new()));
    }
}
