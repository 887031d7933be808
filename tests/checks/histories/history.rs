//! One seeded history: users and faults at random, then calm, in which everything has to settle and fall silent.
//! Then, in some, an accident that deletes every object and is undone. The same again while everything is deleted.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use settle::api::annotation;
use settle_suite::{Marking, Recognition};

use super::estate::Estate;
use super::samples::Samples;
use super::service::Service;
use super::shop::Shop;
use crate::rig::*;

pub struct Tally {
    pub calls: usize,
    pub writes: usize,
    pub fault_count: usize,
    pub crashes: usize,
    /// Those for which a cloud took a write.
    pub kinds: BTreeSet<&'static str>,
    pub fingerprint: u64,
    pub story: Vec<String>,
}

/// One seed in this many plays the shop or the service, in turn, and the others the samples.
const SHOP_EVERY: u64 = 4;
/// One in this many treats its few servers as a large account's.
const FOLLOWS_CHANGES_EVERY: u64 = 3;

pub fn play(seed: u64) -> Tally {
    let mut chance = Rng::with_seed(!seed);
    simulate(seed, settings(&mut chance), async |rig| {
        if seed.is_multiple_of(FOLLOWS_CHANGES_EVERY) {
            rig.lock().small_listing = 0;
        }
        if seed % (2 * SHOP_EVERY) == SHOP_EVERY {
            Box::pin(History { estate: Service::draw(rig, &mut chance), rig, chance }.run()).await;
        } else if seed.is_multiple_of(SHOP_EVERY) {
            Box::pin(History { estate: Shop::draw(rig, &mut chance), rig, chance }.run()).await;
        } else {
            let turn = seed - seed / SHOP_EVERY;
            Box::pin(History { estate: Samples::draw(turn, &mut chance), rig, chance }.run()).await;
        }
        let evidence = &mut rig.lock().evidence;
        Tally {
            calls: evidence.calls.len(),
            writes: evidence.accepted.len(),
            fault_count: evidence.fault_count,
            crashes: evidence.crashes,
            kinds: evidence.accepted.iter().map(|call| call.by.kind).collect(),
            fingerprint: evidence.fingerprint(),
            story: std::mem::take(&mut evidence.story),
        }
    })
}

/// Each history meets clouds of another speed, and another reading of what their vendors leave open.
fn settings(chance: &mut Rng) -> Settings {
    let mut settings = Settings::paced(Duration::from_millis(chance.u64(100..4000)));
    settings.openstack.confirm_window = chance.bool().then(|| Duration::from_secs(chance.u64(..30)));
    settings.openstack.page_size = chance.usize(1..5);
    settings.openstack.token_ttl = Duration::from_secs(chance.u64(120..3600));
    settings.aiven.runs_duplicate_jobs = chance.bool();
    settings.aiven.allows_duplicates = chance.bool();
    settings.aiven.rare_lags = chance.bool();
    settings.ionos.hide_queued_creates = chance.bool();
    settings.ionos.failed_calls_take_effect = chance.bool();
    settings.aws.shows_value_early = chance.bool();
    settings.aws.tags_follow_migration = chance.bool();
    settings.aws.tags_while_pending = chance.bool();
    settings
}

fn has_a_future_time(value: &Value) -> bool {
    match value {
        Value::String(text) => text.parse::<Timestamp>().is_ok_and(|time| time > settle_sim::host::date()),
        Value::Array(items) => items.iter().any(has_a_future_time),
        Value::Object(members) => members.values().any(has_a_future_time),
        _ => false,
    }
}

struct History<'a, E> {
    rig: &'a mut Rig,
    estate: E,
    chance: Rng,
}

impl<E: Estate> History<'_, E> {
    async fn run(mut self) {
        self.apply_what_is_missing();
        if self.chance.bool() {
            self.rig.until_all_ready().await;
            self.apply_what_is_missing();
            self.rig.until_all_ready().await;
        }
        self.storm(Self::use_the_estate).await;
        self.settle().await;
        if self.chance.bool() {
            self.undo_an_accident().await;
        }
        self.estate.members().iter().for_each(|member| self.lift_protection(&member.name));
        self.storm(Self::delete_something).await;
        self.clear_away().await;
    }

    /// Returns whether anything was missing.
    fn apply_what_is_missing(&mut self) -> bool {
        let mut missing = self.estate.members();
        missing.retain(|member| self.rig.get(&member.name).is_none());
        missing.iter().for_each(|member| self.estate.apply(self.rig, &member.name, &mut self.chance));
        !missing.is_empty()
    }

    async fn storm(&mut self, act: impl AsyncFn(&mut Self)) {
        self.rig.lock().faults.roughness = [0.05, 0.2, 0.5][self.chance.usize(..3)];
        for _ in 0..self.chance.usize(10..50) {
            if self.chance.u8(..5) == 0 {
                self.change_the_faults();
            } else {
                act(self).await;
            }
            self.rig.run_for(Duration::from_millis(self.chance.u64(1..12_000))).await;
        }
        self.rig.lock().faults.roughness = 0.0;
        self.end_outages();
        self.rig.tell("the faults are over");
    }

    fn change_the_faults(&mut self) {
        let cloud = host(CLOUDS[self.chance.usize(..CLOUDS.len())]);
        match self.chance.u8(..12) {
            0 => self.rig.kill(),
            1 => self.rig.set_second_leader(true),
            2 => self.rig.set_skew(SignedDuration::from_secs(self.chance.i64(-7200..7200))),
            3 => self.rig.lock().faults.watch_lag = Duration::from_secs(self.chance.u64(..20)),
            4 => self.rig.lock().store.compact(),
            5 => {
                let mut state = self.rig.lock();
                state.faults.api_server_is_down = true;
                state.store.compact();
            }
            6 => _ = self.rig.lock().faults.outages.insert(cloud, Fault::Hang),
            7 => _ = self.rig.lock().faults.outages.insert(cloud, Fault::Unreachable),
            8 => self.rig.world.clouds.openstack.revoke_tokens(),
            _ => self.end_outages(),
        }
    }

    fn end_outages(&mut self) {
        self.rig.set_second_leader(false);
        self.rig.set_skew(SignedDuration::ZERO);
        let faults = &mut self.rig.lock().faults;
        (faults.api_server_is_down, faults.watch_lag) = (false, Duration::ZERO);
        faults.outages.clear();
    }

    async fn use_the_estate(&mut self) {
        let member = self.estate.pick(&mut self.chance);
        let (name, has_mark) = (&*member.name, member.sample.mark != Marking::NoRoom);
        let Some(object) = self.rig.get(name) else {
            self.apply_what_is_missing();
            return;
        };
        let is_auto = object["spec"]["replacePolicy"] == "Auto";
        match self.chance.u8(..20) {
            0 => self.delete_with_dependants(name),
            1 if has_mark && self.has_long_been_at_rest(&object) && self.estate.may_lose_status(name) => {
                self.rig.patch(name, &json!({"status": null}))
            }
            2 if !is_auto => {
                // It covers an edit that is waiting for approval.
                self.rig.allow_loss(name);
                self.rig.patch(name, &json!({"spec": {"replacePolicy": "Auto"}}));
            }
            3..=6 => self.rig.objects().iter().for_each(|object| self.do_as_asked(object)),
            7..=10 => self.estate.meddle(self.rig, &object, &mut self.chance).await,
            _ => self.estate.edit(self.rig, &object, &mut self.chance),
        }
    }

    /// Losing the record of a call that may still arrive, or still be invisible, is beyond the promise.
    fn has_long_been_at_rest(&self, object: &Value) -> bool {
        let since = condition(object, "Ready")["lastTransitionTime"].as_str().and_then(|it| it.parse().ok());
        is_ready(object)
            && since.is_some_and(|since| settle_sim::host::date().duration_since(since).as_secs() > 10)
    }

    fn delete_with_dependants(&self, name: &str) {
        self.lift_protection(name);
        self.rig.delete(name);
        self.estate.dependants(name).iter().for_each(|dependant| self.delete_with_dependants(dependant));
    }

    fn lift_protection(&self, name: &str) {
        if self.rig.get(name).is_some_and(|it| it["spec"]["forProvider"]["terminationProtection"] == true) {
            self.rig.edit(name, json!({"terminationProtection": false}));
        }
    }

    async fn delete_something(&mut self) {
        self.rig.delete(&self.chance.choice(self.estate.members()).unwrap().name);
        if self.chance.u8(..10) == 0 {
            let cloud = CLOUDS[self.chance.usize(..CLOUDS.len())];
            self.rig.delete(&format!("{cloud}{}", if self.chance.bool() { "-credentials" } else { "" }));
        }
    }

    /// Does what a status asks of a person, if faults and outsiders can be the cause. Any other stall stays.
    fn do_as_asked(&self, object: &Value) {
        let name = name_of(object);
        if object["status"]["approvalToken"].is_string() {
            self.rig.approve(object);
        } else if matches!(
            reason_of(object),
            "TooManyFailures" | "RetryingDaily" | "Reverted" | "RolloutHalted"
        ) {
            self.rig.annotate(
                name,
                annotation::RETRY,
                object["metadata"]["resourceVersion"].as_str().unwrap(),
            );
        }
    }

    /// A group that is being deleted waits for a rule that an outsider has added, and names it.
    async fn delete_the_rule_in_its_way(&self, object: &Value) {
        let message = condition(object, "Stalled")["message"].as_str().unwrap_or_default().to_owned();
        let Some((_, rest)) = message.split_once("still has the rule ") else { return };
        let call = format!("DELETE network /v2.0/security-group-rules/{}", rest.split(' ').next().unwrap());
        let (status, _) = self.rig.world.clouds.call("openstack", &call, Value::Null).await;
        self.rig.tell(format_args!("USER: {call} → {status}"));
    }

    async fn settle(&mut self) {
        self.estate.stop_editing(self.rig);
        // What outsiders did last has to be noticed first.
        self.rig.run_for(2 * POLL_INTERVAL).await;
        let mut help = 0;
        for round in 1.. {
            self.estate.stop_editing(self.rig);
            let was_missing = self.apply_what_is_missing();
            let waiting = Vec::from_iter(self.rig.objects().into_iter().filter(|it| !is_ready(it)));
            if waiting.is_empty() && !was_missing {
                break;
            }
            let before = self.rig.lock().evidence.story.len();
            for object in &waiting {
                self.do_as_asked(object);
                self.delete_the_rule_in_its_way(object).await;
            }
            help += self.rig.lock().evidence.story.len() - before;
            assert!(round < 120 && help < 30, "it does not settle: {:#?}", self.rig.unready());
            self.rig.run_for(POLL_INTERVAL / 2).await;
        }
        self.rig.run_for(E::HEALTH_LAG + POLL_INTERVAL).await;
        self.estate.assert_clouds_match(self.rig).await;
        // After the clock has gone back, an object at rest keeps its times in the future until its next pass.
        if self.rig.objects().iter().any(|it| has_a_future_time(&it["status"])) {
            self.rig.kill();
            self.rig.run_for(POLL_INTERVAL).await;
        }
        self.rig.assert_quiet(4).await;
        self.estate.assert_clouds_match(self.rig).await;
    }

    /// Every object goes: with its CRD, with its namespace, or all at once. No write may reach a cloud until all are back.
    async fn undo_an_accident(&mut self) {
        let set_limit =
            |rig: &Rig, limit| CLOUDS.map(|it| rig.patch(it, &json!({"spec": {"maxDeletions": limit}})));
        let limit = self.chance.usize(..2);
        set_limit(self.rig, json!(limit));
        self.rig.run_for(Duration::from_secs(1)).await;
        let (way, ids) = (self.chance.u8(..3), self.rig.ids());
        let members = self.estate.members();
        let sample_of = |object: &Value| members.iter().find(|it| it.name == name_of(object)).unwrap().sample;
        let is_too_much = |object: &Value| {
            let cloud = &sample_of(object).cloud;
            members.iter().filter(|it| it.sample.cloud == *cloud && it.sample.holds_data).count() > limit
        };
        // Where too few hold data, it would be ordinary work.
        let mut objects = self.rig.objects();
        objects.retain(|it| way == 0 || is_too_much(it));
        self.chance.shuffle(&mut objects);
        if way == 1 {
            self.rig.begin_to_delete_namespace();
        }
        for object in &objects {
            match way {
                0 => self.rig.delete_crd_of(object),
                _ => self.rig.delete_by_accident(object),
            }
            if way == 1 {
                self.rig.run_for(Duration::from_millis(self.chance.u64(1..5000))).await;
            }
        }
        self.storm(async |_| {}).await;
        for object in objects.iter().filter(|_| way > 0) {
            self.rig.annotate(name_of(object), annotation::KEEP, "true");
        }
        self.rig.until("the deleted to go", |rig| !rig.objects().iter().any(is_deleted)).await;
        self.rig.apply_again(&objects);
        for object in &objects {
            // Only a person can tell that such a resource is the object's own.
            if matches!(sample_of(object).recognised_by, Recognition::Likeness | Recognition::Nothing) {
                let id = object["status"]["atProvider"]["id"].as_str().unwrap();
                self.rig.annotate(name_of(object), "crossplane.io/external-name", id);
            }
            // Only a generated password's Secret says where it was set, so any other is set again.
            if object["spec"]["forProvider"].to_string().contains("passwordSecretRef") {
                self.rig.lock().evidence.untouchable.remove(name_of(object));
            }
        }
        self.rig.until_all_ready().await;
        assert_eq!(self.rig.ids(), ids);
        self.rig.allow_writes();
        set_limit(self.rig, Value::Null);
    }

    async fn clear_away(&mut self) {
        for cloud in CLOUDS {
            self.rig.delete(cloud);
            self.rig.delete(&format!("{cloud}-credentials"));
        }
        self.rig.delete("budget");
        self.rig.clear().await;
        let members = self.estate.members();
        members.iter().flat_map(|it| &it.sample.secrets).for_each(|secret| self.rig.delete(secret));
        // After an outage, a watch may still be backing off.
        self.rig.until("the credentials to go", |rig| rig.lock().store.objects.is_empty()).await;
    }
}
