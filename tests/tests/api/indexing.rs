//! What ONNX Runtime cannot record of the indexing operators: gradients, errors, and forms that it
//! lacks.

use burn::tensor::{Device, Tensor, TensorData};
use onnx_model::__private::Run;
use onnx_model::__private::ops::{self, LossReduction, Narrowing, ScatterReduction};
use onnx_model::{Element, Error, Value};

fn device() -> Device {
    Device::flex().autodiff()
}

fn ints(values: &[i64], shape: &[usize]) -> Value {
    Value::from_data(TensorData::new(values.to_vec(), shape), &device()).unwrap()
}

fn call<A, T>(operator: fn(A, &Run) -> T, argument: A) -> T {
    Run::standalone(|run| operator(argument, run))
}

fn cast(x: Value, to: Element) -> Value {
    call(ops::cast, ops::Cast { x, to, narrowing: Narrowing::DEFAULT }).unwrap()
}

fn numbers(x: Value) -> Vec<f64> {
    x.to_data().unwrap().iter().collect()
}

/// Holds the gradient of the sum of squares of `function` against finite differences, at one
/// matrix.
fn check_gradient(name: &str, function: impl Fn(Value) -> Result<Value, Error>) {
    let point = [0.3, -1.2, 0.8, 1.9, 0.5, -0.4, -0.7, 1.1, 0.1];
    let matrix = |values: [f32; 9]| Tensor::<1>::from_floats(values, &device()).reshape([3, 3]);
    let loss = |x: Tensor<2>| {
        let y = call(
            ops::reshape,
            ops::Reshape {
                x: function(x.into()).unwrap(),
                target: ints(&[-1], &[1]),
                allow_zero: false,
            },
        )
        .unwrap();
        Tensor::<1>::try_from(y).unwrap().square().sum()
    };
    let x = matrix(point).require_grad();
    let gradient = x.grad(&loss(x.clone()).backward()).unwrap();
    for (index, found) in numbers(gradient.into()).into_iter().enumerate() {
        let [below, above] = [-0.01, 0.01].map(|step| {
            let mut moved = point;
            moved[index] += step;
            numbers(loss(matrix(moved)).into())[0]
        });
        let expected = (above - below) / 0.02;
        assert!(
            (found - expected).abs() < 0.01 * (1.0 + expected.abs()),
            "{name}[{index}]: {found}, not {expected}"
        );
    }
}

#[test]
fn gradients_match_finite_differences() {
    use ScatterReduction::*;
    let indices = || ints(&[0, 0, 0, 2, -1, 1, 1, 0, 1], &[3, 3]);
    for reduction in [None, Add, Mul, Max, Min] {
        let scatter = |x: Value| {
            call(
                ops::scatter_elements,
                ops::ScatterElements {
                    x: call(ops::sin, x.clone())?,
                    indices: indices(),
                    updates: x,
                    axis: 1,
                    reduction,
                },
            )
        };
        check_gradient("ScatterElements", scatter);
    }
    check_gradient("GatherElements", |x| {
        call(ops::gather_elements, ops::GatherElements { x, indices: indices(), axis: 0 })
    });
    check_gradient("GatherND", |x| {
        call(
            ops::gather_nd,
            ops::GatherNd { x, indices: ints(&[0, 1, 0, 1, -1, 2], &[3, 2]), batch_dims: 0 },
        )
    });
    check_gradient("TopK", |x| {
        Ok(call(ops::top_k, ops::TopK { x, k: ints(&[2], &[1]), axis: 0, largest: true })?
            .swap_remove(0))
    });
    check_gradient("CumProd", |x| {
        call(
            ops::cumulative,
            ops::Cumulative {
                x,
                axis: ints(&[1], &[]),
                multiplies: true,
                exclusive: true,
                reverse: true,
            },
        )
    });
    check_gradient("Tile", |x| call(ops::tile, ops::Tile { x, repeats: ints(&[2, 3], &[2]) }));
    check_gradient("Einsum", |x| {
        call(
            ops::einsum,
            ops::Einsum {
                inputs: vec![x; 3],
                terms: ["ii", "ij", "kj"].map(Into::into).to_vec().into(),
                output: "k".into(),
            },
        )
    });
    check_gradient("Det", |x| call(ops::det, x));
    check_gradient("SoftmaxCrossEntropyLoss", |x| {
        let (target, reduction) = (ints(&[2, 7, 0], &[3]), LossReduction::Mean);
        let loss = ops::Loss { x, target, weight: Option::None, ignore_index: Some(7), reduction };
        Ok(call(ops::softmax_cross_entropy_loss, loss)?.swap_remove(0))
    });
}

#[test]
fn old_forms_follow_the_spec() {
    let float = |int| cast(ints(&[int], &[]), Element::F32);
    let tiled = call(
        ops::tile_one_axis,
        ops::TileOneAxis { x: ints(&[1, 2], &[2, 1]), times: float(2), axis: float(1) },
    )
    .unwrap();
    assert_eq!(numbers(tiled), [1.0, 1.0, 2.0, 2.0]);
    let marks = call(
        ops::one_hot,
        ops::OneHot {
            indices: ints(&[-1, 1], &[2]),
            depth: float(2),
            values: ints(&[0, 1], &[2]),
            axis: -1,
            wraps: false,
        },
    )
    .unwrap();
    assert_eq!(numbers(marks), [0.0, 0.0, 0.0, 1.0]);
}

#[test]
fn a_scalar_has_no_indices() {
    assert_eq!(call(ops::non_zero, ints(&[5], &[])).unwrap().shape(), [0, 1]);
}

#[test]
fn narrow_floats_keep_their_bits() {
    use Element::*;
    for (float, int, count) in
        [(F8E4M3Fn, U8, 256), (F8E5M2Fnuz, U8, 256), (F8E8M0, U8, 256), (F4E2M1, U4, 16)]
    {
        let codes = cast(ints(&Vec::from_iter(0..count), &[count as usize]), int);
        let back = call(
            ops::bit_cast,
            ops::BitCast {
                x: call(ops::bit_cast, ops::BitCast { x: codes.clone(), to: float }).unwrap(),
                to: int,
            },
        )
        .unwrap();
        assert_eq!(numbers(back), numbers(codes), "{float}");
    }
}

#[test]
fn bad_operands_are_errors() {
    let (x, one) = (|| ints(&[1, 2, 3, 4, 5, 6], &[2, 3]), |int| ints(&[int], &[1, 1]));
    let cases = [
        (
            call(ops::gather_elements, ops::GatherElements { x: x(), indices: one(3), axis: 1 }),
            "index 3 is out of range",
        ),
        (
            call(
                ops::gather_elements,
                ops::GatherElements { x: x(), indices: ints(&[0; 3], &[3, 1]), axis: 1 },
            ),
            "do not fit",
        ),
        (call(ops::gather_nd, ops::GatherNd { x: x(), indices: x(), batch_dims: 0 }), "do not fit"),
        (
            call(
                ops::scatter_nd,
                ops::ScatterNd {
                    x: x(),
                    indices: one(-3),
                    updates: x(),
                    reduction: ScatterReduction::Add,
                },
            ),
            "index -3 is out of range",
        ),
        (
            call(
                ops::scatter_nd,
                ops::ScatterNd {
                    x: x(),
                    indices: one(0),
                    updates: x(),
                    reduction: ScatterReduction::Add,
                },
            ),
            "expected updates of shape [1, 3]",
        ),
        (
            call(
                ops::tensor_scatter,
                ops::TensorScatter {
                    cache: x(),
                    update: x(),
                    starts: Some(ints(&[0, 1], &[2])),
                    axis: 1,
                    is_circular: false,
                },
            ),
            "cannot write 3 from index 1",
        ),
        (
            call(ops::top_k, ops::TopK { x: x(), k: one(4), axis: 1, largest: true }).map(|_| x()),
            "expected a k from 0 to 3",
        ),
        (
            call(
                ops::arg_extreme,
                ops::ArgExtreme {
                    x: ints(&[], &[0]),
                    axis: 0,
                    largest: true,
                    last: true,
                    keep_dims: true,
                },
            ),
            "is empty",
        ),
        (call(ops::tile, ops::Tile { x: x(), repeats: ints(&[i64::MAX; 2], &[2]) }), "too large"),
        (
            call(
                ops::reverse_sequence,
                ops::ReverseSequence { x: x(), lengths: ints(&[1, 4], &[2]), batch_leads: true },
            ),
            "at most 3",
        ),
        (call(ops::bit_cast, ops::BitCast { x: x(), to: Element::F32 }), "cannot take the bits"),
        (
            call(
                ops::einsum,
                ops::Einsum {
                    inputs: vec![x(), x()],
                    terms: ["ij", "jk"].map(Into::into).to_vec().into(),
                    output: "ik".into(),
                },
            ),
            "the size 2",
        ),
        (call(ops::det, cast(x(), Element::F32)), "expected square matrices"),
    ];
    for (result, expected) in cases {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
