//! Size checks. The kernels' safety rests on them, so they never wrap around.

/// The number of elements of a shape.
#[track_caller]
pub(crate) fn volume(shape: &[usize]) -> usize {
    if shape.contains(&0) {
        return 0;
    }
    shape
        .iter()
        .try_fold(1_usize, |volume, &size| volume.checked_mul(size))
        .expect("the shape is too large")
}

/// Panics unless every element of a strided view lies within `length` elements.
#[track_caller]
pub(crate) fn assert_in_bounds(what: &str, length: usize, shape: &[usize], strides: &[usize]) {
    assert_eq!(shape.len(), strides.len(), "{what} needs one stride for each axis");
    if shape.contains(&0) {
        return;
    }
    let step = |offset: usize, (size, stride): (&usize, &usize)| {
        offset.checked_add((size - 1).checked_mul(*stride)?)
    };
    let last = shape.iter().zip(strides).try_fold(0, step);
    assert!(
        last.is_some_and(|last| last < length),
        "{what} has {length} elements, too few for shape {shape:?} and strides {strides:?}"
    );
}

/// Panics unless each axis of a view steps over all those with smaller strides, so that no two
/// elements coincide.
#[track_caller]
pub(crate) fn assert_disjoint(what: &str, shape: &[usize], strides: &[usize]) {
    if shape.contains(&0) {
        return;
    }
    for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1) {
        let inner =
            (0..shape.len()).filter(|&other| other != axis && strides[other] <= strides[axis]);
        let reach: usize = inner.map(|other| (shape[other] - 1) * strides[other]).sum();
        assert!(
            reach < strides[axis],
            "{what} overlaps itself with shape {shape:?} and strides {strides:?}"
        );
    }
}
