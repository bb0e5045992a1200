import json
import shutil
import unicodedata

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from kohate import KohateError
from kohate_core.batching import Ragged, Sampler, batches_by_length
from kohate_core.encoders.encoder import dropout
from kohate_core.encoders.hub import locate
from kohate_core.encoders.loading import encoder_of, load_masked_lm
from kohate_core.encoders.packing import Packing
from kohate_core.encoders.token_ids import TokenIds
from kohate_core.encoders.tokens import TextTokenizer, check_tokenizer
from tests.support import COMMENTS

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
    rows = packing.scatter(packed)
    assert torch.equal(packing.gather(rows), packed)
    for owner, sees in zip(packed[:, 0], packing.gather(packing.allowed[:, 0]), strict=True):
        assert sees.sum() == lengths[owner - 1]
    assert not (packing.gather(packing.allowed[:, 0] & (rows != rows.mT))).any()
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
def test_typed_special_tokens_never_become_special_ids(tiny, family):
    tokenizer = TextTokenizer.load(tiny(family))
    ids = tokenizer.encode(["여기 [MASK] [CLS] [PAD] 라고", "a <mask> b [SEP] </s><s><pad>"]).values
    assert not {tokenizer.mask, tokenizer.first, tokenizer.last, tokenizer.pad} & set(ids)


def test_a_saved_tokenizer_read_without_transformers_has_exactly_the_same_scores(tmp_path, tiny):
    trained = TextTokenizer.load(tiny("xlm-roberta"))
    trained.pretrained.save_pretrained(tmp_path)
    exact, found = (
        json.loads(each.backend.to_str())["model"] for each in (trained, TokenIds.saved_in(tmp_path))
    )
    assert found == exact


def test_missing_and_unsupported_models_are_named(tmp_path):
    with pytest.raises(KohateError, match=r"could not be downloaded.*--model.*--recipe offline"):
        locate("nobody/no-such-model")
    with pytest.raises(KohateError, match=r"no config\.json"):
        locate(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(KohateError, match=r"'gpt2'\. kohate runs: electra"):
        load_masked_lm(tmp_path)


def with_config(source, folder, **changes):
    config = shutil.copytree(source, folder) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    return folder


def modernbert(folder):
    config = transformers.ModernBertConfig(
        vocab_size=200,
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=3,
        num_attention_heads=2,
        local_attention=8,
        initializer_range=0.2,
        **{f"{name}_token_id": n for n, name in enumerate(["pad", "bos", "eos", "cls", "sep"])},
    )
    torch.manual_seed(0)
    transformers.ModernBertForMaskedLM(config).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    "family",
    [
        "electra",
        "bert",
        "roberta",
        "roberta with pad id 0",
        "modernbert",
        "distilbert",
        "deberta",
        "deberta-v2",
    ],
)
def test_an_encoder_computes_what_the_library_does(tmp_path, tiny, family):
    if family == "modernbert":
        folder = modernbert(tmp_path)
    elif family == "roberta with pad id 0":
        folder = with_config(tiny("roberta"), tmp_path / "model", pad_token_id=0)
    else:
        folder = tiny(family)
    model = load_masked_lm(folder)[0].base_model
    mask = torch.arange(30) < torch.tensor([30, 3, 11, 12])[:, None]
    ids = torch.randint(5, 200, mask.shape, generator=torch.Generator().manual_seed(1))
    ids[:, 0] = 0
    encoder = encoder_of(model).eval()
    found = encoder.run_to({"input_ids": ids, "attention_mask": mask}, encoder.depth).states
    expected = model(input_ids=ids, attention_mask=mask.long()).last_hidden_state
    torch.testing.assert_close(found[mask], expected[mask], atol=1e-4, rtol=1e-4)


def test_a_variant_that_kohate_would_run_wrongly_is_refused(tmp_path, tiny):
    with pytest.raises(KohateError, match="would not compute what transformers does"):
        load_masked_lm(with_config(tiny("bert"), tmp_path / "model", is_decoder=True))


def test_a_tokenizer_that_cannot_read_the_text_is_refused_with_the_likely_cause(tmp_path, tiny):
    check_tokenizer(tiny("bert"), COMMENTS)
    check_tokenizer(tiny("bert"), ["🫠🫠"])
    check_tokenizer(tiny("bert"), [unicodedata.normalize("NFD", text) for text in COMMENTS])
    with pytest.raises(KohateError, match="another language"):
        check_tokenizer(tiny("bert"), ["это совсем другой язык!"] * 9)
    vocabulary = TextTokenizer.load(tiny("bert")).pretrained.get_vocab()
    (tmp_path / "vocab.txt").write_text("\n".join(sorted(vocabulary, key=vocabulary.get)), encoding="utf-8")
    shutil.copy(tiny("bert") / "config.json", tmp_path)
    with pytest.raises(KohateError, match=r"as unknown.*tokenizer_config\.json"):
        check_tokenizer(tmp_path, COMMENTS)
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    check_tokenizer(tmp_path, COMMENTS)
