import pytest
import torch
import transformers

from kohate_core.encoders import inference, int8
from kohate_core.encoders.loading import encoder_of
from kohate_core.encoders.tokens import TextTokenizer
from kohate_core.runtime.hardware import autocast
from tests.support import COMMENTS


@pytest.fixture
def wide(tiny):
    """An encoder with one huge channel, as trained ones have, a batch, and the library's output on it."""
    tokenizer = TextTokenizer.load(tiny("bert"))
    torch.manual_seed(0)
    shape = {"hidden_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 256}
    model = transformers.BertModel(transformers.BertConfig(vocab_size=tokenizer.size, **shape)).eval()
    model.requires_grad_(False).embeddings.LayerNorm.weight[3] = 20
    inputs = dict(tokenizer.pretrained(COMMENTS[100:140], padding=True, return_tensors="pt"))
    return encoder_of(model), tokenizer, inputs, model(**inputs).last_hidden_state


@pytest.mark.parametrize("levels", [63, int8.weight_levels()])
def test_int8_layers_give_the_librarys_output_whatever_the_batch(wide, monkeypatch, levels):
    monkeypatch.setattr(int8, "weight_levels", lambda: levels)
    encoder, tokenizer, inputs, expected = wide
    assert inference.for_inference(encoder, encoder, tokenizer, "auto") == "fp32" and encoder.int8
    tokens, found = inputs["attention_mask"].bool(), encoder.run_to(inputs, 2).states
    assert 0 < (found - expected)[tokens].std() < 0.03 * expected.std()
    alone = encoder.run_to({name: value[:1] for name, value in inputs.items()}, 2).states
    torch.testing.assert_close(alone, found[:1], atol=5e-3, rtol=0)
    chosen = tokens & (torch.arange(tokens.shape[1]) % 3 == 1)
    torch.testing.assert_close(encoder.read(inputs, chosen), found[chosen])


def test_an_encoder_that_int8_would_change_too_much_keeps_its_own_layers(wide, monkeypatch):
    monkeypatch.setattr(inference, "LARGEST_INT8_ERROR", 1e-4)
    encoder, tokenizer, inputs, expected = wide
    with autocast(inference.for_inference(encoder, encoder, tokenizer, "auto")):
        found = encoder.run_to(inputs, 2).states
    assert not encoder.int8
    assert (found - expected)[inputs["attention_mask"].bool()].std() < 0.03 * expected.std()


def test_int8_layers_give_the_same_output_on_any_number_of_threads(wide, monkeypatch):
    encoder, tokenizer, inputs, _ = wide
    inference.for_inference(encoder, encoder, tokenizer, "auto")
    # Only the last comments have a chosen token, so some threads have none to work on.
    chosen = inputs["attention_mask"].bool() & (torch.arange(40) > 36)[:, None]
    outputs = []
    for threads in (1, 3, 100):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        outputs.append((encoder.run_to(inputs, 2).states, encoder.read(inputs, chosen)))
    for output in outputs[1:]:
        torch.testing.assert_close(output, outputs[0])
