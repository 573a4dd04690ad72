"""Selection rules and estimators from outside the package, in designs."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyirtbridge as irt
from pyirtbridge.cat import RULES, Design, Selector, next_item, simulate
from tests.cat.test_proctor import BANK, TABLE, THETA, answers_of

WIDE = irt.Estimator("map", prior="normal(0.5, 2)", name="wide MAP")


@dataclass(frozen=True)
class Spaced(Selector):
    """The most informative item that stands at least `distance` places from every item given."""

    distance: int

    def select(self, state, merit, eligible, exposure):
        distances = np.abs(np.arange(len(state.bank)) - state.items[:, :, None])
        return exposure.choose(state, merit, eligible & (distances >= self.distance).all(axis=1))


def assert_live_tests_are_the_simulated_ones(design, result):
    for person, steps in result.history.groupby("person"):
        turns = [next_item(BANK, design, answers_of(steps, k), rng=result.seeds[person]) for k in range(len(steps) + 1)]
        assert [turn.item for turn in turns] == [*steps["item"], None]
        assert turns[-1].theta == pytest.approx(result.scores.at[person, "theta"])


def test_a_selector_is_added_in_one_place(monkeypatch, tmp_path):
    monkeypatch.setitem(RULES, "spaced", Spaced(4))
    Design(length=12, selection="spaced").to_toml(tmp_path / "design.toml")
    design = Design.read(tmp_path / "design.toml")
    result = simulate(BANK, design, THETA, rng=1)
    for _, steps in result.history.groupby("person"):
        left = list(range(len(BANK)))
        for item, theta in zip(steps["item"].cat.codes, [0, *steps["theta"]], strict=False):
            assert item == left[BANK.item_information([theta])[0, left].argmax()]
            left = [other for other in left if abs(other - item) >= 4]
        assert not left
    assert (set(result.scores["stop"]), result.settings["selection"]) == ({"exhausted"}, "spaced")
    assert_live_tests_are_the_simulated_ones(design, result)


def test_selectors_may_hold_arrays():
    @dataclass
    class ByPriority(Selector):
        priority: np.ndarray

        def merits(self, state):
            return self.priority

    designs = [Design(length=3, selection=ByPriority(sign * np.arange(40))) for sign in (1, -1)]
    assert [next_item(BANK, design).item for design in designs] == ["q40", "q1"]


def test_a_function_is_named_in_the_same_place(monkeypatch):
    monkeypatch.setitem(RULES, "easiest", lambda state: -TABLE["b"].to_numpy())
    assert next_item(BANK, Design(length=3, selection="easiest")).item == TABLE["item"][TABLE["b"].idxmin()]


@pytest.mark.parametrize(
    "options", [{"exposure": "progressive"}, {"max_rate": 0.5, "sitting": 7}, {"content": {"a": 2, "b": 1, "c": 1}}]
)
def test_a_selectors_constraint_holds_beside_the_other_parts(options):
    result = simulate(BANK, Design(length=4, selection=Spaced(3), **options), np.linspace(-2, 2, 40), rng=1)
    items = result.history["item"].cat.codes.to_numpy().reshape(40, 4)
    assert np.diff(np.sort(items)).min() >= 3
    assert result.exposure["rate"].max() <= options.get("max_rate", 1)


@pytest.mark.parametrize(
    ("item", "message"),
    [([0], "'q1' for a person who has had it"), ([40], "position"), ([0.0], "position"), (0, "each")],
)
def test_a_selectors_items_are_checked(item, message):
    class Stubborn(Selector):
        def select(self, state, merit, eligible, exposure):
            return item

    with pytest.raises(irt.InputError, match=message):
        next_item(BANK, Design(length=3, selection=Stubborn()), {"q1": 1})


@pytest.mark.parametrize(
    ("method", "options", "others"),
    [
        ("map", {"prior": "normal(0.5, 2)", "se": "observed"}, {"selection": "posterior_kl"}),
        ("eap", {"quadrature": "even(-3, 3, 7)"}, {"selection": "posterior_variance"}),
        ("ml", {"bounds": (-2, 2)}, {"selection": "likelihood_information", "infinite": "fixed_step"}),
        ("ml", {"like": "catR"}, {"infinite": "eap"}),
    ],
)
def test_keywords_are_shorthand_for_estimators(method, options, others):
    estimator = irt.Estimator(method, **options)
    short = simulate(BANK, Design(length=6, interim=method, final=method, **options, **others), THETA, rng=1)
    long = simulate(BANK, Design(length=6, interim=estimator, final=estimator, **others), THETA, rng=1)
    assert long.history.equals(short.history) and long.scores.equals(short.scores)


def test_each_estimator_keeps_its_own_options():
    result = simulate(BANK, Design(length=5, interim=WIDE, final="eap", prior="normal(-1, 0.5)"), 1.0, rng=1)
    answers = answers_of(result.history)
    interim, final = irt.score(BANK, answers, WIDE), irt.score(BANK, answers, prior="normal(-1, 0.5)")
    assert result.history["theta"].iloc[-1] == pytest.approx(interim["theta"].item(), abs=2e-6)
    assert result.scores["theta"].item() == pytest.approx(final["theta"].item(), abs=2e-6)
    assert result.settings["start"] == 0.5
    with pytest.raises(irt.InputError, match="prior has no effect"):
        Design(length=5, interim=WIDE, final="ml", prior="normal(-1, 0.5)")
    with pytest.raises(irt.InputError, match="differs by person"):
        Design(length=5, final=irt.Estimator("eap", prior=irt.Normal([0, 1], 1)))


def right_less_wrong(bank, codes):
    return ((codes == 1).sum(axis=1) - (codes == 0).sum(axis=1)) / 2


def test_a_function_estimates_from_the_real_answers_alone():
    mine = irt.Estimator.from_function(right_less_wrong)
    design = Design.paper(length=5, interim=mine)
    result = simulate(BANK, design, THETA, rng=1)
    expected = (result.history["response"] - 0.5).groupby(result.history["person"]).cumsum()
    assert list(result.history["theta"]) == list(expected)
    assert_live_tests_are_the_simulated_ones(design, result)


@pytest.mark.parametrize(
    "own",
    [
        {"final": irt.Estimator.from_function(right_less_wrong, name="ml")},
        {"selection": Spaced(2)},
        {"selection": lambda state: state.information},
    ],
)
def test_code_of_ones_own_is_not_saved(own, tmp_path):
    with pytest.raises(irt.InputError, match=r"of your own.* cannot be written to a file"):
        Design(length=5, **own).to_toml(tmp_path / "design.toml")
    assert not list(tmp_path.iterdir())


ESTIMATORS = st.sampled_from(
    [
        "wle",
        WIDE,
        irt.Estimator("ml", name="eap"),
        irt.Estimator("huber", tuning=1.5, bounds=(-np.inf, 4)),
        irt.Estimator("eap", quadrature="gauss_hermite(9)", se="expected", like="mirt"),
        irt.Estimator("eap", quadrature=irt.Quadrature([-1, 1], [1, 3])),
    ]
)


@given(interim=ESTIMATORS, final=ESTIMATORS)
def test_estimators_survive_the_file(interim, final, tmp_path_factory):
    design = Design(length=5, interim=interim, final=final, content={"a": 1}, exposure="proportional", acceleration=2)
    design.to_toml(path := tmp_path_factory.mktemp("design") / "design.toml")
    assert Design.read(path) == design == design.replace()


def test_a_misspelt_option_of_an_estimator_in_a_file(tmp_path):
    (tmp_path / "design.toml").write_text('length = 5\n[final]\nmethod = "map"\npriors = "jeffreys"')
    with pytest.raises(irt.InputError, match=r"design.toml: .*\[final\].*Did you mean 'prior'"):
        Design.read(tmp_path / "design.toml")
