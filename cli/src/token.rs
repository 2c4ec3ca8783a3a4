//! `propnet token`: who may use the server, and for what.

use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, Write};
use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use clap::{Subcommand, ValueEnum};
use jiff::Timestamp;
use propnet_catalog::{Record, Transaction};
use propnet_sql::{Engine, Error, part};
use ring::digest::{SHA256, digest};
use ring::rand::{self, SystemRandom};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::arguments::duration;
use crate::failure::Failure;
use crate::output::{self, Format};
use crate::workbench::tell;

#[derive(Subcommand)]
pub enum Command {
    /// Make a token, and print it; it cannot be shown again
    Create {
        /// Whose it is; reads, changes and retractions are recorded under this
        #[arg(value_parser = name)]
        name: String,
        /// What it allows; none implies another
        #[arg(long, required = true, value_delimiter = ',')]
        rights: Vec<Right>,
        /// Where its queries over sites are delivered [default: where the server's identity is, or else `elsewhere`]
        #[arg(long, value_name = "LOCATION")]
        at: Option<String>,
        /// Let it expire after this long, as in 12h or 30d
        #[arg(long, value_name = "DURATION", value_parser = duration)]
        ttl: Option<Duration>,
    },
    /// List the tokens
    List,
    /// End a token, from the next request on
    Revoke {
        /// Whose it is
        name: String,
    },
}

/// What a token can allow.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    /// Read values, and change the rows of tables
    Data,
    /// Read derivations, impacts and histories; values show only with `data` too
    Provenance,
    /// Retract, restore, define and configure; it reaches all that the server's own user can
    Admin,
}

/// It is kept under its holder's name.
#[derive(Serialize, Deserialize)]
pub struct Token {
    /// The SHA-256 of its secret, which is random and so needs no salt.
    pub digest: String,
    pub rights: BTreeSet<Right>,
    pub location: Option<String>,
    /// In seconds since 1970.
    created: i64,
    expires: Option<i64>,
}

impl Record for Token {
    const KIND: &str = "token";
}

pub async fn run(engine: &Engine, command: Command, format: Format) -> Result<(), Failure> {
    let (home, mut transaction) = (part::Home::of(engine), Transaction::new());
    match command {
        Command::Create { name, rights, at, ttl } => {
            let random = rand::generate::<[u8; 32]>(&SystemRandom::new());
            let random = random
                .map_err(|_| Failure::Start(io::Error::other("there are no random numbers")))?;
            let (secret, created) = (format!("propnet_{}", BASE64.encode(random.expose())), now());
            let token = Token {
                digest: digest_of(&secret),
                rights: rights.into_iter().collect(),
                location: at,
                created,
                expires: ttl.map(|ttl| created.saturating_add_unsigned(ttl.as_secs())),
            };
            transaction.expect::<Token>(&name, None).put(&name, &token);
            home.catalog().commit(transaction).await.map_err(|error| match error {
                propnet_catalog::Error::Conflict => Error::Refused(format!(
                    "{name} has a token already; revoke that, or choose another name"
                )),
                other => other.into(),
            })?;
            tell("keep this now, since only its digest is stored");
            match format {
                Format::Table => writeln!(io::stdout(), "{secret}")?,
                _ => output::print(format, ["name", "token"], [[json!(name), json!(secret)]])?,
            }
        }
        Command::List => {
            let time = |seconds| Timestamp::from_second(seconds).ok().map(|time| time.to_string());
            let rows = all(engine).await?.into_iter().map(|(name, token)| {
                let rights = Vec::from_iter(token.rights.iter().map(Right::to_string)).join(",");
                let [created, expires] =
                    [Some(token.created), token.expires].map(|own| json!(own.and_then(time)));
                [json!(name), json!(rights), json!(token.location), created, expires]
            });
            output::print(format, ["name", "rights", "at", "created", "expires"], rows)?;
        }
        Command::Revoke { name } => {
            let missing =
                || Error::Refused(format!("{name} has no token; see `propnet token list`"));
            home.catalog().get::<Token>(&name).await.map_err(Error::from)?.ok_or_else(missing)?;
            transaction.delete::<Token>(&name);
            home.catalog().commit(transaction).await.map_err(Error::from)?;
        }
    }
    Ok(())
}

pub async fn all(engine: &Engine) -> Result<Vec<(String, Token)>, Error> {
    let all = part::Home::of(engine).catalog().list::<Token>("").await?;
    Ok(all.into_iter().map(|stored| (stored.key, stored.value)).collect())
}

/// The token with a secret, unless it has expired. The time that digests take to compare tells nothing of secrets.
pub async fn find(engine: &Engine, secret: &str) -> Result<Option<(String, Token)>, Error> {
    let digest = digest_of(secret);
    let is_valid =
        |token: &Token| token.digest == digest && token.expires.is_none_or(|end| now() < end);
    Ok(all(engine).await?.into_iter().find(|(_, token)| is_valid(token)))
}

fn digest_of(secret: &str) -> String {
    BASE64.encode(digest(&SHA256, secret.as_bytes()))
}

fn now() -> i64 {
    Timestamp::now().as_second()
}

fn name(argument: &str) -> Result<String, &'static str> {
    match (1..=200).contains(&argument.len()) && !argument.contains(char::is_control) {
        true => Ok(argument.to_owned()),
        false => Err("a name is one line of up to 200 bytes"),
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
