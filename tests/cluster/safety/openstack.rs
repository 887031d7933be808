//! What a change of one OpenStack resource must not take from another, or begin without being able to finish.

use std::sync::Arc;

use reqwest::Method;
use serde_json::{Value, json};
use settle_sim::proxy::Fault;

use crate::estate::*;
use crate::stage::*;

/// With consent to whatever it takes.
async fn force(scene: &Scene, object: Named<'_>, for_provider: Value) {
    scene.edit_spec(object, json!({"replacePolicy": "Auto", "forProvider": for_provider})).await;
}

fn assert_nothing_was_removed(scene: &Scene) {
    let writes = scene.writes();
    assert!(!writes.iter().any(|it| it.starts_with("DELETE") || it.contains("/remove_")), "{writes:#?}");
}

async fn apply_subnet(scene: &Scene) -> String {
    scene.apply(NETWORK, json!({})).await;
    scene.apply(SUBNET, subnet(json!({}))).await;
    scene.ready(SUBNET).await;
    scene.ready_id(NETWORK).await
}

async fn snapshot_of(cloud: &Cloud, volume: &str) -> String {
    let id = cloud.create("block-storage", "/snapshots", "snapshot", json!({"volume_id": volume})).await;
    let path = format!("/snapshots/{id}");
    let is_made =
        async || cloud.member.get("block-storage", &path).await["snapshot"]["status"] == "available";
    eventually("the snapshot", async || is_made().await.then_some(())).await;
    id
}

/// In the order of their ids.
async fn volumes_that_go_with(cloud: &Cloud, server: &str) -> Vec<String> {
    let attached = list(cloud.server(server).await["os-extended-volumes:volumes_attached"].take());
    sorted(attached.iter().filter(|it| it["delete_on_termination"] == true).map(|it| text(&it["id"])))
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_server_takes_no_volume_and_no_port_with_it_that_is_another_objects() {
    let (scene, cloud) = Scene::in_new_project().await;
    scene.apply(VOLUME, json!({"size": 1})).await;
    scene.edit_spec(VOLUME, json!({"deletionPolicy": "Orphan"})).await;
    let (network, given) = (apply_subnet(&scene).await, scene.ready_id(VOLUME).await);
    let blank = json!({"sourceType": "blank", "volumeSize": 1, "deleteOnTermination": true});
    let disks =
        json!([{"sourceType": "volume", "uuid": given, "deleteOnTermination": true}, blank, blank, blank]);
    scene.apply(SERVER, server(json!({"blockDevice": disks, "network": [{"uuid": network}]}))).await;
    let id = scene.ready_id(SERVER).await;
    let [adopted, marked, its_own] =
        <[String; 3]>::try_from(volumes_that_go_with(&cloud, &id).await).unwrap();
    let port = cloud.ports_of(&id).await.remove(0);

    let heir = ("Volume", "adopted");
    scene.adopt(heir, &adopted, json!({"deletionPolicy": "Orphan", "forProvider": {"size": 1}})).await;
    scene.adopt(PORT, &text(&port["id"]), json!({"forProvider": {"networkId": network}})).await;
    scene.all_ready(&[heir, PORT]).await;
    let mark = json!({"metadata": {"settle-owner": "another.cluster"}});
    cloud.member.send(Method::POST, "block-storage", &format!("/volumes/{marked}/metadata"), mark).await;
    scene.edit(SERVER, json!({"network": []})).await;
    scene.held(SERVER, "NotPossible", &[&text(&port["id"]), "a Port stands for it"]).await;
    assert_eq!(volumes_that_go_with(&cloud, &id).await, [&*marked, &*its_own]);

    scene.remove(&[VOLUME, heir]).await;
    scene.remove(&[SERVER]).await;
    cloud.until_gone("block-storage", &format!("/volumes/{its_own}")).await;
    for volume in [given, adopted, marked] {
        cloud.until_volume_is(&volume, "available").await;
        cloud.member.send(Method::DELETE, "block-storage", &format!("/volumes/{volume}"), Value::Null).await;
        cloud.until_gone("block-storage", &format!("/volumes/{volume}")).await;
    }
    assert_eq!(cloud.in_neutron("port", &text(&port["id"])).await["fixed_ips"], port["fixed_ips"]);
    scene.apply(SERVER, server(json!({"network": [{"portRef": to(PORT)}]}))).await;
    assert_eq!(cloud.ports_of(&scene.ready_id(SERVER).await).await[0]["id"], port["id"]);
    clear(&scene, &cloud, &[NETWORK, SUBNET, PORT, SERVER]).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_server_waits_for_the_volume_that_an_old_nova_cannot_be_told_to_keep() {
    let (scene, cloud) = Scene::in_new_project().await;
    let old = Fault::Rewrite(Arc::new(|body| body["version"]["version"] = json!("2.79")));
    scene.proxy.inject(|call| call.path == "/v2.1/", old, usize::MAX);
    let disks = json!([{"sourceType": "blank", "volumeSize": 1, "deleteOnTermination": true}]);
    scene.apply(SERVER, server(json!({"blockDevice": disks}))).await;
    let volume = volumes_that_go_with(&cloud, &scene.ready_id(SERVER).await).await.remove(0);
    scene.adopt(VOLUME, &volume, json!({"forProvider": {"size": 1}})).await;
    scene.ready(VOLUME).await;

    scene.delete(&[SERVER]).await;
    scene.held(SERVER, "InUse", &["would delete Volume"]).await;
    scene
        .cluster
        .patch(VOLUME.0, VOLUME.1, json!({"metadata": {"annotations": {"settle.dev/keep": "true"}}}))
        .await;
    scene.remove(&[VOLUME]).await;
    scene.held(SERVER, "InUse", &["has an owner mark"]).await;
    assert_nothing_was_removed(&scene);
    scene.apply(VOLUME, json!({"size": 1})).await;
    scene.ready(VOLUME).await;
    scene.delete(&[VOLUME]).await;
    scene.gone(&[VOLUME, SERVER]).await;
    assert_eq!(cloud.inventory().await, Vec::<String>::new());
}

#[tokio::test]
async fn an_interface_stays_until_the_one_that_follows_it_is_there() {
    let stage = Stage::simulated(Default::default()).await;
    let id = stage.launch(json!({})).await;
    let before = stage.cloud.ports_of(&id).await;
    let at = |address: &str| json!({"network": [{"name": "private", "fixedIpV4": address}]});

    stage.edit(at("10.77.0.21")).await;
    assert_mentions(&stage.until_stalled("NotPossible").await, &["no subnet", "10.77.0.21"]);
    let theirs = json!({"network_id": before[0]["network_id"], "fixed_ips": [{"ip_address": "10.10.0.77"}]});
    let theirs = stage.cloud.neutron("port", theirs).await;
    stage.edit(at("10.10.0.77")).await;
    assert_mentions(&stage.until_reason("NotPossible").await, &[&theirs, "keeps the interfaces"]);
    assert_eq!(stage.writes(), ["POST servers"]);

    let is_an_attach = |call: &_| name_of(call) == "POST os-interface";
    let full = stage.proxy.inject(is_an_attach, refusal(403, "Maximum number of ports exceeded"), usize::MAX);
    stage.edit(at("10.10.0.78")).await;
    stage.until_reason("QuotaExceeded").await;
    eventually("a second try", async || (full.hits() > 1).then_some(())).await;
    assert_eq!(stage.cloud.ports_of(&id).await, before);

    full.remove();
    stage.until_ready().await;
    assert_eq!(stage.cloud.actions(&id).await, ["create", "attach_interface", "detach_interface"]);
    let [port] = &stage.cloud.ports_of(&id).await[..] else { panic!("it has not one port") };
    assert_eq!(port["fixed_ips"][0]["ip_address"], "10.10.0.78");
}

#[tokio::test]
async fn a_server_is_not_replaced_by_one_that_could_not_be_made() {
    let stage = Stage::simulated(Default::default()).await;
    let (id, other) = (stage.launch(json!({})).await, stage.cloud.hand_made_server("other", json!({})).await);
    let (own, taken) =
        (stage.cloud.ports_of(&id).await.remove(0), stage.cloud.ports_of(&other).await.remove(0));
    let at_the_address_of =
        |port: &Value| json!([{"name": "private", "fixedIpV4": port["fixed_ips"][0]["ip_address"]}]);
    stage.cloud.network("second", "10.78.0.0/24").await;
    for (network, reason, cause) in [
        (json!([{"port": taken["id"]}]), "NotPossible", format!("is attached to {other}")),
        (json!([{"port": own["id"]}]), "NotPossible", "which Nova deletes with the old one".to_owned()),
        (at_the_address_of(&taken), "NotPossible", format!("port {} has the address", text(&taken["id"]))),
        (Value::Null, "NotPossible", "the project has 2 networks".to_owned()),
    ] {
        let edit = json!({"configDrive": true, "network": network});
        stage.edit_spec(json!({"replacePolicy": "Auto", "forProvider": edit})).await;
        assert_mentions(&stage.until_reason(reason).await, &["Replace", &cause]);
    }
    assert_eq!(stage.writes(), ["POST servers"]);

    stage.edit(json!({"network": at_the_address_of(&own)})).await;
    let new = id_of(&stage.until_ready().await);
    assert_ne!(new, id);
    assert_eq!(stage.cloud.ports_of(&new).await[0]["fixed_ips"], own["fixed_ips"]);
}

#[tokio::test]
async fn a_volume_is_not_replaced_by_its_own_snapshot_and_does_not_shrink() {
    let (scene, cloud) = Scene::in_new_project().await;
    scene.apply(VOLUME, json!({"size": 2})).await;
    let id = scene.ready_id(VOLUME).await;
    let snapshot = snapshot_of(&cloud, &id).await;

    let restoring = scene.manifest(VOLUME, json!({"forProvider": {"size": 2, "snapshotId": snapshot}}));
    let plan = scene.cluster.settle("plan -f -", &restoring.to_string()).await.exits(1);
    assert_mentions(&plan.stdout, &["Keep the snapshot", "add a second Volume"]);
    force(&scene, VOLUME, json!({"snapshotId": snapshot})).await;
    scene.held(VOLUME, "NotPossible", &["Keep the snapshot", "add a second Volume"]).await;
    scene.edit(VOLUME, json!({"snapshotId": null, "sourceVolId": id})).await;
    scene.held(VOLUME, "NotPossible", &["a clone of itself"]).await;

    scene.edit(VOLUME, json!({"sourceVolId": null, "size": 1, "description": "goes ahead"})).await;
    scene.held(VOLUME, "NotPossible", &["cannot shrink; set size to 2"]).await;
    let volume = cloud.volume(&id).await;
    assert_eq!(json!([volume["size"], volume["description"]]), json!([2, "goes ahead"]));
    assert_nothing_was_removed(&scene);

    cloud.member.send(Method::DELETE, "block-storage", &format!("/snapshots/{snapshot}"), Value::Null).await;
    clear(&scene, &cloud, &[VOLUME]).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn an_address_on_another_projects_network_is_not_imported_and_holds_a_replacement() {
    let (scene, cloud) = Scene::in_new_project().await;
    let as_admin = async |member: &str, path: &str, fields: Value| {
        let made = cloud
            .admin
            .send(Method::POST, "network", &format!("/v2.0/{path}"), json!({member: fields}))
            .await;
        text(&made[member]["id"])
    };
    let network = as_admin("network", "networks", json!({"name": scene.cluster.namespace})).await;
    as_admin("subnet", "subnets", json!({"network_id": network, "ip_version": 4, "cidr": "10.7.0.0/24"}))
        .await;
    let sharing = json!({"object_type": "network", "object_id": network, "action": "access_as_shared", "target_tenant": cloud.member.project_id});
    as_admin("rbac_policy", "rbac-policies", sharing).await;
    let by_hand =
        json!({"name": "server", "flavorRef": SMALL, "imageRef": IMAGE_ID, "networks": [{"uuid": network}]});
    let id = cloud.create("compute", "/servers", "server", by_hand).await;
    cloud.until_status(&id, "ACTIVE").await;
    cloud.neutron("port", json!({"name": "port", "network_id": network})).await;
    let address = cloud.ports_of(&id).await[0]["fixed_ips"][0]["ip_address"].take();

    let imported = scene.cluster.import("openstack").await;
    assert!(!json!(imported).to_string().contains("10.7.0."), "{imported:#?}");
    scene.cluster.apply(&json!({"items": managed(&imported)})).await;
    scene.all_ready(&[SERVER, PORT]).await;
    scene
        .edit(SERVER, json!({"configDrive": true, "network": [{"uuid": network, "fixedIpV4": address}]}))
        .await;
    scene.do_as_asked(SERVER, "ApprovalRequired", &["Replace"]).await;
    scene.held(SERVER, "NotPossible", &["only its owner", &text(&address)]).await;
    assert_nothing_was_removed(&scene);

    scene.edit(SERVER, json!({"network": [{"uuid": network}]})).await;
    assert_eq!(cloud.ports_of(&scene.ready_after(SERVER, &id).await).await[0]["network_id"], network);
    for object in [SERVER, PORT] {
        scene.edit_spec(object, json!({"deletionPolicy": "Delete"})).await;
    }
    scene.remove(&[SERVER, PORT]).await;
    cloud.admin.send(Method::DELETE, "network", &format!("/v2.0/networks/{network}"), Value::Null).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn nothing_in_neutron_is_replaced_by_what_could_not_be_made() {
    let (scene, cloud) = Scene::in_new_project().await;
    let (spare, empty, rival) = (("Subnet", "spare"), ("Network", "empty"), ("Port", "rival"));
    let routed = apply_routed_subnet(&scene, json!({})).await;
    scene.apply(empty, json!({})).await;
    scene.apply(spare, subnet(json!({"cidr": "10.2.0.0/24", "noGateway": true}))).await;
    for (port, address) in [(PORT, "10.1.0.8"), (rival, "10.1.0.9")] {
        scene.apply(port, json!({"networkIdRef": to(NETWORK), "fixedIp": [{"ipAddress": address}]})).await;
    }
    scene.apply(ADDRESS, json!({"pool": "public"})).await;
    scene.apply(GROUP, json!({})).await;
    scene.apply(RULE, json!({"securityGroupIdRef": to(GROUP), "direction": "ingress"})).await;
    let stack = [&routed[..], &[empty, spare, PORT, rival, ADDRESS, GROUP, RULE]].concat();
    scene.all_ready(&stack).await;

    let new_mac = json!({"macAddress": "fa:16:3e:00:00:01"});
    let taken_mac = json!({"macAddress": scene.ready(rival).await["macAddress"]});
    for (object, edit, reason, cause) in [
        (empty, json!({"availabilityZoneHints": ["nowhere"]}), "NameNotFound", "no zone \"nowhere\""),
        (spare, json!({"cidr": "10.1.0.0/16"}), "NotPossible", "overlaps subnet"),
        (spare, json!({"cidr": "2001:db8::/80", "ipv6AddressMode": "slaac"}), "NotPossible", "a /64"),
        (INTERFACE, json!({"subnetIdRef": to(spare)}), "NotPossible", "no gateway address"),
        (PORT, taken_mac, "NotPossible", "has the MAC address"),
        (ADDRESS, json!({"pool": "net"}), "NotPossible", "is not external"),
        (ADDRESS, json!({"pool": "public", "address": "203.0.113.250"}), "NotPossible", "only its owner"),
    ] {
        force(&scene, object, edit).await;
        scene.held(object, reason, &[cause]).await;
    }
    force(&scene, PORT, merged(new_mac, json!({"fixedIp": [{"ipAddress": "10.1.0.9"}]}))).await;
    scene.held(PORT, "InUse", &["has the address 10.1.0.9"]).await;
    assert_nothing_was_removed(&scene);
    clear(&scene, &cloud, &stack).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_router_keeps_its_gateway_while_the_new_one_overlaps_an_interface() {
    let (scene, cloud) = Scene::in_new_project_with(&unique_name(), "admin").await;
    let (outside, block) = (("Network", "outside"), ("Subnet", "outside"));
    let stack = [&apply_routed_subnet(&scene, json!({})).await[..], &[outside, block]].concat();
    scene.apply(outside, json!({"external": true})).await;
    scene.apply(block, subnet(json!({"networkIdRef": to(outside)}))).await;
    scene.all_ready(&stack).await;
    let id = scene.ready_id(ROUTER).await;
    let before = cloud.in_neutron("router", &id).await["external_gateway_info"].take();

    scene.edit(ROUTER, json!({"externalNetworkName": null, "externalNetworkIdRef": to(outside)})).await;
    scene.held(ROUTER, "NotPossible", &["10.1.0.0/24 overlaps"]).await;
    assert_eq!(cloud.in_neutron("router", &id).await["external_gateway_info"], before);
    clear(&scene, &cloud, &stack).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn no_key_volume_or_attachment_is_replaced_by_what_could_not_be_made() {
    const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl";
    let (scene, cloud) = Scene::in_new_project().await;
    let (key, large, small, other) =
        (("KeyPair", "key"), ("Volume", "large"), ("Volume", "small"), ("Instance", "other"));
    scene.apply(key, json!({"publicKey": KEY})).await;
    for (volume, size) in [(VOLUME, 1), (large, 2), (small, 1)] {
        scene.apply(volume, json!({"size": size})).await;
    }
    scene.apply(SERVER, server(json!({}))).await;
    scene
        .apply(other, server(json!({"blockDevice": [{"sourceType": "volume", "uuidRef": to(large)}]})))
        .await;
    scene.apply(ATTACHMENT, json!({"instanceIdRef": to(SERVER), "volumeIdRef": to(VOLUME)})).await;
    let stack = [key, VOLUME, large, small, SERVER, other, ATTACHMENT];
    scene.all_ready(&stack).await;
    let quotas = [("compute", json!({"cores": 2})), ("block-storage", json!({"gigabytes": 4}))];
    for (service, quota) in quotas {
        let path = format!("/os-quota-sets/{}", cloud.member.project_id);
        cloud.admin.send(Method::PUT, service, &path, json!({"quota_set": quota})).await;
    }

    for (object, edit, reason, cause) in [
        (key, json!({"publicKey": KEY[..KEY.len() - 4]}), "InvalidSpec", "cut short"),
        (small, json!({"sourceVolIdRef": to(large)}), "NotPossible", "needs 2 GiB"),
        (ATTACHMENT, json!({"volumeIdRef": to(large)}), "InUse", "is attached to server"),
        (other, json!({"configDrive": true, "flavorName": "large"}), "QuotaExceeded", "more cores"),
        (small, json!({"sourceVolIdRef": to(large), "size": 2}), "QuotaExceeded", "1 more GiB"),
    ] {
        force(&scene, object, edit).await;
        scene.held(object, reason, &["Replace", cause]).await;
    }
    assert_nothing_was_removed(&scene);
    clear(&scene, &cloud, &stack).await;
}

#[tokio::test]
async fn a_group_keeps_its_rules_and_a_subnet_its_router_while_a_port_stays() {
    let (scene, cloud) = Scene::in_new_project().await;
    let routed = apply_routed_subnet(&scene, json!({})).await;
    scene.apply(GROUP, json!({})).await;
    scene.apply(RULE, json!({"securityGroupIdRef": to(GROUP), "direction": "ingress"})).await;
    let stack = [&routed[..], &[GROUP, RULE]].concat();
    scene.all_ready(&stack).await;
    let theirs = json!({"network_id": scene.ready_id(NETWORK).await, "security_groups": [scene.ready_id(GROUP).await]});
    let port = cloud.neutron("port", theirs).await;

    scene.delete(&stack).await;
    for part in [RULE, INTERFACE] {
        scene.held(part, "InUse", &["stays whole", &port]).await;
    }
    assert_nothing_was_removed(&scene);
    cloud.member.send(Method::DELETE, "network", &format!("/v2.0/ports/{port}"), Value::Null).await;
    scene.gone(&stack).await;
    assert_eq!(cloud.inventory().await, Vec::<String>::new());
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn each_kind_stalls_beside_an_unmarked_namesake_of_its_own_project_and_parent() {
    let (scene, cloud) = Scene::in_new_project().await;
    let (network, elsewhere) =
        (cloud.network("net", "10.1.0.0/24").await, cloud.network("other", "10.1.0.0/24").await);
    let block = json!({"name": "sub", "network_id": network, "ip_version": 4, "cidr": "10.2.0.0/24"});
    let by_hand = json!({"name": "server", "flavorRef": SMALL, "imageRef": IMAGE_ID, "networks": "none"});
    let namesakes = [
        (NETWORK, json!({}), network.clone()),
        (
            PORT,
            json!({"networkId": network}),
            cloud.neutron("port", json!({"name": "port", "network_id": network})).await,
        ),
        // After the port, which would wait for it.
        (SUBNET, json!({"networkId": network, "cidr": "10.3.0.0/24"}), cloud.neutron("subnet", block).await),
        (ROUTER, json!({}), cloud.neutron("router", json!({"name": "router"})).await),
        (GROUP, json!({}), cloud.neutron("security_group", json!({"name": "web"})).await),
        (
            VOLUME,
            json!({"size": 1}),
            cloud.create("block-storage", "/volumes", "volume", json!({"name": "data", "size": 1})).await,
        ),
        (SERVER, server(json!({})), cloud.create("compute", "/servers", "server", by_hand).await),
    ];
    for (object, spec, id) in &namesakes {
        scene.apply(*object, spec.clone()).await;
        scene.held(*object, "NameTaken", &[id]).await;
    }
    assert_eq!(scene.writes(), Vec::<String>::new());

    scene.edit(PORT, json!({"networkId": elsewhere})).await;
    scene.edit(NETWORK, json!({"name": "public"})).await;
    scene.all_ready(&[PORT, NETWORK]).await;
    scene.remove(&namesakes.each_ref().map(|it| it.0)).await;
    cloud.delete_server(&namesakes[6].2).await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_neutron_that_shows_no_descriptions_gets_no_second_address_or_rule_after_a_lost_reply() {
    fn drop_descriptions(body: &mut Value) {
        match body {
            Value::Object(members) => {
                members.remove("description");
                members.values_mut().for_each(drop_descriptions);
            }
            Value::Array(items) => items.iter_mut().for_each(drop_descriptions),
            _ => {}
        }
    }
    let (scene, cloud) = Scene::in_new_project().await;
    scene.operator().restart_with("SETTLE_CLOUD_TIMEOUT", "10s");
    let group = cloud.neutron("security_group", json!({"name": "web"})).await;
    scene.inject(|call| call.path.ends_with("/floatingips"), Fault::DropReply);
    scene.inject(|call| call.path.ends_with("/security-group-rules"), Fault::DropReply);
    let is_a_read = |call: &settle_sim::proxy::Call| call.method == "GET" && call.path.contains("/v2.0/");
    scene.proxy.inject(is_a_read, Fault::Rewrite(Arc::new(drop_descriptions)), usize::MAX);
    scene.apply(ADDRESS, json!({"pool": "public"})).await;
    scene.apply(RULE, json!({"securityGroupId": group, "direction": "ingress"})).await;

    let message = scene.held(ADDRESS, "NameTaken", &["drops owner marks"]).await;
    let addresses = list(cloud.member.get("network", "/v2.0/floatingips").await["floatingips"].take());
    assert!(addresses.len() == 1 && message.contains(&text(&addresses[0]["id"])), "{addresses:?}");
    scene.held(RULE, "NameTaken", &["is in the way"]).await;
    let answered = ("SecurityGroupRule", "answered");
    scene.apply(answered, json!({"securityGroupId": group, "direction": "ingress", "protocol": "udp"})).await;
    scene.held(answered, "NotPossible", &["did not keep its owner mark"]).await;
    scene.remove(&[answered]).await;
    assert_eq!(scene.writes().len(), 4, "{:?}", scene.writes());
    let path = format!("/v2.0/floatingips/{}", text(&addresses[0]["id"]));
    cloud.member.send(Method::DELETE, "network", &path, Value::Null).await;
}

#[tokio::test]
async fn a_tag_that_someone_adds_while_settle_sets_its_own_stays() {
    let (scene, cloud) = Scene::in_new_project().await;
    scene.apply(NETWORK, json!({"tags": ["old one", "a/b.c"]})).await;
    let id = scene.ready_id(NETWORK).await;
    let held = scene.inject(|call| call.path.contains("/tags"), Fault::HoldRequest);
    scene.edit(NETWORK, json!({"tags": ["team=a:b@c", "a/b.c"]})).await;
    reached(&held).await;
    cloud.member.send(Method::PUT, "network", &format!("/v2.0/networks/{id}/tags/theirs"), Value::Null).await;
    held.release();
    scene.ready(NETWORK).await;
    let tags = list(cloud.in_neutron("network", &id).await["tags"].take());
    assert_eq!(sorted(tags.iter().map(text)), ["a/b.c", "team=a:b@c", "theirs"]);
    clear(&scene, &cloud, &[NETWORK]).await;
}
