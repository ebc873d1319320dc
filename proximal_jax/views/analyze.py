"""`proximal-jax analyze`."""

from argparse import Namespace

from proximal_jax.views.findings import Request
from proximal_jax.views.finish import finish
from proximal_jax.views.outputs import check_outputs
from proximal_jax.views.terminal import progress


def run(arguments: Namespace) -> int:
    with progress(f"Analysing {arguments.file.name}"):
        request = Request.read(arguments.file, arguments.query)
        check_outputs({"--report": arguments.report}, request.inputs)
        findings = request.answer()
    return finish(arguments, findings, request.inputs)
