//! The SQL shell.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use propnet_sql::Script;
use rustyline::DefaultEditor;
use rustyline::config::{Behavior, Config};
use rustyline::error::ReadlineError;

use crate::failure::Failure;
use crate::sql::{located, run_all};
use crate::workbench::Workbench;

const HISTORY_ENTRIES: usize = 1000;
const HELP: &str = "End each statement with `;`. SHOW TABLES lists the tables, and DESCRIBE gives the columns of one, or of a 'file'.
Ctrl-C cancels a statement, Ctrl-R searches earlier ones, and Ctrl-D or `exit` leaves.";

pub async fn run(bench: &Workbench) -> Result<(), Failure> {
    let mut editor = editor(&bench.history).map_err(unreadable)?;
    eprintln!("propnet {}. Type `help` for help.", env!("CARGO_PKG_VERSION"));
    while let Some(script) = read_script(&mut editor).map_err(unreadable)? {
        editor.add_history_entry(&script).map_err(unreadable)?;
        let statements = located(&script, None);
        tokio::select! {
            outcome = run_all(bench, &statements) => match outcome {
                // One that was refused may have a secret in it, and so is not kept on disk.
                Err(failure) => _ = failure.report(),
                Ok(()) => remember(&bench.history, &script).unwrap_or_else(|error| eprintln!("warning: cannot keep the history: {error}")),
            },
            _ = tokio::signal::ctrl_c() => eprintln!("cancelled"),
        }
    }
    Ok(())
}

/// Removes the history, whose statements may have any value in them.
pub fn forget(history: &Path) -> Result<(), Failure> {
    match fs::remove_file(history) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(Failure::History { path: history.to_owned(), error })
        }
        _ => Ok(()),
    }
}

fn editor(history: &Path) -> rustyline::Result<DefaultEditor> {
    let config =
        Config::builder().max_history_size(HISTORY_ENTRIES)?.behavior(Behavior::PreferTerm);
    let mut editor = DefaultEditor::with_config(config.build())?;
    for line in fs::read_to_string(history).unwrap_or_default().lines() {
        editor.add_history_entry(serde_json::from_str::<String>(line).unwrap_or_default())?;
    }
    Ok(editor)
}

/// An entry is a line with a JSON string, so that shells can append to one file at once.
fn remember(history: &Path, script: &str) -> io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let line = format!("{}\n", serde_json::Value::from(script));
    options.create(true).append(true).open(history)?.write_all(line.as_bytes())
}

/// Reads lines until they end a statement. There is none once the user leaves.
fn read_script(editor: &mut DefaultEditor) -> rustyline::Result<Option<String>> {
    let mut script = String::new();
    loop {
        let line = match editor.readline(if script.is_empty() { "sql> " } else { "...> " }) {
            Err(ReadlineError::Eof) => return Ok(None),
            Err(ReadlineError::Interrupted) => {
                script.clear();
                continue;
            }
            line => line?,
        };
        match (script.is_empty(), &*line.trim().trim_matches([';', '.', '\\']).to_lowercase()) {
            (true, "") => {}
            (true, "exit" | "quit" | "q") => return Ok(None),
            (true, "help" | "?") => eprintln!("{HELP}"),
            _ => script.extend([&line, "\n"]),
        }
        if !script.is_empty() && Script::split(&script).is_complete {
            return Ok(Some(script.trim_end().to_owned()));
        }
    }
}

fn unreadable(error: ReadlineError) -> Failure {
    Failure::Input(io::Error::other(error))
}
