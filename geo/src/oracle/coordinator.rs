//! A host takes no coordinator's word.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::logical_expr::Operator as Sign;
use propnet_sql::Error;
use uuid::Uuid;

use super::world::{Hosted, QUERY, RUNTIME, World, identity};
use crate::optimize::Optimizer;
use crate::plan::{ColumnId, Node, Operator, PlaceId, Plan, Scalar, TableId};
use crate::protocol::Request;
use crate::site::Line;
use crate::{Result, Sites};

fn planned(world: &World, optimizer: Optimizer, query: &str) -> Plan {
    world.planned(&Sites::default().identity(identity("ada.at.europe")), optimizer, query).plan
}

fn prepare(hosted: &Hosted, plan: Plan) -> Result<u16> {
    RUNTIME.block_on(async {
        let mut line =
            Line::open(&identity("ada.at.europe"), &hosted.host.address().to_string()).await?;
        line.ask(&Request::Prepare { id: Uuid::new_v4(), plan }).await
    })
}

#[track_caller]
fn assert_refused(outcome: Result<u16>, words: &str) {
    assert!(
        matches!(&outcome, Err(Error::Denied(cause) | Error::Refused(cause)) if cause.contains(words)),
        "{outcome:?}"
    );
}

#[test]
fn a_host_refuses_a_plan_that_breaks_its_policies() {
    let (world, [customers, _orders, supply]) = World::of_paper_hosts();
    assert!(prepare(&supply, planned(&world, Optimizer::Compliant, QUERY)).is_ok());
    assert_refused(
        prepare(&supply, planned(&world, Optimizer::Traditional, "SELECT quantity FROM supply")),
        "db_as.supply",
    );
    let rich = planned(&world, Optimizer::None, "SELECT name FROM customer WHERE acctbal > 0");
    assert_refused(prepare(&customers, rich), "acctbal");
}

#[test]
fn a_host_judges_the_ships_that_take_its_rows_further() {
    let (world, [customers, ..]) = World::of_paper_hosts();
    customers.world.run("CREATE POLICY near AS ship acctbal from customer to asia");
    let mut plan = planned(&world, Optimizer::Traditional, "SELECT acctbal FROM customer");
    let asia = plan.places.iter().position(|place| place.location == "asia").unwrap();
    plan.root = Operator::Ship(PlaceId(asia as u32)).on([plan.root]);
    assert_refused(prepare(&customers, plan), "to europe");
}

#[test]
fn a_plan_cannot_say_that_a_place_or_a_column_is_another() {
    let (world, [customers, ..]) = World::of_paper_hosts();
    let honest = planned(&world, Optimizer::Traditional, "SELECT acctbal, name FROM customer");
    let forged = |forge: fn(&mut Plan)| {
        let mut plan = honest.clone();
        forge(&mut plan);
        prepare(&customers, plan)
    };
    assert_refused(
        forged(|plan| plan.places[0].location = "north_america".to_owned()),
        "where its certificate says",
    );
    assert_refused(
        forged(|plan| plan.places[0] = crate::plan::Place { site: None, ..plan.places[1].clone() }),
        "delivered to its caller",
    );
    assert_refused(forged(|plan| plan.places[2].site = plan.places[1].site.clone()), "one site");
    assert_refused(forged(|plan| plan.scope.columns[1].name = "balance".to_owned()), "has changed");
    let as_name = |plan: &mut Plan| {
        let Node { operator, inputs } = Arc::unwrap_or_clone(Arc::clone(&plan.root));
        plan.root =
            operator.on([
                Operator::Project(vec![(ColumnId(0), Scalar::Column(ColumnId(1)))]).on(inputs)
            ]);
    };
    assert_refused(forged(as_name), "defined twice");
}

#[test]
fn a_condition_on_a_converted_column_says_nothing_of_the_column() {
    let (world, [customers, ..]) = World::of_paper_hosts();
    customers
        .world
        .run("ALTER POLICY customers AS ship name from customer to * where acctbal < 1000");
    let honest =
        planned(&world, Optimizer::Compliant, "SELECT name FROM customer WHERE acctbal < 1000");
    let by_way_of = |kind: DataType| {
        let (mut plan, scope) = (honest.clone(), &honest.scope);
        let id =
            |name| *scope.tables[0].columns.iter().find(|&&id| scope[id].name == name).unwrap();
        let (mut rows, mut balance) = (Operator::Scan(TableId(0)).on([]), id("acctbal"));
        for kind in [kind, DataType::Int64] {
            let before = std::mem::replace(&mut balance, plan.scope.add_column("n", kind));
            rows = Operator::Project(vec![id("name").passed(), (balance, Scalar::Column(before))])
                .on([rows]);
        }
        let chosen =
            Operator::Filter(vec![Scalar::Column(balance).with(Sign::Lt, Scalar::of(1000_i64))])
                .on([rows]);
        plan.root = plan
            .root
            .operator
            .clone()
            .on([Operator::Project(vec![id("name").passed()]).on([chosen])]);
        prepare(&customers, plan)
    };
    assert!(by_way_of(DataType::Int64).is_ok());
    assert_refused(by_way_of(DataType::Boolean), "no policy lets");
}
