//! Who logs in and with which scope, and how Keystone v3 spells that.

use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde_json::{Value, json};

use super::settings::Settings;
use super::single_sign_on::SingleSignOn;

const TOKEN: &[&str] = &["token", "auth_token"];
const APPLICATION_CREDENTIAL: &[&str] =
    &["application_credential_secret", "application_credential_id", "application_credential_name"];

#[derive(Clone, Debug)]
pub enum Identity {
    Password {
        user: Named,
        password: SecretString,
    },
    ApplicationCredential {
        credential: ApplicationCredential,
        secret: SecretString,
    },
    Token {
        token: SecretString,
    },
    /// It leads to a token, which then logs in.
    SingleSignOn(SingleSignOn),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Project(Named),
    Domain(Domain),
    System { all: bool },
}

/// A user or a project. A name is unique only within its domain.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Named {
    Id { id: String },
    Name { name: String, domain: Domain },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Domain {
    Id(String),
    Name(String),
}

/// A name is unique only among one user's credentials.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum ApplicationCredential {
    Id { id: String },
    Name { name: String, user: Named },
}

impl Identity {
    pub(super) fn from_settings(settings: &Settings) -> Result<Self, String> {
        let auth_type = match settings.get(&["auth_type", "auth_plugin"])? {
            Some(given) => given.trim().to_ascii_lowercase().replace(['_', '-'], ""),
            None if settings.has(&["password"]) => "password".to_owned(),
            None if settings.has(APPLICATION_CREDENTIAL) => "applicationcredential".to_owned(),
            None if settings.has(TOKEN) => "token".to_owned(),
            None => "password".to_owned(),
        };
        match auth_type.strip_prefix("v3").unwrap_or(&auth_type) {
            "password" => Ok(Self::Password { password: password(settings)?, user: user(settings)? }),
            "applicationcredential" => Ok(Self::ApplicationCredential {
                credential: application_credential(settings)?,
                secret: settings.require(&["application_credential_secret"])?.into(),
            }),
            "token" => Ok(Self::Token { token: settings.require(TOKEN)?.into() }),
            "oidcclientcredentials" => SingleSignOn::of_client(settings).map(Self::SingleSignOn),
            "oidcaccesstoken" => SingleSignOn::of_access_token(settings).map(Self::SingleSignOn),
            other => Err(unsupported(other)),
        }
    }

    /// The scope to ask for.
    pub(super) fn scope(&self, settings: &Settings) -> Result<Option<Scope>, String> {
        // Keystone refuses a login that gives an application credential any scope.
        if matches!(self, Self::ApplicationCredential { .. }) {
            return Ok(None);
        }
        let owned = |keys| settings.get(keys).map(|it| it.map(str::to_owned));
        if let Some(id) = owned(&["project_id", "tenant_id"])? {
            return Ok(Some(Scope::Project(Named::Id { id })));
        }
        if let Some(name) = owned(&["project_name", "tenant_name"])? {
            return Ok(Some(Scope::Project(Named::Name { name, domain: domain(settings, "project")? })));
        }
        // Falling back to the user's default project would build servers where nobody asked for them.
        if settings.has(&["trust_id"]) {
            return Err(
                "the file has trust_id, and settle supports no trusts; use an application credential".into(),
            );
        }
        match settings.get(&["system_scope"])?.map(|it| it.trim().to_ascii_lowercase()).as_deref() {
            // Crossplane's provider has a switch.
            Some("all" | "true") => return Ok(Some(Scope::System { all: true })),
            None | Some("false") => {}
            Some(_) => return Err("system_scope is not a known one; set it to all".into()),
        }
        Ok(owned(&["domain_id"])?
            .map(Domain::Id)
            .or(owned(&["domain_name"])?.map(Domain::Name))
            .map(Scope::Domain))
    }

    /// The body of `POST /v3/auth/tokens`. It holds the secret.
    pub fn login_body(&self, scope: Option<&Scope>) -> Value {
        let mut auth = json!({"identity": self.to_json()});
        if let Some(scope) = scope {
            auth["scope"] = json!(scope);
        }
        json!({"auth": auth})
    }

    fn to_json(&self) -> Value {
        match self {
            Self::Password { user, password } => {
                let mut user = json!(user);
                user["password"] = password.expose_secret().into();
                json!({"methods": ["password"], "password": {"user": user}})
            }
            Self::ApplicationCredential { credential, secret } => {
                let mut credential = json!(credential);
                credential["secret"] = secret.expose_secret().into();
                json!({"methods": ["application_credential"], "application_credential": credential})
            }
            Self::Token { token } => json!({"methods": ["token"], "token": {"id": token.expose_secret()}}),
            Self::SingleSignOn(_) => Value::Null,
        }
    }
}

fn password(settings: &Settings) -> Result<SecretString, String> {
    let missing = if settings.has(APPLICATION_CREDENTIAL) {
        "auth_type asks for a password, but the file holds an application credential; set auth_type to \
         v3applicationcredential"
    } else {
        "the file has no password (Horizon's downloads leave it out); add it in quotes, as `password` \
         under `auth` or as OS_PASSWORD in an OpenRC file, or use an application credential"
    };
    Ok(settings.get(&["password"])?.ok_or(missing)?.into())
}

fn user(settings: &Settings) -> Result<Named, String> {
    Ok(match settings.get(&["user_id"])? {
        Some(id) => Named::Id { id: id.to_owned() },
        None => Named::Name {
            name: settings.require(&["username", "user_name"])?.to_owned(),
            domain: domain(settings, "user")?,
        },
    })
}

fn application_credential(settings: &Settings) -> Result<ApplicationCredential, String> {
    if !settings.has(&["application_credential_id"])
        && let Some(name) = settings.get(&["application_credential_name"])?
    {
        return Ok(ApplicationCredential::Name { name: name.to_owned(), user: user(settings)? });
    }
    Ok(ApplicationCredential::Id { id: settings.require(&["application_credential_id"])?.to_owned() })
}

/// The domain of the user or of the project: its own, else the shared one, else the default.
fn domain(settings: &Settings, owner: &str) -> Result<Domain, String> {
    for prefix in [&format!("{owner}_domain"), "domain", "default_domain"] {
        if let Some(id) = settings.get(&[&format!("{prefix}_id")])? {
            return Ok(Domain::Id(id.to_owned()));
        }
        if let Some(name) = settings.get(&[&format!("{prefix}_name")])? {
            return Ok(Domain::Name(name.to_owned()));
        }
    }
    Ok(Domain::Id(settings.get(&["default_domain"])?.unwrap_or("default").to_owned()))
}

fn unsupported(auth_type: &str) -> String {
    let mentions = |words: &[&str]| words.iter().any(|word| auth_type.contains(word));
    let what = if auth_type.starts_with("v2") {
        "asks for Keystone v2, which settle does not speak"
    } else if mentions(&["oidc", "saml", "adfs", "websso", "kerb"]) {
        "asks for a form of single sign-on that settle does not support"
    } else if mentions(&["totp", "multifactor"]) {
        "asks for a one-time code, which settle cannot supply"
    } else {
        "is not one that settle supports"
    };
    format!(
        "auth_type {what}; use v3applicationcredential, password, token, v3oidcclientcredentials or v3oidcaccesstoken"
    )
}
