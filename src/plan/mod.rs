//! Every decision, and no I/O: what is the cluster's, what stays, and in what order the rest goes.

mod balancing;
pub mod blockers;
mod checks;
mod compute;
pub mod controllers;
pub mod dns;
mod draft;
mod groups;
pub mod holders;
mod interfaces;
mod inventory;
mod links;
mod memory;
pub mod object;
mod objects;
pub mod ownership;
mod policy;
mod progress;
mod records;
mod report;
mod step;
mod storage;
mod takeover;
mod targets;

pub use checks::Checks;
pub use groups::NLB_RULE_PREFIXES;
pub use inventory::*;
pub use memory::{Memory, Noted};
pub use policy::{AlsoDelete, Options, Phase, Policy, RunningNodes, StackHoldings};
pub use report::{Halt, Plan};
pub use step::{Action, Blocker, Evidence, Step, Subject, Verdict, Veto};

use draft::Draft;
use jiff::{SignedDuration, Timestamp};
use progress::Progress;

/// How far behind a listing is taken to be. AWS gives no bound.
pub const STALE_READS: SignedDuration = SignedDuration::from_secs(5);

/// Plans follow from the inventories and times that it has been shown, and from nothing else.
pub struct Planner {
    pub policy: Policy,
    pub memory: Memory,
    progress: Progress,
}

impl Planner {
    pub fn new(policy: Policy, memory: Memory) -> Self {
        Self { policy, memory, progress: Progress::default() }
    }

    /// What Sweep would start from, had the cluster been deleted with no Drain.
    pub fn once_cluster_is_gone(&self, inventory: &Inventory) -> (Self, Inventory) {
        let policy = Policy { phase: Phase::Sweep, running_nodes: RunningNodes::AreOrphans, ..self.policy.clone() };
        let mut later = inventory.clone();
        later.objects.clear();
        // Node groups are deleted before their cluster.
        let is_in_node_group =
            |node: &&Resource| node.tag(controllers::NODE_GROUP_CLUSTER_TAG) == Some(&policy.cluster);
        for node in inventory.of_kind(Kind::Instance).filter(is_in_node_group) {
            later.get_mut(Kind::Instance, &node.id).into_iter().for_each(|node| node.leaving = true);
        }
        (Self::new(policy, Memory::default()), later)
    }

    pub fn plan(&mut self, inventory: &Inventory, now: Timestamp) -> Plan {
        let mut draft = Draft::new(&self.policy, inventory, &mut self.memory, &mut self.progress, now);

        // Verdicts. Each may rest on those before it.
        balancing::load_balancers(&mut draft);
        balancing::target_groups(&mut draft);
        balancing::certificates(&mut draft);
        records::records(&mut draft);
        compute::instances(&mut draft);
        compute::templates_and_profiles(&mut draft);
        groups::security_groups(&mut draft);
        interfaces::endpoints(&mut draft);
        interfaces::interfaces(&mut draft);
        storage::volumes(&mut draft);
        objects::objects(&mut draft);

        // Order.
        groups::holders_and_rules(&mut draft);
        takeover::take_over(&mut draft);
        draft.note_refusals();
        objects::nodes_go_last(&mut draft);
        draft.finish()
    }
}
