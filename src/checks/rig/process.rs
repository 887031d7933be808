//! One run of the operator: its real watches and drivers, under a scheduler that leaves nothing to chance.
//!
//! kube-runtime's own runs reconciles in the order of a randomly keyed map, so a seed would not replay.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use jiff::SignedDuration;
use tokio::sync::Notify;

use super::network::Network;
use super::{World, api_server};
use crate::api::Key;
use crate::fleet::{Fleet, Settings};
use crate::gate::Rules;
use crate::guard::Timing;
use crate::operator::cluster::Clients;
use crate::operator::controllers::{Subject, subjects};
use crate::operator::watches::{self, Feed};
use crate::reconcile::Next;

pub const POLL_INTERVAL: Duration = Duration::from_secs(60);

tokio::task_local! {
    pub static RECONCILING: Key;
}

/// A process that has died hangs at its next effect.
#[derive(Default)]
pub struct Life(AtomicBool);

impl Life {
    pub fn has_ended(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn kill(&self, world: &World) {
        if !self.0.swap(true, Ordering::Relaxed) {
            world.lock().evidence.note_crash();
        }
    }

    pub async fn end<T>(&self, world: &World) -> T {
        self.kill(world);
        std::future::pending().await
    }

    pub async fn go_on(&self) {
        if self.has_ended() {
            std::future::pending().await
        }
    }
}

/// With the defaults of `settle run`.
pub fn start(world: &Arc<World>) -> Arc<Life> {
    let life = Arc::new(Life::default());
    let transport = Arc::new(Network { world: world.clone(), life: life.clone() });
    let half_a_minute = SignedDuration::from_secs(30);
    let settings = Settings {
        poll_interval: POLL_INTERVAL,
        timing: Timing { settle_for: half_a_minute, call_timeout: half_a_minute },
        rules: Rules { transport, ..Rules::new(half_a_minute.unsigned_abs(), Vec::new()) },
        tenure: Arc::default(),
        scope: "default".to_owned(),
        holder: "here".to_owned(),
        take_over_from: Vec::new(),
        max_disruptions: 10,
        namespaces: Vec::new(),
    };
    let (client, subjects) = (api_server::client(world, &life), subjects(&[]));
    let clients = Clients { calls: client.clone(), watches: client.clone(), once: client };
    let (fleet, feeds) = watches::start(&clients, settings, subjects.keys().copied());
    let all_full = futures::future::join_all(feeds.iter().map(|feed| feed.full.clone()));
    spawn(world, dispatch(world.clone(), fleet.clone(), feeds, life.clone()));
    let custodian = life.clone();
    spawn(world, async move {
        all_full.await;
        let death = async {
            while !custodian.has_ended() {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        tokio::select! { biased; () = death => {}, () = fleet.keep_custody() => {} }
    });
    life
}

/// tokio would keep a panic to itself.
fn spawn(world: &Arc<World>, task: impl Future<Output = ()> + Send + 'static) {
    let world = world.clone();
    tokio::spawn(async move {
        let has_ended_well = AssertUnwindSafe(task).catch_unwind().await.is_ok();
        world.lock().evidence.require(has_ended_well, || "the operator panicked".to_owned());
    });
}

async fn dispatch(world: Arc<World>, fleet: Arc<Fleet>, feeds: Vec<Feed>, life: Arc<Life>) {
    futures::future::join_all(feeds.iter().map(|feed| feed.full.clone())).await;
    let queues = futures::stream::select_all(feeds.into_iter().map(|feed| feed.queue));
    let (mut batches, mut bells, subjects) = (queues.ready_chunks(100_000), BTreeMap::new(), subjects(&[]));
    while let Some(batch) = batches.next().await {
        for key in BTreeSet::from_iter(batch) {
            let bell = bells.entry(key.clone()).or_insert_with(|| {
                let bell = Arc::new(Notify::new());
                let task = attend(
                    fleet.clone(),
                    subjects[&(key.group, key.kind)].clone(),
                    bell.clone(),
                    life.clone(),
                );
                spawn(&world, RECONCILING.scope(key, task));
                bell
            });
            bell.notify_one();
        }
    }
}

async fn attend(fleet: Arc<Fleet>, subject: Subject, bell: Arc<Notify>, life: Arc<Life>) {
    let (key, mut next) = (RECONCILING.get(), Next::OnChange);
    loop {
        match next {
            Next::After(delay) => _ = tokio::time::timeout(delay, bell.notified()).await,
            Next::OnChange => bell.notified().await,
        }
        if life.has_ended() {
            return;
        }
        next = match fleet.cached(&key) {
            Some(object) => subject.clone().reconcile((key.group, key.kind), object, fleet.clone()).await,
            None => Next::OnChange,
        };
    }
}
