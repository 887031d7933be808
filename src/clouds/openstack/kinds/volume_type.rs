//! VolumeType: a sort of volume, such as a backend or one that several servers can share.

use super::prelude::*;
use crate::clouds::openstack::cinder::VOLUMES;
use crate::clouds::openstack::identity::unless_forbidden;
use crate::clouds::openstack::lookup::Named;
use crate::clouds::openstack::offers;

pub struct VolumeType;

/// The volume type as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = offers::public_has_no_projects())]
pub struct VolumeTypeSpec {
    /// The type's name, which the cloud has only once. Defaults to the object's.
    #[schemars(length(max = 255))]
    name: Option<String>,
    /// Free text. settle adds its owner mark to it.
    #[schemars(length(max = 200))]
    #[x_kube(validation = rules::no_mark_in_text())]
    description: Option<String>,
    /// False offers it only to the projects in projectIds.
    is_public: Option<bool>,
    /// Exactly the projects that may use it, together with projectIdsRefs. With either, it is not public. [] means none.
    #[schemars(length(max = 1024), inner(length(max = 64)))]
    project_ids: Option<Vec<String>>,
    /// Projects, beside or in place of projectIds.
    #[schemars(length(max = 1024))]
    project_ids_refs: Option<Vec<ObjectRef>>,
    /// Extra specs to set, such as volume_backend_name. Those that others have set are left alone.
    #[schemars(extend("maxProperties" = 256, "additionalProperties" = {"type": "string", "maxLength": 255}))]
    #[x_kube(validation = offers::extra_spec_keys())]
    extra_specs: Option<Entries>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VolumeTypeObservation {
    name: Option<String>,
    is_public: Option<bool>,
}

const ACCESS: Membership = Membership {
    path: "os-volume-type-access",
    listed_in: ("volume_type_access", "project_id"),
    applies_to: offers::is_private,
    set: |volume_type, project, adds| {
        let action = if adds { "addProjectAccess" } else { "removeProjectAccess" };
        volume_type.call(Method::POST, &["action"]).body(json!({action: {"project": project}}))
    },
};

impl RestKind for VolumeType {
    const COLLECTION: &Collection = &Collection {
        unshape: |members, observed| {
            if observed.is_none() {
                offers::rename(members, "is_public", "os-volume-type-access:is_public");
            }
        },
        ..offers::collection(&CINDER, ("VolumeType", "volume type"), ("types", "volume_type"))
    };
    const KIND: Info = Self::COLLECTION.info("A volume type in OpenStack Cinder.", None);
    const FIELDS: &[Field] = &[
        TRIMMED_NAME,
        DESCRIPTION,
        offers::is_public(IN_PLACE),
        Field::new("extraSpecs", Mending::ExtraSpecs("extra_specs")),
        offers::projects(&ACCESS),
    ];

    type Spec = VolumeTypeSpec;
    type Details = VolumeTypeObservation;
    type Action = NoAction;

    fn observe(volume_type: &Observed) -> VolumeTypeObservation {
        VolumeTypeObservation { name: volume_type.get("name"), is_public: volume_type.get("is_public") }
    }

    /// Cinder refuses too, but does not say for which.
    async fn blockers(cloud: &OpenStack, volume_type: &Observed) -> Result<Vec<Blocker>> {
        let request = VOLUMES
            .call(Method::GET, &["detail"])
            .query("all_tenants", "1")
            .query("volume_type_id", &volume_type.id);
        let has_it = |it: Value| {
            let is_its = [&*volume_type.id, volume_type.text("name")].contains(&text(&it["volume_type"]));
            if is_its { Named::read_leniently(it) } else { Ok(None) }
        };
        let volumes = unless_forbidden(cloud.list(request.in_any_scope(), "volumes", has_it).await)?;
        let blocker = |it: &Named| {
            VOLUMES.blocker(&it.id, format!("the volume {}", cloud.id_and_name(&it.id, it.name())))
        };
        Ok(volumes.iter().map(blocker).collect())
    }
}
