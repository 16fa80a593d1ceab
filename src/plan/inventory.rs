//! What has been observed. It holds strangers' resources too: nothing here says whose a resource is.

use super::object::Object;
use ipnet::IpNet;
use jiff::Timestamp;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

/// An AWS id or ARN, or a Kubernetes object's UID.
pub type Id = Arc<str>;
pub type Tags = BTreeMap<String, String>;

/// In the order in which a plan lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Object,
    Record,
    LoadBalancer,
    TargetGroup,
    Instance,
    Endpoint,
    Interface,
    Rule,
    SecurityGroup,
    Volume,
    LaunchTemplate,
    InstanceProfile,
    Certificate,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Kind::Object => "object",
            Kind::Record => "DNS record",
            Kind::LoadBalancer => "load balancer",
            Kind::TargetGroup => "target group",
            Kind::Instance => "instance",
            Kind::Endpoint => "VPC endpoint",
            Kind::Interface => "ENI",
            Kind::Rule => "rule",
            Kind::SecurityGroup => "security group",
            Kind::Volume => "volume",
            Kind::LaunchTemplate => "launch template",
            Kind::InstanceProfile => "instance profile",
            Kind::Certificate => "certificate",
        })
    }
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub id: Id,
    /// What people call it, which is often the id.
    pub name: Id,
    pub vpc: Option<Id>,
    pub tags: Tags,
    /// AWS has begun to remove it.
    pub leaving: bool,
    /// Only the AWS service that operates it can remove it, as with Auto Mode's nodes.
    pub managed: bool,
    pub detail: Detail,
}

impl Resource {
    pub fn new(id: &str, detail: Detail) -> Self {
        let id = Id::from(id);
        Self { name: id.clone(), id, vpc: None, tags: Tags::new(), leaving: false, managed: false, detail }
    }

    pub fn tag(&self, key: &str) -> Option<&str> {
        self.tags.get(key).map(String::as_str)
    }
}

macro_rules! details {
    ($($kind:ident: $all:ident),* $(,)?) => {
        #[derive(Clone, Debug)]
        pub enum Detail {
            $($kind($kind)),*
        }

        impl Resource {
            pub fn kind(&self) -> Kind {
                match self.detail {
                    $(Detail::$kind(_) => Kind::$kind),*
                }
            }
        }

        impl Inventory {
            $(pub fn $all(&self) -> impl Iterator<Item = (&Resource, &$kind)> {
                self.of_kind(Kind::$kind).filter_map(|resource| match &resource.detail {
                    Detail::$kind(detail) => Some((resource, detail)),
                    _ => None,
                })
            })*
        }
    };
}

details! {
    Record: records,
    LoadBalancer: load_balancers,
    TargetGroup: target_groups,
    Instance: instances,
    Endpoint: endpoints,
    Interface: interfaces,
    Rule: rules,
    SecurityGroup: security_groups,
    Volume: volumes,
    LaunchTemplate: launch_templates,
    InstanceProfile: instance_profiles,
    Certificate: certificates,
}

#[derive(Clone, Debug)]
pub struct LoadBalancer {
    /// How ENIs and certificates name it: `app/<name>/<id>`, `net/<name>/<id>`, or a classic one's name.
    pub handle: Id,
    /// In the form of [`super::dns::host`].
    pub dns: String,
    pub groups: Vec<Id>,
    /// A classic one's targets.
    pub instances: Vec<Id>,
}

impl LoadBalancer {
    pub fn is_classic(&self) -> bool {
        !self.handle.contains('/')
    }
}

#[derive(Clone, Debug)]
pub struct TargetGroup {
    /// It may still list one that has been deleted.
    pub load_balancers: Vec<Id>,
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub running: bool,
    pub profile: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub service: String,
    pub interfaces: Vec<Id>,
}

#[derive(Clone, Debug)]
pub struct Interface {
    pub description: String,
    pub interface_type: String,
    pub subnet: Id,
    pub groups: Vec<Id>,
    /// Its addresses and delegated prefixes.
    pub networks: Vec<IpNet>,
    pub attached: bool,
    pub instance: Option<Id>,
    /// An AWS service made it.
    pub requester_managed: bool,
}

impl Interface {
    /// The handle of the load balancer that AWS made it for. Anyone can write such a description, but not the flag.
    pub fn load_balancer(&self) -> Option<&str> {
        self.description.strip_prefix("ELB ").filter(|_| self.requester_managed)
    }
}

#[derive(Clone, Debug)]
pub struct SecurityGroup {
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub group: Id,
    pub egress: bool,
    /// The group that it names.
    pub peer: Option<Id>,
    pub description: String,
}

#[derive(Clone, Debug)]
pub struct Volume {
    pub instance: Option<Id>,
    pub goes_with_instance: bool,
}

#[derive(Clone, Debug)]
pub struct LaunchTemplate;

#[derive(Clone, Debug)]
pub struct InstanceProfile {
    pub roles: Vec<String>,
}

/// A DNS record with its external-dns ownership records. They go in one change, or not at all.
#[derive(Clone, Debug)]
pub struct Record {
    pub zone: Id,
    pub pairing: super::dns::Pairing,
    pub owner: String,
    /// The object that the ownership record names, as `<kind>/<namespace>/<name>`.
    pub source: Option<String>,
    pub targets: Vec<String>,
    /// The keys of the record sets.
    pub members: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Certificate {
    /// The handles of this account's load balancers that it counts as its users.
    pub users: Vec<Id>,
}

/// A read that is too dear to make for every resource, so the planner asks for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    Protection(Kind, Id),
    Targets(Id),
    Tags(Id),
    /// Who has this address outside the cluster's VPC?
    Address(IpAddr),
    EndpointServices,
}

#[derive(Clone, Debug)]
pub enum Answer {
    Protected(bool),
    Targets(Vec<Target>),
    Tags(Tags),
    /// The ENIs with the address, and their instances.
    Holders(Vec<Resource>),
    /// The endpoint service of each load balancer that serves one.
    EndpointServices(HashMap<Id, String>),
}

#[derive(Clone, Debug)]
pub struct Target {
    /// An instance id, an address or an ARN.
    pub id: String,
    /// It answers health checks, or is registered as lying outside the VPC. Otherwise it may be a dead pod's address.
    pub may_be_remote: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    resources: BTreeMap<Kind, BTreeMap<Id, Resource>>,
    pub objects: BTreeMap<Id, Object>,
    pub answers: HashMap<Question, Answer>,
    /// Why AWS or Kubernetes will not do a step, and the fix.
    pub refusals: HashMap<Id, (String, String)>,
    /// The latest error of each step that is still being tried.
    pub errors: HashMap<Id, String>,
    /// Karpenter's objects could not be listed, so its nodes would only be replaced.
    pub nodes_unknown: bool,
    /// When the latest complete listing began.
    pub surveyed_at: Timestamp,
}

impl Inventory {
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Resource> {
        self.resources.get(&kind).into_iter().flat_map(BTreeMap::values)
    }

    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.resources.values().flat_map(BTreeMap::values)
    }

    pub fn resource_count(&self) -> usize {
        self.resources.values().map(BTreeMap::len).sum()
    }

    pub fn load_balancers_by_handle(&self) -> HashMap<&str, &Resource> {
        self.load_balancers().map(|(resource, balancer)| (&*balancer.handle, resource)).collect()
    }

    pub fn get(&self, kind: Kind, id: &str) -> Option<&Resource> {
        self.resources.get(&kind)?.get(id)
    }

    pub fn get_mut(&mut self, kind: Kind, id: &str) -> Option<&mut Resource> {
        self.resources.get_mut(&kind)?.get_mut(id)
    }

    pub fn remove(&mut self, kind: Kind, id: &str) {
        self.resources.entry(kind).or_default().remove(id);
    }

    pub fn replace_resources(&mut self, resources: Vec<Resource>, surveyed_at: Timestamp) {
        self.resources.clear();
        self.surveyed_at = surveyed_at;
        for resource in resources {
            self.resources.entry(resource.kind()).or_default().insert(resource.id.clone(), resource);
        }
    }
}
