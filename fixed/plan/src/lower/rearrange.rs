//! Operators that keep their elements, and mostly take no step.

use onnx_model_ir::Call;

use super::prelude::*;

/// For a call of this family that has one result.
pub fn lower(plan: &mut Lowering, call: &Call) -> Result<Option<Tensor>> {
    let y = match *call {
        Call::Identity(x) => plan.get(x),
        Call::ExpectRank(ExpectRank { x, rank }) => {
            let x = plan.get(x)?;
            ensure!(x.rank() == rank, "expected rank {rank}, found the shape {:?}", x.shape());
            Ok(x)
        }
        Call::Shape(Shape { x, start, end }) => {
            let shape = plan.get(x)?.shape();
            let range = clamped(start, shape.len())..clamped(end.unwrap_or(i64::MAX), shape.len());
            let sizes = shape.get(range).unwrap_or_default();
            plan.numbers(
                Element::I64,
                &[sizes.len()],
                sizes.iter().map(|&size| Scalar::Int(size as i64)),
            )
        }
        Call::Size(x) => {
            let count = plan.get(x)?.count();
            plan.numbers(Element::I64, &[], [Scalar::Int(count as i64)])
        }
        Call::Reshape(Reshape { x, target, allow_zero }) => {
            let target = plan.ints(target)?;
            reshape(plan, x, |shape| apply_target(shape, &target, allow_zero))
        }
        Call::Flatten(Flatten { x, axis }) => {
            reshape(plan, x, |shape| Ok(flattened(shape, axis)?[..].into()))
        }
        Call::Squeeze(Squeeze { x, axes }) => {
            let axes = plan.optional_ints(axes)?.unwrap_or_default();
            reshape(plan, x, |shape| squeezed(shape, &axes))
        }
        Call::Unsqueeze(Unsqueeze { x, axes }) => {
            let axes = plan.ints(axes)?;
            reshape(plan, x, |shape| unsqueezed(shape, &axes))
        }
        Call::Transpose(Transpose { x, ref order }) => {
            let x = plan.get(x)?;
            x.permuted(&order.as_ref().map_or_else(
                || Ok((0..x.rank()).rev().collect()),
                |order| axes_of(order, x.rank()),
            )?)
        }
        Call::WithChannelsLast(x) => moved(&plan.get(x)?, 1, -1),
        Call::WithChannelsSecond(x) => moved(&plan.get(x)?, -1, 1),
        Call::Expand(Expand { x, shape }) => {
            let x = plan.get(x)?;
            let shape = broadcast_shape(&x.shape(), &plan.sizes(shape)?)?;
            plan.reusable(&x)?.expanded(&shape)
        }
        Call::ConstantOfShape(ConstantOfShape { shape, value }) => {
            let value = plan.get(value)?;
            plan.reshaped(&value, &[])?.expanded(&plan.sizes(shape)?)
        }
        Call::Slice(Slice { x, starts, ends, axes, steps }) => {
            let x = plan.get(x)?;
            let bounds = [&*plan.ints(starts)?, &*plan.ints(ends)?];
            x.sliced(&sliced(
                &x.shape(),
                bounds,
                plan.optional_ints(axes)?.as_deref(),
                plan.optional_ints(steps)?.as_deref(),
            )?)
        }
        Call::Tile(Tile { x, repeats }) => tile(plan, x, repeats),
        Call::DepthToSpace(DepthToSpace { x, block, channels_lead }) => {
            let x = plan.get(x)?;
            let blocks = in_blocks(plan, &x, depth_as_blocks(x.dims()?, block, channels_lead)?)?;
            let [batch, channels, height, _, width, _] = blocks.dims()?;
            plan.reshaped(&blocks, &[batch, channels, height * block, width * block])
        }
        Call::SpaceToDepth(SpaceToDepth { x, block, channels_lead }) => {
            let x = plan.get(x)?;
            let blocks = in_blocks(plan, &x, space_as_blocks(x.dims()?, block, channels_lead)?)?;
            let [batch, a, b, c, height, width] = blocks.dims()?;
            plan.reshaped(&blocks, &[batch, a * b * c, height, width])
        }
        _ => return Ok(None),
    };
    y.map(Some)
}

fn reshape(
    plan: &mut Lowering,
    x: Id,
    new_shape: impl FnOnce(&[usize]) -> Result<Dims>,
) -> Result<Tensor> {
    let x = plan.get(x)?;
    plan.reshaped(&x, &new_shape(&x.shape())?)
}

fn moved(x: &Tensor, from: i64, to: i64) -> Result<Tensor> {
    let mut order = all_axes(x.rank());
    let axis = order.remove(axis_of(from, x.rank())?);
    order.insert(axis_of(to, x.rank())?, axis);
    x.permuted(&order)
}

fn in_blocks(
    plan: &mut Lowering,
    x: &Tensor,
    (shape, order): ([usize; 6], [usize; 6]),
) -> Result<Tensor> {
    plan.reshaped(x, &shape)?.permuted(&order)
}

/// Each axis gets a new one before it, which repeats it, and then the two are joined.
fn tile(plan: &mut Lowering, x: Id, repeats: Id) -> Result<Tensor> {
    let x = plan.get(x)?;
    let repeats = plan.sizes(repeats)?;
    ensure!(repeats.len() == x.rank(), "expected {} repeats, found {repeats:?}", x.rank());
    let x = plan.reusable(&x)?;
    let pairs = Vec::from_iter(zip(repeats, x.shape()).map(<[usize; 2]>::from));
    let repeated = Tensor::new(pairs.as_flattened(), |at| {
        x.at(&Vec::from_iter(at.iter().skip(1).step_by(2).cloned()))
    })?;
    plan.reshaped(&repeated, &Dims::from_iter(pairs.iter().map(|[times, size]| times * size)))
}

pub fn split(
    plan: &mut Lowering,
    &Split { x, lengths, axis, count }: &Split<Id>,
) -> Result<Vec<Tensor>> {
    let x = plan.get(x)?;
    let axis = axis_of(axis, x.rank())?;
    let size = x.shape()[axis];
    let stated = lengths
        .map(|lengths| plan.sizes(lengths))
        .transpose()?
        .filter(|lengths| !lengths.is_empty());
    let lengths = stated.unwrap_or_else(|| even_parts(size, count).collect());
    let total = lengths.iter().copied().fold(0, usize::saturating_add);
    ensure!(
        lengths.len() == count && total == size,
        "the lengths {lengths:?} do not make {count} parts of {size}"
    );
    // Each part would otherwise repeat the code of the formula.
    let x = plan.reusable(&x)?;
    let mut end = 0;
    let part = |&len: &usize| {
        end += len;
        x.narrowed(axis, end - len, len)
    };
    lengths.iter().map(part).collect()
}

pub fn idle_dropout(
    plan: &mut Lowering,
    &IdleDropout { x, mask }: &IdleDropout<Id>,
) -> Result<Vec<Tensor>> {
    let x = plan.get(x)?;
    let element = if mask == Some(Element::Bool) { Element::Bool } else { x.element() };
    let mask = Tensor::filled(element, &x.shape(), 1.0)?;
    Ok(vec![x, mask])
}
