//! What every kind is taken through. Each claim is checked against the cloud's own list.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use settle_sim::proxy::Fault;

use super::fixture::{Fixture, Marking, Request, Updated, contains};
use super::world::World;
use crate::stage::{Named, Scene, eventually, history, is_ready, list, managed, merged, text};

struct Life<'a> {
    fixture: &'a Fixture,
    scene: Scene,
    world: World,
    /// The object under test.
    object: Named<'a>,
    /// What the fixture's placeholders stand for.
    values: BTreeMap<String, String>,
    /// The ids that the cloud listed before the test.
    others: Vec<Value>,
}

pub async fn live_through(cloud: &str, kind: &str) {
    let fixture = &Fixture::read(cloud, kind);
    let (scene, world) = World::start(cloud).await;
    let (values, others) = Default::default();
    let mut life = Life { fixture, scene, world, object: (&fixture.kind, "subject"), values, others };
    let needs = life.set_up().await;

    life.minimal_with_a_lost_reply().await;
    life.vanishing().await;
    life.deletion().await;

    life.full().await;
    life.update().await;
    life.outside_change().await;
    life.orphan().await;
    life.import(cloud).await;
    life.adoption().await;
    life.deletion().await;

    life.scene.remove(&needs).await;
    assert_eq!(life.world.leftovers().await, Vec::<String>::new());
}

impl<'a> Life<'a> {
    async fn set_up(&mut self) -> Vec<Named<'a>> {
        let needs = Vec::from_iter(self.fixture.needs.iter().map(|need| (&*need.kind, &*need.name)));
        for (object, need) in needs.iter().zip(&self.fixture.needs) {
            self.scene.apply(*object, need.spec.clone()).await;
        }
        for object in &needs {
            let observed = self.scene.ready(*object).await;
            self.remember(&format!("{}.", object.1), &observed);
        }
        self.others = self.listed().await.iter().map(|item| self.id_of(item)).collect();
        needs
    }

    async fn minimal_with_a_lost_reply(&mut self) {
        println!("== minimal, with a lost reply");
        let lost = self.scene.inject(|_| true, Fault::DropReply);
        self.scene.apply(self.object, self.filled(&self.fixture.minimal.spec)).await;
        self.ready().await;
        assert_eq!(lost.hits(), 1);
        self.assert_shows(&self.fixture.minimal.shows).await;
        self.until_created(1).await;
    }

    async fn vanishing(&mut self) {
        println!("== vanishing");
        self.send(&self.fixture.removal).await;
        if self.fixture.holds_data {
            let asking = self.scene.held(self.object, "ApprovalRequired", &["deleted outside settle"]).await;
            assert_eq!(self.ours().await, [] as [Value; 0]);
            self.scene.cluster.run_suggested(&asking).await;
        }
        self.until_created(2).await;
        self.ready().await;
        self.assert_shows(&self.fixture.minimal.shows).await;
    }

    async fn deletion(&self) {
        println!("== deletion");
        self.scene.remove(&[self.object]).await;
        assert_eq!(self.ours().await, [] as [Value; 0]);
    }

    async fn full(&mut self) {
        println!("== full");
        assert_eq!(self.plan(self.filled(&self.fixture.full.spec), 2).await["action"], "Create");
        self.scene.apply(self.object, self.filled(&self.fixture.full.spec)).await;
        self.ready().await;
        let item = self.assert_shows(&self.fixture.full.shows).await;
        assert_eq!(is_marked(&item), self.fixture.mark != Marking::NoRoom, "{item}");
    }

    async fn update(&mut self) {
        println!("== update");
        let before = self.id_of(&self.only().await);
        let spec = self.filled(&merged(self.fixture.full.spec.clone(), self.fixture.update.spec.clone()));
        let plan = self.plan(spec, 2).await;
        self.scene.edit(self.object, self.filled(&self.fixture.update.spec)).await;
        if self.fixture.updated == Updated::ByApprovedReplacement {
            let asking = self.scene.held(self.object, "ApprovalRequired", &["Replace"]).await;
            assert!(asking.ends_with(&text(&plan["steps"][0]["approvalToken"])), "{plan}");
            self.assert_shows(&self.fixture.full.shows).await;
            self.scene.cluster.run_suggested(&asking).await;
        }
        self.ready().await;
        self.assert_went_as_planned(&plan).await;
        let item = self.assert_shows(&self.fixture.update.shows).await;
        match self.fixture.updated {
            Updated::InPlace => assert_eq!(self.id_of(&item), before),
            Updated::BySuccessor => assert_ne!(self.id_of(&item), before),
            // Where the id is a name, the new one has it too.
            Updated::ByApprovedReplacement => {}
        }
    }

    async fn outside_change(&mut self) {
        if self.fixture.outside_change.is_empty() {
            return;
        }
        println!("== outside change");
        let writes = self.scene.writes().len();
        self.send(&self.fixture.outside_change).await;
        let expected = self.filled(&self.fixture.update.shows);
        eventually("a correction", async || (self.scene.writes().len() > writes).then_some(())).await;
        eventually("the change to be undone", async || {
            matches!(&self.ours().await[..], [item] if contains(item, &expected)).then_some(())
        })
        .await;
        self.ready().await;
    }

    async fn orphan(&self) {
        println!("== orphan");
        let before = self.id_of(&self.only().await);
        self.scene.edit_spec(self.object, json!({"deletionPolicy": "Orphan"})).await;
        self.scene.remove(&[self.object]).await;
        let item = self.assert_shows(&self.fixture.update.shows).await;
        assert_eq!(
            (self.id_of(&item), is_marked(&item)),
            (before, self.fixture.mark == Marking::Final),
            "{item}"
        );
    }

    async fn import(&self, cloud: &str) {
        println!("== import");
        let (writes, imported) = (self.scene.writes(), self.scene.cluster.import(cloud).await);
        let plan = self.scene.cluster.plan(&managed(&imported), 0).await;
        let is_it = |it: &&Value| it["kind"] == self.object.0 && it["id"] == self.values["id"];
        assert_eq!(plan.iter().filter(is_it).count(), 1, "{imported:#?}");
        assert_eq!(self.scene.writes(), writes);
    }

    async fn plan(&self, for_provider: Value, code: i32) -> Value {
        let manifest = self.scene.manifest(self.object, json!({"forProvider": for_provider}));
        let (writes, mut plan) = (self.scene.writes(), self.scene.cluster.plan(&[manifest], code).await);
        assert_eq!(self.scene.writes(), writes);
        plan.remove(0)
    }

    /// Each planned step was taken, with its old and new values.
    async fn assert_went_as_planned(&self, plan: &Value) {
        let object = self.scene.cluster.get(self.object.0, self.object.1).await.unwrap();
        for step in list(plan["steps"].clone()) {
            for change in list(step["fields"].clone()) {
                let [field, from, to] = ["field", "from", "to"].map(|part| text(&change[part]));
                let is_it = |it: &&Value| {
                    it["verb"] == step["verb"]
                        && text(&it["summary"]).contains(&format!("{field}: {from} → {to}"))
                };
                assert!(
                    history(&object).iter().any(is_it),
                    "{step} is not in {:#}",
                    object["status"]["history"]
                );
            }
        }
    }

    async fn adoption(&mut self) {
        println!("== adoption");
        let (before, id) = (self.id_of(&self.only().await), self.values["id"].clone());
        let spec = merged(self.fixture.full.spec.clone(), self.fixture.update.spec.clone());
        self.object.1 = "heir";
        self.scene.adopt(self.object, &id, json!({"forProvider": self.filled(&spec)})).await;
        self.ready().await;
        let item = self.assert_shows(&self.fixture.update.shows).await;
        assert_eq!((self.id_of(&item), &self.values["id"]), (before, &id));
        assert_eq!(is_marked(&item), self.fixture.mark != Marking::NoRoom, "{item}");
    }

    async fn ready(&mut self) {
        let observed = self.scene.ready(self.object).await;
        self.remember("", &observed);
    }

    async fn until_created(&self, times: usize) {
        let creates = |object: &Value| history(object).iter().filter(|it| it["verb"] == "Create").count();
        let object = self.scene.until(self.object, "made", |it| is_ready(it) && creates(it) >= times).await;
        assert_eq!(creates(&object), times, "{object}");
    }

    /// A call is asked again until the cloud takes it, as it may have to wait for the one before.
    async fn send(&self, requests: &[Request]) {
        for Request { call, body } in requests {
            let (call, body) = (text(&self.filled(&json!(call))), self.filled(body));
            let send =
                async || self.world.call(&call, body.clone()).await.inspect_err(|it| println!("{it}")).ok();
            eventually(&format!("the cloud to take {call}"), send).await;
        }
        // The real cloud is too dear to poll, so there a restart stands in for that.
        if matches!(self.world, World::OpenStack(_)) {
            self.scene.operator().restart();
        }
    }

    async fn listed(&self) -> Vec<Value> {
        let listing = &self.fixture.list;
        let reply = self
            .world
            .call(&text(&self.filled(&json!(listing.call))), self.filled(&listing.body))
            .await
            .unwrap();
        list(reply.pointer(&listing.items).unwrap_or_else(|| panic!("{reply}")).clone())
    }

    /// What the cloud has now, and had not before the test.
    async fn ours(&self) -> Vec<Value> {
        let mut items = self.listed().await;
        let has_gone =
            |item: &Value| self.fixture.list.gone.as_ref().is_some_and(|gone| contains(item, gone));
        items.retain(|item| !self.others.contains(&self.id_of(item)) && !has_gone(item));
        for item in &mut items {
            let id = text(&self.id_of(item));
            for (name, Request { call, body }) in &self.fixture.list.with {
                let request = self.filled(&replaced(&json!([call, body]), "item", &id));
                item[name] =
                    self.world.call(&text(&request[0]), request[1].clone()).await.unwrap_or_else(Value::from);
            }
        }
        items
    }

    async fn only(&self) -> Value {
        let mut items = self.ours().await;
        assert_eq!(items.len(), 1, "{items:#?}");
        items.remove(0)
    }

    async fn assert_shows(&self, expected: &Value) -> Value {
        let (item, expected) = (self.only().await, self.filled(expected));
        assert!(contains(&item, &expected), "{expected} is not in {item:#}");
        item
    }

    fn id_of(&self, item: &Value) -> Value {
        item.pointer(&self.fixture.list.id).unwrap_or_else(|| panic!("{item}")).clone()
    }

    fn remember(&mut self, prefix: &str, observed: &Value) {
        let texts =
            observed.as_object().unwrap().iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
        self.values.extend(texts.map(|(name, value)| (format!("{prefix}{name}"), value.to_owned())));
    }

    fn filled(&self, template: &Value) -> Value {
        let filled =
            self.values.iter().fold(template.clone(), |it, (name, value)| replaced(&it, name, value));
        assert!(!filled.to_string().contains("${"), "{filled} has none of {:?}", self.values.keys());
        filled
    }
}

fn replaced(template: &Value, name: &str, value: &str) -> Value {
    serde_json::from_str(&template.to_string().replace(&format!("${{{name}}}"), value)).unwrap()
}

fn is_marked(item: &Value) -> bool {
    ["settle-owner", "[settle:"].iter().any(|sign| item.to_string().contains(sign))
}
