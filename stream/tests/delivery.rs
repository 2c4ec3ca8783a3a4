//! Each record of a topic lands once, and a loss is never passed over.

use std::fs;
use std::time::Duration;

use propnet_fixtures::Kafka;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::home::{Home, numbers, with_topic};

const LAND: &str = "SELECT n FROM s EMIT INTO t";
const PATIENCE: Duration = Duration::from_secs(60);

/// A home with the stream `s` of such numbers.
pub fn of_numbers(topic: &str, partitions: i32) -> Option<(Home, &'static Kafka)> {
    let (home, kafka) = with_topic(topic, partitions)?;
    home.run(&format!("CREATE STREAM s (n BIGINT) USING json LOCATION kafka://prod/{topic}"));
    Some((home, kafka))
}

#[test]
fn records_that_expire_unread_stop_the_query_or_leave_a_gap_on_record() {
    let Some((home, kafka)) = of_numbers("expired", 1) else { return };
    kafka.send("expired", numbers(0, 0..10));
    home.run(LAND);
    kafka.send("expired", numbers(0, 10..80));
    kafka.expire("expired", 0, 50);
    home.fails(LAND, "offsets 10-49 of partition 0 of expired were lost");
    assert_eq!(home.one("SELECT state, consumed FROM system.queries"), "failed 10");
    home.run(&format!("{LAND} OPTIONS (on_loss 'continue')"));
    assert_eq!(home.one("SELECT count(*), min(n) FILTER (WHERE n >= 10) FROM t"), "40 50");
    assert_eq!(
        home.one("SELECT source, partition, first_offset, last_offset FROM system.gaps"),
        "expired 0 10 49"
    );
}

#[test]
fn a_topic_that_is_made_anew_stops_the_query_however_many_records_it_has() {
    for count in [5, 30] {
        let topic = &format!("remade{count}");
        let Some((home, kafka)) = of_numbers(topic, 1) else { return };
        kafka.send(topic, numbers(0, 0..20));
        home.run(LAND);
        kafka.delete(topic);
        kafka.create(topic, 1);
        kafka.send(topic, numbers(0, 0..count));
        home.fails(LAND, &format!("the topic {topic} was replaced"));
        home.run("ALTER TABLE s SET TBLPROPERTIES (on_loss = 'continue')").run(LAND);
        assert_eq!(home.one("SELECT count(*) FROM t"), (20 + count).to_string());
    }
}

#[test]
fn a_topic_that_is_made_anew_under_a_running_query_is_noticed() {
    let Some((home, kafka)) = of_numbers("swapped", 1) else { return };
    kafka.send("swapped", numbers(0, 0..20));
    home.run(&format!("CREATE QUERY q AS {LAND}")).serve();
    home.until("SELECT count(*) FROM t", "20");
    kafka.delete("swapped");
    kafka.create("swapped", 1);
    kafka.send("swapped", numbers(0, 100..130));
    home.until(
        "SELECT state, error LIKE '%was replaced%', consumed FROM system.queries",
        "failed true 20",
    );
}

#[test]
fn a_partition_that_is_added_is_read_from_its_start_with_no_restart() {
    let Some((home, kafka)) = of_numbers("growing", 1) else { return };
    kafka.send("growing", numbers(0, 0..5));
    home.run(&format!("CREATE QUERY q AS {LAND} OPTIONS (start 'latest')")).serve();
    kafka.send("growing", numbers(0, 5..6));
    home.until("SELECT * FROM t", "5");
    kafka.grow("growing", 2);
    kafka.send("growing", numbers(1, 7..10));
    home.until("SELECT * FROM t", "5, 7, 8, 9");
    assert_eq!(home.why("t", "n IN (5, 9)"), "growing:0/5 growing:1/2");
}

#[test]
fn aborted_records_and_the_marks_of_transactions_are_neither_rows_nor_losses() {
    let Some((home, kafka)) = of_numbers("transactions", 1) else { return };
    let producer: BaseProducer = kafka.config().set("transactional.id", "writer").create().unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    home.run("CREATE QUERY q AS SELECT n FROM s EMIT INTO followed");
    let server = home.serve();
    for ((_, value), commits) in numbers(0, 0..3).zip([true, false, true]) {
        producer.begin_transaction().unwrap();
        producer.send(BaseRecord::<(), _>::to("transactions").payload(&value)).unwrap();
        producer.flush(PATIENCE).unwrap();
        if commits {
            producer.commit_transaction(PATIENCE)
        } else {
            producer.abort_transaction(PATIENCE)
        }
        .unwrap();
    }
    home.until("SELECT n, _offset FROM s", "0 0, 2 4")
        .run(LAND)
        .until("SELECT * FROM followed", "0, 2");
    // The group is told each position, and so shows that there is no lag.
    propnet_fixtures::eventually("the group has no lag", || {
        kafka.committed("transactions", 0).contains(&6)
    });
    server.abort();
    kafka.expire("transactions", 0, 6);
    kafka.send("transactions", numbers(0, 3..4));
    home.run(LAND).serve();
    home.until("SELECT * FROM followed", "0, 2, 3");
    assert_eq!([home.all("t"), home.counts()], ["0, 2, 3", "3 3 0 0, 3 3 0 0"]);
}

#[test]
fn a_record_with_no_value_is_filtered_and_one_that_breaks_midway_is_rejected() {
    let Some((home, kafka)) = of_numbers("mixed", 1) else { return };
    kafka.send("mixed", [(0, r#"{"n": 1}"#), (0, r#"{"n": 2, "#), (0, r#"{"n": 3}"#)]);
    let producer: BaseProducer = kafka.config().create().unwrap();
    producer.send(BaseRecord::<_, ()>::to("mixed").key("gone")).unwrap();
    producer.flush(PATIENCE).unwrap();
    assert_eq!([home.run(LAND).all("t"), home.counts()], ["1, 3", "4 2 1 1"]);
    let reject = "SELECT source, _partition, _offset, CAST(bytes AS VARCHAR), reason LIKE 'it is not JSON%', _timestamp IS NULL FROM system.rejects";
    assert_eq!(home.one(reject), r#"mixed 0 1 {"n": 2,  true false"#);
}

#[test]
fn a_stream_can_start_at_a_time_and_have_its_columns_found() {
    let Some((home, kafka)) = with_topic("timed", 2) else { return };
    let producer: BaseProducer = kafka.config().create().unwrap();
    for (n, (_, value)) in (0..).zip(numbers(0, 0..6)) {
        producer
            .send(
                BaseRecord::<(), _>::to("timed")
                    .partition(i32::from(n < 2))
                    .payload(&value)
                    .timestamp(1_700_000_000_000 + n * 1000),
            )
            .unwrap();
    }
    producer.flush(PATIENCE).unwrap();
    home.run("CREATE STREAM s USING json LOCATION kafka://prod/timed OPTIONS (start '2023-11-14 22:13:23Z')").run(LAND);
    assert_eq!(
        [home.all("t"), home.all("s"), home.one("DESCRIBE s")],
        ["3, 4, 5", "3, 4, 5", "n BIGINT YES"]
    );
    assert_eq!(
        home.one("SELECT _partition, _offset, _timestamp FROM s WHERE n = 3"),
        "0 1 2023-11-14T22:13:23Z"
    );
}

#[test]
fn tls_and_sasl_work_and_a_wrong_password_is_named_without_being_shown() {
    let Some((home, kafka)) = with_topic("secure", 1) else { return };
    kafka.send("secure", numbers(0, 0..3));
    let ((brokers, authority), user) = (kafka.secure(), Kafka::USER);
    let options = format!(
        "brokers '{brokers}', 'security.protocol' 'SASL_SSL', 'sasl.mechanism' 'SCRAM-SHA-512', 'sasl.username' '{user}', 'ssl.ca.location' '{}'",
        authority.display()
    );
    home.fails(
        &format!("CREATE CONNECTION safe TYPE kafka OPTIONS ({options}, 'sasl.password' 'x')"),
        "a secret is never stored",
    );
    home.fails(
        "CREATE CONNECTION c TYPE kafka OPTIONS (brokers 'b', 'plugin.library.paths' 'x')",
        "there is no option",
    );
    home.append("password", "hunter2").run(&format!("CREATE CONNECTION safe TYPE kafka OPTIONS ({options}, 'sasl.password' FILE '$DIR/password')"));
    home.run("CREATE STREAM s (n INT) USING json LOCATION kafka://safe/secure");
    let error = home.try_rows(LAND).unwrap_err().to_string();
    assert!(error.contains("Authentication failed") && !error.contains("hunter2"), "{error}");
    fs::write(home.path("password"), Kafka::PASSWORD).unwrap();
    assert_eq!(home.run(LAND).all("t"), "0, 1, 2");
}
