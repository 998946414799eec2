//! prost as the derive of a node sees it, except that the long lists of a tree ensemble stay
//! unread. They have millions of entries, each a field of its own, and only the runtime needs them.

pub use prost::{DecodeError, Message, alloc, bytes};

pub mod encoding {
    pub use crate::lossy::encoding::*;

    pub mod message {
        use alloc::vec::Vec;

        use prost::bytes::{Buf, Bytes};
        pub use prost::encoding::message::{encode, encoded_len_repeated};
        use prost::encoding::{DecodeContext, WireType, check_wire_type, decode_key};
        use prost::{DecodeError, Message};

        use crate::proto::AttributeProto;

        const NAME_STARTS: [&str; 5] = ["class_", "leaf_", "nodes_", "target_", "tree_"];
        /// The keys of `floats` and `ints`, packed or not, and of `strings`.
        const LIST_KEYS: [u8; 5] = [0x3a, 0x3d, 0x40, 0x42, 0x4a];
        /// In bytes.
        const LONG: usize = 128;

        pub fn merge_repeated(
            wire_type: WireType,
            attributes: &mut Vec<AttributeProto>,
            buf: &mut impl Buf,
            context: DecodeContext,
        ) -> Result<(), DecodeError> {
            check_wire_type(WireType::LengthDelimited, wire_type)?;
            let len = prost::decode_length_delimiter(&mut *buf)?;
            let end = buf.remaining().checked_sub(len).ok_or_else(cut_short)?;
            let mut attribute = AttributeProto::default();
            while let left @ 1.. = buf.remaining().checked_sub(end).ok_or_else(cut_short)? {
                if left >= LONG
                    && LIST_KEYS.contains(&buf.chunk()[0])
                    && NAME_STARTS.iter().any(|start| attribute.name.starts_with(start))
                {
                    attribute.unread = buf.copy_to_bytes(left);
                } else {
                    let (tag, wire_type) = decode_key(buf)?;
                    attribute.merge_field(tag, wire_type, buf, context.clone())?;
                }
            }
            attributes.push(attribute);
            Ok(())
        }

        /// prost keeps the making of errors to itself.
        fn cut_short() -> DecodeError {
            Bytes::decode_length_delimited(&[1][..]).expect_err("its one byte is missing")
        }
    }
}
