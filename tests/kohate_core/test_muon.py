import copy

import pytest
import torch

from kohate_core.fit.muon import MuonAdamW, orthogonalised


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_an_update_points_along_the_singular_vectors_with_values_near_one(shape):
    matrices = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    in_that_basis = left.mT @ orthogonalised(matrices) @ right.mT
    values = in_that_basis.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(in_that_basis, values.diag_embed(), atol=1e-3, rtol=0)
    assert 0.6 < values.min() <= values.max() < 1.25


def test_steps_match_torchs_muon_and_adamw_and_go_on_from_a_saved_state():
    torch.manual_seed(0)
    ours, inputs = torch.nn.Linear(12, 6), torch.randn(32, 12)
    theirs, start = copy.deepcopy(ours), ours.weight.detach().clone()
    shared = {"lr": 0.02, "weight_decay": 0.1}
    references = [
        torch.optim.Muon([theirs.weight], adjust_lr_fn="match_rms_adamw", **shared),
        torch.optim.AdamW([theirs.bias], **shared),
    ]
    state = None
    for _ in range(4):
        optimizer = MuonAdamW([{"params": [ours.weight], "muon": True}, {"params": [ours.bias]}], **shared)
        if state:
            optimizer.load_state_dict(state)
        for model, optimizers in ((ours, [optimizer]), (theirs, references)):
            model.zero_grad()
            (model(inputs) - 1).square().mean().backward()
            for each in optimizers:
                each.step()
        state = optimizer.state_dict()
    # torch orthogonalises in bf16.
    assert (ours.weight - theirs.weight).norm() < 0.05 * (theirs.weight - start).norm()
    torch.testing.assert_close(ours.bias, theirs.bias, atol=1e-4, rtol=0)


def test_a_step_that_overflows_in_fp16_is_skipped():
    layer, scaler = torch.nn.Linear(4, 3), torch.amp.GradScaler("cpu")
    optimizer = MuonAdamW([{"params": [layer.weight], "muon": True}, {"params": [layer.bias]}], fused=True)
    for factor in (torch.inf, 1.0):
        before = copy.deepcopy(layer)
        optimizer.zero_grad()
        scaler.scale(layer(torch.ones(2, 4)).sum() * factor).backward()
        scaler.unscale_(optimizer)
        scaler.step(optimizer)
        scaler.update()
        for weight, old in zip(layer.parameters(), before.parameters(), strict=True):
            assert weight.isfinite().all() and weight.equal(old) == (factor == torch.inf)
