//! Pods that meet the restricted level but for a few random settings.

use fastrand::Rng;
use serde_json::{Value, json};

pub fn generate(rng: &mut Rng) -> Value {
    let windows = rng.u32(..8) == 0;
    let container = |name: &str| {
        let hardened = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
        json!({"name": name, "image": "app", "securityContext": (!windows).then_some(&hardened)})
    };
    let mut pod = json!({
        "metadata": {"name": "probe"},
        "spec": {
            "os": windows.then(|| json!({"name": "windows"})),
            "securityContext": {"runAsNonRoot": true, "seccompProfile": (!windows).then(|| json!({"type": "RuntimeDefault"}))},
            "initContainers": [container("setup")],
            "containers": [container("web"), container("agent")],
        },
    });
    for _ in 0..rng.u32(..8) {
        match rng.u32(..10) {
            0..3 => alter_context(rng, &mut pod["spec"], windows),
            3..7 if !windows => alter_container(rng, &mut pod["spec"]),
            7 if !windows => annotate(rng, &mut pod["metadata"]["annotations"]),
            _ => alter_spec(rng, &mut pod["spec"]),
        }
    }
    pod
}

fn pick(rng: &mut Rng, options: Value) -> Value {
    options[rng.usize(..options.as_array().map_or(0, Vec::len))].clone()
}

fn some_of(rng: &mut Rng, options: Value) -> Vec<Value> {
    let mut options = options.as_array().cloned().unwrap_or_default();
    rng.shuffle(&mut options);
    options.truncate(rng.usize(1..=3));
    options
}

fn any_container<'a>(rng: &mut Rng, spec: &'a mut Value) -> &'a mut Value {
    let (list, at) = [("initContainers", 0), ("containers", 0), ("containers", 1)][rng.usize(..3)];
    &mut spec[list][at]
}

/// A setting that both the pod and its containers have.
fn alter_context(rng: &mut Rng, spec: &mut Value, windows: bool) {
    let owner = if rng.bool() { spec } else { any_container(rng, spec) };
    let profiles = json!([null, {"type": "Unconfined"}, {"type": "RuntimeDefault"}, {"type": "Localhost", "localhostProfile": "own"}]);
    let (field, options) = match rng.u32(..5) {
        _ if windows => ("runAsNonRoot", json!([null, false, true])),
        0 => ("runAsNonRoot", json!([null, null, false, true])),
        1 => ("runAsUser", json!([0, 0, 1000])),
        2 => ("seccompProfile", profiles),
        3 => ("appArmorProfile", profiles),
        _ => {
            let kind =
                pick(rng, json!([null, "container_t", "container_kvm_t", "container_engine_t", "spc_t", "other_t"]));
            let others = json!([null, null, null, "system"]);
            let (user, role) = (pick(rng, others.clone()), pick(rng, others));
            ("seLinuxOptions", json!([{"type": kind, "user": user, "role": role, "level": "s0"}]))
        }
    };
    owner["securityContext"][field] = pick(rng, options);
}

fn alter_container(rng: &mut Rng, spec: &mut Value) {
    let choice = rng.u32(..8);
    if choice == 0 {
        spec["hostUsers"] = false.into();
    }
    let container = any_container(rng, spec);
    let action = pick(rng, json!(["httpGet", "tcpSocket"]));
    let action =
        json!({action.as_str().unwrap_or_default(): {"port": 80, "host": pick(rng, json!(["", "db", "cache"]))}});
    match choice {
        0 => container["securityContext"]["procMount"] = pick(rng, json!(["Default", "Unmasked", "Unmasked"])),
        1 => container["securityContext"] = pick(rng, json!([null, {"privileged": true}, {"privileged": false}])),
        2 => container["securityContext"]["allowPrivilegeEscalation"] = pick(rng, json!([null, true])),
        3 | 4 => {
            let add = some_of(rng, json!(["NET_BIND_SERVICE", "CHOWN", "SYS_CHROOT", "NET_ADMIN", "NET_RAW", "chown"]));
            let drop = pick(rng, json!([["ALL"], ["ALL"], ["all"], ["KILL", "ALL"], null]));
            container["securityContext"]["capabilities"] = json!({"add": add, "drop": drop});
        }
        5 => {
            let ports = some_of(rng, json!([80, 443, 8080, 9000, 10250]));
            let port = |number| json!({"containerPort": number, "hostPort": rng.bool().then_some(number)});
            container["ports"] = ports.iter().map(port).collect();
        }
        _ if container["name"] == "setup" => {}
        6 => container[["livenessProbe", "readinessProbe", "startupProbe"][rng.usize(..3)]] = action,
        _ => container["lifecycle"][["postStart", "preStop"][rng.usize(..2)]] = action,
    }
}

fn annotate(rng: &mut Rng, annotations: &mut Value) {
    for container in ["setup", "web", "pod"] {
        let key = match (container, rng.u32(..4)) {
            ("pod", 0) => "seccomp.security.alpha.kubernetes.io/pod".to_owned(),
            ("pod", _) | (_, 0) => continue,
            (_, 1) => format!("container.seccomp.security.alpha.kubernetes.io/{container}"),
            _ => format!("container.apparmor.security.beta.kubernetes.io/{container}"),
        };
        annotations[key] = pick(rng, json!(["unconfined", "unconfined", "runtime/default", "localhost/own"]));
    }
}

fn alter_spec(rng: &mut Rng, spec: &mut Value) {
    match rng.u32(..8) {
        0 | 1 => spec[["hostNetwork", "hostPID", "hostIPC"][rng.usize(..3)]] = true.into(),
        2 => {
            spec["hostNetwork"] = true.into();
            spec["securityContext"]["windowsOptions"] = json!({"hostProcess": true});
            any_container(rng, spec)["securityContext"]["windowsOptions"] = json!({"hostProcess": true});
        }
        3..6 => {
            let volumes = json!([
                {"name": "logs", "hostPath": {"path": "/var/log"}},
                {"name": "devices", "hostPath": {"path": "/dev"}},
                {"name": "share", "nfs": {"server": "files", "path": "/"}},
                {"name": "disk", "gcePersistentDisk": {"pdName": "disk"}},
                {"name": "driver", "csi": {"driver": "example.com"}},
                {"name": "claim", "persistentVolumeClaim": {"claimName": "claim"}},
                {"name": "secret", "secret": {"secretName": "secret"}},
                {"name": "unnamed-source"},
            ]);
            spec["volumes"] = some_of(rng, volumes).into();
        }
        _ => {
            let names = json!([
                "kernel.shm_rmid_forced",
                "kernel.msgmax",
                "net.core.somaxconn",
                "net.ipv4.ip_local_reserved_ports",
                "net.ipv4.tcp_keepalive_time",
                "net.ipv4.tcp_rmem",
            ]);
            let sysctl = |name| json!({"name": name, "value": "1"});
            spec["securityContext"]["sysctls"] = some_of(rng, names).iter().map(sysctl).collect();
        }
    }
}
