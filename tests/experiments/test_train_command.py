"""`python -m experiments.train` as real processes, on loopback only."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import jax
import numpy as np
import pytest

from experiments.diagnostics import plot_run
from experiments.export import export
from proximal_jax import ProximalFM
from proximal_jax.weights.store import load_weights
from tests.tables import confounded

STEPS = 300


@pytest.fixture(scope="module")
def start():
    started = []

    def start(workdir, *options):
        command = [
            sys.executable,
            "-m",
            "experiments.train",
            "--config",
            "smoke",
            "--workdir",
            workdir,
        ]
        command += ["--steps", STEPS, "--execution.checkpoint-every", 50, *options]
        with workdir.with_suffix(f".{len(started)}.log").open("w") as log:
            started.append(subprocess.Popen([*map(str, command)], stdout=log, stderr=log))
        started[-1].log = workdir.with_suffix(f".{len(started) - 1}.log")
        return started[-1]

    yield start
    for process in started:
        process.kill()


def finish(*processes, code=0):
    for process in processes:
        assert process.wait(timeout=400) == code, process.log.read_text()[-3000:]


def losses(workdir):
    path = workdir / "metrics.jsonl"
    lines = map(json.loads, path.read_text().split("\n")[:-1] if path.exists() else [])
    return [line["loss"] for line in lines if line["split"] == "train"]


def signal_after(steps, workdir, process, number):
    while len(losses(workdir)) < steps:
        assert process.poll() is None, process.log.read_text()[-3000:]
        time.sleep(0.01)
    os.kill(process.pid, number)


def weights_of(workdir):
    export(str(workdir), checkpoint="latest")
    return load_weights(workdir / "weights.safetensors")


@pytest.fixture(scope="module")
def reference(start, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("runs") / "reference"
    finish(start(workdir))
    return workdir


def test_a_run_learns_and_its_export_estimates(reference):
    assert np.mean(losses(reference)[-50:]) < np.mean(losses(reference)[:10]) - 0.5
    assert {"config.toml", "versions.json", "tensorboard"} < {
        path.name for path in reference.iterdir()
    }
    assert weights_of(reference).card.training["episodes"] == 8 * STEPS
    table, roles, _ = confounded(200, 5, 3)
    model = ProximalFM(reference / "weights.safetensors").fit(table, **roles)
    assert np.isfinite(model.predict(table)).all()
    assert len(model.result_.reductions) == 3


def test_the_mechanisms_select_the_checkpoint_and_the_run_can_be_plotted(reference, tmp_path):
    lines = [*map(json.loads, (reference / "metrics.jsonl").read_text().splitlines())]
    best = min((x for x in lines if x["split"] == "validation"), key=lambda line: line["crps"])
    export(str(reference), tmp_path / "best")
    assert load_weights(tmp_path / "best").card.training["validation"]["selection"] == best["crps"]
    assert best["crps"] not in [line["crps"] for line in lines if line["split"] == "prior"]
    assert [path.name[1] for path in plot_run(reference, tmp_path)] == [*"123456"]
    with pytest.raises(ValueError, match="no training run"):
        plot_run(tmp_path, tmp_path)


def test_sigterm_saves_and_sigkill_loses_nothing_that_matters(start, reference, tmp_path):
    workdir = tmp_path / "run"
    signal_after(10, workdir, process := start(workdir), signal.SIGTERM)
    finish(process)
    assert weights_of(workdir).card.training["step"] == len(losses(workdir)) < STEPS
    signal_after(170, workdir, process := start(workdir), signal.SIGKILL)
    finish(process, code=-signal.SIGKILL)
    finish(start(workdir))
    assert losses(workdir) == losses(reference)
    np.testing.assert_equal(weights_of(workdir).parameters, weights_of(reference).parameters)


def test_two_processes_match_one_and_stop_together(start, reference, tmp_path):
    workdir = tmp_path / "run"
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    cluster = ["--cluster.coordinator", address, "--cluster.processes", 2, "--cluster.process-id"]
    pair = [start(workdir, *cluster, rank) for rank in range(2)]
    signal_after(55, workdir, pair[1], signal.SIGTERM)
    finish(*pair)
    assert weights_of(workdir).card.training["step"] == len(losses(workdir))
    finish(start(workdir, "--stop-at", len(losses(workdir)) + 5))
    np.testing.assert_allclose(
        losses(workdir)[:100], losses(reference)[: len(losses(workdir))][:100], atol=2e-3
    )


def test_a_run_can_start_from_exported_weights(start, reference, tmp_path):
    weights_of(reference)
    finish(start(tmp_path / "run", "--init", reference / "weights.safetensors", "--stop-at", 1))
    assert losses(tmp_path / "run")[0] < losses(reference)[0] - 0.3


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="There is a GPU.")
def test_a_missing_accelerator_is_an_error(start, tmp_path):
    finish(process := start(tmp_path / "run", "--accelerator", "gpu"), code=2)
    assert "No GPU is available" in process.log.read_text()
    assert not (tmp_path / "run").exists()
