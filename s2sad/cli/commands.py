"""What each command does. A docstring here is that command's help."""

from __future__ import annotations

from argparse import Namespace

from s2sad import survey
from s2sad.checking import check_grad
from s2sad.cli import output
from s2sad.cli.output import Failure
from s2sad.cli.targets import find_target, positional_call, users_code
from s2sad.repeating import Repeater
from s2sad.shipping import write_module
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

    causes = dict(sorted(findings, key=lambda finding: finding.place))
    for place, cause in causes.items():
        output.show(f"{place}\n  {cause}")
    if problem is None:
        varied = ", ".join(target.wrt)
        output.show(f"ok: the gradient of {target.name} in {varied} agrees with differences")
    if problem or causes:
        raise Failure(problem or "the lines above are refused whenever they run")
