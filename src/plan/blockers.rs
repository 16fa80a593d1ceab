//! What keeps a VPC, a subnet or a group from being deleted, whoever owns it. It only explains.

use super::*;
use itertools::Itertools;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Debug, Serialize)]
pub struct Node {
    pub id: String,
    pub what: String,
    pub owner: Option<String>,
    pub fix: Option<String>,
    pub blockers: Vec<Node>,
}

impl Node {
    pub fn new(id: &str, what: String) -> Self {
        Self { id: id.into(), what, owner: None, fix: None, blockers: Vec::new() }
    }
}

pub struct Blockers<'a> {
    inventory: &'a Inventory,
    vpc: &'a str,
    living_clusters: &'a [String],
    /// Sweep's step for each resource that any cluster claims, and that cluster.
    steps: HashMap<Id, (String, Step)>,
    by_handle: HashMap<&'a str, &'a Resource>,
    by_group: HashMap<&'a str, Vec<(&'a Resource, &'a Interface)>>,
    by_peer: HashMap<&'a str, Vec<(&'a Resource, &'a Rule)>>,
}

impl<'a> Blockers<'a> {
    pub fn new(inventory: &'a Inventory, vpc: &'a str, living_clusters: &'a [String]) -> Self {
        let clusters = inventory.resources().flat_map(ownership::claims).map(|(cluster, _)| cluster).unique().sorted();
        let steps = clusters.flat_map(|cluster| {
            let mut planner = Planner::new(Policy::new(Phase::Sweep, cluster, "", vpc), Memory::default());
            let steps = planner.plan(inventory, inventory.surveyed_at).steps;
            steps.into_iter().map(|step| (step.subject.id.clone(), (cluster.to_string(), step)))
        });
        let carried =
            inventory.interfaces().flat_map(|found| found.1.groups.iter().map(move |group| (&**group, found)));
        Self {
            inventory,
            vpc,
            living_clusters,
            steps: steps.collect(),
            by_handle: inventory.load_balancers_by_handle(),
            by_group: carried.into_group_map(),
            by_peer: inventory.rules().filter_map(|found| Some((found.1.peer.as_deref()?, found))).into_group_map(),
        }
    }

    pub fn vpc(&self) -> Node {
        let groups = self.inventory.security_groups().filter(|(_, group)| group.name != "default");
        let gateways = self.inventory.endpoints().filter(|(_, endpoint)| endpoint.interfaces.is_empty());
        let gateways =
            gateways.map(|(it, _)| self.node(it, format!("aws ec2 delete-vpc-endpoints --vpc-endpoint-ids {}", it.id)));
        let blockers = self
            .interfaces(self.inventory.interfaces())
            .into_iter()
            .chain(groups.map(|(group, _)| self.brief_group(group)));
        Node { blockers: blockers.chain(gateways).collect(), ..Node::new(self.vpc, format!("VPC {}", self.vpc)) }
    }

    pub fn subnet(&self, id: &str) -> Node {
        let inside = self.inventory.interfaces().filter(|(_, interface)| &*interface.subnet == id);
        Node { blockers: self.interfaces(inside), ..Node::new(id, format!("subnet {id}")) }
    }

    pub fn group(&self, id: &str) -> Node {
        let known = self.inventory.get(Kind::SecurityGroup, id).map(|group| self.brief_group(group));
        let mut node = known.unwrap_or_else(|| Node::new(id, format!("security group {id}")));
        node.blockers.splice(..0, self.interfaces(self.by_group.get(id).into_iter().flatten().copied()));
        node
    }

    /// With the rules that name it, and without its ENIs.
    fn brief_group(&self, group: &Resource) -> Node {
        let naming = self.by_peer.get(&*group.id).into_iter().flatten().filter(|(_, rule)| rule.group != group.id);
        let rules = naming.map(|(resource, rule)| Node {
            fix: Some(rule.revocation(&resource.id)).filter(|_| !self.steps.contains_key(&resource.id)),
            ..Node::new(&resource.id, format!("rule {} on {}", resource.id, rule.group))
        });
        Node {
            blockers: rules.collect(),
            ..self.node(group, format!("aws ec2 delete-security-group --group-id {}", group.id))
        }
    }

    /// Each ENI under whatever must go for it to go.
    fn interfaces(&self, interfaces: impl Iterator<Item = (&'a Resource, &'a Interface)>) -> Vec<Node> {
        let mut owners = BTreeMap::new();
        for (resource, interface) in interfaces {
            let holder = holders::holder(resource, interface);
            let balancer = interface.load_balancer().and_then(|handle| self.by_handle.get(handle).copied());
            match balancer.or_else(|| self.inventory.get(Kind::Instance, interface.instance.as_ref()?)) {
                Some(owner) => {
                    let node = owners
                        .entry((owner.kind(), &owner.name, &owner.id))
                        .or_insert_with(|| self.node(owner, holders::removal(&owner.into())));
                    node.blockers.push(Node::new(&resource.id, Subject::from(resource).to_string()));
                }
                None => {
                    let mut node = self.node(resource, holder.fix);
                    node.owner = node.owner.filter(|_| self.steps.contains_key(&resource.id)).or(Some(holder.owner));
                    owners.insert((Kind::Interface, &resource.name, &resource.id), node);
                }
            }
        }
        owners.into_values().collect()
    }

    fn node(&self, resource: &Resource, by_hand: String) -> Node {
        let (owner, fix) = match self.steps.get(&resource.id) {
            Some((cluster, step)) if step.goes() && ownership::is_cluster_name(cluster) => {
                let drained = resource.kind() == Kind::LoadBalancer
                    || matches!(step.evidence, Evidence::Tag { maker: controllers::LOAD_BALANCER_CONTROLLER, .. });
                let fix = match self.living_clusters.contains(cluster) {
                    true if drained => format!("eks-teardown drain --cluster {cluster}"),
                    true => format!("delete cluster {cluster}, then sweep"),
                    false => format!("eks-teardown sweep --cluster {cluster} --vpc {}", self.vpc),
                };
                (format!("cluster {cluster}'s"), Some(fix))
            }
            found => {
                match found.and_then(|(_, step)| step.veto().cloned()).or_else(|| ownership::marked_veto(resource, ""))
                {
                    Some(veto @ (Veto::Stack { .. } | Veto::ScalingGroup { .. })) => (veto.to_string(), None),
                    Some(veto) => (veto.to_string(), Some(by_hand)),
                    None => ("no cluster claims it".into(), Some(by_hand)),
                }
            }
        };
        Node { owner: Some(owner), fix, ..Node::new(&resource.id, Subject::from(resource).to_string()) }
    }
}
