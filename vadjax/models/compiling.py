"""`jax.jit` with the settings under which XLA runs these small programs fastest on a CPU."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax

QUICK_COMPILATION = {"xla_backend_optimization_level": 0, "xla_cpu_parallel_codegen_split_count": 1}


@cache
def compiled(function: Callable[..., Any], one_core: bool = False, **options: Any) -> Any:
    """With `one_core`, no operation is split: waking a thread takes longer than a small one."""
    if jax.default_backend() != "cpu":
        return jax.jit(function, **options)
    # The first pass would remove optimisation barriers before they can stop a fusion.
    passes = ["cse_barrier_expander", *(["cpu-parallel-task-assigner"] if one_core else [])]
    settings = {
        "xla_cpu_prefer_vector_width": 512,
        "xla_cpu_multi_thread_eigen": not one_core,
        "xla_cpu_copy_insertion_use_region_analysis": True,  # Updates weights in place.
        "xla_disable_hlo_passes": ",".join(passes),
    }
    return jax.jit(function, compiler_options=settings, **options)
