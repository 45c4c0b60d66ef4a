"""Describe the public surface. `python tests/surface.py` prints it, for the record of a release."""

import dataclasses
import enum
import importlib
import inspect
import json

import typer.main

MODULES = ("kblp", "kblp.kernels", "kblp_backends")


def public(names):
    return [name for name in names if not name.startswith("_")]


def parameters(function):
    """List (name, kind, default) for each parameter."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # an exception's constructor is built in
        return []
    return [[p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in found]


def members(kind):
    """Map a class's own attributes to None, and its methods to their parameters."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("kblp")]
    names = public(name for base in ours for name in vars(base))
    names += ["__call__"] * any("__call__" in vars(base) for base in ours)
    if dataclasses.is_dataclass(kind):
        names += public(field.name for field in dataclasses.fields(kind))
    for name in sorted(set(names)):
        member = getattr(kind, name, None)
        yield name, parameters(member) if inspect.isroutine(member) else None


def exported(module):
    own = (n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__)
    return getattr(module, "__all__", None) or public(own)


def library():
    """Map each dotted name to its parameters, or to None if it is not called."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in exported(module):
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            called = callable(value) and not isinstance(value, enum.EnumType)
            found[path] = parameters(value) if called else None
            if inspect.isclass(value):
                found |= {f"{path}.{member}": listed for member, listed in members(value)}
    return found


def command_line():
    """Map each command to (spelling, kind, default) for its arguments and flags."""
    from kblp._cli.app import app

    def described(command):
        return [
            [
                spelling if p.param_type_name == "option" else p.metavar,
                "KEYWORD_ONLY" if p.param_type_name == "option" else "POSITIONAL_ONLY",
                None if p.required else repr(p.default),
            ]
            for p in command.params
            for spelling in p.opts
        ]

    root = typer.main.get_command(app)
    commands = {f"$ kblp {name}": described(command) for name, command in root.commands.items()}
    return {"$ kblp": described(root), **commands}


def surface():
    return library() | command_line()


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(listed)}" for name, listed in surface().items())
    print("{\n" + ",\n".join(lines) + "\n}")
