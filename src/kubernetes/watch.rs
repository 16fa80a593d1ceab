//! One stream of changes to every object of interest.

use super::kinds::{Part, Watched};
use super::{Cluster, failure};
use crate::failure::{Class, Failure};
use crate::plan::Id;
use crate::plan::object::{Object, Role};
use futures::stream::{self, LocalBoxStream};
use futures::{StreamExt, TryStreamExt, future};
use itertools::Itertools;
use kube::api::{Api, DynamicObject};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;
use tokio::time::error::Elapsed;
use tokio::time::{Instant, sleep, timeout};

pub enum Change {
    Put(Object),
    Remove(Id),
}

type Changes<'a> = LocalBoxStream<'a, Result<Vec<Change>, Failure>>;

/// A watch on a dead connection looks like a quiet one, so the API is asked for a sign of life this often.
const HEARTBEAT: Duration = Duration::from_secs(3);

/// The kinds that the cluster serves, their objects, and what happens to those from here on.
pub struct Watch<'a> {
    pub kinds: Vec<Watched>,
    pub objects: BTreeMap<Id, Object>,
    pub changes: Changes<'a>,
    /// The parts that are left out, as when Karpenter's conversion webhook is dead.
    pub unlisted: BTreeMap<Part, Failure>,
}

impl Cluster {
    /// Returns once every kind has been listed whole.
    pub async fn watch(&self) -> Result<Watch<'_>, Failure> {
        let kinds = self.kinds().await?;
        let started = future::try_join_all(kinds.iter().map(async |kind| {
            let mut changes = self.watch_kind(kind.clone());
            let silence = |error: Elapsed| Err(failure(&call(kind), &kube::Error::Service(error.into())));
            match timeout(3 * self.patience, changes.try_next()).await.unwrap_or_else(silence) {
                Err(failure) if kind.part == Part::Essential => Err(failure),
                first => Ok((kind.part, first, changes)),
            }
        }));
        let heartbeat = stream::repeat(()).filter_map(async |()| {
            sleep(HEARTBEAT).await;
            self.patiently("ask its version", || self.client.apiserver_version()).await.err().map(Err)
        });
        let mut heartbeat = heartbeat.boxed_local();
        let started = tokio::select! {
            biased;
            started = started => started?,
            Some(Err(failure)) = heartbeat.next() => return Err(failure),
        };

        let unlisted: BTreeMap<_, _> =
            started.iter().filter_map(|(part, first, _)| Some((*part, first.as_ref().err()?.clone()))).collect();
        let (mut objects, mut streams) = (BTreeMap::new(), vec![heartbeat]);
        for (_, first, changes) in started.into_iter().filter(|(part, ..)| !unlisted.contains_key(part)) {
            first?.into_iter().flatten().for_each(|change| change.apply(&mut objects));
            streams.push(changes);
        }
        Ok(Watch { kinds, objects, changes: stream::select_all(streams).boxed_local(), unlisted })
    }

    /// Yields a listing only when it is complete, and an error only when the API has kept failing.
    fn watch_kind(&self, kind: Watched) -> Changes<'static> {
        let api = Api::<DynamicObject>::all_with(self.client.clone(), &*kind.api);
        let (mut known, mut listing, mut failing_since) = (HashSet::<Id>::new(), Vec::new(), None);
        let patience = self.patience;
        let events = watcher(api, kind.filter.clone()).backoff(Pause);
        let changes = events.filter_map(move |event| {
            let event = match event.map_err(|error| explain(&kind, error)) {
                // Its definition has been deleted, and its objects with it.
                Err(failure) if failure.class == Class::Gone => Event::InitDone,
                Err(failure) => {
                    let (first, last) = failing_since.get_or_insert((Instant::now(), Instant::now()));
                    // A watch that resumes says nothing, so only errors in close succession count as one outage.
                    if std::mem::replace(last, Instant::now()).elapsed() > 2 * patience {
                        *first = Instant::now();
                    }
                    return future::ready((first.elapsed() + 2 * Pause::LENGTH >= patience).then_some(Err(failure)));
                }
                Ok(event) => event,
            };
            if !matches!(event, Event::Init) {
                failing_since = None;
            }
            let changes = match event {
                Event::Init => {
                    listing.clear();
                    None
                }
                Event::InitApply(object) => {
                    listing.extend(reduce(&kind, &object));
                    None
                }
                Event::InitDone => {
                    let before = std::mem::replace(&mut known, listing.iter().map(|it| it.uid.clone()).collect());
                    let gone = before.difference(&known).cloned().map(Change::Remove);
                    Some(gone.chain(listing.drain(..).map(Change::Put)).collect())
                }
                Event::Apply(object) if let Some(reduced) = reduce(&kind, &object) => {
                    known.insert(reduced.uid.clone());
                    Some(vec![Change::Put(reduced)])
                }
                Event::Apply(object) | Event::Delete(object) => {
                    known.take(object.metadata.uid.as_deref().unwrap_or_default()).map(|uid| vec![Change::Remove(uid)])
                }
            };
            future::ready(changes.map(Ok))
        });
        changes.boxed_local()
    }
}

impl Change {
    pub fn apply(self, objects: &mut BTreeMap<Id, Object>) {
        match self {
            // AlsoDelete may select an object of a kind that we know, so two watches may report it.
            Change::Put(mut object) => {
                if let Some(known) = objects.remove(&object.uid) {
                    object.selected |= known.selected;
                    object.role = if object.role == Role::Extra { known.role } else { object.role };
                }
                objects.insert(object.uid.clone(), object);
            }
            Change::Remove(uid) => drop(objects.remove(&uid)),
        }
    }
}

fn reduce(kind: &Watched, object: &DynamicObject) -> Option<Object> {
    let metadata = &object.metadata;
    let namespace = kind.also_delete.as_ref().and_then(|wanted| wanted.namespace.as_ref());
    let role = (kind.reduce)(object).filter(|_| namespace.is_none() || namespace == metadata.namespace.as_ref())?;
    let path = metadata.namespace.iter().chain(&metadata.name).join("/");
    Some(Object {
        role,
        label: format!("{} {path}", kind.api.kind).into(),
        selected: kind.also_delete.is_some(),
        uid: metadata.uid.as_deref()?.into(),
        api: kind.api.clone(),
        namespace: metadata.namespace.clone(),
        name: metadata.name.clone()?,
        finalizers: metadata.finalizers.clone().unwrap_or_default(),
        deletion: metadata.deletion_timestamp.as_ref().map(|time| time.0),
    })
}

fn call(kind: &Watched) -> String {
    format!("watch {}", kind.api.plural)
}

fn explain(kind: &Watched, error: watcher::Error) -> Failure {
    use watcher::Error::*;
    let cause = match error {
        InitialListFailed(cause) | WatchStartFailed(cause) | WatchFailed(cause) => cause,
        WatchError(status) => kube::Error::Api(status),
        other => kube::Error::Service(other.into()),
    };
    failure(&call(kind), &cause)
}

/// kube's own backoff grows to half a minute, which is longer than we wait at all.
struct Pause;

impl Pause {
    const LENGTH: Duration = Duration::from_millis(500);
}

impl Iterator for Pause {
    type Item = Duration;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Self::LENGTH)
    }
}

impl kube::runtime::utils::Backoff for Pause {
    fn reset(&mut self) {}
}
