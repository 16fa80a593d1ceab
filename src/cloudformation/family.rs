//! A root stack with all the stacks nested under it, and what its deletion takes along.

use crate::aws::stacks::{Stack, StackResource};
use crate::aws::{Aws, Pace};
use crate::failure::{Class, Failure};
use crate::names::Named;
use crate::plan::ownership::is_cluster_name;
use crate::plan::{Id, StackHoldings};
use crate::template::retention::Ending;
use crate::template::{CLUSTER_TYPES, STACK_TYPE, Template};
use futures::future::try_join_all;
use std::collections::BTreeSet;

pub struct Member {
    pub stack: Stack,
    pub resources: Vec<StackResource>,
    /// One that cannot be read keeps all its resources.
    pub template: Result<Template, String>,
}

/// The root comes first.
pub struct Family(pub Vec<Member>);

#[derive(Clone, Copy)]
pub struct Declared<'a> {
    pub member: &'a Member,
    pub resource: &'a StackResource,
}

pub async fn describe(aws: &Aws, id: &str) -> Result<Stack, Failure> {
    aws.stack(id, Pace::Full).await?.ok_or_else(|| Failure {
        class: Class::Gone,
        call: "cloudformation:DescribeStacks".into(),
        code: "ValidationError".into(),
        message: format!("there is no stack {id} in {}", aws.region()),
    })
}

impl Family {
    pub async fn read(aws: &Aws, root: Stack) -> Result<Self, Failure> {
        let (resources, text) = futures::try_join!(aws.stack_resources(&root.id), aws.template(&root.id))?;
        let nested =
            resources.iter().filter(|it| it.resource_type == STACK_TYPE).filter_map(|it| it.physical_id.as_ref());
        let below = try_join_all(nested.map(async |id| match aws.stack(id, Pace::Full).await? {
            Some(stack) => Box::pin(Self::read(aws, stack)).await.map(|family| family.0),
            None => Ok(Vec::new()),
        }))
        .await?;
        let top = Member { stack: root, resources, template: Template::parse(&text) };
        Ok(Self([top].into_iter().chain(below.into_iter().flatten()).collect()))
    }

    pub fn member(&self, stack_id: &str) -> Option<&Member> {
        self.0.iter().find(|member| member.stack.id == stack_id)
    }

    pub fn resources(&self) -> impl Iterator<Item = Declared<'_>> {
        self.0.iter().flat_map(|member| member.resources.iter().map(move |resource| Declared { member, resource }))
    }

    /// A creation that failed may show the name of someone else's cluster, with which it collided.
    pub fn clusters(&self) -> impl Iterator<Item = (&str, Declared<'_>)> {
        self.attempted_clusters().filter(|(_, it)| it.resource.status != "CREATE_FAILED")
    }

    pub fn attempted_clusters(&self) -> impl Iterator<Item = (&str, Declared<'_>)> {
        let clusters = self.resources().filter(|it| CLUSTER_TYPES.contains(&it.resource.resource_type.as_str()));
        clusters.filter_map(|it| Some((it.resource.physical_id.as_deref().filter(|id| is_cluster_name(id))?, it)))
    }

    /// The cluster of this name, unless the family has already deleted it.
    pub fn living_cluster(&self, name: &str) -> Option<Declared<'_>> {
        self.clusters().find(|(found, it)| *found == name && it.resource.status != "DELETE_COMPLETE").map(|(_, it)| it)
    }

    /// Why a resource stays: its own policy, or that of a nested stack around it.
    pub fn retention(&self, Declared { member, resource }: Declared, ending: Ending) -> Option<String> {
        let Member { stack, template, .. } = member;
        let arn = Named::parse(&stack.id, "stack");
        let pseudo = [
            ("AWS::StackName", Some(stack.name.clone())),
            ("AWS::StackId", Some(stack.id.clone())),
            ("AWS::Partition", stack.id.split(':').nth(1).map(String::from)),
            ("AWS::Region", arn.region),
            ("AWS::AccountId", arn.account),
        ];
        let mut parameters = stack.parameters.clone();
        parameters.extend(pseudo.into_iter().filter_map(|(name, value)| Some((name.to_string(), value?))));
        let id = &resource.logical_id;
        let own = match template {
            _ if resource.status == "DELETE_SKIPPED" => {
                Some(format!("CloudFormation has skipped the deletion of {id}"))
            }
            Ok(template) => template
                .retaining_policy(id, &parameters, ending)
                .map(|policy| format!("{id} has a DeletionPolicy {policy}")),
            Err(error) => {
                Some(format!("the DeletionPolicy of {id} is unknown, as its template cannot be read: {error}"))
            }
        };
        let is_parent = |it: &Declared| {
            it.resource.resource_type == STACK_TYPE && it.resource.physical_id.as_ref() == Some(&stack.id)
        };
        own.or_else(|| self.retention(self.resources().find(is_parent)?, ending))
    }

    pub fn holdings(&self, ending: Ending) -> StackHoldings {
        let going = |kind: &str| -> BTreeSet<Id> {
            let declared = self
                .resources()
                .filter(|it| it.resource.resource_type == kind && it.resource.status != "DELETE_COMPLETE");
            let going = declared.filter(|it| self.retention(*it, ending).is_none());
            going.filter_map(|it| it.resource.physical_id.as_deref().map(Id::from)).collect()
        };
        let mut certificates = going("AWS::CertificateManager::Certificate");
        certificates.retain(|id| id.starts_with("arn:"));
        StackHoldings { vpcs: going("AWS::EC2::VPC"), groups: going("AWS::EC2::SecurityGroup"), certificates }
    }
}
