"""Find and load a transformers model, for evaluation and for extraction alike."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import HfApi, snapshot_download
from packaging.version import Version
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
from transformers.utils.hub import cached_file
from transformers.utils.peft_utils import find_adapter_config_file

from hsri_eval.errors import InputError
from hsri_eval.files.digests import digest, quick_digest
from hsri_eval.models.adapters import Adapter, find_weights
from hsri_eval.process.progress import console

OLDEST_TRANSFORMERS = "5.27"
_MODEL_FILES = ("*.json", "*.txt", "*.jinja", "*.model", "*.tiktoken", "*.py", "*.safetensors")
_OF_VISION = re.compile("vision|visual|image|img_|video")


def choose_device(device: str) -> torch.device:
    """`auto` and `cuda` take the GPU that torchrun or srun meant for this process."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        chosen = torch.device(device)
    except RuntimeError:
        raise InputError(f"{device!r} is not a device. Use cpu, mps, cuda or cuda:N.") from None
    if chosen.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("This machine has no mps device.")
    if chosen.type != "cuda":
        return chosen
    count = torch.cuda.device_count()
    if (chosen.index or 0) >= count:
        raise InputError(f"This process sees {count} CUDA devices, so it cannot use {device}.")
    local_rank = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0)
    return chosen if ":" in device else torch.device("cuda", local_rank % count)


def choose_dtype(dtype: str, device: torch.device) -> str:
    if dtype != "auto":
        return dtype
    if device.type != "cuda":
        return "float32"
    return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"


class Checkpoint:
    """A model's files, pinned to one commit or to the digest of a folder. Only its config is read at first."""

    def __init__(
        self, name: str, revision: str | None = None, trust_remote_code: bool = False, adapter: str | None = None
    ) -> None:
        # An environment that is shared with vLLM may have been given an older one, under which logits can be wrong.
        if Version(transformers.__version__).release < Version(OLDEST_TRANSFORMERS).release:
            raise InputError(
                f"transformers {transformers.__version__} can give wrong results here with no error. "
                f"Run: pip install 'transformers>={OLDEST_TRANSFORMERS}'"
            )
        if not console.is_terminal:
            transformers.utils.logging.disable_progress_bar()
        weights = find_weights(name, adapter)
        self.name, self.adapter, revision = weights.base, weights.adapter, revision or weights.revision
        self.local = Path(self.name).is_dir()
        self._is_foreign = False
        with self._explained():
            if not self.local and find_adapter_config_file(self.name, revision=revision):
                raise OSError("it holds an adapter. Download it, and give the folder's name")
            config_file = cached_file(self.name, "config.json", revision=revision)
            if config_file is None:
                raise OSError("it has no config.json")
            stated = json.loads(Path(config_file).read_bytes())
            self._is_foreign = stated.get("model_type") not in transformers.CONFIG_MAPPING
            self.commit = None if self.local else Path(config_file).parent.name
            self._options: dict[str, Any] = {"revision": self.commit, "trust_remote_code": trust_remote_code}
            whole = transformers.AutoConfig.from_pretrained(self.name, **self._options)
        # Qwen-Omni's text comes from its thinker. The rest of it makes speech, and is never loaded.
        self.config: Any = getattr(whole, "thinker_config", whole)
        self._part = {} if self.config is whole else {"config": self.config}
        self.has_vision = (
            self.config.model_type in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
            or any(hasattr(self.config, part) for part in ("vision_config", "visual"))
            or (self._is_foreign and any(map(_OF_VISION.search, stated)))
        )

    def identity(self) -> dict[str, str]:
        adapter = {"adapter": self.adapter.digest} if self.adapter else {}
        if self.commit:
            return {"revision": self.commit} | adapter
        paths = sorted(path for pattern in (*_MODEL_FILES, "*.bin") for path in Path(self.name).glob(pattern))
        return {"files": digest(path.name + quick_digest(path) for path in paths)} | adapter

    def download(self) -> None:
        if self.local:
            return
        with self._explained():
            names = HfApi().list_repo_files(self.name, revision=self.commit)
            older_weights = () if any(name.endswith(".safetensors") for name in names) else ("*.bin",)
            patterns = [*_MODEL_FILES, *older_weights]
            snapshot_download(self.name, revision=self.commit, allow_patterns=patterns, ignore_patterns="onnx/*")

    def load_processor(self) -> Any:
        """The processor of a vision model, or the tokenizer of a text model."""
        loader: Any = transformers.AutoProcessor if self.has_vision else transformers.AutoTokenizer
        with self._explained():
            return loader.from_pretrained(self.name, **self._options)

    def load_model(
        self,
        device: torch.device,
        dtype: str,
        device_map: str | None = None,
        arguments: Mapping[str, Any] | None = None,
    ) -> Any:
        remote_classes = getattr(self.config, "auto_map", {}) if self._options["trust_remote_code"] else {}
        loader: Any = transformers.AutoModelForCausalLM
        if self.has_vision and (not remote_classes or "AutoModelForImageTextToText" in remote_classes):
            loader = transformers.AutoModelForImageTextToText
        elif self.config.is_encoder_decoder:
            loader = transformers.AutoModelForSeq2SeqLM
        if device.type == "cuda":
            torch.cuda.set_device(device)
        with self._explained(), self._base_alone() as source:
            placement = json.loads(device_map) if device_map and "{" in device_map else device_map or device
            options = self._options | {"dtype": dtype, "device_map": placement, "output_loading_info": True}
            model, report = loader.from_pretrained(source, **(options | self._part | dict(arguments or {})))
        if missing := sorted(report["missing_keys"]):
            raise InputError(f"{self.name} lacks {len(missing)} weights, such as {missing[0]}, which would be random.")
        if self.adapter:
            self._add_adapter(model, self.adapter)
        return model.eval()

    @contextmanager
    def _base_alone(self) -> Iterator[str]:
        """Given a folder with both, transformers adds the adapter itself, and hides any weights that the base lacks."""
        if not self.adapter or self.adapter.folder != Path(self.name).absolute():
            yield self.name
            return
        with tempfile.TemporaryDirectory() as links:
            for path in self.adapter.folder.iterdir():
                if not path.name.startswith("adapter_"):
                    Path(links, path.name).symlink_to(path)
            yield links

    def _add_adapter(self, model: Any, adapter: Adapter) -> None:
        with self._explained(f"the adapter {adapter.folder} onto {self.name}"):
            report = model.load_adapter(str(adapter.folder))
        if unmatched := sorted({*report.missing_keys, *report.unexpected_keys}):
            raise InputError(
                f"The adapter {adapter.folder} does not fit {self.name}: {len(unmatched)} weights, such as "
                f"{unmatched[0]}, are in only one of them. Was it trained on another model?"
            )

    @contextmanager
    def _explained(self, what: str = "") -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError:
            raise InputError(f"{self.name} does not fit on this GPU. Try --device-map auto.") from None
        except Exception as error:  # Loading runs through several libraries, which share no class of error.
            cause = " ".join(str(error).split())[:600].replace("`trust_remote_code=True`", "--trust-remote-code")
            way_out = f" If only vLLM can run it, use vllm:{self.name}." if self._is_foreign else ""
            raise InputError(f"Cannot load {what or f'the model {self.name}'}: {cause}{way_out}") from None
