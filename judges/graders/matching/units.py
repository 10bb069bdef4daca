"""Units, currencies and words for numbers."""

from fractions import Fraction
from typing import NamedTuple


class Unit(NamedTuple):
    dimension: str
    size: Fraction = Fraction(1)
    """Units of one dimension convert by their sizes."""


_SIZES = {
    "length": {
        "mm millimeter millimetre": "0.001",
        "cm centimeter centimetre": "0.01",
        "m meter metre": "1",
        "km kms kilometer kilometre kilómetro": "1000",
        "inch inches": "0.0254",
        "ft foot feet": "0.3048",
        "yd yard": "0.9144",
        "mi mile": "1609.344",
    },
    "mass": {
        "mcg μg microgram": "0.000001",
        "mg milligram": "0.001",
        "g gram": "1",
        "kg kgs kilo kilogram": "1000",
        "tonne": "1000000",
        "oz ounce": "28.349523125",
        "lb lbs pound": "453.59237",
    },
    "time": {
        "ms millisecond": "0.001",
        "s sec second": "1",
        "min minute": "60",
        "h hr hrs hour hora heure stunden": "3600",
        "day día dia jour tage tagen": "86400",
        "week": "604800",
    },
    "calendar": {"month": "1", "yr year": "12"},
    "volume": {"ml milliliter millilitre": "0.001", "l liter litre": "1"},
    "dollar": {"$ usd dollar": "1", "¢ cent": "0.01"},
}
# Each of these converts to nothing else.
_ALONE = (
    *(
        "% percent pct",
        "€ eur euro",
        "£ gbp",
        "¥ jpy yen cny yuan 円 元",
        "₹ inr rupee",
        "₩ krw 원",
        "cad",
        "aud",
        "chf",
    ),
    *(
        "° degree deg",
        "°c celsius",
        "°f fahrenheit",
        "rad radian",
        "km/h kph kmh",
        "mph",
        "gal gallon",
        "square sq",
        "cubic",
    ),
    *("kb kilobyte", "mb megabyte", "gb gigabyte", "tb terabyte"),
    *("hz", "khz", "mhz", "ghz", "w watt", "kw", "kwh", "v volt", "j joule", "kj", "kcal"),
)
_UNITS = {
    name: Unit(dimension, Fraction(size))
    for dimension, sizes in _SIZES.items()
    for names, size in sizes.items()
    for name in names.split()
} | {name: Unit(names.split()[0]) for names in _ALONE for name in names.split()}

PERCENT = _UNITS["%"]
# A word that has two meanings agrees with both.
_SAME_WORD = [{_UNITS["pound"], _UNITS["£"]}, {_UNITS["°"], _UNITS["°c"]}, {_UNITS["°"], _UNITS["°f"]}]

MAGNITUDES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6, "crore": 10**7}
MAGNITUDES |= {"billion": 10**9, "trillion": 10**12, "k": 10**3, "mn": 10**6, "bn": 10**9}
MAGNITUDES |= {
    "万": 10**4,
    "만": 10**4,
    "亿": 10**8,
    "億": 10**8,
    "millionen": 10**6,
    "millones": 10**6,
    "millions": 10**6,
}
MONEY_MAGNITUDES = {"m": 10**6, "b": 10**9, "t": 10**12}

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TEENS = "seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: value for value, word in enumerate(f"{_SMALL} {_TEENS}".split())}
NUMBER_WORDS |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), start=2)}


def unit_named(name: str) -> Unit | None:
    if len(name) > 3 and name not in _UNITS:
        name = name.removesuffix("s")
    return _UNITS.get(name)


def converted(value: Fraction, given: Unit | None, wanted: Unit | None) -> list[Fraction]:
    """What a value in the unit `given` may mean in the unit `wanted`. A missing unit is taken to be the other one."""
    if given == PERCENT and wanted is None:
        return [value, value / 100]
    if given is None and wanted == PERCENT:
        return [value, value * 100]
    if given is None or wanted is None or {given, wanted} in _SAME_WORD:
        return [value]
    if given.dimension == wanted.dimension:
        return [value * given.size / wanted.size]
    return []
