//! Building and reading objects and replies.

use serde_json::{Value, json};

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "openstack.settle.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A JSON merge patch: null removes.
pub fn merged(base: Value, changes: Value) -> Value {
    let Value::Object(changes) = changes else { return changes };
    let mut members = base.as_object().cloned().unwrap_or_default();
    for (name, change) in changes {
        let old = members.remove(&name).unwrap_or_default();
        members.extend((!change.is_null()).then(|| (name, merged(old, change))));
    }
    members.into()
}

pub fn id_of(instance: &Value) -> String {
    text(&instance["status"]["atProvider"]["id"])
}

/// Null if it is absent.
pub fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let all = object["status"]["conditions"].as_array();
    all.into_iter().flatten().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

pub fn is_ready(object: &Value) -> bool {
    condition(object, "Ready")["status"] == "True" && condition(object, "Synced")["status"] == "True"
}

/// The rules that Helm, Flux and Argo CD rely on.
pub(super) fn assert_conditions(object: &Value) {
    let holds = |name| condition(object, name)["status"] == "True";
    assert_eq!(
        ["Ready", "Reconciling", "Stalled"].into_iter().filter(|name| holds(name)).count(),
        1,
        "{object}"
    );
    assert!(
        ["Reconciling", "Stalled"].into_iter().all(|name| holds(name) || condition(object, name).is_null()),
        "{object}"
    );
    assert!(!condition(object, "Synced").is_null(), "{object}");
    assert!(holds("Ready") || condition(object, "Ready")["message"] != "", "{object}");
    assert!(!holds("Ready") || object["status"]["operation"].is_null(), "{object}");
}

#[track_caller]
pub fn assert_mentions(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string")).to_owned()
}

#[track_caller]
pub fn list(value: Value) -> Vec<Value> {
    serde_json::from_value(value).unwrap()
}

pub fn sorted<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    let mut items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    items.sort();
    items
}
