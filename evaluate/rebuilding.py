"""The commands and the recipe that make a bundle's model again."""

from shlex import join

import tomli_w

from ..edge.manifest import Manifest
from ..system.origin import Origin


def commands(manifest: Manifest) -> str:
    """DATA, RUN and BUNDLE stand for paths, which a bundle does not keep."""
    origin = manifest.origin
    budget = ["--max-drop", str(origin.max_drop_points)] if origin.max_drop_points is not None else []
    exporting = ["--board", manifest.board] if manifest.board != "host" else []
    exporting += ["--unknown", "--keep", str(origin.unknown_keep)] if origin.unknown_keep else []
    if origin.recipe is not None:
        paths = ["recipe.toml", "--data", "DATA", "--out", "BUNDLE"]
        steps = [["build", *paths, "--seed", str(origin.seed), *_selections(origin), *budget, *exporting]]
    else:
        paths = [origin.imported or "MODEL", "--out", "RUN", "--data", "DATA"]
        steps = [["import", *paths, *origin.notes.get("import_flags", ())]]
        if budget:
            steps.append(["quantize", "RUN", *budget])
        steps.append(["export", "RUN", "--out", "BUNDLE", *exporting])
    return "\n".join(join(["radaredge", *step]) for step in steps)


def recipe_toml(origin: Origin) -> str:
    """Empty for an imported model."""
    reading = {"reading": origin.notes["reading"]} if "reading" in origin.notes else {}
    return tomli_w.dumps({**(origin.recipe or {}), **reading})


def _selections(origin: Origin) -> list[str]:
    flags = (("--train-where", origin.train_where), ("--test-where", origin.test_where))
    return [word for flag, terms in flags for term in terms for word in (flag, term)]
