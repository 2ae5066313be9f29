"""The tokens that mean a missing value.

A `tokens` parameter is a column's `ParseOptions.missing_tokens`: None selects the defaults.
"""

import re
from collections.abc import Sequence
from unicodedata import normalize

from splitscore.data.raw_table import BoolArray
from splitscore.data.string_array import StringArray

MissingTokens = tuple[str, ...] | None

# Case-sensitive, because Na is sodium and Nan is a name.
_LABEL_TOKENS = (
    r"? NA na N/A n/a N/a N.A. n.a. <NA> NaN nan NAN NaT NULL null Null (null) <null> [NULL] \N "
    "#N/A #NA #NV #NULL! #DIV/0! #VALUE! #REF! #NAME? #NUM!"
)
# Case-insensitive, and only among numbers and dates, where no word is a valid value.
_EXTRA_VALUE_TOKENS = (
    "none nil missing unknown blank (blank) empty undefined - -- --- – — − . .. ... * ?? nd n.d. "
    "n/d k.a. -nan #wert! #zahl! 0000-00-00 0000-00-00t00:00:00"
)
STANDARD_TOKENS = {"", *_LABEL_TOKENS.lower().split()}
_VALUE_TOKENS = {"0000-00-00 00:00:00", *STANDARD_TOKENS, *_EXTRA_VALUE_TOKENS.split()}

MIN_CONTINUOUS_CARDINALITY = 8
"""Fewer unique numbers than this, mixed with words, are categories: 1, 2, 3+ or 2 doors."""

# ISO 3166 countries, among which NA is Namibia; and regions, among which it is North America.
_REGION_CODES = """
AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BS BT
BV BW BY BZ CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC EE EG EH
ER ES ET FI FJ FK FM FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW GY HK HM HN HR HT
HU ID IE IL IM IN IO IQ IR IS IT JE JM JO JP KE KG KH KI KM KN KP KR KW KY KZ LA LB LC LI LK LR LS
LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO MP MQ MR MS MT MU MV MW MX MY MZ NC NE NF NG NI NL
NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN PR PS PT PW PY QA RE RO RS RU RW SA SB SC SD SE SG SH
SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG TH TJ TK TL TM TN TO TR TT TV TW TZ UA UG UM
US UY UZ VA VC VE VG VI VN VU WF WS YE YT ZA ZM ZW UK XK
AN OC EU AP EUW EMEA APAC APJ LATAM LAC MEA MENA ANZ ROW ASIA EUR AMER AMS AFR SEA CEE DACH
"""


def parse_missing_option(entries: Sequence[str]) -> tuple[str, ...]:
    """Return the tokens in the `missing` option: each entry, and its comma-separated pieces."""
    tokens = [token.strip() for entry in entries for token in (entry, *entry.split(","))]
    return tuple(dict.fromkeys(filter(None, tokens)))


def is_missing_token(string: str, tokens: MissingTokens) -> bool:
    """Return whether `string` is a missing value in a numeric or date column."""
    string = string.strip(" \0").strip()
    return string.lower() in _VALUE_TOKENS if tokens is None else not string or string in tokens


def is_none_token(string: str) -> bool:
    """Return whether `string` may mean "none" (as in no discount) instead of "unknown"."""
    return string.strip().lower() in ("none", "nil", "-", "--", "–", "—")


def get_label_missing_tokens(tokens: MissingTokens) -> tuple[str, ...]:
    return ("", *(_LABEL_TOKENS.split() if tokens is None else tokens))


def find_missing_labels(stripped_labels: StringArray, tokens: MissingTokens) -> BoolArray:
    is_missing = stripped_labels.is_in(get_label_missing_tokens(tokens))
    if tokens is None and is_missing.any():
        is_na = stripped_labels.is_in(("NA",))
        if is_na.any() and _are_region_codes(stripped_labels.take(~is_missing)):
            is_missing &= ~is_na
    return is_missing


def _are_region_codes(labels: StringArray) -> bool:
    codes = {normalize("NFKC", label).upper().rstrip(".") for label in labels[:1000]}
    if not codes or codes <= {"SI", "NO"}:  # Spanish or Italian for yes and no
        return False
    return len(codes.intersection(_REGION_CODES.split())) > 0.7 * len(codes)


def parse_numeric_tokens(tokens: tuple[str, ...]) -> list[float]:
    """Return the values of those `tokens` that are plain numbers, such as -999."""
    return [float(token) for token in tokens if re.fullmatch(r"-?\d+(\.\d*)?", token)]
