//! The command line.

pub mod convert;
mod crds;
pub mod manifests;

use std::process::ExitCode;

use clap::Parser;

use crate::operator;

/// A Kubernetes operator for cloud resources that waits until the cloud has really settled.
#[derive(Parser)]
#[command(name = "settle", version)]
enum Command {
    /// Run the operator
    Run(Box<operator::Args>),
    /// Print the CustomResourceDefinitions
    Crds(crds::Args),
    /// Turn Crossplane manifests into settle's
    Convert(convert::Args),
}

pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(args) => return operator::run(*args),
        Command::Crds(args) => crds::run(args),
        Command::Convert(args) => return convert::run(args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::FAILURE
        }
    }
}
