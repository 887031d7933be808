//! A spec in the service's words, and how a resource differs from it.

use std::collections::BTreeMap;

use secrecy::SecretString;

use super::*;
use crate::clouds::openstack::service::is_uuid;
use crate::guard::{LettingGo, Value};

pub struct Desired {
    rows: Vec<Row>,
    /// The entries of lists that cannot be added yet, by their fields.
    waits: BTreeMap<String, Problem>,
    /// What the kind has compared by itself.
    targets: Vec<Target>,
    differences: Vec<Difference>,
    /// Ids, with what people call them.
    names: Vec<(String, String)>,
    /// What a create sends besides the rows.
    pub also_at_create: Members,
    /// For the connection Secret, in place of what the resource shows.
    pub connection: Option<Entries>,
    /// For its writes, in place of the account's.
    pub token: Option<SecretString>,
    pub mark: Mark,
    pub dependants_let_go: LettingGo,
    pub predecessor_stays: Option<Problem>,
    pub findings: Findings,
}

struct Row {
    field: Field,
    /// Empty if the field is unmanaged.
    members: Members,
    /// In place of what its mending gives.
    fix: Option<Fix>,
    awaits: Option<Box<Problem>>,
}

impl Desired {
    pub(super) async fn resolve(
        fields: &[Field],
        mut spec: serde_json::Value,
        links: &mut Links<'_, '_>,
    ) -> Result<Self> {
        let mut rows = Vec::new();
        for field in fields {
            for link in field.link_texts(&spec, "") {
                if let Some(given) = spec.pointer_mut(&link.pointer) {
                    *given = Box::pin(links.find(link.to, link.by, link.field, text(given))).await?.into();
                }
            }
            let members = field.value(&spec, links.resolver)?.map(|value| (field.member(), value));
            rows.push(Row { field: *field, members: members.into_iter().collect(), fix: None, awaits: None });
        }
        let (waits, targets, differences, also_at_create, dependants_let_go, findings) = Default::default();
        let (mark, names) = (links.resolver.mark().clone(), links.resolver.names());
        Ok(Self {
            rows,
            waits,
            targets,
            differences,
            names,
            also_at_create,
            connection: None,
            token: None,
            mark,
            dependants_let_go,
            predecessor_stays: None,
            findings,
        })
    }

    // What a kind may look at and adjust. `field` is the name of a row.

    /// Null if it is unmanaged.
    pub fn value(&self, field: &str) -> &serde_json::Value {
        self.rows.iter().find(|row| row.field.name == field).map_or(&serde_json::Value::Null, Row::value)
    }

    pub fn differs(&self, field: &str, observed: &Observed) -> bool {
        self.managed().any(|row| row.field.name == field && row.differs(observed))
    }

    pub fn needs_a_replacement(&self, observed: &Observed) -> bool {
        self.managed().any(|row| matches!(row.field.mending, Mending::Replace) && row.differs(observed))
    }

    fn edit(&mut self, field: &str, edit: impl FnOnce(&mut Row)) {
        let row = self.rows.iter_mut().find(|row| row.field.name == field);
        edit(row.expect("a kind names only rows of its own table"));
    }

    pub fn set(&mut self, field: &str, value: impl Serialize) {
        self.edit(field, |row| row.members = Members::from_iter([(row.field.member(), json!(value))]));
    }

    pub fn unset(&mut self, field: &str) {
        self.set_members(field, Members::new());
    }

    /// For members that the service takes only together.
    pub fn set_members(&mut self, field: &str, members: Members) {
        self.edit(field, |row| row.members = members);
    }

    pub fn mend(&mut self, field: &str, mending: Mending) {
        self.edit(field, |row| row.field.mending = mending);
    }

    /// What to do about a difference, as things are.
    pub fn fix(&mut self, field: &str, fix: Fix) {
        self.edit(field, |row| row.fix = Some(fix));
    }

    /// Keeps the field out of a create and of any update, until `problem` has passed.
    pub fn hold(&mut self, field: &str, problem: Problem) {
        self.mend(field, Mending::UpdateAfterCreate(Impact::InPlace));
        self.fix(field, Fix::Await(problem));
    }

    /// Its step is known, and goes once others have made way.
    pub fn postpone(&mut self, field: &str, problem: Problem) {
        self.edit(field, |row| row.awaits = Some(Box::new(problem)));
    }

    pub fn hold_entry(&mut self, list: &SharedList, entry: &str, problem: Problem) {
        self.waits.insert(list.field_of(entry), problem);
    }

    /// For what no row can compare.
    pub fn add(&mut self, target: Target, differences: impl IntoIterator<Item = Difference>) {
        self.targets.push(target);
        self.differences.extend(differences);
    }

    /// The same for two values. `observed` is missing before a create.
    pub fn compare(&mut self, field: &str, wanted: Value, observed: Option<Value>, fix: Fix) {
        let difference =
            observed.filter(|it| it.stamp != wanted.stamp).map(|it| Difference::new(field, it, fix));
        self.add(Target::new(field, wanted), difference);
    }

    // What the guard and the requests need.

    /// A failure is a difference like any other, so its repair is tried a few times, and not for ever (G5).
    pub(super) fn repair(&mut self, observed: Option<&Observed>) {
        let failed = observed.filter(|it| matches!(it.health(), Health::Failed { .. }));
        let difference = failed.map(|it| {
            let step = Change::Repair { after: it.get("updated_at") }.step(it.collection);
            Difference::new("state", Value::text(it.state()), step)
        });
        self.add(Target::new("state", Value::text("ACTIVE")), difference);
    }

    pub(super) fn leave_edits_to_replacement(&mut self, old: &Observed) {
        let replaces =
            |row: &Row| matches!(row.field.mending, Mending::Replace | Mending::Parent) && row.fix.is_none();
        if self.managed().any(|row| replaces(row) && row.differs(old)) {
            for row in self.rows.iter_mut().filter(|row| matches!(row.field.mending, Mending::Update(_))) {
                (row.field.mending, row.fix) = (Mending::Replace, None);
            }
        }
    }

    fn managed(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| !row.members.is_empty())
    }

    pub(super) fn members_of(&self, is_meant: impl Fn(&Field) -> bool) -> Members {
        self.managed().filter(|row| is_meant(&row.field)).flat_map(|row| row.members.clone()).collect()
    }

    pub fn members_at_create(&self) -> Members {
        self.members_of(is_set_by_create).into_iter().chain(self.also_at_create.clone()).collect()
    }

    /// The value whose stamp is made of `text`, with names where that has ids.
    pub fn in_words(&self, text: &str) -> Value {
        // With a name in it, a URL would pass for one that exists.
        let ids = self.names.iter().filter(|(id, _)| is_uuid(id) && !text.contains(&format!("/{id}")));
        Value::labelled(text, &ids.fold(text.to_owned(), |words, (id, name)| words.replace(id, name)))
    }

    pub(super) fn targets(&self) -> Vec<Target> {
        let of_row = |row: &Row| {
            let targets = fields(&row.field, &row.members, &|text| self.in_words(text)).targets();
            Vec::from_iter(targets.into_iter().map(|it| it.set_by_create_if(is_set_by_create(&row.field))))
        };
        self.managed().flat_map(of_row).chain(self.targets.iter().cloned()).collect()
    }

    pub(super) fn differences(&self, observed: &Observed, applied: &[&str]) -> Vec<Difference> {
        let differs = |row: &&Row| row.differs(observed);
        let (differing, of) = (Vec::from_iter(self.managed().filter(differs)), observed.collection);
        let mut found = Vec::new();
        for row @ Row { field, members, .. } in self.managed() {
            let by_key = |fix: &dyn Fn(&str) -> Fix| {
                fields(field, members, &Value::text).differences(&shown_by(&[*field], observed), applied, fix)
            };
            let differing_by = |fix: Fix| {
                let shown =
                    field.matching.written(&field.matching.counterpart(&observed.attributes, members));
                let fix = match row.fix.clone().unwrap_or(fix) {
                    Fix::Step(step) => {
                        Step { awaits: row.awaits.clone(), if_ignored: field.if_dropped, ..step }.into()
                    }
                    // Only a create sets it, and a second one would fare no better.
                    Fix::Replace
                        if let Some(why) = field.if_dropped
                            && applied.contains(&field.name)
                            && observed.text(&field.member()).is_empty() =>
                    {
                        Fix::Impossible(format!("the {} did not get it. {why}", of.noun))
                    }
                    other => other,
                };
                vec![Difference::new(field.name, self.in_words(&shown), fix)]
            };
            found.extend(match field.mending {
                Mending::Entries(list) => by_key(&|entry| self.fix_entry(list, entry, observed, applied)),
                Mending::Metadata(_) => by_key(&|_| Change::Metadata.step(of).into()),
                Mending::ExtraSpecs(_) => by_key(&|entry| match &entry[field.name.len() + 1..] {
                    key if row.value().get(key).is_some() => Change::SetExtraSpecs.step(of).into(),
                    key => Change::RemoveExtraSpec { key: key.to_owned() }.step(of).about(key).into(),
                }),
                Mending::Parent | Mending::CreateOnly => continue,
                _ if !differs(&row) => continue,
                Mending::Update(_) | Mending::UpdateAfterCreate(_) => {
                    differing_by(update(field.name, &differing, observed).into())
                }
                Mending::UpdateTogether => {
                    differing_by(Change::Update { settings: Vec::new() }.step(of).into())
                }
                Mending::By(fix) => differing_by(fix(row.value(), observed)),
                Mending::Membership(_) => differing_by(membership::next_step(field, row.value(), observed)),
                Mending::Replace => differing_by(Fix::Replace),
                Mending::ReplaceIfEdited => vec![Difference::unreadable(field.name, Fix::Replace)],
            });
        }
        // That keeps its stamp, so putting back what the spec has dropped is no edit.
        let unset = self.rows.iter().filter(|row| row.members.is_empty()).map(|row| row.field);
        let dropped =
            unset.filter(|it| matches!(it.mending, Mending::ReplaceIfEdited) && applied.contains(&it.name));
        found.extend(dropped.map(|field| Difference::unreadable(field.name, Fix::Replace)));
        found.extend(self.differences.iter().cloned());
        found
    }

    fn fix_entry(&self, list: &SharedList, field: &str, observed: &Observed, applied: &[&str]) -> Fix {
        if let Some(wait) = self.waits.get(field) {
            return Fix::Await(wait.clone());
        }
        let (mut wanted, actual) =
            (list.entries(items(self.value(list.field)).as_slice()), list.read(observed));
        wanted.dedup();
        let is_its_own = |entry: &&String| list.field_of(entry) == field;
        let own = wanted.iter().chain(&actual).find(is_its_own);
        let goes_alone = own.is_some_and(|entry| (list.set_one)(observed, entry, true).is_some());
        let goes_along = |entry: &&String| !goes_alone || is_its_own(entry);
        let is_due =
            |entry: &&String| !actual.contains(entry) && !self.waits.contains_key(&list.field_of(entry));
        let is_dropped =
            |entry: &&String| !wanted.contains(entry) && applied.contains(&&*list.field_of(entry));
        let add = wanted.iter().filter(is_due).filter(goes_along).cloned().collect();
        let remove = actual.iter().filter(is_dropped).filter(goes_along).cloned().collect();
        list.step(observed.collection, add, remove).into()
    }

    /// A service refuses a create in its own words, so this adds the spec's.
    pub(super) fn naming_the_field(&self, answer: Answer) -> Answer {
        let Answer::Refused(mut problem) = answer else { return answer };
        let said = problem.message.to_lowercase().replace('_', " ");
        let is_meant = |member: &String| said.contains(member.replace('_', " ").trim_end_matches('s'));
        let meant =
            self.managed().filter(|row| is_set_by_create(&row.field) && row.members.keys().any(is_meant));
        let fields = Vec::from_iter(meant.map(|row| format!("spec.forProvider.{}", row.field.name)));
        if !fields.is_empty() && problem.reason != Reason::QuotaExceeded {
            problem.message = format!("{} (see {})", problem.message, fields.join(", "));
        }
        Answer::Refused(problem)
    }
}

impl Row {
    fn differs(&self, observed: &Observed) -> bool {
        !self.field.matching.satisfies(&observed.attributes, &self.members)
    }

    fn value(&self) -> &serde_json::Value {
        self.members.values().next().unwrap_or(&serde_json::Value::Null)
    }
}

fn is_set_by_create(field: &Field) -> bool {
    match field.mending {
        Mending::Entries(list) => list.is_set_by_create,
        Mending::UpdateAfterCreate(_) | Mending::Membership(_) => false,
        _ => !field.is_after_create,
    }
}

/// The values of one row, in the form that stamps are made of.
fn fields(field: &Field, members: &Members, in_words: &dyn Fn(&str) -> Value) -> Fields {
    let value = members.values().next().unwrap_or(&serde_json::Value::Null);
    let entries: Entries = match field.mending {
        Mending::Parent | Mending::CreateOnly => return Fields::default(),
        Mending::Entries(list) => {
            list.entries(items(value).as_slice()).into_iter().map(|entry| (entry, "set".to_owned())).collect()
        }
        Mending::Metadata(_) | Mending::ExtraSpecs(_) => entries_in(value),
        Mending::UpdateTogether => return Fields::default().with(field.name, Some(text(value))),
        _ => {
            return Fields::default()
                .with_value(field.name, Some(in_words(&field.matching.written(members))));
        }
    };
    Fields::default().with_map(field.name, Some(&entries))
}

/// The same for all that `observed` has in these rows.
pub(super) fn shown_by(rows: &[Field], observed: &Observed) -> Fields {
    let of_row = |field: &Field| {
        fields(
            field,
            &Members::from_iter([(field.member(), observed.attributes[field.member()].clone())]),
            &Value::text,
        )
    };
    rows.iter().map(of_row).fold(Fields::default(), Fields::and)
}

pub(super) fn entries_in(map: &serde_json::Value) -> Entries {
    map.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), text(value).to_owned())).collect()
}

/// The call for `field`, with those that the service checks against each other.
fn update(field: &str, differing: &[&Row], observed: &Observed) -> Step {
    let leads = |lead: &Field, name: &str| lead.name == name || lead.along_with.contains(&name);
    let lead =
        differing.iter().map(|row| &row.field).find(|it| !it.along_with.is_empty() && leads(it, field));
    let setting = |row: &&Row| match row.field.mending {
        Mending::Update(impact) | Mending::UpdateAfterCreate(impact) if row.fix.is_none() => {
            Some((Setting { field: row.field.name.to_owned(), members: row.members.clone() }, impact))
        }
        _ => None,
    };
    // Only of one impact, so that a budget holds up nothing that is harmless.
    let own_impact = differing.iter().find(|row| row.field.name == field).and_then(setting).map(|it| it.1);
    let goes_along = |row: &&&Row| match lead {
        _ if observed.collection.updates_at_once => setting(row).map(|it| it.1) == own_impact,
        Some(lead) => leads(lead, row.field.name),
        None => row.field.name == field,
    };
    let (settings, impacts): (Vec<_>, Vec<_>) =
        differing.iter().filter(goes_along).filter_map(setting).unzip();
    let impact = impacts.into_iter().max().unwrap_or(Impact::InPlace);
    Step { impact, ..Change::Update { settings }.step(observed.collection) }
}
