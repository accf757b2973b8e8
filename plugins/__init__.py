"""The built-in plugins, announced through the same hooks as anyone's."""

from collections.abc import Callable
from pathlib import Path

from earmark import rules
from earmark.plugin.contracts import Plugin
from earmark.plugin.hooks import hookimpl


@hookimpl
def register_plugins(register: Callable[[type[Plugin]], object]) -> None:
    from earmark.plugins.calibrations import logistic
    from earmark.plugins.classifiers import cosine, gmm, scene_gmm, supervector_svm
    from earmark.plugins.conditions import scene
    from earmark.plugins.diarisers import clustering, pyannote_pipeline
    from earmark.plugins.features import cepstra, onnx_embedding, prosody, pyannote_embedding, voice
    from earmark.plugins.fusion import posteriors, ranks, scores
    from earmark.plugins.gates import linear, svm

    for plugin in (
        *(cepstra.MFCC, cepstra.GFCC, cepstra.PFS, prosody.Prosody),
        *(
            voice.VoiceEmbedding,
            voice.NoisyVoiceEmbedding,
            onnx_embedding.OnnxEmbedding,
            pyannote_embedding.PyannoteEmbedding,
        ),
        *(gmm.GMM, scene_gmm.SceneGMM, supervector_svm.SupervectorSVM, cosine.Cosine),
        *(scores.WeightedScore, ranks.WeightedBorda, ranks.Borda, ranks.MajorityVote),
        *(posteriors.Sum, posteriors.Product, posteriors.Max, posteriors.Min, posteriors.Median),
        *(svm.SVMGate, linear.LinearGate, scene.SceneEstimator, logistic.Logistic),
        *(clustering.ClusteringDiariser, pyannote_pipeline.PyannotePipeline),
    ):
        register(plugin)


@hookimpl
def register_data(register: Callable[[str, Path], object]) -> None:
    register("presets", Path(__file__).parent / "presets")
    register("trained", Path(__file__).parent / "trained")
    register("rules", Path(rules.__file__).parent)
