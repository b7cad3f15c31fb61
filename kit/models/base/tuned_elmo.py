"""Fine-tuning ELMo with the pair network that reads it."""

from dataclasses import dataclass

import torch
from torch import nn
from torch.func import functional_call

from kit.core.settings import NonNegative, setting
from kit.data.pairs import Pairs
from kit.embeddings.bilm import BiLm, sentence_batch
from kit.models.base.embedded import EmbeddedNetworkModel
from kit.models.base.network import PairNetwork
from kit.models.blocks.frozen_states import StateExamples, Whitened
from kit.training.batching import Batch


@dataclass(frozen=True, kw_only=True)
class TuningSettings:
    elmo_rate: NonNegative = setting(0.0, "ELMo learns at this share of learning_rate; 0 keeps it frozen")


@dataclass(frozen=True)
class SpeltExamples(StateExamples):
    """Each question is its words, since its states change at every step."""

    token_length: int

    def inputs(self, questions: list) -> Batch:
        return sentence_batch(questions, self.token_length)[1]


class TunedNetwork(PairNetwork):
    """Learns and saves changes to ELMo's weights. The embeddings stay as they are, and weight decay pulls to them."""

    def __init__(self, reader: PairNetwork, bilm: BiLm, whitening: Whitened | None, rate: float) -> None:
        super().__init__(reader.loss.label_smoothing, reader.loss.positive_weight)
        self.reader, self.rate, self.whitening = reader, rate, whitening
        self.changes = nn.ParameterList(torch.zeros_like(weights) for weights in bilm.parameters())
        self.pretrained = (bilm,)  # In a tuple, it is neither trained nor saved.

    def logits(self, batch: Batch) -> torch.Tensor:
        bilm, device = self.pretrained[0], batch["mask"].device
        weights = {
            name: start.detach().to(device) + self.rate * change
            for (name, start), change in zip(bilm.named_parameters(), self.changes, strict=True)
        }
        # The markers around each question are dropped.
        layers = torch.stack(functional_call(bilm, weights, (batch,))[0])[:, :, 1:-1]
        mask = batch["mask"][:, 2:]
        if self.whitening:
            mean, rotation = (
                torch.tensor(array, device=device) for array in (self.whitening.mean, self.whitening.rotation)
            )
            layers = ((layers.flatten(1, 2) - mean) @ rotation).view_as(layers)
        return self.reader.logits({"states": layers.permute(1, 2, 0, 3), "mask": mask})


class TunableElmoModel(EmbeddedNetworkModel):
    kind = "elmo"

    def _new_network(self) -> PairNetwork:
        if not self.settings.elmo_rate:
            return self._build()
        whitening = self.encoder if isinstance(self.encoder, Whitened) else None
        return TunedNetwork(self._build(), self.embeddings.model.network, whitening, self.settings.elmo_rate)

    def _encode(self, pairs: Pairs) -> StateExamples:
        if not self.settings.elmo_rate:
            return super()._encode(pairs)
        questions, ends = pairs.numbered()
        return SpeltExamples(self._words(questions), ends, pairs.labels, self.embeddings.model.network.token_length)
