//! One line of a plan: a subject, the evidence that it is the cluster's, and what becomes of it.

use super::object::Object;
use super::ownership::KEEP_TAG;
use super::{Id, Kind, Resource};
use serde::Serialize;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Subject {
    pub kind: Kind,
    pub id: Id,
    /// For an object, this includes its kind.
    pub name: Id,
}

impl From<&Resource> for Subject {
    fn from(resource: &Resource) -> Self {
        Self { kind: resource.kind(), id: resource.id.clone(), name: resource.name.clone() }
    }
}

impl From<&Object> for Subject {
    fn from(object: &Object) -> Self {
        Self { kind: Kind::Object, id: object.uid.clone(), name: object.label.clone() }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            Kind::Object => f.write_str(&self.name),
            kind => write!(f, "{kind} {}", self.name),
        }
    }
}

#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Evidence {
    #[error("{tag}, in {place}")]
    Tag { maker: &'static str, tag: String, place: String },
    #[error("{what}")]
    Object { what: &'static str },
    /// Enough to wait for it, and never to delete it.
    #[error("{object} points at it, but no tag proves that it is the cluster's")]
    PointedAt { object: String },
    #[error("made by AWS for {owner}")]
    MadeFor { owner: String },
    #[error("{what}, and it carries the cluster's group {group}")]
    CarriesGroup { what: &'static str, group: Id },
    #[error("{what}, and this stack deletes {holding}")]
    InStack { what: &'static str, holding: Id },
    #[error("on {group}, it names the cluster's {names}")]
    Rule { group: Id, names: String },
    #[error("its external-dns owner is {owner}")]
    DnsOwner { owner: String },
    #[error("external-dns made it, and it points at the cluster's load balancer {load_balancer}")]
    DnsTarget { load_balancer: Id },
    #[error("it backs {object}")]
    Backs { object: String },
    #[error("it is the stack's, and counts {load_balancer} as its user")]
    InUse { load_balancer: Id },
}

#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Veto {
    #[error("{tag}=shared")]
    Shared { tag: String },
    #[error("cluster {cluster} claims it too")]
    OtherCluster { cluster: String },
    #[error("stack {stack} owns it")]
    Stack { stack: String },
    #[error("Auto Scaling group {group} owns it")]
    ScalingGroup { group: String },
    #[error("it has the tag {KEEP_TAG}")]
    KeepTag,
    #[error("its target {target} belongs to cluster {cluster}")]
    ForeignTarget { target: String, cluster: String },
    #[error("it points at load balancer {load_balancer}, which is not going")]
    ForeignAlias { load_balancer: Id },
    #[error("{object} shares it")]
    OtherNamespace { object: String },
    #[error("it goes with {user}, which stays")]
    StaysWith { user: String },
    #[error("data: {why}")]
    Data { why: &'static str },
    #[error("it cannot be paired with a record for certain")]
    Unpaired,
    #[error("the cluster's nodes hold it, so it is Sweep's")]
    LeftToSweep,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Delete,
    /// Someone else removes it.
    Await,
    Keep(Veto),
}

#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Blocker {
    /// Another step.
    #[error("{subject}")]
    After { subject: Subject },
    /// AWS is at work on this subject, so it is polled.
    #[error("AWS to release {subject}")]
    Delay { subject: Subject },
    #[error("{name}")]
    Controller { name: String },
    #[error("a fresh listing")]
    Confirmation,
    /// Waiting cannot help.
    #[error("{cause}")]
    Held { cause: String, fix: String },
}

impl Blocker {
    pub fn after(subject: impl Into<Subject>) -> Self {
        Self::After { subject: subject.into() }
    }

    pub fn delay(subject: impl Into<Subject>) -> Self {
        Self::Delay { subject: subject.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Remove { lift_protection: bool },
    DeleteObject { force: bool },
    RemoveFinalizer(String),
}

/// Only the planner can build one, and never without evidence.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub subject: Subject,
    pub evidence: Evidence,
    pub verdict: Verdict,
    pub waits_for: Vec<Blocker>,
    /// It blocks no stack, so failing at it is only reported.
    pub optional: bool,
    /// It is held, or waits for a step that is.
    pub stuck: bool,
    pub latest_error: Option<String>,
    /// A controller is working towards it too, and may get there first.
    #[serde(skip)]
    pub contested: bool,
    #[serde(skip)]
    pub(super) action: Option<Action>,
}

impl Step {
    pub(super) fn new(subject: impl Into<Subject>, evidence: Evidence, verdict: Verdict) -> Self {
        let subject = subject.into();
        let action = (verdict == Verdict::Delete).then_some(match subject.kind {
            Kind::Object => Action::DeleteObject { force: false },
            _ => Action::Remove { lift_protection: false },
        });
        Self {
            subject,
            evidence,
            verdict,
            waits_for: Vec::new(),
            optional: false,
            stuck: false,
            latest_error: None,
            contested: false,
            action,
        }
    }

    /// What to do about it now.
    pub fn ready(&self) -> Option<&Action> {
        self.action.as_ref().filter(|_| self.waits_for.is_empty() && self.goes())
    }

    pub fn goes(&self) -> bool {
        !matches!(self.verdict, Verdict::Keep(_))
    }

    /// It is to go, and there is still hope.
    pub fn is_pending(&self) -> bool {
        self.goes() && !self.stuck
    }

    pub fn verb(&self) -> &'static str {
        match self.verdict {
            Verdict::Delete => "delete",
            Verdict::Await => "await",
            Verdict::Keep(_) => "keep",
        }
    }

    pub fn veto(&self) -> Option<&Veto> {
        if let Verdict::Keep(veto) = &self.verdict { Some(veto) } else { None }
    }

    /// The veto, or else the evidence.
    pub fn reason(&self) -> String {
        self.veto().map_or_else(|| self.evidence.to_string(), Veto::to_string)
    }

    /// What it waits for, in a few words.
    pub fn waiting(&self) -> Option<String> {
        let first = match self.waits_for.first()? {
            Blocker::Delay { subject } if *subject == self.subject => "AWS".into(),
            blocker => blocker.to_string(),
        };
        Some(if self.waits_for.len() > 1 { format!("{first} and {} more", self.waits_for.len() - 1) } else { first })
    }
}
