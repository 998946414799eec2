"""Fits a scikit-learn pipeline to made-up payments, and writes it as fraud.onnx with the converter's defaults."""

from pathlib import Path

import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def payments(count: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Large payments over the web are the risky ones."""
    rng = np.random.default_rng(0)
    amount, channel = rng.lognormal(4, 1.2, count), rng.choice(["shop", "web", "phone"], count)
    is_fraud = rng.random(count) < np.where((amount > 200) & (channel == "web"), 0.85, 0.03)
    amount[rng.random(count) < 0.05] = np.nan
    frame = pd.DataFrame({"amount": amount.astype(np.float32), "channel": pd.Series(channel, dtype=object)})
    return frame, np.where(is_fraud, "fraud", "honest")


if __name__ == "__main__":
    frame, labels = payments(4000)
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["amount"]),
        (OneHotEncoder(handle_unknown="ignore"), ["channel"]),
    )
    model = make_pipeline(columns, GradientBoostingClassifier(n_estimators=30, random_state=0)).fit(frame, labels)
    Path(__file__).with_name("fraud.onnx").write_bytes(to_onnx(model, frame[:1]).SerializeToString())
    print(model.predict_proba(pd.DataFrame({"amount": [900, 20, np.nan], "channel": ["web", "shop", "post"]}))[:, 0])
