"""Reading the manual's code blocks, and running them as a reader would.

A comment on the line before a block may say `<!-- file: NAME -->` to save it, or `<!-- not run: REASON -->`.
"""

import re
import runpy
import shlex
import subprocess
import sys
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from lnt.service.cli import app
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

_BLOCK = re.compile(r"^(?:<!-- (file|not run): ([^\n]+) -->\n)?```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# These import torch, which takes seconds in a new process.
_HEAVY_COMMAND = re.compile(r"lnt (check|train|run|predict|export) [^$|]*$|python \S+\.py$")
_STRICT_SHELL = 'set -eo pipefail; curl() { command curl --fail-with-body --noproxy "*" "$@"; }\n'


@dataclass(frozen=True)
class Block:
    language: str
    code: str
    file: str | None
    runs: bool


def blocks(page):
    return [
        Block(language, code, note if mark == "file" else None, language in ("sh", "python") and not mark)
        for mark, note, language, code in _BLOCK.findall(page.read_text())
    ]


def follow(page, address):
    """Do all that a page says in the current folder, with `address` for the default service's."""
    names = {}
    for block in blocks(page):
        code = re.sub(r"(127\.0\.0\.1|localhost):8000", address, block.code)
        if block.file:
            Path(block.file).write_text(code)
        elif block.runs and block.language == "python":
            Path("block.py").write_text(code)
            names = runpy.run_path("block.py", names, "__main__")
        elif block.runs:
            _shell(code)


def _shell(script):
    for heavy, lines in groupby(script.splitlines(), lambda line: bool(_HEAVY_COMMAND.match(line))):
        if heavy:
            for line in lines:
                _in_this_process(*shlex.split(line, comments=True))
        else:
            subprocess.run(["bash", "-c", _STRICT_SHELL + "\n".join(lines)], check=True)


def _in_this_process(program, *words):
    with ExitStack() as stack:
        if words[-2:-1] == (">",):
            *words, _, target = words
            stack.enter_context(redirect_stdout(stack.enter_context(Path(target).open("w"))))
        if program == "lnt":
            app(list(words), standalone_mode=False)
        else:
            stack.callback(setattr, sys, "argv", sys.argv)
            sys.argv = list(words)
            runpy.run_path(words[0], run_name="__main__")
