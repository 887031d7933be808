//! settle's kinds and objects, by the names that people, manifests and messages give them.

use super::cluster::Cluster;
use super::manifests::Manifest;
use crate::api::{ConfigKind, Key, KindId, VERSION, api_resource};
use crate::catalog;
use crate::operator::object_name;

/// As kubectl takes them: `instance`, `Instances` or `providerconfig.aws`. The category `settle` is all of them.
pub fn named(word: &str) -> Result<Vec<KindId>, String> {
    let lower = word.to_lowercase();
    let (name, start_of_group) = lower.split_once('.').unwrap_or((&lower, ""));
    let start_of_group =
        start_of_group.strip_prefix(VERSION).map_or(start_of_group, |it| it.trim_start_matches('.'));
    let mut kinds = catalog::kind_ids();
    kinds.retain(|&(group, kind)| {
        let is_named = name == kind.to_lowercase() || name == api_resource(group, kind).plural;
        lower == "settle" || (is_named && group.starts_with(start_of_group))
    });
    match kinds.is_empty() {
        true => Err(format!(
            "settle has no kind {word:?}; `kubectl api-resources --categories=settle` lists them"
        )),
        false => Ok(kinds),
    }
}

pub fn key((group, kind): KindId, namespace: &str, name: &str) -> Key {
    let namespace = (kind != ConfigKind::ClusterProviderConfig.name()).then(|| namespace.to_owned());
    Key { group, kind, namespace, name: name.to_owned() }
}

/// `instance/web`, as the commands take it.
pub fn short_name(key: &Key) -> String {
    match crate::fleet::is_config(key.kind_id()) {
        true => format!("{}.{}/{}", key.kind.to_lowercase(), crate::api::cloud_of(key.group), key.name),
        false => format!("{}/{}", key.kind.to_lowercase(), key.name),
    }
}

/// `None` for a manifest that is none of settle's.
pub fn kind_of(manifest: &Manifest, all: &[KindId]) -> Result<Option<KindId>, String> {
    let (group, version) = manifest.text("/apiVersion").split_once('/').unwrap_or_default();
    if group != "settle.dev" && !group.ends_with(".settle.dev") {
        return Ok(None);
    }
    let (origin, kind) = (&manifest.origin, manifest.text("/kind"));
    match all.iter().find(|it| **it == (group, kind)) {
        None => Err(format!("{origin}: kind: {group} has no {kind}; correct kind or apiVersion")),
        Some(_) if version != VERSION => Err(format!("{origin}: apiVersion: must be {group}/{VERSION}")),
        Some(kind) => Ok(Some(*kind)),
    }
}

/// Where `kubectl apply` would put it.
pub fn key_of(manifest: &Manifest, kind: KindId, cluster: &Cluster) -> Result<Key, String> {
    let checked = |field: &str, text| {
        object_name(text).map_err(|remedy| format!("{}: metadata.{field}: {remedy}", manifest.origin))
    };
    let namespace = match manifest.text("/metadata/namespace") {
        "" => cluster.namespace.clone(),
        own if cluster.is_namespace_given && own != cluster.namespace => {
            return Err(format!(
                "{}: metadata.namespace: is {own}, but -n names another; leave -n out",
                manifest.origin
            ));
        }
        own => checked("namespace", own)?,
    };
    Ok(key(kind, &namespace, &checked("name", manifest.text("/metadata/name"))?))
}

/// The other objects that a message about `subject` names, as `Network shop/front`.
pub fn mentioned(message: &str, subject: &Key) -> Vec<Key> {
    let all = catalog::kind_ids();
    let words =
        Vec::from_iter(message.split(' ').map(|word| word.trim_matches(['(', ')', ',', ';', ':', '.'])));
    let as_key = |pair: &[&str]| {
        let namesakes = || all.iter().copied().chain([("", "Secret")]).filter(|(_, kind)| *kind == pair[0]);
        let kind = namesakes().find(|(group, _)| *group == subject.group).or_else(|| namesakes().next())?;
        let (namespace, name) = pair[1].split_once('/').unwrap_or(("", pair[1]));
        let key = key(kind, namespace, &object_name(name).ok()?);
        key.namespace.as_deref().is_none_or(|it| object_name(it).is_ok()).then_some(key)
    };
    let mut keys = Vec::new();
    for key in words.windows(2).filter_map(as_key) {
        if key != *subject && !keys.contains(&key) {
            keys.push(key);
        }
    }
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_goes_by_any_of_kubectls_spellings() {
        for word in ["instance", "Instances", "instance.openstack", "instances.v1alpha1.openstack.settle.dev"]
        {
            assert_eq!(named(word).unwrap(), [("openstack.settle.dev", "Instance")]);
        }
        assert_eq!(named("providerconfig").unwrap().len(), 4);
        assert!(named("instance.aws").is_err() && named("").is_err());
    }

    #[test]
    fn a_message_gives_up_the_objects_that_it_names() {
        let subject = key(("ionos.settle.dev", "Lan"), "shop", "back");
        let message = "Lan shop/back is needed by NodePool shop/a.b, ProviderConfig shop/default (Secret shop/key), \
                       a Lan in another namespace and NodePool shop/a.b. Add a Subnet to it, not Port ../x";
        let found = Vec::from_iter(mentioned(message, &subject).iter().map(Key::address));
        assert_eq!(
            found,
            ["nodepool.ionos.settle.dev/a.b", "providerconfig.ionos.settle.dev/default", "secret./key"]
        );
    }
}
