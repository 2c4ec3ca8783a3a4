//! Writing policies, and changing them.

use crate::world::World;

#[test]
fn a_policy_with_a_condition_applies_only_where_the_query_implies_that() {
    let world = World::of_paper();
    world.run("CREATE POLICY big AS ship acctbal from db_na.customer AS c to europe where c.acctbal >= 1000 and mktseg in ('commercial', 'state')");
    let query = |condition: &str| format!("SELECT acctbal FROM customer WHERE {condition}");
    for (condition, rows) in [
        ("acctbal >= 1000 AND mktseg = 'commercial'", "1500, 5000"),
        ("2000 < acctbal AND mktseg IN ('state', 'commercial')", "5000"),
        ("acctbal BETWEEN 1200 AND 1600 AND mktseg = 'commercial'", "1500"),
        (
            "(acctbal = 5000 AND mktseg = 'commercial') OR (acctbal > 9000 AND mktseg = 'state')",
            "5000",
        ),
    ] {
        world.gives(&query(condition), rows);
    }
    for condition in [
        "true",
        "acctbal >= 1000",
        "acctbal >= 999 AND mktseg = 'commercial'",
        "acctbal >= 1000 OR mktseg = 'commercial'",
        "acctbal >= 1000 AND mktseg <> 'private'",
        "acctbal <> 5 AND mktseg IN ('commercial', 'private')",
    ] {
        world.denies(&query(condition), "acctbal");
    }
    // The rows that fail the condition have had a say in these.
    let within = "acctbal >= 1000 AND mktseg = 'commercial'";
    world.denies(
        &format!(
            "SELECT acctbal FROM (SELECT * FROM customer ORDER BY acctbal LIMIT 2) WHERE {within}"
        ),
        "acctbal",
    );
    world.denies("SELECT b.acctbal FROM customer a, customer b WHERE a.acctbal >= 1000 AND a.mktseg = 'commercial'", "acctbal");
}

#[test]
fn a_column_in_a_policys_own_condition_may_be_asked_just_that() {
    let world = World::of_paper();
    world.run("CREATE POLICY large AS ship ordkey from orders to africa where totprice > 50; CREATE POLICY buyers AS ship custkey from orders to africa");
    world.at("africa").gives("SELECT ordkey FROM orders WHERE totprice > 50", "10");
    world.denies("SELECT ordkey FROM orders WHERE totprice > 99", "totprice");
    world.denies("SELECT custkey FROM orders WHERE totprice > 50", "totprice");
}

#[test]
fn a_policy_on_several_tables_is_for_their_join() {
    let world = World::of_paper();
    world.write("db_eu/consent.csv", "custkey,given\n1,true\n2,false\n");
    world.run("CREATE POLICY agreed AS ship o.* from db_eu.orders o, consent c to africa where o.custkey = c.custkey, c.given = true");
    world.at("africa").gives(
        "SELECT totprice FROM db_eu.consent c JOIN orders o ON c.custkey = o.custkey WHERE given",
        "100",
    );
    world.denies("SELECT totprice FROM orders", "totprice");
    world.denies("SELECT totprice FROM orders JOIN consent USING (custkey)", "totprice");
    world.denies("SELECT totprice FROM orders, consent WHERE given", "totprice");
}

#[test]
fn a_policy_is_checked_against_the_schema_when_it_is_entered() {
    let world = World::of_paper();
    for (expression, words) in [
        ("ship nmae from customer to *", "there is no column \"nmae\""),
        ("ship name from client to *", "no site has a table client"),
        ("ship name from db_eu.customer to *", "db_eu has no table customer"),
        ("ship name from customer to * where balance > 1", "balance"),
        ("ship name from customer to * where acctbal", "true or false"),
        ("ship name from customer to * where random() < 0.5", "true or false"),
        ("ship name from customer to * group by region", "are for aggregates"),
        ("ship acctbal as aggregates total from customer to *", "there is no aggregate total"),
        ("ship acctbal as aggregates sum from customer to * group by city", "\"city\""),
        ("ship acctbal as aggregates sum from customer to * having count > 2", "count >= N"),
        ("ship name from customer, orders to *", "at one site"),
        ("ship a.name from customer a, customer b to *", "must join b to a"),
        ("ship name from customer a, customer b to * where a.custkey = b.custkey", "as in a.name"),
        ("ship name from customer to", "identifier"),
        ("ship from customer to *", "the columns to ship"),
    ] {
        world.fails(&format!("CREATE POLICY p AS {expression}"), words);
    }
    world.fails(
        "CREATE POLICY keys AS ship name from customer to *",
        "there is a policy keys already",
    );
    world.gives("SELECT count(*) FROM system.policies", "4");
}

#[test]
fn a_star_stands_for_the_columns_that_a_table_has_when_the_policy_is_entered() {
    let world = World::of_paper();
    world
        .run("CREATE POLICY everything AS ship * from supply to *")
        .write("db_as/supply.csv", "ordkey,passport\n1,x\n");
    world.gives("SELECT ordkey FROM supply", "1").denies("SELECT passport FROM supply", "passport");
}

#[test]
fn changes_take_effect_at_once_and_are_recorded() {
    let (world, names) = (World::of_paper(), "SELECT min(name) FROM customer");
    world
        .run("ALTER POLICY customers DISABLE FOR asia")
        .gives(names, "Ada")
        .at("asia")
        .denies(names, "name");
    world
        .run("ALTER POLICY customers DISABLE; ALTER POLICY customers ENABLE FOR asia")
        .gives(names, "Ada");
    world
        .at("europe")
        .denies(names, "name")
        .run("ALTER POLICY customers ENABLE")
        .gives(names, "Ada");
    world
        .run("ALTER POLICY customers COMMENT 'less' AS ship region from customer to *")
        .denies(names, "name");
    world
        .run("DROP POLICY customers; DROP POLICY IF EXISTS customers")
        .fails("DROP POLICY customers", "there is no policy");
    assert_eq!(
        world.rows("SELECT who, action, state, comment FROM system.policy_changes WHERE policy = 'customers'"),
        [
            "clerk|create|enabled|NULL",
            "clerk|disable|disabled for asia|NULL",
            "clerk|disable|disabled|NULL",
            "clerk|enable|enabled for asia|NULL",
            "clerk|enable|enabled|NULL",
            "clerk|alter|enabled|less",
            "clerk|drop|enabled|less",
        ]
    );
    world.run("DROP SITE db_as").gives("SELECT name FROM system.policies", "keys, prices");
    world.gives("SELECT action FROM system.policy_changes WHERE site = 'db_as'", "create, drop");
    world.gives("SHOW TABLES", "db_eu.orders|site|europe, db_na.customer|site|north_america");
}

#[test]
fn a_site_is_refused_with_the_reason() {
    let world = World::of_paper();
    for (rest, words) in [
        ("db_eu AT asia USING files LOCATION '$DIR/db_as'", "there is a site db_eu already"),
        ("s AT 'new york' USING files LOCATION '$DIR/db_as'", "a location is named by a word"),
        ("s AT asia USING oracle LOCATION 'x'", "files, postgres or host"),
        ("s AT asia USING files LOCATION '$DIR/db_as' OPTIONS (mode 'lax')", "strict or paper"),
    ] {
        world.fails(&format!("CREATE SITE {rest}"), words);
    }
    let refusal = world.fails(
        "CREATE SITE s AT asia USING postgres LOCATION 'postgresql://u:hunter2@127.0.0.1:1/db'",
        "a secret is never stored",
    );
    assert!(!refusal.contains("hunter2"));
    world
        .run("CREATE SITE twin AT asia USING files LOCATION '$DIR/db_as'")
        .fails("SELECT * FROM supply", "as in db_as.supply");
}
