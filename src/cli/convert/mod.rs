//! `settle convert`: turns other operators' manifests into ours, and says what did not carry over.

mod aiven;
mod crossplane;
mod fields;
mod identity;
mod input;
mod ionos;
mod metadata;
mod notes;
mod openstack;
mod parts;
mod peers;
mod rules;
#[cfg(test)]
mod tests;
mod validate;

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::Value;

use super::manifests::{self, Manifest};
use input::{Input, Source};
use notes::{Level, Notes};
use peers::Outcome;

const EXAMPLES: &str = "\
Examples:
  # Convert manifests from Git, as a set, so that their references and their config fit each other
  settle convert -f providerconfig.yaml -f network.yaml -f instancev2.yaml > settle.yaml

  # Convert live objects, with their ids, so that settle adopts the resources
  kubectl get managed,providerconfigs.openstack.crossplane.io -o yaml --show-managed-fields |
    settle convert -f - > settle.yaml

Manifests go to standard output and notes to standard error. After an error, no manifest is printed.";

/// Convert manifests of Crossplane's OpenStack and IONOS providers, and of the Aiven operator
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A YAML or JSON file, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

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
    let (mut documents, mut failures) = (Vec::new(), 0);
    for (manifest, (objects, notes)) in manifests.iter().zip(convert_set(manifests)) {
        for object in &objects {
            documents.push(to_yaml(object)?);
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
        let kinds = peers::kinds().join(", ");
        return Err(format!("the input has nothing to convert; the kinds that convert are: {kinds}").into());
    }
    Ok(documents.join("---\n"))
}

/// For each manifest, the objects that it became, which count only if no error was noted.
fn convert_set(manifests: &[Manifest]) -> Vec<(Vec<Value>, Notes)> {
    let input = Input::new(manifests);
    let convert = |(position, manifest): (usize, &Manifest)| {
        let notes = Notes::default();
        let outcome = match input.at(position) {
            Some(entry) => (entry.converter.convert)(&Source::new(entry, &input, &notes)),
            None => peers::leave_out(manifest, &notes),
        };
        (outcome, notes)
    };
    let (mut outcomes, notes): (Vec<Outcome>, Vec<Notes>) = manifests.iter().enumerate().map(convert).unzip();
    parts::join(&mut outcomes, &notes);

    let mut names = Names::new();
    let check = |(manifest, (Outcome { mut objects, .. }, notes)): (&Manifest, (Outcome, Notes))| {
        objects.retain(|object| is_first_of_its_name(object, manifest, &mut names, &notes));
        objects.iter().for_each(|object| validate::check(object, manifest, &notes));
        (objects, notes)
    };
    manifests.iter().zip(outcomes.into_iter().zip(notes)).map(check).collect()
}

/// By kind and name: where an object came from, and its spec if others may repeat it.
type Names = HashMap<[Option<Value>; 4], (String, Option<Value>)>;

fn is_first_of_its_name(object: &Value, manifest: &Manifest, names: &mut Names, notes: &Notes) -> bool {
    let name = ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"]
        .map(|pointer| object.pointer(pointer).cloned());
    let Some((origin, spec)) = names.get(&name) else {
        // Every Aiven object that has the same token brings the same config along.
        let shared = (object["kind"] == "ProviderConfig").then(|| object["spec"].clone());
        names.insert(name, (manifest.origin.clone(), shared));
        return true;
    };
    if spec.as_ref() != Some(&object["spec"]) {
        let taken = format!("{} {}", object["kind"].as_str().unwrap_or_default(), object["metadata"]["name"]);
        notes.add(
            Level::Error,
            "metadata.name",
            format!("{taken} is also used in {origin}; keep or rename one"),
        );
    }
    false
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
