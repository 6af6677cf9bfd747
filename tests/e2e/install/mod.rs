//! The chart, the plain manifests and the serving certificate.

mod incumbent_values;
mod lifecycle;
mod rendering;
mod rights;
mod rotation;
mod serving;
mod support;
