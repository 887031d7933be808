//! The report: a teardown that dies on a 500. `tests/sim/tests/ionos.rs` has the naive way.

use std::time::Duration;

use settle_sim::proxy::Fault;

use super::sql_trap::{SqlTrap, WRITES};
use super::*;
use crate::simulated_clouds::crashes::{Crash, under_every_crash};
use crate::stage::{assert_in_order, reached, sorted};

under_every_crash!(
    #[ignore = "left to `make test-all`"]
    whole_stack_on_v1,
    whole_stack_on_v2
);

const BY_API: [&str; 5] = ["Datacenter", "Lan", "KubernetesCluster", "NodePool", "PostgresCluster"];

fn assert_made_and_deleted_once(ionos: &Simulator, kinds: &[&str]) {
    let writes = ionos.journal().accepted_writes();
    let expected = kinds.iter().flat_map(|kind| [format!("Create{kind}"), format!("Delete{kind}")]);
    assert_eq!(sorted(&writes), sorted(expected));
    assert_in_order(&writes, &["DeletePostgresCluster", "DeleteLan", "DeleteDatacenter"]);
    assert_in_order(&writes, &["DeleteNodePool", "DeleteKubernetesCluster"]);
    assert_in_order(&writes, &["DeleteNodePool", "DeleteLan"]);
    assert_eq!((failures(ionos, 500), ionos.leftovers()), (0, Vec::new()));
}

async fn whole_stack_on_v1(crash: Crash) {
    let (scene, ionos) =
        start(Settings { lan_protection_lag: Duration::from_secs(5), ..Settings::default() }).await;
    let story = async {
        scene.apply_samples(&STACK).await;
        scene.all_ready(&STACK).await;
        let id = scene.ready_id(CLUSTER).await;
        for (secret, user) in [("shop-db-admin", "shop"), ("keycloak-db", "keycloak")] {
            let published = scene.secret_value(secret, "password").await;
            scene.never_show(&published);
            assert_eq!(ionos.password_of(&id, user), Some(published));
        }
        scene.assert_quiet(&STACK).await;
        scene.remove(&STACK).await;
    };
    crash.throughout(&scene, story).await;
    assert_made_and_deleted_once(&ionos, &[&BY_API[..], &["User", "Database"]].concat());
    assert_in_order(
        &ionos.journal().accepted_writes(),
        &["DeleteDatabase", "DeleteUser", "DeletePostgresCluster"],
    );
}

/// This one goes with its namespace, which takes the credentials and the administrator's Secret along.
async fn whole_stack_on_v2(crash: Crash) {
    let (scene, ionos, postgres) = start_v2().await;
    let trap = SqlTrap::new(&postgres).await;
    scene.edit_spec(CONFIG, json!({"postgresPort": trap.port()})).await;
    let story = async {
        scene.apply_samples(&STACK).await;
        scene.all_ready(&STACK).await;
        for (secret, user) in [("shop-db-admin", "shop"), ("keycloak-db", "keycloak")] {
            scene.never_show(&scene.secret_value(secret, "password").await);
            let uri = scene
                .secret_value(secret, "uri")
                .await
                .replace(&format!(":{}/", trap.port()), &format!(":{}/", postgres.port()));
            assert_eq!(postgres.connects(&uri).as_deref(), Ok(user));
        }
        scene.assert_quiet(&STACK).await;
        scene.assert_no_secret_shown(&STACK).await;
        scene.cluster.kubectl(&["delete", "namespace", &scene.cluster.namespace, "--wait=false"]).await;
        scene.gone(&STACK).await;
        scene
            .cluster
            .kubectl(&["wait", "--for=delete", "namespace", &scene.cluster.namespace, "--timeout=240s"])
            .await;
    };
    let strikes = trap.throughout(crash, &scene, crash.throughout(&scene, story)).await;
    assert_eq!(strikes, if crash == Crash::Never { 0 } else { WRITES.len() });
    assert_made_and_deleted_once(&ionos, &BY_API);
    let log = postgres.log();
    let statements = log
        .lines()
        .filter_map(|line| WRITES.into_iter().find(|write| line.contains(&format!("statement: {write}"))));
    assert_eq!(Vec::from_iter(statements), WRITES);
}

#[tokio::test]
async fn siblings_take_turns_and_plain_ids_order_the_teardown_too() {
    let (scene, ionos) = start(Settings {
        step: Duration::from_secs(1),
        lan_protection_lag: Duration::from_secs(3600),
        ..Settings::default()
    })
    .await;
    scene.apply_samples(&[DATACENTER, LAN, CLUSTER]).await;
    let id = scene.ready_id(CLUSTER).await;
    let mut stack = vec![DATACENTER, LAN, CLUSTER];
    for name in ["a", "b", "c"] {
        scene.apply((DATABASE.0, name), json!({"clusterId": id, "owner": name})).await;
        scene.apply((USER.0, name), json!({"clusterId": id})).await;
        stack.extend([(USER.0, name), (DATABASE.0, name)]);
    }
    scene.all_ready(&stack).await;
    scene.delete(&stack).await;
    scene.gone(&stack[2..]).await;
    scene.held(LAN, "InUse", &["is delete-protected by DBAAS"]).await;
    scene.held(DATACENTER, "InUse", &["Lan", LAN.1]).await;
    ionos.advance(Duration::from_secs(3600));
    scene.gone(&stack).await;
    assert_eq!((failures(&ionos, 500), ionos.leftovers()), (0, Vec::new()));
    assert_eq!(
        ionos
            .journal()
            .accepted_writes()
            .iter()
            .filter(|it| it.ends_with("User") || it.ends_with("Database"))
            .count(),
        12
    );
}

#[tokio::test]
async fn after_a_500_it_reads_again_whether_the_call_took_effect_or_not() {
    let (scene, ionos) = start(Settings::default()).await;
    let stack = [DATACENTER, LAN, CLUSTER, USER, DATABASE];
    scene.apply_samples(&stack).await;
    scene.all_ready(&stack).await;
    let body = json!({"httpStatus": 500, "messages": [{"errorCode": "dbaas-postgresql-01", "message": "Internal server error."}]}).to_string();
    let took = scene.inject(
        |call| call.path.ends_with("/databases/keycloak"),
        Fault::ReplyAfterForwarding { status: 500, body: body.clone() },
    );
    let did_not = scene.inject(
        |call| call.path.ends_with("/users/keycloak"),
        Fault::Reply { status: 500, headers: Vec::new(), body },
    );
    scene.remove(&stack).await;
    reached(&took).await;
    reached(&did_not).await;
    let sent =
        |end: &str| scene.proxy.calls().iter().filter(|it| it.is_write() && it.path.ends_with(end)).count();
    assert_eq!((sent("/databases/keycloak"), sent("/users/keycloak"), ionos.leftovers()), (1, 2, Vec::new()));
}
