//! A change, built into the workloads of one simulation.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use objects::ObjectKey;
use objects::change::{Change, Edit, Note, Rejection};
use serde_json::Value;

use super::answer::WorkloadPlan;
use super::row::{self, Subject};
use super::{claims, custom, rejections, webhooks};
use crate::autoscale::Supply;
use crate::cluster::{ClassId, Overlay, PodId, Store, View};
use crate::explore::Effort;
use crate::sim::{ControlPlane, Outage, Sim, StepGraph};
use crate::twin::Twin;
use crate::workloads::{self, Allowance, Built, Order, Workload};

#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub twin: &'a Twin,
    pub change: &'a Change,
    /// Pods that someone deletes by hand once the change is applied.
    pub deleted_pods: &'a [PodId],
    pub effort: Effort<'a>,
}

/// The first workloads are the subjects', by step and then by name, so that the order of the objects changes nothing.
pub struct Setting<'a> {
    pub overlay: Overlay<'a>,
    pub subjects: Vec<Subject<'a>>,
    /// The rows that are not simulated, each with its step.
    pub unmodelled: Vec<(usize, WorkloadPlan)>,
    pub rejections: Vec<Rejection>,
    pub notes: Vec<Note>,
    twin: &'a Twin,
    steps: StepGraph,
    workloads: Vec<Arc<Workload>>,
}

impl<'a> Question<'a> {
    pub fn new(twin: &'a Twin, change: &'a Change, effort: Effort<'a>) -> Self {
        Self { twin, change, deleted_pods: &[], effort }
    }
}

impl<'a> Setting<'a> {
    pub fn new(question: Question<'a>) -> Self {
        let Question { twin, change, deleted_pods, effort } = question;
        let mut builder = Builder::new(question);
        for step in 0..change.steps.len() {
            builder.add_step(step);
        }
        let Builder { mut overlay, steps, mut built, retired, mut unmodelled, allowance, .. } = builder;
        let outsiders = if built.is_empty() {
            vec![workloads::bystanders([])]
        } else {
            let named = change
                .edits()
                .map(|edit| edit.key)
                .filter(workloads::is_simulated)
                .chain(change.declared.keys().copied())
                .collect();
            workloads::outsiders(&mut overlay, &named, deleted_pods, effort.outsiders, allowance)
        };

        let notes = webhooks::refuse_pods(&overlay, change, &mut built);
        unmodelled.append(&mut claims::never_bound(&overlay, change, &built));
        let (built, mut rejections) = rejections::without_refused_pods(&overlay, built);
        if effort.wants_endings {
            rejections.append(&mut webhooks::refused_objects(&overlay, change));
        }
        rejections
            .extend((0..change.steps.len()).flat_map(|step| rejections::inadmissible(&twin.cluster, change, step)));
        let (subjects, named): (Vec<_>, Vec<_>) = built.into_iter().unzip();
        let workloads = named.into_iter().chain(retired).chain(outsiders).map(Arc::new).collect();
        Self { overlay, subjects, unmodelled, rejections, notes, twin, steps, workloads }
    }

    pub fn control_plane(&self) -> ControlPlane<'_> {
        ControlPlane::new(self.twin, &self.overlay)
    }

    pub fn sim<'s>(&'s self, plane: &'s ControlPlane<'s>, supply: &'s Supply) -> Sim<'s> {
        Sim::new(plane, self.workloads.clone(), self.subjects.len(), &self.steps, Outage::default(), supply)
    }

    /// The classes of the subjects' new pods, one of each template, and how many pods of anyone's may want a node.
    pub fn newcomers(&self) -> (Vec<ClassId>, u32) {
        let mut classes = Vec::new();
        let mut pods = 0u32;
        for (at, workload) in self.workloads.iter().enumerate() {
            let arrivals = workload.arrivals(&self.overlay);
            classes.extend(arrivals.last().map(|(pod, _)| pod.class).filter(|_| at < self.subjects.len()));
            pods = arrivals.iter().map(|(_, count)| *count).fold(pods, u32::saturating_add);
        }
        classes.retain(|class| !self.overlay.class(*class).is_daemon);
        (classes, pods)
    }
}

struct Builder<'a> {
    question: Question<'a>,
    overlay: Overlay<'a>,
    steps: StepGraph,
    /// The step whose view is the final one.
    last: Option<usize>,
    built: Vec<(Subject<'a>, Workload)>,
    /// Live workloads that a hook deletes, or replaces by a new object of the same name.
    retired: Vec<Workload>,
    unmodelled: Vec<(usize, WorkloadPlan)>,
    /// The steps so far that apply a workload.
    busy: BTreeSet<usize>,
    allowance: Allowance,
}

impl<'a> Builder<'a> {
    fn new(question: Question<'a>) -> Self {
        let Question { twin, change, .. } = question;
        let last = change.steps.len().checked_sub(1).filter(|last| change.steps_before(*last).len() == *last);
        let store = match last {
            Some(last) => Store::at_step(&twin.cluster, change, last),
            None => Store::after(&twin.cluster, change),
        };
        Self {
            question,
            overlay: Overlay::new(store),
            steps: StepGraph::of(change),
            last,
            built: Vec::new(),
            retired: Vec::new(),
            unmodelled: Vec::new(),
            busy: BTreeSet::new(),
            allowance: Allowance::default(),
        }
    }

    fn add_step(&mut self, step: usize) {
        let Question { twin, change, .. } = self.question;
        // An object that is given twice ends as the last one has it.
        let edits: BTreeMap<ObjectKey, &Edit> = change.steps[step].edits.iter().map(|edit| (edit.key, edit)).collect();
        let mut view = None;
        for edit in edits.into_values() {
            if !workloads::is_simulated(&edit.key) && !change.declared.contains_key(&edit.key) {
                self.unmodelled.extend(custom::judge(&twin.cluster, change, edit).map(|row| (step, row)));
                continue;
            }
            let view = *view.get_or_insert_with(|| match self.last {
                Some(last) if last == step => View::FINAL,
                _ => self.overlay.add_view(Store::at_step(&twin.cluster, change, step)),
            });
            if let Err(why) = self.add_workload(step, edit, view) {
                self.unmodelled.push((step, row::unknown(&twin.cluster, edit, why)));
            }
        }
    }

    fn add_workload(&mut self, step: usize, edit: &'a Edit, view: View) -> Result<(), String> {
        let Question { twin, change, deleted_pods, .. } = self.question;
        let is_hook = change.steps[step].hook.is_some();
        let after = edit.after.as_ref().unwrap_or(&Value::Null);
        let mut order = Order { is_hook, view, deleted_pods, ..Order::new(edit.key, edit.before.as_ref(), after) };
        let has_row = edit.after.is_some() || !is_hook;
        let mut retires = false;

        if let Some((_, earlier)) = self.built.iter_mut().rfind(|(subject, _)| subject.edit.key == edit.key) {
            // One that is waited for to its end has no pod left to delete.
            if earlier.awaited_in.is_none() || !earlier.runs_to_end() {
                earlier.deleted_by.get_or_insert(step);
            }
            if edit.after.is_none() {
                return Ok(());
            }
            order.is_anew = true;
        } else if edit.recreates || !has_row {
            let is_retired = self.retired.iter().any(|retired| retired.key == edit.key);
            if !is_retired && !twin.cluster.pods_of(&edit.key).is_empty() {
                let retired = self.build(step, Order { after: &Value::Null, ..order })?;
                self.retired.push(retired.workload);
                retires = true;
            }
            order.is_anew = true;
        }
        if has_row {
            let Built { mut workload, injection, holdback } = self.build(step, order)?;
            workload.awaited_in = change.steps[step].waits_for(&edit.key).then_some(step);
            self.built.push((Subject { step, edit, injection, holdback, retires }, workload));
        }
        Ok(())
    }

    fn build(&mut self, step: usize, order: Order<'_>) -> Result<Built, String> {
        let mut built = match self.question.change.declared.get(&order.key) {
            Some(kind) => workloads::build_declared(&mut self.overlay, order, kind, &mut self.allowance)?,
            None => workloads::build(&mut self.overlay, order, &mut self.allowance)?,
        };
        built.workload.applied_by =
            self.busy.iter().any(|earlier| self.steps.is_before(*earlier, step)).then_some(step);
        self.busy.insert(step);
        Ok(built)
    }
}
