//! Aiven, IONOS and AWS, which cannot run here. These tests mostly wait, so many can run at once.

mod admission;
pub mod aiven;
pub mod aws;
mod crashes;
mod gitops;
pub mod ionos;
