//! Runs the reconciles that the agenda calls for.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use tokio::task::JoinSet;
use tokio::time::Instant;
use tracing::Instrument;

use super::watches::Filled;
use crate::api::{BUDGET, ConfigKind, KindId, Object};
use crate::catalog;
use crate::fleet::{Fleet, Turn};
use crate::metrics::METRICS;
use crate::observe::{AnyCloud, AnyKind};
use crate::reconcile::config::ConfigDriver;
use crate::reconcile::{Driver, Next, after_error, budget, is_mere_race};

#[derive(Clone)]
pub enum Subject {
    Managed(Arc<dyn AnyKind>),
    Config(Arc<dyn AnyCloud>, ConfigKind),
    Budget,
}

impl Subject {
    pub async fn take_turn(self, fleet: Arc<Fleet>, turn: Turn) {
        let (key, began) = (&*turn.key, Instant::now());
        let Some(object) = fleet.cached(key) else { return fleet.agenda.finish(turn, None) };
        let pass = async {
            let outcome = self.reconcile(fleet.clone(), &object).await;
            let has_failed = outcome.as_ref().is_err_and(|it| !is_mere_race(it));
            METRICS.reconciled(key.kind_id(), began.elapsed(), has_failed);
            outcome.unwrap_or_else(|error| after_error(&error))
        };
        let next =
            turn.urgency.scope(pass).instrument(tracing::error_span!("reconcile", object = %key)).await;
        let next = fleet.cached(key).and_then(|object| next.on_the_agenda(key, &object));
        fleet.agenda.finish(turn, next);
    }

    async fn reconcile(self, fleet: Arc<Fleet>, object: &Object) -> kube::Result<Next> {
        match self {
            Self::Managed(kind) => Driver { fleet, kind }.reconcile(object).await,
            Self::Config(cloud, kind) => {
                Box::pin(ConfigDriver { fleet, cloud, kind }.reconcile(object)).await
            }
            Self::Budget => Box::pin(budget::reconcile(&fleet, object)).await,
        }
    }
}

pub type Subjects = BTreeMap<KindId, Subject>;

/// The kinds of the `chosen` clouds, or of all.
pub fn subjects(chosen: &[String]) -> Subjects {
    let mut subjects = Subjects::from([(BUDGET, Subject::Budget)]);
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
pub async fn run(fleet: &Arc<Fleet>, subjects: &Subjects, filled: &Filled) -> Infallible {
    let managed = subjects.iter().filter(|(_, subject)| matches!(subject, Subject::Managed(_)));
    managed.for_each(|(kind, _)| METRICS.start_at_zero(*kind));
    let mut tasks = JoinSet::new();
    tasks.spawn(fleet.clone().keep_house());
    loop {
        tokio::select! {
            biased;
            Some(ended) = tasks.join_next() => {
                // Its object would never get another turn, so the process starts anew.
                if let Some(panic) = ended.err().and_then(|error| error.try_into_panic().ok()) {
                    std::panic::resume_unwind(panic);
                }
            }
            turn = fleet.agenda.next() => {
                let Some(subject) = subjects.get(&turn.key.kind_id()).cloned() else { continue };
                let (fleet, filled) = (fleet.clone(), filled.of(turn.key.namespace.as_deref()));
                tasks.spawn(async move {
                    filled.await;
                    subject.take_turn(fleet, turn).await;
                });
            }
        }
    }
}
