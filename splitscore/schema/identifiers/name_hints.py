"""Derive from a column's name a hint that supports or blocks the evidence of its values.

identifier  customer_id, invoiceNo, sku
entity      customer, last_name: something that has rows
unit        district, class: an entity if the values are numbered, and a category if they are words
category    state, error_code, country_id
time        year, week_no
quantity    price, rank, num_calls, uric_acid
"""

import re
from typing import Literal

NameHint = Literal["identifier", "entity", "unit", "category", "time", "quantity"]


def _make_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


IDENTIFIER_WORDS = _make_word_set("""
    id uuid guid identifier key serial barcode sku upc ean gtin isbn ssn mrn vin iban imei msisdn
""")
_NUMBER_WORDS = _make_word_set("no nr num nbr number")
_MARKER_WORDS = IDENTIFIER_WORDS | _NUMBER_WORDS | _make_word_set("ref reference name names code")

_INDIVIDUAL_WORDS = _make_word_set("""
    person individual subject subj participant respondent candidate patient customer cust client
    user member employee student pupil child kid mother mom teacher doctor player driver author
    artist owner buyer seller donor voter worker contestant woman animal passenger subscriber
    borrower
""")
_NOUNS_BY_HINT: dict[NameHint, frozenset[str]] = {
    "entity": _INDIVIDUAL_WORDS - {"subject"}
    | _make_word_set("""
        household firm company employer supplier vendor merchant school hospital farm account
        invoice ticket transaction booking claim session record address email phone telephone
        mobile tel acct encounter
    """),
    "unit": _make_word_set("""
        family class classroom clinic bank store shop plant village community commune municipality
        district tract station site plot cluster stratum pair litter herd vehicle device order
        policy contract case obs observation row subject sample specimen county town
    """),
    "category": _make_word_set("""
        type category kind group status reason source channel brand make model species genre colour
        color language currency industry sector occupation job department diagnosis country nation
        state province region city neighborhood neighbourhood street zone zip postal
        post airport origin dest destination version build variety cultivar genotype treatment
    """),
}
_TIME_WORDS = _make_word_set("""
    t time timestamp date year yr quarter qtr month week day hour minute second period wave season
    trend epoch step age years months weeks days hours minutes seconds at ts fy doy
""")
_QUANTITY_WORDS = _make_word_set("""
    n count total sum mean avg max min per rank ranking position score points rating level percent
    percentile pct rate amount price cost value income salary wage revenue sales balance budget
    quantity qty volume size area population pop length height weight depth distance dist dose
    temperature temp duration frequency freq votes grade turnover profit assets gdp gross cap views
    followers bytes
""")

_SUFFIXES = tuple(
    _make_word_set("id no nr num number name names code time date year day rank count")
)
# English words that end in "id" (paid, acid, thyroid, fluid) name attributes, not identifiers.
_WORD_ENDING_IN_ID = (
    r"([pmrlc]a|ac|[rlnmtcv]o|pio|rot|val|sol|flu|qu|lip|rap|hum|gr|br|\bb|rb|cov|res)id$"
)


def split_name(name: str) -> list[str]:
    """Split `customerID`, `customer_id2` and `customerid` into the same words: customer, id."""
    name = name.replace("#", " number ")
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", name)]
    if words and (last := words[-1]).endswith(_SUFFIXES):
        is_one_word = (
            last in _MARKER_WORDS
            or last in _NOUNS_BY_HINT["entity"]
            or re.search(_WORD_ENDING_IN_ID, last)
            or re.fullmatch(r".n[or]", last)  # INR is a currency, not a number of `i`
        )
        if not is_one_word:
            suffix = next(filter(last.endswith, _SUFFIXES))
            words[-1:] = filter(None, (last.removesuffix(suffix), suffix))
    return words


def get_name_hint(words: list[str]) -> NameHint | None:
    """Classify a name mainly by its last word, which is the head noun in English."""
    if not words:
        return None
    *modifiers, last = words
    if last in _NUMBER_WORDS and not modifiers:
        return None  # `No` can mean a row number, votes against or nitric oxide
    if last in _MARKER_WORDS:
        return _get_marker_hint(get_name_hint(modifiers[-1:]), last)
    if not _TIME_WORDS.isdisjoint(words):
        return "time"
    if not _QUANTITY_WORDS.isdisjoint(words) or words[0] in _NUMBER_WORDS:
        return "quantity"
    if "id" in modifiers:
        return "identifier"
    for hint, nouns in _NOUNS_BY_HINT.items():
        if last in nouns:
            return hint
    return "quantity" if last.endswith("id") else None


def _get_marker_hint(subject_hint: NameHint | None, marker: str) -> NameHint:
    """Classify a name that ends in a `marker` word, given the hint of the word before it."""
    if subject_hint in ("time", "category") or (
        subject_hint == "quantity" and marker not in IDENTIFIER_WORDS
    ):
        return subject_hint
    if marker == "code":
        return (
            "identifier" if subject_hint in ("identifier", "entity") else subject_hint or "category"
        )
    if marker.startswith("name"):
        return "unit" if subject_hint == "unit" else "entity"
    return "identifier"


def is_organization_name(words: list[str]) -> bool:
    """Return whether the name refers to something that contains individuals, such as a school."""
    nouns = (_NOUNS_BY_HINT["entity"] | _NOUNS_BY_HINT["unit"]) - _INDIVIDUAL_WORDS - {"family"}
    return not nouns.isdisjoint(words)


def is_individual_name(words: list[str]) -> bool:
    """Return whether the name is `id` alone, or refers to an individual, as `patient_no` does."""
    subject = [word for word in words if word not in _MARKER_WORDS]
    return words == ["id"] or (len(subject) == 1 and subject[0] in _INDIVIDUAL_WORDS)
