//! One kube-runtime controller per kind and watched namespace.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use futures::{FutureExt, StreamExt};
use kube::Resource;
use kube::runtime::controller::{self, Action, Controller};
use tokio::time::Instant;
use tracing::Instrument;

use super::watches::Feed;
use crate::api::{ConfigKind, Key, KindId, Object, api_resource};
use crate::catalog;
use crate::fleet::{Fleet, object_ref};
use crate::metrics::METRICS;
use crate::observe::{AnyCloud, AnyKind};
use crate::reconcile::config::ConfigDriver;
use crate::reconcile::{Driver, Next, after_error, is_mere_race};

/// Reconciles at once, per kind and watched namespace. One config gets only a few of them: see `fleet/seats.rs`.
const CONCURRENCY: u16 = 1024;

#[derive(Clone)]
pub enum Subject {
    Managed(Arc<dyn AnyKind>),
    Config(Arc<dyn AnyCloud>, ConfigKind),
}

impl Subject {
    pub async fn reconcile(self, id: KindId, object: Arc<Object>, fleet: Arc<Fleet>) -> Next {
        let began = Instant::now();
        let outcome = match self {
            Self::Managed(kind) => Driver { fleet, kind }.reconcile(&object).await,
            Self::Config(cloud, kind) => ConfigDriver { fleet, cloud, kind }.reconcile(&object).await,
        };
        METRICS.reconciled(id, began.elapsed(), outcome.as_ref().is_err_and(|it| !is_mere_race(it)));
        outcome.unwrap_or_else(|error| after_error(&error))
    }
}

pub type Subjects = BTreeMap<KindId, Subject>;

/// The kinds of the `chosen` clouds, or of all.
pub fn subjects(chosen: &[String]) -> Subjects {
    let mut subjects = Subjects::new();
    let is_chosen =
        |entry: &catalog::Entry| chosen.is_empty() || chosen.iter().any(|name| name == entry.name());
    for catalog::Entry { cloud, kinds } in catalog::clouds().into_iter().filter(is_chosen) {
        subjects.extend(kinds.into_iter().map(|kind| (kind.id(), Subject::Managed(kind))));
        subjects.extend(
            ConfigKind::ALL.map(|kind| ((cloud.group(), kind.name()), Subject::Config(cloud.clone(), kind))),
        );
    }
    subjects
}

/// Runs for ever. Dropping it ends every reconcile where it stands, which is as safe as being killed.
pub async fn run(fleet: &Arc<Fleet>, subjects: &Subjects, feeds: Vec<Feed>) {
    let controllers = feeds.into_iter().filter_map(|feed| {
        let subject = subjects.get(&feed.kind)?.clone();
        Some(control(fleet.clone(), subject, feed))
    });
    tokio::join!(futures::future::join_all(controllers), fleet.clone().keep_custody());
}

async fn control(fleet: Arc<Fleet>, subject: Subject, feed: Feed) {
    let id @ (group, kind) = feed.kind;
    if matches!(subject, Subject::Managed(_)) {
        METRICS.start_at_zero(id);
    }
    feed.full.await;
    let reconcile = move |object: Arc<Object>, fleet: Arc<Fleet>| {
        let span = tracing::error_span!("reconcile", object = %Key::of(group, kind, object.meta()));
        subject.clone().reconcile(id, object, fleet).instrument(span).map(|next| {
            Ok::<_, Infallible>(match next {
                Next::After(delay) => Action::requeue(delay),
                Next::OnChange => Action::await_change(),
            })
        })
    };
    // Every trigger comes through the queue, which the watches feed once their stores are up to date.
    Controller::for_stream_with(futures::stream::pending(), feed.store, api_resource(group, kind))
        .reconcile_on(feed.queue.map(|key| object_ref(&key)))
        .with_config(controller::Config::default().concurrency(CONCURRENCY))
        .run(reconcile, |_, never, _| match *never {}, fleet)
        .for_each(|_| async {})
        .await;
}
