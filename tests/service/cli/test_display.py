import io
import json
import os
import sys

from lnt_service.cli import display

CSV = "label,note\r\nspäm,\x1b[2J\x9b0m\r\n".encode()


def test_a_terminal_gets_no_control_characters_from_a_file(monkeypatch):
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "w", encoding="utf-8") as output:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdout", output)
        display.print_file(io.BytesIO(CSV))
        output.flush()
        assert [shown.readline().decode() for _ in range(2)] == ["label,note\r\n", "späm,\ufffd[2J\ufffd0m\r\n"]


def test_a_pipe_gets_the_file_exactly_and_json_escapes_every_control_character(capfdbinary):
    display.print_file(io.BytesIO(CSV))
    assert capfdbinary.readouterr().out == CSV
    display.print_json(CSV.decode())
    printed = capfdbinary.readouterr().out.decode()
    assert (printed.strip().isprintable(), json.loads(printed)) == (True, CSV.decode())
