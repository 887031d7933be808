//! Logging in: every format, every way to get it wrong, and one shared token.

use std::time::Duration;

use serde_json::{Value, json};
use settle_sim::openstack::Settings;
use settle_sim::proxy::Proxy;

use crate::stage::*;

on_both_clouds!(usually real: every_format_logs_in_and_a_changed_secret_is_used_at_once);

fn logins(stage: &Stage) -> usize {
    stage.proxy.calls().iter().filter(|call| call.is_login()).count()
}

async fn every_format_logs_in_and_a_changed_secret_is_used_at_once(stage: &mut Stage) {
    // No poll will come to the rescue.
    stage.operator.restart_with("SETTLE_POLL_INTERVAL", "1h");
    stage.launch(json!({})).await;
    let (url, password) = (stage.proxy.auth_url(), &stage.cloud.member.password);
    let unversioned = url.trim_end_matches("/v3");
    let openrc = format!(
        "\u{feff}#!/usr/bin/env bash\r\nexport OS_AUTH_URL={unversioned}\r\nexport OS_USERNAME=\"demo\"\r\nexport OS_PASSWORD='{password}'\r\n\
         export OS_PROJECT_NAME=demo\r\nexport OS_USER_DOMAIN_NAME=Default\r\nexport OS_PROJECT_DOMAIN_ID=default\r\nexport OS_INTERFACE=internal\r\n"
    );
    let flat = json!({"auth_url": url, "user_name": "demo", "password": password, "tenant_name": "demo", "domain_name": "Default", "region": "RegionOne"});
    for (file, cloud) in
        [(openrc, Value::Null), (flat.to_string(), Value::Null), (stage.clouds_yaml(), json!("lab-appcred"))]
    {
        stage.configure(json!({"cloud": "lab"})).await;
        stage.set_credentials(&stage.clouds_yaml().replace(password, "wrong-password")).await;
        let message = stage.until_stalled("CredentialsRejected").await;
        assert_mentions(&message, &["401", "password", "/openstack"]);
        assert!(!message.contains("wrong-password"));
        stage.configure(json!({"cloud": cloud})).await;
        stage.set_credentials(&file).await;
        stage.until_ready().await;
        stage.cluster.until("ProviderConfig", "default", "Ready", is_ready).await;
    }
    assert_eq!(stage.writes(), ["POST servers"]);
}

#[tokio::test]
async fn each_missing_piece_is_named_until_a_private_authority_is_trusted() {
    let cloud = Cloud::real().await;
    let proxy = Proxy::start_tls(&cloud.auth_url).await.unwrap();
    let stage = Stage::without_credentials(cloud, proxy).await;
    stage.apply(json!({})).await;
    assert_mentions(&stage.until_reason("ProviderConfigMissing").await, &["/default", "create it"]);
    stage.configure(json!({"cloud": null})).await;
    assert_mentions(&stage.until_reason("SecretMissing").await, &["/openstack", "create it"]);
    stage.cluster.secret("openstack", json!({"clouds.yaml": "x"})).await;
    assert_mentions(&stage.until_stalled("SecretKeyMissing").await, &["no key credentials", "clouds.yaml"]);
    stage.set_credentials(&stage.clouds_yaml()).await;
    assert_mentions(&stage.until_stalled("InvalidCredentials").await, &["lab-appcred", "spec.cloud"]);
    stage.configure(json!({})).await;
    assert_mentions(&stage.until_stalled("UntrustedCertificate").await, &["spec.caSecretRef"]);
    assert!(stage.proxy.calls().is_empty(), "no password went to a host that is not trusted");

    stage.cluster.secret("authority", json!({"pem": stage.proxy.ca_pem()})).await;
    stage.configure(json!({"caSecretRef": {"name": "authority", "key": "pem"}})).await;
    stage.until_ready().await;
    stage.clear().await;
}

#[tokio::test]
async fn a_path_in_the_credentials_means_a_key_of_the_secret_and_never_the_operators_disk() {
    let cloud = Cloud::simulated(Settings::default()).await;
    let proxy = Proxy::start_tls(&cloud.auth_url).await.unwrap();
    let stage = Stage::without_credentials(cloud, proxy).await;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("private.pem");
    std::fs::write(&path, stage.proxy.ca_pem().unwrap()).unwrap();
    let file = merged(
        serde_saphyr::from_str(&stage.clouds_yaml()).unwrap(),
        json!({"clouds": {"lab": {"cacert": path}}}),
    )
    .to_string();
    stage.set_credentials(&file).await;
    stage.configure(json!({})).await;
    stage.apply(json!({})).await;
    stage.until_stalled("UntrustedCertificate").await;
    stage
        .cluster
        .secret("openstack", json!({"credentials": file, "private.pem": stage.proxy.ca_pem()}))
        .await;
    stage.until_ready().await;
    stage.clear().await;
}

#[tokio::test]
async fn a_token_is_renewed_before_it_expires() {
    let stage =
        Stage::simulated(Settings { token_ttl: Duration::from_secs(10), ..Settings::default() }).await;
    stage.apply(json!({})).await;
    eventually("several lifetimes to pass", async || (logins(&stage) >= 5).then_some(())).await;
    stage.until_ready().await;
    assert!(stage.proxy.calls().iter().all(|call| call.status != Some(401)));
}

#[tokio::test]
async fn a_write_goes_again_once_after_a_401() {
    let stage = Stage::simulated(Settings::default()).await;
    let id = stage.launch(json!({})).await;
    stage.inject("resize", refusal(401, "The request you have made requires authentication."));
    stage.edit(json!({"flavorName": "medium"})).await;
    stage.until_ready().await;
    assert_eq!(stage.cloud.actions(&id).await, ["create", "resize", "confirmResize"]);
    assert_eq!(logins(&stage), 2);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_service_that_rejects_every_token_causes_no_storm_of_logins() {
    let stage = Stage::simulated(Settings::default()).await;
    let broken =
        stage.proxy.inject(|call| call.path.contains("/servers"), refusal(401, "Unauthorized"), usize::MAX);
    let items: Vec<Value> = (0..20)
        .map(|n| stage.manifest(json!({"metadata": {"name": format!("{}-{n}", stage.name)}})))
        .collect();
    stage.cluster.apply(&json!({"apiVersion": "v1", "kind": "List", "items": items})).await;
    let first = format!("{}-0", stage.name);
    let unsynced = stage
        .cluster
        .until("Instance", &first, "unsynced", |it| condition(it, "Synced")["status"] == "False")
        .await;
    assert_mentions(&text(&condition(&unsynced, "Synced")["message"]), &["401"]);
    eventually("a fourth login", async || (logins(&stage) >= 4).then_some(())).await;
    let times: Vec<_> =
        stage.proxy.calls().iter().filter(|call| call.is_login()).map(|call| call.at).collect();
    assert!(times[3] - times[1] >= Duration::from_millis(2500), "the pauses are 1 s and 2 s");
    broken.remove();
    eventually("all to be Ready", async || {
        stage.cluster.list("Instance").await.iter().all(is_ready).then_some(())
    })
    .await;
    stage.clear().await;
}

#[tokio::test]
async fn a_cluster_config_serves_only_the_namespaces_that_it_selects() {
    let stage = Stage::simulated(Settings::default()).await;
    // The operator does not watch the namespace that holds this Secret.
    let vault = Cluster::in_new_namespace(&unique_name(), "openstack").await;
    vault.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shared"}, "stringData": {"file": stage.clouds_yaml()}})).await;
    let spec = json!({
        "credentials": {"secretRef": {"namespace": vault.namespace, "name": "shared", "key": "file"}},
        "cloud": "lab",
        "namespaceSelector": {"matchLabels": {"cloud": stage.name}},
    });
    stage.cluster.apply(&object("ClusterProviderConfig", &stage.name, spec)).await;
    stage
        .cluster
        .apply(&stage.manifest(
            json!({"spec": {"providerConfigRef": {"kind": "ClusterProviderConfig", "name": stage.name}}}),
        ))
        .await;
    let message = stage.until_stalled("NamespaceNotAllowed").await;
    assert!(message.contains("spec.namespaceSelector") && !message.contains("cloud="), "{message}");
    assert!(stage.writes().is_empty());

    stage.cluster.kubectl(&["label", "namespace", &stage.name, &format!("cloud={}", stage.name)]).await;
    stage.until_ready().await;
    let finalizers = async || vault.get("Secret", "shared").await.unwrap()["metadata"]["finalizers"].take();
    assert_eq!(finalizers().await, json!([format!("in-use.settle.dev/{}", stage.name)]));
    stage.delete().await;
    stage
        .cluster
        .kubectl(&["delete", "clusterproviderconfig.openstack.settle.dev", &stage.name, "--timeout=240s"])
        .await;
    assert_eq!(finalizers().await, Value::Null);
    stage.clear().await;
}

/// Applies a ClusterProviderConfig that has the stage's name and Secret, and returns what makes an object use it.
async fn share(stage: &Stage, selector: Value) -> Value {
    let secret = json!({"namespace": stage.name, "name": "openstack", "key": "credentials"});
    let spec = merged(
        json!({"credentials": {"secretRef": secret}, "cloud": "lab"}),
        json!({"namespaceSelector": selector}),
    );
    stage.cluster.apply(&object("ClusterProviderConfig", &stage.name, spec)).await;
    json!({"spec": {"providerConfigRef": {"kind": "ClusterProviderConfig", "name": stage.name}}})
}

async fn finalizers_of(stage: &Stage, kind: &str, name: &str) -> Value {
    stage.cluster.get(kind, name).await.unwrap()["metadata"]["finalizers"].take()
}

#[tokio::test]
async fn a_cluster_config_with_no_selector_serves_no_namespace_and_takes_no_finalizer() {
    let stage = Stage::simulated(Settings::default()).await;
    let uses_it = share(&stage, Value::Null).await;
    let forged = json!({"metadata": {"name": "stranger", "finalizers": ["settle.dev/cloud-resource"]}});
    stage.cluster.apply(&stage.manifest(merged(uses_it, forged))).await;
    let is_refused = |it: &Value| condition(it, "Stalled")["reason"] == "NamespaceNotAllowed";
    let stranger = stage.cluster.until("Instance", "stranger", "refused", is_refused).await;
    let message = text(&condition(&stranger, "Stalled")["message"]);
    assert_mentions(
        &message,
        &["spec.namespaceSelector", &format!("kubernetes.io/metadata.name: {}", stage.name)],
    );
    assert_eq!(stage.writes(), [""; 0]);

    // Only a review of all finalizers lifts the one on the namespace's own config.
    stage.launch(json!({})).await;
    stage.delete().await;
    let is_free = async || finalizers_of(&stage, "ProviderConfig", "default").await.is_null().then_some(());
    eventually("a review", is_free).await;
    assert_eq!(finalizers_of(&stage, "ClusterProviderConfig", &stage.name).await, Value::Null);

    share(&stage, json!({})).await;
    stage.cluster.until("Instance", "stranger", "Ready", is_ready).await;
    stage.cluster.delete("ClusterProviderConfig", &stage.name).await;
    stage.clear().await;
}

#[tokio::test]
async fn objects_whose_cluster_config_stops_serving_them_lose_nothing() {
    let stage = Stage::simulated(Settings::default()).await;
    let uses_it = share(&stage, json!({})).await;
    let [kept, deleted, orphaned] = ["kept", "deleted", "orphaned"].map(|it| format!("{}-{it}", stage.name));
    for (name, policy) in [(&kept, "Delete"), (&deleted, "Delete"), (&orphaned, "Orphan")] {
        let own = json!({"metadata": {"name": name}, "spec": {"deletionPolicy": policy}});
        stage.cluster.apply(&stage.manifest(merged(uses_it.clone(), own))).await;
    }
    stage.until_fleet_is_ready().await;
    share(&stage, Value::Null).await;
    stage.until_reasons(&[("NamespaceNotAllowed", 3)]).await;

    for name in [&deleted, &orphaned] {
        stage.cluster.delete("Instance", name).await;
    }
    let waits = |it: &Value| text(&condition(it, "Ready")["message"]).contains("stays until");
    stage.cluster.until("Instance", &deleted, "waiting", waits).await;
    let warns = |it: &Value| it["reason"] == "MarkLeft" && it["involvedObject"]["name"] == orphaned;
    eventually("a warning", async || stage.cluster.list("Event").await.iter().any(warns).then_some(())).await;
    assert_eq!(stage.writes(), ["POST servers"; 3]);
    let in_use = json!([format!("in-use.settle.dev/{}", stage.name)]);
    assert_eq!(finalizers_of(&stage, "ClusterProviderConfig", &stage.name).await, in_use);
    assert_eq!(finalizers_of(&stage, "Secret", "openstack").await, in_use);

    share(&stage, json!({})).await;
    stage.until_fleet("the deletion to end", |all| all.len() == 1 && all.iter().all(is_ready)).await;
    let servers = stage.cloud.servers_named(&stage.name).await;
    assert_eq!(sorted(servers.iter().map(|server| text(&server["name"]))), [kept, orphaned]);
}

#[tokio::test]
async fn no_proxy_keeps_the_cluster_and_the_cloud_clear_of_https_proxy() {
    let mut stage = Stage::simulated(Default::default()).await;
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    stage.operator.restart_with("HTTPS_PROXY", &format!("http://{}", proxy.local_addr().unwrap()));
    stage.launch(json!({})).await;
    stage.clear().await;
    proxy.set_nonblocking(true).unwrap();
    assert_eq!(proxy.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[tokio::test]
async fn a_host_that_is_not_on_the_allow_list_gets_no_call() {
    let cloud = Cloud::simulated(Settings::default()).await;
    let proxy = Proxy::start(&cloud.auth_url).await.unwrap();
    let mut stage = Stage::without_credentials(cloud, proxy).await;
    stage.operator.restart_with("SETTLE_ALLOW_HOSTS", "*.example.org");
    stage.set_credentials(&stage.clouds_yaml()).await;
    stage.configure(json!({})).await;
    stage.apply(json!({})).await;
    assert_mentions(&stage.until_stalled("EndpointNotAllowed").await, &["127.0.0.1", "--allow-hosts"]);
    assert!(stage.proxy.calls().is_empty());
    stage.clear().await;
}
