//! How long work is shown to the user.

/// Starts to show a task. What it returns takes how much is done of how much, and ends the display
/// when dropped.
pub type Progress = fn(&'static str) -> Box<dyn Fn(usize, usize)>;
