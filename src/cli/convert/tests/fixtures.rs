use serde_json::{Value, json};

use super::{convert, parse};
use crate::cli::convert::fields::is_blank;
use crate::cli::convert::{convert_all, convert_set, providers};
use crate::cli::manifests::Manifest;
use crate::cli::output::Format;

const FIXTURES: [&str; 8] = [
    "openstack-platform",
    "openstack-git",
    "openstack-service",
    "openstack-live",
    "openstack-2024",
    "ionos-git",
    "ionos-live",
    "aiven",
];

fn read(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/fixtures/convert/{name}.yaml", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

/// Each value below `value` that is no list or map, with its JSON pointer and its path.
fn leaves(value: &Value, pointer: &str, path: &str) -> Vec<(String, String, Value)> {
    match value {
        Value::Array(items) => {
            let below =
                |(index, item)| leaves(item, &format!("{pointer}/{index}"), &format!("{path}[{index}]"));
            items.iter().enumerate().flat_map(below).collect()
        }
        Value::Object(fields) => {
            let below = |(key, field)| leaves(field, &format!("{pointer}/{key}"), &format!("{path}.{key}"));
            fields.iter().flat_map(below).collect()
        }
        leaf => vec![(pointer.to_owned(), path.to_owned(), leaf.clone())],
    }
}

/// The result and the remarks, had one value been another.
fn with_value(
    manifests: &mut [Manifest],
    at: usize,
    pointer: &str,
    value: Value,
) -> (Option<Vec<Value>>, Vec<String>) {
    let old = std::mem::replace(manifests[at].object.pointer_mut(pointer).unwrap(), value);
    let outcome = convert(manifests);
    *manifests[at].object.pointer_mut(pointer).unwrap() = old;
    outcome
}

fn print(yaml: &str, remarks: &mut String) -> Result<String, String> {
    Format::Yaml.render_manifests(&convert_all(&parse(yaml), &mut |lines| remarks.push_str(lines))?)
}

#[test]
fn each_becomes_the_file_beside_it() {
    for name in FIXTURES {
        let mut remarks = String::new();
        let printed = print(&read(name), &mut remarks);
        assert_eq!(printed.expect(&remarks), read(&format!("{name}.converted")), "{name}");
    }
}

#[test]
fn they_have_every_kind_that_converts() {
    let manifests = Vec::from_iter(FIXTURES.iter().flat_map(|name| parse(&read(name))));
    for converter in providers::PROVIDERS.iter().flat_map(|provider| provider.converters) {
        let is_one = |it: &Manifest| {
            it.text("/kind") == converter.kind && converter.api_versions.contains(&it.text("/apiVersion"))
        };
        assert!(
            manifests.iter().any(is_one) || converter.kind == "ClusterProviderConfig",
            "{}",
            converter.kind
        );
    }
}

/// A field is carried over if its object has it in the same place, or if the result would be another without it.
#[test]
fn every_field_is_carried_over_or_remarked_on() {
    // These mean the same to settle when they are left out.
    let defaults = [("credentials.source", json!("Secret")), ("Port", json!(-1))];
    for name in FIXTURES {
        let mut manifests = parse(&read(name));
        let ((objects, remarks), results) = (convert(&manifests), convert_set(&manifests));
        for (at, remarks) in remarks.iter().enumerate().filter(|(_, remarks)| !remarks.contains("LEFT OUT")) {
            for (pointer, path, value) in leaves(&manifests[at].object["spec"], "/spec", "spec") {
                let mut ends = path.match_indices(['.', '[']).map(|(end, _)| end).chain([path.len()]);
                let names = |field: &str| remarks.contains(&format!(": {field}: "));
                // A block is a list of one in older manifests, and remarks name it without the index.
                let is_remarked_on =
                    ends.any(|end| names(&path[..end]) || names(&path[..end].replace("[0]", "")));
                let is_default =
                    defaults.iter().any(|(field, default)| path.ends_with(field) && value == *default);
                let is_in_place = results[at].0.iter().any(|it| it.pointer(&pointer) == Some(&value));
                if !is_in_place && !is_remarked_on && !is_default && !is_blank(&value) {
                    let without = with_value(&mut manifests, at, &pointer, Value::Null).0;
                    assert!(without != objects, "{name}, {}: {path}", manifests[at].origin);
                }
            }
        }
    }
}

#[test]
fn no_odd_value_causes_a_panic() {
    for name in FIXTURES {
        for manifest in parse(&read(name)).into_iter().filter(|it| it.object["spec"].is_object()) {
            let mut alone = [manifest];
            for (pointer, ..) in leaves(&alone[0].object["spec"], "/spec", "spec") {
                let parent = pointer.rsplit_once('/').unwrap().0;
                for (pointer, value) in
                    [(&*pointer, json!([[i64::MIN]])), (&*pointer, json!(i32::MAX)), (parent, json!("é"))]
                {
                    with_value(&mut alone, 0, pointer, value);
                }
            }
        }
    }
}

#[test]
fn no_password_is_printed_even_after_a_slip() {
    let git = read("ionos-git");
    let slips = ["{Never-Printed: 1}", "[Never-Printed]", "a,Never-Printed: b"];
    let slipped = slips.map(|slip| git.replace("Never-Printed-2", slip));
    for text in slipped.into_iter().chain([git, read("ionos-live")]) {
        let mut remarks = String::new();
        let printed = print(&text, &mut remarks).unwrap_or_else(|error| error);
        let all = printed + &remarks;
        assert!(!all.contains("Never-Printed"), "{all}");
    }
}

#[test]
fn whatever_would_be_created_is_warned_about_and_nothing_else() {
    for name in FIXTURES {
        let (objects, remarks) = convert(&parse(&read(name)));
        let is_new = |object: &&Value| {
            object["spec"]["forProvider"].is_object()
                && object["metadata"]["annotations"]["crossplane.io/external-name"].is_null()
        };
        let warnings = remarks.iter().filter(|it| it.contains("CREATES A NEW") || it.contains("with no id"));
        assert_eq!(objects.unwrap().iter().filter(is_new).count(), warnings.count(), "{name}");
    }
}
