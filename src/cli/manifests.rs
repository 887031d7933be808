//! Reads Kubernetes manifests from files and standard input, as kubectl would.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::text;
use crate::yaml::{self, Node, Yaml};

/// Room for some ten thousand objects with their managed fields.
const MAX_FILE_BYTES: u64 = 128 << 20;

/// One object, which has an `apiVersion` and a `kind`.
#[derive(Debug)]
pub struct Manifest {
    /// The file, the document and, in a List, the item.
    pub origin: String,
    pub object: Value,
}

impl Manifest {
    /// The text at a JSON pointer, or "".
    pub fn text(&self, pointer: &str) -> &str {
        self.object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }
}

#[derive(clap::Args)]
pub struct FileFlags {
    /// A YAML or JSON file, a folder of them, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE", value_delimiter = ',', required = true)]
    files: Vec<PathBuf>,

    /// Also read the folders in those folders
    #[arg(short = 'R', long)]
    recursive: bool,
}

impl FileFlags {
    pub fn read(&self) -> Result<Vec<Manifest>, String> {
        read(&self.files, self.recursive)
    }
}

/// Every object in the files and folders, in order, with Lists unpacked. `-` is standard input.
pub fn read(paths: &[PathBuf], is_recursive: bool) -> Result<Vec<Manifest>, String> {
    read_within(&mut Room::default(), paths, is_recursive)
}

fn read_within(room: &mut Room, paths: &[PathBuf], is_recursive: bool) -> Result<Vec<Manifest>, String> {
    let mut manifests = Vec::new();
    for path in paths {
        let name = if path == "-" { "standard input".to_owned() } else { path.display().to_string() };
        let unreadable = |cause| format!("{name}: cannot be read: {cause}");
        manifests.extend(match path != "-" && path.is_dir() {
            true => read_within(room, &entries(path, is_recursive).map_err(unreadable)?, is_recursive)?,
            false => parse_within(room, &name, &read_bytes(path).map_err(unreadable)?)?,
        });
    }
    Ok(manifests)
}

/// What all the files of one command may still hold.
struct Room {
    values: usize,
    text: usize,
}

impl Default for Room {
    fn default() -> Self {
        Self { values: yaml::MOST_VALUES, text: yaml::MOST_TEXT }
    }
}

impl Room {
    /// For one key or value.
    fn take(&mut self, text: &str) -> Result<(), String> {
        let left = self.values.checked_sub(1).zip(self.text.checked_sub(text.len()));
        (self.values, self.text) = left.ok_or(yaml::TOO_MUCH)?;
        Ok(())
    }
}

/// Hidden ones are left out, and so is a link to a folder, which could lead in a circle.
fn entries(folder: &Path, with_folders: bool) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir()? {
        let (entry, extensions) = (entry?, ["yaml", "yml", "json"]);
        let path = entry.path();
        let is_wanted = match path.is_dir() {
            true => with_folders && !path.is_symlink(),
            false => path
                .extension()
                .is_some_and(|it| extensions.iter().any(|known| it.eq_ignore_ascii_case(known))),
        };
        paths.extend((is_wanted && !entry.file_name().as_encoded_bytes().starts_with(b".")).then_some(path));
    }
    paths.sort();
    Ok(paths)
}

pub fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    if source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 128 MiB; split it"));
    }
    Ok(bytes)
}

pub fn parse(file_name: &str, bytes: &[u8]) -> Result<Vec<Manifest>, String> {
    parse_within(&mut Room::default(), file_name, bytes)
}

fn parse_within(room: &mut Room, file_name: &str, bytes: &[u8]) -> Result<Vec<Manifest>, String> {
    let text = text::decode(bytes).map_err(|cause| format!("{file_name}: {cause}"))?;
    let (mut manifests, mut number) = (Vec::new(), 0);
    for piece in pieces(&text) {
        for document in yaml::documents(&piece).map_err(|cause| format!("{file_name}: {cause}"))? {
            number += 1;
            let origin = format!("{file_name}, document {number}");
            let object =
                to_json(document, &piece, "", room).map_err(|problem| format!("{origin}: {problem}"))?;
            unpack(origin, object, &mut manifests)?;
        }
    }
    Ok(manifests)
}

/// The text, unless it is JSON. Those values may follow each other with no `---`, as `jq` prints them.
fn pieces(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let values = || serde_json::Deserializer::from_str(text).into_iter::<&serde_json::value::RawValue>();
    let is_json = values().all(|value| value.is_ok());
    let json = is_json.then(values).into_iter().flatten().flatten().map(|value| as_yaml(value.get()).into());
    json.chain((!is_json).then_some(text.into()))
}

/// Escapes what JSON allows and YAML refuses.
fn as_yaml(json: &str) -> String {
    let mut yaml = String::with_capacity(json.len());
    for letter in json.chars() {
        match letter {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                yaml.push_str(&format!("\\u{:04x}", letter as u32));
            }
            _ => yaml.push(letter),
        }
    }
    yaml
}

fn unpack(origin: String, mut object: Value, manifests: &mut Vec<Manifest>) -> Result<(), String> {
    if object.is_null() {
        return Ok(());
    }
    if !object.is_object() {
        return Err(format!(
            "{origin}: is not a Kubernetes object; it should start with apiVersion and kind"
        ));
    }
    for field in ["apiVersion", "kind"] {
        if object[field].as_str().is_none_or(str::is_empty) {
            return Err(format!("{origin}: {field}: is missing or is not text; every object needs one"));
        }
    }
    let is_list = object["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
    match object.get_mut("items").filter(|_| is_list) {
        Some(Value::Array(items)) => {
            for (number, item) in (1..).zip(items) {
                unpack(format!("{origin}, item {number}"), item.take(), manifests)?;
            }
        }
        _ => manifests.push(Manifest { origin, object }),
    }
    Ok(())
}

fn to_json(node: Node, text: &str, path: &str, room: &mut Room) -> Result<Value, String> {
    room.take(if let Yaml::Text(text) = &node.value { text } else { "" })?;
    Ok(match node.value {
        Yaml::Null => Value::Null,
        Yaml::Bool(flag) => flag.into(),
        Yaml::Integer(number) => number.into(),
        // To kubectl a commit such as `123e456` is text, and a whole number is an integer however it is written.
        Yaml::Float(number) if !number.is_finite() => node.as_typed(text).into(),
        Yaml::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => (number as i64).into(),
        Yaml::Float(number) => number.into(),
        Yaml::Text(text) => text.into(),
        Yaml::List(items) => {
            let mut list = Vec::with_capacity(items.len());
            for (index, item) in items.into_iter().enumerate() {
                list.push(to_json(item, text, &format!("{path}[{index}]"), room)?);
            }
            Value::Array(list)
        }
        Yaml::Map(entries) => {
            let mut object = Map::with_capacity(entries.len());
            for (key, value) in entries {
                room.take(&key)?;
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                if object.insert(key, to_json(value, text, &path, room)?).is_some() {
                    return Err(format!("{path}: is given twice; keep one, or put --- between objects"));
                }
            }
            Value::Object(object)
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn origins(text: &str) -> Result<Vec<String>, String> {
        Ok(parse("f", text.as_bytes())?.into_iter().map(|manifest| manifest.origin).collect())
    }

    #[test]
    fn documents_and_lists_are_unpacked_in_order() {
        let text = "\u{feff}---\r\n# first\r\n{apiVersion: v1, kind: A}\r\n---\r\n---\r\n\
                    {apiVersion: v1, kind: List, items: [&b {apiVersion: v1, kind: B}, *b]}\r\n---\r\n";
        assert_eq!(
            origins(text).unwrap(),
            ["f, document 1", "f, document 2, item 1", "f, document 2, item 2"]
        );
    }

    #[test]
    fn the_files_of_one_command_share_their_limits() {
        for mut room in [Room { values: 12, ..Room::default() }, Room { text: 40, ..Room::default() }] {
            let mut read = || parse_within(&mut room, "f", b"{apiVersion: v1, kind: A}").map(|all| all.len());
            assert_eq!([read(), read()], [Ok(1), Ok(1)]);
            assert_eq!(read(), Err(format!("f, document 1: {}", yaml::TOO_MUCH)));
        }
    }

    #[test]
    fn json_objects_may_follow_each_other() {
        let text = "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\":\"A\"\n}\n".repeat(2);
        assert_eq!(origins(&text).unwrap(), ["f, document 1", "f, document 2"]);
    }

    #[test]
    fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
        let text =
            "{apiVersion: v1, kind: A, a: &a {x: 1, y: 1}, b: &b {y: 2, z: 2}, c: {<<: [*a, *b], x: 0}}";
        assert_eq!(parse("f", text.as_bytes()).unwrap()[0].object["c"], json!({"x": 0, "y": 1, "z": 2}));
    }

    #[test]
    fn scalars_mean_what_they_mean_to_kubectl() {
        let text = "{apiVersion: v1, kind: A, x: [yes, Off, 'no', 0, 010, 09, -0x1F, 1_000, 15.0, 1e3, \
                    1.5, ~, !!str 1, 2024-05-02, 10.0.0.1, 1:30, -inf, 123e456]}";
        let expected = json!([
            true,
            false,
            "no",
            0,
            8,
            9,
            -31,
            1000,
            15,
            1000,
            1.5,
            null,
            "1",
            "2024-05-02",
            "10.0.0.1",
            "1:30",
            "-inf",
            "123e456"
        ]);
        assert_eq!(parse("f", text.as_bytes()).unwrap()[0].object["x"], expected);
    }

    #[test]
    fn errors_name_the_document_and_the_field() {
        for (text, expected) in [
            ("a: [{b: 1, b: 2}]", "f, document 1: a[0].b: is given twice"),
            ("{apiVersion: v1, kind: A}\n---\napiVersion: v1", "f, document 2: kind: is missing"),
            (r#"{"a": 1, "a": 2}"#, "f, document 1: a: is given twice"),
            ("some prose", "f, document 1: is not a Kubernetes object"),
            ("kind: A\nname: {{ .Values.name }}", "f: line 2"),
        ] {
            let error = origins(text).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
