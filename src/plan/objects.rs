//! Which Kubernetes objects go, and in what order.

use super::balancing::stays_with;
use super::links::routes_of;
use super::object::{Object, Role};
use super::*;
use itertools::Itertools;
use std::collections::HashSet;

pub fn objects(draft: &mut Draft) {
    let (inventory, policy) = (draft.inventory, draft.policy);
    let in_scope = inventory.objects.values().filter(|object| policy.covers(object.namespace.as_deref())).collect_vec();
    for &object in &in_scope {
        let what = match object.role {
            Role::Balanced { .. } => "it may own a load balancer",
            Role::Binding { .. } => "it binds a target group",
            Role::Node { .. } => "it is Karpenter's",
            _ => continue,
        };
        let veto = stays_for_a_resource(draft, object).or_else(|| serves_other_namespaces(draft, object));
        draft.add(object, Evidence::Object { what }, veto.map_or(Verdict::Delete, Verdict::Keep));
    }

    let nodes = in_scope.iter().filter(|object| matches!(object.role, Role::Node { .. }));
    let (going_nodes, kept_nodes): (Vec<&Object>, Vec<&Object>) = nodes.partition(|node| draft.goes(&node.uid));
    for &object in &in_scope {
        let (what, user) = match &object.role {
            Role::Route { gateways } => {
                let mut gateways = gateways.iter().flat_map(|path| draft.links.find(&format!("Gateway {path}")));
                let vetoed = |step: &Step| matches!(step.verdict, Verdict::Keep(Veto::StaysWith { .. }));
                ("it is a Gateway's route", gateways.find(|it| draft.step(&it.uid).is_some_and(vetoed)).copied())
            }
            // Kubernetes would delete a pool's nodes with it.
            Role::NodePool => {
                let in_pool = |node: &&Object| match &node.role {
                    Role::Node { pool: Some(pool), .. } => *pool == object.name,
                    _ => true,
                };
                ("it is Karpenter's", kept_nodes.iter().copied().find(in_pool))
            }
            Role::NodeClass => ("it is Karpenter's", kept_nodes.first().copied()),
            Role::ApiService { service } if dies_with(inventory, service, &going_nodes) => {
                ("it dies with Karpenter's nodes, and would hang every namespace deletion", None)
            }
            _ if object.selected && draft.step(&object.uid).is_none() => ("AlsoDelete selects it", None),
            _ => continue,
        };
        let veto = user.map(stays_with).or_else(|| stays_for_a_resource(draft, object));
        draft.add(object, Evidence::Object { what }, veto.map_or(Verdict::Delete, Verdict::Keep));
    }
}

/// Deleting an object would have its controller delete what we must keep.
fn stays_for_a_resource(draft: &Draft, object: &Object) -> Option<Veto> {
    let kept = draft.links.resources_of(object).iter().filter_map(|subject| draft.step(&subject.id));
    let mut vetoes = kept.filter_map(|step| Some((step, step.veto()?)));
    let is_balanced = matches!(object.role, Role::Balanced { .. });
    let (step, veto) = vetoes.find(|(step, veto)| match veto {
        // The controller keeps a group's load balancer for its other members.
        Veto::OtherNamespace { .. } => !object.finalizers.iter().any(|it| controllers::ingress_group(it).is_some()),
        // Its load balancer's own veto decides.
        Veto::StaysWith { .. } => !is_balanced || step.subject.kind == Kind::LoadBalancer,
        _ => true,
    })?;
    Some(if matches!(veto, Veto::OtherNamespace { .. }) { veto.clone() } else { stays_with(step.subject.clone()) })
}

fn serves_other_namespaces(draft: &Draft, object: &Object) -> Option<Veto> {
    let routes = (object.api.kind == "Gateway").then(|| draft.links.find(&routes_of(object.path())))?;
    let outsider = routes.iter().find(|route| !draft.policy.covers(route.namespace.as_deref()))?;
    Some(Veto::OtherNamespace { object: outsider.label.to_string() })
}

fn dies_with(inventory: &Inventory, service: &str, going: &[&Object]) -> bool {
    let going_names: HashSet<_> = (going.iter())
        .filter_map(|node| if let Role::Node { node_name, .. } = &node.role { node_name.as_ref() } else { None })
        .collect();
    let survives = inventory.objects.values().any(|object| match &object.role {
        Role::Backends { service: served, nodes } if served == service => {
            nodes.iter().any(|node| !going_names.contains(node))
        }
        _ => false,
    });
    !going.is_empty() && !survives
}

/// Controllers may run on Karpenter's nodes, and a pool that lives replaces its nodes.
pub fn nodes_go_last(draft: &mut Draft) {
    let inventory = draft.inventory;
    let rank = |object: &Object| match object.role {
        Role::ApiService { .. } => 1,
        Role::NodePool => 2,
        Role::Node { .. } | Role::NodeClass => 3,
        _ => 0,
    };
    let pending = (inventory.objects.values())
        .filter(|object| draft.step(&object.uid).is_some_and(Step::is_pending))
        .collect_vec();
    // A pool that is being deleted launches nothing more, and may itself be waiting for its nodes.
    let ahead = pending.iter().filter(|object| rank(object) != 2 || object.deletion.is_none());
    let Some(&first) = ahead.min_by_key(|object| rank(object)).filter(|first| rank(first) < 3) else { return };

    for object in pending.iter().filter(|object| rank(object) > rank(first) && object.deletion.is_none()) {
        draft.block(&object.uid, Blocker::after(first));
    }
    for instance in inventory.of_kind(Kind::Instance).filter(|instance| !instance.leaving) {
        draft.block(&instance.id, Blocker::after(first));
    }
}
