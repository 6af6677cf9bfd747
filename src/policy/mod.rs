//! Every rule, as pure functions: no I/O and no clock.
//!
//! [`decide`] either answers or names the facts that it lacks. Admission, the controller, `plan`
//! and `explain` all get their answers from it.

mod addresses;
mod admit;
mod claims;
mod context;
mod decision;
mod deletion;
mod facts;
mod handover;
mod identity;
mod labels;
mod matched;
mod power;
mod provider_id;
mod reconcile;
#[cfg(test)]
mod tests;
mod wanted_labels;

pub use context::{Input, Review, Trigger, World};
pub use decision::{Change, Decision, Timers, Trace};
pub use facts::{Facts, Need};
pub use labels::owned_labels;

use context::Context;

use crate::domain::{Code, NodeState, Reason, from_later_release};

pub enum Step {
    Ask(Vec<Need>),
    Done(Box<Decision>),
}

pub fn decide(input: &Input, world: &World) -> Step {
    let mut context = Context::new(input, world);
    let outcome = if let Some(reason) = hands_off(input) {
        context.decision.state = NodeState::Ignored;
        context.hold(reason);
        Ok(())
    } else if let Trigger::Admission(review) = input.trigger {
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
    if input.node.is_ignored(&input.policy.settings) {
        return Some(Code::Ignored.because("the ignore label or ignore_selector matches"));
    }
    let stored = match input.trigger {
        Trigger::Admission(review) => review.old?,
        _ => input.node,
    };
    from_later_release(stored).then(|| {
        Code::NewerFormat.because("a later release wrote this Node's annotations; upgrade again")
    })
}
