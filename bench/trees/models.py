"""Fits the benchmark's ensembles to seeded data, and records ONNX Runtime's outputs."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxmltools
import onnxruntime
import skl2onnx
from lightgbm import LGBMClassifier, LGBMModel, LGBMRegressor
from onnx import numpy_helper
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.base import is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from xgboost import XGBClassifier, XGBModel, XGBRegressor

FEATURES, SEEN = 30, 8000
# The folders of the data sets, in a model's own.
BATCHES = {"batch": 1000, "row": 1}

# An estimator, and how many classes it has to tell apart.
RECIPES: dict[str, tuple[Callable[[], Any], int]] = {
    "lightgbm_100": (lambda: LGBMClassifier(verbose=-1), 2),
    "lightgbm_500": (lambda: LGBMRegressor(n_estimators=500, num_leaves=127, min_child_samples=5, verbose=-1), 0),
    "lightgbm_categories_100": (lambda: LGBMRegressor(verbose=-1), 0),
    "xgboost_60": (lambda: XGBRegressor(n_estimators=60), 0),
    "xgboost_classes_500": (XGBClassifier, 5),
    "forest_100": (lambda: RandomForestClassifier(random_state=0, n_jobs=-1), 3),
    "forest_million_nodes": (lambda: RandomForestRegressor(max_features=0.3, random_state=0, n_jobs=-1), 0),
}


def table(name: str, classes: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((SEEN + max(BATCHES.values()), FEATURES))
    hidden = np.tanh(x @ rng.standard_normal((FEATURES, 8)) / 3)
    y = hidden @ rng.standard_normal(8) + x[:, 0] * x[:, 1] + rng.normal(0, 0.3, len(x))
    if "categories" in name:
        x[:, -3:] = rng.integers(0, 24, (len(x), 3))
        y += np.sin(7 * x[:, -3:]).sum(1) * x[:, 2]
    if not name.startswith("forest"):
        x[:, :5][rng.random((len(x), 5)) < 0.05] = np.nan
    return x.astype(np.float32), (y.argsort().argsort() * classes // len(y) if classes else y)


def exported(model: Any) -> onnx.ModelProto:
    """With the scores as a tensor, so that Python's making of dictionaries is not timed."""
    declared = [("X", FloatTensorType([None, FEATURES]))]
    if isinstance(model, LGBMModel):
        return onnxmltools.convert_lightgbm(model, initial_types=declared, zipmap=False)
    if isinstance(model, XGBModel):
        return onnxmltools.convert_xgboost(model, initial_types=declared)
    options = {"zipmap": False} if is_classifier(model) else None
    return skl2onnx.to_onnx(model, np.zeros((1, FEATURES), np.float32), options=options)


def write(name: str, folder: Path) -> None:
    make, classes = RECIPES[name]
    x, y = table(name, classes)
    categories = {"categorical_feature": [*range(FEATURES - 3, FEATURES)]} if "categories" in name else {}
    model = make().fit(x[:SEEN], y[:SEEN], **categories)
    file = exported(model).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    for batch, rows in BATCHES.items():
        data, unseen = folder / batch / "test_data_set_0", x[SEEN:][:rows]
        data.mkdir(parents=True, exist_ok=True)
        onnx.save_tensor(numpy_helper.from_array(unseen, "X"), data / "input_0.pb")
        for position, output in enumerate(session.run(None, {"X": unseen})):
            onnx.save_tensor(numpy_helper.from_array(output), data / f"output_{position}.pb")
    (folder / "estimator.pickle").write_bytes(pickle.dumps(model))
    if isinstance(model, LGBMModel):
        model.booster_.save_model(folder / "lightgbm.txt")
    (folder / "model.onnx").write_bytes(file)
