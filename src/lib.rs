//! settle: a Kubernetes operator for cloud resources. `docs/contributing/architecture.md` is the map of this crate.
//!
//! The library serves the `settle` program and its tests. Its API changes freely.

pub mod api;
pub mod budget;
pub mod catalog;
pub mod cli;
pub mod clock;
pub mod clouds;
pub mod fleet;
pub mod gate;
mod hash;
pub mod kind;
mod memo;
pub mod metrics;
pub mod observe;
pub mod operator;
pub mod reconcile;
pub mod text;
mod unwatched;
mod watch;
pub mod yaml;

pub use settle_guard as guard;
