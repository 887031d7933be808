//! One suite for every kind of every cloud. A kind joins it with a file in `tests/fixtures/kinds/` and its name below.

mod fixture;
mod life;
mod world;

use std::collections::BTreeSet;

use serde_json::Value;

use fixture::Fixture;

macro_rules! suite {
    ($($group:ident { $($cloud:ident: $($kind:ident)*;)* })*) => {
        $(mod $group {$(
            mod $cloud {$(
                #[tokio::test]
                async fn $kind() {
                    crate::kinds::life::live_through(stringify!($cloud), stringify!($kind)).await;
                }
            )*}
        )*})*

        const TESTED: &[(&str, &str)] = &[$($($((stringify!($cloud), stringify!($kind)),)*)*)*];
    };
}

suite! {
    real {
        openstack: instance keypair servergroup volume volumeattach network subnet router routerinterface port
            securitygroup securitygrouprule floatingip;
    }
    simulated_clouds {
        aiven: flinkservice serviceintegration flinkapplication flinkapplicationdeployment;
        ionos: datacenter lan kubernetescluster nodepool postgrescluster postgresuser postgresdatabase;
        aws: workspace workspacedirectory workspaceipgroup;
    }
}

#[test]
fn every_kind_is_in_the_suite_with_every_field() {
    let mut kinds = 0;
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/crds")).unwrap() {
        let crd: Value =
            serde_saphyr::from_str(&std::fs::read_to_string(file.unwrap().path()).unwrap()).unwrap();
        let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        let Some(fields) = spec["properties"]["forProvider"]["properties"].as_object() else { continue };
        let cloud = crd["spec"]["group"].as_str().unwrap().trim_end_matches(".settle.dev");
        let kind = crd["spec"]["names"]["singular"].as_str().unwrap();
        assert!(TESTED.contains(&(cloud, kind)), "{kind} is not in the suite");

        // A field and its twin count as one.
        let base = |field: &String| field.trim_end_matches("Refs").trim_end_matches("Ref").to_owned();
        let fixture = Fixture::read(cloud, kind);
        let specs = [&fixture.minimal.spec, &fixture.full.spec, &fixture.update.spec];
        let set = BTreeSet::from_iter(
            specs.into_iter().flat_map(|spec| spec.as_object().unwrap().keys()).map(base),
        );
        let unset = BTreeSet::from_iter(fields.keys().map(base).filter(|field| !set.contains(field)));
        assert_eq!(
            unset,
            fixture.omits.into_keys().collect(),
            "{kind}'s fixture has to set each field, or say why it omits it"
        );
        kinds += 1;
    }
    assert_eq!(kinds, TESTED.len());
}
