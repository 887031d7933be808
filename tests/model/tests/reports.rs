//! `SETTLE_MODEL_FAULTS` and `SETTLE_MODEL_EDITS` set other bounds.

use settle_model::{Accident, Bounds, Report, Summary, check, check_rollout};

fn bounds_or(usual: Bounds) -> Bounds {
    let bound = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    Bounds {
        faults: bound("SETTLE_MODEL_FAULTS", usual.faults),
        edits: bound("SETTLE_MODEL_EDITS", usual.edits),
    }
}

/// `endings` have to be reached, or the model would prove less than it seems to.
fn judge(title: &str, outcome: Result<Summary, String>, endings: &[&str]) {
    let summary = outcome.unwrap_or_else(|history| panic!("{history}"));
    println!("{title}: {summary}");
    for ending in ["Settled", "Gone"].iter().chain(endings) {
        assert!(summary.endings.contains(*ending), "no history ends as {ending}");
    }
}

fn explore(report: Report, accident: Option<Accident>, usual: Bounds, endings: &[&str]) {
    let bounds = bounds_or(usual);
    judge(&format!("{report:?}, {accident:?}, {bounds:?}"), check(report, accident, bounds), endings);
}

#[test]
fn a_server_behind_a_balancer() {
    let bounds = bounds_or(Bounds { faults: 1, edits: 1 });
    judge(&format!("A rollout, {bounds:?}"), check_rollout(bounds), &["ReadinessFailed", "TooManyFailures"]);
}

#[test]
fn a_server_that_is_resized() {
    let endings = ["TooManyFailures", "Reverted", "ApprovalRequired", "OwnedByAnotherCluster"];
    explore(Report::OpenStack, None, Bounds { faults: 1, edits: 1 }, &endings);
}

#[test]
fn a_job_that_cannot_be_deleted_while_it_starts() {
    explore(Report::Aiven, None, Bounds { faults: 1, edits: 1 }, &["TooManyFailures", "NameTaken"]);
}

#[test]
fn two_users_of_a_cluster_that_takes_one_change_at_a_time() {
    explore(Report::Ionos, None, Bounds { faults: 1, edits: 1 }, &["RetryingDaily", "NameTaken"]);
}

#[test]
fn a_desktop_that_lingers_after_its_end() {
    explore(Report::Aws, None, Bounds { faults: 1, edits: 1 }, &["ApprovalRequired", "ResourceFailed"]);
}

/// Beside an accident, each has a run of its own. Both together take many times the states.
const A_FAULT: Bounds = Bounds { faults: 1, edits: 0 };
const AN_EDIT: Bounds = Bounds { faults: 0, edits: 1 };

#[test]
fn accident_of_too_many_deletions() {
    use Report::*;
    for (report, bounds) in [(OpenStack, A_FAULT), (OpenStack, AN_EDIT), (Aiven, AN_EDIT), (Aws, AN_EDIT)] {
        explore(report, Some(Accident::MassDeletion), bounds, &["MassDeletion", "Left"]);
    }
}

#[test]
fn accident_of_a_deleted_crd() {
    for bounds in [A_FAULT, AN_EDIT] {
        explore(Report::OpenStack, Some(Accident::CrdRemoval), bounds, &["Left"]);
    }
}

#[test]
fn accident_of_a_copied_mark() {
    for bounds in [A_FAULT, AN_EDIT] {
        explore(Report::OpenStack, Some(Accident::CopiedMark), bounds, &["Duplicate"]);
    }
}

#[test]
fn accident_of_a_restore_into_a_second_cluster() {
    explore(Report::Aiven, Some(Accident::Restore), A_FAULT, &["OwnedByAnotherCluster", "Left"]);
}

#[test]
fn accident_of_a_replacement_that_could_not_be_created() {
    explore(Report::Aws, Some(Accident::RefusedInputs), A_FAULT, &["NotPossible"]);
}
