//! What every derivation has, in a column each.

use propnet_runtime::hooks::Row;

use super::position::Link;
use super::templates::TemplateId;

const PAGE: usize = 64;

/// What derivations that are made in a row usually share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Common {
    pub template: TemplateId,
    /// For a record, the low half of its number less its position in the list.
    pub offset: u32,
}

impl Common {
    #[inline]
    pub fn new(template: TemplateId, at: usize, low_half: Option<u32>) -> Self {
        Self { template, offset: low_half.map_or(0, |low_half| low_half.wrapping_sub(at as u32)) }
    }
}

enum Page {
    Same(Common),
    Mixed(Box<[Common; PAGE]>),
}

#[derive(Default)]
pub(super) struct Columns {
    pages: Vec<Page>,
    pub rows: Vec<Row>,
    pub last_use: Vec<Option<Link>>,
    /// The positions that can be given again, the last first.
    pub free: Vec<u32>,
}

impl Columns {
    pub fn len(&self) -> usize {
        self.rows.len() - self.free.len()
    }

    /// A position to [`set`](Self::set).
    #[inline]
    pub fn allocate(&mut self) -> usize {
        self.free.pop().map_or_else(
            || {
                self.rows.push(Row::default());
                self.last_use.push(None);
                self.rows.len() - 1
            },
            |at| at as usize,
        )
    }

    #[inline(always)]
    pub fn set(&mut self, at: usize, common: Common, row: Row) {
        self.rows[at] = row;
        match self.pages.get_mut(at / PAGE) {
            None => self.pages.push(Page::Same(common)),
            Some(Page::Same(same)) if *same == common => {}
            Some(Page::Mixed(each)) => each[at % PAGE] = common,
            Some(&mut Page::Same(same)) => {
                let mut each = Box::new([same; PAGE]);
                each[at % PAGE] = common;
                self.pages[at / PAGE] = Page::Mixed(each);
            }
        }
    }

    pub fn common(&self, at: usize) -> Common {
        match &self.pages[at / PAGE] {
            Page::Same(common) => *common,
            Page::Mixed(each) => each[at % PAGE],
        }
    }
}
