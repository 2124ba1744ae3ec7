"""Embeds texts with a local sentence model. No text leaves the machine."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from evalpipe.privacy.local_models import local_model
from evalpipe.progress import track
from evalpipe.traffic.topics.model import Floats

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_BATCH = 64
_MOST_TOKENS = 128


def embed(model: str, root: Path, texts: Sequence[str]) -> Floats:
    """Sum each text's token vectors. `model` is `default`, a folder, or a name on the Hugging Face Hub."""
    name = DEFAULT_MODEL if model == "default" else model
    with local_model(name, root, key="task_set.topic_model", extra="topics", kind="sentence") as folder:
        import torch
        import transformers

        tokeniser = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        encoder = transformers.AutoModel.from_pretrained(folder, trust_remote_code=False, use_safetensors=True)
    by_length, vectors = np.argsort(list(map(len, texts)), kind="stable"), []
    with torch.inference_mode(), track("Embedding a sample of the requests", len(texts)) as advance:
        for start in range(0, len(texts), _BATCH):
            batch = [texts[at] for at in by_length[start : start + _BATCH]]
            tokens = tokeniser(batch, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt")
            states = encoder(**tokens).last_hidden_state
            vectors.append((states * tokens["attention_mask"][..., None]).sum(1).double().numpy())
            advance(len(batch))
    return np.concatenate(vectors)[np.argsort(by_length)]
