//! The manifests as a set, in which references, selectors and configs are looked up.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Value, json};

use super::fields::Fields;
use super::live_state::LiveState;
use super::notes::Notes;
use crate::cli::manifests::Manifest;

/// A manifest that has a converter.
pub struct Entry<'a> {
    /// Among all manifests.
    pub position: usize,
    pub manifest: &'a Manifest,
    /// The name of what manages it now.
    pub provider: &'static str,
    /// Those of the result.
    pub api_version: &'static str,
    pub becomes: &'static str,
    /// What the cloud calls the resource.
    pub noun: &'static str,
    /// What our kind adopts its resource by, or why that is in doubt.
    pub id: Result<Option<String>, String>,
    /// Whether our kind would find the resource without that.
    pub has_key: bool,
}

impl<'a> Entry<'a> {
    pub fn id(&self) -> Option<&str> {
        self.id.as_ref().ok()?.as_deref()
    }

    pub fn name(&self) -> &'a str {
        self.manifest.text("/metadata/name")
    }

    pub fn is_cluster_scoped(&self) -> bool {
        self.becomes == "ClusterProviderConfig"
    }

    /// That of the result. "" is whichever the user applies it to.
    pub fn namespace(&self) -> &'a str {
        if self.is_cluster_scoped() { "" } else { self.manifest.text("/metadata/namespace") }
    }

    /// Whether it is of the groups that Crossplane 2 added, whose configs are apart from the older ones.
    pub fn is_modern(&self) -> bool {
        self.manifest.text("/apiVersion").contains(".m.crossplane.io/")
    }

    /// The uid of the composite that made it.
    pub fn controller(&self) -> Option<&'a str> {
        let owners = self.manifest.object["metadata"]["ownerReferences"].as_array()?;
        owners.iter().find(|owner| owner["controller"] == true)?["uid"].as_str()
    }

    fn facts(&self) -> HashSet<Fact> {
        let labels = self.manifest.object["metadata"]["labels"].as_object().into_iter().flatten();
        let addresses =
            ["/spec/forProvider/address", "/status/atProvider/address"].map(|it| self.manifest.text(it));
        let ids = addresses.into_iter().chain(self.id()).filter(|id| !id.is_empty());
        labels
            .map(|(name, value)| Fact::Label(name.clone(), value.clone()))
            .chain(ids.map(Fact::known_as))
            .chain(self.controller().map(|uid| Fact::Controller(Some(uid.to_owned()))))
            .chain(self.project().map(Fact::OfProject))
            .chain([Fact::Exists])
            .collect()
    }

    /// The id of the project that it names, or else that project's object.
    pub fn project(&self) -> Option<String> {
        let places = [
            "/spec/forProvider/projectId",
            "/status/atProvider/projectId",
            "/spec/forProvider/projectIdRef/name",
        ];
        places.into_iter().map(|it| self.manifest.text(it)).find(|it| !it.is_empty()).map(str::to_owned)
    }
}

/// What an entry can be looked up by, besides its name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Fact {
    Exists,
    Label(String, Value),
    /// No entry has it with `None`.
    Controller(Option<String>),
    KnownAs(String),
    OfProject(String),
}

impl Fact {
    /// By its id. A floating IP goes by its address too.
    pub fn known_as(id: &str) -> Self {
        Self::KnownAs(id.to_ascii_lowercase())
    }
}

pub struct Input<'a> {
    entries: Vec<Option<Entry<'a>>>,
    /// Positions, by what `key` gives.
    by_name: HashMap<String, usize>,
    /// Positions in rising order, by our kind, the namespace and a fact.
    by_fact: HashMap<(String, String, Fact), Vec<usize>>,
    /// By a config's position, those of the objects that use it.
    users: HashMap<usize, Vec<usize>>,
}

fn key(api_version: &str, kind: &str, namespace: &str, name: &str) -> String {
    format!("{api_version}/{kind}/{namespace}/{name}")
}

impl<'a> Input<'a> {
    /// By position, with `None` for a manifest that has no converter.
    pub fn new(entries: Vec<Option<Entry<'a>>>) -> Self {
        let named = |it: &Entry| (key(it.api_version, it.becomes, it.namespace(), it.name()), it.position);
        let by_name = entries.iter().flatten().map(named).collect();
        let mut by_fact = HashMap::<_, Vec<usize>>::new();
        for entry in entries.iter().flatten() {
            for fact in entry.facts() {
                let key = (entry.becomes.to_owned(), entry.namespace().to_owned(), fact);
                by_fact.entry(key).or_default().push(entry.position);
            }
        }
        let mut input = Self { entries, by_name, by_fact, users: HashMap::new() };

        let mut users = HashMap::<usize, Vec<usize>>::new();
        for user in input.entries.iter().flatten().filter(|it| !it.becomes.ends_with("ProviderConfig")) {
            if let Some(config) = input.config_of(user) {
                users.entry(config.position).or_default().push(user.position);
            }
        }
        input.users = users;
        input
    }

    pub fn at(&self, position: usize) -> Option<&Entry<'a>> {
        self.entries.get(position)?.as_ref()
    }

    /// What becomes the object of our `kind` that a reference from `user` leads to.
    pub fn named(&self, user: &Entry, kind: &str, name: &str) -> Option<&Entry<'a>> {
        let namespace = if kind == "ClusterProviderConfig" { "" } else { user.namespace() };
        self.at(*self.by_name.get(&key(user.api_version, kind, namespace, name))?)
    }

    /// Those that become objects of our `kind` in the namespace of `user`, and have all of `facts`.
    pub fn beside(
        &self,
        user: &Entry,
        kind: &str,
        facts: &[Fact],
    ) -> impl Iterator<Item = &Entry<'a>> + use<'_, 'a> {
        let having = |fact: &Fact| {
            let found = self.by_fact.get(&(kind.to_owned(), user.namespace().to_owned(), fact.clone()));
            found.map_or(&[][..], Vec::as_slice)
        };
        let mut lists = Vec::from_iter(facts.iter().chain([&Fact::Exists]).map(having));
        lists.sort_by_key(|list| list.len());
        let fewest = lists.remove(0).iter();
        fewest
            .filter(move |at| lists.iter().all(|list| list.binary_search(at).is_ok()))
            .filter_map(|at| self.at(*at))
    }

    pub fn config_of(&self, user: &Entry) -> Option<&Entry<'a>> {
        let given = |field: &str, default: &'static str| {
            let text = user.manifest.text(&format!("/spec/providerConfigRef/{field}"));
            if text.is_empty() { default.to_owned() } else { text.to_owned() }
        };
        let config = self.named(user, &given("kind", "ClusterProviderConfig"), &given("name", "default"))?;
        (config.is_modern() == user.is_modern()).then_some(config)
    }

    /// Those that its objects name, with "" for none.
    pub fn regions_of(&self, config: &Entry) -> Vec<&'a str> {
        self.among_users(config, |user| user.manifest.text("/spec/forProvider/region"))
    }

    /// Those of its objects, with "" for whichever the user applies them to.
    pub fn namespaces_of(&self, config: &Entry) -> Vec<&'a str> {
        self.among_users(config, Entry::namespace)
    }

    fn among_users(&self, config: &Entry, value: impl Fn(&Entry<'a>) -> &'a str) -> Vec<&'a str> {
        let users = self.users.get(&config.position).into_iter().flatten().filter_map(|user| self.at(*user));
        BTreeSet::from_iter(users.map(value)).into_iter().collect()
    }
}

/// The object that is being converted, with all that its converter may consult.
pub struct Source<'a> {
    pub entry: &'a Entry<'a>,
    pub input: &'a Input<'a>,
    pub live: LiveState<'a>,
    pub notes: &'a Notes,
}

impl<'a> Source<'a> {
    pub fn new(entry: &'a Entry<'a>, input: &'a Input<'a>, notes: &'a Notes) -> Self {
        Self { entry, input, live: LiveState::new(&entry.manifest.object), notes }
    }

    pub fn object(&self) -> &'a Value {
        &self.entry.manifest.object
    }

    pub fn text(&self, pointer: &str) -> &'a str {
        self.entry.manifest.text(pointer)
    }

    /// There is one if settle will adopt the resource, and none if it will create it.
    pub fn id(&self) -> Option<&'a str> {
        self.entry.id()
    }

    pub fn noun(&self) -> &'static str {
        self.entry.noun
    }

    /// The top level of the object, less what needs no converting.
    pub fn open(&self, object: Value) -> Fields<'a> {
        let mut root = Fields::new(String::new(), object, self.notes);
        for key in ["apiVersion", "kind", "status"] {
            root.take(key);
        }
        root
    }

    pub fn build(&self, kind: &str, metadata: Value, spec: Value) -> Value {
        json!({"apiVersion": self.entry.api_version, "kind": kind, "metadata": metadata, "spec": spec})
    }

    /// For a further object that this one brings along.
    pub fn metadata_for(&self, name: &str) -> Value {
        match self.entry.namespace() {
            "" => json!({"name": name}),
            namespace => json!({"name": name, "namespace": namespace}),
        }
    }
}
