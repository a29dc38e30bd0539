//! `plimsoll snapshot`.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use flate2::write::GzEncoder;
use live::api::Client;
use live::collect::{self, Contents, SaveError};
use live::helm::Driver;
use objects::snapshot::Header;
use outcomes::Saved;

use crate::cluster::{self, ConnectionArgs};
use crate::exit::Exit;
use crate::output::{self, Format};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where to save it, gzipped if the name ends in .gz [default: standard output]
    file: Option<PathBuf>,
    /// Also keep Secrets' names and key names, so that references to them can be checked
    #[arg(long)]
    secrets: bool,
    /// Also keep Helm's release records, redacted and without values, for `plan RELEASE CHART --snapshot`
    #[arg(long)]
    releases: bool,
    /// The format of the summary that follows a saved file
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// The settings file, whose declared kinds are kept too [default: ./plimsoll.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    connection: ConnectionArgs,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let config = cluster::config(args.config.as_deref())?;
    let kinds: Vec<_> = config.kinds.iter().filter(|kind| kind.has_pods).map(|kind| kind.name.as_str()).collect();
    let contents = Contents {
        kinds: &kinds,
        secrets: args.secrets,
        releases: args.releases.then(Driver::from_environment).transpose()?,
    };
    let client = args.connection.connect()?;
    let Some(path) = args.file.filter(|path| path != Path::new("-")) else {
        write(&client, contents, std::io::stdout().lock(), false)?;
        return Ok(Exit::Fine);
    };
    let saved = save(&client, contents, &path).map_err(|error| match error {
        SaveError::Api(error) => error.into(),
        SaveError::Write(error) => anyhow::Error::from(error).context(format!("cannot write {}", path.display())),
    })?;
    let summary = report::deploy::snapshot::Summary::new(&path.display().to_string(), &saved);
    output::print(&match args.output {
        Format::Text => summary.text(),
        Format::Json => report::json::render(&summary),
        Format::Markdown => summary.markdown(),
    })
    .context("the snapshot was saved")?;
    Ok(Exit::Fine)
}

/// A read that fails half way leaves an earlier file as it was. A pipe or a device is written in place.
fn save(client: &Client, contents: Contents<'_>, path: &Path) -> Result<Saved, SaveError> {
    let gzip = path.extension().is_some_and(|extension| extension == "gz");
    if path.metadata().is_ok_and(|about| !about.is_file()) {
        return write(client, contents, std::fs::File::create(path)?, gzip);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut draft = tempfile::Builder::new().prefix(".plimsoll-").tempfile_in(path.parent().unwrap_or(&path))?;
    let saved = write(client, contents, &mut draft, gzip)?;
    draft.as_file().sync_all()?;
    draft.persist(&path).map_err(|failure| failure.error)?;
    Ok(saved)
}

fn write(client: &Client, contents: Contents<'_>, destination: impl Write, gzip: bool) -> Result<Saved, SaveError> {
    let into = |output: &mut dyn Write| {
        let mut output = BufWriter::with_capacity(1 << 18, output);
        let saved = cluster::with_progress(|progress| collect::save(client, contents, &mut output, progress))?;
        output.flush().map(|()| saved).map_err(SaveError::from)
    };
    let saved = if gzip {
        let mut packer = GzEncoder::new(destination, flate2::Compression::new(3));
        let saved = into(&mut packer)?;
        packer.finish()?;
        saved
    } else {
        into(&mut { destination })?
    };
    cluster::warn_of_forbidden(&saved.header, &Header::default());
    for why in saved.skipped.iter() {
        output::warn(&format!("left out the release record {why}"));
    }
    Ok(saved)
}
