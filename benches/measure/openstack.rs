//! settle, the peer and a bare client in turns on real OpenStack. Calls are counted in its access log.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, SystemTime};

use reqwest::Method;
use serde_json::{Value, json};

use crate::cloud::{Cloud, FLAVORS};
use crate::cluster::{Cluster, INSTANCES, instance};
use crate::operator::Operator;
use crate::peer::Peer;
use crate::{body_of, record_median, setting, until};

const ROUNDS: usize = 5;
const SERVERS: usize = 100;

/// By name, a sample of each round.
#[derive(Default)]
struct Samples(BTreeMap<String, Vec<f64>>);

pub async fn measure() {
    let clouds_yaml = std::fs::read_to_string(setting("SETTLE_TEST_CLOUDS_YAML")).unwrap();
    let (cluster, cloud, peer) = (Cluster::connect(), Cloud::log_in(&clouds_yaml).await, Peer::new().await);
    cluster.configure(&clouds_yaml, Value::Null).await;
    resize(&cluster, &cloud, &peer).await.record();
    check(&cluster, &cloud, &peer).await.record();
}

async fn resize(cluster: &Cluster, cloud: &Cloud, peer: &Peer) -> Samples {
    let (operator, mut samples) = (Operator::start(Duration::from_secs(3600)), Samples::default());
    body_of(cluster.post(INSTANCES, &instance("resized"))).await;
    let id = cloud.create("bare").await;
    tokio::join!(
        peer.apply(1, FLAVORS[0].1),
        cluster.until_ready("resized"),
        cloud.until_status(&id, "ACTIVE")
    );
    // The first resize warms Nova up, and counts for nobody.
    cloud.resize(&id, FLAVORS[1].1).await;
    cloud.resize(&id, FLAVORS[0].1).await;
    for (name, flavor_id) in FLAVORS.into_iter().cycle().skip(1).take(ROUNDS) {
        samples.take("resize.bare", "bare", cloud.resize(&id, flavor_id)).await;
        let edit = async {
            cluster.edit("resized", json!({"flavorName": name})).await;
            cluster.until_ready("resized").await;
        };
        samples.take("resize.settle", "settle/", edit).await;
        samples.take("resize.peer", "erraform", peer.apply(1, flavor_id)).await;
    }
    body_of(cluster.request(Method::DELETE, &format!("{INSTANCES}/resized"))).await;
    body_of(cloud.request(Method::DELETE, &format!("/{id}"), "2.46")).await;
    peer.apply(0, FLAVORS[0].1).await;
    until("the servers to go", 500, async || cloud.servers().await.is_empty()).await;
    until("the object to go", 500, async || {
        cluster.request(Method::GET, &format!("{INSTANCES}/resized")).send().await.unwrap().status() == 404
    })
    .await;
    operator.stop().await;
    samples
}

/// All three look at the same servers, which the peer makes.
async fn check(cluster: &Cluster, cloud: &Cloud, peer: &Peer) -> Samples {
    peer.apply(SERVERS, FLAVORS[0].1).await;
    for server in cloud.servers().await {
        let mut object = instance(server["name"].as_str().unwrap());
        object["metadata"]["annotations"] = json!({"crossplane.io/external-name": server["id"]});
        object["spec"]["managementPolicies"] = json!(["Observe"]);
        body_of(cluster.post(INSTANCES, &object)).await;
    }
    let adopting = Operator::start(Duration::from_secs(3600));
    adopting.until_ready(SERVERS).await;
    adopting.stop().await;

    let mut samples = Samples::default();
    for _ in 0..ROUNDS {
        samples.take("check.peer", "erraform", peer.check()).await;
        // The second poll of a process, since the first includes its start. It is timed from its first call.
        let operator = Operator::start(Duration::from_secs(6));
        operator.until_passes(SERVERS).await;
        let quiet = now();
        operator.until_passes(2 * SERVERS).await;
        let (ended, calls) = (now(), calls_since(quiet, "settle/"));
        operator.stop().await;
        samples.add("check.settle", ended - calls.iter().copied().fold(f64::MAX, f64::min), calls.len());
        samples.take("check.bare", "bare", cloud.list()).await;
    }
    samples
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}

/// When each call of a client began. `agent` is a part of its User-Agent.
fn calls_since(time: f64, agent: &str) -> Vec<f64> {
    let log = Path::new(&setting("SETTLE_TEST_CLOUDS_YAML")).with_file_name("log/access.log");
    let log = std::fs::read_to_string(log).unwrap();
    let began = |line: &str| line.split('\t').next()?.parse::<f64>().ok();
    // The log has whole milliseconds. Its lines are in the order of the answers, which none awaits for a minute.
    let recent = log.lines().rev().take_while(|line| began(line).is_none_or(|began| began > time - 60.));
    let own = recent.filter(|line| line.rsplit('\t').next().is_some_and(|it| it.contains(agent)));
    own.filter_map(began).filter(|began| *began >= time - 0.001).collect()
}

impl Samples {
    async fn take(&mut self, name: &str, agent: &str, work: impl Future<Output = ()>) {
        let began = now();
        work.await;
        self.add(name, now() - began, calls_since(began, agent).len());
    }

    fn add(&mut self, name: &str, seconds: f64, calls: usize) {
        assert!(calls > 0, "the access log shows no call for {name}");
        for (unit, value) in [("seconds", seconds), ("calls", calls as f64)] {
            self.0.entry(format!("{name}.{unit}")).or_default().push(value);
        }
    }

    fn record(self) {
        self.0.into_iter().for_each(|(name, samples)| record_median(&name, samples));
    }
}
