//! Who hears of the changes in one shard.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::inbox::Inbox;
use crate::id::TaskId;

/// Each listens to one slot or, with `None`, to all.
pub(super) struct Listeners<V> {
    pub tasks_on_all: Vec<TaskId>,
    tasks_on_slot: Vec<SmallVec<[TaskId; 3]>>,
    /// Most cells have none.
    inboxes: Option<Box<Inboxes<V>>>,
}

struct Inboxes<V> {
    on_all: Vec<Arc<Inbox<V>>>,
    on_slot: HashMap<usize, Vec<Arc<Inbox<V>>>>,
}

impl<V> Listeners<V> {
    pub fn new() -> Self {
        Self { tasks_on_all: Vec::new(), tasks_on_slot: Vec::new(), inboxes: None }
    }

    /// `slots` is how many the shard has.
    pub fn add_task(&mut self, slot: Option<usize>, slots: usize, task: TaskId) {
        let Some(slot) = slot else { return self.tasks_on_all.push(task) };
        self.tasks_on_slot.reserve_exact(slots - self.tasks_on_slot.len());
        self.tasks_on_slot.resize_with(slots, SmallVec::new);
        self.tasks_on_slot[slot].push(task);
    }

    pub fn tasks_on(&self, slot: usize) -> &[TaskId] {
        self.tasks_on_slot.get(slot).map_or(&[], |tasks| tasks)
    }

    pub fn add_inbox(&mut self, slot: Option<usize>, inbox: Arc<Inbox<V>>) {
        let none = || Box::new(Inboxes { on_all: Vec::new(), on_slot: HashMap::default() });
        let inboxes = self.inboxes.get_or_insert_with(none);
        slot.map_or(&mut inboxes.on_all, |slot| inboxes.on_slot.entry(slot).or_default())
            .push(inbox);
    }

    pub fn remove_inbox(&mut self, slot: Option<usize>, inbox: &Arc<Inbox<V>>) {
        let Some(inboxes) = &mut self.inboxes else { return };
        let list =
            slot.map_or(&mut inboxes.on_all, |slot| inboxes.on_slot.entry(slot).or_default());
        list.retain(|other| !Arc::ptr_eq(other, inbox));
        if let Some(slot) = slot.filter(|_| list.is_empty()) {
            inboxes.on_slot.remove(&slot);
        }
    }

    pub fn has_inboxes(&self) -> bool {
        self.inboxes.is_some()
    }

    /// The inboxes that hear of a change to `slot`.
    pub fn inboxes_of(&self, slot: usize) -> impl Iterator<Item = &Arc<Inbox<V>>> {
        let own = self.inboxes.as_ref().and_then(|inboxes| inboxes.on_slot.get(&slot));
        self.inboxes_on_all().iter().chain(own.map_or(&[][..], |own| own))
    }

    pub fn inboxes_on_all(&self) -> &[Arc<Inbox<V>>] {
        self.inboxes.as_ref().map_or(&[], |inboxes| &inboxes.on_all)
    }

    pub fn inboxes_on_slots(&self) -> impl Iterator<Item = &Arc<Inbox<V>>> {
        self.inboxes.iter().flat_map(|inboxes| inboxes.on_slot.values().flatten())
    }
}
