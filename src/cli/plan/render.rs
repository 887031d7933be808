//! A plan in words. One outline serves the terminal and Markdown, which differ in how they quote and stress.

use std::fmt::Write;

use anstyle::Style;

use super::report::{Action, Entry, Obstacle, Report, Step, Summary};
use crate::cli::kinds::command_for;
use crate::cli::terminal::{CAUTION, GOOD, GRAVE, HEADING, inert, paint};
use crate::guard::words::name_some;
use crate::guard::{Impact, Reason};

struct Medium {
    /// For all text that is not settle's own.
    quote: fn(&str) -> String,
    stress: fn(Style, &str) -> String,
}

/// A depth and its text.
type Line = (usize, String);

pub fn text(report: &Report) -> String {
    let medium = Medium { quote: |text| inert(text), stress: |style, text| paint(style, text) };
    let mut text = String::new();
    for entry in worth_showing(report) {
        for (depth, line) in medium.outline(entry) {
            let _ = writeln!(text, "{}{line}", "  ".repeat(depth));
        }
        text.push('\n');
    }
    text + &paint(HEADING, summary(report)) + "\n"
}

pub fn markdown(report: &Report) -> String {
    let medium = Medium { quote: code_span, stress: |_, text| format!("**{text}**") };
    let mut text = format!("### settle plan\n\n{}\n\n", summary(report));
    for (depth, line) in worth_showing(report).flat_map(|entry| medium.outline(entry)) {
        let _ = writeln!(text, "{}- {line}", "  ".repeat(depth));
    }
    text.trim_end().to_owned() + "\n"
}

/// In a code span nothing is markup, a link or a mention.
fn code_span(text: &str) -> String {
    let text = inert(text);
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 || text.is_empty() { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

fn worth_showing(report: &Report) -> impl Iterator<Item = &Entry> {
    report.objects.iter().filter(|entry| {
        entry.action != Action::Unchanged || entry.problem.is_some() || !entry.remarks.is_empty()
    })
}

fn summary(report: &Report) -> String {
    let Summary { create, update, replace, delete, unchanged, unknown, .. } = report.summary;
    let deleted = if delete > 0 { format!("{delete} being deleted, ") } else { String::new() };
    let mut text = match create + update + replace + delete + unknown {
        0 => format!("No changes. Objects that match the cloud: {unchanged}."),
        _ => format!(
            "Plan: {create} to create, {update} to update, {replace} to replace, {deleted}{unchanged} unchanged."
        ),
    };
    let count = |holds: fn(&Entry) -> bool| report.objects.iter().filter(|entry| holds(entry)).count();
    for (what, count) in [
        ("Disruptive steps", report.summary.disruptive_steps),
        ("Destructive steps", report.summary.destructive_steps),
        ("With steps that are not known yet", report.summary.incomplete),
        ("To be adopted", count(|entry| entry.adopts)),
        ("To get settle's owner mark", count(|entry| entry.marks)),
        ("Cannot be planned", unknown),
    ] {
        text.extend((count > 0).then(|| format!(" {what}: {count}.")));
    }
    text
}

impl Medium {
    fn outline(&self, entry: &Entry) -> Vec<Line> {
        let Self { quote, stress } = self;
        let action = match entry.action {
            Action::Unchanged => stress(HEADING, "Unchanged"),
            Action::Create => stress(GOOD, "Create"),
            Action::Update => stress(CAUTION, "Update"),
            Action::Replace => stress(GRAVE, "Replace"),
            Action::Delete => stress(GRAVE, "Being deleted:"),
            Action::Unknown => stress(GRAVE, "Cannot plan"),
        };
        let adopting = if entry.adopts { "adopting " } else { "" };
        let id = entry.id.as_ref().map(|id| format!(" ({adopting}{})", quote(id))).unwrap_or_default();
        let mut lines = vec![(0, format!("{action} {}{id}", quote(&entry.key.to_string())))];
        lines.extend(entry.before_steps.iter().map(|it| (1, format!("First: {}", quote(it)))));
        lines.extend(entry.steps.iter().flat_map(|step| self.step(step, entry.action)));
        lines.extend(entry.after_steps.iter().map(|it| (1, format!("Then: {}", quote(it)))));
        if !entry.after.is_empty() {
            lines.push((1, format!("More is known after {}", quote(&name_some(&entry.after)))));
        } else if let Some(problem) = &entry.problem {
            lines.push((1, self.obstacle(problem)));
            if matches!(problem.reason, Reason::OwnedByAnotherObject | Reason::OwnedByAnotherCluster) {
                lines.push((1, "A plan needs the operator's own --scope and --take-over-from".to_owned()));
            }
        }
        if entry.action == Action::Delete {
            let fate = match entry.steps.iter().any(|step| step.impact == Some(Impact::Destructive)) {
                true => format!("To save the resource, run {}", quote(&command_for("keep", &entry.key))),
                false => "The object goes, and settle deletes nothing more in the cloud".to_owned(),
            };
            lines.push((1, format!("Applying the manifest does not stop this. {fate}")));
        }
        lines.extend(
            entry.remarks.iter().map(|it| (1, format!("{}: {}", stress(CAUTION, "Note"), quote(it)))),
        );
        if !entry.affects.is_empty() {
            let affected = quote(&name_some(&entry.affects));
            lines.push((1, format!("Then these follow, with steps of their own: {affected}")));
        }
        lines
    }

    fn step(&self, step: &Step, action: Action) -> Vec<Line> {
        let Self { quote, stress } = self;
        let label = match step.impact {
            _ if step.verb == Some("Create") => String::new(),
            Some(Impact::InPlace) => ": in-place".to_owned(),
            Some(Impact::Disruptive) => format!(": {}", stress(CAUTION, "disruptive")),
            Some(Impact::Destructive) => format!(": {}", stress(GRAVE, "destructive")),
            None => String::new(),
        };
        let drift = if step.drift { ", to undo drift" } else { "" };
        let mut lines = vec![(1, format!("{}{label}{drift}", step.verb.unwrap_or("No step yet")))];
        for change in &step.fields {
            let is_new = action == Action::Create && step.verb == Some("Create");
            let from = if is_new { String::new() } else { format!("{} → ", quote(&change.from)) };
            lines.push((2, format!("{}: {from}{}", quote(&change.field), quote(&change.to))));
        }
        if !step.budgets.is_empty() {
            lines.push((2, format!("Budgets: {}", quote(&name_some(&Vec::from_iter(&step.budgets))))));
        }
        lines.extend(step.held_by.iter().map(|hold| (2, format!("Held by {}", self.obstacle(hold)))));
        let asks = |hold: &Obstacle| matches!(hold.reason, Reason::ApprovalRequired | Reason::NameTaken);
        match &step.approval_token {
            Some(token) => lines.push((2, format!("Approval token: {}", quote(token)))),
            None if step.held_by.iter().any(asks) => {
                lines.push((2, "It has an approval token once the object is in the cluster".to_owned()));
            }
            None => {}
        }
        lines
    }

    fn obstacle(&self, Obstacle { reason, message }: &Obstacle) -> String {
        format!("{reason}: {}", (self.quote)(message))
    }
}

#[cfg(test)]
mod tests {
    use super::code_span;

    #[test]
    fn users_text_cannot_leave_its_code_span() {
        assert_eq!(code_span("@all <img> | *x*"), "`@all <img> | *x*`");
        assert_eq!(code_span("a`` [b](c)\n# d`"), r"``` a`` [b](c)\n# d` ```");
        assert_eq!(code_span(""), "`  `");
    }
}
