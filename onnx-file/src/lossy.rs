//! prost as its derive sees it, except that a string need not be UTF-8. Exporters write names and
//! metadata in their system's encoding, and ONNX Runtime takes them.

pub use prost::{DecodeError, Message, alloc, bytes};

pub mod encoding {
    pub use prost::encoding::*;

    pub mod string {
        use alloc::string::String;
        use alloc::vec::Vec;

        use prost::DecodeError;
        use prost::bytes::{Buf, Bytes};
        pub use prost::encoding::string::*;
        use prost::encoding::{DecodeContext, WireType, bytes};

        /// Hides a stream's own `copy_to_bytes`, whose memory is meant for weights.
        struct OnHeap<B>(B);

        impl<B: Buf> Buf for OnHeap<B> {
            fn remaining(&self) -> usize {
                self.0.remaining()
            }

            fn chunk(&self) -> &[u8] {
                self.0.chunk()
            }

            fn advance(&mut self, count: usize) {
                self.0.advance(count);
            }
        }

        pub fn merge(
            wire_type: WireType,
            text: &mut String,
            buf: &mut impl Buf,
            context: DecodeContext,
        ) -> Result<(), DecodeError> {
            let mut raw = Bytes::new();
            bytes::merge(wire_type, &mut raw, &mut OnHeap(buf), context)?;
            *text = String::from_utf8_lossy(&raw).into_owned();
            Ok(())
        }

        pub fn merge_repeated(
            wire_type: WireType,
            texts: &mut Vec<String>,
            buf: &mut impl Buf,
            context: DecodeContext,
        ) -> Result<(), DecodeError> {
            let mut text = String::new();
            merge(wire_type, &mut text, buf, context).map(|()| texts.push(text))
        }
    }
}
