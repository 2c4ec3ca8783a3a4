//! Whether a plan is well formed. A host asks that before it judges one, since the judge follows ids:
//! a plan that gave one id to two columns could have the one judged and the other shipped.

use std::collections::{BTreeSet, HashSet};

use super::{ColumnId, Node, Operator, PlaceId, Plan, Scalar, TableId};

const MAX_OPERATORS: usize = 10_000;

struct Checker<'a> {
    plan: &'a Plan,
    defined: HashSet<ColumnId>,
    scanned: HashSet<TableId>,
    operators: usize,
}

type Checked<T> = Result<T, &'static str>;

impl Plan {
    pub fn check(&self) -> Checked<()> {
        let sites = BTreeSet::from_iter(self.places.iter().map(|place| &place.site));
        ensure(sites.len() == self.places.len(), "two of its places are one site")?;
        ensure(
            self.places.first().is_some_and(|place| place.site.is_none()),
            "it has no destination",
        )?;
        ensure(matches!(self.root.operator, Operator::Ship(_)), "it does not end with a SHIP")?;
        let (defined, scanned) = Default::default();
        let mut checker = Checker { plan: self, defined, scanned, operators: 0 };
        checker.columns(&self.root, PlaceId::DESTINATION)?;
        ensure(checker.scanned.len() == self.scope.tables.len(), "one of its tables is not read")
    }
}

impl Checker<'_> {
    /// Checks an operator that runs at a place, and gives its columns.
    fn columns(
        &mut self,
        Node { operator, inputs }: &Node,
        mut at: PlaceId,
    ) -> Checked<Vec<ColumnId>> {
        self.operators += 1;
        ensure(self.operators <= MAX_OPERATORS, "it has over 10,000 operators")?;
        let count = match operator {
            Operator::Scan(_) => 0,
            Operator::Join(..) => 2,
            Operator::Union(_) => inputs.len().max(1),
            _ => 1,
        };
        ensure(inputs.len() == count, "an operator has the wrong number of inputs")?;
        if let Operator::Ship(from) = *operator {
            ensure((from.0 as usize) < self.plan.places.len(), "a place is unknown")?;
            at = from;
        }
        let inputs =
            inputs.iter().map(|input| self.columns(input, at)).collect::<Checked<Vec<_>>>()?;
        let known = HashSet::<_>::from_iter(inputs.concat());
        let is_sound = |part: &Scalar| match part {
            Scalar::Column(id) => known.contains(id),
            Scalar::Literal(_) => true,
            Scalar::Call(function, arguments) => function.takes(arguments.len()),
        };
        ensure(
            operator.scalars().into_iter().flat_map(Scalar::parts).all(is_sound),
            "an expression is malformed",
        )?;
        let scope = &self.plan.scope;
        let passed = match operator {
            Operator::Scan(id) => {
                let table = scope.tables.get(id.0 as usize).filter(|_| self.scanned.insert(*id));
                let is_there =
                    table.is_some_and(|own| self.plan[at].site.as_ref() == Some(&own.site));
                ensure(is_there, "a table is read twice, or not at its site")
                    .map(|()| HashSet::new())?
            }
            Operator::Union(columns) => {
                let fits = |each: &Vec<_>| {
                    each.len() == count
                        && each.iter().zip(&inputs).all(|(id, own)| own.contains(id))
                };
                ensure(columns.iter().all(|(_, each)| fits(each)), "a union is malformed")
                    .map(|()| HashSet::new())?
            }
            Operator::Project(named) | Operator::Aggregate { keys: named, .. } => {
                named.iter().filter(|own| **own == own.0.passed()).map(|(id, _)| *id).collect()
            }
            _ => known,
        };
        let columns = operator.columns(scope, inputs);
        let is_fine = |id: &ColumnId| {
            passed.contains(id)
                || ((id.0 as usize) < scope.columns.len() && self.defined.insert(*id))
        };
        let is_each_once = HashSet::<_>::from_iter(&columns).len() == columns.len();
        ensure(
            columns.iter().all(is_fine) && is_each_once,
            "a column is unknown, or defined twice",
        )?;
        Ok(columns)
    }
}

fn ensure(holds: bool, otherwise: &'static str) -> Checked<()> {
    if holds { Ok(()) } else { Err(otherwise) }
}
