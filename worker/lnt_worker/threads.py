"""Keeping workers from fighting over cores."""

_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS")


def thread_limits(threads: int) -> dict[str, str]:
    """The environment that holds torch, BLAS, Polars and tokenizers to this many threads. They read it on import."""
    return dict.fromkeys(_VARIABLES, str(threads))
