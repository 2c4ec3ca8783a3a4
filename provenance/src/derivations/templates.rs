//! What many derivations have in common, kept once.

use foldhash::HashMap;
use propnet_runtime::hooks::CellId;

use super::{Basis, Origin};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Template {
    pub cell: Option<CellId>,
    pub origin: Origin,
    /// A source has only the high half of its record's number here.
    pub basis: Basis,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct TemplateId(u32);

impl TemplateId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Default)]
pub(super) struct Templates {
    list: Vec<Template>,
    ids: HashMap<Template, TemplateId>,
    free: Vec<TemplateId>,
    /// The last that was looked up, which in a batch is always the next.
    recent: Option<(Template, TemplateId)>,
}

impl Templates {
    pub fn get(&self, id: TemplateId) -> Template {
        self.list[id.0 as usize]
    }

    /// A bound on the ids.
    pub fn len(&self) -> usize {
        self.list.len()
    }

    #[inline]
    pub fn id(&mut self, template: Template) -> TemplateId {
        match self.recent {
            Some((recent, id)) if recent == template => id,
            _ => {
                let id = self.look_up(template);
                self.recent.insert((template, id)).1
            }
        }
    }

    #[inline(never)]
    fn look_up(&mut self, template: Template) -> TemplateId {
        *self.ids.entry(template).or_insert_with(|| match self.free.pop() {
            Some(id) => {
                self.list[id.0 as usize] = template;
                id
            }
            None => {
                self.list.push(template);
                TemplateId(self.list.len() as u32 - 1)
            }
        })
    }

    pub fn retain(&mut self, keep: impl Fn(TemplateId) -> bool) {
        self.free.extend(self.ids.extract_if(|_, id| !keep(*id)).map(|(_, id)| id));
        self.recent = None;
    }
}
