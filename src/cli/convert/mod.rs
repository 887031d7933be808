//! `settle convert`: turns other operators' manifests into ours, and says what did not carry over.

mod aiven;
mod converter;
mod crossplane;
mod external_name;
mod fields;
mod input;
mod ionos;
mod live_state;
mod metadata;
mod notes;
mod openstack;
mod parts;
mod prelude;
mod providers;
mod references;
mod rules;
#[cfg(test)]
mod tests;
mod validate;

use std::collections::HashMap;

use kube::core::Selector;
use serde_json::Value;

use super::manifests::{FileFlags, Manifest};
use super::output::Format;
use super::{labels, terminal};
use converter::Converted;
use input::{Input, Source};
use notes::{Level, Notes};

/// With its copies and its notes, one can take 2.5 kB.
const MOST_VALUES: usize = 1_000_000;

const EXAMPLES: &str = "\
Examples:
  # Convert live objects, with their ids, so that settle adopts the resources
  kubectl get managed,providerconfigs.openstack.crossplane.io -A -o yaml --show-managed-fields |
    settle convert -f - -n shop > settle.yaml
  # Convert manifests whose resources do not exist yet, as a set, so that their references fit
  settle convert -R -f manifests/ > settle.yaml

Manifests go to standard output and notes to standard error. After an error, no manifest is printed.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    files: FileFlags,

    /// Only the manifests with these labels, such as tier=web
    #[arg(short = 'l', long, value_parser = labels::parse)]
    selector: Option<Selector>,

    /// The namespace for objects that have none, as the cluster-scoped ones do
    #[arg(short, long)]
    namespace: Option<String>,

    /// How to print the manifests
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

pub fn run(args: Args) -> Result<(), String> {
    let mut manifests = args.files.read()?;
    // A route is a field of what it belongs to, whatever its own labels are.
    manifests.retain(|it| labels::selects(args.selector.as_ref(), it) || providers::becomes(it) == Some(""));
    if let Some(namespace) = &args.namespace {
        manifests.iter_mut().for_each(|manifest| default_namespace(manifest, namespace));
    }
    let objects = convert_all(&manifests, &mut terminal::remarks)?;
    terminal::print_data(&args.output.render_manifests(&objects)?)
}

fn default_namespace(manifest: &mut Manifest, namespace: &str) {
    let lacks_one = manifest.text("/metadata/namespace").is_empty()
        && providers::becomes(manifest) != Some("ClusterProviderConfig");
    if let Some(metadata) = manifest.object["metadata"].as_object_mut().filter(|_| lacks_one) {
        metadata.insert("namespace".to_owned(), namespace.into());
    }
}

pub fn convert_all(manifests: &[Manifest], remark: &mut dyn FnMut(&str)) -> Result<Vec<Value>, String> {
    if manifests.iter().map(|it| values_in(&it.object)).sum::<usize>() > MOST_VALUES {
        return Err(
            "the input has more than a million values to convert; convert it in parts, as with -l".to_owned()
        );
    }
    let (mut converted, mut failures) = (Vec::new(), 0);
    for (manifest, (objects, notes)) in manifests.iter().zip(convert_set(manifests)) {
        converted.extend(objects);
        failures += usize::from(notes.has_errors());
        remark(&notes.render(manifest));
    }
    if failures > 0 {
        return Err(format!(
            "{failures} of {} objects cannot be converted, so none is printed",
            manifests.len()
        ));
    }
    if converted.is_empty() {
        let kinds = providers::kinds().join(", ");
        return Err(format!("the input has nothing to convert; the kinds that convert are: {kinds}"));
    }
    Ok(converted)
}

/// Without the parts of a live object that are only looked at.
fn values_in(value: &Value) -> usize {
    let fields = value.as_object().into_iter().flatten();
    let fields = fields.filter(|(name, _)| !["status", "managedFields"].contains(&name.as_str()));
    let members = fields.map(|(_, member)| member).chain(value.as_array().into_iter().flatten());
    1 + members.map(values_in).sum::<usize>()
}

/// For each manifest, the objects that it became, which count only if no error was noted.
fn convert_set(manifests: &[Manifest]) -> Vec<(Vec<Value>, Notes)> {
    let converters = Vec::from_iter(manifests.iter().map(providers::find));
    let entry = |at: usize| converters[at].map(|(provider, it)| it.entry(provider, at, &manifests[at]));
    let input = Input::new((0..manifests.len()).map(entry).collect());
    let convert = |(position, manifest): (usize, &Manifest)| {
        let notes = Notes::default();
        let result = match input.at(position).zip(converters[position]) {
            Some((entry, (_, converter))) => {
                (converter.convert)(&Source::new(entry, &input, &notes), converter)
            }
            None => providers::leave_out(manifest, &notes),
        };
        (result, notes)
    };
    let (mut results, notes): (Vec<Converted>, Vec<Notes>) =
        manifests.iter().enumerate().map(convert).unzip();
    parts::join(&mut results, &notes);

    let mut names = Names::new();
    let check = |(manifest, (Converted { mut objects, .. }, notes)): (&Manifest, (Converted, Notes))| {
        objects.retain(|object| is_first_of_its_name(object, manifest, &mut names, &notes));
        objects.iter().for_each(|object| validate::check(object, manifest, &notes));
        (objects, notes)
    };
    manifests.iter().zip(results.into_iter().zip(notes)).map(check).collect()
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
