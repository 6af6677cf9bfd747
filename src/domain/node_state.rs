//! What the search for a Node's guest came to.

use serde::Serialize;
use strum::{Display, EnumIter, IntoStaticStr};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Display,
    EnumIter,
    IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum NodeState {
    /// Its guest was found.
    Bound,
    /// No guest is this Node, and none ever was.
    Unmatched,
    /// It names a guest that is no longer to be seen.
    Missing,
    /// Several guests fit, or another Node holds the one that does.
    Contested,
    #[default]
    Unknown,
    Ignored,
}
