//! Aggregates that are pushed below joins.
//!
//! A row of such an aggregate stands for several, and each of those would have met the rows that it is
//! joined to. So it brings its count, and every sum and count that it does not have is scaled by that.

use std::collections::{BTreeMap, BTreeSet};

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator as Sign;

use crate::plan::{ColumnId, Function, Measure, Named, Operator, Scalar, Scope};

/// What a block's result is made of.
pub(super) struct Goal {
    pub terms: Vec<Term>,
    /// What makes the aggregate's own measures of the terms, if it is one that can be done in parts.
    finish: Option<Named<Scalar>>,
}

pub(super) struct Term {
    id: ColumnId,
    role: Role,
    pub columns: BTreeSet<ColumnId>,
}

enum Role {
    Key(Scalar),
    Sum(Scalar),
    /// That of all rows has no argument.
    Count(Option<Scalar>),
    /// A minimum or a maximum.
    Extreme(Measure),
    /// One that is done at the end, and is the same however often a row comes.
    Last(Measure),
}

/// How far some rows have come towards a goal.
#[derive(Clone, Debug, Default)]
pub(super) struct Progress {
    /// A row stands for as many as the product of these.
    counts: Vec<ColumnId>,
    /// By the position of a term: the column that has it, and the count that is in that already.
    done: BTreeMap<usize, (ColumnId, Option<ColumnId>)>,
}

impl Goal {
    /// That of some expressions, with no aggregate.
    pub fn of_columns(columns: &Named<Scalar>) -> Self {
        Self {
            terms: columns.iter().map(|(id, own)| Term::new(*id, Role::Key(own.clone()))).collect(),
            finish: None,
        }
    }

    pub fn of_aggregate(
        keys: &Named<Scalar>,
        measures: &Named<Measure>,
        scope: &mut Scope,
    ) -> Self {
        let mut goal = Self::of_columns(keys);
        let split = Vec::from_iter(
            measures.iter().map(|(id, own)| Some((*id, goal.split(*id, own, scope)?))),
        );
        goal.finish = keys.iter().map(|(id, _)| Some(id.passed())).chain(split).collect();
        goal
    }

    pub fn can_be_split(&self) -> bool {
        self.finish.is_some()
    }

    /// The columns that the terms need of rows that have come so far.
    pub fn needs(&self, progress: &Progress) -> BTreeSet<ColumnId> {
        let each =
            self.terms.iter().enumerate().flat_map(|(at, term)| match progress.done.get(&at) {
                Some(&(column, _)) => BTreeSet::from([column]),
                None => term.columns.clone(),
            });
        each.chain(progress.counts.iter().copied()).collect()
    }

    /// Whether working out the terms for rows that a join drops is unlikely to fail.
    pub fn is_harmless(&self) -> bool {
        self.terms.iter().flat_map(|term| term.role.arguments()).all(Scalar::is_harmless)
    }

    /// Aggregates rows with some `columns`, of which the joins to come need those in `joined`.
    pub fn advance(
        &self,
        before: &Progress,
        columns: &[ColumnId],
        joined: &BTreeSet<ColumnId>,
        scope: &mut Scope,
    ) -> (Operator, Progress) {
        let is_here = |at: usize, term: &Term| {
            before.done.contains_key(&at)
                || (!term.columns.is_empty() && term.columns.iter().all(|id| columns.contains(id)))
        };
        let is_taken =
            |&(at, term): &(usize, &Term)| is_here(at, term) && !matches!(term.role, Role::Last(_));
        let (taken, left): (Vec<_>, Vec<_>) = self.terms.iter().enumerate().partition(is_taken);
        let kept = columns.iter().filter(|id| {
            joined.contains(id) || left.iter().any(|(_, term)| term.columns.contains(id))
        });
        let (mut keys, mut measures) = (Vec::from_iter(kept.map(|id| id.passed())), Vec::new());
        let mut after = Progress::default();
        if left.iter().any(|(_, term)| matches!(term.role, Role::Sum(_) | Role::Count(_))) {
            let count = *after.counts.push_mut(scope.add_column("count(*)", DataType::Int64));
            measures.push((count, before.count(None)));
        }
        for (at, term) in taken {
            let mut fresh = |name: String, scope: &mut Scope| {
                let id = scope.add_column(name, scope.kind(term.id).clone());
                after.done.insert(at, (id, after.counts.first().copied()));
                id
            };
            match before.step(at, term, scope) {
                Ok(measure) => measures.push((fresh(scope.measure(&measure), scope), measure)),
                Err(Scalar::Column(id)) => {
                    keys.extend((!keys.contains(&id.passed())).then(|| id.passed()));
                    after.done.insert(at, (id, None));
                }
                Err(key) => keys.push((fresh(scope.words(&key), scope), key)),
            }
        }
        // With no key, there would be a row even if there were none to aggregate.
        if keys.is_empty() {
            keys.push((scope.add_column("true", DataType::Boolean), Scalar::of(true)));
        }
        (Operator::Aggregate { keys, measures }, after)
    }

    /// The operators that take rows which have come so far to the goal.
    pub fn finish(&self, progress: &Progress, scope: &Scope) -> Vec<Operator> {
        let (mut keys, mut measures) = (Vec::new(), Vec::new());
        for (at, term) in self.terms.iter().enumerate() {
            match progress.step(at, term, scope) {
                Ok(measure) => measures.push((term.id, measure)),
                Err(key) => keys.push((term.id, key)),
            }
        }
        vec![
            Operator::Aggregate { keys, measures },
            Operator::Project(self.finish.clone().unwrap_or_default()),
        ]
    }

    /// Adds the terms of a measure, and gives what makes it of them, unless it cannot be done in parts.
    fn split(&mut self, id: ColumnId, measure: &Measure, scope: &mut Scope) -> Option<Scalar> {
        let kind = scope.kind(id).clone();
        let is_scaled = kind.is_integer()
            || matches!(kind, DataType::Float64 | DataType::Decimal128(_, 0..=30));
        let mut add = |role: Role, kind: &DataType| {
            let term = Term::new(scope.add_column(scope[id].name.clone(), kind.clone()), role);
            Scalar::Column(self.terms.push_mut(term).id)
        };
        Some(match (&*measure.function, &measure.arguments[..], &kind) {
            ("min" | "max", [_], _) => add(Role::Extreme(measure.clone()), &kind),
            _ if measure.is_distinct => add(Role::Last(measure.clone()), &kind),
            ("sum", [value], _) if is_scaled => add(Role::Sum(value.clone()), &kind),
            ("count", [value], _) => {
                let is_of_all = matches!(value, Scalar::Literal(own) if !own.0.is_null());
                let count = add(Role::Count((!is_of_all).then(|| value.clone())), &kind);
                Function::Case.call([
                    Function::IsNull.call([count.clone()]),
                    Scalar::of(0_i64),
                    count,
                ])
            }
            ("avg", [value], DataType::Float64) => {
                let count = add(Role::Count(Some(value.clone())), &DataType::Int64);
                add(Role::Sum(value.clone()), &kind).with(Sign::Divide, count.cast(&kind))
            }
            ("avg", [value], &DataType::Decimal128(_, scale)) if is_scaled => {
                let count = add(Role::Count(Some(value.clone())), &DataType::Int64).cast(&WHOLE);
                let sum = add(Role::Sum(value.clone()), &DataType::Decimal128(38, scale));
                // DataFusion cuts a mean's last digit off, where a division and a cast would round it.
                let step = count.clone().with(
                    Sign::Multiply,
                    Scalar::of(ScalarValue::Decimal128(Some(1), scale as u8 + 1, scale)),
                );
                sum.clone()
                    .with(Sign::Minus, sum.with(Sign::Modulo, step))
                    .with(Sign::Divide, count)
            }
            _ => {
                add(Role::Last(measure.clone()), &kind);
                return None;
            }
        })
    }
}

/// The decimal type that any count fits in.
const WHOLE: DataType = DataType::Decimal128(19, 0);

impl Term {
    fn new(id: ColumnId, role: Role) -> Self {
        Self { id, columns: role.arguments().iter().flat_map(Scalar::columns).collect(), role }
    }
}

impl Role {
    fn arguments(&self) -> &[Scalar] {
        match self {
            Self::Key(value) | Self::Sum(value) => std::slice::from_ref(value),
            Self::Count(value) => value.as_slice(),
            Self::Extreme(measure) | Self::Last(measure) => &measure.arguments,
        }
    }
}

impl Progress {
    /// That of a join of the two.
    pub fn and(&self, other: &Self) -> Self {
        let done = self.done.iter().chain(&other.done).map(|(&at, &own)| (at, own));
        Self { counts: [&self.counts[..], &other.counts].concat(), done: done.collect() }
    }

    /// What an aggregate of these rows does for a term: a measure, or else a key.
    fn step(&self, at: usize, term: &Term, scope: &Scope) -> Result<Measure, Scalar> {
        let (done, within) =
            self.done.get(&at).map(|&(id, count)| (Scalar::Column(id), count)).unzip();
        let sum = |value: Scalar| {
            let kind = scope.kind(term.id);
            let scaled = |weight: Scalar| match kind {
                DataType::Int64 => value.clone().with(Sign::Multiply, weight),
                DataType::Decimal128(..) => value.clone().with(Sign::Multiply, weight.cast(&WHOLE)),
                _ => value.clone().with(Sign::Multiply, weight.cast(kind)),
            };
            Measure::of("sum", self.weight(within.flatten()).map_or_else(|| value.clone(), scaled))
        };
        Ok(match (&term.role, done) {
            (Role::Key(key), done) => return Err(done.unwrap_or_else(|| key.clone())),
            (Role::Sum(_) | Role::Count(_), Some(part)) => sum(part),
            (Role::Sum(value), None) => sum(value.clone()),
            (Role::Count(value), None) => self.count(value.clone()),
            (Role::Extreme(measure), Some(part)) => Measure::of(&measure.function, part),
            (Role::Extreme(measure) | Role::Last(measure), _) => measure.clone(),
        })
    }

    /// Counts the rows that these stand for, or those of them that have a value.
    fn count(&self, value: Option<Scalar>) -> Measure {
        match (self.weight(None), value) {
            (None, value) => Measure::of("count", value.unwrap_or(Scalar::of(1_i64))),
            (Some(weight), None) => Measure::of("sum", weight),
            (Some(weight), Some(value)) => Measure::of(
                "sum",
                Function::Case.call([Function::IsNull.call([value]), Scalar::of(0_i64), weight]),
            ),
        }
    }

    /// The product of all counts but one, unless there is none.
    fn weight(&self, but: Option<ColumnId>) -> Option<Scalar> {
        let others = self.counts.iter().filter(|&&count| Some(count) != but);
        others.map(|&count| Scalar::Column(count)).reduce(|all, one| all.with(Sign::Multiply, one))
    }
}
