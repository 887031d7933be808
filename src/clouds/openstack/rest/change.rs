//! The writes that all plain kinds share, as they are saved in status.

use super::*;

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "Option::is_none")])]
#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Change {
    /// With no settings, it takes the values of the call's fields from the spec.
    Update {
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        settings: Vec<Setting>,
    },
    /// `list` is the [`SharedList::name`].
    Entries {
        list: String,
        add: Vec<String>,
        remove: Vec<String>,
    },
    Metadata,
    SetExtraSpecs,
    RemoveExtraSpec {
        key: String,
    },
    /// Adds an id to the field's [`Membership`], or removes it.
    Member {
        field: String,
        id: String,
        adds: bool,
    },
    Mark {
        mark: Option<String>,
    },
    /// Sends the values that the resource has, so that the service tries again. It was last changed at `after`.
    Repair {
        after: Option<String>,
    },
    /// Makes the resource that takes over.
    Supersede,
    Delete,
}

/// One field of the spec, as the members of a request.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setting {
    pub field: String,
    pub members: Members,
}

impl Setting {
    /// `members` is an object.
    pub fn new(field: &str, members: Value) -> Self {
        Self { field: field.to_owned(), members: serde_json::from_value(members).unwrap_or_default() }
    }

    /// The call that sets it alone.
    pub fn step(self, verb: &'static str, impact: Impact, of: &Collection) -> Step {
        Step { verb, impact, ..Change::Update { settings: vec![self] }.step(of) }
    }

    /// The same, where it gives something up for others (G13).
    pub fn letting_go(self, verb: &'static str, parents: Vec<ObjectName>, of: &Collection) -> Fix {
        Step { effect: Effect::LetsGoOf(parents), ..self.step(verb, Impact::Disruptive, of) }.into()
    }
}

impl Change {
    /// The step for [`Self::Entries`] comes from [`SharedList::step`], which has its verb.
    pub fn step(&self, of: &Collection) -> Step {
        let verb = match self {
            Self::Update { .. } | Self::Entries { .. } => "Update",
            Self::Metadata => "SetMetadata",
            Self::SetExtraSpecs => "SetExtraSpecs",
            Self::RemoveExtraSpec { .. } => "RemoveExtraSpec",
            Self::Member { adds: true, .. } => "Grant",
            Self::Member { adds: false, .. } => "Revoke",
            Self::Mark { mark: Some(_) } => "Mark",
            Self::Mark { mark: None } => "Unmark",
            Self::Repair { .. } => {
                let if_ignored = Some("Undo the last edit, or ask the cloud's operator why it fails");
                return Step {
                    effect: Effect::Repairs,
                    if_ignored,
                    ..Step::new("Repair", Impact::InPlace, of.change, self)
                };
            }
            Self::Supersede => return Step::new("Supersede", Impact::InPlace, of.create, self),
            Self::Delete => return Step::new("Delete", Impact::Destructive, of.delete, self),
        };
        Step::new(verb, Impact::InPlace, of.change, self)
    }
}

/// A list that others add to as well.
pub struct SharedList {
    pub name: &'static str,
    /// Its name in the spec and in the service alike.
    pub field: &'static str,
    pub verb: &'static str,
    /// Whether a create takes it.
    pub is_set_by_create: bool,
    /// An item as one text.
    pub entry: fn(&Value) -> Option<String>,
    /// The request that sets the whole list.
    pub set_all: fn(&Observed, Vec<String>) -> Request,
    /// The request that adds or removes one entry, where there is one. It cannot undo what another adds meanwhile.
    pub set_one: fn(&Observed, &str, bool) -> Option<Request>,
}

impl SharedList {
    pub fn field_of(&self, entry: &str) -> String {
        format!("{}.{entry}", self.field)
    }

    /// Sorted.
    pub fn entries(&self, items: &[Value]) -> Vec<String> {
        let mut entries = Vec::from_iter(items.iter().filter_map(self.entry));
        entries.sort();
        entries
    }

    pub fn read(&self, observed: &Observed) -> Vec<String> {
        self.entries(observed.items(self.field))
    }

    pub fn step(&self, of: &Collection, add: Vec<String>, remove: Vec<String>) -> Step {
        Step { verb: self.verb, ..Change::Entries { list: self.name.to_owned(), add, remove }.step(of) }
    }
}
