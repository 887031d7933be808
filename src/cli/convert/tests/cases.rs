use serde_json::{Value, json};

use super::{convert, parse};

const ID: &str = "00000000-0000-4000-8000-000000000001";
const OTHER_ID: &str = "00000000-0000-4000-8000-000000000002";

/// `kind` is as kubectl takes it: `NetworkV2.networking.openstack`.
fn managed(kind: &str, metadata: &str, for_provider: &str) -> String {
    let (kind, group) = kind.split_once('.').unwrap();
    format!(
        "{{apiVersion: {group}.crossplane.io/v1alpha1, kind: {kind}, metadata: {{{metadata}}}, \
         spec: {{forProvider: {{{for_provider}}}}}}}\n---\n"
    )
}

fn networking(kind: &str, metadata: &str, for_provider: &str) -> String {
    managed(&format!("{kind}.networking.openstack"), metadata, for_provider)
}

fn with_id(name: &str, id: &str) -> String {
    format!("name: {name}, annotations: {{crossplane.io/external-name: '{id}'}}")
}

fn config(group: &str, kind: &str, credentials: &str) -> String {
    format!(
        "{{apiVersion: {group}.crossplane.io/v1beta1, kind: {kind}, metadata: {{name: default}}, spec: \
         {{credentials: {{{credentials} secretRef: {{namespace: a, name: b, key: c}}}}}}}}\n---\n"
    )
}

#[track_caller]
fn converted(yaml: &str) -> (Vec<Value>, String) {
    let (objects, remarks) = convert(&parse(yaml));
    (objects.unwrap_or_else(|| panic!("{remarks:?}")), remarks.concat())
}

/// That of the first object.
#[track_caller]
fn for_provider(yaml: &str) -> Value {
    converted(yaml).0[0]["spec"]["forProvider"].take()
}

#[track_caller]
fn assert_refused(yaml: &str, field: &str) {
    let (objects, remarks) = convert(&parse(yaml));
    let remarks = remarks.concat();
    assert!(objects.is_none() && remarks.contains(&format!("error: {field}: ")), "{yaml}{remarks}");
}

#[test]
fn a_reference_replaces_its_id_only_where_the_input_shows_that_they_agree() {
    let port = networking("PortV2", "name: p", &format!("networkId: {ID}, networkIdRef: {{name: net}}"));
    let beside = |metadata: &str| for_provider(&(port.clone() + &networking("NetworkV2", metadata, "")));
    assert_eq!(beside(&with_id("net", ID)), json!({"networkIdRef": {"name": "net"}}));
    let elsewhere = format!("namespace: other, {}", with_id("net", ID));
    for metadata in [&with_id("net", OTHER_ID), &with_id("other", ID), &elsewhere, "name: net"] {
        assert_eq!(beside(metadata), json!({"networkId": ID}), "{metadata}");
    }
}

#[test]
fn a_reference_cannot_leave_the_namespace() {
    let port = |fields: &str| networking("PortV2", "name: p, namespace: a", fields);
    assert_refused(
        &port("networkIdRef: {name: net, namespace: b}"),
        "spec.forProvider.networkIdRef.namespace",
    );
    assert_eq!(
        for_provider(&port("networkIdRef: {name: net, namespace: b}, networkId: i")),
        json!({"networkId": "i"})
    );
    assert_eq!(
        for_provider(&port("networkIdRef: {name: net, namespace: a}")),
        json!({"networkIdRef": {"name": "net"}})
    );
}

#[test]
fn a_selector_must_select_exactly_one() {
    let owned = |name: &str, uid: &str| {
        format!("name: {name}, labels: {{a: b}}, ownerReferences: [{{controller: true, uid: {uid}}}]")
    };
    let networks =
        networking("NetworkV2", &owned("one", "u1"), "") + &networking("NetworkV2", &owned("two", "u2"), "");
    let port = |selector: &str| {
        networking("PortV2", &owned("p", "u2"), &format!("networkIdSelector: {selector}")) + &networks
    };
    assert_eq!(for_provider(&port("{matchControllerRef: true}"))["networkIdRef"]["name"], "two");
    for selector in ["{}", "{matchLabels: {a: b}}", "{matchLabels: {a: c}}", "text"] {
        assert_refused(&port(selector), "spec.forProvider.networkIdSelector");
    }
}

#[test]
fn an_object_refers_to_the_config_that_its_own_became() {
    let (old, modern) = (
        networking("NetworkV2", "name: net", ""),
        managed("NetworkV2.networking.openstack.m", "name: net", ""),
    );
    let old_config = config("openstack", "ProviderConfig", "");
    let modern_config = config("openstack.m", "ClusterProviderConfig", "");
    for (object, config, kind, is_there) in [
        (&old, &old_config, "ClusterProviderConfig", true),
        (&modern, &modern_config, "ClusterProviderConfig", true),
        (&old, &modern_config, "ProviderConfig", false),
    ] {
        let (objects, remarks) = converted(&format!("{object}{config}"));
        assert_eq!(objects[0]["spec"]["providerConfigRef"], json!({"kind": kind, "name": "default"}));
        assert_eq!(objects[1]["kind"], "ClusterProviderConfig");
        assert_eq!(objects[1]["spec"]["credentials"]["secretRef"]["namespace"], "a");
        assert_eq!(remarks.contains("must exist"), !is_there, "{remarks}");
    }
    assert_refused(&(old_config + &modern_config), "metadata.name");
    assert_refused(&config("openstack", "ProviderConfig", "source: Environment,"), "spec.credentials.source");
}

#[test]
fn a_shared_config_serves_the_namespaces_of_its_objects_or_says_what_to_add() {
    let estate = |metadata: &[&str]| {
        let objects = metadata.iter().map(|it| managed("NetworkV2.networking.openstack.m", it, ""));
        let (objects, remarks) =
            converted(&(config("openstack.m", "ClusterProviderConfig", "") + &String::from_iter(objects)));
        (objects[0]["spec"]["namespaceSelector"].clone(), remarks)
    };
    let selector = |namespaces: &[&str]| json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces}]});
    let (both, remarks) =
        estate(&["name: a, namespace: web", "name: b, namespace: db", "name: c, namespace: db"]);
    assert_eq!(both, selector(&["db", "web"]));
    assert!(!remarks.contains("WARNING: spec"), "{remarks}");
    let (one, remarks) = estate(&["name: a, namespace: web", "name: b"]);
    assert_eq!(one, selector(&["web"]));
    assert!(remarks.contains("WARNING: spec.namespaceSelector: leaves out"), "{remarks}");
    let (none, remarks) = estate(&["name: a"]);
    assert_eq!(none, Value::Null);
    assert!(remarks.contains("serves no namespace") && remarks.contains("matchLabels"), "{remarks}");
}

#[test]
fn a_config_gets_the_region_only_if_all_its_objects_name_it() {
    let estate = |second: &str| {
        config("openstack", "ProviderConfig", "")
            + &networking("NetworkV2", "name: a", "region: North")
            + &networking("NetworkV2", "name: b", second)
    };
    assert_eq!(converted(&estate("region: North")).0[0]["spec"]["region"], "North");
    let (objects, remarks) = converted(&estate(""));
    assert!(objects[0]["spec"]["region"].is_null() && remarks.contains("MAKE SURE"), "{remarks}");
    assert_refused(&estate("region: South"), "spec.region");
}

#[test]
fn an_id_is_translated_or_refused() {
    let id_of =
        |yaml: &str| converted(yaml).0[0]["metadata"]["annotations"]["crossplane.io/external-name"].take();
    let third = ID.replace("01", "03");
    let ends = format!("instanceId: {ID}, volumeId: {OTHER_ID}");
    let attachment = |id: &str| managed("VolumeAttachV2.compute.openstack", &with_id("a", id), &ends);
    assert_eq!(id_of(&attachment(&format!("{ID}/{third}"))), format!("{ID}/{OTHER_ID}"));
    assert_refused(&attachment(ID), "metadata.annotations");

    let datacenter =
        |id: &str| managed("Datacenter.compute.ionoscloud", &with_id("shop", id), "location: de/txl");
    assert_eq!(id_of(&datacenter("shop")), Value::Null);
    assert_refused(&datacenter("Shop in Berlin"), "metadata.annotations");
}

#[test]
fn a_setting_that_we_lack_stops_only_a_resource_that_would_be_created() {
    let network = |metadata: &str| networking("NetworkV2", metadata, "name: a, valueSpecs: {a: b}");
    assert_refused(&network("name: a"), "spec.forProvider.valueSpecs");
    assert!(converted(&network(&with_id("a", ID))).1.contains("WARNING: spec.forProvider.valueSpecs"));
}

#[test]
fn a_false_that_the_user_applied_is_not_taken_for_filled_in() {
    let applied = r#"name: r, annotations: {kubectl.kubernetes.io/last-applied-configuration:
        '{"spec": {"forProvider": {"enableSnat": false}}}'}"#;
    let router = networking("RouterV2", applied, "externalNetworkId: i, enableSnat: false");
    assert_eq!(for_provider(&router)["enableSnat"], false);
    assert_eq!(for_provider(&networking("RouterV2", "name: r", "enableSnat: true")), json!({}));
}

#[test]
fn a_part_needs_its_whole_and_a_floating_ip_leads_to_one_place() {
    let address =
        networking("FloatingipV2", &with_id("f", ID), "pool: public, portId: old, fixedIp: 10.0.0.1");
    let association = |port: &str| {
        networking("FloatingipAssociateV2", "name: a", &format!("floatingIp: {ID}, portId: {port}"))
    };
    let (objects, remarks) = converted(&(association("new") + &address));
    assert_eq!(objects[0]["spec"]["forProvider"], json!({"pool": "public", "portId": "new"}));
    assert!(remarks.contains("WARNING: spec.forProvider.portId: takes the place of old"), "{remarks}");
    assert_refused(&(association("a") + &association("b") + &address), "spec.forProvider.floatingIp");
    let (objects, remarks) = converted(&association("a"));
    assert!(objects.is_empty() && remarks.contains("LEFT OUT"), "{remarks}");
}

#[test]
fn what_our_crds_would_refuse_is_an_error_at_its_field() {
    let rule = "securityGroupId: g, direction: ingress";
    let private_key = "name: k, publicKey: '-----BEGIN PRIVATE KEY-----'";
    for (kind, fields, at) in [
        ("NetworkV2", "mtu: 10", "mtu"),
        ("NetworkV2", "adminStateup: false", "adminStateup"),
        ("NetworkV2", "shared: 'true'", "shared"),
        ("SubnetV2", "cidr: 10.0.0.0/8", "networkId"),
        ("SubnetV2", "networkId: i", "cidr"),
        ("SubnetV2", "networkId: i, cidr: c, gatewayIp: g, noGateway: true", "gatewayIp"),
        ("RouterInterfaceV2", "routerId: r, subnetId: s, portId: p", "subnetId"),
        ("RouterInterfaceV2", "routerId: r", "subnetId"),
        ("PortV2", "networkId: i, noFixedIp: true, fixedIp: [{subnetId: s}]", "noFixedIp"),
        ("PortV2", "networkId: i, portSecurityEnabled: false, securityGroupIds: [g]", "securityGroupIds"),
        ("SecgroupRuleV2", "securityGroupId: g", "direction"),
        ("SecgroupRuleV2", &format!("{rule}, portRangeMin: 22"), "protocol"),
        ("SecgroupRuleV2", &format!("{rule}, protocol: tcp, portRangeMax: 22"), "portRangeMin"),
        ("SecgroupRuleV2", &format!("{rule}, remoteIpPrefix: p, remoteGroupId: g"), "remoteIpPrefix"),
    ] {
        assert_refused(&networking(kind, "name: a", fields), &format!("spec.forProvider.{at}"));
    }
    for (kind, fields, at) in [
        ("KeypairV2.compute.openstack", "name: k", "publicKey"),
        ("KeypairV2.compute.openstack", private_key, "publicKey"),
        ("ServergroupV2.compute.openstack", "policies: [near]", "policies[0]"),
        ("VolumeV3.blockstorage.openstack", "size: 1, imageId: i, snapshotId: s", "imageId"),
        ("VolumeV3.blockstorage.openstack", "", "size"),
        ("Lan.compute.ionoscloud", "public: true", "datacenterConfig.datacenterId"),
        ("Cluster.k8s.ionoscloud", "public: false, location: de/txl", "natGatewayIpConfig.ip"),
        (
            "NodePool.k8s.ionoscloud",
            "publicIpsConfigs: {ipsBlockConfigs: [{ipBlockId: i}]}",
            "publicIpsConfigs.ipsBlockConfigs",
        ),
        ("PostgresCluster.dbaas.ionoscloud", "storageSize: 50000", "storageSize"),
        ("PostgresCluster.dbaas.ionoscloud", "synchronizationMode: SYNCHRONOUS", "synchronizationMode"),
        ("PostgresCluster.dbaas.ionoscloud", "connections: [{cidr: a}, {cidr: b}]", "connections"),
        ("PostgresUser.dbaas.ionoscloud", "credentials: {source: Secret}", "credentials.username"),
    ] {
        assert_refused(&managed(kind, "name: a", fields), &format!("spec.forProvider.{at}"));
    }
}

#[test]
fn an_aiven_error_names_the_field_as_the_operator_has_it() {
    let flink = |spec: &str| {
        format!("{{apiVersion: aiven.io/v1alpha1, kind: Flink, metadata: {{name: a}}, spec: {{{spec}}}}}")
    };
    assert_refused(&flink("project: p"), "spec.plan");
    assert_refused(&flink("project: p, plan: p, disk_space: '90'"), "spec.disk_space");
    assert_refused(
        &flink("project: p, plan: p, userConfig: {flink_version: 1.20}"),
        "spec.userConfig.flink_version",
    );
    assert_eq!(for_provider(&flink("project: p, plan: p, disk_space: 2G"))["diskSpaceMiB"], 2048);
}

#[test]
fn a_reference_in_init_provider_is_ignored_under_its_ids_name() {
    let port = networking("PortV2", "name: p", "")
        .replace("forProvider: {}", "initProvider: {networkIdRef: {name: net}}");
    assert_eq!(converted(&port).0[0]["spec"]["ignoreDrift"], json!(["networkId"]));
}

#[test]
fn a_password_stays_out_of_a_copy_in_yaml_and_of_a_line_that_ran_on() {
    let user = |metadata, name| {
        let fields = format!("clusterConfig: {{ClusterId: {ID}}}, credentials: {{username: '{name}'}}");
        let (objects, remarks) =
            convert(&parse(&managed("PostgresUser.dbaas.ionoscloud", metadata, &fields)));
        assert!(!format!("{objects:?}{remarks:?}").contains("hunter2"));
        objects.is_some()
    };
    assert!(user("name: u, annotations: {copy: 'forProvider: {password: hunter2}'}", "u"));
    assert!(!user("name: u", "u password:hunter2"));
}

#[test]
fn a_live_server_loses_its_brackets_and_is_warned_of_a_list_that_differs() {
    let fields = "flavorName: a, imageName: b, securityGroups: [a], network: [{name: net, fixedIpV6: '[2001:db8::5]'}]";
    let yaml = managed("InstanceV2.compute.openstack", &with_id("web", ID), fields);
    let (objects, remarks) =
        converted(&yaml.replace("}\n---", ", status: {atProvider: {securityGroups: [b, a]}}}"));
    assert_eq!(objects[0]["spec"]["forProvider"]["network"][0]["fixedIpV6"], "2001:db8::5");
    assert!(remarks.contains("WARNING: spec.forProvider.securityGroups: is"), "{remarks}");
}

#[test]
fn an_association_that_was_only_initial_may_drift() {
    let address = networking("FloatingipV2", &with_id("ip", ID), "pool: public");
    let association = networking("FloatingipAssociateV2", "name: a", &format!("floatingIp: {ID}"));
    let association =
        association.replace("spec: {", &format!("spec: {{initProvider: {{portId: {OTHER_ID}}}, "));
    assert_eq!(converted(&(address + &association)).0[0]["spec"]["ignoreDrift"], json!(["portId"]));
}

#[test]
fn a_selector_needs_all_of_its_labels_and_one_match() {
    let networks = [("a", "app: shop, tier: front"), ("b", "app: shop, tier: back"), ("c", "tier: back")]
        .map(|(name, labels)| networking("NetworkV2", &format!("name: {name}, labels: {{{labels}}}"), ""));
    let port = |selector: &str| {
        networking("PortV2", "name: p", &format!("networkIdSelector: {{{selector}}}")) + &networks.concat()
    };
    let both = port("matchLabels: {app: shop, tier: back}");
    assert_eq!(for_provider(&both), json!({"networkIdRef": {"name": "b"}}));
    for selector in ["", "matchLabels: {app: shop}", "matchLabels: {app: mail}", "matchControllerRef: true"] {
        assert_refused(&port(selector), "spec.forProvider.networkIdSelector");
    }
}

#[test]
fn an_inline_rule_that_is_given_twice_becomes_one_object() {
    let rule = |port| format!("{{ipProtocol: tcp, fromPort: {port}, toPort: {port}, cidr: 10.0.0.0/8}}");
    let rules = format!("rule: [{}]", [22, 22, 80].map(rule).join(", "));
    let (objects, remarks) = converted(&managed("SecgroupV2.compute.openstack", "name: web", &rules));
    assert_eq!(Vec::from_iter(objects.iter().map(|it| &it["metadata"]["name"])), ["web", "web-1", "web-3"]);
    assert!(remarks.contains("rule[1]: dropped; rule[0] is the same"), "{remarks}");
}

#[test]
fn more_than_memory_may_hold_is_refused() {
    let mut manifests = parse(&networking("NetworkV2", "name: net", ""));
    manifests[0].object["spec"]["forProvider"]["tags"] = vec![Value::Null; 1_000_000].into();
    let error = crate::cli::convert::convert_all(&manifests, &mut |_| {}).unwrap_err();
    assert!(error.contains("convert it in parts"), "{error}");
}
