//! Model-checks settle's guard: the very source that ships, between a model of its driver and a model of a cloud.
//!
//! | Module | Models |
//! |---|---|
//! | `cloud` | The four reported clouds |
//! | `kind` | What a kind makes of such a cloud for the guard |
//! | `time` | Time, as ages that stop growing once they no longer matter, so that the states are finite |
//! | `world` | All the state |
//! | `driver` | A reconcile, one effect at a time |
//! | `events` | Users, outsiders and faults |
//! | `accidents` | Mass deletion, a CRD's removal, a copied mark, a restore and refused inputs |
//! | `service` | A guest, and a pool member that is drained |
//! | `promises` | What always has to hold |
//! | `convergence` | What has to happen once the faults stop |

mod accidents;
mod cloud;
mod convergence;
mod driver;
mod events;
mod kind;
mod promises;
mod service;
mod time;
mod world;

use std::collections::BTreeSet;
use std::fmt;

use stateright::{Checker, HasDiscoveries, Model, Property};

pub use accidents::Accident;
pub use cloud::Report;
use convergence::Convergence;
use events::Action;
use promises::Promise;
use world::World;

/// How much may happen in one history. Approvals, the deletion, time and the cloud's own work are free.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bounds {
    pub faults: u8,
    pub edits: u8,
}

struct Check {
    report: Report,
    accident: Option<Accident>,
    is_of_a_service: bool,
    bounds: Bounds,
    convergence: Convergence,
}

impl Model for Check {
    type State = World;
    type Action = Action;

    fn init_states(&self) -> Vec<World> {
        if self.is_of_a_service {
            let in_service = |is_frail| {
                let mut world = World::new(self.report, None, self.bounds, false);
                world.begin_service(is_frail);
                world
            };
            return [false, true].map(in_service).into();
        }
        let is_edited = self.bounds.edits > 0 || self.accident == Some(Accident::RefusedInputs);
        let policies: &[bool] = if self.report.has_shape() && is_edited { &[false, true] } else { &[false] };
        policies.iter().map(|&auto| World::new(self.report, self.accident, self.bounds, auto)).collect()
    }

    fn actions(&self, world: &World, actions: &mut Vec<Action>) {
        if world.broken.is_none() {
            world.possible_actions(actions);
        }
    }

    fn next_state(&self, world: &World, action: Action) -> Option<World> {
        let mut next = world.clone();
        next.perform(action);
        Some(next).filter(|next| next != world)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("safety", |_, world: &World| world.broken.is_none()),
            Property::always("convergence", |check: &Self, world| check.convergence.holds_from(world)),
        ]
    }
}

pub struct Summary {
    pub states: usize,
    /// The most steps that it took to come to rest.
    pub longest_way: u32,
    /// The reasons with which it came to rest, and `Settled`, `Gone`, and `Left` for a resource that outlives its object.
    pub endings: BTreeSet<String>,
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { states, longest_way, endings } = self;
        write!(out, "{states} states; at rest within {longest_way} steps, as one of {endings:?}")
    }
}

/// Explores every state within `bounds`. The error is a shortest history that breaks a promise.
pub fn check(report: Report, accident: Option<Accident>, bounds: Bounds) -> Result<Summary, String> {
    explore(Check { report, accident, is_of_a_service: false, bounds, convergence: Convergence::default() })
}

/// The same for a running server behind a balancer.
pub fn check_rollout(bounds: Bounds) -> Result<Summary, String> {
    let (report, convergence) = (Report::OpenStack, Convergence::default());
    explore(Check { report, accident: None, is_of_a_service: true, bounds, convergence })
}

fn explore(check: Check) -> Result<Summary, String> {
    let checker = check.checker().finish_when(HasDiscoveries::AnyFailures).spawn_bfs().join();
    let Some(path) = checker.discovery("safety").or_else(|| checker.discovery("convergence")) else {
        let (longest_way, endings) = checker.model().convergence.findings();
        return Ok(Summary { states: checker.unique_state_count(), longest_way, endings });
    };
    let last = path.last_state().clone();
    let line = |(world, action): (World, Option<Action>)| match action {
        Some(action) => format!("{world}\n  {action:?}\n"),
        None => format!("{world}\n"),
    };
    let history: String = path.into_vec().into_iter().map(line).collect();
    let (promise, sequel) = last.broken.map_or_else(|| convergence::explain(&last), |it| (it, String::new()));
    Err(format!("{history}{sequel}broken: {promise:?}"))
}

impl World {
    fn require(&mut self, holds: bool, promise: Promise) {
        self.broken = self.broken.or((!holds).then_some(promise));
    }
}
