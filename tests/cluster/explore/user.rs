//! Someone who applies manifests, waits, and does what the stalls tell them to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::manifests::Manifests;
use super::project::items;
use crate::stage::*;

/// By name.
pub type Objects = BTreeMap<String, Value>;

pub struct User {
    pub scene: Scene,
    pub cloud: Cloud,
    /// All that were ever applied.
    kinds: BTreeSet<String>,
    story: Vec<String>,
    /// The last that the story has of each object.
    told: BTreeMap<String, String>,
    began: Instant,
}

/// What it took to get there.
#[derive(Default)]
pub struct Effort {
    /// By object.
    pub approvals: BTreeMap<String, Vec<String>>,
    /// An object had to go, or be edited, for a while.
    pub took_a_detour: bool,
}

impl Drop for User {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("{}", self.story.join("\n"));
        }
    }
}

fn is_deleted(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

fn is_stalled(object: &Value) -> bool {
    condition(object, "Stalled")["status"] == "True"
}

fn is_at_rest(object: &Value) -> bool {
    object["status"]["observedGeneration"] == object["metadata"]["generation"]
        && (is_stalled(object) || (is_ready(object) && !is_deleted(object)))
}

fn reasons(objects: &Objects) -> Vec<(&Value, bool)> {
    objects.values().map(|it| (&condition(it, "Ready")["reason"], is_stalled(it))).collect()
}

impl User {
    pub async fn in_a_new_project() -> Self {
        let (scene, cloud) = Scene::in_new_project().await;
        scene.operator().settings.insert("SETTLE_LOG_LEVEL", "info".into());
        Self {
            scene,
            cloud,
            kinds: BTreeSet::new(),
            story: Vec::new(),
            told: BTreeMap::new(),
            began: Instant::now(),
        }
    }

    pub fn tell(&mut self, what: impl std::fmt::Display) {
        self.story.push(format!("{:4} s  {what}", self.began.elapsed().as_secs()));
    }

    pub async fn objects(&mut self) -> Objects {
        let lists = join_all(self.kinds.iter().map(|kind| self.scene.cluster.list(kind))).await;
        let objects =
            Objects::from_iter(lists.into_iter().flatten().map(|it| (text(&it["metadata"]["name"]), it)));
        for (name, object) in &objects {
            let (ready, stalled) =
                (condition(object, "Ready"), if is_stalled(object) { "STALLED " } else { "" });
            let now = format!("    {name}: {stalled}{} {}", ready["reason"], ready["message"]);
            if self.told.insert(name.clone(), now.clone()).as_ref() != Some(&now) {
                self.tell(now);
            }
        }
        objects
    }

    /// With pruning, and in the order of their names, which is none that helps.
    pub async fn apply(&mut self, old: &Manifests, new: &Manifests) {
        for (name, manifest) in new.iter().filter(|(name, it)| old.get(*name) != Some(it)) {
            self.tell(format!("applies {name}: {}", manifest["spec"]["forProvider"]));
            self.kinds.insert(text(&manifest["kind"]));
            self.scene.cluster.apply(manifest).await;
        }
        for (name, manifest) in old.iter().filter(|(name, _)| !new.contains_key(*name)) {
            self.tell(format!("deletes {name}"));
            self.scene.cluster.delete(&text(&manifest["kind"]), name).await;
        }
    }

    pub async fn until_at_rest(&mut self) -> Objects {
        let began = Instant::now();
        loop {
            let objects = self.objects().await;
            if objects.values().all(is_at_rest) {
                return objects;
            }
            // Each look is a list of every kind.
            tokio::time::sleep(Duration::from_millis(500)).await;
            pause("every object to be Ready or Stalled", began.elapsed()).await;
        }
    }

    /// Whether a new process, which reads everything anew, leaves every object as it is and writes nothing.
    async fn is_quiet(&mut self, before: &Objects) -> bool {
        let writes = self.scene.writes().len();
        self.scene.restart_and_pass_over(before.len()).await;
        reasons(&self.objects().await) == reasons(before) && self.scene.writes().len() == writes
    }

    /// Until every object of `wanted` is Ready.
    pub async fn see_through(&mut self, wanted: &Manifests, checks_quiet: bool) -> (Objects, Effort) {
        let (mut effort, mut applied) = (Effort::default(), wanted.clone());
        for _ in 0..20 {
            let objects = self.until_at_rest().await;
            let asking =
                Vec::from_iter(objects.iter().filter(|(_, it)| it["status"]["approvalToken"].is_string()));
            for (name, object) in &asking {
                if self.approve(name, object).await {
                    effort
                        .approvals
                        .entry((*name).clone())
                        .or_default()
                        .push(text(&object["status"]["approvalToken"]));
                }
            }
            let mut detour = applied.clone();
            if !asking.is_empty() || self.clear_foreign_rules(&objects).await {
                continue;
            } else if Self::follow_steps(&objects, &mut detour) {
                effort.took_a_detour = true;
            } else if applied != *wanted {
                detour = wanted.clone();
            } else if objects.values().any(is_stalled) {
                // On a busy machine, a status may be a pass behind.
                let has_moved = async || (reasons(&self.objects().await) != reasons(&objects)).then_some(());
                eventually("a stall with no steps to end", has_moved).await;
                continue;
            } else if !checks_quiet || self.is_quiet(&objects).await {
                return (objects, effort);
            }
            self.apply(&applied, &detour).await;
            applied = detour;
        }
        panic!("the steps lead nowhere, or the cloud is never quiet");
    }

    /// False if it has come to ask for something else since `object` was read, as when what it would disconnect has gone.
    async fn approve(&mut self, name: &str, object: &Value) -> bool {
        self.tell(format!("approves {name}"));
        let outcome = self.scene.cluster.try_suggested(&text(&condition(object, "Stalled")["message"])).await;
        assert!(outcome.as_ref().err().is_none_or(|it| it.contains("asks for another step")), "{outcome:?}");
        let token = &object["status"]["approvalToken"];
        let is_taken =
            async || (self.objects().await[name]["status"]["approvalToken"] != *token).then_some(());
        eventually("the approval to be taken", is_taken).await;
        outcome.is_ok()
    }

    /// Returns whether any kept a group from being deleted.
    async fn clear_foreign_rules(&mut self, objects: &Objects) -> bool {
        let is_kept = |it: &&Value| {
            is_deleted(it) && condition(it, "Stalled").to_string().contains("still has the rule")
        };
        let Some(group) = objects.values().find(is_kept) else { return false };
        for id in items(&group["status"]["atProvider"]["foreignRules"]) {
            self.tell(format!("deletes rule {id}"));
            let path = format!("/v2.0/security-group-rules/{}", text(id));
            self.cloud.member.send(Method::DELETE, "network", &path, Value::Null).await;
        }
        self.scene.gone(&[("SecurityGroup", &text(&group["metadata"]["name"]))]).await;
        true
    }

    /// Returns whether any stall had a step, which is then made in `applied`.
    fn follow_steps(objects: &Objects, applied: &mut Manifests) -> bool {
        let before = applied.clone();
        for (name, object) in objects.iter().filter(|(_, it)| is_stalled(it)) {
            let stall = condition(object, "Stalled");
            let says = |words| text(&stall["message"]).contains(words);
            let blockers = items(&object["status"]["blockedBy"]).iter().map(|it| text(&it["name"]));
            if ["delete them", "it goes when they have gone", "stays whole while"].into_iter().any(says) {
                // What is itself waiting may only be next in line.
                for blocker in blockers.filter(|it| objects.get(it).is_some_and(|it| !is_deleted(it))) {
                    applied.remove(&blocker);
                }
            } else if says("delete this object or that rule") {
                applied.remove(name);
            } else if says("have the floating IP lead elsewhere") {
                for floating in blockers {
                    let nowhere = json!({"pool": "public", "noPort": true});
                    applied.entry(floating).and_modify(|it| it["spec"]["forProvider"] = nowhere);
                }
            } else if says("take it from that port first") {
                // Its holder has left the choice to the cloud, and so keeps what it has.
                for holder in blockers
                    .filter(|it| objects.get(it).is_some_and(|it| is_ready(it) || leaves_a_choice(it)))
                {
                    let field = if holder.starts_with("port") { "fixedIp" } else { "network" };
                    applied.entry(holder).and_modify(|it| it["spec"]["forProvider"][field] = json!([]));
                }
            } else if says("set that to active to start it") {
                applied
                    .entry(name.clone())
                    .and_modify(|it| it["spec"]["forProvider"]["powerState"] = json!("active"));
            }
        }
        *applied != before
    }
}

/// Whether a stalled server has an interface whose address it does not name.
fn leaves_a_choice(server: &Value) -> bool {
    let is_loose = |it: &Value| ["fixedIpV4", "fixedIpV6", "portRef"].iter().all(|key| it[key].is_null());
    is_stalled(server) && items(&server["spec"]["forProvider"]["network"]).iter().any(is_loose)
}
