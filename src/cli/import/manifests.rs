//! From a survey's findings to manifests: which get one, and how they refer to each other.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::strays::Strays;
use crate::api::{ConfigRef, KindId, Object, annotation, api_resource};
use crate::cli::cluster::Cluster;
use crate::cli::kinds;
use crate::fleet::{Fleet, is_same_account};
use crate::guard::Account;
use crate::guard::words::name_some;
use crate::kind::survey::{Existing, as_link};

/// Where the manifests are to go.
pub struct Target<'a> {
    pub fleet: &'a Fleet,
    pub strays: &'a Strays<'a>,
    pub account: &'a Account,
    pub cluster: &'a Cluster,
    pub config_ref: &'a ConfigRef,
}

pub struct Outcome<'r> {
    pub manifests: Vec<Value>,
    /// Those that are wanted, and have a manifest or an object.
    pub taken: Vec<&'r Existing>,
    /// What is left out.
    pub remarks: Vec<String>,
}

/// Objects' names, by kind and handle.
type Names<'a> = HashMap<(&'a str, &'a str), String>;

impl Target<'_> {
    /// `is_wanted` is in the order of `resources`.
    pub fn manifests<'r>(&self, resources: &'r [Existing], is_wanted: &[bool]) -> Outcome<'r> {
        let (mut names, mut foreign) = (Names::new(), HashSet::new());
        let (mut free, mut claimed, mut marked) = (Vec::new(), Vec::new(), Vec::new());
        let adopters = self.adopters();
        for (resource, is_wanted) in resources.iter().zip(is_wanted) {
            let identity = (resource.kind.1, &*resource.handle);
            let mut objects = self.objects_of(resource);
            let adopter = adopters.get(&(resource.kind, resource.id.clone()));
            objects.extend(adopter.map(|name| (self.cluster.namespace.clone(), name.clone())));
            let is_stray = self.strays.has(resource);
            let is_anothers = resource.mark.is_some() && !is_stray;
            let is_part_of_foreign = !is_stray
                && resource.whole.as_ref().is_some_and(|(kind, it)| foreign.contains(&(*kind, &**it)));
            if let Some((_, name)) =
                objects.iter().find(|(namespace, _)| *namespace == self.cluster.namespace)
            {
                names.insert(identity, name.clone());
            } else if !objects.is_empty() || is_anothers || is_part_of_foreign {
                foreign.insert(identity);
            }
            if !is_wanted {
                continue;
            } else if !objects.is_empty() {
                claimed.push(resource);
            } else if is_anothers {
                marked.push(resource);
            } else if !is_part_of_foreign {
                free.push(resource);
            }
        }
        let is_taken = |it: &Existing, name: &str| {
            self.fleet.cache.get(&kinds::key(it.kind, &self.cluster.namespace, name)).is_some()
        };
        let chosen = self.strays.name_all(&free, is_taken);
        let strays = Vec::from_iter(free.iter().copied().filter(|it| self.strays.has(it)).map(describe));
        let of_others = marked.iter().filter_map(|it| self.strays.other_holder(it)).map(str::to_owned);
        let of_others = Vec::from_iter(BTreeSet::from_iter(of_others));
        let marked = Vec::from_iter(marked.into_iter().map(describe));
        names.extend(free.iter().map(|it| (it.kind.1, &*it.handle)).zip(chosen.iter().cloned()));

        // The cloud's own order may change from one run to the next. Parents come first in any case.
        let first_of =
            HashMap::<_, _>::from_iter(resources.iter().enumerate().rev().map(|(at, it)| (it.kind, at)));
        let mut named = Vec::from_iter(free.into_iter().zip(chosen));
        named.sort_by_cached_key(|(resource, name)| (first_of[&resource.kind], name.clone()));
        let remark =
            |what: &str, all: &[String]| (!all.is_empty()).then(|| format!("{what}: {}", name_some(all)));
        let remarks = [
            (!claimed.is_empty())
                .then(|| format!("left out, since they have objects already: {}", claimed.len())),
            remark("left out, since another object's owner mark is on them", &marked),
            remark(
                "some of those marks are another cluster's. If it is gone, give its holder to --take-over-from",
                &of_others,
            ),
            remark("these are strays, whose objects have gone, and are printed", &strays),
        ];
        let manifests = named.iter().map(|(resource, name)| self.manifest(resource, name, &names));
        Outcome {
            manifests: manifests.collect(),
            taken: named.iter().map(|(resource, _)| *resource).chain(claimed).collect(),
            remarks: remarks.into_iter().flatten().collect(),
        }
    }

    /// By kind and id, the objects here that are to adopt a resource, and that the operator has yet to see.
    fn adopters(&self) -> HashMap<(KindId, String), String> {
        let is_unseen = |it: &Object| it.handle.is_none() && it.summary.generation != it.generation();
        let unseen = self.fleet.cache.managed_in(&self.cluster.namespace, is_unseen).into_iter();
        unseen
            .filter(|(_, it)| it.config_ref == *self.config_ref)
            .filter_map(|(key, it)| {
                Some(((key.kind_id(), it.annotation(annotation::EXTERNAL_NAME)?.to_owned()), key.name))
            })
            .collect()
    }

    /// The namespace and name of each object that stands for it.
    fn objects_of(&self, resource: &Existing) -> Vec<(String, String)> {
        let asker = (&*self.cluster.namespace, self.account);
        let objects = self.fleet.cache.standing_for(resource.kind, &resource.handle);
        let objects = objects.filter(|(key, object)| {
            object.record().binding.is_some_and(|it| is_same_account((key.namespace(), &it.account()), asker))
        });
        objects.map(|(key, _)| (key.namespace().to_owned(), key.name)).collect()
    }

    fn manifest(&self, resource: &Existing, name: &str, names: &Names) -> Value {
        let mut metadata = json!({"name": name});
        if self.cluster.is_namespace_given {
            metadata["namespace"] = json!(self.cluster.namespace);
        }
        metadata["annotations"] = json!({annotation::EXTERNAL_NAME: resource.id});
        if let Some(mark) = resource.mark.as_ref().filter(|_| !self.strays.is_marked_for(resource, name)) {
            metadata["annotations"][annotation::TAKE_OVER] = mark.to_string().into();
        }
        let mut spec = json!({"managementPolicies": ["Observe"], "deletionPolicy": "Orphan"});
        if *self.config_ref != ConfigRef::default() {
            spec["providerConfigRef"] = json!(self.config_ref);
        }
        let mut for_provider = linked(&resource.spec, names);
        // It would otherwise be given its object's name.
        if for_provider["name"] == "" {
            for_provider.as_object_mut().map(|fields| fields.shift_remove("name"));
            spec["ignoreDrift"] = json!(["name"]);
        }
        spec["forProvider"] = for_provider;
        let api_version = &api_resource(resource.kind.0, resource.kind.1).api_version;
        json!({"apiVersion": api_version, "kind": resource.kind.1, "metadata": metadata, "spec": spec})
    }
}

fn describe(resource: &Existing) -> String {
    format!("{} {}", resource.kind.1, resource.id)
}

fn linked(value: &Value, names: &Names) -> Value {
    let members = match value {
        Value::Object(members) => members,
        Value::Array(items) => return items.iter().map(|item| linked(item, names)).collect(),
        other => return other.clone(),
    };
    let mut fields = Map::new();
    let resolve = |field: &str, twin: &str, [kind, handle, plain]: [&str; 3]| match names.get(&(kind, handle))
    {
        Some(name) => (format!("{field}{twin}"), json!({"name": name})),
        None => (field.to_owned(), json!(plain)),
    };
    for (field, member) in members {
        let links = Vec::from_iter(member.as_array().into_iter().flatten().filter_map(as_link));
        if let Some(link) = as_link(member) {
            fields.extend([resolve(field, "Ref", link)]);
        } else if links.is_empty() {
            fields.insert(field.clone(), linked(member, names));
        }
        for (list, item) in links.into_iter().map(|link| resolve(field, "Refs", link)) {
            if let Value::Array(list) = fields.entry(list).or_insert(json!([])) {
                list.push(item);
            }
        }
    }
    fields.into()
}
