//! Project: what a team's resources live in.

mod contents;

use super::prelude::*;
use crate::clouds::openstack::identity::{DOMAIN, PROJECTS, QUOTA_TAG, own_login};
use crate::clouds::openstack::neutron::SECURITY_GROUPS;
use contents::DEFAULT_GROUP;

pub struct Project;

/// The project as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = rules::not_both_id_and_ref("parentId"))]
pub struct ProjectSpec {
    /// The project's name, which its domain has only once. Defaults to the object's.
    #[schemars(length(max = 64))]
    name: Option<String>,
    /// Free text.
    #[schemars(length(max = 255))]
    description: Option<String>,
    /// The id of its domain. Defaults to the credentials' scope, or else to default. Changing it replaces the project.
    #[schemars(length(max = 64))]
    domain_id: Option<String>,
    /// The project that it is below. Changing it replaces the project.
    #[schemars(length(max = 64))]
    parent_id: Option<String>,
    /// A Project, in place of parentId.
    parent_id_ref: Option<ObjectRef>,
    /// False locks everyone out of it. Its servers keep running.
    enabled: Option<bool>,
    /// Tags to set. Tags that others have set are left alone.
    #[schemars(length(max = 50), inner(length(min = 1, max = 255), pattern("^[^,/]*$")))]
    #[x_kube(validation = Rule::new("self.all(it, !it.startsWith('settle-owner=') && !it.startsWith('settle-quota='))")
        .message("the tags settle-owner=… and settle-quota=… are settle's own; remove them"))]
    tags: Option<Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProjectObservation {
    name: Option<String>,
    domain_id: Option<String>,
    parent_id: Option<String>,
}

/// One at a time, so as not to undo the tag that a ProjectQuota sets meanwhile.
const TAG_LIST: SharedList = SharedList {
    set_one: |project, tag, adds| {
        Some(project.call(if adds { Method::PUT } else { Method::DELETE }, &["tags", tag]))
    },
    ..tags::TAG_LIST
};

impl RestKind for Project {
    const COLLECTION: &Collection = PROJECTS;
    const KIND: Info = PROJECTS.info(
        "A project in OpenStack Keystone.",
        Some("its id, by which the other services know what is its"),
    );
    const FIELDS: &[Field] = &[
        TRIMMED_NAME,
        Field::new("description", IN_PLACE),
        DOMAIN,
        Field::new("parentId", Replace).link(PROJECTS, By::Id),
        Field::new("enabled", DISRUPTIVE).usually("true"),
        Field::new("tags", Mending::Entries(&TAG_LIST)),
    ];

    type Spec = ProjectSpec;
    type Details = ProjectObservation;
    type Action = ProjectAction;

    fn observe(project: &Observed) -> ProjectObservation {
        ProjectObservation {
            name: project.get("name"),
            domain_id: project.get("domain_id"),
            parent_id: project.get("parent_id"),
        }
    }

    async fn read(cloud: &OpenStack, id: &str) -> Result<Option<Observed>> {
        let Some(mut project) = PROJECTS.read(cloud, id).await? else { return Ok(None) };
        // Only a deletion needs it, and that waits if this has missed it.
        project.attributes[DEFAULT_GROUP] = Box::pin(contents::default_group(cloud, id)).await.into();
        Ok(Some(project))
    }

    /// Keystone would leave it all behind.
    async fn blockers(cloud: &OpenStack, project: &Observed) -> Result<Vec<Blocker>> {
        if cloud.session().await?.project_id == project.id {
            return Ok(vec![own_login()]);
        }
        contents::of(cloud, project).await
    }

    fn deletion(project: &Observed) -> Option<Step> {
        let removal = |id| {
            let action = ProjectAction::RemoveDefaultGroup { id };
            Step::new("RemoveDefaultGroup", Impact::Destructive, SECURITY_GROUPS.delete, action)
        };
        Some(project.get(DEFAULT_GROUP).map_or_else(|| Change::Delete.step(PROJECTS), removal))
    }

    async fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<()> {
        for project in import::all(cloud, survey, PROJECTS).await?.iter() {
            let mut tags = project.sorted("tags");
            tags.retain(|it| !it.starts_with(QUOTA_TAG));
            import::add(survey, Self::FIELDS, project, json!({"tags": tags}));
        }
        Some(())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum ProjectAction {
    /// Neutron gives each project a security group, and never removes that.
    RemoveDefaultGroup { id: String },
}

impl Action for ProjectAction {
    fn request(&self, _: &Observed, _: Option<&Desired>) -> Option<Request> {
        let Self::RemoveDefaultGroup { id } = self;
        Some(SECURITY_GROUPS.call(Method::DELETE, &[id]).in_any_scope())
    }

    fn grade(&self, project: &Observed) -> Grade {
        let Self::RemoveDefaultGroup { id } = self;
        grade_by(project.text(DEFAULT_GROUP) != id, &project.health())
    }
}
