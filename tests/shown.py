"""Run the examples on a page of the manual, and compare what they print with what the page shows.

A page shows an output in three ways: a comment that ends a line with a ``print``, a ``text`` block
straight after a ``python`` block, and the lines under a command in a ``console`` block. In each,
``...`` stands for anything, and a decimal for any number that rounds to it. A remark on a ``print``
therefore goes on a line of its own.
"""

import ast
import io
import re
import shlex
import subprocess
import sys
import tokenize
from collections import defaultdict
from contextlib import redirect_stdout
from dataclasses import dataclass
from decimal import Decimal
from inspect import currentframe
from types import ModuleType

from typer.testing import CliRunner

from kblp._cli.app import app

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
STEP = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
DECIMAL = r"-?\d+\.\d+(?:e[-+]?\d+)?"
NUMBER = r"(?<![\d.-])(-?\d++(?:\.\d*+)?(?:e[-+]?\d++)?)"


@dataclass(frozen=True)
class Output:
    line: int
    shown: str
    printed: str

    @property
    def agrees(self):
        """Tell whether the printed text is the shown one. Runs of spaces count as one."""
        shown, printed = (_tidy(text) for text in (self.shown, self.printed))
        # A decimal that runs into "..." is the start of the printed one, and is not rounded.
        parts = re.split(rf"(\.\.\.|(?<![\w.])(?>{DECIMAL})(?!\.))", shown)
        texts, marks = parts[::2], parts[1::2]
        patterns = [".*" if mark == "..." else NUMBER for mark in marks]
        pattern = "".join(re.escape(a) + b for a, b in zip(texts, [*patterns, ""], strict=True))
        found = re.fullmatch(pattern, printed, re.DOTALL)
        decimals = [mark for mark in marks if mark != "..."]
        return found is not None and all(map(_rounds_to, found.groups(), decimals))


def _tidy(text):
    """Drop the spaces that only pad columns and arrays. A line's indent stays, for carets."""
    text = re.sub(r"(?<=\S) +", " ", text.strip("\n"))
    return re.sub(r"(?<=\[) | (?=\]|$)", "", text, flags=re.MULTILINE)


def _rounds_to(printed, shown):
    last_place = Decimal(1).scaleb(Decimal(shown).as_tuple().exponent)
    return abs(Decimal(printed) - Decimal(shown)) <= last_place / 2


def outputs(page, name):
    """Run a page's blocks in order, and yield each output that it shows."""
    sys.modules["__docs__"] = ModuleType("__docs__")  # a file names a family by its module
    namespace = vars(sys.modules["__docs__"])
    printed = None  # by the block before, if that was Python
    end = 0
    for block in BLOCK.finditer(page):
        language, body = block.groups()
        line = page.count("\n", 0, block.start(2)) + 1
        adjacent = not page[end : block.start()].strip()
        if language == "text" and printed is not None and adjacent:
            yield Output(line, body, printed)
        printed = None
        end = block.end()
        if language == "python":
            code = "\n" * (line - 1) + body  # so that a traceback has the page's line numbers
            printed, by_line = _run_python(code, name, namespace)
            for lines, comment in _comments_on_prints(code):
                yield Output(lines[0], comment, "".join(by_line[k] for k in lines))
        elif language == "console":
            assert body.startswith("$ "), f"{name}, line {line}: a command must come first"
            for step in STEP.finditer(body):
                yield Output(line + body.count("\n", 0, step.start()), step[2], _run(step[1]))


def _run_python(code, name, namespace):
    """Return all that the code prints, and what each of its lines does."""
    by_line = defaultdict(str)

    def record(*values, **options):
        text = io.StringIO()
        print(*values, **options, file=text)
        by_line[currentframe().f_back.f_lineno] += text.getvalue()
        print(text.getvalue(), end="")

    namespace["print"] = record
    with redirect_stdout(io.StringIO()) as whole:
        exec(compile(code, name, "exec"), namespace)
    return whole.getvalue(), by_line


def _comments_on_prints(code):
    """Yield the lines of each call of print that ends in a comment, and that comment."""
    tokens = tokenize.generate_tokens(io.StringIO(code).readline)
    comments = {token.start[0]: token.string for token in tokens if token.type == tokenize.COMMENT}
    for node in ast.walk(ast.parse(code)):
        prints = isinstance(node, ast.Call) and getattr(node.func, "id", None) == "print"
        if prints and node.end_lineno in comments:
            lines = range(node.lineno, node.end_lineno + 1)
            yield lines, comments[node.end_lineno].removeprefix("#").strip()


def _run(command):
    program, *arguments = shlex.split(command)
    if program != "kblp":
        return subprocess.check_output(command, shell=True, text=True)
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout
