//! Freeing the derivations that are not marked as needed.

use propnet_runtime::hooks::Stamp;

use super::Derivations;
use super::records::Position;
use super::templates::TemplateId;

/// A set of stamps, as a bit for each.
#[derive(Default)]
pub(crate) struct Marks {
    words: Vec<u64>,
    len: usize,
}

impl Marks {
    /// Returns true if it is new.
    pub fn insert(&mut self, stamp: Stamp) -> bool {
        let ((word, bit), new) = (Self::bit(stamp), !self.contains(stamp));
        if self.words.len() <= word {
            self.words.resize(word + 1, 0);
        }
        self.words[word] |= bit;
        self.len += usize::from(new);
        new
    }

    pub fn contains(&self, stamp: Stamp) -> bool {
        let (word, bit) = Self::bit(stamp);
        self.words.get(word).is_some_and(|word| word & bit != 0)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    fn bit(Stamp(number): Stamp) -> (usize, u64) {
        ((number.get() / u64::BITS) as usize, 1 << (number.get() % u64::BITS))
    }
}

impl Derivations {
    /// Frees all but the `needed`, which must include their own parents.
    pub fn sweep(&mut self, needed: &Marks) {
        [&mut self.inputs.free, &mut self.narrow.free, &mut self.wide.free]
            .into_iter()
            .for_each(Vec::clear);
        let mut templates = vec![false; self.templates.len()];
        // From the last, so that stamps are given again in ascending order.
        for stamp in self.stamps().rev() {
            let head = self.head_mut(stamp);
            head.last_use = None;
            if needed.contains(stamp) {
                templates[head.template().0 as usize] = true;
                continue;
            }
            head.set_template(TemplateId::BLANK);
            match Position::of(stamp) {
                Position::Input(at) => self.inputs.free.push(at as u32),
                Position::Narrow(at) => self.narrow.free.push(at as u32),
                Position::Wide(at) => self.wide.free.push(at as u32),
            }
        }
        self.templates.retain(|id| templates[id.0 as usize]);

        let (wide_uses, mut parents) = (std::mem::take(&mut self.wide_uses), Vec::new());
        for stamp in self.stamps().filter(|&stamp| needed.contains(stamp)) {
            parents.clear();
            match Position::of(stamp) {
                Position::Wide(at) => {
                    parents
                        .extend(wide_uses[self.wide[at].range()].iter().map(|used| used.0.parent));
                }
                _ => parents.extend(self.parents(stamp)),
            }
            self.link(Position::of(stamp), &parents);
        }
    }
}
