//! What Terraform or OpenTofu manages, from its state. Nothing is kept of that but addresses and ids, so no secret can show.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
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
        let place = |it: &Existing| targets_for(it).iter().find_map(|target| places.get(target).copied());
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

    /// Which blocks can go, if settle can take `available`. A resource that both tools managed would be fought over.
    pub fn handover(&self, available: &[&Existing]) -> Handover<'_> {
        let available = HashSet::<_>::from_iter(available.iter().flat_map(|it| targets_for(it)));
        let (mut targets_of, mut blocks_of) = (BTreeMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        let mut obstacles = VecDeque::new();
        for entry in &self.0 {
            let block = entry.block.as_str();
            match entry.target() {
                None => obstacles.push_back((block, "settle has no kind for it")),
                Some(target) if !available.contains(&target) => obstacles.push_back((
                    block,
                    "some of it was filtered out, left out, or not found in this account. To hand over the rest, \
                     give that a block of its own",
                )),
                Some(target) => {
                    targets_of.entry(block).or_default().push(target);
                    blocks_of.entry(target).or_default().push(block);
                }
            }
        }
        let (mut staying, mut withheld) = (BTreeMap::new(), HashSet::new());
        while let Some((block, why)) = obstacles.pop_front() {
            staying.entry(block).or_insert(why);
            for target in targets_of.remove(block).unwrap_or_default() {
                withheld.insert(target);
                let sharing = blocks_of.remove(&target).unwrap_or_default().into_iter();
                obstacles.extend(sharing.map(|it| (it, "a block that stays manages the same resource")));
            }
        }
        Handover { going: targets_of.into_keys().collect(), staying, withheld }
    }
}

/// Blocks go by their addresses.
pub struct Handover<'s> {
    going: Vec<&'s str>,
    /// Each with the reason.
    pub staying: BTreeMap<&'s str, &'s str>,
    withheld: HashSet<(&'s str, &'s str)>,
}

impl Handover<'_> {
    /// Whether settle could take it, but a block that stays still manages it.
    pub fn withholds(&self, resource: &Existing) -> bool {
        targets_for(resource).iter().any(|it| self.withheld.contains(it))
    }

    pub fn removed_blocks(&self) -> String {
        let block = |address| {
            format!("removed {{\n  from = {address}\n  lifecycle {{\n    destroy = false\n  }}\n}}\n")
        };
        Vec::from_iter(self.going.iter().map(block)).join("\n")
    }
}

/// The ways in which an entry may name it.
fn targets_for(resource: &Existing) -> [(&str, &str); 2] {
    [(resource.kind.1, &resource.id), (resource.kind.1, &resource.handle)]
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

    fn block(module: &str, type_: &str, name: &str, ids: Value) -> Value {
        let instance = |(key, id): (&String, &Value)| json!({"index_key": key, "attributes": {"id": id, "router_id": id}});
        let instances = Value::from_iter(ids.as_object().unwrap().iter().map(instance));
        json!({"module": module, "mode": "managed", "type": format!("openstack_{type_}"), "name": name, "instances": instances})
    }

    #[test]
    fn a_block_is_let_go_only_with_all_its_instances_and_a_module_tells_namesakes_apart() {
        let resources = [
            block(r#"module.a["x].y"]"#, "networking_router_v2", "main", json!({"": "r"})),
            block("module.b[0]", "networking_router_v2", "main", json!({"": "s"})),
            block("", "networking_router_route_v2", "default", json!({"": "r"})),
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
        let handover = state.handover(&Vec::from_iter(&found[..3]));
        assert_eq!(
            Vec::from_iter(handover.removed_blocks().lines().filter_map(|it| it.strip_prefix("  from = "))),
            [
                "module.a.openstack_networking_router_v2.main",
                "module.b.openstack_networking_router_v2.main",
                "openstack_networking_router_route_v2.default"
            ]
        );
        assert_eq!(
            Vec::from_iter(handover.staying.keys().copied()),
            ["openstack_compute_instance_v2.web", "openstack_objectstorage_container_v1.logs"]
        );
        assert_eq!(found.each_ref().map(|it| handover.withholds(it)), [false, false, true, false]);
    }

    #[test]
    fn a_resource_stays_with_any_block_that_manages_a_field_of_it() {
        let resources = [
            block("", "networking_router_v2", "pair", json!({"a": "a", "b": "b"})),
            block("", "networking_router_v2", "other", json!({"": "c"})),
            block("", "networking_router_route_v2", "of_a", json!({"a": "a", "x": "not in the state"})),
            block("", "networking_router_route_v2", "of_b", json!({"": "b"})),
        ];
        let state = State::parse(json!({"resources": resources}).to_string().as_bytes()).unwrap();
        let found = ["a", "b", "c"].map(|id| existing("Router", id));
        let handover = state.handover(&found.each_ref());
        assert_eq!(handover.going, ["openstack_networking_router_v2.other"]);
        assert_eq!(handover.staying.len(), 3);
        assert_eq!(found.each_ref().map(|it| handover.withholds(it)), [true, true, false]);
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
