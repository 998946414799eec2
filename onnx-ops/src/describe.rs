//! How code that knows no operator reads a description: to print it, and to find its operands.

use alloc::borrow::Cow;
use alloc::boxed::Box;
use alloc::vec::Vec;

use crate::Element;

/// Owned in the import, and a literal in generated code.
pub type List<T> = Cow<'static, [T]>;
/// Owned in the import, and a literal in generated code.
pub type Text = Cow<'static, str>;

/// A description as Rust would spell it.
pub enum Term<'a, V, G> {
    Value(&'a V),
    Graph(&'a G),
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'a str),
    Element(Element),
    Option(Option<Box<Self>>),
    Vec(Vec<Self>),
    List(Vec<Self>),
    /// A struct or a variant, by its path.
    Record(&'static [&'static str], Vec<(&'static str, Self)>),
}

pub enum Operand<V, G> {
    Value(V),
    Graph(G),
}

pub trait Describe<V, G> {
    fn term(&self) -> Term<'_, V, G>;

    /// Visits the values and subgraphs, in the order of the fields.
    fn operands<'a>(&'a self, _visit: &mut dyn FnMut(Operand<&'a V, &'a G>)) {}

    fn operands_mut(&mut self, _visit: &mut dyn FnMut(Operand<&mut V, &mut G>)) {}
}

macro_rules! leaves {
    ($($type:ty => |$own:ident| $term:expr,)*) => {$(
        impl<V, G> Describe<V, G> for $type {
            fn term(&self) -> Term<'_, V, G> {
                let $own = self;
                $term
            }
        }
    )*};
}

leaves! {
    bool => |flag| Term::Bool(*flag),
    i64 => |int| Term::Int(*int),
    u64 => |int| Term::Int(*int as i64),
    usize => |int| Term::Int(*int as i64),
    f64 => |float| Term::Float(*float),
    Text => |text| Term::Text(text),
    Element => |element| Term::Element(*element),
}

/// Only a `Vec` holds operands.
impl<V, G, T: Clone + Describe<V, G>> Describe<V, G> for List<T> {
    fn term(&self) -> Term<'_, V, G> {
        Term::List(self.iter().map(T::term).collect())
    }
}

macro_rules! containers {
    ($($name:ident => |$own:ident| $terms:expr,)*) => {$(
        impl<V, G, T: Describe<V, G>> Describe<V, G> for $name<T> {
            fn term(&self) -> Term<'_, V, G> {
                let $own = self;
                Term::$name($terms)
            }

            fn operands<'a>(&'a self, visit: &mut dyn FnMut(Operand<&'a V, &'a G>)) {
                self.iter().for_each(|item| item.operands(visit));
            }

            fn operands_mut(&mut self, visit: &mut dyn FnMut(Operand<&mut V, &mut G>)) {
                self.iter_mut().for_each(|item| item.operands_mut(visit));
            }
        }
    )*};
}

containers! {
    Option => |item| item.as_ref().map(|item| item.term().into()),
    Vec => |items| items.iter().map(T::term).collect(),
}

/// Implements [`Describe`] for a type, from the path and the fields of each of its forms.
macro_rules! describe {
    ($type:ty: $($($path:ident)::+ { $($field:ident),* })*) => {
        #[allow(unused_variables, reason = "a type may have no fields")]
        impl<V: $crate::Describe<V, G>, G: $crate::Describe<V, G>> $crate::Describe<V, G> for $type {
            fn term(&self) -> $crate::Term<'_, V, G> {
                match self {$(
                    $($path)::+ { $($field),* } => $crate::Term::Record(
                        &[$(stringify!($path)),+],
                        alloc::vec![$((stringify!($field), $field.term())),*],
                    ),
                )*}
            }

            fn operands<'a>(&'a self, visit: &mut dyn FnMut($crate::Operand<&'a V, &'a G>)) {
                match self {$($($path)::+ { $($field),* } => { $($field.operands(visit);)* })*}
            }

            fn operands_mut(&mut self, visit: &mut dyn FnMut($crate::Operand<&mut V, &mut G>)) {
                match self {$($($path)::+ { $($field),* } => { $($field.operands_mut(visit);)* })*}
            }
        }
    };
}
