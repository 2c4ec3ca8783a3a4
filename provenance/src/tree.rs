//! An explanation as text.

use std::fmt::{self, Write};

use foldhash::HashSet;

use crate::{Cause, Explanation, Finding, Step};

/// How many steps a tree shows, how deep it goes, and how many sources follow one that is cut.
const MAX_STEPS: usize = 60;
const MAX_DEPTH: usize = 24;
const MAX_SOURCES: usize = 10;

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tree = Tree { steps: &self.steps, shown: HashSet::default(), lines: 0, cut: false };
        match self.roots[..] {
            [] if self.subject.value.is_some() => write!(f, "{}, untraced", self.subject)?,
            [] => write!(f, "{} has no value", self.subject)?,
            [only] => tree.step(f, only, "")?,
            _ => {
                write!(f, "{}", self.subject)?;
                tree.branches(f, &self.roots, "")?;
            }
        }
        if tree.cut {
            let sources = self.sources();
            let first = sources[..sources.len().min(MAX_SOURCES)].join(", ");
            let more = if sources.len() > MAX_SOURCES { ", …" } else { "" };
            let (steps, sources) = (self.steps.len(), sources.len());
            write!(f, "\nin all, steps: {steps}; sources: {sources} ({}{more})", Plain(&first))?;
        }
        Ok(())
    }
}

struct Tree<'a> {
    steps: &'a [Step],
    shown: HashSet<usize>,
    lines: usize,
    cut: bool,
}

impl Tree<'_> {
    fn step(&mut self, f: &mut fmt::Formatter<'_>, position: usize, indent: &str) -> fmt::Result {
        let step = &self.steps[position];
        self.lines += 1;
        write!(f, "{step}")?;
        match self.shown.insert(position) || step.cause.from().is_empty() {
            true => self.branches(f, step.cause.from(), indent),
            false => f.write_str(" (as above)"),
        }
    }

    fn branches(
        &mut self,
        f: &mut fmt::Formatter<'_>,
        steps: &[usize],
        indent: &str,
    ) -> fmt::Result {
        for (done, &step) in steps.iter().enumerate() {
            let left = steps.len() - done;
            if self.lines >= MAX_STEPS || indent.chars().count() >= 3 * MAX_DEPTH {
                self.cut = true;
                return write!(f, "\n{indent}└─ … {left} more");
            }
            let (branch, below) = if left == 1 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            write!(f, "\n{indent}{branch}")?;
            self.step(f, step, &format!("{indent}{below}"))?;
        }
        Ok(())
    }
}

/// As in `low[2013-05-09] = Min(-10.5)`.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Plain(&self.cell))?;
        self.key.iter().try_for_each(|key| write!(f, "[{}]", Plain(key)))?;
        self.value.iter().try_for_each(|value| write!(f, " = {}", Plain(value)))
    }
}

/// As in `low[2013-05-09] = Min(-10.5), by "daily low" on JFK`.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, ", self.written)?;
        match &self.cause {
            Cause::Told { source } => write!(f, "told by {}", Plain(source))?,
            Cause::Unknown { source } => return write!(f, "untraced, {}", Plain(source)),
            Cause::Derived { propagator, .. } => write!(f, "by \"{}\"", Plain(propagator))?,
            Cause::Viewed { searched, .. } if searched.is_empty() => f.write_str("a view")?,
            Cause::Viewed { searched, .. } => {
                write!(f, "a view that searched {}", Plain(&searched.join(", ")))?;
            }
        }
        self.host.iter().try_for_each(|host| write!(f, " on {}", Plain(host)))?;
        f.write_str(if self.retracted { " (retracted)" } else { "" })
    }
}

/// Text from users or peers, which must not add lines to a tree or steer a terminal.
struct Plain<'a>(&'a str);

impl fmt::Display for Plain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character.is_control() {
            true => write!(f, "{}", character.escape_default()),
            false => f.write_char(character),
        })
    }
}
