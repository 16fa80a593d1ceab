//! Security groups, what holds them, and the rules that name them.

use super::balancing::{is_in_scope, kept_by_purpose, stays_with};
use super::controllers::{EKS_CLUSTER_TAG, INGRESS_CONTROLLER_V1, LOAD_BALANCER_CONTROLLER};
use super::interfaces::guard_duty;
use super::targets::clusters_of;
use super::*;
use itertools::Itertools;
use std::collections::HashMap;

/// cloud-provider-aws names a load balancer's group after it, and gives that group no other link.
const CLOUD_PROVIDER_GROUP: &str = "k8s-elb-";
/// Its rules for a network load balancer have address ranges as their sources, and its name in their description.
pub const NLB_RULE_PREFIXES: [&str; 2] = ["kubernetes.io/rule/nlb/client=", "kubernetes.io/rule/nlb/health="];

pub fn security_groups(draft: &mut Draft) {
    let (inventory, policy) = (draft.inventory, draft.policy);
    let kept = kept_by_purpose(draft);
    let kept_users: HashMap<_, _> = (inventory.load_balancers().filter(|(user, _)| draft.is_kept(&user.id)))
        .flat_map(|(user, balancer)| balancer.groups.iter().map(move |group| (group, user)))
        .collect();

    for (resource, group) in inventory.security_groups() {
        let Some(evidence) = ownership::evidence(resource, policy).or_else(|| guard_duty(resource, policy)) else {
            continue;
        };
        let classic = group.name.strip_prefix(CLOUD_PROVIDER_GROUP);
        let made_for =
            (ownership::made_for(resource)).or_else(|| draft.memory.load_balancers.get(classic?)?.made_for.clone());
        let for_balancing = made_for.is_some()
            || classic.is_some()
            || matches!(evidence, Evidence::Tag { maker: LOAD_BALANCER_CONTROLLER | INGRESS_CONTROLLER_V1, .. });
        let is_drains =
            for_balancing && resource.tag(EKS_CLUSTER_TAG).is_none() && is_in_scope(draft, made_for.as_deref());
        if policy.sweeps() || is_drains {
            let veto = kept_users.get(&resource.id).map(|user| stays_with(*user));
            draft.judge(resource, evidence, veto.or_else(|| kept.get(made_for.as_ref()?).cloned()));
            draft.links.link_by(resource, made_for);
        }
    }
}

pub fn holders_and_rules(draft: &mut Draft) {
    let inventory = draft.inventory;
    for (resource, interface) in inventory.interfaces() {
        for group in &interface.groups {
            if draft.goes(group) {
                hold(draft, group, resource, interface);
            }
        }
    }
    // Its ENIs may not be listed yet.
    for (resource, balancer) in inventory.load_balancers().filter(|(it, _)| draft.goes(&it.id)).collect_vec() {
        for group in &balancer.groups {
            draft.block(group, Blocker::after(resource));
        }
    }
    rules(draft);
}

fn hold(draft: &mut Draft, group: &Id, resource: &Resource, interface: &Interface) {
    if draft.goes(&resource.id) {
        return draft.block(group, Blocker::after(resource));
    }
    let (inventory, policy) = (draft.inventory, draft.policy);
    let node = interface.instance.as_ref().map(|id| inventory.get(Kind::Instance, id));
    let is_the_clusters = |resource: &Resource| clusters_of(resource).any(|cluster| cluster == policy.cluster);
    let is_cluster_group =
        inventory.get(Kind::SecurityGroup, group).is_some_and(|it| it.tag(EKS_CLUSTER_TAG).is_some());
    let holder = holders::holder(resource, interface);

    // Only Sweep lists endpoints.
    let endpoint =
        holders::endpoint_of(interface).filter(|_| policy.sweeps()).map(|id| inventory.get(Kind::Endpoint, id));
    let owner_is_leaving = node.or(endpoint).is_some_and(|owner| owner.is_none_or(|owner| owner.leaving));
    // Fargate's ENIs bear no mark that we can rely on. They carry this group, and EKS removes them.
    let may_be_fargates = is_cluster_group && interface.requester_managed && interface.attached && !holder.recognised;

    let blocker = if !policy.sweeps() && (is_the_clusters(resource) || node.flatten().is_some_and(is_the_clusters)) {
        if let Some(step) = draft.going(group) {
            (step.verdict, step.waits_for) = (Verdict::Keep(Veto::LeftToSweep), Vec::new());
        }
        return;
    } else if let Some(node) = node.flatten().filter(|node| draft.goes(&node.id)) {
        Blocker::after(node)
    } else if owner_is_leaving || may_be_fargates {
        Blocker::delay(resource)
    } else {
        Blocker::Held { cause: format!("{} of {} holds it", Subject::from(resource), holder.owner), fix: holder.fix }
    };
    draft.block(group, blocker);
}

fn rules(draft: &mut Draft) {
    let inventory = draft.inventory;
    let name_in = |handle: &Id| handle.strip_prefix("net/")?.split('/').next().map(String::from);
    let noted = draft.memory.load_balancers.iter().filter(|(_, noted)| noted.proven);
    let mut network_balancers: HashMap<_, _> = noted.filter_map(|(handle, _)| Some((name_in(handle)?, None))).collect();
    for (resource, _) in inventory.load_balancers() {
        // A namesake that stays would still need the rule.
        if !draft.goes(&resource.id) {
            network_balancers.remove(&*resource.name);
        } else if let Some(living) = network_balancers.get_mut(&*resource.name) {
            *living = Some(resource);
        }
    }

    for (resource, rule) in inventory.rules() {
        let described = NLB_RULE_PREFIXES.iter().find_map(|prefix| rule.description.strip_prefix(prefix));
        let (names, waiting) = match (&rule.peer, described.and_then(|name| network_balancers.get_key_value(name))) {
            (Some(peer), _) if *peer != rule.group && draft.goes(peer) => (format!("group {peer}"), Some(peer)),
            // The load balancer waits, since this evidence goes with it.
            (None, Some((name, living))) => (format!("load balancer {name}"), living.map(|it| &it.id)),
            _ => continue,
        };
        let step = draft.judge(resource, Evidence::Rule { group: rule.group.clone(), names }, None);
        let blocker = match &step.verdict {
            Verdict::Keep(_) if rule.peer.is_none() => continue,
            Verdict::Keep(veto) => Blocker::Held {
                cause: format!("{} on {} names it, and stays because {veto}", step.subject, rule.group),
                fix: rule.revocation(&resource.id),
            },
            _ => Blocker::after(resource),
        };
        if let Some(waiting) = waiting {
            draft.block(waiting, blocker);
            let objects = draft.links.objects_of(waiting).to_vec();
            draft.links.link(resource, objects);
        }
    }
}
