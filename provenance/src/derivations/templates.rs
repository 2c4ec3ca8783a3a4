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
pub(super) struct TemplateId(pub u32);

impl TemplateId {
    /// That of a stamp that is free.
    pub const BLANK: Self = Self(0);
}

pub(super) struct Templates {
    list: Vec<Template>,
    ids: HashMap<Template, TemplateId>,
    free: Vec<TemplateId>,
    /// The last that was looked up, which in a batch is always the next.
    recent: (Template, TemplateId),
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
        if self.recent.0 != template {
            self.recent = (template, self.look_up(template));
        }
        self.recent.1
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
        self.recent = (self.get(TemplateId::BLANK), TemplateId::BLANK);
    }
}

impl Default for Templates {
    fn default() -> Self {
        let blank = Template { cell: None, origin: Origin::Outside, basis: Basis::Unknown };
        let recent = (blank, TemplateId::BLANK);
        Self { list: vec![blank], ids: HashMap::default(), free: Vec::new(), recent }
    }
}
