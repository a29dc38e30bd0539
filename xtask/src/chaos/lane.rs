//! One release, deployed and interrupted over and over.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use testbed::json::{is_terminating, name, uid};
use testbed::shop::{Finished, Running, Shop};

const FLAGS: &str = "-f values.json --deadline 4m --lease-duration 10s --give-up-after 1s";
const SIGNALS: [(Signal, &str); 4] =
    [(Signal::KILL, "SIGKILL"), (Signal::KILL, "SIGKILL"), (Signal::TERM, "SIGTERM"), (Signal::INT, "SIGINT")];
/// Where the wait for the moment starts. Most of a run is reading, and a kill there shows the least.
const CUES: [&str; 4] = ["Took the lock", "Deploying revision", "\n  Job/migrate:", "\n  Deployment/api:"];
const FAILURE_CUES: [&str; 4] = ["\n  Deployment/api:", "failed:", "Rolling back", "Rolling back"];

struct Round {
    version: String,
    /// Its api cannot be pulled, so it must fail and roll back.
    is_broken: bool,
}

pub fn run(shop: &Shop<'_>, kills: usize, mut random: Rng, note: &(impl Fn(String) + Sync)) -> Result<()> {
    let volume = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    let values = json!({
        "workloads": {"db": {"kind": "StatefulSet", "tag": "v1", "pod": volume}, "agent": {"kind": "DaemonSet", "tag": "v1"}},
        "claims": {"data": true},
        "hook": {"events": "pre-upgrade,post-rollback", "image": "example.com/migrate:v1"},
    });
    std::fs::write(shop.folder.join("values.json"), values.to_string())?;
    let (mut landed, mut known, mut pace) = (0, BTreeMap::new(), Duration::from_secs(2));
    for number in 1.. {
        let is_last = landed == kills;
        let round = Round { version: format!("v{number}"), is_broken: !is_last && number > 2 && random.u8(..4) == 0 };
        let wait = random.choice(["", "--wait", "--atomic"]).unwrap_or_default();
        let mut deploy = shop.start_deploy(&format!("{FLAGS} {wait} {}", round.tags()))?;
        let kill = if is_last { None } else { interrupt(shop, &mut deploy, &round, pace, &mut random)? };
        let ended = deploy.finish()?;
        let left = shop.statuses()?.pop().unwrap_or_else(|| "absent".to_owned());
        let code = ended.code.map_or("no exit code".to_owned(), |code| format!("exit {code}"));
        let story = format!("{}: {code}, release {left}", kill.as_deref().unwrap_or("no kill"));
        eprintln!("{} run {number}: {story}", shop.namespace);
        check(shop, &round, &ended, kill.is_some(), &mut known)
            .with_context(|| format!("{}, {story}: {ended}", shop.namespace))?;
        note(story);
        if is_last {
            break;
        }
        // Keeps the moments within a run, however fast the machine is.
        pace = if kill.is_some() { pace.mul_f64(1.15) } else { pace.mul_f64(0.5) };
        landed += usize::from(kill.is_some());
    }
    Ok(())
}

impl Round {
    fn tags(&self) -> String {
        let (version, api) = (&self.version, if self.is_broken { "-broken" } else { "" });
        format!("--set workloads.api.tag={version}{api},workloads.db.tag={version},workloads.agent.tag={version}")
    }
}

/// Says whom it hit with what, unless the run or its helm had ended by then.
fn interrupt(
    shop: &Shop<'_>,
    deploy: &mut Running,
    round: &Round,
    pace: Duration,
    random: &mut Rng,
) -> Result<Option<String>> {
    let cue = if round.is_broken { FAILURE_CUES } else { CUES }[random.usize(..4)];
    // An install has no hook.
    let is_due = |said: String| said.contains(cue) || cue.contains("Job") && said.contains("\n  Deployment/api:");
    let ((signal, signal_name), at_helm, delay) =
        (SIGNALS[random.usize(..4)], random.bool(), pace.mul_f64(random.f64()));
    while deploy.is_running() && !is_due(deploy.stderr()) {
        std::thread::sleep(Duration::from_millis(10));
    }
    let moment = Instant::now() + delay;
    while deploy.is_running() && Instant::now() < moment {
        std::thread::sleep(Duration::from_millis(2));
    }
    if !deploy.is_running() {
        return Ok(None);
    }
    let helm = shop.live_helms()?.pop().filter(|_| at_helm).and_then(|(pid, _)| Pid::from_raw(pid.try_into().ok()?));
    let victim = match helm {
        Some(helm) if kill_process(helm, signal).is_ok() => "helm",
        _ if deploy.is_running() => deploy.signal(signal).map(|()| "plimsoll")?,
        _ => return Ok(None),
    };
    Ok(Some(format!("{signal_name} to {victim}")))
}

fn check(
    shop: &Shop<'_>,
    round: &Round,
    ended: &Finished,
    was_hit: bool,
    known: &mut BTreeMap<String, String>,
) -> Result<()> {
    if ended.code == Some(0) {
        let version = round.version.as_str();
        let serving = [shop.serving("api")?, shop.serving("db")?, shop.serving("agent")?].concat();
        ensure!(!round.is_broken && serving == [version; 4], "it exited 0 with {serving:?} serving");
    }
    shop.cluster.wait("its helm to be gone", || Ok(shop.live_helms()?.is_empty()))?;
    shop.helm_writes()?;
    ensure!(ended.code != Some(1) || was_hit && ended.stdout.contains("helm failed"), "it was turned away");
    // Only a run that died cannot tidy up. The next one then has to.
    let inherited = ended.code == Some(2) && was_hit;
    ensure!(ended.code.is_none() || inherited || !shop.is_locked()?, "it left the release locked");
    let expected: &[i32] = if round.is_broken { &[3, 4] } else { &[0] };
    ensure!(
        was_hit || ended.code.is_some_and(|code| expected.contains(&code)),
        "undisturbed, it should have exited {expected:?}"
    );

    let mut present = BTreeMap::new();
    let kinds = ["deployments", "statefulsets", "daemonsets"].map(|kind| ("apis/apps/v1", kind));
    for (root, kind) in kinds.into_iter().chain([("api/v1", "persistentvolumeclaims")]) {
        let objects = shop.list(root, kind)?;
        let kept = objects.iter().filter(|object| !is_terminating(object));
        present.extend(kept.map(|object| (format!("{kind}/{}", name(object)), uid(object).to_owned())));
    }
    let lost: Vec<_> =
        known.iter().filter(|(object, uid)| present.get(*object) != Some(uid)).map(|(object, _)| object).collect();
    ensure!(lost.is_empty(), "{lost:?} went or were made anew");
    *known = present;
    Ok(())
}
