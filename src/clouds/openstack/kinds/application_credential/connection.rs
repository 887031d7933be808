//! The connection Secret, with a clouds.yaml that reaches the cloud as the object's own config does.

use super::super::prelude::*;

pub async fn entries(cloud: &OpenStack, credential: &Observed, secret: &str) -> Result<Entries> {
    let (own, session) = (&cloud.keystone.credentials, cloud.session().await?);
    let mut entry = without_nulls(json!({
        "auth_type": "v3applicationcredential",
        "auth": {"auth_url": own.auth_url.as_str(), "application_credential_id": credential.id, "application_credential_secret": secret},
        "region_name": Some(&session.endpoints.region).filter(|it| !it.is_empty()),
        "interface": own.interface,
        "verify": (!own.verify).then_some(false),
        "cacert": cloud.authority.as_ref().map(|_| "ca.crt"),
    }));
    for (service, url) in &own.endpoint_overrides {
        let own_project = |segment: &&str| !segment.is_empty() && *segment == session.project_id;
        let segments = url
            .as_str()
            .split('/')
            .map(|it| if own_project(&it) { credential.text("project_id") } else { it });
        entry.insert(
            format!("{}_endpoint_override", service.replace('-', "_")),
            Vec::from_iter(segments).join("/").into(),
        );
    }
    // JSON is YAML, and quotes whatever needs it.
    let file = format!("{:#}\n", json!({"clouds": {"openstack": entry}}));
    Ok(entries_of([
        ("id", Some(&*credential.id)),
        ("secret", Some(secret)),
        ("clouds.yaml", Some(&file)),
        ("ca.crt", cloud.authority.as_deref()),
    ]))
}
