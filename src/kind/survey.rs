//! What a cloud tells of the resources that exist, so that they can be imported.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{ClusterView, Entries, Kind, OWNER_KEY, SecretData, mark_in};
use crate::api::{Key, KindId, Spec, parse};
use crate::gate::patiently;
use crate::guard::{Mark, Problem};

const LINK: &str = "$link";

pub struct Survey<'a> {
    /// Stands for the namespace that is imported into.
    pub asker: &'a Key,
    pub cluster_view: &'a dyn ClusterView,
    /// Empty for all.
    pub kinds: &'a [KindId],
    /// Empty for all that the credentials can list.
    pub projects: &'a [String],
    /// Is told what is being read.
    pub progress: &'a (dyn Fn(&str) + Sync),
    pub findings: Findings,
}

#[derive(Default)]
pub struct Findings {
    pub resources: Vec<Existing>,
    /// What could not be read, so that `resources` lacks something.
    pub failures: Vec<Problem>,
    /// What is left out on purpose.
    pub remarks: Vec<String>,
    /// The only kinds that the credentials can have, where that is not all.
    pub in_reach: Option<Vec<KindId>>,
    /// By what was read. `None` if that failed.
    shared: HashMap<String, Option<Arc<dyn Any + Send + Sync>>>,
}

pub struct Existing {
    pub kind: KindId,
    pub id: String,
    pub handle: String,
    /// What its object is named after.
    pub label: String,
    pub mark: Option<Mark>,
    /// The kind and the handle of what it is part of. Whoever owns that owns this.
    pub whole: Option<(&'static str, String)>,
    /// `forProvider`, with a [`link`] for each other resource.
    pub spec: Value,
}

impl Survey<'_> {
    pub fn wants(&self, any_of: &[KindId]) -> bool {
        let wanted = if self.kinds.is_empty() { self.findings.in_reach.as_deref() } else { Some(self.kinds) };
        wanted.is_none_or(|wanted| any_of.iter().any(|kind| wanted.contains(kind)))
    }

    /// What `listing` finds. A failure is noted, and whatever could come out wrong without it has to be left out.
    pub async fn read<T, F: Future<Output = Result<T, Problem>>>(
        &mut self,
        what: &str,
        listing: impl Fn() -> F,
    ) -> Option<T> {
        (self.progress)(what);
        let note = |problem: Problem| {
            self.findings.failures.push(problem.within(format_args!("cannot read {what}")))
        };
        patiently(listing, |outcome| outcome.as_ref().err()).await.map_err(note).ok()
    }

    /// The same for what several kinds need. It is read once.
    pub async fn shared<T: Send + Sync + 'static, F: Future<Output = Result<T, Problem>>>(
        &mut self,
        what: &str,
        listing: impl Fn() -> F,
    ) -> Option<Arc<T>> {
        if !self.findings.shared.contains_key(what) {
            let read = self.read(what, listing).await;
            self.findings.shared.insert(what.to_owned(), read.map(|it| Arc::new(it) as _));
        }
        self.findings.shared.get(what)?.clone()?.downcast().ok()
    }

    /// For a listing whose failure can only make for fewer manifests.
    pub async fn list<T, F: Future<Output = Result<Vec<T>, Problem>>>(
        &mut self,
        what: &str,
        listing: impl Fn() -> F,
    ) -> Vec<T> {
        self.read(what, listing).await.unwrap_or_default()
    }

    /// Null, `""`, `[]` and `{}` are left out of `spec`, but for a blank `name`.
    pub fn add<K: Kind>(&mut self, id: &str, label: &str, spec: Value) -> &mut Existing {
        self.add_of_kind(K::ID, id, label, spec)
    }

    pub fn add_of_kind(&mut self, kind: KindId, id: &str, label: &str, spec: Value) -> &mut Existing {
        let is_nameless = spec.get("name").is_some_and(|name| name.as_str().is_none_or(str::is_empty));
        let mut spec = without_blanks(spec).unwrap_or_else(|| json!({}));
        if is_nameless {
            spec["name"] = "".into();
        }
        let (id, label) = (id.to_owned(), label.to_owned());
        let resource = Existing { kind, handle: id.clone(), id, label, mark: None, whole: None, spec };
        self.findings.resources.push_mut(resource)
    }

    pub fn remark(&mut self, text: String) {
        self.findings.remarks.push(text);
    }

    /// The name and the spec of the object that stands for a resource already.
    pub fn object_of(&self, kind: KindId, handle: &str) -> Option<(String, Spec<Value>)> {
        let object = self.cluster_view.owner_for(self.asker, kind, handle)?;
        Some((kube::ResourceExt::name_any(&*object), parse(&object.spec).ok()?))
    }

    /// Its connection Secret.
    pub async fn connection_of<K: Kind>(&self, handle: &str) -> Option<Arc<SecretData>> {
        let (object, spec) = self.object_of(K::ID, handle)?;
        let named = spec.write_connection_secret_to_ref.map(|it| it.name);
        let name = named.or_else(|| K::INFO.default_connection_secret(&object))?;
        self.cluster_view.secret_for(self.asker, &Key::secret(self.asker.namespace(), &name)).await.ok()
    }
}

impl Existing {
    pub fn marked(&mut self, mark: Option<&Mark>) -> &mut Self {
        self.mark = mark.cloned();
        self
    }

    pub fn marked_in(&mut self, entries: &Entries) -> &mut Self {
        self.marked(mark_in(entries).as_ref())
    }

    /// For an id that is unique only within `parent`.
    pub fn within(&mut self, parent: &str) -> &mut Self {
        self.handle = format!("{parent}/{}", self.id);
        self
    }

    pub fn part_of<K: Kind>(&mut self, handle: &str) -> &mut Self {
        self.whole = Some((K::INFO.kind, handle.to_owned()));
        self
    }
}

/// A value that names a resource. It becomes a reference in the field's twin if that has an object, and else `plain`.
pub fn link_to(kind: &str, handle: &str, plain: &str) -> Value {
    if plain.is_empty() { Value::Null } else { json!({LINK: [kind, handle, plain]}) }
}

/// The same for a kind whose id is its handle.
pub fn link<K: Kind>(id: &str) -> Value {
    link_to(K::INFO.kind, id, id)
}

/// The kind, the handle and the plain value.
pub fn as_link(value: &Value) -> Option<[&str; 3]> {
    let parts = value.get(LINK)?.as_array()?;
    Some([parts.first()?.as_str()?, parts.get(1)?.as_str()?, parts.get(2)?.as_str()?])
}

/// A list that is kept even if it is empty, since that means "none".
pub fn exactly(items: impl IntoIterator<Item = Value>) -> Value {
    items.into_iter().chain([Value::Null]).collect()
}

/// A switch is worth a line only where it is not as usual.
pub fn unless(usual: bool, value: &Value) -> Option<bool> {
    value.as_bool().filter(|value| *value != usual)
}

/// A description that leaves room for the mark. A longer one is left as it is.
pub fn if_room_for_a_mark(description: &str) -> Option<&str> {
    Some(description).filter(|text| text.chars().count() <= 200)
}

/// Tags or metadata, less the mark and whatever the cloud keeps there for itself.
pub fn users_own(entries: &Entries, is_the_clouds: impl Fn(&str) -> bool) -> Entries {
    let mut entries = entries.clone();
    entries.retain(|key, _| key != OWNER_KEY && !is_the_clouds(key));
    entries
}

/// The members of `from` with these names.
pub fn members(from: &Value, names: &[&str]) -> Value {
    names.iter().map(|name| (*name, from[name].clone())).collect()
}

/// Empty for anything but text.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty for anything but a list.
pub fn items(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}

fn without_blanks(value: Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::String(text) if text.is_empty() => None,
        Value::Array(items) if items.is_empty() => None,
        Value::Array(items) => Some(items.into_iter().filter_map(without_blanks).collect()),
        Value::Object(members) => {
            let kept = members.into_iter().filter_map(|(name, member)| Some((name, without_blanks(member)?)));
            Some(serde_json::Map::from_iter(kept)).filter(|kept| !kept.is_empty()).map(Value::Object)
        }
        other => Some(other),
    }
}
