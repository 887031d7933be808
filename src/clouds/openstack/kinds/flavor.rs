//! Flavor: a size of server. A server keeps its size whatever becomes of the flavor.

use super::prelude::*;
use crate::clouds::openstack::offers;

/// From here on a flavor has a description, and shows its extra specs.
const SHOWS_ALL: u16 = 61;
const IS_PUBLIC: &str = "os-flavor-access:is_public";

pub struct Flavor;

/// The flavor as it should be. Only description, extraSpecs and its projects change in place, and any other edit replaces it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = offers::public_has_no_projects())]
pub struct FlavorSpec {
    /// The flavor's name, which the cloud has only once. Defaults to the object's.
    #[schemars(length(max = 255))]
    name: Option<String>,
    /// Free text. settle adds its owner mark to it.
    #[schemars(length(max = 200))]
    #[x_kube(validation = rules::no_mark_in_text())]
    description: Option<String>,
    /// The id to give it. By default Nova chooses one.
    #[schemars(pattern("^[-_.a-zA-Z0-9]{0,255}$"))]
    flavor_id: Option<String>,
    /// Virtual CPUs.
    #[schemars(range(min = 1))]
    vcpus: u32,
    /// Memory, in MiB.
    #[schemars(range(min = 1))]
    ram: u32,
    /// The root disk, in GiB. With 0, a server has to boot from a volume.
    disk: u32,
    /// A second disk, in GiB.
    ephemeral: Option<u32>,
    /// A swap disk, in MiB.
    swap: Option<u32>,
    /// False offers it only to the projects in projectIds.
    is_public: Option<bool>,
    /// Exactly the projects that may use it, together with projectIdsRefs. With either, it is not public. [] means none.
    #[schemars(length(max = 1024), inner(length(max = 64)))]
    project_ids: Option<Vec<String>>,
    /// Projects, beside or in place of projectIds.
    #[schemars(length(max = 1024))]
    project_ids_refs: Option<Vec<ObjectRef>>,
    /// Extra specs to set, such as hw:cpu_policy. Those that others have set are left alone.
    #[schemars(extend("maxProperties" = 256, "additionalProperties" = {"type": "string", "maxLength": 255}))]
    #[x_kube(validation = offers::extra_spec_keys())]
    extra_specs: Option<Entries>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FlavorObservation {
    name: Option<String>,
    vcpus: Option<u32>,
    ram: Option<u32>,
    disk: Option<u32>,
}

const ACCESS: Membership = Membership {
    path: "os-flavor-access",
    listed_in: ("flavor_access", "tenant_id"),
    applies_to: offers::is_private,
    set: |flavor, project, adds| {
        let action = if adds { "addTenantAccess" } else { "removeTenantAccess" };
        flavor.call(Method::POST, &["action"]).body(json!({action: {"tenant": project}}))
    },
};

impl RestKind for Flavor {
    const COLLECTION: &Collection = &Collection {
        listing: &["detail"],
        microversion: Some(SHOWS_ALL),
        is_id: Some(|id| !["", ".", "..", "detail"].contains(&id)),
        reshape: |flavor| {
            offers::rename(flavor, IS_PUBLIC, "is_public");
            // No swap disk reads as "".
            flavor.entry("swap").and_modify(|it| *it = it.as_u64().unwrap_or(0).into());
        },
        unshape: |flavor, _| offers::rename(flavor, "is_public", IS_PUBLIC),
        ..offers::collection(&NOVA, ("Flavor", "flavor"), ("flavors", "flavor"))
    };
    const KIND: Info = Info {
        columns: &[("VCPUS", "vcpus"), ("RAM", "ram"), ("DISK", "disk")],
        ..Self::COLLECTION.info("A flavor in OpenStack Nova.", None)
    };
    /// A project gets it only once it has its extra specs.
    const FIELDS: &[Field] = &[
        TRIMMED_NAME.mended(Replace),
        DESCRIPTION,
        Field::new("flavorId", Replace).called("id").not_imported(),
        Field::new("vcpus", Replace),
        Field::new("ram", Replace),
        Field::new("disk", Replace),
        Field::new("ephemeral", Replace).called("OS-FLV-EXT-DATA:ephemeral").usually("0"),
        Field::new("swap", Replace).usually("0"),
        offers::is_public(Replace),
        Field::new("extraSpecs", Mending::ExtraSpecs("os-extra_specs")).after_create(),
        offers::projects(&ACCESS),
    ];

    type Spec = FlavorSpec;
    type Details = FlavorObservation;
    type Action = NoAction;

    async fn adjust(
        desired: &mut Desired,
        spec: &FlavorSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        if observed.is_some_and(|it| desired.needs_a_replacement(it)) {
            let wait = Problem::new(Reason::Replacing, "that is for the new flavor");
            desired.fix("projectIds", Fix::Await(wait));
        }
        if let Some(id) =
            spec.flavor_id.as_ref().filter(|it| observed.is_none() && links.resolver.own_id() != Some(it))
            && let Some(holder) = Self::COLLECTION.read(links.cloud, id).await?
            && holder.mark.as_ref() != Some(&desired.mark)
        {
            let message = format!("{} has that flavorId; choose another", holder.in_words(links.cloud));
            return Err(Problem::new(Reason::NameTaken, message));
        }
        links.cloud.require_microversion("a Flavor", SHOWS_ALL).await
    }

    fn observe(flavor: &Observed) -> FlavorObservation {
        FlavorObservation {
            name: flavor.get("name"),
            vcpus: flavor.get("vcpus"),
            ram: flavor.get("ram"),
            disk: flavor.get("disk"),
        }
    }
}
