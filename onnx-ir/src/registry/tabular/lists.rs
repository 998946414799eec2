//! What the rules of this domain read alike.

use crate::registry::prelude::*;

impl Reader<'_> {
    /// An empty list is none.
    pub fn floats(&mut self, name: &str) -> Result<Option<Tensor>> {
        Ok(self.list(name)?.map(Tensor::floats))
    }

    pub fn required_floats(&mut self, name: &str) -> Result<Tensor> {
        self.floats(name)?.ok_or_else(|| error!("the attribute {name:?} is missing"))
    }

    pub fn list<T>(&mut self, name: &str) -> Result<Option<Vec<T>>>
    where
        Vec<T>: for<'a> FromAttribute<'a>,
    {
        Ok(self.get::<Vec<T>>(name)?.filter(|list| !list.is_empty()))
    }

    /// The list that one of two attributes has.
    pub fn ints_or_strings(&mut self, ints: &str, strings: &str) -> Result<Tensor> {
        let lists = [self.list(ints)?.map(Tensor::ints), self.list(strings)?.map(Tensor::strings)];
        the_one(lists, &[ints, strings])
    }
}

pub fn the_one<T>(candidates: impl IntoIterator<Item = Option<T>>, names: &[&str]) -> Result<T> {
    let found = <[T; 1]>::try_from(Vec::from_iter(candidates.into_iter().flatten()));
    found.map(|[one]| one).map_err(|_| error!("it needs exactly one of the attributes {names:?}"))
}

/// A vector is one row.
pub fn rows(x: &Fact) -> Dim {
    match x.rank() {
        Some(1) => 1i64.into(),
        _ => x.dim(0),
    }
}

/// Floats with a row for each of `x`.
pub fn table(x: &Fact, width: impl Into<Dim>) -> Fact {
    Fact::new(Element::F32, vec![rows(x), width.into()])
}

/// A classifier's label for each row of `x`, and its scores.
pub fn labels_and_scores(x: &Fact, labels: &Fact, width: usize) -> [Fact; 2] {
    [labels.with_shape(vec![rows(x)]), table(x, width)]
}
