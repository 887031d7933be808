//! `settle approve`, `retry`, `pause` and `resume`. Each sets one annotation, as kubectl could.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use kube::api::{Patch, PatchParams};
use kube::{Client, ResourceExt};
use serde_json::json;

use super::cluster::{ClusterFlags, api_of, explain};
use super::kinds::short_name;
use super::output::Format;
use super::selection::SelectionFlags;
use super::state::{Identity, Phase, State};
use super::terminal::{self, GRAVE, inert, paint};
use crate::api::{BUDGET, BudgetStatus, Key, Object, Status, annotation, parse};
use crate::clock;
use crate::fleet::is_managed;
use crate::guard::words::without_command;

pub const RETRY_EXAMPLES: &str = "Examples:
  settle retry instance/web
  settle retry -l tier=web
  settle retry disruptionbudget/web";

pub const PAUSE_EXAMPLES: &str = "Examples:
  settle pause instance/web
  settle pause instances -l tier=web
  settle pause --all -A";

pub const RESUME_EXAMPLES: &str = "Examples:
  settle resume instance/web
  settle resume --all -n shop";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: SelectionFlags,

    /// Every object of the namespace, or of the kind
    #[arg(long)]
    all: bool,

    /// Print the objects that were changed as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(clap::Args)]
#[command(after_help = "It shows what each object would lose, and asks.

Examples:
  settle approve instance/web
  settle approve -l tier=web --yes")]
pub struct ApproveArgs {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,

    #[command(flatten)]
    common: Args,
}

struct Chosen {
    client: Client,
    objects: BTreeMap<Key, Object>,
    output: Option<Format>,
}

/// Objects that were named have to be fit for it. Of the rest, those that are not are passed over.
async fn choose(args: Args, is_fit: impl Fn(&Key, &Object) -> bool, unfit: &str) -> Result<Chosen, String> {
    if !args.all && !args.selection.is_narrowed() {
        return Err("say which objects: by KIND/NAME, with -l or -f, or with --all".to_owned());
    }
    let (cluster, names_each) = (args.cluster.connect().await?, args.selection.names_each());
    let mut objects = args.selection.resolve(&cluster)?.fetch(&cluster).await?;
    if let Some((key, _)) = objects.iter().find(|(key, object)| names_each && !is_fit(key, object)) {
        return Err(format!(
            "{key} {unfit}; `{} why {}` says how it stands",
            super::program(),
            short_name(key)
        ));
    }
    if objects.is_empty() {
        return Err("no object matches; check the selector, -n and --context".to_owned());
    }
    objects.retain(|key, object| is_fit(key, object));
    Ok(Chosen { client: cluster.client()?, objects, output: args.output })
}

pub async fn approve(ApproveArgs { yes, common }: ApproveArgs) -> Result<(), String> {
    let token = |key: &Key, object: &Object| State::of(key, object).approval_token;
    let chosen =
        choose(common, |key, object| token(key, object).is_some(), "is not waiting for approval").await?;
    for (key, object) in &chosen.objects {
        anstream::eprintln!(
            "{}\n  {}.",
            paint(GRAVE, key),
            inert(without_command(&State::of(key, object).message))
        );
    }
    let question = format!(
        "What is lost cannot be brought back. Approve {}?",
        match chosen.objects.len() {
            1 => "this".to_owned(),
            count => format!("these {count}"),
        }
    );
    if !chosen.objects.is_empty() && !yes && !terminal::confirm(&question) {
        return Err("nothing was approved; answer y, or give --yes".to_owned());
    }
    // A token fits only the change that was shown, so an edit made meanwhile is not approved by it.
    chosen.annotate(annotation::APPROVE, token, "approved").await
}

pub async fn retry(args: Args) -> Result<(), String> {
    let has_failed = |key: &Key, object: &Object| match key.kind_id() {
        BUDGET => parse::<BudgetStatus>(&object.status).is_ok_and(|status| status.failed > 0),
        kind if is_managed(kind) => {
            let has_tried = parse::<Status>(&object.status).is_ok_and(|it| !it.record.attempts.is_empty());
            let is_unsettled = State::of(key, object).phase != Phase::Settled;
            object.standing.part.failed_at.is_some() || (is_unsettled && has_tried)
        }
        _ => false,
    };
    let (chosen, now) = (choose(args, has_failed, "has nothing to retry").await?, clock::now());
    chosen.annotate(annotation::RETRY, |_, _| Some(now.to_string()), "retried").await
}

const NO_RESOURCE: &str = "stands for no resource, so it cannot be paused";

pub async fn pause(args: Args) -> Result<(), String> {
    let mut chosen = choose(args, |key, _| is_managed(key.kind_id()), NO_RESOURCE).await?;
    chosen.objects.retain(|_, object| !object.is_paused());
    chosen.annotate(annotation::PAUSED, |_, _| Some("true".to_owned()), "paused").await
}

pub async fn resume(args: Args) -> Result<(), String> {
    let mut chosen = choose(args, |key, _| is_managed(key.kind_id()), NO_RESOURCE).await?;
    chosen.objects.retain(|_, object| object.is_paused());
    chosen.annotate(annotation::PAUSED, |_, _| None, "resumed").await
}

impl Chosen {
    /// One that fails does not stop the others.
    async fn annotate(
        &self,
        name: &str,
        value: impl Fn(&Key, &Object) -> Option<String>,
        done: &str,
    ) -> Result<(), String> {
        let send = async |(key, object): (&Key, &Object)| {
            // With the uid, a namesake that has been made meanwhile is refused.
            let patch = json!({"metadata": {"uid": object.uid(), "annotations": {name: value(key, object)}}});
            let params = PatchParams { field_manager: Some("settle-cli".to_owned()), ..Default::default() };
            (key.clone(), api_of(&self.client, key).patch(&key.name, &params, &Patch::Merge(patch)).await)
        };
        let (mut outcomes, mut changed) = (stream::iter(&self.objects).map(send).buffered(16), Vec::new());
        while let Some((key, outcome)) = outcomes.next().await {
            match outcome {
                Err(error) => terminal::error(format!("{key}: {}", explain(&error))),
                Ok(_) if self.output.is_some() => changed.push(Identity::from(&key)),
                Ok(_) => terminal::print(&format!("{key} {done}\n"))
                    .map(|()| changed.push(Identity::from(&key)))?,
            }
        }
        match self.output {
            Some(format) => format.print(&json!({done: changed}))?,
            None if self.objects.is_empty() => terminal::remark(format!("No object needs to be {done}.")),
            None => {}
        }
        match self.objects.len() - changed.len() {
            0 => Ok(()),
            failed => Err(format!("{failed} of {} objects were not {done}", self.objects.len())),
        }
    }
}
