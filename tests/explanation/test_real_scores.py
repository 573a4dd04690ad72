"""With no hints, on scores that other programs really gave."""

import numpy as np
import pandas as pd
import pytest

import pyirtbridge as irt


@pytest.mark.parametrize(
    ("file", "settings", "gap"),
    [
        ("EAP", {"method": "eap", "prior": irt.Normal(), "quadrature": "even(-5, 5, 41)", "se": "posterior"}, 4e-6),
        ("MAP", {"method": "map", "prior": irt.Normal(), "se": "expected"}, 3e-4),
        ("MLE", {"method": "ml", "bounds": (-np.inf, 5), "se": "expected"}, 3e-4),
    ],
)
def test_flexmirt(real, file, settings, gap):
    folder = real / "flexmirt-ushistory"
    bank = irt.read_bank(folder / "UShistory_X-prm.txt", form="threshold")
    answers = irt.read_responses(folder / "RawDataFormX.txt", bank)
    theirs = irt.read_scores(folder / f"UShistory_X_{file}-sco.txt")
    result = irt.explain(bank, answers, theirs)
    assert (result.D, result.settings) == (1, settings)
    assert result.report().passed
    assert result.largest_gap < gap
    assert np.abs(irt.score(bank, answers, **result.settings)["theta"].to_numpy() - theirs["theta"]).max() < gap


@pytest.mark.parametrize(
    ("column", "settings", "odd"),
    [
        ("eap", {"method": "eap", "prior": irt.Normal(), "quadrature": "even(-4, 4, 30)", "se": "posterior"}, []),
        ("mle", {"method": "ml"}, [8, 20]),
    ],
)
def test_parscale(real, column, settings, odd):
    folder = real / "parscale-example1"
    bank = irt.read_bank(folder / "items.csv", D=1, model="GRM", steps="subtract")
    answers = irt.read_responses(folder / "responses.csv", bank)
    result = irt.explain(bank, answers, irt.read_scores(folder / "scores.csv", theta=column))
    assert result.matched
    assert (result.D, result.settings, result.caps) == (1.7, settings, None)
    assert list(result.unmatched.index) == odd


def enem(folder):
    """One bank of all the items, everyone's answers to their own booklet, and the table of examinees."""
    items = pd.read_csv(folder / "ITENS_PROVA_2023.csv", sep=";", encoding="latin-1").sort_values("CO_POSICAO")
    items["scored"] = (items["IN_ITEM_ABAN"] == 0) & items["NU_PARAM_A"].notna()
    people, rows = pd.read_csv(folder / "examinees.csv"), []
    for person in people.itertuples():
        language = items["TP_LINGUA"].isna() | (items["TP_LINGUA"] == person.tp_lingua)
        shown = items[(items["CO_PROVA"] == person.co_prova) & language]
        right = np.array(list(person.respostas)) == shown["TX_GABARITO"]
        rows.append(pd.DataFrame({"person": person.Index, "item": shown["CO_ITEM"], "answer": right})[shown["scored"]])
    table = items[items["scored"]].drop_duplicates("CO_ITEM")[["CO_ITEM", "NU_PARAM_A", "NU_PARAM_B", "NU_PARAM_C"]]
    bank, long = irt.ItemBank.from_frame(table.set_axis(["item", *"abc"], axis=1), D=1.7), pd.concat(rows)
    return bank, irt.LongResponses(long["person"], long["item"], long["answer"]), people


def test_enem_with_its_four_scales(real):
    bank, answers, people = enem(real / "enem-2023")
    result = irt.explain(bank, answers, people["nota_oficial"])
    assert (result.D, result.settings) == (1, {"method": "eap", "prior": irt.Normal(), "quadrature": "even(-4, 4, 40)"})
    assert result.report().passed
    assert (result.score(answers)["theta"] - people["nota_oficial"]).abs().max() < 0.055

    areas = people.groupby(result.table["group"], observed=True)["area"].unique().explode()
    constants = pd.read_csv(real / "enem-2023" / "scale_constants.csv", index_col="area")
    assert sorted(areas) == ["CH", "CN", "LC", "MT"]
    np.testing.assert_allclose(result.scales[["mean", "sd"]], constants.loc[areas, ["d", "k"]], atol=0.01)
