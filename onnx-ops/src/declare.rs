//! The forms in which descriptions are declared. All else about them is derived from these.

/// Implements `Bind` for a type, from the path and the fields of each of its forms.
macro_rules! bind {
    ($name:ident [$($of:ident),*]: $($($path:ident)::+ { $($field:ident),* })*) => {
        #[cfg(feature = "interpreter")]
        #[allow(unused_variables, reason = "a type may have no fields")]
        impl<B, $($of: $crate::Bind<B>),*> $crate::Bind<B> for $name<$($of),*> {
            type Bound = $name<$($of::Bound),*>;

            fn bind(&self, binder: &mut B) -> Self::Bound {
                match self {$(
                    $($path)::+ { $($field),* } => $($path)::+ { $($field: $field.bind(binder)),* },
                )*}
            }
        }
    };
}

/// Public structs with public fields.
macro_rules! structs {
    ($(
        $(#[$meta:meta])*
        struct $name:ident $(<$($of:ident),*>)? { $($(#[$doc:meta])* $field:ident: $type:ty),* $(,)? }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name $(<$($of),*>)? { $($(#[$doc])* pub $field: $type),* }

        describe!($name $(<$($of),*>)?: $name { $($field),* });
        bind!($name [$($($of),*)?]: $name { $($field),* });
    )*};
}

macro_rules! enums {
    ($(
        $(#[$meta:meta])*
        enum $name:ident $(<$of:ident>)? {
            $($(#[$doc:meta])* $variant:ident $({ $($field:ident: $type:ty),* })?),* $(,)?
        }
    )*) => {$(
        #[derive(Clone, Debug, PartialEq)]
        $(#[$meta])*
        pub enum $name $(<$of>)? { $($(#[$doc])* $variant $({ $($field: $type),* })?),* }

        describe!($name $(<$of>)?: $($name::$variant { $($($field),*)? })*);
        bind!($name [$($of)?]: $($name::$variant { $($($field),*)? })*);
    )*};
}

/// Enums without fields, whose variants convert to the strings that ONNX has for them.
macro_rules! modes {
    ($($(#[$meta:meta])* enum $name:ident in $case:literal $variants:tt)*) => {
        enums! {$(
            $(#[$meta])*
            #[derive(Copy, Eq, strum::IntoStaticStr, strum::VariantArray)]
            #[strum(serialize_all = $case)]
            enum $name $variants
        )*}
    };
}

/// How the runtime's function for a call is called.
#[derive(Clone, Copy, Default)]
pub struct Signature {
    pub function: &'static str,
    /// Whether it returns `Vec<Value>`, which may end after the last output that the node names.
    pub returns_list: bool,
    /// Whether it also takes the runtime's `Context`, as for a device where it may have no input.
    pub takes_context: bool,
    /// Whether it must run anew each time, even on the same operands.
    pub is_impure: bool,
}

/// `Call`, from an entry for each function: `function(Variant<V> { fields })` declares the struct
/// that it takes, and `function(Variant: Type)` takes a type that exists. Flags of [`Signature`]
/// may follow.
macro_rules! calls {
    (@struct $name:ident) => {};
    (@struct $name:ident $(<$($of:ident),*>)? { $($fields:tt)* }) => {
        structs! { struct $name $(<$($of),*>)? { $($fields)* } }

        impl<V, G> From<$name $(<$($of),*>)?> for Call<V, G> {
            fn from(argument: $name $(<$($of),*>)?) -> Self {
                Self::$name(argument)
            }
        }
    };
    ($(
        $function:ident($name:ident $(<$($of:ident),*>)? $({ $($fields:tt)* })? $(: $type:ty)?)
        $($flag:ident)*;
    )*) => {
        $(calls!(@struct $name $(<$($of),*>)? $({ $($fields)* })?);)*

        /// A function of the runtime, with the one argument that it takes.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Call<V, G> {
            $($name($($name<$($of),*>)? $($type)?),)*
        }

        /// Hands a macro the table `function Variant flags…;`.
        #[cfg(feature = "interpreter")]
        #[macro_export]
        macro_rules! with_calls {
            ($then:ident) => { $then! { $($function $name $($flag)*;)* } };
        }

        #[cfg(feature = "interpreter")]
        impl<B, V: $crate::Bind<B>, G: $crate::Bind<B>> $crate::Bind<B> for Call<V, G> {
            type Bound = Call<V::Bound, G::Bound>;

            fn bind(&self, binder: &mut B) -> Self::Bound {
                // In a debug build, each arm's steps would otherwise add to one huge stack frame.
                fn wrap<B, T: $crate::Bind<B>, C>(it: &T, binder: &mut B, to: fn(T::Bound) -> C) -> C {
                    to(it.bind(binder))
                }
                match self { $(Self::$name(argument) => wrap(argument, binder, Call::$name),)* }
            }
        }

        impl<V: $crate::Describe<V, G>, G: $crate::Describe<V, G>> Call<V, G> {
            #[allow(clippy::needless_update, reason = "an entry may have any of the flags")]
            pub fn signature(&self) -> $crate::Signature {
                match self {$(
                    Self::$name(_) => $crate::Signature {
                        function: stringify!($function),
                        $($flag: true,)*
                        ..Default::default()
                    },
                )*}
            }

            pub fn argument(&self) -> &dyn $crate::Describe<V, G> {
                match self { $(Self::$name(argument) => argument,)* }
            }

            pub fn argument_mut(&mut self) -> &mut dyn $crate::Describe<V, G> {
                match self { $(Self::$name(argument) => argument,)* }
            }
        }
    };
}
