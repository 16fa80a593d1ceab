//! Volumes: reported, or with `DeleteVolumes` deleted after their claims and the pods that hold those.

use super::object::{Object, Role};
use super::*;
use itertools::Itertools;
use std::collections::HashMap;

/// A volume blocks no stack, so the wait for a dead CSI driver to detach it has an end.
const DETACHMENT: SignedDuration = SignedDuration::from_mins(2);

pub fn volumes(draft: &mut Draft) {
    let (inventory, policy) = (draft.inventory, draft.policy);
    let mut going_claims = HashMap::new();
    for (resource, volume) in inventory.volumes().filter(|(_, volume)| !volume.goes_with_instance) {
        let backed = draft.links.find(&resource.id).to_vec();
        let claims = backed.iter().filter_map(|object| claim_of(inventory, object)).collect_vec();
        let in_scope = policy.whole_cluster()
            || (!backed.is_empty() && backed.iter().all(|object| policy.covers(claimant_namespace(object))));
        let evidence = (backed.first().map(|object| Evidence::Backs { object: object.label.to_string() }))
            .or_else(|| ownership::evidence(resource, policy));
        let Some(evidence) = evidence.filter(|_| in_scope) else { continue };

        let why = if !policy.options.delete_volumes {
            Some("only Drain deletes volumes, with DeleteVolumes")
        } else if backed.is_empty() {
            Some("no PersistentVolume says what to do with it")
        } else {
            let reclaims = |object: &&Object| matches!(object.role, Role::PersistentVolume { reclaims: true, .. });
            (!backed.iter().all(reclaims)).then_some("its PersistentVolume does not say Delete")
        };
        let step = draft.judge(resource, evidence, why.map(|why| Veto::Data { why }));
        step.optional = true;
        if !step.goes() {
            continue;
        }
        for &claim in &claims {
            going_claims.insert(claim.path(), claim);
            draft.add(claim, Evidence::Object { what: "its PersistentVolume says Delete" }, Verdict::Delete).optional =
                true;
            draft.block(&resource.id, Blocker::after(claim));
        }
        match volume.instance.as_ref().map(|id| inventory.get(Kind::Instance, id).filter(|node| draft.goes(&node.id))) {
            Some(Some(node)) => draft.block(&resource.id, Blocker::after(node)),
            Some(None) if claims.is_empty() => {
                let fix = format!("detach it, then: aws ec2 delete-volume --volume-id {}", resource.id);
                draft.wait_at_most(resource, DETACHMENT, "it is still attached", &fix);
            }
            _ => {}
        }
    }

    for pod in inventory.objects.values() {
        let Role::Pod { claims } = &pod.role else { continue };
        let held = claims.iter().filter_map(|path| going_claims.get(path.as_str()).copied()).collect_vec();
        if held.is_empty() {
            continue;
        }
        let grace_is_over = pod.deletion.is_some_and(|end| draft.reached(end));
        let step = draft.add(pod, Evidence::Object { what: "it holds a claim that is going" }, Verdict::Delete);
        step.optional = true;
        // A dead node never confirms that its pod has stopped.
        if grace_is_over && pod.finalizers.is_empty() {
            step.action = Some(Action::DeleteObject { force: true });
        }
        // Once its claim is deleted, no replacement can be scheduled.
        step.waits_for.extend(held.iter().filter(|claim| claim.deletion.is_none()).map(|claim| Blocker::after(*claim)));
        for claim in held.into_iter().filter(|claim| claim.deletion.is_some()) {
            draft.block(&claim.uid, Blocker::after(pod));
        }
    }
}

fn claim_of<'a>(inventory: &'a Inventory, volume: &Object) -> Option<&'a Object> {
    let Role::PersistentVolume { claim: Some((_, uid)), .. } = &volume.role else { return None };
    inventory.objects.get(uid)
}

fn claimant_namespace(volume: &Object) -> Option<&str> {
    let Role::PersistentVolume { claim: Some((namespace, _)), .. } = &volume.role else { return None };
    Some(namespace)
}
