//! The client against the simulator.

mod https;
mod odd_answers;
