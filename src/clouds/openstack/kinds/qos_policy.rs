//! QoSPolicy: limits and guarantees for traffic. A policy has one rule for each type and direction.

use super::prelude::*;
use crate::clouds::openstack::neutron::{Labels, NETWORKS, TAGS};

pub struct QoSPolicy;

/// The policy as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct QoSPolicySpec {
    /// The policy's name. Defaults to the object's.
    #[schemars(length(max = 255))]
    name: Option<String>,
    #[serde(flatten)]
    labels: Labels,
    /// Whether every project may use it.
    shared: Option<bool>,
    /// Whether the project's new networks get it.
    is_default: Option<bool>,
    /// Exactly its limits, one for each direction. [] means none.
    #[schemars(length(max = 2))]
    #[x_kube(validation = one_for_each_direction())]
    bandwidth_limit_rules: Option<Vec<BandwidthLimit>>,
    /// Exactly its guarantees, one for each direction. [] means none.
    #[schemars(length(max = 2))]
    #[x_kube(validation = one_for_each_direction())]
    minimum_bandwidth_rules: Option<Vec<MinimumBandwidth>>,
    /// The mark that outgoing packets get. [] means none.
    #[schemars(length(max = 1))]
    dscp_marking_rules: Option<Vec<DscpMarking>>,
}

fn one_for_each_direction() -> kube::core::Rule {
    kube::core::Rule::new("size(self) < 2 || self.exists_one(it, it.?direction.orValue('') == 'ingress')")
        .message("two rules have the same direction, which by default is egress; keep one for each")
}

#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct BandwidthLimit {
    /// As the server sees it. Defaults to egress.
    direction: Option<TrafficDirection>,
    /// In kilobits per second.
    max_kbps: u32,
    /// The largest burst, in kilobits.
    max_burst_kbps: Option<u32>,
}

#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct MinimumBandwidth {
    /// As the server sees it. Defaults to egress.
    direction: Option<TrafficDirection>,
    /// In kilobits per second.
    min_kbps: u32,
}

#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct DscpMarking {
    /// 0, or an even number from 8 to 56 that Neutron knows.
    #[schemars(range(max = 56))]
    dscp_mark: u32,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TrafficDirection {
    Ingress,
    Egress,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QoSPolicyObservation {
    name: Option<String>,
    rule_count: u32,
}

const LIMIT: &str = "bandwidth_limit";
const MINIMUM: &str = "minimum_bandwidth";
const DSCP: &str = "dscp_marking";
const DIRECTION: Field = Field::part("direction").or(|_| Some("egress".into())).usually("egress");
const LIMIT_RULE: &[Field] = &[DIRECTION, Field::part("maxKbps"), Field::part("maxBurstKbps").usually("0")];
const MINIMUM_RULE: &[Field] = &[DIRECTION, Field::part("minKbps")];
const DSCP_RULE: &[Field] = &[Field::part("dscpMark")];

impl RestKind for QoSPolicy {
    const COLLECTION: &Collection = &Collection {
        many: Some("policies"),
        extension: Some("qos"),
        reshape,
        ..Collection::new(&NEUTRON, ("QoSPolicy", "QoS policy"), ("qos/policies", "policy"))
    };
    const KIND: Info = Self::COLLECTION.info("A QoS policy in OpenStack Neutron, with its rules.", None);
    const FIELDS: &[Field] = &[
        DESCRIPTION,
        NAME,
        Field::new("bandwidthLimitRules", Mending::By(|wanted, it| next_step(LIMIT, wanted, it)))
            .items(LIMIT_RULE)
            .after_create(),
        Field::new("minimumBandwidthRules", Mending::By(|wanted, it| next_step(MINIMUM, wanted, it)))
            .items(MINIMUM_RULE)
            .after_create(),
        Field::new("dscpMarkingRules", Mending::By(|wanted, it| next_step(DSCP, wanted, it)))
            .items(DSCP_RULE)
            .after_create(),
        Field::new("shared", IN_PLACE).usually("false"),
        Field::new("isDefault", IN_PLACE).usually("false"),
        TAGS,
    ];

    type Spec = QoSPolicySpec;
    type Details = QoSPolicyObservation;
    type Action = RuleAction;

    /// Neutron refuses a limit below a guarantee at every moment, so where both fall, the guarantee goes first.
    async fn adjust(
        desired: &mut Desired,
        _: &QoSPolicySpec,
        observed: Option<&Observed>,
        _: &mut Links<'_, '_>,
    ) -> Result<()> {
        let limits = desired.value("bandwidthLimitRules").clone();
        let exceeds_a_limit = |minimum: &Value| {
            items(&limits).any(|it| {
                it["direction"] == minimum["direction"]
                    && it["max_kbps"].as_u64() < minimum["min_kbps"].as_u64()
            })
        };
        if items(desired.value("minimumBandwidthRules")).any(exceeds_a_limit) {
            return Err(invalid_spec(
                "minKbps is above the maxKbps of its direction; lower it, or raise that",
            ));
        }
        if observed.is_some_and(|it| {
            desired.differs("minimumBandwidthRules", it) && rules_of(it, MINIMUM).iter().any(exceeds_a_limit)
        }) {
            desired.fix(
                "bandwidthLimitRules",
                Fix::Await(Problem::new(Reason::Updating, "the guarantee is lowered first")),
            );
        }
        Ok(())
    }

    fn observe(policy: &Observed) -> QoSPolicyObservation {
        QoSPolicyObservation { name: policy.get("name"), rule_count: policy.items("rules").len() as u32 }
    }

    /// Neutron has no filter for this, and ports are too many to read. It refuses for those too, and names one.
    async fn blockers(cloud: &OpenStack, policy: &Observed) -> Result<Vec<Blocker>> {
        let networks = NETWORKS.all(cloud).await?;
        Ok(networks
            .iter()
            .filter(|it| it.text("qos_policy_id") == policy.id)
            .map(|it| it.blocker(cloud))
            .collect())
    }
}

/// A list for each type of rule.
fn reshape(policy: &mut Members) {
    let mut rules = Vec::from_iter(policy.get("rules").into_iter().flat_map(items).cloned());
    rules.sort_by(|a, b| text(&a["id"]).cmp(text(&b["id"])));
    for sort in [LIMIT, MINIMUM, DSCP] {
        policy
            .insert(format!("{sort}_rules"), rules.iter().filter(|it| it["type"] == sort).cloned().collect());
    }
    policy.insert("rules".to_owned(), rules.into());
}

fn rules_of<'a>(policy: &'a Observed, sort: &str) -> &'a [Value] {
    policy.items(&format!("{sort}_rules"))
}

fn has_values(rule: &Value, wanted: &Value) -> bool {
    wanted.as_object().into_iter().flatten().all(|(name, value)| rule[name] == *value)
}

/// A rule is changed in place, so that its traffic is never without one.
fn next_step(sort: &str, wanted: &Value, policy: &Observed) -> Fix {
    let (present, id) = (rules_of(policy, sort), |rule: &Value| text(&rule["id"]).to_owned());
    let counterpart =
        |rule: &Value, all: &[Value]| all.iter().find(|it| it["direction"] == rule["direction"]).cloned();
    let missing = items(wanted).find(|rule| !present.iter().any(|it| has_values(it, rule)));
    let spare = present.iter().find(|it| counterpart(it, items(wanted).as_slice()).is_none());
    let (verb, action) = match missing {
        Some(rule) => {
            let id = counterpart(rule, present).as_ref().map(id);
            (
                if id.is_some() { "ChangeRule" } else { "AddRule" },
                RuleAction::SetRule { sort: sort.to_owned(), id, rule: rule.clone() },
            )
        }
        None => (
            "RemoveRule",
            RuleAction::RemoveRule { sort: sort.to_owned(), id: spare.map(id).unwrap_or_default() },
        ),
    };
    let direction = missing.or(spare).map_or("", |it| text(&it["direction"]));
    Step::new(verb, Impact::InPlace, policy.collection.change, action)
        .about(format!("{sort} {direction}").trim_end())
        .into()
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum RuleAction {
    /// With no id, it adds one.
    SetRule {
        sort: String,
        id: Option<String>,
        rule: Value,
    },
    RemoveRule {
        sort: String,
        id: String,
    },
}

impl Action for RuleAction {
    fn request(&self, policy: &Observed, _: Option<&Desired>) -> Option<Request> {
        Some(match self {
            Self::SetRule { sort, id, rule } => {
                let (path, method) =
                    (format!("{sort}_rules"), if id.is_some() { Method::PUT } else { Method::POST });
                let rest = Vec::from_iter([&*path].into_iter().chain(id.as_deref()));
                policy.call(method, &rest).body(json!({format!("{sort}_rule"): rule}))
            }
            Self::RemoveRule { sort, id } => policy.call(Method::DELETE, &[&format!("{sort}_rules"), id]),
        })
    }

    fn grade(&self, policy: &Observed) -> Grade {
        let is_shown = match self {
            Self::SetRule { sort, rule, .. } => rules_of(policy, sort).iter().any(|it| has_values(it, rule)),
            Self::RemoveRule { id, .. } => policy.ids("rules").all(|it| it != id),
        };
        grade_by(is_shown, &policy.health())
    }
}
