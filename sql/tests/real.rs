//! The flights from New York in 2013.

use propnet_fixtures::public_data;

use crate::home::Home;

#[test]
fn the_known_answers_hold() {
    let (Some(folder), home) = (public_data("nyc"), Home::new()) else { return };
    for file in ["flights.csv.gz", "airlines.csv", "planes.csv", "weather.csv"] {
        let (name, path) = (file.split('.').next().unwrap(), folder.join(file));
        home.run(&format!("CREATE TABLE {name} USING csv LOCATION '{}'", path.display()));
    }
    home.run(
        "CREATE TABLE trips AS SELECT carrier, tailnum, origin, time_hour, dep_delay FROM flights",
    );
    assert!(home.columns("trips").ends_with("dep_delay BIGINT"));
    assert_eq!(
        home.one("SELECT count(*), count(dep_delay), sum(dep_delay) FROM trips"),
        "336776|328521|4152200"
    );
    assert_eq!(
        home.one("SELECT count(p.tailnum) FROM trips LEFT JOIN planes p USING (tailnum)"),
        "284170"
    );

    home.run("CREATE TABLE delays AS SELECT name, count(*) AS n, sum(dep_delay) AS delay FROM trips JOIN airlines USING (carrier) GROUP BY name");
    assert_eq!(home.one("SELECT n, delay FROM delays WHERE name LIKE 'SkyWest%'"), "32|365");
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(
        std::fs::File::open(folder.join("flights.csv.gz")).unwrap(),
    ));
    let lines = (1..).zip(text.as_ref().unwrap().lines()).filter(|(_, line)| line.contains(",OO,"));
    let expected = lines.fold("airlines.csv 12; flights.csv.gz".to_owned(), |text, (line, _)| {
        format!("{text} {line}")
    });
    assert_eq!(
        (home.why("delays", "name LIKE 'SkyWest%'"), expected.split(' ').count()),
        (expected, 35)
    );

    home.run("CREATE TABLE joined AS SELECT dep_delay, temp FROM trips JOIN weather USING (origin, time_hour)");
    assert_eq!(home.one("SELECT count(*) FROM joined"), "335220");
    assert_eq!(home.impact("weather", "wind_speed > 1000 OR temp = 13.1"), "joined 6");
    home.retract("weather", "wind_speed > 1000 OR temp = 13.1");
    assert_eq!(home.one("SELECT count(*) FROM joined"), "335214");
}
