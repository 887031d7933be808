//! Holds a converted object against its CRD, which also shows what a converter has left out.

use serde_json::Value;

use super::fields::texts_in;
use super::notes::{Level, Notes};
use crate::catalog;
use crate::cli::manifests::Manifest;

/// Checks required fields, choices, ranges and sizes. Patterns and CEL rules are left to the API server.
pub fn check(object: &Value, manifest: &Manifest, notes: &Notes) {
    let group = object["apiVersion"].as_str().and_then(|it| it.split('/').next()).unwrap_or_default();
    // It is built from types, so it cannot fail here and pass its own test.
    let schema = catalog::spec_schema(group, object["kind"].as_str().unwrap_or_default()).unwrap_or_default();
    if schema.is_null() {
        return;
    }
    let is_flat = manifest.text("/apiVersion").starts_with("aiven.io/");
    Check { notes, is_whole: !notes.has_errors(), is_flat }.value(&object["spec"], &schema, "spec");
}

struct Check<'a> {
    notes: &'a Notes,
    /// After an earlier error the result has holes, which would only be reported a second time.
    is_whole: bool,
    /// The Aiven operator has its fields right in the spec.
    is_flat: bool,
}

impl Check<'_> {
    fn fault(&self, path: &str, fault: impl AsRef<str>) {
        let path = if self.is_flat { &path.replacen(".forProvider", "", 1) } else { path };
        self.notes.add(Level::Error, path, fault);
    }

    fn value(&self, value: &Value, schema: &Value, path: &str) {
        let (size, keyword, unit) = match value {
            Value::Number(number) => return self.range(number.as_f64().unwrap_or_default(), schema, path),
            Value::String(text) => (text.chars().count(), "maxLength", "characters"),
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.value(item, &schema["items"], &format!("{path}[{index}]"));
                }
                (items.len(), "maxItems", "entries")
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    let schema = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
                    self.value(field, schema, &format!("{path}.{key}"));
                }
                for key in texts_in(&schema["required"]) {
                    if self.is_whole && !fields.contains_key(key) {
                        self.fault(&format!("{path}.{key}"), "is missing; set it");
                    }
                }
                (fields.len(), "maxProperties", "keys")
            }
            _ => return,
        };
        if let Some(limit) = schema[keyword].as_u64().filter(|limit| size as u64 > *limit) {
            self.fault(path, format!("has {size} {unit}; shorten it to at most {limit}"));
        }
        let choices = texts_in(&schema["enum"]);
        if value.as_str().is_some_and(|text| !choices.is_empty() && !choices.contains(&text)) {
            self.fault(path, format!("must be one of {}, not {value}", choices.join(", ")));
        }
    }

    fn range(&self, number: f64, schema: &Value, path: &str) {
        let below = schema["minimum"].as_f64().filter(|least| number < *least).map(|it| ("least", it));
        let above = schema["maximum"].as_f64().filter(|most| number > *most).map(|it| ("most", it));
        if let Some((side, limit)) = below.or(above) {
            self.fault(path, format!("is {number}, and must be at {side} {limit}"));
        }
    }
}
