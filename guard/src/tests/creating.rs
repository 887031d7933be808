//! Creating, finding and owning (G3, G6, G9).

use super::*;

#[test]
fn a_create_with_no_trace_is_repeated_only_after_a_read_begun_past_its_window() {
    let mut scene = Scene::creating();
    scene.answer(Answer::Unclear(Problem::new(Reason::CloudUnavailable, "timed out")));
    scene.wait(3600);
    scene.staleness = 3600 - 44;
    assert_eq!(scene.pass(), "wait Creating");
    scene.staleness = 0;
    assert_eq!(scene.pass(), "send Create");
}

#[test]
fn a_resource_that_turns_up_ends_its_create() {
    let mut scene = Scene::creating();
    scene.appear("id-1");
    scene.resource().health = Health::Busy;
    assert_eq!(scene.pass_after(3600), "wait Overdue", "overdue is reported, not repeated");
    scene.finish(Grade::Done);
    assert_eq!(scene.pass(), "settled");
    assert_eq!(scene.record.id(), Some("id-1"));
}

#[test]
fn a_create_that_was_answered_with_an_id_may_stay_hidden_for_long() {
    let mut scene = Scene::creating();
    scene.answer(Answer::Accepted(Receipt { request_id: None, id: Some("id-1".into()) }));
    assert_eq!(scene.pass_after(99), "wait Creating");
    assert_eq!(scene.pass_after(2), "send Create");
}

#[test]
fn an_outage_is_not_absence() {
    let mut scene = Scene::empty();
    scene.outage = Some(Reason::CloudUnavailable);
    assert_eq!(scene.pass(), "wait CloudUnavailable");
    assert_eq!(scene.record, Record::default());
}

#[test]
fn another_account_proves_nothing() {
    let mut scene = Scene::settled();
    scene.record.binding.as_mut().unwrap().account = "elsewhere".into();
    scene.resource = None;
    scene.delete();
    assert_eq!(scene.pass(), "stall AccountChanged");
}

#[test]
fn a_foreign_mark_is_never_written_or_deleted() {
    for (mark, verdict) in
        [("other.here", "stall OwnedByAnotherObject"), ("gibberish", "stall OwnedByAnotherObject")]
    {
        let mut scene = Scene::settled();
        scene.resource().mark = Some(Mark::parse(mark));
        scene.edit("large");
        assert_eq!(scene.pass(), verdict);
        scene.delete();
        assert_eq!(scene.pass(), "release");
    }
}

#[test]
fn another_clusters_resource_is_taken_over_only_when_it_is_named() {
    let mut scene = Scene::found();
    scene.resource().mark = Some(Mark { holder: "there".into(), ..our_mark() });
    assert_eq!(scene.pass(), "stall OwnedByAnotherCluster");
    assert!(!scene.record.may_own_something());
    scene.intent.take_over_from = vec!["there".into()];
    assert_eq!(scene.pass(), "send Mark");
}

#[test]
fn an_id_to_adopt_counts_for_the_first_binding_only() {
    let mut scene = Scene::empty();
    scene.intent.adopt = Some("id-1".into());
    assert_eq!(scene.pass(), "stall ResourceNotFound");
    scene.appear("id-1");
    scene.resource().mark = None;
    assert_eq!(scene.pass(), "send Mark");
    scene.resource = None;
    assert_eq!(scene.pass_after(10), "wait DriftSuspected");
}

#[test]
fn a_resource_that_was_just_found_may_be_new_enough_for_a_read_to_miss_it() {
    let mut scene = Scene::deleted();
    let resource = scene.resource.take();
    assert_eq!(scene.pass(), "wait CloudBusy");
    scene.resource = resource;
    assert_eq!(scene.pass(), "send Delete");
}

#[test]
fn observing_writes_nothing_not_even_a_mark() {
    let mut scene = Scene::empty();
    scene.allow_writes(false);
    assert_eq!(scene.pass(), "stall ResourceNotFound");
    scene.intent.adopt = Some("id-1".into());
    scene.appear("id-1");
    scene.resource().mark = None;
    assert_eq!(scene.pass(), "settled");
    scene.edit("large");
    assert_eq!(scene.pass(), "stall BlockedByPolicy");
    scene.await_confirmation("large");
    assert_eq!(scene.pass(), "wait AwaitingConfirmation");
    scene.delete();
    assert_eq!(scene.pass(), "release");
}

/// A resource that was marked for good by an object called `name` in the cluster `holder`.
fn with_a_final_mark(name: &str, holder: &str) -> Scene {
    let mut scene = Scene::found();
    let resource = scene.resource();
    resource.mark = Some(Mark::new("scope", "group", "Kind", "namespace", name, holder));
    (resource.mark_is_final, resource.set_mark, resource.clear_mark) = (true, None, None);
    scene
}

#[test]
fn a_final_mark_yields_to_adoption_unless_an_object_stands_for_it() {
    let mut scene = with_a_final_mark("another", "here");
    assert_eq!(scene.pass(), "stall OwnedByAnotherObject");
    scene.intent.adopt = Some("id-1".into());
    scene.resource().claimed_by = Some("Kind another".into());
    assert_eq!(scene.pass(), "stall OwnedByAnotherObject");
    scene.resource().claimed_by = None;
    assert_eq!(scene.pass(), "settled");
    scene.intent.adopt = None;
    assert_eq!(scene.pass(), "settled");
}

#[test]
fn taking_over_a_final_mark_outlasts_the_flag_but_not_a_copy_of_the_record() {
    let mut scene = with_a_final_mark("name", "there");
    assert_eq!(scene.pass(), "stall OwnedByAnotherCluster");
    scene.intent.take_over_from = vec!["there".into()];
    assert_eq!(scene.pass(), "settled");
    scene.intent.take_over_from.clear();
    assert_eq!(scene.pass(), "settled");
    scene.intent.mark.holder = "a third".into();
    assert_eq!(scene.pass(), "stall OwnedByAnotherCluster");
}
