//! A plan while it is being made.

use super::links::Links;
use super::progress::Progress;
use super::*;
use hashbrown::{HashMap, HashSet};

pub struct Draft<'a> {
    pub policy: &'a Policy,
    pub inventory: &'a Inventory,
    pub memory: &'a mut Memory,
    pub progress: &'a mut Progress,
    pub now: Timestamp,
    pub links: Links<'a>,
    /// Every load balancer of the Region, by handle.
    pub by_handle: std::collections::HashMap<&'a str, &'a Resource>,
    pub plan: Plan,
    positions: HashMap<Id, usize>,
    asked: HashSet<Question>,
}

impl<'a> Draft<'a> {
    pub fn new(
        policy: &'a Policy,
        inventory: &'a Inventory,
        memory: &'a mut Memory,
        progress: &'a mut Progress,
        now: Timestamp,
    ) -> Self {
        Self {
            policy,
            inventory,
            memory,
            progress,
            now,
            links: Links::new(inventory),
            by_handle: inventory.load_balancers_by_handle(),
            plan: Plan::default(),
            positions: HashMap::new(),
            asked: HashSet::new(),
        }
    }

    pub fn add(&mut self, subject: impl Into<Subject>, evidence: Evidence, verdict: Verdict) -> &mut Step {
        let step = Step::new(subject, evidence, verdict);
        self.positions.insert(step.subject.id.clone(), self.plan.steps.len());
        self.plan.steps.push_mut(step)
    }

    /// Adds a resource with evidence. Its own vetoes come first, then any that its surroundings give.
    pub fn judge(&mut self, resource: &Resource, evidence: Evidence, veto: Option<Veto>) -> &mut Step {
        let verdict = match ownership::veto(resource, &self.policy.cluster).or(veto) {
            Some(veto) => Verdict::Keep(veto),
            None if resource.managed || resource.leaving => Verdict::Await,
            None => Verdict::Delete,
        };
        let step = self.add(resource, evidence, verdict);
        if step.verdict == Verdict::Await {
            step.waits_for.push(Blocker::delay(resource));
        }
        step
    }

    pub fn step(&self, id: &str) -> Option<&Step> {
        self.positions.get(id).map(|&position| &self.plan.steps[position])
    }

    /// The step for this id, unless it is kept.
    pub fn going(&mut self, id: &str) -> Option<&mut Step> {
        self.positions.get(id).map(|&position| &mut self.plan.steps[position]).filter(|step| step.goes())
    }

    pub fn goes(&self, id: &str) -> bool {
        self.step(id).is_some_and(Step::goes)
    }

    pub fn is_kept(&self, id: &str) -> bool {
        self.step(id).is_some_and(|step| !step.goes())
    }

    pub fn block(&mut self, id: &str, blocker: Blocker) {
        if let Some(step) = self.going(id) {
            step.waits_for.push(blocker);
        }
    }

    /// `None` makes the plan provisional: nothing is done until every question has its answer.
    pub fn ask(&mut self, question: Question) -> Option<&'a Answer> {
        let answer = self.inventory.answers.get(&question);
        if answer.is_none() && self.asked.insert(question.clone()) {
            self.plan.questions.push(question);
        }
        answer
    }

    /// Halts the plan if the resource is protected, or has its step lift the protection if the user said so.
    pub fn respect_protection(&mut self, resource: &Resource) {
        let question = Question::Protection(resource.kind(), resource.id.clone());
        let Some(Answer::Protected(true)) = self.ask(question) else { return };
        let lift = self.policy.options.override_protection;
        match self.going(&resource.id) {
            Some(step) if lift && step.verdict == Verdict::Delete => {
                step.action = Some(Action::Remove { lift_protection: true });
            }
            _ if lift => {}
            _ => self
                .plan
                .halts
                .push(Halt::Protected { subject: resource.into(), made_for: ownership::made_for(resource) }),
        }
    }

    /// Whether the time has come. If not, the plan asks to be made again then.
    pub fn reached(&mut self, time: Timestamp) -> bool {
        if self.now < time {
            self.plan.review_at = Some(self.plan.review_at.map_or(time, |other| other.min(time)));
        }
        self.now >= time
    }

    /// Whether a complete listing began at or after this time. If not, the plan asks for one.
    pub fn surveyed_since(&mut self, time: Timestamp) -> bool {
        let done = self.inventory.surveyed_at >= time;
        if !done {
            self.plan.survey_at = Some(self.plan.survey_at.map_or(time, |other| other.min(time)));
        }
        done
    }

    /// Counts from the first time that this is asked about a resource, across invocations.
    pub fn has_waited(&mut self, id: &Id, limit: SignedDuration) -> bool {
        let since = *self.memory.waiting_since.entry(id.clone()).or_insert(self.now);
        self.reached(since + limit)
    }

    /// Waits for AWS to release the resource, and gives up once that has taken this long.
    pub fn wait_at_most(&mut self, resource: &Resource, limit: SignedDuration, cause: &str, fix: &str) {
        let expired = self.has_waited(&resource.id, limit);
        let blocker =
            if expired { Blocker::Held { cause: cause.into(), fix: fix.into() } } else { Blocker::delay(resource) };
        self.block(&resource.id, blocker);
    }

    pub fn note_refusals(&mut self) {
        let inventory = self.inventory;
        for (id, (cause, fix)) in &inventory.refusals {
            self.block(id, Blocker::Held { cause: cause.clone(), fix: fix.clone() });
        }
        for (id, error) in &inventory.errors {
            self.going(id).into_iter().for_each(|step| step.latest_error = Some(error.clone()));
        }
        self.spread_stuck();
    }

    pub fn finish(mut self) -> Plan {
        let inventory = self.inventory;
        // Revoking a rule for a group that cannot go would only cut off whatever still uses it.
        for (rule, detail) in inventory.rules() {
            let pointless = detail.peer.as_ref().and_then(|peer| self.step(peer)).is_some_and(|group| group.stuck);
            if pointless && let Some(step) = self.going(&rule.id) {
                (step.action, step.stuck) = (None, true);
            }
        }
        self.plan.settles_at = self.progress.settles_at;
        self.plan.steps.sort_by(|a, b| {
            (!a.goes(), a.subject.kind, &a.subject.name).cmp(&(!b.goes(), b.subject.kind, &b.subject.name))
        });
        self.plan
    }

    /// A step that waits for a stuck one is stuck too, unless that one is optional. Chains are a few steps long.
    fn spread_stuck(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for position in 0..self.plan.steps.len() {
                let mut blockers = std::mem::take(&mut self.plan.steps[position].waits_for);
                let stuck_step = |blocker: &Blocker| match blocker {
                    Blocker::After { subject } => self.step(&subject.id).filter(|step| step.stuck),
                    _ => None,
                };
                let optional = self.plan.steps[position].optional;
                let needs_it = optional && self.plan.steps[position].subject.kind != Kind::Object;
                blockers.retain(|blocker| needs_it || !stuck_step(blocker).is_some_and(|step| step.optional));
                let stuck = blockers.iter().any(|it| matches!(it, Blocker::Held { .. }) || stuck_step(it).is_some());
                let step = &mut self.plan.steps[position];
                changed |= stuck && !step.stuck;
                (step.waits_for, step.stuck) = (blockers, step.stuck || stuck);
            }
        }
    }
}
