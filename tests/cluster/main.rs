//! The real binary against a real kube-apiserver, and against real OpenStack and the simulated clouds,
//! through a fault proxy. `make test` starts the servers. What a test claims of the cloud, it asks the cloud.

/// Makes two tests of each: `name::real` and `name::simulated`. Both end by deleting what is left.
/// `make test` has time for the usual one.
macro_rules! on_both_clouds {
    (usually real: $($name:ident),* $(,)?) => {
        on_both_clouds!(@ true, false, $($name),*);
    };
    (usually simulated: $($name:ident),* $(,)?) => {
        on_both_clouds!(@ false, true, $($name),*);
    };
    (@ $real:tt, $simulated:tt, $($name:ident),*) => {$(
        mod $name {
            use crate::stage::{Cloud, Stage};

            #[tokio::test]
            #[cfg_attr($simulated, ignore = "left to `make test-all`")]
            async fn real() {
                let mut stage = Stage::on(Cloud::real().await).await;
                super::$name(&mut stage).await;
                stage.clear().await;
            }

            #[tokio::test]
            #[cfg_attr($real, ignore = "left to `make test-all`")]
            async fn simulated() {
                let mut stage = Stage::on(Cloud::simulated(Default::default()).await).await;
                super::$name(&mut stage).await;
                stage.clear().await;
            }
        }
    )*};
}

mod admission;
mod api_server;
mod argocd;
mod bad_input;
mod budgets;
mod commands;
mod convert;
mod credentials;
mod deletion;
mod estate;
mod explore;
mod faults;
mod fields;
mod fleet;
mod install;
mod interfaces;
mod kinds;
mod monitoring;
mod odd_clouds;
mod ownership;
mod platform;
mod pods;
mod policies;
mod replacement;
mod resize;
mod safety;
mod simulated_clouds;
mod stage;
mod stored;
mod tenants;
