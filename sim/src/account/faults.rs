//! What comes between a caller and the account: rate limits, errors, short pages and stale reads.

use super::wire::Request;
use super::{Account, Item, Kind, Refusal};
use serde_json::{Map, Value};
use std::collections::BTreeSet;
use std::ops::Bound;
use std::time::Duration;

#[derive(Clone, Default)]
pub struct Faults {
    pub latency: Duration,
    /// The share of calls that are throttled for no reason of the caller's, and of those that meet a server error.
    pub throttling: f64,
    pub server_errors: f64,
    pub page_size: Option<usize>,
    pub empty_pages: bool,
    /// How far behind a listing may be.
    pub staleness: Duration,
    /// Actions that always get this error code.
    pub refused: Vec<(&'static str, &'static str)>,
    /// Which of these have struck.
    pub struck: BTreeSet<&'static str>,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// As IAM names it.
    pub action: String,
    /// The ARN of each resource that IAM would judge, with its context keys. A listing has none.
    pub resources: Vec<(String, Map<String, Value>)>,
    pub error: Option<String>,
}

impl Call {
    pub fn changes(&self) -> bool {
        !["Describe", "List", "Get", "Invoke", "AssumeRole"]
            .iter()
            .any(|verb| self.action.contains(&format!(":{verb}")))
    }

    pub fn was_throttled(&self) -> bool {
        matches!(self.error.as_deref(), Some("Throttling" | "RequestLimitExceeded"))
    }
}

/// The published buckets that a call draws on: name, burst, refill a second, and the call's cost.
fn buckets(api: &str, request: &Request) -> Vec<(String, f64, f64, f64)> {
    let action = request.action;
    let reads = action.starts_with("Describe") || action.starts_with("List");
    let one = |name: &str, burst, refill| (name.to_string(), burst, refill, 1.0);
    match (api, action) {
        ("ec2", _) if reads => vec![one(action, 100.0, 20.0)],
        ("ec2", "TerminateInstances") => {
            let instances = request.list("InstanceId").len() as f64;
            vec![one(action, 100.0, 5.0), ("instances".into(), 1000.0, 20.0, instances)]
        }
        ("ec2", "DeleteNetworkInterface" | "DeleteVolume") => vec![one(action, 100.0, 5.0)],
        ("ec2", "DeleteVpcEndpoints") => vec![one(action, 4.0, 0.3)],
        ("ec2", _) => vec![one(action, 50.0, 5.0)],
        ("elb" | "elbv2", _) if reads => vec![one(api, 40.0, 10.0)],
        ("elb" | "elbv2", _) => vec![one(api, 40.0, 10.0), one(&format!("{api} changes"), 20.0, 3.0)],
        ("route53", _) => vec![one(api, 50.0, 10.0)],
        _ => Vec::new(),
    }
}

impl Account {
    fn strikes(&mut self, fault: &'static str, chance: f64) -> bool {
        let strikes = self.dice.f64() < chance;
        self.faults.struck.extend(strikes.then_some(fault));
        strikes
    }

    pub(super) fn admit(&mut self, api: &str, request: &Request) -> Result<(), Refusal> {
        let action = request.action;
        let throttled = match api {
            "ec2" => Refusal { status: 503, ..Refusal::new("RequestLimitExceeded", "Request limit exceeded.") },
            _ => Refusal::new("Throttling", "Rate exceeded"),
        };
        if let Some((_, code)) = self.faults.refused.iter().find(|(refused, _)| *refused == action) {
            return Err(Refusal::new(code, format!("{action} is refused")));
        }
        if self.strikes("throttling", self.faults.throttling) {
            return Err(throttled);
        }
        if self.strikes("server error", self.faults.server_errors) {
            return Err(Refusal { status: 500, ..Refusal::new("InternalError", "An internal error has occurred") });
        }
        for (name, burst, refill, cost) in buckets(api, request) {
            let (tokens, then) = self.buckets.entry(name).or_insert((burst, self.now));
            (*tokens, *then) = (burst.min(*tokens + (self.now - *then).as_secs_f64() * refill), self.now);
            if *tokens < cost {
                return Err(throttled);
            }
            *tokens -= cost;
        }
        Ok(())
    }

    /// One page of a listing as it stood a moment ago, and the token for the next. `only` narrows it by id.
    pub(super) fn page(
        &mut self,
        kind: Kind,
        only: Option<BTreeSet<String>>,
        token: Option<&str>,
        most: Option<&str>,
        wanted: impl Fn(&Item) -> bool,
    ) -> (Vec<Item>, Option<String>) {
        if token.is_none()
            && most.is_some()
            && self.strikes("empty page", if self.faults.empty_pages { 0.2 } else { 0.0 })
        {
            return (Vec::new(), Some("!".into()));
        }
        let seen_at = self.now.checked_sub(self.faults.staleness.mul_f64(self.dice.f64())).unwrap_or(self.now);
        let size = most
            .and_then(|most| most.parse().ok())
            .map_or(usize::MAX, |most: usize| most.min(self.faults.page_size.unwrap_or(most)));
        let is_visible = |item: &&Item| {
            item.born <= Some(seen_at.max(self.request_began)) && item.gone.is_none_or(|gone| gone > seen_at)
        };
        let ids = only.as_ref().or(self.by_kind.get(&kind)).into_iter();
        let ids =
            ids.flat_map(|ids| ids.range::<str, _>((Bound::Included(token.unwrap_or_default()), Bound::Unbounded)));
        let mut found =
            ids.filter_map(|id| self.items.get(id)).filter(is_visible).filter(|item| item.kind == kind && wanted(item));
        let (page, next): (Vec<_>, _) =
            (found.by_ref().take(size).cloned().collect(), found.next().map(|item| item.id.clone()));
        self.faults.struck.extend(page.iter().any(|item| item.gone.is_some()).then_some("stale read"));
        self.faults.struck.extend(next.is_some().then_some("short page"));
        (page, next)
    }
}
