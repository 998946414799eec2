//! A model file together with its external data.

use alloc::format;

use prost::Message;

use crate::digest::Digest;
#[cfg(feature = "std")]
use crate::folder::{self, Folder};
use crate::proto::ModelProto;
use crate::{Bytes, Contents, Encoded, External, Outline, Result, Tensor, is_unread, mistaken};

/// The bytes of a model, and the way to its external data.
pub struct ModelFile {
    bytes: Bytes,
    #[cfg(feature = "std")]
    folder: Option<Folder>,
}

impl ModelFile {
    /// Maps the file, so that weights cost nothing until they are read.
    #[cfg(feature = "std")]
    pub fn open(path: &std::path::Path) -> std::io::Result<Self> {
        Ok(Self { bytes: folder::map(path)?, folder: Some(Folder::of(path)) })
    }

    /// A model without a folder, and so without external data.
    pub fn from_bytes(bytes: Bytes) -> Self {
        Self {
            bytes,
            #[cfg(feature = "std")]
            folder: None,
        }
    }

    /// The whole file.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// Decodes the model, and labels its tensors. Their data are slices of the file.
    pub fn decode(&self) -> Result<(ModelProto, Outline)> {
        let explain = |failure| mistaken::explain(&self.bytes, failure);
        let mut model = ModelProto::decode(self.bytes.clone()).map_err(|failure| explain(Some(failure)))?;
        // Another message may have a field that passes for a graph.
        model.graph.take_if(|graph| graph.node.is_empty() && graph.output.is_empty());
        let outline = Outline::of(&mut model).ok_or_else(|| explain(None))?;
        // The opsets follow the graph, so a file that ends between them decodes well.
        if model.ir_version >= 3 && model.opset_import.is_empty() {
            return Err(mistaken::damaged("it names no opset"));
        }
        Ok((model, outline))
    }

    /// The numbers of a tensor, wherever they lie, and exactly as many as its shape needs.
    pub fn numbers(&mut self, tensor: &Tensor) -> Result<Encoded> {
        match &tensor.contents {
            Contents::Inline(encoded) => tensor.check_length(encoded).map(|()| encoded.clone()),
            Contents::External(external) => self.external(external),
            Contents::Strings(_) => Err("expected numbers, found strings".into()),
        }
    }

    /// A hash of a tensor's type, shape and elements, however the file spells them. Those of one that
    /// [`is_unread`] are left out.
    pub fn digest(&mut self, tensor: &Tensor) -> Result<u64> {
        let mut digest = Digest(tensor.element as u64);
        digest.list(tensor.shape.iter().map(|&size| (size as u64).to_le_bytes()));
        match &tensor.contents {
            Contents::Strings(strings) => digest.list(strings),
            _ if is_unread(tensor.element, &tensor.shape) => {}
            _ => digest.bytes(&self.numbers(tensor)?.into_raw(tensor.element.bits())),
        }
        Ok(digest.0)
    }

    fn external(&mut self, external: &External) -> Result<Encoded> {
        #[cfg(feature = "std")]
        if let Some(folder) = &mut self.folder {
            return Ok(Encoded { bytes: folder.read(external)?, encoding: crate::Encoding::Raw });
        }
        Err(format!("its data is in the file {:?}, which only `from_file` can find", external.location))
    }
}
