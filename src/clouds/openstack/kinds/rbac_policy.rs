//! RBACPolicy: it lets another project use one of Neutron's resources. It has no room for a mark. An edit adds the new
//! policy, and then removes the old.

use super::prelude::*;
use super::{AddressGroup, QoSPolicy, SubnetPool};
use crate::clouds::openstack::identity::PROJECTS;
use crate::clouds::openstack::neutron::{NETWORKS, PORTS, SECURITY_GROUPS, blockers};

const EVERYONE: &str = "*";
const AS_EXTERNAL: &str = "access_as_external";

/// Neutron's words for what can be shared. With `_id`, each is an attribute here.
const TYPES: [(&str, Option<&Collection>); 6] = [
    ("network", Some(NETWORKS)),
    ("security_group", Some(SECURITY_GROUPS)),
    ("address_group", Some(AddressGroup::COLLECTION)),
    ("qos_policy", Some(QoSPolicy::COLLECTION)),
    ("subnetpool", Some(SubnetPool::COLLECTION)),
    ("address_scope", None),
];

pub struct RBACPolicy;

/// What is shared, and with whom.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = rules::exactly_one(&[
        "networkId", "networkIdRef", "securityGroupId", "securityGroupIdRef", "addressGroupId", "addressGroupIdRef",
        "qosPolicyId", "qosPolicyIdRef", "subnetpoolId", "subnetpoolIdRef", "addressScopeId",
    ]),
    validation = rules::id_or_ref("targetProjectId"),
    validation = Rule::new("self.?action.orValue('') != 'access_as_external' || has(self.networkIdRef) || self.?networkId.orValue('') != ''")
        .message("only a network can be shared as external; remove action"),
)]
pub struct RbacPolicySpec {
    /// The network to share.
    #[schemars(length(max = 36))]
    network_id: Option<String>,
    /// A Network of this namespace, in place of networkId.
    #[x_kube(validation = rules::same_namespace())]
    network_id_ref: Option<ObjectRef>,
    /// The security group to share.
    #[schemars(length(max = 36))]
    security_group_id: Option<String>,
    /// A SecurityGroup of this namespace, in place of securityGroupId.
    #[x_kube(validation = rules::same_namespace())]
    security_group_id_ref: Option<ObjectRef>,
    /// The address group to share.
    #[schemars(length(max = 36))]
    address_group_id: Option<String>,
    /// An AddressGroup of this namespace, in place of addressGroupId.
    #[x_kube(validation = rules::same_namespace())]
    address_group_id_ref: Option<ObjectRef>,
    /// The QoS policy to share.
    #[schemars(length(max = 36))]
    qos_policy_id: Option<String>,
    /// A QoSPolicy of this namespace, in place of qosPolicyId.
    #[x_kube(validation = rules::same_namespace())]
    qos_policy_id_ref: Option<ObjectRef>,
    /// The subnet pool to share.
    #[schemars(length(max = 36))]
    subnetpool_id: Option<String>,
    /// A SubnetPool of this namespace, in place of subnetpoolId.
    #[x_kube(validation = rules::same_namespace())]
    subnetpool_id_ref: Option<ObjectRef>,
    /// The address scope to share.
    #[schemars(length(max = 36))]
    address_scope_id: Option<String>,
    /// The project that may use it, or * for all.
    #[schemars(length(max = 64))]
    target_project_id: Option<String>,
    /// A Project, in place of targetProjectId.
    target_project_id_ref: Option<ObjectRef>,
    /// access_as_external lets a network serve as a gateway and a pool. Defaults to access_as_shared.
    action: Option<Access>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub enum Access {
    #[serde(rename = "access_as_shared")]
    Shared,
    #[serde(rename = "access_as_external")]
    External,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RbacPolicyObservation {
    object_type: Option<String>,
    object_id: Option<String>,
    target_project_id: Option<String>,
}

impl RestKind for RBACPolicy {
    const COLLECTION: &Collection = &Collection {
        many: Some("rbac_policies"),
        extension: Some("rbac-policies"),
        mark: MarkIn::Nowhere,
        required: &["object_id", "target_tenant"],
        reshape: |policy| {
            let name = format!("{}_id", policy.get("object_type").map_or("", text));
            policy.insert(name, policy.get("object_id").cloned().into());
        },
        unshape: |members, _| {
            let all = Value::from(std::mem::take(members));
            let (sort, id) = shared_in(&all);
            let body = json!({"object_type": sort, "object_id": id, "action": all["action"], "target_tenant": all["target_tenant"]});
            *members = without_nulls(body);
        },
        ..Collection::new(&NEUTRON, ("RBACPolicy", "RBAC policy"), ("rbac-policies", "rbac_policy"))
    };
    const KIND: Info = Info {
        columns: &[("TYPE", "objectType"), ("TARGET", "targetProjectId")],
        ..Self::COLLECTION.info("The sharing of a resource with another project in OpenStack Neutron.", None)
    };
    /// They are compared as one.
    const FIELDS: &[Field] = &[
        Field::new("networkId", CreateOnly).link(NETWORKS, By::Id),
        Field::new("securityGroupId", CreateOnly).link(SECURITY_GROUPS, By::Id),
        Field::new("addressGroupId", CreateOnly).link(AddressGroup::COLLECTION, By::Id),
        Field::new("qosPolicyId", CreateOnly).link(QoSPolicy::COLLECTION, By::Id),
        Field::new("subnetpoolId", CreateOnly).link(SubnetPool::COLLECTION, By::Id),
        Field::new("addressScopeId", CreateOnly).spelled(str::to_lowercase),
        Field::new("targetProjectId", CreateOnly).called("target_tenant").link(PROJECTS, By::UncheckedId),
        Field::new("action", CreateOnly).or(|_| Some("access_as_shared".into())).usually("access_as_shared"),
    ];
    const KEY: Option<fn(&Value) -> String> = Some(in_words);
    const IS_SUPERSEDED: bool = true;

    type Spec = RbacPolicySpec;
    type Details = RbacPolicyObservation;
    type Action = NoAction;

    async fn adjust(
        desired: &mut Desired,
        _: &RbacPolicySpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        let policy = Value::from(desired.members_at_create());
        require_one_owner(&policy, links.resolver)?;
        let (wanted, has) = (in_words(&policy), observed.map(|it| in_words(&it.attributes)));
        let mut fix = Fix::Replace;
        if let Some(observed) = observed.filter(|_| has.as_ref() != Some(&wanted)) {
            let all = <Self as RestKind>::find(links.cloud, &Entries::new(), &wanted).await?;
            let holder = all.iter().find(|it| Self::holds(it, &wanted));
            fix = superseding(observed, &wanted, (holder, "shares that"), links.resolver);
        }
        let (wanted, has) = (desired.in_words(&wanted), has.map(|it| desired.in_words(&it)));
        desired.compare("sharing", wanted, has, fix);
        Ok(())
    }

    fn observe(policy: &Observed) -> RbacPolicyObservation {
        RbacPolicyObservation {
            object_type: policy.get("object_type"),
            object_id: policy.get("object_id"),
            target_project_id: policy.get("target_tenant"),
        }
    }

    async fn find(cloud: &OpenStack, _: &Entries, key: &str) -> Result<Vec<Observed>> {
        Self::COLLECTION.having(cloud, &[("object_id", key.split(' ').nth(1).unwrap_or_default())]).await
    }

    async fn related_marks(cloud: &OpenStack, policy: &Observed) -> Result<Vec<Option<Mark>>> {
        let Some(collection) = collection_of(policy.text("object_type")) else { return Ok(vec![None]) };
        Ok(vec![collection.read(cloud, policy.text("object_id")).await?.and_then(|it| it.mark)])
    }

    /// The ports that a network has only by this policy. For all else Neutron refuses, and says why.
    async fn blockers(cloud: &OpenStack, policy: &Observed) -> Result<Vec<Blocker>> {
        let (network, target) = (policy.text("network_id"), policy.text("target_tenant"));
        if network.is_empty() || policy.text("action") == AS_EXTERNAL {
            return Ok(Vec::new());
        }
        let mut others = Self::COLLECTION.having(cloud, &[("object_id", network)]).await?;
        others.retain(|it| it.id != policy.id && it.text("action") != AS_EXTERNAL);
        let owner = NETWORKS.read(cloud, network).await?.and_then(|it| it.get::<String>("project_id"));
        let mut ports = PORTS.having(cloud, &[("network_id", network)]).await?;
        ports.retain(|port| {
            let project = port.text("project_id");
            let is_covered = |target: &str| [EVERYONE, project].contains(&target);
            let needs_none = project.is_empty() || owner.as_deref() == Some(project);
            !needs_none && is_covered(target) && !others.iter().any(|it| is_covered(it.text("target_tenant")))
        });
        Ok(blockers::ports(cloud, &ports))
    }

    /// One for everyone is the `shared` or `external` of its resource, where that has the field.
    async fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<()> {
        for policy in import::all(cloud, survey, Self::COLLECTION).await?.iter() {
            let (sort, id) = shared_in(&policy.attributes);
            let is_a_field = policy.text("target_tenant") == EVERYONE
                && ["network", "qos_policy", "subnetpool"].contains(&sort);
            if !is_a_field && !sort.is_empty() {
                let added = import::add(survey, Self::FIELDS, policy, json!({}));
                added.label = format!("{sort} for {:.8}", policy.text("target_tenant"));
                added.whole = collection_of(sort).map(|it| (it.kind, id.to_owned()));
            }
        }
        Some(())
    }
}

fn collection_of(sort: &str) -> Option<&'static Collection> {
    TYPES.iter().find(|it| it.0 == sort)?.1
}

/// The type and the id.
fn shared_in(policy: &Value) -> (&'static str, &str) {
    TYPES
        .iter()
        .find_map(|(sort, _)| Some((*sort, policy[format!("{sort}_id")].as_str()?)))
        .unwrap_or_default()
}

/// `network ID access_as_shared for PROJECT`.
fn in_words(policy: &Value) -> String {
    let (sort, id) = shared_in(policy);
    format!("{sort} {id} {} for {}", text(&policy["action"]), text(&policy["target_tenant"]))
}

/// A resource's `shared` and `external` show its policies, and setting them adds and removes one. The two objects would fight.
fn require_one_owner(policy: &Value, resolver: &Resolver<'_>) -> Result<()> {
    let ((sort, id), is_for_everyone) = (shared_in(policy), policy["target_tenant"] == EVERYONE);
    let Some(kind) = collection_of(sort).map(Collection::id) else { return Ok(()) };
    let field = if policy["action"] == AS_EXTERNAL { "external" } else { "shared" };
    let set_to = resolver.spec_of(kind, id).and_then(|spec| spec[field].as_bool());
    let clashes =
        if is_for_everyone { set_to.is_some() } else { field == "external" && set_to == Some(false) };
    match resolver.object_of(kind, id).filter(|_| clashes) {
        Some(object) => {
            let message = format!(
                "{object} sets {field}, which this policy changes too; take that field out of its spec"
            );
            Err(Problem::new(Reason::NotPossible, message).about([&object]))
        }
        None => Ok(()),
    }
}
