"""Finds a model's files: in a folder, in the hub's cache, or by downloading them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, model_info, try_to_load_from_cache
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

from threadkeep.errors import ConfigurationError


class UnusableModelError(ConfigurationError):
    """Says what is wrong with a model. The provider adds its name and the setting to change."""


@dataclass(frozen=True)
class Need:
    """A file that a model must have, under any one of these names."""

    description: str
    names: Sequence[str]

    def pick(self, folder: Path) -> Path | None:
        return next((folder / name for name in self.names if (folder / name).is_file()), None)

    def unmet(self) -> UnusableModelError:
        return UnusableModelError(f"it needs {self.description} ({' or '.join(self.names)}) and has none")


CONFIG = Need("a configuration", ["config.json"])
TOKENIZER = Need("a tokenizer", ["tokenizer.json"])


def fetch(model: str, needs: Sequence[Need], optional: Sequence[str] = ()) -> Path:
    """The folder that holds the files. The network is touched only if a needed one is not on disk."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        for need in needs:
            if not need.pick(folder):
                raise need.unmet()
        return folder.absolute()
    try:
        cached = try_to_load_from_cache(model, "config.json")
        if isinstance(cached, str) and all(need.pick(Path(cached).parent) for need in needs):
            return Path(cached).parent
        return _download(model, needs, optional)
    except UnusableModelError:
        raise
    except (HFValidationError, RepositoryNotFoundError):
        raise UnusableModelError(
            "there is no such folder, and no such model on Hugging Face (a private one needs HF_TOKEN)"
        ) from None
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        raise UnusableModelError(
            f"it is not a folder, and downloading it from Hugging Face failed ({type(error).__name__}); "
            "check the name, the connection and the free disk space"
        ) from error


def _download(model: str, needs: Sequence[Need], optional: Sequence[str]) -> Path:
    offered = {file.rfilename for file in model_info(model, timeout=30).siblings or ()}
    # Optional files go first, so that an interrupted download never looks complete.
    wanted = [name for name in optional if name in offered]
    for need in needs:
        names = [name for name in need.names if name in offered]
        if not names:
            raise need.unmet()
        wanted.append(names[0])
    paths = {name: hf_hub_download(model, name) for name in wanted}
    return Path(paths["config.json"]).parent


def read_json(path: Path) -> dict[str, Any]:
    """An absent file reads as empty."""
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}
