import json
from pathlib import Path

import pytest
import torch
from torch import nn

from kohate import KohateError
from kohate_core.batching import Sampler
from kohate_core.fit.loop import fit
from kohate_core.fit.objective import Objective
from kohate_core.fit.settings import FitSettings

X = torch.randn(40, 3, generator=torch.Generator().manual_seed(0))
Y = X @ torch.tensor([3.0, -2.0, 1.0])


class Regression(Objective):
    def __init__(self, dropout=0.0):
        super().__init__()
        torch.manual_seed(0)
        self.line, self.dropout = nn.Linear(3, 1), nn.Dropout(dropout)

    def forward(self, batch, progress):
        return (self.line(self.dropout(batch["x"]))[:, 0] - batch["y"]).square().mean(), {}


class CrashError(Exception):
    pass


def train(work, steps=20, *, dropout=0.0, crash_at=None, poisoned=(), validate=None, **changes):
    def batches(step, part):
        if step == crash_at:
            raise CrashError
        rows = part.of(Sampler(40, 8, 0)[step])
        return {"x": X[rows], "y": Y[rows] * (torch.nan if step in poisoned else 1)}

    objective = Regression(dropout)
    settings = FitSettings(
        **{"batch_size": 8, "learning_rate": 0.1, "precision": "fp32", "save_seconds": 0} | changes
    )
    state = fit(
        objective,
        batches,
        steps,
        settings,
        work=work,
        seed=0,
        label="test",
        validate=validate and (lambda: validate(objective)),
    )
    return objective.line.weight.detach().clone(), state


@pytest.mark.parametrize("accumulation", [1, 4])
def test_it_is_adamw_with_clipping_warmup_and_decay(tmp_path, accumulation):
    reference = Regression()
    groups = [{"params": [reference.line.weight]}, {"params": [reference.line.bias], "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, eps=1e-6, weight_decay=0.01)
    for step, factor in enumerate([0.5, 1.0, *((20 - step) / 18 for step in range(2, 20))]):
        for group in optimizer.param_groups:
            group["lr"] = 0.1 * factor
        rows = Sampler(40, 8, 0)[step]
        optimizer.zero_grad()
        reference({"x": X[rows], "y": Y[rows]}, 0)[0].backward()
        nn.utils.clip_grad_norm_(reference.parameters(), 1.0)
        optimizer.step()
    torch.testing.assert_close(train(tmp_path, accumulation=accumulation)[0], reference.line.weight.detach())


@pytest.mark.parametrize("average", [0, 0.5])
@pytest.mark.parametrize("crash_at", [1, 11, 19])
def test_a_resumed_run_gives_the_same_weights_and_history(tmp_path, crash_at, average):
    options = {"dropout": 0.3, "average": average, "evaluations": 3}
    weights, state = train(tmp_path / "straight", **options)
    with pytest.raises(CrashError):
        train(tmp_path / "broken", crash_at=crash_at, **options)
    # Any earlier step would crash, so this also shows that none is repeated.
    resumed, resumed_state = train(tmp_path / "broken", crash_at=crash_at - 1, **options)
    assert torch.equal(weights, resumed) and state.history == resumed_state.history


def test_averaged_weights_trail_the_last_ones(tmp_path):
    last, averaged = train(tmp_path / "a")[0], train(tmp_path / "b", average=0.9)[0]
    assert Regression().line.weight[0, 0] < averaged[0, 0] < last[0, 0]


def test_early_stopping_keeps_the_best_weights(tmp_path):
    scores, seen = iter([1, 3, 2, 3, 9]), []

    def validate(objective):
        seen.append(objective.line.weight.clone())
        return {"score": next(scores)}

    weights, state = train(tmp_path, validate=validate, patience=2)
    assert (
        (state.step, state.best_step) == (8, 4)
        and torch.equal(weights, seen[1])
        and not torch.equal(weights, seen[3])
    )


def test_one_nan_is_skipped_and_a_lasting_one_stops_the_run(tmp_path):
    assert train(tmp_path / "once", poisoned=[5])[0].isfinite().all()
    with pytest.raises(KohateError, match=r"no longer finite.*step-000000007"):
        train(tmp_path / "lasting", poisoned=range(7, 20))
    assert torch.equal(train(tmp_path / "lasting")[0], train(tmp_path / "clean")[0])


def test_a_truncated_checkpoint_is_passed_over(tmp_path, caplog):
    with pytest.raises(CrashError):
        train(tmp_path / "broken", crash_at=9)
    damaged = tmp_path / "broken/step-000000009/optimizer.pt"
    damaged.write_bytes(damaged.read_bytes()[:100])
    assert torch.equal(train(tmp_path / "broken")[0], train(tmp_path / "clean")[0])
    assert "step-000000009 is damaged" in caplog.text


def test_a_checkpoint_of_a_newer_format_is_refused(tmp_path):
    train(tmp_path, steps=2)
    record = tmp_path / "step-000000002/.state.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 99}))
    with pytest.raises(KohateError, match="format 99"):
        train(tmp_path)


def test_trackers_get_the_history(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    _, state = train(tmp_path, trackers=("tensorboard",))
    logged = EventAccumulator(str(tmp_path / "test")).Reload().Scalars("loss")
    assert [event.value for event in logged] == pytest.approx([entry["loss"] for entry in state.history])
    with pytest.raises(KohateError, match="tracker nothing is not installed"):
        train(tmp_path, trackers=("nothing",))


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mapped files")
def test_a_resumed_run_keeps_no_checkpoint_mapped(tmp_path):
    """Windows cannot delete a mapped file."""
    mapped = []

    def validate(objective):
        mapped.extend(
            line for line in Path("/proc/self/maps").read_text().split("\n") if str(tmp_path) in line
        )
        return {"score": 1.0}

    with pytest.raises(CrashError):
        train(tmp_path, crash_at=5, validate=validate, average=0.5)
    assert train(tmp_path, validate=validate, average=0.5)[1].best_step == 2
    assert not mapped


@pytest.mark.parametrize(
    ("error", "raised", "message"),
    [
        (torch.OutOfMemoryError("CUDA out of memory."), KohateError, r"out of memory.*fit\.accumulation"),
        (
            RuntimeError("CUDA error: no kernel image is available for"),
            KohateError,
            "no kernels for your GPU",
        ),
        (RuntimeError("a bug"), RuntimeError, "^a bug$"),
    ],
)
def test_faults_of_the_gpu_say_what_helps(tmp_path, monkeypatch, error, raised, message):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(Regression, "forward", fail)
    with pytest.raises(raised, match=message):
        train(tmp_path)
