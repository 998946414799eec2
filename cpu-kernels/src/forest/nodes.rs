//! The nodes of all trees, and the subtrees in which a walk reads them.

use alloc::vec;
use alloc::vec::Vec;

/// A row goes on to the node `next + 1` if `key & mask > bound`, and else to `next`.
///
/// A leaf has no bit in its mask. Its `next` is its *payload*: the bits of its vote if its tree has
/// one target, and else where its votes start.
#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    pub column: u32,
    pub mask: i32,
    pub bound: i32,
    pub next: u32,
}

impl Node {
    pub fn is_leaf(&self) -> bool {
        self.mask == 0
    }

    pub fn is_threshold(&self) -> bool {
        self.mask == !0
    }
}

pub(super) const LEVELS: usize = 3;
pub(super) const EXITS: usize = 1 << LEVELS;

/// A few levels of a tree in two cache lines. The branches count from one, and the children of `n`
/// are `2n` and `2n + 1`. A leaf fills all places below it.
#[derive(Clone, Copy, Default)]
#[repr(C, align(128))]
pub(super) struct Subtree {
    pub columns: [i32; EXITS],
    /// The first belongs to no branch. It has a bit for each exit that leads to another subtree.
    pub masks: [i32; EXITS],
    pub bounds: [i32; EXITS],
    /// Subtrees and payloads.
    pub exits: [u32; EXITS],
}

pub(super) struct Subtrees<'a> {
    nodes: &'a [Node],
    made: Vec<Subtree>,
    /// The subtree that starts at each node, if there is one.
    starts: Vec<Option<u32>>,
    unfilled: Vec<u32>,
}

impl<'a> Subtrees<'a> {
    pub fn new(nodes: &'a [Node]) -> Self {
        Self { nodes, made: vec![], starts: vec![None; nodes.len()], unfilled: vec![] }
    }

    /// The subtree that starts at a node. Those below it are made too.
    pub fn starting_at(&mut self, place: u32) -> u32 {
        let first = self.reserve(place);
        while let Some(start) = self.unfilled.pop() {
            let (mut subtree, mut places) = (Subtree::default(), [start; 2 * EXITS]);
            for at in 1..EXITS {
                let node @ Node { column, mask, bound, next } = self.nodes[places[at] as usize];
                (subtree.columns[at], subtree.masks[at], subtree.bounds[at]) =
                    (column as i32, mask, bound);
                let children = if node.is_leaf() { [places[at]; 2] } else { [next, next + 1] };
                places[2 * at..][..2].copy_from_slice(&children);
            }
            for (exit, &place) in places[EXITS..].iter().enumerate() {
                let node = self.nodes[place as usize];
                subtree.exits[exit] = if node.is_leaf() { node.next } else { self.reserve(place) };
                subtree.masks[0] |= i32::from(!node.is_leaf()) << exit;
            }
            let own = self.reserve(start);
            self.made[own as usize] = subtree;
        }
        first
    }

    fn reserve(&mut self, place: u32) -> u32 {
        *self.starts[place as usize].get_or_insert_with(|| {
            self.unfilled.push(place);
            self.made.push(Subtree::default());
            self.made.len() as u32 - 1
        })
    }

    pub fn finish(mut self) -> Vec<Subtree> {
        self.made.shrink_to_fit();
        self.made
    }
}
