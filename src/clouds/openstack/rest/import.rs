//! A resource as the spec that it matches, by its kind's rows.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::desired::entries_in;
use super::field::Shape;
use super::*;
use crate::clouds::openstack::service::id_in_url;
use crate::kind::survey::{Existing, link_to, users_own};

/// All that the project has. It is listed once, however many kinds ask.
pub async fn all(
    cloud: &OpenStack,
    survey: &mut Survey<'_>,
    collection: &'static Collection,
) -> Option<Arc<Vec<Observed>>> {
    all_by(cloud, survey, collection, || collection.all(cloud)).await
}

/// The same, with their memberships.
pub async fn whole(
    cloud: &OpenStack,
    survey: &mut Survey<'_>,
    collection: &'static Collection,
    fields: &[Field],
) -> Option<Arc<Vec<Observed>>> {
    let mut all = all(cloud, survey, collection).await?;
    if fields.iter().any(|it| matches!(it.mending, Mending::Membership(_))) {
        for observed in Arc::make_mut(&mut all) {
            let read = || async {
                let mut whole = observed.clone();
                membership::read_into(cloud, fields, &mut whole).await.map(|()| whole)
            };
            *observed = survey.read(&observed.in_words(cloud), read).await?;
        }
    }
    Some(all)
}

/// Whether the import is about more than a project. Otherwise it has only the strays of what belongs to the whole cloud.
pub fn goes_beyond_the_project(survey: &Survey<'_>) -> bool {
    !survey.kinds.is_empty() || survey.findings.in_reach.is_some()
}

/// The same, with nothing on a cloud that has no Cinder.
pub async fn in_cinder(
    cloud: &OpenStack,
    survey: &mut Survey<'_>,
    collection: &'static Collection,
) -> Option<Arc<Vec<Observed>>> {
    let has_cinder = survey.shared("the catalog", || cloud.offers(&CINDER)).await?;
    if *has_cinder { all(cloud, survey, collection).await } else { Some(Arc::default()) }
}

/// The same by another listing. A service that the cloud lacks has nothing, and so has one that is closed to these
/// credentials, unless its kind was asked for.
pub async fn all_by<F: Future<Output = Result<Vec<Observed>>>>(
    cloud: &OpenStack,
    survey: &mut Survey<'_>,
    collection: &'static Collection,
    listing: impl Fn() -> F,
) -> Option<Arc<Vec<Observed>>> {
    let is_optional =
        collection.service.is_optional || collection.extension.is_some() || collection.is_of_the_cloud;
    let may_be_absent = is_optional && !survey.kinds.contains(&collection.id());
    let (was_closed, only_strays) =
        (AtomicBool::new(false), collection.is_of_the_cloud && !goes_beyond_the_project(survey));
    let read = || async {
        if may_be_absent && !collection.is_offered(cloud).await? {
            return Ok(Vec::new());
        }
        match listing().await {
            Err(problem) if may_be_absent && problem.reason == Reason::Forbidden => {
                was_closed.store(!only_strays, Ordering::Relaxed);
                Ok(Vec::new())
            }
            Ok(all) if only_strays => Ok(all.into_iter().filter(|it| it.mark.is_some()).collect()),
            outcome => outcome,
        }
    };
    let all = survey.shared(&in_the_plural(collection.noun), read).await;
    let closed = match collection.service.is_optional {
        true => format!("what {} has", collection.service.name),
        false => format!("the list of {}", in_the_plural(collection.noun)),
    };
    let remark = format!("left out, since these credentials may not read it: {closed}");
    if was_closed.into_inner() && !survey.findings.remarks.contains(&remark) {
        survey.remark(remark);
    }
    without_those_of_kubernetes(cloud, survey, collection, all?).await
}

/// Its controllers would undo what settle does to them. Their parts are left out with them.
async fn without_those_of_kubernetes(
    cloud: &OpenStack,
    survey: &mut Survey<'_>,
    collection: &'static Collection,
    listed: Arc<Vec<Observed>>,
) -> Option<Arc<Vec<Observed>>> {
    let wholes = match collection.parent.filter(|_| !listed.is_empty() && !collection.is_of_the_cloud) {
        Some(parent) => Some((parent.member, Box::pin(all(cloud, survey, parent.collection)).await?)),
        None => None,
    };
    let kept = HashSet::<&str>::from_iter(wholes.iter().flat_map(|(_, all)| all.iter()).map(|it| &*it.id));
    let stays = |it: &&Observed| {
        !(collection.is_of_kubernetes)(it)
            && wholes.as_ref().is_none_or(|(member, _)| kept.contains(it.text(member)))
    };
    let remark = format!("left out, since Kubernetes manages them: some {}", in_the_plural(collection.noun));
    if listed.iter().any(collection.is_of_kubernetes) && !survey.findings.remarks.contains(&remark) {
        survey.remark(remark);
    }
    Some(if listed.iter().all(|it| stays(&it)) {
        listed
    } else {
        Arc::new(listed.iter().filter(stays).cloned().collect())
    })
}

/// The fields in `own` take the place of what the rows give.
pub fn add<'s>(
    survey: &'s mut Survey<'_>,
    fields: &[Field],
    observed: &Observed,
    own: Value,
) -> &'s mut Existing {
    let (Observed { collection, id, .. }, mut fields) = (observed, fields.to_vec());
    fields.sort_by_key(|field| (!matches!(field.shape, Shape::Name), !field.is_required));
    let mut spec = spec_of(&fields, &observed.attributes);
    for (field, value) in own.as_object().into_iter().flatten() {
        spec[field] = value.clone();
    }
    let shares_with_mark = matches!(collection.mark, MarkIn::Description | MarkIn::FinalDescription);
    let (_, room) = collection.description;
    if shares_with_mark && observed.text("description").chars().count() > room {
        spec["description"] = Value::Null;
        if collection.mark == MarkIn::Description {
            survey.remark(format!(
                "{} {id} needs room for its owner mark; shorten its description to {room} characters before it is managed",
                collection.noun
            ));
        }
    }
    let added = survey.add_of_kind(collection.id(), id, observed.text("name"), spec);
    added.whole = collection.parent.map(|it| (it.collection.kind, observed.text(it.member).to_owned()));
    added.marked(observed.mark.as_ref())
}

fn spec_of(fields: &[Field], attributes: &Value) -> Value {
    let mut spec = json!({});
    for field in fields.iter().filter(|field| field.is_imported) {
        let shown = &attributes[field.member()];
        let value = match (field.shape, field.mending) {
            _ if field.usual == Some(&field.matching.write(shown)) => continue,
            (Shape::Group(parts), _) => {
                let group = spec_of(parts, shown);
                group.as_object().into_iter().flatten().for_each(|(name, part)| spec[name] = part.clone());
                continue;
            }
            (_, Mending::Metadata(keys)) => json!(users_own(&entries_in(shown), |key| keys.contains(&key))),
            (Shape::NullIfTrue, _) => json!(shown.is_null().then_some(true)),
            (Shape::Link(to, by), _) => link(to, by, shown),
            (Shape::Links(to, by), _) => items(shown).map(|it| link(to, by, it)).collect(),
            (Shape::Items(parts), _) => items(shown).map(|item| spec_of(parts, item)).collect(),
            (Shape::Plain | Shape::Name, _) => {
                let mut value = shown.clone();
                // The service's order may change from one run to the next.
                if let Some(list) = value.as_array_mut().filter(|_| !field.matching.is_ordered) {
                    list.sort_by(|a, b| text(a).cmp(text(b)));
                }
                value
            }
        };
        *field.name.split('.').fold(&mut spec, |it, name| &mut it[name]) = value;
    }
    spec
}

fn link(to: &Collection, by: By, shown: &Value) -> Value {
    match by {
        By::Url => link_to(to.kind, id_in_url(text(shown)), text(shown)),
        _ => to.link(text(shown)),
    }
}

pub(super) fn in_the_plural(noun: &str) -> String {
    noun.strip_suffix("cy").map_or_else(|| format!("{noun}s"), |stem| format!("{stem}cies"))
}
