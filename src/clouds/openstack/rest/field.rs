//! A row of a kind's table: one field of the spec, its name in the service's words, and what changing it takes.

use super::matching::Matching;
use super::*;
use crate::clouds::openstack::service::{Needs, id_in_url};

#[derive(Clone, Copy)]
pub struct Field {
    /// As in the spec, with a dot for a nested one. Stamps are stored under it.
    pub name: &'static str,
    pub mending: Mending,
    member: Option<&'static str>,
    pub(super) shape: Shape,
    spelling: Option<fn(&str) -> String>,
    default: fn(&Value) -> Option<Value>,
    pub(super) matching: Matching,
    pub(super) along_with: &'static [&'static str],
    pub(super) is_required: bool,
    pub(super) is_imported: bool,
    pub(super) is_after_create: bool,
    pub(super) usual: Option<&'static str>,
    pub(super) if_dropped: Option<&'static str>,
    pub(super) needs: Option<Needs>,
}

/// What it takes to give a resource another value.
#[derive(Clone, Copy)]
pub enum Mending {
    /// A call of its own, so that a field which is refused holds up no other.
    Update(Impact),
    /// The same, for what a create must not carry.
    UpdateAfterCreate(Impact),
    /// One call for all such fields, which takes their values from the spec, and stores none.
    UpdateTogether,
    /// What the function makes of the wanted value, as a rule a step of the kind's own.
    By(fn(&Value, &Observed) -> Fix),
    /// Each entry is a field of its own, and settle removes only those that it applied.
    Entries(&'static SharedList),
    /// The same for each key. The service shows the given keys there, and keeps them elsewhere.
    Metadata(&'static [&'static str]),
    /// The same for keys that are set at this path below the resource, and removed one by one.
    ExtraSpecs(&'static str),
    /// Exactly these ids, in a list that has calls of its own.
    Membership(&'static Membership),
    Replace,
    /// It cannot be read back, so only an edit counts.
    ReplaceIfEdited,
    /// It names the place that the resource is searched in. Changing it is a replacement.
    Parent,
    /// A create sends it, and nothing compares it.
    CreateOnly,
}

pub const IN_PLACE: Mending = Mending::Update(Impact::InPlace);
pub const DISRUPTIVE: Mending = Mending::Update(Impact::Disruptive);

/// It defaults to the object's name.
pub const NAME: Field = Field { shape: Shape::Name, ..Field::new("name", IN_PLACE) };
/// For a service that trims it.
pub const TRIMMED_NAME: Field = NAME.spelled(|name| name.trim().to_owned());
pub const DESCRIPTION: Field = Field::new("description", IN_PLACE).spelled(|text| text.trim().to_owned());

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Plain,
    Name,
    NullIfTrue,
    Link(&'static Collection, By),
    Links(&'static Collection, By),
    Items(&'static [Field]),
    Group(&'static [Field]),
}

impl Field {
    /// The service calls it the same, in snake case. Where the spec leaves it out, it is unmanaged (G10).
    pub const fn new(name: &'static str, mending: Mending) -> Self {
        Self {
            name,
            mending,
            member: None,
            shape: Shape::Plain,
            spelling: None,
            default: |_| None,
            matching: Matching::USUAL,
            along_with: &[],
            is_required: false,
            is_imported: true,
            is_after_create: false,
            usual: None,
            if_dropped: None,
            needs: None,
        }
    }

    /// One of the [`items`](Self::items) or the [`group`](Self::group) of another field.
    pub const fn part(name: &'static str) -> Self {
        Self::new(name, Mending::CreateOnly)
    }

    /// What the service calls it.
    pub const fn called(self, member: &'static str) -> Self {
        Self { member: Some(member), ..self }
    }

    pub const fn mended(self, mending: Mending) -> Self {
        Self { mending, ..self }
    }

    /// How the service stores the text, or each text of the list. Two that come out the same count once.
    pub const fn spelled(self, spelling: fn(&str) -> String) -> Self {
        Self { spelling: Some(spelling), ..self }
    }

    /// Where the spec leaves it out, this may work it out from the rest of the spec.
    pub const fn or(self, default: fn(&Value) -> Option<Value>) -> Self {
        Self { default, ..self }
    }

    /// A switch that sets the member to null.
    pub const fn null_if_true(self) -> Self {
        Self { shape: Shape::NullIfTrue, ..self }
    }

    /// It names another resource, and its twin `…Ref` that resource's object.
    pub const fn link(mut self, to: &'static Collection, by: By) -> Self {
        self.matching.has_urls = matches!(by, By::Url);
        Self { shape: Shape::Link(to, by), ..self }
    }

    /// A link that has to be set, to what the resource lives in.
    pub const fn lives_in(self, to: &'static Collection, by: By) -> Self {
        Self { is_required: true, ..self.link(to, by) }
    }

    /// A list of links, together with its twin `…Refs`.
    pub const fn links(self, to: &'static Collection, by: By) -> Self {
        Self { shape: Shape::Links(to, by), ..self.link(to, by) }
    }

    /// A list of objects that have these fields.
    pub const fn items(self, parts: &'static [Field]) -> Self {
        Self { shape: Shape::Items(parts), ..self }
    }

    /// These fields of the spec are one object to the service.
    pub const fn group(self, parts: &'static [Field]) -> Self {
        Self { shape: Shape::Group(parts), ..self }
    }

    /// Its order counts.
    pub const fn ordered(mut self) -> Self {
        self.matching.is_ordered = true;
        self
    }

    /// It is a map that has just these keys.
    pub const fn exact(mut self) -> Self {
        self.matching.is_exact = true;
        self
    }

    /// It holds IP addresses or blocks, which match however they are written.
    pub const fn addresses(mut self) -> Self {
        self.matching.has_addresses = true;
        self
    }

    /// The service adds such items to the list by itself.
    pub const fn besides(mut self, is_the_clouds: fn(&Value) -> bool) -> Self {
        self.matching.is_the_clouds = is_the_clouds;
        self
    }

    /// When it changes, the service checks it against these, so they go in the same call.
    pub const fn along_with(self, along_with: &'static [&'static str]) -> Self {
        Self { along_with, ..self }
    }

    /// An import leaves it out while it has this value.
    pub const fn usually(self, usual: &'static str) -> Self {
        Self { usual: Some(usual), ..self }
    }

    /// Some clouds take it, and keep nothing. `why` says which, and what to do.
    pub const fn if_dropped(self, why: &'static str) -> Self {
        Self { if_dropped: Some(why), ..self }
    }

    /// The service has it from this minor version on.
    pub const fn since(self, minor: u16) -> Self {
        Self { needs: Some(Needs::Version(minor)), ..self }
    }

    /// Neutron has it only with this extension.
    pub const fn of_extension(self, alias: &'static str) -> Self {
        Self { needs: Some(Needs::Extension(alias)), ..self }
    }

    /// A create cannot carry it.
    pub const fn after_create(self) -> Self {
        Self { is_after_create: true, ..self }
    }

    pub const fn not_imported(self) -> Self {
        Self { is_imported: false, ..self }
    }

    pub(super) fn member(&self) -> String {
        self.member.map_or_else(|| snake_case(self.name), str::to_owned)
    }

    /// Its value in the service's words. This makes no call, so a link has to be an id or a reference by now.
    pub(super) fn value(&self, spec: &Value, resolver: &mut Resolver<'_>) -> Result<Option<Value>> {
        let given = self.name.split('.').fold(spec, |it, name| &it[name]);
        let twin = |suffix: &str| &spec[format!("{}{suffix}", self.name)];
        let value = match self.shape {
            Shape::Name if given.is_null() => Some(self.spell(&resolver.name(&None).into())),
            Shape::Plain | Shape::Name => (!given.is_null()).then(|| self.spell(given)),
            Shape::NullIfTrue => (*given == true).then_some(Value::Null),
            Shape::Link(to, By::Url) => urls(to, [given], [twin("Ref")], resolver)?.pop().map(Value::from),
            Shape::Link(to, _) => ids(to, [given], [twin("Ref")], resolver)?.pop().map(Value::from),
            Shape::Links(..) if given.is_null() && twin("Refs").is_null() => None,
            Shape::Links(to, By::Url) => Some(urls(to, items(given), items(twin("Refs")), resolver)?.into()),
            Shape::Links(to, _) => Some(ids(to, items(given), items(twin("Refs")), resolver)?.into()),
            Shape::Items(_) if given.is_null() => None,
            Shape::Items(parts) => {
                Some(items(given).map(|item| members(parts, item, resolver)).collect::<Result<_, _>>()?)
            }
            Shape::Group(parts) => {
                Some(members(parts, spec, resolver)?).filter(|it| !it.is_empty()).map(Value::from)
            }
        };
        if value.is_none() && self.is_required {
            return Err(invalid_spec(format!("set {0} or {0}Ref", self.name)));
        }
        Ok(value.or_else(|| (self.default)(spec)))
    }

    fn spell(&self, given: &Value) -> Value {
        match (given, self.spelling) {
            (Value::String(text), Some(spelling)) => spelling(text).into(),
            (Value::Array(list), Some(spelling)) => {
                let mut known = std::collections::HashSet::new();
                list.iter().map(|it| spelling(text(it))).filter(|it| known.insert(it.clone())).collect()
            }
            _ => given.clone(),
        }
    }

    /// Each text in `spec` by which this field names another resource.
    pub(super) fn link_texts(&self, spec: &Value, at: &str) -> Vec<LinkText> {
        let (given, here) = (&spec[self.name], format!("{at}/{}", self.name));
        let listed = items(given).enumerate().map(|(index, item)| (item, format!("{here}/{index}")));
        let link = |to, by, pointer| LinkText { field: self.name, to, by, pointer };
        match self.shape {
            Shape::Link(to, by) if given.is_string() => vec![link(to, by, here.clone())],
            Shape::Links(to, by) => {
                listed.filter(|(item, _)| **item != "").map(|(_, at)| link(to, by, at)).collect()
            }
            Shape::Items(parts) => {
                let inner =
                    listed.flat_map(|(item, at)| parts.iter().flat_map(move |it| it.link_texts(item, &at)));
                inner.map(|it| LinkText { field: self.name, ..it }).collect()
            }
            Shape::Group(parts) => parts.iter().flat_map(|part| part.link_texts(spec, at)).collect(),
            _ => Vec::new(),
        }
    }
}

pub fn snake_case(name: &str) -> String {
    let words = name.chars().flat_map(|it| it.is_ascii_uppercase().then_some('_').into_iter().chain([it]));
    String::from_iter(words).to_ascii_lowercase()
}

pub(super) struct LinkText {
    /// For messages.
    pub field: &'static str,
    pub to: &'static Collection,
    pub by: By,
    /// Where it is in the spec.
    pub pointer: String,
}

/// `spec` in the service's words.
pub(super) fn members(fields: &[Field], spec: &Value, resolver: &mut Resolver<'_>) -> Result<Members> {
    let mut members = Members::new();
    for field in fields {
        members.extend(field.value(spec, resolver)?.map(|value| (field.member(), value)));
    }
    Ok(members)
}

/// Sorted. Each is noted as needed, which orders a teardown.
fn ids<'a>(
    to: &Collection,
    plain: impl IntoIterator<Item = &'a Value>,
    references: impl IntoIterator<Item = &'a Value>,
    resolver: &mut Resolver<'_>,
) -> Result<Vec<String>> {
    let mut ids =
        Vec::from_iter(plain.into_iter().map(|id| text(id).to_lowercase()).filter(|id| !id.is_empty()));
    for id in &ids {
        resolver.need(to.id(), id)?;
    }
    for reference in references.into_iter().filter_map(|it| ObjectRef::deserialize(it).ok()) {
        ids.push(resolver.id_behind(to.id(), &reference)?);
    }
    ids.sort();
    ids.dedup();
    Ok(ids)
}

/// The same for a kind that others know by the `url` in its status.
fn urls<'a>(
    to: &Collection,
    plain: impl IntoIterator<Item = &'a Value>,
    references: impl IntoIterator<Item = &'a Value>,
    resolver: &mut Resolver<'_>,
) -> Result<Vec<String>> {
    let mut urls =
        Vec::from_iter(plain.into_iter().map(|url| text(url).to_owned()).filter(|url| !url.is_empty()));
    for url in &urls {
        resolver.need(to.id(), id_in_url(url))?;
    }
    for reference in references.into_iter().filter_map(|it| ObjectRef::deserialize(it).ok()) {
        let Referent { key, id, at_provider, .. } = resolver.behind(to.id(), &reference)?;
        let url = at_provider.get("url").map(text).filter(|url| id_in_url(url) == id);
        urls.push(url.ok_or_else(|| resolver.waiting_for(&key))?.to_owned());
    }
    urls.sort_by(|a, b| id_in_url(a).cmp(id_in_url(b)));
    urls.dedup_by(|a, b| id_in_url(a) == id_in_url(b));
    Ok(urls)
}
