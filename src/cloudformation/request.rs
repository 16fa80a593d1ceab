//! The event, read so leniently that anything with a `ResponseURL` can be answered.

use crate::plan::{Memory, Phase};
use crate::template::{DRAIN_TYPE, SWEEP_TYPE};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const CONTINUATION: &str = "EksTeardownContinuation";
const LONGEST_WAIT: i64 = 3600;

/// What one invocation hands to the next, inside the original event. This is a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Continuation {
    pub version: u32,
    /// How many invocations came before.
    pub hops: u32,
    /// When CloudFormation began to wait.
    pub started_at: Timestamp,
    #[serde(default)]
    pub memory: Memory,
}

/// It has no `Debug`, since whoever holds the URL can answer for us.
pub struct Request(Value);

impl Request {
    pub fn new(event: Value) -> Option<Self> {
        event["ResponseURL"].is_string().then_some(Self(event))
    }

    pub fn field(&self, name: &str) -> &str {
        self.0[name].as_str().unwrap_or_default()
    }

    pub fn phase(&self) -> Option<Phase> {
        let types = [(DRAIN_TYPE, Phase::Drain), (SWEEP_TYPE, Phase::Sweep)];
        types
            .into_iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(self.field("ResourceType")))
            .map(|(_, phase)| phase)
    }

    pub fn properties(&self) -> &Value {
        &self.0["ResourceProperties"]
    }

    pub fn old_properties(&self) -> &Value {
        &self.0["OldResourceProperties"]
    }

    /// Read apart from the other properties: even a request with bad ones must be answered in time.
    pub fn service_timeout(&self) -> SignedDuration {
        let given = super::properties::scalar(&self.properties()["ServiceTimeout"]).and_then(|text| text.parse().ok());
        SignedDuration::from_secs(given.unwrap_or(LONGEST_WAIT).clamp(1, LONGEST_WAIT))
    }

    pub fn continuation(&self, now: Timestamp) -> Continuation {
        Continuation::deserialize(&self.0[CONTINUATION]).unwrap_or_else(|_| {
            // The event may have been queued or retried. If its URL's age says that no one can still be waiting, then
            // either the gate will stop us, or the wait began later than the signing.
            let signed_at = self.signed_at().filter(|time| *time <= now && now < *time + self.service_timeout());
            Continuation { version: 1, hops: 0, started_at: signed_at.unwrap_or(now), memory: Memory::default() }
        })
    }

    fn signed_at(&self) -> Option<Timestamp> {
        let url = reqwest::Url::parse(self.field("ResponseURL")).ok()?;
        url.query_pairs().find(|(name, _)| name == "X-Amz-Date")?.1.parse().ok()
    }

    pub fn continued(&self, continuation: &Continuation) -> Value {
        let mut event = self.0.clone();
        event[CONTINUATION] = json!(continuation);
        event
    }
}
