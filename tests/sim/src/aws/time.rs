//! The lifecycle clock. Nothing runs between calls: each call first plays what has fallen due.

use std::collections::VecDeque;
use std::ops::Add;
use std::time::Duration;

use tokio::time::Instant;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Eq, Ord)]
pub struct Moment(Duration);

impl Add<Duration> for Moment {
    type Output = Self;

    /// Saturates, so that a setting of `Duration::MAX` means "for ever".
    fn add(self, later: Duration) -> Self {
        Self(self.0.saturating_add(later))
    }
}

pub struct Clock {
    counted: Moment,
    running_since: Option<Instant>,
}

impl Clock {
    pub fn start() -> Self {
        Self { counted: Moment::default(), running_since: Some(Instant::now()) }
    }

    pub fn now(&self) -> Moment {
        self.counted + self.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn freeze(&mut self, frozen: bool) {
        self.counted = self.now();
        self.running_since = (!frozen).then(Instant::now);
    }
}

/// A state, and those that are to follow it.
pub struct Course<S> {
    pub state: S,
    pub since: Moment,
    upcoming: VecDeque<(Moment, S)>,
}

impl<S: Copy> Course<S> {
    pub fn new(state: S, since: Moment) -> Self {
        Self { state, since, upcoming: VecDeque::new() }
    }

    /// `after` counts from the state before.
    pub fn then(mut self, after: Duration, state: S) -> Self {
        let previous = self.upcoming.back().map_or(self.since, |(due, _)| *due);
        self.upcoming.push_back((previous + after, state));
        self
    }

    pub fn catch_up(&mut self, now: Moment) {
        while let Some(&(due, state)) = self.upcoming.front().filter(|(due, _)| *due <= now) {
            (self.since, self.state) = (due, state);
            self.upcoming.pop_front();
        }
    }
}
