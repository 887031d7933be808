//! Volume types. Only the seed's can be given to a volume.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::cinder::VOLUME_TYPES;
use super::offers::Offer;
use super::wire::{Outcome, Refusal, Reply, Request, new_id, text};

/// By id, each with its name.
pub struct VolumeTypes(BTreeMap<String, (String, Offer)>);

fn view((id, (name, offer)): (&String, &(String, Offer))) -> Value {
    json!({"id": id, "name": name, "description": offer.description, "is_public": !offer.is_private, "extra_specs": offer.extra_specs})
}

impl VolumeTypes {
    pub fn seeded() -> Self {
        Self(VOLUME_TYPES.map(|name| (name.to_lowercase(), (name.to_owned(), Offer::default()))).into())
    }

    pub fn inventory(&self) -> impl Iterator<Item = String> {
        self.0.keys().map(|id| format!("volume_type {id}"))
    }

    pub fn route(&mut self, request: &Request, path: &[&str]) -> Outcome {
        let (user, given) = (request.user()?, &request.body["volume_type"]);
        if request.method != "GET" {
            request.require_admin("types_manage")?;
        }
        let id = path.first().map_or_else(new_id, |it| (*it).to_owned());
        if self
            .0
            .iter()
            .any(|(other, (name, _))| *other != id && name.eq_ignore_ascii_case(text(&given["name"])))
        {
            return Err(Refusal::new(409, format!("Volume Type {} already exists.", text(&given["name"]))));
        }
        if path.is_empty() && request.method == "GET" {
            let all = Value::from_iter(self.0.iter().filter(|(_, (_, it))| it.is_visible(user)).map(view));
            return Ok(Reply::json(200, json!({"volume_types": all})));
        }
        if path.is_empty() {
            self.0.insert(
                id.clone(),
                (text(&given["name"]).to_owned(), Offer::new(given, "os-volume-type-access:is_public")),
            );
        }
        let missing = || Refusal::new(404, format!("Volume type {id} could not be found."));
        let entry = self.0.get_mut(&id).filter(|(_, it)| it.is_visible(user)).ok_or_else(missing)?;
        match (request.method.as_str(), path) {
            ("GET", [_]) | ("POST", []) => {}
            ("PUT", [_]) => {
                let (name, offer) = &mut *entry;
                given["name"].as_str().into_iter().for_each(|new| *name = new.to_owned());
                given.get("description").into_iter().for_each(|new| offer.description = new.clone());
                offer.is_private = given["is_public"].as_bool().map_or(offer.is_private, |it| !it);
            }
            ("DELETE", [_]) => return self.0.remove(&id).map(|_| Reply::empty(202)).ok_or_else(missing),
            _ => return entry.1.route(request, path.get(1..).unwrap_or_default()),
        }
        Ok(Reply::json(200, json!({"volume_type": view((&id, entry))})))
    }
}
