//! Servers behind a balancer, whose members are drained and restored while outsiders confirm, revert and set weights.

use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};
use settle::api::annotation::REBOOT;

use super::estate::{Estate, Member};
use crate::rig::service;
use crate::rig::*;

const SIZE: usize = 3;
/// Its guest does not come up on the flavor medium.
const FRAIL: &str = "web-0";

pub struct Service(Vec<(&'static str, String, Value)>);

impl Service {
    pub fn draw(rig: &Rig, chance: &mut Rng) -> Self {
        if chance.bool() {
            rig.create_budget("budget", json!({"maxConcurrent": chance.usize(1..3)}));
        }
        let readiness = json!({"consoleContains": "the guest is up", "drainFor": "5s", "timeout": "2m"});
        Self(service::objects(SIZE, &if chance.bool() { readiness } else { json!({"timeout": "2m"}) }))
    }
}

impl Estate for Service {
    /// Three checks, five seconds apart.
    const HEALTH_LAG: Duration = Duration::from_secs(15);

    fn members(&self) -> Vec<Member> {
        self.0.iter().map(|(kind, name, _)| Member::new(name, kind)).collect()
    }

    fn pick(&self, chance: &mut Rng) -> Member {
        chance.choice(self.members().split_off(self.0.len() - 2 * SIZE)).unwrap()
    }

    fn apply(&mut self, rig: &Rig, name: &str, _: &mut Rng) {
        let (kind, _, spec) = self.0.iter().find(|it| it.1 == name).unwrap();
        rig.apply("openstack", kind, name, spec.clone());
        if name == FRAIL {
            rig.edit(name, json!({"metadata": {"lab_dead_on": "medium"}}));
        }
    }

    fn dependants(&self, name: &str) -> Vec<String> {
        Vec::from_iter(name.strip_prefix("web-").map(|number| format!("member-{number}")))
    }

    fn edit(&mut self, rig: &Rig, object: &Value, chance: &mut Rng) {
        let name = name_of(object);
        match chance.u8(..6) {
            _ if object["kind"] == "PoolMember" => rig.edit(name, json!({"weight": chance.u8(1..4)})),
            0 => rig.annotate(name, REBOOT, &chance.u32(..).to_string()),
            1 => rig.edit(name, json!({"powerState": chance.choice(["active", "shutoff"])})),
            _ => rig.edit(name, json!({"flavorName": chance.choice(["small", "medium"])})),
        }
    }

    async fn meddle(&mut self, rig: &Rig, object: &Value, chance: &mut Rng) {
        let Some((id, pool)) = rig.id_of(name_of(object)).zip(rig.id_of("pool")) else { return };
        let (call, body) = if object["kind"] == "PoolMember" {
            let weight = json!({"member": {"weight": chance.u8(..2) * 9}});
            (format!("PUT load-balancer /v2/lbaas/pools/{pool}/members/{id}"), weight)
        } else {
            let action = chance.choice(["confirmResize", "revertResize"]).unwrap();
            (format!("POST compute /servers/{id}/action"), json!({action: null}))
        };
        let (status, _) = rig.world.clouds.call("openstack", &call, body.clone()).await;
        rig.tell(format_args!("OUTSIDER on {}: {body} → {status}", name_of(object)));
    }

    fn stop_editing(&mut self, rig: &Rig) {
        if rig.get(FRAIL).is_some_and(|it| it["spec"]["forProvider"]["flavorName"] == "medium") {
            rig.edit(FRAIL, json!({"flavorName": "small"}));
        }
        // An outsider may give a stopped server's member its traffic back, which then fails its monitor.
        for number in 0..SIZE {
            let server = format!("web-{number}");
            let fails = rig.get(&format!("member-{number}")).is_some_and(|it| reason_of(&it) == "Unhealthy");
            if fails
                && rig.get(&server).is_some_and(|it| it["spec"]["forProvider"]["powerState"] == "shutoff")
            {
                rig.edit(&server, json!({"powerState": "active"}));
            }
        }
    }

    async fn assert_clouds_match(&self, rig: &Rig) {
        service::assert_at_rest(rig, SIZE).await;
    }
}
