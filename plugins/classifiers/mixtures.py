"""Diagonal Gaussian mixtures: fitted by scikit-learn, adapted and scored from stored arrays."""

import warnings
from collections.abc import Sequence

import numpy as np

from earmark.arrays import Array, Arrays

_FRAMES_PER_COMPONENT = (20, 400)  # fewer give no variance; more only take time


def fit_mixtures(frames_by_bank: Sequence[Array], components: int) -> Arrays:
    """One universal background model (UBM) for each set of frames, stacked. Little speech gets fewer components."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    fewest, most = _FRAMES_PER_COMPONENT
    components = max(1, min(components, min(map(len, frames_by_bank)) // fewest))
    rng, fitted = np.random.default_rng(0), []
    for frames in frames_by_bank:
        sample = rng.permutation(frames)[: most * components].astype(float)
        centre, scale = sample.mean(0), sample.std(0) + 1e-9  # so that the variance floor suits any feature
        mixture = GaussianMixture(
            components, covariance_type="diag", reg_covar=2e-3, max_iter=25, init_params="k-means++", random_state=0
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            mixture.fit((sample - centre) / scale)
        fitted.append((mixture.weights_, mixture.means_ * scale + centre, mixture.covariances_ * scale**2))
    stacked = (np.array(part, np.float32) for part in zip(*fitted, strict=True))
    return dict(zip(("weights", "means", "variances"), stacked, strict=True))


class Mixtures:
    """A bank of UBMs of one size. A speaker's model is a shift of each mean, in units of its deviation."""

    def __init__(self, arrays: Arrays) -> None:
        self.weights, self.means, variances = arrays["weights"], arrays["means"], arrays["variances"]
        self.deviations = np.sqrt(variances)
        self._matrix = np.concatenate([self.means / variances, -0.5 / variances], -1).transpose(0, 2, 1).copy()
        constant = np.log(self.weights) - 0.5 * (self.means**2 / variances + np.log(2 * np.pi * variances)).sum(-1)
        self._constant = constant[:, None].astype(np.float32)

    def __len__(self) -> int:
        return len(self.weights)

    def joint(self, frames: Array, bank: int | slice) -> Array:
        """(frames, components): the log of each component's weight times its density. A slice adds a first axis."""
        return np.concatenate([frames, frames * frames], 1) @ self._matrix[bank] + self._constant[bank]

    def likeliest(self, frames: Array) -> int:
        """The bank that fits best, judged by the top component of at most 32 frames."""
        return int(self.joint(frames[:: len(frames) // 32 + 1], slice(None)).max(2).sum(1).argmax())

    def statistics(self, frames: Array, bank: int) -> tuple[Array, Array]:
        """Each component's share of the frames (components,), and their summed standard scores (components, width)."""
        joint = self.joint(frames, bank)
        shares = np.exp(np.maximum(joint - joint.max(1, keepdims=True), -30))  # denormal numbers are slow
        shares /= shares.sum(1, keepdims=True)
        counts = shares.sum(0)
        return counts, (shares.T @ frames - counts[:, None] * self.means[bank]) / self.deviations[bank]

    def adapt(self, frames: Array, bank: int, relevance: float) -> Array:
        """Mean-only MAP adaptation (Reynolds, Quatieri and Dunn, 2000): (components, width) shifts."""
        counts, sums = self.statistics(frames, bank)
        return sums / (counts[:, None] + relevance)
