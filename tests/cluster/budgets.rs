//! DisruptionBudget through a real API server. `tests/checks/budgets.rs` has its other rules, on virtual time.

use serde_json::{Value, json};
use settle_sim::proxy::Fault;

use crate::stage::*;

on_both_clouds!(usually simulated: a_fleet_rolls_two_at_a_time_through_a_restart_and_a_bad_flavor_halts_it);

async fn a_fleet_rolls_two_at_a_time_through_a_restart_and_a_bad_flavor_halts_it(stage: &mut Stage) {
    let ids = Vec::from_iter(stage.launch_fleet(5).await.iter().map(id_of));
    stage.cluster.kubectl_apply(&budget(json!({"maxConcurrent": 2, "haltAfterFailures": 3}))).await;

    let confirmations =
        stage.proxy.inject(|call| call.action() == Some("confirmResize"), Fault::HoldReply, 2);
    stage.apply_fleet(5, json!({"flavorName": "medium"})).await;
    eventually("two confirmations", async || (confirmations.hits() == 2).then_some(())).await;
    stage.until_counts([0, 2, 3, 0]).await;
    stage.operator.restart();
    confirmations.remove();
    stage.until_counts([5, 0, 0, 0]).await;
    let mut starts_and_ends = Vec::new();
    for id in &ids {
        let log = stage.cloud.action_log(id).await;
        assert_eq!(Vec::from_iter(log.iter().map(|it| &it["action"])), ["create", "resize", "confirmResize"]);
        starts_and_ends.extend([(text(&log[1]["start_time"]), 1), (text(&log[2]["start_time"]), -1)]);
    }
    starts_and_ends.sort();
    let at_once = |until: usize| starts_and_ends[..until].iter().map(|it| it.1).sum::<i32>();
    assert_eq!((0..10).map(at_once).max(), Some(2));

    stage.apply_fleet(5, json!({"flavorName": "unschedulable"})).await;
    let halted = stage.until_counts([0, 0, 2, 3]).await;
    stage.operator.restart();
    stage.after_more_looks().await;
    assert_eq!(tried_again(stage, &ids).await, 3);
    let table = stage.cluster.kubectl(&["get", "disruptionbudgets"]).await;
    assert_mentions(&table, &["FAILED", "RolloutHalted"]);

    let why = stage.cluster.settle("why disruptionbudget/budget", "").await.exits(0).stdout;
    assert_mentions(&why, &["unschedulable", "failed: "]);

    for (flavor, is_halted) in [("unschedulable", true), ("small", false)] {
        let plan = stage.cluster.plan(&stage.fleet(5, json!({"flavorName": flavor})), 2).await;
        assert_eq!(json!(plan).to_string().contains("RolloutHalted"), is_halted, "{plan:#?}");
    }

    let resizes = || stage.writes().iter().filter(|write| *write == "resize").count();
    let before = resizes();
    stage.cluster.run_suggested(&text(&condition(&halted, "Stalled")["message"])).await;
    eventually("the rollout to go on", async || (resizes() > before).then_some(())).await;
    stage.apply_fleet(5, json!({"flavorName": "medium"})).await;
    stage.until_fleet_is_ready().await;
    assert!(is_ready(&stage.until_counts([0, 0, 0, 0]).await));
}

/// How many servers Nova was asked to resize once more.
async fn tried_again(stage: &Stage, ids: &[String]) -> usize {
    let mut count = 0;
    for id in ids {
        count += usize::from(stage.cloud.actions(id).await.len() > 3);
    }
    count
}

#[tokio::test]
async fn bad_budgets_are_refused_with_the_remedy() {
    let cluster = Cluster::in_new_namespace(&unique_name(), "openstack").await;
    let try_create = async |spec: Value| {
        cluster.try_kubectl(&["create", "--dry-run=server", "-f", "-"], &budget(spec).to_string()).await
    };
    let window = |schedule, duration| json!({"windows": [{"schedule": schedule, "duration": duration}]});
    for (spec, expected) in [
        (json!({"maxConcurrent": -1}), "a percentage up to 100%"),
        (json!({"maxConcurrent": "110%"}), "a percentage up to 100%"),
        (json!({"maxConcurrent": "two"}), "a percentage up to 100%"),
        (json!({"haltAfterFailures": 0}), "greater than or equal to 1"),
        (window("02:00", "4h"), "five fields of cron"),
        (window("0 2 * * *", "1d"), "such as 4h"),
        (window("0 2 * * *", "0m"), "above zero"),
    ] {
        assert_mentions(&try_create(spec).await.unwrap_err(), &[expected]);
    }
    let sample = documents(&read_file("config/samples/disruptionbudget.yaml")).remove(0)["spec"].take();
    for spec in [sample, json!({}), json!({"maxConcurrent": "2", "selector": {}}), window("@daily", "1h30m")]
    {
        try_create(spec).await.unwrap();
    }
}
