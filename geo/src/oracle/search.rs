//! Random queries under random policies. The checker must accept each plan that would run, and where the
//! optimizer finds none, it must accept none of all the plans that there are.

use std::rc::Rc;
use std::sync::Arc;

use datafusion::common::ScalarValue;
use fastrand::Rng;
use propnet_net::simulation::for_each_seed;

use super::checker::{Law, Made, Names, Tree};
use super::world::World;
use crate::Sites;
use crate::judge::Judge;
use crate::optimize::Optimizer;
use crate::plan::{ColumnId, Lifted, Literal, Node, Operator, Plan, Scalar};
use crate::policy::{Book, Expression, Mode};
use crate::query::Planned;

const TABLES: [char; 3] = ['a', 'b', 'c'];
const LOCATIONS: [&str; 4] = ["at_a", "at_b", "at_c", "elsewhere"];

/// Each of its tables is joined to the next, by `j = k`.
#[derive(Debug)]
struct Query {
    /// With what each one's `f` must be above.
    tables: Vec<(char, Option<i64>)>,
    columns: Names,
    /// Each is a function and its column, which a count does not have.
    measures: Vec<(&'static str, Names)>,
}

fn some<T: Ord>(
    random: &mut Rng,
    share: f64,
    all: impl IntoIterator<Item = impl Into<T>>,
) -> std::collections::BTreeSet<T> {
    all.into_iter().filter(|_| random.f64() < share).map(Into::into).collect()
}

fn of(table: char, columns: &str) -> Vec<String> {
    columns.chars().map(|column| format!("{table}_{column}")).collect()
}

fn listed(names: &Names) -> String {
    Vec::from_iter(names.iter().cloned()).join(", ")
}

impl Law {
    fn random(random: &mut Rng, table: char) -> Self {
        let aggregates = random.bool().then(|| {
            (some(random, 0.8, ["sum", "count", "min"]), some(random, 0.8, of(table, "kjgf")))
        });
        let columns = if aggregates.is_some() {
            Names::from_iter(of(table, "v"))
        } else {
            some(random, 0.6, of(table, "kjgvf"))
        };
        Self {
            table,
            columns,
            to: some(random, 0.6, LOCATIONS),
            above: (random.u8(..4) == 0).then(|| random.i64(1..3)),
            aggregates,
        }
    }

    fn text(&self) -> Option<String> {
        let (Self { table, .. }, clause) = (self, |words: &str, names: &Names| {
            if names.is_empty() { String::new() } else { format!(" {words} {}", listed(names)) }
        });
        let (functions, groups) = self.aggregates.clone().unwrap_or_default();
        let condition =
            self.above.map(|least| format!(" where {table}_f > {least}")).unwrap_or_default();
        let is_whole = !self.columns.is_empty()
            && !self.to.is_empty()
            && self.aggregates.is_some() != functions.is_empty();
        let (functions, groups) =
            (clause("as aggregates", &functions), clause("group by", &groups));
        is_whole.then(|| {
            format!(
                "ship {}{functions} from {table} to {}{condition}{groups}",
                listed(&self.columns),
                listed(&self.to)
            )
        })
    }
}

impl Query {
    fn random(random: &mut Rng) -> Self {
        let names = &TABLES[..random.usize(1..=3).max(random.usize(1..=3))];
        let tables = names
            .iter()
            .map(|&own| (own, (random.u8(..3) == 0).then(|| random.i64(1..4))))
            .collect();
        let mut measures = Vec::from_iter(some::<(_, _)>(
            random,
            0.25,
            names.iter().flat_map(|&own| {
                ["sum", "min"].map(|function| (function, Names::from_iter(of(own, "v"))))
            }),
        ));
        measures.extend((random.u8(..4) == 0).then(|| ("count", Names::new())));
        let mut columns = some(
            random,
            0.2,
            names.iter().flat_map(|&own| of(own, if measures.is_empty() { "gv" } else { "g" })),
        );
        columns.extend((measures.is_empty() && columns.is_empty()).then(|| "a_g".to_owned()));
        Self { tables, columns, measures }
    }

    fn text(&self) -> String {
        let calls = self
            .measures
            .iter()
            .map(|(function, own)| format!("{function}({})", own.first().map_or("*", |own| own)));
        let joins = self.joins().into_iter().map(|[one, other]| format!("{one} = {other}"));
        let filters = self
            .tables
            .iter()
            .filter_map(|(table, least)| Some(format!("{table}_f > {}", (*least)?)));
        let is_grouped = !self.measures.is_empty() && !self.columns.is_empty();
        format!(
            "SELECT {} FROM {} WHERE {} {}",
            Vec::from_iter(self.columns.iter().cloned().chain(calls)).join(", "),
            Vec::from_iter(self.tables.iter().map(|own| own.0.to_string())).join(", "),
            Vec::from_iter(joins.chain(filters).chain(["true".to_owned()])).join(" AND "),
            if is_grouped { format!("GROUP BY {}", listed(&self.columns)) } else { String::new() }
        )
    }

    fn joins(&self) -> Vec<[String; 2]> {
        self.tables
            .windows(2)
            .map(|pair| [format!("{}_j", pair[0].0), format!("{}_k", pair[1].0)])
            .collect()
    }

    /// Every plan for a set of its tables that can run somewhere, each with the locations that it can be had at.
    fn plans(&self, set: u8, may: &impl Fn(&Tree, &str) -> bool) -> Vec<(Rc<Tree>, Names)> {
        let has = |set: u8, column: &String| set & 1 << (column.as_bytes()[0] - b'a') != 0;
        let mut joined = Vec::new();
        if set.is_power_of_two() {
            let (table, least) = self.tables[set.trailing_zeros() as usize];
            let scan = Tree::Scan(table, Names::from_iter(of(table, "kjgvf")));
            let tree = if least.is_some() {
                Tree::Choose(Names::from_iter(of(table, "f")), least, scan.into())
            } else {
                scan
            };
            joined.push((tree, Names::from([format!("at_{table}")])));
        }
        for left in (1..set).filter(|left| left & !set == 0 && left < &(set ^ left)) {
            let is_across = |pair: &[String; 2]| {
                pair.iter().all(|own| has(set, own)) && has(left, &pair[0]) != has(left, &pair[1])
            };
            let (on, rights) = (
                Names::from_iter(self.joins().into_iter().filter(is_across).flatten()),
                self.plans(set ^ left, may),
            );
            for (one, here) in self.plans(left, may) {
                let pair = |other| {
                    Tree::Choose(on.clone(), None, Tree::Pair(Rc::clone(&one), other).into())
                };
                joined.extend(
                    rights.iter().map(|(other, there)| (pair(Rc::clone(other)), &here & there)),
                );
            }
        }
        let later =
            self.joins().into_iter().filter(|pair| !pair.iter().all(|own| has(set, own))).flatten();
        let (keys, mut plans) =
            (Names::from_iter(later.chain(self.columns.iter().cloned())), Vec::new());
        for (tree, at) in joined.into_iter().filter(|(_, at)| !at.is_empty()) {
            let is_needed = |own: &String| {
                keys.contains(own)
                    || own.contains(' ')
                    || self.measures.iter().any(|measure| measure.1.contains(own))
            };
            let kept = tree
                .columns()
                .into_iter()
                .filter(is_needed)
                .map(|own| (own.clone(), [own].into(), None));
            let plain = brought(Tree::Compute(kept.collect(), tree.into()), &at, may);
            if !self.measures.is_empty() {
                let at = if set.is_power_of_two() { &at } else { &plain.1 };
                plans.push(brought(self.grouped(&plain.0, &keys, Some(set)), at, may));
            }
            plans.push(plain);
        }
        plans
    }

    /// An aggregate of some rows: the last, or one that is pushed down to a set of tables. A column that
    /// such a one makes has a space in its name, and ends with that set.
    fn grouped(&self, below: &Rc<Tree>, keys: &Names, set: Option<u8>) -> Tree {
        let (columns, tag) = (below.columns(), set.unwrap_or(0));
        let counts =
            Names::from_iter(columns.iter().filter(|own| own.starts_with("rows ")).cloned());
        let mut made = Vec::<Made>::from_iter(
            (keys & &columns).into_iter().map(|own| (own.clone(), [own].into(), None)),
        );
        let mut needs_count = false;
        for (at, (function, column)) in self.measures.iter().enumerate() {
            let part = columns.iter().find(|own| own.starts_with(&format!("m{at} ")));
            let mut from = part.map_or_else(|| column & &columns, |own| [own.clone()].into());
            if from.is_empty() {
                needs_count |= *function != "min";
                continue;
            }
            let is_foreign = |count: &&String| {
                *function == "sum"
                    && part.is_none_or(|own| own.split(' ').nth(1) != count.split(' ').nth(1))
            };
            from.extend(counts.iter().filter(is_foreign).cloned());
            made.push((format!("m{at} {tag}"), from, Some((*function).to_owned())));
        }
        let function = if counts.is_empty() { "count" } else { "sum" };
        made.extend(
            needs_count.then(|| (format!("rows {tag}"), counts, Some(function.to_owned()))),
        );
        Tree::Group(made, Rc::clone(below))
    }

    fn has_plan(&self, destination: &str, may: &impl Fn(&Tree, &str) -> bool) -> bool {
        self.plans((1 << self.tables.len()) - 1, may).into_iter().any(|(tree, at)| {
            match self.measures.is_empty() {
                true => at.contains(destination),
                false => brought(self.grouped(&tree, &self.columns, None), &at, may)
                    .1
                    .contains(destination),
            }
        })
    }
}

/// A plan that can run `at` some locations, with those and all that it may be shipped to.
fn brought(tree: Tree, at: &Names, may: &impl Fn(&Tree, &str) -> bool) -> (Rc<Tree>, Names) {
    let all = LOCATIONS
        .into_iter()
        .filter(|own| at.contains(*own) || may(&tree, own))
        .map(str::to_owned)
        .collect();
    (tree.into(), all)
}

fn tree_of(node: &Node, plan: &Plan) -> Rc<Tree> {
    let is_read = |id: &ColumnId| plan.scope.tables.iter().any(|own| own.columns.contains(id));
    let name = |id: ColumnId| if is_read(&id) { plan.scope[id].name.clone() } else { id.name() };
    let names = |own: &Scalar| Names::from_iter(own.columns().into_iter().map(name));
    let (made, below) = (
        |(id, own): &(ColumnId, Scalar)| (name(*id), names(own), None),
        |at: usize| tree_of(&node.inputs[at], plan),
    );
    let chosen = |rows: Rc<Tree>, own: &Scalar| {
        let least = own.parts().find_map(|part| {
            if let Scalar::Literal(Literal(ScalarValue::Int64(least))) = part {
                *least
            } else {
                None
            }
        });
        Rc::new(Tree::Choose(names(own), least, rows))
    };
    match &node.operator {
        Operator::Scan(id) => Tree::Scan(
            plan.scope[*id].name.parse().unwrap(),
            plan.scope[*id].columns.iter().copied().map(name).collect(),
        )
        .into(),
        Operator::Filter(all) => all.iter().fold(below(0), chosen),
        Operator::Join(_, all) => all.iter().fold(Tree::Pair(below(0), below(1)).into(), chosen),
        Operator::Project(columns) => {
            Tree::Compute(columns.iter().map(made).collect(), below(0)).into()
        }
        Operator::Aggregate { keys, measures } => {
            let measures = measures
                .iter()
                .map(|(id, own)| (name(*id), names(&own.arguments[0]), Some(own.function.clone())));
            Tree::Group(keys.iter().map(made).chain(measures).collect(), below(0)).into()
        }
        _ => below(0),
    }
}

/// The same query, with other policies on its tables.
fn under(mut query: Lifted, laws: &[Law], mode: Mode, world: &World) -> Lifted {
    for table in &mut query.tables {
        let own = laws
            .iter()
            .filter(|law| law.table.to_string() == table.shape.name)
            .filter_map(Law::text);
        let policy = |text: String| {
            Expression::parse(&text)?.policy(
                &text,
                &table.site.name,
                &[&table.shape],
                &world.home().state(),
            )
        };
        table.book =
            Arc::new(Book { mode, policies: own.map(|text| policy(text).unwrap()).collect() });
    }
    query
}

#[test]
fn a_plan_is_found_just_where_there_is_one_and_the_checker_accepts_it() {
    let (world, mut outcomes) = (World::new(), [0; 3]);
    for table in TABLES {
        world.write(
            &format!("{table}/{table}.csv"),
            &format!("{}\n1,1,1,1,1\n", of(table, "kjgvf").join(",")),
        );
        world.run(&format!("CREATE SITE site_{table} AT at_{table} LOCATION '$DIR/{table}'"));
    }
    for_each_seed(100, |seed| {
        let random = &mut Rng::with_seed(seed);
        let (query, destination) = (Query::random(random), LOCATIONS[random.usize(..4)]);
        let Planned { lifted, plan: cheapest, .. } =
            world.at(destination).planned(&Sites::default(), Optimizer::Traditional, &query.text());
        for _ in 0..10 {
            let laws = Vec::from_iter(
                (0..12)
                    .map(|at| Law::random(random, TABLES[at % 3]))
                    .filter(|law| law.text().is_some()),
            );
            let mode = if random.bool() { Mode::Strict } else { Mode::Paper };
            let (lifted, may) =
                (under(lifted.clone(), &laws, mode, &world), |tree: &Tree, at: &str| {
                    // Nothing can run where there is no site, unless the query is asked there.
                    (at != "elsewhere" || at == destination)
                        && tree.may_be_at(at, &laws, mode == Mode::Strict)
                });
            let judge = Judge::of(&world.home(), &lifted.tables);
            let plan = Optimizer::Compliant.plan(&lifted, cheapest.places.clone(), &judge);
            let is_accepted = |plan: &Plan| {
                plan.ships().iter().all(|own| {
                    !plan.crosses_border(own)
                        || may(&tree_of(own.cargo(), plan), &plan[own.to].location)
                })
            };
            let case = || {
                format!(
                    "{mode}, at {destination}: {}\n{:#?}",
                    query.text(),
                    Vec::from_iter(laws.iter().filter_map(Law::text))
                )
            };
            let runs = judge.check(&plan).is_ok();
            assert_eq!(plan.check(), Ok(()), "{}", case());
            assert_eq!(is_accepted(&plan), runs, "{}", case());
            assert_eq!(query.has_plan(destination, &may), runs, "{}", case());
            outcomes[usize::from(runs) + usize::from(is_accepted(&cheapest))] += 1;
        }
    });
    // Some are refused, some need a plan other than the cheapest, and some do not.
    assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
}
