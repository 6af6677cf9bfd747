//! Small pure functions that know no Node or guest.

mod duration;
mod label;
mod text;

pub use duration::parse_duration;
pub use label::{is_label_key, is_label_value};
pub use text::{count, printable, some_of};
