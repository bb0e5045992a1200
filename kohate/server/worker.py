"""A process that holds the model. It exchanges pickled messages with the server over its standard streams.

Loading a model holds Python's lock for long stretches, and seldom gives all its memory back. In a process of
its own it delays no request, and whatever it used is freed when the process ends.
"""

import os
import pickle
import sys
import threading
import traceback
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from classifier.model import Classifier
from classifier.rules import Rules
from classifier.scorer import Scorer
from kohate.server.messages import HEADER, SWITCH_SECONDS, Abandoned, Batch, Failure, ModelInfo, framed
from kohate_core.errors import KohateError

TRIAL = ["안녕하세요", "오늘도 왔네 이 병신아", "오늘 경기 재밌었다. " * 40]


class _CancellableScorer(threading.local):
    """Finding a post's spans takes several passes of the model, so a batch can be given up between them."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self.window = scorer, scorer.window
        self.abandoned = threading.Event()
        """Of the batch that the calling thread is scoring."""

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        if self.abandoned.is_set():
            raise CancelledError
        return self._scorer.logits(texts)


def _load_and_try(source: Path) -> Classifier:
    """`source` is a model's folder or pickle. The trial also spares the first client a slow first pass."""
    model = Classifier.load(source) if source.is_dir() else pickle.loads(source.read_bytes())
    if not np.isfinite(model.probabilities(TRIAL)).all():
        raise KohateError(f"The model in {source} is damaged: its scores are not numbers.")
    # This refuses a model with no harmless label.
    model.predict(TRIAL[:2], explain=True, mask=True)
    return model


def main() -> None:
    sys.setswitchinterval(SWITCH_SECONDS)
    # Whatever a library prints must not get among the messages.
    inbox, outbox = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    writing = threading.Lock()

    def send(message: object) -> None:
        frame = framed(message)
        with writing:
            outbox.write(frame)
            outbox.flush()

    def score(batch: Batch, rules: Rules | None, abandoned: threading.Event) -> None:
        scorer.abandoned = abandoned
        try:
            answers = model.predict(batch.texts, explain=batch.explain, mask=batch.explain, rules=rules)
            send((batch.queue, answers))
        except CancelledError:
            send((batch.queue, []))
        except Exception as error:
            # The error's message is left out, because it may quote a comment.
            frames = "".join(traceback.format_tb(error.__traceback__))
            send((batch.queue, Failure(f"The model failed with {type(error).__name__}:\n{frames}")))

    try:
        model = _load_and_try(Path(sys.argv[1]))
    except Exception as error:
        send(Failure(str(error) if isinstance(error, KohateError) else repr(error)))
        return
    send(ModelInfo(model.version, model.space, model.manifest.has_categories))
    model.scorer = scorer = _CancellableScorer(model.scorer)
    rules = None
    abandoned: dict[int, threading.Event] = {}
    # The server closes the stream to retire this worker, which then finishes the batches that it has.
    with ThreadPoolExecutor() as threads:
        while header := inbox.read(HEADER.size):
            message = pickle.loads(inbox.read(*HEADER.unpack(header)))
            if isinstance(message, Batch):
                abandoned[message.queue] = threading.Event()
                threads.submit(score, message, rules, abandoned[message.queue])
            elif isinstance(message, Abandoned):
                abandoned[message.queue].set()
            else:
                rules = message


if __name__ == "__main__":
    main()
