//! Projects, users, groups, role assignments and application credentials, in one domain. Members manage only their own
//! credentials.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{ADMIN, CREDENTIAL_ID, DEMO, User};
use crate::openstack::wire::{Outcome, Refusal, Reply, Request, items, new_secret, text};

const PROJECTS: &str = "projects";
const USERS: &str = "users";
const GROUPS: &str = "groups";
const CREDENTIALS: &str = "application_credentials";
/// Each implies the next.
const ROLES: [&str; 4] = ["admin", "manager", "member", "reader"];
/// No read shows these.
const HIDDEN: [&str; 2] = ["password", "secret"];

pub struct Directory {
    /// By collection and id.
    items: BTreeMap<(String, String), Value>,
    /// Role assignments and memberships of groups, each as its path.
    links: BTreeSet<String>,
}

fn role(rank: usize) -> Value {
    json!({"id": format!("401e{rank:028}"), "name": ROLES[rank]})
}

fn assignment(user: &str, project: &str, rank: usize) -> String {
    format!("projects/{project}/users/{user}/roles/{}", text(&role(rank)["id"]))
}

fn shown(item: &Value) -> Value {
    item.as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| !HIDDEN.contains(&name.as_str()))
        .map(|(name, it)| (name, it.clone()))
        .collect()
}

fn not_found(collection: &str, id: &str) -> Refusal {
    let noun =
        if collection == CREDENTIALS { "Application Credential" } else { collection.trim_end_matches('s') };
    Refusal::new(404, format!("Could not find {noun}: {id}."))
}

fn listing(name: &str, all: impl Iterator<Item = Value>) -> Outcome {
    Ok(Reply::json(200, json!({name: Value::from_iter(all), "links": {"next": null}})))
}

impl Directory {
    pub fn seeded() -> Self {
        let mut directory = Self { items: BTreeMap::new(), links: BTreeSet::new() };
        for user in [&ADMIN, &DEMO] {
            for (collection, id) in [(USERS, user.id), (PROJECTS, user.project)] {
                let item = json!({"id": id, "name": user.name, "domain_id": "default", "enabled": true});
                directory.items.insert((collection.to_owned(), id.to_owned()), item);
            }
            directory.links.insert(assignment(user.id, user.project, if user.admin { 0 } else { 2 }));
        }
        directory
    }

    pub fn inventory(&self) -> impl Iterator<Item = String> {
        let items =
            self.items.keys().map(|(collection, id)| format!("{} {id}", collection.trim_end_matches('s')));
        items.chain(self.links.iter().map(|path| format!("link {path}")))
    }

    fn find(&self, collection: &str, id: &str) -> Outcome<&Value> {
        self.items.get(&(collection.to_owned(), id.to_owned())).ok_or_else(|| not_found(collection, id))
    }

    fn all(&self, collection: &str) -> impl Iterator<Item = &Value> {
        self.items.iter().filter(move |(key, _)| key.0 == collection).map(|(_, item)| item)
    }

    fn highest_rank(&self, user: &str, project: &str) -> Option<usize> {
        (0..ROLES.len()).find(|rank| self.links.contains(&assignment(user, project, *rank)))
    }

    pub fn has_a_role(&self, user: &str, project: &str) -> bool {
        [DEMO.id, ADMIN.id].contains(&user) || self.highest_rank(user, project).is_some()
    }

    pub fn roles_of(&self, user: &str, project: &str) -> Vec<Value> {
        (self.highest_rank(user, project).unwrap_or(ROLES.len())..ROLES.len()).map(role).collect()
    }

    /// By the id of a user or a credential that the API has made. `None` for any other login.
    pub fn log_in(&self, given: &Value, scope: &Value) -> Outcome<Option<&'static User>> {
        let (user, project, is_right) = match (given["id"].as_str(), given["user"]["id"].as_str()) {
            (Some(id), _) if id != CREDENTIAL_ID && given["secret"].is_string() => {
                let credential = self.find(CREDENTIALS, id)?;
                (
                    text(&credential["user_id"]),
                    text(&credential["project_id"]),
                    credential["secret"] == given["secret"],
                )
            }
            (None, Some(id))
                if let Some(password) = self.find(USERS, id).ok().and_then(|it| it.get("password")) =>
            {
                (id, text(&scope["project"]["id"]), *password == given["user"]["password"])
            }
            _ => return Ok(None),
        };
        let is_enabled = |collection, id| self.find(collection, id).is_ok_and(|it| it["enabled"] == true);
        let rank = self
            .highest_rank(user, project)
            .filter(|_| is_right && is_enabled(USERS, user) && is_enabled(PROJECTS, project));
        let [id, project] = [user, project].map(|it| &*it.to_owned().leak());
        Ok(Some(Box::leak(Box::new(User {
            name: id,
            id,
            project,
            admin: rank.ok_or_else(Refusal::unauthorized)? == 0,
        }))))
    }

    pub fn route(&mut self, request: &Request, path: &[&str]) -> Outcome {
        let (user, method) = (request.user()?, request.method.as_str());
        let is_allowed = match (method, path) {
            ("POST", [USERS, id, CREDENTIALS]) => *id == user.id,
            ("GET", [USERS, id]) | (_, [USERS, id, CREDENTIALS, ..]) => user.admin || *id == user.id,
            ("GET", [PROJECTS, id]) => user.may_see(id),
            _ => user.admin,
        };
        if !is_allowed {
            return Err(Refusal::new(403, "You are not authorized to perform the requested action."));
        }
        match (method, path) {
            ("GET", ["roles"]) => {
                let name = request.param("name");
                listing(
                    "roles",
                    (0..ROLES.len())
                        .map(role)
                        .filter(|it| name.as_ref().is_none_or(|name| it["name"] == *name)),
                )
            }
            ("GET", ["role_assignments"]) => self.assignments(request),
            ("GET", [GROUPS, id, USERS]) => {
                self.find(GROUPS, id)?;
                let is_in =
                    |it: &&Value| self.links.contains(&format!("groups/{id}/users/{}", text(&it["id"])));
                listing(USERS, self.all(USERS).filter(is_in).map(shown))
            }
            (_, [GROUPS, _, USERS, _] | [.., "roles", _] | [.., "roles", _, "inherited_to_projects"]) => {
                self.link(method, path)
            }
            (_, [PROJECTS, id, "tags", tag @ ..]) => self.tag(request, id, tag.first().copied()),
            (_, [USERS, owner, CREDENTIALS, rest @ ..]) => {
                self.items(request, CREDENTIALS, Some(owner), rest)
            }
            (_, [collection @ (PROJECTS | USERS | GROUPS), rest @ ..]) => {
                self.items(request, collection, None, rest)
            }
            _ => Err(Refusal::no_route()),
        }
    }

    fn items(&mut self, request: &Request, collection: &str, owner: Option<&str>, rest: &[&str]) -> Outcome {
        let one = collection.trim_end_matches('s');
        let (status, mut item) = match (request.method.as_str(), rest) {
            ("GET", []) => {
                let filters = ["name", "domain_id", "parent_id"].map(|name| (name, request.param(name)));
                let passes = |it: &&Value| {
                    it["user_id"].as_str() == owner
                        && filters.iter().all(|(name, wanted)| {
                            wanted.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(text(&it[name])))
                        })
                };
                return listing(collection, self.all(collection).filter(passes).map(shown));
            }
            ("GET", [id]) => return Ok(Reply::json(200, json!({one: shown(self.find(collection, id)?)}))),
            ("DELETE", [id]) => return self.delete(collection, id),
            ("POST", []) => (201, self.blank(request, collection)?),
            ("PATCH", [id]) if owner.is_none() => (200, self.find(collection, id)?.clone()),
            _ => return Err(Refusal::no_route()),
        };
        for (name, value) in request.body[one].as_object().into_iter().flatten().filter(|it| it.0 != "roles")
        {
            match value.as_object() {
                Some(options) => options.iter().for_each(|(option, it)| item[name][option] = it.clone()),
                None => item[name] = value.clone(),
            }
        }
        let is_namesake = |it: &Value| {
            it["id"] != item["id"]
                && it["user_id"] == item["user_id"]
                && text(&it["name"]).eq_ignore_ascii_case(text(&item["name"]))
        };
        if self.all(collection).any(is_namesake) {
            return Err(Refusal::new(
                409,
                format!("Conflict occurred attempting to store {one} - Duplicate entry."),
            ));
        }
        let reply = Reply::json(status, json!({one: shown(&item)}));
        self.items.insert((collection.to_owned(), text(&item["id"]).to_owned()), item);
        Ok(reply)
    }

    fn blank(&self, request: &Request, collection: &str) -> Outcome<Value> {
        let (id, user) = (new_secret(), request.user()?);
        Ok(match collection {
            PROJECTS => {
                json!({"id": id, "domain_id": "default", "parent_id": "default", "description": "", "enabled": true, "tags": []})
            }
            USERS => json!({"id": id, "domain_id": "default", "enabled": true, "options": {}}),
            GROUPS => json!({"id": id, "domain_id": "default", "description": ""}),
            _ => {
                let (mut roles, asked) = (
                    self.roles_of(user.id, user.project),
                    items(&request.body["application_credential"]["roles"]),
                );
                let ranks: Option<Vec<_>> =
                    asked.iter().map(|it| roles.iter().position(|role| role["name"] == it["name"])).collect();
                let ranks = ranks.ok_or_else(|| {
                    Refusal::new(400, "Invalid application credential: the user lacks that role.")
                })?;
                roles.drain(..ranks.into_iter().min().unwrap_or(0));
                json!({"id": id, "user_id": user.id, "project_id": user.project, "roles": roles, "expires_at": null, "unrestricted": null})
            }
        })
    }

    fn delete(&mut self, collection: &str, id: &str) -> Outcome {
        self.find(collection, id)?;
        if self.all(PROJECTS).any(|it| it["parent_id"] == id) {
            return Err(Refusal::new(
                403,
                "Cannot delete the project since it is not a leaf in the hierarchy.",
            ));
        }
        self.items.retain(|_, it| ["id", "user_id", "project_id"].iter().all(|name| it[name] != id));
        self.links.retain(|path| !path.contains(id));
        Ok(Reply::empty(204))
    }

    fn link(&mut self, method: &str, path: &[&str]) -> Outcome {
        for pair in path.windows(2).filter(|it| [PROJECTS, USERS, GROUPS].contains(&it[0])) {
            self.find(pair[0], pair[1])?;
        }
        let path = path.join("/");
        let is_there = match method {
            "PUT" => self.links.insert(path.clone()) || self.links.contains(&path),
            "DELETE" => self.links.remove(&path),
            _ => self.links.contains(&path),
        };
        is_there.then(|| Reply::empty(204)).ok_or_else(|| not_found("role assignment", &path))
    }

    fn tag(&mut self, request: &Request, id: &str, tag: Option<&str>) -> Outcome {
        let mut project = self.find(PROJECTS, id)?.clone();
        let (mut tags, tag) = (items(&project["tags"]).to_vec(), json!(tag));
        match (request.method.as_str(), tags.iter().position(|it| *it == tag)) {
            ("PUT", _) if tag.is_null() => tags = items(&request.body["tags"]).to_vec(),
            ("PUT", None) => tags.push(tag),
            ("PUT", Some(_)) => return Err(Refusal::new(400, "The tags have non-unique elements")),
            ("DELETE", Some(at)) => drop(tags.remove(at)),
            _ => return Err(not_found("project tag", text(&tag))),
        }
        project["tags"] = tags.into();
        self.items.insert((PROJECTS.to_owned(), id.to_owned()), project);
        Ok(Reply::empty(204))
    }

    /// Those on projects.
    fn assignments(&self, request: &Request) -> Outcome {
        let describe = |path: &String| {
            let segments = Vec::from_iter(path.trim_start_matches("OS-INHERIT/").split('/'));
            let [PROJECTS, project, actors, actor, "roles", id, ref inherited @ ..] = segments[..] else {
                return None;
            };
            let find = |collection: &str, id: &str| {
                self.find(collection, id).ok().map(|it| json!({"id": id, "name": it["name"]}))
            };
            let mut listed = json!({
                "links": {"assignment": path}, "scope": {"project": find(PROJECTS, project)},
                actors.trim_end_matches('s'): find(actors, actor), "role": (0..ROLES.len()).map(role).find(|it| it["id"] == id),
            });
            if !inherited.is_empty() {
                listed["scope"]["OS-INHERIT:inherited_to"] = PROJECTS.into();
            }
            request.param("scope.project.id").is_none_or(|it| it == project).then_some(listed)
        };
        listing("role_assignments", self.links.iter().filter_map(describe))
    }
}
