//! The two ways on from a deletion that waits: `settle keep`, and `settle approve --deletions` (G11).

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::Api;

use super::annotate::{Args, Chosen, NO_MATCH, unfit};
use super::catch_up::once_judged;
use super::cluster::{Cluster, explain, has_code};
use super::kinds::short_name;
use super::selection::Selection;
use super::state::{Phase, State, approval_token};
use super::terminal::{self, CAUTION, GRAVE, HEADING, inert, paint};
use crate::api::{Key, KindId, Object, annotation};
use crate::catalog;
use crate::fleet::is_managed;
use crate::guard::words::name_some;
use crate::guard::{Purpose, Reason};

/// A steady stream of deletions must not keep `keep` from ending.
const MOST_ROUNDS: usize = 10;

#[derive(clap::Args)]
#[command(
    after_help = "The objects go, and their resources stay as they are. Applying the manifests again finds them. \
It is only for objects that are being deleted, or whose namespace is. It shows them, and asks.

Examples:
  settle keep -n shop --all
  settle keep volume/data
  settle keep -f manifests/ --yes"
)]
pub struct KeepArgs {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,

    #[command(flatten)]
    common: Args,
}

/// The objects of a selection that are being deleted, and that settle has not let go of.
struct Leaving {
    objects: BTreeMap<Key, Object>,
    /// The namespaces that are being deleted. All their objects count, though Kubernetes takes a while to get to each.
    terminating: BTreeSet<String>,
}

impl Leaving {
    /// Those that are named have to be among them.
    async fn choose(cluster: &Cluster, selection: &mut Selection) -> Result<Self, String> {
        // Some of a file's objects may have gone already.
        selection.may_lack_some = !selection.names_each;
        let all = selection.fetch(cluster).await?;
        selection.may_lack_some = true;
        if all.is_empty() {
            return Err(NO_MATCH.to_owned());
        }
        let named = Vec::from_iter(all.keys().filter(|_| selection.names_each).cloned());
        let leaving = Self::among(cluster, all).await?;
        match named.iter().find(|key| !leaving.objects.contains_key(key)) {
            Some(key) => Err(unfit(key, "has no resource that is being deleted")),
            None => Ok(leaving),
        }
    }

    async fn among(cluster: &Cluster, mut objects: BTreeMap<Key, Object>) -> Result<Self, String> {
        objects
            .retain(|key, it| is_managed(key.kind_id()) && (it.has_finalizer() || it.deleted_at().is_none()));
        let mut terminating = BTreeSet::new();
        for name in BTreeSet::from_iter(objects.keys().map(Key::namespace)) {
            match Api::<Namespace>::all(cluster.reader.clone()).get_metadata(name).await {
                Ok(it) => terminating.extend(it.metadata.deletion_timestamp.map(|_| name.to_owned())),
                Err(error) if has_code(&error, 403) || has_code(&error, 404) => {}
                Err(error) => return Err(explain(&error)),
            }
        }
        objects.retain(|key, it| it.deleted_at().is_some() || terminating.contains(key.namespace()));
        Ok(Self { objects, terminating })
    }

    async fn now(cluster: &Cluster, selection: &mut Selection) -> Result<Self, String> {
        Self::among(cluster, selection.fetch(cluster).await?).await
    }
}

pub async fn keep(KeepArgs { yes, common }: KeepArgs) -> Result<(), String> {
    common.require_a_choice()?;
    let cluster = common.cluster.connect().await?;
    let mut selection = common.selection.resolve(&cluster)?;
    let leaving = Leaving::choose(&cluster, &mut selection).await?;
    let mut chosen = Chosen { client: cluster.client()?, objects: BTreeMap::new(), output: common.output };
    if !leaving.objects.is_empty() {
        let heading = paint(HEADING, "These objects go, and their resources stay in the cloud:");
        terminal::remarks(&format!("{heading}\n{}", String::from_iter(leaving.objects.iter().map(line))));
        warn_of_losses(&cluster, &leaving).await;
        if !yes {
            terminal::confirm(&format!("Keep the resources of {}?", objects(leaving.objects.len())), "kept")?;
        }
        chosen.objects = leaving.objects;
    }
    // An object that goes may be all that held up the deletion of another. So first all of them are stopped.
    if chosen.objects.len() > 1 {
        pause_all(&cluster, &mut selection, &mut chosen).await?;
    }
    let outcome = chosen.annotate(annotation::KEEP, |_, _| Some("true".to_owned()), "kept").await;
    outcome.map_err(|error| format!("{error}; run this again for those that are still there"))
}

/// A deletion may still be spreading, so it takes in those that have come since.
async fn pause_all(cluster: &Cluster, selection: &mut Selection, chosen: &mut Chosen) -> Result<(), String> {
    let mut batch = std::mem::take(&mut chosen.objects);
    for round in 1..=MOST_ROUNDS {
        let mut running = batch.clone();
        running.retain(|_, object| !object.is_paused());
        let running = Chosen { client: chosen.client.clone(), objects: running, output: None };
        running.pause_quietly().await.map_err(|error| {
            format!("nothing was kept, though some objects may now be paused. Run this again: {error}")
        })?;
        chosen.objects.append(&mut batch);
        if round < MOST_ROUNDS {
            batch = Leaving::now(cluster, selection).await?.objects;
            batch.retain(|key, _| !chosen.objects.contains_key(key));
        }
        if batch.is_empty() {
            break;
        }
    }
    Ok(())
}

async fn warn_of_losses(cluster: &Cluster, Leaving { objects, terminating }: &Leaving) {
    let is_under_way =
        |it: &Object| it.record().operation.is_some_and(|open| open.purpose == Purpose::Delete);
    let begun = Vec::from_iter(objects.iter().filter(|(_, it)| is_under_way(it)).map(|(key, _)| key));
    if !begun.is_empty() {
        terminal::warning(format!(
            "the cloud has been asked to delete these already, which cannot be called back: {}",
            name_some(&begun)
        ));
    }
    for (key, object) in objects.iter().filter(|(key, _)| terminating.contains(key.namespace())) {
        let Some(secret) = object.record().password_secret else { continue };
        let secret = Key::secret(key.namespace(), &secret);
        let secrets = Api::<Secret>::namespaced(cluster.reader.clone(), key.namespace());
        let way_out = match secrets.get_metadata_opt(&secret.name).await {
            Ok(None) => format!("{secret} has gone already"),
            _ => format!("To save it, first copy {secret}"),
        };
        terminal::warning(format!(
            "the password that settle generated for {key} is lost with its namespace. Applying the manifest again \
             sets a new one, which locks out whatever still uses the old. {way_out}"
        ));
    }
}

pub async fn approve(args: Args, yes: bool) -> Result<(), String> {
    let cluster = args.cluster.connect().await?;
    let mut selection = args.selection.resolve(&cluster)?;
    let leaving = Leaving::choose(&cluster, &mut selection).await?;
    let read = async || Ok(Leaving::now(&cluster, &mut selection).await?.objects);
    // Approving those that have a token so far would tear down half of what belongs together.
    let judged = once_judged(leaving.objects, read, is_judged, "approved").await?;
    let (waiting, others): (BTreeMap<_, _>, BTreeMap<_, _>) = judged
        .into_iter()
        .filter(|(_, object)| !object.is_flagged(annotation::KEEP))
        .partition(|(key, object)| approval_token(key, object).is_some());

    let (list, with_data) = losses(&waiting);
    terminal::remarks(&list);
    let stuck = others.iter().map(|(key, object)| State::of(key, object));
    let stuck = stuck.filter(|state| state.reason != Reason::Deleting.to_string());
    let stuck = Vec::from_iter(stuck.map(|state| format!("{} ({})", short_name(&state.key), state.reason)));
    if !stuck.is_empty() {
        terminal::warning(format!(
            "these wait for something else, and may still ask for approval afterwards: {}",
            name_some(&stuck)
        ));
    }
    let question = format!(
        "What is lost cannot be brought back. Let {} go, and delete {with_data} that hold data?",
        objects(waiting.len())
    );
    if !waiting.is_empty() && !yes {
        terminal::confirm(&question, "approved")?;
    }
    let chosen = Chosen { client: cluster.client()?, objects: waiting, output: args.output };
    chosen.annotate(annotation::APPROVE, approval_token, "approved").await
}

/// While deletions gather, the operator writes no status.
fn is_judged(key: &Key, object: &Object) -> bool {
    let is_answered = [annotation::KEEP, annotation::DISPOSABLE].iter().any(|it| object.is_flagged(it));
    is_answered || (object.deleted_at().is_some() && State::of(key, object).phase != Phase::Unseen)
}

/// In the order in which they are shown.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Loses(KindId, &'static str),
    HoldsNoData,
    Orphaned,
}

/// The list, and how many of its resources hold data.
fn losses(waiting: &BTreeMap<Key, Object>) -> (String, usize) {
    let data = BTreeMap::from_iter(catalog::kinds().filter_map(|it| Some((it.id(), it.info().traits.data?))));
    let mut by_fate = BTreeMap::<Fate, Vec<String>>::new();
    for (key, object) in waiting {
        let fate = match data.get(&key.kind_id()) {
            _ if object.policy().is_some_and(|it| !it.deletes()) => Fate::Orphaned,
            Some(data) => Fate::Loses(key.kind_id(), data),
            None => Fate::HoldsNoData,
        };
        by_fate.entry(fate).or_default().push(line((key, object)));
    }
    let (mut text, mut with_data) = (String::new(), 0);
    for (fate, lines) in by_fate {
        let count = lines.len();
        let heading = match fate {
            Fate::Loses((_, kind), data) => {
                with_data += count;
                paint(GRAVE, format!("{kind} ({count}): each is deleted, and loses {data}"))
            }
            Fate::HoldsNoData => paint(CAUTION, format!("Deleted too, and holding no data ({count})")),
            Fate::Orphaned => {
                paint(HEADING, format!("Left in the cloud, without their owner marks ({count})"))
            }
        };
        let _ = write!(text, "{heading}\n{}", lines.concat());
    }
    (text, with_data)
}

fn line((key, object): (&Key, &Object)) -> String {
    let id = object.record().id().map(|id| format!(" ({})", inert(id))).unwrap_or_default();
    format!("  {key}{id}\n")
}

pub fn objects(count: usize) -> String {
    format!("{count} object{}", if count == 1 { "" } else { "s" })
}

/// The two commands that end the hold on a namespace's deletions.
pub fn ways_on(namespace: &str) -> String {
    let settle = terminal::program();
    format!(
        "To keep the resources, run `{settle} keep -n {namespace} --all`. To see what would be lost, and let it \
         go, run `{settle} approve --deletions -n {namespace}`."
    )
}
