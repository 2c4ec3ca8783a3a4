//! A second reading of what policies mean. It shares no code with the judge, and goes the other way: from
//! each column of a result down to the tables. A column of the table `a` is called `a_x`.

use std::collections::BTreeSet;
use std::rc::Rc;

pub type Names = BTreeSet<String>;

#[derive(Clone, Debug)]
pub struct Law {
    pub table: char,
    pub columns: Names,
    pub to: Names,
    /// Its condition is that the table's column `f` is above this.
    pub above: Option<i64>,
    /// Its functions and its groups.
    pub aggregates: Option<(Names, Names)>,
}

/// A column of a step: its name, the columns that it is made of, and its aggregate function if it has one.
pub type Made = (String, Names, Option<String>);

#[derive(Debug)]
pub enum Tree {
    Scan(char, Names),
    /// Rows are chosen by these columns. If it is by one, that must be above the number.
    Choose(Names, Option<i64>, Rc<Self>),
    Pair(Rc<Self>, Rc<Self>),
    Compute(Vec<Made>, Rc<Self>),
    Group(Vec<Made>, Rc<Self>),
}

/// The way from a table's column, or from its rows if that is empty, up to a result.
#[derive(Clone, Debug)]
struct Trail {
    table: char,
    column: String,
    /// Each aggregate on the way, with its function for this column and the tables' columns in its keys.
    passes: Vec<Rc<(Option<String>, Names)>>,
    /// What it must be above, if that is all that it is used for.
    test: Option<i64>,
}

impl Tree {
    pub fn columns(&self) -> Names {
        match self {
            Self::Scan(_, columns) => columns.clone(),
            Self::Choose(.., below) => below.columns(),
            Self::Pair(left, right) => &left.columns() | &right.columns(),
            Self::Compute(made, _) | Self::Group(made, _) => {
                made.iter().map(|own| own.0.clone()).collect()
            }
        }
    }

    fn trails(&self, column: &str) -> Vec<Trail> {
        match self {
            Self::Scan(table, columns) => {
                Vec::from_iter(columns.get(column).map(|own| Trail::new(*table, own)))
            }
            Self::Choose(.., below) => below.trails(column),
            Self::Pair(left, right) => both(left.trails(column), right.trails(column)),
            Self::Compute(made, below) | Self::Group(made, below) => {
                let Some((_, from, function)) = made.iter().find(|own| own.0 == column) else {
                    return Vec::new();
                };
                let given = below.all_trails(from);
                let counts = function.is_some() && given.iter().all(|own| own.column.is_empty());
                let mut rows = if counts { below.hidden() } else { Vec::new() };
                rows.retain(|row| {
                    row.column.is_empty() && given.iter().all(|own| own.table != row.table)
                });
                both(self.passed(given, function.as_deref()), self.passed(rows, Some("count")))
            }
        }
    }

    fn all_trails(&self, columns: &Names) -> Vec<Trail> {
        columns.iter().flat_map(|own| self.trails(own)).collect()
    }

    fn hidden(&self) -> Vec<Trail> {
        match self {
            Self::Scan(table, _) => vec![Trail::new(*table, "")],
            Self::Choose(columns, test, below) => below
                .all_trails(columns)
                .into_iter()
                .map(|own| Trail { test: *test, ..own })
                .chain(below.hidden())
                .collect(),
            Self::Pair(left, right) => both(left.hidden(), right.hidden()),
            Self::Compute(_, below) => below.hidden(),
            Self::Group(_, below) => self.passed(both(below.hidden(), self.keys()), None),
        }
    }

    fn keys(&self) -> Vec<Trail> {
        let Self::Group(made, below) = self else { return Vec::new() };
        made.iter().filter(|own| own.2.is_none()).flat_map(|own| below.all_trails(&own.1)).collect()
    }

    fn passed(&self, mut trails: Vec<Trail>, function: Option<&str>) -> Vec<Trail> {
        if matches!(self, Self::Group(..)) && !trails.is_empty() {
            let keys = Names::from_iter(self.keys().into_iter().map(|own| own.column));
            let pass = Rc::new((function.map(str::to_owned), keys));
            trails.iter_mut().for_each(|own| own.passes.push(Rc::clone(&pass)));
        }
        trails
    }

    /// Whether its rows may be at a location. The table `a` is at `at_a`.
    pub fn may_be_at(&self, location: &str, laws: &[Law], is_strict: bool) -> bool {
        let (shown, hidden) = (self.all_trails(&self.columns()), self.hidden());
        let is_met = |law: &Law| {
            law.above.is_none_or(|least| {
                hidden.iter().any(|own| own.table == law.table && own.test >= Some(least))
            })
        };
        let laws =
            Vec::from_iter(laws.iter().filter(|law| law.to.contains(location) && is_met(law)));
        let is_fine = |own: &Trail| {
            format!("at_{}", own.table) == location || laws.iter().any(|law| own.obeys(law))
        };
        let others = |table: char| {
            shown.iter().filter(move |own| own.table == table && !own.column.is_empty())
        };
        if !is_strict {
            let is_plain =
                |own: &Trail| laws.iter().any(|law| law.aggregates.is_none() && own.obeys(law));
            return shown.iter().all(|own| {
                is_fine(own) || (own.column.is_empty() && others(own.table).all(is_plain))
            });
        }
        let is_excused = |own: &Trail| {
            let repeated = laws.iter().filter(|law| {
                law.table == own.table && law.above.is_some() && law.above == own.test
            });
            let rest = shown
                .iter()
                .chain(&hidden)
                .filter(|other| other.table == own.table && other.test.is_none());
            let (counts, columns): (Vec<_>, Vec<_>) =
                rest.partition(|other| other.column.is_empty());
            repeated.into_iter().any(|law| {
                columns.iter().any(|own| own.obeys(law))
                    || (columns.is_empty() && counts.iter().all(|own| own.obeys(law)))
            })
        };
        shown.iter().all(is_fine) && hidden.iter().all(|own| is_fine(own) || is_excused(own))
    }
}

fn both(mut first: Vec<Trail>, second: Vec<Trail>) -> Vec<Trail> {
    first.extend(second);
    first
}

impl Trail {
    fn new(table: char, column: &str) -> Self {
        Self { table, column: column.to_owned(), passes: Vec::new(), test: None }
    }

    fn obeys(&self, law: &Law) -> bool {
        let is_in = |names: &Names| {
            law.table == self.table && (self.column.is_empty() || names.contains(&self.column))
        };
        let Some((functions, groups)) = &law.aggregates else { return is_in(&law.columns) };
        let mut so_far: Option<&str> = None;
        for (function, keys) in self.passes.iter().map(Rc::as_ref) {
            so_far = match (so_far, function.as_deref()) {
                (None, own) => own,
                (Some("count"), Some("sum")) => so_far,
                (Some("sum" | "min"), own) if own == so_far => own,
                _ => return false,
            };
            if keys.is_subset(groups)
                && so_far
                    .map_or(is_in(groups), |own| functions.contains(own) && is_in(&law.columns))
            {
                return true;
            }
        }
        false
    }
}
