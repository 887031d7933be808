//! The sample that hands a project to a team.

use serde_json::{Value, json};

use super::{in_neutron, is_in_keystone};
use crate::estate::stack::{named, seeds};
use crate::stage::*;

/// Keystone has each name once, so the team is called after the namespace.
fn manifests(team: &str) -> Vec<Value> {
    let read =
        |name| read_file(&format!("config/samples/openstack/new-team/{name}.yaml")).replace("blue", team);
    ["network", "project", "team"].into_iter().flat_map(|name| documents(&read(name))).collect()
}

/// Those that can be read once the project has gone, as Nova's cannot.
async fn limits(cloud: &Cloud, project: &str) -> Value {
    let of = async |service, path: &str| cloud.admin.get(service, &format!("{path}/{project}")).await;
    json!([
        of("network", "/v2.0/quotas").await["quota"]["floatingip"],
        of("block-storage", "/os-quota-sets").await["quota_set"]["gigabytes"],
    ])
}

/// `delete` gets the objects in a random order.
async fn come_and_go(seed: u64, delete: impl AsyncFn(&Scene, &[Named<'_>])) {
    println!("seed {seed}");
    let (mut random, (scene, cloud)) = (fastrand::Rng::with_seed(seed), Scene::as_admin(true).await);
    let (team, usual) =
        (&*format!("team-{}", scene.cluster.namespace), limits(&cloud, &cloud.member.project_id).await);
    let objects = manifests(team);
    let mut stack = Vec::from_iter(objects.iter().map(named));
    scene.cluster.try_kubectl(&["apply", "-f", "-"], &as_a_file(&objects)).await.unwrap();
    scene.with_kills(&mut random, scene.all_ready(&stack)).await;

    let id = async |kind| scene.ready_id((kind, team)).await;
    let (project, user, network) = (id("Project").await, id("User").await, id("Network").await);
    let path = format!("/servers/{}", id("Instance").await);
    let server = cloud.admin.get("compute", &path).await["server"].take();
    assert_eq!(
        json!([server["tenant_id"], server["user_id"], server["status"]]),
        json!([project, user, "ACTIVE"])
    );
    assert_eq!(in_neutron(&cloud, "ports", &format!("project_id={project}")).await[0]["network_id"], network);
    assert_eq!(limits(&cloud, &project).await, json!([2, 500]));
    assert_eq!(
        cloud.admin.get("compute", &format!("/os-quota-sets/{project}")).await["quota_set"]["cores"],
        40
    );
    let credentials = cloud.admin.get("identity", &format!("/users/{user}/application_credentials")).await;
    assert_eq!(credentials["application_credentials"].as_array().unwrap().len(), 1);
    scene.never_show(&scene.secret_value(&format!("{team}-credentials"), "secret").await);
    scene.never_show(&scene.secret_value(&format!("{team}-user"), "password").await);

    let writes = scene.writes();
    scene.restart_and_pass_over(stack.len() - 1).await;
    assert_eq!(scene.writes(), writes);
    scene.cluster.plan(&objects, 0).await;
    scene.assert_no_secret_shown(&stack).await;

    random.shuffle(&mut stack);
    println!("{stack:?}");
    let leave = async {
        delete(&scene, &stack).await;
        scene.gone(&stack).await;
    };
    scene.with_kills(&mut random, leave).await;
    assert!(!is_in_keystone(&cloud, &format!("/projects/{project}")).await);
    assert!(!is_in_keystone(&cloud, &format!("/users/{user}")).await);
    assert_eq!(cloud.admin.try_send(reqwest::Method::GET, "compute", &path, Value::Null).await.0, 404);
    assert_eq!(limits(&cloud, &project).await, usual);
    assert!(in_neutron(&cloud, "networks", &format!("id={network}")).await.is_empty());
    // A listing by project would make a new default group.
    let groups = in_neutron(&cloud, "security_groups", "name=default&fields=project_id").await;
    assert!(groups.iter().all(|it| it["project_id"] != project));
    let only_the_platforms = async || (scene.cluster.list("Secret").await.len() == 1).then_some(());
    eventually("the generated Secrets to go", only_the_platforms).await;
}

#[tokio::test]
async fn it_brings_up_a_server_and_leaves_nothing_though_the_operator_is_killed() {
    for seed in seeds("1") {
        come_and_go(seed, async |scene, stack| scene.delete(stack).await).await;
    }
}

#[tokio::test]
#[ignore = "left to `make test-all`"]
async fn each_deletion_waits_for_what_must_go_before_it() {
    let one_by_one = async |scene: &Scene, stack: &[Named<'_>]| {
        for &(kind, name) in stack {
            scene.delete(&[(kind, name)]).await;
            let has_gone_or_waits = async || {
                let object = scene.cluster.get(kind, name).await;
                object
                    .is_none_or(|it| kind == "ProviderConfig" || condition(&it, "Ready")["reason"] == "InUse")
                    .then_some(())
            };
            eventually(&format!("{kind} to go, or to wait"), has_gone_or_waits).await;
        }
    };
    for seed in seeds("2 3 4") {
        come_and_go(seed, one_by_one).await;
    }
}
