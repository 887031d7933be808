//! A cloud of any of the four sorts, with an operator, and the test's own line to it.

use serde_json::Value;
use settle_sim::{aiven, aws, ionos};

use crate::simulated_clouds;
use crate::stage::{Cloud, Scene};

pub enum World {
    OpenStack(Box<Cloud>),
    Aiven(aiven::Simulator),
    Ionos(ionos::Simulator),
    Aws(aws::Simulator),
}

impl World {
    pub async fn start(cloud: &str) -> (Scene, Self) {
        fn with<S>((scene, cloud): (Scene, S), world: impl Fn(S) -> World) -> (Scene, World) {
            (scene, world(cloud))
        }
        match cloud {
            "openstack" => with(Scene::in_new_project().await, |cloud| Self::OpenStack(Box::new(cloud))),
            "aiven" => with(simulated_clouds::aiven::start(Default::default()).await, Self::Aiven),
            "ionos" => with(simulated_clouds::ionos::start(Default::default()).await, Self::Ionos),
            "aws" => with(simulated_clouds::aws::start(Default::default()).await, Self::Aws),
            _ => panic!("no cloud is called {cloud}"),
        }
    }

    /// The reply, as an error unless its status is 2xx.
    pub async fn call(&self, call: &str, body: Value) -> Result<Value, String> {
        let (status, reply) = match (self, &Vec::from_iter(call.split(' '))[..]) {
            (Self::OpenStack(cloud), [method, service, path]) => {
                cloud.member.try_send(method.parse().unwrap(), service, path, body).await
            }
            (Self::Aiven(aiven), [method, path]) => aiven.call(method, path, body),
            (Self::Ionos(ionos), [method, path]) => ionos.call(method, path, body),
            (Self::Aws(aws), [operation]) => aws.call(operation, body),
            _ => panic!("{call:?} is no call to this cloud"),
        };
        if (200..300).contains(&status) { Ok(reply) } else { Err(format!("{call}: {status} {reply}")) }
    }

    pub async fn leftovers(&self) -> Vec<String> {
        match self {
            Self::OpenStack(cloud) => cloud.inventory().await,
            Self::Aiven(aiven) => aiven.leftovers(),
            Self::Ionos(ionos) => ionos.leftovers(),
            Self::Aws(aws) => aws.leftovers(),
        }
    }
}
