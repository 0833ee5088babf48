"""Prequential evaluation in chunks."""

from collections.abc import Iterator
from typing import Annotated, cast

import numpy as np
from pydantic import Field

from platform_core import Block, Learner, Predictions, Protocol, Trial
from skewstream.fast.arrivals import build_arrival_predictor


class ChunkPrequential(Protocol):
    """Test on a whole chunk, then train on it. The first chunk is used for training only."""

    family = "evaluation: protocols"
    paper = "Aguiar, Krawczyk & Cano (2024)"

    chunk_size: Annotated[int, Field(ge=1, description="Number of instances in a chunk.")] = 500

    def evaluate(self, trial: Trial) -> Iterator[Predictions]:
        learner = cast(Learner, trial.learner)
        predict_proba = build_arrival_predictor(learner, trial.stream.schema)
        chunk_size = self.chunk_size
        n_seen = 0
        pending_blocks: list[Block] = []
        for X, y in trial.stream.blocks(trial.block_rows):
            rows = np.arange(n_seen, n_seen + len(y))
            proba = []
            split_indices = range(chunk_size - n_seen % chunk_size, len(y), chunk_size)
            for block in map(Block, np.split(X, split_indices), np.split(y, split_indices), strict=True):
                if n_seen >= chunk_size:
                    with trial.measure_cpu_time():
                        proba.append(np.array(predict_proba(block.X)))
                pending_blocks.append(block)
                n_seen += len(block.y)
                if n_seen % chunk_size == 0:
                    chunk = [np.concatenate(parts) for parts in zip(*pending_blocks, strict=True)]
                    pending_blocks.clear()
                    with trial.measure_cpu_time():
                        learner.learn(*chunk)
            if proba:
                yield Predictions(y[rows >= chunk_size], np.concatenate(proba), rows[rows >= chunk_size])
