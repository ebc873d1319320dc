"""A module's parameters as a flat dictionary, the form that is trained, frozen and stored."""

from typing import TypeVar

from flax import nnx
from jaxtyping import Array

Parameters = dict[str, Array]
ModuleT = TypeVar("ModuleT", bound=nnx.Module)


def parameter_name(path: tuple[object, ...]) -> str:
    return ".".join(map(str, path))


def parameters_of(module: nnx.Module) -> Parameters:
    return {
        parameter_name(path): leaf.get_value()
        for path, leaf in nnx.to_flat_state(nnx.state(module))
    }


def with_parameters(module: ModuleT, parameters: Parameters) -> ModuleT:
    """A copy of `module`, which may be abstract, that holds `parameters`."""
    graph, state = nnx.split(module)
    return nnx.merge(
        graph, nnx.map_state(lambda path, _: nnx.Param(parameters[parameter_name(path)]), state)
    )


def check_parameters(parameters: Parameters, module: nnx.Module) -> None:
    """Raise unless `parameters` has exactly the module's names and shapes."""
    expected = parameters_of(module)
    shared = expected.keys() & parameters.keys()
    faults = {
        "missing": expected.keys() - shared,
        "unused": parameters.keys() - shared,
        "misshapen": {name for name in shared if parameters[name].shape != expected[name].shape},
    }
    if any(faults.values()):
        listed = (
            f"{len(names)} {fault} ({min(names)}, ...)" for fault, names in faults.items() if names
        )
        raise ValueError(f"The tensors do not fit the network: {'; '.join(listed)}.")
