//! Collects a plan's buffers and steps, and decides when a tensor is stored rather than kept as a formula.

use std::cmp::Reverse;
use std::iter::zip;

use onnx_model_ops::Element;
use onnx_model_ops::geometry::{Dims, broadcast_shape};

use crate::Result;
use crate::evaluate::Evaluator;
use crate::formula::{Axis, BufferId, Form, Formula, Function, Index, Scalar, Term};
use crate::schedule::lanes_of;
use crate::step::{Buffer, Place, Step, Store};
use crate::tensor::{Tensor, indices};

/// A formula of more parts is stored, which keeps the generated expressions shallow.
const MAX_PARTS: usize = 48;
/// Work on constants that has more terms than this is left to `forward`, since Cargo builds macros without optimisation.
const MAX_FOLDED_TERMS: usize = 1 << 25;

#[derive(Default)]
pub struct Builder {
    pub buffers: Vec<Buffer>,
    pub steps: Vec<Step>,
    /// Of the node at hand.
    pub label: String,
}

impl Builder {
    /// A row-major tensor in a new buffer.
    pub fn buffer(&mut self, element: Element, shape: &[usize], place: Place) -> Result<Tensor> {
        let id = BufferId(self.buffers.len());
        let flat = |at: &[Index]| Index::flat(zip(at.iter().cloned(), shape.iter().copied()));
        let tensor = Tensor::new(shape, |at| Formula::new(element, Form::Load(id, flat(at))))?;
        self.buffers.push(Buffer { element, len: tensor.count(), place });
        Ok(tensor)
    }

    /// The same in the scratch space, where it gets its offset later.
    pub fn scratch(&mut self, element: Element, shape: &[usize]) -> Result<Tensor> {
        self.buffer(element, shape, Place::Scratch(0))
    }

    /// One whose elements are all the same takes no buffer.
    pub fn constant(&mut self, element: Element, shape: &[usize], bytes: &[u8]) -> Result<Tensor> {
        let width = element.bits() / 8;
        match bytes.len() >= width && bytes[width..] == bytes[..bytes.len() - width] {
            true => {
                Tensor::new(shape, |_| Formula::number(element, Scalar::read(element, bytes, 0)))
            }
            false => self.buffer(element, shape, Place::Constant(bytes.into())),
        }
    }

    pub fn numbers(
        &mut self,
        element: Element,
        shape: &[usize],
        numbers: impl IntoIterator<Item = Scalar>,
    ) -> Result<Tensor> {
        let mut bytes = vec![0; Tensor::filled(element, shape, 0.0)?.count() * element.bits() / 8];
        numbers
            .into_iter()
            .enumerate()
            .for_each(|(at, number)| number.write(element, &mut bytes, at));
        self.constant(element, shape, &bytes)
    }

    pub fn floats(
        &mut self,
        shape: &[usize],
        floats: impl IntoIterator<Item = f32>,
    ) -> Result<Tensor> {
        self.numbers(Element::F32, shape, floats.into_iter().map(Scalar::Float))
    }

    /// Positions, in the narrowest type that holds them.
    pub fn positions(&mut self, shape: &[usize], positions: &[usize]) -> Result<Tensor> {
        let element = narrowest_for(positions.iter().copied().max().unwrap_or(0));
        self.numbers(element, shape, positions.iter().map(|&position| Scalar::Int(position as i64)))
    }

    fn is_constant(&self, value: &Formula) -> bool {
        value.loads().all(|(buffer, _)| self.buffers[buffer.0].constant().is_some())
    }

    /// The elements in row-major order, if they follow from constants and are quick to work out.
    pub fn known(&self, tensor: &Tensor) -> Option<Vec<Scalar>> {
        let mut bound = tensor.axes.clone();
        tensor.value.visit(&mut |part| {
            if let Form::Fold { axes, .. } = &*part.form {
                bound.extend(axes);
            }
        });
        let is_free =
            |(term, _): &(Term, i64)| matches!(term, Term::Axis(axis) if !bound.contains(axis));
        let terms = bound.iter().map(|axis| axis.size).fold(1, usize::saturating_mul);
        if !self.is_constant(&tensor.value)
            || terms > MAX_FOLDED_TERMS
            || tensor.value.indices().any(|index| index.terms.iter().any(is_free))
        {
            return None;
        }
        let load = |id: BufferId, position| {
            let buffer = &self.buffers[id.0];
            Scalar::read(buffer.element, buffer.constant().map_or(&[], |bytes| bytes), position)
        };
        let mut numbers = Vec::new();
        Evaluator::new(&load)
            .for_each(&tensor.axes, &mut |it| numbers.push(it.value(&tensor.value)));
        Some(numbers)
    }

    /// Adds the step that writes `source` to `target`, a view of a buffer with the same shape.
    pub fn write(&mut self, target: &Tensor, source: &Tensor) {
        // An empty tensor is no view.
        let Form::Load(buffer, index) = &*target.value.form else { return };
        let value = source.at(&indices(&target.axes)).cast(target.element());
        let axes = target.axes.clone();
        let store = Store {
            label: self.label.clone(),
            axes,
            buffer: *buffer,
            index: index.clone(),
            value,
            tile: None,
        };
        self.steps.push(Step::Store(store));
    }

    /// Runs the steps from `first` on for each position of `axis`.
    pub fn repeat_from(&mut self, first: usize, axis: Axis) {
        if axis.size != 1 {
            let steps = self.steps.split_off(first);
            self.steps
                .push(Step::Repeat(axis, steps.iter().flat_map(Step::stores).cloned().collect()));
        }
    }

    /// Room for a tensor like this one, whose axes lie in memory in the order that suits the work on it.
    pub fn scratch_like(&mut self, like: &Tensor, shape: &[usize]) -> Result<Tensor> {
        let spans =
            |index: &Index| like.axes.iter().filter(|&&axis| index.stride(axis) != 0).count();
        let variable =
            like.value.loads().filter(|(buffer, _)| self.buffers[buffer.0].constant().is_none());
        let widest = variable.map(|(_, index)| index).min_by_key(|index| Reverse(spans(index)));
        let lanes = lanes_of(&like.value, &like.axes, &self.buffers);
        let mut order = Dims::from_iter(0..like.rank());
        order.sort_by_key(|&at| {
            let stride = widest.map_or(0, |index| index.stride(like.axes[at]).unsigned_abs());
            (lanes == Some(like.axes[at]), Reverse(stride.wrapping_sub(1)))
        });
        let room =
            self.scratch(like.element(), &Dims::from_iter(order.iter().map(|&axis| shape[axis])))?;
        let mut back = Dims::from_iter(0..like.rank());
        back.sort_by_key(|&at| order[at]);
        room.permuted(&back)
    }

    fn stored_in(&mut self, tensor: &Tensor, is_row_major: bool) -> Result<Tensor> {
        let shape = tensor.shape();
        if let Some(numbers) = self.known(tensor) {
            return self.numbers(tensor.element(), &shape, numbers);
        }
        let room = if is_row_major {
            self.scratch(tensor.element(), &shape)?
        } else {
            self.scratch_like(tensor, &shape)?
        };
        self.write(&room, tensor);
        Ok(room)
    }

    /// In a buffer of its own.
    pub fn stored(&mut self, tensor: &Tensor) -> Result<Tensor> {
        self.stored_in(tensor, false)
    }

    /// In a form whose elements are cheap to read many times.
    pub fn reusable(&mut self, tensor: &Tensor) -> Result<Tensor> {
        if is_cheap(&tensor.value) { Ok(tensor.clone()) } else { self.stored(tensor) }
    }

    /// The same, and row-major if it has to be stored.
    pub fn reusable_by_rows(&mut self, tensor: &Tensor) -> Result<Tensor> {
        if is_cheap(&tensor.value) { Ok(tensor.clone()) } else { self.stored_in(tensor, true) }
    }

    /// In a form that has no loop of its own, for a reader that takes each element about once.
    pub fn without_fold(&mut self, tensor: &Tensor) -> Result<Tensor> {
        if tensor.value.fold().is_none() { Ok(tensor.clone()) } else { self.stored(tensor) }
    }

    /// A node's result, in the form in which so many readers should get it.
    pub fn settled(&mut self, tensor: &Tensor, readers: usize) -> Result<Tensor> {
        let stays = readers <= 1
            && tensor.value.parts().len() <= MAX_PARTS
            && !self.is_constant(&tensor.value);
        if stays { Ok(tensor.clone()) } else { self.reusable(tensor) }
    }

    pub fn reshaped(&mut self, tensor: &Tensor, shape: &[usize]) -> Result<Tensor> {
        let misfit = || error!("cannot reshape {:?} to {shape:?}", tensor.shape());
        if Tensor::filled(tensor.element(), shape, 0.0)?.count() != tensor.count() {
            return Err(misfit());
        }
        match tensor.viewed_as(shape) {
            Some(view) => Ok(view),
            None => self.stored_in(tensor, true)?.viewed_as(shape).ok_or_else(misfit),
        }
    }

    /// A function of the elements of tensors that broadcast. It may use each operand once.
    pub fn zip<const N: usize>(
        &mut self,
        operands: [&Tensor; N],
        function: impl FnOnce([Formula; N]) -> Formula,
    ) -> Result<Tensor> {
        let shape = operands
            .iter()
            .try_fold(Dims::new(), |shape, it| broadcast_shape(&shape, &it.shape()))?;
        let mut has_fold = false;
        let mut wide = Vec::new();
        for operand in operands {
            let folds = operand.value.fold().is_some();
            let is_repeated = operand.expanded(&shape)?.count() > operand.count();
            let ready = if is_repeated || folds && has_fold {
                self.reusable(operand)?
            } else {
                operand.clone()
            };
            has_fold |= ready.value.fold().is_some();
            wide.push(ready.expanded(&shape)?);
        }
        Tensor::new(&shape, |at| function(std::array::from_fn(|operand| wide[operand].at(at))))
    }
}

pub fn narrowest_for(greatest: usize) -> Element {
    let holds = |element: &Element| element.int_range().contains(&(greatest as i128));
    [Element::U8, Element::U16].into_iter().find(holds).unwrap_or(Element::U32)
}

/// Whether it is a plain read, or a little arithmetic that widens bytes. Stored, those would take four times the room.
fn is_cheap(value: &Formula) -> bool {
    let parts = value.parts();
    let is_plain = |part: &&Formula| match &*part.form {
        Form::Number(_) | Form::Apply(Function::Cast | Function::Binary(_), _) => true,
        Form::Load(_, index) => index.lookups().next().is_none(),
        _ => false,
    };
    let first_load = parts.iter().find(|part| matches!(*part.form, Form::Load(..)));
    let widens_bytes =
        first_load.is_some_and(|load| load.element.bits() == 8 && value.element.bits() > 8);
    parts.iter().all(is_plain) && (parts.len() == 1 || widens_bytes && parts.len() <= 8)
}
