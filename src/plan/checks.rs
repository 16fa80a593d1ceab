//! The checks that an invocation has made. Each costs a read, so on a large cluster they can take longer than a short
//! invocation lasts, and the next one must not begin them anew.

use super::*;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// How long the checks of load balancers are handed on. One invocation of the shipped function relies on them for
/// longer. Those of instances need no limit, since EC2 itself refuses to terminate a protected one.
const LIFETIME: SignedDuration = SignedDuration::from_mins(10);

/// This is a stored format: add fields with defaults, and rename none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checks {
    /// No check of a load balancer or a target group is older.
    since: Timestamp,
    instance_protection: BTreeMap<Id, bool>,
    load_balancer_protection: BTreeMap<Id, bool>,
    /// None of their targets is another cluster's.
    harmless_target_groups: BTreeSet<Id>,
}

impl Checks {
    /// Forgets what has grown too old to rely on.
    pub fn expire(&mut self, now: Timestamp) {
        if now.duration_since(self.since) > LIFETIME {
            self.since = now;
            self.load_balancer_protection.clear();
            self.harmless_target_groups.clear();
        }
    }

    /// The plan must have been made from this inventory, with all of its answers.
    pub fn update(&mut self, inventory: &Inventory, plan: &Plan) {
        let protection = |resource: &Resource| {
            let answer = inventory.answers.get(&Question::Protection(resource.kind(), resource.id.clone()));
            let Some(&Answer::Protected(is_protected)) = answer else { return None };
            Some((resource.id.clone(), is_protected))
        };
        self.instance_protection = inventory.of_kind(Kind::Instance).filter_map(protection).collect();
        self.load_balancer_protection = inventory.of_kind(Kind::LoadBalancer).filter_map(protection).collect();

        let going: HashSet<_> = plan.steps.iter().filter(|step| step.goes()).map(|step| &step.subject.id).collect();
        let open: HashSet<_> = plan.questions.iter().collect();
        let is_in_doubt = |target: &Target| target.id.parse().is_ok_and(|it| open.contains(&Question::Address(it)));
        let harmless = inventory.target_groups().filter(|(resource, group)| {
            let Some(Answer::Targets(targets)) = inventory.answers.get(&Question::Targets(resource.id.clone())) else {
                return false;
            };
            // Another cluster's target would have kept its load balancer.
            group.load_balancers.iter().any(|user| going.contains(user)) && !targets.iter().any(is_in_doubt)
        });
        self.harmless_target_groups = harmless.map(|(resource, _)| resource.id.clone()).collect();
    }

    pub fn answers(&self) -> impl Iterator<Item = (Question, Answer)> {
        let protection =
            [(Kind::Instance, &self.instance_protection), (Kind::LoadBalancer, &self.load_balancer_protection)];
        let protection = protection.into_iter().flat_map(|(kind, found)| {
            found.iter().map(move |(id, found)| (Question::Protection(kind, id.clone()), Answer::Protected(*found)))
        });
        let harmless = |id: &Id| (Question::Targets(id.clone()), Answer::Targets(Vec::new()));
        protection.chain(self.harmless_target_groups.iter().map(harmless))
    }
}
