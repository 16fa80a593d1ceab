//! What one invocation hands to the next. The load balancers, which cannot be observed again once they are gone, are
//! noted in the cluster too.

use super::{Checks, Id};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// This is a stored format: add fields with defaults, and rename none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// By handle.
    #[serde(default)]
    pub load_balancers: BTreeMap<Id, Noted>,
    /// When each wait with a limit began, so that it outlasts an invocation.
    #[serde(default)]
    pub waiting_since: BTreeMap<Id, jiff::Timestamp>,
    #[serde(default)]
    pub checks: Checks,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Noted {
    pub dns: String,
    /// A tag proved that it was the cluster's. Otherwise an object only pointed at it.
    pub proven: bool,
    pub made_for: Option<String>,
}
