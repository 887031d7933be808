//! `settle import`: manifests for what exists, which only observe it.

mod filter;
mod manifests;
mod names;
mod strays;
mod terraform;

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;

use super::cluster::{ClusterFlags, explain, has_code};
use super::output::Format;
use super::snapshot::Snapshot;
use super::{kinds, terminal};
use crate::api::{ConfigKind, ConfigRef, KindId};
use crate::catalog;
use crate::fleet::is_managed;
use crate::kind::Survey;
use crate::kind::survey::Findings;
use crate::operator::cluster::holder;
use crate::operator::{AccessArgs, BehaviorArgs, object_name};
use manifests::{Outcome, Target};
use strays::Strays;

#[derive(clap::Args)]
#[command(
    after_help = "The manifests have managementPolicies: [Observe] and deletionPolicy: Orphan, so applying them writes \
nothing to the cloud. Strays, which have this cluster's owner mark and no object, are among them. What has an \
object, or another cluster's mark, is left out.

Examples:
  settle import openstack > estate.yaml
  settle import openstack -n shop --provider-config production --kinds networks,subnets
  settle import openstack --name 'web-*' --tag shop --metadata team=shop
  tofu show -json | settle import openstack --from-terraform - --removed-to removed.tf > estate.yaml
  settle import aiven --projects shop
  settle import openstack --take-over-from 3f2a9c41d07e"
)]
pub struct Args {
    #[arg(value_parser = PossibleValuesParser::new(catalog::clouds().iter().map(catalog::Entry::name)))]
    cloud: String,

    /// The ProviderConfig whose account to read
    #[arg(long, default_value = "default", value_parser = object_name, value_name = "NAME")]
    provider_config: String,

    /// A ClusterProviderConfig, in place of that
    #[arg(long, conflicts_with = "provider_config", value_parser = object_name, value_name = "NAME")]
    cluster_provider_config: Option<String>,

    /// Only resources of these kinds [default: all that live in the account, and so in OpenStack no projects, users or flavors]
    #[arg(long, value_delimiter = ',')]
    kinds: Vec<String>,

    /// In Aiven, only these projects [default: all that the token can list]
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    projects: Vec<String>,

    /// In OpenStack, only what Terraform or OpenTofu manages, under its names there. It takes a state file, or the output
    /// of `tofu show -json`, with - for standard input
    #[arg(long, value_name = "FILE")]
    from_terraform: Option<PathBuf>,

    /// A new file for the `removed` blocks that make Terraform let go [default: standard error]
    #[arg(long, value_name = "FILE", requires = "from_terraform")]
    removed_to: Option<PathBuf>,

    /// The form of the manifests
    #[arg(short, long, default_value = "yaml", value_name = "FORMAT")]
    output: Format,

    /// The operator's own --scope
    #[arg(long, env = "SETTLE_SCOPE", default_value = "default")]
    scope: String,

    /// Also what these lost clusters marked. The operator needs the same flag
    #[arg(long, env = "SETTLE_TAKE_OVER_FROM", value_delimiter = ',', value_name = "HOLDERS")]
    take_over_from: Vec<String>,

    #[command(flatten)]
    reach: AccessArgs,

    #[command(flatten)]
    filter: filter::Filter,

    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(args: Args) -> Result<(), String> {
    let cloud =
        catalog::clouds().into_iter().find(|entry| entry.name() == args.cloud).ok_or("no such cloud")?.cloud;
    let mut kinds =
        args.kinds.iter().map(|word| kind_in(cloud.group(), word)).collect::<Result<Vec<_>, _>>()?;
    if !args.projects.is_empty() && args.cloud != "aiven" {
        return Err(
            "--projects is for Aiven; elsewhere the config's credentials choose the account".to_owned()
        );
    }
    if args.from_terraform.is_some() && args.cloud != "openstack" {
        return Err("--from-terraform knows only OpenStack's provider; use the filters here".to_owned());
    }
    if let Some(path) = args.removed_to.as_ref().filter(|it| it.exists()) {
        return Err(format!("{} exists already; name a new file", path.display()));
    }
    let state = args.from_terraform.as_deref().map(terraform::State::read).transpose()?;
    if let Some(state) = state.as_ref().filter(|_| kinds.is_empty()) {
        kinds.extend(catalog::kind_ids().into_iter().filter(|it| it.0 == cloud.group() && state.has(it.1)));
    }
    let config_ref = match args.cluster_provider_config {
        Some(name) => ConfigRef { kind: ConfigKind::ClusterProviderConfig, name },
        None => ConfigRef { kind: ConfigKind::ProviderConfig, name: args.provider_config },
    };
    let cluster = args.cluster.connect().await?;
    let config = config_ref.key(cloud.group(), &cluster.namespace);
    let asker = kinds::key((cloud.group(), ConfigKind::ProviderConfig.name()), &cluster.namespace, "");
    // A tenant may not read it, and then goes by the strays in the config's status.
    let holder = match holder(&cluster.reader).await {
        Err(error) if has_code(&error, 403) => String::new(),
        outcome => outcome.map_err(|error| explain(&error))?,
    };
    let mut settings = BehaviorArgs::default().for_a_dry_run(args.reach, holder);
    settings.scope = args.scope;
    settings.take_over_from = args.take_over_from.iter().map(|it| it.trim().to_owned()).collect();
    let Snapshot { fleet, is_complete, .. } =
        Snapshot::take(&cluster, settings, &[config.clone(), asker.clone()]).await?;
    if fleet.cache.get(&config).is_none() {
        return Err(format!(
            "{config} does not exist; create it, or name another with --provider-config or -n"
        ));
    }

    let progress = terminal::progress("Reading", None);
    let show = |what: &str| progress.set_message(terminal::inert(what));
    let (projects, findings) = (&args.projects, Findings::default());
    let mut survey =
        Survey { asker: &asker, cluster_view: &*fleet, kinds: &kinds, projects, progress: &show, findings };
    let account = cloud.survey(&fleet, &config, &mut survey).await.map_err(|problem| problem.message)?;
    let Findings { mut resources, failures, remarks, .. } = survey.findings;
    drop(progress);
    let mut is_wanted = args.filter.choose(&resources);
    let is_in_the_state = state.iter().flat_map(|state| state.name_all(&mut resources));
    is_wanted.iter_mut().zip(is_in_the_state).for_each(|(is_wanted, is_in_it)| *is_wanted &= is_in_it);
    is_wanted
        .iter_mut()
        .zip(&resources)
        .for_each(|(is_wanted, it)| *is_wanted &= kinds.is_empty() || kinds.contains(&it.kind));

    let strays = Strays::among(&resources, &fleet, (&config, &cluster.namespace), is_complete);
    let target = Target {
        strays: &strays,
        fleet: &fleet,
        account: &account,
        cluster: &cluster,
        config_ref: &config_ref,
    };
    let handover = state.as_ref().map(|it| it.handover(&target.manifests(&resources, &is_wanted).taken));
    if let Some(handover) = &handover {
        is_wanted
            .iter_mut()
            .zip(&resources)
            .for_each(|(is_wanted, it)| *is_wanted &= !handover.withholds(it));
    }
    let Outcome { manifests, remarks: left_out, .. } = target.manifests(&resources, &is_wanted);
    terminal::print_data(&args.output.render_manifests(&manifests)?)?;
    remarks.iter().chain(&left_out).for_each(|remark| terminal::remark(format!("note: {remark}")));
    terminal::remark(format!("Manifests for {}: {}.", account.name, manifests.len()));
    if let Some(handover) = handover {
        print_handover(&handover, args.removed_to)?;
    }
    failures.iter().for_each(|failure| terminal::error(&failure.message));
    match failures.is_empty() {
        true => Ok(()),
        false => {
            Err("the manifests lack what could not be read; remove the cause, or narrow --kinds".to_owned())
        }
    }
}

fn print_handover(handover: &terraform::Handover, file: Option<PathBuf>) -> Result<(), String> {
    for (address, why) in &handover.staying {
        terminal::remark(format!("note: {address} stays Terraform's and gets no manifest, since {why}"));
    }
    let blocks = handover.removed_blocks();
    if blocks.is_empty() {
        return Ok(());
    }
    let place = match file {
        Some(path) => {
            std::fs::write(&path, blocks)
                .map_err(|error| format!("{}: cannot be written: {error}", path.display()))?;
            format!("the blocks in {}", path.display())
        }
        None => {
            terminal::remarks(&format!("\n{blocks}\n"));
            "the blocks above".to_owned()
        }
    };
    terminal::remark(format!(
        "Apply the manifests. Then put {place} in place of those resources' own blocks, see that `tofu plan` changes nothing, and run `tofu apply`. Only then let settle manage them."
    ));
    Ok(())
}

fn kind_in(group: &str, word: &str) -> Result<KindId, String> {
    let found = kinds::named(word)?.into_iter().find(|kind| kind.0 == group && is_managed(*kind));
    found.ok_or_else(|| format!("{word} is no kind of resource in {group}; correct --kinds"))
}
