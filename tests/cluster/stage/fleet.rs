//! Several Instances alike, and a budget over them.

use serde_json::{Value, json};

use super::{Stage, condition, eventually, is_ready};

impl Stage {
    pub fn fleet(&self, size: usize, for_provider: Value) -> Vec<Value> {
        let member = |number| {
            let name = format!("{}-{number}", self.name);
            self.manifest(json!({"metadata": {"name": name}, "spec": {"forProvider": for_provider}}))
        };
        (0..size).map(member).collect()
    }

    pub async fn apply_fleet(&self, size: usize, for_provider: Value) {
        self.cluster.apply(&json!({"items": self.fleet(size, for_provider)})).await;
    }

    pub async fn launch_fleet(&self, size: usize) -> Vec<Value> {
        self.apply_fleet(size, json!({})).await;
        self.until_fleet_is_ready().await
    }

    pub async fn until_fleet(&self, what: &str, holds: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        let current = |it: &Value| it["status"]["observedGeneration"] == it["metadata"]["generation"];
        eventually(what, async || {
            Some(self.cluster.list("Instance").await).filter(|all| all.iter().all(current) && holds(all))
        })
        .await
    }

    pub async fn until_fleet_is_ready(&self) -> Vec<Value> {
        self.until_fleet("all to be Ready", |all| all.iter().all(is_ready)).await
    }

    /// Waits until each reason of Ready shows that many times.
    pub async fn until_reasons(&self, expected: &[(&str, usize)]) -> Vec<Value> {
        let count = |all: &[Value], reason| {
            all.iter().filter(|it| condition(it, "Ready")["reason"] == reason).count()
        };
        let holds = |all: &[Value]| expected.iter().all(|(reason, times)| count(all, *reason) == *times);
        self.until_fleet(&format!("{expected:?}"), holds).await
    }

    /// Waits until the budget shows these as done, running, waiting and failed.
    pub async fn until_counts(&self, expected: [u64; 4]) -> Value {
        let counts =
            |it: &Value| ["done", "running", "waiting", "failed"].map(|name| it["status"][name].as_u64());
        let what = format!("at {expected:?}");
        self.cluster.until("DisruptionBudget", "budget", &what, |it| counts(it) == expected.map(Some)).await
    }
}

pub fn budget(spec: Value) -> Value {
    json!({"apiVersion": "settle.dev/v1alpha1", "kind": "DisruptionBudget", "metadata": {"name": "budget"}, "spec": spec})
}
