//! Events, of which only the warnings are read.

use super::{Meta, Time, views};
use crate::Name;

pub const EVENT: &str = "Event";

views! {
    pub struct Event {
        pub metadata: Meta,
        #[serde(rename = "type")]
        pub kind: Name,
        pub involved_object: InvolvedObject,
        pub reason: Name,
        pub message: String,
        pub first_timestamp: Option<Time>,
        pub last_timestamp: Option<Time>,
        pub event_time: Option<Time>,
        pub series: Option<EventSeries>,
    }

    pub struct InvolvedObject {
        pub kind: Name,
        pub name: String,
        pub uid: String,
    }

    pub struct EventSeries {
        pub last_observed_time: Option<Time>,
    }
}

impl Event {
    pub fn is_warning(&self) -> bool {
        self.kind == "Warning"
    }

    pub fn first_seen(&self) -> Option<Time> {
        self.first_timestamp.or(self.event_time).or(self.metadata.creation_timestamp)
    }

    pub fn last_seen(&self) -> Option<Time> {
        self.series.as_ref().and_then(|series| series.last_observed_time).or(self.last_timestamp).or(self.first_seen())
    }
}
