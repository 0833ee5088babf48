"""Ensembles that fit a batch learner on each chunk of a stream."""

from platform_core import Learner, hookimpl


@hookimpl
def register_learners() -> list[type[Learner]]:
    from skewstream.learners.chunk_ensembles.acdwm import Acdwm
    from skewstream.learners.chunk_ensembles.awe import Awe
    from skewstream.learners.chunk_ensembles.chunk_des import ChunkDes
    from skewstream.learners.chunk_ensembles.dwmil import Dwmil
    from skewstream.learners.chunk_ensembles.eamids import ChunkSmote, Eamids, Idsl
    from skewstream.learners.chunk_ensembles.learnpp import LearnppCds, LearnppNie
    from skewstream.learners.chunk_ensembles.sea import Sea
    from skewstream.learners.chunk_ensembles.selective import Musera, Rea, Sera
    from skewstream.learners.chunk_ensembles.ucb import Ucb

    return [
        *(Sea, Awe, Eamids, Idsl, Ucb, Sera, Musera, Rea),
        *(ChunkSmote, LearnppCds, LearnppNie, Dwmil, Acdwm, ChunkDes),
    ]
