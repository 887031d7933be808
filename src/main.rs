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
mod words;

/// With the system's allocator, a quarter of the time goes into it, and each thread keeps the most that it ever used.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
