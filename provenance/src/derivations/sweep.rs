//! Freeing the derivations that are not marked as needed.

use propnet_runtime::hooks::Stamp;

use super::position::{List, Position};
use super::{Derivations, Marks};

impl Derivations {
    /// Drops a derivation's parents. They go on listing it until the [`sweep`](Self::sweep), which
    /// must come next.
    pub fn cut(&mut self, stamp: Stamp) {
        match Position::of(stamp) {
            Position { list: List::Inputs, .. } => {}
            Position { list: List::Narrow, at } => self.narrow[at] = [None; 2],
            Position { list: List::Wide, at } => self.wide[at] = 0..0,
        }
    }

    /// Frees all but the `needed`, which must include their own parents.
    pub fn sweep(&mut self, needed: &Marks) {
        let mut templates = vec![false; self.templates.len()];
        for (list, columns) in List::ALL.into_iter().zip(&mut self.lists) {
            columns.last_use.fill(None);
            columns.free.clear();
            // From the last, so that stamps are given again in ascending order.
            for at in (0..columns.rows.len()).rev() {
                let stamp = Position { list, at }.stamp();
                if needed.contains(stamp) {
                    templates[columns.common(at).template.index()] = true;
                } else {
                    columns.free.push(at as u32);
                    self.fallen.remove(stamp);
                }
            }
        }
        self.templates.retain(|id| templates[id.index()]);

        let wide_uses = std::mem::take(&mut self.wide_uses);
        let kept = |list: List, len| {
            (0..len).filter(move |&at| needed.contains(Position { list, at }.stamp()))
        };
        for at in kept(List::Wide, self.wide.len()) {
            let parents = wide_uses[self.wide_range(at)].iter();
            self.link_wide(at, parents.map(|(used, _)| used.parent));
        }
        self.unlinked.extend(kept(List::Narrow, self.narrow.len()).map(|at| at as u32));
        self.link();
        self.unlinked = Vec::new();
    }
}
