//! Trunk: it carries other networks over one port, each under a VLAN id.

use super::prelude::*;
use crate::clouds::openstack::neutron::{Labels, PORTS, TAGS, TRUNKS};

pub struct Trunk;

/// The trunk as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = rules::id_or_ref("portId"))]
pub struct TrunkSpec {
    /// The trunk's name. Defaults to the object's.
    #[schemars(length(max = 255))]
    name: Option<String>,
    #[serde(flatten)]
    labels: Labels,
    /// The port that a server gets. Many clouds need the trunk before the server. Changing it replaces the trunk.
    #[schemars(length(max = 36))]
    port_id: Option<String>,
    /// A Port of this namespace, in place of portId.
    #[x_kube(validation = rules::same_namespace())]
    port_id_ref: Option<ObjectRef>,
    /// Exactly the ports that it carries. An edit touches only those that differ. [] means none.
    #[schemars(length(max = 1024))]
    sub_port: Option<Vec<SubPort>>,
    /// False locks it against changes. Its traffic goes on.
    admin_state_up: Option<bool>,
}

#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = rules::id_or_ref("portId"))]
pub struct SubPort {
    /// The port.
    #[schemars(length(max = 36))]
    port_id: Option<String>,
    /// A Port of this namespace, in place of portId.
    #[x_kube(validation = rules::same_namespace())]
    port_id_ref: Option<ObjectRef>,
    /// The VLAN id under which the server sees it.
    #[schemars(range(min = 1, max = 4094))]
    segmentation_id: u32,
    /// Defaults to vlan.
    #[schemars(length(max = 32))]
    segmentation_type: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrunkObservation {
    name: Option<String>,
    port_id: Option<String>,
    sub_port_count: u32,
}

const SUB_PORT: &[Field] = &[
    Field::part("portId").link(PORTS, By::Id),
    Field::part("segmentationId"),
    Field::part("segmentationType").or(|_| Some("vlan".into())).usually("vlan"),
];

impl RestKind for Trunk {
    const COLLECTION: &Collection = TRUNKS;
    const KIND: Info = Info {
        columns: &[("SUBPORTS", "subPortCount")],
        ..TRUNKS.info("A trunk in OpenStack Neutron.", None)
    };
    const FIELDS: &[Field] = &[
        DESCRIPTION,
        NAME,
        Field::new("portId", Replace).lives_in(PORTS, By::Id),
        Field::new("subPort", Mending::By(next_step)).called("sub_ports").items(SUB_PORT),
        Field::new("adminStateUp", IN_PLACE).usually("true"),
        TAGS,
    ];

    type Spec = TrunkSpec;
    type Details = TrunkObservation;
    type Action = SubPortAction;

    async fn adjust(
        desired: &mut Desired,
        spec: &TrunkSpec,
        observed: Option<&Observed>,
        _: &mut Links<'_, '_>,
    ) -> Result<()> {
        for member in ["port_id", "segmentation_id"] {
            let mut known = std::collections::HashSet::new();
            if let Some(twice) =
                items(desired.value("subPort")).map(|it| &it[member]).find(|it| !known.insert(*it))
            {
                return Err(invalid_spec(format!(
                    "subPort has {twice} twice; give each entry a port and an id of its own"
                )));
            }
        }
        let Some(trunk) = observed.filter(|it| desired.differs("subPort", it)) else { return Ok(()) };
        if is_locked(trunk) {
            let held = "the trunk is locked; set adminStateUp, and settle unlocks it for the change";
            desired.fix(
                "subPort",
                spec.admin_state_up.map_or(Fix::Impossible(held.to_owned()), |_| unlock().into()),
            );
        } else {
            desired.fix(
                "adminStateUp",
                Fix::Await(Problem::new(Reason::Updating, "it is locked once it has its ports")),
            );
        }
        Ok(())
    }

    fn observe(trunk: &Observed) -> TrunkObservation {
        TrunkObservation {
            name: trunk.get("name"),
            port_id: trunk.get("port_id"),
            sub_port_count: trunk.items("sub_ports").len() as u32,
        }
    }

    async fn check_new(cloud: &OpenStack, new: &Value, _: &Observed) -> Result<()> {
        let port = PORTS.read(cloud, text(&new["port_id"])).await?;
        match port.filter(|it| it.attributes["trunk_details"].is_object()) {
            Some(port) => {
                not_possible(format!("{} has a trunk already; choose another", port.in_words(cloud)))
            }
            None => Ok(()),
        }
    }

    fn unlocking(spec: &TrunkSpec, trunk: &Observed) -> Option<Step> {
        (spec.admin_state_up.is_some() && is_locked(trunk)).then(|| Step { insists: true, ..unlock() })
    }
}

fn is_locked(trunk: &Observed) -> bool {
    trunk.attributes["admin_state_up"] == false
}

fn unlock() -> Step {
    Step::new("Unlock", Impact::InPlace, TRUNKS.change, SubPortAction::Unlock)
}

/// New ports come first. One that is to have another id, or whose id another is to have, has to go before that.
fn next_step(wanted: &Value, trunk: &Observed) -> Fix {
    let (wanted, present) = (items(wanted).as_slice(), trunk.items("sub_ports"));
    let is_same = |a: &Value, b: &Value| {
        ["port_id", "segmentation_id", "segmentation_type"].iter().all(|it| a[it] == b[it])
    };
    let clashes = |new: &Value| {
        present
            .iter()
            .any(|it| it["port_id"] == new["port_id"] || it["segmentation_id"] == new["segmentation_id"])
    };
    let sub_ports = Vec::from_iter(wanted.iter().filter(|it| !clashes(it)).cloned());
    if !sub_ports.is_empty() {
        return Step::new("AddSubPorts", Impact::InPlace, TRUNKS.change, SubPortAction::Add { sub_ports })
            .into();
    }
    let spare = present.iter().filter(|old| !wanted.iter().any(|it| is_same(it, old)));
    let mut ports = Vec::from_iter(spare.map(|it| text(&it["port_id"]).to_owned()));
    ports.sort();
    Step::new("RemoveSubPorts", Impact::Disruptive, TRUNKS.change, SubPortAction::Remove { ports }).into()
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
pub enum SubPortAction {
    Add { sub_ports: Vec<Value> },
    Remove { ports: Vec<String> },
    Unlock,
}

impl Action for SubPortAction {
    fn request(&self, trunk: &Observed, _: Option<&Desired>) -> Option<Request> {
        let (path, sub_ports) = match self {
            Self::Add { sub_ports } => ("add_subports", json!(sub_ports)),
            Self::Remove { ports } => {
                ("remove_subports", ports.iter().map(|id| json!({"port_id": id})).collect())
            }
            Self::Unlock => return Some(trunk.update(without_nulls(json!({"admin_state_up": true})))),
        };
        Some(trunk.call(Method::PUT, &[path]).body(json!({"sub_ports": sub_ports})))
    }

    fn grade(&self, trunk: &Observed) -> Grade {
        let has = |port: &str| trunk.items("sub_ports").iter().any(|it| it["port_id"] == port);
        let is_shown = match self {
            Self::Add { sub_ports } => sub_ports.iter().all(|it| has(text(&it["port_id"]))),
            Self::Remove { ports } => !ports.iter().any(|it| has(it)),
            Self::Unlock => !is_locked(trunk),
        };
        grade_by(is_shown, &trunk.health())
    }
}
