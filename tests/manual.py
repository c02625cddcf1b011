"""Reading the manual's code blocks, and running them as a reader would.

A comment on the line before a block may say `<!-- file: NAME -->` to save it, or `<!-- not run: REASON -->`.
"""

import io
import os
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from unittest.mock import patch

from lnt_service.cli import app
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

_BLOCK = re.compile(r"^(?:<!-- (file|not run): ([^\n]+) -->\n)?```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# A new process would spend longer on its imports than on its work.
_OWN_COMMAND = re.compile(r"(\w+=\$\()?lnt |python \S+\.py")
_ASSIGNMENT = re.compile(r"(\w+)=\$\((lnt .*)\)")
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


@patch.dict(os.environ)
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
    for own, lines in groupby(script.splitlines(), lambda line: bool(_OWN_COMMAND.match(line))):
        if not own:
            subprocess.run(["bash", "-c", _STRICT_SHELL + "\n".join(lines)], check=True)
            continue
        for line in lines:
            if assignment := _ASSIGNMENT.match(line):
                with redirect_stdout(io.StringIO()) as printed:
                    _in_this_process(assignment[2])
                os.environ[assignment[1]] = printed.getvalue().strip()
            else:
                _in_this_process(line)


def _in_this_process(line):
    program, *words = shlex.split(os.path.expandvars(line), comments=True)
    with ExitStack() as stack:
        if words[-2:-1] == [">"]:
            *words, _, target = words
            stack.enter_context(redirect_stdout(stack.enter_context(Path(target).open("w"))))
        if program == "lnt":
            app(words, standalone_mode=False)
        else:
            stack.callback(setattr, sys, "argv", sys.argv)
            sys.argv = words
            runpy.run_path(words[0], run_name="__main__")
