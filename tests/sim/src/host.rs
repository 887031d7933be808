//! The simulators' time and chance. They follow tokio's clock and the thread's `fastrand`, so that a test which
//! pauses the one and seeds the other gets the same cloud every time.

use std::cell::Cell;

use jiff::Timestamp;
use tokio::time::Instant;
use uuid::Uuid;

thread_local! {
    static EPOCH: Cell<Option<(Timestamp, Instant)>> = const { Cell::new(None) };
}

/// Sets this thread's date, which then moves with tokio's clock.
pub fn set_date(date: Timestamp) {
    EPOCH.set(Some((date, Instant::now())));
}

pub fn date() -> Timestamp {
    EPOCH.get().map_or_else(Timestamp::now, |(date, then)| date + then.elapsed())
}

pub(crate) fn uuid() -> Uuid {
    uuid::Builder::from_random_bytes(fastrand::u128(..).to_be_bytes()).into_uuid()
}
