//! `propnet sql`: statements from a file, the command line or standard input.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use propnet_sql::Script;

use crate::failure::Failure;
use crate::workbench::Workbench;
use crate::{shell, signal};

/// A statement, and where it is unless that is plain.
pub struct Located {
    text: String,
    place: Option<String>,
}

pub async fn run(
    open: impl AsyncFnOnce() -> Result<Workbench, Failure>,
    file: Option<PathBuf>,
    statements: Option<String>,
) -> Result<(), Failure> {
    let mut all = Vec::new();
    if let Some(file) = &file {
        all.extend(located(&propnet::files::read_text(file)?, Some(file)));
    }
    match (statements, file) {
        (Some(text), _) => all.extend(located(&text, None)),
        (None, Some(_)) => {}
        (None, None) if io::stdin().is_terminal() => return shell::run(&open().await?).await,
        (None, None) => {
            all.extend(located(&io::read_to_string(io::stdin()).map_err(Failure::Input)?, None));
        }
    }
    let bench = open().await?;
    // A stream query is meant to be ended so, and commits what it has read. A second signal does not wait for that.
    let ended = async {
        bench.streams.started().await;
        signal::to_end().await?;
        tokio::select! {
            () = bench.streams.finish() => Ok(()),
            again = signal::to_end() => again,
        }
    };
    tokio::select! {
        biased;
        signalled = ended => signalled.map_err(Failure::Start),
        outcome = run_all(&bench, &all) => outcome,
    }
}

pub fn located(script: &str, file: Option<&PathBuf>) -> Vec<Located> {
    let statements = Script::split(script).statements;
    let is_alone = statements.len() == 1;
    let each = statements.into_iter().enumerate().map(|(at, statement)| Located {
        place: match file {
            Some(file) => Some(format!("{}:{}", file.display(), statement.line)),
            None => (!is_alone).then(|| format!("statement {}", at + 1)),
        },
        text: statement.text,
    });
    each.collect()
}

/// Runs none if one is malformed, and stops at the first that fails.
pub async fn run_all(bench: &Workbench, statements: &[Located]) -> Result<(), Failure> {
    for statement in statements {
        bench.engine.check(&statement.text).map_err(|error| statement.failed(error.into()))?;
    }
    for statement in statements {
        match bench.statement(&statement.text).await {
            // That nobody reads its rows is no reason to leave out the writes that follow.
            Err(failure) if !failure.is_closed_pipe() => return Err(statement.failed(failure)),
            _ => {}
        }
    }
    Ok(())
}

impl Located {
    fn failed(&self, failure: Failure) -> Failure {
        match self.place.clone() {
            Some(place) => Failure::At { place, failure: failure.into() },
            None => failure,
        }
    }
}
