"""The Agrawal loan application generator."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Feature, Floats, Ints, Schema
from skewstream.fast.jit import kernel
from skewstream.streams.generators.base import RuleGenerator, create_index_names
from skewstream.streams.generators.draws import RngState, draw_in_range, draw_integer

_FEATURES = (
    *map(Feature, ("salary", "commission", "age")),
    Feature("education", create_index_names(5)),
    Feature("car", create_index_names(20)),
    Feature("zipcode", create_index_names(9)),
    *map(Feature, ("house_value", "house_years", "loan")),
)
# By age band (under 40, under 60, older): the lower bounds of the ranges of class 0.
_SALARY = np.array([50e3, 75e3, 25e3])
_SALARY_IF_EDUCATED = np.array([[50e3, 25e3], [75e3, 50e3], [25e3, 50e3]])
_LOAN_IF_SALARY = np.array([[200e3, 100e3], [300e3, 200e3], [100e3, 300e3]])
_EDUCATED = np.array([[1, 1, 0, 0, 0], [0, 1, 1, 1, 0], [0, 0, 1, 1, 1]])


class Agrawal(RuleGenerator):
    """Loan applicants with six numeric and three nominal features, labelled by one of ten functions.

    As in MOA, perturbed house values are clipped at 135,000, so most of them equal that bound.
    """

    paper = "Agrawal, Imielinski & Swami (1993)"
    function: Annotated[int, Field(ge=1, le=10, description="The classification function.")] = 1
    perturbation: Annotated[
        float, Field(ge=0, le=1, description="Noise on numeric features, as a fraction of their range.")
    ] = 0.05

    @property
    def schema(self) -> Schema:
        return Schema(_FEATURES, create_index_names(2))

    def draw_rows(self, rng: RngState, X: Floats, y: Ints) -> None:
        _draw_rows(rng, self.function, self.perturbation, X, y)


@kernel
def _draw_rows(rng: RngState, function: int, perturbation: float, X: Floats, y: Ints) -> None:
    for i in range(len(y)):
        salary = draw_in_range(rng, 20e3, 150e3)
        earns_commission = salary < 75e3
        commission = draw_in_range(rng, 10e3, 75e3) * earns_commission
        age = 20.0 + draw_integer(rng, 61)
        education = draw_integer(rng, 5)
        car = draw_integer(rng, 20)
        zipcode = draw_integer(rng, 9)
        house_scale = (9 - zipcode) * 100e3
        house_value = house_scale * draw_in_range(rng, 0.5, 1.5)
        house_years = 1.0 + draw_integer(rng, 30)
        loan = draw_in_range(rng, 0.0, 500e3)
        equity = house_value * max(house_years - 20, 0.0) / 10
        y[i] = not _is_class_0(function, salary, commission, age, education, equity, loan)
        if perturbation:
            salary = _perturb_value(rng, salary, perturbation * 130e3, 20e3, 150e3)
            commission = _perturb_value(rng, commission, perturbation * 65e3, 10e3, 75e3) * earns_commission
            age = np.rint(_perturb_value(rng, age, perturbation * 60, 20.0, 80.0))
            house_value = _perturb_value(rng, house_value, perturbation * house_scale, 0.0, 135e3)
            house_years = np.rint(_perturb_value(rng, house_years, perturbation * 29, 1.0, 30.0))
            loan = _perturb_value(rng, loan, perturbation * 500e3, 0.0, 500e3)
        X[i, 0] = salary
        X[i, 1] = commission
        X[i, 2] = age
        X[i, 3] = education
        X[i, 4] = car
        X[i, 5] = zipcode
        X[i, 6] = house_value
        X[i, 7] = house_years
        X[i, 8] = loan


@kernel
def _is_class_0(
    function: int, salary: float, commission: float, age: float, education: int, equity: float, loan: float
) -> bool:
    age_band = int(age >= 40) + int(age >= 60)
    income = salary + commission
    if function == 1:
        return age_band != 1
    if function == 2:
        return _is_within(salary, _SALARY[age_band], 50e3)
    if function == 3:
        return bool(_EDUCATED[age_band, education])
    if function == 4:
        return _is_within(salary, _SALARY_IF_EDUCATED[age_band, _EDUCATED[age_band, education]], 50e3)
    if function == 5:
        return _is_within(
            loan, _LOAN_IF_SALARY[age_band, int(_is_within(salary, _SALARY[age_band], 50e3))], 200e3
        )
    if function == 6:
        return _is_within(income, _SALARY[age_band], 50e3)
    if function == 7:
        return 2 * income / 3 - loan / 5 > 20e3
    disposable = 2 * income / 3 - 5e3 * education
    if function == 8:
        return disposable > 20e3
    return disposable + (-loan if function == 9 else equity) / 5 > 10e3


@kernel
def _is_within(value: float, start: float, width: float) -> bool:
    return (start <= value) & (value <= start + width)


@kernel
def _perturb_value(rng: RngState, value: float, max_offset: float, low: float, high: float) -> float:
    return min(max(value + draw_in_range(rng, -max_offset, max_offset), low), high)
