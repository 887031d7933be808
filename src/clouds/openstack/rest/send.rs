//! The request that makes each of the shared changes, and what shows that it is done.

use super::desired::{entries_in, shown_by};
use super::matching::Matching;
use super::*;

/// `None` if it needs the spec, and that is missing.
pub fn request<N: RestKind, C>(
    change: &Change,
    call: &TypedCall<C>,
    observed: &Observed,
    desired: Option<&Desired>,
) -> Option<Request> {
    let in_metadata = observed.collection.mark == MarkIn::Metadata;
    Some(match change {
        Change::Update { settings } if settings.is_empty() => {
            update::<N>(observed, desired?.members_of(|it| call.covers(it.name)), observed.mark.clone())
        }
        Change::Update { settings } => {
            let members = ordered(call, settings).flat_map(|it| it.members.clone()).collect();
            update::<N>(observed, members, observed.mark.clone())
        }
        Change::Entries { list, add, remove } => {
            let list = shared_list::<N>(list)?;
            let alone = match (&add[..], &remove[..]) {
                ([entry], []) | ([], [entry]) => (list.set_one)(observed, entry, remove.is_empty()),
                _ => None,
            };
            alone.unwrap_or_else(|| {
                (list.set_all)(observed, entries_after(list, (add, remove), call, observed))
            })
        }
        Change::Metadata => set_metadata::<N, C>(call, observed, desired?)?,
        Change::SetExtraSpecs => {
            let (field, path) = extra_specs::<N>()?;
            let wanted = desired?.value(field);
            let ordered =
                Value::from_iter(call.keys_of(field).filter_map(|key| Some((key, wanted.get(key)?.clone()))));
            observed.call(Method::POST, &[path]).body(json!({"extra_specs": ordered}))
        }
        Change::RemoveExtraSpec { key } => observed.call(Method::DELETE, &[extra_specs::<N>()?.1, key]),
        Change::Member { field, id, adds } => (membership::of(N::FIELDS, field)?.1.set)(observed, id, *adds),
        Change::Mark { mark: Some(mark) } if in_metadata => {
            observed.call(Method::POST, &["metadata"]).body(json!({"metadata": {OWNER_KEY: mark}}))
        }
        Change::Mark { mark: None } if in_metadata => observed.call(Method::DELETE, &["metadata", OWNER_KEY]),
        Change::Mark { mark } => {
            let members = match observed.collection.mark {
                MarkIn::Tags => json!({"tags": observed.items("tags")}),
                _ => json!({"description": observed.text("description")}),
            };
            update::<N>(observed, without_nulls(members), mark.as_deref().map(Mark::parse))
        }
        Change::Repair { .. } => {
            let managed = desired?.members_of(|it| matches!(it.mending, Mending::Update(_)));
            let stored = managed.keys().map(|name| (name.clone(), observed.attributes[name].clone()));
            update::<N>(observed, without_nulls(stored.collect()), observed.mark.clone())
        }
        Change::Supersede => {
            let inherited = N::INHERITED.iter().map(|name| (*name, observed.attributes[name].clone()));
            let mut members = without_nulls(inherited.collect());
            members.extend(desired?.members_at_create());
            N::create(members, &desired?.mark)
        }
        Change::Delete => N::delete(observed),
    })
}

pub fn grade<N: RestKind, C>(change: &Change, call: &TypedCall<C>, observed: &Observed) -> Grade {
    let by_stamps = || call.grade_by(&shown_by(N::FIELDS, observed), &observed.health());
    let is_shown = match change {
        Change::Update { settings } if settings.is_empty() => return by_stamps(),
        Change::Update { settings } => ordered(call, settings).all(|setting| {
            let row = N::FIELDS.iter().find(|it| it.name == setting.field);
            row.map_or(Matching::USUAL, |it| it.matching).satisfies(&observed.attributes, &setting.members)
        }),
        Change::Entries { list, add, remove } => shared_list::<N>(list)
            .is_some_and(|list| list.read(observed) == entries_after(list, (add, remove), call, observed)),
        Change::Metadata | Change::SetExtraSpecs | Change::RemoveExtraSpec { .. } => return by_stamps(),
        Change::Member { field, id, adds } => membership::of(N::FIELDS, field)
            .is_some_and(|(member, _)| observed.sorted(&member).contains(id) == *adds),
        Change::Mark { mark } => {
            let is_shown = observed.mark == mark.as_deref().map(Mark::parse);
            // Metadata is written apart from the resource, whatever state that is in.
            if observed.collection.mark == MarkIn::Metadata {
                return if is_shown { Grade::Done } else { Grade::NoTrace };
            }
            is_shown
        }
        // It had failed before, so only a later failure is this call's.
        Change::Repair { after }
            if matches!(observed.health(), Health::Failed { .. }) && observed.get("updated_at") == *after =>
        {
            return Grade::NoTrace;
        }
        Change::Repair { .. } => true,
        // The guard itself sees a successor appear.
        Change::Supersede => return Grade::NoTrace,
        Change::Delete => return (observed.collection.grade_deletion)(&observed.health()),
    };
    (observed.collection.grade_update)(is_shown, observed)
}

/// A step of a teardown names no fields.
fn ordered<'a, C>(call: &'a TypedCall<C>, settings: &'a [Setting]) -> impl Iterator<Item = &'a Setting> {
    settings.iter().filter(|it| call.fields.is_empty() || call.covers(&it.field))
}

fn update<N: RestKind>(observed: &Observed, mut members: Members, mark: Option<Mark>) -> Request {
    if let Some(tags) = members.get_mut("tags").filter(|_| observed.collection.mark == MarkIn::Tags) {
        *tags = marked_tags(tags, mark.as_ref());
    }
    let description =
        members.get_mut("description").filter(|_| observed.collection.mark == MarkIn::Description);
    let Some(description) = description else { return N::update(observed, members) };
    *description = Description::parse(description.as_str()).with_mark(mark).whole().into();
    // The text or the mark is only written back, and must not undo a change that came between.
    N::update(observed, members).at_revision(observed.get("revision_number"))
}

/// The field, and its path.
fn extra_specs<N: RestKind>() -> Option<(&'static str, &'static str)> {
    N::FIELDS.iter().find_map(|field| match field.mending {
        Mending::ExtraSpecs(path) => Some((field.name, path)),
        _ => None,
    })
}

fn shared_list<N: RestKind>(name: &str) -> Option<&'static SharedList> {
    N::FIELDS.iter().find_map(|field| match field.mending {
        Mending::Entries(list) if list.name == name => Some(list),
        _ => None,
    })
}

/// The whole list, with the call carried out. A teardown's call lists no fields, and means all.
fn entries_after<C>(
    list: &SharedList,
    (add, remove): (&[String], &[String]),
    call: &TypedCall<C>,
    observed: &Observed,
) -> Vec<String> {
    let is_ordered = |entry: &String| call.fields.is_empty() || call.covers(&list.field_of(entry));
    let mut entries = list.read(observed);
    entries.retain(|entry| !(remove.contains(entry) && is_ordered(entry)));
    entries.extend(add.iter().filter(|entry| is_ordered(entry)).cloned());
    entries.sort();
    entries.dedup();
    entries
}

/// POST merges. A key may hold what no URL can, so to remove one, PUT replaces them all.
fn set_metadata<N: RestKind, C>(
    call: &TypedCall<C>,
    observed: &Observed,
    desired: &Desired,
) -> Option<Request> {
    let (field, the_clouds) = N::FIELDS.iter().find_map(|field| match field.mending {
        Mending::Metadata(keys) => Some((field.name, keys)),
        _ => None,
    })?;
    let (actual, wanted) = (entries_in(&observed.attributes["metadata"]), entries_in(desired.value(field)));
    let (mut metadata, ordered) =
        (call.apply_to(field, &actual, Some(&wanted)), Vec::from_iter(call.keys_of(field)));
    // Only where the mark rides in it has it a URL of its own.
    if observed.collection.mark != MarkIn::Metadata {
        let changes = Value::from_iter(ordered.iter().map(|key| (*key, json!(metadata.get(*key)))));
        return Some(N::update(observed, without_nulls(json!({"metadata": changes}))));
    }
    let only_sets = ordered.iter().all(|key| metadata.contains_key(*key));
    metadata.retain(|key, _| ordered.contains(&&**key) || !(only_sets || the_clouds.contains(&&**key)));
    let method = if only_sets { Method::POST } else { Method::PUT };
    Some(observed.call(method, &["metadata"]).body(json!({"metadata": metadata})))
}
