//! One deployment, and how it moves.

use std::collections::BTreeSet;
use tokio::time::Instant;

use serde_json::{Value, json};

use super::status;
use crate::aiven::body::{Body, ID_LENGTH};
use crate::aiven::cloud::Clock;
use crate::aiven::wire::{Outcome, Refusal, USER, new_hex_id, new_id, timestamp, without_nulls};

#[derive(Clone, Copy, PartialEq)]
pub enum Hold {
    /// By the switch for all new deployments.
    AsNew,
    ById,
}

/// Why a job cannot run.
pub struct Obstacle {
    pub message: String,
    /// Flink keeps trying, if the deployment lets it restart.
    pub retried: bool,
}

pub struct Deployment {
    pub id: String,
    pub status: String,
    pub(super) version_id: String,
    pub(super) parallelism: u64,
    pub(super) starting_savepoint: Option<String>,
    pub(super) last_savepoint: Option<String>,
    pub(super) has_run: bool,
    pub(super) hold: Option<Hold>,
    restart_enabled: bool,
    job_id: Option<String>,
    error: Option<String>,
    created_at: String,
    /// When the status was entered, or a hold on it ended.
    since: Instant,
}

impl Deployment {
    pub(super) fn read(body: &Value, now: Instant) -> Outcome<Self> {
        let known = ["version_id", "parallelism", "restart_enabled", "starting_savepoint"];
        let body = Body::read("deployment", body, &known)?;
        Ok(Self {
            id: new_id(),
            status: "INITIALIZING".to_owned(),
            version_id: body.required_text("version_id", ID_LENGTH)?.to_owned(),
            parallelism: body.integer("parallelism", 1..=128)?.unwrap_or(1),
            starting_savepoint: body.text("starting_savepoint", 1..=2048)?.map(str::to_owned),
            last_savepoint: None,
            has_run: false,
            hold: None,
            restart_enabled: body.flag("restart_enabled")?.unwrap_or(true),
            job_id: None,
            error: None,
            created_at: timestamp(),
            since: now,
        })
    }

    pub(super) fn view(&self) -> Value {
        without_nulls(json!({
            "id": self.id,
            "status": self.status,
            "version_id": self.version_id,
            "parallelism": self.parallelism,
            "restart_enabled": self.restart_enabled,
            "created_at": self.created_at,
            "created_by": USER,
            "job_id": self.job_id,
            "error_msg": self.error,
            "starting_savepoint": self.starting_savepoint,
            "last_savepoint": self.last_savepoint,
        }))
    }

    pub(super) fn is_active(&self) -> bool {
        !status::has_ended(&self.status)
    }

    pub(super) fn is_gone(&self, clock: Clock) -> bool {
        self.status == "DELETING" && self.is_due(clock)
    }

    fn is_due(&self, clock: Clock) -> bool {
        self.hold.is_none() && clock.has_passed(1, self.since)
    }

    pub(super) fn enter(&mut self, status: &str, at: Instant) {
        self.status = status.to_owned();
        self.since = at;
        if status != "INITIALIZING" {
            self.job_id.get_or_insert_with(new_hex_id);
        }
        match status {
            "RUNNING" => (self.has_run, self.error) = (true, None),
            "FAILING" | "FAILED" | "RESTARTING" if self.error.is_none() => {
                self.error = Some("A task of the job threw an exception".to_owned());
            }
            _ => {}
        }
    }

    /// A transition that a client asks for.
    pub(super) fn request(&mut self, to: &str, now: Instant) -> Outcome<()> {
        let Self { status: from, id, .. } = &*self;
        if !status::may_become(from, to) {
            let message =
                format!("Impossible transition from status {from} to status {to} for deployment {id}");
            return Err(Refusal::new(422, message));
        }
        self.enter(to, now);
        Ok(())
    }

    pub(super) fn fail(&mut self, why: &str, now: Instant) {
        self.error = Some(why.to_owned());
        self.enter("FAILED", now);
    }

    pub(super) fn release(&mut self, now: Instant) {
        if self.hold.take().is_some() {
            self.since = now;
        }
    }

    /// Takes every step that is due. A savepoint taken on the way is added to `savepoints`.
    pub(super) fn advance(
        &mut self,
        clock: Clock,
        obstacle: Option<&Obstacle>,
        savepoints: &mut BTreeSet<String>,
    ) {
        while self.is_due(clock) {
            let Some(next) = self.next_status(obstacle).filter(|next| *next != self.status) else { return };
            match (next, obstacle) {
                ("FINISHED", _) => {
                    let savepoint = format!("s3://flink-savepoints/savepoint-{}", new_hex_id());
                    savepoints.insert(savepoint.clone());
                    self.last_savepoint = Some(savepoint);
                }
                ("RESTARTING" | "FAILING", Some(obstacle)) => self.error = Some(obstacle.message.clone()),
                _ => {}
            }
            self.enter(next, self.since + clock.step);
        }
    }

    fn next_status(&self, obstacle: Option<&Obstacle>) -> Option<&'static str> {
        Some(match self.status.as_str() {
            "INITIALIZING" => "CREATED",
            "CREATED" | "RUNNING" | "RESTARTING" => match obstacle {
                None => "RUNNING",
                Some(obstacle) if obstacle.retried && self.restart_enabled => "RESTARTING",
                Some(_) => "FAILING",
            },
            "FAILING" => "FAILED",
            "CANCELLING_REQUESTED" => "CANCELLING",
            "CANCELLING" => "CANCELED",
            "SAVING_AND_STOP_REQUESTED" => "SAVING_AND_STOP",
            "SAVING_AND_STOP" => "FINISHED",
            "DELETE_REQUESTED" => "DELETING",
            "FAILED" | "CANCELED" | "FINISHED" | "DELETING" => return None,
            // Only a hold leads to the others.
            _ => "RUNNING",
        })
    }
}
