"""Column names and labels as people type them, and as messages quote them."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

_PEOPLE = (
    "subject|subj|patient|participant|person|individual|respondent|user|customer|client|donor"
    "|animal|mouse|speaker|student|household"
)
_SERIAL = " ?(id|no|nr|num|number|code|name|ref|code number)?"
_HOSPITAL = "(hospital|nhs|chart) ?(no|nr|number)"
_PERSON = re.compile(rf"({_PEOPLE}){_SERIAL}|{_HOSPITAL}|usubjid|[psu]?id|mrn")
_RECORD = re.compile(rf"(sample|specimen|record|case|row|serial){_SERIAL}|(full |file ?)?name")
_KEY = re.compile(r"(.* )?(id|uuid|guid|identifier)|id .*|index|idx")
_KIND = re.compile(r"\b(type|category|class|status|level|kind|source|gender|sex|race)\b")


def fold(text: str) -> str:
    """What remains of a text when letter case, width and spacing are ignored."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def as_words(name: str) -> str:
    """PatientID, patient_id and "Patient ID#" are all "patient id"."""
    return " ".join(re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))


def identifier_rank(name: str) -> int:
    """3 if the name says who a row is about, 2 which record it is, 1 for other keys, else 0."""
    words = as_words(name)
    if _PERSON.fullmatch(words):
        return 3
    if _RECORD.fullmatch(words):
        return 2
    return int(bool(_KEY.fullmatch(words)) and not _KIND.search(words))


def find_column(name: str, columns: Sequence[str]) -> str:
    """The column that `name` means: itself, or the only one that differs in case or spacing."""
    if name in columns:
        return name
    matches = [column for column in columns if fold(column) == fold(name)]
    if len(matches) > 1:
        raise ValueError(f"{name!r} could mean {listing(matches)}. Type it exactly.")
    if not matches:
        raise ValueError(no_column(name, columns))
    return matches[0]


def no_column(name: str, columns: Sequence[str]) -> str:
    return f"There is no column {name!r}.{closest(name, columns)} Columns: {listing(columns, 12)}."


def closest(name: str, choices: Iterable[str]) -> str:
    folded = {fold(choice): choice for choice in choices}
    near = difflib.get_close_matches(fold(name), folded, n=1)
    return f" Did you mean {folded[near[0]]!r}?" if near else ""


def listing(texts: Iterable[object], limit: int = 5) -> str:
    """The first few texts, quoted, and a count of the rest."""
    items = [str(text) for text in texts]
    shown = ", ".join(
        repr(item if len(item) <= 60 else item[:57] + "...") for item in items[:limit]
    )
    return shown + (f" and {len(items) - limit:,} more" if len(items) > limit else "")


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"
