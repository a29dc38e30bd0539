//! When something must be over: at a moment, or sooner when it is called off.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// How often a wait looks at whether it was called off.
pub(crate) const TICK: Duration = Duration::from_millis(20);
const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);

#[derive(Debug, Clone)]
pub struct Deadline {
    at: Instant,
    stops: Vec<Arc<AtomicBool>>,
}

impl Deadline {
    pub fn after(duration: Duration) -> Self {
        Self { at: Instant::now() + duration.min(CENTURY), stops: Vec::new() }
    }

    pub fn never() -> Self {
        Self::after(CENTURY)
    }

    /// This deadline, or `duration` from now if that is sooner.
    #[must_use]
    pub fn within(&self, duration: Duration) -> Self {
        Self { at: Instant::now() + duration.min(self.left()), stops: self.stops.clone() }
    }

    /// This deadline, brought forward to leave `reserve` after it.
    #[must_use]
    pub fn leaving(&self, reserve: Duration) -> Self {
        self.within(self.left().saturating_sub(reserve))
    }

    /// This deadline, which also passes as soon as `stop` is set.
    #[must_use]
    pub fn or_when(&self, stop: &Arc<AtomicBool>) -> Self {
        Self { at: self.at, stops: self.stops.iter().chain([stop]).cloned().collect() }
    }

    pub fn is_called_off(&self) -> bool {
        self.stops.iter().any(|stop| stop.load(Ordering::SeqCst))
    }

    pub fn left(&self) -> Duration {
        if self.is_called_off() { Duration::ZERO } else { self.at.saturating_duration_since(Instant::now()) }
    }

    pub fn has_passed(&self) -> bool {
        self.left().is_zero()
    }

    /// Sleeps, but not past the deadline. Returns whether there is time left.
    pub fn sleep(&self, duration: Duration) -> bool {
        let wake = self.within(duration);
        while !wake.has_passed() {
            std::thread::sleep(wake.left().min(TICK));
        }
        !self.has_passed()
    }

    /// Runs work that takes no deadline of its own. `None` when time ran out first; the work is then left to end with
    /// the process.
    pub fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let working = std::thread::spawn(work);
        while !working.is_finished() && self.sleep(TICK) {}
        working.is_finished().then(|| working.join().ok()).flatten()
    }
}
