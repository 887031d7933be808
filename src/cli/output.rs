//! `-o json` and `-o yaml`.

use serde::Serialize;
use serde_json::{Value, json};

use super::terminal;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    pub fn render(self, data: &impl Serialize) -> Result<String, String> {
        let value = json!(data);
        match self {
            Self::Json => Ok(format!("{value:#}\n")),
            Self::Yaml => {
                let options = serde_saphyr::ser_options! { prefer_block_scalars: !has_leading_tab(&value) };
                serde_saphyr::to_string_with_options(&value, options)
                    .map_err(|error| format!("the result cannot be written as YAML: {error}"))
            }
        }
    }

    pub fn print(self, data: &impl Serialize) -> Result<(), String> {
        terminal::print_data(&self.render(data)?)
    }

    /// As `kubectl apply` takes them: documents, or a List.
    pub fn render_manifests(self, manifests: &[Value]) -> Result<String, String> {
        match self {
            Self::Json => self.render(&json!({"apiVersion": "v1", "kind": "List", "items": manifests})),
            Self::Yaml => {
                Ok(manifests.iter().map(|it| self.render(it)).collect::<Result<Vec<_>, _>>()?.join("---\n"))
            }
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::manifests;

    #[test]
    fn printed_text_reads_back_as_the_same_text() {
        let long = "two  words ".repeat(20);
        let texts =
            ["false", "yes", "on", "n", "1.10", "0123", "1e3", "0x1F", "~", "", "<<", "a: b", "#a", &long];
        for text in texts.into_iter().chain(["#cloud-config\na: b\n", " a\n\n", "a\r\nb", "\n", "a\n\tb \n"])
        {
            let object = json!({"apiVersion": "v1", "kind": "A", "value": text, "keys": {text: "x"}});
            assert_eq!(
                manifests::parse("test", Format::Yaml.render(&object).unwrap().as_bytes()).unwrap()[0].object,
                object
            );
        }
        assert_eq!(Format::Yaml.render(&json!({"a": "\tb\n"})).unwrap(), "a: \"\\tb\\n\"\n");
    }
}
