//! AddressGroup: a list of addresses, which a security group rule can name as its other end.

use super::prelude::*;
use crate::clouds::openstack::neutron::{RULES, blockers};

pub struct AddressGroup;

/// The address group as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct AddressGroupSpec {
    /// The group's name. Defaults to the object's.
    #[schemars(length(max = 255))]
    name: Option<String>,
    /// Free text. settle adds its owner mark to it.
    #[schemars(length(max = 200))]
    #[x_kube(validation = rules::no_mark_in_text())]
    description: Option<String>,
    /// Exactly its addresses and CIDR blocks. New ones are added before old ones are removed. [] means none.
    #[schemars(length(max = 1024), inner(length(max = 49)))]
    #[x_kube(validation = rules::networks())]
    addresses: Option<Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AddressGroupObservation {
    name: Option<String>,
    address_count: u32,
}

impl RestKind for AddressGroup {
    const COLLECTION: &Collection = &Collection {
        extension: Some("address-group"),
        ..Collection::new(&NEUTRON, ("AddressGroup", "address group"), ("address-groups", "address_group"))
    };
    const KIND: Info = Self::COLLECTION.info("An address group in OpenStack Neutron.", None);
    const FIELDS: &[Field] = &[
        NAME,
        DESCRIPTION,
        Field::new("addresses", Mending::By(add_then_remove)).spelled(canonical_cidr).addresses(),
    ];

    type Spec = AddressGroupSpec;
    type Details = AddressGroupObservation;
    type Action = AddressAction;

    fn observe(group: &Observed) -> AddressGroupObservation {
        AddressGroupObservation {
            name: group.get("name"),
            address_count: group.items("addresses").len() as u32,
        }
    }

    async fn blockers(cloud: &OpenStack, group: &Observed) -> Result<Vec<Blocker>> {
        let rules = RULES.having(cloud, &[("remote_address_group_id", &group.id)]).await?;
        Ok(rules.iter().map(|rule| blockers::rule(cloud, rule)).collect())
    }
}

/// Neutron changes the addresses by no other calls. It refuses to add one that is there, or remove one that is not.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum AddressAction {
    Add { addresses: Vec<String> },
    Remove { addresses: Vec<String> },
}

/// In this order, traffic that both the old list and the new allow is never cut off.
fn add_then_remove(wanted: &Value, group: &Observed) -> Fix {
    let (wanted, present) = (Vec::from_iter(items(wanted).map(|it| text(it).to_owned())), addresses(group));
    let less = |all: &[String], these: &[String]| {
        Vec::from_iter(all.iter().filter(|it| !these.contains(it)).cloned())
    };
    let (verb, action) = match less(&wanted, &present) {
        addresses if !addresses.is_empty() => ("AddAddresses", AddressAction::Add { addresses }),
        _ => ("RemoveAddresses", AddressAction::Remove { addresses: less(&present, &wanted) }),
    };
    Step::new(verb, Impact::InPlace, group.collection.change, action).into()
}

impl Action for AddressAction {
    fn request(&self, group: &Observed, _: Option<&Desired>) -> Option<Request> {
        let (path, addresses) = match self {
            Self::Add { addresses } => ("add_addresses", addresses),
            Self::Remove { addresses } => ("remove_addresses", addresses),
        };
        Some(group.call(Method::PUT, &[path]).body(json!({"addresses": addresses})))
    }

    fn grade(&self, group: &Observed) -> Grade {
        let present = addresses(group);
        let is_shown = match self {
            Self::Add { addresses } => addresses.iter().all(|it| present.contains(it)),
            Self::Remove { addresses } => !addresses.iter().any(|it| present.contains(it)),
        };
        grade_by(is_shown, &group.health())
    }
}

fn addresses(group: &Observed) -> Vec<String> {
    group.sorted("addresses").iter().map(|it| canonical_cidr(it)).collect()
}
