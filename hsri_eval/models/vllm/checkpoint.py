"""A model's files, read as plain JSON, since vLLM runs models that our transformers does not know."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, hf_hub_download, snapshot_download
from huggingface_hub.errors import EntryNotFoundError

from hsri_eval.errors import InputError
from hsri_eval.files.digests import digest, quick_digest
from hsri_eval.models.adapters import find_weights

_FILES = ("*.json", "*.txt", "*.jinja", "*.model", "*.tiktoken", "*.py", "*.safetensors")


class Checkpoint:
    """Pinned to one commit, or to the digest of a folder. `base` is the model without its adapter."""

    def __init__(self, name: str, revision: str | None = None, adapter: str | None = None) -> None:
        weights = find_weights(name, adapter)
        self.base, self.adapter = weights.base, weights.adapter
        self.commit: str | None = None
        with self._explained():
            if not Path(self.base).is_dir():
                found = hf_hub_download(self.base, "config.json", revision=revision or weights.revision)
                self.commit = Path(found).parent.name
            self.config = self._read("config.json")
            if not self.config:
                raise OSError("it has no config.json")

    def identity(self) -> dict[str, str]:
        adapter = {"adapter": self.adapter.digest} if self.adapter else {}
        if self.commit:
            return {"revision": self.commit, **adapter}
        files = sorted(path for pattern in (*_FILES, "*.bin") for path in Path(self.base).glob(pattern))
        return {"files": digest(path.name + quick_digest(path) for path in files), **adapter}

    def picture_settings(self) -> dict[str, Any]:
        """Those of its image processor, which newer checkpoints keep inside the processor's."""
        with self._explained():
            nested = self._read("processor_config.json").get("image_processor", {})
            return {**self._read("preprocessor_config.json"), **nested}

    def attention_heads(self) -> int | None:
        config = self.config.get("thinker_config", self.config)
        language = next((config[part] for part in ("text_config", "llm_config") if part in config), config)
        heads: int | None = language.get("num_attention_heads")
        return heads

    def download(self) -> None:
        if self.commit:
            with self._explained():
                is_older = not any(
                    file.endswith(".safetensors") for file in HfApi().list_repo_files(self.base, revision=self.commit)
                )
                wanted = [*_FILES, "*.bin"] if is_older else list(_FILES)
                snapshot_download(self.base, revision=self.commit, allow_patterns=wanted, ignore_patterns="onnx/*")

    def _read(self, file: str) -> dict[str, Any]:
        try:
            path = hf_hub_download(self.base, file, revision=self.commit) if self.commit else Path(self.base, file)
            return dict(json.loads(Path(path).read_bytes()))
        except (EntryNotFoundError, FileNotFoundError):
            return {}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The Hub's client lets its HTTP library's errors through.
            raise InputError(f"Cannot read the model {self.base}: {' '.join(str(error).split())[:600]}") from None
