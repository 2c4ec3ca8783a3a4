//! The description of a network.

mod dot;

use std::any::{Any, TypeId};
use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;

use crate::cell::{Layout, Member, Store, Stored};
use crate::error::BuildError;
use crate::handle::{Cell, Family, Table};
use crate::hooks::{Feed, Rewrite, Service, Stamper};
use crate::id::CellId;
use crate::lattice::{Key, Lattice, shape, signature};
use crate::network::{Network, Options};
use crate::propagator::{Recipe, Socket};

/// The cells, propagators and views of a network that is not running yet, or of what is being
/// added to one that is.
///
/// Each cell, family, table and view needs a name of its own. Propagators may share one, and
/// those that one line of code adds under one name take far less memory than those with a name each.
/// Names with `#` in them are kept for what a rewrite adds.
///
/// Its handles also work with any other blueprint that adds the same cells in the same order. Using
/// one with an unlike network panics.
pub struct Blueprint {
    pub(crate) name: Arc<str>,
    /// The id of the first of `cells`. Those before it are running already.
    pub(crate) first_cell: usize,
    pub(crate) cells: Vec<CellSpec>,
    pub(crate) propagators: Vec<PropagatorSpec>,
    /// The position in `propagators` of each that takes members, by its type and its name's hash.
    by_type_and_name: HashMap<(TypeId, u64), usize>,
    /// The cells that may be mirrored.
    pub(crate) shared: Vec<CellId>,
    /// The condition on the propagators that are added now.
    pub(crate) guard: Option<Guard>,
    pub(crate) stamper: Option<Arc<dyn Stamper>>,
    pub(crate) service: Option<Arc<dyn Service>>,
    pub(crate) rewrites: Vec<Arc<dyn Rewrite>>,
}

#[derive(Clone)]
pub(crate) struct CellSpec {
    pub name: Arc<str>,
    /// The size of a family. A table has none.
    pub members: Option<u32>,
    /// Whether the key is part of an element's name, as it is not for a single cell.
    pub keyed: bool,
    pub contents: Contents,
    /// Whether its name may have a `#`.
    pub reserved: bool,
    /// The cell that holds what its stamps stand for. Having one switches stamps on.
    pub companion: Option<CellId>,
    /// The cells that are mirrored wherever this one is.
    pub followers: Vec<CellId>,
    /// Whether the network's store keeps it.
    pub saved: bool,
}

#[derive(Clone)]
pub(crate) enum Contents {
    Lattice {
        signature: fn() -> String,
        store: fn(Layout) -> Stored,
    },
    View {
        store: fn(Layout) -> Stored,
    },
    /// Kept by the stamper.
    Companion {
        signature: &'static str,
        junction: &'static str,
    },
    /// Kept by another crate, and only mirrored here.
    Fed {
        signature: &'static str,
        feed: Arc<dyn Feed>,
    },
}

#[derive(Clone)]
pub(crate) struct PropagatorSpec {
    pub name: Arc<str>,
    pub recipe: Arc<dyn Recipe>,
    pub guard: Option<CellId>,
}

/// The flag of a [`Blueprint::when`], and how many of those it is inside.
#[derive(Clone, Copy)]
pub(crate) struct Guard {
    pub flag: CellId,
    pub depth: usize,
}

impl Guard {
    pub fn socket(self) -> Socket {
        Socket::member(self.flag, 0)
    }
}

impl Blueprint {
    /// An empty blueprint. The name is for drawings and messages.
    pub fn new(name: impl AsRef<str>) -> Self {
        Self {
            name: name.as_ref().into(),
            first_cell: 0,
            cells: Vec::new(),
            propagators: Vec::new(),
            by_type_and_name: HashMap::default(),
            shared: Vec::new(),
            guard: None,
            stamper: None,
            service: None,
            rewrites: Vec::new(),
        }
    }

    /// Adds a cell.
    pub fn cell<L: Lattice>(&mut self, name: impl AsRef<str>) -> Cell<L> {
        Cell::new(self.add_cell(name.as_ref(), Some(1), false, Contents::members::<L>()), 0)
    }

    /// Adds `len` cells under one name, which costs far less than a name for each.
    ///
    /// # Panics
    ///
    /// If `len` does not fit a `u32`.
    pub fn family<L: Lattice>(&mut self, name: impl AsRef<str>, len: usize) -> Family<L> {
        let len = u32::try_from(len).expect("a family has fewer than 2^32 members");
        Family::new(self.add_cell(name.as_ref(), Some(len), true, Contents::members::<L>()), len)
    }

    /// Adds a table.
    pub fn table<K: Key, L: Lattice>(&mut self, name: impl AsRef<str>) -> Table<K, L> {
        self.add_table(name.as_ref(), |layout| Stored::lattice(Store::<K, L>::table(layout)))
    }

    /// Adds a table whose keys are pairs, and which keeps together those with the same first half.
    ///
    /// It holds and mirrors what a [`table`](Self::table) does. A join is faster on it if it matches
    /// on that half, or carries it from input to output, since that work then stays in one core's
    /// cache. There should be hundreds of first halves or more: keys that share one are never
    /// worked on in parallel, and more than 67 million of those are a panic.
    pub fn clustered_table<A: Key, B: Key, L: Lattice>(
        &mut self,
        name: impl AsRef<str>,
    ) -> Table<(A, B), L> {
        self.add_table(name.as_ref(), |layout| {
            Stored::lattice(Store::<(A, B), L>::clustered(layout))
        })
    }

    /// Starts the network, with a worker thread per core.
    ///
    /// # Errors
    ///
    /// If two cells have one name, or a thread cannot be started.
    pub fn start(self) -> Result<Network, BuildError> {
        self.start_with(Options::default())
    }

    /// Starts the network with the given options.
    ///
    /// # Errors
    ///
    /// As for [`start`](Self::start), or if the store cannot be opened.
    pub fn start_with(self, options: Options) -> Result<Network, BuildError> {
        Network::start(self, options)
    }

    pub(crate) fn add_cell(
        &mut self,
        name: &str,
        members: Option<u32>,
        keyed: bool,
        contents: Contents,
    ) -> CellId {
        let id = CellId::new(self.first_cell + self.cells.len(), name);
        let (name, followers) = (name.into(), Vec::new());
        self.cells.push(CellSpec {
            name,
            members,
            keyed,
            contents,
            reserved: false,
            companion: None,
            followers,
            saved: true,
        });
        id
    }

    fn add_table<K: Key, L: Lattice>(
        &mut self,
        name: &str,
        store: fn(Layout) -> Stored,
    ) -> Table<K, L> {
        let signature = || format!("table<{}, {}>", shape::<K>(), signature::<L>());
        Table::new(self.add_cell(name, None, true, Contents::Lattice { signature, store }))
    }

    pub(crate) fn add_view(
        &mut self,
        name: &str,
        members: Option<u32>,
        store: fn(Layout) -> Stored,
    ) -> CellId {
        self.add_cell(name, members, members.is_none(), Contents::View { store })
    }

    pub(crate) fn add_propagator(&mut self, name: &str, recipe: impl Recipe) {
        let guard = self.guard.map(|guard| guard.flag);
        self.propagators.push(PropagatorSpec {
            name: name.into(),
            recipe: Arc::new(recipe),
            guard,
        });
    }

    /// The recipe of this type and name, to add a member to. If there is none, `empty` is added.
    pub(crate) fn members<R: Recipe>(&mut self, name: &str, empty: impl FnOnce() -> R) -> &mut R {
        let key = (TypeId::of::<R>(), self.by_type_and_name.hasher().hash_one(name));
        let guard = self.guard.map(|guard| guard.flag);
        let fits = |spec: &PropagatorSpec| *spec.name == *name && spec.guard == guard;
        let known = self.by_type_and_name.get(&key).copied();
        let position = known.filter(|&at| fits(&self.propagators[at])).unwrap_or_else(|| {
            self.by_type_and_name.insert(key, self.propagators.len());
            self.add_propagator(name, empty());
            self.propagators.len() - 1
        });
        Arc::get_mut(&mut self.propagators[position].recipe)
            .and_then(|recipe| (recipe as &mut dyn Any).downcast_mut())
            .expect("a recipe has its key's type, and is shared only once it runs")
    }

    pub(crate) fn propagator_count(&self) -> usize {
        self.propagators.iter().map(|spec| spec.recipe.members()).sum()
    }
}

impl fmt::Debug for Blueprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Blueprint")
            .field("name", &self.name)
            .field("cells", &self.cells.len())
            .field("propagators", &self.propagator_count())
            .finish()
    }
}

impl Contents {
    fn members<L: Lattice>() -> Self {
        Self::Lattice {
            signature: signature::<L>,
            store: |layout| Stored::lattice(Store::<Member, L>::family(layout)),
        }
    }
}

impl CellSpec {
    /// What the cell and its companion hold.
    pub fn signature_with<'a>(&self, spec_of: impl FnOnce(CellId) -> &'a Self) -> String {
        match self.companion {
            Some(companion) => {
                format!("{} with {}", self.signature(), spec_of(companion).signature())
            }
            None => self.signature(),
        }
    }

    pub fn feed(&self) -> Option<&dyn Feed> {
        match &self.contents {
            Contents::Fed { feed, .. } => Some(&**feed),
            _ => None,
        }
    }

    /// What the cell itself holds.
    pub fn signature(&self) -> String {
        match (&self.contents, self.members) {
            (Contents::Lattice { signature, .. }, Some(len)) if self.keyed => {
                format!("{len} × {}", signature())
            }
            (Contents::Lattice { signature, .. }, _) => signature(),
            (Contents::View { .. }, _) => "view".to_owned(),
            (Contents::Companion { signature, .. } | Contents::Fed { signature, .. }, _) => {
                (*signature).to_owned()
            }
        }
    }
}
