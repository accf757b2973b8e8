"""A classifier plugin."""

import numpy as np

import earmark
from earmark.arrays import Array, Arrays


class Gaussian(earmark.Classifier):
    """One full-covariance Gaussian for each speaker."""

    name = "gaussian"
    accepts = ("frames",)

    def enroll(self, voice: earmark.Voice) -> Arrays:
        frames = np.vstack([self.feature(cut) for cut in voice.cuts() + voice.cuts(degraded=True)])
        covariance = np.cov(frames.T) + 1e-3 * np.diag(frames.var(0) + 1e-9)
        return {"mean": frames.mean(0), "whitening": np.linalg.cholesky(np.linalg.inv(covariance))}

    def score(self, probe: earmark.Probe, models: Arrays) -> Array:
        standard = (probe.features - models["mean"][:, None]) @ models["whitening"]  # (speakers, frames, width)
        return np.linalg.slogdet(models["whitening"]).logabsdet - 0.5 * (standard**2).sum(2).mean(1)
