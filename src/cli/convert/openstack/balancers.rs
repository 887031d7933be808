//! Load balancers and their parts.

use super::certificates;
use super::common::{PROJECT, REGION};
use crate::cli::convert::input::Fact;
use crate::cli::convert::parts::{self, Target};
use crate::cli::convert::prelude::*;

const OCTAVIA: &[&str] = &["lb.openstack.crossplane.io/v1alpha1", "lb.openstack.m.crossplane.io/v1alpha1"];

const COMMON: Rule = All(&[Name, Switch(&["adminStateUp"]), Texts(&["tags"]), REGION, PROJECT]);
/// The cloud's defaults get stricter over the years, and a copy of the old ones would undo that.
const TLS: Rule = All(&[
    FilledIn(&["tlsCiphers", "tlsVersions", "alpnProtocols"]),
    Text(&["tlsCiphers"]),
    Texts(&["tlsVersions", "alpnProtocols"]),
]);

pub const BALANCER: Converter = converter(OCTAVIA, ("LoadbalancerV2", "LoadBalancer"), "load balancer")
    .with_rules(&[
        COMMON,
        // Octavia's own port goes with the balancer, so no replacement could have it.
        FilledIn(&["vipPortId", "vipNetworkId", "vipAddress"]),
        With(place_of_address),
        Link("vipSubnetId", "Subnet"),
        Link("vipNetworkId", "Network"),
        Link("vipPortId", "Port"),
        Link("vipQosPolicyId", "QoSPolicy"),
        Text(&["description", "vipAddress", "loadbalancerProvider", "flavorId", "availabilityZone"]),
        // The provider sets them on the port, behind Octavia's back.
        Unsupported(&["securityGroupIds"]),
    ]);

pub const LISTENER: Converter = converter(OCTAVIA, ("ListenerV2", "Listener"), "listener")
    .with_id(UUID_AND_KEY)
    .renaming(&[
        ("defaultTlsContainer", "defaultTlsCertificate"),
        ("sniContainer", "sniCertificates"),
        ("clientCaTlsContainer", "clientCa"),
        ("clientCrlContainer", "clientCrl"),
    ])
    .with_rules(&[
        COMMON,
        Parent("loadbalancerId", "LoadBalancer"),
        Observed(&["protocol", "protocolPort"]),
        Text(&["description", "protocol"]),
        Number(&["protocolPort", "connectionLimit", "hstsMaxAge"]),
        With(default_pool),
        Link("defaultPoolId", "Pool"),
        Texts(&["allowedCidrs"]),
        Map(&["insertHeaders"]),
        Amount(&["timeoutClientData", "timeoutMemberConnect", "timeoutMemberData", "timeoutTcpInspect"]),
        With(certificates::of_listener),
        Text(&["clientAuthentication"]),
        TLS,
        Flag(&["hstsIncludeSubdomains", "hstsPreload"]),
    ]);

pub const POOL: Converter = converter(OCTAVIA, ("PoolV2", "Pool"), "pool")
    .renaming(&[("tlsContainer", "tlsCertificate"), ("caTlsContainer", "ca"), ("crlContainer", "crl")])
    .with_rules(&[
        COMMON,
        With(home_of_pool),
        Link("loadbalancerId", "LoadBalancer"),
        Link("listenerId", "Listener"),
        Observed(&["protocol"]),
        Text(&["description", "protocol", "lbMethod"]),
        Block("persistence", &[Text(&["type", "cookieName"])]),
        Switch(&["tlsEnabled"]),
        With(certificates::of_pool),
        TLS,
    ]);

pub const MEMBER: Converter =
    converter(OCTAVIA, ("MemberV2", "PoolMember"), "member").with_id(UUID_AND_KEY).with_rules(&[
        COMMON,
        Parent("poolId", "Pool"),
        Observed(&["address", "protocolPort"]),
        Text(&["address", "monitorAddress"]),
        Number(&["protocolPort", "monitorPort"]),
        Link("subnetId", "Subnet"),
        Amount(&["weight"]),
        Switch(&["backup"]),
    ]);

pub const MONITOR: Converter =
    converter(OCTAVIA, ("MonitorV2", "HealthMonitor"), "health monitor").with_id(UUID_AND_KEY).with_rules(&[
        COMMON,
        Parent("poolId", "Pool"),
        Observed(&["type", "delay", "timeout", "maxRetries"]),
        Text(&["type", "httpMethod", "urlPath", "expectedCodes", "httpVersion", "domainName"]),
        Amount(&["delay", "timeout"]),
        Number(&["maxRetries", "maxRetriesDown"]),
    ]);

pub const POLICY: Converter = converter(OCTAVIA, ("L7PolicyV2", "L7Policy"), "L7 policy").with_rules(&[
    COMMON,
    Parent("listenerId", "Listener"),
    Observed(&["action"]),
    // Octavia renumbers policies, and keeps the code of a former action.
    FilledIn(&["position", "redirectHttpCode"]),
    Text(&["description", "action", "redirectUrl", "redirectPrefix"]),
    Link("redirectPoolId", "Pool"),
    Number(&["redirectHttpCode", "position"]),
]);

pub const RULE: Converter = converter(OCTAVIA, ("L7RuleV2", ""), "rule").converted_by(rule).with_rules(&[
    Parent("l7policyId", "L7Policy"),
    Observed(&["type", "compareType", "key", "value", "invert"]),
    Text(&["type", "compareType", "key", "value"]),
    Flag(&["invert"]),
    Switch(&["adminStateUp"]),
    REGION,
    PROJECT,
]);

fn rule(source: &Source, converter: &Converter) -> Converted {
    let warning = "an L7Policy's rules are exact, so settle removes every rule that is not converted with it";
    source.notes.add(Level::Warning, "kind", warning);
    parts::convert(
        source,
        converter.rules,
        Target { kind: "L7Policy", link: "l7policyId", list: Some("rules") },
    )
}

fn place_of_address(fields: &mut Fields, source: &Source) {
    if !["vipNetworkId", "vipPortId"].iter().any(|key| references::is_given(fields, key)) {
        take_observed(fields, source, "vipSubnetId");
    }
}

/// A live listener shows the pool that names it. With settle, only one of the two names the other.
fn default_pool(fields: &mut Fields, source: &Source) {
    discard_filled_in(fields, source, "defaultPoolId");
    let id = fields.peek("defaultPoolId").as_str().map(Fact::known_as);
    let pool = id.and_then(|id| source.input.beside(source.entry, "Pool", &[id]).next());
    if pool.is_some_and(|it| source.id() == Some(it.manifest.text("/spec/forProvider/listenerId"))) {
        fields.discard("defaultPoolId", Level::Note, "dropped; that pool names this listener");
    }
}

fn home_of_pool(fields: &mut Fields, source: &Source) {
    if references::is_given(fields, "listenerId") {
        fields.discard("loadbalancerId", Level::Note, "dropped; the pool is on its listener's balancer");
    } else {
        take_observed(fields, source, "loadbalancerId");
    }
}
