//! Tests of the text form, the verifier, arithmetic and messages.

mod arithmetic;
mod limits;
mod messages;
mod refusals;
mod round_trip;
mod scopes;
