//! The table that serves a plain REST resource of any service.
//!
//! A [`RestKind`] names its [`Collection`] and has a [`Field`] for each field of its spec. From those rows come its
//! links, its create, its differences, its updates with their grades, and its import.

mod adapter;
mod change;
mod collection;
mod desired;
mod field;
pub mod import;
mod kind;
mod links;
mod matching;
pub mod membership;
mod names;
mod observed;
pub mod parents;
pub mod send;
mod succession;
pub mod tags;

use super::prelude::*;
pub use change::{Change, Setting, SharedList};
pub use collection::{Collection, MarkIn, Members, Parent, marked_tags};
pub use desired::Desired;
pub use field::{DESCRIPTION, DISRUPTIVE, Field, IN_PLACE, Mending, NAME, TRIMMED_NAME, snake_case};
pub use kind::{Action, NoAction, RestKind};
pub use links::{By, Links, filtered};
pub use membership::Membership;
pub use observed::Observed;
pub use succession::superseding;
