"""A pretrained model that turns a text into a vector, in the packed form that a model file carries."""

import hashlib
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from lnt.data.pretrained.runtime import Runtime


class SentenceEncoder:
    """Get one from `shared_encoder`, so that the models in a process share its memory."""

    def __init__(self, packed: bytes) -> None:
        self.packed, self.digest = packed, hashlib.sha256(packed).hexdigest()

    def embed(self, text: str) -> NDArray[np.float32]:
        """A vector of length 1."""
        return self._runtime.embed(text)

    def embed_tokens(self, text: str) -> tuple[list[tuple[int, int]], NDArray[np.float32]]:
        """Where each token starts and ends in the text, and a vector for each. They add up to the text's vector."""
        return self._runtime.embed_tokens(text)

    def word_vector(self, word: str) -> NDArray[np.float32]:
        """The mean of the embeddings of a word's pieces."""
        return self._runtime.word_vector(word)

    @cached_property
    def width(self) -> int:
        """Raises a ValueError if the encoder cannot run."""
        try:
            return len(self.embed("a"))
        except Exception as error:  # The errors of ONNX Runtime and of tokenizers derive from nothing narrower.
            raise ValueError(f"the encoder does not run: {error!r:.200}") from None

    @property
    def runtime_version(self) -> str:
        return self._runtime.version

    @cached_property
    def _runtime(self) -> "Runtime":
        from lnt.data.pretrained.runtime import Runtime

        return Runtime(self.packed)

    def __reduce__(self) -> tuple[Any, ...]:
        # scikit-learn copies fitted estimators and sends them between processes, which ONNX Runtime does not allow.
        return shared_encoder, (self.packed,)


_IN_USE: WeakValueDictionary[str, SentenceEncoder] = WeakValueDictionary()


def shared_encoder(packed: bytes) -> SentenceEncoder:
    encoder = SentenceEncoder(packed)
    return _IN_USE.setdefault(encoder.digest, encoder)
