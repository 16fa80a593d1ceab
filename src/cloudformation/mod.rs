//! The custom-resource function. Every request is answered in time, here or by a fresh invocation.

mod answer;
mod create;
mod delete;
pub mod family;
pub mod gate;
mod physical_id;
mod properties;
mod request;

pub use answer::{Upload, http_upload};

use crate::aws::{Aws, Patience};
use crate::clock::Clock;
use crate::kubernetes::Transport;
use crate::plan::Memory;
use answer::Reason;
use aws_config::SdkConfig;
use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use physical_id::PhysicalId;
use request::{Continuation, Request};
use serde_json::Value;
use std::panic::AssertUnwindSafe;
use std::time::Duration;
use tracing::{error, info};

/// Lambda drops the next invocation of a longer chain, unless the function has `RecursiveLoop: Allow`.
const LONGEST_CHAIN: u32 = 16;

pub struct Function {
    pub aws: SdkConfig,
    /// Root stacks' names, with commas between them.
    pub allowed_stacks: String,
    pub kubernetes: Transport,
    pub upload: Upload,
}

pub struct Invocation {
    pub function_arn: String,
    pub deadline: Timestamp,
}

enum Outcome {
    /// With a new physical id, or with the request's own.
    Success(Option<PhysicalId>),
    Failed(Reason),
    /// Another invocation will answer.
    Continued,
}

/// One invocation's work on one request.
struct Attempt<'a> {
    function: &'a Function,
    request: &'a Request,
    invocation: &'a Invocation,
    continuation: Continuation,
    aws: Aws,
    clock: Clock,
    stop_at: Timestamp,
    /// At `stop_at` it is CloudFormation's time that is up, and not only this invocation's.
    is_last: bool,
    /// How long the cluster may take to be put back in order, and how long a handover may take.
    tidying: Duration,
}

impl Function {
    /// An error has Lambda try again.
    pub async fn handle(&self, event: Value, invocation: &Invocation) -> Result<(), String> {
        if event["KeepWarm"] == true {
            return Ok(());
        }
        let Some(request) = Request::new(event) else {
            error!("The event has no ResponseURL, so it is no CloudFormation request and cannot be answered");
            return Ok(());
        };
        let [kind, resource, stack] = ["RequestType", "LogicalResourceId", "StackId"].map(|name| request.field(name));
        info!(event = "request", stack, "{kind} of {resource}");
        let outcome =
            AssertUnwindSafe(async { Attempt::new(self, &request, invocation).run().await }).catch_unwind().await;
        let crashed =
            || Reason::new("eks-teardown crashed, which is a bug: see the function's log. It is safe to try again.");
        let own_id = Some(request.field("PhysicalResourceId")).filter(|id| !id.is_empty() && kind != "Create");
        let own_id = own_id.map_or_else(|| PhysicalId::failed(request.field("RequestId")), String::from);

        // The function may be deleted right after it answers, so the log comes first.
        let body = match outcome.unwrap_or_else(|_| Outcome::Failed(crashed())) {
            Outcome::Continued => return Ok(()),
            Outcome::Success(id) => {
                info!(event = "answer", "SUCCESS");
                answer::body(&request, &id.map_or(own_id, |id| id.to_string()), None)
            }
            Outcome::Failed(reason) => {
                reason.details.iter().for_each(|detail| error!(event = "left", "{detail}"));
                error!(event = "answer", "FAILED: {} {}", reason.headline, reason.closing);
                answer::body(&request, &own_id, Some(&reason))
            }
        };
        answer::deliver(&self.upload, &request, &body).await.map_err(|error| format!("The answer was refused: {error}"))
    }
}

impl<'a> Attempt<'a> {
    fn new(function: &'a Function, request: &'a Request, invocation: &'a Invocation) -> Self {
        let (clock, aws) = (Clock::start(&function.aws), Aws::new(&function.aws));
        let (now, seconds) = (clock.now(), SignedDuration::from_secs);
        let continuation = request.continuation(now);
        if continuation.hops > 0 {
            aws.resume();
        }
        let timeout = request.service_timeout();
        let answer_by = continuation.started_at + timeout - (timeout / 10).min(seconds(30));
        let margin =
            (invocation.deadline.duration_since(now) / 5).min(timeout / 10).clamp(SignedDuration::ZERO, seconds(10));
        let stop_at = answer_by.min(invocation.deadline) - margin;
        aws.patience.set(Patience::within(stop_at.duration_since(now).try_into().unwrap_or_default()));
        Self {
            function,
            request,
            invocation,
            continuation,
            aws,
            clock,
            stop_at,
            // A handover for the last few moments would leave the next invocation no time to see anything.
            is_last: answer_by <= invocation.deadline + margin,
            tidying: (margin * 2 / 3).unsigned_abs(),
        }
    }

    async fn run(&self) -> Outcome {
        match self.request.field("RequestType") {
            "Delete" => self.delete().await,
            "Create" | "Update" => match self.in_time(self.pin()).await {
                Some(pinned) => pinned.map_or_else(Outcome::Failed, |id| Outcome::Success(Some(id))),
                None => self.out_of_time_for_checks().await,
            },
            other => {
                Outcome::Failed(Reason::new(format!("RequestType must be Create, Update or Delete, not '{other}'")))
            }
        }
    }

    async fn in_time<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.clock.sleep_until(self.stop_at) => None,
            done = Box::pin(work) => Some(done),
        }
    }

    async fn out_of_time_for_checks(&self) -> Outcome {
        let state = "the stack and the cluster were still being checked";
        self.out_of_time(self.continuation.memory.clone(), state, Vec::new()).await
    }

    /// Hands the request on, or fails it if that cannot be done.
    async fn out_of_time(&self, memory: Memory, state: &str, details: Vec<String>) -> Outcome {
        let trouble = self.aws.trouble().map(|failure| format!(" The latest error: {failure}.")).unwrap_or_default();
        let why = if self.is_last {
            "ServiceTimeout is nearly up".into()
        } else {
            match tokio::time::timeout(self.tidying, self.hand_over(memory)).await {
                Ok(Ok(())) => return Outcome::Continued,
                Ok(Err(why)) => format!("The function's time is up and it cannot go on in a new invocation ({why})"),
                Err(_) => "The function's time is up and Lambda did not take a new invocation".into(),
            }
        };
        let closing = "Deleting the stack again goes on from here.".into();
        Outcome::Failed(Reason { headline: format!("{why}, and {state}.{trouble}"), details, closing })
    }

    async fn hand_over(&self, memory: Memory) -> Result<(), String> {
        let (aws, arn) = (&self.aws, &self.invocation.function_arn);
        aws.patience.set(Patience::within(self.tidying));
        let next = Continuation { hops: self.continuation.hops + 1, memory, ..self.continuation.clone() };
        if next.hops == LONGEST_CHAIN && !aws.may_recurse(arn).await.map_err(|failure| failure.to_string())? {
            return Err(format!("Lambda ends a chain of {LONGEST_CHAIN} unless RecursiveLoop is Allow"));
        }
        info!(event = "continuation", "This invocation's time is nearly up, so the next goes on");
        aws.invoke(arn, &self.request.continued(&next)).await.map_err(|failure| failure.to_string())
    }
}
