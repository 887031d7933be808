//! A pool member that gets no traffic while its server is changed (G14).
//!
//! The call that sets its weight to 0 also puts the real weight into a tag, so that no lost status can lose that. The
//! rest of settle sees the real weight, and the attribute [`TRAFFIC`].

use super::prelude::*;
use super::rest::{Members, Observed, marked_tags};

pub const TRAFFIC: &str = "traffic";
pub const ON: &str = "on";
pub const DRAINED: &str = "drained";
const TAG: &str = "settle-drained=";

pub fn reshape(member: &mut Members) {
    let tags = member.entry("tags").or_insert(Value::Null);
    let saved = items(tags).find_map(|tag| text(tag).strip_prefix(TAG)?.parse::<u32>().ok());
    *tags = items(tags).filter(|tag| !text(tag).starts_with(TAG)).cloned().collect();
    let traffic = match saved {
        None => ON,
        Some(weight) if member.get("weight") == Some(&json!(0)) => {
            member.insert("weight".to_owned(), weight.into());
            DRAINED
        }
        Some(_) => "on again by hand",
    };
    member.insert(TRAFFIC.to_owned(), traffic.into());
}

/// Undoes [`reshape`] for the body of a create or an update.
pub fn unshape(body: &mut Members, old: Option<&Observed>) {
    let (asked, has) = (body.shift_remove(TRAFFIC), old.map_or(ON, |it| it.text(TRAFFIC)));
    // Nobody would give an orphan its traffic back.
    let is_orphaned =
        body.get("tags").is_some_and(|tags| !items(tags).any(|it| text(it).starts_with(OWNER_KEY)));
    let drains = asked.as_ref().map_or(has, text) == DRAINED && !is_orphaned;
    if !drains && has == ON {
        return;
    }
    let weight = body.get("weight").cloned().or_else(|| old?.get("weight")).unwrap_or(json!(1));
    let tags = body
        .get("tags")
        .cloned()
        .or_else(|| old.map(|it| marked_tags(&it.attributes["tags"], it.mark.as_ref())));
    let saved = drains.then(|| json!(format!("{TAG}{weight}")));
    body.insert("tags".to_owned(), items(&tags.unwrap_or_default()).cloned().chain(saved).collect());
    body.insert("weight".to_owned(), if drains { json!(0) } else { weight });
}

pub fn is_drained(member: &Observed) -> bool {
    member.text(TRAFFIC) == DRAINED
}

/// Whether it takes requests just now.
pub fn is_working(member: &Observed) -> bool {
    !is_drained(member)
        && member.attributes["weight"] != 0
        && member.attributes["admin_state_up"] != false
        && member.text("operating_status") != "ERROR"
        && !matches!(member.state(), "PENDING_CREATE" | "PENDING_DELETE")
}
