//! `settle status`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anstyle::Style;
use futures::StreamExt;
use futures::stream::SelectAll;
use jiff::Timestamp;
use kube::Resource;
use kube::runtime::watcher;
use serde::Serialize;
use serde_json::json;

use super::cluster::{Cluster, ClusterFlags, explain_in_namespace, has_code};
use super::deletions::{objects, ways_on};
use super::kinds::short_name;
use super::output::Format;
use super::selection::{Selection, SelectionFlags};
use super::state::{Phase, State, age};
use super::strays::OfConfig;
use super::terminal::{self, GRAVE, HEADING, inert, paint};
use crate::api::{Key, api_resource};
use crate::fleet::api;
use crate::operator::cluster::unreachable;

/// Each kind's watch fails and backs off by itself. Failures this close together get one warning.
const ONE_OUTAGE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  settle status
  settle status -A --watch
  settle status instances -l tier=web -o json")]
pub struct Args {
    #[command(flatten)]
    selection: SelectionFlags,

    /// Go on, with a line for each change
    #[arg(short, long)]
    watch: bool,

    /// Print data in place of a table
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,

    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(args: Args) -> Result<(), String> {
    let cluster = args.cluster.connect().await?;
    let mut selection = args.selection.resolve(&cluster)?;
    let objects = selection.fetch(&cluster).await?;
    let states =
        BTreeMap::from_iter(objects.iter().map(|(key, object)| (key.clone(), State::of(key, object))));
    let mut unsettled = Vec::from_iter(states.values().filter(|state| state.phase != Phase::Settled));
    unsettled.sort_by_key(|state| state.phase);
    let holds = Hold::among(&unsettled);
    let strays = Vec::from_iter(objects.iter().filter_map(|(key, object)| OfConfig::of(key, object)));

    let mut table =
        Table { format: args.output, shows_namespaces: selection.namespace.is_none(), widths: Vec::new() };
    match args.output.filter(|_| !args.watch) {
        Some(format) => format.print(
            &json!({"objects": states.len(), "unsettled": unsettled, "holds": holds, "strays": strays}),
        )?,
        None if args.output.is_some() || selection.names_each => table.print(&unsettled)?,
        None => {
            // Thousands of rows that are alike would hide all else.
            unsettled.retain(|state| !state.is_held());
            table.print(&unsettled)?;
        }
    }
    if args.output.is_none() {
        let mut gap = if table.widths.is_empty() { "" } else { "\n" };
        for part in holds.iter().map(Hold::render).chain(strays.iter().map(OfConfig::render)) {
            terminal::print(&format!("{gap}{part}"))?;
            gap = "\n";
        }
        terminal::remark(summary(&states, selection.namespace.as_deref()));
    }
    if args.watch { watch(&cluster, &selection, states, table).await } else { Ok(()) }
}

/// The deletions that are held in one namespace.
#[derive(Serialize)]
struct Hold<'a> {
    namespace: &'a str,
    count: usize,
    since: Option<Timestamp>,
    kinds: BTreeMap<&'static str, usize>,
}

impl<'a> Hold<'a> {
    fn among(states: &[&'a State]) -> Vec<Self> {
        let mut holds = BTreeMap::new();
        for state in states.iter().filter(|state| state.is_held()) {
            let (namespace, since) = (state.key.namespace(), state.deletion_held_since.or(state.since));
            let hold =
                holds.entry(namespace).or_insert(Self { namespace, count: 0, since, kinds: BTreeMap::new() });
            hold.count += 1;
            hold.since = hold.since.into_iter().chain(since).min();
            *hold.kinds.entry(state.key.kind).or_default() += 1;
        }
        holds.into_values().collect()
    }

    fn render(&self) -> String {
        let Self { namespace, count, since, kinds } = self;
        let heading = format!("MassDeletion in namespace {namespace}: {} held", objects(*count));
        let since = since.map(|since| format!(" for {}", age(since))).unwrap_or_default();
        let kinds = Vec::from_iter(kinds.iter().map(|(kind, count)| format!("{count} {kind}"))).join(", ");
        format!("{}{since}\n  {kinds}\n  {}\n", paint(GRAVE, heading), ways_on(namespace))
    }
}

fn summary(states: &BTreeMap<Key, State>, namespace: Option<&str>) -> String {
    let settled = states.values().filter(|state| state.phase == Phase::Settled).count();
    let paused = match states.values().filter(|state| state.paused).count() {
        0 => String::new(),
        count => format!(" Paused: {count}."),
    };
    match (states.len(), namespace) {
        (0, Some(namespace)) => format!("No objects found in namespace {namespace}."),
        (0, None) => "No objects found.".to_owned(),
        (all, _) => format!("Settled: {settled} of {all}.{paused}"),
    }
}

struct Table {
    format: Option<Format>,
    shows_namespaces: bool,
    /// Empty until the headings have been printed.
    widths: Vec<usize>,
}

impl Table {
    fn print(&mut self, states: &[&State]) -> Result<(), String> {
        if let Some(format) = self.format {
            let separator = if format == Format::Yaml { "---\n" } else { "" };
            let print = |state| terminal::print_data(&format!("{separator}{}", format.render(state)?));
            return states.iter().try_for_each(print);
        }
        let headings =
            ["NAMESPACE", "NAME", "STATE", "REASON", "SINCE", "MESSAGE"].map(|it| (HEADING, it.to_owned()));
        let cells = |state: &&State| {
            let plain = |text: &str| (Style::new(), inert(text));
            [
                plain(state.key.namespace()),
                plain(&short_name(&state.key)),
                (state.style(), format!("{:?}", state.phase)),
                plain(&state.reason),
                plain(&state.since.map(age).unwrap_or_default()),
                plain(&state.message),
            ]
        };
        let headings = Some(headings).filter(|_| self.widths.is_empty() && !states.is_empty());
        let rows = headings.into_iter().chain(states.iter().map(cells));
        let rows = Vec::from_iter(rows.map(|row| row[usize::from(!self.shows_namespaces)..].to_vec()));
        terminal::print(&terminal::align(&rows, &mut self.widths))
    }
}

/// Runs until it is interrupted.
async fn watch(
    cluster: &Cluster,
    selection: &Selection,
    mut known: BTreeMap<Key, State>,
    mut table: Table,
) -> Result<(), String> {
    let client = cluster.client()?;
    let mut events = SelectAll::new();
    for &kind in &selection.kinds {
        for scope in selection.scopes_of(kind) {
            let api = api(&client, api_resource(kind.0, kind.1), scope.as_deref());
            let watch = crate::watch::with_backoff(api);
            events.push(watch.map(move |event| ((kind, scope.clone()), event)).boxed_local());
        }
    }
    // By place, what its list has yet to show again. A watch that had to start anew tells of no deletion.
    let mut missing = BTreeMap::<_, BTreeSet<Key>>::new();
    let mut last_failure = None::<Instant>;
    while let Some((place, event)) = events.next().await {
        let ((group, kind), scope) = &place;
        let states = match event {
            Ok(watcher::Event::Apply(object) | watcher::Event::InitApply(object)) => {
                let key = Key::of(group, kind, object.meta());
                missing.entry(place).or_default().remove(&key);
                vec![match selection.has(&key, &object) {
                    true => State::of(&key, &object),
                    false => State {
                        message: "it still exists, but -l no longer selects it".to_owned(),
                        ..State::gone(&key)
                    },
                }]
            }
            Ok(watcher::Event::Delete(object)) => vec![State::gone(&Key::of(group, kind, object.meta()))],
            Ok(watcher::Event::Init) => {
                let is_here =
                    |key: &&Key| key.kind_id() == place.0 && (scope.is_none() || key.namespace == *scope);
                let here = known.keys().filter(is_here).cloned().collect();
                missing.insert(place, here);
                continue;
            }
            Ok(watcher::Event::InitDone) => {
                missing.remove(&place).iter().flatten().map(State::gone).collect()
            }
            // Its CRD has gone, and its objects before that.
            Err(watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error))
                if has_code(&error, 404) =>
            {
                continue;
            }
            Err(watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error))
                if has_code(&error, 403) =>
            {
                return Err(explain_in_namespace(&error));
            }
            Err(error) => {
                if last_failure.replace(Instant::now()).is_none_or(|it| it.elapsed() > ONE_OUTAGE) {
                    terminal::warning(format!("the watch is being started again: {}", cause(&error)));
                }
                continue;
            }
        };
        for state in states {
            let earlier = match state.phase {
                Phase::Gone => known.remove(&state.key),
                _ => known.insert(state.key.clone(), state.clone()),
            };
            let is_news = match earlier {
                Some(earlier) => (earlier.phase, &earlier.message) != (state.phase, &state.message),
                None => state.phase != Phase::Gone,
            };
            if is_news {
                table.print(&[&state])?;
            }
        }
    }
    Ok(())
}

fn cause(error: &watcher::Error) -> String {
    match error {
        watcher::Error::InitialListFailed(error)
        | watcher::Error::WatchStartFailed(error)
        | watcher::Error::WatchFailed(error) => unreachable(error),
        other => other.to_string(),
    }
}
