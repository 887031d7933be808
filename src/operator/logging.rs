//! Where the log goes, and in what form.

use std::io::IsTerminal;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Other crates log whole requests at their lower levels, Secrets included, so those stay off.
pub fn filter(level: Level) -> Targets {
    Targets::new().with_default(Level::ERROR).with_target("settle", level)
}

pub fn start(level: Level, format: Format) {
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = match format {
        Format::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
        Format::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(filter(level)).init();
}
