//! A Rollout's strategy, as the stages that its two ReplicaSets go through and the waits between them.

use objects::api::{self, IntOrPercent};
use serde_json::Value;

use super::canary::{Canary, Pair, Setting};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Stage {
    pub sizes: Pair,
    /// Where a reader finds it: `step 2 of 5 (setWeight 40)`.
    pub place: String,
}

/// What is left of a rollout.
#[derive(Debug, Default)]
pub struct Course {
    /// At least one. Each is over when the canary's pods are all ready.
    pub stages: Vec<Stage>,
    /// `for a person at step 2`.
    pub waits: Vec<String>,
    pub pause_seconds: u32,
}

pub struct Strategy<'a> {
    pub counts: Canary,
    /// `canary` or `blueGreen`.
    pub spec: &'a Value,
    pub is_blue_green: bool,
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64().map(|number| number.min(1 << 24) as u32)
}

fn setting(step: &Value) -> Setting {
    let scale = &step["setCanaryScale"];
    match (number(&step["setWeight"]), number(&scale["replicas"]), number(&scale["weight"])) {
        (Some(weight), ..) => Setting::Weight(weight),
        _ if scale["matchTrafficWeight"] == true => Setting::MatchWeight,
        (_, Some(replicas), _) => Setting::ScaleTo(replicas),
        (.., Some(weight)) => Setting::ScaleByWeight(weight),
        _ => Setting::Nothing,
    }
}

/// `90`, `"90"` or `1h30m`.
fn seconds(duration: &Value) -> u32 {
    let part = |part: &str| {
        let amount: f64 = part.trim_end_matches(['h', 'm', 's']).parse().unwrap_or(0.0);
        amount
            * if part.ends_with('h') {
                3600.0
            } else if part.ends_with('m') {
                60.0
            } else {
                1.0
            }
    };
    let text = duration.as_str().filter(|text| !text.ends_with("ms")).unwrap_or_default();
    number(duration).unwrap_or_else(|| text.split_inclusive(['h', 'm', 's']).map(part).sum::<f64>() as u32)
}

impl<'a> Strategy<'a> {
    pub fn of(rollout: &'a Value, replicas: u32) -> Result<Self, String> {
        let (canary, blue_green) = (&rollout["spec"]["strategy"]["canary"], &rollout["spec"]["strategy"]["blueGreen"]);
        if canary.is_object() == blue_green.is_object() {
            return Err("its strategy, which must be either canary or blueGreen".to_owned());
        }
        let limit = |field: &str| {
            let given: Option<IntOrPercent> = api::view(&canary[field]).map_err(|why| format!("its {field}: {why}"))?;
            Ok::<_, String>(given.unwrap_or(IntOrPercent::Percent(25)))
        };
        let surge = limit("maxSurge")?.rounded_up(replicas).min(1 << 24);
        let counts = Canary {
            replicas,
            surge,
            unavailable: limit("maxUnavailable")?.rounded_down(replicas).max(u32::from(surge == 0)).min(replicas),
            full_weight: number(&canary["trafficRouting"]["maxTrafficWeight"]).unwrap_or(100).max(1),
            is_routed: blue_green.is_object() || canary["trafficRouting"].is_object(),
            shrinks_stable: canary["dynamicStableScale"] == true,
            fewest_in_set: number(&canary["minPodsPerReplicaSet"]).unwrap_or(0),
        };
        let is_blue_green = blue_green.is_object();
        Ok(Self { counts, spec: if is_blue_green { blue_green } else { canary }, is_blue_green })
    }

    pub fn steps(&self) -> &'a [Value] {
        self.spec["steps"].as_array().map_or(&[], Vec::as_slice)
    }

    fn settings(&self, taken: usize) -> Vec<Setting> {
        self.steps().iter().take(taken).map(setting).collect()
    }

    fn preview(&self) -> Pair {
        let replicas = self.counts.replicas;
        Pair { canary: number(&self.spec["previewReplicaCount"]).unwrap_or(replicas), stable: replicas }
    }

    /// While it waits at this step, counted from 0.
    pub fn waiting_at(&self, step: usize) -> Pair {
        if self.is_blue_green { self.preview() } else { self.counts.after(&self.settings(step.saturating_add(1))) }
    }

    pub fn aborted_at(&self, step: usize) -> Pair {
        self.counts.aborted(&self.settings(step.saturating_add(1)), self.spec["abortScaleDownDelaySeconds"] == 0)
    }

    /// From a step, counted from 0; with `None`, straight to the promotion. `stable` is that side's present size.
    pub fn course(&self, from: Option<usize>, stable: u32) -> Course {
        let mut course = Course::default();
        match from {
            Some(_) if self.is_blue_green => self.add_preview(&mut course),
            Some(first) => self.add_steps(&mut course, first, stable),
            None => {}
        }
        let place =
            if self.is_blue_green { "the switch to the new pods" } else { "the last step, to all of the traffic" };
        self.add(&mut course, self.counts.at_full_weight(), place, stable);
        if from.is_some() && self.spec["postPromotionAnalysis"].is_object() {
            course.waits.push("for an analysis after the switch".to_owned());
        }
        self.add(&mut course, Pair { canary: self.counts.replicas, stable: 0 }, place, stable);
        course
    }

    /// Behind a router, the stable side shrinks only once the canary is ready for its traffic.
    fn add(&self, course: &mut Course, sizes: Pair, place: &str, stable: u32) {
        let stable = course.stages.last().map_or(stable, |last| last.sizes.stable);
        let first =
            Pair { stable: if self.counts.is_routed { stable.max(sizes.stable) } else { sizes.stable }, ..sizes };
        for sizes in [first, sizes] {
            if course.stages.last().is_none_or(|last| last.sizes != sizes) {
                course.stages.push(Stage { sizes, place: place.to_owned() });
            }
        }
    }

    fn add_preview(&self, course: &mut Course) {
        course.stages.push(Stage { sizes: self.preview(), place: "the preview".to_owned() });
        if self.spec["prePromotionAnalysis"].is_object() {
            course.waits.push("for an analysis before the switch".to_owned());
        }
        if self.spec["autoPromotionEnabled"] == false {
            course.waits.push("for a person before the switch".to_owned());
        } else {
            course.pause_seconds = seconds(&self.spec["autoPromotionSeconds"]);
        }
    }

    fn add_steps(&self, course: &mut Course, first: usize, stable: u32) {
        let (steps, settings) = (self.steps(), self.settings(usize::MAX));
        for (at, step) in steps.iter().enumerate().skip(first) {
            let what = match settings[at] {
                Setting::Weight(weight) => format!(" (setWeight {weight})"),
                Setting::Nothing => String::new(),
                _ => " (setCanaryScale)".to_owned(),
            };
            let place = format!("step {} of {}{what}", at + 1, steps.len());
            self.add(course, self.counts.after(&settings[..=at]), &place, stable);
            let awaited = match &step["pause"] {
                Value::Null if step["analysis"].is_object() => "an analysis",
                Value::Null if step["experiment"].is_object() => "an experiment",
                Value::Null if step["plugin"].is_object() => "a plugin",
                Value::Null => continue,
                pause if pause["duration"].is_null() => "a person",
                pause => {
                    course.pause_seconds = course.pause_seconds.saturating_add(seconds(&pause["duration"]));
                    continue;
                }
            };
            course.waits.push(format!("for {awaited} at step {}", at + 1));
        }
    }
}
