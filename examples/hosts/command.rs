//! What the examples do alike as commands: input, output and exit status.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use propnet::files::{self, Csv, Field};
use serde::Serialize;

use super::{Program, Result, Run, child};

/// The first argument of a host's process. The second is its name.
pub(super) const AS_HOST: &str = "--as-host";

/// Runs this process as a host if it was started as one, and otherwise as the command.
pub fn main<P: Program>(command: impl FnOnce() -> Result<()>) -> ExitCode {
    let outcome = match &Vec::from_iter(std::env::args_os())[..] {
        [_, role, name] if role == AS_HOST => {
            child::serve::<P>().map_err(|error| format!("host {}: {error}", name.display()).into())
        }
        _ => command(),
    };
    outcome
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Reads the user's file, or else the example's sample.
pub fn read_csv<const N: usize>(
    file: Option<&Path>,
    sample: &str,
    columns: [&str; N],
) -> Result<Csv<N>> {
    let Some(file) = file else { return Ok(Csv::parse("sample.csv", sample.as_bytes(), columns)?) };
    let csv = Csv::read(file, columns)?;
    csv.warning().inspect(|warning| eprintln!("warning: {}: {warning}", file.display()));
    Ok(csv)
}

/// Warns of the first few names that look like misspellings of each other.
pub fn warn_of_lookalikes<'a>(names: impl IntoIterator<Item = Field<'a>>) {
    for [first, later] in files::lookalikes(names).into_iter().take(5) {
        let doubt = format!("is taken to differ from the like name on line {}", first.line());
        eprintln!("warning: {}", later.error(doubt));
    }
}

/// Checks a `--retract` argument.
pub fn source(argument: &str) -> Result<String, propnet::SourceError> {
    propnet::SourceError::check(argument).map(|()| argument.to_owned())
}

/// A name from a file, as one segment of a source.
pub fn segment(field: Field<'_>) -> Result<&str> {
    match field.text()? {
        name if name.contains(|character: char| character == '/' || character.is_control()) => {
            Err(field
                .error("has a `/` or a control character, which a source's name cannot")
                .into())
        }
        name => Ok(name),
    }
}

/// Prints a report, and fails if the hosts' copies differed. A closed pipe is no error.
pub fn print(report: &(impl Display + Serialize), run: &Run, json: bool) -> Result<()> {
    let text = if json { serde_json::to_string(report)? + "\n" } else { report.to_string() };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(format!("cannot print: {error}").into())
        }
        _ if !run.agree => Err("the hosts do not agree".into()),
        _ => Ok(()),
    }
}
