//! For a kind whose service lets only one resource have a name, or one in each domain.

use super::*;
use crate::clouds::openstack::service::KEYSTONE;

/// The service would refuse the create too, but would not say what has the name.
pub async fn require_free(links: &Links<'_, '_>, of: &'static Collection, new: &Value) -> Result<()> {
    let (name, session, resolver) = (text(&new["name"]), links.cloud.session().await?, &links.resolver);
    let domain = new["domain_id"].as_str().or(session.domain_id.as_deref()).unwrap_or("default");
    let candidates = match of.service.name == KEYSTONE.name {
        // Its domain is its parent's.
        true if new["parent_id"].is_string() && new["domain_id"].is_null() => return Ok(()),
        true => of.having(links.cloud, &[("name", name), ("domain_id", domain)]).await?,
        false => of.all(links.cloud).await?,
    };
    let is_own = |it: &Observed| {
        resolver.own_id() == Some(&it.id) || it.mark.as_ref().is_some_and(|it| it.key == resolver.mark().key)
    };
    let has_it = |it: &&Observed| it.text("name").to_lowercase() == name.to_lowercase() && !is_own(it);
    let Some(holder) = candidates.iter().find(has_it) else { return Ok(()) };
    resolver.wake_on(of.id());
    let (object, holder_in_words) = (resolver.object_of(of.id(), &holder.id), holder.in_words(links.cloud));
    let remedy = match (&object, &holder.mark) {
        (Some(object), _) if resolver.is_retiring(of.id(), &holder.id) => {
            return Err(resolver.waiting_for(object));
        }
        (Some(object), _) => format!("it belongs to {object}, so choose another"),
        (None, Some(_)) => "it has another object's owner mark, so choose another".to_owned(),
        (None, None) => {
            "choose another, or to use that one, put its id into the annotation crossplane.io/external-name"
                .to_owned()
        }
    };
    Err(Problem::new(Reason::NameTaken, format!("{holder_in_words} has that name; {remedy}")).about(&object))
}
