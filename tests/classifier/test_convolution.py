import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from classifier.networks.convolution import ConvolutionBlock
from kohate_core.layered import Stream


def naive(block, states):
    """One unpadded text, window by window."""
    length, pooled = len(states), []
    for width, convolution in zip(block.widths, block.convolutions, strict=True):
        responses = convolution.bias.repeat(length, 1)
        for position in range(length):
            for tap in range(width):
                if 0 <= (source := position + tap - (width - 1) // 2) < length:
                    responses[position] += convolution.weight[:, :, 0, tap] @ states[source]
        responses, zero = responses.relu(), torch.zeros(1, len(convolution.bias))
        if block.pooling == "local":
            groups = [[at for at in range(length) if at * 4 // length == part] for part in range(4)]
        else:
            groups = [list(range(length))]
        pooled += [torch.cat([responses[group], zero]).amax(0) for group in groups]
        if block.pooling == "max-mean":
            pooled.append(responses.sum(0) / max(length, 1))
    return torch.cat(pooled)


@pytest.mark.parametrize("pooling", ["max", "max-mean", "local"])
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(lengths=st.lists(st.integers(0, 9), min_size=1, max_size=3))
@torch.no_grad()
def test_each_row_equals_a_loop_over_its_own_tokens_whatever_the_padding_holds(pooling, lengths):
    torch.manual_seed(0)
    block = ConvolutionBlock(3, (1, 2, 5), 4, pooling)
    states = torch.randn(len(lengths), max(*lengths, 1), 3)
    mask = (torch.arange(states.shape[1]) < torch.tensor(lengths)[:, None]).float()
    pooled = block(Stream(states, mask))
    assert pooled.shape == (len(lengths), block.out_width)
    for row, length in enumerate(lengths):
        torch.testing.assert_close(pooled[row], naive(block, states[row, :length]))


def test_a_mixed_mask_weighs_its_tokens():
    torch.manual_seed(0)
    block, states = ConvolutionBlock(3, (2,), 8), torch.randn(1, 4, 3)
    whole, faint = (block(Stream(states, torch.full((1, 4), weight))) for weight in (1.0, 0.25))
    assert whole.any()
    torch.testing.assert_close(faint, whole / 4)
