//! SubnetPool: blocks of addresses from which subnets take theirs.

use ipnet::IpNet;

use super::prelude::*;
use crate::clouds::openstack::neutron::{Labels, SUBNETS, TAGS};

pub struct SubnetPool;

/// The pool as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = Rule::new(
    "self.?minPrefixlen.orValue(0) <= self.?defaultPrefixlen.orValue(self.?maxPrefixlen.orValue(128)) && \
     self.?defaultPrefixlen.orValue(0) <= self.?maxPrefixlen.orValue(128)"
).message("minPrefixlen, defaultPrefixlen and maxPrefixlen have to be in this order"))]
pub struct SubnetPoolSpec {
    /// The pool's name. Defaults to the object's.
    #[schemars(length(max = 255))]
    name: Option<String>,
    #[serde(flatten)]
    labels: Labels,
    /// Its blocks, all of one IP version. More can be added. Taking addresses away replaces the pool.
    #[schemars(length(min = 1, max = 256), inner(length(max = 49)))]
    #[x_kube(validation = rules::networks())]
    prefixes: Vec<String>,
    /// The prefix length of a subnet that asks for none.
    #[schemars(range(min = 1, max = 128))]
    default_prefixlen: Option<u32>,
    /// The shortest prefix, and so the largest subnet.
    #[schemars(range(min = 1, max = 128))]
    min_prefixlen: Option<u32>,
    /// The longest prefix.
    #[schemars(range(min = 1, max = 128))]
    max_prefixlen: Option<u32>,
    /// How much one project may take: addresses for IPv4, and /64 blocks for IPv6.
    default_quota: Option<u32>,
    /// The id of its address scope.
    #[schemars(length(max = 36))]
    address_scope_id: Option<String>,
    /// Whether it is the cloud's default for its IP version. Most clouds let only administrators set it.
    is_default: Option<bool>,
    /// Whether every project may use it. Changing it replaces the pool.
    shared: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SubnetPoolObservation {
    name: Option<String>,
    ip_version: Option<u32>,
    /// Neutron merges blocks that are next to each other.
    prefixes: Vec<String>,
}

impl RestKind for SubnetPool {
    const COLLECTION: &Collection = &Collection {
        extension: Some("subnet_allocation"),
        // Neutron checks the three lengths against each other.
        updates_at_once: true,
        reshape: |pool| {
            for name in ["default_prefixlen", "min_prefixlen", "max_prefixlen"] {
                let number = pool.get(name).and_then(|it| it.as_str()?.parse::<u32>().ok());
                pool.extend(number.map(|it| (name.to_owned(), it.into())));
            }
        },
        ..Collection::new(&NEUTRON, ("SubnetPool", "subnet pool"), ("subnetpools", "subnetpool"))
    };
    const KIND: Info = Self::COLLECTION.info("A subnet pool in OpenStack Neutron.", None);
    const FIELDS: &[Field] = &[
        DESCRIPTION,
        NAME,
        Field::new("prefixes", IN_PLACE).spelled(canonical_cidr).addresses(),
        Field::new("defaultPrefixlen", IN_PLACE),
        Field::new("minPrefixlen", IN_PLACE),
        Field::new("maxPrefixlen", IN_PLACE),
        Field::new("defaultQuota", IN_PLACE),
        Field::new("addressScopeId", IN_PLACE).spelled(str::to_lowercase),
        Field::new("isDefault", IN_PLACE).usually("false"),
        Field::new("shared", Replace).usually("false"),
        TAGS,
    ];

    type Spec = SubnetPoolSpec;
    type Details = SubnetPoolObservation;
    type Action = NoAction;

    async fn adjust(
        desired: &mut Desired,
        _: &SubnetPoolSpec,
        observed: Option<&Observed>,
        _: &mut Links<'_, '_>,
    ) -> Result<()> {
        let wanted = IpNet::aggregate(&blocks(desired.value("prefixes")));
        if wanted.iter().any(|it| it.addr().is_ipv4() != wanted[0].addr().is_ipv4()) {
            return Err(invalid_spec(
                "prefixes has blocks of IPv4 and of IPv6; give each version a pool of its own",
            ));
        }
        desired.set("prefixes", Vec::from_iter(wanted.iter().map(IpNet::to_string)));
        let present = observed.map(|it| blocks(&it.attributes["prefixes"])).unwrap_or_default();
        if !present.iter().all(|old| wanted.iter().any(|it| it.contains(old))) {
            desired.mend("prefixes", Replace);
        }
        Ok(())
    }

    fn observe(pool: &Observed) -> SubnetPoolObservation {
        SubnetPoolObservation {
            name: pool.get("name"),
            ip_version: pool.get("ip_version"),
            prefixes: pool.sorted("prefixes"),
        }
    }

    async fn blockers(cloud: &OpenStack, pool: &Observed) -> Result<Vec<Blocker>> {
        Ok(SUBNETS
            .having(cloud, &[("subnetpool_id", &pool.id)])
            .await?
            .iter()
            .map(|it| it.blocker(cloud))
            .collect())
    }
}

fn blocks(list: &Value) -> Vec<IpNet> {
    items(list).filter_map(|it| text(it).parse().ok()).collect()
}
