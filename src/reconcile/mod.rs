//! What a controller does with one object. `managed.rs` is the place to start.

mod budget;
mod claims;
mod config;
mod connection;
mod deletion;
mod drift;
mod driver;
mod errors;
mod in_use;
mod listed;
mod managed;
mod moving;
mod plan;
mod reconciler;
mod report;
mod schedule;
mod send;
mod turns;
mod waits;

pub use budget::BudgetReconciler;
pub use config::ConfigReconciler;
pub use driver::Driver;
pub use errors::{LOST_RBAC_HINT, is_mere_race};
pub use plan::ObjectPlan;
pub use reconciler::{Next, Reconciler, Resting};
