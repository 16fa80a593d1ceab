//! Carries out the steps that are ready, a few of each kind at a time, and tries again when that may help.

use super::observations::Observations;
use super::{Event, Stop, Task};
use crate::aws::{Aws, Patience, batch_key};
use crate::failure::{Class, Failure};
use crate::kubernetes::Cluster;
use crate::plan::{Action, Id, Inventory, Kind, Plan, Subject};
use futures::FutureExt;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::time::Duration;

const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(3);
/// How long AWS may refuse with no holder in sight. A rule in a peered VPC is such a holder.
const UNSEEN_HOLDER: Duration = Duration::from_secs(600);

/// One call: an action on one subject, or on a batch.
pub struct Job {
    subjects: Vec<Subject>,
    action: Action,
    /// After an attempt, the next must pause until then.
    due_at: Timestamp,
}

#[derive(Default)]
struct Lane {
    /// In the order in which they are due.
    ready: VecDeque<Job>,
    in_flight: usize,
    /// A missing right fails every call of a kind, so each resource need not wait out the patience for itself.
    denied_since: Option<Timestamp>,
}

struct Attempts {
    action: Action,
    count: u32,
    first_at: Timestamp,
    next_at: Timestamp,
}

#[derive(Default)]
pub struct Actions {
    lanes: BTreeMap<Kind, Lane>,
    busy: HashSet<Id>,
    attempts: HashMap<Id, Attempts>,
}

impl Actions {
    pub fn clear(&mut self) {
        self.lanes.values_mut().for_each(|lane| lane.ready.clear());
    }

    pub fn follow(&mut self, plan: &Plan, inventory: &Inventory) {
        let mut batches: BTreeMap<(Kind, String), (usize, Vec<Subject>)> = BTreeMap::new();
        let plain = Action::Remove { lift_protection: false };
        // A controller works through its objects in the order of their deletion, so we start on AWS from the other end.
        let (objects, resources) =
            plan.steps.split_at(plan.steps.iter().take_while(|step| step.subject.kind == Kind::Object).count());
        for step in objects.iter().chain(resources.iter().rev()).filter(|step| !self.busy.contains(&step.subject.id)) {
            let (Some(action), subject) = (step.ready(), step.subject.clone()) else { continue };
            // What a batch failed to do is done singly, so one bad member spoils nothing else.
            let earlier = self.attempts.get(&subject.id);
            let is_fresh = *action == plain && earlier.is_none();
            let due_at = earlier.filter(|it| it.action == *action).map_or(Timestamp::MIN, |it| it.next_at);
            match inventory.get(subject.kind, &subject.id).and_then(batch_key).filter(|_| is_fresh) {
                Some((key, size)) => batches.entry((subject.kind, key)).or_insert((size, Vec::new())).1.push(subject),
                None => self.lanes.entry(subject.kind).or_default().ready.push_back(Job {
                    subjects: vec![subject],
                    action: action.clone(),
                    due_at,
                }),
            }
        }
        for ((kind, _), (size, subjects)) in batches {
            let job =
                |batch: &[Subject]| Job { subjects: batch.to_vec(), action: plain.clone(), due_at: Timestamp::MIN };
            self.lanes.entry(kind).or_default().ready.extend(subjects.chunks(size).map(job));
        }
        self.lanes.values_mut().for_each(|lane| lane.ready.make_contiguous().sort_by_key(|job| job.due_at));
    }

    /// How many calls wait their turn at AWS. Kubernetes takes its own as fast as they come.
    pub fn queued(&self) -> usize {
        let limited = self.lanes.iter().filter(|(kind, _)| **kind != Kind::Object);
        limited.map(|(_, lane)| lane.ready.len()).sum()
    }

    /// When the first job that is pausing may be tried again.
    pub fn next_due(&self, now: Timestamp) -> Option<Timestamp> {
        let open = self.lanes.iter().filter(|(kind, lane)| lane.in_flight < most_in_flight(**kind));
        open.filter_map(|(_, lane)| Some(lane.ready.front()?.due_at)).filter(|time| *time > now).min()
    }

    pub fn start<'a>(
        &mut self,
        aws: &'a Aws,
        cluster: Option<&'a Cluster>,
        inventory: &Inventory,
        now: Timestamp,
    ) -> Vec<Task<'a>> {
        let mut tasks = Vec::new();
        let mut balancers_wait = false;
        for (kind, lane) in &mut self.lanes {
            // Both draw on one rate limit, and only a load balancer has a long delay behind it.
            if balancers_wait && *kind == Kind::TargetGroup {
                continue;
            }
            while lane.in_flight < most_in_flight(*kind)
                && let Some(job) = lane.ready.pop_front_if(|job| job.due_at <= now)
            {
                lane.in_flight += 1;
                self.busy.extend(job.subjects.iter().map(|subject| subject.id.clone()));
                tasks.push(perform(job, aws, cluster, inventory));
            }
            balancers_wait |= *kind == Kind::LoadBalancer && lane.ready.front().is_some_and(|job| job.due_at <= now);
        }
        tasks
    }

    pub fn absorb(
        &mut self,
        job: Job,
        outcome: Result<(), Failure>,
        patience: Patience,
        now: Timestamp,
        inventory: &mut Inventory,
        observations: &mut Observations,
    ) -> Result<(), Stop> {
        let is_batch = job.subjects.len() > 1;
        let Some(kind) = job.subjects.first().map(|subject| subject.kind) else { return Ok(()) };
        let lane = self.lanes.entry(kind).or_default();
        lane.in_flight -= 1;
        let class = outcome.as_ref().err().map(|failure| failure.class);
        lane.denied_since = (class == Some(Class::Denied)).then(|| lane.denied_since.unwrap_or(now));

        for subject in job.subjects {
            self.busy.remove(&subject.id);
            let fresh = || Attempts { action: job.action.clone(), count: 0, first_at: now, next_at: now };
            let attempts = self.attempts.entry(subject.id.clone()).or_insert_with(fresh);
            if attempts.action != job.action {
                *attempts = fresh();
            }
            // A success pauses too: a stale listing or a slow watch may ask for the same thing again.
            let shortest = SignedDuration::from_millis(if outcome.is_ok() { 1000 } else { 250 });
            attempts.next_at = now + (shortest * (1 << attempts.count.min(4))).min(LONGEST_PAUSE);
            attempts.count += 1;

            let failure = match &outcome {
                Err(_) if is_batch => continue,
                Err(failure) if failure.class != Class::Gone => failure,
                _ if kind == Kind::Object => continue,
                _ => {
                    observations.removed(subject, inventory);
                    continue;
                }
            };
            tracing::debug!(subject = %subject, "{failure}");
            inventory.errors.insert(subject.id.clone(), failure.to_string());
            let since = lane.denied_since.map_or(attempts.first_at, |since| since.min(attempts.first_at));
            let spent = now.duration_since(since).unsigned_abs();
            let gives_up = match (failure.class, kind) {
                (Class::Never, _) => true,
                (Class::Passing, Kind::Object) if spent >= patience.cluster => {
                    return Err(Stop::Unreachable(failure.clone()));
                }
                (Class::Denied, Kind::Object) if spent >= patience.denied => {
                    return Err(Stop::Unreachable(failure.clone()));
                }
                (Class::Denied, _) => spent >= patience.denied,
                (Class::Blocked, Kind::Object) => spent >= patience.cluster,
                (Class::Blocked, _) => {
                    observations.want_survey(now);
                    spent >= UNSEEN_HOLDER
                }
                // What blocks nothing is not worth the whole of the stack's time.
                (_, Kind::LaunchTemplate | Kind::Volume) => spent >= patience.denied,
                _ => false,
            };
            if gives_up {
                inventory.refusals.insert(subject.id, (failure.to_string(), failure.fix()));
            }
        }
        Ok(())
    }
}

/// A call that has started no longer follows the plan, and at ELB's rate many would only wait.
fn most_in_flight(kind: Kind) -> usize {
    if matches!(kind, Kind::LoadBalancer | Kind::TargetGroup) { 4 } else { 16 }
}

fn perform<'a>(job: Job, aws: &'a Aws, cluster: Option<&'a Cluster>, inventory: &Inventory) -> Task<'a> {
    let resources =
        job.subjects.iter().filter_map(|subject| inventory.get(subject.kind, &subject.id)).cloned().collect_vec();
    let object = job.subjects.first().and_then(|subject| inventory.objects.get(&subject.id)).cloned();
    async move {
        let outcome = match (&job.action, cluster.zip(object)) {
            (Action::Remove { lift_protection }, _) => aws.remove(&resources, *lift_protection).await,
            (Action::DeleteObject { force }, Some((cluster, object))) => cluster.delete(&object, *force).await,
            (Action::RemoveFinalizer(name), Some((cluster, object))) => cluster.remove_finalizer(&object, name).await,
            // It has gone since the plan was made.
            (_, None) => Ok(()),
        };
        Event::Acted(job, outcome)
    }
    .boxed_local()
}
