//! What is made from a value and kept for as long as it lives.
//!
//! A value never changes while it is shared, so nothing here can go stale.

use alloc::sync::Weak;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use burn::backend::DispatchTensor;
use hashbrown::HashMap;
use onnx_model_ops::Granularity;

use super::packed::Packed;
use super::{Forest, Host};
use crate::once::Once;
use crate::prelude::*;

#[derive(Default)]
pub struct Derived {
    /// The tensor of a value that is stored elsewhere than on its device.
    pub upload: Once<DispatchTensor>,
    /// The elements of a weight that its device cannot hold, or a few that have been read from it.
    pub host: Once<Host>,
    #[cfg_attr(not(feature = "flex"), expect(dead_code, reason = "nothing is packed"))]
    pub packed: Packed,
    /// Whether this is part of a state, so that a concatenation should leave room for the next one.
    pub may_grow: AtomicBool,
    /// Whether this is one layer's cache that another reads within the same step.
    pub is_borrowed: AtomicBool,
    /// On a GPU, the allocation that the value starts.
    #[cfg(feature = "gpu-kernels")]
    pub room: once_cell::race::OnceBox<alloc::sync::Arc<Room>>,
    /// How often a random operator has drawn with this seed.
    pub draws: AtomicUsize,
    /// For the keys of an encoder or the tokens of n-grams, a position of each.
    pub int_keys: Once<IntKeys>,
    pub string_keys: Once<HashMap<String, usize>>,
    /// For a pool of n-grams, all of them.
    pub grams: Once<Trie>,
    /// For the features of a tree ensemble, all of it.
    pub forest: Once<Forest>,
    /// For a tokenizer's patterns: where each matches first, and how far at most from there.
    pub searches: Once<Vec<[regex_automata::meta::Regex; 2]>>,
    #[cfg(feature = "regex")]
    pub regex: Once<regex::Regex>,
}

/// From a node and a token to the next node, and the number of the n-gram that ends there. The root
/// is zero.
pub type Trie = HashMap<[usize; 2], (usize, Option<usize>)>;

/// A value that follows from one other alone.
#[derive(Clone, PartialEq)]
pub enum Variant {
    Reshaped(Vec<usize>),
    Permuted(Vec<usize>),
    Widened,
    /// Filters that lie with their channels last, in the type to compute in.
    ChannelsLast,
    /// One of a stack of matrices, in this shape.
    Matrix(usize, [usize; 2]),
    /// The `f32` matrix of the parts of a MatMulNBits.
    Expanded,
    /// The filters of one group, as a matrix.
    Group {
        groups: usize,
        group: usize,
    },
    /// Of a recurrent layer, `count` of the `total` gates of one direction.
    Gates {
        direction: usize,
        total: usize,
        first: usize,
        count: usize,
    },
    /// Of a transposed convolution, a matrix from the channels to the filters of each tap.
    Taps,
    /// Of a transposed convolution, the filters for the taps and the number of phases of each axis.
    Phases {
        groups: usize,
        axes: Vec<(Vec<usize>, usize)>,
    },
}

impl Variant {
    /// Whether a run's inputs can choose it. The graph alone decides the others.
    pub fn may_follow_request(&self) -> bool {
        matches!(self, Self::Reshaped(_))
    }
}

#[derive(Clone, PartialEq)]
pub struct Dequantization {
    pub scale: Identity,
    pub zero_point: Option<Identity>,
    pub granularity: Granularity,
    pub to: Element,
}

/// Tells one value and its clones from all others, without keeping it.
#[derive(Clone)]
pub struct Identity(pub(super) Weak<dyn Send + Sync>);

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

/// An allocation on a GPU, of which several values may each show a prefix. It counts elements.
#[cfg(feature = "gpu-kernels")]
pub struct Room {
    /// The one along which the values grow.
    pub axis: usize,
    pub capacity: usize,
    pub claimed: AtomicUsize,
}

#[cfg(feature = "gpu-kernels")]
impl Room {
    /// Takes the elements between two offsets, unless they do not fit or another has taken any.
    pub fn claim(&self, from: usize, to: usize) -> bool {
        use core::sync::atomic::Ordering::Relaxed;
        to <= self.capacity && self.claimed.compare_exchange(from, to, Relaxed, Relaxed).is_ok()
    }
}

pub struct IntKeys {
    /// For each number from zero on, its position or else the number of keys. It spares the hashing.
    pub small: Vec<usize>,
    pub all: HashMap<i64, usize>,
}
