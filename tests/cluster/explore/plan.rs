//! Whether what `settle plan` said is what happened.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use super::manifests::Manifests;
use super::project::{Project, items};
use super::user::{Effort, Objects, User};
use crate::stage::{as_a_file, text};

pub struct Plan {
    entries: Vec<Value>,
    made_at: Timestamp,
    before: Project,
}

impl Plan {
    pub async fn make(user: &mut User, manifests: &Manifests, before: Project) -> Self {
        let file = as_a_file(&Vec::from_iter(manifests.values().cloned()));
        let entries =
            items(&user.scene.cluster.settle("plan -f - -o json", &file).await.json()["objects"]).to_vec();
        entries
            .iter()
            .filter(|it| it["action"] != "Unchanged")
            .for_each(|it| user.tell(format!("PLAN {it}")));
        Self { entries, made_at: Timestamp::now(), before }
    }

    /// A plan does not know what is about to be pruned.
    pub fn assert_came_true(&self, objects: &Objects, after: &Project, effort: &Effort, prunes: bool) {
        if effort.took_a_detour {
            let warned = |it: &Value| it.to_string().contains("\"reason\":");
            return assert!(prunes || self.entries.iter().any(warned), "the plan saw no obstacle");
        }
        let (had, has) = (self.before.services(), after.services());
        for entry in &self.entries {
            let (name, steps) = (text(&entry["name"]), items(&entry["steps"]));
            assert!(entry["action"] != "Unknown" || prunes, "{name} could not be planned");
            // It said that more may follow, of any impact.
            if entry["action"] == "Unknown" || !items(&entry["after"]).is_empty() {
                continue;
            }
            let status = &objects[&name]["status"];
            let is_recent = |time: &Value| {
                time.as_str().is_some_and(|it| it.parse::<Timestamp>().unwrap() > self.made_at)
            };
            let operations = items(&status["history"]).iter().filter(|it| is_recent(&it["startedAt"]));
            let done = operations.filter(|it| it["outcome"] != "Refused").map(|it| text(&it["verb"]));
            // A plan counts neither the mark nor the removal of what a successor has taken over from.
            let mut done = BTreeSet::from_iter(done.filter(|it| it != "Mark"));
            if done.contains("Supersede") {
                done.remove("Delete");
            }
            // An attach includes giving the new port its groups.
            if done.contains("AttachInterface") && steps.iter().all(|it| it["verb"] != "SetSecurityGroups") {
                done.remove("SetSecurityGroups");
            }
            let foreseen = BTreeSet::from_iter(
                steps.iter().map(|it| it["verb"].as_str().unwrap_or("unknown").to_owned()),
            );
            match &*text(&entry["action"]) {
                // It includes what no create can carry.
                action @ ("Create" | "Replace") => assert!(
                    done.contains(action) || status["binding"]["foundBy"].is_string(),
                    "{name}: {done:?}"
                ),
                _ => assert_eq!(done, foreseen, "{name}: what was done, and what was planned"),
            }
            let tokens = Vec::from_iter(steps.iter().filter_map(|it| it["approvalToken"].as_str()));
            let given = effort.approvals.get(&name).cloned().unwrap_or_default();
            // A token also covers the dependants that are cut off, and those may have been pruned.
            let may_differ = prunes && !items(&entry["affects"]).is_empty() && given.len() == tokens.len();
            assert!(given == tokens || may_differ, "{name}: approved {given:?}, planned {tokens:?}");
            if steps.iter().all(|it| it["impact"] == "InPlace") {
                let lost = had.get(&name).map(|had| Vec::from_iter(had.difference(&has[&name])));
                assert_eq!(lost.unwrap_or_default(), [""; 0], "{name} lost these, in no disruptive step");
                assert!(!is_recent(&status["disruption"]["endedAt"]), "{name} was disrupted");
            }
        }
    }
}
