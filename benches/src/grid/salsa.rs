//! A tracked function of a cell. Cells are inputs, so their ids are dense and nothing is interned.

use std::thread;
use std::time::Instant;

use salsa::{Database, DatabaseImpl, Durability, Setter};

use super::{Grid, Reads};
use crate::Result;
use crate::outcome::Outcome;

/// Asking for the far corner first recurses along the grid's longest path.
const STACK: usize = 1 << 30;

#[salsa::input]
struct Input {
    #[returns(copy)]
    number: u32,
}

#[salsa::input]
struct Cell {
    #[returns(copy)]
    rule: Rule,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rule {
    Corner(Input),
    Step(Reads<Cell>),
}

#[salsa::tracked(returns(copy))]
fn value(db: &dyn Database, cell: Cell) -> u32 {
    match cell.rule(db) {
        Rule::Corner(input) => input.number(db),
        Rule::Step(reads) => reads.map(|read| value(db, read)).max() + 1,
    }
}

pub fn on_demand(grid: &Grid) -> Result<Outcome> {
    thread::scope(|scope| {
        let trial = || run(grid, |db, cells| cells.last().map(|&cell| value(db, cell)));
        let thread = thread::Builder::new().stack_size(STACK).spawn_scoped(scope, trial)?;
        thread.join().map_err(|_| "salsa panicked")?
    })
}

pub fn in_order(grid: &Grid) -> Result<Outcome> {
    run(grid, |db, cells| cells.iter().fold(None, |_, &cell| Some(value(db, cell))))
}

fn run(grid: &Grid, far_corner: impl Fn(&DatabaseImpl, &[Cell]) -> Option<u32>) -> Result<Outcome> {
    let started = Instant::now();
    let mut db = DatabaseImpl::new();
    let input = Input::new(&db, 0);
    // The wiring is fixed, and saying so spares salsa from checking it again.
    let cell = |rule| Cell::builder(rule).durability(Durability::NEVER_CHANGE).new(&db);
    let mut cells = Vec::with_capacity(grid.cells());
    cells.push(cell(Rule::Corner(input)));
    for at in 1..grid.cells() {
        cells.push(cell(Rule::Step(grid.reads(at).map(|read| cells[read]))));
    }
    grid.measure(started, |number| {
        input.set_number(&mut db).to(number);
        Ok(far_corner(&db, &cells).ok_or("the grid is empty")?)
    })
}
