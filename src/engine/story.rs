//! Tells a teardown in the log: each decision once with its evidence, what is awaited now and then, and how it ended.

use crate::clock::Clock;
use crate::plan::{Action, Blocker, Id, Kind, Plan, Step, Subject};
use hashbrown::{HashMap, HashSet};
use itertools::Itertools;
use std::time::Duration;
use tracing::{info, warn};

const REMINDER: Duration = Duration::from_secs(30);

struct Told {
    subject: Subject,
    verb: &'static str,
    action: Option<Action>,
}

pub struct Story {
    clock: Clock,
    told: HashMap<Id, Told>,
    gone: HashSet<Id>,
    reminded_at: Duration,
}

fn decision(step: &Step, prefix: &str) {
    let (subject, evidence) = (&step.subject, serde_json::json!(step.evidence));
    let waiting = step.waiting().map(|waiting| format!("; after {waiting}")).unwrap_or_default();
    let (verdict, reason) = (step.verb(), step.reason());
    info!(event = "decision", verdict, id = &*subject.id, %evidence, "{prefix}{verdict} {subject}: {reason}{waiting}");
}

/// Logs the very plan that would run.
pub fn dry_run(plan: &Plan) {
    plan.steps.iter().for_each(|step| decision(step, "Dry run: would "));
    plan.halts.iter().for_each(|halt| warn!(event = "halt", "Dry run: nothing would be done, since {halt}"));
}

impl Story {
    pub fn new(clock: Clock) -> Self {
        Self { clock, told: HashMap::new(), gone: HashSet::new(), reminded_at: clock.elapsed() }
    }

    pub fn tell(&mut self, plan: &Plan) {
        if !plan.halts.is_empty() {
            return;
        }
        let listed: HashSet<_> = plan.steps.iter().map(|step| &step.subject.id).collect();
        let gone = self.told.extract_if(|id, _| !listed.contains(id)).filter(|(_, told)| told.verb != "keep");
        for (id, told) in gone.sorted_by(|a, b| (a.1.subject.kind, &a.0).cmp(&(b.1.subject.kind, &b.0))) {
            let fate = if told.subject.kind == Kind::Certificate { "released" } else { "gone" };
            info!(event = "gone", id = &*id, "{} is {fate}", told.subject);
            self.gone.insert(id);
        }
        // A stale listing may show again what is gone.
        for step in plan.steps.iter().filter(|step| !self.gone.contains(&step.subject.id)) {
            let (subject, verb) = (&step.subject, step.verb());
            let told = self.told.entry(subject.id.clone()).or_insert_with(|| Told {
                subject: subject.clone(),
                verb: "",
                action: None,
            });
            if std::mem::replace(&mut told.verb, verb) != verb {
                decision(step, "");
            }
            let Some(action) = step.ready().filter(|action| told.action.as_ref() != Some(action)) else { continue };
            let (id, reason) = (&*subject.id, step.reason());
            match told.action.insert(action.clone()) {
                Action::RemoveFinalizer(name) => {
                    info!(
                        event = "action",
                        id,
                        "Removing {name} from {subject}: its controller is absent or stuck, and its AWS side is gone"
                    );
                }
                Action::Remove { lift_protection: true } => {
                    info!(event = "action", id, "Lifting the protection of {subject}, and deleting it: {reason}")
                }
                _ => info!(event = "action", id, "Deleting {subject}: {reason}"),
            }
        }
        if self.clock.elapsed() >= self.reminded_at + REMINDER && plan.pending().next().is_some() {
            self.reminded_at = self.clock.elapsed();
            info!(event = "waiting", "{}", waiting(plan));
        }
    }

    pub fn close(&self, plan: &Plan) {
        let abandoned = plan.steps.iter().filter(|step| step.goes() && step.optional);
        abandoned
            .for_each(|step| warn!(event = "left", id = &*step.subject.id, "{} It blocks no stack.", step.explain()));
        let (gone, left) = (self.gone.len(), plan.left().count());
        let kept = plan.steps.iter().filter(|step| !step.goes()).count();
        let seconds = self.clock.elapsed().as_secs_f64();
        info!(event = "report", gone, kept, left, "After {seconds:.1} s: {gone} gone, {kept} kept, {left} left");
    }
}

/// What is left, and the first thing that it all waits for.
pub fn waiting(plan: &Plan) -> String {
    let is_cause = |blocker: &&Blocker| !matches!(blocker, Blocker::After { .. });
    let cause = plan.pending().find_map(|step| step.waits_for.iter().find(is_cause));
    let cause = cause.map(|cause| format!("; waiting for {cause}")).unwrap_or_default();
    format!("Left: {}{cause}", Plan::tally(plan.pending()))
}
