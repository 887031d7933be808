//! Finds the id by which our kind adopts a resource, and says what applying the result will do.

use super::input::Source;
use super::notes::Level;
use super::peers::Converter;
use crate::api::annotation::EXTERNAL_NAME;
use crate::cli::manifests::Manifest;

pub struct Id {
    /// Where a live object has it, besides the annotation.
    pub pointer: &'static str,
    /// Ours, from the peer's. `None` if that is no id.
    pub translate: fn(&str, &Manifest) -> Option<String>,
    /// Whether our kind knows a resource by its name or its ends, and so makes no second one.
    pub has_key: bool,
}

pub const UUID: Id = Id { pointer: "/status/atProvider/id", translate: uuid, has_key: false };
pub const UUID_AND_KEY: Id = Id { has_key: true, ..UUID };

pub const fn name_at(pointer: &'static str) -> Id {
    Id { pointer, translate: name, has_key: true }
}

pub fn uuid(text: &str, _: &Manifest) -> Option<String> {
    uuid::Uuid::try_parse(text).is_ok().then(|| text.to_ascii_lowercase())
}

fn name(text: &str, _: &Manifest) -> Option<String> {
    Some(text.to_owned())
}

pub fn annotated(manifest: &Manifest) -> &str {
    manifest.object["metadata"]["annotations"][EXTERNAL_NAME].as_str().unwrap_or_default()
}

pub fn read(manifest: &Manifest, converter: &Converter) -> Result<Option<String>, String> {
    if converter.kind.ends_with("ProviderConfig") {
        return Ok(None);
    }
    let Id { pointer, translate, .. } = converter.id;
    let field = pointer.trim_start_matches('/').replace('/', ".");
    let ours = |field: &str, text: &str| match translate(text, manifest) {
        _ if text.is_empty() => Ok(None),
        // Crossplane's default for a resource that it has not created yet.
        None if text == manifest.text("/metadata/name") => Ok(None),
        None => Err(format!("{field} is {text:?}, which is no {}'s id; correct it", converter.noun)),
        id => Ok(id),
    };
    match (ours(EXTERNAL_NAME, annotated(manifest))?, ours(&field, manifest.text(pointer))?) {
        (Some(annotated), Some(observed)) if annotated != observed => {
            Err(format!("{EXTERNAL_NAME} is {annotated}, but {field} is {observed}; remove the wrong one"))
        }
        (annotated, observed) => Ok(annotated.or(observed)),
    }
}

pub fn remark(source: &Source) {
    let (entry, noun) = (source.entry, source.noun());
    let say = |level: Level, message: String| source.notes.add(level, "metadata.annotations", message);
    let annotated = annotated(entry.manifest);
    match &entry.id {
        Err(doubt) => return say(Level::Error, doubt.clone()),
        Ok(Some(id)) => {
            let peer = entry.peer.name;
            say(
                Level::Note,
                format!("settle adopts {noun} {id}; make {peer} orphan it first, or both will manage it"),
            );
        }
        Ok(None) => {
            let otherwise = if entry.converter.id.has_key {
                "the object stalls as NameTaken"
            } else {
                "you would have two"
            };
            let warning = format!(
                "no id is known, so applying this CREATES A NEW {}. If one exists already, {otherwise}: set \
                 {EXTERNAL_NAME} to its id, or convert the live object",
                noun.to_uppercase()
            );
            say(Level::Warning, warning);
        }
    }
    if !annotated.is_empty() && source.id() != Some(annotated) {
        say(
            Level::Note,
            format!("{EXTERNAL_NAME} was {annotated:?}, which is not an id that settle goes by"),
        );
    }
}
