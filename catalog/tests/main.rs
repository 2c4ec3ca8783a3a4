//! A catalog in SQLite and in a real PostgreSQL server.

use std::time::Duration;

use propnet_catalog::postgres::Address;
use propnet_catalog::{Catalog, Error, Record, Sharing, Transaction, Version};
use propnet_fixtures::Postgres;
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Count(u64);

impl Record for Count {
    const KIND: &str = "count";
}

/// Runs a test on each database, with two catalogs that share nothing else.
async fn on_both(test: impl AsyncFn(Catalog, Catalog)) {
    let folder = tempfile::tempdir().unwrap();
    let open = || Catalog::sqlite(folder.path().join("catalog.db"));
    let (one, other) = tokio::try_join!(open(), open()).unwrap();
    test(one, other).await;

    let Some(postgres) = Postgres::start() else { return };
    let open = || Catalog::postgres(Address::parse(&postgres.url()).unwrap());
    let (one, other) = tokio::try_join!(open(), open()).unwrap();
    test(one, other).await;
}

async fn commit(
    catalog: &Catalog,
    fill: impl FnOnce(&mut Transaction) -> &mut Transaction,
) -> Result<Version, Error> {
    let mut transaction = Transaction::new();
    fill(&mut transaction);
    catalog.commit(transaction).await
}

async fn keys(catalog: &Catalog, prefix: &str) -> Vec<String> {
    catalog.list::<Count>(prefix).await.unwrap().into_iter().map(|stored| stored.key).collect()
}

#[tokio::test]
async fn records_are_listed_by_the_bytes_of_their_keys() {
    on_both(async |one, other| {
        let all = ["a", "a\n'$1", "a%", "a/B", "a/a", "a/é", "b"];
        for key in all.iter().rev() {
            commit(&one, |change| change.put(key, &Count(0))).await.unwrap();
        }
        assert_eq!(keys(&other, "").await, all);
        assert_eq!(keys(&other, "a%").await, ["a%"]);
        commit(&one, |change| change.delete_all::<Count>("a/").delete::<Count>("b")).await.unwrap();
        assert_eq!(keys(&other, "").await, all[..3]);
    })
    .await;
}

#[tokio::test]
async fn a_transaction_whose_condition_fails_changes_nothing() {
    on_both(async |one, other| {
        let first = commit(&one, |change| change.put("a", &Count(1)).swap("t", None, Some("m1")));
        let first = first.await.unwrap();
        let second = commit(&one, |change| change.put("a", &Count(2))).await.unwrap();
        let conditions: [&dyn Fn(&mut Transaction) -> &mut Transaction; 5] = [
            &|change| change.expect::<Count>("a", None),
            &|change| change.expect::<Count>("a", Some(first)),
            &|change| change.expect_none_after::<Count>(first),
            &|change| change.swap("t", None, Some("m2")),
            &|change| change.swap("t", Some("m0"), Some("m2")),
        ];
        for condition in conditions {
            let outcome = commit(&other, |change| condition(change.swap("u", None, Some("m"))));
            assert_eq!(outcome.await, Err(Error::Conflict));
        }
        let stored = other.get::<Count>("a").await.unwrap().unwrap();
        assert_eq!((stored.created, stored.version, stored.value), (first, second, Count(2)));
        assert_eq!(
            (other.version().await, other.tables().await),
            (Ok(second), Ok(vec!["t".into()]))
        );
    })
    .await;
}

#[tokio::test]
async fn writers_that_race_lose_no_increment_and_share_no_number() {
    on_both(async |one, other| {
        let work = async |catalog: &Catalog| {
            let mut numbers = Vec::new();
            while numbers.len() < 30 {
                let seen = catalog.get::<Count>("n").await.unwrap();
                let (version, count) =
                    seen.map_or((None, 0), |own| (Some(own.version), own.value.0));
                let change = commit(catalog, |change| {
                    change.expect::<Count>("n", version).put("n", &Count(count + 1))
                });
                if change.await.is_ok() {
                    numbers.push(catalog.reserve("rows", 2).await.unwrap());
                }
            }
            numbers
        };
        let mut numbers = <[_; 2]>::from(tokio::join!(work(&one), work(&other))).concat();
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter((1..120).step_by(2)));
        assert_eq!(one.get::<Count>("n").await.unwrap().unwrap().value, Count(60));
    })
    .await;
}

#[tokio::test]
async fn a_turn_waits_for_the_one_before_but_not_for_ever() {
    on_both(async |one, other| {
        let (short, long) = (Duration::from_millis(20), Duration::from_secs(60));
        let shared = one.turn("t", Sharing::Shared, long).await.unwrap();
        assert!(other.turn("t", Sharing::Shared, long).await.unwrap().is_undisputed());
        assert!(!other.turn("t", Sharing::Alone, short).await.unwrap().is_undisputed());
        drop(shared);
        assert!(other.turn("t", Sharing::Alone, long).await.unwrap().is_undisputed());
    })
    .await;
}

#[tokio::test]
async fn a_record_of_a_later_release_is_refused() {
    #[derive(Serialize, Deserialize)]
    struct Later(u64);

    impl Record for Later {
        const KIND: &str = Count::KIND;
        const FORMAT: u32 = 2;
    }

    on_both(async |one, other| {
        commit(&one, |change| change.put("a", &Later(1))).await.unwrap();
        let error = other.get::<Count>("a").await.unwrap_err().to_string();
        assert!(error.ends_with("has format 2, and this release reads up to 1; upgrade propnet"));
    })
    .await;
}

#[tokio::test]
async fn a_file_that_is_no_catalog_is_named_and_kept() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "words ".repeat(100)).unwrap();
    let error = Catalog::sqlite(&file).await.unwrap_err().to_string();
    assert!(error.contains(file.path().to_str().unwrap()), "{error}");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "words ".repeat(100));
}
