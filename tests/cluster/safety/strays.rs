//! Resources that have a mark and no object.

use serde_json::{Value, json};

use crate::estate::stack::named;
use crate::stage::*;

const FOREIGN_MARK: &str = "0123456789abcdef01234567.3f2a9c41d07e";
const DATACENTERS: &str = "/cloudapi/v6/datacenters";

async fn until_strays(cluster: &Cluster, ids: &[&str]) -> Value {
    let listed = |it: &Value| {
        sorted(it["status"]["strays"]["resources"].as_array().into_iter().flatten().map(|it| text(&it["id"])))
    };
    let config = cluster.until("ProviderConfig", "default", "with strays", |it| listed(it) == sorted(ids));
    config.await["status"]["strays"].take()
}

/// The object goes, and its resource stays.
async fn lose(cluster: &Cluster, kind: &str, name: &str) {
    cluster.patch(kind, name, json!({"metadata": {"annotations": {"settle.dev/keep": "true"}}})).await;
    cluster.delete(kind, name).await;
    eventually("it to go", async || cluster.get(kind, name).await.is_none().then_some(())).await;
}

fn manifest_of<'a>(all: &'a [Value], id: &str) -> Option<&'a Value> {
    all.iter().find(|it| it["metadata"]["annotations"]["crossplane.io/external-name"] == id)
}

#[tokio::test]
async fn strays_are_shown_but_not_what_another_release_or_cluster_has() {
    let stage = Stage::simulated(Default::default()).await;
    let (cluster, plain) = (&stage.cluster, stage.launch(json!({})).await);
    let renamed = json!({"metadata": {"name": "odd"}, "spec": {"forProvider": {"name": "Front End"}}});
    cluster.apply(&stage.manifest(renamed)).await;
    let renamed = id_of(&cluster.until("Instance", "odd", "Ready", is_ready).await);
    let neighbour = Stage::on(stage.cloud.again().await).await;
    neighbour.launch(json!({})).await;
    stage.cloud.hand_made_server("foreign", json!({"settle-owner": FOREIGN_MARK})).await;

    lose(cluster, "Instance", &stage.name).await;
    lose(cluster, "Instance", "odd").await;
    let strays = until_strays(cluster, &[&plain, &renamed]).await["resources"].take();
    assert!(list(strays.clone()).contains(&json!({"kind": "Instance", "id": renamed, "name": "Front End"})));
    let counted = async || {
        let metrics = stage.operator.get("/metrics").await.1;
        metrics.contains("settle_strays{cloud=\"openstack\"} 2\n").then_some(())
    };
    eventually("the metric", counted).await;
    for command in ["status", "why providerconfig.openstack/default"] {
        let shown = cluster.settle(command, "").await.exits(0).stdout;
        assert_mentions(&shown, &["Strays", &plain, "Front End", "settle import openstack -n"]);
    }
    // Other tests' ClusterProviderConfigs are shown too.
    let shown = list(cluster.settle("status -o json", "").await.json()["strays"].take());
    assert_eq!(shown.iter().find(|it| it["config"]["name"] == "default").unwrap()["resources"], strays);
    neighbour.after_more_looks().await;
    let config = neighbour.cluster.get("ProviderConfig", "default").await.unwrap();
    assert_eq!(config["status"]["strays"], Value::Null);
}

#[tokio::test]
async fn import_brings_strays_back_with_their_parts_and_leaves_what_others_own() {
    let (scene, ionos) = crate::simulated_clouds::ionos::start(Default::default()).await;
    let (cluster, namespace) = (&scene.cluster, &scene.cluster.namespace);
    let stack = [
        (("Datacenter", "shop"), json!({"location": "de/txl"})),
        (("Datacenter", "odd"), json!({"location": "de/txl", "name": "Front End"})),
        (("Lan", "private"), json!({"datacenterIdRef": {"name": "odd"}})),
    ];
    let mut ids = Vec::new();
    for (object, spec) in &stack {
        scene.apply(*object, spec.clone()).await;
        ids.push(scene.ready_id(*object).await);
    }
    let neighbour = Scene::new("ionos", &ionos.url()).await;
    neighbour.set_credentials(settle_sim::ionos::TOKEN).await;
    let endpoint = neighbour.proxy.auth_url();
    neighbour.configure(json!({"endpoints": {"cloud": endpoint, "postgres": endpoint}})).await;
    neighbour.apply(("Datacenter", "theirs"), json!({"location": "de/txl"})).await;
    let neighbours = neighbour.ready_id(("Datacenter", "theirs")).await;
    let foreign =
        json!({"name": "far", "location": "de/txl", "description": format!("[settle:{FOREIGN_MARK}]")});
    let foreign = text(&ionos.call("POST", DATACENTERS, json!({"properties": foreign})).1["id"]);
    let description = |id: &str| {
        text(&ionos.call("GET", &format!("{DATACENTERS}/{id}"), Value::Null).1["properties"]["description"])
    };
    let before = [description(&ids[0]), description(&ids[1])];
    for ((kind, name), _) in stack.iter().rev() {
        lose(cluster, kind, name).await;
    }
    until_strays(cluster, &[&ids[0], &ids[1]]).await;

    let import = async |flags: &str| {
        let ran = cluster.settle(&format!("import ionos -o json{flags}"), "").await.exits(0);
        (list(ran.json()["items"].take()), ran.stderr)
    };
    let (imported, notes) = import("").await;
    assert_mentions(&notes, &["these are strays", "--take-over-from: 3f2a9c41d07e"]);
    assert_eq!(imported.len(), 3, "{imported:?}");
    let [plain, renamed, lan] = [0, 1, 2].map(|at| manifest_of(&imported, &ids[at]).unwrap());
    let take_over = |manifest: &Value| manifest["metadata"]["annotations"]["settle.dev/take-over"].clone();
    assert_eq!((&plain["metadata"]["name"], take_over(plain)), (&json!("shop"), Value::Null));
    assert_eq!(format!("[settle:{}]", text(&take_over(renamed))), before[1]);
    assert_eq!(lan["spec"]["forProvider"]["datacenterIdRef"]["name"], "front-end");
    let (more, _) = import(" --take-over-from 3f2a9c41d07e").await;
    assert!(manifest_of(&more, &foreign).is_some() && manifest_of(&more, &neighbours).is_none(), "{more:?}");

    // A tenant sees neither the cluster's holder nor the neighbour's object.
    let kinds = "secrets,datacenters.ionos.settle.dev,providerconfigs.ionos.settle.dev";
    cluster.kubectl(&["create", "serviceaccount", "tenant"]).await;
    cluster.kubectl(&["create", "role", "tenant", "--verb=get,list", "--resource", kinds]).await;
    let account = format!("--serviceaccount={namespace}:tenant");
    cluster.kubectl(&["create", "rolebinding", "tenant", "--role=tenant", &account]).await;
    let tenant = kubeconfig_of(namespace, "tenant", None).await;
    assert_eq!(import(&format!(" --kubeconfig {tenant}")).await.0, imported);

    let (objects, writes) = (Vec::from_iter(imported.iter().map(named)), scene.writes().len());
    for manifests in [imported.clone(), managed(&imported)] {
        cluster.plan(&manifests, 0).await;
        cluster.apply(&json!({"items": manifests})).await;
        scene.all_ready(&objects).await;
    }
    until_strays(cluster, &[]).await;
    assert_eq!(scene.writes().len(), writes + 1, "{:?}", scene.writes());
    assert!(description(&ids[0]) == before[0] && description(&ids[1]) != before[1]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn on_real_openstack_a_kept_network_comes_back_with_its_parts_and_a_routers_port_is_no_stray() {
    let (scene, cloud) = Scene::in_new_project().await;
    let cluster = &scene.cluster;
    scene.operator().restart_with("SETTLE_POLL_INTERVAL", "3s");
    let stack = [
        (("Network", "net"), json!({})),
        (("Subnet", "sub"), json!({"networkIdRef": {"name": "net"}, "cidr": "10.9.0.0/24"})),
        (("Router", "edge"), json!({})),
        (
            ("RouterInterface", "link"),
            json!({"routerIdRef": {"name": "edge"}, "subnetIdRef": {"name": "sub"}}),
        ),
        (("SecurityGroup", "web"), json!({})),
        (
            ("SecurityGroupRule", "https"),
            json!({"securityGroupIdRef": {"name": "web"}, "direction": "ingress", "ethertype": "IPv4", "protocol": "tcp"}),
        ),
    ];
    let mut ids = Vec::new();
    for (object, spec) in &stack {
        scene.apply(*object, spec.clone()).await;
        ids.push(scene.ready_id(*object).await);
    }
    for ((kind, name), _) in stack[4..].iter().rev() {
        lose(cluster, kind, name).await;
    }
    until_strays(cluster, &[&ids[4], &ids[5]]).await;
    for ((kind, name), _) in stack[..4].iter().rev() {
        lose(cluster, kind, name).await;
    }

    let imported = cluster.import("openstack").await;
    assert!(
        imported.len() == ids.len() && ids.iter().all(|id| manifest_of(&imported, id).is_some()),
        "{imported:?}"
    );
    let deleting = |it| merged(it, json!({"spec": {"deletionPolicy": "Delete"}}));
    cluster.apply(&json!({"items": Vec::from_iter(managed(&imported).into_iter().map(deleting))})).await;
    let objects = Vec::from_iter(imported.iter().map(named));
    scene.all_ready(&objects).await;
    until_strays(cluster, &[]).await;
    scene.remove(&objects).await;
    assert_eq!(cloud.inventory().await, [""; 0]);
}
