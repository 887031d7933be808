//! Ports, and the floating IPs that lead to them.

use super::common::{NETWORKING, NEUTRON, OLD_COMPUTE, REGION};
use crate::cli::convert::parts::{self, Target};
use crate::cli::convert::prelude::*;

pub const PORT: Converter = converter(NETWORKING, ("PortV2", "Port"), "port")
    .renaming(&[("noFixedIp", "fixedIp"), ("noSecurityGroups", "securityGroupIds")])
    .with_rules(&[
        Name,
        NEUTRON,
        Parent("networkId", "Network"),
        Switch(&["adminStateUp", "portSecurityEnabled"]),
        List("fixedIp", &[Link("subnetId", "Subnet"), Text(&["ipAddress"])]),
        Links("securityGroupIds", "SecurityGroup"),
        List("allowedAddressPairs", &[Text(&["ipAddress", "macAddress"])]),
        With(empty_lists),
        With(port_security),
        List("extraDhcpOption", &[Text(&["name", "value"]), Number(&["ipVersion"])]),
        // Nova sets the DNS name, and only the network's owner may ask for a MAC address.
        FilledIn(&["dnsName", "macAddress", "binding"]),
        Text(&["dnsName", "macAddress"]),
        Link("qosPolicyId", "QoSPolicy"),
        Block("binding", &[Text(&["vnicType"]), With(empty_profile), Unsupported(&["hostId", "profile"])]),
        Unsupported(&["deviceId", "deviceOwner"]),
    ]);

pub const FLOATING_IP: Converter = converter(NETWORKING, ("FloatingipV2", "FloatingIP"), "floating IP")
    .with_rules(&[
        Parent("pool", "Network"),
        NEUTRON,
        // Only administrators may ask for an address, and a port that was filled in is someone else's choice.
        FilledIn(&["address", "portId", "fixedIp"]),
        Link("subnetId", "Subnet"),
        Link("portId", "Port"),
        With(fixed_ip),
        Text(&["address", "fixedIp", "dnsName", "dnsDomain"]),
        Unsupported(&["subnetIds"]),
    ]);

/// Nova passes it on to Neutron, so the id is Neutron's.
pub const NOVA_FLOATING_IP: Converter = converter(OLD_COMPUTE, ("FloatingipV2", "FloatingIP"), "floating IP")
    .with_rules(&[Parent("pool", "Network"), REGION]);

pub const ASSOCIATION: Converter = converter(NETWORKING, ("FloatingipAssociateV2", ""), "association")
    .converted_by(association)
    .with_rules(&[
        Parent("floatingIp", "FloatingIP"),
        Parent("portId", "Port"),
        FilledIn(&["fixedIp"]),
        Text(&["fixedIp"]),
        REGION,
    ]);

pub const NOVA_ASSOCIATION: Converter = converter(OLD_COMPUTE, ("FloatingipAssociateV2", ""), "association")
    .converted_by(association)
    .with_rules(&[
        Parent("floatingIp", "FloatingIP"),
        Parent("instanceId", "Instance"),
        Text(&["fixedIp"]),
        Dropped("waitUntilAssociated", Level::Note, "dropped; settle always waits"),
        REGION,
    ]);

fn association(source: &Source, converter: &Converter) -> Converted {
    parts::convert(source, converter.rules, Target { kind: "FloatingIP", link: "floatingIp", list: None })
}

fn empty_lists(fields: &mut Fields, _: &Source) {
    for (flag, list) in [("noFixedIp", "fixedIp"), ("noSecurityGroups", "securityGroupIds")] {
        match (fields.flag(flag), is_written(fields, list)) {
            (false, _) => {}
            (true, true) => fields.error(flag, format!("is set beside {list}; remove one")),
            (true, false) => {
                fields.note(flag, format!("became {list}: []"));
                fields.put_none(list);
            }
        }
    }
}

fn port_security(fields: &mut Fields, _: &Source) {
    for key in ["securityGroupIds", "allowedAddressPairs"] {
        if *fields.written("portSecurityEnabled") == false && is_written(fields, key) {
            fields.error(key, "needs port security; remove it, or portSecurityEnabled: false");
        }
    }
}

fn empty_profile(binding: &mut Fields, _: &Source) {
    if binding.peek("profile") == "{}" {
        binding.discard("profile", Level::Note, "dropped, since it is empty");
    }
}

fn fixed_ip(fields: &mut Fields, _: &Source) {
    if !is_written(fields, "portId") {
        fields.discard("fixedIp", Level::Note, "dropped; it means nothing without a port");
    }
}
