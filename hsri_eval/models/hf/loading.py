"""Find and load a transformers model, for evaluation and for extraction alike."""

import json
import os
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

from hsri_eval.errors import InputError
from hsri_eval.files.digests import digest, quick_digest
from hsri_eval.process.progress import console

OLDEST_TRANSFORMERS = "5.27"
_MODEL_FILES = ("*.json", "*.txt", "*.jinja", "*.model", "*.tiktoken", "*.py", "*.safetensors")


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

    def __init__(self, name: str, revision: str | None = None, trust_remote_code: bool = False) -> None:
        # An environment that is shared with vLLM may have been given an older one, under which logits can be wrong.
        if Version(transformers.__version__).release < Version(OLDEST_TRANSFORMERS).release:
            raise InputError(
                f"transformers {transformers.__version__} can give wrong results here with no error. "
                f"Run: pip install 'transformers>={OLDEST_TRANSFORMERS}'"
            )
        if not console.is_terminal:
            transformers.utils.logging.disable_progress_bar()
        self.name = name
        self.local = Path(name).is_dir()
        with self._explained():
            config_file = cached_file(name, "config.json", revision=revision)
            if config_file is None:
                raise OSError("it has no config.json")
            self.commit = None if self.local else Path(config_file).parent.name
            self._options: dict[str, Any] = {"revision": self.commit, "trust_remote_code": trust_remote_code}
            self.config: Any = transformers.AutoConfig.from_pretrained(name, **self._options)
        self.has_vision = self.config.model_type in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES or any(
            hasattr(self.config, part) for part in ("vision_config", "visual")
        )

    def identity(self) -> dict[str, str]:
        if self.commit:
            return {"revision": self.commit}
        paths = sorted(path for pattern in (*_MODEL_FILES, "*.bin") for path in Path(self.name).glob(pattern))
        return {"files": digest(path.name + quick_digest(path) for path in paths)}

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
        with self._explained():
            placement = json.loads(device_map) if device_map and "{" in device_map else device_map or device
            options = self._options | {"dtype": dtype, "device_map": placement, "output_loading_info": True}
            model, report = loader.from_pretrained(self.name, **(options | dict(arguments or {})))
        if missing := sorted(report["missing_keys"]):
            raise InputError(f"{self.name} lacks {len(missing)} weights, such as {missing[0]}, which would be random.")
        return model.eval()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError:
            raise InputError(f"{self.name} does not fit on this GPU. Try --device-map auto.") from None
        except Exception as error:  # Loading runs through several libraries, which share no class of error.
            cause = " ".join(str(error).split())[:600].replace("`trust_remote_code=True`", "--trust-remote-code")
            raise InputError(f"Cannot load the model {self.name}: {cause}") from None
