//! A real API server and a cloud of any of the four sorts, as the suite's steps see them.

use std::time::Duration;

use serde_json::{Value, json};
use settle_sim::proxy::Fault;
use settle_sim::{aiven, aws, ionos};
use settle_suite::{Sample, Stage};

use crate::simulated_clouds;
use crate::stage::{Cloud, Named, Scene, budget, condition, merged, pause, text};

pub struct InCluster {
    pub scene: Scene,
    line: Line,
}

/// The test's own line to the cloud.
enum Line {
    OpenStack(Box<Cloud>),
    Aiven(aiven::Simulator),
    Ionos(ionos::Simulator),
    Aws(aws::Simulator),
}

impl InCluster {
    pub async fn start(sample: &Sample, is_real: bool) -> Self {
        let cloud = &*sample.cloud;
        fn with<S>((scene, cloud): (Scene, S), line: impl Fn(S) -> Line) -> InCluster {
            InCluster { scene, line: line(cloud) }
        }
        match cloud {
            "openstack" if sample.needs_admin => {
                let (scene, mut cloud) = Scene::as_admin(is_real).await;
                // The first that shows a flavor's extra specs.
                cloud.member.microversion = 61;
                Self { scene, line: Line::OpenStack(Box::new(cloud)) }
            }
            "openstack" if is_real => with(Scene::in_new_project().await, |it| Line::OpenStack(Box::new(it))),
            "openstack" => with(Scene::on_simulated_openstack().await, |it| Line::OpenStack(Box::new(it))),
            "aiven" => with(simulated_clouds::aiven::start(Default::default()).await, Line::Aiven),
            "ionos" => with(simulated_clouds::ionos::start(Default::default()).await, Line::Ionos),
            "aws" => with(simulated_clouds::aws::start(Default::default()).await, Line::Aws),
            _ => panic!("no cloud is called {cloud}"),
        }
    }
}

impl Stage for InCluster {
    async fn create(&self, object: Named<'_>, for_provider: Value, adopts: Option<&str>) {
        match adopts {
            Some(id) => self.scene.adopt(object, id, json!({"forProvider": for_provider})).await,
            None => self.scene.apply(object, for_provider).await,
        }
    }

    async fn create_tls_secret(&self, name: &str) {
        self.scene.set_tls_secret(name, name).await;
    }

    async fn create_budget(&self, name: &str, spec: Value) {
        self.scene.cluster.apply(&merged(budget(spec), json!({"metadata": {"name": name}}))).await;
    }

    async fn get(&self, (kind, name): Named<'_>) -> Option<Value> {
        self.scene.cluster.get(kind, name).await
    }

    async fn patch(&self, (kind, name): Named<'_>, patch: Value) {
        self.scene.cluster.patch(kind, name, patch).await;
    }

    async fn approve(&self, object: &Value) {
        self.scene.cluster.run_suggested(&text(&condition(object, "Ready")["message"])).await;
    }

    async fn delete(&self, object: Named<'_>) {
        self.scene.assert_no_secret_shown(&[object]).await;
        self.scene.delete(&[object]).await;
    }

    async fn restore(&mut self, backup: &[Value]) {
        let objects = Vec::from_iter(backup.iter().map(crate::estate::stack::named));
        self.scene.lose(&objects).await;
        for (object, stored) in objects.into_iter().zip(backup) {
            match stored.get("status") {
                Some(_) => self.scene.cluster.restore(stored).await,
                None => self.scene.cluster.apply(&self.scene.manifest(object, stored["spec"].clone())).await,
            }
        }
        self.scene.operator().start();
    }

    async fn call(&self, call: &str, body: Value) -> Result<Value, String> {
        let (status, reply) = match (&self.line, &Vec::from_iter(call.split(' '))[..]) {
            (Line::OpenStack(cloud), [method, service, path]) => {
                cloud.member.try_send(method.parse().unwrap(), service, path, body).await
            }
            (Line::Aiven(aiven), [method, path]) => aiven.call(method, path, body),
            (Line::Ionos(ionos), [method, path]) => ionos.call(method, path, body),
            (Line::Aws(aws), [operation]) => aws.call(operation, body),
            _ => panic!("{call:?} is no call to this cloud"),
        };
        if (200..300).contains(&status) { Ok(reply) } else { Err(format!("{call}: {status} {reply}")) }
    }

    async fn leftovers(&self) -> Vec<String> {
        match &self.line {
            Line::OpenStack(cloud) => match &cloud.simulator {
                Some(simulator) => simulator.leftovers(),
                None => cloud.inventory().await,
            },
            Line::Aiven(aiven) => aiven.leftovers(),
            Line::Ionos(ionos) => ionos.leftovers(),
            Line::Aws(aws) => aws.leftovers(),
        }
    }

    fn writes(&self) -> Vec<String> {
        self.scene.writes()
    }

    fn lose_next_reply(&self) -> Box<dyn Fn() -> bool> {
        let lost = self.scene.inject(|_| true, Fault::DropReply);
        Box::new(move || lost.hits() == 1)
    }

    /// The real cloud is too dear to poll, so a restart stands in for that.
    fn look_again(&mut self) {
        self.scene.operator().restart();
    }

    async fn wait(&mut self, what: &str, waited: Duration) {
        pause(what, waited).await;
    }

    async fn assert_quiet(&mut self) {
        let writes = self.writes();
        self.scene.operator().restart_with("SETTLE_POLL_INTERVAL", "1s");
        self.scene.after_more_reads(15).await;
        self.scene.operator().restart_with("SETTLE_POLL_INTERVAL", "1h");
        assert_eq!(self.writes(), writes);
    }
}
