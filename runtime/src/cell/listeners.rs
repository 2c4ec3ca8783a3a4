//! Who hears of the changes in one shard.

use std::sync::Arc;

use foldhash::HashMap;

use super::chains::Chains;
use super::inbox::Inbox;
use crate::id::{PropagatorId, TaskId};

const NOBODY: TaskId = PropagatorId(u32::MAX).task(0);

/// Each listens to one slot or, with `None`, to all.
pub(super) struct Listeners<V> {
    pub tasks_on_all: Vec<TaskId>,
    /// The first two tasks on each slot, filled up with [`NOBODY`], and any more.
    tasks_on_slot: Vec<[TaskId; 2]>,
    further_tasks: Option<Box<Further>>,
    /// Most cells have none.
    inboxes: Option<Box<Inboxes<V>>>,
}

#[derive(Default)]
struct Further {
    tasks: Chains<TaskId>,
    /// How many there were when each slot's were last put side by side.
    tidy: usize,
}

impl Further {
    #[inline]
    fn wake(&mut self, slot: usize, woken: &mut Vec<TaskId>) {
        if self.tasks.len() > 2 * self.tidy + self.tasks.slots() / 8 {
            self.put_side_by_side();
        }
        self.tasks.of(slot).for_each(|&task| woken.push(task));
    }

    #[cold]
    fn put_side_by_side(&mut self) {
        let scattered = std::mem::take(&mut self.tasks);
        for slot in 0..scattered.slots() {
            scattered.of(slot).for_each(|&task| _ = self.tasks.push(slot, task));
        }
        self.tidy = self.tasks.len();
    }
}

struct Inboxes<V> {
    on_all: Vec<Arc<Inbox<V>>>,
    on_slot: HashMap<usize, Vec<Arc<Inbox<V>>>>,
}

impl<V> Listeners<V> {
    pub fn new() -> Self {
        Self {
            tasks_on_all: Vec::new(),
            tasks_on_slot: Vec::new(),
            further_tasks: None,
            inboxes: None,
        }
    }

    /// Only a family's slots are listened to singly. `slots` is how many of those the shard has.
    pub fn add_task(&mut self, slot: Option<usize>, slots: usize, task: TaskId) {
        let Some(slot) = slot else { return self.tasks_on_all.push(task) };
        if self.tasks_on_slot.is_empty() {
            self.tasks_on_slot = vec![[NOBODY; 2]; slots];
        }
        match self.tasks_on_slot[slot].iter_mut().find(|seat| **seat == NOBODY) {
            Some(seat) => *seat = task,
            None => _ = self.further_tasks.get_or_insert_default().tasks.push(slot, task),
        }
    }

    /// Adds the tasks that listen to just this slot.
    #[inline(always)]
    pub fn wake(&mut self, slot: usize, woken: &mut Vec<TaskId>) {
        let Some(first) = self.tasks_on_slot.get(slot) else { return };
        first.iter().filter(|&&task| task != NOBODY).for_each(|&task| woken.push(task));
        if let Some(further) = &mut self.further_tasks {
            further.wake(slot, woken);
        }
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
