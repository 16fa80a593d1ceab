//! `plan`: what Drain and Sweep would do.

use super::arguments::RoleFlag;
use super::session::{Session, stopped};
use super::{Error, Report, Status, render};
use crate::aws::Pace;
use crate::cloudformation::gate::protection;
use crate::engine::Stop;
use crate::kubernetes::access_fix;
use crate::plan::{Options, Phase, Plan};
use serde_json::json;
use std::collections::HashSet;

impl Session<'_> {
    pub async fn plan(
        &self,
        name: &str,
        vpc: Option<&str>,
        role: &RoleFlag,
        options: Options,
    ) -> Result<Report, Error> {
        self.check_zones(&options).await?;
        let Some(facts) = self.aws.cluster(name, Pace::Full).await? else {
            return self.plan_sweep(name, vpc, options).await;
        };
        if let Some(vpc) = vpc.filter(|vpc| *vpc != facts.vpc) {
            return Err(Error::refused(format!("Cluster {name} is in {}, not in {vpc}. Leave out --vpc.", facts.vpc)));
        }
        let policy = self.policy(Phase::Drain, name, &facts.vpc, options);
        let mut objects_known = true;
        let cluster = self.connect(&facts, role, &policy.options).await?;
        let teardown = match self.preview(Some(&cluster), &policy).await {
            Err(Stop::Unreachable(failure)) => {
                tracing::warn!(
                    "The cluster's objects are unknown, so this shows AWS alone: {failure}. {}.",
                    access_fix(&failure, name)
                );
                objects_known = false;
                self.preview(None, &policy).await
            }
            other => other,
        };
        let teardown = teardown.map_err(|stop| stopped(stop, name))?;
        let plan = teardown.plan();
        if let Some(failure) = &teardown.unlisted {
            tracing::warn!("A part of the cluster could not be listed, and is not shown: {failure}.");
            objects_known = false;
        }

        let mut later = Plan::default();
        if policy.whole_cluster() {
            later = teardown.preview_sweep().await.map_err(|stop| stopped(stop, name))?;
            let settled: HashSet<_> = plan.steps.iter().map(|step| &step.subject.id).collect();
            later.steps.retain(|step| !settled.contains(&step.subject.id));
        }
        let then = format!("Once the cluster is gone, for sweep: {}.", render::counts(&later.steps));
        let then = if later.steps.is_empty() {
            String::new()
        } else {
            format!("\n{}{}", render::heading(&then), render::steps(&later.steps))
        };
        let protected = render::lines(protection(&facts).filter(|_| policy.whole_cluster()));
        let next = format!("\nNothing was changed. Next: eks-teardown drain --cluster {name}");
        let mut json = self.document(&policy, plan);
        (json["sweep"], json["objects_known"]) = (json!(later.steps), objects_known.into());
        let text = render::paragraphs(&[&self.describe(&policy, plan), &then, &render::halts(plan), &protected, &next]);
        Ok(Report { status: Status::Done, text, json })
    }

    async fn plan_sweep(&self, name: &str, vpc: Option<&str>, options: Options) -> Result<Report, Error> {
        let vpcs = if let Some(vpc) = vpc { vec![vpc.into()] } else { self.vpcs_claimed_by(name).await? };
        let vpc = match &vpcs[..] {
            [vpc] => vpc,
            [] => return Err(self.no_such_cluster(name).await),
            _ => {
                return Err(Error::refused(format!(
                    "Clusters named {name} left resources in {}. Pick one with --vpc.",
                    vpcs.join(" and ")
                )));
            }
        };
        let policy = self.policy(Phase::Sweep, name, vpc, options);
        let teardown = self.preview(None, &policy).await.map_err(|stop| stopped(stop, name))?;
        self.check_name(&policy, &teardown).await?;
        let (plan, next) =
            (teardown.plan(), format!("\nNothing was changed. Next: eks-teardown sweep --cluster {name} --vpc {vpc}"));
        let text = render::paragraphs(&[&self.describe(&policy, plan), &render::halts(plan), &next]);
        Ok(Report { status: Status::Done, text, json: self.document(&policy, plan) })
    }
}
