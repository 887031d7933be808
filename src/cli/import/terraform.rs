//! What Terraform or OpenTofu manages, from its state. Nothing is kept of that but addresses and ids, so no secret can show.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde_json::Value;

use crate::cli::manifests::read_bytes;
use crate::clouds::openstack::RoleAssignment;
use crate::kind::survey::{Existing, items, text};

/// A type without `openstack_`, and the kind that takes its place.
const KINDS: &[(&str, &str)] = &[
    ("blockstorage_quotaset_v3", "ProjectQuota"),
    ("blockstorage_volume_type_v3", "VolumeType"),
    ("blockstorage_volume_v2", "Volume"),
    ("blockstorage_volume_v3", "Volume"),
    ("compute_flavor_v2", "Flavor"),
    ("compute_floatingip_v2", "FloatingIP"),
    ("compute_instance_v2", "Instance"),
    ("compute_keypair_v2", "KeyPair"),
    ("compute_quotaset_v2", "ProjectQuota"),
    ("compute_servergroup_v2", "ServerGroup"),
    ("compute_volume_attach_v2", "VolumeAttach"),
    ("dns_recordset_v2", "DNSRecordSet"),
    ("dns_zone_v2", "DNSZone"),
    ("identity_application_credential_v3", "ApplicationCredential"),
    ("identity_group_v3", "UserGroup"),
    ("identity_inherit_role_assignment_v3", "RoleAssignment"),
    ("identity_project_v3", "Project"),
    ("identity_role_assignment_v3", "RoleAssignment"),
    ("identity_user_v3", "User"),
    ("images_image_v2", "Image"),
    ("keymanager_secret_v1", "TLSCertificate"),
    ("lb_l7policy_v2", "L7Policy"),
    ("lb_listener_v2", "Listener"),
    ("lb_loadbalancer_v2", "LoadBalancer"),
    ("lb_member_v2", "PoolMember"),
    ("lb_monitor_v2", "HealthMonitor"),
    ("lb_pool_v2", "Pool"),
    ("networking_address_group_v2", "AddressGroup"),
    ("networking_floatingip_v2", "FloatingIP"),
    ("networking_network_v2", "Network"),
    ("networking_port_v2", "Port"),
    ("networking_portforwarding_v2", "PortForwarding"),
    ("networking_qos_policy_v2", "QoSPolicy"),
    ("networking_quota_v2", "ProjectQuota"),
    ("networking_rbac_policy_v2", "RBACPolicy"),
    ("networking_router_interface_v2", "RouterInterface"),
    ("networking_router_v2", "Router"),
    ("networking_secgroup_rule_v2", "SecurityGroupRule"),
    ("networking_secgroup_v2", "SecurityGroup"),
    ("networking_subnet_v2", "Subnet"),
    ("networking_subnetpool_v2", "SubnetPool"),
    ("networking_trunk_v2", "Trunk"),
];

/// The types that are a field of some kind, each with the attribute that has that resource's id.
const FIELDS: &[(&str, &str, &str)] = &[
    ("blockstorage_volume_type_access_v3", "VolumeType", "volume_type_id"),
    ("compute_flavor_access_v2", "Flavor", "flavor_id"),
    ("compute_interface_attach_v2", "Instance", "instance_id"),
    ("identity_user_membership_v3", "UserGroup", "group_id"),
    ("lb_l7rule_v2", "L7Policy", "l7policy_id"),
    ("networking_floatingip_associate_v2", "FloatingIP", "id"),
    ("networking_port_secgroup_associate_v2", "Port", "port_id"),
    ("networking_qos_bandwidth_limit_rule_v2", "QoSPolicy", "qos_policy_id"),
    ("networking_qos_dscp_marking_rule_v2", "QoSPolicy", "qos_policy_id"),
    ("networking_qos_minimum_bandwidth_rule_v2", "QoSPolicy", "qos_policy_id"),
    ("networking_router_route_v2", "Router", "router_id"),
    ("networking_subnet_route_v2", "Subnet", "subnet_id"),
];

/// One instance of a resource block.
struct Entry {
    /// With no index, as a `removed` block takes it.
    block: String,
    /// Its own, and the same after its modules' names.
    names: [String; 2],
    /// Missing if settle has no kind for it.
    target: Option<(&'static str, String)>,
    is_a_field: bool,
}

pub struct State(Vec<Entry>);

impl State {
    pub fn read(path: &Path) -> Result<Self, String> {
        let name = if path == "-" { "standard input".to_owned() } else { path.display().to_string() };
        let bytes = read_bytes(path).map_err(|cause| format!("{name}: cannot be read: {cause}"))?;
        Self::parse(&bytes).map_err(|cause| format!("{name}: {cause}"))
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        const REMEDY: &str =
            "give the output of `tofu show -json` or `terraform show -json`, or a state file";
        let text_of_it = crate::text::decode(bytes).map_err(|cause| cause.to_string())?;
        // An error in the syntax has only a position, and quotes nothing.
        let state: Value = serde_json::from_str(&text_of_it)
            .map_err(|cause| format!("this is no JSON ({cause}); {REMEDY}"))?;
        if state.get("encrypted_data").is_some() || state.get("planned_values").is_some() {
            return Err(
                "this is a plan, or an encrypted state; give the output of `tofu show -json`, with no file"
                    .to_owned(),
            );
        }
        let mut entries = Vec::new();
        let is_managed = |it: &&Value| it["mode"] == "managed";
        for resource in items(&state["resources"]).filter(is_managed) {
            let current = items(&resource["instances"]).filter(|it| it.get("deposed").is_none());
            entries.extend(current.map(|it| {
                Entry::new(text(&resource["module"]), resource, &it["index_key"], &it["attributes"])
            }));
        }
        let mut modules = vec![&state["values"]["root_module"]];
        while let Some(module) = modules.pop() {
            let current =
                items(&module["resources"]).filter(is_managed).filter(|it| it.get("deposed_key").is_none());
            entries.extend(
                current.map(|it| Entry::new(text(&module["address"]), it, &it["index"], &it["values"])),
            );
            modules.extend(items(&module["child_modules"]));
        }
        match entries.is_empty() {
            true => Err(format!("it has no resources; {REMEDY}")),
            false => Ok(Self(entries)),
        }
    }

    /// Whether it has a resource of that kind.
    pub fn has(&self, kind: &str) -> bool {
        self.0.iter().any(|it| it.target().is_some_and(|it| it.0 == kind))
    }

    /// For each of `resources`, the place of its entry.
    fn find(&self, resources: &[Existing]) -> Vec<Option<usize>> {
        let own = self.0.iter().enumerate().filter(|(_, it)| !it.is_a_field);
        let places = HashMap::<_, _>::from_iter(own.filter_map(|(at, it)| Some((it.target()?, at))));
        let place = |it: &Existing| {
            [&it.id, &it.handle].iter().find_map(|id| places.get(&(it.kind.1, id.as_str())).copied())
        };
        resources.iter().map(place).collect()
    }

    /// Gives each resource that it has its name there, and returns which those are.
    pub fn name_all(&self, resources: &mut [Existing]) -> Vec<bool> {
        let places = self.find(resources);
        let mut uses = HashMap::<_, usize>::new();
        for (resource, entry) in
            resources.iter().zip(&places).filter_map(|(it, at)| Some((it, &self.0[(*at)?])))
        {
            *uses.entry((resource.kind, &entry.names[0])).or_default() += 1;
        }
        for (resource, entry) in
            resources.iter_mut().zip(&places).filter_map(|(it, at)| Some((it, &self.0[(*at)?])))
        {
            resource.label.clone_from(&entry.names[usize::from(uses[&(resource.kind, &entry.names[0])] > 1)]);
        }
        places.iter().map(Option::is_some).collect()
    }

    /// The `removed` blocks for what is wholly among `taken`, and the address of each block that stays, with the reason.
    pub fn farewell(&self, taken: &[&Existing]) -> (String, Vec<(&str, &str)>) {
        let ids = taken.iter().flat_map(|it| [(it.kind.1, &*it.id), (it.kind.1, &*it.handle)]);
        let ids = std::collections::HashSet::<_>::from_iter(ids);
        let mut obstacles = BTreeMap::new();
        for entry in &self.0 {
            let obstacle = match entry.target() {
                None => Some("settle has no kind for it"),
                Some(it) if !ids.contains(&it) => {
                    Some("some of it was filtered out, left out, or not found in this account")
                }
                Some(_) => None,
            };
            let first: &mut Option<&str> = obstacles.entry(&*entry.block).or_default();
            *first = first.or(obstacle);
        }
        let (going, staying): (Vec<_>, Vec<_>) = obstacles.into_iter().partition(|(_, it)| it.is_none());
        let block = |(address, _)| {
            format!("removed {{\n  from = {address}\n  lifecycle {{\n    destroy = false\n  }}\n}}\n")
        };
        (
            Vec::from_iter(going.into_iter().map(block)).join("\n"),
            staying.into_iter().filter_map(|(address, why)| Some((address, why?))).collect(),
        )
    }
}

impl Entry {
    fn new(module: &str, resource: &Value, index: &Value, attributes: &Value) -> Self {
        let (type_, name) = (identifier(text(&resource["type"])), identifier(text(&resource["name"])));
        let short = type_.strip_prefix("openstack_").unwrap_or_default();
        let own = KINDS.iter().find(|it| it.0 == short).map(|(_, kind)| (*kind, "id"));
        let field = FIELDS.iter().find(|it| it.0 == short).map(|(_, kind, attribute)| (*kind, *attribute));
        let target = own.or(field).map(|(kind, attribute)| {
            let id = text(&attributes[attribute]);
            let own = match kind {
                // The provider puts the zone's id before it, or the region after it.
                "DNSRecordSet" => id.rsplit('/').next().map(str::to_owned),
                "ProjectQuota" => id.split('/').next().map(str::to_owned),
                "RoleAssignment" => RoleAssignment::id_from_terraform(id, short.contains("inherit")),
                _ => None,
            };
            (kind, own.unwrap_or_else(|| id.to_owned()))
        });
        let index =
            index.as_str().map_or_else(|| index.as_u64().map(|it| it.to_string()), |it| Some(it.to_owned()));
        let own_name = format!("{name} {}", index.unwrap_or_default());
        let modules = String::from_iter(
            without_indexes(module).split('.').filter(|it| !it.is_empty()).map(|it| identifier(it) + "."),
        );
        let full_name = format!("{} {own_name}", module.replace("module.", ""));
        Self {
            block: format!("{modules}{type_}.{name}"),
            names: [own_name, full_name],
            target,
            is_a_field: field.is_some(),
        }
    }

    fn target(&self) -> Option<(&str, &str)> {
        self.target.as_ref().map(|(kind, id)| (*kind, id.as_str()))
    }
}

/// It is printed as code.
fn identifier(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric() || "_-".contains(*letter)).collect()
}

fn without_indexes(address: &str) -> String {
    static INDEX: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
        regex_lite::Regex::new(r#"\[("(\\.|[^"\\])*"|\d+)\]"#).expect("a valid pattern")
    });
    INDEX.replace_all(address, "").into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn existing(kind: &'static str, id: &str) -> Existing {
        let (handle, label, spec) = (id.to_owned(), "cloud".to_owned(), Value::Null);
        Existing { kind: ("group", kind), id: id.to_owned(), handle, label, mark: None, whole: None, spec }
    }

    #[test]
    fn a_block_is_let_go_only_with_all_its_instances_and_a_module_tells_namesakes_apart() {
        let block = |module: &str, type_: &str, name: &str, ids: Value| {
            let instance = |(key, id): (&String, &Value)| json!({"index_key": key, "attributes": {"id": id, "router_id": "r"}});
            let instances = Value::from_iter(ids.as_object().unwrap().iter().map(instance));
            json!({"module": module, "mode": "managed", "type": format!("openstack_{type_}"), "name": name, "instances": instances})
        };
        let resources = [
            block(r#"module.a["x].y"]"#, "networking_router_v2", "main", json!({"": "r"})),
            block("module.b[0]", "networking_router_v2", "main", json!({"": "s"})),
            block("", "networking_router_route_v2", "default", json!({"": "route"})),
            block("", "compute_instance_v2", "web", json!({"eu": "1", "us": "of another region"})),
            block("", "objectstorage_container_v1", "logs", json!({"": "logs"})),
        ];
        let state = State::parse(json!({"resources": resources}).to_string().as_bytes()).unwrap();
        let mut found = [("Router", "r"), ("Router", "s"), ("Instance", "1"), ("Network", "1")]
            .map(|it| existing(it.0, it.1));
        assert_eq!(state.name_all(&mut found), [true, true, true, false]);
        assert_eq!(
            found.each_ref().map(|it| it.label.trim()),
            [r#"a["x].y"] main"#, "b[0] main", "web eu", "cloud"]
        );
        let (blocks, staying) = state.farewell(&Vec::from_iter(&found[..3]));
        assert_eq!(
            Vec::from_iter(blocks.lines().filter_map(|it| it.strip_prefix("  from = "))),
            [
                "module.a.openstack_networking_router_v2.main",
                "module.b.openstack_networking_router_v2.main",
                "openstack_networking_router_route_v2.default"
            ]
        );
        assert_eq!(
            Vec::from_iter(staying.iter().map(|it| it.0)),
            ["openstack_compute_instance_v2.web", "openstack_objectstorage_container_v1.logs"]
        );
    }

    #[test]
    fn no_error_quotes_the_file() {
        for file in [
            r#"{"password": hunter2}"#,
            r#"{"resources": "hunter2"}"#,
            r#"{"encrypted_data": "hunter2"}"#,
            "hunter2",
            "",
        ] {
            let error = State::parse(file.as_bytes()).err().unwrap();
            assert!(!error.contains("hunter2") && error.contains("tofu show -json"), "{error}");
        }
    }
}
