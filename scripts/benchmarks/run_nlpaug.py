"""nlpaug's side of augmenters.py. It runs in nlpaug's own environment: JSON texts in, JSON views out."""

import json
import random
import sys
import time

import numpy as np
import torch
from nlpaug.augmenter.word import ContextualWordEmbsAug
from transformers import PreTrainedTokenizerBase

if __name__ == "__main__":
    texts = json.load(sys.stdin)
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    # transformers 5 dropped this method, which nlpaug calls.
    PreTrainedTokenizerBase._convert_token_to_id = lambda self, token: self.convert_tokens_to_ids(token)
    augmenter = ContextualWordEmbsAug(sys.argv[1], action="substitute", aug_p=0.1, aug_max=None, top_k=5)
    started = time.perf_counter()
    views = [
        view for start in range(0, len(texts), 8) for view in augmenter.augment(texts[start : start + 8])
    ]
    seconds = time.perf_counter() - started
    # nlpaug lists no edits. This is what it makes of a text before it makes any.
    unedited = [augmenter.split_text(text)[0][0] for text in texts]
    print(json.dumps({"views": views, "unedited": unedited, "seconds": seconds}))
