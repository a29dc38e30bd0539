//! The geometry of the page's plots. The template turns it into SVG.

use std::ops::Range;

use hpa::tune::{Candidate, Tuning};
use hpa::{Load, Series};

use super::overloads::Overloads;
use super::words::{amount, hours, span};
use super::{Case, buckets};

/// The area that data is drawn in; the template's view box adds the margins.
pub(super) const WIDTH: f64 = 1000.0;
const COLUMNS: usize = 1000;
const TIME_TICKS: [i64; 16] =
    [15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400, 172_800, 604_800, 2_419_200];

pub(super) struct Plot {
    pub title: String,
    pub height: f64,
    pub layers: Vec<Layer>,
    pub across: Vec<Tick>,
    pub up: Vec<Tick>,
    pub dots: Vec<Dot>,
    pub overloads: Overloads,
}

pub(super) struct Layer {
    pub class: &'static str,
    /// For the legend; empty to leave it out.
    pub label: &'static str,
    pub path: String,
}

pub(super) struct Tick {
    pub at: f64,
    pub label: String,
}

pub(super) struct Dot {
    pub x: f64,
    pub y: f64,
    pub class: &'static str,
    pub label: &'static str,
    pub about: String,
}

/// A linear axis from zero to a round number.
struct Axis {
    step: f64,
    end: f64,
    length: f64,
}

impl Axis {
    fn new(highest: f64, least_step: f64, length: f64) -> Self {
        let rough = (highest / 5.0).max(least_step);
        let power = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|times| times * power >= rough).unwrap_or(10.0) * power;
        Self { step, end: (highest / step).ceil().max(1.0) * step, length }
    }

    fn along(&self, value: f64) -> f64 {
        (value / self.end * self.length * 10.0).round() / 10.0
    }

    /// SVG counts from the top.
    fn down(&self, value: f64) -> f64 {
        self.along(self.end - value)
    }

    fn ticks(&self, place: fn(&Self, f64) -> f64) -> Vec<Tick> {
        let values = (0..=(self.end / self.step).round() as u32).map(|count| f64::from(count) * self.step);
        values.map(|value| Tick { at: place(self, value), label: amount(value) }).collect()
    }
}

fn time_ticks(load: &Load) -> Vec<Tick> {
    let (start, length) = (load.start.as_second(), load.seconds(load.syncs) as i64);
    let step = TIME_TICKS.into_iter().find(|step| length / step < 9).unwrap_or(length / 8);
    let format = match step {
        ..60 => "%H:%M:%S",
        60..21_600 => "%H:%M",
        21_600..86_400 => "%b %-d %H:%M",
        _ => "%b %-d",
    };
    let seconds = ((start + step - 1).div_euclid(step) * step..=start + length).step_by(step as usize);
    let tick = |second: i64| {
        let label = jiff::Timestamp::from_second(second).ok()?.strftime(format).to_string();
        Some(Tick { at: ((second - start) as f64 / length as f64 * WIDTH).round(), label })
    };
    seconds.filter_map(tick).collect()
}

/// A stepped line that breaks where there is no value. If `filled`, each piece is closed along the bottom.
fn steps(load: &Load, axis: &Axis, filled: bool, value: impl Fn(Range<usize>) -> Option<f64>) -> String {
    let x = |sync: usize| (sync as f64 / load.syncs as f64 * WIDTH * 10.0).round() / 10.0;
    let columns: Vec<_> =
        buckets(load.syncs, COLUMNS).map(|syncs| (syncs.clone(), value(syncs).map(|v| axis.down(v)))).collect();
    let mut path = String::new();
    for piece in columns.chunk_by(|a, b| a.1.is_some() == b.1.is_some()) {
        let (first, Some(height)) = &piece[0] else { continue };
        path += &format!("M{} {}", x(first.start), if filled { axis.length } else { *height });
        for level in piece.chunk_by(|a, b| a.1 == b.1) {
            path += &format!("V{}H{}", level[0].1.unwrap_or_default(), x(level[level.len() - 1].0.end));
        }
        path.extend(filled.then(|| format!("V{}Z", axis.length)));
    }
    path
}

fn over_time(title: String, load: &Load, axis: &Axis, mut layers: Vec<Layer>) -> Plot {
    layers.retain(|layer| !layer.path.is_empty());
    Plot {
        title,
        height: axis.length,
        layers,
        across: time_ticks(load),
        up: axis.ticks(Axis::down),
        dots: Vec::new(),
        overloads: Overloads::default(),
    }
}

fn of_series(load: &Load, series: &Series) -> Plot {
    let highest = |syncs: Range<usize>| syncs.filter_map(|sync| series.at(sync)).reduce(f64::max);
    let axis = Axis::new(highest(0..load.syncs).unwrap_or(0.0), 0.001, 100.0);
    let layer = Layer { class: "load", label: "", path: steps(load, &axis, true, highest) };
    over_time(format!("{}: total load", series.id), load, &axis, vec![layer])
}

/// Each case on the same scale, and then each metric.
pub(super) fn of_replays(load: &Load, cases: &[Case]) -> Vec<Plot> {
    let needed = |case: &Case, syncs: Range<usize>| {
        syncs.filter_map(|sync| case.setting.pods_needed(load, sync)).reduce(f64::max)
    };
    let highest = |case: &Case| needed(case, 0..load.syncs).unwrap_or(0.0).max(case.replay.summary.most.into());
    let axis = Axis::new(cases.iter().map(highest).fold(1.0, f64::max), 1.0, 200.0);
    let plot = |case: &Case| {
        let Case { name, autoscaler, setting, replay } = case;
        let layer = |class, label, filled, value: &dyn Fn(Range<usize>) -> Option<f64>| Layer {
            class,
            label,
            path: steps(load, &axis, filled, value),
        };
        let is_over = |sync: usize| setting.pods_needed(load, sync) > Some(replay.steps[sync].ready.into());
        let level = |replicas: Option<u32>| replicas.map(f64::from).filter(|replicas| *replicas <= axis.end);
        let layers = vec![
            layer("over", "overloaded", true, &|mut syncs| syncs.any(is_over).then_some(axis.end)),
            layer("ready", "ready", true, &|syncs| {
                replay.steps[syncs].iter().map(|step| step.ready).min().map(f64::from)
            }),
            layer("needed", "pods needed", false, &|syncs| needed(case, syncs)),
            layer("replicas", "replicas", false, &|syncs| {
                replay.steps[syncs].iter().map(|step| step.replicas).max().map(f64::from)
            }),
            layer("bound", "maxReplicas", false, &|_| level(Some(autoscaler.max))),
            layer("room", "replicas that fit", false, &|_| {
                level(setting.replicas_that_fit.filter(|fit| *fit < autoscaler.max))
            }),
        ];
        Plot {
            overloads: Overloads::of(load, WIDTH, is_over),
            ..over_time(format!("{name}: pods"), load, &axis, layers)
        }
    };
    cases.iter().map(plot).chain(load.series.iter().map(|series| of_series(load, series))).collect()
}

pub(super) fn of_trade_off(tuning: &Tuning, best_label: &'static str) -> Plot {
    let all = || tuning.trade_off.iter().chain([&tuning.current]);
    let minutes = |candidate: &Candidate| candidate.held_back.overloaded.unwrap_or(0) as f64 / 60.0;
    let across =
        Axis::new(all().map(|candidate| candidate.held_back.pod_hours).fold(0.0, f64::max) * 1.05, 0.01, WIDTH);
    let up = Axis::new(all().map(minutes).fold(0.0, f64::max), 1.0, 200.0);
    let dot = |candidate: &Candidate| {
        let (class, label) = match &candidate.autoscaler {
            autoscaler if *autoscaler == tuning.current.autoscaler => ("current", "current"),
            autoscaler if *autoscaler == tuning.best.autoscaler => ("best", best_label),
            _ => ("other", ""),
        };
        let (cost, overloaded) =
            (hours(candidate.held_back.pod_hours), span(candidate.held_back.overloaded.unwrap_or(0)));
        let targets = super::words::targets(&candidate.autoscaler);
        let about = format!("{targets}, min {}: {cost} pod-hours, overloaded {overloaded}", candidate.autoscaler.min);
        Dot { x: across.along(candidate.held_back.pod_hours), y: up.down(minutes(candidate)), class, label, about }
    };
    Plot {
        title: "Minutes overloaded (up) against pod-hours (across), in the held-back part".to_owned(),
        height: up.length,
        layers: Vec::new(),
        across: across.ticks(Axis::along),
        up: up.ticks(Axis::down),
        dots: all().map(dot).collect(),
        overloads: Overloads::default(),
    }
}
