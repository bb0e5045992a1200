"""Encoders that run through transformers' own forward pass. TMix mixes them after their last layer."""

from torch import Tensor, nn

from kohate_core.encoders.encoder import Encoder


class LibraryEncoder(Encoder):
    def run_padded(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.model(input_ids=ids, attention_mask=mask.long())[0]


class DistilBertEncoder(LibraryEncoder):
    dropout_settings = ("dropout", "attention_dropout")

    @property
    def layers(self) -> nn.ModuleList:
        return self.model.transformer.layer


class DebertaEncoder(LibraryEncoder):
    dropout_settings = ("hidden_dropout_prob", "attention_probs_dropout_prob")

    @property
    def layers(self) -> nn.ModuleList:
        return self.model.encoder.layer
