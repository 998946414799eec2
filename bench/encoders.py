"""Builds trained encoders of four families, on batches of which two fifths are real tokens.

    python encoders.py OUT_DIR [NAME ...]

The layout is that of `zoo.py`. Set 0 is padded on the right, and set 1 is as large and has no padding.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zoo

LENGTHS = [128, 21, 64, 37, 12, 80, 45, 23]
Head = Callable[[Any, Any], Any]


def scores(outputs: Any, _: Any) -> Any:
    return outputs.logits


def masked_mean(outputs: Any, mask: Any) -> Any:
    """As sentence-transformers pools."""
    hidden = outputs.last_hidden_state
    weights = mask.unsqueeze(-1).expand(hidden.size()).float()
    return (hidden * weights).sum(1) / weights.sum(1).clamp(min=1e-9)


def feeds(pad: int) -> list[zoo.Feed]:
    ids = zoo.tokens(len(LENGTHS), max(LENGTHS))
    masks = [np.arange(max(LENGTHS)) < np.array(LENGTHS)[:, None], np.ones_like(ids)]
    return [{"input_ids": np.where(mask, ids, pad), "attention_mask": mask.astype(np.int64)} for mask in masks]


def exported(checkpoint: str, head: Head, dynamo: bool, path: Path) -> list[zoo.Feed]:
    import torch
    import transformers

    kind = transformers.AutoModelForSequenceClassification if head is scores else transformers.AutoModel

    class Encoder(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = kind.from_pretrained(checkpoint)

        def forward(self, input_ids: Any, attention_mask: Any) -> Any:
            return head(self.model(input_ids=input_ids, attention_mask=attention_mask), attention_mask)

    encoder = Encoder()
    inputs = feeds(encoder.model.config.pad_token_id)
    zoo.export(encoder, path, inputs[0], ["output"], {name: {0: "batch", 1: "tokens"} for name in inputs[0]}, dynamo)
    return inputs


MODELS: dict[str, tuple[str, Head, bool]] = {
    "bert_reranker": ("cross-encoder/ms-marco-MiniLM-L6-v2", scores, True),
    "distilbert_classifier": ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", scores, False),
    "roberta_mean": ("FacebookAI/roberta-base", masked_mean, False),
    "mpnet_mean": ("sentence-transformers/all-mpnet-base-v2", masked_mean, True),
}
# CTranslate2 has no converter for MPNet.
IN_CTRANSLATE = {name: checkpoint for name, (checkpoint, *_) in MODELS.items() if name != "mpnet_mean"}
RECIPES: dict[str, zoo.Recipe] = {name: partial(exported, *model) for name, model in MODELS.items()}

if __name__ == "__main__":
    zoo.main(RECIPES)
