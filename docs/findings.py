"""Regenerate the tables and charts of findings.md from the shipped results: python docs/findings.py

A table is written between `<!-- table: NAME -->` and `<!-- end -->` by the function `format_NAME_table`. The
surrounding text is unchanged.
"""

import re
from functools import cache
from pathlib import Path

import pandas as pd
from generate import format_table

import skewstream as ss

PAGE = Path(__file__).with_name("findings.md")
METRICS = {"kappa": "Kappa", "g_mean": "G-mean"}
TOP_LEARNER_COUNT = 3


def filter_results(**tags):
    return ss.survey_results().filter(**tags)


@cache
def select_survey_learners(results):
    return results.filter(learners="survey")


@cache
def get_synthetic_results(is_binary):
    return filter_results(n_classes=2 if is_binary else [3, 5, 10, 20, 30])


@cache
def compute_ranking(results, metric):
    return results.report("mean_rank", metric=metric).set_index("learner")


def format_top_learners(groups):
    """Return a table with a row per group of streams: the best of the 24 by mean rank, and their scores."""
    rows = []
    for name, results in groups.items():
        rankings = {metric: compute_ranking(select_survey_learners(results), metric) for metric in METRICS}
        cells = [name, str(rankings["kappa"]["streams"].iloc[0])]
        for metric, ranked in rankings.items():
            best = (
                f"`{learner}` {score:.2f}"
                for learner, score in ranked[metric].head(TOP_LEARNER_COUNT).items()
            )
            own_score = compute_ranking(results, metric).loc["skew_stack", metric]
            cells += [", ".join(best), f"{ranked[metric].median():.2f}", f"{own_score:.2f}"]
        rows.append(cells)
    headings = [heading for name in METRICS.values() for heading in (f"Best by {name}", "Median", "Ours")]
    return format_table(["Streams", "Count", *headings], rows)


def format_static_ratio_table():
    groups = {
        f"{share}% minority": filter_results(family="bin_static", minority_share=share / 100)
        for share in (50, 20, 10, 5, 2, 1)
    }
    return format_top_learners(groups | {"Five classes": filter_results(family="multi_static")})


def format_changing_ratio_table():
    families = {
        "The minority shrinks": "bin_increasing",
        "It shrinks and recovers": "bin_increasing_decreasing",
        "The classes swap roles": "bin_flipping",
        "They swap and swap back": "bin_reflipping",
        "Five classes rotate": "multi_dynamic",
    }
    return format_top_learners({name: filter_results(family=family) for name, family in families.items()})


def format_difficulty_table():
    low_shares = [0.2, 0.4]
    high_shares = [0.6, 0.8, 1]
    tags = {
        "All safe": {"borderline": 0, "rare": 0},
        "20% to 40% borderline": {"borderline": low_shares, "rare": 0},
        "60% to 100% borderline": {"borderline": high_shares, "rare": 0},
        "20% to 40% rare": {"borderline": 0, "rare": low_shares},
        "60% to 100% rare": {"borderline": 0, "rare": high_shares},
        "20% to 40% of each": {"borderline": low_shares, "rare": low_shares},
        "A growing share of them": {"difficulty": ["borderline", "rare", "borderline_rare"]},
        "Clusters move, split or merge": {"difficulty": ["move", "split", "merge"]},
    }
    return format_top_learners(
        {name: filter_results(family="bin_difficulty", **filters) for name, filters in tags.items()}
    )


def format_drift_table():
    return format_top_learners(
        {
            "Balanced": filter_results(family="bin_drift_static", minority_share=0.5),
            "5% to 20% minority": filter_results(family="bin_drift_static", minority_share=[0.05, 0.1, 0.2]),
            "1% to 2% minority": filter_results(family="bin_drift_static", minority_share=[0.01, 0.02]),
            "All ratios, sudden drift": filter_results(family="bin_drift_static", speed="sudden"),
            "All ratios, gradual drift": filter_results(family="bin_drift_static", speed="gradual"),
            "The minority shrinks too": filter_results(family="bin_drift_increasing"),
            "Five classes": filter_results(family="multi_drift_static"),
            "3 to 5 classes rotate": filter_results(family="multi_drift_dynamic", n_classes=[3, 5]),
            "10 to 30 classes rotate": filter_results(family="multi_drift_dynamic", n_classes=[10, 20, 30]),
        }
    )


@cache
def get_real_results(is_binary):
    return ss.survey_results("real/binary" if is_binary else "real/multi_class")


def format_real_data_table():
    """Return a table with a row per data set: the best Kappa of the survey's learners, and that of others."""
    scores = (
        ss.survey_results("real").summary().pivot_table("kappa", "stream", "learner", "median", sort=False)
    )
    survey_scores = scores[ss.survey_results("real").filter(learners="survey").learners]
    rows = [
        [
            f"`{name}`",
            f"`{row.idxmax()}` {row.max():.2f}",
            *(f"{score:z.2f}" for score in (row.median(), *scores.loc[name, ["skew_stack", "no_change"]])),
        ]
        for name, row in survey_scores.iterrows()
    ]
    return format_table(["Data set", "Best of the 24", "Their median", "`skew_stack`", "`no_change`"], rows)


def format_agreement_table():
    """Return a table of Spearman correlations between the ranks on real and on synthetic streams."""
    rows = []
    for task, is_binary in {"Binary": True, "Multi-class": False}.items():
        real = select_survey_learners(get_real_results(is_binary))
        synthetic = select_survey_learners(get_synthetic_results(is_binary))
        for metric, name in METRICS.items():
            synthetic_ranks = compute_ranking(synthetic, metric)["mean_rank"]
            overall = compute_ranking(real, metric)["mean_rank"].corr(synthetic_ranks, method="spearman")
            scores = real.summary().pivot_table(metric, "learner", "stream", "median")
            by_data_set = scores.loc[:, scores.nunique() > 1].corrwith(-synthetic_ranks, method="spearman")
            spread = f"{by_data_set.median():.2f} ({by_data_set.min():.2f} to {by_data_set.max():.2f})"
            rows.append([task, name, f"{overall:.2f}", spread])
    return format_table(["Task", "Metric", "Mean ranks", "One data set: median (range)"], rows)


def format_rank_columns(get_results):
    """Return each learner's mean rank and mean score, with a column per task and metric."""
    return {
        name + suffix: compute_ranking(get_results(is_binary), metric).apply(
            f"{{0[mean_rank]:.1f}} ({{0[{metric}]:z.2f}})".format, axis=1
        )
        for suffix, is_binary in {"": True, ", multi-class": False}.items()
        for metric, name in METRICS.items()
    }


def format_learner_table(columns):
    cells = pd.DataFrame(columns).loc[columns["Kappa"].index].fillna("")
    return format_table(["Learner", *cells], [[f"`{learner}`", *row] for learner, row in cells.iterrows()])


def format_real_overall_table():
    return format_learner_table(format_rank_columns(get_real_results))


def format_overall_table():
    seconds, sizes = (
        compute_ranking(get_synthetic_results(True), cost)[cost] for cost in ("cpu_seconds", "model_bytes")
    )
    costs = {"CPU seconds": seconds.map("{:.2f}".format), "MB": (sizes / 1e6).map("{:.1f}".format)}
    return format_learner_table(format_rank_columns(get_synthetic_results) | costs)


TABLES = {
    formatter.__name__.removeprefix("format_").removesuffix("_table"): formatter
    for formatter in (
        format_static_ratio_table,
        format_changing_ratio_table,
        format_difficulty_table,
        format_drift_table,
        format_real_data_table,
        format_real_overall_table,
        format_agreement_table,
        format_overall_table,
    )
}


def replace_tables(page):
    def format_match(match):
        return f"<!-- table: {match[1]} -->\n\n{TABLES[match[1]]()}\n\n<!-- end -->"

    return re.sub(r"<!-- table: (\w+) -->.*?<!-- end -->", format_match, page, flags=re.DOTALL)


def create_charts():
    binary = get_synthetic_results(True)
    return {
        "static-ratio": filter_results(family="bin_static").report("metric_sweep", sort=True),
        "cost": binary.report("pareto_front"),
        "families": binary.report("ellipse_plot", by="family"),
    }


if __name__ == "__main__":
    PAGE.write_text(replace_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
    for name, chart in create_charts().items():
        ss.save(chart, PAGE.parent / "images" / f"findings-{name}.png")
