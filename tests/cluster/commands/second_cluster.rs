//! Another real control plane, for a test in which the first is lost.

use std::process::Command;

use crate::stage::try_run;

pub struct SecondCluster {
    folder: String,
    pub kubeconfig: String,
}

impl SecondCluster {
    /// With OpenStack's CRDs, and the namespace.
    pub async fn start(namespace: &str) -> Self {
        let folder = format!("{}/second", std::env::var("KUBE_LAB_DIR").unwrap());
        let cluster = Self { kubeconfig: format!("{folder}/cluster/admin.conf"), folder };
        for action in ["down", "up"] {
            let output = tokio::process::Command::from(cluster.lab(action)).output().await.unwrap();
            assert!(output.status.success(), "{output:?}");
        }
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/crds"))
            .unwrap()
            .map(|it| it.unwrap().path());
        let is_needed = |path: &std::path::PathBuf| {
            ["openstack", "disruptionbudgets"].iter().any(|it| path.to_string_lossy().contains(it))
        };
        let crds: String =
            files.filter(is_needed).map(|path| std::fs::read_to_string(path).unwrap()).collect();
        cluster.kubectl("apply --server-side -f -", &crds).await;
        cluster.kubectl("wait --for=condition=Established --timeout=240s crd --all", "").await;
        cluster.kubectl(&format!("create namespace {namespace}"), "").await;
        cluster
    }

    pub async fn kubectl(&self, arguments: &str, input: &str) -> String {
        let arguments =
            Vec::from_iter(["--kubeconfig", &self.kubeconfig].into_iter().chain(arguments.split(' ')));
        try_run("kubectl", &arguments, input)
            .await
            .unwrap_or_else(|error| panic!("kubectl {arguments:?}: {error}"))
    }

    fn lab(&self, action: &str) -> Command {
        let port = std::env::var("KUBE_LAB_PORT").unwrap().parse::<u16>().unwrap() + 10;
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/kube-lab"));
        command.arg(action).env("KUBE_LAB_DIR", &self.folder).env("KUBE_LAB_PORT", port.to_string());
        command
    }
}

impl Drop for SecondCluster {
    fn drop(&mut self) {
        let _ = self.lab("down").status();
    }
}
