//! Resources, policies and queries as text.

use propnet_kv::{Policy, Query, Resource, SyntaxError};

fn fault(text: &str) -> SyntaxError {
    match text.chars().next() {
        Some('e') => text.parse::<Policy>().unwrap_err(),
        Some('A'..='Z') => text.parse::<Query>().unwrap_err(),
        _ => text.parse::<Resource>().unwrap_err(),
    }
}

#[test]
fn an_error_points_at_the_character() {
    assert_eq!(
        fault("/PI/Patient(id=Åse Berg)/ward").to_string(),
        "at character 19: expected `)`; a name with ' ' in it goes in quotes\n\
         /PI/Patient(id=Åse Berg)/ward\n                  ^"
    );
    // Each has `^` before the character at fault.
    for marked in [
        "^",
        "^PI/Patient",
        "/PI/^",
        "/PI/Patient^/John",
        "/PI/Patient(^name=John)",
        "/PI/Patient(id=^)",
        "/PI/Patient(id=John^",
        "/PI/Patient(id=^'John)",
        r"/PI/Patient(id='a^\q')",
        "/PI/Patient(id=$^)",
        "/PI/Patient(id=^/PI/Doctor)/ward",
        "/PI/Patient(id=John)/ward^/more",
        "/^$keyspace",
        "^enable_everything /PI",
        "enable_dataprov_write^ /PI/Patient(id=John)/ward",
        "ALL^",
        "^EVERY /PI",
        "AT(^) /PI",
    ] {
        let text = marked.replace('^', "");
        assert_eq!(fault(&text).position(), marked.find('^').unwrap() + 1, "{}", fault(&text));
    }
}

#[test]
fn an_operator_at_the_wrong_level_names_the_right_ones() {
    for (text, levels) in [
        ("enable_dataprov_write(m) /PI/Patient", "applies to a column, not to a column family"),
        ("enable_dataprov_access /PI", "applies to a column family or a column, not to a keyspace"),
        (
            "enable_schemaprov_modify /K/F(id=r)/c",
            "applies to a keyspace or a row, not to a column",
        ),
        ("FOR(m) /PI/Patient(id=John)", "FOR applies to a column, not to a row"),
    ] {
        assert!(fault(text).to_string().contains(levels), "{}", fault(text));
    }
}

#[test]
fn nesting_and_length_have_limits() {
    let nested = |depth| format!("{}k{}", "/K/F(id=".repeat(depth), ")/c".repeat(depth));
    nested(9).parse::<Resource>().unwrap();
    assert!(fault(&nested(10)).to_string().contains("nested 8 deep"));
    assert!(fault(&nested(100_000)).to_string().contains("the limit is 65536 bytes"));
    assert!(fault(&format!("/{}", "k".repeat(1025))).to_string().contains("1024 bytes"));
}

#[test]
fn any_resource_parses_from_how_it_displays() {
    let letters = Vec::from_iter("a$/()=\"'\\ \t\n\0\x7f\u{85}\u{a0}\u{301}é💊".chars());
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..5000 {
        let [keyspace, family, row, column] = [(); 4].map(|()| {
            String::from_iter((0..random.usize(..4)).map(|_| *random.choice(&letters).unwrap()))
        });
        let resource = Resource::column(&keyspace, &family, &row, &column);
        assert_eq!(resource.to_string().parse(), Ok(resource));
    }
}
