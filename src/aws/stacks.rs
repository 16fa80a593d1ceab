//! CloudFormation's stacks, resources, templates and events.

use super::calls::{Call, Service::CloudFormation};
use super::{Aws, Pace, text};
use crate::failure::{Failure, unless_gone};
use aws_sdk_cloudformation::operation::describe_stack_events::DescribeStackEventsOutput;
use std::collections::HashMap;

const EVENTS: Call = Call(CloudFormation, "DescribeStackEvents");

#[derive(Clone, Debug)]
pub struct Stack {
    pub id: String,
    pub name: String,
    pub status: String,
    pub root: Option<String>,
    pub parameters: HashMap<String, String>,
    /// A rollback deletes even what says `Retain`.
    pub retain_except_on_create: bool,
}

#[derive(Clone, Debug)]
pub struct StackResource {
    pub logical_id: String,
    pub resource_type: String,
    pub physical_id: Option<String>,
    pub status: String,
    pub reason: String,
}

pub struct StackEvent {
    pub id: String,
    pub resource: StackResource,
}

impl Aws {
    pub async fn stack(&self, name: &str, pace: Pace) -> Result<Option<Stack>, Failure> {
        let request = self.cloudformation().describe_stacks().stack_name(name);
        let answer =
            unless_gone(self.read(Call(CloudFormation, "DescribeStacks"), pace, || request.clone().send()).await)?;
        Ok(answer.as_ref().and_then(|answer| answer.stacks().first()).map(|stack| Stack {
            id: text(stack.stack_id()),
            name: text(stack.stack_name()),
            status: text(stack.stack_status().map(|status| status.as_str())),
            root: stack.root_id.clone(),
            parameters: (stack.parameters().iter())
                .map(|it| (text(it.parameter_key()), text(it.resolved_value().or(it.parameter_value()))))
                .collect(),
            retain_except_on_create: stack.retain_except_on_create().unwrap_or(false),
        }))
    }

    /// DescribeStackResources would stop at 100 without a word.
    pub async fn stack_resources(&self, id: &str) -> Result<Vec<StackResource>, Failure> {
        let pages = || self.cloudformation().list_stack_resources().stack_name(id).into_paginator().send();
        self.list(Call(CloudFormation, "ListStackResources"), Pace::Full, pages, |page| {
            page.stack_resource_summaries.into_iter().flatten().map(|it| StackResource {
                logical_id: text(it.logical_resource_id()),
                resource_type: text(it.resource_type()),
                status: text(it.resource_status().map(|status| status.as_str())),
                reason: text(it.resource_status_reason()),
                physical_id: it.physical_resource_id.filter(|id| !id.is_empty()),
            })
        })
        .await
    }

    /// With its transforms expanded.
    pub async fn template(&self, id: &str) -> Result<String, Failure> {
        let request = self.cloudformation().get_template().stack_name(id);
        let answer = self.read(Call(CloudFormation, "GetTemplate"), Pace::Full, || request.clone().send()).await?;
        Ok(answer.template_body.unwrap_or_default())
    }

    /// Never forces, and retains nothing.
    pub async fn delete_stack(&self, id: &str) -> Result<(), Failure> {
        let request = self.cloudformation().delete_stack().stack_name(id);
        self.read(Call(CloudFormation, "DeleteStack"), Pace::Full, || request.clone().send()).await.map(drop)
    }

    pub async fn latest_stack_event(&self, id: &str) -> Result<Option<String>, Failure> {
        let request = self.cloudformation().describe_stack_events().stack_name(id);
        let page = self.read(EVENTS, Pace::Full, || request.clone().send()).await?;
        Ok(page.stack_events().first().map(|event| text(event.event_id())))
    }

    /// The events after this one, oldest first.
    pub async fn stack_events(&self, id: &str, after: Option<&str>) -> Result<Vec<StackEvent>, Failure> {
        let pages = || self.cloudformation().describe_stack_events().stack_name(id).into_paginator().send();
        let events = |page: DescribeStackEventsOutput| {
            page.stack_events.into_iter().flatten().map(|it| StackEvent {
                id: text(it.event_id()),
                resource: StackResource {
                    logical_id: text(it.logical_resource_id()),
                    resource_type: text(it.resource_type()),
                    status: text(it.resource_status().map(|status| status.as_str())),
                    reason: text(it.resource_status_reason()),
                    physical_id: it.physical_resource_id,
                },
            })
        };
        let newest_first = self.list_until(EVENTS, Pace::Polling, pages, events, |it| Some(&*it.id) == after).await?;
        Ok(newest_first.into_iter().rev().collect())
    }
}
