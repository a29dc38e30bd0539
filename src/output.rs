//! Results go to stdout and everything else to stderr.

use std::io::{BufWriter, ErrorKind, IsTerminal, StdoutLock, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Context;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use objects::credentials::hide_in_text;
use report::text;
use signal_hook::consts::SIGINT;
use twin::Progress;

/// Prints a result, dropping its colours unless stdout is a terminal. A closed pipe must not change the exit code.
pub fn print(result: &str) -> anyhow::Result<()> {
    let mut stdout = anstream::stdout().lock();
    delivered(stdout.write_all(result.as_bytes()).and_then(|()| stdout.flush()))
}

/// [`print`] for a result that has no colours and may be too large to hold.
pub fn stream(write: impl FnOnce(&mut BufWriter<StdoutLock<'static>>) -> std::io::Result<()>) -> anyhow::Result<()> {
    let mut stdout = BufWriter::with_capacity(1 << 18, std::io::stdout().lock());
    delivered(write(&mut stdout).and_then(|()| stdout.flush()))
}

fn delivered(written: std::io::Result<()>) -> anyhow::Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Has text keep to `COLUMNS`, or else to the terminal.
pub fn find_width() {
    let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    if let Some(width) = stated.or_else(|| Some(terminal_size::terminal_size_of(std::io::stdout())?.0.0.into())) {
        text::keep_within(width);
    }
}

/// Prints a line of progress, a warning or an error.
pub fn say(line: &str) {
    // With stderr gone there is nowhere left to complain.
    let _ = writeln!(anstream::stderr(), "{line}");
}

pub fn warn(message: &str) {
    say(&format!("{} {}", text::styled(text::WARN, "warning:"), text::inert(&hide_in_text(message))));
}

/// The `-o` of every command.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

/// Shows that work is going on, once it has taken a second, until dropped. On a terminal it is a bar or a spinner; in
/// a log, a line every 15 seconds.
pub struct Activity {
    bar: ProgressBar,
    stop: Option<mpsc::Sender<()>>,
    painter: Option<JoinHandle<()>>,
}

impl Activity {
    pub fn start(message: &str) -> Self {
        let bar = ProgressBar::hidden().with_message(message.to_owned()).with_style(style("{spinner} {msg} {elapsed}"));
        let (stop, stopped) = mpsc::channel();
        let shown = bar.clone();
        let painter = std::thread::spawn(move || {
            let runs_for =
                |millis| stopped.recv_timeout(Duration::from_millis(millis)) == Err(RecvTimeoutError::Timeout);
            if !std::io::stderr().is_terminal() {
                while runs_for(15_000) {
                    say(&format!("{} ({} s)", shown.message(), shown.elapsed().as_secs()));
                }
            } else if runs_for(1000) {
                shown.set_draw_target(ProgressDrawTarget::stderr());
                while runs_for(100) {
                    shown.tick();
                }
            }
        });
        Self { bar, stop: Some(stop), painter: Some(painter) }
    }

    /// Turns the spinner into a bar.
    pub fn advance(&self, message: &str, done: u64, total: u64) {
        if self.bar.length().is_none() {
            self.bar.set_style(style("{spinner} [{bar:24}] {wide_msg} {elapsed}").progress_chars("=> "));
        }
        self.bar.set_length(total);
        self.bar.set_position(done);
        self.bar.set_message(text::inert(message));
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.stop.take();
        self.painter.take().map(JoinHandle::join);
        self.bar.finish_and_clear();
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner())
}

/// Runs a long computation under a spinner.
pub fn spin<T>(message: &str, work: impl FnOnce() -> T) -> T {
    let _activity = Activity::start(message);
    work()
}

/// Runs a question to the twin under a bar that shows how far it has got.
pub fn follow<T>(ask: impl FnOnce(&Progress) -> T) -> T {
    let activity = Activity::start("Simulating");
    let progress = Progress::default();
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let (activity, progress) = (&activity, &progress);
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                let (task, done, total) = progress.read();
                activity.advance(&format!("{task}: {}%", done * 100 / total.max(1)), done, total);
            }
        });
        let _running = running;
        ask(progress)
    })
}

/// The first Ctrl-C ends the question with what it knows, and a second ends the program.
pub fn cancel_on_interrupt(progress: &Progress) -> std::io::Result<()> {
    signal_hook::flag::register_conditional_default(SIGINT, progress.cancellation())?;
    signal_hook::flag::register(SIGINT, progress.cancellation()).map(drop)
}

/// A second copy of the result, for a CI job's page.
#[derive(Debug, clap::Args)]
pub struct SummaryArgs {
    /// Also add the result to this file as Markdown, whatever -o says
    #[arg(long, value_name = "FILE")]
    summary: Option<std::path::PathBuf>,
}

pub struct Summary(Option<std::fs::File>);

impl SummaryArgs {
    /// Comes before the work, so that a bad path costs nothing.
    pub fn open(&self) -> anyhow::Result<Summary> {
        let open = |path: &std::path::PathBuf| {
            let file = std::fs::File::options().create(true).append(true).open(path);
            file.with_context(|| format!("cannot write {}", path.display()))
        };
        self.summary.as_ref().map(open).transpose().map(Summary)
    }
}

impl Summary {
    pub fn write(&mut self, markdown: impl FnOnce() -> String) -> anyhow::Result<()> {
        self.0.as_mut().map_or(Ok(()), |file| file.write_all(markdown().as_bytes())).context("cannot write the summary")
    }
}
