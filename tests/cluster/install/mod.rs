//! The chart, and the process as the chart runs it, with no node. `pods.rs` has what takes real Pods.

mod chart;
mod election;
mod helm_wait;
mod namespaces;
mod permissions;

use serde_json::{Value, json};

use crate::stage::*;

/// A release in the cluster's own namespace, which it alone watches. It has that name too.
async fn install_release(helm: &str, cluster: &Cluster, values: Value) {
    let name = &*cluster.namespace;
    let own = json!({
        "fullnameOverride": name,
        "namespaces": [name],
        "clouds": {"aiven": false, "ionos": false, "aws": false},
        "crds": {"install": false},
        "rbac": {"aggregate": false},
        "allowHosts": ["127.0.0.1"],
        // A busy machine may cost a leader its Lease, and here no kubelet would start it again.
        "leaseDuration": "10m",
    });
    let arguments = ["upgrade", "--install", name, "charts/settle", "-n", name, "-f", "-"];
    try_run(helm, &arguments, &merged(own, values).to_string()).await.unwrap();
}

/// Gives a stopped operator the flags and the identity of that release's Pods.
async fn take_the_pods_place(operator: &mut Operator, cluster: &Cluster) {
    let name = &*cluster.namespace;
    let path = "jsonpath={.spec.template.spec.containers[0].args}";
    let arguments: Vec<String> =
        serde_json::from_str(&cluster.kubectl(&["get", "deployment", name, "-o", path]).await).unwrap();
    operator.flags = arguments.into_iter().skip(1).filter(|flag| !flag.starts_with("--listen")).collect();
    operator.settings.insert("KUBECONFIG", kubeconfig_of(name, name, None).await);
}
