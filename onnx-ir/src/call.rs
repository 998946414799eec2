//! What a node becomes: a call to a function of the runtime.

use crate::{Element, Graph, ValueId};

/// A call to a function in the runtime's `ops` module.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The function's name.
    pub function: &'static str,
    /// Its arguments, in order.
    pub args: Vec<Arg>,
    /// Whether it returns `Vec<Value>`, rather than `Value`.
    pub returns_list: bool,
}

/// An argument, by the Rust type that the function takes.
#[derive(Clone, Debug, PartialEq)]
pub enum Arg {
    /// `Value`
    Value(ValueId),
    /// `Vec<Value>`
    Values(Vec<ValueId>),
    /// `bool`
    Bool(bool),
    /// Any integer type.
    Int(i64),
    /// `f64`
    Float(f64),
    /// `&str`
    Text(String),
    /// `Element`
    Element(Element),
    /// `Option<_>`
    Option(Option<Box<Arg>>),
    /// `&[_]`
    List(Vec<Arg>),
    /// A struct or a variant in `ops`, by its path. Without fields, the path stands alone.
    Struct(String, Vec<(&'static str, Arg)>),
    /// `Body`
    Graph(Graph),
    /// `&Device`, for operators that have no input to take it from.
    Device,
    /// `Operator`: one that the user supplies, by its position in the options.
    Supplied(usize),
}

/// A [`Call`], from the function's name and anything that converts into its arguments.
macro_rules! call {
    ($function:ident($($arg:expr),* $(,)?)) => {
        $crate::Call { function: stringify!($function), args: vec![$($crate::Arg::from($arg)),*], returns_list: false }
    };
}

/// An [`Arg::Struct`], written like a struct expression.
macro_rules! record {
    ($first:ident $(:: $rest:ident)* $({ $($field:ident $(: $value:expr)?),* $(,)? })?) => {
        $crate::Arg::Struct(
            concat!(stringify!($first) $(, "::", stringify!($rest))*).to_owned(),
            vec![$($((stringify!($field), $crate::Arg::from(record!(@field $field $($value)?)))),*)?],
        )
    };
    (@field $field:ident) => { $field };
    (@field $field:ident $value:expr) => { $value };
}

macro_rules! conversions {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Arg {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions! {
    ValueId => Value, Vec<ValueId> => Values, bool => Bool, i64 => Int, f64 => Float, String => Text, &str => Text,
    Element => Element, Vec<Arg> => List, Graph => Graph
}

macro_rules! list_conversions {
    ($($item:ty),*) => {$(
        impl From<Vec<$item>> for Arg {
            fn from(items: Vec<$item>) -> Self {
                Self::List(items.into_iter().map(Self::from).collect())
            }
        }
    )*};
}

list_conversions!(i64, usize, f64, bool, String);

impl From<usize> for Arg {
    fn from(value: usize) -> Self {
        Self::Int(value as i64)
    }
}

impl<T: Into<Arg>> From<Option<T>> for Arg {
    fn from(value: Option<T>) -> Self {
        Self::Option(value.map(|value| Box::new(value.into())))
    }
}

impl Arg {
    /// The value that this argument passes, bare or in `Some`.
    pub(crate) fn value(&self) -> Option<ValueId> {
        match self {
            Self::Value(id) => Some(*id),
            Self::Option(Some(inner)) => inner.value(),
            _ => None,
        }
    }

    /// A field of a struct.
    pub(crate) fn field(&self, name: &str) -> Option<&Arg> {
        let Self::Struct(_, fields) = self else { return None };
        fields.iter().find(|(field, _)| *field == name).map(|(_, value)| value)
    }

    /// Visits the arguments that hold no others.
    pub(crate) fn leaves<'a>(&'a self, visit: &mut dyn FnMut(&'a Arg)) {
        match self {
            Self::Option(Some(inner)) => inner.leaves(visit),
            Self::List(items) => items.iter().for_each(|item| item.leaves(visit)),
            Self::Struct(_, fields) => fields.iter().for_each(|(_, field)| field.leaves(visit)),
            leaf => visit(leaf),
        }
    }

    pub(crate) fn leaves_mut(&mut self, visit: &mut dyn FnMut(&mut Arg)) {
        match self {
            Self::Option(Some(inner)) => inner.leaves_mut(visit),
            Self::List(items) => items.iter_mut().for_each(|item| item.leaves_mut(visit)),
            Self::Struct(_, fields) => {
                fields.iter_mut().for_each(|(_, field)| field.leaves_mut(visit))
            }
            leaf => visit(leaf),
        }
    }
}
