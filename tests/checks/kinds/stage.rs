//! The rig, as the suite's steps see it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::Value;
use settle_suite::{Life, Named, Sample, Stage};

use crate::rig::*;

pub struct OnRig<'a> {
    pub rig: &'a mut Rig,
    cloud: &'a str,
}

/// Runs `test` once all that the sample needs is Ready. Afterwards nothing may be left in the clouds.
pub fn live<T>(sample: &Sample, test: impl AsyncFnOnce(&mut Life<'_, OnRig<'_>>) -> T) -> T {
    simulate(0, Settings::paced(Duration::from_secs(1)), async |rig| {
        rig.take_role_for(sample);
        // That saves time, and shows that no kind depends on a service which an install may leave out.
        let kinds = sample.needs.iter().map(|it| it.kind.clone()).chain([sample.kind.clone()]);
        rig.lock().kinds = Some((sample.cloud.clone(), kinds.collect()));
        let mut life = Life::begin(sample, OnRig { rig, cloud: &sample.cloud }).await;
        let outcome = Box::pin(test(&mut life)).await;
        life.end().await;
        outcome
    })
}

impl Stage for OnRig<'_> {
    async fn create(&self, (kind, name): Named<'_>, for_provider: Value, adopts: Option<&str>) {
        self.rig.apply(self.cloud, kind, name, for_provider);
        // No time passes in between, so the operator's first pass has it.
        adopts.iter().for_each(|id| self.rig.annotate(name, "crossplane.io/external-name", id));
    }

    async fn create_tls_secret(&self, name: &str) {
        self.rig.set_tls_secret(name, name);
    }

    async fn create_budget(&self, name: &str, spec: Value) {
        self.rig.create_budget(name, spec);
    }

    async fn get(&self, (_, name): Named<'_>) -> Option<Value> {
        self.rig.get(name)
    }

    async fn patch(&self, (_, name): Named<'_>, patch: Value) {
        self.rig.patch(name, &patch);
    }

    async fn approve(&self, object: &Value) {
        self.rig.approve(object);
    }

    async fn delete(&self, (_, name): Named<'_>) {
        self.rig.delete(name);
    }

    async fn restore(&mut self, backup: &[Value]) {
        self.rig.restore_into("here", backup);
        self.rig.allow_writes();
    }

    async fn call(&self, call: &str, body: Value) -> Result<Value, String> {
        let (status, reply) = self.rig.world.clouds.call(self.cloud, call, body).await;
        if status < 300 { Ok(reply) } else { Err(format!("{call}: {status} {reply}")) }
    }

    async fn leftovers(&self) -> Vec<String> {
        // A call may still be on its way.
        tokio::time::sleep(POLL_INTERVAL / 2).await;
        self.rig.world.clouds.inventory().await
    }

    fn writes(&self) -> Vec<String> {
        let state = self.rig.lock();
        let writes = state.evidence.calls.iter().filter(|call| call.writes);
        writes.map(|call| format!("{}: {}", call.by.name, call.name)).collect()
    }

    fn lose_next_reply(&self) -> Box<dyn Fn() -> bool> {
        let was_lost = Arc::new(AtomicBool::new(false));
        let flag = was_lost.clone();
        self.rig.set_rule(move |call| {
            (call.writes && !flag.swap(true, Ordering::Relaxed)).then_some(Fault::LoseReply)
        });
        Box::new(move || was_lost.load(Ordering::Relaxed))
    }

    /// Its next poll does that.
    fn look_again(&mut self) {}

    async fn wait(&mut self, what: &str, waited: Duration) {
        assert!(waited < PATIENCE, "gave up waiting for {what}");
        self.rig.run_for((waited / 10).max(Duration::from_secs(1))).await;
    }

    async fn assert_quiet(&mut self) {
        let writes = self.writes();
        // Statuses may still have to catch up.
        self.rig.run_for(POLL_INTERVAL).await;
        self.rig.assert_quiet(4).await;
        assert_eq!(self.writes(), writes);
    }
}
