//! Flattens one entry of a clouds.yaml. The Crossplane provider's JSON reads as such an entry on its own.

use std::collections::BTreeSet;

use serde_json::Value;

use super::settings::{Settings, canonical};
use crate::yaml::{Node, Yaml};

/// The official client prefers `auth` to the entry's top level, except for keys that start like these.
const TOP_LEVEL_WINS: [&str; 6] = ["project_", "tenant_", "domain_", "user_domain_", "token", "auth_token"];

/// Every scalar becomes text, so that a password such as `0123` stays what it is. Of repeated keys, the last counts.
pub fn as_typed(node: &Node, text: &str) -> Value {
    match &node.value {
        Yaml::Null => Value::Null,
        Yaml::Text(own) => own.as_str().into(),
        Yaml::Bool(_) | Yaml::Integer(_) | Yaml::Float(_) => node.as_typed(text).into(),
        Yaml::List(items) => items.iter().map(|item| as_typed(item, text)).collect(),
        Yaml::Map(entries) => entries.iter().map(|(key, value)| (key, as_typed(value, text))).collect(),
    }
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

/// `secure` and `public` are the secure.yaml and the clouds-public.yaml beside it, or null.
pub fn read(
    document: &Value,
    (secure, public): (&Value, &Value),
    cloud: Option<&str>,
    region: Option<&str>,
) -> Result<Settings, String> {
    let is_entry = ["auth", "auth_url", "password", "application_credential_secret", "token"]
        .iter()
        .any(|key| document.get(key).is_some());
    match document.get("clouds") {
        Some(clouds) => {
            // A secure.yaml that serves other clouds too does not make the choice unclear.
            let name = match cloud.filter(|it| secure["clouds"][it].is_object()) {
                Some(name) => name,
                None => choose_cloud(clouds, cloud)?,
            };
            let own = merged(&clouds[name], &secure["clouds"][name]);
            let profile = own.get("profile").or(own.get("cloud")).and_then(Value::as_str);
            Ok(flatten(
                &merged(profile.map_or(&Value::Null, |it| &public["public-clouds"][it]), &own),
                region,
            ))
        }
        None if is_entry => Ok(flatten(document, region)),
        None => Err(String::from(
            "the file is not a clouds.yaml (it has no `clouds` key), an OpenRC file (it sets no OS_AUTH_URL) \
             or the Crossplane provider's JSON (it has no auth_url); store one of those, and base64-encode \
             it only once",
        )),
    }
}

/// Maps are merged at every depth, and otherwise `over` wins.
fn merged(base: &Value, over: &Value) -> Value {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            let changed =
                over.iter().map(|(key, it)| (key.clone(), merged(base.get(key).unwrap_or(&Value::Null), it)));
            Value::Object(base.clone().into_iter().chain(changed).collect())
        }
        (kept, Value::Null) | (_, kept) => kept.clone(),
    }
}

fn choose_cloud<'a>(clouds: &'a Value, wanted: Option<&str>) -> Result<&'a str, String> {
    let entries = entries(clouds).filter(|(_, entry)| entry.is_object());
    let entries = BTreeSet::from_iter(entries.map(|(name, _)| name.as_str()));
    let names = shortlist(entries.iter().copied());
    match (wanted, entries.first()) {
        (_, None) => Err("the file has no cloud under `clouds`; add one, or check the indentation".into()),
        (Some(wanted), _) => entries.get(wanted).copied().ok_or_else(|| {
            format!("the file has no cloud named {wanted:?}; set spec.cloud to one of: {names}")
        }),
        (None, Some(only)) if entries.len() == 1 => Ok(*only),
        (None, _) => Err(format!("the file holds several clouds; set spec.cloud to one of: {names}")),
    }
}

/// Bounded, since the message ends up in a condition.
fn shortlist<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let shown: Vec<_> = names.by_ref().take(20).map(|name| format!("{name:.64}")).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

fn flatten(entry: &Value, wanted_region: Option<&str>) -> Settings {
    let regions = regions(entry);
    let region = regions.iter().find(|(name, _)| wanted_region.is_none_or(|wanted| wanted == *name));
    let layers = [Some(entry), region.and_then(|(_, values)| *values)];
    let top_level = || layers.iter().flatten().flat_map(|layer| entries(layer));
    let auth = layers.iter().flatten().filter_map(|layer| layer.get("auth")).flat_map(entries);
    let winners = top_level().filter(|(key, _)| TOP_LEVEL_WINS.iter().any(|p| canonical(key).starts_with(p)));

    let mut settings = Settings::default();
    for (key, value) in top_level().chain(auth).chain(winners) {
        match (key.as_str(), value) {
            ("interface", Value::Array(preferred)) if !preferred.is_empty() => {
                set(&mut settings, key, &preferred[0]);
            }
            ("endpoint_overrides", Value::Object(services)) => {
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

fn set(settings: &mut Settings, key: &str, value: &Value) {
    let text = match value {
        Value::Null => return,
        Value::String(text) => Ok(text.clone()),
        _ => Err(format!("{key} is a list or a map; give one value, in quotes")),
    };
    settings.set(key, text);
}

/// The entry's regions, the default first, each with the values that apply only there.
fn regions(entry: &Value) -> Vec<(&str, Option<&Value>)> {
    let keys = ["regions", "region_name", "region-name"];
    let listed = keys.iter().filter_map(|key| entry.get(key)).map(|regions| match regions {
        Value::Array(regions) => regions
            .iter()
            .filter_map(|region| Some((region.get("name").unwrap_or(region).as_str()?, region.get("values"))))
            .collect(),
        names => names.as_str().iter().flat_map(|names| names.split(',')).map(|name| (name, None)).collect(),
    });
    listed.into_iter().find(|regions: &Vec<_>| !regions.is_empty()).unwrap_or_default()
}
