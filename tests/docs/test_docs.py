"""Holds the manual to the product: its examples run and print what it shows, and its links lead somewhere."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ["PIPEPLAN_COMMAND"])
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """(command, shown output lines) for each `$` line of the page's console blocks."""
    for block in re.findall(r"^```console\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, _, output = re.sub(r"\\\n", "", example).partition("\n")
            yield command, output.splitlines()


def shows(lines, printed):
    """No lines stand for any output, and `...` for any text."""
    pattern = "\n".join(re.escape(line.rstrip()) for line in lines).replace(re.escape("..."), ".*")
    return not lines or re.fullmatch(pattern, "\n".join(line.rstrip() for line in printed.splitlines()), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_examples_print_what_the_page_shows(page, tmp_path):
    for folder in ("schedules", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "scripts").symlink_to(COMMAND.parent)
    environment = {**os.environ, "PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}", "COLUMNS": "100"}
    for command, lines in examples(page):
        ran = subprocess.run(
            ["bash", "-c", command], cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        printed = ran.stdout.decode()
        assert shows(lines, printed), f"$ {command}\n{printed}"
        assert ran.returncode == 0 or lines, f"$ {command}\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], target


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_rules_page_says_what_explain_says():
    sarif = subprocess.check_output([COMMAND, "check", ROOT / "schedules", "--format", "sarif"])
    sections = re.split(r"^## ", (ROOT / "docs/rules.md").read_text(), flags=re.MULTILINE)[1:]
    explained = []
    for rule in json.loads(sarif)["runs"][0]["tool"]["driver"]["rules"]:
        text = subprocess.check_output([COMMAND, "check", "--explain", rule["id"]], text=True)
        explained.append(text.replace(":", "", 1).split())
    assert [section.split() for section in sections] == explained
