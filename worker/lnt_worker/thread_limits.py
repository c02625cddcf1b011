"""Limiting each worker's threads, so that several workers can share a machine's cores."""

_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def thread_limits(threads: int) -> dict[str, str]:
    """Environment variables that limit torch, BLAS, Polars and tokenizers. Set them before importing those."""
    return dict.fromkeys(_VARIABLES, str(threads))
