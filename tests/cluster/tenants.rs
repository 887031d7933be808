//! One tenant can neither use another's cloud nor hold it up.

use serde_json::{Value, json};
use settle_sim::proxy::{Fault, Proxy};

use crate::stage::*;

#[tokio::test]
async fn a_config_cannot_name_a_secret_in_another_namespace() {
    let stage = Stage::simulated(Default::default()).await;
    let vault = Cluster::in_new_namespace(&unique_name(), "openstack").await;
    vault.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "theirs"}, "stringData": {"file": stage.clouds_yaml()}})).await;
    let secret = json!({"namespace": vault.namespace, "name": "theirs", "key": "file"});
    let config =
        object("ProviderConfig", "borrowed", json!({"credentials": {"secretRef": secret}})).to_string();
    assert_mentions(
        &stage.cluster.try_kubectl(&["apply", "-f", "-"], &config).await.unwrap_err(),
        &["namespace"],
    );

    stage.cluster.try_kubectl(&["apply", "--validate=false", "-f", "-"], &config).await.unwrap();
    stage.cluster.apply(&stage.manifest(json!({"spec": {"providerConfigRef": {"name": "borrowed"}}}))).await;
    assert_mentions(&stage.until_reason("SecretMissing").await, &[&format!("{}/theirs", stage.name)]);
    assert_eq!(stage.writes(), [""; 0]);
}

#[tokio::test]
async fn an_account_that_hangs_holds_up_no_other() {
    let mut stage = Stage::simulated(Default::default()).await;
    // No call to the dead account ends while the test runs.
    stage.operator.restart_with("SETTLE_CLOUD_TIMEOUT", "1h");
    let dead = Proxy::start(&stage.cloud.auth_url).await.unwrap();
    let hang = dead.inject(|call| !call.is_login(), Fault::HoldRequest, usize::MAX);
    let file = stage.cloud.clouds_yaml.replace(&stage.cloud.auth_url, &dead.auth_url());
    stage.cluster.secret("dead", json!({"file": file})).await;
    let spec = json!({"credentials": {"secretRef": {"name": "dead", "key": "file"}}, "cloud": "lab"});
    stage.cluster.apply(&object("ProviderConfig", "dead", spec)).await;
    let stuck = |number| {
        let name = format!("{}-{number}", stage.name);
        stage.manifest(json!({"metadata": {"name": name}, "spec": {"providerConfigRef": {"name": "dead"}}}))
    };
    stage.cluster.apply(&json!({"items": Value::from_iter((0..70).map(stuck))})).await;
    reached(&hang).await;

    let id = stage.launch(json!({})).await;
    stage.edit(json!({"flavorName": "medium"})).await;
    stage.until_ready().await;
    assert_eq!(stage.cloud.actions(&id).await, ["create", "resize", "confirmResize"]);
    assert!(dead.calls().iter().all(|call| call.is_login() || !call.forwarded));
}
