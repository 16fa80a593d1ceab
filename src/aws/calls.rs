//! The three ways to call AWS: change once, read patiently, and read every page.

use super::classify::classify;
use super::{Aws, Pace};
use crate::failure::{Class, Failure, with_causes};
use aws_smithy_async::future::pagination_stream::PaginationStream;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use backon::{ExponentialBuilder, Retryable};
use std::error::Error;
use std::fmt;
use std::time::Duration;
use tokio::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    Acm,
    CloudFormation,
    Ec2,
    Eks,
    Elb,
    ElbV2,
    Iam,
    Lambda,
    Route53,
    Sts,
}

/// A service and an action. It prints as IAM names it.
#[derive(Clone, Copy, Debug)]
pub struct Call(pub Service, pub &'static str);

impl Call {
    pub fn reads(self) -> bool {
        ["Describe", "List", "Get"].iter().any(|verb| self.1.starts_with(verb))
    }

    pub fn failure(self, code: &str, message: &str, status: u16) -> Failure {
        let class = classify(self.1, code, message, status);
        Failure { class, call: self.to_string(), code: code.into(), message: message.into() }
    }

    fn explain<E: ProvideErrorMetadata + Error + 'static>(self, error: SdkError<E, HttpResponse>) -> Failure {
        match (error.code(), error.raw_response()) {
            (Some(code), Some(response)) => {
                self.failure(code, error.message().unwrap_or(code), response.status().as_u16())
            }
            _ => {
                // The SDK gives no code for credentials that it could not load, and reports neither I/O nor a timeout.
                let unsent = match &error {
                    SdkError::DispatchFailure(failure) => failure.is_other() && failure.as_other().is_none(),
                    other => matches!(other, SdkError::ConstructionFailure(_)),
                };
                let class = if unsent { Class::Denied } else { Class::Passing };
                Failure { class, call: self.to_string(), code: "no answer".into(), message: with_causes(&error) }
            }
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Service::Elb | Service::ElbV2 => write!(f, "elasticloadbalancing:{}", self.1),
            service => write!(f, "{}:{}", format!("{service:?}").to_lowercase(), self.1),
        }
    }
}

type Sent<T, E> = Result<T, SdkError<E, HttpResponse>>;

impl Aws {
    /// The engine decides whether and when a failed change is tried again.
    pub(super) async fn change<T, E>(&self, call: Call, request: impl Future<Output = Sent<T, E>>) -> Result<T, Failure>
    where
        E: ProvideErrorMetadata + Error + 'static,
    {
        self.buckets.admit(call, Pace::Full).await;
        Box::pin(request).await.map_err(|error| call.explain(error))
    }

    pub(super) async fn read<T, E, F>(&self, call: Call, pace: Pace, request: impl Fn() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Sent<T, E>>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        self.patiently(|| async {
            self.buckets.admit(call, pace).await;
            Box::pin(request()).await.map_err(|error| call.explain(error))
        })
        .await
    }

    /// Each page is reduced as it arrives, so a long listing never lies in memory whole.
    pub(super) async fn list<P, T, E, I>(
        &self,
        call: Call,
        pace: Pace,
        request: impl Fn() -> PaginationStream<Sent<P, E>>,
        reduce: impl Fn(P) -> I,
    ) -> Result<Vec<T>, Failure>
    where
        I: IntoIterator<Item = T>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        self.list_until(call, pace, request, reduce, |_| false).await
    }

    /// Stops before the first item that is known.
    pub(super) async fn list_until<P, T, E, I>(
        &self,
        call: Call,
        pace: Pace,
        request: impl Fn() -> PaginationStream<Sent<P, E>>,
        reduce: impl Fn(P) -> I,
        is_known: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>, Failure>
    where
        I: IntoIterator<Item = T>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        self.patiently(|| async {
            self.buckets.admit(call, pace).await;
            let (mut pages, mut items, mut paid) = (request(), Vec::new(), true);
            while let Some(page) = pages.next().await {
                for item in reduce(page.map_err(|error| call.explain(error))?) {
                    if is_known(&item) {
                        return Ok(items);
                    }
                    items.push(item);
                }
                // Only its arrival shows that there was another page.
                if !std::mem::take(&mut paid) {
                    self.buckets.admit(call, pace).await;
                }
            }
            Ok(items)
        })
        .await
    }

    async fn patiently<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        attempt: impl FnMut() -> F,
    ) -> Result<T, Failure> {
        let (patience, mut failing_since) = (self.patience.get(), None);
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(250))
            .with_max_delay(Duration::from_secs(2))
            .without_max_times();
        let worth_it = |failure: &Failure| {
            let spent = failing_since.get_or_insert_with(Instant::now).elapsed();
            match failure.class {
                Class::Denied => spent < patience.denied,
                Class::Passing => spent < patience.passing,
                _ => false,
            }
        };
        let note = |failure: &Failure, _| drop(self.trouble.replace(Some(failure.clone())));
        attempt.retry(backoff).when(worth_it).notify(note).await
    }
}
