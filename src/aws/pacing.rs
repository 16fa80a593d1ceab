//! Keeps our calls within AWS's published rates, and repeated polling within a quarter of them.

use super::calls::{Call, Service};
use leaky_bucket::RateLimiter;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// A first listing, a one-off check or a deletion.
    Full,
    /// A repeated read, which must leave room for the rest of the account.
    Polling,
}

/// A token bucket: its name, its burst and its refill a second.
type Limit = (&'static str, usize, f64);

/// A service, a bucket's name, and whether this is the share of it that polling may use.
type Key = (Service, &'static str, bool);

fn published(call: Call) -> Vec<Limit> {
    let Call(service, action) = call;
    match service {
        Service::Ec2 => vec![match action {
            _ if call.reads() => (action, 100, 20.0),
            "DeleteNetworkInterface" | "DeleteVolume" | "TerminateInstances" => (action, 100, 5.0),
            "DeleteVpcEndpoints" => (action, 4, 0.3),
            _ => (action, 50, 5.0),
        }],
        Service::Elb | Service::ElbV2 if call.reads() => vec![("all", 40, 10.0)],
        Service::Elb | Service::ElbV2 => vec![("changes", 20, 3.0), ("all", 40, 10.0)],
        Service::Route53 => vec![("all", 50, 10.0)],
        // AWS publishes no figure for the others.
        _ => vec![("all", 40, 10.0)],
    }
}

#[derive(Default)]
pub struct Buckets {
    limiters: RefCell<HashMap<Key, Rc<RateLimiter>>>,
    /// An earlier invocation has just been at work, and may have spent the account's bursts of deletions.
    pub resumed: Cell<bool>,
}

impl Buckets {
    pub async fn admit(&self, call: Call, pace: Pace) {
        for (name, burst, rate) in published(call) {
            if pace == Pace::Polling {
                self.bucket((call.0, name, true), burst / 4, rate / 4.0).acquire_one().await;
            }
            // Calls do not arrive as evenly as they leave, so a tenth of the burst is left as slack.
            self.bucket((call.0, name, false), burst - burst / 10, rate).acquire_one().await;
        }
    }

    /// TerminateInstances has a second bucket, counted in instances.
    pub async fn admit_terminations(&self, instances: usize) {
        self.bucket((Service::Ec2, "instances", false), 950, 20.0).acquire(instances).await;
    }

    fn bucket(&self, key: Key, burst: usize, rate: f64) -> Rc<RateLimiter> {
        let interval = Duration::from_millis((1000.0 / rate).ceil() as u64);
        let is_for_deletions = matches!(key.1, "changes" | "instances") || key.1.starts_with("Delete");
        let initial = if self.resumed.get() && is_for_deletions { 1 } else { burst };
        let new = || Rc::new(RateLimiter::builder().max(burst).initial(initial).refill(1).interval(interval).build());
        self.limiters.borrow_mut().entry(key).or_insert_with(new).clone()
    }
}
