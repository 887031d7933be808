//! Operations of two calls, whose second makes a successor.

use super::*;

fn start() -> Grade {
    let effect = Effect::Succeeds { key: "name".into(), known: vec!["id-1".into()] };
    Grade::Then(Box::new(Step { effect, ..step("Start", Impact::Disruptive) }))
}

/// The old one has been stopped, with approval, and the call for the new one is out.
fn starting() -> Scene {
    let mut scene = Scene::approved(step("Cancel", Impact::Destructive), "medium");
    assert_eq!(scene.pass(), "send Cancel");
    scene.resource().grade = start();
    assert_eq!(scene.pass(), "send Start", "one approval covers both calls");
    scene
}

fn succeed(scene: &mut Scene, health: Health) {
    scene.appear("id-2");
    (scene.resource().health, scene.actual) = (health, scene.wanted);
    scene.predecessors =
        vec![Predecessor { id: "id-1".into(), removal: Some(step("Delete", Impact::Destructive)) }];
}

#[test]
fn the_second_call_is_sent_again_only_when_it_was_refused_or_lost() {
    let mut scene = starting();
    assert_eq!(scene.pass(), "wait Updating");
    scene.refuse(Reason::Refused);
    assert_eq!(scene.pass_after(2), "send Start");
    assert_eq!(scene.pass_after(PAST_THE_WINDOW), "wait RetryScheduled");
    assert_eq!(scene.pass_after(60), "send Start");
}

#[test]
fn a_successor_is_sought_under_the_key_that_its_step_names() {
    let sought = starting().last_call.unwrap().sought.unwrap();
    assert_eq!((&*sought.key, sought.known), ("name", vec!["id-1".to_owned()]));
}

#[test]
fn the_predecessor_goes_only_once_its_successor_has_stayed_usable() {
    let mut scene = starting();
    succeed(&mut scene, Health::Usable);
    assert_eq!((&*scene.pass(), scene.record.id()), ("wait Soaking", Some("id-2")));
    scene.wait(30);
    scene.resource().health = Health::Ailing("it crashes".into());
    assert_eq!(scene.pass(), "wait Unhealthy");
    scene.resource().health = Health::Usable;
    assert_eq!(scene.pass(), "wait Soaking");
    assert_eq!(scene.pass_after(30), "send Delete");
    assert_eq!(scene.last_call.as_ref().unwrap().retires.as_deref(), Some("id-1"));
    scene.predecessors.clear();
    assert_eq!(scene.pass(), "settled");
}

#[test]
fn a_deletion_waits_for_the_successor_and_takes_both() {
    let mut scene = starting();
    scene.delete();
    assert_eq!(scene.pass(), "wait Updating");
    succeed(&mut scene, Health::Busy);
    scene.resource().mark = None;
    assert_eq!((&*scene.pass(), scene.record.id()), ("send Delete", Some("id-2")));
    scene.appear("id-1");
    (scene.resource().mark, scene.predecessors) = (None, Vec::new());
    assert_eq!(scene.pass(), "wait CloudBusy", "a read may still miss the successor");
    scene.answer(Answer::Accepted(Receipt::default()));
    let old = scene.resource.take();
    assert_eq!(scene.pass(), "wait CloudBusy", "a read may still miss the predecessor");
    scene.resource = old;
    assert_eq!((&*scene.pass_after(10), scene.record.id()), ("send Delete", Some("id-1")));
}

#[test]
fn a_read_that_misses_a_young_predecessor_does_not_forget_it() {
    let mut scene = starting();
    succeed(&mut scene, Health::Usable);
    assert_eq!(scene.pass(), "wait Soaking");
    scene.predecessors.clear();
    assert_eq!((&*scene.pass(), scene.record.predecessors()), ("wait CloudBusy", &["id-1".to_owned()][..]));
    assert_eq!(scene.pass_after(10), "settled", "by now it would show");
}

#[test]
fn a_read_that_shows_the_successor_and_misses_the_young_resource_does_not_forget_that() {
    let mut scene = Scene::just_created();
    let effect = Effect::Succeeds { key: "name".into(), known: vec!["id-1".into()] };
    scene.fix = Step { effect, ..step("Supersede", Impact::InPlace) }.into();
    scene.edit("medium");
    assert_eq!(scene.pass(), "send Supersede");
    succeed(&mut scene, Health::Usable);
    let old = std::mem::take(&mut scene.predecessors);
    assert_eq!((&*scene.pass(), scene.record.id()), ("wait CloudBusy", Some("id-1")));
    scene.predecessors = old;
    assert_eq!((&*scene.pass(), scene.record.id()), ("wait Soaking", Some("id-2")));
}

#[test]
fn a_read_that_misses_one_successor_while_the_next_is_awaited_forgets_neither() {
    let mut scene = starting();
    succeed(&mut scene, Health::Usable);
    assert_eq!(scene.pass(), "wait Soaking");
    scene.fix = step("Stop", Impact::Disruptive).into();
    scene.edit("large");
    assert_eq!(scene.pass(), "send Stop");
    scene.resource().grade = start();
    assert_eq!(scene.pass(), "send Start");
    scene.appear("id-1");
    scene.predecessors.clear();
    assert_eq!((&*scene.pass(), scene.record.id()), ("wait CloudBusy", Some("id-2")));
}

#[test]
fn consent_to_replace_a_failed_successor_does_not_reach_its_predecessor() {
    let mut scene = starting();
    succeed(&mut scene, Health::Failed { cause: "broken".into(), empty: false });
    assert_eq!(scene.pass(), "stall ResourceFailed");
    scene.approve();
    assert_eq!(scene.pass(), "send Delete");
    scene.appear("id-1");
    (scene.resource().health, scene.predecessors) = (Health::Busy, Vec::new());
    assert_eq!(scene.pass_after(600), "wait CloudBusy");
}
