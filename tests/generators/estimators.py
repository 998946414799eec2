"""Fits and converts each estimator that skl2onnx knows, and models of XGBoost, LightGBM and CatBoost, and records
ONNX Runtime's outputs. What the converter or ONNX Runtime refuses is named, and left out.

    python estimators.py OUT_DIR [START_OF_NAME…]
"""

import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import catboost
import lightgbm
import numpy as np
import onnx
import onnxmltools
import pandas as pd
import skl2onnx
import xgboost
from casekit import open_session, save_value
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx._supported_operators import sklearn_operator_name_map
from skl2onnx.common import data_types
from sklearn import base, compose, ensemble, impute, linear_model, naive_bayes, pipeline, preprocessing, svm, tree
from sklearn.feature_extraction import text

Feed = dict[str, Any]
Export = Callable[[], tuple[onnx.ModelProto, list[Feed]]]

ROWS, FEATURES = 600, 8
RNG = np.random.default_rng(0)
X = RNG.gamma(2, 1, (ROWS, FEATURES)).astype(np.float32)
SIGNAL = X[:, 0] - X[:, 1] + np.sin(3 * X[:, 2]) + RNG.normal(0, 0.5, ROWS)
CATEGORIES = RNG.integers(0, 12, (ROWS, 2))
MESSY = np.hstack([np.where(RNG.random(X.shape) < 0.15, np.nan, X), CATEGORIES]).astype(np.float32)
WORDS = np.array("the a cat Dog naïve runs sleeps quickly über 42 x_y don't".split())
TEXTS = np.array([" ".join(RNG.choice(WORDS, RNG.integers(0, 9))) + "." for _ in range(ROWS)], object)


def targets(signal: np.ndarray) -> dict[str, np.ndarray]:
    quartile = np.digitize(signal, np.quantile(signal, [0.25, 0.5, 0.75]))
    names = np.array(["low", "mid", "high", "top"])
    return {"binary": quartile // 2, "classes": 2 * quartile + 3, "names": names[quartile], "number": signal}


TARGETS = targets(SIGNAL)


def feeds(name: str, x: np.ndarray) -> list[Feed]:
    """Rows that the fit has not seen: enough for a block of the kernel, and one alone."""
    return [{name: x[ROWS // 2 :]}, {name: x[-1:]}]


def required_arguments(kind: type) -> dict[str, Any]:
    classifies = issubclass(kind, base.ClassifierMixin) or "Search" in kind.__name__
    parts = (
        [linear_model.LogisticRegression(), tree.DecisionTreeClassifier()]
        if classifies
        else [linear_model.Ridge(), tree.DecisionTreeRegressor()]
    )
    scalers = [("a", preprocessing.StandardScaler()), ("b", preprocessing.MaxAbsScaler())]
    known = {
        "estimator": parts[0],
        "estimators": list(zip("ab", parts, strict=True)),
        "param_grid": {"C": [1, 2]},
        "steps": scalers,
        "transformer_list": scalers,
        "transformers": [(name, scaler, [at]) for at, (name, scaler) in enumerate(scalers)],
    }
    parameters = inspect.signature(kind).parameters.values()
    arguments = {it.name: known[it.name] for it in parameters if it.default is it.empty and it.name in known}
    # The defaults of these do not fit so few features, or cannot be converted.
    special = {
        "GaussianRandomProjection": {"n_components": 3},
        "SelectKBest": {"k": 3},
        "VotingClassifier": {"flatten_transform": False},
        "LocalOutlierFactor": {"novelty": True},
        "FeatureHasher": {"n_features": 64, "input_type": "string"},
        "KBinsDiscretizer": {"encode": "onehot-dense"},
        "NearestNeighbors": {"radius": None},
        "RandomTreesEmbedding": {"sparse_output": False},
    }
    return arguments | special.get(kind.__name__, {})


def data_for(name: str) -> np.ndarray:
    if name in ("CountVectorizer", "TfidfVectorizer"):
        return TEXTS
    if name in ("LabelEncoder", "LabelBinarizer"):
        return CATEGORIES[:, 0]
    if name in ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder", "CategoricalNB"):
        return CATEGORIES
    if name == "FeatureHasher":
        return WORDS[CATEGORIES[:, :1]].astype(object)
    if name == "KernelCenterer":
        return X @ X[: ROWS // 2].T
    return MESSY if "Imputer" in name else X


def fitted(model: Any, x: np.ndarray, y: np.ndarray) -> tuple[onnx.ModelProto, list[Feed]]:
    name = type(model).__name__
    if name.startswith(("MultiOutput", "MultiTask")):
        y = np.stack([y, y[::-1]], 1)
    model.set_params(**{key: 0 for key in model.get_params() if key.endswith("random_state")})
    seen = slice(ROWS // 2)
    model.fit(*([x[seen]] if name.startswith("Label") else [x[seen], y[seen]]))
    # ONNX Runtime's default locale is one that a machine may lack.
    options = {kind: {"locale": "C.UTF-8"} for kind in (text.CountVectorizer, text.TfidfVectorizer)}
    # The converter refuses its own default for this one.
    opsets = {"": 18, "ai.onnx.ml": 3} if name == "IsolationForest" else None
    exported = skl2onnx.to_onnx(model, x[:1], options=options if x.dtype == object else None, target_opset=opsets)
    return exported, feeds("X", x)


def of_defaults(kind: type, target: str, dtype: type) -> tuple[onnx.ModelProto, list[Feed]]:
    name, x, y = kind.__name__, data_for(kind.__name__), TARGETS[target]
    model = kind(**required_arguments(kind))
    is_positive = name in ("GammaRegressor", "PoissonRegressor")
    return fitted(model, x.astype(dtype) if x.dtype.kind == "f" else x, np.exp(y / 4) if is_positive else y)


def of_dictionaries(kind: type) -> tuple[onnx.ModelProto, list[Feed]]:
    rows = [{str(WORDS[a]): float(x[0]), str(WORDS[b]): float(x[1])} for (a, b), x in zip(CATEGORIES, X, strict=True)]
    declared = data_types.DictionaryType(data_types.StringTensorType([1]), data_types.FloatTensorType([1]))
    return skl2onnx.convert_sklearn(kind().fit(rows[:4]), "", [("X", declared)]), [{"X": row} for row in rows[:9]]


def of_columns(last: Any) -> tuple[onnx.ModelProto, list[Feed]]:
    frame = pd.DataFrame(
        {"age": MESSY[:, 0], "count": CATEGORIES[:, 0], "town": WORDS[CATEGORIES[:, 1]].astype(object)}
    )
    numbers = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    columns = compose.make_column_transformer(
        (numbers, ["age"]),
        (preprocessing.OrdinalEncoder(), ["count"]),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["town"]),
    )
    model = pipeline.make_pipeline(columns, last).fit(frame, TARGETS["names"])
    kinds = data_types.FloatTensorType, data_types.Int64TensorType, data_types.StringTensorType
    declared = [(name, kind([None, 1])) for name, kind in zip(frame, kinds, strict=True)]
    return skl2onnx.convert_sklearn(model, "", declared), [{name: frame[[name]].to_numpy() for name in frame}]


def scikit_learn() -> Iterator[tuple[str, Export]]:
    for kind in sklearn_operator_name_map:
        if kind.__name__ == "DictVectorizer":
            yield kind.__name__, partial(of_dictionaries, kind)
            continue
        classifies, regresses = issubclass(kind, base.ClassifierMixin), issubclass(kind, base.RegressorMixin)
        for target in ["binary", "classes", "names"] if classifies else ["number" if regresses else "binary"]:
            for dtype in np.float32, np.float64:
                yield f"{kind.__name__}_{target}_{dtype.__name__}", partial(of_defaults, kind, target, dtype)
    for kernel in "linear", "poly", "rbf", "sigmoid":
        for target in "binary", "names":
            model = svm.SVC(kernel=kernel, probability=True)
            yield f"SVC_{kernel}_{target}_probabilities", partial(fitted, model, X, TARGETS[target])
    for analyzer in "word", "char":
        words = text.TfidfVectorizer(analyzer=analyzer, ngram_range=(1, 2), sublinear_tf=True)
        model = pipeline.make_pipeline(words, naive_bayes.MultinomialNB())
        yield f"text_{analyzer}", partial(fitted, model, TEXTS, TARGETS["names"])
    yield "columns_forest", partial(of_columns, ensemble.RandomForestClassifier(20, random_state=0))
    yield "columns_logistic", partial(of_columns, linear_model.LogisticRegression())
    for kind in ensemble.HistGradientBoostingRegressor, ensemble.RandomForestRegressor:
        yield f"{kind.__name__}_missing", partial(fitted, kind(), MESSY, TARGETS["number"])


def boosted(library: str, target: str, has_categories: bool) -> tuple[onnx.ModelProto, list[Feed]]:
    y = targets(SIGNAL + 2 * np.sin(5 * CATEGORIES[:, 0]))[target][: ROWS // 2]
    x, suffix = MESSY[: ROWS // 2], "Regressor" if target == "number" else "Classifier"
    declared, categorical = [("X", FloatTensorType([None, x.shape[1]]))], [FEATURES, FEATURES + 1] * has_categories
    if library == "LightGBM":
        model = getattr(lightgbm, f"LGBM{suffix}")(min_data_per_group=5, min_child_samples=5, verbose=-1)
        model.fit(x, y, categorical_feature=categorical)
        return onnxmltools.convert_lightgbm(model, initial_types=declared), feeds("X", MESSY)
    if library == "XGBoost":
        kinds = ["c" if at in categorical else "q" for at in range(x.shape[1])]
        model = getattr(xgboost, f"XGB{suffix}")(enable_categorical=has_categories, feature_types=kinds)
        model.fit(x, y if target == "number" else np.unique(y, return_inverse=True)[1])
        return onnxmltools.convert_xgboost(model, initial_types=declared), feeds("X", MESSY)
    frame = pd.DataFrame(x).astype(dict.fromkeys(categorical, int))
    model = getattr(catboost, f"CatBoost{suffix}")(60, silent=True, allow_writing_files=False, one_hot_max_size=20)
    with TemporaryDirectory() as folder:
        model.fit(frame, y, cat_features=categorical).save_model(f"{folder}/model.onnx", format="onnx")
        return onnx.load(f"{folder}/model.onnx"), feeds("features", MESSY)


def boosters() -> Iterator[tuple[str, Export]]:
    for library in "LightGBM", "XGBoost", "CatBoost":
        for target in TARGETS:
            for has_categories in False, True:
                name = f"{library}_{target}" + "_categories" * has_categories
                yield name, partial(boosted, library, target, has_categories)


def write(export: Export, folder: Path) -> None:
    model, sets = export()
    session = open_session(model.SerializeToString())
    results = [session.run(None, feed) for feed in sets]
    for index, (feed, outputs) in enumerate(zip(sets, results, strict=True)):
        data = folder / f"test_data_set_{index}"
        data.mkdir(parents=True, exist_ok=True)
        for position, port in enumerate(session.get_inputs()):
            save_value(feed[port.name], port.name, data / f"input_{position}.pb")
        for position, (port, value) in enumerate(zip(session.get_outputs(), outputs, strict=True)):
            save_value(value, port.name, data / f"output_{position}.pb")
    onnx.save(model, folder / "model.onnx")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, export in [*scikit_learn(), *boosters()]:
        if name.startswith(tuple(sys.argv[2:]) or ""):
            try:
                write(export, Path(sys.argv[1], name))
            except Exception as error:
                print(f"{name} is left out: {' '.join(str(error).split()):.160}")
