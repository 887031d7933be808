//! Runs one test for each kind, and names the kind and the scenario of each failure.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::sample::Sample;

thread_local! {
    static SCENARIO: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Names what this thread does from here on.
pub fn scenario(name: impl ToString) {
    SCENARIO.set(name.to_string());
}

/// `catalog` has each kind after its cloud. `SETTLE_KIND=Network,Subnet` picks some. Returns each kind's outcome.
pub fn for_each_kind<T: Send>(
    catalog: &[(&str, &str)],
    is_wanted: impl Fn(&(&str, &str)) -> bool,
    threads: usize,
    test: impl Fn(&Sample) -> T + Sync,
) -> Vec<T> {
    let kinds = Vec::from_iter(picked(catalog).into_iter().filter(|it| is_wanted(it)));
    let next = AtomicUsize::new(0);
    let work = || {
        let mine = std::iter::from_fn(|| kinds.get(next.fetch_add(1, Ordering::Relaxed)));
        Vec::from_iter(mine.map(|(cloud, kind)| attempt(cloud, kind, &test)))
    };
    let outcomes = std::thread::scope(|scope| {
        let workers = Vec::from_iter((0..threads).map(|_| scope.spawn(work)));
        Vec::from_iter(workers.into_iter().flat_map(|worker| worker.join().unwrap()))
    });
    let failures = Vec::from_iter(outcomes.iter().filter_map(|it| it.as_ref().err().cloned()));
    assert!(failures.is_empty(), "SETTLE_KIND=KIND runs one of these alone:\n{}", failures.join("\n"));
    println!("{} kinds passed", kinds.len());
    outcomes.into_iter().flatten().collect()
}

fn picked<'a>(catalog: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
    let Ok(names) = std::env::var("SETTLE_KIND") else { return catalog.to_vec() };
    let named = |name: &str| {
        let found = catalog.iter().find(|(_, kind)| kind.eq_ignore_ascii_case(name));
        *found.unwrap_or_else(|| panic!("SETTLE_KIND names {name:?}, which is not in settle::catalog"))
    };
    names.split(',').map(named).collect()
}

fn attempt<T>(cloud: &str, kind: &str, test: impl Fn(&Sample) -> T) -> Result<T, String> {
    let sample = Sample::read(cloud, kind)?;
    scenario("setting up");
    catch_unwind(AssertUnwindSafe(|| test(&sample))).map_err(|panic| {
        let words = panic.downcast_ref::<String>().map(|it| &**it).or(panic.downcast_ref::<&str>().copied());
        format!("FAILED {kind}, {}: {:.600}", SCENARIO.take(), words.unwrap_or_default().replace('\n', " "))
    })
}
