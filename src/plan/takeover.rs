//! When to wait for a controller, and when to do its work: the AWS side first, and only then its finalizer.

use super::controllers::{Controller, controller_of};
use super::object::{Object, Role};
use super::progress::{State, Watch};
use super::*;
use itertools::Itertools;
use std::collections::HashSet;

/// How long nothing may change, with no AWS delay running, before a controller counts as stuck.
const STALL: SignedDuration = SignedDuration::from_secs(10);
/// Where only the controller can do the work, giving up fails the stack, so it gets this much longer.
const LAST_CHANCE: SignedDuration = SignedDuration::from_secs(20);
/// The load balancer controller works on this many objects of a kind at once.
const WORKERS: usize = 3;

/// Where an object stands with its controllers.
struct Standing<'a> {
    object: &'a Object,
    /// Its known finalizers whose controllers are absent or stuck.
    abandoned: Vec<&'a String>,
    /// A controller that may still do its work.
    working: Option<&'static str>,
    has_backlog: bool,
    stalled: bool,
    changed_at: Timestamp,
}

pub fn take_over(draft: &mut Draft) {
    let inventory = draft.inventory;
    let going = inventory.objects.values().filter(|object| draft.goes(&object.uid)).collect_vec();
    note_releases(draft);
    note_backlogs(draft, &going);
    let alive = living_controllers(draft);

    let notes = draft.memory.load_balancers.values();
    let unproven: HashSet<_> = notes.filter(|noted| !noted.proven).filter_map(|noted| noted.made_for.clone()).collect();

    let mut entrusted = HashSet::new();
    for object in going {
        let resources = draft.links.resources_of(object).iter().filter(|it| draft.goes(&it.id)).cloned().collect_vec();
        let standing = standing(draft, object, &resources, &alive);
        for resource in &resources {
            entrusted.extend(hand_over(draft, &standing, resource).then(|| resource.id.clone()));
        }
        if object.deletion.is_some() {
            // The other parts of an unproven load balancer are unknown to us, so we cannot see that they are gone.
            let may_release = !unproven.contains(&*object.label) && !shares_with_others(draft, object);
            release(draft, &standing, &resources, may_release);
        }
    }

    let unclaimed = (draft.plan.steps.iter())
        .filter(|step| {
            step.goes() && matches!(step.evidence, Evidence::PointedAt { .. }) && !entrusted.contains(&step.subject.id)
        })
        .map(|step| step.subject.clone())
        .collect_vec();
    for subject in unclaimed {
        let since = draft.progress.first_seen(&subject.id, draft.now);
        let blocker = if draft.reached(since + STALL) { not_proven(&subject) } else { Blocker::delay(subject.clone()) };
        draft.block(&subject.id, blocker);
    }
}

fn controllers(object: &Object) -> impl Iterator<Item = (&String, &'static Controller)> {
    object.finalizers.iter().filter_map(|finalizer| Some((finalizer, controller_of(finalizer)?)))
}

fn living_controllers(draft: &mut Draft) -> HashSet<&'static str> {
    let signs = draft.inventory.objects.values().filter_map(|object| match object.role {
        Role::SignOfLife { controller, until } => Some((controller, until)),
        _ => None,
    });
    signs.filter(|(_, until)| *until > draft.now).map(|(controller, _)| controller).collect()
}

/// A controller that lets go of one object is at work, also for those that wait in its queue.
fn note_releases(draft: &mut Draft) {
    let (objects, progress, now) = (&draft.inventory.objects, &mut *draft.progress, draft.now);
    progress.objects.retain(|uid, watch| {
        let holds = |name| objects.get(uid).is_some_and(|object| controllers(object).any(|(_, it)| it.name == name));
        for name in watch.controllers.extract_if(.., |name| !holds(*name)).filter(|_| !watch.stalled) {
            progress.released.insert(name, now);
        }
        objects.contains_key(uid)
    });
}

fn note_backlogs(draft: &mut Draft, going: &[&Object]) {
    let queues =
        going.iter().flat_map(|object| controllers(object).map(|(_, it)| (it.name, &object.api.kind)).unique());
    let backlogs = queues.counts().into_iter().filter(|(_, length)| *length > WORKERS);
    draft.progress.backlogs.extend(backlogs.map(|((controller, kind), _)| (controller, kind.clone())));
}

fn standing<'a>(draft: &mut Draft, object: &'a Object, resources: &[Subject], alive: &HashSet<&str>) -> Standing<'a> {
    let now = draft.now;
    let is_present = |controller: &Controller| controller.signs_of_life.is_none() || alive.contains(controller.name);
    let may_be_building = matches!(object.role, Role::Balanced { .. } | Role::Node { .. })
        && controllers(object).any(|(_, controller)| is_present(controller));
    if may_be_building && object.deletion.is_none() && draft.links.resources_of(object).is_empty() {
        draft.progress.expect_more(now);
    }

    let is_delay = |blocker: &Blocker| matches!(blocker, Blocker::Delay { .. });
    let aws_is_busy =
        resources.iter().any(|it| draft.step(&it.id).is_some_and(|step| step.waits_for.iter().any(is_delay)));
    let state = State {
        is_deleted: object.deletion.is_some(),
        finalizers: object.finalizers.len(),
        resources: resources.len(),
        aws_is_busy,
    };
    let fresh = || Watch { state, changed_at: now, controllers: Vec::new(), stalled: false };
    let watch = draft.progress.objects.entry(object.uid.clone()).or_insert_with(fresh);
    // Removing one finalizer says nothing new about the AWS side, so the next need not wait for another listing.
    let only_we_moved = watch.stalled && State { finalizers: state.finalizers, ..watch.state } == state;
    if aws_is_busy || (watch.state != state && !only_we_moved) {
        watch.changed_at = now;
    }
    (watch.state, watch.controllers) = (state, controllers(object).map(|(_, controller)| controller.name).collect());
    let (changed_at, was_stalled) = (watch.changed_at, watch.stalled);
    let releases = controllers(object).filter_map(|(_, controller)| draft.progress.released.get(controller.name));
    let quiet_since = releases.copied().fold(changed_at, Timestamp::max);

    let stalled = was_stalled || (object.deletion.is_some() && draft.reached(quiet_since + STALL));
    draft.progress.objects.entry(object.uid.clone()).and_modify(|watch| watch.stalled = stalled);
    let (working, abandoned): (Vec<_>, Vec<_>) = controllers(object).partition(|(_, it)| is_present(it) && !stalled);
    // A Service that cloud-provider-aws hands to the load balancer controller has both finalizers, and one builder.
    let builder_is_absent = abandoned.iter().any(|(_, controller)| controller.signs_of_life.is_some());
    let backlogs = &draft.progress.backlogs;
    Standing {
        object,
        has_backlog: builder_is_absent
            || working.iter().any(|(_, it)| backlogs.contains(&(it.name, object.api.kind.clone()))),
        abandoned: abandoned.into_iter().map(|(finalizer, _)| finalizer).collect(),
        working: working.first().map(|(_, controller)| controller.name),
        stalled,
        changed_at,
    }
}

/// Holds a resource back while its controller would rebuild it, or is about to delete it.
/// Returns whether the object now answers for what becomes of a resource that we may not delete.
fn hand_over(draft: &mut Draft, standing: &Standing, resource: &Subject) -> bool {
    let Some(step) = draft.step(&resource.id) else { return false };
    let unproven = matches!(step.evidence, Evidence::PointedAt { .. });
    // A controller refuses to delete a load balancer that its object declares protected.
    let is_ours_to_start = standing.has_backlog || step.action == Some(Action::Remove { lift_protection: true });
    let is_main = matches!(resource.kind, Kind::LoadBalancer | Kind::Instance)
        && step.waits_for.iter().all(|it| !matches!(it, Blocker::Delay { .. }));
    let waiting_for = |name: &str| Blocker::Controller { name: name.into() };

    let blocker = match standing.working {
        _ if standing.object.deletion.is_none() => Blocker::after(standing.object),
        Some(name) if unproven || (is_main && !is_ours_to_start) => waiting_for(name),
        None if unproven && standing.abandoned.is_empty() => return false,
        None if unproven => {
            let has_a_chance = standing.stalled && !draft.has_waited(&resource.id, LAST_CHANCE);
            if has_a_chance { waiting_for("its controller") } else { not_proven(resource) }
        }
        working => {
            draft.going(&resource.id).into_iter().for_each(|step| step.contested |= working.is_some());
            return true;
        }
    };
    draft.block(&resource.id, blocker);
    true
}

fn not_proven(subject: &Subject) -> Blocker {
    Blocker::Held {
        cause: "its controller did not delete it, and no tag proves that it is the cluster's".into(),
        fix: format!("if it is: {}", holders::removal(subject)),
    }
}

/// The step for an object that is already deleted: wait, remove a finalizer, or give up on one that is not ours.
fn release(draft: &mut Draft, standing: &Standing, resources: &[Subject], may_release: bool) {
    let object = standing.object;
    let Some(step) = draft.step(&object.uid) else { return };
    if step.action == Some(Action::DeleteObject { force: true }) {
        return;
    }
    let mut blockers = resources.iter().cloned().map(Blocker::after).collect_vec();
    let is_waiting = !blockers.is_empty() || !step.waits_for.is_empty();
    let removable = standing.abandoned.first().filter(|_| may_release);
    let holders = standing.working.map_or_else(|| object.finalizers.join(", "), String::from);
    let must_go = object.selected && (object.role == Role::Extra || standing.abandoned.is_empty());

    let action = removable.filter(|_| !must_go).map(|finalizer| Action::RemoveFinalizer((*finalizer).clone()));
    if is_waiting {
        // Its resources say what it waits for.
    } else if action.is_some() {
        if !draft.surveyed_since(standing.changed_at) {
            blockers.push(Blocker::Confirmation);
        }
    } else if object.finalizers.is_empty() {
        blockers.push(Blocker::Controller { name: "its grace period".into() });
    } else if must_go || !standing.stalled {
        blockers.push(Blocker::Controller { name: holders });
    } else {
        blockers.push(Blocker::Held {
            cause: format!("its finalizer {holders} is not ours to remove"),
            fix: "repair the controller that owns that finalizer".into(),
        });
    }
    if let Some(step) = draft.going(&object.uid) {
        step.waits_for.extend(blockers);
        step.action = action;
        // With its AWS side gone, an object blocks no stack.
        step.optional |= !must_go && resources.is_empty();
    }
}

/// The controller still has work to do on a load balancer that other namespaces share.
fn shares_with_others(draft: &Draft, object: &Object) -> bool {
    let shared = |subject: &Subject| subject.kind == Kind::LoadBalancer && draft.is_kept(&subject.id);
    let in_shared_group = object.finalizers.iter().filter_map(|it| controllers::ingress_group(it)).any(|group| {
        let members = draft.links.find(&format!("Ingress {group}"));
        members.iter().any(|member| !draft.policy.covers(member.namespace.as_deref()))
    });
    in_shared_group || draft.links.resources_of(object).iter().any(shared)
}
