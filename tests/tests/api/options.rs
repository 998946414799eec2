//! The options `dims`, `values`, `outputs`, `ops` and `crate`.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use onnx_model::{Attributes, DynamicModel, Error, Extent, Value, onnx_model};

use crate::floats;

fn ones<const D: usize>(shape: [usize; D]) -> Tensor<D> {
    Tensor::ones(shape, &Device::default())
}

#[test]
fn values_choose_a_branch_and_leave_the_parameters_as_they_are() {
    #[onnx_model("models/branches.onnx")]
    struct Open;
    #[onnx_model("models/branches.onnx", values(flag = false))]
    struct Chosen;
    #[onnx_model("models/branches.onnx", values(x = [-1.5, 2]))]
    struct Given;

    assert_eq!(floats(Chosen::default().forward(ones([2]))), [3.0, 4.0]);
    assert_eq!(floats(Given::default().forward(true)), [-0.5, 4.0]);
    assert_eq!(Chosen::default().num_params(), Open::default().num_params());
}

#[test]
fn a_value_must_fit_its_input() {
    let load = |name: &str, numbers: onnx_model::Numbers| {
        DynamicModel::options()
            .values([(name, numbers)])
            .load_file("models/sizes.onnx", &Device::default())
    };
    assert_eq!(load("a", [1.0, 2.0, 3.0].into()).unwrap().inputs()[0].name(), "b");
    for (name, numbers, cause) in [
        ("rate", 1.into(), r#"there is no input "rate""#),
        ("index", 0.5.into(), "0.5 is no i64"),
        ("index", u64::MAX.into(), "18446744073709551615 is no i64"),
        ("shape", 1.into(), "1 numbers do not make one i64[2]"),
        ("a", 1e300.into(), "1e300 is no f32"),
        ("a", [0.0; 65].into(), "the limit is 64"),
    ] {
        let error = load(name, numbers).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn dims_fix_a_size_by_name_or_by_axis() {
    #[onnx_model("models/linear.onnx", dims(batch = 1))]
    struct ByName;
    #[onnx_model("models/linear.onnx", dims("features:0" = 2, "features:-1" = 2))]
    struct ByAxis;

    assert_eq!(ByName::OUTPUTS[0].shape(), Some(&[Extent::Fixed(1), Extent::Fixed(3)][..]));
    assert_eq!(floats(ByName::default().forward(ones([1, 2]))), [11.0, 0.0, 18.0]);
    assert_eq!(ByAxis::default().forward(ones([2, 2])).dims(), [2, 3]);
    let error = ByAxis::default().try_forward(ones([1, 2])).unwrap_err();
    assert_eq!(error.to_string(), "input \"features\": expected shape [2, 2], found [1, 2]");
}

#[test]
fn outputs_reach_inside_a_fusion() {
    #[onnx_model("models/linear.onnx", outputs("scores", "biased": 2, product))]
    struct Net;

    let (scores, biased, product): (Tensor<2>, Tensor<2>, Value) =
        Net::default().forward(ones([1, 2]));
    assert_eq!(floats(scores), [11.0, 0.0, 18.0]);
    assert_eq!(floats(biased), [5.5, -13.0, 9.0]);
    assert_eq!(floats::<2>(product.try_into().unwrap()), [5.0, 7.0, 9.0]);
}

#[test]
fn outputs_drop_the_rest_of_the_graph() {
    #[onnx_model("models/linear.onnx", outputs("product": 2))]
    struct Product;
    #[onnx_model("models/unsupported.onnx", outputs("x": 1))]
    struct Unsupported;
    #[onnx_model("models/branches.onnx", outputs("y"))]
    struct Branches;

    assert_eq!(Product::default().num_params(), 6);
    assert_eq!(floats(Unsupported::default().forward(ones([2]))), [1.0, 1.0]);
    assert_eq!(floats(Branches::default().forward(false, ones([2]))), [3.0, 4.0]);
}

#[test]
fn a_sparse_initializer_is_a_constant_like_any_other() {
    #[onnx_model("models/sparse.onnx", outputs("negated": 1))]
    struct Dropped;
    #[onnx_model("models/sparse.onnx", outputs("w": 1))]
    struct Returned;

    assert_eq!(floats(Dropped::default().forward(ones([3]))), [-1.0; 3]);
    assert_eq!(floats(Returned::default().forward(ones([3]))), [0.0, 5.0, 0.0]);
}

#[test]
fn a_stated_rank_overrides_one_that_is_declared_wrongly() {
    #[onnx_model("models/misdeclared.onnx")]
    struct Declared;
    #[onnx_model("models/misdeclared.onnx", outputs("y": 2))]
    struct Stated;

    assert_eq!(floats(Stated::default().forward(ones([1, 2]))), [-1.0; 2]);
    assert_eq!(Declared::default().run([("x", ones([1, 2]).into())]).unwrap()[0].1.shape(), [1, 2]);
}

#[test]
#[expect(deprecated, reason = "the import sees it too")]
fn a_stated_rank_is_checked() {
    #[onnx_model("models/linear.onnx", outputs("biased": 3))]
    struct Net;

    let error = Net::default().try_forward(ones([1, 2])).unwrap_err();
    assert_eq!(error.to_string(), "node biased (a stated rank): expected rank 3, found f32[1, 3]");
}

#[test]
fn a_supplied_operator_gets_its_inputs_and_attributes() {
    fn affine(
        inputs: Vec<Value>,
        attributes: &Attributes,
    ) -> Result<Vec<Value>, Box<dyn std::error::Error>> {
        let [x, skipped, bias] = inputs.try_into().unwrap();
        assert!(skipped.is_absent());
        assert_eq!(
            (attributes.opset(), attributes.int("repeats")?, attributes.int("other")?),
            (1, Some(3), None)
        );
        assert_eq!(
            (attributes.string("mode")?, attributes.strings("tags")?),
            (Some("fast"), Some(&["a", "b"][..]))
        );
        assert_eq!(
            (attributes.floats("gains")?, attributes.ints("axes")?),
            (Some(vec![0.5, 4.0]), Some(&[1, -1][..]))
        );
        assert!(
            attributes
                .int("gain")
                .unwrap_err()
                .to_string()
                .starts_with("attribute \"gain\": expected Int")
        );
        if x.shape() != [2] {
            return Err("it takes two numbers".into());
        }
        let [x, bias, table] =
            [x, bias, attributes.tensor("table")?.unwrap()].map(Tensor::<1>::try_from);
        let z = x? * attributes.float("gain")?.unwrap() + bias? - table? * 0.3;
        Ok(vec![z.clone().into(), z.sum().into()])
    }
    #[onnx_model("models/attributes.onnx", ops("com.example::Affine" = affine))]
    struct Net;

    let (y, sum) = Net::default().forward(ones([2]));
    assert_eq!((floats(y), floats::<1>(sum.try_into().unwrap())), (vec![0.5, 0.0], vec![-1.0]));
    let error = Net::default().try_forward(ones([3])).unwrap_err();
    assert_eq!(error.to_string(), "node mine (com.example.Affine): it takes two numbers");
}

/// Named as the generated code's own module is.
mod ops {
    use super::{Attributes, Error, Tensor, Value};

    pub fn negate(inputs: Vec<Value>, _: &Attributes) -> Result<Vec<Value>, Error> {
        inputs.into_iter().map(|x| Ok(Tensor::<2>::try_from(x)?.neg().into())).collect()
    }

    #[expect(clippy::unnecessary_wraps, reason = "an operator returns a result")]
    pub fn forgetful(_: Vec<Value>, _: &Attributes) -> Result<Vec<Value>, Error> {
        Ok(vec![])
    }
}

#[test]
fn a_supplied_operator_replaces_ours() {
    #[onnx_model("models/linear.onnx", ops("Relu" = ops::negate))]
    struct Negating;
    #[onnx_model("models/linear.onnx", ops("ai.onnx::Relu" = ops::forgetful))]
    struct Forgetful;

    assert_eq!(floats(Negating::default().forward(ones([1, 2]))), [-11.0, 26.0, -18.0]);
    let error = Forgetful::default().try_forward(ones([1, 2])).unwrap_err();
    assert_eq!(error.to_string(), "node relu (Relu): expected 1 outputs, found 0");
}

mod facade {
    pub use onnx_model as renamed;

    #[onnx_model::onnx_model("models/linear.onnx", crate = self::renamed)]
    pub struct Relative;
}

#[test]
fn the_runtime_may_have_another_path() {
    #[onnx_model("models/linear.onnx", crate = crate::options::facade::renamed)]
    struct Absolute;
    #[onnx_model("models/linear.onnx", crate = facade::renamed)]
    struct InChild;
    #[onnx_model("models/linear.onnx", crate = onnx_model)]
    struct Dependency;

    assert_eq!(floats(InChild::default().forward(ones([1, 2]))), [11.0, 0.0, 18.0]);
    assert_eq!(floats(Dependency::default().forward(ones([1, 2]))), [11.0, 0.0, 18.0]);
    assert_eq!(floats(Absolute::default().forward(ones([1, 2]))), [11.0, 0.0, 18.0]);
    assert_eq!(floats(facade::Relative::default().forward(ones([1, 2]))), [11.0, 0.0, 18.0]);
}
