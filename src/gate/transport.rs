//! What carries a gate's calls: HTTP, or in the simulation a stand-in that needs no socket.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::{Client, Request};

use super::{Reply, Tls, address};
use crate::guard::Problem;

/// Far above a page of a thousand servers, which is about 2 MiB.
const LARGEST_REPLY: usize = 64 << 20;

#[async_trait]
pub trait Transport: Send + Sync {
    fn client(&self, tls: &Tls<'_>) -> Result<Client, Problem>;

    /// Sends `request` once. The gate keeps the time.
    async fn exchange(&self, client: &Client, request: Request) -> Result<Reply, Broken>;
}

pub enum Broken {
    /// No connection was made, so nothing was sent.
    Connection(Box<dyn Error + Send + Sync>),
    Exchange(Box<dyn Error + Send + Sync>),
}

impl From<reqwest::Error> for Broken {
    fn from(error: reqwest::Error) -> Self {
        if error.is_connect() { Self::Connection(error.into()) } else { Self::Exchange(error.into()) }
    }
}

pub struct Http;

#[async_trait]
impl Transport for Http {
    fn client(&self, tls: &Tls<'_>) -> Result<Client, Problem> {
        let builder = Client::builder()
            .user_agent(concat!("settle/", env!("CARGO_PKG_VERSION")))
            // Below Apache's 5 s, so that a write is not put on a connection that the server is closing.
            .pool_idle_timeout(Duration::from_secs(4))
            // A redirect would carry the credentials to a host that nobody chose.
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .dns_resolver(Arc::new(address::GuardedResolver));
        tls.build(builder)
    }

    async fn exchange(&self, client: &Client, request: Request) -> Result<Reply, Broken> {
        let mut response = client.execute(request).await?;
        let announced = response.content_length().and_then(|length| usize::try_from(length).ok());
        let mut body = Vec::with_capacity(announced.unwrap_or_default().min(LARGEST_REPLY / 8));
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > LARGEST_REPLY {
                let cause = format!("the reply is larger than {} MiB", LARGEST_REPLY >> 20);
                return Err(Broken::Exchange(cause.into()));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Reply { status: response.status(), headers: std::mem::take(response.headers_mut()), body })
    }
}
