//! `SETTLE_MODEL_FAULTS` and `SETTLE_MODEL_EDITS` set other bounds.

use settle_model::{Bounds, Report, check};

/// `endings` have to be reached, or the model would prove less than it seems to.
fn explore(report: Report, usual: Bounds, endings: &[&str]) {
    let bound = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let bounds = Bounds {
        faults: bound("SETTLE_MODEL_FAULTS", usual.faults),
        edits: bound("SETTLE_MODEL_EDITS", usual.edits),
    };
    let summary = check(report, bounds).unwrap_or_else(|history| panic!("{history}"));
    println!("{report:?}, {bounds:?}: {summary}");
    for ending in ["Settled", "Gone"].iter().chain(endings) {
        assert!(summary.endings.contains(*ending), "no history ends as {ending}");
    }
}

#[test]
fn a_server_that_is_resized() {
    let endings = ["TooManyFailures", "Reverted", "ApprovalRequired", "OwnedByAnotherCluster"];
    explore(Report::OpenStack, Bounds { faults: 1, edits: 1 }, &endings);
}

#[test]
fn a_job_that_cannot_be_deleted_while_it_starts() {
    explore(Report::Aiven, Bounds { faults: 1, edits: 1 }, &["TooManyFailures", "NameTaken"]);
}

#[test]
fn two_users_of_a_cluster_that_takes_one_change_at_a_time() {
    explore(Report::Ionos, Bounds { faults: 1, edits: 1 }, &["RetryingDaily", "NameTaken"]);
}

#[test]
fn a_desktop_that_lingers_after_its_end() {
    explore(Report::Aws, Bounds { faults: 1, edits: 1 }, &["ApprovalRequired", "ResourceFailed"]);
}
