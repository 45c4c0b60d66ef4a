"""Measure the answers to questions. Each module rewrites its tables in docs/questions.md."""

from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "questions.md"
