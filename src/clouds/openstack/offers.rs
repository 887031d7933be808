//! What flavors and volume types share. An administrator offers them to every project, or to some.

use kube::core::Rule;

use super::identity::PROJECTS;
use super::prelude::*;
use super::rest::{By, Collection, Field, Membership, Mending, Observed};

pub const fn collection(
    service: &'static super::service::Service,
    kind: (&'static str, &'static str),
    path: (&'static str, &'static str),
) -> Collection {
    Collection {
        is_of_the_cloud: true,
        names_are_unique: true,
        to_list_all: &[("is_public", "None")],
        ..Collection::new(service, kind, path)
    }
}

pub const fn is_public(mending: Mending) -> Field {
    let has_projects = |spec: &Value| {
        (!spec["projectIds"].is_null() || !spec["projectIdsRefs"].is_null()).then_some(false.into())
    };
    Field::new("isPublic", mending).or(has_projects).usually("true")
}

pub const fn projects(access: &'static Membership) -> Field {
    Field::new("projectIds", Mending::Membership(access)).links(PROJECTS, By::Id)
}

pub fn is_private(offer: &Observed) -> bool {
    offer.attributes["is_public"] == false
}

/// `from` is what a service calls `to`, or the other way round.
pub fn rename(members: &mut Map<String, Value>, from: &str, to: &str) {
    let value = members.shift_remove(from);
    members.extend(value.map(|value| (to.to_owned(), value)));
}

pub fn public_has_no_projects() -> Rule {
    Rule::new("!self.?isPublic.orValue(false) || (size(self.?projectIds.orValue([])) == 0 && size(self.?projectIdsRefs.orValue([])) == 0)")
        .message("what is public is offered to every project; remove the projects, or isPublic")
}

pub fn extra_spec_keys() -> Rule {
    Rule::new("self.all(key, key.matches('^[a-zA-Z0-9_:. -]{1,255}$'))")
        .message("a key may have only letters, digits, spaces and - _ : . and at most 255")
}
