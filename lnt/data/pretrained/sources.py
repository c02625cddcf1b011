"""Which encoders may be used, and getting one from its folder, the download cache or the Hugging Face hub."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from lnt.data.pretrained.sentence_encoder import SentenceEncoder, shared_encoder
from lnt.errors import InputError, LntError

_REQUIRED_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_OPTIONAL_FILES = ("modules.json", "sentence_bert_config.json", "tokenizer_config.json", "1_Pooling/config.json")
_HUB_SECONDS = 5


class EncoderUnavailableError(LntError):
    """An encoder cannot be downloaded, or its files cannot be used."""


def listed_encoders() -> list[str]:
    from lnt.settings import Settings  # It is slow to import, and a prediction seldom needs it.

    names = (name.strip() for name in Settings().encoders.split(","))
    return [name for name in names if name not in ("", "none")]


def check_encoder(name: str) -> None:
    """Refuse an encoder that the operator has not listed, since its name makes lnt open a folder or download files."""
    if name not in (listed := listed_encoders()):
        raise InputError(f"the encoder {name!r} is not allowed here; LNT_ENCODERS lists {listed}")


def load_encoder(name: str, original: bool = False) -> SentenceEncoder:
    """With `original`, it keeps its 32-bit weights and cuts long texts, as in the models of version 0.1.0."""
    check_encoder(name)
    return _load(name, original)


@lru_cache(maxsize=2)
def _load(name: str, original: bool) -> SentenceEncoder:
    from lnt.data.pretrained.checkpoints import read_checkpoint

    with unavailable_on_error(name):
        encoder = shared_encoder(read_checkpoint(folder_with(name, _REQUIRED_FILES), original))
        _ = encoder.width  # This runs it once, so that a broken encoder is found before training starts.
    return encoder


def folder_with(name: str, files: Sequence[str]) -> Path:
    """The encoder's folder, with these files in it. The network is used only if one of them is missing."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if folder.is_absolute() or name.startswith("."):
            raise ValueError("there is no such folder")
        folder = _from_hub(name, files)
    for file in files:
        if not (folder / file).is_file():
            raise ValueError(f"it has no {file}")
    return folder


def _from_hub(name: str, files: Sequence[str]) -> Path:
    import huggingface_hub as hub

    # As in sentence-transformers, a name without an owner is one of that project's models.
    name = name if "/" in name else f"sentence-transformers/{name}"
    cached = [hub.try_to_load_from_cache(name, file) for file in files]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    # A download retries for minutes when the hub is away, so one quick request goes first.
    hub.get_hf_file_metadata(hub.hf_hub_url(name, "config.json"), timeout=_HUB_SECONDS)
    # The small files come first, so that an interrupted download never looks complete without them.
    hub.snapshot_download(name, allow_patterns=list(_OPTIONAL_FILES))
    return Path(hub.snapshot_download(name, allow_patterns=list(files)))


@contextmanager
def unavailable_on_error(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's client, safetensors and tokenizers raise many unrelated classes.
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise EncoderUnavailableError(
            f"cannot load the encoder {name!r} ({cause}); connect to huggingface.co once, or list the folder of an "
            "encoder in LNT_ENCODERS"
        ) from None
