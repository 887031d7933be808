//! The release binary, as a child process with its usual settings.

use std::fs::File;
use std::time::Duration;

use tokio::process::{Child, Command};

use crate::{http, output, setting, sum_of, until};

/// Linux counts a process's time in these.
const TICKS_PER_SECOND: f64 = 100.;

pub struct Operator {
    child: Child,
    http: reqwest::Client,
    metrics: String,
}

impl Operator {
    pub fn start(poll_interval: Duration) -> Self {
        let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let child = Command::new(setting("BENCH_SETTLE"))
            .args(["run", "--allow-hosts=127.0.0.1", &format!("--listen={address}")])
            .arg(format!("--poll-interval={}s", poll_interval.as_secs()))
            .env_remove("KUBERNETES_SERVICE_HOST")
            .stderr(File::create(output("settle.log")).unwrap())
            .kill_on_drop(true)
            .spawn();
        let http = http().tls_certs_only([]).build().unwrap();
        Self { child: child.unwrap(), http, metrics: format!("http://{address}/metrics") }
    }

    pub async fn stop(mut self) {
        self.child.kill().await.unwrap();
    }

    /// Zero until it listens.
    async fn metric(&self, name: &str, label: &str) -> f64 {
        let Ok(reply) = self.http.get(&self.metrics).send().await else { return 0. };
        sum_of(&reply.bytes().await.unwrap(), name, &["kind=\"Instance\"", label])
    }

    /// The passes over Instances that have ended.
    pub async fn passes(&self) -> usize {
        self.metric("settle_reconcile_duration_seconds_count", "").await as usize
    }

    pub async fn until_passes(&self, count: usize) {
        until("the passes", 20, async || self.passes().await >= count).await;
    }

    pub async fn until_ready(&self, count: usize) {
        let are_ready = async || self.metric("settle_objects", "state=\"ready\"").await as usize >= count;
        until("all to be Ready", 250, are_ready).await;
    }

    fn proc(&self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.child.id().unwrap())).unwrap()
    }

    pub fn cpu_seconds(&self) -> f64 {
        let stat = self.proc("stat");
        let user_and_system = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
        user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
    }

    pub fn peak_mebibytes(&self) -> f64 {
        let status = self.proc("status");
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.
    }
}
