//! The collections of Keystone's that several kinds speak of, and what those kinds share.

use super::prelude::*;
use super::rest::{Collection, Field, MarkIn, Mending, Observed, Parent};
use super::service::KEYSTONE;

pub const PROJECTS: &Collection = &Collection {
    mark: MarkIn::Tags,
    // One with no parent shows its domain there.
    reshape: |project| {
        if project.get("parent_id") == project.get("domain_id") {
            project.shift_remove("parent_id");
        }
    },
    ..of_keystone(("Project", "project"), ("projects", "project"))
};
pub const USERS: &Collection = &of_keystone(("User", "user"), ("users", "user"));
pub const GROUPS: &Collection = &of_keystone(("UserGroup", "group"), ("groups", "group"));

pub const APPLICATION_CREDENTIALS: &Collection = &Collection {
    parent: Some(Parent { collection: USERS, member: "user_id", is_in_url: true }),
    mark: MarkIn::FinalDescription,
    names_are_unique: false,
    ..of_keystone(
        ("ApplicationCredential", "application credential"),
        ("application_credentials", "application_credential"),
    )
};

pub const DOMAIN: Field = Field::new("domainId", Mending::Replace);

/// How the tag begins that shows a project to have a ProjectQuota. That object's mark follows.
pub const QUOTA_TAG: &str = "settle-quota=";

pub const fn of_keystone(
    kind: (&'static str, &'static str),
    path: (&'static str, &'static str),
) -> Collection {
    Collection { is_of_the_cloud: true, names_are_unique: true, ..Collection::new(&KEYSTONE, kind, path) }
}

/// Deleting what a config logs in with would leave its objects with no way to finish.
pub fn own_login() -> Blocker {
    "the login of this object's own config".to_owned().into()
}

/// `None` also where the credentials may not read it.
pub async fn mark_of(cloud: &OpenStack, collection: &'static Collection, id: &str) -> Result<Option<Mark>> {
    Ok(unless_forbidden(collection.read(cloud, id).await)?.and_then(|it| it.mark))
}

pub fn unless_forbidden<T: Default>(outcome: Result<T>) -> Result<T> {
    outcome
        .or_else(|problem| if problem.reason == Reason::Forbidden { Ok(T::default()) } else { Err(problem) })
}

pub async fn credentials_of(cloud: &OpenStack, user: &str) -> Result<Vec<Observed>> {
    unless_forbidden(APPLICATION_CREDENTIALS.having(cloud, &[("user_id", user)]).await)
}

/// Tells an import which kinds credentials without a project can have.
pub async fn limit_to_scope(cloud: &OpenStack, survey: &mut Survey<'_>) {
    if cloud.session().await.is_ok_and(|it| it.require_project().is_err()) {
        let kinds = [PROJECTS.id(), USERS.id(), GROUPS.id(), super::RoleAssignment::ID];
        survey.findings.in_reach = Some(kinds.into());
    }
}
