//! How long a pod takes to get ready and to stop, at the very least.

use objects::api::{KubeletContainer, KubeletSpec, Probe};

const USUAL_PERIOD: u32 = 10;
const USUAL_GRACE: u32 = 30;

/// From its binding. Sidecars start one after another, each once the last has passed its startup probe.
pub fn seconds_to_ready(spec: &KubeletSpec) -> u32 {
    let mut begins = 0u32;
    let mut ready = 0;
    for sidecar in spec.init_containers.iter().filter(|container| container.is_sidecar()) {
        ready = ready.max(begins.saturating_add(to_ready(sidecar)));
        begins = begins.saturating_add(to_started(sidecar));
    }
    spec.containers.iter().map(|container| begins.saturating_add(to_ready(container))).fold(ready, u32::max)
}

/// For how long its probes let it be unready with nothing wrong.
pub fn seconds_allowed(spec: &KubeletSpec) -> u32 {
    let tries = |probe: &Probe| {
        probe.failure_threshold.unwrap_or(3).saturating_mul(probe.period_seconds.unwrap_or(USUAL_PERIOD))
    };
    let slack = spec.all_containers().filter_map(|container| container.startup_probe.as_ref()).map(tries).max();
    seconds_to_ready(spec).saturating_add(slack.unwrap_or(0))
}

/// From its deletion.
pub fn seconds_to_stop(spec: &KubeletSpec) -> u32 {
    let longest =
        spec.all_containers().map(|container| sleep(container.lifecycle.pre_stop.as_ref())).max().unwrap_or(0);
    longest.min(spec.termination_grace_period_seconds.unwrap_or(USUAL_GRACE))
}

fn to_started(container: &KubeletContainer) -> u32 {
    let delay = container.startup_probe.as_ref().map_or(0, |probe| probe.initial_delay_seconds);
    delay.max(sleep(container.lifecycle.post_start.as_ref()))
}

/// Every probe's delay counts from the container's start.
fn to_ready(container: &KubeletContainer) -> u32 {
    let Some(probe) = &container.readiness_probe else { return to_started(container) };
    // The kubelet also probes out of turn, so one success more than the first may come at once.
    let periods = probe.success_threshold.unwrap_or(1).saturating_sub(2);
    let first = probe.initial_delay_seconds.max(to_started(container));
    first.saturating_add(periods.saturating_mul(probe.period_seconds.unwrap_or(USUAL_PERIOD)))
}

/// Of a hook that sleeps, or whose command begins by sleeping.
fn sleep(hook: Option<&Probe>) -> u32 {
    let of_command = |command: &[String]| {
        let mut words = command.iter().flat_map(|word| word.split([' ', ';'])).map(|word| word.rsplit('/').next());
        let program = words.find(|word| !matches!(word, Some("sh" | "bash" | "-c")))??;
        let seconds = words.next()??.trim_end_matches('s').parse().ok()?;
        (program == "sleep" && words.next() != Some(Some("&"))).then_some(seconds)
    };
    let seconds = hook.and_then(|hook| match (&hook.sleep, &hook.exec) {
        (Some(sleep), _) => Some(sleep.seconds),
        (_, exec) => of_command(&exec.as_ref()?.command),
    });
    seconds.unwrap_or(0)
}

#[test]
fn a_sleep_is_read_from_a_command() {
    let seconds = |command: &[&str]| {
        sleep(Some(&objects::api::view(&serde_json::json!({"exec": {"command": command}})).unwrap()))
    };
    assert_eq!([seconds(&["sleep", "5"]), seconds(&["/bin/sh", "-c", "sleep 7s; nginx -s quit"])], [5, 7]);
    assert_eq!([seconds(&["drain", "5"]), seconds(&["sh", "-c", "sleep 9 & exit"]), seconds(&["sleep"])], [0; 3]);
}
