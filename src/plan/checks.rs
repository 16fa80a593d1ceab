//! The checks that an invocation has made and found nothing in. Each costs a read, so on a large cluster they can take
//! longer than a short invocation lasts, and the next one must not begin them anew.

use super::*;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashSet};

/// This is a stored format: add fields with defaults, and rename none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PassedChecks {
    unprotected_instances: BTreeSet<Id>,
    unprotected_load_balancers: BTreeSet<Id>,
    /// None of their targets is another cluster's.
    harmless_target_groups: BTreeSet<Id>,
}

impl PassedChecks {
    /// The plan must have been made from this inventory, with all of its answers.
    pub fn of(inventory: &Inventory, plan: &Plan) -> Self {
        let going: HashSet<_> = plan.steps.iter().filter(|step| step.goes()).map(|step| &step.subject.id).collect();
        let open: HashSet<_> = plan.questions.iter().collect();
        let is_unprotected = |resource: &&Resource| {
            let answer = inventory.answers.get(&Question::Protection(resource.kind(), resource.id.clone()));
            matches!(answer, Some(Answer::Protected(false)))
        };
        let unprotected = |kind| inventory.of_kind(kind).filter(is_unprotected).map(|it| it.id.clone()).collect();
        let is_in_doubt = |target: &Target| target.id.parse().is_ok_and(|it| open.contains(&Question::Address(it)));
        let harmless = inventory.target_groups().filter(|(resource, group)| {
            let Some(Answer::Targets(targets)) = inventory.answers.get(&Question::Targets(resource.id.clone())) else {
                return false;
            };
            // Its targets have been judged only if they could have kept a load balancer.
            group.load_balancers.iter().any(|user| going.contains(user)) && !targets.iter().any(is_in_doubt)
        });
        Self {
            unprotected_instances: unprotected(Kind::Instance),
            unprotected_load_balancers: unprotected(Kind::LoadBalancer),
            harmless_target_groups: harmless.map(|(resource, _)| resource.id.clone()).collect(),
        }
    }

    /// What is found about an instance need never expire, since EC2 itself refuses to terminate a protected one.
    pub fn expire(&mut self) {
        self.unprotected_load_balancers.clear();
        self.harmless_target_groups.clear();
    }

    pub fn into_answers(self) -> impl Iterator<Item = (Question, Answer)> {
        let unprotected = |kind| move |id| (Question::Protection(kind, id), Answer::Protected(false));
        let harmless = |id| (Question::Targets(id), Answer::Targets(Vec::new()));
        (self.unprotected_instances.into_iter().map(unprotected(Kind::Instance)))
            .chain(self.unprotected_load_balancers.into_iter().map(unprotected(Kind::LoadBalancer)))
            .chain(self.harmless_target_groups.into_iter().map(harmless))
    }
}
