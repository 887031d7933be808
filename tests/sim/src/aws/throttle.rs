//! The budget that all WorkSpaces calls of one account and region share.

use tokio::time::Instant;

use super::refusal::Refusal;

const CALLS_PER_SECOND: f64 = 2.0;
const BURST: f64 = 5.0;

pub struct Throttle {
    tokens: f64,
    filled_at: Instant,
}

impl Throttle {
    pub fn full() -> Self {
        Self { tokens: BURST, filled_at: Instant::now() }
    }

    pub fn admit(&mut self, now: Instant) -> Result<(), Refusal> {
        let earned = now.saturating_duration_since(self.filled_at).as_secs_f64() * CALLS_PER_SECOND;
        (self.tokens, self.filled_at) = ((self.tokens + earned).min(BURST), now);
        if self.tokens < 1.0 {
            return Err(Refusal::new("ThrottlingException", "Rate exceeded"));
        }
        self.tokens -= 1.0;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn admits_five_at_once_and_two_a_second() {
        let (mut throttle, start) = (Throttle::full(), Instant::now());
        let mut admitted_at =
            |second| (0..10).filter(|_| throttle.admit(start + Duration::from_secs(second)).is_ok()).count();
        assert_eq!([0, 1, 2, 60].map(&mut admitted_at), [5, 2, 2, 5]);
    }
}
