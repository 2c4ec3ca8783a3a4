//! The numbers that a cache's processes share. Each is a guide and no more, so a lost update does no harm.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{SystemTime, UNIX_EPOCH};

use memmap2::MmapRaw;
use rustix::fs::{FallocateFlags, fallocate};

use super::Key;

const PAGES: usize = 0;
const BAR: usize = 1;
const USES: usize = 2;
const HOUR: usize = 3;
const FIRST_COUNTER: usize = 4;
/// Uses are counted in a count-min sketch, which has no room for names, and so also knows what is not cached.
const COUNTERS: usize = 1 << 18;
const BYTES: usize = (FIRST_COUNTER + COUNTERS) * size_of::<u32>();

#[derive(Debug)]
pub(super) struct Ledger(MmapRaw);

impl Ledger {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        // Were its pages only promised, a full memory would end the process at their first use.
        fallocate(&file, FallocateFlags::empty(), 0, BYTES as u64)?;
        memmap2::MmapOptions::new().len(BYTES).map_raw(&file).map(Self)
    }

    /// No fewer than the entries take. It is changed under the folder's lock.
    pub fn pages(&self) -> &AtomicU32 {
        &self.words()[PAGES]
    }

    /// The worth that was last found too low to make room for.
    pub fn bar(&self) -> f32 {
        f32::from_bits(self.words()[BAR].load(Relaxed))
    }

    pub fn set_bar(&self, worth: f32) {
        self.words()[BAR].store(worth.to_bits(), Relaxed);
    }

    pub fn uses(&self, key: Key) -> u32 {
        self.counters(key).into_iter().map(|own| own.load(Relaxed)).min().unwrap_or(0)
    }

    pub fn count(&self, key: Key) {
        self.age();
        let more = self.uses(key).saturating_add(1);
        self.counters(key).iter().for_each(|own| _ = own.fetch_max(more, Relaxed));
    }

    /// Halves all counts for each hour, and before the sketch fills up. Only the second forgets a single
    /// use, so that what is read once a day still gets in.
    fn age(&self) {
        let (words, since) = (self.words(), SystemTime::now().duration_since(UNIX_EPOCH));
        let hour = (since.unwrap_or_default().as_secs() / 3600) as u32;
        let hours = hour.saturating_sub(words[HOUR].swap(hour, Relaxed)).min(31);
        let is_full = (words[USES].fetch_add(1, Relaxed) as usize + 1).is_multiple_of(COUNTERS);
        if hours > 0 || is_full {
            for counter in &words[FIRST_COUNTER..] {
                let count = counter.load(Relaxed);
                counter.store(count.div_ceil(1 << hours) >> u32::from(is_full), Relaxed);
            }
            self.set_bar(0.0);
        }
    }

    fn counters(&self, Key(key): Key) -> [&AtomicU32; 3] {
        [0, 32, 64].map(|shift| &self.words()[FIRST_COUNTER + (key >> shift) as usize % COUNTERS])
    }

    #[allow(
        unsafe_code,
        reason = "a call to the system for each count would cost more than a small entry saves"
    )]
    fn words(&self) -> &[AtomicU32] {
        // SAFETY: the map starts at a page and has `BYTES`, the file is never shortened, and all that use it do so by atomics.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), BYTES / size_of::<u32>()) }
    }
}
