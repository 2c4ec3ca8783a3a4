//! A blueprint as a Graphviz drawing.

use std::fmt::{self, Write};

use indexmap::IndexSet;

use super::{Blueprint, CellSpec, Contents};
use crate::hooks::Wired;
use crate::id::CellId;

impl Blueprint {
    /// The network in Graphviz's DOT language, for `dot -Tsvg`.
    ///
    /// Cells are ellipses, with a double outline if they are mirrored and a dashed one if they are
    /// views. Propagators are boxes. A family is drawn as one cell, and propagators with the same
    /// name between the same cells as one box with their number.
    pub fn to_dot(&self) -> String {
        Drawing(self).to_string()
    }
}

struct Drawing<'a>(&'a Blueprint);

impl Drawing<'_> {
    fn spec(&self, cell: CellId) -> Option<&CellSpec> {
        self.0.cells.get(cell.index().checked_sub(self.0.first_cell)?)
    }

    fn cells(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plan = self.0;
        let with_followers = |&cell| {
            let followers = self.spec(cell).into_iter().flat_map(CellSpec::travelling);
            followers.chain([cell])
        };
        let shared: IndexSet<_> = plan.shared.iter().flat_map(with_followers).collect();
        for (id, cell) in (plan.first_cell..).zip(&plan.cells) {
            let look = match cell.contents {
                Contents::Lattice { .. } => "",
                Contents::View { .. } => ", style=dashed",
                Contents::Companion { .. } | Contents::Fed { .. } => {
                    ", color=gray45, fontcolor=gray45"
                }
            };
            let outlines = if shared.contains(&CellId::new(id, &cell.name)) { 2 } else { 1 };
            let (name, signature) = (Escaped(&cell.name), cell.signature());
            let label = format!("{name}\\n{}", Escaped(&signature));
            writeln!(f, "  c{id} [label=\"{label}\", peripheries={outlines}{look}];")?;
            for follower in cell.travelling() {
                writeln!(f, "  c{id} -> c{} [style=dotted, dir=none];", follower.index())?;
            }
        }
        Ok(())
    }

    fn propagators(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (id, Wired { name, count, inputs, outputs }) in
            Wired::all(&self.0.propagators).enumerate()
        {
            let times = if count > 1 { format!(" × {count}") } else { String::new() };
            writeln!(f, "  p{id} [label=\"{}{times}\", shape=box];", Escaped(&name))?;
            inputs.iter().try_for_each(|input| writeln!(f, "  c{} -> p{id};", input.index()))?;
            outputs.iter().try_for_each(|output| writeln!(f, "  p{id} -> c{};", output.index()))?;
            for (input, output) in inputs.iter().flat_map(|i| outputs.iter().map(move |o| (*i, *o)))
            {
                self.junction(f, id, input, output)?;
            }
        }
        Ok(())
    }

    /// Where a propagator passes stamps from one companion to another.
    fn junction(
        &self,
        f: &mut fmt::Formatter<'_>,
        by: usize,
        input: CellId,
        output: CellId,
    ) -> fmt::Result {
        let companion = |cell| self.spec(cell)?.companion;
        let (Some(from), Some(to)) = (companion(input), companion(output)) else { return Ok(()) };
        let Some(Contents::Companion { junction, .. }) = self.spec(to).map(|to| &to.contents)
        else {
            return Ok(());
        };
        let node = format!("p{by}_{}_{}", input.index(), output.index());
        let look = "color=gray45, fontcolor=gray45";
        writeln!(f, "  {node} [label=\"{}\", shape=diamond, {look}];", Escaped(junction))?;
        writeln!(f, "  c{} -> {node} -> c{} [{look}];", from.index(), to.index())?;
        writeln!(f, "  p{by} -> {node} [style=dotted, {look}];")
    }
}

impl fmt::Display for Drawing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "digraph \"{}\" {{\n  rankdir=LR;", Escaped(&self.0.name))?;
        self.cells(f)?;
        self.propagators(f)?;
        writeln!(f, "}}")
    }
}

impl CellSpec {
    fn travelling(&self) -> impl Iterator<Item = CellId> {
        self.followers.iter().copied().chain(self.companion)
    }
}

/// Text for a quoted DOT string.
struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '"' | '\\' => write!(f, "\\{character}"),
            '&' => f.write_str("&amp;"),
            _ if character.is_control() => f.write_char(' '),
            _ => f.write_char(character),
        })
    }
}
