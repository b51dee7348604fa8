import re

import pytest
import typer
from typer.testing import CliRunner

from radaredge.cli import app
from radaredge.train.recipe import built_in_recipes

COMMANDS = typer.main.get_command(app).commands


def test_every_command_is_listed_whole_under_its_job():
    text = CliRunner().invoke(app, ["--help"], terminal_width=78).output  # as click fills 80 columns
    listed = re.findall(r"(?m)^  ([a-z]+)  +(.*)", text)
    assert listed == [(name, command.help.splitlines()[0]) for name, command in COMMANDS.items()]
    assert all(re.fullmatch(r"[A-Z].*\w\.", summary) for _, summary in listed)
    assert max(map(len, text.splitlines())) <= 80
    assert re.search(r"Collect data:\n  record .*\n  simulate .*\n  inspect .*\n\nMake a model:\n", text)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_of_every_option_is_a_sentence(name):
    for parameter in COMMANDS[name].params:
        sentence = parameter.help or ""
        assert re.fullmatch(r"[A-Z]\S*( \S+){3,}\.", sentence), parameter.name
        assert not re.match(r"Of |Instead |Such as |May be |An? |\w+:", sentence), parameter.name


def test_the_help_names_every_recipe():
    (recipe,) = (parameter for parameter in COMMANDS["build"].params if parameter.name == "recipe")
    assert set(built_in_recipes()) <= set(re.findall(r"[\w-]+", recipe.help))
