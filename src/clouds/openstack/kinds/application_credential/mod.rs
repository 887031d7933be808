//! ApplicationCredential: a login for a program. Keystone cannot change one, so an edit makes a new one, and the old one
//! goes once its users have had time to take that up.

mod connection;
mod login;
mod secret;

use std::collections::BTreeSet;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, civil};

use super::prelude::*;
use crate::clouds::openstack::identity::*;
use crate::{clock, guard};
use secret::{Suffix, secret_of, short};

/// A kubelet takes up to a minute and a half to refresh a Secret in a Pod.
const USUAL_OVERLAP: SignedDuration = SignedDuration::from_mins(2);
/// The attribute that has the name with its suffix.
const FULL_NAME: &str = "full_name";

pub struct ApplicationCredential;

/// The credential as it should be. Any edit makes a new one, with a new secret, before the old one goes.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = rules::not_both_id_and_ref("userId"), validation = rules::not_both_id_and_ref("projectId"))]
pub struct ApplicationCredentialSpec {
    /// How its name begins. Defaults to the object's. settle adds a suffix, since each credential needs another name.
    #[schemars(length(max = 200))]
    name: Option<String>,
    /// Free text. settle adds its owner mark to it.
    #[schemars(length(max = 200))]
    #[x_kube(validation = rules::no_mark_in_text())]
    description: Option<String>,
    /// Its user, by default the config's own. Another needs a User object. Changing it replaces the credential.
    #[schemars(length(max = 64))]
    user_id: Option<String>,
    /// A User of this namespace, in place of userId. settle logs in with its password to make the credential.
    #[x_kube(validation = rules::same_namespace())]
    user_id_ref: Option<ObjectRef>,
    /// Its project. Defaults to the default project of its User, or else to the config's own.
    #[schemars(length(max = 64))]
    project_id: Option<String>,
    /// A Project, in place of projectId.
    project_id_ref: Option<ObjectRef>,
    /// Its roles, by name. By default it gets all that its user has in the project when it is made.
    #[schemars(length(min = 1, max = 64), inner(length(min = 1, max = 255)))]
    roles: Option<Vec<String>>,
    /// The only calls that it may make.
    #[schemars(length(max = 256))]
    access_rules: Option<Vec<AccessRule>>,
    /// When it stops working, such as 2030-01-01T00:00:00Z.
    #[schemars(length(max = 40))]
    #[x_kube(validation = Rule::new("self.matches('^([0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9:.]+(Z|[-+][0-9:]+)?)?)?$')")
        .message("write a date, or a time such as 2030-01-01T00:00:00Z"))]
    expires_at: Option<String>,
    /// True lets it make and delete other application credentials, so that deleting it may not end the access.
    unrestricted: Option<bool>,
    /// Any text, such as a date. Changing it rotates the credential.
    #[schemars(length(max = 255))]
    rotation: Option<String>,
    /// How long the old credential still works after the connection Secret has the new one. Defaults to 2m.
    #[schemars(with = "Option<String>", length(max = 32))]
    #[x_kube(validation = rules::duration())]
    keep_old_for: Option<SignedDuration>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct AccessRule {
    /// The service's type in the catalog, such as compute.
    #[schemars(length(min = 1, max = 64))]
    service: String,
    /// Such as GET.
    #[schemars(pattern("^(GET|HEAD|POST|PUT|PATCH|DELETE)$"))]
    method: String,
    /// Such as /v2.1/servers/*. Two stars stand for several segments.
    #[schemars(length(min = 1, max = 225))]
    path: String,
}

#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationCredentialObservation {
    /// With its suffix.
    name: Option<String>,
    user_id: Option<String>,
    project_id: Option<String>,
    /// With those that they imply.
    roles: Vec<String>,
    expires_at: Option<String>,
}

const ACCESS_RULE: &[Field] = &[Field::part("service"), Field::part("method"), Field::part("path")];

impl RestKind for ApplicationCredential {
    const COLLECTION: &Collection = &Collection {
        reshape,
        unshape: |members, _| {
            let name = members.shift_remove(FULL_NAME).unwrap_or_default();
            members.insert("name".to_owned(), name);
            members.shift_remove("project_id");
        },
        health: |credential| match credential.get::<Timestamp>("expires_at").filter(|it| *it < clock::now()) {
            Some(date) => Health::Ailing(format!("it expired on {date}; set a later expiresAt")),
            None => Health::Usable,
        },
        ..*APPLICATION_CREDENTIALS
    };
    const KIND: Info = Info {
        columns: &[("EXPIRES", "expiresAt")],
        connection_suffix: Some("-credentials"),
        connection_is_credentials: true,
        ..APPLICATION_CREDENTIALS.info("An application credential in OpenStack Keystone.", None)
    };
    /// `adjust` has a new credential take the place of each replacement but that for another user.
    const FIELDS: &[Field] = &[
        Field::new("userId", Mending::Parent).link(USERS, By::UncheckedId),
        TRIMMED_NAME.mended(Replace),
        DESCRIPTION.mended(Replace),
        Field::new("projectId", Replace).link(PROJECTS, By::Id),
        Field::new("accessRules", Replace).items(ACCESS_RULE),
        Field::new("expiresAt", Replace)
            .spelled(|given| time_in(given).map_or(given.to_owned(), |it| format!("{it:.0}"))),
        Field::new("unrestricted", Replace).usually("false"),
    ];
    const KEY: Option<fn(&Value) -> String> = Some(|it| text(&it[FULL_NAME]).to_owned());
    const IS_FOUND_BY_KEY: bool = false;
    const IS_SUPERSEDED: bool = true;
    const INHERITED: &[&str] = &["description", "access_rules", "expires_at", "unrestricted"];

    type Spec = ApplicationCredentialSpec;
    type Details = ApplicationCredentialObservation;
    type Action = NoAction;

    async fn adjust(
        desired: &mut Desired,
        spec: &ApplicationCredentialSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        let project = project_of(desired, observed, links).await?;
        let roles =
            spec.roles.as_ref().map(|all| BTreeSet::from_iter(all.iter().map(|it| it.trim().to_lowercase())));
        let has = observed.and_then(|it| Suffix::split(it.text(FULL_NAME)).1);
        let rows = || Self::FIELDS[1..].iter().map(|it| it.name);
        let mut unshown = Vec::new();
        if let Some(rotation) = &spec.rotation {
            unshown.push((
                "rotation",
                guard::Value::text(rotation),
                has.as_ref().is_some_and(|it| it.rotation == short([rotation])),
            ));
        }
        if let Some(roles) = &roles {
            let wanted = Fields::default().with_set("roles", Some(roles)).value_of("roles");
            // Keystone adds the roles that they imply, so a read cannot show that one was dropped.
            let was_asked_for = match &has {
                Some(suffix) => suffix.roles == short(roles),
                None => links.resolver.applied_stamp("roles").is_none_or(|it| it == wanted.stamp),
            };
            let present = observed.map(role_names).unwrap_or_default();
            unshown.push((
                "roles",
                wanted,
                *roles == present || (was_asked_for && roles.is_subset(&present)),
            ));
        }
        let mut needs_a_new_one = observed
            .is_none_or(|it| unshown.iter().any(|it| !it.2) || rows().any(|row| desired.differs(row, it)));

        // One that was adopted keeps its secret, and settle does not know that.
        let is_own = !links.resolver.is_adopting();
        let may_generate = (needs_a_new_one || is_own) && links.resolver.may_set(observed.is_some());
        // Its User may well have the same name, and has NAME-password.
        let password = links.resolver.generated_password("-credentials-password", may_generate).await?;
        let hash = password.as_ref().map(|it| short([it.expose()]));
        let knows_secret = hash.is_some() && hash.as_ref() == has.as_ref().map(|it| &it.password);
        if let Some(hash) = hash.as_ref().filter(|_| is_own) {
            unshown.push((
                "secret",
                guard::Value::labelled(hash, "from the generated password"),
                knows_secret,
            ));
            needs_a_new_one |= !knows_secret;
        }
        desired.connection = Some(match observed.zip(password.as_ref()).filter(|_| knows_secret) {
            Some((it, password)) => {
                connection::entries(links.cloud, it, &secret_of(password, it.text(FULL_NAME))).await?
            }
            None => Entries::new(),
        });

        let suffix = Suffix {
            password: hash.unwrap_or_default(),
            rotation: short(&spec.rotation),
            roles: short(roles.iter().flatten()),
            // No secret comes back, though the spec may.
            serial: short([&*links.resolver.resources_seen().to_string(), observed.map_or("", |it| &it.id)]),
        };
        let name = format!("{}{suffix}", text(desired.value("name")));
        let mut fix = observed.map_or(Fix::Replace, |it| superseding(it, &name, (None, ""), links.resolver));
        let user = text(desired.value("userId")).to_owned();
        if let Some(password) = password.filter(|_| needs_a_new_one) {
            let named = Value::from_iter(spec.roles.iter().flatten().map(|it| json!({"name": it.trim()})));
            let members = json!({FULL_NAME: name, "secret": secret_of(&password, &name), "roles": spec.roles.as_ref().map(|_| named)});
            desired.also_at_create = without_nulls(members);
            let login = async {
                require_future(spec)?;
                Box::pin(login::token(links, &user, &project)).await
            };
            match login.await {
                Ok(token) => desired.token = token,
                Err(problem) if observed.is_some() => fix = Fix::Await(problem),
                Err(problem) => return Err(problem),
            }
        } else if links.cloud.session().await?.is_restricted && links.resolver.may_retire() {
            desired.token = Box::pin(login::token(links, &user, &project)).await.unwrap_or_default();
        }
        rows().for_each(|row| desired.fix(row, fix.clone()));
        for (field, wanted, is_as_wanted) in unshown {
            let shown =
                if is_as_wanted { wanted.clone() } else { guard::Value::labelled("", "(earlier value)") };
            desired.compare(field, wanted, observed.map(|_| shown), fix.clone());
        }
        desired.predecessor_stays = overlap(spec, links.resolver);
        Ok(())
    }

    fn observe(credential: &Observed) -> ApplicationCredentialObservation {
        ApplicationCredentialObservation {
            name: credential.get(FULL_NAME),
            user_id: credential.get("user_id"),
            project_id: credential.get("project_id"),
            roles: role_names(credential).into_iter().collect(),
            expires_at: credential.get("expires_at"),
        }
    }

    fn default_parent(cloud: &OpenStack) -> Option<String> {
        cloud.keystone.user_id()
    }

    /// Each user's take a call, so these are the config's own, and those of the users that have a mark.
    async fn list(cloud: &OpenStack) -> Result<Vec<Observed>> {
        let users = unless_forbidden(USERS.all(cloud).await)?.into_iter().filter(|it| it.mark.is_some());
        let mut all = Vec::new();
        for user in BTreeSet::from_iter(users.map(|it| it.id).chain(cloud.session().await?.user_id.clone())) {
            all.extend(Self::COLLECTION.having(cloud, &[("user_id", &user)]).await?);
        }
        Ok(all)
    }

    fn create(members: Members, mark: &Mark) -> Request {
        let secret = members.get("secret").map(|it| text(it).into());
        Self::COLLECTION.post(members, mark).concealing(secret)
    }

    async fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<()> {
        let all = import::all_by(cloud, survey, Self::COLLECTION, || <Self as RestKind>::list(cloud)).await?;
        for credential in all.iter() {
            // Its own mark tells whose it is, and its user's does not.
            import::add(survey, Self::FIELDS, credential, json!({"roles": role_names(credential)})).whole =
                None;
        }
        Some(())
    }
}

fn reshape(credential: &mut Members) {
    let mut shown = Value::from(std::mem::take(credential));
    shown[FULL_NAME] = shown["name"].clone();
    shown["name"] = Suffix::split(text(&shown[FULL_NAME])).0.into();
    shown["expires_at"] = time_in(text(&shown["expires_at"])).map(|it| format!("{it:.0}")).into();
    shown["unrestricted"] = (shown["unrestricted"] == true).into();
    let without_id = |rule: &Value| crate::kind::survey::members(rule, &["service", "method", "path"]);
    shown["access_rules"] = Some(Vec::from_iter(items(&shown["access_rules"]).map(without_id)))
        .filter(|it| !it.is_empty())
        .into();
    // Their order changes from one reply to the next.
    shown["roles"]
        .as_array_mut()
        .into_iter()
        .for_each(|roles| roles.sort_by(|a, b| text(&a["id"]).cmp(text(&b["id"]))));
    *credential = without_nulls(shown);
}

/// With no zone, it is in UTC.
fn time_in(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok())
}

fn require_future(spec: &ApplicationCredentialSpec) -> Result<()> {
    match &spec.expires_at {
        Some(given) if time_in(given).is_none_or(|it| it < clock::now()) => Err(invalid_spec(format!(
            "expiresAt is {given}, which is no time in the future; set a later one"
        ))),
        _ => Ok(()),
    }
}

fn role_names(credential: &Observed) -> BTreeSet<String> {
    credential.items("roles").iter().map(|it| text(&it["name"]).to_lowercase()).collect()
}

/// Unless the spec says otherwise, a credential stays in its project for as long as that exists.
async fn project_of(
    desired: &mut Desired,
    observed: Option<&Observed>,
    links: &mut Links<'_, '_>,
) -> Result<String> {
    let user = links.resolver.need(USERS.id(), text(desired.value("userId")))?;
    let of_user = user.as_ref().and_then(|it| it.at_provider.get("defaultProjectId")?.as_str());
    let mut present = observed.map(|it| it.text("project_id"));
    if let Some((old, new)) =
        present.zip(of_user).filter(|(old, new)| old != new && desired.value("projectId").is_null())
        && matches!(PROJECTS.read(links.cloud, old).await, Ok(None))
    {
        desired.set("projectId", new);
        present = None;
    }
    let given = desired.value("projectId").as_str().or(present);
    // Its default project is not known while its resource is missing.
    if let Some(user) = user.as_ref().filter(|it| given.is_none() && !it.at_provider.contains_key("name")) {
        return Err(links.resolver.waiting_for(&user.key));
    }
    let session = links.cloud.session().await?;
    match given.or(of_user).unwrap_or(&session.project_id) {
        "" => {
            Err(invalid_spec("neither the User nor the config has a project; set projectId or projectIdRef"))
        }
        project => links.resolver.need(PROJECTS.id(), project).map(|_| project.to_owned()),
    }
}

fn overlap(spec: &ApplicationCredentialSpec, resolver: &Resolver<'_>) -> Option<Problem> {
    let since = resolver.superseded_at().unwrap_or_else(clock::now);
    let until = since.checked_add(spec.keep_old_for.unwrap_or(USUAL_OVERLAP)).unwrap_or(Timestamp::MAX);
    let message = format!("the old one works until {until:.0}, so that its users can take up the new one");
    (clock::now() < until).then(|| Problem::new(Reason::Soaking, message).until(until))
}
