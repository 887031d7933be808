//! The rules of a QoS policy.

use serde_json::json;

use crate::openstack::paths::QOS_POLICIES;
use crate::openstack::rest::Store;
use crate::openstack::wire::{Outcome, Refusal, Reply, Request, items, new_id};

/// `path` is such as `dscp_marking_rules`.
pub fn rules(
    store: &mut Store,
    request: &Request,
    policy: &str,
    (path, id): (&str, Option<&str>),
) -> Outcome {
    let mut all = items(&store.find_to_change(request.user()?, QOS_POLICIES, policy)?["rules"]).to_vec();
    let (wrapper, sort) = (path.trim_end_matches('s'), path.trim_end_matches("_rules"));
    let mut rule = match (id, sort) {
        (Some(id), _) => {
            let missing =
                || Refusal::typed(404, "QosRuleNotFound", format!("QoS rule {id} could not be found."));
            all.remove(all.iter().position(|it| it["id"] == id).ok_or_else(missing)?)
        }
        (None, "dscp_marking") => json!({"id": new_id(), "type": sort}),
        (None, "bandwidth_limit") => {
            json!({"id": new_id(), "type": sort, "direction": "egress", "max_burst_kbps": 0})
        }
        (None, _) => json!({"id": new_id(), "type": sort, "direction": "egress"}),
    };
    request.body[wrapper].as_object().into_iter().flatten().for_each(|(name, it)| rule[name] = it.clone());
    if request.method != "DELETE" {
        for other in all.iter().filter(|it| it["direction"] == rule["direction"]) {
            let amount = |name| rule.get(name).or(other.get(name)).and_then(|it| it.as_u64());
            if other["type"] == sort
                || amount("min_kbps").zip(amount("max_kbps")).is_some_and(|(min, max)| min > max)
            {
                return Err(Refusal::typed(
                    409,
                    "QoSRulesConflict",
                    "The rule conflicts with another of the policy.",
                ));
            }
        }
        all.push(rule.clone());
    }
    store.set(QOS_POLICIES, policy, json!({"rules": all}));
    Ok(Reply::json(200, json!({wrapper: rule})))
}
