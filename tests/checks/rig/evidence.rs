//! What reached the clouds and the API server, and the promises that can be judged as it does.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;
use settle::fleet::MADE_FOR;
use settle::gate::Reply;
use settle::guard::Timing;
use tokio::time::Instant;

use super::faults::Fault;
use super::network::Call;
use super::store::{Path, is_deleted};
use super::{SAMPLES, condition, host, is_ready, name_of};

pub struct Evidence {
    pub began: Instant,
    /// What happened, for people.
    pub story: Vec<String>,
    /// Of the story and of every call, with their times.
    fingerprint: DefaultHasher,
    pub calls: Vec<Call>,
    /// The writes that a cloud took.
    pub accepted: Vec<Call>,
    pub has_to_be_quiet: bool,
    pub crashes: usize,
    pub fault_count: usize,
    pub violations: Vec<String>,
    /// Texts that must be in no status and no Event.
    pub secrets: Vec<String>,
    /// Each status and Event, as it was sent.
    pub shown: Vec<String>,
    /// Whether each write needs its record and its consent.
    pub judges_writes: bool,
    /// By object, how many more losses of data a user has agreed to.
    pub consents: BTreeMap<String, usize>,
    /// The objects whose deletion or restore was an accident. Nobody has agreed to any write of theirs.
    pub untouchable: BTreeSet<String>,
    /// By object, the call that spent a consent. It may be repeated until the object is Ready again.
    doomed: BTreeMap<String, String>,
    /// By object, until when each saved call that has not been sent may still leave.
    unsent: BTreeMap<String, Vec<Instant>>,
    recorded: BTreeSet<String>,
}

/// Judged by the call alone, whatever its kind says of it.
fn loses_data(call: &Call) -> bool {
    let removals = SAMPLES.iter().filter(|it| it.holds_data && host(&it.cloud) == call.host);
    let mut removals = removals.filter_map(|sample| sample.removal.first());
    // A user who leaves a group is not deleted.
    (!call.name.contains("/v3/groups/") && removals.any(|removal| is_like(&call.name, &removal.call)))
        || call.name == "MigrateWorkspace"
        || call.body.get("rebuild").is_some()
}

/// By the method or the operation, and by the last two segments of the path.
fn is_like(call: &str, template: &str) -> bool {
    let mut ends = call.rsplit('/').zip(template.rsplit('/')).take(2);
    call.split(' ').next() == template.split(' ').next()
        && ends.all(|(segment, expected)| segment == expected || expected.starts_with("${"))
}

impl Evidence {
    pub fn new() -> Self {
        Self {
            began: Instant::now(),
            story: Vec::new(),
            fingerprint: DefaultHasher::new(),
            calls: Vec::new(),
            accepted: Vec::new(),
            has_to_be_quiet: false,
            crashes: 0,
            fault_count: 0,
            violations: Vec::new(),
            secrets: Vec::new(),
            shown: Vec::new(),
            judges_writes: true,
            consents: BTreeMap::new(),
            untouchable: BTreeSet::new(),
            doomed: BTreeMap::new(),
            unsent: BTreeMap::new(),
            recorded: BTreeSet::new(),
        }
    }

    pub fn fingerprint(&self) -> u64 {
        self.fingerprint.finish()
    }

    pub fn tell(&mut self, what: impl std::fmt::Display) {
        let line = format!("{:9.3} {what}", self.began.elapsed().as_secs_f64());
        line.hash(&mut self.fingerprint);
        self.story.push(line);
    }

    pub fn require(&mut self, holds: bool, violation: impl FnOnce() -> String) {
        if !holds {
            let violation = violation();
            self.tell(format_args!("VIOLATION: {violation}"));
            self.violations.push(violation);
        }
    }

    pub fn note_crash(&mut self) {
        self.crashes += 1;
        self.tell("the process dies");
    }

    pub fn note_departure(&mut self, call: &Call, fault: Option<&Fault>) {
        (self.began.elapsed(), &call.name, &call.by).hash(&mut self.fingerprint);
        self.calls.push(call.clone());
        self.fault_count += usize::from(fault.is_some());
        let (by, name) = (&call.by.name, &call.name);
        match fault {
            Some(Fault::Reply(status, ..)) => self.tell(format_args!("{by}: {name} meets a {status}")),
            Some(Fault::Rewrite(_)) => {}
            Some(fault) => self.tell(format_args!("{by}: {name} meets {fault:?}")),
            None => {}
        }
        self.require(!(call.writes && self.has_to_be_quiet), || format!("it is not quiet: {by} sent {name}"));
        self.require(!(call.writes && self.untouchable.contains(by)), || {
            format!("no consent covers {by}'s {name}")
        });
        if call.writes && self.judges_writes {
            let unsent = self.unsent.entry(by.clone()).or_default();
            unsent.retain(|until| call.at <= *until);
            let was_saved = (!unsent.is_empty()).then(|| unsent.remove(0)).is_some();
            self.require(was_saved, || format!("{by} sent {name} with no saved record"));
            let has_consent = !loses_data(call) || self.spend_consent(call);
            self.require(has_consent, || format!("{by} sent {name} without consent"));
        }
    }

    fn spend_consent(&mut self, call: &Call) -> bool {
        let loss = format!("{} {}", call.name, call.body);
        let is_repeated = self.doomed.insert(call.by.name.clone(), loss.clone()) == Some(loss);
        let left = self.consents.entry(call.by.name.clone()).or_default();
        is_repeated || std::mem::replace(left, left.saturating_sub(1)) > 0
    }

    fn allow_one_call(&mut self, name: &str) {
        let until = Instant::now() + Timing::SEND_WITHIN.unsigned_abs();
        self.unsent.entry(name.to_owned()).or_default().push(until);
    }

    pub fn note_arrival(&mut self, call: &Call, reply: &Reply) {
        let words = if reply.status.is_success() { "".into() } else { String::from_utf8_lossy(&reply.body) };
        let action = if call.name.ends_with("/action") { call.verb() } else { "" };
        self.tell(format_args!("{}: {} {action} → {} {words:.200}", call.by.name, call.name, reply.status));
        if reply.status.is_success() {
            self.accepted.push(call.clone());
        } else if reply.status == 401 {
            self.allow_one_call(&call.by.name);
        }
    }

    pub fn note_shown(&mut self, body: &Value, (collection, ..): &Path) {
        let text = if collection == "/secrets" { String::new() } else { body.to_string() };
        self.require(!self.secrets.iter().any(|secret| text.contains(secret)), || {
            format!("a secret is in {text}")
        });
        self.shown.push(text);
    }

    pub fn note_saved(&mut self, before: Option<&Value>, after: &Value) {
        let (name, before) = (name_of(after), before.unwrap_or(&Value::Null));
        self.require(!self.has_to_be_quiet, || format!("it is not quiet: {before} became {after}"));
        let is_made = after["metadata"]["annotations"].get(MADE_FOR).is_some();
        let users_part = |it: &Value| (it["spec"].clone(), it["metadata"]["annotations"].clone());
        self.require(before.is_null() || is_made || users_part(before) == users_part(after), || {
            format!("the spec of {name} was written")
        });
        let operation = &after["status"]["operation"];
        let call = operation.get("followUp").or(operation.get("call"));
        if call
            .is_some_and(|call| self.recorded.insert(format!("{name} {} {}", call["verb"], call["sendBy"])))
        {
            self.allow_one_call(name);
        }
        if is_ready(after) {
            self.doomed.remove(name);
        }
        let (was, is) = (condition(before, "Ready"), condition(after, "Ready"));
        if is_deleted(after) && after["metadata"]["finalizers"].as_array().is_some_and(Vec::is_empty) {
            self.tell(format_args!("{name} is released"));
        } else if was["message"] != is["message"] || was["reason"] != is["reason"] {
            self.tell(format_args!(
                "{name} is {}: {}",
                is["reason"].as_str().unwrap_or_default(),
                is["message"]
            ));
        }
    }
}
