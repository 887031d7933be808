//! Objects of a provider's that are fields of ours: routes, rules, members, and where a floating IP leads.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::converter::{Converted, Part};
use super::crossplane::init_provider;
use super::fields::is_blank;
use super::input::{Entry, Fact, Source};
use super::notes::{Level, Notes};
use super::rules::{self, Rule};

const ASSOCIATION: [&str; 5] = ["portId", "portIdRef", "instanceId", "instanceIdRef", "fixedIp"];
const ENVELOPE: [&str; 4] =
    ["providerConfigRef", "deletionPolicy", "writeConnectionSecretToRef", "publishConnectionDetailsTo"];

/// Where the fields of a part go.
pub struct Target {
    /// Our kind.
    pub kind: &'static str,
    /// The part's field that names the whole.
    pub link: &'static str,
    /// The whole's list of which the part is an entry. `None` is the association of a floating IP.
    pub list: Option<&'static str>,
}

/// Its fields, and those of them that are only for a create.
fn read(source: &Source, rules: &[Rule], kind: &str) -> (Map<String, Value>, Vec<String>) {
    let mut object = source.object().clone();
    let initial_fields = init_provider::merge(&mut object, source.notes);
    let mut root = source.open(object);
    let mut spec = root.object("spec");
    let policies = spec.take("managementPolicies");
    if policies.is_some_and(|it| !it.as_array().is_some_and(|all| all.contains(&"*".into()))) {
        spec.warn("managementPolicies", format!("dropped; those of the {kind} count"));
    }
    for key in ENVELOPE {
        spec.discard(key, Level::Note, &format!("dropped; that of the {kind} counts"));
    }
    let converted = rules::convert(spec.object("forProvider"), source, rules);
    spec.finish();
    root.take("metadata");
    root.finish();
    (converted.as_object().cloned().unwrap_or_default(), initial_fields)
}

/// For one whose fields join those of `whole`. Both have `link`.
pub fn convert_into(source: &Source, rules: &[Rule], whole: &Entry, link: &str) -> Converted {
    let (mut fields, _) = read(source, rules, whole.becomes);
    fields.retain(|key, _| !key.starts_with(link));
    let note = format!(
        "joined the {} {}, without its metadata; make Crossplane orphan this object too",
        whole.becomes,
        whole.name()
    );
    source.notes.add(Level::Note, "kind", note);
    Converted {
        objects: Vec::new(),
        part: Some(Part { whole: whole.position, list: None, fields, ignore_drift: Vec::new() }),
    }
}

/// For an entry of a list from which settle removes whatever it lacks.
pub fn convert_into_exact(source: &Source, rules: &[Rule], target: Target) -> Converted {
    let (kind, list) = (target.kind, target.list.unwrap_or_default());
    let warning = format!(
        "a {kind}'s {list} are exact, so settle removes every {} that is not converted with it",
        source.noun()
    );
    source.notes.add(Level::Warning, "kind", warning);
    convert(source, rules, target)
}

pub fn convert(source: &Source, rules: &[Rule], Target { kind, link, list }: Target) -> Converted {
    let (mut fields, initial_fields) = read(source, rules, kind);
    let [id, reference] = [link.to_owned(), format!("{link}Ref")].map(|key| fields.shift_remove(&key));
    let whole =
        match (reference.as_ref().and_then(|it| it["name"].as_str()), id.as_ref().and_then(Value::as_str)) {
            (Some(name), _) => source.input.named(source.entry, kind, name),
            (_, Some(id)) => source.input.beside(source.entry, kind, &[Fact::known_as(id)]).next(),
            _ => None,
        };
    let place = format!("{} of the {kind}", list.unwrap_or("the port or the instance"));
    let Some(whole) = whole else {
        let warning = format!(
            "names no {kind} of the input, so this object is LEFT OUT; convert the two together, or add it to {place}"
        );
        source.notes.add(Level::Warning, &format!("spec.forProvider.{link}"), warning);
        return Converted::default();
    };
    let note = format!(
        "became {place} {}, without its metadata; make Crossplane orphan this object too, or deleting it undoes the {}",
        whole.name(),
        source.noun()
    );
    source.notes.add(Level::Note, "kind", note);
    let [own, its] = [source.entry, whole].map(|it| it.manifest.text("/spec/forProvider/portId"));
    if list.is_none() && !own.is_empty() && !its.is_empty() && own != its {
        let warning = format!("takes the place of {its}, which the floating IP's own object has");
        source.notes.add(Level::Warning, "spec.forProvider.portId", warning);
    }
    let mut ignore_drift = init_provider::ignore_drift(&initial_fields, &fields.clone().into(), &[]);
    if let Some(list) = list.filter(|_| !ignore_drift.is_empty()) {
        ignore_drift = vec![list.to_owned()];
    }
    Converted { objects: Vec::new(), part: Some(Part { whole: whole.position, list, fields, ignore_drift }) }
}

/// Moves each part into its whole. `results` and `notes` are by position.
pub fn join(results: &mut [Converted], notes: &[Notes]) {
    let parts = Vec::from_iter(results.iter_mut().map(|result| result.part.take()));
    let (mut associated, mut listed) = (HashSet::new(), HashMap::<_, HashSet<Value>>::new());
    for (part, notes) in parts.into_iter().zip(notes) {
        let Some(Part { whole, list, fields, ignore_drift }) = part else { continue };
        let object = results.get_mut(whole).and_then(|result| result.objects.first_mut());
        let Some(Value::Object(spec)) = object.and_then(|it| it.get_mut("spec")) else { continue };
        for field in ignore_drift.into_iter().map(Value::from) {
            if let Value::Array(ignored) = spec.entry("ignoreDrift").or_insert(Value::Array(Vec::new()))
                && !ignored.contains(&field)
            {
                ignored.push(field);
            }
        }
        let Some(Value::Object(target)) = spec.get_mut("forProvider") else { continue };
        if let Some(list) = list {
            // A list of ids has a twin for the references.
            let (list, entry) = match fields.iter().next().filter(|_| list.ends_with("Ids")) {
                Some((key, link)) => {
                    (format!("{list}{}", if key.ends_with("Ref") { "Refs" } else { "" }), link.clone())
                }
                None => (list.to_owned(), Value::Object(fields)),
            };
            if let Value::Array(entries) = target.entry(&list).or_insert(Value::Array(Vec::new()))
                && !is_blank(&entry)
                && listed
                    .entry((whole, list))
                    .or_insert_with(|| entries.iter().cloned().collect())
                    .insert(entry.clone())
            {
                entries.push(entry);
            }
        } else if !fields.keys().any(|key| ASSOCIATION.contains(&key.as_str())) {
            for (key, value) in fields {
                if target.insert(key.clone(), value).is_some() {
                    notes.add(
                        Level::Error,
                        "spec.forProvider",
                        format!("sets {key}, as another object does; keep one"),
                    );
                }
            }
        } else if associated.insert(whole) {
            target.retain(|key, _| !ASSOCIATION.contains(&key.as_str()));
            target.extend(fields);
        } else {
            notes.add(
                Level::Error,
                "spec.forProvider.floatingIp",
                "has another association already; keep one",
            );
        }
    }
}
