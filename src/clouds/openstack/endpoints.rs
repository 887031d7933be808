//! Choosing each service's URL from Keystone's catalog, and the version of its API.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::sync::OnceCell;
use url::Url;

use super::credentials::Credentials;
use super::service::{KEYSTONE, SERVICES, Service};
use crate::kind::prelude::*;

/// Catalogs list a service with or without its version.
fn versioned(service: &Service, mut url: Url) -> Url {
    let (path, version) = (url.path().trim_end_matches('/').to_owned(), service.version);
    let is_version = |part: &str| part.strip_prefix('v').is_some_and(|number| number.parse::<f32>().is_ok());
    url.set_path(&if path.split('/').any(is_version) { path } else { format!("{path}/{version}") });
    url
}

#[derive(Deserialize)]
pub struct CatalogEntry {
    pub id: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    #[serde(default)]
    endpoints: Vec<CatalogEndpoint>,
}

#[derive(Deserialize)]
struct CatalogEndpoint {
    interface: Option<String>,
    region_id: Option<String>,
    region: Option<String>,
    url: Option<String>,
}

impl CatalogEndpoint {
    fn region(&self) -> &str {
        self.region_id.as_deref().or(self.region.as_deref()).unwrap_or_default()
    }
}

pub struct Endpoints {
    pub region: String,
    interface: String,
    /// By the service's name.
    all: BTreeMap<&'static str, Endpoint>,
}

pub struct Endpoint {
    pub url: Url,
    /// Asked anew with each token, which is how an upgrade of the cloud is noticed.
    pub microversion: OnceCell<u16>,
    pub extensions: OnceCell<Arc<BTreeSet<String>>>,
}

impl Endpoint {
    fn new(service: &Service, url: Url) -> (&'static str, Self) {
        (
            service.name,
            Self { url: versioned(service, url), microversion: OnceCell::new(), extensions: OnceCell::new() },
        )
    }
}

impl Endpoints {
    pub fn choose(catalog: &[CatalogEntry], credentials: &Credentials) -> Result<Self, String> {
        let interface = &credentials.interface;
        let of_type = |kind: &'static str| {
            let entries = catalog.iter().filter(move |entry| entry.kind.as_deref() == Some(kind));
            entries.flat_map(|entry| &entry.endpoints).filter(|it| it.interface.as_ref() == Some(interface))
        };
        let types = SERVICES.iter().filter(|it| !it.is_optional).flat_map(|service| service.types);
        let regions: BTreeSet<&str> =
            types.flat_map(|kind| of_type(kind)).map(CatalogEndpoint::region).collect();
        let listed = Vec::from_iter(regions.iter().copied()).join(", ");
        let has_overrides = !credentials.endpoint_overrides.is_empty();
        // The official client takes whichever region comes first, which could move a fleet when one is added.
        let region = match (credentials.region.as_deref(), regions.first()) {
            (Some(region), _) if regions.contains(region) || has_overrides => Ok(region),
            (None, Some(only)) if regions.len() == 1 => Ok(*only),
            (None, None) if has_overrides => Ok(""),
            (_, None) => Err(format!("the catalog has no {interface} endpoints; choose another interface")),
            (Some(region), _) => Err(format!("the catalog has no region {region}; choose one of: {listed}")),
            (None, _) => Err(format!(
                "the cloud has several regions; set the config's spec.region to one of: {listed}"
            )),
        }?;
        let url_of = |service: &Service| {
            let endpoints =
                service.types.iter().flat_map(|kind| of_type(kind)).filter(|it| it.region() == region);
            let mut listed = endpoints.filter_map(|endpoint| endpoint.url.as_deref()?.parse::<Url>().ok());
            let url =
                credentials.endpoint_overrides.get(service.types[0]).cloned().or_else(|| listed.next())?;
            Some(Endpoint::new(service, url))
        };
        let keystone = Endpoint::new(&KEYSTONE, credentials.auth_url.clone());
        let all = SERVICES.iter().copied().filter_map(url_of).chain([keystone]).collect();
        Ok(Self { region: region.to_owned(), interface: interface.clone(), all })
    }

    /// Each with its service's name.
    pub fn urls(&self) -> impl Iterator<Item = (&'static str, &Url)> {
        self.all.iter().map(|(name, endpoint)| (*name, &endpoint.url))
    }

    pub fn has(&self, service: &Service) -> bool {
        self.all.contains_key(service.name)
    }

    pub fn of(&self, service: &Service) -> Result<&Endpoint> {
        self.all.get(service.name).ok_or_else(|| {
            let (kind, Self { interface, region, .. }) = (service.types[0], self);
            if service.is_optional {
                let message = format!(
                    "this cloud has no {}: its catalog has no {interface} endpoint for {kind} in region {region}. Ask the \
                     cloud's operator, or if there is one elsewhere, set {}_endpoint_override in the credentials",
                    service.name,
                    kind.replace('-', "_")
                );
                return Problem::new(Reason::NotPossible, message);
            }
            let message = format!(
                "the catalog has no {interface} endpoint for {kind} in region {region}; choose another interface or \
                 region, or set {}_endpoint_override",
                kind.replace('-', "_")
            );
            Problem::new(Reason::InvalidCredentials, message)
        })
    }
}

/// The version document sits above the `last_segment`, such as the project id that older catalogs put into the URL.
pub fn version_document_url(endpoint: &Url, last_segment: &str) -> Url {
    let mut url = endpoint.clone();
    url.set_path(&format!("{}/", endpoint.path().trim_end_matches(last_segment).trim_end_matches('/')));
    url
}

/// The 79 of Nova's 2.79, or the 42 of Cinder's 3.42. It is 1 for a cloud without microversions.
pub fn newest_microversion(document: &Value) -> Option<u16> {
    let entry = document.get("version").or_else(|| document.get("versions")?.as_array()?.last())?;
    // Octavia has an entry for each.
    let version = entry["version"].as_str().or(entry["id"].as_str()).unwrap_or_default();
    Some(version.split_once('.').and_then(|(_, minor)| minor.parse().ok()).unwrap_or(1).max(1))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::service::{CINDER, NOVA};
    use super::*;

    fn choose(extra: &str) -> Result<Endpoints, String> {
        let endpoint = |interface, region| json!({"interface": interface, "region_id": region, "url": format!("https://{interface}.{region}.example/")});
        let catalog = json!([
            {"type": "compute", "endpoints": [endpoint("public", "north"), endpoint("public", "south"), endpoint("internal", "south")]},
            {"type": "dns", "endpoints": [endpoint("public", "global"), endpoint("internal", "global")]},
            {"type": "image"},
        ]);
        let file = format!("OS_AUTH_URL=https://id.example\nOS_TOKEN=t\nOS_PROJECT_ID=p\n{extra}");
        let credentials = Credentials::parse(&file.as_bytes().into(), None, None).unwrap();
        Endpoints::choose(&Vec::deserialize(catalog).unwrap(), &credentials)
    }

    fn nova(extra: &str) -> String {
        choose(extra).unwrap().of(&NOVA).unwrap().url.to_string()
    }

    #[test]
    fn region_and_interface_pick_the_endpoint() {
        assert_eq!(nova("OS_REGION_NAME=north"), "https://public.north.example/v2.1");
        assert_eq!(nova("OS_INTERFACE=internal"), "https://internal.south.example/v2.1");
    }

    #[test]
    fn an_unclear_region_lists_the_choices() {
        for extra in ["", "OS_REGION_NAME=east"] {
            assert!(choose(extra).err().unwrap().ends_with("one of: north, south"));
        }
    }

    #[test]
    fn a_url_gets_a_version_only_if_it_has_none() {
        let versioned = |service: &Service, url: &str| versioned(service, url.parse().unwrap()).to_string();
        assert_eq!(versioned(&NOVA, "https://a.example/compute/v2/abc/"), "https://a.example/compute/v2/abc");
        assert_eq!(versioned(&CINDER, "https://a.example/volume"), "https://a.example/volume/v3");
    }

    #[test]
    fn nova_is_asked_for_its_versions_above_the_project() {
        let url = version_document_url(&"https://a.example/v2.1/abc".parse().unwrap(), "abc");
        assert_eq!(url.as_str(), "https://a.example/v2.1/");
        assert_eq!(newest_microversion(&json!({"version": {"version": "2.104"}})), Some(104));
        assert_eq!(newest_microversion(&json!({"versions": [{"version": "3.71"}]})), Some(71));
        assert_eq!(newest_microversion(&json!({"version": {"version": ""}})), Some(1));
        assert_eq!(newest_microversion(&json!({"detail": "a proxy's page"})), None);
    }
}
