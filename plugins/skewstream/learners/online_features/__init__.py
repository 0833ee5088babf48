"""Wrappers that compute features online for any learner, from earlier rows and released labels only."""

from platform_core import Learner, hookimpl


@hookimpl
def register_learners() -> list[type[Learner]]:
    from skewstream.learners.online_features.calendar_features import CalendarFeatures
    from skewstream.learners.online_features.hashed_text import HashedText
    from skewstream.learners.online_features.rolling_aggregates import RollingAggregates
    from skewstream.learners.online_features.standardised import Standardised
    from skewstream.learners.online_features.target_encoded import TargetEncoded

    return [CalendarFeatures, HashedText, RollingAggregates, Standardised, TargetEncoded]
