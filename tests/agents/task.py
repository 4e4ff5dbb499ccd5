"""A coding task of 30 turns, and a scripted model that can take any turn of it.

The model keeps no state. It finds its place by counting the results in the history, and takes each edit from
the file as the history shows it, so a history that was damaged on its way leaves the task undone.
"""

import json
import random
import re

from tests.support.vendors import Call, Turn


def plan(files):
    """The files, the stale ones among them, the steps, and the number of turns."""
    names = [f"module_{number:02}.py" for number in range(files)]
    stale = names[1:-1:2]
    steps = [(verb, name) for name in names for verb in (("read", "edit") if name in stale else ("read",))]
    return names, stale, steps, len(steps) + 1


FILES, STALE, STEPS, TURNS = plan(20)
FUNCTIONS = 20, 40
"""The fewest and the most in a file."""
FINISHED = "Every stale limit now has the value that its comment asked for."
_NOUNS = ("order", "invoice", "parcel", "refund", "ticket", "account", "basket", "voucher")


def source(name, *, fixed=False):
    """Python of 200 to 400 lines."""
    chance = random.Random(name)
    old, new = chance.sample(range(100, 1000), 2)
    limit = f"LIMIT = {old}  # should be {new}" if name in STALE and not fixed else f"LIMIT = {new}"
    lines = [f'"""Totals of {name}."""', "", limit]
    for number in range(chance.randint(*FUNCTIONS)):
        noun, field = chance.sample(_NOUNS, 2)
        lines += [
            "",
            "",
            f"def total_{noun}_{number}({noun}s, rate={chance.random():.3f}):",
            f'    """What the open {noun}s come to, each with its {field}."""',
            "    total = 0",
            f"    for {noun} in {noun}s:",
            f'        if {noun}["state"] == "open" and {noun}["age"] < {chance.randint(2, 90)}:',
            f'            total += min({noun}["{field}"] * rate, LIMIT)',
            f"    return round(total, {chance.randint(1, 4)})",
        ]
    return "\n".join(lines) + "\n"


def prepare(workspace):
    """Writes the files, and returns what to ask."""
    workspace.mkdir()
    for name in FILES:
        (workspace / name).write_text(source(name))
    return f"Correct the stale limits in the folder {workspace} and nothing else."


def wrong_files(workspace):
    return [name for name in FILES if (workspace / name).read_text() != source(name, fixed=True)]


def evenly(share):
    """Turns to spoil, each in the middle of its stretch."""
    count = round(TURNS * share)
    return frozenset(int((index + 0.5) * TURNS / count) for index in range(count))


def at_random(share, seed):
    return frozenset(random.Random(seed).sample(range(TURNS), round(TURNS * share)))


def coder(spoiled=(), cheap="haiku|luna"):
    """The script. A model whose name matches `cheap` makes an unusable call on the `spoiled` turns."""

    def script(prompt):
        done = len(prompt.results)
        folder = re.search(r"stale limits in the folder (\S+)", "\n".join(prompt.texts))
        if not folder:
            return Turn("I was given no task.")
        for (verb, name), result in zip(STEPS, prompt.results, strict=False):
            if verb == "read" and f"Totals of {name}" not in result:
                return Turn(f"I cannot go on: reading {name} gave {result[:300]!r}")
        if done in spoiled and re.search(cheap, prompt.model):
            return Turn("I will try something else.", [_unusable_call(prompt.tools)])
        if done >= len(STEPS):
            return Turn(FINISHED)
        verb, name = STEPS[done]
        path = f"{folder[1]}/{name}"
        if verb == "read":
            return Turn(f"Next I will read {name}.", [_read(prompt.tools, path)])
        stale = re.search(r"LIMIT = \d+  # should be (\d+)", prompt.results[-1])
        return Turn(
            f"The limit in {name} is stale.", [_edit(prompt.tools, path, stale[0], f"LIMIT = {stale[1]}")]
        )

    return script


def _taking(tools, *parameters):
    """A tool is known by its parameters, since a gateway may have to rename it."""
    return next(
        (tool for tool in tools if {*parameters} <= {*(tool.schema or {}).get("properties", ())}), None
    )


def _call(tool, **arguments):
    return Call(tool.name, arguments, tool.namespace)


def _unusable_call(tools):
    tool = _taking(tools, "file_path", "offset") or _taking(tools, "cmd") or _taking(tools, "cell_id")
    return _call(tool, guess="This has none of the arguments that the tool requires.")


def _read(tools, path):
    if tool := _taking(tools, "file_path", "offset"):
        return _call(tool, file_path=path)
    command = {"cmd": f"cat {path}", "login": False}
    if tool := _taking(tools, "cmd"):
        return _call(tool, **command)
    return _run_script(tools, f"text((await tools.exec_command({json.dumps(command)})).output);")


def _edit(tools, path, old, new):
    if tool := _taking(tools, "file_path", "old_string"):
        return _call(tool, file_path=path, old_string=old, new_string=new)
    patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
    if tool := _taking(tools, "cmd"):
        return _call(tool, cmd=f"apply_patch <<'END'\n{patch}\nEND", login=False)
    return _run_script(tools, f"text(await tools.apply_patch({json.dumps(patch)}));")


def _run_script(tools, code):
    """Codex's `exec` takes free text. Where a dialect has no such tools, it arrives with one parameter."""
    tool = next(tool for tool in tools if re.search(r"(?<![a-z])exec(?![a-z])", tool.name))
    if tool.schema is None:
        return Call(tool.name, code, tool.namespace)
    [parameter] = tool.schema["properties"]
    return _call(tool, **{parameter: code})
