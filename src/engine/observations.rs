//! When AWS is read again. A survey is a complete listing, and the only way for a resource to enter the inventory.
//! A poll follows known resources that AWS or a controller is working on.

use super::{Event, Stop, Task};
use crate::aws::{Aws, Pace};
use crate::clock::Clock;
use crate::plan::{Blocker, Id, Inventory, Kind, Plan, Policy, Resource, Step, Subject};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

/// Finds what has appeared meanwhile, even if nothing else asks for a survey.
const SURVEY_PERIOD: SignedDuration = SignedDuration::from_secs(30);

pub struct Poll {
    kind: Kind,
    ids: Vec<Id>,
    began: Timestamp,
}

pub struct Survey {
    began: Timestamp,
    resources: Vec<Resource>,
}

type Surveying<'a> = LocalBoxFuture<'a, Result<Survey, Stop>>;

#[derive(Default)]
struct Polling {
    ids: Vec<Id>,
    /// `None` while a poll is under way.
    next_at: Option<Timestamp>,
}

pub struct Observations<'a> {
    aws: &'a Aws,
    policy: Rc<Policy>,
    clock: Clock,
    running: Option<(Timestamp, Pace, Surveying<'a>)>,
    last_began: Timestamp,
    last_ended: Timestamp,
    wanted_at: Option<Timestamp>,
    confirm_at: Option<Timestamp>,
    polling: BTreeMap<Kind, Polling>,
    /// The least pause between surveys that only follow progress.
    spacing: SignedDuration,
    /// What is known to have gone, or begun to go, which a read that was under way may not show.
    removals: Vec<(Timestamp, Subject)>,
}

impl<'a> Observations<'a> {
    pub fn new(aws: &'a Aws, policy: &Policy, clock: Clock) -> Self {
        let now = clock.now();
        Self {
            aws,
            policy: Rc::new(policy.clone()),
            clock,
            running: None,
            last_began: now,
            last_ended: now,
            wanted_at: None,
            confirm_at: None,
            polling: BTreeMap::new(),
            spacing: SignedDuration::ZERO,
            removals: Vec::new(),
        }
    }

    pub fn first_survey_done(&mut self) {
        self.last_ended = self.clock.now();
    }

    pub fn follow(&mut self, plan: &Plan, inventory: &Inventory) {
        let awaited = plan.pending().flat_map(|step| {
            step.waits_for.iter().filter_map(|blocker| match blocker {
                Blocker::Delay { subject } => Some(subject),
                Blocker::Controller { .. } if matches!(step.subject.kind, Kind::LoadBalancer | Kind::Instance) => {
                    Some(&step.subject)
                }
                _ => None,
            })
        });
        // ELB allows three deletions a second, so none should be spent on what a controller has deleted meanwhile.
        let is_scarce = |step: &&Step| matches!(step.subject.kind, Kind::LoadBalancer | Kind::TargetGroup);
        let contested = plan.pending().filter(|step| step.contested && step.ready().is_some()).filter(is_scarce);
        let awaited = awaited.chain(contested.map(|step| &step.subject));
        let mut awaited = awaited.unique_by(|subject| &subject.id).map(|it| (it.kind, it.id.clone())).into_group_map();
        let first_at = Some(self.clock.now() + self.interval(0));
        for kind in awaited.keys() {
            self.polling.entry(*kind).or_insert(Polling { ids: Vec::new(), next_at: first_at });
        }
        for (kind, polling) in &mut self.polling {
            polling.ids = awaited.remove(kind).unwrap_or_default();
        }
        // A survey costs in step with all that it lists, and is in less of a hurry the more there is to do.
        let millis = (3 * inventory.resource_count()).max(10 * plan.steps.len());
        (self.spacing, self.confirm_at) = (SignedDuration::from_millis(millis as i64), None);

        let is_at_work = |blocker: &Blocker| matches!(blocker, Blocker::Delay { .. } | Blocker::Controller { .. });
        let only_confirms = |step: &Step| step.ready().is_none() && !step.waits_for.iter().any(is_at_work);
        match plan.survey_at {
            Some(time) if plan.pending().all(only_confirms) => self.confirm_at(time),
            Some(time) => self.want_survey(time),
            None => {}
        }
    }

    /// Asks for a survey at the pace of polling.
    pub fn want_survey(&mut self, time: Timestamp) {
        self.wanted_at = Some(self.wanted_at.map_or(time, |other| other.min(time)));
    }

    /// Asks for a survey that nothing else is left to wait for, at the full pace.
    pub fn confirm_at(&mut self, time: Timestamp) {
        let is_under_way = self.running.as_ref().is_some_and(|(began, pace, _)| *began >= time && *pace == Pace::Full);
        self.confirm_at = (!is_under_way).then_some(time);
    }

    /// Polling late costs a part of its interval, so the interval grows with the time already spent.
    fn interval(&self, ids: usize) -> SignedDuration {
        let millis = (self.clock.elapsed().as_millis() as usize / 64).clamp(250, 3000).max(2 * ids);
        SignedDuration::from_millis(millis as i64)
    }

    fn survey_due(&self) -> Option<(Timestamp, Pace)> {
        let wanted = self.wanted_at.map(|time| time.max(self.last_ended + self.spacing + self.interval(0)));
        let periodic = self.last_ended + SURVEY_PERIOD + 4 * self.spacing;
        let repeated =
            self.running.is_none().then(|| (wanted.map_or(periodic, |time| time.min(periodic)), Pace::Polling));
        // A stale listing can bring back what is gone, and so ask for one confirmation after another.
        let confirmation = self.confirm_at.map(|time| (time.max(self.last_began + self.interval(0)), Pace::Full));
        confirmation.or(repeated)
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        let polls =
            self.polling.values().filter(|polling| !polling.ids.is_empty()).filter_map(|polling| polling.next_at);
        polls.chain(self.survey_due().map(|(time, _)| time)).min()
    }

    pub fn start_due(&mut self, now: Timestamp) -> Vec<Task<'a>> {
        let aws = self.aws;
        if let Some((_, pace)) = self.survey_due().filter(|(time, _)| *time <= now) {
            (self.last_began, self.wanted_at, self.confirm_at) = (now, None, None);
            self.running = Some((now, pace, survey(aws, self.policy.clone(), pace, now).boxed_local()));
        }
        let due =
            self.polling.iter_mut().filter(|(_, it)| !it.ids.is_empty() && it.next_at.is_some_and(|time| time <= now));
        let tasks = due.map(|(&kind, polling)| {
            polling.next_at = None;
            let poll = Poll { kind, ids: polling.ids.clone(), began: now };
            async move {
                let found = aws.poll(poll.kind, &poll.ids).await;
                Event::Polled(poll, found)
            }
            .boxed_local()
        });
        tasks.collect()
    }

    /// Resolves when the survey that is under way does.
    pub async fn survey(&mut self) -> Result<Survey, Stop> {
        let Some((_, _, running)) = &mut self.running else { return std::future::pending().await };
        let survey = running.await;
        self.running = None;
        survey
    }

    pub fn absorb_survey(&mut self, survey: Survey, inventory: &mut Inventory) {
        self.last_ended = self.clock.now();
        inventory.replace_resources(survey.resources, survey.began);
        self.removals.retain(|(time, _)| *time > survey.began);
        self.removals.iter().for_each(|(_, subject)| apply_removal(subject, inventory));
    }

    pub fn absorb_poll(&mut self, poll: Poll, found: Vec<Resource>, inventory: &mut Inventory) {
        let next_at = poll.began + self.interval(poll.ids.len());
        self.polling.entry(poll.kind).or_default().next_at = Some(next_at);
        let mut found: HashMap<_, _> = found.into_iter().map(|resource| (resource.id.clone(), resource)).collect();
        let removed: HashSet<_> =
            self.removals.iter().rev().take_while(|(time, _)| *time >= poll.began).map(|(_, it)| &it.id).collect();
        for id in poll.ids.iter().filter(|id| !removed.contains(id)) {
            match (found.remove(id), inventory.get_mut(poll.kind, id)) {
                (Some(fresh), Some(known)) => {
                    (known.detail, known.leaving) = (fresh.detail, fresh.leaving || known.leaving)
                }
                _ => inventory.remove(poll.kind, id),
            }
        }
    }

    /// AWS has accepted its removal. Only a later survey can confirm that.
    pub fn removed(&mut self, subject: Subject, inventory: &mut Inventory) {
        apply_removal(&subject, inventory);
        self.removals.push((self.clock.now(), subject));
    }
}

fn apply_removal(subject: &Subject, inventory: &mut Inventory) {
    match inventory.get_mut(subject.kind, &subject.id) {
        Some(slow) if matches!(subject.kind, Kind::Instance | Kind::Endpoint) => slow.leaving = true,
        _ => inventory.remove(subject.kind, &subject.id),
    }
}

async fn survey(aws: &Aws, policy: Rc<Policy>, pace: Pace, began: Timestamp) -> Result<Survey, Stop> {
    let resources = aws.survey(&policy, pace).await.map_err(Stop::Aws)?;
    // Asked last: a new cluster of the same name would exist before anything that it had made.
    if policy.sweeps() && aws.cluster(&policy.cluster, pace).await.map_err(Stop::Aws)?.is_some() {
        return Err(Stop::ClusterExists);
    }
    Ok(Survey { began, resources })
}
