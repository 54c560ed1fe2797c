"""The public surface as plain data. `python surface.py` in a release's checkout prints that release's."""

import dataclasses
import inspect
import json

import typer

import frame_sampling
import hsri_eval
import postprocess
from hsri_eval.cli import app


def _parameters(function):
    """Each with whether it can be given by position, and whether it is required."""
    return [
        f"{'*' if p.kind is p.KEYWORD_ONLY else '**' if p.kind is p.VAR_KEYWORD else ''}{p.name}"
        + ("" if p.default is p.empty else "=")
        for p in inspect.signature(function).parameters.values()
    ]


def _members(cls):
    names = {name for name in dir(cls) if not name.startswith("_")}
    return sorted(names | {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else names)


def surface():
    calls, members = {}, {}
    for package in (hsri_eval, frame_sampling, postprocess):
        for name in package.__all__:
            thing, full_name = getattr(package, name), f"{package.__name__}.{name}"
            members[full_name] = _members(thing) if inspect.isclass(thing) else []
            if callable(thing) and not (inspect.isclass(thing) and issubclass(thing, Exception)):
                calls[full_name] = _parameters(thing)
            for member in members[full_name]:
                if inspect.isfunction(method := getattr(thing, member, None)):
                    calls[f"{full_name}.{member}"] = _parameters(method)
    run = hsri_eval.evaluate("hsri", "baseline:first", data=hsri_eval.demo_data(), limit=1, extractor="rules")
    reached = {
        "settings": run.settings,
        "scores": run.scores,
        "section": run.scores.overall,
        "outcome": run.outcomes[0],
    }
    members |= {name: _members(type(value)) for name, value in reached.items()} | {"row": sorted(run.rows()[0])}
    commands = typer.main.get_command(app).commands
    flags = {
        name: sorted(flag for p in own.params for flag in p.opts + p.secondary_opts) for name, own in commands.items()
    }
    return {"calls": calls, "members": members, "flags": flags}


if __name__ == "__main__":
    print(json.dumps(surface()))
