//! The demo's witness of what a balancer's users see.

use settle_sim::client::{Client, Tally};
use tokio::signal::unix::{SignalKind, signal};

use crate::Result;

pub async fn run(url: &str) -> Result<()> {
    let (mut terminated, client) = (signal(SignalKind::terminate())?, Client::start(url)?);
    terminated.recv().await;
    let Tally { sent, failed } = client.take_tally();
    println!("{failed} of {sent} requests failed");
    Ok(())
}
