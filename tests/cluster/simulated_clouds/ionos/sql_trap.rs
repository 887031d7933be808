//! SIGKILL at every write over SQL. The traffic is encrypted, so the server's log tells what is being answered.

use std::sync::Arc;

use settle_sim::ionos::Postgres;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::simulated_clouds::crashes::Crash;
use crate::stage::Scene;

pub const WRITES: [&str; 4] = ["CREATE ROLE", "CREATE DATABASE", "DROP DATABASE", "DROP ROLE"];
/// It comes just before each write.
const PRELUDE: &str = "SET statement_timeout";

pub struct SqlTrap {
    listener: TcpListener,
    postgres: Arc<Postgres>,
}

impl SqlTrap {
    pub async fn new(postgres: &Arc<Postgres>) -> Self {
        Self { listener: TcpListener::bind("127.0.0.1:0").await.unwrap(), postgres: postgres.clone() }
    }

    pub fn port(&self) -> u16 {
        self.listener.local_addr().unwrap().port()
    }

    /// Relays for as long as the story runs, and returns how often it struck.
    pub async fn throughout(&self, crash: Crash, scene: &Scene, story: impl Future<Output = ()>) -> usize {
        let (mut story, mut strikes) = (std::pin::pin!(story), 0);
        let (ask, mut asked) = unbounded_channel();
        let mut preludes = 0;
        loop {
            tokio::select! {
                () = &mut story => return strikes,
                accepted = self.listener.accept() => drop(tokio::spawn(relay(accepted.unwrap().0, self.postgres.port(), ask.clone()))),
                Some(go_on) = asked.recv() => {
                    let log = self.postgres.log();
                    let written = WRITES.iter().filter(|write| log.contains(*write)).count();
                    let is_new = std::mem::replace(&mut preludes, log.matches(PRELUDE).count()) < preludes;
                    let is_due = match crash {
                        Crash::Never => false,
                        Crash::BeforeEachWrite => is_new && strikes == written,
                        Crash::AfterEachWrite => strikes < written,
                    };
                    if is_due {
                        strikes += 1;
                        scene.operator().restart();
                    }
                    let _ = go_on.send(());
                }
            }
        }
    }
}

/// Asks before it passes on anything that the server says.
async fn relay(
    mut client: TcpStream,
    port: u16,
    ask: UnboundedSender<tokio::sync::oneshot::Sender<()>>,
) -> Option<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await.ok()?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let replies = async {
        let mut buffer = vec![0; 16384];
        loop {
            let length = from_server.read(&mut buffer).await.ok().filter(|length| *length > 0)?;
            let (go_on, answer) = tokio::sync::oneshot::channel();
            ask.send(go_on).ok()?;
            answer.await.ok()?;
            to_client.write_all(&buffer[..length]).await.ok()?;
        }
    };
    tokio::select! {
        _ = tokio::io::copy(&mut from_client, &mut to_server) => None,
        ended = replies => ended,
    }
}
