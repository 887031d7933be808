//! `settle plan` on the simulated Nova. It writes nothing, and what it says is what the operator then does.

use serde_json::{Value, json};

use crate::stage::*;

fn instance(stage: &Stage, for_provider: Value) -> Value {
    stage.manifest(json!({"spec": {"forProvider": for_provider}}))
}

/// "Resize Disruptive flavor".
fn steps(entry: &Value) -> Vec<String> {
    let describe = |step: &Value| {
        format!("{} {} {}", text(&step["verb"]), text(&step["impact"]), text(&step["fields"][0]["field"]))
    };
    list(entry["steps"].clone()).iter().map(describe).collect()
}

#[tokio::test]
async fn it_needs_no_operator_and_the_operator_then_takes_its_steps() {
    let mut stage = Stage::simulated(Default::default()).await;
    stage.operator.kill();
    let created = stage.cluster.plan(&[instance(&stage, json!({}))], 2).await;
    assert_eq!(
        (&created[0]["action"], steps(&created[0])),
        (&json!("Create"), vec!["Create InPlace name".to_owned()])
    );
    assert!(stage.writes().is_empty() && stage.cluster.list("Instance").await.is_empty());
    stage.operator.start();
    let id = stage.launch(json!({})).await;
    stage.operator.kill();
    stage.cluster.plan(&[instance(&stage, json!({}))], 0).await;

    let (stored, writes) = (stage.instance().await, stage.writes());
    let edited = instance(
        &stage,
        json!({"flavorName": "medium", "metadata": {"team": "shop"}, "userData": "#cloud-config\nsecret: hunter2"}),
    );
    let plan = stage.cluster.plan(std::slice::from_ref(&edited), 2).await.remove(0);
    assert_eq!(
        steps(&plan),
        ["SetMetadata InPlace metadata.team", "Resize Disruptive flavor", "Rebuild Destructive userData"]
    );
    assert_eq!(plan["steps"][1]["fields"], json!([{"field": "flavor", "from": "small", "to": "medium"}]));
    let token = text(&plan["steps"][2]["approvalToken"]);
    let shown = stage.cluster.settle("plan -f -", &edited.to_string()).await.exits(0);
    assert_mentions(
        &shown.stdout,
        &["Resize: disruptive", "flavor: small → medium", "loses", &token, "1 to update"],
    );
    assert!(!format!("{shown:?}{plan}").contains("hunter2") && !shown.stdout.contains('\u{1b}'), "{shown:?}");
    assert_eq!((stage.instance().await, stage.writes()), (stored, writes));

    let approved = merged(edited, json!({"metadata": {"annotations": {"settle.dev/approve": token}}}));
    assert_eq!(
        stage.cluster.plan(std::slice::from_ref(&approved), 2).await[0]["steps"][2]["heldBy"],
        json!([])
    );
    stage.cluster.apply(&approved).await;
    stage.operator.start();
    let done = stage.until_ready().await;
    assert_eq!(
        Vec::from_iter(history(&done).iter().map(|it| text(&it["verb"]))),
        ["Create", "SetMetadata", "Resize", "Rebuild"]
    );
    assert_eq!(stage.cloud.actions(&id).await, ["create", "resize", "confirmResize", "rebuild"]);
    stage.cluster.plan(&[approved], 0).await;
    stage.clear().await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn it_names_the_budget_that_then_holds_a_step() {
    let stage = Stage::simulated(Default::default()).await;
    let fleet = stage.launch_fleet(5).await;
    let change = json!({"flavorName": "medium", "resize": {"confirm": "External"}});
    let edit = |it: &Value| {
        stage.manifest(json!({"metadata": {"name": it["metadata"]["name"]}, "spec": {"forProvider": change}}))
    };
    let manifests =
        Vec::from_iter([budget(json!({"maxConcurrent": "40%"}))].into_iter().chain(fleet.iter().map(edit)));
    let plan = stage.cluster.plan(&manifests, 2).await;
    let holds = Vec::from_iter(plan.iter().map(|it| it["steps"][0]["heldBy"][0]["message"].as_str()));
    assert_eq!(holds.iter().flatten().count(), 3, "{plan:#?}");
    assert!(plan.iter().all(|it| it["steps"][0]["budgets"] == json!(["budget"])));

    stage.cluster.apply(&json!({"items": manifests})).await;
    let all = stage.until_reasons(&[("AwaitingConfirmation", 2), ("DisruptionLimit", 3)]).await;
    let held = all.iter().find(|it| condition(it, "Ready")["reason"] == "DisruptionLimit").unwrap();
    assert_mentions(&text(&condition(held, "Ready")["message"]), &[holds[4].unwrap()]);
    let why =
        stage.cluster.settle(&format!("why instance/{}", text(&held["metadata"]["name"])), "").await.exits(0);
    assert_mentions(&why.stdout, &["└─ DisruptionBudget"]);
    stage.clear().await;
}

#[tokio::test]
async fn a_new_stack_is_planned_with_its_credentials_and_a_broken_reference_is_an_error() {
    let mut stage = Stage::simulated(Default::default()).await;
    stage.operator.kill();
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "new"}, "stringData": {"file": stage.clouds_yaml()}});
    let config = object(
        "ProviderConfig",
        "new",
        json!({"credentials": {"secretRef": {"name": "new", "key": "file"}}, "cloud": "lab"}),
    );
    let with_config = |it| merged(it, json!({"spec": {"providerConfigRef": {"name": "new"}}}));
    let network = with_config(object("Network", "net", json!({"forProvider": {}})));
    let port = with_config(object("Port", "port", json!({"forProvider": {"networkIdRef": {"name": "net"}}})));
    let server = with_config(instance(&stage, json!({"network": [{"name": "net"}]})));
    // The slip is in a reference that is resolved after one which has to wait.
    let slip = json!({"securityGroupIdsRefs": [{"name": "web"}], "networkIdRef": {"name": "typo"}});
    let group = with_config(object("SecurityGroup", "web", json!({"forProvider": {}})));
    let slipped =
        [merged(port.clone(), json!({"spec": {"forProvider": slip}})), group, config.clone(), secret.clone()];
    assert_mentions(&text(&stage.cluster.plan(&slipped, 1).await[0]["problem"]["message"]), &["names typo"]);
    let plan =
        stage.cluster.plan(&[server.clone(), port.clone(), network, config.clone(), secret.clone()], 2).await;
    assert!(plan.len() == 3 && plan.iter().all(|it| it["action"] == "Create"), "{plan:#?}");
    assert_eq!(plan[1]["after"], json!([format!("Network {}/net", stage.name)]));

    let plan = stage.cluster.plan(&[server, port, config, secret], 1).await;
    assert_eq!(
        [&plan[0]["problem"]["reason"], &plan[1]["problem"]["reason"]],
        ["NameNotFound", "ReferenceNotReady"]
    );
    assert!(stage.writes().is_empty() && stage.cluster.get("Secret", "new").await.is_none());
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn users_text_stays_text_and_a_fault_is_located() {
    let stage = Stage::simulated(Default::default()).await;
    stage.launch(json!({})).await;
    let hostile = instance(&stage, json!({"description": "`<img src=x>` @all\n# \u{1b}[2J"})).to_string();
    let markdown = stage.cluster.settle("plan -f - -o markdown", &hostile).await.exits(0).stdout;
    assert_mentions(&markdown, &[r"- `description`: `(none)` → `` `<img src=x>` @all\n# \u{1b}[2J ``"]);

    let other = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "other"}});
    for (faulty, mention) in [
        (
            instance(&stage, json!({"flavourName": "small"})),
            "spec.forProvider.flavourName: is not a known field",
        ),
        (instance(&stage, json!({"flavorId": SMALL})), "flavorId and flavorName are both set"),
        (instance(&stage, json!({"tags": "one"})), "spec.forProvider.tags"),
        (stage.manifest(json!({"deletionPolicy": "Orphan"})), "): deletionPolicy: is not a known field"),
        (budget(json!({"windows": [{"schedule": "0 2 * * BLAH", "duration": "1h"}]})), "spec.windows"),
        (
            object(
                "ProviderConfig",
                "default",
                json!({"credentials": {"secretRef": {"name": "openstack", "key": "typo"}}}),
            ),
            "typo",
        ),
        (stage.manifest(json!({"kind": "Server"})), "kind: openstack.settle.dev has no Server"),
        (stage.manifest(json!({"metadata": {"name": "../secrets"}})), "metadata.name"),
    ] {
        let ran = stage
            .cluster
            .settle("plan -f - --detailed-exitcode", &as_a_file(&[other.clone(), faulty]))
            .await
            .exits(1);
        assert_mentions(&ran.stderr, &["standard input, document 2", mention]);
    }
    stage.clear().await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn one_who_may_only_read_one_namespace_can_plan() {
    let stage = Stage::simulated(Default::default()).await;
    let (cluster, name) = (&stage.cluster, &stage.name);
    stage.launch(json!({})).await;
    let account = format!("--serviceaccount={name}:planner");
    for command in [
        "create serviceaccount planner".to_owned(),
        "create role secrets --verb=get --resource=secrets".to_owned(),
        format!("create rolebinding secrets --role=secrets {account}"),
        format!("create rolebinding view --clusterrole=view {account}"),
        format!("create clusterrole {name} --verb=get --resource=namespaces --resource-name=kube-system"),
        format!("create clusterrolebinding {name} --clusterrole={name} {account}"),
    ] {
        cluster.kubectl(&Vec::from_iter(command.split(' '))).await;
    }
    let plan =
        format!("plan -f - --detailed-exitcode --kubeconfig {}", kubeconfig_of(name, "planner", None).await);
    let edited = instance(&stage, json!({"flavorName": "medium"})).to_string();
    // A binding takes effect a moment later.
    let ran =
        eventually("a plan", async || Some(cluster.settle(&plan, &edited).await).filter(|ran| ran.code == 2))
            .await;
    assert_mentions(&ran.stdout, &["Resize: disruptive"]);
    assert_mentions(&ran.stderr, &["own checks of the manifests were left out"]);

    let platform = Cluster::in_new_namespace(&unique_name(), "openstack").await;
    platform.apply(&object("Network", "prod", json!({"shareWith": {}, "forProvider": {}}))).await;
    let network = json!({"networkIdRef": {"name": "prod", "namespace": platform.namespace}});
    let port = object("Port", "port", json!({"forProvider": network})).to_string();
    let ran = cluster.settle(&plan, &port).await;
    assert_mentions(&ran.exits(1).stderr, &["what refers to one is unknown"]);
    platform.kubectl(&["create", "rolebinding", "view", "--clusterrole=view", &account]).await;
    let sees_it =
        async || cluster.settle(&plan, &port).await.stdout.contains("waiting for Network").then_some(());
    eventually("a plan that reads the other namespace", sees_it).await;
    stage.clear().await;
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_plan_and_an_import_wait_out_a_throttle() {
    let mut stage = Stage::simulated(Default::default()).await;
    stage.launch(json!({})).await;
    stage.operator.kill();
    let fault = stage.proxy.inject(|call| call.path.contains("/servers"), refusal(429, "slow down"), 2);
    stage.cluster.plan(&[instance(&stage, json!({}))], 0).await;
    assert_eq!(fault.hits(), 2);
    let fault = stage.proxy.inject(|call| call.path.ends_with("/os-keypairs"), refusal(429, "slow down"), 2);
    stage.cluster.settle("import openstack --kinds keypairs", "").await;
    assert_eq!(fault.hits(), 2);
    stage.operator.start();
    stage.clear().await;
}

#[tokio::test]
async fn two_manifests_cannot_have_one_resource() {
    const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOHFdd/vlNZnSgMiCdBd2HL0VoakS08WJqVEoRonlKMt";
    let mut stage = Stage::simulated(Default::default()).await;
    stage.operator.kill();
    let id = stage.cloud.hand_made_server(&stage.name, json!({})).await;
    let key_pair =
        |name, wanted| object("KeyPair", name, json!({"forProvider": {"name": wanted, "publicKey": KEY}}));
    let adopter = |name| {
        let metadata = json!({"name": name, "annotations": {"crossplane.io/external-name": id}});
        stage.manifest(json!({"metadata": metadata, "spec": {"forProvider": {"name": stage.name}}}))
    };
    let manifests =
        [key_pair("a", "ops"), key_pair("b", "dev"), key_pair("c", "ops"), adopter("one"), adopter("two")];
    let plan = stage.cluster.plan(&manifests, 1).await;
    let clashes = Vec::from_iter(plan.iter().map(|it| it["problem"]["reason"] == "NameTaken"));
    assert_eq!(clashes, [false, false, true, false, true], "{plan:#?}");
    assert_mentions(&text(&plan[2]["problem"]["message"]), &["/a asks for the same KeyPair"]);
    assert_mentions(&text(&plan[4]["problem"]["message"]), &["/one adopts", &id]);

    // Nor does an import print what an object is about to adopt.
    let imported =
        async || stage.cluster.settle("import openstack --kinds instances", "").await.exits(0).stdout;
    assert_mentions(&imported().await, &[&id]);
    stage.cluster.apply(&manifests[3]).await;
    assert_eq!(imported().await, "");
}

#[tokio::test]
async fn a_create_shows_the_stop_that_follows_it_and_the_object_whose_secret_it_needs() {
    let mut stage = Stage::simulated(Default::default()).await;
    stage.operator.kill();
    let database = merged(
        instance(&stage, json!({"powerState": "shutoff"})),
        json!({"metadata": {"name": "db"}, "spec": {"writeConnectionSecretToRef": {"name": "db-address"}}}),
    );
    let value = json!({"name": "DB", "secretKeyRef": {"name": "db-address", "key": "host"}});
    let web = instance(&stage, json!({"userData": "database: $(DB)", "userDataValues": [value]}));
    let plan = stage.cluster.plan(&[database, web.clone()], 2).await;
    assert_eq!(steps(&plan[0]), ["Create InPlace name", "Stop Disruptive powerState"]);
    assert_eq!(
        json!([plan[1]["action"], plan[1]["after"]]),
        json!(["Create", [format!("Instance {}/db", stage.name)]])
    );
    assert_eq!(stage.cluster.plan(&[web], 1).await[0]["problem"]["reason"], "SecretMissing");
}

#[tokio::test]
async fn a_plan_follows_a_reference_to_another_namespace_only_by_invitation() {
    let stage = Stage::simulated(Default::default()).await;
    let (cluster, guest) = (&stage.cluster, unique_name());
    let network = object("Network", "net", json!({"shareWith": {}, "forProvider": {}}));
    let group = object("SecurityGroup", "private", json!({"forProvider": {}}));
    for (kind, name, manifest) in [("Network", "net", &network), ("SecurityGroup", "private", &group)] {
        cluster.apply(manifest).await;
        cluster.until(kind, name, "Ready", is_ready).await;
    }
    let theirs = |name| json!({"name": name, "namespace": stage.name});
    let of_the_guest = |it| merged(it, json!({"metadata": {"namespace": guest}}));
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own"}, "stringData": {"file": stage.clouds_yaml()}});
    let config = json!({"credentials": {"secretRef": {"name": "own", "key": "file"}}, "cloud": "lab"});
    let plan = async |port: Value, code| {
        let subnet = json!({"forProvider": {"networkIdRef": {"name": "net"}, "cidr": "10.1.0.0/24"}});
        let manifests = [
            of_the_guest(object("Port", "port", json!({"forProvider": port}))),
            merged(object("Subnet", "sub", subnet), json!({"metadata": {"namespace": stage.name}})),
            of_the_guest(object("SecurityGroup", "own", json!({"forProvider": {}}))),
            of_the_guest(object("ProviderConfig", "default", config.clone())),
            of_the_guest(secret.clone()),
        ];
        let ran =
            settle_in_any_namespace("plan -f - -o json --detailed-exitcode", &as_a_file(&manifests)).await;
        ran.exits(code).json()["objects"][0].take()
    };
    let invited = plan(json!({"networkIdRef": theirs("net")}), 2).await;
    assert_eq!(invited["after"], json!([format!("Subnet {}/sub", stage.name)]));
    let groups = json!([{"name": "own"}, theirs("private")]);
    let uninvited = plan(json!({"networkIdRef": theirs("net"), "securityGroupIdsRefs": groups}), 1).await;
    assert_mentions(
        &text(&uninvited["problem"]["message"]),
        &["private, which does not exist, or is not shared"],
    );
}

#[tokio::test]
async fn an_approval_for_one_step_does_not_make_unknown_what_waits_for_another_manifest() {
    let stage = Stage::simulated(Default::default()).await;
    let network = object("Network", "net", json!({"forProvider": {}}));
    stage.cluster.apply(&network).await;
    stage.cluster.until("Network", "net", "Ready", is_ready).await;
    stage.launch(json!({"network": []})).await;
    let subnet = json!({"forProvider": {"networkIdRef": {"name": "net"}, "cidr": "10.1.0.0/24"}});
    let edited = instance(&stage, json!({"network": [{"name": "net"}], "userData": "#cloud-config"}));
    let plan = stage.cluster.plan(&[edited, object("Subnet", "sub", subnet)], 2).await;
    assert_eq!(plan[0]["after"], json!([format!("Subnet {}/sub", stage.name)]));
    assert_eq!(plan[0]["steps"][1]["heldBy"][0]["reason"], "ApprovalRequired");
}

#[tokio::test]
async fn a_port_that_will_be_cut_off_is_not_unchanged_while_another_is_in_the_way() {
    let stage = Stage::simulated(Default::default()).await;
    let of_the_network = |kind, name, spec| {
        object(kind, name, json!({"forProvider": merged(json!({"networkIdRef": {"name": "net"}}), spec)}))
    };
    let subnet = |cidr| of_the_network("Subnet", "sub", json!({"cidr": cidr}));
    let port = |name, entry| of_the_network("Port", name, json!({"fixedIp": [entry]}));
    let follower = port("follower", json!({"subnetIdRef": {"name": "sub"}}));
    let network = object("Network", "net", json!({"forProvider": {}}));
    for it in
        [network, subnet("10.1.0.0/24"), port("fixed", json!({"ipAddress": "10.1.0.99"})), follower.clone()]
    {
        stage.cluster.apply(&it).await;
        stage.cluster.until(&text(&it["kind"]), &text(&it["metadata"]["name"]), "Ready", is_ready).await;
    }
    let plan = stage.cluster.plan(&[follower, subnet("10.2.0.0/24")], 2).await;
    assert_eq!(plan[0]["after"], json!([format!("Subnet {}/sub", stage.name)]));
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn a_floating_ip_is_not_unchanged_while_its_port_waits_to_swap_addresses() {
    let stage = Stage::simulated(Default::default()).await;
    let on_the_network = |kind, name, spec| {
        object(kind, name, json!({"forProvider": merged(json!({"networkIdRef": {"name": "net"}}), spec)}))
    };
    let port = |name, address| on_the_network("Port", name, json!({"fixedIp": [{"ipAddress": address}]}));
    let link = json!({"routerIdRef": {"name": "router"}, "subnetIdRef": {"name": "sub"}});
    let address =
        object("FloatingIP", "ip", json!({"forProvider": {"pool": "public", "portIdRef": {"name": "a"}}}));
    for it in [
        object("Network", "net", json!({"forProvider": {}})),
        on_the_network("Subnet", "sub", json!({"cidr": "10.1.0.0/24"})),
        object("Router", "router", json!({"forProvider": {"externalNetworkName": "public"}})),
        object("RouterInterface", "link", json!({"forProvider": link})),
        port("a", "10.1.0.8"),
        port("b", "10.1.0.9"),
        address.clone(),
    ] {
        stage.cluster.apply(&it).await;
        stage.cluster.until(&text(&it["kind"]), &text(&it["metadata"]["name"]), "Ready", is_ready).await;
    }
    let plan = stage.cluster.plan(&[address.clone(), port("a", "10.1.0.9"), port("b", "10.1.0.8")], 2).await;
    assert_eq!(plan[0]["after"], json!([format!("Port {}/a", stage.name)]));

    // It moves to a port that is replaced, and a new port takes the address which that gives up.
    let edit = |manifest, spec| merged(manifest, json!({"spec": {"forProvider": spec}}));
    let moved = edit(address, json!({"portIdRef": {"name": "b"}}));
    let replaced = edit(port("b", "10.1.0.10"), json!({"macAddress": "fa:16:3e:00:00:01"}));
    let plan = stage.cluster.plan(&[moved, replaced, port("c", "10.1.0.9")], 2).await;
    let entry = |name: &str| plan.iter().find(|it| it["name"] == name).unwrap();
    assert_eq!(entry("ip")["after"], json!([format!("Port {}/b", stage.name)]));
    assert_eq!(entry("c")["action"], "Create");
}
