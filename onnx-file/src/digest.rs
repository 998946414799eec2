//! A hash that is the same in the compiler and on every target.
//!
//! It notices accidents, not forgeries. It takes eight bytes at a step, because macros are built
//! without optimisation. Saved weights hold hashes of names, so it must not change.

/// Odd, so that a step loses nothing: the golden ratio's fraction.
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// The hash of what it has been given so far.
#[derive(Default)]
pub struct Digest(pub u64);

impl Digest {
    /// Adds a number.
    pub fn number(&mut self, number: u64) {
        // A product carries a bit's change upwards only, so the high half is folded back.
        let mixed = (self.0 ^ number).wrapping_add(1).wrapping_mul(MULTIPLIER);
        let mixed = (mixed ^ mixed >> 32).wrapping_mul(MULTIPLIER);
        self.0 = mixed ^ mixed >> 32;
    }

    /// Adds bytes, and their length.
    pub fn bytes(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        let mut last = [0; 8];
        last[..rest.len()].copy_from_slice(rest);
        self.number(bytes.len() as u64);
        for &word in words {
            self.number(u64::from_le_bytes(word));
        }
        self.number(u64::from_le_bytes(last));
    }

    /// Adds each item, and a mark for the end.
    pub fn list(&mut self, items: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        items.into_iter().for_each(|item| self.bytes(item.as_ref()));
        // No item has this length, so it marks the end.
        self.number(u64::MAX);
    }
}
