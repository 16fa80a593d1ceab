//! Load balancers, their target groups, and the certificates that count them as users.

use super::controllers::is_guarded;
use super::links::routes_of;
use super::object::Object;
use super::targets::Targets;
use super::*;
use itertools::Itertools;
use std::collections::HashMap;

/// ACM gives no figure for how long it counts a deleted load balancer.
const CERTIFICATE_RELEASE: SignedDuration = SignedDuration::from_mins(5);

pub fn load_balancers(draft: &mut Draft) {
    let (inventory, policy) = (draft.inventory, draft.policy);
    let (targets, vetoed_parts) = (Targets::new(inventory), vetoed_parts(draft));
    for (resource, balancer) in inventory.load_balancers() {
        let tag = ownership::evidence(resource, policy);
        let made_for = ownership::made_for(resource).filter(|_| tag.is_some());
        let pointing =
            draft.links.find(&balancer.dns).iter().filter(|object| tag.is_some() || is_guarded(&object.finalizers));
        let objects = made_for.iter().flat_map(|key| draft.links.find(key)).chain(pointing).copied().collect_vec();
        let owner =
            objects.iter().find(|object| is_guarded(&object.finalizers) && policy.covers(object.namespace.as_deref()));
        let noted = draft.memory.load_balancers.get(&balancer.handle).filter(|noted| noted.dns == balancer.dns);

        let wanted = owner.is_some() || noted.is_some();
        let (evidence, verdict, veto) = match tag {
            Some(tag) if wanted || is_in_scope(draft, made_for.as_deref()) => {
                (tag, Verdict::Delete, ownership::veto(resource, &policy.cluster))
            }
            None if wanted => {
                let object = owner
                    .map(|object| object.label.to_string())
                    .or_else(|| noted?.made_for.clone())
                    .unwrap_or_default();
                (Evidence::PointedAt { object }, Verdict::Await, unproven_veto(draft, resource))
            }
            _ => {
                // Marking it shared overwrites its only claim. It is still kept by name, with all that it uses.
                let tag = format!("{}{}", controllers::CLUSTER_KEY, policy.cluster);
                if resource.tag(&tag) == Some("shared") {
                    let evidence =
                        Evidence::Tag { maker: "a user", tag: format!("{tag}=shared"), place: policy.vpc.clone() };
                    draft.add(resource, evidence, Verdict::Keep(Veto::Shared { tag }));
                }
                draft.memory.load_balancers.remove(&balancer.handle);
                continue;
            }
        };
        let veto = veto
            .or_else(|| vetoed_parts.get(made_for.as_ref().filter(|_| !objects.is_empty())?).cloned())
            .or_else(|| shared_with(draft, &objects, targets.groups_of(resource)))
            .or_else(|| targets.veto(draft, resource, balancer));
        draft.links.link(resource, objects);
        if let Some(veto) = veto {
            draft.memory.load_balancers.remove(&balancer.handle);
            draft.add(resource, evidence, Verdict::Keep(veto));
            continue;
        }

        let made_for = if let Evidence::PointedAt { object } = &evidence { Some(object.clone()) } else { made_for };
        let noted = Noted { dns: balancer.dns.clone(), proven: verdict == Verdict::Delete, made_for };
        draft.memory.load_balancers.insert(balancer.handle.clone(), noted);
        draft.add(resource, evidence, verdict);
        if !balancer.is_classic() {
            draft.respect_protection(resource);
        }
        if balancer.handle.starts_with("net/")
            && let Some(Answer::EndpointServices(services)) = draft.ask(Question::EndpointServices)
            && let Some(service) = services.get(&resource.id)
        {
            draft.plan.halts.push(Halt::EndpointService { subject: resource.into(), service: service.clone() });
        }
    }
}

/// Whether what was made for this object, or group of Ingresses, falls within the listed namespaces.
pub fn is_in_scope(draft: &Draft, made_for: Option<&str>) -> bool {
    let (policy, notes) = (draft.policy, &draft.memory.load_balancers);
    policy.whole_cluster()
        || made_for.is_some_and(|key| match key.split_once(' ').and_then(|(_, path)| path.split_once('/')) {
            Some((namespace, _)) => policy.covers(Some(namespace)),
            None => match draft.links.find(key) {
                [] => notes.values().any(|noted| noted.made_for.as_deref() == Some(key)),
                members => members.iter().all(|member| policy.covers(member.namespace.as_deref())),
            },
        })
}

/// A survey reads no tags outside the cluster's VPC.
fn unproven_veto(draft: &mut Draft, resource: &Resource) -> Option<Veto> {
    let mut resource = resource.clone();
    if resource.vpc.as_deref() != Some(&draft.policy.vpc)
        && let Some(Answer::Tags(tags)) = draft.ask(Question::Tags(resource.id.clone()))
    {
        resource.tags = tags.clone();
    }
    ownership::marked_veto(&resource, &draft.policy.cluster)
}

/// By what they were made for. Their object must stay, and its controller would rebuild any part that we deleted.
fn vetoed_parts(draft: &Draft) -> HashMap<String, Veto> {
    let parts = [Kind::LoadBalancer, Kind::TargetGroup, Kind::SecurityGroup].map(|kind| draft.inventory.of_kind(kind));
    let vetoed = parts.into_iter().flatten().filter(|part| {
        ownership::evidence(part, draft.policy).is_some() && ownership::veto(part, &draft.policy.cluster).is_some()
    });
    vetoed.filter_map(|part| Some((ownership::made_for(part)?, stays_with(part)))).collect()
}

fn shared_with(draft: &Draft, objects: &[&Object], target_groups: &[&Id]) -> Option<Veto> {
    let bindings = target_groups.iter().flat_map(|group| draft.links.find(group));
    let gateways = objects.iter().filter(|object| object.api.kind == "Gateway");
    let routes = gateways.flat_map(|gateway| draft.links.find(&routes_of(gateway.path())));
    let outsider = objects
        .iter()
        .chain(routes)
        .chain(bindings)
        .find(|object| !draft.policy.covers(object.namespace.as_deref()))?;
    Some(Veto::OtherNamespace { object: outsider.label.to_string() })
}

/// The kept load balancers, by what they were made for. Their other parts stay too, attached or not.
pub fn kept_by_purpose(draft: &Draft) -> HashMap<String, Veto> {
    let kept = draft.inventory.of_kind(Kind::LoadBalancer).filter(|resource| draft.is_kept(&resource.id));
    kept.filter_map(|resource| Some((ownership::made_for(resource)?, stays_with(resource)))).collect()
}

pub fn stays_with(user: impl Into<Subject>) -> Veto {
    Veto::StaysWith { user: user.into().to_string() }
}

pub fn target_groups(draft: &mut Draft) {
    let inventory = draft.inventory;
    let kept = kept_by_purpose(draft);
    for (resource, group) in inventory.target_groups() {
        let users = group.load_balancers.iter().filter_map(|id| inventory.get(Kind::LoadBalancer, id)).collect_vec();
        let kept_user = users.iter().find(|user| draft.is_kept(&user.id)).map(|user| stays_with(*user));
        let made_for = ownership::made_for(resource);
        let Some(evidence) = ownership::evidence(resource, draft.policy) else {
            // Its binding must stay, or the controller would empty it.
            if let Some(veto) = kept_user
                && let Some(binding) = draft.links.find(&resource.id).first()
            {
                draft.add(resource, Evidence::PointedAt { object: binding.label.to_string() }, Verdict::Keep(veto));
                draft.links.link_by(resource, [&*resource.id]);
            }
            continue;
        };
        if !is_in_scope(draft, made_for.as_deref()) {
            continue;
        }
        draft.links.link_by(resource, made_for.as_deref().into_iter().chain([&*resource.id]));
        draft.judge(resource, evidence, kept_user.or_else(|| kept.get(made_for.as_ref()?).cloned()));

        // For a while it lists a load balancer that is gone, and cannot be deleted.
        if users.len() < group.load_balancers.len() {
            draft.block(&resource.id, Blocker::delay(resource));
        }
        for user in users {
            let blocker = match draft.goes(&user.id) {
                true => Blocker::after(user),
                false => Blocker::Held {
                    cause: format!("a listener of {} forwards to it", Subject::from(user)),
                    fix: format!(
                        "remove that listener or rule (aws elbv2 describe-listeners --load-balancer-arn {})",
                        user.id
                    ),
                },
            };
            draft.block(&resource.id, blocker);
        }
    }
}

pub fn certificates(draft: &mut Draft) {
    for (resource, certificate) in draft.inventory.certificates() {
        let user = |handle: &Id| draft.by_handle.get(&**handle).copied();
        let going = certificate.users.iter().find(|handle| user(handle).is_some_and(|user| draft.goes(&user.id)));
        let Some(handle) = going.or_else(|| certificate.users.iter().find(|handle| user(handle).is_none())) else {
            continue;
        };
        let user = user(handle);
        draft.add(resource, Evidence::InUse { load_balancer: handle.clone() }, Verdict::Await).optional = true;
        match user {
            Some(user) => draft.block(&resource.id, Blocker::after(user)),
            None => {
                let cause = "ACM still counts a deleted load balancer as its user";
                draft.wait_at_most(resource, CERTIFICATE_RELEASE, cause, "wait for ACM to release it");
            }
        }
    }
}
