"""Write reference.md from the docstrings: ``make docs``."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import kblp

PAGE = Path(__file__).with_name("reference.md")
HEAD = "# Reference\n\nEvery public name. `make docs` writes this page from the docstrings.\n"
SECTION = re.compile(r"^(\w+)\n-+\n", re.MULTILINE)


def signature(thing: object) -> str:
    """Return the arguments and their defaults, without the types."""
    try:
        found = inspect.signature(thing)
    except (TypeError, ValueError):
        return ""
    if not found.parameters or (
        inspect.isclass(thing) and "Parameters" not in inspect.getdoc(thing)
    ):
        return "" if inspect.isclass(thing) else "()"
    own = (p for name, p in found.parameters.items() if name != "self")
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in own]))


def described(thing: object) -> Iterator[str]:
    """Turn a NumPy-style docstring into paragraphs and lists."""
    summary, *sections = SECTION.split((inspect.getdoc(thing) or "").replace("``", "`"))
    yield summary.strip()
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            continue
        entries = re.findall(r"^(\S.*)((?:\n +.*)*)", body, re.MULTILINE)
        items = (
            f"- `{name.partition(' : ')[0]}` {' '.join(text.split())}".rstrip()
            for name, text in entries
        )
        yield "\n".join(items) if title == "Parameters" else f"*{title}*\n\n" + "\n".join(items)


def members(kind: type) -> Iterator[tuple[str, object]]:
    """Yield the public methods and properties that kblp itself defines."""
    for name, member in inspect.getmembers(kind):
        source = member.fget if isinstance(member, property) else member
        own = inspect.isfunction(source) and source.__module__.startswith("kblp")
        if own and not name.startswith("_"):
            yield name, member


def page() -> str:
    """Return the whole page."""
    things = {name: getattr(kblp, name) for name in kblp.__all__ if name != "kernels"}
    extra = [name for name in kblp.kernels.__all__ if name not in things]
    things |= {f"kernels.{name}": getattr(kblp.kernels, name) for name in extra}
    parts = [HEAD.strip()]
    first_in: dict[object, str] = {}  # a method that several classes have is described once
    for name, thing in things.items():
        call = signature(thing) and f"`kblp.{name}{signature(thing)}`"
        parts += filter(None, [f"## {name}", call, *described(thing)])
        shared: dict[str, list[str]] = {}
        for label, member in members(thing) if inspect.isclass(thing) else ():
            if first_in.setdefault(member, name) == name:
                parts += [f"**`.{label}{signature(member)}`**", *described(member)]
            else:
                shared.setdefault(first_in[member], []).append(f"`{label}`")
        parts += [f"As in `{other}`: {', '.join(labels)}." for other, labels in shared.items()]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
