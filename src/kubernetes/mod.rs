//! The cluster's API: watching objects, deleting them, the fence and the notes. Nothing here decides anything.

mod access;
mod fence;
mod kinds;
mod notes;
mod objects;
mod reduce;
mod token;
mod watch;
mod webhooks;

pub use access::access_fix;
pub use kinds::{Part, Watched};
pub use watch::{Change, Watch};

use crate::aws::{Aws, ClusterFacts};
use crate::clock::Clock;
use crate::failure::{Class, Failure, with_causes};
use crate::plan::Options;
use backon::{ExponentialBuilder, Retryable};
use base64::Engine;
use itertools::Itertools;
use kube::client::Body;
use kube::{Client, Config};
use sha2::{Digest, Sha256};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, timeout};
use tower::BoxError;

/// A dead webhook takes 10 s to time out, unless it is set to take longer.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(35);

/// How a webhook, a policy and a quota refuse. They may use any code, and will refuse again.
const REFUSALS: [&str; 3] = ["denied the request", "denied request", "exceeded quota"];

/// Builds the connection. It is `Client::try_from`, unless the cluster is simulated.
pub type Transport = Rc<dyn Fn(Config) -> Result<Client, kube::Error>>;

pub struct Cluster {
    client: Client,
    clock: Clock,
    /// How long the API may fail or refuse us.
    pub patience: Duration,
    options: Options,
    /// Names the fence and the notes, so that Drains of different namespaces keep out of each other's way.
    name: String,
    relaxing: tokio::sync::Mutex<()>,
}

impl Cluster {
    /// Sends nothing yet.
    pub async fn new(
        aws: &Aws,
        transport: &Transport,
        facts: &ClusterFacts,
        role: Option<&str>,
        options: &Options,
        clock: Clock,
    ) -> Result<Self, Failure> {
        let connection = connection(transport, facts).map_err(|error| Failure {
            class: Class::Never,
            call: "connecting to the Kubernetes API".into(),
            code: "an endpoint that cannot be used".into(),
            message: with_causes(&*error),
        })?;
        let tokens = Arc::new(token::Tokens::new(&aws.config, &facts.name, role, clock).await);
        let service = tower::service_fn(move |mut request: http::Request<Body>| {
            let (tokens, connection) = (tokens.clone(), connection.clone());
            async move {
                request.headers_mut().insert(http::header::AUTHORIZATION, tokens.authorization().await?);
                Ok::<_, BoxError>(timeout(REQUEST_TIMEOUT, connection.send(request)).await??)
            }
        });
        let digest = Sha256::digest(options.namespaces.iter().join(","));
        let suffix = digest.iter().take(6).map(|byte| format!("{byte:02x}")).join("");
        let name = if options.namespaces.is_empty() { "eks-teardown".into() } else { format!("eks-teardown-{suffix}") };
        Ok(Self {
            client: Client::new(service, "default"),
            clock,
            patience: aws.patience.get().cluster,
            options: options.clone(),
            name,
            relaxing: Default::default(),
        })
    }

    /// Repeats a request that is safe to repeat while the API fails or refuses us.
    async fn patiently<T, F>(&self, call: &str, request: impl Fn() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, kube::Error>>,
    {
        let give_up_at = Instant::now() + self.patience;
        let attempt = || async {
            let answer = tokio::time::timeout_at(give_up_at + Duration::from_secs(2), request()).await;
            answer
                .unwrap_or_else(|silence| Err(kube::Error::Service(silence.into())))
                .map_err(|error| failure(call, &error))
        };
        let worth_it = |failure: &Failure| {
            let may_pass =
                matches!(failure.class, Class::Denied | Class::Passing) && webhooks::dead_webhook(failure).is_none();
            may_pass && Instant::now() + Duration::from_secs(1) < give_up_at
        };
        attempt.retry(backoff()).when(worth_it).await
    }
}

fn backoff() -> ExponentialBuilder {
    let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(100));
    backoff.with_max_delay(Duration::from_secs(1)).without_max_times()
}

fn connection(transport: &Transport, facts: &ClusterFacts) -> Result<Client, BoxError> {
    let authority = pem::parse_many(base64::engine::general_purpose::STANDARD.decode(&facts.authority)?)?;
    let mut config = Config::new(facts.endpoint.parse()?);
    config.root_cert = Some(authority.into_iter().map(pem::Pem::into_contents).collect());
    config.connect_timeout = Some(Duration::from_secs(5));
    Ok(transport(config)?)
}

fn failure(call: &str, error: &kube::Error) -> Failure {
    let (class, code, message) = match error {
        kube::Error::Api(status) => {
            let class = match status.code {
                _ if REFUSALS.iter().any(|words| status.message.contains(words)) => Class::Never,
                404 => Class::Gone,
                401 | 403 => Class::Denied,
                409 | 422 => Class::Blocked,
                410 | 429 | 500.. => Class::Passing,
                _ => Class::Never,
            };
            (class, format!("HTTP {}", status.code), status.message.clone())
        }
        other => (Class::Passing, "no answer".into(), with_causes(other)),
    };
    Failure { class, call: format!("Kubernetes ({call})"), code, message }
}
