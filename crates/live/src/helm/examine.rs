//! A rendering, with all else that a plan must know of the chart.

use std::time::Duration;

use objects::release::record::History;
use objects::release::{ChartFile, LargeRecord, Rendered, Templates};

use super::{Capabilities, HelmError, Rendering, Upgrade};
use crate::Deadline;
use crate::api::Client;

#[derive(Clone, Copy)]
pub enum Against<'a> {
    Cluster(&'a Client, &'a History),
    /// There is no history when the snapshot has no release records; that counts as an upgrade.
    Snapshot(&'a Capabilities, Option<&'a History>),
}

#[derive(Debug, Clone)]
pub struct Examined {
    pub rendering: Rendering,
    pub rendered: Rendered,
    /// The chart's `crds/`.
    pub crds: String,
}

/// From this many objects, the dry run of an upgrade takes seconds longer than `helm template` does.
const LARGE: usize = 300;

impl Upgrade {
    /// Only a real upgrade knows the values that it reuses.
    fn is_large(&self, against: Against<'_>) -> bool {
        let Against::Cluster(_, history) = against else { return false };
        !self.flags.values.reuses()
            && history.base().is_some_and(|base| base.manifest.matches("\n---").count() >= LARGE)
    }

    pub fn examine(&self, against: Against<'_>, deadline: &Deadline) -> Result<Examined, HelmError> {
        let early = self.is_large(against).then(|| self.files(deadline));
        let is_same_by_template = early
            .as_ref()
            .and_then(Option::as_ref)
            .is_some_and(|files| !Templates::read(files, &self.flags.values.given()).uses_revision);
        let render = || match against {
            Against::Cluster(client, history) => self.render_live(client, history, is_same_by_template, deadline),
            Against::Snapshot(capabilities, history) => self.render_offline(capabilities, history, deadline),
        };
        let (rendering, files) = std::thread::scope(|scope| {
            let files = scope.spawn(|| early.unwrap_or_else(|| self.files(deadline)));
            (render(), files.join().ok().flatten())
        });
        let (mut rendering, finished) = (rendering?, jiff::Timestamp::now());
        self.rewind();
        let mut given = self.flags.values.given();
        given.push(rendering.record.values.clone());
        let templates = files.as_ref().map_or_else(Templates::unknown, |files| Templates::read(files, &given));
        rendering.note_blind_spots(&templates);
        match &files {
            _ if !rendering.is_by_template => {}
            Some(files) => {
                given.extend(self.flags.values.set_files());
                rendering.large_record = LargeRecord::of_parts(files, &given, &rendering.record);
            }
            None => rendering.skips("whether helm can store the release", "the chart's files could not be read"),
        }

        let has_crds = files.is_none_or(|files| files.iter().any(ChartFile::is_crd));
        let crds = match (has_crds && !self.flags.skip_crds).then(|| self.crds_against(against, &rendering, deadline)) {
            Some(Err(HelmError::Failed(_))) if !rendering.is_install => {
                rendering
                    .skips("whether the cluster's CRDs are those of the chart's crds/", "helm does not print them");
                String::new()
            }
            crds => crds.transpose()?.unwrap_or_default(),
        };

        if templates.uses_clock {
            // Most print the time in whole seconds.
            let passed = Duration::try_from(jiff::Timestamp::now().duration_since(finished)).unwrap_or_default();
            deadline.sleep(Duration::from_secs(1).saturating_sub(passed));
        }
        let again = (templates.uses_chance || templates.uses_clock).then(render).transpose()?;
        let again = again.map(|again| again.record.manifest);
        let rendered = Rendered { templates, again, is_blind: rendering.blind_because.is_some() };
        Ok(Examined { rendering, rendered, crds })
    }

    fn crds_against(
        &self,
        against: Against<'_>,
        rendering: &Rendering,
        deadline: &Deadline,
    ) -> Result<String, HelmError> {
        let (capabilities, history) = match against {
            Against::Cluster(client, history) => (&Capabilities::of_cluster(client)?, Some(history)),
            Against::Snapshot(capabilities, history) => (capabilities, history),
        };
        self.with_reused_values(history.and_then(History::base))?.crds(capabilities, &rendering.record, deadline)
    }
}

impl Rendering {
    /// Only those that this chart has.
    fn note_blind_spots(&mut self, templates: &Templates) {
        if let Some(reason) = self.blind_because.filter(|_| templates.uses_lookup()) {
            self.skips(
                "lookup in templates",
                &format!("{reason}; the fields that it may fill are taken to stay as they are"),
            );
        }
        if self.is_by_template && !self.is_install && templates.uses_revision {
            self.skips("templates that use .Release.Revision", "rendered with `helm template`, where it is always 1");
        }
    }
}
