//! Simulated clouds, and a proxy that makes the way to any cloud unreliable.

pub mod aiven;
pub mod aws;
pub mod client;
pub mod host;
pub mod ionos;
pub mod journal;
pub mod openstack;
pub mod proxy;
mod serve;
