//! UserGroup: users who get roles together.

use super::prelude::*;
use crate::clouds::openstack::identity::{DOMAIN, GROUPS, USERS, own_login};
use crate::clouds::openstack::service::KEYSTONE;

pub struct UserGroup;

/// The group as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserGroupSpec {
    /// The group's name, which its domain has only once. Defaults to the object's.
    #[schemars(length(max = 64))]
    name: Option<String>,
    /// Free text. settle adds its owner mark to it.
    #[schemars(length(max = 200))]
    #[x_kube(validation = rules::no_mark_in_text())]
    description: Option<String>,
    /// The id of its domain. Defaults to the credentials' scope, or else to default. Changing it replaces the group.
    #[schemars(length(max = 64))]
    domain_id: Option<String>,
    /// Exactly its users, together with userIdsRefs. [] means none.
    #[schemars(length(max = 1024), inner(length(max = 64)))]
    user_ids: Option<Vec<String>>,
    /// Users, beside or in place of userIds.
    #[schemars(length(max = 1024))]
    user_ids_refs: Option<Vec<ObjectRef>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserGroupObservation {
    name: Option<String>,
    domain_id: Option<String>,
    user_count: u32,
}

const MEMBERS: Membership = Membership {
    path: "users",
    listed_in: ("users", "id"),
    applies_to: |_| true,
    set: |group, user, adds| group.call(if adds { Method::PUT } else { Method::DELETE }, &["users", user]),
};

impl RestKind for UserGroup {
    const COLLECTION: &Collection = GROUPS;
    const KIND: Info = Info {
        columns: &[("USERS", "userCount")],
        ..GROUPS.info("A group of users in OpenStack Keystone.", None)
    };
    const FIELDS: &[Field] = &[
        TRIMMED_NAME,
        DESCRIPTION,
        DOMAIN,
        Field::new("userIds", Mending::Membership(&MEMBERS)).links(USERS, By::UncheckedId),
    ];

    type Spec = UserGroupSpec;
    type Details = UserGroupObservation;
    type Action = NoAction;

    fn observe(group: &Observed) -> UserGroupObservation {
        UserGroupObservation {
            name: group.get("name"),
            domain_id: group.get("domain_id"),
            user_count: group.items("user_ids").len() as u32,
        }
    }

    /// Its roles go with it.
    async fn blockers(cloud: &OpenStack, group: &Observed) -> Result<Vec<Blocker>> {
        let session = cloud.session().await?;
        if !group.items("user_ids").iter().any(|it| it.as_str() == session.user_id.as_deref()) {
            return Ok(Vec::new());
        }
        let request = KEYSTONE.get(&["role_assignments"]).query("group.id", &group.id);
        let roles = cloud
            .list(request, "role_assignments", |it| Ok(it["role"]["id"].as_str().map(str::to_owned)))
            .await?;
        Ok(Vec::from_iter(roles.iter().any(|it| session.administers_with.contains(it)).then(own_login)))
    }
}
