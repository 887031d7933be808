//! The time that ends transitional states. Dates in replies come from the system's clock instead.

use std::time::Duration;

use tokio::time::Instant;

/// A reading of the clock.
pub type Moment = Duration;

pub struct Clock {
    counted: Duration,
    running_since: Option<Instant>,
}

impl Clock {
    pub fn start() -> Self {
        Self { counted: Duration::ZERO, running_since: Some(Instant::now()) }
    }

    pub fn read(&self) -> Moment {
        self.counted + self.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn freeze(&mut self, frozen: bool) {
        self.counted = self.read();
        self.running_since = (!frozen).then(Instant::now);
    }

    pub fn advance(&mut self, time: Duration) {
        self.counted += time;
    }
}
