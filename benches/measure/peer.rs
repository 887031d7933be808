//! OpenTofu with terraform-provider-openstack.

use std::path::PathBuf;

use tokio::process::Command;

use crate::cloud::IMAGE_ID;
use crate::{output, setting};

pub struct Peer {
    folder: PathBuf,
}

impl Peer {
    pub async fn new() -> Self {
        let peer = Self { folder: output("peer") };
        let _ = std::fs::remove_dir_all(&peer.folder);
        std::fs::create_dir(&peer.folder).unwrap();
        std::fs::write(peer.folder.join("main.tf"), include_str!("../peer/main.tf")).unwrap();
        peer.tofu(&["init", "-plugin-dir", &format!("{}/plugins", setting("BENCH_PEER"))]).await;
        peer
    }

    pub async fn apply(&self, servers: usize, flavor_id: &str) {
        let variables = serde_json::json!({"servers": servers, "flavor_id": flavor_id, "image_id": IMAGE_ID});
        std::fs::write(self.folder.join("terraform.tfvars.json"), variables.to_string()).unwrap();
        self.tofu(&["apply", "-auto-approve"]).await;
    }

    /// Fails if it finds anything to change.
    pub async fn check(&self) {
        self.tofu(&["plan", "-detailed-exitcode"]).await;
    }

    async fn tofu(&self, arguments: &[&str]) {
        let mut command = Command::new(format!("{}/bin/tofu", setting("BENCH_PEER")));
        command.args(arguments).current_dir(&self.folder).kill_on_drop(true);
        command
            .env("CHECKPOINT_DISABLE", "1")
            .env("OS_CLIENT_CONFIG_FILE", setting("SETTLE_TEST_CLOUDS_YAML"));
        let outcome = command.output().await.unwrap();
        let said = [outcome.stdout, outcome.stderr].concat();
        assert!(outcome.status.success(), "tofu {arguments:?}: {}", String::from_utf8_lossy(&said));
    }
}
