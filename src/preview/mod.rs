//! Works out what a leader would do, and writes nothing.

mod explanation;
mod forecast;
mod plan;
mod progress;
mod survey;

pub use explanation::{Candidate, Condition, Explanation, Label};
pub use forecast::{Action, Forecast, Stage, Step, forecast};
pub use plan::{Plan, Summary};
pub use progress::Progress;
pub use survey::{RegionReport, Survey, ensure_complete};
