"""Every change to the saved state of built-in learners since model format 1, oldest first.

Append only: a model file records how many entries existed when it was written, and gets the later ones.
Each entry uses the paths and field names that hold after the entries above it. `migrations.py` defines them:

    m.MoveModule("skewstream.fast.tree", "skewstream.fast.tree.model"),
    m.RenameClass("skewstream.fast.reading:Reading", "skewstream.fast.reading:FeatureCache"),
    m.RenameField("skewstream.fast.model:Model", "voted_on", "cached_row_serial"),
    m.AddField("skewstream.fast.model:Model", "vote_count", 0),

After a change, `python tests/serving/state_snapshot.py` lists the missing entries, or renews the snapshot.
"""

import numpy as np

from platform_core.schema import TextFormat
from skewstream.fast.feature_sampler import FeatureSampler, FixedSizeSampler
from skewstream.fast.structs import Pool
from skewstream.fast.tree.gaussians import Gaussians, VariancePrior
from skewstream.serving import format_1_classifier
from skewstream.serving import migrations as m

# ruff: noqa: E501
# fmt: off
MIGRATIONS: list[m.Migration] = [
    m.AddField("skewstream.bridges.river.detectors:RiverDetector", "_expects_correctness", False),
    m.AddField("skewstream.detectors.lfr:FourRatesWatcher", "rate_edges", (np.arange(100) + 0.5) / 100),
    m.RenameClass("skewstream.bridges.river.classifier:SkewstreamClassifier", "skewstream.serving.classifier:SkewstreamClassifier"),
    m.RemoveClass("skewstream.bridges.river.encoding:Encoding"),
    m.ComputeField("skewstream.serving.classifier:SkewstreamClassifier", "_class_ids", format_1_classifier.compute_class_ids),
    m.ComputeField("skewstream.serving.classifier:SkewstreamClassifier", "_accepts_missing", format_1_classifier.compute_accepts_missing),
    m.ComputeField("skewstream.serving.classifier:SkewstreamClassifier", "_generations", format_1_classifier.build_generations),
    m.ComputeField("skewstream.serving.classifier:SkewstreamClassifier", "_discovery", format_1_classifier.build_discovery),
    m.AddField("skewstream.serving.classifier:SkewstreamClassifier", "_warned_topics", set()),
    m.AddField("skewstream.serving.classifier:SkewstreamClassifier", "_last_encoding", None),
    m.RemoveField("skewstream.serving.classifier:SkewstreamClassifier", "model"),
    m.RemoveField("skewstream.serving.classifier:SkewstreamClassifier", "_labels"),
    m.RemoveField("skewstream.serving.classifier:SkewstreamClassifier", "_recent"),
    m.RemoveField("skewstream.serving.classifier:SkewstreamClassifier", "_rows_learnt"),
    m.RemoveField("skewstream.serving.classifier:SkewstreamClassifier", "_encoding"),
    m.RemoveField("skewstream.serving.classifier:SkewstreamClassifier", "_asked"),
    m.RemoveField("skewstream.serving.classifier:SkewstreamClassifier", "_takes_missing"),
    m.ComputeField("skewstream.fast.linear:Encoder", "is_binary",
                   lambda old: np.zeros(len(old["means"]), bool)),
    m.ComputeField("skewstream.fast.linear:Encoder", "lows", lambda old: np.zeros(len(old["means"]))),
    m.ComputeField("skewstream.fast.linear:Encoder", "highs", lambda old: np.zeros(len(old["means"]))),
    m.AddField("skewstream.learners.algorithm_level.one_class:SvmDescription", "adapts_gamma", False),
    m.AddField("skewstream.learners.algorithm_level.one_class:TreesDescription", "row_count", 0),
    m.ComputeField("skewstream.learners.algorithm_level.one_class:TreesDescription", "varying_count",
                   lambda old: len(old["encoder"].means)),
    m.ComputeField("skewstream.learners.algorithm_level.one_class:TreesDescription", "window_rows",
                   lambda old: np.zeros((old["detector"].window_size, old["varying_count"]))),
    m.AddField("skewstream.learners.label_access.abstaining_ensemble:AbstainingModel",
               "all_abstained", False),
    m.AddField("skewstream.learners.label_access.abstaining_ensemble:AbstainingModel",
               "all_abstained_rows", 0),
    m.AddField("skewstream.fast.observers:Observers", "is_smoothed", False),
    m.ComputeField("skewstream.fast.observers:Observers", "pooled", lambda _: Pool(Gaussians, 1)[0]),
    m.AddField("skewstream.fast.observers:Observers", "totals", np.zeros((0, 0))),
    m.ComputeField("skewstream.fast.observers:Observers", "variance_priors", lambda _: Pool(VariancePrior, 0)),
    m.AddField("skewstream.fast.splitter:Splitter", "imputed", np.zeros(8)),
    m.AddField("skewstream.fast.splitter:Splitter", "lane", 0),
    m.AddField("skewstream.fast.tree:Growth", "as_in_survey", True),
    m.AddField("skewstream.fast.tree:Tree", "as_in_survey", True),
    m.AddField("skewstream.fast.tree:Tree", "has_reached_limit", False),
    m.ComputeField("skewstream.fast.tree:Tree", "sampler",
                   lambda old: FixedSizeSampler([old["leaf_draws"]] * (len(old["drawn"]) + 1), False)),
    m.ComputeField("skewstream.fast.guarded:Guarded", "sampler",
                   lambda old: FixedSizeSampler([old["redraws"]] * (len(old["model"].visible) + 1), False)),
    m.ComputeField("skewstream.learners.online_ensembles.forests:Forest", "sampler",
                   lambda old: old["members"][0].sampler),
    m.ComputeField("skewstream.learners.online_ensembles.kue:KueModel", "sampler",
                   lambda old: FeatureSampler(len(old["candidate"].visible), False)),
    m.ComputeField("skewstream.learners.online_ensembles.rose:RoseModel", "sampler",
                   lambda old: FeatureSampler(len(old["ordering"]), False)),
    m.ComputeField("skewstream.learners.online_ensembles.esos_elm:EsosElmModel", "constant_categories",
                   lambda old: np.full(len(old["encoder"].means), np.nan)),
    m.AddField("skewstream.learners.online_ensembles.esos_elm:EsosElmModel", "input_gain", 0.0),
    m.AddField("skewstream.learners.data_level.vfc_smote:VfcSmoteModel", "unsampled_rows", 0),
    m.AddField("skewstream.learners.online_ensembles.smote_ob:SmoteBaggingModel", "unsampled_rows", 0),
    m.AddField("platform_core.schema:Feature", "text_format", TextFormat()),
    m.AddField("skewstream.bridges.river.encoding:RowEncoder", "_text_formats", {}),
    m.AddField("skewstream.bridges.river.encoding:RowEncoder", "_missing_numbers", frozenset()),
    m.ComputeField("skewstream.serving.generations:Generation", "class_indices", lambda old: np.argsort(old["class_ids"]).tolist()),
    m.MoveModule("skewstream.fast.native.layout", "skewstream.fast.compiler.layout"),
    m.MoveModule("skewstream.fast.tree", "skewstream.fast.tree.hoeffding"),
    m.MoveModule("skewstream.fast.adaptive_tree", "skewstream.fast.tree.adaptive"),
    m.MoveModule("skewstream.fast.categories", "skewstream.fast.tree.categories"),
    m.MoveModule("skewstream.fast.criteria", "skewstream.fast.tree.criteria"),
    m.MoveModule("skewstream.fast.gaussians", "skewstream.fast.tree.gaussians"),
    m.MoveModule("skewstream.fast.observers", "skewstream.fast.tree.observers"),
    m.MoveModule("skewstream.fast.reading", "skewstream.fast.tree.feature_cache"),
    m.MoveModule("skewstream.fast.sightings", "skewstream.fast.tree.sparse_categories"),
    m.MoveModule("skewstream.fast.sketch", "skewstream.fast.tree.sketch"),
    m.MoveModule("skewstream.fast.smoothing", "skewstream.fast.tree.smoothing"),
    m.MoveModule("skewstream.fast.splitter", "skewstream.fast.tree.splitter"),
    m.MoveModule("skewstream.fast.neighbours", "skewstream.fast.neighbours.search"),
    m.MoveModule("skewstream.fast.boxes", "skewstream.fast.neighbours.boxes"),
    m.MoveModule("skewstream.fast.probe", "skewstream.fast.neighbours.query"),
    m.MoveModule("skewstream.fast.ranges", "skewstream.fast.neighbours.ranges"),
    m.MoveModule("skewstream.fast.smote", "skewstream.fast.neighbours.smote"),
    m.MoveModule("skewstream.fast.tallies", "skewstream.fast.counters"),
    m.MoveModule("skewstream.fast.guarded", "skewstream.fast.drift_member"),
    m.MoveModule("skewstream.learners.batch.periodic", "skewstream.tables.periodic"),
    m.MoveModule("skewstream.transformers.clustered", "skewstream.learners.batch.transformers.clustered"),
    m.MoveModule("skewstream.transformers.searches", "skewstream.learners.batch.transformers.searches"),
    m.AddField("skewstream.learners.online_ensembles.esos_elm:EsosElmModel", "abstains_in_warm_up", True),
]
# fmt: on
