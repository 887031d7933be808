//! What a project has in the other services. Barbican shows that to nobody outside the project.

use super::super::prelude::*;
use super::super::{AddressGroup, QoSPolicy, ServerGroup, SubnetPool};
use crate::clouds::openstack::cinder::{BACKUPS, SNAPSHOTS, VOLUMES};
use crate::clouds::openstack::designate::ZONES;
use crate::clouds::openstack::glance::IMAGES;
use crate::clouds::openstack::identity::PROJECTS;
use crate::clouds::openstack::lookup::Named;
use crate::clouds::openstack::neutron::{FLOATING_IPS, NETWORKS, PORTS, ROUTERS, SECURITY_GROUPS, SUBNETS};
use crate::clouds::openstack::nova::SERVERS;
use crate::clouds::openstack::octavia::LOAD_BALANCERS;

/// The attribute of a project that has the id of its default security group.
pub const DEFAULT_GROUP: &str = "default_security_group";

/// A collection, the filter that takes a project's id, and those that reach beyond the token's project.
type Source = (&'static Collection, Option<&'static str>, &'static [(&'static str, &'static str)]);

const ALL_TENANTS: &[(&str, &str)] = &[("all_tenants", "1")];
const BY_PROJECT: Option<&str> = Some("project_id");

/// Whatever else there is lives in one of these.
const SOURCES: &[Source] = &[
    (PROJECTS, Some("parent_id"), &[]),
    (SERVERS, BY_PROJECT, ALL_TENANTS),
    (ServerGroup::COLLECTION, None, &[("all_projects", "1")]),
    (VOLUMES, BY_PROJECT, ALL_TENANTS),
    (SNAPSHOTS, BY_PROJECT, ALL_TENANTS),
    (BACKUPS, BY_PROJECT, ALL_TENANTS),
    (IMAGES, Some("owner"), &[("visibility", "all")]),
    (IMAGES, Some("owner"), &[("visibility", "all"), ("os_hidden", "true")]),
    (LOAD_BALANCERS, BY_PROJECT, &[]),
    (ZONES, None, &[("all_projects", "true")]),
    (NETWORKS, BY_PROJECT, &[]),
    (SUBNETS, BY_PROJECT, &[]),
    (ROUTERS, BY_PROJECT, &[]),
    (PORTS, BY_PROJECT, &[]),
    (FLOATING_IPS, BY_PROJECT, &[]),
    (SECURITY_GROUPS, BY_PROJECT, &[]),
    (AddressGroup::COLLECTION, BY_PROJECT, &[]),
    (QoSPolicy::COLLECTION, BY_PROJECT, &[]),
    (SubnetPool::COLLECTION, BY_PROJECT, &[]),
];

pub async fn of(cloud: &OpenStack, project: &Observed) -> Result<Vec<Blocker>> {
    let (mut all, mut closed) = (Vec::new(), Vec::new());
    // Neutron's listings leave out in silence what the token may not see. This it refuses.
    if cloud.offers(&NEUTRON).await? {
        match cloud.get::<Value>(NEUTRON.get(&["quotas", &project.id]).in_any_scope(), "quota").await {
            Err(problem) if problem.reason == Reason::Forbidden => closed.push(NEUTRON.name),
            outcome => _ = outcome?,
        }
    }
    for source @ (collection, ..) in SOURCES {
        if closed.contains(&collection.service.name) || !collection.is_offered(cloud).await? {
            continue;
        }
        let found = match listed(cloud, source, &project.id).await {
            Err(problem) if problem.reason == Reason::Forbidden => {
                closed.push(collection.service.name);
                continue;
            }
            outcome => outcome?,
        };
        all.extend(found.iter().filter(|it| it.id != project.text(DEFAULT_GROUP)).map(|it| {
            collection
                .blocker(&it.id, format!("the {} {}", collection.noun, cloud.id_and_name(&it.id, it.name())))
        }));
    }
    let unseen =
        Blocker { holds: Holds::UnlessDisposable, ..format!("anything in {}", closed.join(" or ")).into() };
    all.extend((!closed.is_empty()).then_some(unseen));
    Ok(all)
}

pub async fn default_group(cloud: &OpenStack, project: &str) -> Option<String> {
    let mut groups =
        listed(cloud, &(SECURITY_GROUPS, BY_PROJECT, &[("name", "default")]), project).await.ok()?;
    groups.pop().map(|it| it.id)
}

async fn listed(
    cloud: &OpenStack,
    (collection, filter, others): &Source,
    project: &str,
) -> Result<Vec<Named>> {
    let (session, is_groups) = (cloud.session().await?, collection.kind == SECURITY_GROUPS.kind);
    // Listing security groups makes a default one for the first project that is named.
    let own = Some(("project_id", &*session.project_id)).filter(|(_, id)| is_groups && !id.is_empty());
    let filters = own.into_iter().chain(filter.map(|name| (name, project))).chain(others.iter().copied());
    let request = filters.fold(collection.call(Method::GET, &[]), |it, (name, value)| it.query(name, value));
    let mut found = cloud
        .list(request.in_any_scope(), &collection.many(), |it| serde_json::from_value(it).map(Some))
        .await?;
    found.retain(|it: &Named| (filter.is_some() && !is_groups) || it.project_id.as_deref() == Some(project));
    Ok(found)
}
