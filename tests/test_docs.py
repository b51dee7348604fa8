import re
from pathlib import Path

import pytest

from radaredge.graph.onnx_formulas import FORMULAS
from radaredge.graph.onnx_rules import RULES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_python_example_runs(tiny_bundle, monkeypatch, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    monkeypatch.chdir(tiny_bundle.parent)
    exec(example, {})
    assert len(capsys.readouterr().out.splitlines()) == 2


def test_every_operator_is_listed():
    assert {*RULES, *FORMULAS} - set(re.findall(r"\w+", (ROOT / "docs/own-model.md").read_text())) == {
        "Constant"
    }
