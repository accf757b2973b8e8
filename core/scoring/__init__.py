"""From a clip to a name: voice activity, scores, log-likelihood ratios and the decision."""
