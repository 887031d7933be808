//! A test's own line to the cloud, which does not pass through the proxy.

use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use settle_sim::openstack::{Settings, Simulator};
use settle_suite::Sample;

use super::eventually;
use super::{list, text};

pub const IMAGE: &str = "OPERATING_SYSTEM: Ubuntu 22.04 x86_64 Jammy Jellyfish";
pub const IMAGE_ID: &str = "6f971b3f-7b26-4161-a4a6-9081bbad9667";
pub const SMALL: &str = "f1a70000-0000-4000-8000-000000000001";
pub const MEDIUM: &str = "f1a70000-0000-4000-8000-000000000002";
pub const LARGE: &str = "f1a70000-0000-4000-8000-000000000003";

pub struct Cloud {
    pub clouds_yaml: String,
    pub auth_url: String,
    pub simulator: Option<Simulator>,
    pub member: User,
    pub admin: User,
}

pub struct User {
    http: reqwest::Client,
    token: String,
    catalog: Value,
    pub password: String,
    pub project_id: String,
    pub microversion: u16,
}

impl Cloud {
    pub async fn real() -> Self {
        let path =
            std::env::var("SETTLE_TEST_CLOUDS_YAML").expect("no OpenStack is running; use `make test`");
        Self::connect(std::fs::read_to_string(path).unwrap(), None, 46).await
    }

    pub async fn simulated(mut settings: Settings) -> Self {
        let kinds = settle::catalog::managed_kinds().into_iter().filter(|(cloud, _)| *cloud == "openstack");
        let blocks = kinds.filter_map(|(cloud, kind)| Sample::read(cloud, kind).unwrap().simulated);
        settings.collections.extend(blocks.map(|block| serde_json::from_value(block).unwrap()));
        let microversion = settings.max_microversion.min(46);
        let simulator = Simulator::start(settings).await.unwrap();
        Self::connect(simulator.clouds_yaml(), Some(simulator), microversion).await
    }

    /// Another line to the same account.
    pub async fn again(&self) -> Self {
        Self::connect(self.clouds_yaml.clone(), None, self.member.microversion).await
    }

    pub(super) async fn connect(
        clouds_yaml: String,
        simulator: Option<Simulator>,
        microversion: u16,
    ) -> Self {
        let file: Value = serde_saphyr::from_str(&clouds_yaml).unwrap();
        let member = User::log_in(&file["clouds"]["lab"]["auth"], microversion).await;
        let admin = User::log_in(&file["clouds"]["lab-admin"]["auth"], microversion).await;
        let auth_url = file["clouds"]["lab"]["auth"]["auth_url"].as_str().unwrap().to_owned();
        Self { clouds_yaml, auth_url, simulator, member, admin }
    }

    pub async fn server(&self, id: &str) -> Value {
        self.member.get("compute", &format!("/servers/{id}")).await["server"].take()
    }

    pub async fn servers_named(&self, prefix: &str) -> Vec<Value> {
        list(self.member.get("compute", &format!("/servers/detail?name=^{prefix}")).await["servers"].take())
    }

    /// Waits until the server shows `status` with no task running.
    pub async fn until_status(&self, id: &str, status: &str) -> Value {
        let resting = async || {
            Some(self.server(id).await)
                .filter(|it| it["status"] == status && it["OS-EXT-STS:task_state"].is_null())
        };
        eventually(&format!("server {id} to be {status}"), resting).await
    }

    /// Nova's action log, oldest first.
    pub async fn action_log(&self, id: &str) -> Vec<Value> {
        let mut log = list(self.member.get("compute", &format!("/servers/{id}/os-instance-actions")).await["instanceActions"].take());
        log.reverse();
        log
    }

    pub async fn actions(&self, id: &str) -> Vec<String> {
        self.action_log(id).await.iter().map(|entry| text(&entry["action"])).collect()
    }

    pub async fn act(&self, id: &str, action: &str, body: Value) {
        self.member
            .send(Method::POST, "compute", &format!("/servers/{id}/action"), json!({action: body}))
            .await;
    }

    pub async fn set_metadata(&self, id: &str, metadata: Value) {
        self.member
            .send(Method::POST, "compute", &format!("/servers/{id}/metadata"), json!({"metadata": metadata}))
            .await;
    }

    pub async fn ports_of(&self, id: &str) -> Vec<Value> {
        list(self.member.get("network", &format!("/v2.0/ports?device_id={id}")).await["ports"].take())
    }

    /// Creates something in Neutron, and returns its id.
    pub async fn neutron(&self, member: &str, fields: Value) -> String {
        let path = format!("/v2.0/{}s", member.replace('_', "-"));
        text(&self.member.send(Method::POST, "network", &path, json!({member: fields})).await[member]["id"])
    }

    pub async fn network(&self, name: &str, cidr: &str) -> String {
        let id = self.neutron("network", json!({"name": name})).await;
        self.neutron("subnet", json!({"network_id": id, "ip_version": 4, "cidr": cidr})).await;
        id
    }

    pub async fn private_network(&self) -> String {
        text(&self.member.get("network", "/v2.0/networks?name=private").await["networks"][0]["id"])
    }

    pub async fn image(&self, name: &str) -> String {
        let fields = json!({"name": name, "disk_format": "raw", "container_format": "bare"});
        let id = text(&self.member.send(Method::POST, "image", "/v2/images", fields).await["id"]);
        let upload = self.member.request(Method::PUT, "image", &format!("/v2/images/{id}/file"));
        upload
            .header("Content-Type", "application/octet-stream")
            .body(vec![0; 1024])
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
        id
    }

    pub async fn key_pair(&self, name: &str) {
        let public_key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl";
        self.member
            .send(
                Method::POST,
                "compute",
                "/os-keypairs",
                json!({"keypair": {"name": name, "public_key": public_key}}),
            )
            .await;
    }

    /// A running server that settle did not make.
    pub async fn hand_made_server(&self, name: &str, metadata: Value) -> String {
        let networks = json!([{"uuid": self.private_network().await}]);
        let server = json!({"name": name, "flavorRef": SMALL, "imageRef": IMAGE_ID, "networks": networks, "metadata": metadata});
        let id = text(
            &self.member.send(Method::POST, "compute", "/servers", json!({"server": server})).await["server"]
                ["id"],
        );
        self.until_status(&id, "ACTIVE").await;
        id
    }

    pub async fn delete_server(&self, id: &str) {
        self.member.send(Method::DELETE, "compute", &format!("/servers/{id}"), Value::Null).await;
        self.until_gone("compute", &format!("/servers/{id}")).await;
    }

    pub async fn exists(&self, service: &str, path: &str) -> bool {
        let status = self.member.request(Method::GET, service, path).send().await.unwrap().status();
        assert!(status == 200 || status == 404, "GET {path}: {status}");
        status == 200
    }

    pub async fn until_gone(&self, service: &str, path: &str) {
        eventually(&format!("{path} to go"), async || (!self.exists(service, path).await).then_some(()))
            .await;
    }
}

impl User {
    async fn log_in(auth: &Value, microversion: u16) -> Self {
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .pool_max_idle_per_host(0)
            .build()
            .unwrap();
        let user =
            json!({"name": auth["username"], "domain": {"name": "Default"}, "password": auth["password"]});
        let scope = json!({"project": {"name": auth["project_name"], "domain": {"name": "Default"}}});
        let body = json!({"auth": {"identity": {"methods": ["password"], "password": {"user": user}}, "scope": scope}});
        let url = format!("{}/auth/tokens", text(&auth["auth_url"]));
        let reply = http.post(url).json(&body).send().await.unwrap().error_for_status().unwrap();
        let token = reply.headers()["x-subject-token"].to_str().unwrap().to_owned();
        let mut grant = reply.json::<Value>().await.unwrap()["token"].take();
        let (catalog, project_id) = (grant["catalog"].take(), text(&grant["project"]["id"]));
        Self { http, token, catalog, project_id, password: text(&auth["password"]), microversion }
    }

    pub fn request(&self, method: Method, service: &str, path: &str) -> reqwest::RequestBuilder {
        let entry =
            self.catalog.as_array().unwrap().iter().find(|entry| entry["type"] == service).expect(service);
        let request = self.http.request(method, format!("{}{path}", text(&entry["endpoints"][0]["url"])));
        // The first microversion in which a backup can be renamed.
        let cinder =
            HeaderMap::from_iter([("openstack-api-version".parse().unwrap(), "volume 3.9".parse().unwrap())]);
        request
            .header("X-Auth-Token", &self.token)
            .headers(if path.starts_with("/backups/") { cinder } else { HeaderMap::new() })
            .header("X-OpenStack-Nova-API-Version", format!("2.{}", self.microversion))
    }

    pub async fn get(&self, service: &str, path: &str) -> Value {
        self.send(Method::GET, service, path, Value::Null).await
    }

    pub async fn send(&self, method: Method, service: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.try_send(method.clone(), service, path, body).await;
        assert!((200..300).contains(&status), "{method} {path}: {status} {answer}");
        answer
    }

    pub async fn try_send(&self, method: Method, service: &str, path: &str, body: Value) -> (u16, Value) {
        let request = self.request(method, service, path);
        let reply = if body.is_null() { request } else { request.json(&body) }.send().await.unwrap();
        let (status, answer) = (reply.status().as_u16(), reply.text().await.unwrap());
        (status, serde_json::from_str(&answer).unwrap_or(answer.into()))
    }
}
