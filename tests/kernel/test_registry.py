"""Plugin loading, name lookup and construction of components from specs."""

from types import SimpleNamespace
from typing import Annotated

import pytest
from pydantic import Field

from platform_core import Learner, SpecError, Stream, hookimpl
from platform_core.registry import Registry
from support import lab
from support.commands import write_plugin_metadata

PLUGIN_TEMPLATE = """
from platform_core import Learner, hookimpl
class {name}(Learner): pass
@hookimpl
def register_learners(): return [{name}]
"""


class Bag(Learner):
    base: Learner = lab.Guess()
    size: Annotated[int, Field(ge=1)] = 3
    costs: list[float] = [1.0]
    mode: str = "plain"


@pytest.fixture
def registry():
    registry = Registry()
    registry.add_plugin(lab, "lab")
    registry.register(Bag)
    return registry


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def install_module(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        write_plugin_metadata(tmp_path, name, name)

    return install_module


def test_broken_plugins_are_reported_and_others_load(install_plugin):
    install_plugin("a_raises", "raise RuntimeError('import failed')")
    install_plugin("b_exits", "raise SystemExit(1)")
    install_plugin(
        "c_misspelt", PLUGIN_TEMPLATE.format(name="Lost").replace("register_learners", "register_lerners")
    )
    install_plugin("d_valid", PLUGIN_TEMPLATE.format(name="Valid"))
    registry = Registry().load_entry_points()
    assert [problem.plugin for problem in registry.problems] == ["a_raises", "b_exits", "c_misspelt"]
    assert "import failed" in registry.problems[0].message
    assert registry.find_entry("valid").plugin == "d_valid"
    with pytest.raises(SpecError, match="register_lerners"):
        registry.find_entry("lost")


def test_reload_registers_new_and_fixed_plugins_once(install_plugin):
    install_plugin("e_fixed", "syntax error")
    registry = Registry().load_entry_points()
    install_plugin("e_fixed", PLUGIN_TEMPLATE.format(name="Repaired"))
    install_plugin("f_new", PLUGIN_TEMPLATE.format(name="Newcomer"))
    registry.load_entry_points().load_entry_points()
    assert registry.has_component("learner", "repaired") and registry.has_component("learner", "newcomer")
    assert registry.problems == []


def test_name_collision_keeps_the_first_and_names_both_plugins(registry):
    duplicate = type("Guess", (Learner,), {})
    hooks = type("Hooks", (), {"register_learners": hookimpl(lambda self: [duplicate, SimpleNamespace])})
    registry.add_plugin(hooks(), "other")
    assert registry.find_entry("guess").component is lab.Guess
    assert str(registry.problems[0]) == "Plugin other: its learner guess is ignored: lab has that name."
    assert "not a subclass" in registry.problems[1].message
    with pytest.raises(SpecError, match="lab already has"):
        registry.register(duplicate)


def test_kind_prefix_resolves_an_ambiguous_name(registry):
    registry.register(type("Coin", (Learner,), {}))
    with pytest.raises(SpecError, match="generator:coin or learner:coin"):
        registry.find_entry("coin")
    assert registry.find_entry("generator:coin").component is lab.Coin
    assert type(registry.build_component(Stream, "coin")) is lab.Coin


def test_nested_spec_round_trips(registry):
    bag = registry.build_component(Learner, "bag(base=bag(base=guess(threshold=0.5)), mode=odd)")
    assert bag.base.base.threshold == 0.5
    assert bag.spec == 'bag(base=bag(base=guess(threshold=0.5)), mode="odd")'
    assert registry.build_component(Learner, bag.spec).to_resolved_dict() == bag.to_resolved_dict()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("bga", "Did you mean bag"),
        ("bag(sise=2)", "Did you mean size"),
        ("bag(size=0)", "size should be greater than or equal to 1, got 0"),
        ("bag(size=1.5)", "size should be a valid integer"),
        ("bag(costs=[inf])", "costs should be a finite number"),
        ("bag(base=coin)", "no learner named 'coin'"),
        ("faulty", "requires the parameter 'fault'"),
    ],
)
def test_invalid_spec_error_names_the_cause(registry, spec, message):
    with pytest.raises(SpecError, match=message):
        registry.build_component(Learner, spec)


def test_a_clone_keeps_assigned_parameters_and_shares_nothing():
    bag = Bag()
    bag.size = 5
    bag.base.threshold = 0.1
    bag.state = "learnt"
    clone = bag.clone()
    clone.costs.append(2.0)
    assert (clone.size, clone.base.threshold, hasattr(clone, "state")) == (5, 0.1, False)
    assert bag.costs == Bag().costs == [1.0]
    assert Bag().base.threshold == 0.7
