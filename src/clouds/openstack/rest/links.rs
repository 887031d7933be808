//! From what a spec says of another resource, by reference, id or name, to its id.

use super::*;
use crate::api::Key;
use crate::clouds::openstack::lookup::{Lookups, Named, prefer, require_found, the_one};
use crate::clouds::openstack::neutron::{NETWORKS, PORTS, ROUTERS, SECURITY_GROUPS};
use crate::clouds::openstack::{AddressGroup, QoSPolicy, RBACPolicy, SubnetPool};

/// How a field's text names the other resource.
#[derive(Clone, Copy)]
pub enum By {
    Id,
    Name,
    IdOrName,
    /// An id that is not looked up, since a user may use the resource without being able to see it.
    UncheckedId,
    /// A URL that ends in the id. It is not looked up either.
    Url,
}

/// Each method also notes that the resource is needed, which orders a teardown. `field` is for messages.
pub struct Links<'a, 'r> {
    pub cloud: &'a OpenStack,
    pub resolver: &'a mut Resolver<'r>,
    /// The ids that the resource has already. They win over what a name may have come to mean (G10). Empty where they
    /// were not read, and then the pins are trusted.
    pub in_use: Vec<String>,
}

impl Links<'_, '_> {
    pub async fn find(&mut self, to: &Collection, by: By, field: &str, text: &str) -> Result<String> {
        match by {
            By::Id => self.by_id(to, field, text).await,
            By::IdOrName if (to.service.is_id)(text) => self.by_id(to, field, text).await,
            By::Name | By::IdOrName => self.by_name(to, field, text).await,
            By::UncheckedId => Ok(text.to_ascii_lowercase()),
            By::Url => Ok(text.to_owned()),
        }
    }

    /// Waits while an object that stands for this name or id has yet to match its spec. A flavor can be used before it
    /// has its extra specs.
    pub fn await_whole(resolver: &Resolver<'_>, to: &Collection, asked: &str) -> Result<()> {
        resolver.wake_on(to.id());
        let has_it = |(key, spec): &(Key, Value)| {
            spec["flavorId"] == asked
                || spec["name"].as_str().filter(|it| !it.is_empty()).unwrap_or(&key.name) == asked
        };
        resolver
            .unsettled(to.id())
            .into_iter()
            .find(has_it)
            .map_or(Ok(()), |(key, _)| Err(resolver.waiting_for(&key)))
    }

    /// For a kind with no table: the id in a field, or behind its twin.
    pub async fn either(
        &mut self,
        to: &Collection,
        field: &str,
        id: &Option<String>,
        twin: &Option<ObjectRef>,
    ) -> Result<Option<String>> {
        match id {
            Some(id) => self.by_id(to, field, id).await.map(Some),
            None => twin.as_ref().map(|reference| self.resolver.id_behind(to.id(), reference)).transpose(),
        }
    }

    /// Another namespace or config may have another project, which has to share the resource in the cloud too (G12). Subnets
    /// are left out: they come with their network, and those of an external one are used unseen.
    pub async fn require_shared_in_the_cloud(&self) -> Result<()> {
        let policies = [AddressGroup::COLLECTION, QoSPolicy::COLLECTION, SubnetPool::COLLECTION];
        for to in [NETWORKS, PORTS, ROUTERS, SECURITY_GROUPS].into_iter().chain(policies) {
            for (object, id) in self.resolver.newly_shared(to.id()) {
                if !Box::pin(self.exists(to, &id)).await? {
                    self.resolver.wake_beside(&object, RBACPolicy::COLLECTION.id());
                    let message = format!(
                        "this project cannot see the {} {id} of {object}; ask its owner to share that, if Neutron can: \
                         with an RBACPolicy, or openstack network rbac create",
                        to.noun
                    );
                    return Err(Problem::new(Reason::ReferenceNotReady, message).about([&object]));
                }
            }
        }
        Ok(())
    }

    async fn by_id(&mut self, to: &Collection, field: &str, id: &str) -> Result<String> {
        let id = id.to_ascii_lowercase();
        // Its object, if it has one, may still be creating it, or be on its way out.
        let object = self.resolver.need(to.id(), &id)?;
        let what = format!("{}Id", to.one);
        if !(self.in_use.is_empty() && self.resolver.pinned(&what, &id).is_some()) {
            let exists = self.exists(to, &id).await?;
            if to.is_of_the_cloud && !exists {
                let message = format!(
                    "the cloud has no {} with the id \"{id}\"; correct spec.forProvider.{field}, or name an object in {field}Ref",
                    to.noun
                );
                return Err(object.map_or_else(
                    || not_found(message).about([&*id]),
                    |it| self.resolver.waiting_for(&it.key),
                ));
            }
            require_found(exists, &format!("{} with the id", to.noun), &id, field)?;
        }
        self.resolver.pin(&what, &id, async { Ok(id.clone()) }).await
    }

    async fn by_name(&mut self, to: &Collection, field: &str, name: &str) -> Result<String> {
        let what = format!("{}Name", to.one);
        // A pin lasts as long as its resource, so that one which is made anew under the name is followed.
        let id = match self.resolver.pinned(&what, name) {
            Some(id) if self.in_use.is_empty() || self.exists(to, &id).await? => id,
            Some(gone) if let Some(object) = self.resolver.object_of(to.id(), &gone) => {
                return Err(self.resolver.waiting_for(&object));
            }
            _ => {
                self.resolver.unpin(&what, name);
                let listing = to.call(Method::GET, &[]).query("fields", "id").query("fields", "name");
                let found = Box::pin(self.look_up(to, field, name)).await;
                let found = self.cloud.offering_names(found, name, (listing, &to.many())).await;
                found.inspect_err(|_| self.resolver.wake_on(to.id()))?
            }
        };
        self.resolver.need(to.id(), &id)?;
        self.resolver.pin(&what, name, async { Ok(id) }).await
    }

    async fn exists(&self, to: &Collection, id: &str) -> Result<bool> {
        Ok(self.in_use.iter().any(|it| it == id)
            || filtered(self.cloud, to, "id", id).await?.iter().any(|it| it.id == id))
    }

    /// What the namespace has, or is about to have, wins over a namesake elsewhere in the project.
    async fn look_up(&self, to: &Collection, field: &str, name: &str) -> Result<String> {
        #[derive(Deserialize)]
        struct Naming {
            name: Option<String>,
        }
        let has_the_name = |(key, spec): &(Key, Naming)| {
            spec.name.as_ref().filter(|it| !it.is_empty()).unwrap_or(&key.name) == name
        };
        if let Some((key, _)) = self.resolver.unmade(to.id()).into_iter().find(has_the_name) {
            return Err(self.resolver.waiting_for(&key));
        }
        let mut found = filtered(self.cloud, to, "name", name).await?;
        // The filter may ignore case.
        found.retain(|item| item.name() == name);
        prefer(&mut found, |item| self.in_use.contains(&item.id));
        prefer(&mut found, |item| self.resolver.has_object(to.id(), &item.id));
        if to.names_are_local {
            let project = self.cloud.session().await?.project_id.clone();
            prefer(&mut found, |item| item.project_id.as_ref() == Some(&project));
        }
        the_one(to.noun, name, field, "its id", &found)
    }
}

/// A fleet shares the answer about an id for a moment. A name may get a better match at any time, so that answer
/// serves only those who ask together.
pub async fn filtered(cloud: &OpenStack, to: &Collection, by: &str, value: &str) -> Result<Vec<Named>> {
    if by == "id" && !to.service.filters_by_id {
        // A user may be allowed to name what it may not read.
        let is_there = match Box::pin(cloud.has(to.call(Method::GET, &[value]), value)).await {
            Err(problem) if problem.reason == Reason::Forbidden => true,
            outcome => outcome?,
        };
        return Ok(Vec::from_iter(is_there.then(|| Named::by_id(value))));
    }
    let (request, many) = (to.call(Method::GET, &[]).query(by, value), to.many());
    let (asked, lookups) = ((to.path, format!("{by}={value}")), cloud.kept::<Lookups>());
    let fetch = cloud.list(request, &many, Named::read_leniently);
    if by == "id" { lookups.shared(asked, fetch).await } else { lookups.fresh(asked, fetch).await }
}
