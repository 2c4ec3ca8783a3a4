//! Running a query through all that passes: outages, conflicts and changes of its share.

use std::collections::BTreeSet;
use std::future::pending;
use std::time::Duration;

use propnet_catalog::{Sharing, Stored, Transaction, Turn};
use propnet_sql::Error;
use propnet_sql::part::Home;
use tokio::sync::watch;
use tokio::time::sleep;

use super::attempt::{Attempt, Ending};
use super::define::{Emit, claim};
use super::notify::fail;
use super::position::{Counts, Position};
use super::record::{Query, State, Trouble, options_now};
use super::tidy::Tidier;
use super::widen::widen;
use crate::kafka::{Member, Topic};
use crate::settings::Settings;
use crate::source::Source;
use crate::{Result, Streams};

/// How long it waits before it tries again, at first and at most.
const LEAST_PAUSE: Duration = Duration::from_millis(50);
const MOST_PAUSE: Duration = Duration::from_secs(5);

pub(super) struct Run {
    pub home: Home,
    pub query: Stored<Query>,
    /// For each of its streams. What is not of one stream is as the first says.
    pub settings: Vec<Settings>,
    pub until_idle: bool,
    /// For a query in the foreground: whether it is to finish.
    must_finish: Option<watch::Receiver<bool>>,
    /// For one that servers share.
    member: Option<Member>,
    tidier: Tidier,
    has_started: bool,
    trouble: Option<String>,
    pause: Duration,
}

pub(crate) async fn run_in_foreground(
    streams: &Streams,
    home: &Home,
    emit: &Emit,
) -> Result<String> {
    let query = claim(home, emit).await?;
    let (name, id, must_finish) =
        (query.key.clone(), query.value.id.clone(), streams.foreground.must_finish.subscribe());
    let before = Counts::of(home, &id).await?;
    streams.foreground.has_started.send_replace(true);
    if run(streams, home, query, Some(must_finish)).await? == Ending::Superseded {
        let now = home.catalog().get::<Query>(&name).await?;
        if now.is_some_and(|now| now.value.state == State::Started) {
            return Err(Error::Refused(format!(
                "the query {name} has been taken over by another process"
            )));
        }
        home.warn(&format!("the query {name} has been stopped or dropped"));
    }
    let counts = Counts::of(home, &id).await?;
    if let rejected @ 1.. = counts.rejected.saturating_sub(before.rejected) {
        home.warn(&format!(
            "the query has rejected {rejected} of its records; see SELECT * FROM system.rejects"
        ));
    }
    if let late @ 1.. = counts.late.saturating_sub(before.late) {
        home.warn(&format!("the query has left {late} of its records out of their windows; see SELECT * FROM system.late"));
    }
    let late = if counts.late > 0 { format!(", {} late", counts.late) } else { String::new() };
    Ok(format!(
        "{name}: {} consumed, {} accepted, {} filtered, {} rejected{late}",
        counts.consumed(),
        counts.accepted,
        counts.filtered,
        counts.rejected
    ))
}

/// Runs a query until it ends. If it fails for good, that is noted and its owner is told.
pub(super) async fn run(
    streams: &Streams,
    home: &Home,
    query: Stored<Query>,
    must_finish: Option<watch::Receiver<bool>>,
) -> Result<Ending> {
    let _turn = home.catalog().turn(&query.value.turn(), Sharing::Shared, MOST_PAUSE).await?;
    let (mut settings, mut webhook) = (Vec::new(), query.value.options.get("webhook").cloned());
    for intake in &query.value.intakes {
        let mut options = options_now(home, &intake.stream).await?;
        settings.push(Settings::of_query(&query.value.options, &options)?);
        webhook = webhook.or(options.remove("webhook"));
    }
    let mut run = Run {
        until_idle: streams.until_idle && must_finish.is_some(),
        tidier: Tidier::start(home, query.value.table, settings[0].history),
        home: home.clone(),
        member: None,
        has_started: must_finish.is_none(),
        trouble: home.catalog().get::<Trouble>(&query.value.id).await?.map(|_| String::new()),
        pause: LEAST_PAUSE,
        query,
        settings,
        must_finish,
    };
    match run.persist().await {
        Ok(Ending::Finished) if run.until_idle => {
            run.tidier.finish().await;
            Ok(Ending::Finished)
        }
        Err(error) if !is_passing(&error) => {
            let webhook = webhook.as_ref().or(streams.webhook.as_ref());
            fail(home, &run.query, &error, webhook).await.and(Err(error))
        }
        outcome => outcome,
    }
}

/// Whether an error may be gone at the next attempt.
pub(super) fn is_passing(error: &Error) -> bool {
    use propnet_catalog::Error::{Conflict, Database, Unsure};
    use propnet_lake::Error::{Catalog, File};
    matches!(
        error,
        Error::Unavailable(_)
            | Error::Text(_)
            | Error::Lake(File { .. } | Catalog(Conflict | Database { .. } | Unsure { .. }))
    )
}

impl Run {
    async fn persist(&mut self) -> Result<Ending> {
        loop {
            let error = match self.attempt().await {
                Ok(Ending::Reassigned) => continue,
                Err(error) if is_passing(&error) => error,
                outcome => return outcome,
            };
            let is_conflict = matches!(
                error,
                Error::Lake(propnet_lake::Error::Catalog(propnet_catalog::Error::Conflict))
            );
            if self.is_superseded().await == Ok(true) {
                return Ok(Ending::Superseded);
            } else if !is_conflict && !self.has_started {
                // Whoever has just typed it wants to hear of a wrong address, and not to wait.
                return Err(error);
            } else if !is_conflict || self.pause == MOST_PAUSE {
                self.note_trouble(Some(error.to_string())).await;
            }
            let pause = self.pause;
            self.pause = MOST_PAUSE.min(2 * pause);
            tokio::select! {
                () = sleep(pause) => {}
                () = finished(self.must_finish.clone()) => return Ok(Ending::Finished),
            }
        }
    }

    async fn attempt(&mut self) -> Result<Ending> {
        let (mut sources, mut share, mut _turn) = (Vec::new(), None, None);
        for intake in &self.query.value.intakes {
            sources.push(Source::open(&self.home, &intake.stream).await?);
        }
        if self.must_finish.is_none() {
            match sources[0].topic().await?.filter(|_| !self.query.value.has_state()) {
                Some(topic) => share = Some(self.share_of(&sources[0], topic).await?),
                None => _turn = Some(self.turn_alone().await?),
            }
        }
        let widening = sources[0].widening.clone();
        let outcome = Attempt::start(self, sources, share).await?.run().await;
        match widening.take().filter(|_| outcome.as_ref().is_err_and(is_passing)) {
            Some(option) => self.query = widen(&self.home, &self.query, option).await?,
            None => return outcome,
        }
        Ok(Ending::Reassigned)
    }

    /// Waits until the group has given it partitions.
    async fn share_of(&mut self, source: &Source, topic: &Topic) -> Result<BTreeSet<i32>> {
        if source.partitions().await?.is_empty() {
            return Err(source.missing());
        }
        let member = match self.member.take() {
            Some(member) => member,
            None => topic.cluster.join(&self.query.value.id)?,
        };
        let share = &mut self.member.insert(member).share;
        let given = share
            .wait_for(|share| !share.as_ref().is_ok_and(|own| own.is_empty()))
            .await
            .map(|share| share.clone());
        given
            .unwrap_or_else(|_| Err(Error::Unavailable("the query has left its group".to_owned())))
            .inspect_err(|_| self.member = None)
    }

    /// Files are read by one server at a time, and so is what has a state, which needs all partitions. The others stand by.
    async fn turn_alone(&self) -> Result<Turn> {
        loop {
            let turn = self
                .home
                .catalog()
                .turn(&format!("alone/{}", self.query.value.id), Sharing::Alone, Duration::ZERO)
                .await?;
            if turn.is_undisputed() {
                return Ok(turn);
            }
            sleep(Duration::from_secs(1)).await;
        }
    }

    /// Waits until it is told to finish, or its share changes.
    pub async fn interrupted(&mut self) -> Ending {
        match &mut self.member {
            Some(member) => {
                let _ = member.share.changed().await;
                Ending::Reassigned
            }
            None => {
                finished(self.must_finish.clone()).await;
                Ending::Finished
            }
        }
    }

    pub async fn is_superseded(&self) -> Result<bool> {
        Ok(self
            .home
            .catalog()
            .get::<Query>(&self.query.key)
            .await?
            .is_none_or(|now| now.version != self.query.version))
    }

    /// Notes that an attempt has got as far as reading.
    pub fn note_start(&mut self) {
        self.has_started = true;
    }

    /// Notes that nothing has gone wrong for a while.
    pub async fn note_calm(&mut self) {
        self.pause = LEAST_PAUSE;
        self.note_trouble(None).await;
    }

    pub async fn note_commit(&mut self, moved: &[Position], tables: Vec<u64>) {
        self.member
            .iter()
            .for_each(|member| member.publish(moved.iter().map(|own| (own.partition, own.next))));
        self.tidier.note_commit(tables);
        self.note_calm().await;
    }

    async fn note_trouble(&mut self, trouble: Option<String>) {
        if trouble == self.trouble {
            return;
        }
        let (name, id, mut transaction) =
            (&self.query.key, &self.query.value.id, Transaction::new());
        match &trouble {
            Some(cause) => {
                self.home.warn(&format!("the query {name} waits, and keeps trying: {cause}"));
                transaction.put(id, &Trouble(cause.clone()))
            }
            None => transaction.delete::<Trouble>(id),
        };
        // The catalog may be the very trouble.
        let _ = self.home.catalog().commit(transaction).await;
        self.trouble = trouble;
    }
}

async fn finished(must_finish: Option<watch::Receiver<bool>>) {
    match must_finish {
        Some(mut must_finish) => _ = must_finish.wait_for(|must| *must).await,
        None => pending().await,
    }
}
