"""A small time-stamped transaction log."""

import numpy as np
import pandas as pd

COLUMNS = {"target": "fraud", "time_column": "created_at", "id_column": "transaction_id"}
ROLLING_LEARNER = "rolling_aggregates(base=naive_bayes,key=merchant,column=amount,duration='1D')"


def make_transactions(row_count=600, seed=0):
    """Return hourly transactions with numeric, nominal, Boolean, date and missing values."""
    rng = np.random.default_rng(seed)
    is_fraud = rng.random(row_count) < 0.15
    created_at = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(row_count) * 3607, "s")
    return pd.DataFrame(
        {
            "transaction_id": [f"{index:05}" for index in range(row_count)],
            "created_at": created_at,
            "amount": np.where(rng.random(row_count) < 0.05, np.nan, rng.normal(10 + 2 * is_fraud).round(2)),
            "merchant": pd.array(rng.choice(["shop", "bar", "web", None], row_count), "str"),
            "is_online": rng.random(row_count) < 0.3 + 0.4 * is_fraud,
            "opened_at": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(99, size=row_count), "D"),
            "fraud": is_fraud.astype(int),
        }
    )


def add_label_times(frame, seed=0):
    """Return `frame` with the column `confirmed_at`, which is up to three days after `created_at`."""
    delays = np.random.default_rng(seed).integers(3 * 86400, size=len(frame))
    return frame.assign(confirmed_at=frame["created_at"] + pd.to_timedelta(delays, "s"))
