//! Two processes and one Lease, with the flags and the permissions of a release that watches one namespace.

use settle_sim::proxy::Fault;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::*;

/// Leads to the API server until it is cut. Then it keeps every connection open, and passes nothing.
struct Line {
    url: String,
    is_cut: watch::Sender<bool>,
}

impl Line {
    async fn new() -> Self {
        let (listener, server) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), api_server().await);
        let (url, (is_cut, cut)) =
            (format!("https://{}", listener.local_addr().unwrap()), watch::channel(false));
        tokio::spawn(async move {
            loop {
                let (mut near, mut cut) = (listener.accept().await.unwrap().0, cut.clone());
                let mut far = TcpStream::connect(server.trim_start_matches("https://")).await.unwrap();
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = async { cut.wait_for(|is_cut| *is_cut).await.is_ok() } => std::future::pending().await,
                        _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
                    }
                });
            }
        });
        Self { url, is_cut }
    }
}

/// The stage's own operator leads, through the line. The other stands by.
async fn elect(lease_duration: &str) -> (Stage, Line, Operator) {
    let (mut stage, line) = (Stage::simulated(Default::default()).await, Line::new().await);
    stage.operator.kill();
    install_release("helm", &stage.cluster, json!({"leaseDuration": lease_duration})).await;
    take_the_pods_place(&mut stage.operator, &stage.cluster).await;
    let mut standby = stage.operator.another();
    let through_the_line = kubeconfig_of(&stage.name, &stage.name, Some(line.url.clone())).await;
    stage.operator.restart_with("KUBECONFIG", &through_the_line);
    stage.operator.logged("leading").await;
    standby.start();
    standby.logged("standing by").await;
    (stage, line, standby)
}

async fn holder(stage: &Stage) -> Value {
    stage.cluster.get("Lease", &stage.name).await.unwrap()["spec"]["holderIdentity"].take()
}

async fn assert_resized_once(stage: Stage, id: &str) {
    stage.until_ready().await;
    assert_eq!(stage.cloud.actions(id).await, ["create", "resize", "confirmResize"]);
    assert_eq!(stage.writes(), ["POST servers", "resize", "confirmResize"]);
    stage.clear().await;
}

#[tokio::test]
async fn sigterm_saves_the_answer_and_then_hands_the_lease_over() {
    // No test waits long enough for this to run out.
    let (mut stage, _line, standby) = elect("30m").await;
    let (id, first) = (stage.launch(json!({})).await, holder(&stage).await);
    assert_eq!(standby.get("/readyz").await.0, 200);
    let metrics = standby.get("/metrics").await.1;
    assert!(metrics.contains("\nsettle_leader 0\n") && !metrics.contains("cloud="), "{metrics}");

    let resize = stage.inject("resize", Fault::HoldReply);
    stage.edit(json!({"flavorName": "medium"})).await;
    reached(&resize).await;
    let mut process = stage.operator.terminate();
    stage.operator.logged("finishing the calls").await;
    assert_eq!(holder(&stage).await, first);
    resize.release();
    assert!(eventually("the exit", async || process.try_wait().unwrap()).await.success());
    // Only the first leader ever saw the request's id.
    let done = stage.until_ready().await["status"]["history"][1].take();
    assert_eq!(done["requestId"], stage.cloud.action_log(&id).await[1]["request_id"]);
    assert_resized_once(stage, &id).await;
}

#[tokio::test]
async fn a_leader_that_is_cut_off_has_stopped_before_another_starts() {
    let (mut stage, line, _standby) = elect("30s").await;
    let (id, first) = (stage.launch(json!({})).await, holder(&stage).await);
    let resize = stage.inject("resize", Fault::HoldReply);
    stage.edit(json!({"flavorName": "medium"})).await;
    reached(&resize).await;
    line.is_cut.send_replace(true);
    resize.release();
    eventually("another leader", async || (holder(&stage).await != first).then_some(())).await;
    assert_eq!(stage.operator.exit().expect("two are leading").code(), Some(1));
    assert_mentions(&stage.operator.logged("ERROR").await, &["could not be renewed", "does not answer"]);
    assert_resized_once(stage, &id).await;
}

#[tokio::test]
async fn a_deleted_lease_ends_no_term_and_one_that_is_taken_does() {
    let (mut stage, _line, _standby) = elect("30m").await;
    let first = holder(&stage).await;
    stage.cluster.kubectl(&["delete", "lease", &stage.name, "--wait=false"]).await;
    eventually("the Lease", async || stage.cluster.get("Lease", &stage.name).await).await;
    assert_eq!(holder(&stage).await, first);

    stage.cluster.patch("Lease", &stage.name, json!({"spec": {"holderIdentity": "someone"}})).await;
    assert_eq!(eventually("the exit", async || stage.operator.exit()).await.code(), Some(1));
    assert_mentions(&stage.operator.logged("ERROR").await, &["someone has taken the Lease"]);
    assert_eq!(holder(&stage).await, "someone");
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_new_leader_counts_what_the_last_one_has_started() {
    let (mut stage, _line, standby) = elect("15s").await;
    stage.launch_fleet(3).await;
    stage.cluster.apply(&budget(json!({"maxConcurrent": "34%"}))).await;
    stage.apply_fleet(3, json!({"flavorName": "medium", "resize": {"confirm": "External"}})).await;
    stage.until_reasons(&[("AwaitingConfirmation", 1), ("DisruptionLimit", 2)]).await;
    let mut leader = stage.operator.terminate();
    standby.logged("settle is running").await;
    leader.wait().unwrap();

    // Once it has seen an edit of each, it has had every chance to start another.
    stage
        .apply_fleet(3, json!({"flavorName": "medium", "resize": {"confirm": "External", "soak": "1s"}}))
        .await;
    stage.until_reasons(&[("AwaitingConfirmation", 1), ("DisruptionLimit", 2)]).await;
    assert_eq!(stage.writes()[3..], ["resize"]);
    stage.apply_fleet(3, json!({"flavorName": "medium"})).await;
    stage.until_counts([3, 0, 0, 0]).await;
    assert_eq!(stage.writes()[3..], ["resize", "confirmResize"].repeat(3));
    stage.clear().await;
}
