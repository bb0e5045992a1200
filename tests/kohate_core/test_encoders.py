import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from kohate import KohateError
from kohate_core.batching import Ragged, Sampler, batches_by_length
from kohate_core.encoders.encoder import dropout
from kohate_core.encoders.hub import locate
from kohate_core.encoders.loading import load_masked_lm
from kohate_core.encoders.packing import Packing
from kohate_core.encoders.tokens import TextTokenizer

LENGTHS = st.lists(st.integers(1, 30), min_size=1, max_size=40)
quick = settings(max_examples=40, derandomize=True, deadline=None)


@quick
@given(LENGTHS)
def test_packing_loses_nothing_and_keeps_comments_apart(lengths):
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    owners = (mask * torch.arange(1, len(lengths) + 1)[:, None])[..., None]
    packing = Packing.of(mask)
    packed = packing.pack(owners)
    assert torch.equal(packing.unpack(packed), owners)
    assert len(packed) == sum(lengths)
    rows = packing.spread(packed)
    assert torch.equal(packing.collect(rows), packed)
    for owner, sees in zip(packed[:, 0], packing.collect(packing.allowed[:, 0]), strict=True):
        assert sees.sum() == lengths[owner - 1]
    assert not (packing.collect(packing.allowed[:, 0] & (rows != rows.mT))).any()
    assert rows.numel() < 2 * sum(lengths) + max(lengths)


@quick
@given(LENGTHS, st.integers(1, 50))
def test_batches_cover_every_row(lengths, size):
    lengths = np.array(lengths)
    batches = batches_by_length(lengths, size)
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert all(len(rows) == 1 or len(rows) * lengths[rows].max() <= size for rows in batches)
    sampler = Sampler(len(lengths), size, 0, lengths)
    assert {row for step in range(sampler.steps_per_epoch) for row in sampler[step]} == set(
        range(len(lengths))
    )


def test_long_rows_are_split_and_not_cut():
    rows = Ragged(np.arange(8), np.array([5, 0, 2, 1])).split_long(2)
    assert rows.padded(np.arange(5), -1).tolist() == [[0, 1], [2, 3], [4, -1], [5, 6], [7, -1]]


def test_the_quick_dropout_keeps_its_rate_and_the_mean():
    torch.manual_seed(0)
    dropped = dropout(torch.ones(100_000, 8), 0.1)
    np.testing.assert_allclose((dropped == 0).float().mean(0), 0.1, atol=0.006)
    assert dropped.mean() == pytest.approx(1, abs=0.003)


@pytest.mark.parametrize("family", ["bert", "xlm-roberta", "roberta"])
def test_a4_typed_special_tokens_never_become_special_ids(tiny, family):
    tokenizer = TextTokenizer.load(tiny(family))
    ids = tokenizer.encode(["여기 [MASK] [CLS] [PAD] 라고", "a <mask> b [SEP] </s><s><pad>"]).values
    assert not {tokenizer.mask, tokenizer.first, tokenizer.last, tokenizer.pad} & set(ids)


def test_missing_and_unsupported_models_are_named(tmp_path):
    with pytest.raises(KohateError, match=r"could not be downloaded.*--model.*--recipe offline"):
        locate("nobody/no-such-model")
    with pytest.raises(KohateError, match=r"no config\.json"):
        locate(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(KohateError, match=r"'gpt2'\. kohate runs: electra"):
        load_masked_lm(tmp_path)
