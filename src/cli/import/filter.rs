//! Which resources an import is about, by their names, tags and metadata.

use std::collections::HashSet;

use regex_lite::Regex;
use serde_json::Value;

use crate::kind::survey::{Existing, items};

#[derive(clap::Args)]
#[command(next_help_heading = "Filters. A resource has to pass all of them, and brings its parts along")]
pub struct Filter {
    /// Only resources of this name, in which * stands for anything. If repeated, of any of them
    #[arg(long = "name", value_name = "PATTERN", value_parser = pattern)]
    names: Vec<Regex>,

    /// Only resources with this tag, or in AWS with this KEY=VALUE. May be repeated
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,

    /// Only servers, volumes and snapshots with this metadata, and images with this property. May be repeated
    #[arg(long, value_name = "KEY[=VALUE]")]
    metadata: Vec<String>,
}

fn pattern(text: &str) -> Result<Regex, regex_lite::Error> {
    Regex::new(&format!("(?s)^{}$", Vec::from_iter(text.split('*').map(regex_lite::escape)).join(".*")))
}

fn has_entry(map: &Value, entry: &str) -> bool {
    map.get(entry).is_some() || entry.split_once('=').is_some_and(|(key, value)| map[key] == value)
}

impl Filter {
    fn passes(&self, Existing { label, spec, .. }: &Existing) -> bool {
        let has_tag =
            |tag: &String| items(&spec["tags"]).any(|it| it == tag) || has_entry(&spec["tags"], tag);
        (self.names.is_empty() || self.names.iter().any(|it| it.is_match(label)))
            && self.tags.iter().all(has_tag)
            && self
                .metadata
                .iter()
                .all(|it| has_entry(&spec["metadata"], it) || has_entry(&spec["properties"], it))
    }

    /// In the order of `resources`, in which a whole comes before its parts.
    pub fn choose(&self, resources: &[Existing]) -> Vec<bool> {
        let mut chosen = HashSet::new();
        Vec::from_iter(resources.iter().map(|it| {
            let is_a_part =
                it.whole.as_ref().is_some_and(|(kind, handle)| chosen.contains(&(*kind, &**handle)));
            let is_chosen = is_a_part || self.passes(it);
            chosen.extend(is_chosen.then_some((it.kind.1, &*it.handle)));
            is_chosen
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_star_is_special_in_a_name() {
        let matches = |text, name| pattern(text).unwrap().is_match(name);
        assert!(matches("web-*", "web-0") && matches("*(a).b*", "x(a).b") && matches("*", "a\nb"));
        assert!(!matches("web", "web-0") && !matches("a.b", "axb"));
    }
}
