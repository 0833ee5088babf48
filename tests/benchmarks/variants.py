"""Parity with the survey's code, and what correcting its quirks does to the scores.

python tests/benchmarks/variants.py SHARED [LEARNER ...]
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from platform_core.registry import get_default_registry
from support.reference import SCORES, compare_with_reference, load_recorded_results

shared = Path(sys.argv[1])
parity = []
effects = []
for name in sys.argv[2:] or sorted(set(load_recorded_results(shared).learner)):
    survey = compare_with_reference(shared, name)
    parity.append([f"`{name}`", *(f"{survey[f'{score}_distance'].mean():.3f}" for score in SCORES)])
    quirks = (
        get_default_registry().find_entry(name, "learner").component.survey_quirks or "Only the rules above."
    )
    gains = (
        compare_with_reference(shared, name, (1,), "default") - compare_with_reference(shared, name, (1,))
    ).mean()
    effects.append([f"`{name}`", quirks, *(f"{gains[score]:+.3f}" for score in SCORES)])

for header, rows in ((["Learner"], parity), (["Learner", "In the survey's code"], effects)):
    header = [*header, "Kappa", "G-mean", "AUC"]
    print(*(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)), "", sep="\n")
