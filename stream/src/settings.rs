//! The options of streams and queries. A query has those of its stream, unless it gives its own.

use std::collections::BTreeMap;
use std::time::Duration;

use arrow::compute::kernels::cast_utils::string_to_timestamp_nanos;
use jiff::{Span, SpanRelativeTo};
use propnet_sql::Error;

use crate::Result;

pub(crate) type Options = BTreeMap<String, String>;

/// Those that say how a query runs.
pub(crate) const RUNNING: [&str; 10] = [
    "start",
    "on_loss",
    "incompatible",
    "new_columns",
    "commit_interval",
    "history",
    "webhook",
    "lateness",
    "idle_timeout",
    "max_ahead",
];
/// Those that a query does not take from its stream. The key of either is its own.
const OF_QUERIES: [&str; 2] = ["lineage", "key"];
/// Those that only a stream has.
const OF_STREAMS: [&str; 10] = [
    "format",
    "category",
    "key",
    "decimals",
    "time",
    "subject",
    "registry",
    "schema",
    "row_schema",
    "schema_ids",
];
/// Those that say how files of text are written, as for a table over them.
pub(crate) const OF_TEXT: [&str; 9] = [
    "delimiter",
    "quote",
    "header",
    "skip",
    "short_rows",
    "encoding",
    "decimal",
    "date_format",
    "null",
];

const COMMIT_INTERVAL: Duration = Duration::from_secs(1);
const HISTORY: Duration = Duration::from_secs(600);
const MAX_AHEAD: Duration = Duration::from_secs(3600);
/// What is done at an interval is done no more often than this.
const LEAST_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub format: Option<Format>,
    pub is_changelog: bool,
    /// For a change log: how its JSON has decimals, and whether its table gets the columns that are new.
    pub decimals: Option<Decimals>,
    pub adds_columns: bool,
    pub start: Start,
    /// Whether to go on past records that have been lost.
    pub skips_losses: bool,
    pub incompatible: Option<Incompatible>,
    pub commit_interval: Duration,
    pub history: Duration,
    /// How far a partition's watermark stays behind its latest record.
    pub lateness: Duration,
    pub idle_timeout: Option<Duration>,
    /// How far a record's time may be ahead of the clock.
    pub max_ahead: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Avro,
    Json,
    Csv,
    Parquet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decimals {
    Base64,
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    Earliest,
    Latest,
    /// In milliseconds since 1970.
    At(i64),
}

/// What becomes of a schema that a running query cannot read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Incompatible {
    /// The query stops at its first record.
    #[default]
    Stop,
    /// The registry refuses it.
    Refuse,
    /// Its records go to `system.rejects`.
    Reject,
}

impl Format {
    const ALL: [(&str, Self); 6] = [
        ("avro", Self::Avro),
        ("json", Self::Json),
        ("csv", Self::Csv),
        ("parquet", Self::Parquet),
        ("jsonl", Self::Json),
        ("ndjson", Self::Json),
    ];

    /// The format that a file is named as.
    pub fn of_file(name: &str) -> Option<Self> {
        let mut extensions = name.rsplit('.').take(name.matches('.').count().min(2));
        extensions.find_map(|extension| {
            Some(Self::ALL.iter().find(|own| own.0.eq_ignore_ascii_case(extension))?.1)
        })
    }

    pub fn name(self) -> &'static str {
        Self::ALL.iter().find(|own| own.1 == self).map_or("", |own| own.0)
    }
}

impl Settings {
    pub fn of_stream(options: &Options) -> Result<Self> {
        for (key, value) in options.iter().filter(|(key, _)| OF_TEXT.contains(&&***key)) {
            propnet_files::table::Options::default()
                .set(key, value)
                .map_err(|error| Error::Refused(error.to_string()))?;
        }
        Self::of(options, &[&OF_STREAMS[..], &OF_TEXT].concat())
    }

    /// Those of a query that has its `own` options.
    pub fn of_query(own: &Options, stream: &Options) -> Result<Self> {
        Self::of(own, &OF_QUERIES)?;
        Self::of(
            &stream.iter().chain(own).map(|(key, value)| (key.clone(), value.clone())).collect(),
            &[&OF_STREAMS[..], &OF_TEXT, &OF_QUERIES].concat(),
        )
    }

    fn of(options: &Options, more: &[&str]) -> Result<Self> {
        if let Some(key) =
            options.keys().find(|key| !RUNNING.contains(&&***key) && !more.contains(&&***key))
        {
            return Err(Error::Refused(format!(
                "there is no option {key:?} here; there are {}",
                [more, &RUNNING].concat().join(", ")
            )));
        }
        choice(options, "registry", &[("own", ())])?;
        let answers = [
            ("stop", Incompatible::Stop),
            ("refuse", Incompatible::Refuse),
            ("reject", Incompatible::Reject),
        ];
        Ok(Self {
            format: choice(options, "format", &Format::ALL)?,
            is_changelog: choice(
                options,
                "category",
                &[("timeseries", false), ("changelog", true)],
            )?
            .unwrap_or(false),
            decimals: choice(
                options,
                "decimals",
                &[("base64", Decimals::Base64), ("text", Decimals::Text)],
            )?,
            adds_columns: choice(options, "new_columns", &[("ignore", false), ("add", true)])?
                .unwrap_or(false),
            start: options.get("start").map_or(Ok(Start::Earliest), |text| start(text))?,
            skips_losses: choice(options, "on_loss", &[("stop", false), ("continue", true)])?
                .unwrap_or(false),
            incompatible: choice(options, "incompatible", &answers)?,
            commit_interval: interval(options, "commit_interval")?.unwrap_or(COMMIT_INTERVAL),
            history: interval(options, "history")?.unwrap_or(HISTORY),
            lateness: duration(options, "lateness")?.unwrap_or_default(),
            idle_timeout: duration(options, "idle_timeout")?,
            max_ahead: duration(options, "max_ahead")?.unwrap_or(MAX_AHEAD),
        })
    }
}

fn choice<T: Copy>(options: &Options, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
    let Some(text) = options.get(key) else { return Ok(None) };
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    found.map(|own| Some(own.1)).ok_or_else(|| {
        let names = Vec::from_iter(choices.iter().map(|(name, _)| *name)).join(" or ");
        Error::Refused(format!("the option {key} is {names}, not {text:?}"))
    })
}

fn start(text: &str) -> Result<Start> {
    match &*text.to_ascii_lowercase() {
        "earliest" => Ok(Start::Earliest),
        "latest" => Ok(Start::Latest),
        _ => string_to_timestamp_nanos(text).map(|nanos| Start::At((nanos / 1_000_000).max(0))).map_err(|_| {
            Error::Refused(format!("the option start is earliest, latest or a time such as '2026-01-31 12:00:00Z', not {text:?}"))
        }),
    }
}

fn duration(options: &Options, key: &str) -> Result<Option<Duration>> {
    let Some(text) = options.get(key) else { return Ok(None) };
    let span = text
        .to_ascii_lowercase()
        .parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let duration = span.ok().and_then(|duration| Duration::try_from(duration).ok());
    duration.map(Some).ok_or_else(|| {
        Error::Refused(format!(
            "the option {key} is a time such as '5 seconds' or '2 days', not {text:?}"
        ))
    })
}

fn interval(options: &Options, key: &str) -> Result<Option<Duration>> {
    match duration(options, key)? {
        Some(short) if short < LEAST_INTERVAL => {
            Err(Error::Refused(format!("the option {key} is at least 10 ms")))
        }
        other => Ok(other),
    }
}
