//! The client against the simulator.

mod https;
