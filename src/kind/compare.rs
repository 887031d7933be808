//! How a resource differs from its spec, and the steps that mend that.

use super::{Author, Context, Findings, Kind, Label, Resolver};
use crate::guard::{Confirmation, Difference, Mark, Problem, Readiness, Step, Target};

pub trait Compare: Kind {
    /// With no `observed`, it also checks every input that a create depends on.
    fn resolve(
        cx: &Context<'_, Self>,
        spec: &Self::Spec,
        observed: Option<&Self::Observed>,
        resolver: &mut Resolver<'_>,
    ) -> impl Future<Output = Result<Self::Desired, Problem>> + Send;

    /// The fields that the spec manages.
    fn targets(desired: &Self::Desired) -> Vec<Target>;

    /// `applied` names the fields that settle has set, the only ones that it may remove (G10).
    fn diff(desired: &Self::Desired, observed: &Self::Observed, applied: &[&str]) -> Vec<Difference>;

    /// False if `observed` shows that it does not use that resource. Otherwise what the spec has dropped counts as used
    /// until no difference at all is left.
    fn may_use(_observed: &Self::Observed, _kind: &str, _handle: &str) -> bool {
        true
    }

    /// The steps that remain to delete it. `spec` is missing if it cannot be read.
    fn teardown(spec: Option<&Self::Spec>, observed: &Self::Observed) -> Vec<Step>;

    /// The step that takes back what settle has laid on its dependants, where that keeps them from going first.
    fn withdrawal(_spec: Option<&Self::Spec>, _observed: &Self::Observed, _applied: &[&str]) -> Option<Step> {
        None
    }

    /// The step that sets the mark, or clears it, if the resource takes that in its present state.
    fn mark(_observed: &Self::Observed, _mark: Option<&Mark>) -> Option<Step> {
        None
    }

    /// The [`Summary::likeness`](super::Summary::likeness) of a resource that is made from `desired`.
    fn likeness(_desired: &Self::Desired) -> Option<String> {
        None
    }

    /// The [`Summary::label`](super::Summary::label) of a resource that is made from `desired`.
    fn label(_desired: &Self::Desired) -> Option<Label> {
        None
    }

    /// Why a usable resource cannot do without its predecessor yet.
    fn predecessor_stays(_desired: &Self::Desired) -> Option<crate::guard::Problem> {
        None
    }

    /// How many of the resource's users can [let go](Resolver::asked_to_let_go) for its change (G13).
    fn dependants_let_go(_desired: &Self::Desired) -> crate::guard::LettingGo {
        Default::default()
    }

    /// What comparing has found that is no difference: in words, and as members of `status.atProvider`.
    fn findings(_desired: &Self::Desired) -> Findings {
        Findings::default()
    }

    /// The latest change that explains drift in `field`, where the cloud keeps a record. It cannot fail.
    fn author_of(
        _cx: &Context<'_, Self>,
        _id: &str,
        _field: &str,
    ) -> impl Future<Output = Option<Author>> + Send {
        async { None }
    }

    /// Its traffic and its checks (G14). It is asked only around a disruptive step, and makes calls only with `may_read`.
    fn readiness(
        _cx: &Context<'_, Self>,
        _spec: &Self::Spec,
        _observed: &Self::Observed,
        _resolver: &Resolver<'_>,
        _may_read: bool,
    ) -> impl Future<Output = Option<Readiness>> + Send {
        async { None }
    }

    /// Where the spec asks for a copy before data is lost: the step that makes one, which `trace` grades.
    fn copy(_spec: &Self::Spec, _observed: &Self::Observed) -> Option<Result<Step, Problem>> {
        None
    }

    fn confirmation(_spec: &Self::Spec) -> Confirmation {
        Confirmation::default()
    }
}
