"""The templates of the self-contained pages, and how they write numbers."""

from typing import Any

from jinja2 import BaseLoader, Environment, PackageLoader, StrictUndefined

from anchorline.scoring.reporting import shown


def number(value: float | list[float] | None, digits: int = 2) -> str:
    if value is None:
        return "–"
    if isinstance(value, list):
        return ", ".join(number(each, digits) for each in value)
    return f"{value:z,.{digits}f}".replace("-", "−")


def cut(score: float | None, digits: int) -> str:
    """A reported score, never rounded up into the next level."""
    return "–" if score is None else shown(score, digits).replace("-", "−")


def percent(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:.1f}%"


def p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else number(p, 3)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def environment(loader: BaseLoader) -> Environment:
    """Escapes everything, and has the filters for numbers."""
    made = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {
        "n": number,
        "score": cut,
        "percent": percent,
        "p": p_value,
        "counted": counted,
    }
    return made


TEMPLATES = environment(PackageLoader("anchorline.report"))


def render(template: str, **values: Any) -> str:
    return TEMPLATES.get_template(template).render(values)
