"""Encoders from Hugging Face. Only settings and safetensors are read, so a model cannot run code."""

import json
import re
from pathlib import Path
from typing import Any

from dyadscope.errors import InputError, require
from dyadscope.io.text import read_json
from dyadscope.io.weights import FOLDER_VARIABLE, named_folder, weights_digest
from dyadscope.media.extras import optional

FILES = ("model.safetensors", "config.json", "preprocessor_config.json")

# Settings by which transformers would load code, a pickle or another model.
_LOADERS = re.compile(
    r'"(_?\w+_implementation(_internal)?|auto_map|transformers_weights|configuration_files|quantization_config'
    r'|\w*backbone\w*)": (?!null|false|"eager"|"sdpa")'
)

# The revision and the SHA-256 of each file, for the default models. No other is downloaded.
PINNED = {
    "openai/whisper-tiny": (
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
        "ffdccec4f3211f4c63310f2b7098f309fe70f3952cedc5e4d11e43f5b2379b98",
        "9b5cd03a36fbb8a627c64d98a5b5b126ead95a77720723944487311f0110b666",
    ),
    "facebook/dinov2-small": (
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
        "14e780d86fa1861f8751f868d7f45425b5feb55c38ca26f152ca5097ab30f828",
    ),
}


def model_files(name: str) -> list[Path]:
    """Find a model's files in DYADSCOPE_MODELS, or else in Hugging Face's cache, downloading them once."""
    named = named_folder()
    remedy = (
        f"Save {', '.join(FILES)} from https://huggingface.co/{name} in "
        f"{named / name if named else f'{name} within a folder, and name that folder in {FOLDER_VARIABLE}'}."
    )
    paths = [named / name / file for file in FILES] if named else _fetch(name, remedy)
    require(all(path.is_file() for path in paths), f"The files of {name} are missing. {remedy}")
    for path, digest in zip(paths, PINNED.get(name, ())[1:], strict=False):
        require(weights_digest(path) == digest, f"{path} is damaged. {remedy}")
    return paths


def download(name: str, folder: Path | None = None) -> list[Path]:
    hub = optional("huggingface_hub")
    return [
        Path(hub.hf_hub_download(name, file, revision=_revision(name), local_dir=folder)) for file in FILES
    ]


def load_model(folder: Path) -> Any:
    """Load an encoder. Missing weights are refused, since transformers would initialise them at random."""
    require(
        not _LOADERS.search(json.dumps(read_json(folder / FILES[1])))
        and not (folder / "adapter_config.json").exists(),
        f"{folder} holds a model that asks to load code or further files. Choose another model.",
    )
    transformers = optional("transformers")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model, report = transformers.AutoModel.from_pretrained(
            folder,
            use_safetensors=True,
            local_files_only=True,
            trust_remote_code=False,
            use_kernels=False,
            output_loading_info=True,
        )
    except Exception as error:  # each library on the way has errors of its own
        raise InputError(f"{folder} holds no model that transformers can load: {error}") from None
    missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))  # never used
    require(not missing, f"{folder} has no weights for {', '.join(missing[:3])}. Choose another model.")
    return model.float().eval()


def _fetch(name: str, remedy: str) -> list[Path]:
    hub = optional("huggingface_hub")
    cached = [hub.try_to_load_from_cache(name, file, revision=_revision(name)) for file in FILES]
    if all(isinstance(path, str) for path in cached):
        return list(map(Path, cached))
    # The name may come from someone else's run or config.
    require(
        name in PINNED, f"{name} is not on this machine. To fetch it: hf download {name} {' '.join(FILES)}"
    )
    try:
        return download(name)
    except (OSError, hub.errors.EntryNotFoundError) as error:
        raise InputError(f"{name} could not be downloaded ({type(error).__name__}). {remedy}") from None


def _revision(name: str) -> str:
    return PINNED[name][0] if name in PINNED else "main"
