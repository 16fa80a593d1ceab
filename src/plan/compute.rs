//! Instances, and Karpenter's launch templates and instance profiles.

use super::balancing::stays_with;
use super::controllers::KARPENTER;
use super::links::NODE_CLASSES;
use super::ownership::SCALING_GROUP_TAG;
use super::*;
use std::collections::HashMap;

pub fn instances(draft: &mut Draft) {
    let policy = draft.policy;
    if !policy.whole_cluster() || draft.inventory.nodes_unknown {
        return;
    }
    for (resource, instance) in draft.inventory.instances() {
        let node = draft.links.find(&resource.id).first().copied();
        let evidence = ownership::evidence(resource, policy);
        let is_karpenters = node.is_some() || matches!(evidence, Some(Evidence::Tag { maker: KARPENTER, .. }));
        if !policy.sweeps() && (!is_karpenters || resource.managed) {
            continue;
        }
        let claimed = evidence.is_some();
        match (evidence, node) {
            (Some(evidence), _) => draft.judge(resource, evidence, None),
            (None, Some(node)) => {
                let verdict = ownership::veto(resource, &policy.cluster).map_or(Verdict::Await, Verdict::Keep);
                draft.add(resource, Evidence::PointedAt { object: node.label.to_string() }, verdict)
            }
            (None, None) => continue,
        };
        draft.links.link_by(resource, [&*resource.id]);

        // What a node that stays holds stays too, and a stale listing may show one that has just gone.
        if policy.sweeps() && draft.is_kept(&resource.id) && !resource.leaving {
            let first_seen = draft.progress.first_seen(&resource.id, draft.now);
            draft.progress.expect_more(first_seen);
        }

        let scaling_group = resource.tag(SCALING_GROUP_TAG);
        let alive = match policy.running_nodes {
            RunningNodes::AreOrphans => false,
            RunningNodes::AreOrphansUnlessScaled => scaling_group.is_some(),
            RunningNodes::MeanAlive => true,
        };
        if policy.sweeps() && alive && instance.running && !resource.managed {
            draft
                .plan
                .halts
                .push(Halt::Alive { subject: resource.into(), scaling_group: scaling_group.map(Into::into) });
        } else if claimed && draft.step(&resource.id).is_some_and(|step| step.verdict == Verdict::Delete) {
            draft.respect_protection(resource);
        }
    }
}

pub fn templates_and_profiles(draft: &mut Draft) {
    let inventory = draft.inventory;
    if inventory.nodes_unknown {
        return;
    }
    let last_node = inventory.of_kind(Kind::Instance).find(|instance| draft.goes(&instance.id));
    let staying = inventory.instances().filter(|(resource, _)| !resource.leaving && !draft.goes(&resource.id));
    let in_use: HashMap<_, _> = staying.filter_map(|(it, instance)| Some((instance.profile.as_deref()?, it))).collect();

    for resource in inventory.of_kind(Kind::LaunchTemplate).chain(inventory.of_kind(Kind::InstanceProfile)) {
        let Some(evidence) = ownership::evidence(resource, draft.policy).filter(|_| !resource.managed) else {
            continue;
        };
        draft.links.link_by(resource, [NODE_CLASSES]);
        // IAM deletes a profile from under a running instance, and breaks it.
        let step = draft.judge(resource, evidence, in_use.get(&*resource.id).map(|user| stays_with(*user)));
        step.optional = resource.kind() == Kind::LaunchTemplate;
        if let Some(node) = last_node {
            draft.block(&resource.id, Blocker::after(node));
        }
    }
}
