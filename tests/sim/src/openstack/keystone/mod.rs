//! Logins, tokens and the catalog.

mod directory;

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use self::directory::Directory;
use super::Settings;
use super::wire::{Outcome, Refusal, Reply, Request, new_secret, text};

/// A user in one project. Each of the seed has a project of the same name.
pub struct User {
    pub name: &'static str,
    pub id: &'static str,
    pub project: &'static str,
    pub admin: bool,
}

pub static DEMO: User = User {
    name: "demo",
    id: "de300000000040008000000000000001",
    project: "de300000000040008000000000000002",
    admin: false,
};
pub static ADMIN: User = User {
    name: "admin",
    id: "ad310000000040008000000000000001",
    project: "ad310000000040008000000000000002",
    admin: true,
};
const CREDENTIAL_ID: &str = "c4ed0000000040008000000000000001";
const CREDENTIAL_NAME: &str = "lab";
const REGION: &str = "RegionOne";

impl User {
    pub fn may_see(&self, project: &str) -> bool {
        self.admin || self.project == project
    }
}

pub struct Keystone {
    password: String,
    credential_secret: String,
    tokens: HashMap<String, (&'static User, Timestamp)>,
    pub directory: Directory,
}

impl Keystone {
    pub fn seeded() -> Self {
        // The letters keep YAML from reading a secret as a number.
        let secret = || format!("sim{}", new_secret());
        Self {
            password: secret(),
            credential_secret: secret(),
            tokens: HashMap::new(),
            directory: Directory::seeded(),
        }
    }

    pub fn clouds_yaml(&self, auth_url: &str) -> String {
        let cloud = |name: &str, auth_type: &str, auth: &[(&str, &str)]| {
            let auth: String = auth.iter().map(|(key, value)| format!("      {key}: {value}\n")).collect();
            format!(
                "  {name}:\n    auth:\n      auth_url: {auth_url}\n{auth}    auth_type: {auth_type}\n    \
                 identity_api_version: 3\n    interface: public\n    region_name: {REGION}\n"
            )
        };
        let by_password = |user: &User| {
            [
                ("password", self.password.as_str()),
                ("project_domain_name", "Default"),
                ("project_name", user.name),
                ("user_domain_name", "Default"),
                ("username", user.name),
            ]
        };
        let by_credential = [
            ("application_credential_id", CREDENTIAL_ID),
            ("application_credential_secret", self.credential_secret.as_str()),
        ];
        [
            "clouds:\n".to_owned(),
            cloud("lab", "password", &by_password(&DEMO)),
            cloud("lab-admin", "password", &by_password(&ADMIN)),
            cloud("lab-appcred", "v3applicationcredential", &by_credential),
        ]
        .concat()
    }

    pub fn revoke_tokens(&mut self) {
        self.tokens.clear();
    }

    pub fn token_holder(&self, request: &Request) -> Option<&'static User> {
        let (user, expires) = self.tokens.get(request.header("x-auth-token")?)?;
        (request.now < *expires && self.directory.has_a_role(user.id, user.project)).then_some(user)
    }

    pub fn route(&mut self, request: &Request, path: &[&str], settings: &Settings) -> Outcome {
        match (request.method.as_str(), path) {
            ("GET", []) => Ok(Reply::json(300, json!({"versions": {"values": [version(request)]}}))),
            ("GET", ["v3"]) => Ok(Reply::json(200, json!({"version": version(request)}))),
            ("POST", ["v3", "auth", "tokens"]) => self.log_in(request, settings),
            (_, ["v3", path @ ..]) => self.directory.route(request, path),
            _ => Err(Refusal::no_route()),
        }
    }

    fn log_in(&mut self, request: &Request, settings: &Settings) -> Outcome {
        let (identity, scope) = (&request.body["auth"]["identity"], &request.body["auth"]["scope"]);
        let method = text(&identity["methods"][0]);
        let user = match method {
            _ if let Some(user) = self.directory.log_in(&identity[method], scope)? => user,
            "password" => self.by_password(&identity["password"]["user"], scope)?,
            "application_credential" => self.by_credential(&identity[method], scope)?,
            "" => return Err(malformed("auth in request body")),
            _ => return Err(Refusal::unauthorized()),
        };
        let (secret, expires) = (new_secret(), request.now + settings.token_ttl);
        let domain = json!({"id": "default", "name": "Default"});
        let mut token = json!({
            "methods": [method],
            "user": {"domain": domain, "id": user.id, "name": user.name, "password_expires_at": null},
            "audit_ids": [new_secret()],
            "issued_at": format!("{:.6}", request.now),
            "expires_at": format!("{expires:.6}"),
        });
        if method == "application_credential" {
            token[method] = json!({"id": CREDENTIAL_ID, "name": CREDENTIAL_NAME, "restricted": true});
        }
        // A password without a scope gives a token that has no catalog and that no service here takes.
        if method == "application_credential" || !scope.is_null() {
            token["project"] = json!({"domain": domain, "id": user.project, "name": user.name});
            token["is_domain"] = false.into();
            token["roles"] = self.directory.roles_of(user.id, user.project).into();
            token["catalog"] = catalog(&request.origin(), settings.missing_services);
            self.tokens.retain(|_, (_, expires)| *expires > request.now);
            self.tokens.insert(secret.clone(), (user, expires));
        }
        Ok(Reply::json(201, json!({"token": token})).header("x-subject-token", secret))
    }

    fn by_password(&self, given: &Value, scope: &Value) -> Outcome<&'static User> {
        let user = if refers_to(given, "user", ADMIN.id, ADMIN.name)? { &ADMIN } else { &DEMO };
        let known = refers_to(given, "user", user.id, user.name)? && given["password"] == self.password;
        let in_scope = scope.is_null()
            || scope["project"].is_object()
                && refers_to(&scope["project"], "project", user.project, user.name)?;
        (known && in_scope).then_some(user).ok_or_else(Refusal::unauthorized)
    }

    fn by_credential(&self, given: &Value, scope: &Value) -> Outcome<&'static User> {
        let known = match given["id"].as_str() {
            Some(CREDENTIAL_ID) => true,
            Some(id) => {
                return Err(Refusal::new(404, format!("Could not find Application Credential: {id}.")));
            }
            None => {
                given["name"] == CREDENTIAL_NAME && refers_to(&given["user"], "user", DEMO.id, DEMO.name)?
            }
        };
        if !scope.is_null() {
            let why = "Application credentials cannot request a scope.";
            return Err(Refusal::new(
                401,
                format!("Error authenticating with application credential: {why}"),
            ));
        }
        (known && given["secret"] == self.credential_secret)
            .then_some(&DEMO)
            .ok_or_else(Refusal::unauthorized)
    }
}

/// Whether `{id}` or `{name, domain}` means this user or project.
fn refers_to(given: &Value, kind: &str, id: &str, name: &str) -> Outcome<bool> {
    if let Some(given) = given["id"].as_str() {
        return Ok(given == id);
    }
    let domain = given.get("domain").ok_or_else(|| malformed(&format!("domain in {kind}")))?;
    let in_default = domain["id"] == "default" || text(&domain["name"]).eq_ignore_ascii_case("default");
    Ok(in_default && given["name"] == name)
}

fn malformed(what: &str) -> Refusal {
    let message = format!(
        "Expecting to find {what}. The server could not comply with the request since it is either malformed \
         or otherwise incorrect. The client is assumed to be in error."
    );
    Refusal::new(400, message)
}

fn version(request: &Request) -> Value {
    json!({
        "id": "v3.14",
        "status": "stable",
        "updated": "2020-04-07T00:00:00Z",
        "links": [{"rel": "self", "href": format!("{}/v3/", request.origin())}],
        "media-types": [{"base": "application/json", "type": "application/vnd.openstack.identity-v3+json"}],
    })
}

fn catalog(origin: &str, missing: &[&str]) -> Value {
    let services = [
        ("keystone", "identity", "/v3"),
        ("nova", "compute", "/v2.1"),
        ("neutron", "network", ""),
        ("glance", "image", ""),
        ("cinder", "block-storage", "/volume/v3"),
        ("octavia", "load-balancer", "/load-balancer"),
        ("designate", "dns", "/dns"),
        ("barbican", "key-manager", "/key-manager"),
    ];
    let entry = |(name, kind, path)| {
        let endpoints = ["public", "internal"].map(|interface| {
            let url = format!("{origin}{path}");
            json!({"id": new_secret(), "interface": interface, "region": REGION, "region_id": REGION, "url": url})
        });
        json!({"id": new_secret(), "name": name, "type": kind, "endpoints": endpoints})
    };
    services.into_iter().filter(|(_, kind, _)| !missing.contains(kind)).map(entry).collect()
}
