//! Where to connect, and which certificates to trust and to present.

use std::collections::BTreeMap;

use secrecy::SecretString;
use url::Url;

use super::settings::Settings;

/// A certificate or a private key.
#[derive(Clone, Debug)]
pub enum Pem {
    Inline(SecretString),
    /// A path on the machine that the file was written for. It must never be opened.
    Path(String),
}

/// Each service type, with the prefixes that its options go by.
const SERVICES: [(&str, &[&str]); 7] = [
    ("compute", &["compute"]),
    ("network", &["network"]),
    ("image", &["image"]),
    ("block-storage", &["block_storage", "volumev3", "volumev2", "volume", "block_store"]),
    ("load-balancer", &["load_balancer"]),
    ("dns", &["dns"]),
    ("key-manager", &["key_manager"]),
];

pub fn auth_url(settings: &Settings, region: Option<&str>) -> Result<Url, String> {
    if !settings.has(&["auth_url"]) && settings.has(&["profile", "cloud"]) {
        return Err(String::from(
            "the file takes auth_url from a vendor profile that settle does not have; add the clouds-public.yaml with \
             that profile to the same Secret, or the auth_url that `openstack configuration show` prints",
        ));
    }
    let url = url(settings, "auth_url", region)?;
    if url.path().trim_end_matches('/').ends_with("/v2.0") {
        return Err(String::from(
            "auth_url points at Keystone v2, which settle does not speak; replace /v2.0 with /v3",
        ));
    }
    Ok(url)
}

pub fn endpoint_overrides(
    settings: &Settings,
    region: Option<&str>,
) -> Result<BTreeMap<String, Url>, String> {
    let mut overrides = BTreeMap::new();
    for (service, prefixes) in SERVICES {
        let mut keys = ["endpoint_override", "endpoint"]
            .iter()
            .flat_map(|suffix| prefixes.iter().map(move |prefix| format!("{prefix}_{suffix}")));
        if let Some(key) = keys.find(|key| settings.has(&[key])) {
            overrides.insert(service.to_owned(), url(settings, &key, region)?);
        }
    }
    Ok(overrides)
}

fn url(settings: &Settings, key: &str, region: Option<&str>) -> Result<Url, String> {
    let refuse = |problem: &str| format!("{key} {problem}");
    let mut text = settings.require(&[key])?.to_owned();
    let project = settings.get(&["project_id", "tenant_id"]).unwrap_or_default();
    for (placeholder, value) in [("{region_name}", region), ("%(project_id)s", project)] {
        text = text.replacen(placeholder, value.unwrap_or(placeholder), 2);
    }
    if text.contains('{') || text.contains("%(") {
        return Err(refuse("has a placeholder that the file gives no value for; write the URL out"));
    }
    web_url(&text).map_err(refuse)
}

/// An error follows the name of the option.
pub fn web_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("is not an http(s) URL; write it as https://host:port/path")?;
    // URLs show up in logs and conditions, so they may have no part that can carry a secret.
    if !url.username().is_empty() || url.password().is_some() {
        return Err("has a user name or password in it; remove everything from // to @");
    }
    if url.query().or(url.fragment()).is_some() {
        return Err("has a query or a fragment; remove everything from ? or # on");
    }
    Ok(url)
}

pub fn interface(settings: &Settings) -> Result<String, String> {
    let given = settings.get(&["endpoint_type", "interface"])?.unwrap_or("public").to_ascii_lowercase();
    match given.trim().trim_end_matches("url") {
        interface @ ("public" | "internal" | "admin") => Ok(interface.to_owned()),
        _ => {
            Err("interface (or endpoint_type) is not a known one; set it to public, internal or admin".into())
        }
    }
}

/// Whether to verify the cloud's certificate, and against which CA.
pub fn trust(settings: &Settings) -> Result<(bool, Option<Pem>), String> {
    let insecure = settings.get(&["insecure"])?.map_or(Some(false), boolean);
    let insecure =
        insecure.ok_or("insecure is neither true nor false; set it to one of them, or remove it")?;
    let ca = pem(settings, "cacert")?.or(pem(settings, "cacert_file")?);
    match settings.get(&["verify"])?.map_or(Some(true), boolean) {
        Some(verify) => Ok((verify && !insecure, ca)),
        // The official client takes any other value for the path of a CA bundle.
        None => Ok((!insecure, ca.or(pem(settings, "verify")?))),
    }
}

fn boolean(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

pub fn pem(settings: &Settings, key: &str) -> Result<Option<Pem>, String> {
    let Some(text) = settings.get(&[key])? else { return Ok(None) };
    if text.contains("-----BEGIN ") {
        let lines = text.lines().map(|line| format!("{}\n", line.trim()));
        return Ok(Some(Pem::Inline(lines.collect::<String>().into())));
    }
    // A path may be shown to people, so key material that has lost its header must not pass for one.
    if text.len() > 160 || text.trim().contains('\n') {
        return Err(format!(
            "{key} is neither a file name nor PEM; give the name of a key of this Secret, or the PEM text \
             with its BEGIN line"
        ));
    }
    Ok(Some(Pem::Path(text.trim().to_owned())))
}
