//! What a history needs to know of the objects that it plays with.

use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;
use settle_suite::Sample;

use crate::rig::{Rig, SAMPLES};

#[derive(Clone)]
pub struct Member {
    pub name: String,
    /// Of its kind.
    pub sample: &'static Sample,
}

impl Member {
    pub fn new(name: &str, kind: &str) -> Self {
        let sample =
            SAMPLES.iter().find(|it| it.kind == kind).unwrap_or_else(|| panic!("{kind} has no sample"));
        Self { name: name.to_owned(), sample }
    }
}

/// Some objects, and what users and outsiders do to them.
pub trait Estate {
    /// How long after the last write a health monitor may still change what the cloud shows.
    const HEALTH_LAG: Duration = Duration::ZERO;

    /// Parents first.
    fn members(&self) -> Vec<Member>;

    /// The member that something happens to next.
    fn pick(&self, chance: &mut Rng) -> Member {
        chance.choice(self.members()).unwrap()
    }

    /// Makes the object, unless its user would wait for its parents first.
    fn apply(&mut self, rig: &Rig, name: &str, chance: &mut Rng);

    /// What a user deletes along with it.
    fn dependants(&self, name: &str) -> Vec<String>;

    fn edit(&mut self, rig: &Rig, object: &Value, chance: &mut Rng);

    async fn meddle(&mut self, rig: &Rig, object: &Value, chance: &mut Rng);

    /// False if an outsider may have removed the mark.
    fn may_lose_status(&self, _name: &str) -> bool {
        true
    }

    /// Takes back any edit that was not meant to stay.
    fn stop_editing(&mut self, _rig: &Rig) {}

    /// Each object has one resource, with the spec's values.
    async fn assert_clouds_match(&self, rig: &Rig);
}

/// `replacePolicy: Auto` is the consent to one loss for each edit that causes one.
pub fn allow_loss_if_auto(rig: &Rig, name: &str) {
    if rig.get(name).is_some_and(|object| object["spec"]["replacePolicy"] == "Auto") {
        rig.allow_loss(name);
    }
}
