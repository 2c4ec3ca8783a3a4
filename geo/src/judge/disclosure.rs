//! What an operator's rows tell of the tables below it. That follows from the operators alone, and not
//! from where they run or from any policy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::datatypes::DataType;

use crate::plan::{
    ColumnId, Function, JoinKind, Kind, Measure, Named, Node, Operator, Scalar, Scope, TableId,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Disclosure {
    pub columns: BTreeMap<ColumnId, Shown>,
    /// What has chosen, paired, grouped or ordered the rows. With a use that is in a fact comes its position.
    pub hidden: BTreeSet<(Use, Option<usize>)>,
    /// What is true of all the tables' rows that have a part in these, in terms of the tables' own columns.
    pub facts: Vec<Scalar>,
    pub tables: BTreeSet<TableId>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Shown {
    pub uses: BTreeSet<Use>,
    /// The table's own column that it is, if a condition on it says something of that table's rows.
    meaning: Option<ColumnId>,
}

/// A column of a table or, without one, the number of its rows.
pub(crate) type Origin = (TableId, Option<ColumnId>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Use {
    pub origin: Origin,
    /// The aggregates that it has been through. Any one of them may be what a policy allows.
    pub summaries: Vec<Summary>,
    /// Whether it has since been through one that does not go on from the last.
    is_mixed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Summary {
    pub grouping: Arc<Grouping>,
    /// What has been worked out of the column in all, so `count` for a sum of counts. A column that has
    /// only grouped or chosen the rows has none.
    pub function: Option<Arc<str>>,
    /// Whether that function was given the column itself, and nothing else.
    pub is_plain: bool,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Grouping {
    /// The tables below the aggregate.
    pub tables: BTreeSet<TableId>,
    pub keys: BTreeSet<Origin>,
}

impl Disclosure {
    pub fn of(node: &Node, scope: &Scope) -> Self {
        let inputs = node.inputs.iter().map(|input| Self::of(input, scope));
        Self::after(&node.operator, inputs.collect(), scope)
    }

    pub fn after(operator: &Operator, mut inputs: Vec<Self>, scope: &Scope) -> Self {
        if let Operator::Join(kind @ (JoinKind::Left | JoinKind::Full), _) = operator {
            inputs.iter_mut().skip(usize::from(*kind == JoinKind::Left)).for_each(Self::seal);
        }
        let first =
            Vec::from_iter(inputs.iter().take(1).flat_map(|own| own.columns.keys().copied()));
        let mut all = inputs.into_iter().reduce(Self::and).unwrap_or_default();
        match operator {
            Operator::Scan(table) => return Self::scan(*table, scope),
            Operator::Ship(_) => {}
            Operator::Filter(conditions)
            | Operator::Join(JoinKind::Inner | JoinKind::Semi, conditions) => {
                conditions.iter().for_each(|condition| all.require(condition));
            }
            Operator::Join(..) | Operator::Sort(_) => {
                operator.scalars().into_iter().for_each(|own| all.consult(own, None));
            }
            Operator::Limit { .. } => all.seal(),
            Operator::Project(columns) => {
                all.columns = columns
                    .iter()
                    .map(|(id, value)| (*id, all.shown(value, scope.kind(*id), scope)))
                    .collect();
            }
            Operator::Aggregate { keys, measures } => all.aggregate(keys, measures, scope),
            Operator::Union(columns) => {
                let shown = |each: &[ColumnId]| Shown {
                    uses: all.uses(each.iter().copied()),
                    meaning: None,
                };
                all.columns = columns.iter().map(|(id, each)| (*id, shown(each))).collect();
            }
        }
        if let Operator::Join(JoinKind::Semi | JoinKind::Anti, _) = operator {
            all.columns.retain(|id, _| first.contains(id));
        }
        all
    }

    /// What is left of it in rows that show some of its columns, and that others have chosen.
    pub fn narrowed(mut self, shown: &BTreeSet<ColumnId>, consulted: &BTreeSet<ColumnId>) -> Self {
        consulted.iter().for_each(|&id| self.consult(&Scalar::Column(id), None));
        self.columns.retain(|id, _| shown.contains(id));
        self
    }

    fn scan(table: TableId, scope: &Scope) -> Self {
        let plain =
            |column| Use { origin: (table, column), summaries: Vec::new(), is_mixed: false };
        let shown = |id| Shown { uses: [plain(Some(id))].into(), meaning: Some(id) };
        Self {
            columns: scope[table].columns.iter().map(|&id| (id, shown(id))).collect(),
            hidden: [(plain(None), None)].into(),
            facts: Vec::new(),
            tables: [table].into(),
        }
    }

    fn and(mut self, other: Self) -> Self {
        let before = self.facts.len();
        self.hidden
            .extend(other.hidden.into_iter().map(|(own, fact)| (own, fact.map(|at| before + at))));
        self.columns.extend(other.columns);
        self.facts.extend(other.facts);
        self.tables.extend(other.tables);
        self
    }

    /// From here on, rows that fail a condition may still have had a say: in a limit, or by being missed.
    fn seal(&mut self) {
        self.columns.values_mut().for_each(|shown| shown.meaning = None);
    }

    fn require(&mut self, condition: &Scalar) {
        let fact = self.meaning(condition);
        self.consult(condition, fact.is_some().then_some(self.facts.len()));
        self.facts.extend(fact);
    }

    fn consult(&mut self, value: &Scalar, fact: Option<usize>) {
        self.hidden.extend(self.uses(value.columns()).into_iter().map(|own| (own, fact)));
    }

    fn aggregate(&mut self, keys: &Named<Scalar>, measures: &Named<Measure>, scope: &Scope) {
        keys.iter().for_each(|(_, key)| self.consult(key, None));
        let mut columns = BTreeMap::from_iter(
            keys.iter().map(|(id, key)| (*id, self.shown(key, scope.kind(*id), scope))),
        );
        let origins = columns.values().flat_map(|shown| &shown.uses).map(|own| own.origin);
        let grouping = Arc::new(Grouping { tables: self.tables.clone(), keys: origins.collect() });
        let as_key = Summary { grouping, function: None, is_plain: true };
        for shown in columns.values_mut() {
            shown.uses = shown.uses.iter().map(|own| own.through(&as_key)).collect();
        }
        for (id, measure) in measures {
            let is_plain = matches!(&measure.arguments[..], [own] if self.is_plain(own));
            let [own, count] = [&*measure.function, "count"].map(|name| Summary {
                function: Some(name.into()),
                is_plain,
                ..as_key.clone()
            });
            let given = self.uses(measure.columns());
            // What reads no column counts the rows of every table, and so does a sum of some tables' counts.
            let is_count = given.iter().all(|own| own.origin.1.is_none())
                && (given.is_empty() || measure.function == "sum");
            let rows = self.hidden.iter().map(|(own, _)| own).filter(|rows| {
                is_count
                    && rows.origin.1.is_none()
                    && given.iter().all(|own| own.origin != rows.origin)
            });
            let uses = given
                .iter()
                .map(|one| one.through(&own))
                .chain(rows.map(|one| one.through(&count)));
            columns.insert(*id, Shown { uses: uses.collect(), meaning: None });
        }
        self.hidden = self.hidden.iter().map(|(own, fact)| (own.through(&as_key), *fact)).collect();
        self.columns = columns;
    }

    /// A value is converted to the `kind` that its plan gives it, and is then no longer the column that it was.
    fn shown(&self, value: &Scalar, kind: &DataType, scope: &Scope) -> Shown {
        let meaning = value.as_column().and_then(|id| self.columns[&id].meaning);
        Shown {
            uses: self.uses(value.columns()),
            meaning: meaning.filter(|&id| scope.kind(id) == kind),
        }
    }

    fn meaning(&self, value: &Scalar) -> Option<Scalar> {
        value.replacing(&|id| self.columns[&id].meaning.map(Scalar::Column))
    }

    /// Whether a value is a constant, or a table's column as it is or as a wider number.
    fn is_plain(&self, value: &Scalar) -> bool {
        use DataType::{Decimal128, Float64, Int64, UInt64};
        match value {
            Scalar::Literal(_) => true,
            Scalar::Column(id) => self.columns[id].meaning.is_some(),
            Scalar::Call(
                Function::Cast(Kind(Int64 | UInt64 | Float64 | Decimal128(_, 0..))),
                own,
            ) => own[0].as_column().is_some() && self.is_plain(&own[0]),
            Scalar::Call(..) => false,
        }
    }

    fn uses(&self, columns: impl IntoIterator<Item = ColumnId>) -> BTreeSet<Use> {
        columns.into_iter().flat_map(|id| &self.columns[&id].uses).cloned().collect()
    }
}

impl Use {
    fn through(&self, summary: &Summary) -> Self {
        let (mut next, last) =
            (self.clone(), self.summaries.last().and_then(|last| last.function.clone()));
        match (last.as_deref(), summary.function.as_deref()) {
            _ if self.is_mixed => {}
            (None, _) => next.summaries.push(summary.clone()),
            (Some("sum" | "count"), Some("sum"))
            | (Some("min"), Some("min"))
            | (Some("max"), Some("max")) => {
                next.summaries.push(Summary { function: last, ..summary.clone() });
            }
            _ => next.is_mixed = true,
        }
        next
    }
}
