"""Generate the taxonomy page from the `family` of every built-in component."""

from collections import defaultdict

FIRST_BRANCHES = [
    "data level",
    "algorithm level",
    "online ensembles",
    "chunk ensembles",
    "drift handling",
    "label access",
    "batch resampling",
    "batch learners and ensembles",
    "feature selection and extraction",
    "batch cost-sensitive learning",
    "batch kernel methods",
    "batch learning from few labels",
]

NOT_PROVIDED = [  # a short name, its source, its idea, and the nearest plugin
    ("cluster_resample", "Czarnowski (2021)", "Cluster-based resampling of each chunk", "iosds"),
    ("mc_resample", "Sadeghi & Viktor (2021)", "Multi-class resampling", "window_smote"),
    ("actisiamese", "Malialis et al. (2022)", "Active learning with a siamese network", "qbr"),
    ("gep", "Jedrzejowicz & Jedrzejowicz (2020)", "Gene expression programming", "gp_rules"),
    ("gaussian_cost_tree", "Guo et al. (2013)", "Cost- and accuracy-based tree splits", "cspt"),
    ("csds", "Sun et al. (2020)", "Cost-sensitive feature selection and voting", "csarf"),
    ("one_class_ensemble", "Czarnowski (2022)", "Resampled one-class members", "one_class_decomposition"),
    ("one_class_active", "Gao (2015)", "One-class active learning", "stream_ocsvm"),
    (
        "continual_deep",
        "Kim et al. (2020); Priya & Uthra (2021); Arya & Sastry (2022)",
        "Continual deep learning under class imbalance",
        "cbrs",
    ),
    ("long_tail_experts", "Zhu et al. (2022)", "Hundreds of classes, divided among experts", "one_vs_one"),
    ("long_tail_cost", "Peng et al. (2022)", "Costs for hundreds of classes", "focal_loss"),
    ("cost_nn_ensemble", "Ghazikhani et al. (2013)", "Several cost-sensitive networks", "weighted_mlp"),
    ("dynamic_features", "Wu et al. (2014)", "Dynamic feature selection", "random_subspace"),
    ("rl_weights", "Zhang et al. (2019)", "Member weights set by reinforcement learning", "dwm"),
    ("minority_window_vote", "Yan et al. (2022)", "Members scored on recent minority instances", "dwm"),
    (
        "resampled_incremental",
        "Ancy & Paulraj (2020); Li et al. (2020)",
        "An incremental ensemble behind a resampler",
        "stream_pipeline",
    ),
    ("ecsds", "Zhang et al. (2011)", "A chunk ensemble for class imbalance", "eamids"),
    ("imdwe", "Ouyang et al. (2010)", "A weighted chunk ensemble for class imbalance", "eamids"),
    ("gre", "Ren et al. (2018)", "Gradual reuse of past minority instances", "rea"),
    ("kmc_boost", "Klikowski & Woźniak (2019)", "Members on chunks sampled by clustering", "dwmil"),
    ("dsc_bagging", "Klikowski & Woźniak (2022)", "Members on chunks sampled deterministically", "dwmil"),
    ("des_variants", "Jiao et al. (2022); Han et al. (2023)", "Dynamic ensemble selection", "chunk_des"),
    ("dynamic_budget", "Aguiar & Cano (2023)", "An adaptive label budget", "variable_uncertainty"),
    ("racing", "Nguyen et al. (2018); Mohammed et al. (2020)", "Query strategies", "variable_uncertainty"),
    ("rl_query", "Zhang et al. (2022)", "Queries chosen by reinforcement learning", "calmid"),
    ("rus_poss", "Fang & Li (2017)", "Undersampling with Pareto subset selection", "under_bagging"),
    ("fuzzy_oversample", "Liu et al. (2017)", "Oversampling by fuzzy decomposition", "smote"),
    ("neural_oversample", "Cited by Ma", "Oversampling with a neural network", "smote"),
    ("ofs_rowls", "Hong et al. (2007)", "Kernels selected by weighted least squares", "proximal_svm"),
    ("support_cluster_machine", "Yuan et al. (2006)", "Clusters instead of support vectors", "gsvm_ru"),
]

INTRODUCTION = """\
The branches follow the stream survey of Aguiar, Krawczyk & Cano and the reviews of imbalanced learning by
He & Garcia and by Ma. [Methods](methods.md) lists the hyperparameters of each component.

† A reconstruction from a short description. Its scores are not those of the authors' code."""
NOT_PROVIDED_INTRODUCTION = """\
The reviews mention these methods only briefly, and they are not implemented. The names are Skewstream's own,
and the citations are taken from the reviews."""


def format_component_name(component):
    is_reconstruction = "reconstruction" in component.get_summary().lower()
    return f"`{component.name}`{'†' if is_reconstruction else ''}"


def get_branch_sort_key(branch):
    return FIRST_BRANCHES.index(branch) if branch in FIRST_BRANCHES else len(FIRST_BRANCHES), branch


def format_taxonomy_page(components, format_table, notice):
    methods = [component for component in components if component.kind not in ("generator", "suite")]
    branches = defaultdict(lambda: defaultdict(list))
    for component in methods:
        branch, leaf = component.family.split(": ")
        branches[branch][leaf, component.kind].append(format_component_name(component))
    parts = ["# Taxonomy", notice, INTRODUCTION]
    for branch in sorted(branches, key=get_branch_sort_key):
        rows = [(leaf, kind, ", ".join(names)) for (leaf, kind), names in sorted(branches[branch].items())]
        parts += [f"## {branch.capitalize()}", format_table(["Leaf", "Kind", "Plugins"], rows)]
    by_name = {component.name: component for component in methods}
    rows = [
        (name, source, idea, format_component_name(by_name[nearest]))
        for name, source, idea, nearest in NOT_PROVIDED
    ]
    parts += [
        "## Cited but not provided",
        NOT_PROVIDED_INTRODUCTION,
        format_table(["Method", "Source", "Idea", "Nearest"], rows),
    ]
    return "\n\n".join(parts) + "\n"
