//! Operators that pick elements by tables, or put them side by side.

use super::prelude::*;

fn replaced(at: &[Index], axis: usize, index: Index) -> Vec<Index> {
    [&at[..axis], &[index], &at[axis + 1..]].concat()
}

/// Each part is computed straight into its place.
pub fn concatenated(plan: &mut Lowering, parts: &[Tensor], axis: usize) -> Result<Tensor> {
    ensure!(parts.iter().all(|part| part.rank() == parts[0].rank()), "its inputs differ in rank");
    // As in ONNX Runtime, a part that adds nothing along the axis may have any other sizes.
    let adding = Vec::from_iter(parts.iter().filter(|part| part.shape()[axis] > 0));
    let [leader, _, ..] = adding[..] else {
        return Ok(adding.first().map_or(&parts[0], |part| part).clone());
    };
    for part in &adding {
        part.expect(leader.element())?;
        part.expect_shape(&resized(&leader.shape(), axis, part.shape()[axis]))?;
    }
    let shape = resized(&leader.shape(), axis, adding.iter().map(|part| part.shape()[axis]).sum());
    if let Some(known) = adding.iter().map(|part| plan.known(part)).collect::<Option<Vec<_>>>() {
        let rows: usize = shape[..axis].iter().product();
        let row = |row: usize| {
            known.iter().flat_map(move |part| &part[row * part.len() / rows..][..part.len() / rows])
        };
        return plan.numbers(leader.element(), &shape, (0..rows).flat_map(row).copied());
    }
    let whole = plan.scratch_like(leader, &shape)?;
    let mut start = 0;
    for part in adding {
        plan.write(&whole.narrowed(axis, start, part.shape()[axis])?, part);
        start += part.shape()[axis];
    }
    Ok(whole)
}

pub fn concat(plan: &mut Lowering, Concat { inputs, axis }: &Concat<Id>) -> Result<Tensor> {
    let parts = inputs.iter().map(|&id| plan.get(id)).collect::<Result<Vec<_>>>()?;
    concatenated(plan, &parts, axis_of(*axis, parts[0].rank())?)
}

/// The slices along an axis at these positions, which are in range.
pub fn taken(plan: &mut Lowering, x: &Tensor, axis: usize, positions: &[usize]) -> Result<Tensor> {
    let start = positions.first().copied().unwrap_or(0);
    let step = positions.get(1).map_or(1, |&second| second as isize - start as isize);
    if step != 0 && positions.array_windows().all(|[a, b]| a.wrapping_add_signed(step) == *b) {
        let mut strides = Stride::all_of(&x.shape());
        strides[axis] = Stride { start, len: positions.len(), step };
        return x.sliced(&strides);
    }
    let x = plan.reusable(x)?;
    let table = plan.positions(&[positions.len()], positions)?;
    Tensor::new(&resized(&x.shape(), axis, positions.len()), |at| {
        x.at(&replaced(at, axis, Index::lookup(table.at(&at[axis..=axis]), x.shape()[axis] - 1)))
    })
}

/// `forward` cannot fail, so an index from the data that is out of range gives NaN, or zero for integers.
pub fn gathered(plan: &mut Lowering, x: &Tensor, picks: &Tensor, axis: usize) -> Result<Tensor> {
    ensure!(!picks.element().is_float(), "expected integers as indices, found floats");
    let size = x.shape()[axis];
    let shape = joined(&[&x.shape()[..axis], &picks.shape(), &x.shape()[axis + 1..]]);
    if let Some(known) = plan.known(picks) {
        let positions =
            known.into_iter().map(|pick| index_of(pick.int(), size)).collect::<Result<Vec<_>>>()?;
        let y = taken(plan, x, axis, &positions)?;
        return plan.reshaped(&y, &shape);
    }
    let x = plan.reusable(x)?;
    let picks = plan.reusable(picks)?;
    Tensor::new(&shape, |at| {
        let (own, after) = at[axis..].split_at(picks.rank());
        let pick = picks.at(own);
        let wrapped = pick.clone() + Formula::number(Element::I64, Scalar::Int(size as i64));
        let position =
            Index::lookup(pick.clone().compare(Comparison::Less, 0.0).select(wrapped, pick), size);
        let (value, guards) = x.at_guarded(&[&at[..axis], &[position], after].concat());
        let missing = if x.element().is_float() { f32::NAN } else { 0.0 };
        value.guarded(guards, missing)
    })
}

pub fn gather(plan: &mut Lowering, &Gather { x, indices, axis }: &Gather<Id>) -> Result<Tensor> {
    let [x, picks] = plan.all([x, indices])?;
    gathered(plan, &x, &picks, axis_of(axis, x.rank())?)
}

pub fn pad(plan: &mut Lowering, &Pad { x, pads, value, axes, mode }: &Pad<Id>) -> Result<Tensor> {
    let mut x = plan.get(x)?;
    let axes = plan
        .optional_ints(axes)?
        .map_or(Ok(all_axes(x.rank())), |axes| axes_of(&axes, x.rank()))?;
    let pads = plan.ints(pads)?;
    let shape = shape_after_pads(&x.shape(), &axes, &pads)?;
    let filler = plan
        .optional(value)?
        .map_or(Tensor::filled(x.element(), &[], 0.0), |value| plan.reshaped(&value, &[]))?;
    let filler = plan.reusable(&filler)?;
    // The tables below are as long as the result's axes.
    if Tensor::filled(x.element(), &shape, 0.0)?.count() == 0 {
        return Tensor::filled(x.element(), &shape, 0.0);
    }
    for (at, &axis) in axes.iter().enumerate() {
        let total = shape[axis];
        let Padding { start, kept, before } =
            Padding::new(x.shape()[axis], [pads[at], pads[axes.len() + at]], total);
        x = x.narrowed(axis, start, kept)?;
        x = match mode {
            _ if kept == total => x,
            PadMode::Constant => {
                let x = plan.without_fold(&x)?;
                Tensor::new(&resized(&x.shape(), axis, total), |at| {
                    let (value, guards) =
                        x.at_guarded(&replaced(at, axis, at[axis].clone() - before));
                    value.guarded(guards, filler.value.clone())
                })?
            }
            _ if kept == 0 => bail!("an empty axis can only be padded with a constant"),
            _ => {
                let source = |at: usize| padding_source(at as i64 - before as i64, kept, mode);
                taken(plan, &x, axis, &Vec::from_iter((0..total).map(source)))?
            }
        };
    }
    Ok(x)
}

pub fn resize(
    plan: &mut Lowering,
    Resize { x, roi, scales, sizes, options }: &Resize<Id>,
) -> Result<Tensor> {
    let mut y = plan.get(*x)?;
    let crops = options.coordinates == ResizeCoordinates::TfCropAndResize;
    ensure!(!crops || plan.optional(*roi)?.is_none(), "there is no step for cropping");
    let scales =
        scales.map(|scales| plan.decisive(scales)).transpose()?.filter(|it| !it.is_empty());
    let scales =
        scales.map(|scales| scales.into_iter().map(|scale| scale.float().into()).collect());
    let sizes = sizes.map(|sizes| plan.sizes(sizes)).transpose()?.filter(|it| !it.is_empty());
    let mut stretches = options.stretches(y.element(), &y.shape(), None, scales, sizes)?;
    // The axes that shrink go first, which leaves less to do.
    stretches.sort_by_key(|stretch| stretch.output > stretch.input);
    for stretch @ &Stretch { axis, input, output, .. } in &stretches {
        let shape = resized(&y.shape(), axis, output);
        ensure!(
            Tensor::filled(y.element(), &shape, 0.0)?.count() * y.count() > 0,
            "it has an empty tensor"
        );
        let Taps { count, indices, weights, .. } = options.taps(stretch, 0..output);
        if weights.is_empty() {
            y = taken(plan, &y, axis, &indices)?;
            continue;
        }
        y.expect(Element::F32)?;
        let x = plan.reusable(&y)?;
        let table = plan.positions(&[output, count], &indices)?;
        let weights = plan.floats(&[output, count], weights.iter().map(|&weight| weight as f32))?;
        y = Tensor::new(&shape, |at| {
            let tap = Axis::new(count);
            let entry = [at[axis].clone(), tap.into()];
            let source = x.at(&replaced(at, axis, Index::lookup(table.at(&entry), input - 1)));
            (source * weights.at(&entry)).summed(&[tap], vec![])
        })?;
    }
    Ok(y)
}

pub fn range(
    plan: &mut Lowering,
    &Range { start, limit, delta, .. }: &Range<Id>,
) -> Result<Tensor> {
    let element = plan.get(start)?.element();
    let [first, limit, delta] = [plan.lone(start)?, plan.lone(limit)?, plan.lone(delta)?];
    ensure!(delta.float() != 0.0, "delta is zero");
    if element.is_float() {
        let len = float_range_len(element, [first, limit, delta].map(|it| it.float().into()));
        let number = |step: usize| {
            (f64::from(first.float()) + step as f64 * f64::from(delta.float())) as f32
        };
        return plan.floats(&[len], (0..len).map(number));
    }
    let len = int_range_len([first, limit, delta].map(Scalar::int));
    let number =
        |step: usize| Scalar::Int(first.int().wrapping_add(delta.int().wrapping_mul(step as i64)));
    plan.numbers(element, &[len], (0..len).map(number))
}

pub fn trilu(plan: &mut Lowering, &Trilu { x, k, upper }: &Trilu<Id>) -> Result<Tensor> {
    let x = plan.get(x)?;
    let &[.., rows, columns] = &x.shape()[..] else {
        bail!("expected matrices, found the shape {:?}", x.shape())
    };
    let k =
        k.map_or(Ok(0), |k| plan.lone(k).map(Scalar::int))?.clamp(-(rows as i64), columns as i64);
    Tensor::new(&x.shape(), |at| {
        let past_diagonal =
            at[x.rank() - 1].clone() + at[x.rank() - 2].clone() * -1 + Index::from(1) * -k;
        let is_dropped = Formula::position(past_diagonal * if upper { 1 } else { -1 })
            .compare(Comparison::Less, 0.0);
        is_dropped.select(x.value.like(0.0), x.at(at))
    })
}
