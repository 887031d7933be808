//! Images, as several kinds speak of them.
//!
//! settle makes an image hidden, and with a tag that says so, until its data has the right checksum. The rest of settle
//! sees that as the attribute [`VERIFIED`].

use super::prelude::*;
use super::rest::{Collection, MarkIn, Members, Observed, marked_tags};
use super::service::GLANCE;

/// The mark is a tag, since a server's snapshots inherit its image's properties.
pub const IMAGES: &Collection = &Collection {
    mark: MarkIn::Tags,
    reshape,
    unshape,
    required: &["status"],
    health,
    ..Collection::new(&GLANCE, ("Image", "image"), ("images", "image"))
};

pub const VERIFIED: &str = "verified";
const UNVERIFIED_TAG: &str = "settle-unverified";
/// Glance has an image's properties beside these, and beside those that begin with `os_glance`.
const GLANCES_OWN: &str = "checksum container_format created_at direct_url disk_format file id locations min_disk min_ram \
    name os_hash_algo os_hash_value os_hidden owner protected schema self size status stores tags updated_at virtual_size \
    visibility";

pub fn is_a_property(name: &str) -> bool {
    !name.starts_with("os_glance") && GLANCES_OWN.split(' ').all(|own| own != name)
}

fn reshape(image: &mut Members) {
    let (properties, own): (Members, Members) =
        std::mem::take(image).into_iter().partition(|(it, _)| is_a_property(it));
    *image = own;
    let tags = image.entry("tags").or_insert(Value::Null);
    let is_verified = !items(tags).any(|it| it == UNVERIFIED_TAG);
    *tags = items(tags).filter(|it| *it != UNVERIFIED_TAG).cloned().collect();
    let owner = image.get("owner").cloned().unwrap_or_default();
    let derived = [("metadata", properties.into()), (VERIFIED, is_verified.into()), ("project_id", owner)];
    image.extend(derived.map(|(name, value)| (name.to_owned(), value)));
}

fn unshape(body: &mut Members, old: Option<&Observed>) {
    let asked = body.shift_remove(VERIFIED);
    let is_verified = asked.as_ref().or(old.map(|it| &it.attributes[VERIFIED])).is_none_or(|it| it == true);
    let kept =
        old.filter(|_| asked.is_some()).map(|it| marked_tags(&it.attributes["tags"], it.mark.as_ref()));
    if let Some(tags) = body.get("tags").cloned().or(kept) {
        body.insert(
            "tags".to_owned(),
            items(&tags).cloned().chain((!is_verified).then(|| UNVERIFIED_TAG.into())).collect(),
        );
    }
    if let Some(Value::Object(properties)) = body.shift_remove("metadata") {
        body.extend(properties);
    }
}

fn health(image: &Observed) -> Health {
    match image.state() {
        "active" => Health::Usable,
        "queued" => Health::Ailing("it has no data".to_owned()),
        "deactivated" => Health::Held(format!(
            "an administrator can end that with: openstack image set --activate {}",
            image.id
        )),
        "killed" => Health::Failed { cause: "Glance could not store its data".to_owned(), empty: true },
        "deleted" | "pending_delete" => Health::Going,
        _ => Health::Busy,
    }
}

/// An Image has its id long before it has its data.
pub fn require_usable<P>(image: &Referent<P>, resolver: &Resolver<'_>) -> Result<()> {
    match image.at_provider.get("usable") == Some(&json!(true)) {
        true => Ok(()),
        false => Err(resolver.waiting_for(&image.key)),
    }
}
