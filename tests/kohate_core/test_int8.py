import pytest
import torch
import transformers
from torch import nn

from kohate_core.encoders import inference, int8
from kohate_core.encoders.loading import encoder_of
from kohate_core.encoders.tokens import TextTokenizer
from kohate_core.runtime.hardware import autocast, has_int8
from tests.support import COMMENTS

pytestmark = pytest.mark.skipif(not has_int8(), reason="needs a CPU with VNNI")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@torch.no_grad()
def test_int8_products_survive_huge_channels_and_ignore_the_batch(dtype):
    torch.manual_seed(0)
    first, second = nn.Linear(64, 32), nn.Linear(64, 16)
    states = torch.randn(400, 64)
    states[:, 3] += 40
    states = states.to(dtype)
    expected = torch.cat([first(states[200:].float()), second(states[200:].float())], 1)
    rounded = int8.Int8Linear([first.to(dtype), second.to(dtype)], states[:200])
    found = rounded(states[200:])
    assert (found - expected).std() < 0.04 * expected.std(0).mean()
    torch.testing.assert_close(rounded(states[200:201]), found[:1])


@pytest.mark.parametrize("bearable", [True, False])
@torch.no_grad()
def test_an_encoder_takes_int8_only_if_its_results_hold(tiny, monkeypatch, bearable):
    if not bearable:
        monkeypatch.setattr(inference, "LARGEST_INT8_ERROR", 1e-4)
    tokenizer = TextTokenizer.load(tiny("bert"))
    torch.manual_seed(0)
    shape = {"hidden_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 256}
    model = transformers.BertModel(transformers.BertConfig(vocab_size=tokenizer.size, **shape)).eval()
    inputs = dict(tokenizer.pretrained(COMMENTS[100:140], padding=True, return_tensors="pt"))
    tokens = inputs["attention_mask"].bool()
    expected, encoder = model(**inputs).last_hidden_state[tokens], encoder_of(model)
    with autocast(inference.for_inference(encoder, encoder, tokenizer, "auto")):
        found = encoder.run_to(inputs, 2).states[tokens]
    assert any(isinstance(module, int8.Int8Linear) for module in encoder.modules()) == bearable
    assert (found - expected).std() < 0.03 * expected.std()
