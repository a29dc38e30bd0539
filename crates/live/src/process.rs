//! Child processes that cannot outlive their deadline, or plimsoll.
//!
//! Each child runs in a process group led by a guard: a shell that reads a pipe from plimsoll and kills the group when
//! the pipe closes. That covers SIGKILL and grandchildren, on Linux and macOS alike, which a parent-death signal does not.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::Deadline;

/// Each line that the guard reads replaces its timer.
const GUARD: &str = r#"trap '' HUP INT TERM
while read -r seconds; do
  [ -n "$timer" ] && kill -s KILL "$timer"
  (sleep "$seconds" && kill -s KILL 0) &
  timer=$!
done
kill -s KILL 0"#;
const GRACE: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(5);

#[derive(Debug, thiserror::Error)]
pub enum ProcessError {
    #[error("cannot run {program}: {cause}")]
    Start { program: String, cause: io::Error },
    #[error("{program} did not finish in time and was stopped")]
    TimedOut { program: String },
}

#[derive(Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// Runs a program to its end, with `input` on its standard input. An exit code other than 0 is not an error here.
pub fn run(command: &mut Command, input: &[u8], deadline: &Deadline) -> Result<Output, ProcessError> {
    Child::spawn(command, input)?.finish_by(deadline)
}

/// Like [`run`], for a program that may ask the user something. Only the foreground process group may read the
/// terminal, so it stays in ours, where Ctrl-C reaches it.
pub fn run_on_terminal(command: &mut Command, deadline: &Deadline) -> Result<Output, ProcessError> {
    Child::start(command.stdin(Stdio::inherit()).stderr(Stdio::inherit()), None)?.finish_by(deadline)
}

/// A running program. Dropping it kills its whole process group.
#[derive(Debug)]
pub struct Child {
    program: String,
    process: std::process::Child,
    guard: Option<std::process::Child>,
    stdout: Receiver<Vec<u8>>,
    stderr: Receiver<Vec<u8>>,
}

impl Child {
    pub fn spawn(command: &mut Command, input: &[u8]) -> Result<Self, ProcessError> {
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", GUARD]).env_clear().env("PATH", "/usr/bin:/bin").process_group(0);
        let guard = guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let guard = guard.map_err(|cause| ProcessError::Start { program: "/bin/sh".to_owned(), cause })?;
        command.process_group(Pid::from_child(&guard).as_raw_pid()).stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut child = Self::start(command, Some(guard))?;
        if let Some(mut stdin) = child.process.stdin.take() {
            let input = input.to_vec();
            std::thread::spawn(move || stdin.write_all(&input));
        }
        Ok(child)
    }

    fn start(command: &mut Command, guard: Option<std::process::Child>) -> Result<Self, ProcessError> {
        let program = command.get_program().to_string_lossy().into_owned();
        match command.stdout(Stdio::piped()).spawn() {
            Ok(mut process) => {
                let (stdout, stderr) = (drain(process.stdout.take()), drain(process.stderr.take()));
                Ok(Self { program, process, guard, stdout, stderr })
            }
            Err(cause) => {
                // Waiting closes the guard's pipe, which ends it.
                guard.map(|mut guard| guard.wait());
                Err(ProcessError::Start { program, cause })
            }
        }
    }

    /// Has the guard kill the group after `duration`, even if plimsoll is frozen by then. A later call replaces this one.
    pub fn kill_after(&mut self, duration: Duration) {
        if let Some(pipe) = self.guard.as_mut().and_then(|guard| guard.stdin.as_mut()) {
            let _ = pipe.write_all(format!("{:.1}\n", duration.as_secs_f64()).as_bytes());
        }
    }

    /// Waits for the program to exit, and returns whether it has.
    pub fn wait(&mut self, deadline: &Deadline) -> bool {
        while matches!(self.process.try_wait(), Ok(None)) {
            if !deadline.sleep(POLL) {
                return false;
            }
        }
        true
    }

    /// Sends SIGTERM to the group if the program still runs, and SIGKILL to whatever is left after `grace`.
    pub fn stop(mut self, grace: Duration) -> Output {
        if matches!(self.process.try_wait(), Ok(None)) {
            self.signal(Signal::TERM);
            self.wait(&Deadline::after(grace));
        }
        let status = self.kill();
        let stderr = String::from_utf8_lossy(&gather(&self.stderr)).into_owned();
        Output { status, stdout: gather(&self.stdout), stderr }
    }

    fn finish_by(mut self, deadline: &Deadline) -> Result<Output, ProcessError> {
        let (finished, program) = (self.wait(deadline), self.program.clone());
        let output = self.stop(GRACE);
        if finished { Ok(output) } else { Err(ProcessError::TimedOut { program }) }
    }

    /// The guard is not reaped before the last signal, so the group's id cannot have been reused.
    fn signal(&self, signal: Signal) {
        if let Some(guard) = &self.guard {
            let _ = kill_process_group(Pid::from_child(guard), signal);
        }
    }

    fn kill(&mut self) -> ExitStatus {
        self.signal(Signal::KILL);
        self.guard.take().map(|mut guard| guard.wait());
        let _ = self.process.kill();
        self.process.wait().unwrap_or_else(|_| std::os::unix::process::ExitStatusExt::from_raw(Signal::KILL.as_raw()))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    if let Some(mut pipe) = pipe {
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
    }
    receiver
}

/// A daemon that left the group may hold the pipe open for ever, so the wait for its end is bounded.
fn gather(chunks: &Receiver<Vec<u8>>) -> Vec<u8> {
    let deadline = Deadline::after(Duration::from_secs(2));
    let next = || chunks.recv_timeout(deadline.left()).ok().filter(|_| !deadline.has_passed());
    std::iter::from_fn(next).collect::<Vec<_>>().concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]);
        command
    }

    fn patient() -> Deadline {
        Deadline::after(Duration::from_secs(60))
    }

    #[test]
    fn passes_large_input_and_output() {
        let input = vec![b'x'; 1 << 20];
        let output = run(&mut shell("cat; echo oops >&2; exit 3"), &input, &patient()).unwrap();
        assert_eq!((output.status.code(), output.stdout, output.stderr.as_str()), (Some(3), input, "oops\n"));
    }

    #[test]
    fn kills_a_program_that_ignores_sigterm() {
        let ended = run(&mut shell("trap '' TERM; sleep 600"), b"", &Deadline::after(Duration::from_millis(200)));
        assert!(matches!(ended, Err(ProcessError::TimedOut { .. })));
    }

    #[test]
    fn the_guard_kills_the_group_when_our_end_of_its_pipe_closes() {
        let mut child = Child::spawn(&mut shell("sleep 600 & wait"), b"").unwrap();
        child.guard.as_mut().unwrap().stdin.take();
        assert!(child.wait(&patient()));
        // The pipe ends only when the grandchild is gone too.
        assert_eq!(child.stdout.recv_timeout(patient().left()), Err(mpsc::RecvTimeoutError::Disconnected));
    }

    #[test]
    fn the_guard_keeps_the_latest_timer() {
        let mut child = Child::spawn(&mut shell("sleep 600"), b"").unwrap();
        child.kill_after(Duration::from_secs(600));
        child.kill_after(Duration::from_millis(100));
        assert!(child.wait(&patient()));
    }

    #[test]
    fn names_a_missing_program() {
        let error = run(&mut Command::new("/no/such/helm"), b"", &patient()).unwrap_err();
        assert!(error.to_string().starts_with("cannot run /no/such/helm: "));
    }
}
