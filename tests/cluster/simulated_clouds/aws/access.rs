//! Credentials, roles and the rate limit.

use super::*;

const CONFIG: Named = ("ProviderConfig", "default");

#[tokio::test]
async fn bad_keys_are_named_and_another_account_or_region_proves_no_absence() {
    let (scene, aws) = start(Settings::default()).await;
    scene.apply(DESKTOP, desktop(json!({}))).await;
    scene.ready(DESKTOP).await;
    scene.set_credentials(&credentials_file("UNKNOWNACCESSKEY0000")).await;
    scene.held(DESKTOP, "CredentialsRejected", &["check the keys in Secret"]).await;
    scene.set_credentials("[a]\nx = 1\n[b]\nx = 2\n").await;
    scene.held(CONFIG, "InvalidCredentials", &["spec.profile", "[a, b]"]).await;
    scene.set_credentials(&credentials_file(OTHER_ACCESS_KEY)).await;
    scene.delete(&[DESKTOP]).await;
    scene.held(DESKTOP, "AccountChanged", &[ACCOUNT, OTHER_ACCOUNT]).await;
    scene.edit_spec(CONFIG, json!({"region": "us-east-1"})).await;
    scene.set_credentials(&credentials_file(ACCESS_KEY)).await;
    scene.held(DESKTOP, "AccountChanged", &["us-east-1"]).await;
    scene.edit_spec(CONFIG, json!({"region": REGION})).await;
    scene.gone(&[DESKTOP]).await;
    assert_eq!(aws.leftovers(), [""; 0]);
}

#[tokio::test]
async fn a_cluster_config_uses_the_pods_identity_and_assumes_a_role() {
    let (scene, aws) = start(Settings::default()).await;
    let folder = tempfile::tempdir().unwrap();
    let token = folder.path().join("token");
    std::fs::write(&token, "a service account's token").unwrap();
    // What EKS gives a Pod whose service account has a role, with STS on loopback.
    let pod = [
        ("AWS_WEB_IDENTITY_TOKEN_FILE", token.display().to_string()),
        ("AWS_ROLE_ARN", ROLE_ARN.to_owned()),
        ("AWS_REGION", REGION.to_owned()),
        ("AWS_ENDPOINT_URL", aws.url()),
    ];
    scene.operator().settings.extend(pod);
    scene.operator().restart();

    let shared = ("ClusterProviderConfig", &*scene.cluster.namespace);
    let spec = json!({
        "credentials": {"source": "InjectedIdentity"},
        "endpoint": scene.proxy.auth_url(),
        "assumeRoleArn": ROLE_ARN,
        "externalId": "wrong",
        // Every test's operator watches this kind.
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": shared.1}},
    });
    scene.cluster.apply(&scene.manifest(shared, spec)).await;
    let group = json!({"providerConfigRef": {"kind": shared.0, "name": shared.1}, "forProvider": {}});
    scene.cluster.apply(&scene.manifest(GROUP, group)).await;
    scene.held(GROUP, "Forbidden", &["cannot assume", ROLE_ARN]).await;
    scene.edit_spec(shared, json!({"externalId": EXTERNAL_ID})).await;
    scene.ready(GROUP).await;
    scene.remove(&[shared, GROUP]).await;
    let operations = Vec::from_iter(
        aws.journal().all().into_iter().filter(|it| it.error.is_none()).map(|it| it.operation),
    );
    crate::stage::assert_in_order(&operations, &["AssumeRoleWithWebIdentity", "AssumeRole", "CreateIpGroup"]);
}

#[tokio::test]
async fn an_endpoint_without_sts_works() {
    let (scene, _aws) = start(Settings { serves_sts: false, ..Settings::default() }).await;
    scene.apply_samples(&[GROUP]).await;
    scene.ready(GROUP).await;
    scene.remove(&[GROUP]).await;
}

#[tokio::test]
async fn two_configs_of_one_account_share_its_two_calls_a_second() {
    let (scene, aws) = start(Settings::default()).await;
    let second = json!({"credentials": {"secretRef": {"name": "cloud", "key": "credentials"}}, "endpoint": scene.proxy.auth_url(), "region": REGION});
    scene.cluster.apply(&scene.manifest((CONFIG.0, "second"), second)).await;
    let users = Vec::from_iter((0..8).map(|number| format!("user{number:02}")));
    let desktops = Vec::from_iter(users.iter().map(|user| (DESKTOP.0, user.as_str())));
    for (object, config) in desktops.iter().zip(["default", "second"].iter().cycle()) {
        let spec = json!({"providerConfigRef": {"name": config}, "forProvider": desktop(json!({"userName": object.1}))});
        scene.cluster.apply(&scene.manifest(*object, spec)).await;
    }
    scene.all_ready(&desktops).await;
    assert_eq!(aws.journal().accepted_writes(), ["CreateWorkspaces"; 8]);
    // A slow machine can only spread the calls, so this bounds the rate without timing anything.
    let calls = Vec::from_iter(
        aws.journal().all().into_iter().filter(|it| it.operation != "GetCallerIdentity").map(|it| it.at),
    );
    let since_the_first = calls[calls.len() - 1].duration_since(scene.proxy.calls()[0].at);
    assert!(
        (calls.len() - 1) as f64 <= 2.0 * since_the_first.as_secs_f64(),
        "{} in {since_the_first:?}",
        calls.len()
    );
}
