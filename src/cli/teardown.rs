//! `drain`, `unfence` and `sweep`, and the preview that they share with `plan` and `rescue`.

use super::arguments::{RoleFlag, RunFlags, SweepFlags};
use super::session::{Session, stopped};
use super::{Error, Report, Status, render};
use crate::aws::Pace;
use crate::cloudformation::gate::protection;
use crate::engine::{Stop, Teardown};
use crate::kubernetes::Cluster;
use crate::plan::{Memory, Options, Phase, Plan, Policy, RunningNodes};
use serde_json::{Value, json};

fn done(text: String) -> Report {
    Report { status: Status::Done, json: json!({ "status": "done", "message": text }), text: render::lines([text]) }
}

impl Session<'_> {
    pub fn policy(&self, phase: Phase, name: &str, vpc: &str, options: Options) -> Policy {
        Policy { options, ..Policy::new(phase, name, self.aws.region(), vpc) }
    }

    pub fn sweep_policy(&self, name: &str, vpc: &str, options: Options, flags: &SweepFlags) -> Policy {
        let running_nodes =
            if flags.terminate_instances { RunningNodes::AreOrphansUnlessScaled } else { RunningNodes::MeanAlive };
        Policy { running_nodes, ..self.policy(Phase::Sweep, name, vpc, options) }
    }

    pub async fn preview<'s>(&'s self, cluster: Option<&'s Cluster>, policy: &Policy) -> Result<Teardown<'s>, Stop> {
        let mut teardown = Teardown::new(&self.aws, cluster, policy.clone(), Memory::default(), self.clock);
        teardown.preview().await?;
        Ok(teardown)
    }

    pub async fn check_zones(&self, options: &Options) -> Result<(), Error> {
        for zone in &options.zones {
            crate::failure::unless_gone(self.aws.check_zone(zone).await)?
                .ok_or_else(|| self.no_such(&format!("hosted zone {zone}")))?;
        }
        Ok(())
    }

    pub fn describe(&self, policy: &Policy, plan: &Plan) -> String {
        let title = format!("Cluster {} in {} ({})", policy.cluster, policy.vpc, self.place());
        render::paragraphs(&[&render::heading(&title), &render::counts(&plan.steps), &render::steps(&plan.steps)])
    }

    pub fn document(&self, policy: &Policy, plan: &Plan) -> Value {
        json!({
            "account": self.account, "region": policy.region, "cluster": policy.cluster, "vpc": policy.vpc,
            "phase": policy.phase, "steps": plan.steps, "halts": plan.halts,
        })
    }

    /// A name that matches nothing must not pass for a cluster that left nothing.
    pub async fn check_name(&self, policy: &Policy, teardown: &Teardown<'_>) -> Result<(), Error> {
        if !teardown.plan().steps.is_empty() {
            return Ok(());
        }
        let nothing = format!("Nothing in {} bears the name {}", policy.vpc, policy.cluster);
        let (vpc, meant) = futures::join!(
            self.aws.vpc_of(&policy.vpc),
            self.near_miss(&policy.cluster, teardown.inventory().resources())
        );
        vpc?.ok_or_else(|| self.no_such(&format!("VPC {}", policy.vpc)))?;
        // A numbered sibling is a neighbour, and no slip.
        match meant.filter(|meant| meant.trim_end_matches(|letter: char| !letter.is_alphabetic()) != policy.cluster) {
            Some(meant) => Err(Error::refused(format!("{nothing}. Did you mean {meant}?"))),
            None => {
                tracing::warn!("{nothing}. If it should, check the name: eks-teardown why {}", policy.vpc);
                Ok(())
            }
        }
    }

    pub async fn drain(
        &self,
        name: &str,
        missing_ok: bool,
        role: &RoleFlag,
        options: Options,
        flags: &RunFlags,
    ) -> Result<Report, Error> {
        let facts = match self.aws.cluster(name, Pace::Full).await? {
            Some(facts) => facts,
            None if missing_ok => {
                return Ok(done(format!(
                    "There is no EKS cluster {name} in {}, so there is nothing to drain.",
                    self.place()
                )));
            }
            None => return Err(self.no_such_cluster(name).await),
        };
        let policy = self.policy(Phase::Drain, name, &facts.vpc, options);
        if let Some(protection) = protection(&facts).filter(|_| policy.whole_cluster()) {
            return Err(Error::refused(protection));
        }
        self.check_zones(&policy.options).await?;
        let cluster = self.connect(&facts, role, &policy.options).await?;
        let teardown = self.preview(Some(&cluster), &policy).await.map_err(|stop| stopped(stop, name))?;
        self.ask_and_run(teardown, Some(&cluster), &policy, flags).await
    }

    pub async fn unfence(&self, name: &str, role: &RoleFlag) -> Result<Report, Error> {
        let Some(facts) = self.aws.cluster(name, Pace::Full).await? else {
            return Err(self.no_such_cluster(name).await);
        };
        let cluster = self.connect(&facts, role, &Options::default()).await?;
        let lifted = futures::try_join!(cluster.lift_every_fence(), cluster.restore_webhooks());
        lifted.map_err(|failure| stopped(Stop::Unreachable(failure), name))?;
        Ok(done(format!("Cluster {name} has no fence now, and no webhook of it is relaxed.")))
    }

    pub async fn sweep(
        &self,
        name: &str,
        vpc: &str,
        missing_ok: bool,
        options: Options,
        flags: &SweepFlags,
    ) -> Result<Report, Error> {
        self.check_zones(&options).await?;
        let policy = self.sweep_policy(name, vpc, options, flags);
        let teardown = self.preview(None, &policy).await.map_err(|stop| stopped(stop, name))?;
        if self.aws.cluster(name, Pace::Full).await?.is_some() {
            let next =
                format!("Run eks-teardown drain --cluster {name}, delete the cluster, and sweep once it is gone.");
            return Err(Error::refused(format!("EKS still knows cluster {name}, so nothing was deleted. {next}")));
        }
        if !missing_ok {
            self.check_name(&policy, &teardown).await?;
        }
        self.ask_and_run(teardown, None, &policy, &flags.run).await
    }
}
