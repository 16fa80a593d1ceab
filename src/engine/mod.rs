//! The one loop behind both phases and both programs: observe, plan, act, until the plan is empty.

mod actions;
mod observations;
mod safeguards;
pub mod story;

use crate::aws::{Aws, Pace};
use crate::clock::Clock;
use crate::failure::{Class, Failure};
use crate::kubernetes::{Change, Cluster, Part};
use crate::plan::{Answer, Inventory, Memory, Plan, Planner, Policy, Question, Resource, STALE_READS};
use actions::{Actions, Job};
use futures::future::LocalBoxFuture;
use futures::stream::{self, FuturesUnordered, LocalBoxStream};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use jiff::{SignedDuration, Timestamp};
use observations::{Observations, Poll};
use safeguards::Safeguards;

/// Planning takes time in step with the plan's size, so a large one is made less often.
const PLANNING_GAP_PER_STEP: SignedDuration = SignedDuration::from_micros(100);
/// While a rate limit holds calls in a queue, a new plan is in no hurry. This is a twentieth or less of what each call
/// adds to the wait, so however long the queue, planning costs a fixed amount for each resource.
const PLANNING_GAP_PER_QUEUED_CALL: SignedDuration = SignedDuration::from_millis(10);
/// The log's reminders come from plans.
const LONGEST_PLANNING_GAP: SignedDuration = SignedDuration::from_secs(30);

/// Why a teardown ended with work left.
#[derive(Debug)]
pub enum Stop {
    /// Waiting cannot help. The plan says why.
    Blocked,
    /// A read failed, so what is left is unknown.
    Aws(Failure),
    /// The Kubernetes API cannot be reached, or refuses us.
    Unreachable(Failure),
    /// A cluster of that name appeared during Sweep.
    ClusterExists,
}

enum Event {
    Answered(Result<Vec<(Question, Answer)>, Failure>),
    Safeguarded(Result<(), Failure>),
    Polled(Poll, Result<Vec<Resource>, Failure>),
    Acted(Job, Result<(), Failure>),
}

type Task<'a> = LocalBoxFuture<'a, Event>;

pub struct Teardown<'a> {
    aws: &'a Aws,
    cluster: Option<&'a Cluster>,
    clock: Clock,
    planner: Planner,
    inventory: Inventory,
    plan: Plan,

    changes: LocalBoxStream<'a, Result<Vec<Change>, Failure>>,
    tasks: FuturesUnordered<Task<'a>>,
    observations: Observations<'a>,
    actions: Actions,
    safeguards: Safeguards,
    /// Why a part of the cluster could not be listed, and so is left as it is.
    pub unlisted: Option<Failure>,
    /// An answer, or the fence and the notes, must come before anything more is done.
    is_waiting: bool,
    /// Something has been seen that may keep what is queued, so the next plan must not wait for the queue.
    is_urgent: bool,
    /// Since when nothing has been left, and since when all that is left has been stuck.
    clear_since: Option<Timestamp>,
    stuck_since: Option<Timestamp>,
}

impl<'a> Teardown<'a> {
    /// Sweep has no cluster.
    pub fn new(aws: &'a Aws, cluster: Option<&'a Cluster>, policy: Policy, mut memory: Memory, clock: Clock) -> Self {
        memory.checks.expire(clock.now());
        let mut inventory = Inventory::default();
        inventory.answers.extend(memory.checks.answers());
        Self {
            aws,
            cluster,
            clock,
            observations: Observations::new(aws, &policy, clock),
            planner: Planner::new(policy, memory),
            inventory,
            plan: Plan::default(),

            changes: stream::pending().boxed_local(),
            tasks: FuturesUnordered::new(),
            actions: Actions::default(),
            safeguards: Safeguards::default(),
            unlisted: None,
            is_waiting: false,
            is_urgent: false,
            clear_since: None,
            stuck_since: None,
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Brings the plan up to date, and gives what the next invocation should know.
    pub fn take_stock(&mut self) -> Memory {
        let now = self.clock.now();
        // Before the first listing, there is nothing to add to what was handed to us.
        if self.inventory.surveyed_at != Timestamp::default() {
            self.plan = self.planner.plan(&self.inventory, now);
            self.planner.memory.checks.update(&self.inventory, &self.plan);
        }
        let mut memory = self.planner.memory.clone();
        memory.checks.expire(now);
        memory
    }

    /// Reads all that the first plan needs, and changes nothing.
    pub async fn preview(&mut self) -> Result<&Plan, Stop> {
        let (aws, cluster, policy) = (self.aws, self.cluster, &self.planner.policy);
        aws.forget_tags();
        let began = self.clock.now();
        let listing = aws.survey(policy, Pace::Full).map(|listed| listed.map_err(Stop::Aws));
        let watch = async {
            let Some(cluster) = cluster else { return Ok(None) };
            cluster.watch().await.map(Some).map_err(Stop::Unreachable)
        };
        let listed = futures::try_join!(listing, watch);
        // A cluster that has never answered is not asked to be tidied either.
        self.cluster.take_if(|_| matches!(listed, Err(Stop::Unreachable(_))));
        let (resources, watch) = listed?;
        self.inventory.replace_resources(resources, began);
        if let Some((cluster, watch)) = cluster.zip(watch) {
            self.inventory.nodes_unknown = watch.unlisted.contains_key(&Part::Karpenter);
            // Unless they are to be deleted, volumes are only reported.
            let matters = |(part, _): &(Part, _)| *part != Part::Volumes || policy.options.delete_volumes;
            self.unlisted = watch.unlisted.into_iter().find(matters).map(|(_, failure)| failure);
            (self.safeguards.kinds, self.inventory.objects, self.changes) = (watch.kinds, watch.objects, watch.changes);
            // Read last: another invocation notes a load balancer before it deletes it.
            self.planner.memory.load_balancers.extend(cluster.notes().await.map_err(Stop::Unreachable)?.load_balancers);
        }
        self.observations.first_survey_done();
        self.plan = informed_plan(aws, &mut self.planner, &mut self.inventory, self.clock).await?;
        Ok(&self.plan)
    }

    /// What Sweep would make of the previewed account, were the cluster gone.
    pub async fn preview_sweep(&self) -> Result<Plan, Stop> {
        let (mut planner, mut inventory) = self.planner.once_cluster_is_gone(&self.inventory);
        informed_plan(self.aws, &mut planner, &mut inventory, self.clock).await
    }

    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    /// Carries on from [`Self::preview`] until a fresh listing shows nothing left. It may be dropped at any point.
    pub async fn run(&mut self, observer: &mut dyn FnMut(&Plan)) -> Result<(), Stop> {
        // An empty first plan was made from a fresh listing already.
        self.clear_since = self.plan.left().next().is_none().then_some(self.inventory.surveyed_at);
        let (mut planned_at, mut is_stale) = (Timestamp::MIN, true);
        loop {
            let now = self.clock.now();
            let may_plan_at = planned_at + self.planning_gap();
            is_stale |= self.plan.review_at.is_some_and(|time| time <= now);
            if is_stale && may_plan_at <= now {
                (planned_at, is_stale, self.is_urgent) = (now, false, false);
                self.plan = self.planner.plan(&self.inventory, now);
                let outcome = self.follow_plan(now);
                if !self.is_waiting {
                    observer(&self.plan);
                }
                if let Some(outcome) = outcome {
                    return outcome;
                }
            }
            if !self.is_waiting {
                self.tasks.extend(self.actions.start(self.aws, self.cluster, &self.inventory, now));
            }
            self.tasks.extend(self.observations.start_due(now));

            let replan_at = if is_stale { Some(may_plan_at) } else { self.plan.review_at };
            let retry_at = self.actions.next_due(now).filter(|_| !self.is_waiting);
            let wake_at = [replan_at, retry_at, self.observations.next_due()].into_iter().flatten().min();
            tokio::select! {
                biased;
                Some(event) = self.tasks.next() => self.absorb(event)?,
                survey = self.observations.survey() => {
                    self.observations.absorb_survey(survey?, &mut self.inventory);
                    // It may show a veto, and has cost more than a plan does.
                    planned_at = Timestamp::MIN;
                }
                Some(changes) = self.changes.next() => self.absorb_changes(changes)?,
                () = self.clock.sleep_until(wake_at.unwrap_or(now + SignedDuration::from_mins(1))) => continue,
            }
            is_stale = true;
        }
    }

    fn planning_gap(&self) -> SignedDuration {
        // A resource that gets no step takes about a tenth as long to pass over.
        let size = self.plan.steps.len().max(self.inventory.resource_count() / 10);
        let for_size = PLANNING_GAP_PER_STEP * size as i32;
        let queued = if self.is_urgent { 0 } else { self.actions.queued() };
        for_size.max(PLANNING_GAP_PER_QUEUED_CALL * queued as i32).min(LONGEST_PLANNING_GAP)
    }

    /// Sets going what a new plan asks for, or ends the teardown.
    fn follow_plan(&mut self, now: Timestamp) -> Option<Result<(), Stop>> {
        self.actions.clear();
        if self.is_waiting {
            return None;
        }
        if !self.plan.questions.is_empty() {
            self.wait_for(ask(self.aws, self.plan.questions.clone()).try_collect().map(Event::Answered).boxed_local());
            return None;
        }
        if !self.plan.halts.is_empty() {
            return Some(Err(Stop::Blocked));
        }
        if let Some(task) = self.cluster.and_then(|cluster| self.safeguards.put_up(cluster, &self.planner, &self.plan))
        {
            self.wait_for(task);
            return None;
        }
        self.actions.follow(&self.plan, &self.inventory);
        self.observations.follow(&self.plan, &self.inventory);
        let (is_idle, is_clear) = (self.plan.pending().next().is_none(), self.plan.left().next().is_none());
        self.stuck_since = (is_idle && !is_clear).then(|| self.stuck_since.unwrap_or(now));
        self.clear_since = is_clear.then(|| self.clear_since.unwrap_or(now));
        // A stale listing may still show a holder that has gone, so a failure is confirmed more slowly than a success.
        let confirm_at =
            self.clear_since.or(self.stuck_since.map(|since| since + STALE_READS))?.max(self.plan.settles_at);
        if self.inventory.surveyed_at < confirm_at {
            self.observations.confirm_at(confirm_at);
            return None;
        }
        is_idle.then_some(if is_clear { Ok(()) } else { Err(Stop::Blocked) })
    }

    /// Whether a fresh listing has shown that only what blocks no stack is left.
    pub fn is_clear(&self) -> bool {
        let is_confirmed = |since: Timestamp| self.inventory.surveyed_at >= since.max(self.plan.settles_at);
        self.plan.left().next().is_none() && self.clear_since.is_some_and(is_confirmed)
    }

    fn wait_for(&mut self, task: Task<'a>) {
        self.is_waiting = true;
        self.tasks.push(task);
    }

    fn absorb_changes(&mut self, changes: Result<Vec<Change>, Failure>) -> Result<(), Stop> {
        // A cluster that has stopped answering is not asked to be tidied either.
        self.cluster.take_if(|_| changes.as_ref().is_err_and(|failure| failure.class == Class::Passing));
        for change in changes.map_err(Stop::Unreachable)? {
            self.is_urgent |= matches!(&change, Change::Put(object) if object.may_use_a_load_balancer());
            change.apply(&mut self.inventory.objects);
        }
        Ok(())
    }

    fn absorb(&mut self, event: Event) -> Result<(), Stop> {
        let now = self.clock.now();
        match event {
            Event::Answered(answers) => {
                self.is_waiting = false;
                self.inventory.answers.extend(answers.map_err(Stop::Aws)?);
            }
            Event::Safeguarded(done) => {
                self.is_waiting = false;
                done.map_err(Stop::Unreachable)?;
            }
            Event::Polled(poll, found) => {
                self.observations.absorb_poll(poll, found.map_err(Stop::Aws)?, &mut self.inventory)
            }
            Event::Acted(job, outcome) => {
                let patience = self.aws.patience.get();
                self.actions.absorb(job, outcome, patience, now, &mut self.inventory, &mut self.observations)?;
            }
        }
        Ok(())
    }

    /// Leaves the cluster as it must be when we answer.
    pub async fn finish(self, succeeded: bool) -> Result<(), Failure> {
        drop(self.tasks);
        let Some(cluster) = self.cluster else { return Ok(()) };
        safeguards::take_down(cluster, &self.planner, succeeded).await
    }
}

async fn informed_plan(
    aws: &Aws,
    planner: &mut Planner,
    inventory: &mut Inventory,
    clock: Clock,
) -> Result<Plan, Stop> {
    loop {
        let plan = planner.plan(inventory, clock.now());
        if plan.questions.is_empty() {
            return Ok(plan);
        }
        // One by one, so that none is lost if time runs out.
        let mut answers = ask(aws, plan.questions);
        while let Some((question, answer)) = answers.try_next().await.map_err(Stop::Aws)? {
            inventory.answers.insert(question, answer);
        }
    }
}

fn ask(aws: &Aws, questions: Vec<Question>) -> impl Stream<Item = Result<(Question, Answer), Failure>> + Unpin {
    let answer = async |question| aws.answer(&question).await.map(|answer| (question, answer));
    questions.into_iter().map(answer).collect::<FuturesUnordered<_>>()
}
