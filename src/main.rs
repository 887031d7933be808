//! settle: a Kubernetes operator for cloud resources. `docs/architecture.md` is the map of this crate.

mod api;
mod budget;
mod catalog;
#[cfg(test)]
mod checks;
mod cli;
mod clock;
mod clouds;
mod fleet;
mod gate;
mod guard;
mod kind;
mod memo;
mod metrics;
mod observe;
mod operator;
mod reconcile;
mod text;
mod yaml;

fn main() -> std::process::ExitCode {
    cli::main()
}
