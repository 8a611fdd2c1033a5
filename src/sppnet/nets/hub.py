"""Getting a timm network's weights, and saying in one line why they cannot be had."""

from collections.abc import Iterator
from contextlib import contextmanager

import timm
from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError
from safetensors import SafetensorError

from sppnet.errors import InputError

_FAILURES = OSError, RuntimeError, ValueError, TypeError, KeyError, AssertionError, SafetensorError
_FILES = "model.safetensors", "pytorch_model.bin"
_UNREACHABLE = (
    "its weights could not be fetched; connect to huggingface.co, set HF_HOME to a copy of a "
    "Hugging Face cache that holds them, or name a folder with its config.json and "
    "model.safetensors as local-dir:FOLDER"
)


@contextmanager
def fetching(name: str, weights: bool = True) -> Iterator[str]:
    """Yield the name as timm spells it; a failure to make that network becomes one line."""
    source = name.removeprefix("timm/")
    try:
        if weights and ":" not in source and timm.is_model(source):
            _check_reach(getattr(timm.get_pretrained_cfg(source), "hf_hub_id", None))
        yield source
    except InputError as error:
        raise InputError(f"backbone {name}: {error}") from error
    except _FAILURES as error:
        cause = f"timm cannot load it ({str(error).splitlines()[0]})"
        if isinstance(error, OSError) and not source.startswith("local-dir:"):
            cause = _UNREACHABLE
        raise InputError(f"backbone {name}: {cause}") from error


def _check_reach(repository: str | None) -> None:
    """Left to timm, a hub that is out of reach is tried twelve times, for most of a minute."""
    if not repository or any(
        isinstance(try_to_load_from_cache(repository, f), str) for f in _FILES
    ):
        return
    try:
        get_hf_file_metadata(hf_hub_url(repository, _FILES[0]))
    except HfHubHTTPError:
        return  # it answered, and the download has other files to try
    except Exception as error:  # their types are those of whichever HTTP client the hub uses
        raise InputError(_UNREACHABLE) from error
