"""A model's files, for any back end. They are read as plain JSON, since vLLM runs models that transformers cannot."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, hf_hub_download, snapshot_download
from huggingface_hub.errors import EntryNotFoundError, HFValidationError

from hsri_eval.errors import InputError
from hsri_eval.files.digests import digest, kept_digest
from hsri_eval.models.adapters import ADAPTER_CONFIG, find_weights
from hsri_eval.models.base import A_FOLDER

VIDEO_LIKE_PICTURES = "the size and colours of pictures for a video's frames"
_FILES = ("*.json", "*.txt", "*.jinja", "*.model", "*.tiktoken", "*.py", "*.safetensors")


@dataclass(frozen=True, order=True)
class Token:
    """A token that was added to a tokenizer's vocabulary."""

    id: int
    text: str
    special: bool


def _read_json(folder: Path, name: str) -> dict[str, Any]:
    return dict(json.loads((folder / name).read_bytes())) if (folder / name).is_file() else {}


def _added_tokens(read: Callable[[str], dict[str, Any]]) -> list[Token]:
    listed = {token["id"]: token for token in read("tokenizer.json").get("added_tokens", ())}
    listed |= {int(key): token for key, token in read("tokenizer_config.json").get("added_tokens_decoder", {}).items()}
    return sorted(Token(key, token["content"], token.get("special", False)) for key, token in listed.items())


def model_files(folder: Path) -> list[Path]:
    return sorted(path for pattern in (*_FILES, "*.bin") for path in folder.glob(pattern))


def name_without_path(name: str) -> str:
    """A run identifies a local model by its content, so the folder's path is left out."""
    return A_FOLDER if Path(name).is_dir() else name


def full_name(name: str) -> str:
    return str(Path(name).absolute()) if Path(name).is_dir() else name


class Checkpoint:
    """A model's files, pinned to one commit or to the digest of a folder. `base` is the model without its adapter."""

    def __init__(self, name: str, revision: str | None = None, adapter: str | None = None) -> None:
        weights = find_weights(name, adapter)
        self.base, self.adapter, self._revision = weights.base, weights.adapter, revision or weights.revision
        self._is_local = Path(self.base).is_dir()
        if not self._is_local and self.read(ADAPTER_CONFIG):
            raise InputError(f"{self.base} holds an adapter. Download it, and give the folder's name.")
        with self._explained():
            config_file = self._path("config.json")
            self.raw_config = dict(json.loads(config_file.read_bytes()))
        if "mm_vision_tower" in self.raw_config and "auto_map" not in self.raw_config:
            raise InputError(
                f"{self.base} is in the format of LLaVA's own code, which neither transformers nor vLLM loads. "
                "Use a copy in transformers' format, such as llava-hf's, or serve it yourself and use openai:."
            )
        self.commit = self._revision = None if self._is_local else config_file.parent.name
        self.whole_config: dict[str, Any] = self.raw_config.get("thinker_config", self.raw_config)
        # Older configs, and those of text models, have the language model's sizes at the top.
        nested = self.whole_config.get("text_config") or self.whole_config.get("llm_config")
        self.text_config: dict[str, Any] = nested or self.whole_config

    @cached_property
    def added_tokens(self) -> list[Token]:
        return _added_tokens(self.read)

    @cached_property
    def new_tokens(self) -> list[Token]:
        """The tokens that the adapter's tokenizer has and the base's tokenizer lacks."""
        if not self.adapter:
            return []
        with self._explained(f"the tokenizer in {self.adapter.folder}"):
            tokens = _added_tokens(partial(_read_json, self.adapter.folder))
        known = {token.id for token in self.added_tokens} if tokens else set()
        return [token for token in tokens if token.id not in known]

    @cached_property
    def image_settings(self) -> dict[str, Any]:
        """The image processor's settings. Newer checkpoints keep them inside the processor's."""
        nested: dict[str, Any] = self.read("processor_config.json").get("image_processor", {})
        return self.read("preprocessor_config.json") | nested

    @cached_property
    def video_corrections(self) -> dict[str, Any]:
        """The right values of the video processor's settings that the checkpoint has wrong.

        InternVL has one encoder for pictures and frames, but 3.5 is published with a video processor's defaults.
        """
        if self.raw_config.get("model_type") not in ("internvl", "interns1"):
            return {}
        images = self.image_settings
        nested = self.read("processor_config.json").get("video_processor")
        video = nested or self.read("video_preprocessor_config.json") or images
        shared = ("size", "image_mean", "image_std")
        return {name: images[name] for name in shared if name in images and video.get(name) != images[name]}

    def weight_bytes(self) -> int:
        """The size of the stored weights, or 0 if they are in a format that only vLLM knows."""
        for name in ("model.safetensors", "pytorch_model.bin"):
            if size := self.read(f"{name}.index.json").get("metadata", {}).get("total_size"):
                return int(size)
            with self._explained(), suppress(EntryNotFoundError, FileNotFoundError):
                return self._path(name).stat().st_size
        return 0

    def identity(self) -> dict[str, Any]:
        adapter = self.adapter.digest if self.adapter else None
        if adapter and self.new_tokens:
            adapter = digest([adapter, *map(repr, self.new_tokens)])
        if self.commit:
            return {"revision": self.commit, "adapter": adapter}
        files = model_files(Path(self.base))
        return {"files": digest(path.name + kept_digest(path) for path in files), "adapter": adapter}

    @property
    def version(self) -> str:
        """The commit, or the digest of the folder."""
        return str(self.commit or self.identity()["files"])

    def download(self) -> None:
        if self._is_local:
            return
        with self._explained():
            names = HfApi().list_repo_files(self.base, revision=self.commit)
            older_weights = () if any(name.endswith(".safetensors") for name in names) else ("*.bin",)
            patterns = [*_FILES, *older_weights]
            snapshot_download(self.base, revision=self.commit, allow_patterns=patterns, ignore_patterns="onnx/*")

    def read(self, file: str) -> dict[str, Any]:
        """One of the checkpoint's JSON files, or an empty dict if there is no such file."""
        with self._explained():
            try:
                return dict(json.loads(self._path(file).read_bytes()))
            except (EntryNotFoundError, FileNotFoundError):
                return {}

    def _path(self, file: str) -> Path:
        if self._is_local:
            return Path(self.base, file)
        try:
            return Path(hf_hub_download(self.base, file, revision=self._revision))
        except HFValidationError:  # No model on the Hub can have this name.
            raise FileNotFoundError(f"there is no folder at {Path(self.base).absolute()}.") from None

    @contextmanager
    def _explained(self, what: str = "") -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Loading runs through several libraries, which share no class of error.
            cause = " ".join(str(error).split())[:600].replace("`trust_remote_code=True`", "--trust-remote-code")
            raise InputError(f"Cannot load {what or f'the model {self.base}'}: {cause}{self._advice(error)}") from None

    def _advice(self, error: Exception) -> str:
        return ""
