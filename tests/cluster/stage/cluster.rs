//! What a user does to the cluster. The everyday steps skip kubectl, which takes a fifth of a second to start.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Stdio;

use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::{Api, Client};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{assert_conditions, binary, condition, eventually, kubeconfig_of, run, text, try_run};

/// Every operator under test has the chart's permissions, and no more.
pub(super) static OPERATOR_KUBECONFIG: OnceCell<String> = OnceCell::const_new();

/// The chart's default install. With no node, its Pods never start.
async fn install() -> String {
    // The API server takes many seconds to check the CRDs, even where nothing changes, so a label notes what it has.
    let mut hasher = DefaultHasher::new();
    run("kubectl", &["kustomize", "config/default"]).await.hash(&mut hasher);
    let label = format!("installed={:x}", hasher.finish());
    if run("kubectl", &["get", "namespaces", "--selector", &label, "--output", "name"]).await.is_empty() {
        run("kubectl", &["apply", "--server-side", "--force-conflicts", "-k", "config/default"]).await;
        run("kubectl", &["wait", "--for=condition=Established", "--timeout=240s", "-f", "crds"]).await;
        run("kubectl", &["label", "--overwrite", "namespace", "settle-system", &label]).await;
    }
    kubeconfig_of("settle-system", "settle", None).await
}

pub struct Cluster {
    client: Client,
    pub namespace: String,
    /// The API group of the cloud under test.
    pub group: String,
}

impl Cluster {
    /// In a cluster that has settle's CRDs and RBAC.
    pub async fn in_new_namespace(namespace: &str, cloud: &str) -> Self {
        let cluster = Self::without_settle(namespace, cloud).await;
        OPERATOR_KUBECONFIG.get_or_init(install).await;
        cluster
    }

    pub async fn without_settle(namespace: &str, cloud: &str) -> Self {
        // Anything but the lab might be someone's real cluster.
        assert!(std::env::var_os("KUBE_LAB_CA").is_some(), "no test cluster is running; use `make test`");
        let cluster = Self {
            client: Client::try_default().await.unwrap(),
            namespace: namespace.to_owned(),
            group: format!("{cloud}.settle.dev"),
        };
        cluster
            .apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}))
            .await;
        cluster
    }

    /// Standard output, or standard error if it failed.
    pub async fn try_kubectl(&self, arguments: &[&str], input: &str) -> Result<String, String> {
        try_run("kubectl", &[&["--namespace", &self.namespace], arguments].concat(), input).await
    }

    pub async fn kubectl(&self, arguments: &[&str]) -> String {
        self.try_kubectl(arguments, "").await.unwrap_or_else(|error| panic!("kubectl {arguments:?}: {error}"))
    }

    pub async fn kubectl_apply(&self, manifest: &Value) {
        self.try_kubectl(&["apply", "-f", "-"], &manifest.to_string()).await.unwrap();
    }

    /// What `kubectl apply --server-side --force-conflicts` sends, for an object or a List.
    pub async fn secret(&self, name: &str, entries: Value) {
        self.apply(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": entries}),
        )
        .await;
    }

    pub async fn apply(&self, manifest: &Value) {
        let params = PatchParams::apply("test").force().validation_strict();
        for object in manifest["items"].as_array().map_or(std::slice::from_ref(manifest), Vec::as_slice) {
            let (api, name) = (self.api(&text(&object["kind"])), text(&object["metadata"]["name"]));
            api.patch(&name, &params, &Patch::Apply(object)).await.unwrap();
        }
    }

    /// Makes a stored object anew, with its status. The API server has to keep all of it.
    pub async fn restore(&self, stored: &Value) {
        let (kind, name) = (text(&stored["kind"]), text(&stored["metadata"]["name"]));
        let metadata = json!({"name": name, "finalizers": stored["metadata"]["finalizers"]});
        self.apply(&json!({"apiVersion": stored["apiVersion"], "kind": kind, "metadata": metadata, "spec": stored["spec"]})).await;
        let (status, params) =
            (json!({"status": stored["status"]}), PatchParams::default().validation_strict());
        let kept = self.api(&kind).patch_status(&name, &params, &Patch::Merge(status)).await.unwrap();
        assert_eq!(kept.data["status"], stored["status"]);
    }

    pub async fn try_patch(&self, kind: &str, name: &str, patch: Value) -> Result<(), String> {
        let params = PatchParams::default().validation_strict();
        self.api(kind).patch(name, &params, &Patch::Merge(patch)).await.map(drop).map_err(|it| it.to_string())
    }

    pub async fn patch(&self, kind: &str, name: &str, patch: Value) {
        self.try_patch(kind, name, patch).await.unwrap();
    }

    /// Does not wait.
    pub async fn delete(&self, kind: &str, name: &str) {
        self.api(kind).delete(name, &DeleteParams::background()).await.unwrap();
    }

    pub async fn delete_all(&self, kind: &str) {
        self.api(kind).delete_collection(&DeleteParams::background(), &Default::default()).await.unwrap();
    }

    /// `kind` is one of settle's, or a built-in one that `api` knows.
    pub async fn get(&self, kind: &str, name: &str) -> Option<Value> {
        self.api(kind).get_opt(name).await.unwrap().map(|object| serde_json::to_value(object).unwrap())
    }

    pub async fn list(&self, kind: &str) -> Vec<Value> {
        let objects = self.api(kind).list(&Default::default()).await.unwrap();
        objects.into_iter().map(|object| serde_json::to_value(object).unwrap()).collect()
    }

    /// Waits until the status speaks of the current generation and `holds`. Each status on the way is checked.
    pub async fn until(&self, kind: &str, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut last = String::new();
        let probe = async || {
            let object = self.get(kind, name).await.expect("the object has gone");
            let ready = condition(&object, "Ready");
            let now = format!("{name}: {} {}", ready["reason"], ready["message"]);
            if std::mem::replace(&mut last, now.clone()) != now {
                println!("{now}");
            }
            let current = object["status"]["observedGeneration"] == object["metadata"]["generation"];
            Some(object).filter(|_| current).inspect(assert_conditions).filter(|object| holds(object))
        };
        eventually(&format!("{kind} {name} to be {what}"), probe).await
    }

    /// Runs the command that a condition's message ends with, as a user would.
    pub async fn run_suggested(&self, message: &str) {
        self.try_suggested(message).await.unwrap();
    }

    pub async fn try_suggested(&self, message: &str) -> Result<(), String> {
        let command = message.rsplit_once(" with: ").expect(message).1;
        let script = format!("settle() {{ \"$0\" \"$@\"; }}; {command}");
        let mut shell = tokio::process::Command::new("sh");
        let output = shell.args(["-c", &script, &binary()]).stdin(Stdio::null()).output().await.unwrap();
        if output.status.success() { Ok(()) } else { Err(format!("{command}: {output:?}")) }
    }

    fn api(&self, kind: &str) -> Api<DynamicObject> {
        let (group, version) = match kind {
            "Secret" | "Event" | "Pod" | "Namespace" => ("", "v1"),
            "Lease" => ("coordination.k8s.io", "v1"),
            "DisruptionBudget" => ("settle.dev", "v1alpha1"),
            _ => (&*self.group, "v1alpha1"),
        };
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        match kind {
            "ClusterProviderConfig" | "Namespace" => Api::all_with(self.client.clone(), &resource),
            _ => Api::namespaced_with(self.client.clone(), &self.namespace, &resource),
        }
    }
}
