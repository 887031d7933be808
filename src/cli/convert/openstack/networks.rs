//! Networks, subnets and routers, with their routes and interfaces.

use super::common::{NETWORKING, NEUTRON, REGION};
use crate::cli::convert::input::Fact;
use crate::cli::convert::parts::{self, Target};
use crate::cli::convert::prelude::*;

const IPV6_MODES: &[&str] = &["slaac", "dhcpv6-stateful", "dhcpv6-stateless"];
const ROUTE: Rule = All(&[Required(&["destinationCidr", "nextHop"]), Text(&["destinationCidr", "nextHop"])]);

pub const NETWORK: Converter = converter(NETWORKING, ("NetworkV2", "Network"), "network").with_rules(&[
    Name,
    NEUTRON,
    Switch(&["adminStateUp", "portSecurityEnabled", "shared", "external"]),
    Number(&["mtu"]),
    Text(&["dnsDomain"]),
    Link("qosPolicyId", "QoSPolicy"),
    // On a cloud without the extension, false would be a difference that only a replacement mends.
    Flag(&["transparentVlan"]),
    Texts(&["availabilityZoneHints"]),
    FilledIn(&["segments"]),
    List("segments", &[Text(&["networkType", "physicalNetwork"]), Number(&["segmentationId"])]),
]);

pub const SUBNET: Converter = converter(NETWORKING, ("SubnetV2", "Subnet"), "subnet")
    .renaming(&[("allocationPools", "allocationPool")])
    .with_rules(&[
        Name,
        NEUTRON,
        Parent("networkId", "Network"),
        With(subnet_block),
        Text(&["cidr", "subnetpoolId"]),
        Number(&["prefixLength", "ipVersion"]),
        With(subnet_gateway_and_pools),
        Text(&["gatewayIp"]),
        Flag(&["noGateway", "dnsPublishFixedIp"]),
        AtMostOne(&["gatewayIp", "noGateway"]),
        List("allocationPool", &[Text(&["start", "end"])]),
        Switch(&["enableDhcp"]),
        Texts(&["dnsNameservers", "serviceTypes"]),
        List("hostRoutes", &[ROUTE]),
        Choice("ipv6AddressMode", IPV6_MODES),
        Choice("ipv6RaMode", IPV6_MODES),
        Unsupported(&["segmentId"]),
    ]);

pub const SUBNET_ROUTE: Converter = converter(NETWORKING, ("SubnetRouteV2", ""), "route")
    .converted_by(subnet_route)
    .with_rules(&[Parent("subnetId", "Subnet"), ROUTE, REGION]);

pub const ROUTER: Converter = converter(NETWORKING, ("RouterV2", "Router"), "router")
    .renaming(&[("externalGateway", "externalNetworkId")])
    .with_rules(&[
        Name,
        NEUTRON,
        Switch(&["adminStateUp"]),
        With(router_gateway),
        Switch(&["enableSnat"]),
        Texts(&["availabilityZoneHints"]),
        With(centralised),
        Unsupported(&["distributed", "externalFixedIp", "externalSubnetIds", "externalQosPolicyId"]),
        Block(
            "vendorOptions",
            &[Dropped(
                "setRouterGatewayAfterCreate",
                Level::Warning,
                "dropped; settle creates a router with its gateway",
            )],
        ),
    ]);

pub const ROUTER_ROUTE: Converter = converter(NETWORKING, ("RouterRouteV2", ""), "route")
    .converted_by(router_route)
    .with_rules(&[Parent("routerId", "Router"), ROUTE, REGION]);

pub const ROUTER_INTERFACE: Converter =
    converter(NETWORKING, ("RouterInterfaceV2", "RouterInterface"), "router interface")
        // Terraform's id is that of the port, as ours is.
        .with_id(UUID_AND_KEY)
        .with_rules(&[
            Parent("routerId", "Router"),
            With(interface_end),
            Link("subnetId", "Subnet"),
            Link("portId", "Port"),
            AtMostOne(&["subnetId", "portId"]),
            Dropped(
                "forceDestroy",
                Level::Warning,
                "dropped; a deletion waits for the routes that lead through it",
            ),
            REGION,
        ]);

fn subnet_route(source: &Source, converter: &Converter) -> Converted {
    parts::convert_into_exact(
        source,
        converter.rules,
        Target { kind: "Subnet", link: "subnetId", list: Some("hostRoutes") },
    )
}

fn router_route(source: &Source, converter: &Converter) -> Converted {
    parts::convert(source, converter.rules, Target { kind: "Router", link: "routerId", list: Some("routes") })
}

/// A subnet from a pool has its block filled in beside the length that was asked for.
fn subnet_block(fields: &mut Fields, source: &Source) {
    if !fields.has("subnetpoolId") {
        take_observed(fields, source, "cidr");
    } else if fields.has("prefixLength") {
        discard_filled_in(fields, source, "cidr");
    }
    if fields.has("cidr") {
        fields.discard("prefixLength", Level::Note, "dropped; cidr has the length");
    } else if !fields.has("subnetpoolId") {
        fields.error("cidr", "is missing; set it, or subnetpoolId");
    }
}

fn subnet_gateway_and_pools(fields: &mut Fields, source: &Source) {
    if fields.has("noGateway") {
        discard_filled_in(fields, source, "gatewayIp");
    }
    prefer(fields, source, "allocationPool", "allocationPools");
}

/// Older releases have two names for one field, and fill in the one that the user left out.
fn prefer(fields: &mut Fields, source: &Source, key: &str, old: &str) {
    if !fields.has(old) {
        return;
    }
    let is_the_users = source.live.written_by_user(old) && !source.live.written_by_user(key);
    if is_the_users || !references::is_given(fields, key) {
        fields.note(old, format!("became {key}"));
        let value = fields.take(old);
        fields.supply(key, value);
    } else {
        let level = if fields.peek(old) == fields.peek(key) { Level::Note } else { Level::Warning };
        fields.discard(old, level, &format!("dropped; it is an older name for {key}, which is kept"));
    }
}

fn router_gateway(fields: &mut Fields, source: &Source) {
    prefer(fields, source, "externalNetworkId", "externalGateway");
    references::link(fields, source, "externalNetworkId", "Network");
    // Most clouds let only administrators ask for it, even for the default.
    discard_filled_in(fields, source, "enableSnat");
    if !is_written(fields, "externalNetworkId") && fields.take("enableSnat").is_some() {
        fields.note("enableSnat", "dropped; it means nothing without a gateway");
    }
}

fn centralised(fields: &mut Fields, _: &Source) {
    if *fields.peek("distributed") == false {
        fields.note("distributed", "dropped; a new router gets the cloud's default");
    }
}

/// A live interface has both its subnet and its port, and ours names the one that it was made from.
fn interface_end(fields: &mut Fields, source: &Source) {
    if !references::is_given(fields, "portId") {
        take_observed(fields, source, "subnetId");
    }
    match ["subnetId", "portId"].map(|key| references::is_given(fields, key)) {
        [false, false] => return fields.error("subnetId", "is missing; set it, or portId"),
        [true, true] => {}
        _ => return,
    }
    let is_by_port = match ["subnetId", "portId"].map(|key| source.live.written_by_user(key)) {
        [false, true] => true,
        [true, false] => false,
        _ if source.id().is_none() => return,
        // Either finds it. But by its subnet it would mark the port, which a Port does too.
        _ => source
            .input
            .beside(source.entry, "Port", source.id().map(Fact::known_as).as_slice())
            .next()
            .is_some(),
    };
    let (kept, dropped) = if is_by_port { ("portId", "subnetId") } else { ("subnetId", "portId") };
    for suffix in ["", "Ref", "Selector"] {
        fields.discard(
            &format!("{dropped}{suffix}"),
            Level::Note,
            &format!("dropped; {kept} identifies the interface"),
        );
    }
}
