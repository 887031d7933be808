//! Images: records only, no data. As in the lab, a file that is downloaded holds its own name, and none is called `missing`.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha512};

use super::keystone::{ADMIN, User};
use super::wire::{Outcome, Refusal, Reply, Request, items, new_id, text, whole_seconds};

const DEFAULT_PAGE: usize = 25;

/// Images are kept as Glance shows them, since it stores any property it is given. Oldest first.
pub struct Glance {
    images: Vec<Value>,
    /// When an image gets which members.
    due: Vec<(Timestamp, String, Value)>,
    step: Duration,
}

impl Glance {
    pub fn seeded(now: Timestamp, step: Duration) -> Self {
        let given = json!({
            "id": "6f971b3f-7b26-4161-a4a6-9081bbad9667",
            "name": "OPERATING_SYSTEM: Ubuntu 22.04 x86_64 Jammy Jellyfish",
            "visibility": "public",
            "disk_format": "raw",
            "container_format": "bare",
        });
        let mut image = new_image(&given, &ADMIN, now);
        activate(&mut image);
        Self { images: vec![image], due: Vec::new(), step }
    }

    pub fn catch_up(&mut self, now: Timestamp) {
        for (at, id, members) in self.due.extract_if(.., |(at, ..)| *at <= now) {
            let Some(image) = self.images.iter_mut().find(|it| it["id"] == id) else { continue };
            members.as_object().into_iter().flatten().for_each(|(name, value)| image[name] = value.clone());
            image["updated_at"] = whole_seconds(at).into();
        }
    }

    /// Those that were downloaded, or made of a server.
    pub fn inventory(&self) -> impl Iterator<Item = String> {
        let is_uploaded = |it: &&Value| {
            it["status"] == "active" && it["os_hash_value"].is_null() && it["image_type"].is_null()
        };
        self.images.iter().filter(move |it| !is_uploaded(it)).map(|it| format!("image {}", text(&it["id"])))
    }

    pub fn snapshot(&mut self, given: &Value, owner: &User, now: Timestamp) {
        let image = new_image(
            &json!({"name": given["name"], "image_type": "snapshot", "visibility": "private"}),
            owner,
            now,
        );
        self.due.push((now + 2 * self.step, text(&image["id"]).to_owned(), json!({"status": "active"})));
        self.images.push(image);
    }

    fn import(&mut self, request: &Request, id: &str) -> Outcome {
        let image = self.owned(request.user()?, id)?;
        if image["status"] != "queued" {
            return Err(Refusal::new(
                409,
                "Image needs to be in 'queued' state to use 'web-download' method",
            ));
        }
        (image["status"], image["os_glance_failed_import"]) = ("importing".into(), "".into());
        let outcome = match text(&request.body["method"]["uri"]).rsplit('/').next().unwrap_or_default() {
            "missing" => json!({"status": "queued", "os_glance_failed_import": "files"}),
            name => {
                let hash = String::from_iter(Sha512::digest(name).iter().map(|byte| format!("{byte:02x}")));
                json!({"status": "active", "size": name.len(), "os_hash_algo": "sha512", "os_hash_value": hash})
            }
        };
        self.due.push((request.now + self.step, id.to_owned(), outcome));
        Ok(Reply::empty(202))
    }

    pub fn find(&self, user: &User, id: &str) -> Option<&Value> {
        self.images.iter().find(|image| image["id"] == id && is_visible(image, user))
    }

    pub fn route(&mut self, request: &Request, path: &[&str]) -> Outcome {
        let user = request.user()?;
        match (request.method.as_str(), path) {
            ("GET", ["images"]) => self.list(request, user),
            ("GET", ["images", id]) => {
                Ok(Reply::json(200, self.find(user, id).ok_or_else(|| missing(id))?.clone()))
            }
            ("POST", ["images"]) => {
                let image = new_image(&request.body, user, request.now);
                if self.images.iter().any(|known| known["id"] == image["id"]) {
                    let message = format!("Image with identifier {} already exists!", text(&image["id"]));
                    return Err(Refusal::new(409, message));
                }
                self.images.push(image.clone());
                Ok(Reply::json(201, image))
            }
            ("PUT", ["images", id, "file"]) => {
                activate(self.owned(user, id)?);
                Ok(Reply::empty(204))
            }
            ("PATCH", ["images", id]) => patch(self.owned(user, id)?, request),
            ("POST", ["images", id, "import"]) => self.import(request, id),
            ("DELETE", ["images", id, "tags", tag]) => {
                self.owned(user, id)?["tags"]
                    .as_array_mut()
                    .into_iter()
                    .for_each(|tags| tags.retain(|it| it != tag));
                Ok(Reply::empty(204))
            }
            ("DELETE", ["images", id]) => {
                if self.owned(user, id)?["protected"] == true {
                    return Err(Refusal::new(403, format!("Image {id} is protected and cannot be deleted.")));
                }
                self.images.retain(|image| image["id"] != *id);
                Ok(Reply::empty(204))
            }
            _ => Err(Refusal::no_route()),
        }
    }

    fn owned(&mut self, user: &User, id: &str) -> Outcome<&mut Value> {
        let image = self.images.iter_mut().find(|image| image["id"] == id && is_visible(image, user));
        match image.ok_or_else(|| missing(id))? {
            image if user.may_see(text(&image["owner"])) => Ok(image),
            _ => Err(Refusal::new(403, "You are not authorized to complete this action.")),
        }
    }

    fn list(&self, request: &Request, user: &User) -> Outcome {
        let mut found: Vec<_> = self.images.iter().rev().filter(|image| is_visible(image, user)).collect();
        if let Some(marker) = request.param("marker") {
            let at = found.iter().position(|image| image["id"] == marker);
            found.drain(..=at.ok_or_else(|| Refusal::new(400, format!("No image found with ID {marker}")))?);
        }
        found.retain(|image| image["os_hidden"] == (request.param("os_hidden").as_deref() == Some("true")));
        for field in ["id", "name", "status", "visibility", "owner"] {
            if let Some(filter) = request.param(field).filter(|it| (field, &**it) != ("visibility", "all")) {
                let wanted = accepted_values(&filter)?;
                found.retain(|image| {
                    wanted.iter().any(|value| value.eq_ignore_ascii_case(text(&image[field])))
                });
            }
        }
        let limit = request.limit(if request.param("limit").is_some() { 1000 } else { DEFAULT_PAGE })?;
        found.truncate(limit);
        let relative =
            |query: Option<&str>| query.map_or("/v2/images".to_owned(), |q| format!("/v2/images?{q}"));
        let mut body =
            json!({"images": found, "first": relative(request.url.query()), "schema": "/v2/schemas/images"});
        if let Some(last) = found.last().filter(|_| found.len() == limit) {
            body["next"] = relative(request.page_after(text(&last["id"])).query()).into();
        }
        Ok(Reply::json(200, body))
    }
}

/// Glance takes whatever precedes a colon for an operator, even in a name.
fn accepted_values(filter: &str) -> Outcome<Vec<String>> {
    match filter.split_once(':') {
        None => Ok(vec![filter.to_owned()]),
        Some(("eq", value)) => Ok(vec![value.to_owned()]),
        Some(("in", list)) => {
            let (mut values, mut value, mut quoted) = (Vec::new(), String::new(), false);
            let mut chars = list.chars();
            while let Some(next) = chars.next() {
                match next {
                    '\\' if quoted => value.extend(chars.next()),
                    '"' => quoted = !quoted,
                    ',' if !quoted => values.push(std::mem::take(&mut value)),
                    other => value.push(other),
                }
            }
            values.push(value);
            Ok(values)
        }
        Some((operator, _)) => {
            Err(Refusal::new(400, format!("Unable to filter by unknown operator '{operator}'.")))
        }
    }
}

fn patch(image: &mut Value, request: &Request) -> Outcome {
    if request.header("content-type") != Some("application/openstack-images-v2.1-json-patch") {
        return Err(Refusal::new(415, "The request media type is not supported by this server."));
    }
    for change in items(&request.body) {
        let name = text(&change["path"]).trim_start_matches('/').replace("~1", "/").replace("~0", "~");
        match change["op"] == "remove" {
            true => drop(image.as_object_mut().and_then(|it| it.shift_remove(&name))),
            false => image[name] = change["value"].clone(),
        }
    }
    image["updated_at"] = whole_seconds(request.now).into();
    Ok(Reply::json(200, image.clone()))
}

fn new_image(given: &Value, owner: &User, now: Timestamp) -> Value {
    let id = given["id"].as_str().map_or_else(new_id, str::to_owned);
    let mut image = json!({
        "id": id, "name": null, "status": "queued", "visibility": "shared", "owner": owner.project,
        "disk_format": null, "container_format": null, "size": null, "virtual_size": null, "checksum": null,
        "min_disk": 0, "min_ram": 0, "protected": false, "os_hidden": false, "tags": [],
        "created_at": whole_seconds(now), "updated_at": whole_seconds(now),
        "self": format!("/v2/images/{id}"), "file": format!("/v2/images/{id}/file"), "schema": "/v2/schemas/image",
    });
    for (key, value) in given.as_object().into_iter().flatten() {
        image[key] = value.clone();
    }
    image
}

fn activate(image: &mut Value) {
    image["status"] = "active".into();
    image["size"] = (1 << 20).into();
    image["virtual_size"] = (1 << 20).into();
}

fn is_visible(image: &Value, user: &User) -> bool {
    image["visibility"] == "public" || user.may_see(text(&image["owner"]))
}

fn missing(id: &str) -> Refusal {
    Refusal::new(404, format!("No image found with ID {id}"))
}
