//! Delete: the gate, the teardown, and what its end means for the stack.

use super::answer::Reason;
use super::gate::{self, Admitted, Refusal};
use super::{Attempt, Outcome};
use crate::aws::Pace;
use crate::engine::story::{self, Story};
use crate::engine::{Stop, Teardown};
use crate::failure::Failure;
use crate::kubernetes::{Cluster, access_fix};
use crate::plan::{Plan, Policy};
use tracing::{info, warn};

fn nothing_done(why: &str) -> Outcome {
    info!(event = "nothing-done", "Nothing done: {why}");
    Outcome::Success(None)
}

impl Attempt<'_> {
    pub(super) async fn delete(&self) -> Outcome {
        let admitted = match self.in_time(gate::admit(&self.aws, &self.function.allowed_stacks, self.request)).await {
            Some(Ok(admitted)) => admitted,
            Some(Err(Refusal::NothingToDo(why))) => return nothing_done(&why),
            Some(Err(Refusal::Failed(reason))) => return Outcome::Failed(reason),
            None => return self.out_of_time_for_checks().await,
        };
        let Admitted { properties, policy, cluster } = &admitted;
        info!(event = "start", "{:?} of cluster {} in {}", policy.phase, policy.cluster, policy.vpc);
        let (transport, role) = (&self.function.kubernetes, properties.role.as_deref());
        let cluster = match cluster {
            Some(facts) => match Cluster::new(&self.aws, transport, facts, role, &policy.options, self.clock).await {
                Ok(cluster) => Some(cluster),
                Err(failure) => return self.unreachable(&admitted, &failure).await,
            },
            None => None,
        };

        let memory = self.continuation.memory.clone();
        let mut teardown = Teardown::new(&self.aws, cluster.as_ref(), policy.clone(), memory, self.clock);
        let mut story = Story::new(self.clock);
        let work = async {
            let plan = teardown.preview().await?;
            if properties.dry_run {
                story::dry_run(plan);
                return Ok(());
            }
            teardown.run(&mut |plan| story.tell(plan)).await
        };
        let outcome = match self.in_time(work).await {
            Some(Ok(())) if let Some(failure) = &teardown.unlisted => self.unreachable(&admitted, failure).await,
            Some(Ok(())) => Outcome::Success(None),
            Some(Err(Stop::Blocked)) => Outcome::Failed(blocked(policy, teardown.plan())),
            Some(Err(Stop::Aws(failure))) => Outcome::Failed(Reason::unknown(&failure)),
            Some(Err(Stop::Unreachable(failure))) => self.unreachable(&admitted, &failure).await,
            Some(Err(Stop::ClusterExists)) => nothing_done("a cluster of that name has been created meanwhile"),
            None if self.is_last && teardown.is_clear() => Outcome::Success(None),
            None => {
                let state = format!("cluster {} was not clear yet", policy.cluster);
                self.out_of_time(teardown.take_stock(), &state, teardown.plan().explain()).await
            }
        };
        if properties.dry_run || matches!(outcome, Outcome::Continued) {
            return outcome;
        }
        story.close(teardown.plan());
        let drained = teardown.is_clear() && matches!(outcome, Outcome::Success(_));
        let restored = tokio::time::timeout(self.tidying, teardown.finish(drained)).await;
        if let Err(error) = restored.map_err(|it| it.to_string()).and_then(|done| done.map_err(|it| it.to_string())) {
            warn!(
                "The fence or a relaxed webhook may be left: {error}. Run: eks-teardown unfence --cluster {}",
                policy.cluster
            );
        }
        outcome
    }

    async fn unreachable(&self, admitted: &Admitted, failure: &Failure) -> Outcome {
        let Admitted { properties, policy, .. } = admitted;
        let name = &policy.cluster;
        if properties.dry_run || (policy.whole_cluster() && !properties.external_cluster) {
            warn!(event = "unreachable", "What could not be drained from cluster {name} is left to Sweep: {failure}");
            return Outcome::Success(None);
        }
        match self.in_time(self.aws.cluster(name, Pace::Full)).await {
            Some(Ok(None)) => nothing_done(&format!("cluster {name} no longer exists")),
            _ => Outcome::Failed(Reason::new(format!(
                "Cluster {name} could not be drained, and no Sweep follows: {failure}. {}. \
                 Then delete the stack again.",
                access_fix(failure, name)
            ))),
        }
    }
}

fn blocked(policy: &Policy, plan: &Plan) -> Reason {
    let headline = match plan.halts.is_empty() {
        true => format!("Cluster {} still has {}, and waiting cannot help.", policy.cluster, Plan::tally(plan.left())),
        false => format!(
            "{:?} of cluster {} stopped, to delete nothing that is protected or in use.",
            policy.phase, policy.cluster
        ),
    };
    Reason { headline, details: plan.explain(), closing: "Then delete the stack again.".into() }
}
