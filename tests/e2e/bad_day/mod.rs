//! Faults of Kubernetes, of a replica or of the set-up, none of which may stall the product.

mod leaf_lifetime;
mod own_lease;
