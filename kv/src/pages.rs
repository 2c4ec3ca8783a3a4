//! Long answers, a page at a time.

use std::{fmt, vec};

use serde::{Deserialize, Serialize};

use crate::{Result, limits};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Page<T> {
    pub items: Vec<T>,
    /// False if it is known to be the last.
    pub goes_on: bool,
}

impl<T> Page<T> {
    /// Takes no item that it does not keep, since taking one may be recorded.
    pub fn fill(
        mut all: impl Iterator<Item = Result<T>>,
        limit: usize,
        weight: impl Fn(&T) -> usize,
    ) -> Result<Self> {
        let (mut items, mut bytes) = (Vec::new(), 0);
        while items.len() < limit.min(limits::PAGE_ITEMS) && bytes < limits::PAGE_BYTES {
            let Some(item) = all.next().transpose()? else {
                return Ok(Self { items, goes_on: false });
            };
            bytes += weight(&item);
            items.push(item);
        }
        Ok(Self { items, goes_on: true })
    }
}

/// Gets the page after an item, of at most so many.
type Fetch<T> = dyn FnMut(Option<&T>, usize) -> Result<Page<T>> + Send;

/// An answer that is fetched as it is read, up to 1,000 items or 4 MiB at a time. It ends after an error.
#[must_use = "nothing is read until it is iterated"]
pub struct Pages<T> {
    fetch: Box<Fetch<T>>,
    items: vec::IntoIter<T>,
    last: Option<T>,
    /// How many more may be fetched.
    left: usize,
}

impl<T> Pages<T> {
    pub(crate) fn new(
        fetch: impl FnMut(Option<&T>, usize) -> Result<Page<T>> + Send + 'static,
    ) -> Self {
        Self {
            fetch: Box::new(fetch),
            items: vec::IntoIter::default(),
            last: None,
            left: usize::MAX,
        }
    }

    /// Fetches no more than this many. Unlike with `take`, those after them are not recorded as read.
    pub fn limit(self, limit: usize) -> Self {
        Self { left: self.left.min(limit), ..self }
    }
}

impl<T: Clone> Iterator for Pages<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        if self.items.len() == 0 && self.left > 0 {
            let left = std::mem::take(&mut self.left);
            match (self.fetch)(self.last.as_ref(), left) {
                Ok(Page { items, goes_on }) => {
                    self.last = items.last().cloned();
                    self.left = if goes_on && self.last.is_some() {
                        left.saturating_sub(items.len())
                    } else {
                        0
                    };
                    self.items = items.into_iter();
                }
                Err(error) => return Some(Err(error)),
            }
        }
        self.items.next().map(Ok)
    }
}

impl<T> fmt::Debug for Pages<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pages").finish_non_exhaustive()
    }
}
