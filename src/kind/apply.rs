//! A kind's writes, and what came of them.

use super::{Context, Kind, NewIdentity, TypedCall};
use crate::gate::Permit;
use crate::guard::{Answer, Call, Grade, Problem};

pub trait Apply: Kind {
    /// One request, which carries the mark if there is room for one.
    fn create(
        cx: &Context<'_, Self>,
        permit: &Permit,
        desired: &Self::Desired,
        identity: &NewIdentity,
    ) -> impl Future<Output = Answer> + Send;

    /// One request. `desired` is missing if the spec cannot be resolved, which a teardown must not mind.
    fn send(
        cx: &Context<'_, Self>,
        permit: &Permit,
        call: &TypedCall<Self::Change>,
        observed: &Self::Observed,
        desired: Option<&Self::Desired>,
    ) -> impl Future<Output = Answer> + Send;

    /// What `observed` shows of a call that may have been sent.
    fn grade(call: &TypedCall<Self::Change>, observed: &Self::Observed) -> Grade;

    /// What the cloud says of the call apart from the resource, as in a record of requests.
    fn trace(
        _cx: &Context<'_, Self>,
        _call: &Call,
    ) -> impl Future<Output = Result<Option<Grade>, Problem>> + Send {
        async { Ok(None) }
    }
}
