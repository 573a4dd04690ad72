"""The words by which other programs and papers head the columns of a bank."""

import re

from pyirtbridge.items.models import ALIASES, MODELS


def _spelled(**meanings: str) -> dict[str, str]:
    return {word: meaning for meaning, words in meanings.items() for word in words.split()}


ROW_NAMES = ("", "unnamed0", "rowname", "rownames")
LABELS = _spelled(  # of several columns with one meaning, the first listed here wins
    item="item itemname itemid items itemlabel itemcode name id label variable question",
    model="model irtmodel itemmodel itemtype type",
    first_category="firstcategory",
    prior="prior",
)
_SINGLE = _spelled(
    a="a aj alpha alphaj discrimination discrim disc dscrmn",
    b="b bj beta betaj delta deltaj lambdaj difficulty diff dffclt location loc threshold measure xsi",
    c="c cj g guess guessing gussng pseudoguessing lower lowerasymptote",
    d="u upper upperasymptote",
    D="scaling scalingconstant scalingfactor",
    slope="slope",
    intercept="intercept",
)
_SERIES = _spelled(  # "t" is a step whose sign is still open
    b="b bj cb beta betaj threshold thresh thr difficulty extrmt catgr",
    t="t step delta deltaj tau cat category c d",
    slope="slope a alpha",
    intercept="intercept",
    ak="ak",
)
STEP_DIFFICULTIES = ("step", "delta", "deltaj")  # thresholds, where there is no location beside them
MODEL_NAMES = {name.lower(): name for name in MODELS} | ALIASES
MODEL_NAMES |= {f"{k}plm": f"{k}PL" for k in range(1, 5)} | {"gr": "GRM", "gpc": "GPCM"}
_DECORATION = re.compile(r"^(nu)?(irt|item|parameter|param|par)|(parameter|param|par|estimate|est)$")
# Words that mark a column as a standard error or a statistic, and words that hint at a parameter
PRECISION = re.compile(r"(^|[^a-z])(s\.?e|sd|std)([^a-z]|$)|^se[a-dgu]\d*$|err|infit|outfit")
STATISTIC = re.compile(r"^p$|p.?val|bis|corr|expos|time|second|minute|cost|fit|prop|info|usage")
PARAMETER_WORD = re.compile(r"gues|chance|asympt|slip|discr|slope|(^|[^a-z])[acgu]([^a-z]|$)")


def plain(name: object) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def is_label(name: str) -> bool:
    """Whether this could head a column of item names, which are text even if they look like numbers."""
    return LABELS.get(plain(name)) == "item" or plain(name) in ROW_NAMES


def is_known(name: str) -> bool:
    """Whether this could head a column of a bank."""
    return plain(name) in LABELS or meaning_of(name) is not None


def meaning_of(name: str) -> tuple[str, str, str] | None:
    """The parameter that a name suggests, the word that says so, and its number in a series."""
    if PRECISION.search(name.casefold()):
        return None
    bare = plain(re.sub(r"(?<=\w)\s*\([^)]*\)$", "", name))
    for text in (bare, _DECORATION.sub("", bare)):
        word = text.rstrip("0123456789")
        number = text[len(word) :] and str(int(text[len(word) :]))
        if meaning := (_SERIES.get(word) if number else "d" if word == "d" else _SINGLE.get(word)):
            return meaning, word, number
    return None
