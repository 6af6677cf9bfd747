//! Real API servers, the simulator and the product on loopback.
