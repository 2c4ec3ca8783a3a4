//! From records to those that one firing made them from, or made from them.

use std::io;

use super::marks::Marks;
use super::records::FIRST_RECORD;
use super::{Edges, Records};

impl Edges {
    /// The records that any of these were made from.
    pub fn parents(&self, made: &Records) -> io::Result<Records> {
        self.back_from(made, false)
    }

    /// The records that these are later forms of.
    pub fn replaced(&self, made: &Records) -> io::Result<Records> {
        self.back_from(made, true)
    }

    /// The records that were made from any of these.
    pub fn children(&self, used: &Records) -> io::Result<Records> {
        let (mut reached, mut cursor) =
            (Marks::new(self.partial_results, used.clone()), self.cursor());
        let mut children = Records::default();
        for summary in self.pages.iter().rev() {
            if reached.may_have(&summary.used) {
                for (made, used) in cursor.read(summary)?.pairs() {
                    match made {
                        _ if !reached.has(used) => {}
                        FIRST_RECORD.. => children.insert(made),
                        _ => reached.add(made),
                    }
                }
            }
        }
        Ok(children)
    }

    /// Calls `visit` with each record that was made and each that it was made from with no partial
    /// result between them.
    pub fn each_direct(&self, mut visit: impl FnMut(u64, u64)) -> io::Result<()> {
        let mut cursor = self.cursor();
        for summary in self.pages.iter().rev() {
            let pairs = cursor.read(summary)?.pairs();
            let direct = pairs.filter(|&(made, used)| made.min(used) >= FIRST_RECORD);
            direct.for_each(|(made, used)| visit(made, used));
        }
        Ok(())
    }

    fn back_from(&self, made: &Records, only_replaced: bool) -> io::Result<Records> {
        let (mut wanted, mut cursor) =
            (Marks::new(self.partial_results, made.clone()), self.cursor());
        let mut parents = Records::default();
        for summary in self.pages.iter().filter(|page| page.replaces || !only_replaced) {
            if wanted.may_have(&summary.made) {
                for (made, used) in cursor.read(summary)?.pairs().rev() {
                    match used {
                        _ if !wanted.has(made) => {}
                        FIRST_RECORD.. => parents.insert(used),
                        _ => wanted.add(used),
                    }
                }
            }
        }
        Ok(parents)
    }
}
