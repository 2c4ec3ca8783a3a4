//! Topics as sinks.

use rdkafka::Message;

use crate::delivery::of_numbers;
use crate::home::numbers;

#[test]
fn rows_are_sent_once_in_order_and_a_retraction_says_that_they_stay() {
    let Some((home, kafka)) = of_numbers("inflow", 1) else { return };
    kafka.create("outflow", 1);
    home.run("CREATE TABLE words (n BIGINT, word VARCHAR); INSERT INTO words SELECT 40 - value, 'w' FROM range(39)");
    let send = "SELECT n, word FROM s LEFT JOIN words USING (n) WHERE n > 0 EMIT INTO kafka://prod/outflow OPTIONS (key 'n')";
    kafka.send("inflow", numbers(0, 0..4));
    home.run(send).run(send);
    assert_eq!(
        [home.why("kafka://prod/outflow", "_offset = 0"), home.impact("inflow", "n < 3")],
        ["inflow:0/1", "kafka://prod/outflow:2"]
    );

    let outcome = home.apply(home.retraction("inflow", "n % 2 = 0").standing());
    let told = Vec::from_iter(outcome.uncorrected.iter().map(ToString::to_string));
    assert_eq!(
        told,
        [
            "1 row of kafka://prod/outflow could not be corrected (_record 2): a topic keeps the messages that it has been sent"
        ]
    );
    kafka.send("inflow", numbers(0, 4..6));
    home.run(send);
    let text = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap()).into_owned();
    let sent = Vec::from_iter(
        kafka
            .read("outflow", 0)
            .iter()
            .map(|message| text(message.key()) + &text(message.payload())),
    );
    assert_eq!(
        sent,
        [
            r#"1{"n":1,"word":null}"#,
            r#"2{"n":2,"word":"w"}"#,
            r#"3{"n":3,"word":"w"}"#,
            r#"5{"n":5,"word":"w"}"#
        ]
    );
    assert_eq!(
        [home.counts(), home.one("SELECT n FROM kafka://prod/outflow")],
        ["6 4 2 0", "1, 2, 3, 5"]
    );
    home.fails("SELECT n FROM s EMIT INTO kafka://prod/inflow", "the topic that it reads");
}

#[test]
fn a_message_that_the_topic_refuses_is_named_and_those_before_it_are_sent() {
    let Some((home, kafka)) = of_numbers("small", 1) else { return };
    kafka.create("large", 1);
    kafka.send("small", [1, 2, 2_000_000, 3].into_iter().flat_map(|n| numbers(0, n..n + 1)));
    home.fails(
        "SELECT repeat('x', n) AS text FROM s EMIT INTO kafka://prod/large",
        "record 0/2 of small cannot be landed: kafka://prod/large refuses its message",
    );
    assert_eq!((kafka.read("large", 0).len(), &*home.counts()), (2, "2 2 0 0"));
}
