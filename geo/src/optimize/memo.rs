//! The results that a plan may be made of, each with the ways to get it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use super::{Estimates, place_of};
use crate::judge::{Disclosure, Judge, Origin};
use crate::plan::{ColumnId, Lifted, Operator, Place, PlaceId, Scope, TableId};

/// A group comes after all that its ways take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct GroupId(pub usize);

pub(super) struct Memo<'a> {
    pub scope: Scope,
    pub places: Vec<Place>,
    pub groups: Vec<Group>,
    pub estimates: Estimates,
    /// What aggregate policies could allow: the tables of each, and the columns that it may group by.
    pub groupings: Vec<(Vec<TableId>, BTreeSet<Origin>)>,
    /// Without one, all may go everywhere.
    judge: Option<&'a Judge>,
}

/// One result. All of its ways give the same rows, and disclose what the first does, but for their `lapses`.
pub(super) struct Group {
    pub columns: Vec<ColumnId>,
    pub rows: f64,
    pub bytes: f64,
    /// The site of all its tables, if they have one. It is worked out there.
    pub home: Option<PlaceId>,
    pub disclosure: Disclosure,
    /// For each place, how many things it tells that may not go there.
    pub faults: Vec<usize>,
    pub ways: Vec<Way>,
    /// By the position of a way: how many more faults than the first it has at the destination.
    pub lapses: BTreeMap<usize, usize>,
}

/// Operators that run at one place: the first on the inputs, and each other on the one before.
pub(super) struct Way {
    pub inputs: Vec<GroupId>,
    pub steps: Vec<Operator>,
}

impl<'a> Memo<'a> {
    pub fn new(query: &Lifted, places: Vec<Place>, judge: Option<&'a Judge>) -> Self {
        Self {
            scope: query.scope.clone(),
            groups: Vec::new(),
            estimates: Estimates::of(query),
            groupings: judge.map(|judge| judge.groupings(&query.scope)).unwrap_or_default(),
            places,
            judge,
        }
    }

    /// Adds a group with its first way, and marks where it may go.
    pub fn add(&mut self, way: Way) -> GroupId {
        let inputs = || way.inputs.iter().map(|&input| &self[input]);
        let mut columns = Vec::from_iter(inputs().map(|input| input.columns.clone()));
        let mut rows = Vec::from_iter(inputs().map(|input| input.rows));
        let mut disclosures = Vec::from_iter(inputs().map(|input| input.disclosure.clone()));
        for step in &way.steps {
            columns = vec![step.columns(&self.scope, columns)];
            rows = vec![self.estimates.after(step, &rows)];
            if self.judge.is_some() {
                disclosures = vec![Disclosure::after(step, disclosures, &self.scope)];
            }
        }
        let home = match way.steps[0] {
            Operator::Scan(table) => Some(place_of(&self.scope[table].site, &self.places)),
            _ => inputs()
                .map(|input| input.home)
                .reduce(|one, other| one.filter(|_| one == other))
                .flatten(),
        };
        let (columns, rows, disclosure) =
            (columns.concat(), rows[0], disclosures.pop().unwrap_or_default());
        let hearing = self.judge.map(|judge| judge.hear(&self.scope, &disclosure));
        let faults = |place: &Place| {
            hearing.as_ref().map_or(0, |own| own.verdict(&place.location).missing.len())
        };
        let (faults, bytes) = (
            self.places.iter().map(faults).collect(),
            rows * self.estimates.width(&self.scope, &columns),
        );
        self.groups.push(Group {
            columns,
            rows,
            bytes,
            home,
            disclosure,
            faults,
            ways: vec![way],
            lapses: BTreeMap::new(),
        });
        GroupId(self.groups.len() - 1)
    }

    /// Adds a way that may disclose more, as a sum does that is scaled by another table's counts.
    pub fn add_way(&mut self, GroupId(group): GroupId, way: Way) {
        self.add(way);
        let Some(Group { faults, mut ways, .. }) = self.groups.pop() else { return };
        let (group, at) = (&mut self.groups[group], PlaceId::DESTINATION.0 as usize);
        group.lapses.insert(group.ways.len(), faults[at].saturating_sub(group.faults[at]));
        group.ways.append(&mut ways);
    }
}

impl Index<GroupId> for Memo<'_> {
    type Output = Group;

    fn index(&self, id: GroupId) -> &Group {
        &self.groups[id.0]
    }
}
