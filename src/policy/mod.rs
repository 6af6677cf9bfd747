//! The domain types and every rule, as pure functions: no I/O and no clock.
//!
//! [`decide`] either answers or names the facts that it lacks. Admission, the controller, `plan`
//! and `explain` all get their answers from it.

mod addresses;
mod admit;
mod context;
mod decision;
mod deletion;
mod facts;
mod guest;
mod handover;
mod identity;
pub mod keys;
mod labels;
mod node;
mod power;
mod provider_id;
mod reason;
mod reconcile;
mod records;
mod rivals;
mod roster;
mod snapshot;
#[cfg(test)]
mod tests;
mod text;
mod uuid;
mod wanted_labels;

pub use context::{Input, Occasion, Review, Rules, World};
pub use decision::{Change, Decision, Report, State, Timers};
pub use facts::{Cause, Coverage, Fact, Facts, Heartbeat, Interface, Need, Occupant, Power};
pub use guest::{Guest, GuestConfig, GuestId, Kind, Listed, Region, Row};
pub use labels::owned_labels;
pub use node::{Address, Node, Taint, differences};
pub use reason::{Code, Reason, Severity};
pub use roster::Roster;
pub use snapshot::{ClusterView, HaGroups, Health, Snapshot};
pub use text::printable;
pub use uuid::Uuid;

use context::Context;

pub enum Step {
    Ask(Vec<Need>),
    Done(Box<Decision>),
}

pub fn decide(input: &Input, world: &World) -> Step {
    let mut context = Context::new(input, world);
    let outcome = if let Some(reason) = hands_off(input) {
        context.decision.state = State::Ignored;
        context.hold(reason);
        Ok(())
    } else if let Occasion::Admission(review) = input.occasion {
        admit::admit(&mut context, review)
    } else {
        reconcile::reconcile(&mut context)
    };
    match outcome {
        Ok(()) => Step::Done(Box::new(context.decision)),
        Err(needs) => Step::Ask(needs),
    }
}

fn hands_off(input: &Input) -> Option<Reason> {
    if input.node.is_ignored(&input.rules.settings) {
        return Some(Code::Ignored.because("the ignore label or ignore_selector matches"));
    }
    let stored = match input.occasion {
        Occasion::Admission(review) => review.old?,
        _ => input.node,
    };
    records::from_later_release(stored).then(|| {
        Code::NewerFormat.because("a later release wrote this Node's annotations; upgrade again")
    })
}
