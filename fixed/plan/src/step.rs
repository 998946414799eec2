//! What a plan consists of: buffers, and steps that fill them.

use std::rc::Rc;

use onnx_model_ops::Element;

use crate::formula::{Axis, BufferId, Formula, Index};

/// Numbers of one type.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Buffer {
    pub element: Element,
    pub len: usize,
    pub place: Place,
}

/// Where a buffer lies.
#[derive(Clone, Debug)]
pub enum Place {
    /// In an argument of `forward`, counting inputs and then outputs.
    Argument(usize),
    /// At this byte of the state.
    State(usize),
    /// At this byte of the scratch space.
    Scratch(usize),
    /// In the program, as these little-endian bytes.
    Constant(Rc<[u8]>),
}

impl Buffer {
    /// Its size.
    pub fn bytes(&self) -> usize {
        self.len * self.element.bits() / 8
    }

    /// Its bytes, if it is a constant.
    pub fn constant(&self) -> Option<&Rc<[u8]>> {
        if let Place::Constant(bytes) = &self.place { Some(bytes) } else { None }
    }
}

/// A part of the work.
#[derive(Clone, Debug)]
pub enum Step {
    /// One nest of loops.
    Store(Store),
    /// Several in turn, for each position of an axis.
    Repeat(Axis, Vec<Store>),
}

/// Writes a number for each position of some axes. It reads its own buffer at most where it writes.
#[derive(Clone, Debug)]
pub struct Store {
    /// The node that it is for.
    pub label: String,
    /// The loops, outermost first.
    pub axes: Vec<Axis>,
    /// Where it writes.
    pub buffer: BufferId,
    /// The element that it writes, which is another at each position.
    pub index: Index,
    /// What it writes.
    pub value: Formula,
    /// How the value's [fold](Formula::fold) is shared among neighbouring positions, if it is a sum of products.
    pub tile: Option<Tile>,
}

/// Two axes along which sums are computed side by side, in registers. They are loops within a store's own.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    /// The sum's second factor does not change along it.
    pub rows: Axis,
    /// Vectors run along it. No guard of the sum changes along it.
    pub lanes: Axis,
    /// Which of the [factors](Formula::factors) is the second.
    pub second: usize,
}

impl Step {
    /// Its stores.
    pub fn stores(&self) -> &[Store] {
        match self {
            Self::Store(store) => std::slice::from_ref(store),
            Self::Repeat(_, stores) => stores,
        }
    }

    pub(crate) fn stores_mut(&mut self) -> &mut [Store] {
        match self {
            Self::Store(store) => std::slice::from_mut(store),
            Self::Repeat(_, stores) => stores,
        }
    }
}

impl Store {
    /// Those that it reads, once for each place, and then the one that it writes.
    pub fn buffers(&self) -> impl Iterator<Item = BufferId> {
        self.value.loads().map(|(buffer, _)| buffer).chain([self.buffer])
    }

    /// All loops, outermost first.
    pub fn loops(&self) -> Vec<Axis> {
        let tile = self.tile.iter().flat_map(|tile| [tile.rows, tile.lanes]);
        self.axes.iter().copied().chain(tile).collect()
    }
}
