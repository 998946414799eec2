//! The part of the expansion that is the same for every model.

/// Implements the constructors that need the weights in the binary.
#[doc(hidden)]
#[macro_export]
macro_rules! __implement_embedded {
    ($name:ident, $definition:path) => {
        #[allow(dead_code)]
        impl $name {
            /// The model with its own weights. They are read when they are first needed.
            #[must_use]
            pub fn new(device: &$crate::__private::Device) -> Self {
                Self { weights: $crate::__private::Weights::new(&$definition, device) }
            }
        }

        impl ::core::default::Default for $name {
            fn default() -> Self {
                Self::new(&::core::default::Default::default())
            }
        }
    };
}

/// A macro of its own, because a `cfg` in the expansion would ask for the features of the user's
/// crate.
#[cfg(feature = "std")]
#[doc(hidden)]
#[macro_export]
macro_rules! __implement_from_file {
    ($definition:path) => {
        /// The model with the weights in a file: an ONNX file of the same graph, with its external
        /// data, or a burnpack or safetensors file. The content tells which.
        ///
        /// The weights are copied, so the file and its external data may change or go once this
        /// returns.
        ///
        /// # Errors
        ///
        /// If a file cannot be read or is of another graph, or a tensor is missing, misshapen or
        /// unknown.
        pub fn from_file(
            path: impl ::core::convert::AsRef<$crate::__private::Path>,
            device: &$crate::__private::Device,
        ) -> ::core::result::Result<Self, $crate::Error> {
            $crate::__private::Weights::from_file(&$definition, path.as_ref(), device)
                .map(|weights| Self { weights })
        }
    };
}

#[cfg(not(feature = "std"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __implement_from_file {
    ($definition:path) => {};
}

/// Implements all that does not depend on the model's signature, for a struct with a field
/// `weights`.
#[doc(hidden)]
#[macro_export]
macro_rules! __implement {
    ($name:ident, $definition:path) => {
        #[allow(dead_code)]
        impl $name {
            $crate::__implement_from_file!($definition);

            /// The model with the weights in `bytes`: those of an ONNX file of the same graph,
            /// without external data, or, with the feature `std`, of a burnpack or safetensors
            /// file.
            ///
            /// # Errors
            ///
            /// If the bytes are of another graph, or a tensor is missing, misshapen or unknown.
            pub fn from_bytes<'a>(
                bytes: impl ::core::convert::Into<$crate::__private::Cow<'a, [u8]>>,
                device: &$crate::__private::Device,
            ) -> ::core::result::Result<Self, $crate::Error> {
                $crate::__private::Weights::from_bytes(&$definition, bytes.into(), device)
                    .map(|weights| Self { weights })
            }

            /// Runs the model on named inputs, in any order. Returns the named outputs, in the
            /// graph's order.
            ///
            /// # Errors
            ///
            /// If an input is unknown, missing or unfit, or a node cannot work on what it gets.
            pub fn run(
                &self,
                inputs: impl ::core::iter::IntoIterator<
                    Item = (impl ::core::convert::AsRef<str>, $crate::Value),
                >,
            ) -> ::core::result::Result<
                $crate::__private::Vec<(&'static str, $crate::Value)>,
                $crate::Error,
            > {
                self.weights.run(inputs)
            }
        }

        $crate::__implement_module!($name);
    };
}

/// Implements the traits, for a struct with a field `weights` and perhaps others.
#[doc(hidden)]
#[macro_export]
macro_rules! __implement_module {
    ($name:ident $(, $other:ident)*) => {
        impl ::core::clone::Clone for $name {
            fn clone(&self) -> Self {
                Self { weights: ::core::clone::Clone::clone(&self.weights) $(, $other: self.$other.clone())* }
            }
        }

        impl ::core::fmt::Debug for $name {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.debug_tuple(::core::stringify!($name)).field(&self.weights).finish()
            }
        }

        impl ::core::fmt::Display for $name {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.write_str(&$crate::__private::module::ModuleDisplay::format(
                    self,
                    ::core::default::Default::default(),
                ))
            }
        }

        impl $crate::__private::module::ModuleDisplay for $name {}

        impl $crate::__private::module::ModuleDisplayDefault for $name {
            fn content(
                &self,
                content: $crate::__private::module::Content,
            ) -> ::core::option::Option<$crate::__private::module::Content> {
                self.weights.content(content, ::core::stringify!($name))
            }

            fn num_params(&self) -> usize {
                $crate::__private::module::Module::num_params(self)
            }
        }

        impl $crate::__private::module::Module for $name {
            fn collect_devices(
                &self,
                devices: $crate::__private::Vec<$crate::__private::Device>,
            ) -> $crate::__private::Vec<$crate::__private::Device> {
                self.weights.collect_devices(devices)
            }

            fn fork(self, device: &$crate::__private::Device) -> Self {
                Self { weights: self.weights.fork(device) $(, $other: self.$other.clone())* }
            }

            fn to_device(self, device: &$crate::__private::Device) -> Self {
                Self { weights: self.weights.to_device(device) $(, $other: self.$other.clone())* }
            }

            fn train(self) -> Self {
                Self { weights: self.weights.train() $(, $other: self.$other.clone())* }
            }

            fn valid(&self) -> Self {
                Self { weights: self.weights.valid() $(, $other: self.$other.clone())* }
            }

            fn materialize(self) -> Self {
                Self { weights: self.weights.materialize() $(, $other: self.$other.clone())* }
            }

            fn visit<__Visitor: $crate::__private::module::ModuleVisitor>(
                &self,
                visitor: &mut __Visitor,
            ) {
                self.weights.visit(visitor);
            }

            fn map<__Mapper: $crate::__private::module::ModuleMapper>(
                self,
                mapper: &mut __Mapper,
            ) -> Self {
                Self { weights: self.weights.map(mapper) $(, $other: self.$other.clone())* }
            }
        }
    };
}
