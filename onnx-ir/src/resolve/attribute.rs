//! Decodes the attributes of nodes.

use std::collections::HashSet;

use super::frame::{Frame, Scope};
use super::resolver::Resolver;
use crate::Result;
use crate::onnx_graph::{Attribute, UnreadList};
use crate::proto::AttributeProto;
use crate::tensor::text;

impl Resolver<'_> {
    pub(super) fn attributes<'p>(
        &mut self,
        protos: impl IntoIterator<Item = &'p AttributeProto>,
        frame: &Frame,
        scope: &Scope,
    ) -> Result<Vec<(String, Attribute)>> {
        let (mut attributes, mut names) = (Vec::new(), HashSet::new());
        for proto in protos {
            ensure!(names.insert(&proto.name), "it has the attribute {:?} twice", proto.name);
            let attribute =
                if proto.ref_attr_name.is_empty() {
                    let decoded = self.attribute(proto, frame, scope);
                    Some(decoded.map_err(|error| {
                        error.within(format_args!("attribute {:?}", proto.name))
                    })?)
                } else {
                    let passed = frame.attributes.get(&proto.ref_attr_name);
                    passed
                        .into_iter()
                        .flat_map(Attribute::graph)
                        .try_for_each(|graph| self.budget.copy_graph(graph))?;
                    passed.cloned()
                };
            self.budget.add_bytes(
                frame,
                proto.name.len() + attribute.as_ref().map_or(0, Attribute::bytes),
            )?;
            attributes.extend(attribute.map(|attribute| (proto.name.clone(), attribute)));
        }
        Ok(attributes)
    }

    /// The first files name no `AttributeType`, and writers may leave out a field that is zero:
    /// either clue will do.
    fn attribute(
        &mut self,
        proto: &AttributeProto,
        frame: &Frame,
        scope: &Scope,
    ) -> Result<Attribute> {
        let is = |kind, has_field| proto.kind == kind || proto.kind == 0 && has_field;
        let filled = [
            (1, "float", proto.f() != 0.0),
            (2, "int", proto.i() != 0),
            (3, "string", !proto.s().is_empty()),
            (6, "floats", !proto.floats.is_empty()),
            (7, "ints", !proto.ints.is_empty()),
            (8, "strings", !proto.strings.is_empty()),
        ];
        if let Some((_, declared, false)) = filled.iter().find(|(kind, ..)| *kind == proto.kind)
            && let Some((_, found, _)) = filled.iter().find(|(.., is_filled)| *is_filled)
        {
            bail!("it is declared as {declared}, but holds {found}");
        }
        Ok(match proto {
            AttributeProto { unread, .. } if !unread.is_empty() => Attribute::Unread(UnreadList {
                fields: unread.clone(),
                tensor: self.files.bytes(unread),
            }),
            _ if is(1, proto.f.is_some()) => Attribute::Float(proto.f().into()),
            _ if is(2, proto.i.is_some()) => Attribute::Int(proto.i()),
            _ if is(3, proto.s.is_some()) => {
                Attribute::String(text(&proto.s.clone().unwrap_or_default())?)
            }
            _ if is(6, !proto.floats.is_empty()) => {
                Attribute::Floats(proto.floats.iter().map(|&f| f.into()).collect())
            }
            _ if is(7, !proto.ints.is_empty()) => Attribute::Ints(proto.ints.clone()),
            _ if is(8, !proto.strings.is_empty()) => {
                Attribute::Strings(proto.strings.iter().map(text).collect::<Result<_>>()?)
            }
            AttributeProto { t: Some(tensor), .. } => Attribute::Tensor(self.files.tensor(tensor)?),
            AttributeProto { sparse_tensor: Some(sparse), .. } => {
                Attribute::Tensor(self.files.sparse_tensor(sparse)?)
            }
            AttributeProto { g: Some(graph), .. } => {
                Attribute::Graph(self.graph(graph, frame, Some(scope))?)
            }
            AttributeProto { tp: Some(_), .. } => Attribute::Type(()),
            _ => bail!("attribute type {} is not supported", proto.kind),
        })
    }
}
