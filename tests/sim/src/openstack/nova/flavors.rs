//! Flavors.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{links, no_such_marker, page, schema};
use crate::openstack::offers::Offer;
use crate::openstack::wire::{Outcome, Refusal, Reply, Request, new_id, text};

/// What the lab's one host has.
const HOST_VCPUS: u64 = 1000;

#[derive(PartialEq)]
pub struct Flavor {
    pub id: String,
    pub name: String,
    pub vcpus: u64,
    pub ram: u64,
    pub disk: u64,
    swap: u64,
    ephemeral: u64,
}

impl Flavor {
    pub fn fits_a_host(&self) -> bool {
        self.vcpus <= HOST_VCPUS
    }

    fn view(&self, offer: &Offer, request: &Request) -> Value {
        let mut view = json!({
            "id": self.id,
            "name": self.name,
            "vcpus": self.vcpus,
            "ram": self.ram,
            "disk": self.disk,
            "swap": if request.version >= 75 || self.swap > 0 { json!(self.swap) } else { json!("") },
            "OS-FLV-EXT-DATA:ephemeral": self.ephemeral,
            "os-flavor-access:is_public": !offer.is_private,
            "links": links(request, "flavors", &self.id),
        });
        if request.version >= 55 {
            view["description"] = offer.description.clone();
        }
        if request.version >= 61 {
            view["extra_specs"] = json!(offer.extra_specs);
        }
        if request.version < 102 {
            view["OS-FLV-DISABLED:disabled"] = false.into();
            view["rxtx_factor"] = 1.0.into();
        }
        view
    }
}

/// A server keeps its flavor after the flavor is deleted, hence the `Arc`.
pub struct Flavors(BTreeMap<String, (Arc<Flavor>, Offer)>);

impl Flavors {
    pub fn seeded() -> Self {
        let sizes = [
            ("small", 1, 512, 10),
            ("medium", 2, 1024, 10),
            ("large", 4, 2048, 40),
            ("unschedulable", 2000, 2048, 40),
        ];
        let flavors = sizes.into_iter().zip(1..).map(|((name, vcpus, ram, disk), number)| {
            let id = format!("f1a70000-0000-4000-8000-{number:012}");
            (
                id.clone(),
                (
                    Arc::new(Flavor { id, name: name.to_owned(), vcpus, ram, disk, swap: 0, ephemeral: 0 }),
                    Offer::default(),
                ),
            )
        });
        Self(flavors.collect())
    }

    /// Nova's status for an unknown flavor depends on whether the path or the body named it.
    pub fn find(&self, id: &str, status: u16) -> Outcome<Arc<Flavor>> {
        self.0
            .get(id)
            .map(|(flavor, _)| flavor.clone())
            .ok_or_else(|| Refusal::new(status, format!("Flavor {id} could not be found.")))
    }

    pub fn route(&mut self, request: &Request, path: &[&str], page_size: usize) -> Outcome {
        match (request.method.as_str(), path) {
            ("GET", [] | ["detail"]) => self.list(request, page_size),
            ("GET", [id]) => self.show(request, id),
            ("POST", []) => self.create(request),
            ("PUT", [id]) if request.version >= 55 => {
                request.require_admin("os-flavor-manage:update")?;
                self.offer(id)?.description = request.body["flavor"]["description"].clone();
                self.show(request, id)
            }
            ("DELETE", [id]) => {
                request.require_admin("os-flavor-manage:delete")?;
                self.find(id, 404)?;
                self.0.remove(*id);
                Ok(Reply::empty(202))
            }
            (_, [id, rest @ ..]) => self.offer(id)?.route(request, rest),
            _ => Err(Refusal::no_route()),
        }
    }

    fn offer(&mut self, id: &str) -> Outcome<&mut Offer> {
        self.find(id, 404)?;
        self.0.get_mut(id).map(|(_, offer)| offer).ok_or_else(Refusal::no_route)
    }

    fn show(&self, request: &Request, id: &str) -> Outcome {
        Ok(Reply::json(200, json!({"flavor": self.find(id, 404)?.view(&self.0[id].1, request)})))
    }

    /// Those with an owner mark. Tests make others by hand, and leave them.
    pub fn inventory(&self) -> impl Iterator<Item = String> {
        let marked = self.0.iter().filter(|(_, (_, offer))| text(&offer.description).contains("[settle:"));
        marked.map(|(id, _)| format!("flavor {id}"))
    }

    fn list(&self, request: &Request, page_size: usize) -> Outcome {
        schema::query(request, &["limit", "marker", "is_public"])?;
        let (marker, limit) = (request.param("marker").unwrap_or_default(), request.limit(page_size)?);
        if !marker.is_empty() && !self.0.contains_key(&marker) {
            return Err(no_such_marker(&marker));
        }
        let user = request.user()?;
        let visible = self.0.values().filter(|(flavor, offer)| flavor.id > marker && offer.is_visible(user));
        let views = visible.take(limit).map(|(flavor, offer)| flavor.view(offer, request));
        Ok(page(request, ("flavors", "flavors_links"), views.collect(), limit, "id"))
    }

    fn create(&mut self, request: &Request) -> Outcome {
        request.require_admin("os-flavor-manage:create")?;
        let given = &request.body["flavor"];
        schema::required("flavor", given, &["name", "vcpus", "ram", "disk"])?;
        let (id, name) =
            (given["id"].as_str().map_or_else(new_id, str::to_owned), text(&given["name"]).to_owned());
        if self.0.contains_key(&id) {
            return Err(Refusal::new(409, format!("Flavor with ID {id} already exists.")));
        }
        if self.0.values().any(|(flavor, _)| flavor.name.eq_ignore_ascii_case(&name)) {
            return Err(Refusal::new(409, format!("Flavor with name {name} already exists.")));
        }
        let size = |field| schema::integer(field, &given[field]);
        let [swap, ephemeral] =
            ["swap", "OS-FLV-EXT-DATA:ephemeral"].map(|it| given[it].as_u64().unwrap_or(0));
        let flavor = Flavor {
            id: id.clone(),
            name,
            vcpus: size("vcpus")?,
            ram: size("ram")?,
            disk: size("disk")?,
            swap,
            ephemeral,
        };
        self.0.insert(id.clone(), (Arc::new(flavor), Offer::new(given, "os-flavor-access:is_public")));
        self.show(request, &id)
    }
}
