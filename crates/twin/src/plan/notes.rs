//! Warnings about a change that do not set its verdict.

use objects::api::{LabelSelector, Service};
use objects::change::{Edit, Note, Origin, Stage};
use objects::{FieldPath, ObjectKey};

use super::remedies::Lead;
use super::stage::Subject;
use super::{EditKind, Verdict, WorkloadPlan};
use crate::controllers::Start;
use crate::explore::{Findings, Survey, UnitFindings};
use crate::model::{Class, ClassId, Scene};
use crate::sim::Sim;
use crate::words::{count, list, verb};
use crate::{admission, units};

/// An ending that breaks a hard spread constraint.
pub struct Skew {
    /// The constraint's place in the template.
    pub constraint: usize,
    message: String,
}

pub fn worst_skew(sim: &Sim<'_>, survey: &Survey, found: &UnitFindings, index: usize) -> Option<Skew> {
    let (scene, unit) = (sim.scene, &sim.units[index]);
    let class = unit.revision(unit.newest()).classes().min().filter(|_| sim.is_moving(index))?;
    let is_own = |other: &ClassId| scene.class(*other).owner == unit.key;
    let mut hard = scene
        .constraints(class)
        .spread
        .iter()
        .filter(|spread| spread.counts_itself && spread.classes.iter().all(is_own));
    hard.find_map(|spread| {
        let at = survey.topologies[index].iter().position(|(topology, _)| topology.key == spread.topology.key)?;
        let (skew, counts) = found.endings[at].seen.first().filter(|(skew, _)| skew.0 > spread.max_skew as u32)?;
        let mut parts: Vec<_> = counts
            .iter()
            .map(|(domain, pods)| format!("{pods} in {}", spread.topology.values[*domain as usize]))
            .collect();
        let empty = survey.topologies[index][at].1.saturating_sub(counts.len());
        parts.extend((empty > 0).then(|| format!("none in {}", count(empty, "other domain"))));
        let message =
            format!("it can end with {}: a skew of {}, where maxSkew is {}", list(parts), skew.0, spread.max_skew);
        Some(Skew { constraint: spread.index?, message })
    })
}

pub fn all(
    sim: &Sim<'_>,
    survey: &Survey,
    findings: &Findings,
    stage: &Stage,
    subjects: &[Subject<'_>],
    judged: &[(WorkloadPlan, Lead)],
) -> Vec<Note> {
    let mut notes = Vec::new();
    for (index, (subject, (plan, _))) in subjects.iter().zip(judged).enumerate() {
        let mut writer = Writer { sim, index, edit: subject.edit, plan, notes: &mut notes };
        if let Some((id, message)) = subject.holdback.clone() {
            writer.add(id, message, FieldPath::dotted("spec"), Origin::Introduced);
        }
        if let Some(Skew { constraint, message }) = worst_skew(sim, survey, &findings.units[index], index) {
            writer.add(
                "skew-exceeded",
                message,
                FieldPath::dotted("spec.template.spec.topologySpreadConstraints").index(constraint),
                Origin::Introduced,
            );
        }
        let injected: Vec<_> = subject.injection.container_names().collect();
        if !injected.is_empty() && sim.load(index) > 0 {
            let message =
                format!("its live pods have {} injected, so its new pods are taken to get the same", list(injected));
            writer.add("injected-containers", message, FieldPath::dotted("spec.template"), writer.existing());
        }
        writer.restarts(judged);
        writer.next_restart();
    }
    notes.extend(stage.edits.iter().filter_map(|edit| emptied_service(sim, edit)));
    notes.extend(outside_users(sim.scene, stage));
    for [user, wanted, maker] in sim.scene.world.assumed() {
        let Some(subject) = subjects.iter().find(|subject| subject.edit.key == user) else { continue };
        let message =
            format!("it needs {wanted}, which is missing or incomplete; its pods wait unless {maker} supplies it");
        let location = subject.edit.source.locate(&units::template_path(&user));
        notes.push(Note {
            id: "reference-may-appear",
            object: Some(user),
            message,
            location,
            origin: Origin::Introduced,
        });
    }
    notes
}

struct Writer<'a> {
    sim: &'a Sim<'a>,
    index: usize,
    edit: &'a Edit,
    plan: &'a WorkloadPlan,
    notes: &'a mut Vec<Note>,
}

fn selected(scene: &Scene<'_>, service: &Service) -> Vec<ClassId> {
    scene.select(Some(service.metadata.namespace), &LabelSelector::of(service.spec.selector.clone()).requirements())
}

impl Writer<'_> {
    fn add(&mut self, id: &'static str, message: String, field: FieldPath, origin: Origin) {
        self.notes.push(Note {
            id,
            object: Some(self.edit.key),
            message,
            location: self.edit.source.locate(&field),
            origin,
        });
    }

    fn existing(&self) -> Origin {
        Origin::Existing { revision: self.edit.live_since_revision }
    }

    fn restarts(&mut self, judged: &[(WorkloadPlan, Lead)]) {
        let (scene, plan, unit) = (self.sim.scene, self.plan, &self.sim.units[self.index]);
        let root = units::template_path(&plan.key);
        if !plan.state_loss.is_empty() {
            let pods = list(plan.replaced.iter().map(|pod| pod.name));
            let message = format!(
                "{} lost with {pods}",
                list(plan.state_loss.iter().map(|loss| &loss.what)) + verb(plan.state_loss.len(), " is", " are")
            );
            self.add("state-loss", message, root.clone().then("spec.volumes"), Origin::Introduced);
        }
        let serving = unit.flock.active().find(|pod| pod.stage == crate::controllers::Stage::Ready);
        let Some(old) = serving.map(|pod| scene.class(pod.class)).filter(|_| !plan.replaced.is_empty()) else { return };
        let new = unit.revision(unit.newest()).classes().min().map(|class| scene.class(class));
        let services = scene.services(old);
        for service in &services {
            let is_down = |owner: ObjectKey| match judged.iter().find(|(other, _)| other.key == owner) {
                Some((other, _)) => other.min_serving == 0 && (other.serving_now > 0 || other.key == plan.key),
                None => {
                    !scene.twin.pods_of(&owner).iter().filter_map(|id| scene.twin.pod(*id)).any(|pod| pod.is_serving())
                }
            };
            let owners = || selected(scene, service).into_iter().map(|class| scene.class(class).owner);
            let keeps_selecting = |class: &Class| {
                service
                    .spec
                    .selector
                    .iter()
                    .all(|(key, value)| class.labels.get(key) == Some(value) || key.contains("pod-name"))
            };
            let name = service.metadata.name;
            if new.is_some_and(|new| !keeps_selecting(new)) && owners().all(|owner| owner == plan.key || is_down(owner))
            {
                let message = format!("Service/{name} does not select its new pods, and is left with no ready pod");
                self.add("service-outage", message, root.clone().then("metadata.labels"), Origin::Introduced);
            } else if owners().all(is_down) {
                let how_long = if plan.desired == 0 || plan.verdict == Verdict::Stalls {
                    "is left with"
                } else {
                    "has, for a while,"
                };
                self.add(
                    "service-outage",
                    format!("Service/{name} {how_long} no ready pod"),
                    FieldPath::dotted("spec"),
                    Origin::Introduced,
                );
            }
        }
        let has_hook = |object: &Option<serde_json::Value>| {
            let containers = object
                .iter()
                .flat_map(|object| units::template_of(&plan.key, object)["spec"]["containers"].as_array())
                .flatten();
            containers.into_iter().any(|container| container["lifecycle"]["preStop"].is_object())
        };
        let balanced: Vec<_> = services.iter().filter(|service| service.spec.cluster_ip != "None").collect();
        if !balanced.is_empty()
            && plan.edit == EditKind::Changed
            && plan.min_serving > 0
            && !has_hook(&self.edit.before)
        {
            let names = list(balanced.iter().map(|service| format!("Service/{}", service.metadata.name)));
            let relief = if has_hook(&self.edit.after) { "; the new pods have one" } else { "" };
            let message = format!(
                "the pods that go have no preStop hook, so they can drop requests that {names} still sends them{relief}"
            );
            self.add("no-prestop", message, root.then("spec.containers").index(0), self.existing());
        }
    }

    /// Pods that stay are not harmed by what their replacements would lack.
    fn next_restart(&mut self) {
        let (scene, unit) = (self.sim.scene, &self.sim.units[self.index]);
        if !self.plan.problems.is_empty() || self.plan.kept.is_empty() {
            return;
        }
        let revision = unit.revision(unit.newest());
        let lack = if let Start::Lacks(lack) = &revision.start { Some(lack) } else { None };
        if let Some(refusal) = revision.refusal.as_ref().or(lack) {
            let origin = if refusal.object.is_some_and(|object| scene.world.is_edited(&object)) {
                Origin::Introduced
            } else {
                self.existing()
            };
            let field = FieldPath([units::template_path(&unit.key).0, refusal.field.0.clone()].concat());
            self.add(
                "next-restart-fails",
                format!("its pods keep running, but a new one would not: {}", refusal.message),
                field,
                origin,
            );
        }
        let claims = unit.flock.active().flat_map(|pod| &scene.class(pod.class).claims);
        let mut keys = claims.map(|claim| ObjectKey::new("PersistentVolumeClaim", &unit.key.namespace, claim));
        if let Some(claim) = keys.find(|claim| scene.world.deletes(claim)) {
            let message = format!("its pods keep running, but this change deletes {claim}, which goes when they do");
            self.add(
                "next-restart-fails",
                message,
                units::template_path(&unit.key).then("spec.volumes"),
                Origin::Introduced,
            );
        }
    }
}

/// A Service whose new selector matches no pod, where its old one did.
fn emptied_service(sim: &Sim<'_>, edit: &Edit) -> Option<Note> {
    let scene = sim.scene;
    let read = |object: &Option<serde_json::Value>| {
        objects::api::view::<Service>(object.as_ref()?).ok().filter(|service| !service.spec.selector.is_empty())
    };
    let (before, after) = (edit.key.kind == "Service").then(|| read(&edit.before).zip(read(&edit.after)))??;
    let will_exist =
        |class: &ClassId| match sim.units[..sim.watched].iter().find(|unit| unit.key == scene.class(*class).owner) {
            Some(unit) => unit
                .revision(unit.newest())
                .classes()
                .chain(unit.flock.active().filter(|pod| unit.keeps(pod)).map(|pod| pod.class))
                .any(|own| own == *class),
            None => true,
        };
    let is_emptied = before.spec.selector != after.spec.selector
        && !selected(scene, &before).is_empty()
        && !selected(scene, &after).iter().any(will_exist);
    is_emptied.then(|| Note {
        id: "service-outage",
        object: Some(edit.key),
        message: format!("its new selector {} matches no pod", after.spec.selector),
        location: edit.source.locate(&FieldPath::dotted("spec.selector")),
        origin: Origin::Introduced,
    })
}

/// Workloads outside the change that need something that it deletes.
fn outside_users(scene: &Scene<'_>, stage: &Stage) -> Vec<Note> {
    let pruned = stage
        .edits
        .iter()
        .filter(|edit| edit.after.is_none() && matches!(edit.key.kind.as_str(), "ConfigMap" | "Secret"));
    let namespaces: std::collections::BTreeSet<_> = pruned.map(|edit| edit.key.namespace).collect();
    let kinds = ["Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "CronJob.batch"];
    let all = namespaces
        .iter()
        .flat_map(|namespace| kinds.iter().flat_map(|kind| scene.twin.snapshot.all_in(kind, namespace)));
    let warn = |stored: &objects::snapshot::Stored| {
        let (key, value) = (stored.key(), stored.value());
        let gone = admission::needed_objects(key, units::template_of(&key, &value))
            .into_iter()
            .find(|needed| scene.world.deletes(needed))?;
        let message = format!(
            "it is outside this change, and its next pod would not start without {gone}, which this change deletes"
        );
        Some(Note { id: "next-restart-fails", object: Some(key), message, location: None, origin: Origin::Introduced })
    };
    all.filter(|stored| !scene.world.is_edited(&stored.key())).filter_map(warn).collect()
}
