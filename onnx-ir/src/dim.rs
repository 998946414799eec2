//! Sizes that inference knows in terms of symbols, such as `batch * (past + new)`.

use std::fmt;
use std::ops::{Add, Mul, Sub};

/// Longer sums are rare, and count as unknown.
const MAX_TERMS: usize = 3;

/// An integer that is known, or a sum of known multiples of symbols. A symbol is the size of some
/// axis, so never negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dim(Option<[Term; MAX_TERMS]>);

/// The terms of a sum are in descending order, filled up with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Term {
    /// In descending order, filled up with zeros.
    symbols: [u32; 3],
    factor: i64,
}

impl Term {
    const ZERO: Self = Self { symbols: [0; 3], factor: 0 };

    fn new(factor: i64, mut symbols: Vec<u32>) -> Option<Self> {
        symbols.retain(|&id| id != 0);
        symbols.sort_unstable_by(|a, b| b.cmp(a));
        symbols.resize(symbols.len().max(3), 0);
        Some(Self { factor, symbols: symbols.try_into().ok()? })
    }

    fn times(self, other: Self) -> Option<Self> {
        Self::new(self.factor.checked_mul(other.factor)?, [self.symbols, other.symbols].concat())
    }

    fn exact_div(mut self, divisor: Self) -> Option<Self> {
        for id in divisor.symbols.into_iter().filter(|&id| id != 0) {
            *self.symbols.iter_mut().find(|own| **own == id)? = 0;
        }
        (self.factor.checked_rem(divisor.factor)? == 0)
            .then(|| Self::new(self.factor / divisor.factor, self.symbols.into()))?
    }
}

impl Dim {
    pub const UNKNOWN: Self = Self(None);

    pub fn symbol(id: u32) -> Self {
        Self::of(Term { symbols: [id, 0, 0], factor: 1 })
    }

    fn of(term: Term) -> Self {
        Self(Some([term, Term::ZERO, Term::ZERO]))
    }

    fn sum(mut terms: Vec<Term>) -> Option<Self> {
        terms.sort_unstable_by(|a, b| b.cmp(a));
        let mut sum = Vec::new();
        for alike in terms.chunk_by(|a, b| a.symbols == b.symbols) {
            let factor = alike.iter().try_fold(0i64, |sum, term| sum.checked_add(term.factor))?;
            sum.extend((factor != 0).then_some(Term { factor, ..alike[0] }));
        }
        sum.resize(sum.len().max(MAX_TERMS), Term::ZERO);
        Some(Self(Some(sum.try_into().ok()?)))
    }

    fn terms(self) -> Option<impl Iterator<Item = Term>> {
        Some(self.0?.into_iter().take_while(|term| term.factor != 0))
    }

    pub fn is_unknown(self) -> bool {
        self.0.is_none()
    }

    pub fn known(self) -> Option<i64> {
        match self.0 {
            Some([Term { symbols: [0, ..], factor }, ..]) => Some(factor),
            _ => None,
        }
    }

    /// Whether the two are equal in every run.
    pub fn same(self, other: Self) -> bool {
        !self.is_unknown() && self == other
    }

    /// Whether the two may be equal for all that their form tells, since different symbols often stand for one size.
    pub fn may_equal(self, other: Self) -> bool {
        let factors =
            |dim: Self| dim.terms().map(|terms| Vec::from_iter(terms.map(|term| term.factor)));
        let is_lone_symbol = |dim: Self| dim.known().is_none() && factors(dim) == Some(vec![1]);
        match (self.known(), other.known()) {
            (Some(_), None) | (None, Some(_)) => is_lone_symbol(self) || is_lone_symbol(other),
            _ => factors(self) == factors(other),
        }
    }

    /// Whether this is at least zero in every run.
    pub fn is_size(self) -> bool {
        self.terms().is_some_and(|mut terms| terms.all(|term| term.factor >= 0))
    }

    /// The quotient, where the division leaves nothing over.
    pub fn exact_div(self, divisor: Self) -> Self {
        let quotient = || {
            let lead = divisor.terms()?.next()?;
            let divided = self.terms()?.filter_map(|term| term.exact_div(lead));
            Self::sum(divided.collect()).filter(|&quotient| quotient * divisor == self)
        };
        quotient().unwrap_or(Self::UNKNOWN)
    }

    /// Applies `function` if this is known.
    pub fn map(self, function: impl FnOnce(i64) -> Option<i64>) -> Self {
        self.known().and_then(function).map_or(Self::UNKNOWN, Self::from)
    }

    /// Applies `function` if both are known.
    pub fn zip(self, other: Self, function: impl FnOnce(i64, i64) -> Option<i64>) -> Self {
        self.map(|own| function(own, other.known()?))
    }

    pub fn broadcast(self, other: Self) -> Self {
        match (self.known(), other.known()) {
            (Some(1), _) => other,
            (_, Some(1)) | (Some(_), _) => self,
            (_, Some(_)) => other,
            _ if self == other => self,
            _ => Self::UNKNOWN,
        }
    }
}

impl From<i64> for Dim {
    fn from(factor: i64) -> Self {
        Self::of(Term { factor, symbols: [0; 3] })
    }
}

impl From<usize> for Dim {
    fn from(size: usize) -> Self {
        i64::try_from(size).map_or(Self::UNKNOWN, Self::from)
    }
}

impl Add for Dim {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = || Self::sum(self.terms()?.chain(other.terms()?).collect());
        sum().unwrap_or(Self::UNKNOWN)
    }
}

impl Sub for Dim {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + other * Self::from(-1i64)
    }
}

impl Mul for Dim {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let product = || {
            // Most sizes are known, and a macro is built without optimisation.
            if let (Some(a), Some(b)) = (self.known(), other.known()) {
                return a.checked_mul(b).map(Self::from);
            }
            let mut terms = Vec::new();
            for a in self.terms()? {
                terms.extend(other.terms()?.map(|b| a.times(b)).collect::<Option<Vec<_>>>()?);
            }
            Self::sum(terms)
        };
        product().unwrap_or(Self::UNKNOWN)
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelled = |Term { factor, symbols }| {
            let factor = (factor != 1 || symbols[0] == 0).then(|| factor.to_string());
            let symbols = symbols.into_iter().filter(|&id| id != 0).map(|id| format!("s{id}"));
            Vec::from_iter(factor.into_iter().chain(symbols)).join("*")
        };
        match (self.known(), self.terms()) {
            (Some(int), _) => int.fmt(f),
            (_, Some(terms)) => f.write_str(&Vec::from_iter(terms.map(spelled)).join("+")),
            _ => f.write_str("?"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_cancel_only_when_exact() {
        let (batch, length, int) = (Dim::symbol(1), Dim::symbol(2), Dim::from as fn(i64) -> Dim);
        let all = batch * length * int(384);
        assert!(all.exact_div(length * int(32) * batch).same(int(12)));
        assert!(all.exact_div(int(384)).same(length * batch));
        for divisor in [int(5), int(0), Dim::symbol(3), batch * batch, Dim::UNKNOWN] {
            assert!(all.exact_div(divisor).is_unknown(), "{divisor}");
        }
    }

    #[test]
    fn sums_have_one_form() {
        let ([batch, past, new], one) = ([1, 2, 3].map(Dim::symbol), Dim::from(1i64));
        assert!((past + new).same(new + past) && (past + new - past).same(new));
        assert_eq!((past - past).known(), Some(0));
        assert!((past + one).is_size() && !(past - one).is_size());
        let all = batch * (past + new) * Dim::from(64i64);
        assert!(all.exact_div(batch * (past + new)).same(64i64.into()));
        assert!(all.exact_div(batch).same((new + past) * Dim::from(64i64)));
        for unknown in [all.exact_div(past), all.exact_div(past + one), past + new + batch + one] {
            assert!(unknown.is_unknown(), "{unknown}");
        }
    }
}
