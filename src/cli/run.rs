//! Asks for consent, runs a teardown, and says how it ended.

use super::arguments::RunFlags;
use super::session::{Session, stopped};
use super::terminal::interrupted;
use super::{Error, Report, Status, render};
use crate::aws::Pace;
use crate::cloudformation::gate::protection;
use crate::engine::story::{self, Story};
use crate::engine::{Stop, Teardown};
use crate::kubernetes::Cluster;
use crate::plan::{Halt, Plan, Policy, Step};
use itertools::Itertools;
use serde_json::json;
use std::time::Duration;

pub struct Ended {
    pub report: Report,
    /// Nothing that it could list is left. A part of the cluster that it could not is left to a sweep.
    pub did_all_it_could: bool,
}

impl Session<'_> {
    pub async fn ask_and_run<'s>(
        &'s self,
        mut teardown: Teardown<'s>,
        cluster: Option<&'s Cluster>,
        policy: &Policy,
        flags: &RunFlags,
    ) -> Result<Report, Error> {
        let plan = teardown.plan();
        if flags.dry_run {
            let text =
                render::paragraphs(&[&self.describe(policy, plan), &render::halts(plan), "Nothing was changed."]);
            return Ok(Report { status: Status::Done, text, json: self.document(policy, plan) });
        }
        self.terminal.show(&self.describe(policy, plan));
        // A step that is stuck may come free, and a plan that must be listed again may grow.
        let may_delete = plan.steps.iter().any(Step::goes) || plan.settles_at > teardown.inventory().surveyed_at;
        let changes_something = plan.halts.is_empty() && (cluster.is_some() || may_delete);
        if changes_something && !flags.yes {
            self.terminal.confirm(&format!("{:?} cluster {} in {}?", policy.phase, policy.cluster, self.place()))?;
            // Protection may have been set while the question stood.
            teardown = self.preview(cluster, policy).await.map_err(|stop| stopped(stop, &policy.cluster))?;
        }
        Ok(self.carry_out(teardown, policy, flags).await?.report)
    }

    /// Runs a previewed teardown to its end, or until Ctrl-C or the timeout.
    pub async fn carry_out(
        &self,
        mut teardown: Teardown<'_>,
        policy: &Policy,
        flags: &RunFlags,
    ) -> Result<Ended, Error> {
        let name = &policy.cluster;
        // Asked again, since a question may have stood for long.
        match self.aws.cluster(name, Pace::Full).await? {
            Some(_) if policy.sweeps() => return Err(stopped(Stop::ClusterExists, name)),
            Some(facts) if let Some(why) = protection(&facts).filter(|_| policy.whole_cluster()) => {
                return Err(Error::refused(why));
            }
            _ => {}
        }
        // A run that halts at once has not asked for consent, and any fence is another's.
        let begins = teardown.plan().halts.is_empty();
        let (mut json, mut story) = (self.document(policy, teardown.plan()), Story::new(self.clock));
        let mut observer = |plan: &Plan| {
            story.tell(plan);
            self.terminal.progress(&story::waiting(plan));
        };
        let ended = tokio::select! {
            biased;
            () = interrupted() => Err("Interrupted."),
            ended = teardown.run(&mut observer) => Ok(ended),
            () = tokio::time::sleep(Duration::from_secs(flags.timeout.into())) => Err("The timeout has passed."),
        };
        let (plan, is_clear) = (teardown.plan().clone(), teardown.is_clear());
        story.close(&plan);
        let unlisted = teardown.unlisted.take();
        let succeeded = matches!(ended, Ok(Ok(())));
        if begins && let Err(failure) = teardown.finish(succeeded).await {
            tracing::warn!(
                "The fence or a relaxed webhook may be left: {failure}. Run: eks-teardown unfence --cluster {name}"
            );
        }

        let may_be_alive = plan.halts.iter().filter(|halt| matches!(halt, Halt::Alive { .. })).collect_vec();
        let (status, headline) = match ended {
            Ok(Ok(())) if let Some(failure) = unlisted => {
                json["partly_drained"] = true.into();
                (Status::Left, format!("Cluster {name} is drained but for a part that could not be listed: {failure}."))
            }
            Ok(Ok(())) if policy.sweeps() => {
                (Status::Done, format!("Cluster {name} has nothing left in {}.", policy.vpc))
            }
            Ok(Ok(())) if policy.whole_cluster() => {
                (Status::Done, format!("Cluster {name} is drained, and fenced for two hours. Delete it, then sweep."))
            }
            Ok(Ok(())) => (Status::Done, format!("Those namespaces of cluster {name} are drained.")),
            Ok(Err(Stop::Blocked)) if !may_be_alive.is_empty() => {
                let only_orphans =
                    may_be_alive.iter().all(|halt| matches!(halt, Halt::Alive { scaling_group: None, .. }));
                let flag = if only_orphans { " If its instances are orphans, pass --terminate-instances." } else { "" };
                (Status::Refused, format!("Cluster {name} may be alive, so it was not swept.{flag}"))
            }
            Ok(Err(Stop::Blocked)) if !plan.halts.is_empty() => {
                (Status::Left, format!("Cluster {name} has something protected."))
            }
            Ok(Err(Stop::Blocked)) => (Status::Left, format!("Cluster {name} still has {}.", Plan::tally(plan.left()))),
            Ok(Err(stop)) => return Err(stopped(stop, name)),
            Err(why) if is_clear => (Status::Refused, format!("{why} Only what blocks no stack is left.")),
            Err(why) => (Status::Left, format!("{why} Run the command again to go on.")),
        };
        let details = plan.explain();
        json["status"] = ["done", "refused", "usage", "left"][status as usize].into();
        (json["message"], json["left"], json["details"]) =
            (json!(headline), json!(plan.left().collect_vec()), json!(details));
        let report = Report { status, text: render::heading(&headline) + &render::lines(details), json };
        Ok(Ended { report, did_all_it_could: succeeded })
    }
}
