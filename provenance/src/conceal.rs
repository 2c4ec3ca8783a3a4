//! An explanation for someone who may not see all its data.

use std::hash::BuildHasher;

use crate::{Cause, Explanation, Finding};

impl Explanation {
    /// Takes out the keys and values of the cells that are `secret`.
    pub(crate) fn conceal(&mut self, secret: impl Fn(&str) -> bool) {
        let findings =
            self.steps.iter_mut().map(|step| &mut step.written).chain([&mut self.subject]);
        let mut concealed = false;
        for Finding { key, value, .. } in findings.filter(|finding| secret(&finding.cell)) {
            (*key, *value, concealed) = (None, None, true);
        }
        if concealed {
            self.shuffle();
        }
    }

    /// The order of the steps follows that of the keys. This gives them one that follows only from
    /// what they still show, in which each is still after those that it rests on.
    fn shuffle(&mut self) {
        let hasher = foldhash::quality::FixedState::default();
        let mut ranks = Vec::<(usize, u64)>::new();
        for step in &self.steps {
            let mut below = Vec::from_iter(step.cause.from().iter().map(|&from| ranks[from]));
            below.sort_unstable();
            ranks.push((
                below.last().map_or(0, |deepest| deepest.0 + 1),
                hasher.hash_one((step.to_string(), below)),
            ));
        }
        let mut steps = Vec::from_iter(std::mem::take(&mut self.steps).into_iter().enumerate());
        steps.sort_by_key(|(old, _)| ranks[*old]);
        let mut moved_to = vec![0; steps.len()];
        steps.iter().enumerate().for_each(|(new, (old, _))| moved_to[*old] = new);

        let renumber = |positions: &mut Vec<usize>| {
            positions.iter_mut().for_each(|position| *position = moved_to[*position]);
            positions.sort_unstable();
        };
        renumber(&mut self.roots);
        for (_, mut step) in steps {
            if let Cause::Derived { from, .. } | Cause::Viewed { from, .. } = &mut step.cause {
                renumber(from);
            }
            self.steps.push(step);
        }
    }
}
