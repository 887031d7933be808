//! A collection of one of the services.

use serde::de::Error;

use super::*;
use crate::api::KindId;
use crate::clouds::openstack::reply::denies;
use crate::clouds::openstack::service::{Pages, Service};
use crate::gate::Reply;
use crate::kind::survey::link_to;

pub type Members = Map<String, Value>;

/// Other kinds refer to a kind by its collection, so that two can speak of each other.
#[derive(Clone, Copy)]
pub struct Collection {
    pub service: &'static Service,
    pub kind: &'static str,
    pub noun: &'static str,
    pub path: &'static str,
    /// The member of a body that holds one resource. With an s, it holds a list.
    pub one: &'static str,
    /// What holds a list, where that is irregular.
    pub many: Option<&'static str>,
    pub parent: Option<Parent>,
    /// The one of Neutron's that it comes with, unless every cloud has that.
    pub extension: Option<&'static str>,
    /// It lives in no project, so it takes any scope, and an import has it only on request.
    pub is_of_the_cloud: bool,
    /// A change to one, or to any of its parts, has to wait for the one before (G2).
    pub takes_one_change: bool,
    /// Its parts take no change while it is busy or has failed.
    pub locks_parts: bool,
    /// Fields that differ go in one call, since each call takes long, and half of an edit may not work.
    pub updates_at_once: bool,
    /// Its settings mean something only with its name, its type and its parent, so beside a change of those they are for
    /// the new resource alone.
    pub edits_await_replacement: bool,
    /// Whether one of Kubernetes's own controllers has made it, so that an import leaves it out.
    pub is_of_kubernetes: fn(&Observed) -> bool,
    /// One that has failed takes updates, and each has the service try again.
    pub is_repaired_by_update: bool,
    /// What follows the path for a listing that shows whole resources.
    pub listing: &'static [&'static str],
    /// The filters without which a listing leaves some out.
    pub to_list_all: &'static [(&'static str, &'static str)],
    /// In place of the service's.
    pub pages: Option<Pages>,
    /// In place of the service's usual one.
    pub microversion: Option<u16>,
    pub mark: MarkIn,
    /// The member that stands in for a description, and how many characters that has beside a mark.
    pub description: (&'static str, usize),
    /// Its id is the name that the user gave it, so a later resource may have the same.
    pub id_is_name: bool,
    /// In place of the service's, where users may choose ids.
    pub is_id: Option<fn(&str) -> bool>,
    /// The service refuses a namesake.
    pub names_are_unique: bool,
    /// Projects have namesakes as a matter of course, so a name means the project's own.
    pub names_are_local: bool,
    /// Brings the shapes that the service shows to one.
    pub reshape: fn(&mut Members),
    /// Undoes that for the body of a create, or of an update of a resource.
    pub unshape: fn(&mut Members, Option<&Observed>),
    /// A resource that lacks one of these members is unreadable, and not merely different.
    pub required: &'static [&'static str],
    /// A change is pending while this is busy, whatever values show already.
    pub health: fn(&Observed) -> Health,
    /// What a resource shows of an update, given whether it has the new values.
    pub grade_update: fn(bool, &Observed) -> Grade,
    /// What a resource that is still there shows of a delete.
    pub grade_deletion: fn(&Health) -> Grade,
    pub create: Windows,
    pub change: Windows,
    pub delete: Windows,
}

/// What a resource is a part of, for good.
#[derive(Clone, Copy)]
pub struct Parent {
    pub collection: &'static Collection,
    /// The attribute that has the parent's id.
    pub member: &'static str,
    /// The resource's URL is below the parent's, and there is no listing of all parents' at once.
    pub is_in_url: bool,
}

/// Where the owner mark rides.
#[derive(Clone, Copy, PartialEq)]
pub enum MarkIn {
    Description,
    /// The same, where only a create can set it.
    FinalDescription,
    Metadata,
    Tags,
    Nowhere,
}

/// How the tag begins that holds the mark.
const MARK_TAG: &str = "settle-owner=";

/// `tags`, with the one that holds `mark`.
pub fn marked_tags(tags: &Value, mark: Option<&Mark>) -> Value {
    items(tags).cloned().chain(mark.map(|mark| format!("{MARK_TAG}{mark}").into())).collect()
}

impl Collection {
    /// For a service that has done the work when it answers. The windows cover a call that was queued on its way.
    pub const fn new(
        service: &'static Service,
        (kind, noun): (&'static str, &'static str),
        (path, one): (&'static str, &'static str),
    ) -> Self {
        Self {
            service,
            kind,
            noun,
            path,
            one,
            many: None,
            parent: None,
            extension: None,
            is_of_the_cloud: false,
            takes_one_change: false,
            locks_parts: false,
            updates_at_once: false,
            edits_await_replacement: false,
            is_of_kubernetes: |_| false,
            is_repaired_by_update: false,
            listing: &[],
            to_list_all: &[],
            pages: None,
            microversion: None,
            mark: MarkIn::Description,
            description: ("description", 200),
            id_is_name: false,
            is_id: None,
            names_are_unique: false,
            names_are_local: false,
            reshape: |_| {},
            unshape: |_, _| {},
            required: &[],
            health: |_| Health::Usable,
            grade_update: |is_shown, observed| grade_by(is_shown, &observed.health()),
            grade_deletion: |health| grade_by(false, health),
            create: Windows::seconds(30, 5 * 60),
            change: Windows::seconds(10, 5 * 60),
            delete: Windows::seconds(10, 5 * 60),
        }
    }

    /// `data` is what is lost along with a resource.
    pub const fn info(&self, description: &'static str, data: Option<&'static str>) -> Info {
        let info = Info::new(self.kind, description, Traits { noun: self.noun, data, create: self.create });
        Info {
            service: self.service.types[0],
            can_be_stray: !matches!(self.mark, MarkIn::Nowhere),
            takes_parts_once_failed: self.locks_parts,
            ..info
        }
    }

    pub fn id(&self) -> KindId {
        (OpenStack::GROUP, self.kind)
    }

    pub fn blocker(&self, id: &str, description: String) -> Blocker {
        Blocker::of_kind(self.kind, id, description)
    }

    /// For an import.
    pub fn link(&self, id: &str) -> Value {
        link_to(self.kind, id, id)
    }

    pub const fn parent_in_url(&self) -> Option<Parent> {
        match self.parent {
            Some(parent) if parent.is_in_url => Some(parent),
            _ => None,
        }
    }

    pub fn call(&self, method: Method, rest: &[&str]) -> Request {
        self.call_below("", method, rest)
    }

    /// `parent` is an id, which counts only where it is in the URL.
    pub fn call_below(&self, parent: &str, method: Method, rest: &[&str]) -> Request {
        let above =
            self.parent_in_url().into_iter().flat_map(|it| it.collection.path.split('/').chain([parent]));
        let path = Vec::from_iter(above.chain(self.path.split('/')).chain(rest.iter().copied()));
        let mut request = self.service.call(method, &path);
        request.microversion = self.microversion.unwrap_or(request.microversion);
        request.pages = self.pages.unwrap_or(request.pages);
        if self.is_of_the_cloud { request.in_any_scope() } else { request }
    }

    /// Whether the cloud has its service, and its extension.
    pub async fn is_offered(&self, cloud: &OpenStack) -> Result<bool> {
        let Some(alias) = self.extension else { return cloud.offers(self.service).await };
        Ok(cloud.offers(self.service).await? && Box::pin(cloud.extensions()).await?.contains(alias))
    }

    /// Without it every call gets a 404, which would pass for an outage.
    async fn require_extension(&self, cloud: &OpenStack) -> Result<()> {
        match self.extension {
            Some(alias) if !Box::pin(cloud.extensions()).await?.contains(alias) => not_possible(format!(
                "this cloud has no {}: its Neutron lacks the extension {alias}. Ask the cloud's operator",
                import::in_the_plural(self.noun)
            )),
            _ => Ok(()),
        }
    }

    pub fn many(&self) -> String {
        self.many.map_or_else(|| format!("{}s", self.one), str::to_owned)
    }

    pub fn wrap(&self, members: Members) -> Value {
        if self.service.wraps { json!({self.one: members}) } else { members.into() }
    }

    pub fn post(&self, mut members: Members, mark: &Mark) -> Request {
        match self.mark {
            MarkIn::Description | MarkIn::FinalDescription => {
                let text =
                    Description::parse(members.shift_remove("description").as_ref().and_then(Value::as_str));
                members
                    .insert(self.description.0.to_owned(), text.with_mark(Some(mark.clone())).whole().into());
            }
            MarkIn::Metadata => {
                members.entry("metadata").or_insert(json!({}))[OWNER_KEY] = mark.to_string().into()
            }
            MarkIn::Tags => {
                let tags = members.entry("tags").or_insert(Value::Null);
                *tags = marked_tags(tags, Some(mark));
            }
            MarkIn::Nowhere => {}
        }
        (self.unshape)(&mut members, None);
        let parent = self.parent_in_url().and_then(|it| members.shift_remove(it.member)).unwrap_or_default();
        let request = self.call_below(text(&parent), Method::POST, &[]).body(self.wrap(members));
        match self.service.wraps {
            _ if self.id_is_name => request,
            true => request.id_at(&format!("/{}/id", self.one)),
            false => request.id_at("/id"),
        }
    }

    /// `None` is proven absence.
    pub async fn read(&'static self, cloud: &OpenStack, id: &str) -> Result<Option<Observed>> {
        self.read_below(cloud, "", id).await
    }

    pub async fn read_below(
        &'static self,
        cloud: &OpenStack,
        parent: &str,
        id: &str,
    ) -> Result<Option<Observed>> {
        let is_nested = self.parent_in_url().is_some();
        let is_id = self.is_id.unwrap_or(self.service.is_id);
        if !(self.id_is_name || is_id(id)) || (is_nested && !(self.service.is_id)(parent)) {
            return Ok(None);
        }
        self.require_extension(cloud).await?;
        let is_denied = |reply: &Reply| {
            denies(self.service, reply, id) || (is_nested && denies(self.service, reply, parent))
        };
        let request = self.call_below(parent, Method::GET, &[id]);
        let Some(members) = cloud.get_unless(&request, self.one, is_denied).await? else {
            return Ok(None);
        };
        let observed = self.parse(self.with_parent(members, parent), &cloud.session().await?.project_id);
        let whole = observed.and_then(Observed::whole);
        whole.map(Some).map_err(|error| cloud.gate.unreadable(self.service.name, &error))
    }

    fn with_parent(&self, mut members: Members, parent: &str) -> Members {
        members.extend(self.parent_in_url().map(|it| (it.member.to_owned(), parent.into())));
        members
    }

    /// All that the project has.
    pub async fn all(&'static self, cloud: &OpenStack) -> Result<Vec<Observed>> {
        if let Some(Parent { collection, member, .. }) = self.parent_in_url() {
            let mut all = Vec::new();
            for parent in Box::pin(collection.all(cloud)).await? {
                all.extend(self.having(cloud, &[(member, &parent.id)]).await?);
            }
            return Ok(all);
        }
        let session = cloud.session().await?;
        let filter = self.service.project_filter.map(|name| (name, &*session.project_id));
        self.having(cloud, filter.as_slice()).await
    }

    /// All that match every filter. A name that is given twice matches either value. A parent that is in the URL
    /// has to be among them.
    pub async fn having(&'static self, cloud: &OpenStack, filters: &[(&str, &str)]) -> Result<Vec<Observed>> {
        let Some(Parent { collection, member, .. }) = self.parent_in_url() else {
            return self.listed_below(cloud, "", filters).await;
        };
        let (parents, filters): (Vec<_>, Vec<_>) =
            filters.iter().copied().partition(|(name, _)| *name == member);
        let Some((_, parent)) = parents.first().filter(|(_, id)| (self.service.is_id)(id)) else {
            return Ok(Vec::new());
        };
        match self.listed_below(cloud, parent, &filters).await {
            Err(it)
                if it.reason == Reason::CloudUnavailable
                    && collection.read(cloud, parent).await?.is_none() =>
            {
                Ok(Vec::new())
            }
            outcome => outcome,
        }
    }

    async fn listed_below(
        &'static self,
        cloud: &OpenStack,
        parent: &str,
        filters: &[(&str, &str)],
    ) -> Result<Vec<Observed>> {
        let listing = self.call_below(parent, Method::GET, self.listing);
        self.require_extension(cloud).await?;
        let request = filters
            .iter()
            .chain(self.to_list_all)
            .fold(listing, |request, (name, value)| request.query(name, value));
        let session = cloud.session().await?;
        let read = |item| {
            let observed =
                self.parse(self.with_parent(serde_json::from_value(item)?, parent), &session.project_id)?;
            // One odd entry must not hide the others. But leaving out one that may be ours could make a twin.
            let may_be_ours = observed.mark.is_some() || self.mark == MarkIn::Nowhere;
            observed.whole().map(Some).or_else(|error| if may_be_ours { Err(error) } else { Ok(None) })
        };
        cloud.list(request, &self.many(), read).await
    }

    pub fn parse(&'static self, mut members: Members, project: &str) -> serde_json::Result<Observed> {
        (self.reshape)(&mut members);
        let text_of = |name| members.get(name).and_then(Value::as_str);
        let id_in = if self.id_is_name { "name" } else { "id" };
        let id = text_of(id_in).ok_or_else(|| Error::missing_field(id_in))?.to_owned();
        let is_foreign = text_of("project_id").or(text_of("tenant_id")).is_some_and(|owner| owner != project);
        let mark = match self.mark {
            MarkIn::Description | MarkIn::FinalDescription => {
                let Description { text, mark } = Description::parse(text_of(self.description.0));
                members.insert("description".to_owned(), text.into());
                mark
            }
            MarkIn::Metadata => {
                members.get("metadata").and_then(|it| it[OWNER_KEY].as_str()).map(Mark::parse)
            }
            MarkIn::Tags => {
                let tags = members.entry("tags").or_insert(Value::Null);
                let mark =
                    items(tags).filter_map(|tag| text(tag).strip_prefix(MARK_TAG)).min().map(Mark::parse);
                *tags = items(tags).filter(|tag| !text(tag).starts_with(MARK_TAG)).cloned().collect();
                mark
            }
            MarkIn::Nowhere => None,
        };
        Ok(Observed { collection: self, id, mark, is_foreign, attributes: members.into() })
    }
}
