//! A model file together with its external data.

use alloc::format;
use alloc::string::String;
#[cfg(feature = "std")]
use std::{io, path::Path, string::ToString, sync::Arc};

use prost::{DecodeError, Message};

use crate::digest::Digest;
use crate::proto::ModelProto;
use crate::{Bytes, Contents, Encoded, External, Outline, Result, Tensor, is_unread, wrong_format};
#[cfg(feature = "std")]
use crate::{DiskFile, Keep, folder::Folder};

/// The bytes of a model, and the way to its external data.
pub struct ModelFile {
    source: Source,
    #[cfg(feature = "std")]
    folder: Option<Folder>,
}

enum Source {
    /// Tensors are slices of it.
    Whole(Bytes),
    /// Tensors are copied out of it.
    #[cfg(feature = "std")]
    Disk(Arc<DiskFile>, Keep),
}

impl ModelFile {
    /// Maps the file and its external data, so that weights cost nothing until they are read.
    ///
    /// # Safety
    ///
    /// None of those files may be written or cut short while this, or any slice of it, lives.
    #[cfg(feature = "std")]
    pub unsafe fn map(path: &Path) -> io::Result<Self> {
        // SAFETY: the contract is the same.
        let (bytes, folder) = unsafe { (DiskFile::open(path)?.map()?, Folder::mapping(path)) };
        Ok(Self { source: Source::Whole(bytes), folder: Some(folder) })
    }

    /// Copies each tensor of `file`, which is at `path`, so that none depends on a file afterwards.
    #[cfg(feature = "std")]
    pub fn copy(file: Arc<DiskFile>, path: &Path, keep: Keep) -> Self {
        Self { source: Source::Disk(file, keep.clone()), folder: Some(Folder::copying(path, keep)) }
    }

    /// A model without a folder, and so without external data.
    pub fn from_bytes(bytes: Bytes) -> Self {
        Self {
            source: Source::Whole(bytes),
            #[cfg(feature = "std")]
            folder: None,
        }
    }

    /// Whether the files may change or go once the model has been read.
    #[cfg(feature = "std")]
    pub fn is_transient(&self) -> bool {
        matches!(self.source, Source::Disk(..)) || self.folder.is_none()
    }

    /// The whole file, if its tensors are slices of it.
    pub fn bytes(&self) -> Option<&Bytes> {
        match &self.source {
            Source::Whole(bytes) => Some(bytes),
            #[cfg(feature = "std")]
            Source::Disk(..) => None,
        }
    }

    fn message(&self) -> Result<ModelProto> {
        let decoded = match &self.source {
            Source::Whole(bytes) => ModelProto::decode(bytes.clone()),
            #[cfg(feature = "std")]
            Source::Disk(file, keep) => {
                let mut stream = file.stream(keep).map_err(|cause| cause.to_string())?;
                let decoded = ModelProto::decode(&mut stream);
                stream.finish().map_err(|cause| cause.to_string())?;
                decoded
            }
        };
        decoded.map_err(|failure| self.explain(Some(failure)))
    }

    fn explain(&self, failure: Option<DecodeError>) -> String {
        match &self.source {
            Source::Whole(bytes) => wrong_format::explain(bytes, failure),
            #[cfg(feature = "std")]
            Source::Disk(file, keep) => {
                // A file of another format may be far larger than any model's.
                let known = file.head().ok().and_then(|head| wrong_format::by_head(&head));
                known.unwrap_or_else(|| match file.copy(0..file.len(), keep) {
                    Ok(bytes) => wrong_format::explain(&bytes, failure),
                    Err(cause) => cause.to_string(),
                })
            }
        }
    }

    /// Decodes the model, and labels its tensors.
    pub fn decode(&self) -> Result<(ModelProto, Outline)> {
        let mut model = self.message()?;
        // Another message may have a field that passes for a graph.
        model.graph.take_if(|graph| graph.node.is_empty() && graph.output.is_empty());
        let outline = Outline::of(&mut model).ok_or_else(|| self.explain(None))?;
        // The opsets follow the graph, so a file that ends between them decodes well.
        if model.ir_version >= 3 && model.opset_import.is_empty() {
            return Err(wrong_format::damaged("it names no opset"));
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

    /// A hash of a tensor's type, shape and elements, however the file spells them. Those of one
    /// that [`is_unread`] are left out.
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
        Err(format!(
            "its data is in the file {:?}, which only `from_file` can find",
            external.location
        ))
    }
}
