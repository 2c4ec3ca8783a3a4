//! What `--help` shows under each command, and the shells' completions.

use std::io::{self, Write};

use clap::{Command, CommandFactory, FromArgMatches};
use clap_complete::Shell;

use crate::arguments::Arguments;
use crate::failure::Failure;

/// By command: examples, and then what else there is to say.
const EXAMPLES: &[(&str, &[&str], &str)] = &[
    (
        "",
        &["demo", r#"sql "SELECT * FROM 'sales.csv'""#],
        "Exit status: 0 done, 1 failed, 2 wrong usage, 3 refused by a policy or for want of a grant.",
    ),
    (
        "sql",
        &[
            r#"sql "CREATE TABLE totals AS SELECT shop, sum(amount) AS total FROM 'sales.csv' GROUP BY shop""#,
            "--format csv sql -f report.sql",
        ],
        "",
    ),
    ("why", &[r#"why totals --where "total > 1000""#, "why low --key may-9 --connect oslo:4433 --identity certs/admin"], ""),
    ("impact", &[r#"impact sales.csv --where "amount = 9000""#], ""),
    ("retract", &[r#"retract sales.csv --where "amount = 9000" --reason "a typing error""#], ""),
    ("rulings", &["rulings"], ""),
    ("restore", &["restore 5f0c1d2e3a4b6978"], ""),
    ("purge", &["purge 5f0c1d2e3a4b6978"], ""),
    ("lineage", &["lineage totals"], ""),
    (
        "kv",
        &["kv put '/plant/pump(id=7)/state' running"],
        "A resource is /KEYSPACE/FAMILY(id=ROW)/COLUMN, or the start of that. Put it in quotes for the shell.",
    ),
    ("kv put", &["kv put '/plant/pump(id=7)/state' running --ttl 12h"], ""),
    ("kv get", &["kv get '/plant/pump(id=7)/state'", "kv get '/plant/pump(id=7)' --as-of 2026-01-31T12:00:00Z"], ""),
    ("kv delete", &["kv delete '/plant/pump(id=7)'"], ""),
    ("kv create", &["kv create /plant/pump"], ""),
    ("kv drop", &["kv drop /plant/pump"], ""),
    ("kv list", &["kv list /plant/pump --limit 20"], ""),
    (
        "kv policy",
        &["kv policy 'enable_dataprov_access /plant/pump'", "kv policy --list"],
        "Operators:
  enable_dataprov_access         every read and write of a family or a column
  enable_dataprov_write(MARKER)  every write of a column, with a marker or a $variable
  enable_schemaprov_modify       the families of a keyspace or the columns of a row, as they come and go",
    ),
    ("kv query", &["kv query 'ALL /plant/pump(id=7)/state'"], ""),
    ("kv log", &["kv log"], ""),
    ("kv head", &["kv head"], ""),
    ("kv verify", &["kv verify"], ""),
    ("kv retract", &[r#"kv retract /plant --accessor importer --reason "a bad import""#], ""),
    (
        "serve",
        &["serve", "serve --listen 0.0.0.0:8443 --tls-certificate certificate.pem --tls-key key.pem"],
        "It runs until SIGTERM or Ctrl-C.",
    ),
    ("demo", &["demo", "--home tour demo --listen 127.0.0.1:9000"], "It runs until SIGTERM or Ctrl-C."),
    ("token", &["token create auditor --rights provenance"], ""),
    ("token create", &["token create analyst --rights data,provenance --at europe --ttl 30d"], ""),
    ("token list", &["token list"], ""),
    ("token revoke", &["token revoke analyst"], ""),
    ("scheduler", &["scheduler"], ""),
    ("executor", &["executor --cluster http://127.0.0.1:50050"], ""),
    ("cache", &["cache --clear"], ""),
    ("cert", &["cert oslo bergen admin --dir certs"], ""),
    ("cells", &["cells --connect oslo:4433 --identity certs/admin"], ""),
    ("watch", &["watch low --connect oslo:4433 --identity certs/admin"], ""),
    ("hosts", &["hosts --connect oslo:4433 --identity certs/admin"], ""),
    ("shut-out", &["shut-out bergen --connect oslo:4433 --identity certs/admin"], ""),
    ("admit", &["admit bergen --connect oslo:4433 --identity certs/admin"], ""),
    ("completions", &["completions bash > ~/.local/share/bash-completion/completions/propnet"], ""),
];

/// It exits if the arguments are wrong, or ask for help.
pub fn parse() -> Arguments {
    let matches = with_examples(Arguments::command(), "").get_matches();
    Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

pub fn completions(shell: Shell) -> Result<(), Failure> {
    // The generator would panic at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "propnet", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

fn with_examples(mut command: Command, path: &str) -> Command {
    if let Some((_, lines, more)) = EXAMPLES.iter().find(|(own, ..)| *own == path) {
        let lines = String::from_iter(lines.iter().map(|line| format!("  propnet {line}\n")));
        command = command.after_help(format!("Examples:\n{lines}\n{more}").trim_end().to_owned());
    }
    command.mut_subcommands(|own| {
        let path = format!("{path} {}", own.get_name());
        with_examples(own, path.trim_start())
    })
}
