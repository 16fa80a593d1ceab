//! `rescue`: clears what blocks a stack in `DELETE_FAILED`, and deletes it again.

use super::arguments::{RoleFlag, SweepFlags};
use super::session::{Session, stopped};
use super::terminal::interrupted;
use super::{Error, Report, Status, render};
use crate::aws::Pace;
use crate::aws::stacks::Stack;
use crate::cloudformation::family::{Declared, Family};
use crate::cloudformation::gate::protection;
use crate::engine::{Stop, Teardown};
use crate::kubernetes::Cluster;
use crate::names::Named;
use crate::plan::{Options, Phase, Policy};
use crate::template::retention::Ending;
use serde_json::json;
use std::time::Duration;

/// One of the stack's clusters.
struct Patient {
    sweep: Policy,
    /// While it stands.
    drain: Option<(Policy, Cluster)>,
}

impl Session<'_> {
    pub async fn find_stack(&self, named: &Named) -> Result<Stack, Error> {
        // An ARN means that stack, and not a later one of the same name.
        let id = named.arn.as_ref().unwrap_or(&named.name);
        self.aws.stack(id, Pace::Full).await?.ok_or_else(|| self.no_such(&format!("stack {}", named.name)))
    }

    pub async fn rescue(
        &self,
        named: &Named,
        vpc: Option<&str>,
        role: &RoleFlag,
        options: Options,
        flags: &SweepFlags,
    ) -> Result<Report, Error> {
        let stack = self.find_stack(named).await?;
        let name = &stack.name;
        if let Some(root) = &stack.root {
            return Err(Error::refused(format!(
                "Stack {name} is nested. Run: eks-teardown rescue {}",
                Named::parse(root, "stack").name
            )));
        }
        if stack.status != "DELETE_FAILED" {
            return Err(Error::refused(format!(
                "Stack {name} is {}. Only a stack in DELETE_FAILED is rescued.",
                stack.status
            )));
        }
        self.check_zones(&options).await?;
        let family = Family::read(&self.aws, stack.clone()).await?;
        if family.clusters().next().is_none() {
            return Err(Error::refused(format!(
                "Stack {name} has no EKS cluster. See what blocks it: eks-teardown why {name}"
            )));
        }
        let mut patients = Vec::new();
        for (cluster, declared) in family.clusters() {
            let sweep = Policy {
                stack: family.holdings(Ending::Deletion),
                ..self.sweep_policy(cluster, "", options.clone(), flags)
            };
            patients.extend(self.examine(&family, declared, sweep, vpc, role).await?);
        }

        let (mut plans, mut previews) = (Vec::new(), Vec::new());
        for patient in &patients {
            let Some((teardown, policy)) = self.first_step(patient).await? else { continue };
            self.terminal.show(&(self.describe(policy, teardown.plan()) + &render::halts(teardown.plan())));
            plans.push(self.document(policy, teardown.plan()));
            previews.push((patient, teardown, policy));
        }
        let report = |status, text: String| Report {
            status,
            json: json!({ "stack": stack.id, "plans": plans, "message": text }),
            text: render::heading(&text),
        };
        if flags.run.dry_run {
            return Ok(report(Status::Done, "Nothing was changed.".into()));
        }
        if !flags.run.yes {
            let clusters = itertools::join(family.clusters().map(|(cluster, _)| cluster), " and ");
            self.terminal.confirm(&format!("Clear cluster {clusters} and delete {name} in {}?", self.place()))?;
        }
        for (patient, teardown, policy) in previews {
            // A preview grows old while a question stands, or another cluster is cleared.
            let is_fresh = flags.run.yes && patients.len() == 1;
            let step = if is_fresh { Some((teardown, policy)) } else { self.first_step(patient).await? };
            let Some((teardown, policy)) = step else { continue };
            let ended = self.carry_out(teardown, policy, &flags.run).await?;
            if !ended.did_all_it_could {
                return Ok(ended.report);
            }
        }
        patients.retain(|patient| patient.drain.is_some());

        let followed = tokio::time::timeout(
            Duration::from_secs(flags.run.timeout.into()),
            self.delete_and_follow(&stack, patients, flags),
        );
        let still_going = |why| {
            Error::refused(format!("{why} CloudFormation goes on deleting {name}. If that fails, run this again."))
        };
        let outcome = tokio::select! {
            biased;
            () = interrupted() => Err(still_going("Interrupted.")),
            outcome = followed => outcome.unwrap_or_else(|_| Err(still_going("The timeout has passed."))),
        };
        Ok(match outcome? {
            Followed::Deleted => report(Status::Done, format!("Stack {name} is DELETE_COMPLETE.")),
            Followed::Failed => report(
                Status::Refused,
                format!("Stack {name} is DELETE_FAILED again. See what blocks it: eks-teardown why {name}"),
            ),
            Followed::Unswept(outcome) => outcome,
        })
    }

    /// `None` for a cluster that is gone and has left no trace.
    async fn examine(
        &self,
        family: &Family,
        declared: Declared<'_>,
        mut sweep: Policy,
        vpc: Option<&str>,
        role: &RoleFlag,
    ) -> Result<Option<Patient>, Error> {
        let name = sweep.cluster.clone();
        if let Some(why) = family.retention(declared, Ending::Deletion) {
            return Err(Error::refused(format!("Cluster {name} is meant to stay, so nothing was deleted: {why}.")));
        }
        if let Some(facts) = self.aws.cluster(&name, Pace::Full).await? {
            let made_elsewhere = facts.stack.as_ref().is_some_and(|maker| family.member(maker).is_none());
            if made_elsewhere || declared.resource.status == "DELETE_COMPLETE" {
                return Err(Error::refused(format!(
                    "Cluster {name} is a namesake of this stack's cluster, so nothing was deleted."
                )));
            }
            if let Some(protection) = protection(&facts) {
                return Err(Error::refused(protection));
            }
            sweep.vpc = facts.vpc.clone();
            let cluster = self.connect(&facts, role, &sweep.options).await?;
            return Ok(Some(Patient {
                drain: Some((Policy { phase: Phase::Drain, ..sweep.clone() }, cluster)),
                sweep,
            }));
        }

        let mut vpcs = if let Some(vpc) = vpc { vec![vpc.to_string()] } else { self.vpcs_of(family).await? };
        if vpcs.len() > 1 {
            let claimed = self.vpcs_claimed_by(&name).await?;
            vpcs.retain(|vpc| claimed.contains(vpc));
        } else if vpcs.is_empty() && !self.vpcs_claimed_by(&name).await?.is_empty() {
            // Leftovers under this name elsewhere may be a namesake's.
            return Err(Error::refused(format!(
                "The stack does not show which VPC cluster {name} was in. Pass --vpc."
            )));
        }
        match &vpcs[..] {
            [] => Ok(None),
            [vpc] => Ok(Some(Patient { sweep: Policy { vpc: vpc.clone(), ..sweep }, drain: None })),
            _ => Err(Error::refused(format!(
                "Cluster {name} left resources in {}. Pick one with --vpc.",
                vpcs.join(" and ")
            ))),
        }
    }

    /// The family's VPCs, and those in which it still has a subnet or a security group.
    async fn vpcs_of(&self, family: &Family) -> Result<Vec<String>, Error> {
        let types = ["AWS::EC2::VPC", "AWS::EC2::Subnet", "AWS::EC2::SecurityGroup"];
        let left = family
            .resources()
            .map(|it| it.resource)
            .filter(|it| types.contains(&it.resource_type.as_str()) && it.status != "DELETE_COMPLETE");
        let vpcs = futures::future::try_join_all(
            left.filter_map(|it| it.physical_id.as_deref()).map(|id| self.aws.vpc_of(id)),
        )
        .await?;
        // With its VPC gone, a cluster may still have left an instance profile that holds a role.
        let own = family
            .resources()
            .filter(|it| it.resource.resource_type == types[0])
            .map(|it| it.resource.physical_id.clone());
        Ok(itertools::Itertools::unique(vpcs.into_iter().chain(own).flatten()).collect())
    }

    /// The drain of a cluster that stands, unless it cannot be reached, or the sweep of one that is gone.
    async fn first_step<'s>(&'s self, patient: &'s Patient) -> Result<Option<(Teardown<'s>, &'s Policy)>, Error> {
        let (policy, cluster) =
            patient.drain.as_ref().map_or((&patient.sweep, None), |(policy, cluster)| (policy, Some(cluster)));
        match self.preview(cluster, policy).await {
            Ok(teardown) => Ok(Some((teardown, policy))),
            Err(Stop::Unreachable(failure)) => {
                tracing::warn!(
                    "Cluster {} cannot be drained, and will be swept once it is gone: {failure}",
                    policy.cluster
                );
                Ok(None)
            }
            Err(stop) => Err(stopped(stop, &policy.cluster)),
        }
    }

    /// Sweeps each cluster as soon as the deletion has taken it. If the deletion failed before that, it is tried again.
    async fn delete_and_follow(
        &self,
        stack: &Stack,
        mut standing: Vec<Patient>,
        flags: &SweepFlags,
    ) -> Result<Followed, Error> {
        let mut latest = self.aws.latest_stack_event(&stack.id).await?;
        self.aws.delete_stack(&stack.id).await?;
        let mut swept_meanwhile = false;
        loop {
            self.terminal.progress(&format!("CloudFormation is deleting {}", stack.name));
            tokio::time::sleep(Duration::from_secs(1)).await;
            let mut status = None;
            for event in self.aws.stack_events(&stack.id, latest.as_deref()).await? {
                let it = event.resource;
                self.terminal.note(format!("{:<18}  {}  {}", it.status, it.logical_id, it.reason).trim_end());
                status = (it.physical_id.as_ref() == Some(&stack.id)).then_some(it.status).or(status);
                latest = Some(event.id);
            }
            for patient in std::mem::take(&mut standing) {
                let policy = &patient.sweep;
                if self.aws.cluster(&policy.cluster, Pace::Polling).await?.is_some() {
                    standing.push(patient);
                    continue;
                }
                let teardown = self.preview(None, policy).await.map_err(|stop| stopped(stop, &policy.cluster))?;
                let ended = self.carry_out(teardown, policy, &flags.run).await?;
                if !ended.did_all_it_could {
                    return Ok(Followed::Unswept(ended.report));
                }
                swept_meanwhile = true;
            }
            match status.as_deref() {
                Some("DELETE_COMPLETE") => return Ok(Followed::Deleted),
                Some("DELETE_FAILED") if std::mem::take(&mut swept_meanwhile) => {
                    self.aws.delete_stack(&stack.id).await?
                }
                Some("DELETE_FAILED") => return Ok(Followed::Failed),
                _ => {}
            }
        }
    }
}

enum Followed {
    Deleted,
    Failed,
    Unswept(Report),
}
