//! When things last changed, from one plan to the next. A restart forgets it, which only makes us wait longer.

use super::{Id, STALE_READS};
use hashbrown::{HashMap, HashSet};
use jiff::Timestamp;

#[derive(Default)]
pub struct Progress {
    first_seen: HashMap<Id, Timestamp>,
    pub objects: HashMap<Id, Watch>,
    /// When each controller last let go of an object.
    pub released: HashMap<&'static str, Timestamp>,
    /// Controllers and kinds that have had a backlog. It shrinks because we help, so it is remembered.
    pub backlogs: HashSet<(&'static str, String)>,
    /// A listing from before this may miss something that a controller has just made.
    pub settles_at: Timestamp,
}

/// An object that is to go.
pub struct Watch {
    pub state: State,
    pub changed_at: Timestamp,
    pub controllers: Vec<&'static str>,
    /// We have stopped waiting for its controllers.
    pub stalled: bool,
}

/// A change in any of these is progress.
#[derive(Clone, Copy, PartialEq)]
pub struct State {
    pub is_deleted: bool,
    pub finalizers: usize,
    pub resources: usize,
    pub aws_is_busy: bool,
}

impl Progress {
    pub fn first_seen(&mut self, id: &Id, now: Timestamp) -> Timestamp {
        *self.first_seen.entry(id.clone()).or_insert(now)
    }

    /// What was true at this time may not show in a listing yet.
    pub fn expect_more(&mut self, time: Timestamp) {
        self.settles_at = self.settles_at.max(time + STALE_READS);
    }
}
