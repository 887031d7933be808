//! A list of ids that a resource does not show, such as a group's users. It has a listing of its own, and one call for each change.

use super::*;

pub struct Membership {
    /// Below the resource.
    pub path: &'static str,
    /// What holds the list in a reply, and what holds the id in each item.
    pub listed_in: (&'static str, &'static str),
    /// Without this, the list is empty and cannot be asked for.
    pub applies_to: fn(&Observed) -> bool,
    /// The request that adds an id, or with false removes it.
    pub set: fn(&Observed, &str, bool) -> Request,
}

fn rows(fields: &[Field]) -> impl Iterator<Item = (&Field, &'static Membership)> {
    fields.iter().filter_map(|field| match field.mending {
        Mending::Membership(membership) => Some((field, membership)),
        _ => None,
    })
}

/// With the attribute that holds it.
pub(super) fn of(fields: &[Field], name: &str) -> Option<(String, &'static Membership)> {
    rows(fields).find(|(field, _)| field.name == name).map(|(field, it)| (field.member(), it))
}

/// Adds the lists to its attributes, as far as the credentials may read them.
pub async fn read_into(cloud: &OpenStack, fields: &[Field], observed: &mut Observed) -> Result<()> {
    for (field, Membership { path, listed_in: (many, id), applies_to, .. }) in rows(fields) {
        let mut ids = Vec::new();
        if applies_to(observed) {
            let read = |item: Value| Ok(item[id].as_str().map(str::to_owned));
            match Box::pin(cloud.list(observed.call(Method::GET, &[path]), many, read)).await {
                Err(problem) if problem.reason == Reason::Forbidden => continue,
                outcome => ids = outcome?,
            }
        }
        ids.sort();
        observed.attributes[field.member()] = ids.into();
    }
    Ok(())
}

/// Each takes a call, and a cloud may have thousands. So those without a mark are left out, to be read by id.
pub async fn read_into_marked(cloud: &OpenStack, fields: &[Field], all: &mut Vec<Observed>) -> Result<()> {
    if rows(fields).next().is_some() {
        all.retain(|it| it.mark.is_some());
        for observed in all {
            read_into(cloud, fields, observed).await?;
        }
    }
    Ok(())
}

/// Removals go first, so that an id which is refused keeps nobody in.
pub(super) fn next_step(field: &Field, wanted: &Value, observed: &Observed) -> Fix {
    let (wanted, present) = (items(wanted).as_slice(), observed.items(&field.member()));
    let spare = present.iter().find(|it| !wanted.contains(it));
    let id = spare.or_else(|| wanted.iter().find(|it| !present.contains(it))).map_or("", text);
    let change = Change::Member { field: field.name.to_owned(), id: id.to_owned(), adds: spare.is_none() };
    change.step(observed.collection).about(id).into()
}
