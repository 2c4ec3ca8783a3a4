//! Plans over sites: what the optimizer searches, the judge reads and the hosts are sent.
//!
//! They are not DataFusion's, for three reasons. A column has one id throughout, so that it can be
//! followed. There are few operators, so that a host can judge all that it runs. And their form on the
//! wire is ours to keep.

mod check;
mod lift;
mod literal;
mod lower;
mod scalar;
mod words;

use std::collections::BTreeSet;
use std::ops::Index;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

pub(crate) use self::lift::{Lifted, Lifter};
pub(crate) use self::literal::{Kind, Literal};
pub(crate) use self::lower::Lowering;
pub(crate) use self::scalar::{Function, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ColumnId(pub u32);

/// One reading of a table. A table that is joined to itself has two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct TableId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct PlaceId(pub u32);

/// What a plan's ids stand for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scope {
    pub tables: Vec<Table>,
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Table {
    pub site: String,
    pub name: String,
    /// Those that are read.
    pub columns: Vec<ColumnId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    pub kind: Kind,
}

/// Where operators can run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    /// The destination has none.
    pub site: Option<String>,
    pub location: String,
    /// The name in the certificate of the process that runs there, if hosts are deployed.
    pub host: Option<String>,
}

/// Its root is a SHIP to the destination.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub scope: Scope,
    pub places: Vec<Place>,
    pub root: Arc<Node>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Node {
    pub operator: Operator,
    pub inputs: Vec<Arc<Self>>,
}

/// Each names its columns. One that is passed on keeps its id.
pub(crate) type Named<T> = Vec<(ColumnId, T)>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Operator {
    Scan(TableId),
    Filter(Vec<Scalar>),
    Project(Named<Scalar>),
    Join(JoinKind, Vec<Scalar>),
    Aggregate {
        keys: Named<Scalar>,
        measures: Named<Measure>,
    },
    Sort(Vec<SortKey>),
    Limit {
        skip: usize,
        fetch: Option<usize>,
    },
    /// For each of its columns, that of each input.
    Union(Named<Vec<ColumnId>>),
    /// Its input runs at this place, and its rows go to where its parent runs.
    Ship(PlaceId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum JoinKind {
    Inner,
    Left,
    Full,
    Semi,
    Anti,
}

/// A call of an aggregate function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Measure {
    pub function: String,
    pub arguments: Vec<Scalar>,
    pub is_distinct: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SortKey {
    pub value: Scalar,
    pub is_ascending: bool,
    pub nulls_first: bool,
}

/// One SHIP of a plan.
#[derive(Clone, Debug)]
pub(crate) struct Ship {
    /// The operator, whose input is what is shipped.
    pub node: Arc<Node>,
    pub from: PlaceId,
    pub to: PlaceId,
}

impl PlaceId {
    pub const DESTINATION: Self = Self(0);
}

impl Scope {
    pub fn add_column(&mut self, name: impl Into<String>, kind: DataType) -> ColumnId {
        self.columns.push(Column { name: name.into(), kind: Kind(kind) });
        ColumnId(self.columns.len() as u32 - 1)
    }

    pub fn kind(&self, column: ColumnId) -> &DataType {
        &self[column].kind.0
    }

    /// Some columns, each named by its id.
    pub fn schema(&self, columns: &[ColumnId]) -> SchemaRef {
        let each = columns.iter().map(|&id| Field::new(id.name(), self.kind(id).clone(), true));
        Arc::new(Schema::new(Vec::from_iter(each)))
    }

    pub fn table_ids(&self) -> impl Iterator<Item = TableId> + use<> {
        (0..self.tables.len() as u32).map(TableId)
    }
}

impl ColumnId {
    /// What it is called in DataFusion and in PostgreSQL.
    pub fn name(self) -> String {
        format!("c{}", self.0)
    }

    /// It, as an operator names a column that it passes on.
    pub fn passed(self) -> (Self, Scalar) {
        (self, Scalar::Column(self))
    }
}

impl Table {
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.site, self.name)
    }
}

impl Measure {
    pub fn of(function: &str, argument: Scalar) -> Self {
        Self { function: function.to_owned(), arguments: vec![argument], is_distinct: false }
    }

    pub fn columns(&self) -> BTreeSet<ColumnId> {
        self.arguments.iter().flat_map(Scalar::columns).collect()
    }
}

impl Operator {
    pub fn on(self, inputs: impl IntoIterator<Item = Arc<Node>>) -> Arc<Node> {
        Arc::new(Node { operator: self, inputs: inputs.into_iter().collect() })
    }

    /// Its columns, given those of its inputs.
    pub fn columns(&self, scope: &Scope, mut inputs: Vec<Vec<ColumnId>>) -> Vec<ColumnId> {
        fn ids<T>(named: &Named<T>) -> Vec<ColumnId> {
            named.iter().map(|(id, _)| *id).collect()
        }
        match self {
            Self::Scan(table) => scope[*table].columns.clone(),
            Self::Project(columns) => ids(columns),
            Self::Union(columns) => ids(columns),
            Self::Aggregate { keys, measures } => [ids(keys), ids(measures)].concat(),
            Self::Join(JoinKind::Semi | JoinKind::Anti, _) => inputs.swap_remove(0),
            _ => inputs.concat(),
        }
    }

    pub fn scalars(&self) -> Vec<&Scalar> {
        match self {
            Self::Filter(conditions) | Self::Join(_, conditions) => conditions.iter().collect(),
            Self::Project(columns) => columns.iter().map(|(_, value)| value).collect(),
            Self::Aggregate { keys, measures } => {
                let arguments = measures.iter().flat_map(|(_, measure)| &measure.arguments);
                keys.iter().map(|(_, key)| key).chain(arguments).collect()
            }
            Self::Sort(keys) => keys.iter().map(|key| &key.value).collect(),
            Self::Scan(_) | Self::Limit { .. } | Self::Union(_) | Self::Ship(_) => Vec::new(),
        }
    }
}

impl Node {
    pub fn columns(&self, scope: &Scope) -> Vec<ColumnId> {
        let inputs = match self.operator {
            Operator::Project(_) | Operator::Aggregate { .. } => Vec::new(),
            _ => self.inputs.iter().map(|input| input.columns(scope)).collect(),
        };
        self.operator.columns(scope, inputs)
    }

    /// It and all below it, each after its inputs.
    pub fn all(self: &Arc<Self>) -> Vec<Arc<Self>> {
        self.inputs.iter().flat_map(Self::all).chain([Arc::clone(self)]).collect()
    }

    pub fn tables(self: &Arc<Self>) -> BTreeSet<TableId> {
        let scanned = |node: Arc<Self>| match node.operator {
            Operator::Scan(table) => Some(table),
            _ => None,
        };
        self.all().into_iter().filter_map(scanned).collect()
    }

    /// Whether it has no rows if a table has none.
    pub fn needs(&self, table: TableId) -> bool {
        let mut inputs = self.inputs.iter().map(|input| input.needs(table));
        match &self.operator {
            Operator::Scan(own) => *own == table,
            Operator::Aggregate { keys, .. } if keys.is_empty() => false,
            Operator::Join(JoinKind::Left | JoinKind::Anti, _) => inputs.next() == Some(true),
            Operator::Join(JoinKind::Full, _) | Operator::Union(_) => false,
            _ => inputs.any(|needs| needs),
        }
    }
}

impl Plan {
    /// Each comes after those that it rests on, so the last is the root.
    pub fn ships(&self) -> Vec<Ship> {
        fn gather(node: &Arc<Node>, at: PlaceId, ships: &mut Vec<Ship>) {
            let from = if let Operator::Ship(from) = node.operator { Some(from) } else { None };
            node.inputs.iter().for_each(|input| gather(input, from.unwrap_or(at), ships));
            ships.extend(from.map(|from| Ship { node: Arc::clone(node), from, to: at }));
        }
        let mut ships = Vec::new();
        gather(&self.root, PlaceId::DESTINATION, &mut ships);
        ships
    }

    pub fn crosses_border(&self, ship: &Ship) -> bool {
        self[ship.from].location != self[ship.to].location
    }

    /// The sites that run a part of it.
    pub fn sites(&self) -> BTreeSet<&str> {
        self.ships().iter().filter_map(|ship| self[ship.from].site.as_deref()).collect()
    }
}

impl Ship {
    pub fn cargo(&self) -> &Arc<Node> {
        &self.node.inputs[0]
    }
}

impl Index<ColumnId> for Scope {
    type Output = Column;

    fn index(&self, id: ColumnId) -> &Column {
        &self.columns[id.0 as usize]
    }
}

impl Index<TableId> for Scope {
    type Output = Table;

    fn index(&self, id: TableId) -> &Table {
        &self.tables[id.0 as usize]
    }
}

impl Index<PlaceId> for Plan {
    type Output = Place;

    fn index(&self, id: PlaceId) -> &Place {
        &self.places[id.0 as usize]
    }
}
