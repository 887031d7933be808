//! Reads OpenStack credentials from a clouds.yaml, an OpenRC file or the Crossplane provider's JSON.
//!
//! Each format is flattened into [`Settings`], which are then interpreted in one way. Nothing here does I/O,
//! and no error quotes a value from the file: a slip of the keyboard can put a password anywhere in it.
//! An error is the cause and the remedy, as a lower-case clause.

mod clouds_yaml;
mod connection;
mod identity;
mod openrc;
mod settings;
mod shell;
mod single_sign_on;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use secrecy::SecretString;
use serde_json::Value;
use url::Url;

use crate::{text, yaml};
pub use connection::{Pem, web_url};
pub use identity::{Identity, Named, Scope};
use settings::Settings;
pub use single_sign_on::{Client, Grant, SingleSignOn, TokenEndpoint};

/// The credentials, and the files that the official client reads beside a clouds.yaml.
pub struct Files<'a> {
    pub main: &'a [u8],
    /// Each with its name.
    secure: Option<(String, &'a [u8])>,
    public: Option<(String, &'a [u8])>,
}

impl<'a> Files<'a> {
    pub fn new(main: &'a [u8], beside: impl Fn(&str) -> Option<&'a [u8]>) -> Self {
        let find = |stem: &str| {
            let mut names = ["yaml", "yml", "json"].into_iter().map(|suffix| format!("{stem}.{suffix}"));
            names.find_map(|name| beside(&name).map(|file| (name, file)))
        };
        Self { main, secure: find("secure"), public: find("clouds-public") }
    }
}

impl<'a> From<&'a [u8]> for Files<'a> {
    fn from(main: &'a [u8]) -> Self {
        Self::new(main, |_| None)
    }
}

/// Where to log in, as whom, and how to reach the services afterwards.
#[derive(Clone, Debug)]
pub struct Credentials {
    /// As given: it may or may not end in /v3.
    pub auth_url: Url,
    pub identity: Identity,
    /// `None` for an application credential, which has its own, and for a user's default project.
    pub scope: Option<Scope>,
    pub region: Option<String>,
    /// public, internal or admin.
    pub interface: String,
    /// By service type: compute, network, image, block-storage.
    pub endpoint_overrides: BTreeMap<String, Url>,
    pub verify: bool,
    pub ca: Option<Pem>,
    pub client_cert: Option<Pem>,
    pub client_key: Option<Pem>,
}

impl Credentials {
    /// `cloud` picks an entry of a clouds.yaml, and `region` wins over the file's.
    pub fn parse(files: &Files<'_>, cloud: Option<&str>, region: Option<&str>) -> Result<Self, String> {
        let [cloud, region] = [cloud, region].map(|choice| choice.filter(|choice| !choice.is_empty()));
        let settings = read(files, cloud, region)?;
        let region = match region {
            Some(region) => Some(region),
            None => settings.get(&["region_name", "region"])?.map(str::trim),
        };
        let auth_url = connection::auth_url(&settings, region)?;
        let identity = Identity::from_settings(&settings)?;
        let (verify, ca) = connection::trust(&settings)?;
        Ok(Self {
            auth_url,
            scope: identity.scope(&settings)?,
            identity,
            region: region.map(str::to_owned),
            interface: connection::interface(&settings)?,
            endpoint_overrides: connection::endpoint_overrides(&settings, region)?,
            verify,
            ca,
            client_cert: connection::pem(&settings, "cert")?,
            client_key: connection::pem(&settings, "key")?,
        })
    }

    /// The password, application credential secret or token.
    pub fn secret(&self) -> &SecretString {
        match &self.identity {
            Identity::Password { password: secret, .. }
            | Identity::ApplicationCredential { secret, .. }
            | Identity::Token { token: secret } => secret,
            Identity::SingleSignOn(settings) => settings.secret(),
        }
    }
}

fn read(files: &Files<'_>, cloud: Option<&str>, region: Option<&str>) -> Result<Settings, String> {
    let text = text::credentials(files.main)?;
    if openrc::recognises(&text) {
        return openrc::read(&text);
    }
    let empty =
        "the file is empty; store a clouds.yaml, an OpenRC file or the Crossplane provider's JSON in it";
    let main = document(&text)?.ok_or(empty)?;
    let beside = |file: &Option<(String, &[u8])>, top: &str| {
        let Some((name, file)) = file.as_ref().filter(|_| main.get("clouds").is_some()) else {
            return Ok(Value::Null);
        };
        match text::credentials(file).and_then(|text| document(&text)) {
            Ok(Some(read)) if read.get(top).is_none() => {
                Err(format!("it has no `{top}` key; put its entries under one"))
            }
            outcome => outcome.map(Option::unwrap_or_default),
        }
        .map_err(|cause| format!("{name} beside it: {cause}"))
    };
    let (secure, public) = (beside(&files.secure, "clouds")?, beside(&files.public, "public-clouds")?);
    clouds_yaml::read(&main, (&secure, &public), cloud, region)
}

fn document(text: &str) -> Result<Option<Value>, String> {
    match yaml::documents(text)?.as_slice() {
        [] => Ok(None),
        [document] => Ok(Some(clouds_yaml::as_typed(document, text))),
        _ => Err("the file holds several YAML documents; put every cloud under one `clouds` key".into()),
    }
}
