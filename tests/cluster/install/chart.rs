//! What the chart renders, and what Helm stores of it.

use std::collections::BTreeMap;

use super::*;

type Objects = BTreeMap<String, Value>;

fn by_name(yaml: &str) -> Objects {
    let name = |object: &Value| format!("{} {}", text(&object["kind"]), text(&object["metadata"]["name"]));
    documents(yaml).into_iter().map(|object| (name(&object), object)).collect()
}

/// As Argo CD does it: with no cluster.
async fn try_render(helm: &str, values: &Value) -> Result<String, String> {
    let arguments = ["template", "settle", "charts/settle", "-n", "settle-system", "-f", "-"];
    try_run(helm, &[&arguments[..], &["--kubeconfig=/dev/null"]].concat(), &values.to_string()).await
}

async fn render(values: Value) -> Objects {
    by_name(&try_render("helm", &values).await.unwrap())
}

fn every_option() -> Value {
    json!({
        "image": {"repository": "registry.example.org:5000/settle", "tag": "20261225"},
        "imagePullSecrets": [{"name": "pull"}],
        "clouds": {"aws": false, "ionos": false, "aiven": false},
        "namespaces": ["default", "kube-public", "default"],
        "scope": "eu: $(HOME) \"one\"",
        "maxDisruptions": 2_000_000,
        "maxDeletions": 0,
        "haltAfterFailures": 0,
        "takeOverFrom": ["0123", "4e56"],
        "allowHosts": ["*.example.org", "192.0.2.1", "[2001:db8::1]"],
        "cloudTimeout": "1m30s",
        "serviceAccount": {"annotations": {"eks.amazonaws.com/role-arn": "arn:aws:iam::1:role/settle"}},
        "serviceMonitor": {"enabled": true, "labels": {"release": "monitoring"}},
        "prometheusRule": {"enabled": true},
        "networkPolicy": {"enabled": true, "egress": [{"ports": [{"port": 443}]}]},
        "extraEnv": [{"name": "HTTPS_PROXY", "value": "http://proxy.example.org"}],
        "extraVolumes": [{"name": "roots", "configMap": {"name": "roots"}}],
        "extraVolumeMounts": [{"name": "roots", "mountPath": "/etc/ssl/certs"}],
        "podLabels": {"team": "platform", "app.kubernetes.io/name": "would break the selector"},
        "podAnnotations": {"count": "1"},
        "priorityClassName": "system-cluster-critical",
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"operator": "Exists"}],
        "fullnameOverride": "other",
    })
}

#[tokio::test]
async fn config_default_is_the_charts_default_install() {
    let mut chart = render(json!({})).await;
    for object in chart.values_mut() {
        for labels in ["/metadata/labels", "/spec/template/metadata/labels"] {
            if let Some(Value::Object(labels)) = object.pointer_mut(labels) {
                labels.remove("app.kubernetes.io/managed-by");
            }
        }
    }
    let mut kustomized = by_name(&run("kubectl", &["kustomize", "config/default"]).await);
    kustomized.remove("Namespace settle-system").unwrap();
    assert!(chart == kustomized, "the chart's CRDs or config/default are stale; run `make generate`");
    let crds = chart.keys().filter(|name| name.starts_with("CustomResourceDefinition")).count();
    assert_eq!(crds, run(&binary(), &["crds"]).await.matches("\nspec:\n").count());
    let image = &chart["Deployment settle"]["spec"]["template"]["spec"]["containers"][0]["image"];
    assert_eq!(*image, format!("localhost/settle:{}", env!("CARGO_PKG_VERSION")));
}

#[tokio::test]
async fn every_option_renders_alike_under_helm_3_and_4_and_suits_the_api_server() {
    let yaml = try_render("helm", &every_option()).await.unwrap();
    assert_eq!(yaml, try_render("helm", &every_option()).await.unwrap());
    let mut objects = by_name(&yaml);
    assert!(objects == by_name(&try_render("helm3", &every_option()).await.unwrap()));
    for helm in ["helm", "helm3"] {
        run(helm, &["lint", "--strict", "charts/settle"]).await;
    }
    let uses =
        try_run("grep", &["-rE", r"\b(lookup|rand[A-Z]|uuidv4|now|gen[A-Z])", "charts/settle/templates"], "");
    assert_eq!(uses.await, Err(String::new()));

    let container = &objects["Deployment other"]["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["image"], "registry.example.org:5000/settle:20261225");
    let flags = list(container["args"].clone()).iter().map(text).collect::<Vec<_>>().join("\n");
    let expected =
        ["--scope=eu: $$(HOME) \"one\"\n", "--max-disruptions=2000000\n", "--take-over-from=0123,4e56"];
    assert_mentions(&flags, &expected);
    assert_mentions(&flags, &["--max-deletions=0\n", "--halt-after-failures=0\n"]);
    assert!(
        !yaml.contains("aws.settle.dev")
            && !objects.contains_key("ClusterRoleBinding other.settle-system.objects")
    );
    assert!(objects.contains_key("ClusterRoleBinding other.settle-system.cluster"));
    assert_eq!(objects["Deployment other"]["spec"]["template"]["spec"]["terminationGracePeriodSeconds"], 120);

    // The lab has no Prometheus operator, so its two kinds are checked here.
    let rules = objects.remove("PrometheusRule other").unwrap()["spec"].take();
    let scoped = read_file("config/monitoring/alerts.yaml")
        .replace(r#"job="settle""#, r#"job="other", namespace="settle-system""#);
    assert!(rules == documents(&scoped)[0], "the chart's alerts are stale; run `make generate`");
    let (monitor, service) = (objects.remove("ServiceMonitor other").unwrap(), &objects["Service other"]);
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
    let labels = &service["metadata"]["labels"];
    assert_eq!(merged(labels.clone(), monitor["spec"]["selector"]["matchLabels"].clone()), *labels);

    Cluster::in_new_namespace(&unique_name(), "openstack").await;
    let all = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects.values())});
    // Pod Security's objections to a Deployment are warnings.
    let dry_run = ["apply", "--server-side", "--dry-run=server", "--warnings-as-errors", "-f", "-"];
    try_run("kubectl", &dry_run, &all.to_string()).await.unwrap();
}

#[tokio::test]
async fn the_chart_and_the_command_choose_the_same_kinds_by_service() {
    let off = json!({"identity": false, "load-balancer": false, "dns": false, "key-manager": false, "image": false});
    let chart = render(json!({"clouds": {"aws": false}, "openstackServices": off})).await;
    let flags = list(chart["Deployment settle"]["spec"]["template"]["spec"]["containers"][0]["args"].clone());
    let flags = Vec::from_iter(
        flags.iter().map(text).filter(|it| it.starts_with("--clouds") || it.starts_with("--openstack-")),
    );
    let printed = by_name(&run(&binary(), &["crds", &flags[0], &flags[1]]).await);
    assert!(chart.keys().filter(|it| it.starts_with("CustomResourceDefinition")).eq(printed.keys()));
    let all = json!(chart).to_string();
    assert_mentions(
        &all,
        &["instances.openstack.settle.dev", "\"trunks\"", "\"volumes\"", "aiven.settle.dev"],
    );
    assert!(!all.contains("\"roleassignments\"") && !all.contains("\"loadbalancers\""));
}

#[tokio::test]
async fn bad_values_are_refused_by_name() {
    let none = json!({"openstack": false, "aiven": false, "ionos": false, "aws": false});
    for (values, mention) in [
        (json!({"replicaCount": 3}), "replicaCount"),
        (json!({"pollInterval": 60}), "pollInterval"),
        (json!({"namespaces": "shop"}), "namespaces"),
        (json!({"clouds": {"azure": true}}), "azure"),
        (json!({"clouds": none}), "every cloud is switched off"),
        (json!({"image": {"repository": "example.org/settle:1.0"}}), "repository"),
        // What YAML makes of 0123456.
        (json!({"image": {"tag": 42798}}), "tag"),
        (json!({"pollInterval": "0s"}), "pollInterval has to be between"),
        (json!({"settleFor": "23h61m"}), "settleFor has to be between"),
        (json!({"allowHosts": ["https://keystone.example.org:5000"]}), "allowHosts"),
    ] {
        assert_mentions(&try_render("helm", &values).await.unwrap_err(), &[mention]);
    }
    let dotted = ["template", "prod.eu", "charts/settle", "--kubeconfig=/dev/null"];
    assert_mentions(&try_run("helm", &dotted, "").await.unwrap_err(), &["set fullnameOverride"]);
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn the_install_shows_no_difference_from_what_was_applied() {
    Cluster::in_new_namespace(&unique_name(), "openstack").await;
    assert_eq!(run("kubectl", &["diff", "--server-side", "-k", "config/default"]).await, "");
}

/// Helm stores a release before it applies it. So a user who may write only Secrets gets the whole release stored, and
/// leaves the CRDs of the other tests alone.
#[tokio::test]
async fn a_release_has_room_for_eighty_kinds() {
    let cluster = Cluster::without_settle(&unique_name(), "openstack").await;
    let name = &*cluster.namespace;
    let user = format!("--user={name}");
    cluster.kubectl(&["create", "clusterrole", name, "--verb=get", "--resource=*.*"]).await;
    cluster.kubectl(&["create", "clusterrolebinding", name, "--clusterrole", name, &user]).await;
    cluster.kubectl(&["create", "role", name, "--verb=list,create,update", "--resource=secrets"]).await;
    cluster.kubectl(&["create", "rolebinding", name, "--role", name, &user]).await;
    let install = ["install", name, "charts/settle", "-n", name, "--take-ownership", "--kube-as-user", name];
    assert_mentions(&try_run("helm", &install, "").await.unwrap_err(), &["forbidden"]);

    let manifest = run("helm", &["get", "manifest", name, "-n", name]).await;
    assert_mentions(&manifest, &["kind: CustomResourceDefinition"]);
    let secret = format!("secret/sh.helm.release.v1.{name}.v1");
    let size =
        cluster.kubectl(&["get", &secret, "-o", "go-template={{len (base64decode .data.release)}}"]).await;
    println!("The release has {size} bytes");
    // A Secret may hold 1 MiB, and the user's values go into it too.
    assert!(at_eighty_kinds(size.parse().unwrap()) < 896 * 1024, "shorten the CRDs");
}
