//! The part of the suite that needs a real API server: the schemas, `settle plan` and `settle import` for every kind, and
//! the core of the rest on real OpenStack. `SETTLE_KIND=Network` runs one kind alone.

mod stage;

use serde_json::{Value, json};
use settle::catalog;
use settle_suite::{Stage, for_each_kind, scenario};

use crate::stage::{history, list, managed, merged, text};
use stage::InCluster;

type Life<'a> = settle_suite::Life<'a, InCluster>;

/// The kinds that `make test` has time for on real OpenStack, and on the simulators.
const ALWAYS_REAL: [&str; 4] = ["Instance", "Volume", "PoolMember", "DNSRecordSet"];
const ALWAYS_SIMULATED: [&str; 6] =
    ["FlinkApplication", "Lan", "WorkspaceIPGroup", "SecurityGroupRule", "Image", "ApplicationCredential"];

fn live_each(is_wanted: fn(&(&str, &str)) -> bool, is_real: bool, test: impl AsyncFn(&mut Life<'_>) + Sync) {
    for_each_kind(&catalog::managed_kinds(), is_wanted, if is_real { 3 } else { 4 }, |sample| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(Box::pin(async {
            let mut life = Life::begin(sample, InCluster::start(sample, is_real).await).await;
            Box::pin(test(&mut life)).await;
            life.end().await;
        }));
    });
}

#[test]
fn real_in_brief() {
    live_each(|(_, kind)| ALWAYS_REAL.contains(kind), true, live_in_brief);
}

#[test]
#[ignore = "left to `make test-all`"]
fn real_in_full() {
    live_each(
        |(cloud, _)| *cloud == "openstack",
        true,
        async |life| {
            life.create_minimal_with_a_lost_reply().await;
            life.vanish().await;
            life.delete().await;

            create_as_planned(life).await;
            life.try_held_edits().await;
            life.close_budget().await;
            edit_as_planned(life).await;
            life.edit_each_field(1).await;
            life.drift().await;
            life.rest().await;
            for writes in [life.restore_with_status().await, life.restore_without_status().await] {
                // No read shows a User's password, so that may be set again.
                assert!(writes.iter().all(|it| it.starts_with("PATCH /v3/users/")), "{writes:?}");
            }
            hand_over_and_delete(life).await;
        },
    );
}

/// `tests/checks/kinds` has the rest, against the same simulators.
#[test]
fn simulated_clouds() {
    live_each(|(_, kind)| ALWAYS_SIMULATED.contains(kind), false, live_in_brief);
}

#[test]
#[ignore = "left to `make test-all`"]
fn the_other_kinds_simulated() {
    live_each(
        |(_, kind)| !ALWAYS_REAL.contains(kind) && !ALWAYS_SIMULATED.contains(kind),
        false,
        live_in_brief,
    );
}

async fn live_in_brief(life: &mut Life<'_>) {
    assert_every_spec_is_admitted(life).await;
    create_as_planned(life).await;
    edit_as_planned(life).await;
    hand_over_and_delete(life).await;
}

async fn assert_every_spec_is_admitted(life: &Life<'_>) {
    scenario("admission");
    let sample = life.sample;
    let edited = (0..=sample.edits.len()).map(|edits| sample.after(edits).spec);
    let held = sample.needs_approval.iter().chain(&sample.refused);
    let specs = edited.chain(held.map(|it| merged(sample.full.spec.clone(), it.clone())));
    let items = Vec::from_iter(specs.chain([sample.minimal.spec.clone()]).map(|spec| manifest(life, &spec)));
    let file = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    life.stage.scene.cluster.try_kubectl(&["create", "--dry-run=server", "-f", "-"], &file).await.unwrap();
}

fn manifest(life: &Life<'_>, spec: &Value) -> Value {
    life.stage.scene.manifest(life.object, json!({"forProvider": life.filled(spec)}))
}

async fn plan(life: &Life<'_>, spec: &Value) -> Value {
    scenario(format!("the plan for {spec}"));
    let writes = life.stage.writes();
    let mut plan = life.stage.scene.cluster.plan(&[manifest(life, spec)], 2).await;
    assert_eq!(life.stage.writes(), writes);
    plan.remove(0)
}

async fn create_as_planned(life: &mut Life<'_>) {
    assert_eq!(plan(life, &life.sample.full.spec).await["action"], "Create");
    life.create_full().await;
}

/// The first edit takes each planned step, with its old and new values and its token.
async fn edit_as_planned(life: &mut Life<'_>) {
    let steps = list(plan(life, &life.sample.after(1).spec).await["steps"].take());
    assert_eq!(life.edit(0).await.unwrap_or_default(), steps[0]["approvalToken"]);
    let object = life.stage.get(life.object).await.unwrap();
    for step in steps {
        for change in list(step["fields"].clone()) {
            let [field, from, to] = ["field", "from", "to"].map(|part| text(&change[part]));
            let is_it = |it: &&Value| {
                it["verb"] == step["verb"]
                    && text(&it["summary"]).contains(&format!("{field}: {from} → {to}"))
            };
            assert!(history(&object).iter().any(is_it), "{step} is not in {:#}", object["status"]["history"]);
        }
    }
}

async fn hand_over_and_delete(life: &mut Life<'_>) {
    life.orphan().await;

    scenario("import, and then an empty plan");
    let (cluster, id) = (&life.stage.scene.cluster, life.filled(&json!("${id}")));
    let writes = life.stage.writes();
    let imported = match life.sample.needs_admin {
        // An administrator sees what other tests are changing.
        true => {
            let mut all = cluster.import(&format!("openstack --kinds {}", life.object.0)).await;
            all.retain(|it| it["metadata"]["annotations"]["crossplane.io/external-name"] == id);
            all
        }
        false => cluster.import(&life.sample.cloud).await,
    };
    let plan = cluster.plan(&managed(&imported), 0).await;
    let is_it = |it: &&Value| it["kind"] == life.object.0 && it["id"] == id;
    assert_eq!(plan.iter().filter(is_it).count(), 1, "{imported:#?}");
    assert_eq!(life.stage.writes(), writes);

    life.adopt_under_another_name().await;
    life.delete().await;
}
