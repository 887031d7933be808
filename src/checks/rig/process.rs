//! One run of the operator: its real watches and drivers, under a scheduler that leaves nothing to chance.
//!
//! kube-runtime's own runs reconciles in the order of a randomly keyed map, so a seed would not replay.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::StreamExt;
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
pub fn start(world: &Arc<World>, holder: &str) -> Arc<Life> {
    let life = Arc::new(Life::default());
    let transport = Arc::new(Network { world: world.clone(), life: life.clone() });
    let half_a_minute = SignedDuration::from_secs(30);
    let settings = Settings {
        poll_interval: POLL_INTERVAL,
        timing: Timing { settle_for: half_a_minute, call_timeout: half_a_minute },
        rules: Rules { transport, ..Rules::new(half_a_minute.unsigned_abs(), Vec::new()) },
        tenure: Arc::default(),
        scope: "default".to_owned(),
        holder: holder.to_owned(),
        take_over_from: Vec::new(),
        max_disruptions: 10,
        namespaces: Vec::new(),
    };
    let (client, subjects) = (api_server::client(world, &life), subjects(&[]));
    let clients = Clients { calls: client.clone(), watches: client.clone(), once: client };
    let (fleet, feeds) = watches::start(&clients, settings, subjects.keys().copied());
    let all_full = futures::future::join_all(feeds.iter().map(|feed| feed.full.clone()));
    for feed in feeds {
        tokio::spawn(dispatch(fleet.clone(), subjects[&feed.kind].clone(), feed, life.clone()));
    }
    let custodian = life.clone();
    tokio::spawn(async move {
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

async fn dispatch(fleet: Arc<Fleet>, subject: Subject, feed: Feed, life: Arc<Life>) {
    feed.full.await;
    let (mut batches, mut bells) = (feed.queue.ready_chunks(100_000), BTreeMap::new());
    while let Some(batch) = batches.next().await {
        for key in BTreeSet::from_iter(batch) {
            let bell = bells.entry(key.clone()).or_insert_with(|| {
                let bell = Arc::new(Notify::new());
                tokio::spawn(
                    RECONCILING
                        .scope(key, attend(fleet.clone(), subject.clone(), bell.clone(), life.clone())),
                );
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
