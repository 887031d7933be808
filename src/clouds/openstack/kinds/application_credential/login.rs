//! Keystone makes a credential only for the user who asks, and in the project of that token.

use secrecy::SecretString;

use super::super::prelude::*;
use super::super::{RoleAssignment, User};
use crate::clouds::openstack::identity::{PROJECTS, USERS};

/// `None` where the config's own token will do.
pub async fn token(links: &mut Links<'_, '_>, user: &str, project: &str) -> Result<Option<SecretString>> {
    let (cloud, resolver) = (links.cloud, &mut *links.resolver);
    let session = cloud.session().await?;
    let is_own = session.user_id.as_deref() == Some(user) && session.project_id == project;
    let object = resolver.uses::<User>(user)?.filter(|_| !is_own || session.is_restricted);
    let Some((key, secret)) = object.and_then(|it| Some((it.key, it.connection_secret?))) else {
        let message = "Keystone makes an application credential only for the user who asks, and in the project of that \
                       login; name a User of this namespace in userIdRef, or use a config that has that login";
        return is_own.then_some(None).ok_or_else(|| invalid_spec(message));
    };
    await_roles(resolver, project)?;
    let secret = resolver.secret(&secret).await.map_err(|problem| match problem.reason {
        Reason::SecretMissing => resolver.waiting_for(&key),
        _ => problem,
    })?;
    let password = secret.text(Password::FIELD).map_err(|_| {
        invalid_spec(format!("settle does not know the password of {key}; give that a passwordSecretRef"))
            .about([&key])
    })?;
    let refused = || {
        resolver.wake_on(USERS.id());
        let message = format!(
            "{key} cannot log in to project {project}; give it a role there with a RoleAssignment, and check that both are enabled"
        );
        resolver.awaiting(RoleAssignment::ID, message)
    };
    cloud.keystone.token_of(&cloud.gate, (user, password), project).await?.map(Some).ok_or_else(refused)
}

/// It gets the roles that its user has just then, so those that are on their way come first.
fn await_roles(resolver: &Resolver<'_>, project: &str) -> Result<()> {
    let object = resolver.object_of(PROJECTS.id(), project);
    let is_there = |(_, spec): &(_, Value)| {
        spec["projectId"] == project
            || object.as_ref().is_some_and(|it| spec["projectIdRef"]["name"] == it.name)
    };
    let coming = resolver.unmade(RoleAssignment::ID).into_iter().find(is_there);
    coming.map_or(Ok(()), |(key, _)| Err(resolver.waiting_for(&key)))
}
