//! Projects, their quotas and their grants, where a read is stale or a service is away.

use std::time::Duration;

use serde_json::{Value, json};

use super::scenario;
use crate::rig::*;

fn apply_project(rig: &Rig) -> Value {
    rig.become_admin();
    rig.apply("openstack", "Project", "team", json!({}));
    json!({"name": "team"})
}

#[test]
fn an_old_grant_that_one_read_misses_is_still_revoked() {
    scenario(async |rig| {
        let project = apply_project(rig);
        rig.apply("openstack", "User", "ada", json!({}));
        let grant = json!({"role": "member", "userIdRef": {"name": "ada"}, "projectIdRef": project});
        rig.apply("openstack", "RoleAssignment", "grant", grant);
        rig.until_all_ready().await;

        let old = rig.id_of("grant").unwrap();
        let (mut is_superseded, mut misses) = (false, 1);
        rig.set_rule(move |call| {
            is_superseded |= call.writes;
            (is_superseded && misses > 0 && call.name == format!("GET /v3/{old}")).then(|| {
                misses -= 1;
                Fault::reply(
                    404,
                    json!({"error": {"code": 404, "message": "Could not find role assignment"}}),
                )
            })
        });
        rig.edit("grant", json!({"role": "reader"}));
        rig.until_all_ready().await;

        let team = rig.id_of("team").unwrap();
        let call = format!("GET identity /role_assignments?scope.project.id={team}&include_names=true");
        let granted = rig.ask("openstack", &call, Value::Null).await["role_assignments"].take();
        let roles = Vec::from_iter(granted.as_array().unwrap().iter().map(|it| &it["role"]["name"]));
        assert_eq!(roles, ["reader"]);
    });
}

#[test]
fn a_project_outlasts_its_quota_however_long_that_cannot_be_read() {
    scenario(async |rig| {
        let quota = json!({"projectIdRef": apply_project(rig), "compute": {"cores": 8}});
        rig.apply("openstack", "ProjectQuota", "limits", quota);
        rig.until_all_ready().await;

        rig.set_rule(|call| call.name.contains("/os-quota-sets/").then_some(Fault::Unreachable));
        rig.delete_all();
        rig.run_for(Duration::from_secs(1200)).await;
        assert!(rig.until_reason("team", "InUse").await.contains("ProjectQuota shop/limits"));
        rig.set_rule(|_| None);
        rig.clear().await;
    });
}
