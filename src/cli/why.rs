//! `why`: the tree of what blocks a deletion, ours or not.

use super::session::Session;
use super::{Error, Report, Status};
use crate::aws::Scope;
use crate::aws::surroundings::Attachment;
use crate::cloudformation::family::{Declared, Family};
use crate::names::{self, Named, printable};
use crate::plan::Inventory;
use crate::plan::blockers::{Blockers, Node};
use crate::plan::ownership::is_cluster_name;
use crate::template::{CLUSTER_TYPES, STACK_TYPE};
use console::style;
use futures::future::try_join_all;
use itertools::Itertools;
use serde_json::json;
use std::collections::HashMap;
use termtree::Tree;

pub struct Target {
    pub named: Named,
    is_stack: bool,
}

impl Target {
    pub fn parse(text: &str) -> Result<Self, String> {
        let kinds = [("vpc", "vpc"), ("subnet", "subnet"), ("sg", "security-group")];
        match kinds.into_iter().find_map(|(prefix, kind)| names::ec2_id(text, prefix, kind).ok()) {
            Some(named) => Ok(Self { named, is_stack: false }),
            None => match names::stack(text) {
                Ok(named) => Ok(Self { named, is_stack: true }),
                Err(error) => Err(format!("{error}, nor the id of a VPC, a subnet or a security group")),
            },
        }
    }
}

/// One VPC, read once however many of its parts are asked about.
struct Network {
    inventory: Inventory,
    attachments: Vec<Attachment>,
    living_clusters: Vec<String>,
}

fn tree(node: &Node) -> Tree<String> {
    let owner = node.owner.as_ref().map(|owner| format!(": {}", printable(owner))).unwrap_or_default();
    let fix = node
        .fix
        .as_ref()
        .map(|fix| format!("\n{}", style(format!("fix: {}", printable(fix))).cyan()))
        .unwrap_or_default();
    Tree::new(format!("{}{owner}{fix}", style(printable(&node.what)).bold()))
        .with_multiline(true)
        .with_leaves(node.blockers.iter().map(tree))
}

impl Session<'_> {
    pub async fn why(&self, target: &Target) -> Result<Report, Error> {
        let id = &target.named.name;
        let root = match target.is_stack {
            true => self.why_stack(&target.named).await?,
            false => self.why_network(&[id]).await?.remove(id).ok_or_else(|| self.no_such(id))?,
        };
        let nothing = if root.blockers.is_empty() { "Nothing was found that blocks its deletion." } else { "" };
        Ok(Report { status: Status::Done, text: format!("{}{nothing}", tree(&root)), json: json!(root) })
    }

    /// The tree of each of these VPCs, subnets and groups that exists.
    async fn why_network(&self, ids: &[&String]) -> Result<HashMap<String, Node>, Error> {
        let vpcs = try_join_all(ids.iter().map(|id| self.aws.vpc_of(id))).await?;
        let mut trees = HashMap::new();
        for (vpc, ids) in vpcs.into_iter().zip(ids).filter_map(|(vpc, id)| Some((vpc?, id))).into_group_map() {
            let network = self.read_network(&vpc).await?;
            let blockers = Blockers::new(&network.inventory, &vpc, &network.living_clusters);
            for id in ids {
                let node = match id.split('-').next() {
                    Some("subnet") => blockers.subnet(id),
                    Some("sg") => blockers.group(id),
                    _ => {
                        let attached = network
                            .attachments
                            .iter()
                            .map(|it| Node { fix: Some(it.fix.clone()), ..Node::new(&it.id, it.label.clone()) });
                        let mut node = blockers.vpc();
                        node.blockers.extend(attached);
                        node
                    }
                };
                trees.insert(id.to_string(), node);
            }
        }
        Ok(trees)
    }

    async fn read_network(&self, vpc: &str) -> Result<Network, Error> {
        let (resources, attachments, living_clusters) =
            futures::try_join!(self.aws.network(Scope::Vpc(vpc)), self.aws.attachments(vpc), self.aws.cluster_names())?;
        let mut inventory = Inventory::default();
        inventory.replace_resources(resources, self.clock.now());
        Ok(Network { inventory, attachments, living_clusters })
    }

    /// What has failed, or, before any failure, what is likely to.
    async fn why_stack(&self, named: &Named) -> Result<Node, Error> {
        let stack = self.find_stack(named).await?;
        let mut root = Node::new(&stack.id, format!("stack {} ({})", stack.name, stack.status));
        let family = Family::read(&self.aws, stack).await?;
        let left = family
            .resources()
            .filter(|it| it.resource.status != "DELETE_COMPLETE" && it.resource.resource_type != STACK_TYPE);
        let (failed, others): (Vec<_>, Vec<_>) = left.partition(|it| it.resource.status == "DELETE_FAILED");
        let is_likely = |it: &Declared| {
            let kind = it.resource.resource_type.as_str();
            ["AWS::EC2::VPC", "AWS::Route53::HostedZone"].contains(&kind) || CLUSTER_TYPES.contains(&kind)
        };
        let suspects = if failed.is_empty() { others.into_iter().filter(is_likely).collect() } else { failed };

        let is_network = |id: &&String| Target::parse(id).is_ok_and(|target| !target.is_stack);
        let ids = suspects.iter().filter_map(|it| it.resource.physical_id.as_ref()).filter(is_network).collect_vec();
        let mut networks = self.why_network(&ids).await?;
        for Declared { resource, .. } in suspects {
            let (id, kind) = (resource.physical_id.clone().unwrap_or_default(), resource.resource_type.as_str());
            let mut node = Node::new(&id, format!("{} ({kind} {id})", resource.logical_id));
            node.blockers = networks.remove(&id).map(|network| network.blockers).unwrap_or_default();
            match kind {
                "AWS::S3::Bucket" => {
                    node.fix = Some(format!("if it is not empty and its data may go: aws s3 rm --recursive s3://{id}"))
                }
                "AWS::Route53::HostedZone" => {
                    node.blockers = self
                        .aws
                        .zone_contents(&id)
                        .await?
                        .into_iter()
                        .map(|record| Node::new(&id, format!("record {record}")))
                        .collect();
                    node.fix =
                        Some(format!("delete its records. For external-dns's, rescue with --hosted-zone-ids {id}"));
                }
                _ if CLUSTER_TYPES.contains(&kind) && is_cluster_name(&id) => {
                    node.blockers = self.foreign_compute(&family, &id).await?
                }
                _ => {}
            }
            // CloudFormation's own words add something only where we found no cause.
            node.owner = Some(resource.reason.clone()).filter(|reason| node.blockers.is_empty() && !reason.is_empty());
            if resource.status == "DELETE_FAILED" || !node.blockers.is_empty() {
                root.blockers.push(node);
            }
        }
        let can_be_rescued = family.0[0].stack.status == "DELETE_FAILED" && family.clusters().next().is_some();
        root.fix = can_be_rescued.then(|| format!("eks-teardown rescue {}", family.0[0].stack.name));
        Ok(root)
    }

    async fn foreign_compute(&self, family: &Family, cluster: &str) -> Result<Vec<Node>, Error> {
        let (groups, profiles) =
            crate::failure::unless_gone(self.aws.cluster_compute(cluster).await)?.unwrap_or_default();
        // A physical id is the name, alone or after the cluster's.
        let is_declared = |name: &str| {
            family
                .resources()
                .filter_map(|it| it.resource.physical_id.as_ref())
                .any(|id| id.rsplit(['/', '|']).next() == Some(name))
        };
        let named =
            groups.iter().map(|name| ("nodegroup", name)).chain(profiles.iter().map(|name| ("fargate-profile", name)));
        let nodes = named.filter(|(_, name)| !is_declared(name)).map(|(kind, name)| Node {
            owner: Some("made outside the stack".into()),
            fix: Some(format!("aws eks delete-{kind} --cluster-name {cluster} --{kind}-name {name}")),
            ..Node::new(name, format!("{kind} {name}"))
        });
        Ok(nodes.collect())
    }
}
