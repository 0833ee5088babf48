"""The base class of wrappers that drop, repeat, replay or synthesise training rows."""

import numpy as np

from platform_core import Learner, Schema, Unsupported
from skewstream.fast.active import ActiveModel
from skewstream.fast.compiler.ownership import walk_structs
from skewstream.fast.learner import CompiledLearner, PythonModel
from skewstream.fast.structs import Struct
from skewstream.fast.wrapper import Wrapper


class ResamplingWrapper(Wrapper):
    """A `Wrapper` whose base model does not get each labelled row exactly once.

    Raises:
        Unsupported: If `base` is or contains an active learner. It would spend its label budget on repeated
            rows, and not count the labels of dropped ones.
    """

    def __init__(self, base: Learner, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(base, schema, rng)
        if any(map(_is_active_model, walk_structs(self.base))):
            raise Unsupported(
                f"{base.name} is or contains an active learner, which cannot keep its label budget inside a "
                "wrapper that resamples or replays rows. Put the active learner outside, as in "
                "variable_uncertainty(base=stream_ros)."
            )


def _is_active_model(struct: Struct) -> bool:
    if isinstance(struct, PythonModel):
        return type(struct.learner).wants_label not in (Learner.wants_label, CompiledLearner.wants_label)
    return isinstance(struct, ActiveModel)
