//! Faults that users of other cloud automation have reported, where it takes minutes, hundreds of objects or a cloud
//! that cannot run here to stage them. The others are among the cluster tests.

mod aiven;
mod aws;
mod balancers;
mod certificates;
mod changes;
mod data;
mod dns;
mod every_cloud;
mod ionos;
mod lagging_watches;
mod moves;
mod networking;
mod openstack;
mod projects;
mod rollouts;
mod sharing;
mod user_data;

use std::time::Duration;

use super::rig::{Rig, Settings, simulate};

/// How many polls "quiet" takes.
const QUIET: u32 = 20;

fn usual() -> Settings {
    Settings::paced(Duration::from_secs(2))
}

fn scenario(test: impl AsyncFnOnce(&mut Rig)) {
    simulate(0, usual(), test);
}

fn count(rig: &Rig, write: &str) -> usize {
    rig.writes().iter().filter(|it| it.ends_with(write)).count()
}
