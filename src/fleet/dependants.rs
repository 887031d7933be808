//! Which objects stand for which resources, and which depend on which (G7).
//!
//! An edge names a resource, not an object, so that a plain id orders a teardown just as a reference does.

use std::sync::Arc;

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Namespace;
use kube::Resource;

use super::base::Base;
use super::kubernetes::kubernetes_problem;
use super::settings::scopes;
use crate::api::{Edge, Key, KindId, Object, Status, StatusSummary, annotation, parse};
use crate::clock;
use crate::guard::{Account, Binding, FoundBy, ObjectName, OnDeletion, Place, Problem, Reason, Subject};
use crate::kind::Blocker;
use crate::memo::Memos;

/// An object that manages a resource.
pub struct Claimant {
    pub name: Subject,
    /// It is being deleted, and takes the resource along.
    pub is_leaving: bool,
    /// It wins if the two took the resource in the same instant.
    pub goes_first: bool,
}

/// How an object came by its resource, the strongest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Title {
    Made,
    Adopted,
    Recognised,
}

impl Title {
    fn of(object: &Object, found_by: Option<FoundBy>) -> Self {
        match found_by {
            _ if object.annotation(annotation::EXTERNAL_NAME).is_some() => Self::Adopted,
            None | Some(FoundBy::Mark) => Self::Made,
            Some(_) => Self::Recognised,
        }
    }
}

pub struct Dependant {
    pub name: Subject,
    pub kind: &'static str,
    /// It is of another namespace, and uses the resource by invitation.
    pub is_invited: bool,
    pub is_deleted: bool,
    /// It has begun to let go, since this parent has asked it to (G13).
    pub lets_go: bool,
    /// It has been trying to delete its resource for long.
    pub is_stuck: bool,
    /// Its deletion has been cleared, and waits only for others.
    pub consents_to_loss: bool,
}

/// An object whose resource needs others.
#[derive(Clone)]
struct User {
    key: Key,
    account: Account,
    uses: Vec<String>,
    is_deleted: bool,
    lets_go_of: Vec<ObjectName>,
    is_stuck: bool,
    consents_to_loss: bool,
}

type UserList = Result<Arc<[User]>, Problem>;

pub struct Dependants {
    base: Base,
    /// By kind, and namespace or none for all.
    user_lists: Memos<(KindId, Option<String>), UserList>,
}

impl Dependants {
    pub(super) fn new(base: &Base) -> Self {
        Self { base: base.clone(), user_lists: Memos::default() }
    }

    /// Another object of `asker`'s kind that manages the resource. `asker` is woken when that changes.
    pub fn claimant(&self, asker: &Key, account: &Account, handle: &str) -> Option<Claimant> {
        let Base { cache, wakeups, .. } = &self.base;
        let others = cache.standing_for(asker.kind_id(), handle).filter(|(key, _)| key != asker);
        let claim = |(key, object): (Key, Arc<Object>)| {
            object
                .policy()
                .filter(|it| it.may_write() && cache.heir_of(&key, &object).as_ref() != Some(asker))?;
            let binding = object.record().binding.filter(|it| is_in(&it.account(), &key, account, asker))?;
            wakeups.depend(asker, &key);
            let own =
                cache.get(asker).map(|it| Title::of(&it, it.record().binding.and_then(|it| it.found_by)));
            let (its, own) = (Title::of(&object, binding.found_by), own.unwrap_or(Title::Recognised));
            let goes_first = its == Title::Made || (its, &key) < (own, asker);
            Some(Claimant { name: key.as_seen_by(asker), is_leaving: is_leaving(&object), goes_first })
        };
        others.filter_map(claim).max_by_key(|claimant| claimant.goes_first)
    }

    /// Whether another object of `asker`'s kind has a create out for this natural key, whose id it does not know yet.
    pub fn is_sought(&self, asker: &Key, account: &Account, (place, natural_key): (&Place, &str)) -> bool {
        let seeks_it = |object: &Arc<Object>| {
            let key = Key::of(asker.group, asker.kind, object.meta());
            let record = object.record();
            let is_here = |it: &Binding| it.place == *place && is_in(&it.account(), &key, account, asker);
            let sought = record.awaited().and_then(|call| call.sought.as_ref());
            let is_its = key != *asker
                && record.binding.as_ref().is_some_and(is_here)
                && sought.is_some_and(|it| it.key == natural_key);
            if is_its {
                self.base.wakeups.depend(asker, &key);
            }
            is_its
        };
        self.base.cache.filter(asker.kind_id(), |it| it.summary.has_operation).iter().any(seeks_it)
    }

    /// The objects that still need `parent`'s resource. A cache may say "some", but only a live list "none".
    pub async fn of(
        &self,
        (parent, object): (&Key, &Object),
        account: &Account,
        handle: &str,
    ) -> Result<Vec<Dependant>, Problem> {
        let (plain, was_shared) = (Edge::new(parent.kind, handle), object.was_shared());
        let edges = [plain, Edge { shared_by: Some(parent.namespace()), ..plain }].map(|it| it.to_string());
        let is_invited = |user: &User| was_shared && user.uses.contains(&edges[1]);
        let needs_it = |user: &User| {
            let names_it = edges.iter().any(|edge| user.uses.contains(edge));
            is_invited(user) || (names_it && is_in(&user.account, &user.key, account, parent))
        };
        // A kind cannot be its own parent, which spares the deletion of a fleet a list of itself.
        let may_depend = |kind: &KindId| kind.0 == parent.group && kind.1 != parent.kind;
        let kinds = Vec::from_iter(self.base.cache.managed_kinds().filter(may_depend));
        let cached = edges.iter().flat_map(|edge| self.base.cache.using(edge));
        let cached = cached.filter(|(key, _)| may_depend(&key.kind_id()));
        let mut found =
            Vec::from_iter(cached.filter_map(|(key, it)| self.as_user(key.kind_id(), &it)).filter(needs_it));
        if found.is_empty() {
            let namespaces = match was_shared {
                true => scopes(&self.base.settings.namespaces),
                false => vec![parent.namespace.clone()],
            };
            let Base { settings, cache, .. } = &self.base;
            let sees_all = settings.namespaces.is_empty() && !settings.is_dry_run;
            // Most kinds have no object anywhere, and then all namespaces can share one list.
            let places = |kind| if sees_all && cache.has_none(kind) { &[None][..] } else { &namespaces };
            let places = kinds.iter().flat_map(|kind| places(*kind).iter().map(|it| (*kind, it.as_deref())));
            let lists = Vec::from_iter(places.map(|(kind, namespace)| self.live_users(kind, namespace)));
            for users in try_join_all(lists).await? {
                found.extend(users.iter().filter(|it| needs_it(it)).cloned());
            }
        }
        found.sort_by(|a, b| a.key.cmp(&b.key));
        found.dedup_by(|a, b| a.key == b.key);
        found.iter().for_each(|user| self.base.wakeups.depend(parent, &user.key));
        let dependant = |user: User| Dependant {
            name: if is_invited(&user) { (&user.key).into() } else { user.key.as_seen_by(parent) },
            is_invited: is_invited(&user),
            is_deleted: user.is_deleted,
            lets_go: user.lets_go_of.iter().any(|it| Subject::Object(it.clone()) == parent.into()),
            is_stuck: user.is_stuck,
            consents_to_loss: user.consents_to_loss,
            kind: user.key.kind,
        };
        Ok(found.into_iter().map(dependant).collect())
    }

    /// Whether `count` objects that need `parent`'s resource are being deleted, and are not known to be stuck.
    pub fn are_leaving(&self, parent: &Key, handle: &str, count: usize) -> bool {
        let is_one = |(key, it): &(Arc<Key>, Arc<Object>)| {
            key.namespace == parent.namespace && it.deleted_at().is_some() && !it.summary.stalled
        };
        self.base.cache.using(&Edge::new(parent.kind, handle).to_string()).filter(is_one).take(count).count()
            == count
    }

    /// From a list that begins after this call. Those who ask together share it.
    async fn live_users(&self, kind: KindId, namespace: Option<&str>) -> UserList {
        let list = async {
            let user = |it: Object| self.as_user(kind, Some(&it).filter(|it| !it.uses.is_empty())?);
            let live = match (self.base.kubernetes.list(kind, namespace, user).await, namespace) {
                // settle keeps its rights in a namespace for as long as that has resources.
                (Err(kube::Error::Api(status)), Some(namespace))
                    if status.is_forbidden()
                        && self.base.kubernetes.is_deleted::<Namespace>(namespace).await? =>
                {
                    Vec::new()
                }
                (live, _) => live.map_err(|error| kubernetes_problem(kind.1, &error))?,
            };
            Ok(live.into())
        };
        self.user_lists.get((kind, namespace.map(str::to_owned)), list).await
    }

    fn as_user(&self, (group, kind): KindId, object: &Object) -> Option<User> {
        let Status { record, conditions, .. } = parse::<Status>(&object.status.json()).ok()?;
        // A parent that is off or broken may hide what lives in it for good. Its own absence will prove theirs. What
        // lives in none would be left behind, as a quota is by its project.
        let may_be_hidden = record.binding.as_ref().is_some_and(|binding| !binding.place.is_empty());
        let patience = self.base.settings.timing.spacing(10).unsigned_abs();
        let is_leaving = is_leaving(object) && record.deletion_held_since.is_none();
        let has_given_up = is_leaving
            && may_be_hidden
            && conditions.unreachable_since().is_some_and(|it| clock::since(it) > patience);
        if has_given_up || !record.may_own_something() {
            return None;
        }
        let (key, is_deleted) = (Key::of(group, kind, object.meta()), object.deleted_at().is_some());
        let is_stuck = is_leaving && object.deleted_at().is_some_and(|it| clock::since(it) > patience);
        let lets_go_of = record.let_go_of.filter(|_| record.operation.is_some()).unwrap_or_default();
        Some(User {
            key,
            account: record.binding?.account(),
            uses: record.uses,
            is_deleted,
            lets_go_of,
            is_stuck,
            consents_to_loss: consents_to_loss(object),
        })
    }

    /// The object that manages what is in `parent`'s way. `parent` is woken when that changes.
    pub fn keeper_of(&self, parent: &Key, account: &Account, blocker: &Blocker) -> Option<Subject> {
        self.name_holder(parent, account, blocker, |object| object.policy().is_some_and(|it| it.may_write()))
    }

    /// The object that stands for what the cloud would delete along with `parent`'s resource, and does not let it go (G11).
    pub fn protector_of(&self, parent: &Key, account: &Account, blocker: &Blocker) -> Option<Subject> {
        self.name_holder(parent, account, blocker, |object| !consents_to_loss(object))
    }

    /// Whether objects stand for `blocker`, and all of them let it go.
    pub fn may_be_lost(&self, parent: &Key, account: &Account, blocker: &Blocker) -> bool {
        self.has_object(parent, account, blocker) && self.protector_of(parent, account, blocker).is_none()
    }

    pub fn has_object(&self, parent: &Key, account: &Account, blocker: &Blocker) -> bool {
        self.name_holder(parent, account, blocker, |_| true).is_some()
    }

    fn name_holder(
        &self,
        parent: &Key,
        account: &Account,
        blocker: &Blocker,
        counts: impl Fn(&Object) -> bool,
    ) -> Option<Subject> {
        let part = blocker.part_of.as_ref()?;
        let holds_it = |(key, object): &(Key, Arc<Object>)| {
            let record = object.record();
            let has_applied = |field| record.applied.as_ref().is_some_and(|it| it.stamps.contains_key(field));
            record.binding.as_ref().is_some_and(|binding| is_in(&binding.account(), key, account, parent))
                && part.field.as_ref().is_none_or(has_applied)
                && counts(object)
        };
        let standing = self.base.cache.standing_for((parent.group, part.kind), &part.handle);
        let key = standing.filter(holds_it).map(|(key, _)| key).min()?;
        self.base.wakeups.depend(parent, &key);
        Some(key.as_seen_by(parent))
    }

    /// Reads the parents live. With the edges saved first, either they see the child or the child sees them go.
    pub async fn require_parents_stay(&self, child: &Key, uses: &[String]) -> Result<(), Problem> {
        for (key, _) in uses.iter().filter_map(|edge| self.base.cache.parent(child, Edge::parse(edge)?)) {
            let live = self.base.kubernetes.api(&key).get_opt(&key.name).await;
            let live = live.map_err(|error| kubernetes_problem(&key, &error).about([&key]))?;
            if live.is_none_or(|parent| parent.deleted_at().is_some()) {
                let message = format!("{key} is being deleted, so nothing new may use it");
                return Err(Problem::new(Reason::ReferenceNotReady, message).about([&key]));
            }
        }
        Ok(())
    }
}

/// Each comes with the namespace that uses it. Another namespace's endpoint could claim the account's name. Within
/// one, two configs may spell an endpoint differently.
pub fn is_same_account((here, one): (&str, &Account), (there, other): (&str, &Account)) -> bool {
    if here == there { one.name == other.name } else { one.may_be(other) }
}

fn is_in(its: &Account, other: &Key, account: &Account, asker: &Key) -> bool {
    is_same_account((other.namespace(), its), (asker.namespace(), account))
}

fn is_leaving(object: &Object) -> bool {
    object.deleted_at().is_some()
        && !object.is_flagged(annotation::KEEP)
        && object.policy().is_some_and(|it| it.may_delete && it.on_deletion == OnDeletion::Delete)
}

/// Only a deletion that its policies and the guard have let through gets as far as waiting for its users.
fn consents_to_loss(object: &Object) -> bool {
    let StatusSummary { generation, hold, .. } = object.summary;
    object.deleted_at().is_some()
        && (generation, hold) == (object.generation(), Some(Reason::InUse))
        && !object.is_flagged(annotation::KEEP)
}
