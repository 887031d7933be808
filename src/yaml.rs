//! Reads YAML into trees, within limits that no file can get around.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, Tag};

/// Far deeper than any real file, and shallow enough to recurse over.
const MAX_DEPTH: usize = 64;
/// How much memory the copies for anchors and aliases may take: this much, and so much more per byte of text.
const COPIED_BYTES: usize = 4 << 20;
const COPIED_BYTES_PER_BYTE: usize = 16;

/// A YAML value with aliases and merges applied. It has no `Debug`, since it may hold passwords.
///
/// Scalars stay as typed: whether `0123` is a number depends on who the file was written for.
#[derive(Clone)]
pub enum Yaml {
    Null,
    Unquoted(String),
    Quoted(String),
    List(Vec<Yaml>),
    Map(Vec<(String, Yaml)>),
}

impl Yaml {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Unquoted(text) | Self::Quoted(text) => Some(text),
            _ => None,
        }
    }

    /// Empty for anything but a map.
    pub fn entries(&self) -> &[(String, Yaml)] {
        match self {
            Self::Map(entries) => entries,
            _ => &[],
        }
    }

    /// The last value given for `key`.
    pub fn get(&self, key: &str) -> Option<&Yaml> {
        self.entries().iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Roughly the memory that a copy takes, and how deep it nests.
    fn size_and_depth(&self) -> (usize, usize) {
        let add = |(size, depth): (usize, usize), key: &str, child: &Yaml| {
            let (child_size, child_depth) = child.size_and_depth();
            (size + key.len() + child_size, depth.max(child_depth + 1))
        };
        let own = (size_of::<Self>() + self.text().map_or(0, str::len), 0);
        match self {
            Self::List(items) => items.iter().fold(own, |sum, item| add(sum, "", item)),
            _ => self.entries().iter().fold(own, |sum, (key, value)| add(sum, key, value)),
        }
    }
}

/// Says where and what, and never quotes the file.
#[derive(Debug, thiserror::Error)]
#[error("line {line}, column {column} {problem}")]
pub struct YamlError {
    line: usize,
    column: usize,
    problem: &'static str,
}

const MALFORMED: &str = "is not valid YAML or JSON; check the indentation, quotes and commas up to there";
const TOO_DEEP: &str = "is nested more than 64 levels deep; check that this is the right file";
const TOO_MANY_ALIASES: &str = "has anchors and aliases that make the file too large; write the values out";
const TAGGED: &str = "has a value that starts with a YAML tag (!); put the value in quotes";
const ODD_KEY: &str = "has a list or a map as a key; render the file first if it is a template";
const ODD_MERGE: &str = "merges (<<) something that is not a map; give it an alias of a map";

/// Parses every document of a YAML or JSON text. An empty document is `Null`.
pub fn documents(text: &str) -> Result<Vec<Yaml>, YamlError> {
    let text = &*escaped_if_json(text);
    let mut reader = YamlReader {
        events: Box::new(Parser::new_from_str(text).map(|next| match next {
            Ok((event, span)) => (Ok(event), span.start),
            Err(error) => (Err(diagnose(text, error.marker().line())), *error.marker()),
        })),
        position: Marker::default(),
        anchors: HashMap::new(),
        room_for_copies: COPIED_BYTES + text.len() * COPIED_BYTES_PER_BYTE,
    };
    std::iter::from_fn(|| reader.node(0).transpose()).collect()
}

/// JSON's strings may hold characters that YAML refuses, or takes for a line end.
fn escaped_if_json(text: &str) -> Cow<'_, str> {
    let is_odd = |letter| {
        matches!(letter, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(is_odd) || serde_json::from_str::<IgnoredAny>(text).is_err() {
        return text.into();
    }
    let escape = |letter| if is_odd(letter) { format!("\\u{:04x}", letter as u32) } else { letter.into() };
    text.chars().map(escape).collect()
}

/// Names the likely cause of a syntax error, since the parser's own message may quote the file.
fn diagnose(text: &str, line: usize) -> &'static str {
    let nearby = |test: fn(&str) -> bool| text.lines().take(line + 1).skip(line.saturating_sub(2)).any(test);
    if nearby(|line| line.starts_with("```")) {
        "is near a Markdown fence (```); remove the fences"
    } else if nearby(|line| line.contains('\u{a0}')) {
        "is near a no-break space, as copied from a web page; type a plain space"
    } else if text.lines().take(line + 1).any(|line| line.trim_start().starts_with("//")) {
        "comes after a // comment, which YAML and JSON do not have; remove it"
    } else if !text.starts_with('{') && nearby(|line| line.trim_start_matches(' ').starts_with('\t')) {
        "is near a line indented with a tab, which YAML does not allow; use spaces"
    } else {
        MALFORMED
    }
}

struct YamlReader<'a> {
    events: Box<dyn Iterator<Item = (Result<Event<'a>, &'static str>, Marker)> + 'a>,
    position: Marker,
    anchors: HashMap<usize, Yaml>,
    room_for_copies: usize,
}

impl YamlReader<'_> {
    /// The next value, or `None` at the end of the enclosing list, map or text.
    fn node(&mut self, depth: usize) -> Result<Option<Yaml>, YamlError> {
        if depth > MAX_DEPTH {
            return Err(self.error(TOO_DEEP));
        }
        while let Some((event, position)) = self.events.next() {
            self.position = position;
            let event = event.map_err(|problem| self.error(problem))?;
            if event.tag().is_some_and(Tag::is_custom) {
                return Err(self.error(TAGGED));
            }
            let anchor = event.anchor_id();
            let node = match event {
                Event::Scalar(text, style, _, tag) => scalar(text.into_owned(), style, tag.as_deref()),
                Event::SequenceStart(..) => self.list(depth + 1)?,
                Event::MappingStart(..) => self.map(depth + 1)?,
                Event::Alias(anchor) => self.alias(anchor, depth)?,
                Event::SequenceEnd | Event::MappingEnd => break,
                _ => continue,
            };
            if let Some(anchor) = anchor {
                self.make_room(node.size_and_depth().0)?;
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn list(&mut self, depth: usize) -> Result<Yaml, YamlError> {
        std::iter::from_fn(|| self.node(depth).transpose()).collect::<Result<_, _>>().map(Yaml::List)
    }

    fn map(&mut self, depth: usize) -> Result<Yaml, YamlError> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        while let Some(key) = self.node(depth)? {
            if matches!(key, Yaml::List(_) | Yaml::Map(_)) {
                return Err(self.error(ODD_KEY));
            }
            match (key, self.node(depth)?.unwrap_or(Yaml::Null)) {
                (Yaml::Unquoted(key), Yaml::List(maps)) if key == "<<" => merged.extend(maps),
                (Yaml::Unquoted(key), map) if key == "<<" => merged.push(map),
                (key, value) => entries.push((key.text().unwrap_or("null").to_owned(), value)),
            }
        }
        let mut taken: HashSet<_> = entries.iter().map(|(key, _)| key.clone()).collect();
        for map in merged {
            let Yaml::Map(mut inherited) = map else { return Err(self.error(ODD_MERGE)) };
            inherited.retain(|(key, _)| !taken.contains(key));
            taken.extend(inherited.iter().map(|(key, _)| key.clone()));
            entries.extend(inherited);
        }
        Ok(Yaml::Map(entries))
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Yaml, YamlError> {
        let node = self.anchors.get(&anchor).ok_or_else(|| self.error(MALFORMED))?;
        let (size, own_depth) = node.size_and_depth();
        self.make_room(size)?;
        if depth + own_depth > MAX_DEPTH {
            return Err(self.error(TOO_DEEP));
        }
        Ok(self.anchors[&anchor].clone())
    }

    fn make_room(&mut self, size: usize) -> Result<(), YamlError> {
        self.room_for_copies =
            self.room_for_copies.checked_sub(size).ok_or_else(|| self.error(TOO_MANY_ALIASES))?;
        Ok(())
    }

    fn error(&self, problem: &'static str) -> YamlError {
        YamlError { line: self.position.line(), column: self.position.col() + 1, problem }
    }
}

fn scalar(text: String, style: ScalarStyle, tag: Option<&Tag>) -> Yaml {
    let is_string = tag.map_or(style != ScalarStyle::Plain, |tag| tag.is_yaml_core_schema_tag("str"));
    match text.as_str() {
        _ if is_string => Yaml::Quoted(text),
        "" | "~" | "null" | "Null" | "NULL" => Yaml::Null,
        _ => Yaml::Unquoted(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        documents(text).err().expect("a refusal").to_string()
    }

    #[test]
    fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
        let text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 0, <<: [*a, *b]}";
        let documents = documents(text).unwrap();
        let merged = documents[0].get("c").unwrap();
        assert_eq!(["x", "y", "z"].map(|key| merged.get(key).unwrap().text().unwrap()), ["0", "1", "2"]);
    }

    #[test]
    fn json_keeps_the_characters_that_yaml_has_no_place_for() {
        let documents = documents("{\"a\": \"\u{7f}\u{85}\u{86} \\ud83d\\ude00\\/\"}").unwrap();
        assert_eq!(documents[0].get("a").unwrap().text(), Some("\u{7f}\u{85}\u{86} 😀/"));
    }

    #[test]
    fn slips_that_are_hard_to_see_are_named() {
        assert!(refusal("a:\n  b: 1\n\tc: 2").contains("tab"));
        assert!(refusal("a:\u{a0}1\nb: 2").contains("no-break space"));
        assert!(refusal("```yaml\na: 1\n```").contains("fence"));
    }

    #[test]
    fn alias_bombs_are_refused() {
        let levels = (1..40).map(|n| format!("- &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
        assert!(refusal(&format!("- &a0 x\n{}", levels.collect::<String>())).contains("too large"));
        let small_bomb = (1..10).map(|n| format!("- &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
        let document = format!("{}- &a0 x\n{}", "---\n".repeat(300), small_bomb.collect::<String>());
        assert!(documents(&document).is_ok());
        assert!(refusal(&document.repeat(20)).contains("too large"), "many small ones add up");
        let nested_anchors = format!("{}{}{}", "&a [".repeat(60), "x,".repeat(10_000), "]".repeat(60));
        assert!(refusal(&nested_anchors).contains("too large"));
        assert!(refusal("&a [*a]").contains("not valid"));
    }

    #[test]
    fn deep_nesting_is_refused_even_through_aliases() {
        assert!(refusal(&"- ".repeat(100_000)).contains("64 levels"));
        assert!(refusal(&"[".repeat(100_000)).starts_with("line 1"));
        let levels = (1..100).map(|n| format!("- &a{n} [*a{}]\n", n - 1));
        assert!(refusal(&format!("- &a0 x\n{}", levels.collect::<String>())).contains("64 levels"));
    }
}
