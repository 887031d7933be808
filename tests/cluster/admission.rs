//! What the API server refuses by itself, with no operator running.

use serde_json::{Value, json};

use crate::stage::*;

async fn try_create(cluster: &Cluster, spec: Value) -> Result<String, String> {
    let manifest = object("Instance", "web", merged(json!({"forProvider": {"flavorName": "small"}}), spec));
    cluster.try_kubectl(&["create", "--dry-run=server", "-o", "json", "-f", "-"], &manifest.to_string()).await
}

#[tokio::test]
async fn bad_specs_are_refused_with_the_remedy() {
    let cluster = Cluster::in_new_namespace(&unique_name(), "openstack").await;
    let field = |for_provider: Value| json!({"forProvider": for_provider});
    for (spec, expected) in [
        (field(json!({"flavorId": "1"})), "flavorId and flavorName are both set"),
        (field(json!({"flavorName": null})), "set either flavorId or flavorName"),
        (field(json!({"flavorName": "", "flavorId": ""})), "set either flavorId or flavorName"),
        (field(json!({"imageId": "1", "imageName": "a"})), "imageId and imageName are both set"),
        (field(json!({"userData": "a", "userDataSecretRef": {"name": "a", "key": "b"}})), "keep only one"),
        (
            field(json!({"network": [{"name": "a", "port": "b"}]})),
            "exactly one of name, uuid, uuidRef, port, portRef",
        ),
        (field(json!({"blockDevice": [{"sourceType": "volume"}]})), "uuid must name the volume"),
        (field(json!({"metadata": {"a/b": "c"}})), "Nova allows only"),
        (field(json!({"metadata": {"settle-owner": "me"}})), "settle's own"),
        (field(json!({"tags": ["a,b"]})), "spec.forProvider.tags[0]"),
        (field(json!({"powerState": "off"})), "shutoff"),
        (field(json!({"resize": {"soak": "10"}})), "such as 30s"),
        (json!({"managementPolicies": ["Create"]}), "add Observe"),
        (json!({"ignoreDrift": ["metdata.role"]}), "spec.ignoreDrift[0]"),
    ] {
        assert_mentions(&try_create(&cluster, spec).await.unwrap_err(), &[expected]);
    }
}

#[tokio::test]
async fn blanks_and_nulls_mean_unset_and_a_new_object_is_not_ready() {
    let cluster = Cluster::in_new_namespace(&unique_name(), "openstack").await;
    let blanks = json!({"flavorId": "", "powerState": "", "resize": {"confirm": "", "soak": ""}, "network": [{"name": "a", "port": "", "uuid": null}]});
    let created: Value =
        serde_json::from_str(&try_create(&cluster, json!({"forProvider": blanks})).await.unwrap()).unwrap();
    assert_eq!(created["status"], json!({"observedGeneration": -1}));
    assert_eq!(created["spec"]["providerConfigRef"], json!({"kind": "ProviderConfig", "name": "default"}));
}
