//! RoleAssignment: a role of a user or a group. It has no id but its path, and no room for a mark. An edit grants the new
//! one, and then revokes the old.

use super::prelude::*;
use crate::clouds::openstack::identity::*;
use crate::clouds::openstack::lookup::Named;
use crate::clouds::openstack::service::KEYSTONE;
use crate::guard;

/// How the path of one begins that holds for the projects below its scope.
const INHERITED: &str = "OS-INHERIT/";

pub struct RoleAssignment;

/// Who has which role, and where.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = rules::exactly_one(&["userId", "userIdRef", "groupId", "groupIdRef"]),
    validation = rules::exactly_one(&["projectId", "projectIdRef", "domainId", "system"]),
    validation = Rule::new("!self.?inherited.orValue(false) || self.?system.orValue('') == ''")
        .message("a role on the system cannot be inherited; remove inherited"),
)]
pub struct RoleAssignmentSpec {
    /// The role, by name or id, such as member.
    #[schemars(length(min = 1, max = 255))]
    role: String,
    /// The user who gets it.
    #[schemars(pattern(ID))]
    user_id: Option<String>,
    /// A User, in place of userId.
    user_id_ref: Option<ObjectRef>,
    /// The group that gets it, in place of a user.
    #[schemars(pattern(ID))]
    group_id: Option<String>,
    /// A UserGroup, in place of groupId.
    group_id_ref: Option<ObjectRef>,
    /// The project in which it holds.
    #[schemars(pattern(ID))]
    project_id: Option<String>,
    /// A Project of this namespace, in place of projectId.
    #[x_kube(validation = rules::same_namespace())]
    project_id_ref: Option<ObjectRef>,
    /// The domain in which it holds, in place of a project.
    #[schemars(pattern(ID))]
    domain_id: Option<String>,
    /// all gives it on the whole cloud, in place of a project.
    system: Option<System>,
    /// True gives it in every project below that project or domain, and not there itself.
    inherited: Option<bool>,
}

const ID: &str = "^[-_a-zA-Z0-9]{0,64}$";

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum System {
    All,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RoleAssignmentObservation {
    role_id: Option<String>,
    user_id: Option<String>,
    group_id: Option<String>,
    project_id: Option<String>,
    domain_id: Option<String>,
}

impl RestKind for RoleAssignment {
    const COLLECTION: &Collection = &Collection {
        mark: MarkIn::Nowhere,
        names_are_unique: false,
        ..of_keystone(("RoleAssignment", "role assignment"), ("role_assignments", "role_assignment"))
    };
    const KIND: Info = Self::COLLECTION.info("A role of a user or a group in OpenStack Keystone.", None);
    /// They are compared as one, by their path.
    const FIELDS: &[Field] = &[
        Field::new("role", CreateOnly).spelled(|role| role.trim().to_owned()),
        Field::new("userId", CreateOnly).link(USERS, By::Id),
        Field::new("groupId", CreateOnly).link(GROUPS, By::Id),
        Field::new("projectId", CreateOnly).link(PROJECTS, By::Id),
        Field::new("domainId", CreateOnly),
        Field::new("system", CreateOnly),
        Field::new("inherited", CreateOnly).usually("false"),
    ];
    /// In a search, the role may be a name.
    const KEY: Option<fn(&Value) -> String> = Some(path_of);
    const IS_SUPERSEDED: bool = true;

    type Spec = RoleAssignmentSpec;
    type Details = RoleAssignmentObservation;
    type Action = NoAction;

    async fn adjust(
        desired: &mut Desired,
        _: &RoleAssignmentSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        let (cloud, asked) = (links.cloud, text(desired.value("role")).to_owned());
        let lookup = async {
            let Some(id) = role_id(cloud, &asked).await? else {
                let all = cloud.list(KEYSTONE.get(&["roles"]), "roles", Named::read_leniently).await?;
                let message =
                    format!("the cloud has no role named \"{asked}\"; correct spec.forProvider.role");
                return Err(with_nearest(
                    not_found(message).about([&*asked]),
                    &asked,
                    all.iter().map(Named::name),
                ));
            };
            Ok(id)
        };
        desired.set("role", links.resolver.pin("role", &asked, lookup).await?);
        let wanted = path_of(&desired.members_at_create().into());
        let mut fix = Fix::Replace;
        if let Some(observed) = observed.filter(|it| it.id != wanted) {
            let holder = <Self as RestKind>::read(cloud, &wanted).await?;
            fix = superseding(observed, &wanted, (holder.as_ref(), "grants that"), links.resolver);
        }
        let names = links.resolver.names();
        let in_words = |path: &str| {
            let words = names.iter().fold(path.to_owned(), |words, (id, name)| words.replace(id, name));
            guard::Value::labelled(path, &words)
        };
        desired.compare("role", in_words(&wanted), observed.map(|it| in_words(&it.id)), fix);
        Ok(())
    }

    fn observe(assignment: &Observed) -> RoleAssignmentObservation {
        RoleAssignmentObservation {
            role_id: assignment.get("role"),
            user_id: assignment.get("user_id"),
            group_id: assignment.get("group_id"),
            project_id: assignment.get("project_id"),
            domain_id: assignment.get("domain_id"),
        }
    }

    async fn read(cloud: &OpenStack, id: &str) -> Result<Option<Observed>> {
        let Some(attributes) = attributes_in(id) else { return Ok(None) };
        let exists = cloud.has(call(Method::GET, &attributes), "Could not find").await?;
        Ok(exists.then(|| assignment(attributes)))
    }

    /// Keystone lists all of a cloud's at once, and not for everyone who may grant one. So each is read alone.
    async fn list(_: &OpenStack) -> Result<Vec<Observed>> {
        Ok(Vec::new())
    }

    async fn find(cloud: &OpenStack, _: &Entries, key: &str) -> Result<Vec<Observed>> {
        let (start, role) = key.split_once("/roles/").unwrap_or_default();
        let Some(role) = role_id(cloud, role).await? else { return Ok(Vec::new()) };
        <Self as RestKind>::read(cloud, &format!("{start}/roles/{role}")).await.map(Vec::from_iter)
    }

    /// `find` gives no other.
    fn holds(_: &Observed, _: &str) -> bool {
        true
    }

    async fn related_marks(cloud: &OpenStack, assignment: &Observed) -> Result<Vec<Option<Mark>>> {
        let mut marks = Vec::new();
        for (collection, member) in [(USERS, "user_id"), (GROUPS, "group_id"), (PROJECTS, "project_id")] {
            if let Some(id) = assignment.attributes[member].as_str() {
                marks.push(mark_of(cloud, collection, id).await?);
            }
        }
        Ok(marks)
    }

    /// An application credential loses the role too, and the objects that log in with it could not finish.
    async fn blockers(cloud: &OpenStack, assignment: &Observed) -> Result<Vec<Blocker>> {
        let (session, project) = (cloud.session().await?, assignment.text("project_id"));
        let users = match assignment.get::<String>("user_id") {
            Some(user) => vec![user],
            None => {
                let members = GROUPS.call(Method::GET, &[assignment.text("group_id"), "users"]);
                unless_forbidden(
                    cloud.list(members, "users", |it| Ok(it["id"].as_str().map(str::to_owned))).await,
                )?
            }
        };
        let mut all = Vec::new();
        for user in users.iter().filter(|_| !project.is_empty()) {
            let needs_it = |it: &&Observed| {
                it.text("project_id") == project
                    && it.ids("roles").any(|role| role == assignment.text("role"))
            };
            let credentials = credentials_of(cloud, user).await?;
            all.extend(
                credentials
                    .iter()
                    .filter(needs_it)
                    .map(|it| Blocker { holds: Holds::IfManaged, ..it.blocker(cloud) }),
            );
        }
        let is_in_scope =
            (project, assignment.get("domain_id")) == (&*session.project_id, session.domain_id.clone());
        let is_own = session.user_id.as_ref().is_some_and(|it| users.contains(it))
            && session.administers_with.iter().any(|it| it == assignment.text("role"));
        Ok(all.into_iter().chain((is_own && is_in_scope).then(own_login)).collect())
    }

    fn create(members: Members, _: &Mark) -> Request {
        call(Method::PUT, &members.into())
    }

    fn delete(assignment: &Observed) -> Request {
        call(Method::DELETE, &assignment.attributes)
    }

    async fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<()> {
        if !import::goes_beyond_the_project(survey) {
            return Some(());
        }
        let request = Self::COLLECTION.call(Method::GET, &[]).query("include_names", "true");
        let listing = || cloud.list(request.clone(), "role_assignments", |it| Ok(Some(it)));
        for listed in survey.read("role assignments", listing).await? {
            let (role, scope) = (&listed["role"], &listed["scope"]);
            let attributes = without_nulls(json!({
                "role": role["id"], "user_id": listed["user"]["id"], "group_id": listed["group"]["id"],
                "project_id": scope["project"]["id"], "domain_id": scope["domain"]["id"],
                "system": scope.get("system").map(|_| "all"), "inherited": scope.get("OS-INHERIT:inherited_to").is_some(),
            }));
            // A name means a role of no domain.
            let by_name = role.get("name").filter(|_| role.get("domain").is_none()).unwrap_or(&role["id"]);
            let names = [&listed["user"], &listed["group"], role, &scope["project"], &scope["domain"]];
            import::add(survey, Self::FIELDS, &assignment(attributes.into()), json!({"role": by_name}))
                .label = names.map(|it| text(&it["name"])).join(" ");
        }
        Some(())
    }
}

impl RoleAssignment {
    /// Terraform's is `DOMAIN/PROJECT/GROUP/USER/ROLE`, with two of them empty.
    pub fn id_from_terraform(id: &str, is_inherited: bool) -> Option<String> {
        let [domain, project, group, user, role] =
            Vec::from_iter(id.split('/').map(|it| Some(it).filter(|it| !it.is_empty())))[..]
        else {
            return None;
        };
        domain.xor(project).and(group.xor(user))?;
        let attributes = json!({
            "domain_id": domain, "project_id": project, "group_id": group, "user_id": user, "role": role?, "inherited": is_inherited,
        });
        Some(path_of(&attributes))
    }
}

async fn role_id(cloud: &OpenStack, asked: &str) -> Result<Option<String>> {
    if (KEYSTONE.is_id)(asked) {
        return Ok(Some(asked.to_owned()));
    }
    let found =
        cloud.list(KEYSTONE.get(&["roles"]).query("name", asked), "roles", Named::read_leniently).await?;
    Ok(found.into_iter().find(|it| it.name().eq_ignore_ascii_case(asked)).map(|it| it.id))
}

fn assignment(attributes: Value) -> Observed {
    let (collection, id) = (RoleAssignment::COLLECTION, path_of(&attributes));
    Observed { collection, id, mark: None, is_foreign: false, attributes }
}

/// As in `projects/ID/users/ID/roles/ID`.
fn path_of(attributes: &Value) -> String {
    let first_of = |kinds: [&str; 2]| {
        kinds.into_iter().find_map(|it| Some(format!("{it}s/{}", attributes[format!("{it}_id")].as_str()?)))
    };
    let scope = first_of(["project", "domain"]).unwrap_or_else(|| "system".to_owned());
    let start = if attributes["inherited"] == true { INHERITED } else { "" };
    format!(
        "{start}{scope}/{}/roles/{}",
        first_of(["user", "group"]).unwrap_or_default(),
        text(&attributes["role"])
    )
}

/// `None` if it is no such path.
fn attributes_in(path: &str) -> Option<Value> {
    let rest = path.strip_prefix(INHERITED);
    let segments = Vec::from_iter(rest.unwrap_or(path).split('/'));
    let (mut attributes, actor) = match segments[..] {
        ["system", ref actor @ ..] => (json!({"system": "all"}), actor),
        ["projects", id, ref actor @ ..] => (json!({"project_id": id}), actor),
        ["domains", id, ref actor @ ..] => (json!({"domain_id": id}), actor),
        _ => return None,
    };
    let [kind @ ("users" | "groups"), id, "roles", role] = *actor else { return None };
    attributes[format!("{}_id", kind.trim_end_matches('s'))] = id.into();
    (attributes["role"], attributes["inherited"]) = (role.into(), rest.is_some().into());
    Some(attributes)
}

fn call(method: Method, attributes: &Value) -> Request {
    let (path, end) =
        (path_of(attributes), (attributes["inherited"] == true).then_some("inherited_to_projects"));
    KEYSTONE.call(method, &Vec::from_iter(path.split('/').chain(end)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_says_all_of_an_assignment_and_other_text_is_none() {
        for path in
            ["projects/p/users/u/roles/r", "OS-INHERIT/domains/d/groups/g/roles/r", "system/users/u/roles/r"]
        {
            assert_eq!(path_of(&attributes_in(path).unwrap()), path);
        }
        for other in ["", "projects/p", "projects/p/users/u/roles/r/more", "projects/p/tags/t/roles/r"] {
            assert_eq!(attributes_in(other), None);
        }
    }
}
