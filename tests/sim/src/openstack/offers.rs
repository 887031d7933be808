//! What flavors and volume types share: a description, extra specs, and the projects that may use a private one.

use serde_json::{Map, Value, json};

use super::keystone::User;
use super::wire::{Outcome, Refusal, Reply, Request, text};

#[derive(Clone, Default)]
pub struct Offer {
    pub description: Value,
    pub is_private: bool,
    pub extra_specs: Map<String, Value>,
    projects: Vec<String>,
}

impl Offer {
    pub fn new(given: &Value, is_public: &str) -> Self {
        let extra_specs = given["extra_specs"].as_object().cloned().unwrap_or_default();
        Self {
            description: given["description"].clone(),
            is_private: given[is_public] == false,
            extra_specs,
            projects: Vec::new(),
        }
    }

    pub fn is_visible(&self, user: &User) -> bool {
        !self.is_private || user.admin || self.projects.iter().any(|it| it == user.project)
    }

    /// The calls below one.
    pub fn route(&mut self, request: &Request, path: &[&str]) -> Outcome {
        request.require_admin("manage")?;
        let listed = |name: &str, id: &str| json!({name: Value::from_iter(self.projects.iter().map(|it| json!({id: it})))});
        match (request.method.as_str(), path) {
            ("GET", ["os-flavor-access"]) if self.is_private => {
                return Ok(Reply::json(200, listed("flavor_access", "tenant_id")));
            }
            ("GET", ["os-volume-type-access"]) if self.is_private => {
                return Ok(Reply::json(200, listed("volume_type_access", "project_id")));
            }
            ("POST", ["os-extra_specs" | "extra_specs"]) => {
                self.extra_specs.extend(request.body["extra_specs"].as_object().cloned().unwrap_or_default())
            }
            ("DELETE", ["os-extra_specs" | "extra_specs", key]) => {
                self.extra_specs
                    .shift_remove(*key)
                    .ok_or_else(|| Refusal::new(404, format!("No extra spec has the key {key}.")))?;
            }
            ("POST", ["action"]) if self.is_private => {
                let (action, given) =
                    request.body.as_object().and_then(|it| it.iter().next()).ok_or_else(Refusal::no_route)?;
                let project = text(given.get("tenant").unwrap_or(&given["project"]));
                match (action.starts_with("add"), self.projects.iter().position(|it| it == project)) {
                    (true, None) => self.projects.push(project.to_owned()),
                    (false, Some(at)) => drop(self.projects.remove(at)),
                    (true, Some(_)) => return Err(Refusal::new(409, "That access exists already.")),
                    (false, None) => return Err(Refusal::new(404, "That access was not found.")),
                }
            }
            _ => return Err(Refusal::no_route()),
        }
        Ok(Reply::empty(202))
    }
}
