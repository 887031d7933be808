//! What a conversion has to tell the user about one object.

use std::cell::RefCell;

use crate::cli::manifests::Manifest;
use crate::cli::terminal::{CAUTION, GRAVE, inert, paint};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// The meaning is kept, in another form.
    Note,
    /// Something is lost, or needs a look before applying.
    Warning,
    /// The result would be refused, or would build something else.
    Error,
}

/// Shared by the readers of an object's nested parts, hence the cell.
#[derive(Default)]
pub struct Notes(RefCell<Vec<(Level, String)>>);

impl Notes {
    pub fn add(&self, level: Level, field: &str, message: impl AsRef<str>) {
        self.0.borrow_mut().push((level, format!("{field}: {}", message.as_ref())));
    }

    pub fn has_errors(&self) -> bool {
        self.0.borrow().iter().any(|(level, _)| *level == Level::Error)
    }

    /// A heading and a line for each note, the gravest last, where a terminal leaves them in sight.
    pub fn render(self, manifest: &Manifest) -> String {
        let mut notes = self.0.into_inner();
        if notes.is_empty() {
            return String::new();
        }
        notes.sort_by_key(|(level, _)| *level);
        let object = format!("{} {}", manifest.text("/kind"), manifest.text("/metadata/name"));
        let heading = inert(format!("{} ({}):", manifest.origin, object.trim_end()));
        let line = |(level, note): (Level, String)| {
            let label = match level {
                Level::Note => "note:".to_owned(),
                Level::Warning => paint(CAUTION, "WARNING:"),
                Level::Error => paint(GRAVE, "error:"),
            };
            format!("  {label} {}\n", inert(note))
        };
        format!("{heading}\n{}", String::from_iter(notes.into_iter().map(line)))
    }
}
