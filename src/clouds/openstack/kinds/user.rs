//! User: one who logs in with a password.

use super::prelude::*;
use crate::clouds::openstack::identity::{DOMAIN, PROJECTS, USERS, own_login};

pub struct User;

/// The user as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = rules::not_both_id_and_ref("defaultProjectId"))]
pub struct UserSpec {
    /// The user's name, which its domain has only once. Defaults to the object's.
    #[schemars(length(max = 255))]
    name: Option<String>,
    /// Free text. settle adds its owner mark to it.
    #[schemars(length(max = 200))]
    #[x_kube(validation = rules::no_mark_in_text())]
    description: Option<String>,
    /// The id of its domain. Defaults to the credentials' scope, or else to default. Changing it replaces the user.
    #[schemars(length(max = 64))]
    domain_id: Option<String>,
    /// The project of a login that names none. It gives no role there.
    #[schemars(length(max = 64))]
    default_project_id: Option<String>,
    /// A Project, in place of defaultProjectId.
    default_project_id_ref: Option<ObjectRef>,
    /// Where to reach the person behind it.
    #[schemars(length(max = 255))]
    email: Option<String>,
    /// False ends its logins, also those by its application credentials.
    enabled: Option<bool>,
    /// Its password. Without this a new user gets one, which the Secret NAME-password keeps.
    password_secret_ref: Option<SecretKeyRef>,
    /// True lets it log in with the password that it was given, where the cloud demands a change first.
    ignore_change_password_upon_first_use: Option<bool>,
    /// True keeps its password valid, where the cloud lets passwords expire.
    ignore_password_expiry: Option<bool>,
    /// True keeps failed logins from locking it out.
    ignore_lockout_failure_attempts: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserObservation {
    name: Option<String>,
    domain_id: Option<String>,
    default_project_id: Option<String>,
    password_expires_at: Option<String>,
}

const OPTIONS: &[Field] = &[
    Field::part("ignoreChangePasswordUponFirstUse"),
    Field::part("ignorePasswordExpiry"),
    Field::part("ignoreLockoutFailureAttempts"),
];

impl RestKind for User {
    const COLLECTION: &Collection = USERS;
    const KIND: Info = Info {
        connection_suffix: Some("-user"),
        ..USERS
            .info("A user in OpenStack Keystone.", Some("its roles, key pairs and application credentials"))
    };
    const FIELDS: &[Field] = &[
        TRIMMED_NAME,
        DESCRIPTION,
        DOMAIN,
        Field::new("defaultProjectId", IN_PLACE).link(PROJECTS, By::Id),
        Field::new("email", IN_PLACE),
        Field::new("enabled", IN_PLACE).usually("true"),
        Field::new("options", IN_PLACE).group(OPTIONS),
    ];

    type Spec = UserSpec;
    type Details = UserObservation;
    type Action = UserAction;

    async fn adjust(
        desired: &mut Desired,
        spec: &UserSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        let given = spec.password_secret_ref.as_ref();
        let password = links.resolver.password(given, "-password", observed.is_some()).await?;
        if let Some(password) = &password {
            let step = Step::new("SetPassword", Impact::InPlace, USERS.change, UserAction::SetPassword);
            desired.add(password.target(), [password.difference(step)]);
            desired.also_at_create.insert(Password::FIELD.to_owned(), password.expose().into());
        }
        desired.connection = observed.map(|user| {
            entries_of([
                ("id", Some(&*user.id)),
                ("username", Some(user.text("name"))),
                ("domainId", Some(user.text("domain_id"))),
                (Password::FIELD, password.as_ref().map(Password::expose)),
            ])
        });
        Ok(())
    }

    fn observe(user: &Observed) -> UserObservation {
        UserObservation {
            name: user.get("name"),
            domain_id: user.get("domain_id"),
            default_project_id: user.get("default_project_id"),
            password_expires_at: user.get("password_expires_at"),
        }
    }

    /// Its own application credentials hold nothing up, or it could keep itself from being deleted.
    async fn blockers(cloud: &OpenStack, user: &Observed) -> Result<Vec<Blocker>> {
        Ok(Vec::from_iter((cloud.session().await?.user_id.as_ref() == Some(&user.id)).then(own_login)))
    }

    fn create(members: Members, mark: &Mark) -> Request {
        let password = members.get(Password::FIELD).map(|it| text(it).into());
        USERS.post(members, mark).concealing(password)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum UserAction {
    /// It ends the user's tokens, even if the password is the same.
    SetPassword,
}

impl Action for UserAction {
    fn request(&self, user: &Observed, desired: Option<&Desired>) -> Option<Request> {
        let password = desired?.also_at_create.get(Password::FIELD)?;
        Some(
            user.update(without_nulls(json!({"password": password}))).concealing(Some(text(password).into())),
        )
    }

    fn grade(&self, _: &Observed) -> Grade {
        Grade::Acknowledged
    }
}
