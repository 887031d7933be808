//! Flattens one entry of a clouds.yaml. The Crossplane provider's JSON reads as such an entry on its own.

use super::CredentialsError;
use super::settings::{Settings, canonical};
use crate::yaml::Yaml;

/// The official client prefers `auth` to the entry's top level, except for keys that start like these.
const TOP_LEVEL_WINS: [&str; 6] = ["project_", "tenant_", "domain_", "user_domain_", "token", "auth_token"];

pub fn read(
    document: &Yaml,
    cloud: Option<&str>,
    region: Option<&str>,
) -> Result<Settings, CredentialsError> {
    let is_entry = ["auth", "auth_url", "password", "application_credential_secret", "token"]
        .iter()
        .any(|key| document.get(key).is_some());
    match document.get("clouds") {
        Some(clouds) => Ok(flatten(choose_cloud(clouds, cloud)?, region)),
        None if is_entry => Ok(flatten(document, region)),
        None => Err(CredentialsError::new(
            "the file is not a clouds.yaml (it has no `clouds` key), an OpenRC file (it sets no OS_AUTH_URL) \
             or the Crossplane provider's JSON (it has no auth_url); store one of those, and base64-encode \
             it only once",
        )),
    }
}

fn choose_cloud<'a>(clouds: &'a Yaml, wanted: Option<&str>) -> Result<&'a Yaml, CredentialsError> {
    let entries = clouds.entries().iter().filter(|(_, entry)| matches!(entry, Yaml::Map(_)));
    let entries: std::collections::BTreeMap<_, _> =
        entries.map(|(name, entry)| (name.as_str(), entry)).collect();
    let names = shortlist(entries.keys().copied());
    match (wanted, entries.values().next()) {
        (_, None) => {
            Err("the file has no cloud under `clouds`; add one, or check the indentation".to_owned())
        }
        (Some(wanted), _) => entries.get(wanted).copied().ok_or_else(|| {
            format!("the file has no cloud named {wanted:?}; set spec.cloud to one of: {names}")
        }),
        (None, Some(only)) if entries.len() == 1 => Ok(*only),
        (None, _) => Err(format!("the file holds several clouds; set spec.cloud to one of: {names}")),
    }
    .map_err(CredentialsError::new)
}

/// Bounded, since the message ends up in a condition.
fn shortlist<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let shown: Vec<_> = names.by_ref().take(20).map(|name| format!("{name:.64}")).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

fn flatten(entry: &Yaml, wanted_region: Option<&str>) -> Settings {
    let regions = regions(entry);
    let region = regions.iter().find(|(name, _)| wanted_region.is_none_or(|wanted| wanted == *name));
    let layers = [Some(entry), region.and_then(|(_, values)| *values)];
    let top_level = || layers.iter().flatten().flat_map(|layer| layer.entries());
    let auth = layers.iter().flatten().filter_map(|layer| layer.get("auth")).flat_map(Yaml::entries);
    let winners = top_level().filter(|(key, _)| TOP_LEVEL_WINS.iter().any(|p| canonical(key).starts_with(p)));

    let mut settings = Settings::default();
    for (key, value) in top_level().chain(auth).chain(winners) {
        match (key.as_str(), value) {
            ("interface", Yaml::List(preferred)) if !preferred.is_empty() => {
                set(&mut settings, key, &preferred[0]);
            }
            ("endpoint_overrides", Yaml::Map(services)) => {
                for (service, url) in services {
                    set(&mut settings, &format!("{service}_endpoint_override"), url);
                }
            }
            _ => set(&mut settings, key, value),
        }
    }
    if let Some((name, _)) = region {
        settings.set("region_name", Ok((*name).to_owned()));
    }
    settings
}

fn set(settings: &mut Settings, key: &str, value: &Yaml) {
    let text = match value {
        Yaml::Null => return,
        Yaml::Unquoted(text) | Yaml::Quoted(text) => Ok(text.clone()),
        Yaml::List(_) | Yaml::Map(_) => Err(format!("{key} is a list or a map; give one value, in quotes")),
    };
    settings.set(key, text.map_err(CredentialsError::new));
}

/// The entry's regions, the default first, each with the values that apply only there.
fn regions(entry: &Yaml) -> Vec<(&str, Option<&Yaml>)> {
    let keys = ["regions", "region_name", "region-name"];
    let listed = keys.iter().filter_map(|key| entry.get(key)).map(|regions| match regions {
        Yaml::List(regions) => regions
            .iter()
            .filter_map(|region| Some((region.get("name").unwrap_or(region).text()?, region.get("values"))))
            .collect(),
        names => names.text().iter().flat_map(|names| names.split(',')).map(|name| (name, None)).collect(),
    });
    listed.into_iter().find(|regions: &Vec<_>| !regions.is_empty()).unwrap_or_default()
}
