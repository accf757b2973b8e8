"""What a voice network learns from: who speaks, and what other networks make of the same clips."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from earmark.plugins.features.voice import WIDTH
from recipes.networks.voice import VoiceNetwork
from recipes.networks.voice_examples import UNLABELLED

MARGIN = 0.2
SCALE = 30
_CENTRE_LENGTH = 2.0  # at which one example moves a centre by about a sixth
_TEACHERS_WEIGHT = 1000  # a squared error in cosines is that much smaller than the labels' loss
_STATISTICS_WEIGHT, _SPEAKERS_WEIGHT = 0.5, 0.02  # beside the error in imitated embeddings


class VoiceLoss(nn.Module):
    """Additive-margin softmax (Wang et al., 2018) over (HEADS, classes, WIDTH) `centres`, and distillation."""

    def __init__(self, centres: Tensor, teachers: Sequence[nn.Module] = ()) -> None:
        super().__init__()
        self.centres = nn.ParameterList(_CENTRE_LENGTH * functional.normalize(each) for each in centres)
        self.teachers = nn.ModuleList(teachers).eval().requires_grad_(False)

    def forward(self, network: nn.Module, powers: Tensor, labels: Tensor) -> Tensor:
        loss = self.of_speakers(embeddings := network(powers), labels)
        if self.teachers:
            taught = torch.stack([_likeness(teacher(powers)) for teacher in self.teachers]).mean(0)
            loss = loss + _TEACHERS_WEIGHT * functional.mse_loss(_likeness(embeddings), taught)
        return loss

    def of_speakers(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        """`labels` is (batch, HEADS). A head learns no speaker from an example that is `UNLABELLED` for it."""
        losses = map(_margin_loss, embeddings.unbind(1), self.centres, labels.unbind(1), strict=True)
        return torch.stack(list(losses)).mean()


class Imitation(VoiceLoss):
    """Mostly the squared error against the network that was pruned: in the embeddings, and in the pooled statistics,
    from which the nuisance is read."""

    def __init__(self, centres: Tensor, wide: VoiceNetwork) -> None:
        super().__init__(centres)
        self.wide = wide.eval().requires_grad_(False)

    def forward(self, network: nn.Module, powers: Tensor, labels: Tensor) -> Tensor:
        assert isinstance(network, VoiceNetwork)
        got, wanted = network.statistics(powers), self.wide.statistics(powers)
        embeddings, variances = network.pooling.embed(got), self.wide.get_buffer("pooling.embedding.0.running_var")
        return (
            functional.mse_loss(embeddings, self.wide.pooling.embed(wanted))
            + _STATISTICS_WEIGHT * ((got - wanted).flatten(1).square() / (variances + 1e-3)).mean()
            + _SPEAKERS_WEIGHT * self.of_speakers(embeddings, labels)
        )


def _margin_loss(embeddings: Tensor, centres: Tensor, labels: Tensor) -> Tensor:
    """Unlabelled rows are scored and then ignored, since picking out the others would make a GPU wait."""
    cosines = (functional.normalize(embeddings.float()) @ functional.normalize(centres).T).float()
    logits = SCALE * cosines.scatter_add(1, labels.clamp(min=0)[:, None], cosines.new_full((len(labels), 1), -MARGIN))
    return functional.cross_entropy(logits, labels, ignore_index=UNLABELLED, reduction="sum") / len(labels)


def _likeness(embeddings: Tensor) -> Tensor:
    """(HEADS, batch, batch) dot products. Unlike embeddings, those of two networks compare (Tung and Mori, 2019)."""
    by_head = embeddings.transpose(0, 1)
    return (by_head @ by_head.mT).float() / WIDTH
