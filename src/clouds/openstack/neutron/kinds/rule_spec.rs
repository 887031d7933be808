//! What users write in a SecurityGroupRule, and that in Neutron's words.

use super::SecurityGroup;
use super::prelude::*;
use crate::kind::{Resolver, canonical_cidr};

/// The traffic to allow. A field that is absent, null or "" matches everything.
#[serde_with::apply(
    Option => #[serde(default, deserialize_with = "blank::as_none", skip_serializing_if = "Option::is_none")],
)]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = rules::id_or_ref("securityGroupId"),
    validation = rules::at_most_one(&["remoteIpPrefix", "remoteGroupId", "remoteGroupIdRef", "remoteAddressGroupId"]),
    validation = Rule::new("!has(self.portRangeMax) || has(self.portRangeMin)").message("portRangeMax needs portRangeMin"),
    validation = Rule::new("!has(self.portRangeMin) || (has(self.protocol) && !self.protocol.matches('(?i)^(any)?$'))")
        .message("a port range needs a protocol, such as tcp"),
    validation = Rule::new(format!("{IS_ICMP} || !has(self.portRangeMin) || self.portRangeMin <= self.?portRangeMax.orValue(65535)"))
        .message("portRangeMin is above portRangeMax; swap them"),
    validation = Rule::new(format!("{IS_ICMP} || self.?portRangeMin.orValue(1) > 0"))
        .message("ports start at 1; to allow all, leave portRangeMin and portRangeMax out"),
    validation = Rule::new(format!("!{IS_ICMP} || (self.?portRangeMin.orValue(0) < 256 && self.?portRangeMax.orValue(0) < 256)"))
        .message("for ICMP, portRangeMin is the type and portRangeMax the code, and both end at 255"),
    validation = Rule::new(
        "self.?ethertype.orValue('') == '' || self.?remoteIpPrefix.orValue('') == '' || \
         (self.ethertype == 'IPv6') == self.remoteIpPrefix.contains(':')"
    )
    .message("ethertype is not that of remoteIpPrefix; correct it, or leave it out"),
)]
pub struct RuleSpec {
    /// The group that has the rule. Changing it replaces the rule.
    #[schemars(length(max = 36))]
    pub security_group_id: Option<String>,
    /// A SecurityGroup, in place of securityGroupId.
    security_group_id_ref: Option<NameRef>,
    /// Free text. settle adds its owner mark to it. Changing nothing but this replaces the rule.
    #[schemars(length(max = 200))]
    #[x_kube(validation = rules::no_mark_in_text())]
    pub description: Option<String>,
    /// Traffic to the group's ports, or from them.
    direction: Direction,
    /// Defaults to that of remoteIpPrefix, and without one to IPv4.
    ethertype: Option<Ethertype>,
    /// A name such as tcp, udp or icmp, or a number in quotes.
    #[schemars(length(max = 16))]
    protocol: Option<String>,
    /// The first port. For ICMP, the type.
    #[schemars(range(max = 65535))]
    port_range_min: Option<u32>,
    /// The last port, by default the first. For ICMP, the code.
    #[schemars(range(max = 65535))]
    port_range_max: Option<u32>,
    /// The other end, as an address or a CIDR block.
    #[schemars(length(max = 49))]
    #[x_kube(validation = rules::network_or_blank())]
    remote_ip_prefix: Option<String>,
    /// The other end, as the ports of a security group.
    #[schemars(length(max = 36))]
    pub remote_group_id: Option<String>,
    /// A SecurityGroup, in place of remoteGroupId.
    remote_group_id_ref: Option<NameRef>,
    /// The other end, as the id of an address group.
    #[schemars(length(max = 36))]
    remote_address_group_id: Option<String>,
}

const IS_ICMP: &str = "(has(self.protocol) && self.protocol.matches('(?i)^(icmp|icmpv6|ipv6-icmp|1|58)$'))";

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Ingress,
    Egress,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
pub enum Ethertype {
    IPv4,
    IPv6,
}

impl RuleSpec {
    pub fn members(&self, resolver: &mut Resolver<'_>) -> Result<spelling::Members, Problem> {
        let mut group = |field, id: &Option<String>, twin: &Option<NameRef>| {
            let given = id.is_some() || twin.is_some();
            given
                .then(|| resolver.id_of::<SecurityGroup>(field, &id.as_deref().map(str::to_lowercase), twin))
                .transpose()
        };
        let protocol = self.protocol.as_deref().map(str::to_lowercase).filter(|name| name != "any");
        let is_icmp =
            protocol.as_ref().is_some_and(|name| name.contains("icmp") || matches!(&**name, "1" | "58"));
        let is_ipv6 = self.remote_ip_prefix.as_ref().is_some_and(|prefix| prefix.contains(':'));
        Ok(without_nulls(json!({
            "security_group_id": group("securityGroupId", &self.security_group_id, &self.security_group_id_ref)?,
            "direction": self.direction,
            "ethertype": self.ethertype.unwrap_or(if is_ipv6 { Ethertype::IPv6 } else { Ethertype::IPv4 }),
            "protocol": protocol,
            "port_range_min": self.port_range_min,
            "port_range_max": self.port_range_max.or(self.port_range_min.filter(|_| !is_icmp)),
            "remote_ip_prefix": self.remote_ip_prefix.as_deref().map(canonical_cidr),
            "remote_group_id": group("remoteGroupId", &self.remote_group_id, &self.remote_group_id_ref)?,
            "remote_address_group_id": self.remote_address_group_id.as_deref().map(str::to_lowercase),
        })))
    }
}
