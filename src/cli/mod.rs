//! The command line.

mod annotate;
mod approve;
mod catch_up;
mod cluster;
pub mod convert;
mod crds;
mod deletions;
mod import;
mod kinds;
mod labels;
pub mod manifests;
mod moving;
pub mod output;
mod plan;
mod reference;
mod selection;
mod servers;
mod snapshot;
mod state;
mod status;
mod strays;
mod terminal;
mod why;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};

use crate::operator;

/// A Kubernetes operator for cloud resources that waits until the cloud has really settled.
#[derive(clap::Parser)]
#[command(
    name = "settle",
    version,
    after_help = "Examples:
  settle plan -f manifests/
  settle status -A
  settle why instance/web

Each command has more in its --help."
)]
enum Command {
    /// Show what applying manifests would change in the cloud. It writes nothing
    Plan(plan::Args),
    /// List what is not settled, and why
    Status(status::Args),
    /// Tell one object's story, and the next thing to do
    Why(why::Args),
    /// Let a step that loses data go ahead, or deletions that are held
    Approve(approve::Args),
    /// Let objects that are being deleted go, and leave their resources in the cloud
    Keep(deletions::KeepArgs),
    /// Forget failed tries, or let a halted rollout go on
    #[command(after_help = annotate::RETRY_EXAMPLES)]
    Retry(annotate::Args),
    /// Stop all writes to the cloud for some objects
    #[command(after_help = annotate::PAUSE_EXAMPLES)]
    Pause(annotate::Args),
    /// End a pause
    #[command(after_help = annotate::RESUME_EXAMPLES)]
    Resume(annotate::Args),
    /// Reboot servers, within their budgets and with their traffic drained
    Reboot(servers::RebootArgs),
    /// Print what a server has written to its console
    Logs(servers::LogsArgs),
    /// Give an object another name or namespace, and leave its resource as it is
    Move(moving::Args),
    /// Print manifests for what exists in a cloud
    Import(import::Args),
    /// Turn the manifests of Crossplane and the Aiven operator into settle's
    Convert(convert::Args),
    /// Run the operator
    Run(Box<operator::Args>),
    /// Print the CustomResourceDefinitions
    Crds(crds::Args),
    /// Print the completions for a shell
    #[command(after_help = "Examples:
  source <(settle completion bash)
  settle completion zsh > \"${fpath[1]}/_settle\"
  settle completion fish > ~/.config/fish/completions/settle.fish")]
    Completion { shell: clap_complete::Shell },
}

/// kubectl also takes the flags for the cluster before the command.
fn command_first(mut words: Vec<OsString>) -> Vec<OsString> {
    let mut at = 1;
    while let Some(word) = words.get(at).and_then(|word| word.to_str()) {
        let is_flag = |word| ["-n", "--namespace", "--context", "--kubeconfig"].contains(&word);
        at += match word {
            _ if is_flag(word) => 2,
            _ if word.starts_with("-n") || word.split_once('=').is_some_and(|(flag, _)| is_flag(flag)) => 1,
            _ => break,
        };
    }
    words.get_mut(1..=at).into_iter().for_each(|start| start.rotate_right(1));
    words
}

pub fn main() -> ExitCode {
    let matches = Command::command()
        .bin_name(terminal::program())
        .try_get_matches_from(command_first(std::env::args_os().collect()));
    let command = match matches.and_then(|matches| Command::from_arg_matches(&matches)) {
        Ok(command) => command,
        Err(error) => {
            let _ = error.print();
            // Not clap's 2, which to a caller of `plan --detailed-exitcode` means changes.
            return ExitCode::from(u8::from(error.use_stderr()));
        }
    };
    let done = |()| ExitCode::SUCCESS;
    let outcome = match command {
        Command::Run(args) => return operator::run(*args),
        Command::Plan(args) => block_on(plan::run(args)),
        Command::Status(args) => block_on(status::run(args)).map(done),
        Command::Why(args) => block_on(why::run(args)).map(done),
        Command::Approve(args) => block_on(approve::run(args)).map(done),
        Command::Keep(args) => block_on(deletions::keep(args)).map(done),
        Command::Retry(args) => block_on(annotate::retry(args)).map(done),
        Command::Pause(args) => block_on(annotate::pause(args)).map(done),
        Command::Resume(args) => block_on(annotate::resume(args)).map(done),
        Command::Reboot(args) => block_on(servers::reboot(args)).map(done),
        Command::Logs(args) => block_on(servers::logs(args)).map(done),
        Command::Move(args) => block_on(moving::run(args)).map(done),
        Command::Import(args) => block_on(import::run(args)).map(done),
        Command::Convert(args) => convert::run(args).map(done),
        Command::Crds(args) => crds::run(args).map(done),
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "settle", &mut script);
            terminal::print_data(&String::from_utf8_lossy(&script)).map(done)
        }
    };
    outcome.inspect_err(|message| terminal::error(message)).unwrap_or(ExitCode::FAILURE)
}

fn block_on<T>(command: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    operator::run_on(&mut tokio::runtime::Builder::new_current_thread(), command)
}
