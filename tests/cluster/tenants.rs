//! One tenant can neither use another's cloud nor hold it up.

use std::sync::LazyLock;

use axum::body::{Body, Bytes};
use axum::extract::Path;
use axum::http::HeaderMap;
use axum::routing::{get, post};
use futures::StreamExt;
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

/// Further namespaces, which the stage's operator watches from its next start.
async fn neighbours<const N: usize>(stage: &mut Stage) -> [Cluster; N] {
    let names = [(); N].map(|()| unique_name());
    stage.operator.settings.insert("SETTLE_NAMESPACES", format!("{},{}", stage.name, names.join(",")));
    let all =
        futures::future::join_all(names.iter().map(|name| Cluster::in_new_namespace(name, "openstack")));
    all.await.try_into().ok().unwrap()
}

async fn configure(cluster: &Cluster, name: &str, file: &str) {
    cluster.secret(name, json!({"file": file})).await;
    let spec = json!({"credentials": {"secretRef": {"name": name, "key": "file"}}, "cloud": "lab"});
    cluster.apply(&object("ProviderConfig", name, spec)).await;
}

async fn until_told(cluster: &Cluster, kind: &str, name: &str, words: &str) -> Value {
    let is_told =
        |it: &Value| condition(it, "Ready")["message"].as_str().is_some_and(|it| it.contains(words));
    cluster.until(kind, name, words, is_told).await
}

#[tokio::test]
async fn an_endpoint_that_claims_anothers_account_takes_none_of_its_slots() {
    let mut stage = Stage::simulated(Default::default()).await;
    let [tenant] = neighbours(&mut stage).await;
    stage.operator.restart_with("SETTLE_MAX_DISRUPTIONS", "1");
    // The tenant's cloud names the same project, and even has the same host and port.
    let own = Cloud::simulated(Default::default()).await;
    let url = stage.proxy.auth_url_of(&own.auth_url).unwrap();
    configure(&tenant, "default", &own.clouds_yaml.replace(&own.auth_url, &url)).await;
    tenant.apply(&stage.manifest(json!({}))).await;
    let id = stage.launch(json!({})).await;
    let theirs = tenant.until("Instance", &stage.name, "Ready", is_ready).await;
    assert_eq!(
        theirs["status"]["binding"]["account"],
        stage.instance().await["status"]["binding"]["account"]
    );

    let endless = json!({"flavorName": "medium", "resize": {"confirm": "External"}});
    tenant.patch("Instance", &stage.name, json!({"spec": {"forProvider": endless}})).await;
    let holds_a_slot = |it: &Value| condition(it, "Ready")["reason"] == "AwaitingConfirmation";
    tenant.until("Instance", &stage.name, "in a slot", holds_a_slot).await;
    stage.edit(json!({"flavorName": "medium"})).await;
    stage.until_ready().await;
    assert_eq!(stage.cloud.actions(&id).await, ["create", "resize", "confirmResize"]);
}

#[tokio::test]
async fn oversized_credentials_are_refused_once_until_they_change() {
    let mut stage = Stage::simulated(Default::default()).await;
    let [tenant] = neighbours(&mut stage).await;
    stage.operator.restart();
    configure(&tenant, "default", &format!("export {}=1{}", "A".repeat(500_000), " x".repeat(250_000))).await;
    let names = [0, 1, 2, 3, 4, 5].map(|number| format!("{}-{number}", tenant.namespace));
    for name in &names {
        tenant.apply(&stage.manifest(json!({"metadata": {"name": name}}))).await;
    }
    for name in &names {
        let refused = until_told(&tenant, "Instance", name, "larger than 256 KiB").await;
        assert_eq!(condition(&refused, "Stalled")["reason"], "InvalidCredentials");
    }
    stage.launch(json!({})).await;
    stage.after_more_looks().await;
    let is_a_reading =
        |line: &&str| line.contains("reading the credentials") && line.contains(&tenant.namespace);
    assert_eq!(stage.operator.log().lines().filter(is_a_reading).count(), 1);

    tenant.secret("default", json!({"file": stage.clouds_yaml()})).await;
    tenant.until("Instance", &names[0], "Ready", is_ready).await;
}

/// A page of one network that has `count` of the values that take most memory for their size.
fn dense_page(count: usize, marker: usize) -> Bytes {
    let (values, next) = (vec!["[[[[0]]]]"; count].join(","), format!("/?marker={}", marker + 1));
    let links = json!([{"rel": "next", "href": next}]);
    format!(r#"{{"networks": [{{"id": "{marker}", "tags": [{values}]}}], "networks_links": {links}}}"#).into()
}

/// An OpenStack that lets anyone in, and lists networks in the way that the first segment of the path names.
async fn start_flooding_cloud() -> String {
    static LARGE: LazyLock<Bytes> = LazyLock::new(|| dense_page(6_000_000, 0));
    static DENSE: LazyLock<Bytes> = LazyLock::new(|| dense_page(200_000, 0));
    let log_in = async |Path(way): Path<String>, headers: HeaderMap| {
        let url = format!("http://{}/{way}", headers["host"].to_str().unwrap());
        let neutron =
            json!({"type": "network", "endpoints": [{"interface": "public", "region": "r", "url": url}]});
        // Each config gets an account of its own, or the bound on calls in flight would keep the flood small.
        (
            [("x-subject-token", "a-token")],
            json!({"token": {"project": {"id": unique_name()}, "catalog": [neutron]}}).to_string(),
        )
    };
    let list = async |Path(way): Path<String>, uri: axum::http::Uri| {
        let marker = uri.query().and_then(|it| it.split_once("marker=")?.1.parse().ok()).unwrap_or(0);
        match &*way {
            "large" => Body::from(LARGE.clone()),
            "dense" => Body::from(DENSE.clone()),
            "endless" => Body::from(dense_page(20_000, marker)),
            _ => {
                let half = futures::stream::iter([Ok::<_, std::io::Error>(LARGE.slice(..30_000_000))]);
                Body::from_stream(half.chain(futures::stream::pending()))
            }
        }
    };
    let routes = axum::Router::new()
        .route("/{way}/v3/auth/tokens", post(log_in))
        .route("/{way}/v2.0/networks", get(list));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    origin
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn no_reply_takes_the_operator_past_the_charts_memory_limit() {
    let mut stage = Stage::simulated(Default::default()).await;
    let [first, second] = neighbours(&mut stage).await;
    stage.operator.kill();
    let mut command = tokio::process::Command::from(settle_command());
    command.arg("run").envs(&stage.operator.settings).kill_on_drop(true);
    command.envs([
        ("SETTLE_LOG_LEVEL", "error"),
        ("SETTLE_POLL_INTERVAL", "1h"),
        ("SETTLE_CLOUD_TIMEOUT", "1h"),
    ]);
    let mut operator = command.spawn().unwrap();
    let pid = operator.id().unwrap().to_string();
    run("prlimit", &["--pid", &pid, "--core=0", &format!("--data={}", 2_u64 << 30)]).await;

    let origin = start_flooding_cloud().await;
    let flood = async |cluster: &Cluster, name: &str, way: &str| {
        configure(cluster, name, &format!("OS_AUTH_URL={origin}/{way}\nOS_TOKEN=a-token\nOS_PROJECT_ID=p"))
            .await;
        cluster
            .apply(&object("Network", name, json!({"providerConfigRef": {"name": name}, "forProvider": {}})))
            .await;
    };
    let one_by_one_and_all_at_once = async {
        for (way, words) in [
            ("large", "is larger than 32 MiB"),
            ("dense", "would take more than 160 MiB"),
            ("endless", "listing takes more than 320 MiB"),
        ] {
            flood(&first, way, way).await;
            until_told(&first, "Network", way, words).await;
            first.delete("Network", way).await;
        }
        for (cluster, way, configs) in [(&first, "endless", 10), (&second, "halting", 30)] {
            for number in 0..configs {
                flood(cluster, &format!("{way}-{number}"), way).await;
            }
            let words = format!("the namespace {} has used up its share", cluster.namespace);
            let is_told =
                async || format!("{:?}", cluster.list("Network").await).contains(&words).then_some(());
            eventually(&words, is_told).await;
        }
        stage.launch(json!({})).await
    };
    let id = tokio::select! {
        id = one_by_one_and_all_at_once => id,
        exit = operator.wait() => panic!("the operator has ended: {exit:?}"),
    };
    assert_eq!(stage.cloud.actions(&id).await, ["create"]);
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    let peak_mib = peak.parse::<usize>().unwrap() >> 10;
    println!("the operator's peak was {peak_mib} MiB");
    assert!(peak_mib < 1536, "the limit has to leave room for the objects");
}
