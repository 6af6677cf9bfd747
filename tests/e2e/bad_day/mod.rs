//! Faults of Kubernetes, of a replica or of the set-up, none of which may stall the product.

mod own_lease;
