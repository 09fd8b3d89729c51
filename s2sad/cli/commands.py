"""What each command does. A docstring here is that command's help."""

from __future__ import annotations

from argparse import Namespace

from s2sad.api import explaining
from s2sad.api.checking import check_grad
from s2sad.api.gradients import entry_of, grad
from s2sad.api.repeating import Repeater
from s2sad.cli import catalogue, output, survey
from s2sad.cli.output import Failure
from s2sad.cli.shipping import write_module
from s2sad.cli.targets import find_target, positional_call, users_code
from s2sad_rules import UnsupportedError


def transform(options: Namespace) -> None:
    """Write a module with NAME_vjp, NAME_grad and NAME_value_and_grad, or NAME_jvp."""
    targets = [find_target(text, options.wrt, options.args) for text in options.targets]
    if len({target.name for target in targets}) < len(targets):
        raise Failure("two targets have the same name; write them to separate modules")
    try:
        text, warnings = write_module(targets, options.mode == "forward")
    except TypeError as error:
        raise Failure(error) from None
    for warning in warnings:
        output.note(warning)
    if warnings and options.args is None:
        output.note("example arguments, given with --args, may settle these")

    if options.output is None:
        output.show_source(text)
    elif not options.check:
        output.replace(options.output, text)
    elif not output.holds(options.output, text):
        state = "stale" if options.output.exists() else "missing"
        raise Failure(f"{options.output} is {state}; run this again without --check")


def check(options: Namespace) -> None:
    """List the lines that cannot be differentiated, then compare with differences."""
    target = find_target(options.target, options.wrt, options.args)
    function, args, positions = positional_call(target)
    repeater = Repeater(function, args)
    with users_code(f"the plain call of {target.name}"):
        function(*args)
    repeater.reset()

    findings, problem = survey.by_reading(target), None
    with users_code(f"differentiating {target.name}"):
        try:
            check_grad(function, *args, argnums=positions, rtol=options.rtol, jit=options.jit)
        except UnsupportedError as refusal:
            met = survey.by_running(function, args, positions)
            findings += met
            problem = f"{target.name} is refused with these arguments" if met else str(refusal)
        except AssertionError as mismatch:
            problem = f"{mismatch}. If that is at a kink or a jump, try other arguments."

    findings.sort(key=lambda finding: finding.place)
    causes = dict(findings)
    for place, cause in causes.items():
        output.show(f"{place}\n  {cause}")
    if problem is None:
        varied = ", ".join(target.wrt)
        output.show(f"ok: the gradient of {target.name} in {varied} agrees with differences")
    if problem or causes:
        raise Failure(problem or "the lines above are refused whenever they run")


def explain(options: Namespace) -> None:
    """Report by line what is saved, what runs as a kernel, and what stays in Python and why."""
    target = find_target(options.target, options.wrt, options.args)
    gradient = grad(target.function, tuple(target.wrt), jit=options.jit)
    try:
        if target.examples:
            entry_of(gradient, ()).prepare(tuple(target.examples[0]), target.examples[1])
        output.show(explaining.explain(gradient))
    except TypeError as error:
        raise Failure(error) from None


def rules(options: Namespace) -> None:
    """List the functions that s2sad knows by name, and what it can do with each."""
    entries = [entry for entry in catalogue.entries() if options.word.lower() in entry.name.lower()]
    if not entries:
        raise Failure(
            f"no function's name has {options.word!r}. One that is written in Python may work "
            "through its source: try `s2sad check` on a call of it."
        )
    width = max(len("function"), *(len(entry.name) for entry in entries))
    lines = [f"{'function':{width}}  how        complex  forward  device"]
    for entry in entries:
        flags = (entry.complex, entry.forward, entry.device)
        support = "".join("yes      " if flag else "no       " for flag in flags)
        detail = entry.reason if entry.how in ("constant", "refused") else support
        lines.append(f"{entry.name:{width}}  {entry.how:9}  {detail}".rstrip())
    output.show("\n".join(lines))
