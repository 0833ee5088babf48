"""Conformance checks that apply to every component."""

from platform_core.component import Component
from platform_core.conformance.checklist import Checklist, copy_by_pickling, expect_true
from platform_core.fingerprints.digests import compute_fingerprint


class ComponentChecks(Checklist):
    """Checks of the name, cloning and fingerprint of a component."""

    contract = Component

    def check_name(self) -> None:
        """Set `name` to letters, digits and underscores, so that it can be written in a spec."""
        expect_true(
            self.component.name.isidentifier(), f"the name is not an identifier: {self.component.name!r}."
        )

    def check_copies(self) -> None:
        """Each run gets a copy, by `clone` and pickling. Declare parameters as annotated attributes that
        hold plain data or components, and write no `__init__`."""
        copy = copy_by_pickling(self.component.clone())
        expect_true(
            copy.to_resolved_dict() == self.component.to_resolved_dict(), "a copy has different parameters."
        )
        keys = {compute_fingerprint(self.component.clone()) for _ in range(2)}
        expect_true(
            len(keys) == 1, "two copies have different fingerprints, so no stored run would be reused."
        )
