"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil
from dataclasses import fields, replace
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import dorf
from dorf import simulate
from dorf.cli import COMMANDS, build_app
from dorf.methods import registry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
SHELL = re.compile(r"^```(?:sh|ini)\n(.*?)^```", re.MULTILINE | re.DOTALL)
CALL = re.compile(r"(?:^|uv run (?:--\S+ \S+ )*|\| |&& |ExecStart=\S*/)dorf ([^|&>\n]*)", re.MULTILINE)
NOT_AT_HAND = re.compile(r".*://.*|-|UTHAMO.*|(.*/)?(gestures|wiar|esp32|pi|amplitudes|exercises)")
"""Arguments that stand for hardware, a network or a public data set."""
TINY = {"kernels": 20, "epochs": 1, "steps": 2, "grid": 2}


def text_of(page):
    return page.read_text(encoding="utf-8")


def calls_in(page):
    """The arguments of each `dorf` in the page's shell examples."""
    script = "".join(SHELL.findall(text_of(page))).replace("\\\n", " ")
    return [shlex.split(call, comments=True) for call in CALL.findall(script)]


def command_named(name):
    return typer.main.get_command(build_app([name])).commands[name]


@pytest.fixture(scope="module")
def long_recording():
    return simulate.encode.nexmon_pcap(simulate.stream(["circle", "push-pull"], rest_s=25).capture)


@pytest.fixture
def at_shell(at_desk, long_recording, monkeypatch):
    """The desk with the further files that shell examples name, and with methods that train in a moment."""
    for path in list(Path("recordings").rglob("*.npz")):
        path.with_suffix(".pcap").write_bytes(simulate.encode.nexmon_pcap(dorf.read(path)))
        path.unlink()
    for folder in ("mine", "more", "unlabelled"):
        shutil.copytree("recordings/cho", folder)
    Path("long.pcap").write_bytes(long_recording)

    def create_tiny(name, **settings):
        method = dorf.methods.create(name, **settings)
        return replace(method, **{one.name: TINY[one.name] for one in fields(method) if one.name in TINY})

    monkeypatch.setattr(registry, "create", create_tiny)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(text_of(page))], ids=lambda page: page.name
)
def test_examples_run(page, at_desk):
    Path("example.py").write_text("\n".join(EXAMPLE.findall(text_of(page))), encoding="utf-8")
    runpy.run_path("example.py", run_name="__main__")


@pytest.mark.parametrize("page", [page for page in PAGES if calls_in(page)], ids=lambda page: page.name)
def test_shell_examples_run_or_at_least_parse(page, at_shell):
    for arguments in calls_in(page):
        name, *rest = arguments
        command_named(name).make_context(name, rest)
        if name == "demo" and "--people" not in arguments:
            arguments += ["--people", "3", "--trials", "2"]
        if not any(map(NOT_AT_HAND.fullmatch, arguments)):
            done = CliRunner().invoke(build_app(arguments), arguments, catch_exceptions=False)
            assert done.exit_code == 0, (arguments, done.output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_in_the_text_have_their_options(page):
    for name, rest in re.findall(r"`dorf ([a-z]+)([^`]*)`", text_of(page)):
        known = {
            word for option in command_named(name).params for word in option.opts + option.secondary_opts
        }
        assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", rest)) <= known | {"--help"}, name + rest


def test_the_reference_lists_every_command_and_public_name():
    code = " ".join(re.findall(r"`([^`\n]+)`", text_of(ROOT / "docs/reference.md")))
    names = [*dorf.__all__, *dorf.fast.__all__, *dorf.live.__all__, *dorf.evaluation.__all__]
    names += [f"dorf {name}" for name in COMMANDS]
    assert [name for name in names if not re.search(rf"\b{name}\b", code)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.is_file(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
