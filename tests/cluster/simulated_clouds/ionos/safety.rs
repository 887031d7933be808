//! Nothing is lost that nobody agreed to lose, and nothing is made twice.

use super::*;

const DATABASES: [Named; 5] = [DATACENTER, LAN, CLUSTER, USER, DATABASE];

async fn delete_in_the_foreground(scene: &Scene, (kind, name): Named<'_>) {
    scene.cluster.kubectl(&["delete", kind, name, "--cascade=foreground", "--wait=false"]).await;
}

#[tokio::test]
async fn a_cluster_that_moves_keeps_its_generated_password() {
    let (scene, ionos) = start(Settings::default()).await;
    scene.apply_samples(&DATABASES[..3]).await;
    let (id, writes) = (scene.ready_id(CLUSTER).await, ionos.journal().accepted_writes());
    let password = scene.secret_value("shop-db-cluster-password", "password").await;
    scene.cluster.settle("move postgrescluster/shop-db orders", "").await.exits(0);
    assert_eq!(scene.ready_id(("PostgresCluster", "orders")).await, id);
    assert_eq!(scene.secret_value("orders-cluster-password", "password").await, password);
    assert_eq!(ionos.journal().accepted_writes(), writes);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_pool_is_replaced_at_its_running_patch_level_or_not_at_all() {
    let (scene, ionos) = start(Settings::default()).await;
    scene.apply_samples(&[DATACENTER, LAN, KUBERNETES]).await;
    let pool = json!({"spec": {"forProvider": {"k8sVersion": "1.32.2"}}});
    scene.cluster.apply(&crate::stage::merged(scene.sample(POOL.0), pool)).await;
    let (first, cluster) = (scene.ready_id(POOL).await, scene.ready_id(KUBERNETES).await);
    (0..2).for_each(|_| ionos.bump_patch_version(&first));
    ionos.withdraw_version("1.32.2");
    scene.until(POOL, "patched", |it| it["status"]["atProvider"]["k8sVersion"] == "1.32.4").await;
    scene.edit(POOL, json!({"coresCount": 4})).await;
    scene.do_as_asked(POOL, "ApprovalRequired", &["its nodes"]).await;
    let second = scene.ready_after(POOL, &first).await;
    let path = format!("/cloudapi/v6/k8s/{cluster}/nodepools/{second}");
    assert_eq!((&read(&ionos, &path)["k8sVersion"], failures(&ionos, 422)), (&json!("1.32.4"), 0));

    (0..=9).for_each(|patch| ionos.withdraw_version(&format!("1.32.{patch}")));
    scene.edit(POOL, json!({"coresCount": 6})).await;
    scene.do_as_asked(POOL, "ApprovalRequired", &["its nodes"]).await;
    scene.held(POOL, "InvalidSpec", &["does not offer the k8sVersion 1.32.2", "1.33.3"]).await;
    assert_eq!(ionos.journal().accepted_writes()[4..], ["DeleteNodePool", "CreateNodePool"]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn on_v2_a_cluster_waits_for_an_orphaned_database_even_with_no_route_to_it() {
    let (scene, ionos, postgres) = start_v2().await;
    scene.apply_samples(&DATABASES).await;
    scene.all_ready(&DATABASES).await;
    for orphan in [DATABASE, USER] {
        scene.edit_spec(orphan, json!({"deletionPolicy": "Orphan"})).await;
        scene.remove(&[orphan]).await;
    }
    delete_in_the_foreground(&scene, CLUSTER).await;
    scene.held(CLUSTER, "InUse", &["the database keycloak"]).await;

    scene.operator().kill();
    // It takes connections, and never answers.
    let dead_end = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    scene.edit_spec(CONFIG, json!({"postgresPort": dead_end.local_addr().unwrap().port()})).await;
    scene.operator().start();
    scene.held(CLUSTER, "CloudUnavailable", &["cannot tell whether", "loses all its databases"]).await;
    assert_eq!(ionos.journal().accepted_writes().len(), 3);

    postgres.query("DROP DATABASE keycloak");
    scene.edit_spec(CONFIG, json!({"postgresPort": postgres.port()})).await;
    scene.gone(&[CLUSTER]).await;
    assert_eq!(ionos.journal().accepted_writes()[3..], ["DeletePostgresCluster"]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn on_v2_a_cluster_that_settle_never_had_a_route_to_just_goes() {
    let (scene, ionos, postgres) = start_v2().await;
    scene.edit_spec(CONFIG, json!({"caSecretRef": null})).await;
    scene.apply_samples(&DATABASES[..3]).await;
    scene.ready(CLUSTER).await;
    scene.remove(&[CLUSTER]).await;
    assert_eq!(ionos.journal().accepted_writes()[3..], ["DeletePostgresCluster"]);
    assert!(!postgres.log().contains("pg_get_userbyid"));
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn on_v2_a_database_is_not_dropped_for_one_that_cannot_be_made() {
    let (scene, _ionos, postgres) = start_v2().await;
    scene.apply_samples(&DATABASES).await;
    scene.all_ready(&DATABASES).await;
    postgres.query("CREATE ROLE theirs SUPERUSER");
    scene.edit_spec(DATABASE, json!({"replacePolicy": "Auto"})).await;
    scene.edit(DATABASE, json!({"name": "other", "ownerRef": null, "owner": "theirs"})).await;
    scene.held(DATABASE, "Forbidden", &["may not make a database for theirs"]).await;
    assert!(!postgres.log().contains("DROP DATABASE"));
    scene.edit(DATABASE, json!({"owner": "keycloak"})).await;
    assert_eq!(scene.ready_after(DATABASE, "keycloak").await, "other");
}

#[tokio::test]
async fn a_token_of_another_contract_than_the_chosen_one_makes_nothing_again() {
    let (scene, ionos) = start(Settings::default()).await;
    scene.edit_spec(CONFIG, json!({"contractNumber": CONTRACT})).await;
    scene.apply_samples(&[DATACENTER]).await;
    let id = scene.ready_id(DATACENTER).await;
    scene.set_credentials(OTHER_TOKEN).await;
    scene.held(DATACENTER, "AccountChanged", &[&CONTRACT.to_string(), &OTHER_CONTRACT.to_string()]).await;
    scene.set_credentials(TOKEN).await;
    assert_eq!(scene.ready_id(DATACENTER).await, id);
    assert_eq!(ionos.journal().all().iter().filter(|it| it.writes).count(), 1);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_generated_password_stays_with_an_orphan_and_goes_with_its_resource() {
    let (scene, ionos) = start(Settings::default()).await;
    let [plain, foreground, deleted] = ["plain", "foreground", "deleted"].map(|name| (USER.0, name));
    scene.apply_samples(&DATABASES[..3]).await;
    for user in [plain, foreground, deleted] {
        scene.apply(user, json!({"clusterIdRef": {"name": CLUSTER.1}})).await;
    }
    scene.all_ready(&[plain, foreground, deleted]).await;
    let id = scene.ready_id(CLUSTER).await;
    for orphan in [plain, foreground, CLUSTER] {
        scene.edit_spec(orphan, json!({"deletionPolicy": "Orphan"})).await;
    }
    delete_in_the_foreground(&scene, foreground).await;
    scene.remove(&[plain, deleted]).await;
    delete_in_the_foreground(&scene, CLUSTER).await;
    scene.gone(&[foreground, CLUSTER]).await;
    for secret in ["deleted-user-password", "shop-db-admin"] {
        eventually(secret, async || scene.cluster.get("Secret", secret).await.is_none().then_some(())).await;
    }
    assert_eq!(ionos.password_of(&id, "deleted"), None);
    for (user, secret) in [
        ("plain", "plain-user-password"),
        ("foreground", "foreground-user-password"),
        ("shop", "shop-db-cluster-password"),
    ] {
        // The garbage collector may be behind, so it must have nothing to go by.
        assert!(scene.cluster.get("Secret", secret).await.unwrap()["metadata"]["ownerReferences"].is_null());
        assert_eq!(ionos.password_of(&id, user), Some(scene.secret_value(secret, "password").await));
    }
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn on_v2_a_stack_that_is_restored_without_status_needs_no_hand_work() {
    let (scene, ionos, postgres) = start_v2().await;
    scene.apply_samples(&STACK).await;
    let ids = async || futures::future::join_all(STACK.map(|object| scene.ready_id(object))).await;
    let before = ids().await;
    scene.lose(&STACK).await;
    scene.apply_samples(&STACK).await;
    scene.operator().start();
    assert_eq!(ids().await, before);
    assert_eq!(postgres.connects(&scene.secret_value("keycloak-db", "uri").await).as_deref(), Ok("keycloak"));
    // A password cannot be read back, so it is set again.
    assert_eq!(ionos.journal().accepted_writes()[5..], ["UpdatePostgresCluster"]);
    let made = ["CREATE ROLE \"keycloak", "CREATE DATABASE \"keycloak", "DROP "];
    assert_eq!(made.map(|it| postgres.log().matches(&format!("statement: {it}")).count()), [1, 1, 0]);
}
