"""Cases for `ai.onnx.ml` and the tokenizer. `estimators.py` covers what converters write; these reach the rest."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from casekit import Case, Run, main
from nodekit import ML, MS, Arrays, Fed, node
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"]
MODES = [f"BRANCH_{mode}" for mode in "LEQ LT GTE GT EQ NEQ MEMBER".split()]
FEATURES = 4


def ml(name: str, operator: str, operands: list[Any], results: str = "float", **more: Any) -> Case:
    more.setdefault("domain_opset", 3)
    return node(name, f"{operator}: {name.replace('_', ' ')}.", f"{ML}.{operator}", operands, results, **more)


def words(*rows: Any) -> Fed:
    return Fed(np.array(rows, object))


def rows_on_thresholds(a: Arrays, count: int = 20, dtype: type = np.float32) -> Fed:
    """Halves, as the thresholds are, and some missing values."""
    x = (a.rng.integers(-4, 5, (count, FEATURES)) / 2).astype(dtype)
    return Fed(np.where(a.rng.random(x.shape) < 0.1, np.nan, x).astype(dtype) if x.dtype.kind == "f" else x)


def forest(
    a: Arrays, stem: str, voted: list[int], least: float = 0.0, trees: int = 4, depth: int = 3
) -> dict[str, Any]:
    """Full trees in every mode. Each leaf votes for one of `voted`, and the sums stay below one."""
    branches, count = 2**depth - 1, 2 ** (depth + 1) - 1
    tree, ids = np.divmod(np.arange(trees * count), count)
    is_leaf, modes = ids >= branches, a.rng.choice(MODES[:6], len(ids))
    lists = {
        "nodes_treeids": tree,
        "nodes_nodeids": ids,
        "nodes_modes": np.where(is_leaf, "LEAF", modes),
        "nodes_featureids": a.rng.integers(0, FEATURES, len(ids)),
        "nodes_values": a.rng.integers(-3, 4, len(ids)) / 2,
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * ids + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * ids + 2),
        "nodes_missing_value_tracks_true": a.rng.integers(0, 2, len(ids)),
        f"{stem}_treeids": tree[is_leaf],
        f"{stem}_nodeids": ids[is_leaf],
        f"{stem}_ids": a.rng.choice(voted, is_leaf.sum()),
        f"{stem}_weights": a.rng.uniform(least, 0.95, is_leaf.sum()) / trees,
    }
    return {name: array.tolist() for name, array in lists.items()}


def regressors() -> Iterator[Case]:
    a = Arrays("regressors")

    def case(name: str, x: Fed, targets: int, **more: Any) -> Case:
        lists = forest(a, "target", [*range(targets)]) | more
        lists = {key: value for key, value in lists.items() if f"{key}_as_tensor" not in lists}
        return ml(f"trees_{name}", "TreeEnsembleRegressor", [x], n_targets=targets, **lists)

    for aggregate in "SUM", "AVERAGE", "MIN", "MAX":
        yield case(aggregate.lower(), rows_on_thresholds(a), 3, aggregate_function=aggregate)
    yield case("average_with_a_base", rows_on_thresholds(a), 1, aggregate_function="AVERAGE", base_values=[3.0])
    for transform, targets in [*product(TRANSFORMS[1:], [3]), ("LOGISTIC", 1), ("PROBIT", 1)]:
        yield case(f"{transform.lower()}_of_{targets}", rows_on_thresholds(a), targets, post_transform=transform)
    yield case("of_many_rows", rows_on_thresholds(a, 300), 1, **forest(a, "target", [0], trees=1, depth=9))
    thresholds = numpy_helper.from_array(a.rng.integers(-3, 4, 60) / 2 + a.rng.choice([-1e-12, 0, 1e-12], 60))
    yield case("of_doubles", rows_on_thresholds(a, dtype=np.float64), 2, nodes_values_as_tensor=thresholds)

    stump = {
        "n_targets": 2,
        # ONNX Runtime adds none to a target without a vote.
        "base_values": [0.0, 9.0],
        "nodes_treeids": [7] * 3,
        "nodes_nodeids": [30, 10, 20],
        "nodes_featureids": [0] * 3,
        "nodes_modes": ["LEAF", "BRANCH_LEQ", "LEAF"],
        "nodes_values_as_tensor": numpy_helper.from_array(np.array([0, 0.1, 0])),
        "nodes_truenodeids": [0, 20, 0],
        "nodes_falsenodeids": [0, 30, 0],
        "target_treeids": [7] * 3,
        "target_nodeids": [20, 30, 30],
        "target_ids": [0] * 3,
        "target_weights": [1.0, 2, 4],
    }
    x = Fed(np.float32([[0.1], [np.nextafter(np.float32(0.1), 0)], [np.nan]]))
    yield ml(
        "trees_between_two_floats", "TreeEnsembleRegressor", [x], want=lambda _: [[[6, 9], [1, 9], [6, 9]]], **stump
    )

    links = 40
    chain = {
        "nodes_treeids": [0] * (links + 2),
        "nodes_nodeids": [*range(links + 2)],
        "nodes_featureids": [0] * (links + 2),
        "nodes_modes": ["BRANCH_EQ"] * links + ["LEAF"] * 2,
        "nodes_values": [2.0 * link for link in range(links + 2)],
        "nodes_truenodeids": [links + 1] * links + [0, 0],
        "nodes_falsenodeids": [*range(1, links + 1), 0, 0],
        "target_treeids": [0, 0],
        "target_nodeids": [links, links + 1],
        "target_ids": [0, 0],
        "target_weights": [1.0, 2.0],
    }
    x = Fed(np.float32([*range(-2, 90), np.nan, 2.5])[:, None])
    yield ml("trees_with_categories", "TreeEnsembleRegressor", [x], n_targets=1, **chain)


def twins() -> Iterator[Case]:
    a = Arrays("twins")
    lists = forest(a, "target", [0], depth=5)

    def edit(model: onnx.ModelProto, _: Path) -> None:
        model.opset_import.append(helper.make_opsetid(ML, 3))
        for output, sign in ("y", 1), ("z", -1):
            own = lists | {"nodes_values": [sign * value for value in lists["nodes_values"]], "n_targets": 1}
            model.graph.node.append(helper.make_node("TreeEnsembleRegressor", ["x"], [output], domain=ML, **own))

    graph, doc = f"(float[n,{FEATURES}] x) => (float[n,1] y, float[n,1] z) {{}}", "They differ in one list alone."
    runs = [Run((rows, FEATURES)) for rows in (1, 30, 0)]
    yield Case("trees_with_a_twin", doc, graph, runs, edit=edit, skip_reference="it is of another domain")


def opset_5() -> Iterator[Case]:
    """The reference evaluator is the judge. ONNX Runtime takes members for small integers.

    The transforms are in its order.
    """
    a = Arrays("opset_5")
    transforms = [lambda y: y, lambda y: 1 / (1 + np.exp(-y)), lambda y: np.exp(y) / np.exp(y).sum(1, keepdims=True)]
    for aggregate, dtype in enumerate([np.float32, np.float64] * 2):
        tree, ids = np.divmod(np.arange(21), 7)
        modes, is_last = np.concatenate([a.rng.permutation(7) for _ in range(3)]).astype(np.uint8), ids >= 3
        children = [np.where(is_last, 8 * tree + 2 * ids - 6, 7 * tree + 2 * ids + 1) + side for side in (0, 1)]
        lists = {
            "tree_roots": [0, 7, 14],
            "nodes_modes": numpy_helper.from_array(modes),
            "nodes_featureids": a.rng.integers(0, FEATURES, 21).tolist(),
            "nodes_splits": numpy_helper.from_array((a.rng.integers(-3, 4, 21) / 2).astype(dtype)),
            "membership_values": numpy_helper.from_array(
                np.array([1, -0.5, np.nan, -2, np.nan, 2, 1.5, np.nan], dtype)
            ),
            "nodes_missing_value_tracks_true": (modes % 2).tolist(),
            "nodes_truenodeids": children[0].tolist(),
            "nodes_falsenodeids": children[1].tolist(),
            "nodes_trueleafs": is_last.astype(int).tolist(),
            "nodes_falseleafs": is_last.astype(int).tolist(),
            "leaf_targetids": a.rng.integers(0, 2, 24).tolist(),
            "leaf_weights": numpy_helper.from_array(a.rng.uniform(0.1, 0.3, 24).astype(dtype)),
        }
        x, result = rows_on_thresholds(a, dtype=dtype), "float" if dtype == np.float32 else "double"
        lists |= {"n_targets": 2, "aggregate_function": aggregate}
        plain = helper.make_node("TreeEnsemble", ["x"], ["y"], domain=ML, **lists)
        (y,) = ReferenceEvaluator(plain, opsets={ML: 5}).run(None, {"x": x.array})
        # It leaves its start in a target without a vote, and knows no transform.
        y = transforms[aggregate % 3](np.where(abs(y) < 1e30, y, 0))
        settings = {"post_transform": aggregate % 3, "domain_opset": 5, "want": lambda _, y=y: [y]}
        yield ml(f"ensemble_aggregate_{aggregate}", "TreeEnsemble", [x], result, **lists, **settings)


def tree_classifiers() -> Iterator[Case]:
    a = Arrays("tree_classifiers")
    kinds = {"probability": ([0], 0.0), "margin": ([0], -1.0), "second": ([1], -1.0)}
    transforms = iter(["NONE", "LOGISTIC", "SOFTMAX"] * 2 + ["LOGISTIC", "SOFTMAX", "NONE"])
    for (kind, (voted, least)), bases in product(kinds.items(), range(3)):
        more = forest(a, "class", voted, least) | {"classlabels_int64s": [3, 8], "post_transform": next(transforms)}
        more |= {"base_values": [0.1, -0.2][:bases]} if bases else {}
        x = rows_on_thresholds(a)
        if (kind, more["post_transform"]) == ("probability", "LOGISTIC"):
            continue  # ONNX Runtime's label then contradicts its scores. `two_classes` has the case.
        yield ml(f"two_classes_{kind}_{bases}_bases", "TreeEnsembleClassifier", [x], "int64 float", **more)
    more = forest(a, "class", [0, 1, 3], -3.0) | {"classlabels_strings": [*"dcba"]}
    x = rows_on_thresholds(a, dtype=np.int64)
    yield ml("classes_without_votes", "TreeEnsembleClassifier", [x], "string float", **more)
    more |= {"base_values": [0.1, 0.0, -0.2, 0.3], "post_transform": "SOFTMAX_ZERO"}
    yield ml("classes_with_bases", "TreeEnsembleClassifier", [rows_on_thresholds(a)], "string float", **more)


def two_classes() -> Iterator[Case]:
    """The labels and scores are those that the libraries which train such trees give."""

    def case(name: str, votes: list[list[float]], base: list[float], transform: str, scores: Any) -> Case:
        """One stump, with the votes of its two leaves."""
        classes = len(votes[0])
        lists = {
            "nodes_treeids": [0] * 3,
            "nodes_nodeids": [0, 1, 2],
            "nodes_featureids": [0] * 3,
            "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
            "nodes_values": [0.5, 0.0, 0.0],
            "nodes_truenodeids": [1, 0, 0],
            "nodes_falsenodeids": [2, 0, 0],
            "class_treeids": [0] * 2 * classes,
            "class_nodeids": [1] * classes + [2] * classes,
            "class_ids": [*range(classes)] * 2,
            "class_weights": votes[0] + votes[1],
            "classlabels_int64s": [3, 7],
            "post_transform": transform,
            "base_values": base or None,
            "want": lambda _: [np.array([3, 7])[np.argmax(scores, 1)], scores],
        }
        return ml(
            f"two_classes_{name}", "TreeEnsembleClassifier", [Fed(np.float32([[0], [1]]))], "int64 float", **lists
        )

    def softmax(sums: np.ndarray) -> np.ndarray:
        return np.exp(sums) / np.exp(sums).sum(1, keepdims=True)

    votes = [[0.9, 0.1], [-0.8, -0.2]]
    yield case("of_lightgbm", votes, [], "SOFTMAX", softmax(np.array(votes)))
    yield case("of_xgboost", votes, [-0.5, 0.5], "SOFTMAX", softmax(np.add(votes, [-0.5, 0.5])))
    margins = np.array([[0.1, -0.1], [-0.3, 0.3]])
    yield case("with_positive_margins", [[0.1], [0.5]], [-0.2], "LOGISTIC", 1 / (1 + np.exp(-margins)))


def linear() -> Iterator[Case]:
    a = Arrays("linear")

    def numbers(count: int, scale: float = 1.0) -> list[float]:
        return a.floats(count, scale=scale).tolist()

    for transform, rows in [*product(TRANSFORMS[:3], [1]), ("SOFTMAX", 3), ("LOGISTIC", 2)]:
        more = {"coefficients": numbers(rows * FEATURES), "intercepts": numbers(rows), "post_transform": transform}
        x, name = a.fed(20, FEATURES), f"{transform.lower()}_of_{rows}"
        labels = [*"cab"][: max(rows, 2)]
        yield ml(f"linear_{name}", "LinearClassifier", [x], "string float", classlabels_strings=labels, **more)
        if transform == "SOFTMAX":
            yield ml(f"regression_{name}", "LinearRegressor", [x], targets=rows, **more)

    x, vectors = a.fed(20, FEATURES), {"support_vectors": numbers(6 * FEATURES), "kernel_params": [0.3, 0.5, 3.0]}
    for kernel, counts, calibrated in [
        ("LINEAR", [2, 4], 0),
        ("POLY", [1, 2, 3], 0),
        ("RBF", [3, 3], 1),
        ("SIGMOID", [2, 1, 1, 2], 1),
    ]:
        classes = len(counts)
        pairs = classes * (classes - 1) // 2
        more = {"coefficients": numbers(6 * (classes - 1), 0.3), "rho": numbers(pairs, 0.3), "kernel_type": kernel}
        more |= {"vectors_per_class": counts, "classlabels_ints": [*range(5, 5 + classes)]}
        more |= {"prob_a": numbers(pairs), "prob_b": numbers(pairs)} if calibrated else {}
        yield ml(f"svm_{kernel.lower()}", "SVMClassifier", [x], "int64 float", **vectors, **more)
    more = {
        "coefficients": numbers(3 * FEATURES),
        "rho": [0.2],
        "kernel_params": [0.0] * 3,
        "classlabels_ints": [4, 5, 6],
    }
    yield ml("svm_without_vectors", "SVMClassifier", [x], "int64 float", **more)
    for one_class in 0, 1:
        more = {"coefficients": numbers(6), "rho": [0.1], "n_supports": 6, "kernel_type": "RBF", "one_class": one_class}
        yield ml(f"svm_regression_{one_class}", "SVMRegressor", [x], **vectors, **more)


def features() -> Iterator[Case]:
    a = Arrays("features")
    x, ints = (
        Fed(np.vstack([a.floats(19, FEATURES), np.zeros(FEATURES, np.float32)])),
        rows_on_thresholds(a, dtype=np.int64),
    )
    for norm in "MAX", "L1", "L2":
        yield ml(f"normalizer_{norm.lower()}", "Normalizer", [x], norm=norm)
    yield ml("binarizer", "Binarizer", [x], threshold=0.0)
    yield ml("scaler_of_integers", "Scaler", [ints], offset=[0.5], scale=[3.0])
    yield ml("scaler_by_feature", "Scaler", [x], offset=[0.5, 1, 2, 3], scale=[3.0, 2, 1, 0])
    more = {"imputed_value_floats": [5.0, 6, 7, 8], "replaced_value_float": np.nan}
    yield ml("imputer_of_nan", "Imputer", [rows_on_thresholds(a)], **more)
    yield ml("imputer_of_integers", "Imputer", [ints], "int64", imputed_value_int64s=[9], replaced_value_int64=-1)
    yield ml(
        "vectorizer_cuts_and_fills", "FeatureVectorizer", [x, a.fed(20, 2, 1), a.fed(20, 1)], inputdimensions=[3, 4, 1]
    )
    yield ml("extractor_of_a_vector", "ArrayFeatureExtractor", [words(*"abc"), Fed(np.array([[2], [0]]))], "string")
    yield ml("extractor", "ArrayFeatureExtractor", [a.fed(2, 9, 5), np.array([4, 0, 4])])


def encoders() -> Iterator[Case]:
    a = Arrays("encoders")
    names, ints = words([*"abz"], [*"cca"]), rows_on_thresholds(a, dtype=np.int64)
    pairs = {"cats_strings": [*"cba"], "cats_int64s": [2, -1, 0]}
    yield ml("category_to_number", "CategoryMapper", [names], "int64", default_int64=7, **pairs)
    yield ml("category_to_name", "CategoryMapper", [ints], "string", default_string="?", **pairs)
    yield ml(
        "labels_of_opset_1", "LabelEncoder", [names], "int64", domain_opset=1, classes_strings=[*"ba"], default_int64=9
    )
    more = {"keys_floats": [0.5, np.nan, -0.0], "values_strings": [*"xyz"], "domain_opset": 4}
    yield ml("labels_of_floats", "LabelEncoder", [rows_on_thresholds(a)], "string", **more)
    many = {"keys_int64s": [*range(-50, 50)], "values_floats": a.floats(100).tolist()}
    yield ml("labels_of_many_keys", "LabelEncoder", [ints], **many)
    yield ml("one_hot_of_strings", "OneHotEncoder", [names], cats_strings=[*"cab"])
    yield ml("one_hot_of_floats", "OneHotEncoder", [rows_on_thresholds(a)], cats_int64s=[1, 0, -2])
    yield ml("zip_by_names", "ZipMap", [a.fed(30, 3)], "seq(map(string,float))", classlabels_strings=[*"cab"])
    yield ml("zip_a_vector", "ZipMap", [a.fed(70)], "seq(map(int64,float))", classlabels_int64s=[*range(70, 0, -1)])


def maps() -> Iterator[Case]:
    def in_domain(model: onnx.ModelProto, _: Path) -> None:
        model.opset_import.append(helper.make_opsetid(ML, 1))

    floats, strings = {4: 1.5, 0: -2.25, 9: 3.0}, {3: "7", 1: "-12"}
    # ONNX Runtime's Python module takes no map to strings.
    stated = {"dictionary_of_strings": [[["-12", "", "7"]]], "cast_map_parsed": [[[0, -12, 0, 7, 0]]]}
    for name, kinds, call, given in [
        (
            "dictionary",
            "string,float float",
            'DictVectorizer<string_vocabulary = ["b", "a", "c"]>',
            {"c": 2.0, "z": 5.0, "b": -1.0},
        ),
        ("dictionary_of_strings", "int64,string string", "DictVectorizer<int64_vocabulary = [1, 2, 3]>", strings),
        ("cast_map_dense", "int64,float int64", 'CastMap<cast_to = "TO_INT64">', floats),
        ("cast_map_parsed", "int64,string float", 'CastMap<map_form = "SPARSE", max_map = 5>', strings),
        (
            "cast_map_spelled",
            "int64,float string",
            'CastMap<cast_to = "TO_STRING", map_form = "SPARSE", max_map = 6>',
            floats,
        ),
    ]:
        pair, result = kinds.split()
        graph = f"(map({pair}) x) => ({result}[1,?] y) {{ y = {ML}.{call}(x) }}"
        skips = {"skip_reference": "it is of another domain", "skip_runtime": "see above" * (name in stated)}
        yield Case(name, "A map as an input.", graph, [Run(given, want=stated.get(name))], edit=in_domain, **skips)


def tokens() -> Iterator[Case]:
    a = Arrays("tokens")
    texts = words(["ab abc,a  naïve über", ""], ["x", "abcabc;ab"])
    for name, x, more in [
        ("longest", texts, {"tokenexp": "a|ab|abc|[ïü]."}),
        ("at_least_two", texts, {"tokenexp": "[a-z]+", "mincharnum": 2, "mark": 1}),
        ("separators", texts, {"separators": [" ", ",|;", "c"]}),
        ("separators_at_least_two", texts, {"separators": [" +", "b"], "mincharnum": 2}),
        ("characters", words("añb", ""), {"separators": [""], "mark": 1}),
        ("none", words("1", "2"), {"tokenexp": "[a-z]+"}),
    ]:
        more = {"mark": 0, "mincharnum": 1, "pad_value": "#"} | more
        yield node(f"tokens_{name}", "Tokenizer.", f"{MS}.Tokenizer", [x], "string", **more)
    for name, x in {"strings": texts, "floats": a.fed(70), "integers": rows_on_thresholds(a, dtype=np.int32)}.items():
        result, positive = ("uint32", 1) if name == "strings" else ("int32", 0)
        yield node(f"hash_{name}", "MurmurHash3.", f"{MS}.MurmurHash3", [x], result, seed=3, positive=positive)


if __name__ == "__main__":
    main(regressors, twins, opset_5, tree_classifiers, two_classes, linear, features, encoders, maps, tokens)
