//! Runs a simulated cloud by itself, for the demo and to play with.

mod ask_nova;
mod client;
mod control;
mod files;
mod manifest;
mod openstack;
mod record;
mod vendor;

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

use self::control::{Order, Target};
use self::vendor::Vendor;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Simulated clouds for settle's demo
#[derive(Parser)]
#[command(name = "settle-sim")]
enum Command {
    /// Serve a simulated OpenStack until interrupted
    Openstack(openstack::Options),
    /// Serve a simulated Aiven until interrupted
    Aiven(vendor::Options),
    /// Serve a simulated IONOS until interrupted
    Ionos(vendor::Options),
    /// Serve a simulated Amazon WorkSpaces until interrupted
    Aws(vendor::Options),
    /// Ask the simulator's or the lab's Nova about a server
    AskNova(ask_nova::Options),
    /// Send requests to a URL until terminated, and then say how many failed
    Client { url: String },
    /// Show the writes that a simulator got, oldest first
    Writes(Target),
    /// Show what exists in a simulator beyond what it started with
    Leftovers(Target),
    /// Keep Aiven's new deployments INITIALIZING, or stop the clock of IONOS or AWS
    Hold(Target),
    /// End a hold, and at IONOS the protection that lingers on a LAN
    Release(Target),
}

fn duration(text: &str) -> std::result::Result<Duration, &'static str> {
    let parsed = text.parse::<jiff::SignedDuration>().ok().and_then(|signed| signed.try_into().ok());
    parsed.ok_or("expected a duration such as 500ms, 2s or 1h")
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Openstack(options) => openstack::serve(options).await,
        Command::Aiven(options) => vendor::serve(Vendor::Aiven, options).await,
        Command::Ionos(options) => vendor::serve(Vendor::Ionos, options).await,
        Command::Aws(options) => vendor::serve(Vendor::Aws, options).await,
        Command::AskNova(options) => ask_nova::print(options).await,
        Command::Client { url } => client::run(&url).await,
        Command::Writes(target) => control::send(target, Order::Writes).await,
        Command::Leftovers(target) => control::send(target, Order::Leftovers).await,
        Command::Hold(target) => control::send(target, Order::Hold).await,
        Command::Release(target) => control::send(target, Order::Release).await,
    };
    outcome.map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("settle-sim: {error}");
        ExitCode::FAILURE
    })
}
