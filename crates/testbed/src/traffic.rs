//! A made-up week of a web service's load, for the autoscaler's tests and benchmark.

use std::f64::consts::TAU;
use std::fmt::Write;

/// Monday 2026-01-05, 00:00 UTC.
const START: i64 = 1_767_571_200;
const STEP: i64 = 15;
const DAY: i64 = 86_400;

/// The service's Deployment, and the autoscaler that `kubectl autoscale --min=2 --max=60` gives it.
pub const MANIFEST: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: app, image: web, resources: {requests: {cpu: 500m}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 60
";

/// A CSV of `time,cpu,inflight` every 15 s. Traffic peaks each afternoon and wanders; every few hours a slow backend
/// multiplies the requests in flight for some minutes and leaves CPU as it is. A pod serves 0.5 cores or 40 requests.
pub fn week(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut csv = "time,cpu,inflight\n".to_owned();
    let (mut wander, mut burst, mut height) = (0.0, 0..0, 0.0);
    for second in (0..7 * DAY).step_by(STEP as usize) {
        if second >= burst.end {
            let start = second + random.i64(3600..5 * 3600);
            (burst, height) = (start..start + random.i64(600..2400), 1.0 + 1.5 * random.f64());
        }
        wander = 0.97 * wander + 0.09 * (random.f64() - 0.5);
        let daylight = 0.5 - 0.5 * (TAU * (second - 3 * 3600) as f64 / DAY as f64).cos();
        let traffic = (1.5 + 8.5 * daylight) * (1.0 + wander);
        let ramp = ((second - burst.start).min(burst.end - second) as f64 / 240.0).clamp(0.0, 1.0);
        let mut jitter = || 0.97 + 0.06 * random.f64();
        let (cpu, inflight) = (0.4 * traffic * jitter(), 26.0 * traffic * (1.0 + height * ramp) * jitter());
        let time = jiff::Timestamp::from_second(START + second).unwrap_or_default();
        let _ = writeln!(csv, "{time},{cpu:.3},{inflight:.0}");
    }
    csv
}
