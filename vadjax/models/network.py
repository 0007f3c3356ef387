"""Flax networks as pure functions of plain arrays."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
from flax import nnx

from vadjax.models.compiling import compiled

# Builds a network with fresh weights. It keys the compiled code, so define it once.
Network = Callable[[nnx.Rngs], Any]
# Arrays by their path in the network, such as "layers.0.kernel".
Weights = dict[str, Any]

# Accelerators multiply float32 in fewer bits unless told otherwise.
PRECISION = "highest"
# A network of fewer weights runs faster on one core than on several.
SMALL_WEIGHTS = 2**18


def variables(model: nnx.Module) -> dict[str, nnx.Variable]:
    """Everything that a network learns, which leaves out its random streams."""
    return {
        ".".join(map(str, path)): node
        for path, node in nnx.iter_graph(model)
        if isinstance(node, nnx.Variable) and not isinstance(node, nnx.RngState)
    }


def split(model: nnx.Module) -> tuple[Weights, Weights]:
    """The parameters, and the statistics that the network updates by itself."""
    params: Weights = {}
    statistics: Weights = {}
    for name, variable in variables(model).items():
        (params if isinstance(variable, nnx.Param) else statistics)[name] = variable[...]
    return params, statistics


def assemble(network: Network, weights: Mapping[str, Any], key: jax.Array) -> Any:
    """The network with these weights. Under `jit`, drawing the discarded ones costs nothing."""
    model = network(nnx.Rngs(key))
    for name, variable in variables(model).items():
        variable.set_value(weights[name])
    return model


def infer(network: Network, function: Callable[..., Any], weights: Weights, *inputs: Any) -> Any:
    """`function(model, *inputs)`, compiled, with the model in evaluation mode."""
    run = compiled(_infer, is_small(weights), static_argnums=(0, 1))
    return run(network, function, weights, *inputs)


def _infer(network: Network, function: Callable[..., Any], weights: Weights, *inputs: Any) -> Any:
    model = assemble(network, weights, jax.random.key(0))
    model.eval()
    with jax.default_matmul_precision(PRECISION):
        return function(model, *inputs)


def call(model: Any, inputs: Any) -> Any:
    return model(inputs)


def is_small(weights: Weights) -> bool:
    return sum(array.size for array in weights.values()) < SMALL_WEIGHTS
