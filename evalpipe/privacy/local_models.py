"""Finds the files of an optional model that runs on this machine. Only weights are fetched, never code."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalpipe.errors import EvalpipeError

_MODEL_FILES = ["config.json", "*.safetensors", "tokenizer*", "special_tokens_map.json", "vocab.*", "merges.txt"]


@contextmanager
def local_model(name: str, root: Path, *, key: str, extra: str, kind: str) -> Iterator[str]:
    """Yield the folder of a model, given as one or by its name on the Hugging Face Hub. Load it inside the block.

    Errors name the `key` of evalpipe.yaml, the `extra` to install, and the `kind` of model that is wanted.
    """
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        import torch  # noqa: F401 (transformers imports without it, and fails later)
        import transformers
        from huggingface_hub import snapshot_download
        from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]
    except ImportError:
        raise EvalpipeError(f"{key} needs an optional extra. Run: pip install 'evalpipe[{extra}]'") from None
    disable_progress_bars()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        folder = root / Path(name).expanduser()
        yield str(folder) if folder.is_dir() else snapshot_download(name, allow_patterns=_MODEL_FILES)
    except Exception as error:  # the hub, the files and the architecture each fail in ways of their own
        said = str(error).strip().partition("\n")[0]
        raise EvalpipeError(
            f"{key}: {name} cannot be loaded ({said}). Give `default`, or the folder or Hugging Face name of "
            f"a {kind} model with safetensors weights."
        ) from None
