//! What Neutron's extensions add: QoS, sharing, trunks, subnet pools and port forwarding.

use super::common::{NETWORKING, NEUTRON, PROJECT_ID, REGION};
use crate::cli::convert::parts::{self, Target};
use crate::cli::convert::prelude::*;

const OF_A_POLICY: Rule = All(&[Parent("qosPolicyId", "QoSPolicy"), REGION]);
const DIRECTION: Rule = Choice("direction", &["ingress", "egress"]);

pub const QOS_POLICY: Converter = converter(NETWORKING, ("QosPolicyV2", "QoSPolicy"), "QoS policy")
    .with_rules(&[Name, NEUTRON, PROJECT_ID, Flag(&["shared", "isDefault"])]);

pub const BANDWIDTH_LIMIT: Converter = converter(NETWORKING, ("QosBandwidthLimitRuleV2", ""), "rule")
    .converted_by(|source, it| rule(source, it, "bandwidthLimitRules"))
    .with_rules(&[OF_A_POLICY, DIRECTION, Amount(&["maxKbps", "maxBurstKbps"])]);

pub const MINIMUM_BANDWIDTH: Converter = converter(NETWORKING, ("QosMinimumBandwidthRuleV2", ""), "rule")
    .converted_by(|source, it| rule(source, it, "minimumBandwidthRules"))
    .with_rules(&[OF_A_POLICY, DIRECTION, Amount(&["minKbps"])]);

pub const DSCP_MARKING: Converter = converter(NETWORKING, ("QosDscpMarkingRuleV2", ""), "rule")
    .converted_by(|source, it| rule(source, it, "dscpMarkingRules"))
    .with_rules(&[OF_A_POLICY, Amount(&["dscpMark"])]);

pub const RBAC_POLICY: Converter =
    converter(NETWORKING, ("RbacPolicyV2", "RBACPolicy"), "RBAC policy").with_id(UUID_AND_KEY).with_rules(&[
        Observed(&["objectType", "objectId", "targetTenant", "action"]),
        With(shared_resource),
        Choice("action", &["access_as_shared", "access_as_external"]),
        REGION,
    ]);

pub const TRUNK: Converter = converter(NETWORKING, ("TrunkV2", "Trunk"), "trunk").with_rules(&[
    Name,
    NEUTRON,
    Parent("portId", "Port"),
    Switch(&["adminStateUp"]),
    List("subPort", &[Link("portId", "Port"), Number(&["segmentationId"]), Text(&["segmentationType"])]),
]);

pub const SUBNET_POOL: Converter = converter(NETWORKING, ("SubnetpoolV2", "SubnetPool"), "subnet pool")
    .with_rules(&[
        Name,
        NEUTRON,
        PROJECT_ID,
        Observed(&["prefixes"]),
        Texts(&["prefixes"]),
        Number(&["defaultPrefixlen", "minPrefixlen", "maxPrefixlen", "defaultQuota"]),
        Text(&["addressScopeId"]),
        Flag(&["isDefault", "shared"]),
        Dropped("ipVersion", Level::Note, "dropped; the prefixes have it"),
    ]);

pub const FORWARDING: Converter =
    converter(NETWORKING, ("PortforwardingV2", "PortForwarding"), "port forwarding")
        .with_id(UUID_AND_KEY)
        .with_rules(&[
            Parent("floatingipId", "FloatingIP"),
            Parent("internalPortId", "Port"),
            Observed(&["externalPort", "internalPort", "protocol"]),
            Number(&["externalPort", "internalPort"]),
            Text(&["description", "protocol", "internalIpAddress"]),
            REGION,
        ]);

fn rule(source: &Source, converter: &Converter, list: &'static str) -> Converted {
    parts::convert_into_exact(
        source,
        converter.rules,
        Target { kind: "QoSPolicy", link: "qosPolicyId", list: Some(list) },
    )
}

/// Ours has a field for each type.
fn shared_resource(fields: &mut Fields, _: &Source) {
    const TYPES: [&str; 6] =
        ["network", "security_group", "address_group", "qos_policy", "subnetpool", "address_scope"];
    const FIELDS: [&str; 6] =
        ["networkId", "securityGroupId", "addressGroupId", "qosPolicyId", "subnetpoolId", "addressScopeId"];
    fields.require("objectType", "set it");
    ["objectId", "targetTenant"].into_iter().for_each(|key| references::discard(fields, key));
    let (sort, id, target) =
        (fields.choice("objectType", &TYPES), fields.text("objectId"), fields.text("targetTenant"));
    if let Some(at) = TYPES.iter().position(|it| Some(*it) == sort) {
        fields.put(FIELDS[at], id);
    }
    fields.put("targetProjectId", target);
}
