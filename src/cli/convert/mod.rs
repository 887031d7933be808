//! `settle convert`: turns other operators' manifests into ours, and says what did not carry over.

mod crossplane;
mod fields;
mod instance;
mod notes;
mod validate;

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::Value;

use super::manifests::{self, Manifest};
use notes::{Level, Notes};

const EXAMPLES: &str = "\
Examples:
  # Convert a manifest from Git
  settle convert -f instancev2.yaml > instance.yaml

  # Convert live objects, with their ids, so that settle adopts the servers
  kubectl get instancev2s -o yaml --show-managed-fields | settle convert -f - > instances.yaml

Manifests go to standard output and notes to standard error. After an error, no manifest is printed.";

/// Convert Crossplane's OpenStack InstanceV2 manifests into Instances
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A YAML or JSON file, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

/// One foreign kind.
struct Converter {
    kind: &'static str,
    api_versions: &'static [&'static str],
    /// The result counts only if no error was noted.
    convert: fn(&Manifest, &Notes) -> Value,
}

const CONVERTERS: [Converter; 1] = [instance::CONVERTER];

pub fn run(args: Args) -> ExitCode {
    match convert_files(&args.files) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn convert_files(files: &[PathBuf]) -> Result<(), Box<dyn std::error::Error>> {
    let converted = convert_all(&manifests::read(files, false)?, &mut io::stderr())?;
    Ok(io::stdout().write_all(converted.as_bytes())?)
}

pub fn convert_all(
    manifests: &[Manifest],
    notes_to: &mut dyn Write,
) -> Result<String, Box<dyn std::error::Error>> {
    let (mut documents, mut origins, mut failures) = (Vec::new(), HashMap::new(), 0);
    for manifest in manifests {
        let notes = Notes::default();
        if let Some(object) = convert(manifest, &notes) {
            let identity = ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"]
                .map(|pointer| object.pointer(pointer).cloned());
            if let Some(first) = origins.insert(identity, &manifest.origin) {
                notes.add(
                    Level::Error,
                    "metadata.name",
                    format!("is also used in {first}; keep or rename one"),
                );
            }
            documents.push(to_yaml(&object)?);
        }
        failures += usize::from(notes.has_errors());
        notes_to.write_all(notes.render(manifest).as_bytes())?;
    }
    if failures > 0 {
        return Err(format!(
            "{failures} of {} objects cannot be converted, so none is printed",
            manifests.len()
        )
        .into());
    }
    if documents.is_empty() {
        let kinds = CONVERTERS.map(|converter| converter.kind).join(", ");
        return Err(format!("the input has nothing to convert; the kinds that convert are: {kinds}").into());
    }
    Ok(documents.join("---\n"))
}

/// `None` if no converter takes the object.
fn convert(manifest: &Manifest, notes: &Notes) -> Option<Value> {
    let (api_version, kind) = (manifest.text("/apiVersion"), manifest.text("/kind"));
    let of_kind = || CONVERTERS.iter().filter(|converter| converter.kind.eq_ignore_ascii_case(kind));
    if let Some(converter) = of_kind().find(|converter| converter.api_versions.contains(&api_version)) {
        return Some((converter.convert)(manifest, notes));
    }
    let known: Vec<_> = of_kind().flat_map(|converter| converter.api_versions).copied().collect();
    if known.is_empty() {
        notes.add(Level::Note, "kind", "has no converter, so the object is left out");
    } else {
        notes.add(Level::Error, "apiVersion", format!("must be {}", known.join(" or ")));
    }
    None
}

pub fn to_yaml(object: &Value) -> Result<String, serde_saphyr::SerializeError> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: !has_leading_tab(object) };
    serde_saphyr::to_string_with_options(object, options)
}

/// kubectl takes a tab at the start of a block of text for bad indentation, so such text must be quoted.
fn has_leading_tab(value: &Value) -> bool {
    match value {
        Value::String(text) => text.trim_start_matches('\n').starts_with('\t'),
        Value::Array(items) => items.iter().any(has_leading_tab),
        Value::Object(fields) => fields.values().any(has_leading_tab),
        _ => false,
    }
}
