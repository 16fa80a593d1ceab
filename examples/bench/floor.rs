//! The least time in which AWS lets a teardown end, computed from the world alone.

use eks_teardown_sim::account::{Account, Item};
use eks_teardown_sim::{Fate, Kind, VPC, World};
use itertools::Itertools;
use std::time::Duration;

/// A published token bucket, drawn on in order of time.
pub struct Bucket {
    tokens: f64,
    burst: f64,
    refill: f64,
    at: f64,
}

impl Bucket {
    pub fn new(burst: f64, refill: f64) -> Self {
        Self { tokens: burst, burst, refill, at: 0.0 }
    }

    /// When a call that is ready at this time can be made.
    fn take(&mut self, ready: f64) -> f64 {
        let start = ready.max(self.at);
        let tokens = self.burst.min(self.tokens + (start - self.at) * self.refill);
        (self.at, self.tokens) = (start + (1.0 - tokens).max(0.0) / self.refill, (tokens - 1.0).max(0.0));
        self.at
    }

    pub fn take_many(&mut self, calls: usize, ready: f64) -> f64 {
        (0..calls).map(|_| self.take(ready)).fold(ready, f64::max)
    }
}

/// In what order the delays meet the deletions, which a rate limit spreads out.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// As the world deals them.
    Dealt,
    /// For one who knew beforehand which deletion will take longest. AWS does not say.
    LongestFirst,
}

/// The time that one complete listing takes: its longest run of pages.
pub fn listing(world: &World) -> f64 {
    let aws = world.aws();
    // ELB has no filters.
    let in_region = [Kind::Balancer, Kind::TargetGroup].map(|kind| aws.living(kind).count().div_ceil(400));
    let in_vpc = [Kind::Interface, Kind::Instance].map(|kind| in_vpc(&aws, kind).div_ceil(1000));
    in_region.into_iter().chain(in_vpc).fold(1, usize::max) as f64 * aws.faults.latency.as_secs_f64()
}

fn in_vpc(aws: &Account, kind: Kind) -> usize {
    aws.living(kind).filter(|it| it.vpc == VPC).count()
}

fn going(aws: &Account, kind: Kind, is_drain: bool) -> Vec<&Item> {
    aws.living(kind).filter(|it| it.fate == Fate::Drained || (!is_drain && it.fate == Fate::Swept)).collect()
}

/// Gives the nth deletion of a kind the nth of its delays, whichever resource that is. The delays are independent
/// draws, so a program fares just as before, but no order of deletion is luckier than another.
pub fn deal_delays(world: &World, is_drain: bool) {
    let mut aws = world.aws();
    let linger = |balancer: &Item| aws.children(&balancer.id).map(|child| child.linger).max().unwrap_or_default();
    let lingers = going(&aws, Kind::Balancer, is_drain).into_iter().map(linger).collect();
    let shutdowns = going(&aws, Kind::Instance, is_drain).into_iter().map(|instance| instance.linger).collect();
    aws.dealt.extend([(Kind::Balancer, lingers), (Kind::Instance, shutdowns)]);
}

/// The world's delays must have been dealt.
pub fn floor(world: &World, is_drain: bool, order: Order) -> f64 {
    let listed = listing(world);
    let aws = world.aws();
    let call = aws.faults.latency.as_secs_f64();
    let count = |kind| going(&aws, kind, is_drain).len();
    let delays = |kind| {
        let mut delays = aws.dealt[&kind].iter().map(Duration::as_secs_f64).collect_vec();
        if order == Order::LongestFirst {
            delays.sort_by(|a, b| b.total_cmp(a));
        }
        delays
    };

    // The gate reads the stack, then its resources and the cluster. Then come the listing, its tags, and the checks.
    let mut elb = Bucket::new(40.0, 10.0);
    let mut start = 2.0 * call + listed;
    let instances_checked = Bucket::new(100.0, 20.0).take_many(count(Kind::Instance), start);
    if count(Kind::Balancer) > 0 {
        let tag_calls = [Kind::Balancer, Kind::TargetGroup].map(|kind| in_vpc(&aws, kind).div_ceil(20));
        start = elb.take_many(tag_calls.iter().sum(), start) + call;
        start = elb.take_many(count(Kind::Balancer) + count(Kind::TargetGroup), start) + call;
    }
    start = start.max(instances_checked);

    // Each load balancer has one group, which is free once its ENIs are gone.
    let mut changes = Bucket::new(20.0, 3.0);
    let release = |linger| elb.take(changes.take(start)) + call + linger;
    let mut groups_freed = delays(Kind::Balancer).into_iter().map(release).collect_vec();
    let mut end = changes.take_many(count(Kind::TargetGroup), start);

    let mut deletions = Bucket::new(100.0, 5.0);
    let leaked = going(&aws, Kind::Interface, is_drain).into_iter().filter(|eni| eni.parent.is_none());
    let deleted = leaked.map(|eni| (&eni.groups, deletions.take(start) + call));
    groups_freed.extend(deleted.into_grouping_map().max_by(|_, a, b| a.total_cmp(b)).into_values());
    let mut group_deletions = Bucket::new(50.0, 5.0);
    for freed in groups_freed.into_iter().sorted_by(f64::total_cmp) {
        end = end.max(group_deletions.take(freed) + call);
    }

    // Drain's nodes wait for its load balancers, whose controller may run on them.
    let (nodes_start, mut terminations) = (if is_drain { end } else { start }, Bucket::new(1000.0, 20.0));
    for shutdown in delays(Kind::Instance) {
        end = end.max(terminations.take(nodes_start) + call + shutdown);
    }
    // A listing confirms any deletion, and then the answer is sent.
    end + if end > start { 2.0 * call } else { call }
}
