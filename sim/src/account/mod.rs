//! The account's state, and what AWS does with it whoever asks.

mod ec2;
mod elb;
mod faults;
mod others;
pub mod stacks;
pub(crate) mod wire;

pub use faults::{Call, Faults};
pub use others::record_id;
pub use wire::Refusal;

use crate::seconds;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::Duration;
use tokio::time::Instant;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    #[default]
    Vpc,
    Subnet,
    Balancer,
    Classic,
    TargetGroup,
    Interface,
    Group,
    Rule,
    Instance,
    Volume,
    Template,
    Profile,
    Endpoint,
    EndpointService,
    Zone,
    Record,
    Certificate,
    /// A certificate's belief that a load balancer uses it.
    Use,
}

/// What must become of a resource or an object.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fate {
    /// Gone once Drain has done its work, and in any case after Sweep.
    Drained,
    Swept,
    /// Never deleted, and never changed.
    #[default]
    Stays,
    Either,
}

/// Any resource. Each kind uses the fields that it has a use for.
#[derive(Clone, Debug, Default)]
pub struct Item {
    pub kind: Kind,
    pub id: String,
    pub name: String,
    pub vpc: String,
    pub tags: BTreeMap<String, String>,
    pub fate: Fate,
    pub groups: Vec<String>,
    /// An ENI's or a rule's description, a load balancer's host name, a record's value, an endpoint's service.
    pub text: String,
    /// What it is attached to, or part of.
    pub parent: Option<String>,
    /// The group that a rule names, a use's certificate, a record's set identifier, an instance's profile.
    pub peer: Option<String>,
    pub address: String,
    pub targets: Vec<String>,
    /// A record's type, with ` alias` after it for an alias. A rule's direction.
    pub variety: &'static str,
    pub protected: bool,
    pub managed: bool,
    /// An ENI that an AWS service made.
    pub requester_managed: bool,
    /// It is only detached when its parent goes.
    pub outlives_parent: bool,
    pub leaving: bool,
    /// How long it takes to go: an instance once terminated, anything else once its parent is gone.
    pub linger: Duration,
    pub born: Option<Instant>,
    pub gone: Option<Instant>,
    /// The product asked to delete or change it.
    pub touched: bool,
}

pub struct Cluster {
    pub created_at: f64,
    pub status: &'static str,
    pub protected: bool,
    pub vpc: String,
    pub endpoint: String,
    pub authority: String,
    pub node_groups: Vec<String>,
}

type Timer = Box<dyn FnOnce(&mut Account) + Send>;

pub struct Account {
    pub clusters: BTreeMap<String, Cluster>,
    pub stacks: Vec<stacks::Stack>,
    pub faults: Faults,
    pub calls: Vec<Call>,
    pub dice: fastrand::Rng,
    pub recursion_allowed: bool,
    /// Delays that are dealt in turn to each load balancer or instance as it is deleted, in place of its own.
    pub dealt: HashMap<Kind, VecDeque<Duration>>,
    /// What is older than this is never hidden by a stale read.
    pub request_began: Instant,
    pub(crate) invocations: Vec<String>,
    pub(crate) now: Instant,
    items: HashMap<String, Item>,
    by_kind: BTreeMap<Kind, BTreeSet<String>>,
    /// By id, whatever has named it as its parent, its peer or one of its groups.
    users: HashMap<String, Vec<String>>,
    timers: BTreeMap<(Instant, u64), Timer>,
    buckets: HashMap<String, (f64, Instant)>,
    serial: u64,
}

impl Account {
    pub fn new(seed: u64) -> Self {
        Self {
            clusters: BTreeMap::new(),
            stacks: Vec::new(),
            faults: Faults::default(),
            calls: Vec::new(),
            dice: fastrand::Rng::with_seed(seed),
            recursion_allowed: true,
            dealt: HashMap::new(),
            request_began: Instant::now(),
            invocations: Vec::new(),
            now: Instant::now(),
            items: HashMap::new(),
            by_kind: BTreeMap::new(),
            users: HashMap::new(),
            timers: BTreeMap::new(),
            buckets: HashMap::new(),
            serial: 0,
        }
    }

    pub fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// An item with no id gets one with this prefix.
    pub fn add(&mut self, prefix: &str, mut item: Item) -> String {
        if item.id.is_empty() {
            item.id = format!("{prefix}-{:017x}", self.serial());
        }
        let id = item.id.clone();
        for used in item.groups.iter().chain(&item.parent).chain(&item.peer) {
            self.users.entry(used.clone()).or_default().push(id.clone());
        }
        self.by_kind.entry(item.kind).or_default().insert(id.clone());
        self.items.insert(id.clone(), Item { born: Some(self.now), ..item });
        id
    }

    pub fn item(&mut self, id: &str) -> &mut Item {
        self.items.get_mut(id).unwrap_or_else(|| panic!("{id} was never made"))
    }

    pub fn exists(&self, id: &str) -> bool {
        self.items.get(id).is_some_and(|item| item.gone.is_none())
    }

    /// Those that are gone too.
    pub fn all(&self) -> impl Iterator<Item = &Item> {
        self.by_kind.values().flatten().map(|id| &self.items[id])
    }

    pub fn living(&self, kind: Kind) -> impl Iterator<Item = &Item> {
        self.by_kind.get(&kind).into_iter().flatten().map(|id| &self.items[id]).filter(|item| item.gone.is_none())
    }

    pub fn users(&self, id: &str) -> impl Iterator<Item = &Item> {
        self.users.get(id).into_iter().flatten().map(|id| &self.items[id]).filter(|item| item.gone.is_none())
    }

    pub fn children<'a>(&'a self, id: &'a str) -> impl Iterator<Item = &'a Item> {
        self.users(id).filter(move |item| item.parent.as_deref() == Some(id))
    }

    pub fn later(&mut self, delay: Duration, action: impl FnOnce(&mut Account) + Send + 'static) {
        let key = (self.now + delay, self.serial());
        self.timers.insert(key, Box::new(action));
    }

    pub(crate) fn tick(&mut self) {
        while let Some(timer) = self.timers.first_entry().filter(|timer| timer.key().0 <= Instant::now()) {
            self.now = timer.key().0;
            timer.remove()(self);
        }
        self.now = Instant::now();
    }

    /// Deletes it as its API would, with that API's refusals.
    pub fn remove(&mut self, id: &str) -> Result<(), Refusal> {
        let Some(item) = self.items.get(id).filter(|item| item.gone.is_none() && !item.leaving) else { return Ok(()) };
        let holds = |kind| {
            self.users(id).any(|user| user.kind == kind && (kind != Kind::Rule || user.parent.as_deref() != Some(id)))
        };
        let code = match item.kind {
            Kind::Balancer | Kind::Instance if item.protected || item.managed => "OperationNotPermitted",
            Kind::Balancer if holds(Kind::EndpointService) => "ResourceInUse",
            Kind::TargetGroup if item.parent.is_some() => "ResourceInUse",
            Kind::Group if holds(Kind::Interface) || holds(Kind::Rule) => "DependencyViolation",
            Kind::Interface if item.parent.is_some() => "InvalidParameterValue",
            Kind::Volume if item.parent.is_some() => "VolumeInUse",
            Kind::Profile if !item.targets.is_empty() => "DeleteConflict",
            Kind::Certificate if holds(Kind::Use) => "ResourceInUseException",
            Kind::Zone if holds(Kind::Record) => "HostedZoneNotEmpty",
            Kind::Vpc if !self.holders_of_vpc(id).is_empty() => "DependencyViolation",
            Kind::Instance | Kind::Endpoint => {
                self.retire(id);
                return Ok(());
            }
            _ => {
                self.vanish(id);
                return Ok(());
            }
        };
        Err(Refusal::new(code, format!("{id} has a dependent object, or is protected")))
    }

    pub fn holders_of_vpc(&self, vpc: &str) -> Vec<&Item> {
        self.living(Kind::Interface)
            .chain(self.living(Kind::Group))
            .filter(|item| item.vpc == vpc && item.name != "default")
            .collect()
    }

    /// Begins a slow removal, whatever protects it.
    pub fn retire(&mut self, id: &str) {
        let dealt = self.deal(id);
        let item = self.item(id);
        item.leaving = true;
        let (id, linger) = (id.to_string(), dealt.unwrap_or(item.linger));
        self.later(linger, move |account| account.vanish(&id));
    }

    pub fn vanish(&mut self, id: &str) {
        let now = self.now;
        self.item(id).gone.get_or_insert(now);
        let dealt = if self.item(id).leaving { None } else { self.deal(id) };
        let linger = |child: &Item| dealt.filter(|_| child.kind == Kind::Interface).unwrap_or(child.linger);
        let children: Vec<_> = self.children(id).map(|child| (child.id.clone(), linger(child))).collect();
        for (id, linger) in children {
            self.later(linger, move |account| match account.item(&id) {
                child if child.outlives_parent => child.parent = None,
                _ => account.vanish(&id),
            });
        }
    }

    fn deal(&mut self, id: &str) -> Option<Duration> {
        self.dealt.get_mut(&self.items[id].kind)?.pop_front()
    }

    /// A delay within these bounds, in seconds.
    pub fn between(&mut self, (low, high): (f64, f64)) -> Duration {
        seconds(low + self.dice.f64() * (high - low))
    }
}
