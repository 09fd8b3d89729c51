"""Random array programs, built line by line on real arrays so that every line is valid."""

import random
import warnings

import numpy as np
import scipy.special

import s2sad

HEADER = """\
import math
import numpy as np
import scipy.special
import s2sad

GAIN = 0.9

def squash(x, axis=-1, gain=2.0):
    return GAIN * x / np.sqrt(math.sqrt(gain) + np.mean(np.abs(x) ** 2, axis=axis, keepdims=True))

"""
SCOPE = {"np": np, "scipy": scipy, "s2sad": s2sad}
exec(HEADER, SCOPE)

LINES = """\
{a} + {b}; {a} * {b}; {a} - 0.5 * {b}; {a} / (2 + np.abs({b}) ** 2); np.sin({a}); {a} * scale
np.tanh(np.real({a})); np.conj({a}) * {b}; np.exp(1j * np.real({a})); np.imag({a} * (1 + 2j))
np.where({r} > 0.1, {a}, {b}); np.maximum({r}, 0.25); np.ones_like({a}) - {a}
{a}[{basic}]; {a}[{basic}] * {b}[{basic}]; {a}[1:] - {a}[:-1]; {a}[::-1] * {a}; {a}.T
{a}[..., None] * {b}; {a}[:, None] - {a}; np.expand_dims({a}, {one}); np.transpose({a}, (1, 2, 0))
{a}[{fancy}]; {a}[{fancy}] * {b}; np.take({a}, i, axis={one}); s2sad.gather({a}, j, axis={one})
np.sum({a}, {along}); {a}.mean({along}); np.max({r}, {along}); {r}.min({along})
np.var({a}, {along}); np.std({a}, ddof=1, axis={one}); np.linalg.norm({a}, axis={one})
scipy.special.logsumexp({r}, {along}); scipy.special.softmax({r}, axis={one})
scipy.special.log_softmax({r}, axis={one}); squash({a}); squash({a}, {one}, 1.5)
s2sad.scatter("{op}", {a}[i], i, size=count); s2sad.scatter("{op}", {a}[j], j, into={a})
np.diff({a}, axis={one}); np.outer({a}, {b}); {a} @ {b}; np.einsum("{subscripts}", {a}, {b})
np.einsum("{subscripts}", {a}, {b}); {update}; {update}; {update}; {update}; {update}
""".replace("\n", ";").split(";")[:-1]
PARAMETERS = "x, y, z, scale, i, j, count"


def arguments(seed, sizes):
    rng = np.random.default_rng(seed)
    dtypes = [("f8", "f8", "f8"), ("f8", "c16", "f8"), ("f4", "f4", "f4"), ("f4", "c8", "f8")]
    arrays = []
    shapes = (sizes, sizes[1:], (sizes[0], 1, 1))
    for shape, dtype in zip(shapes, dtypes[seed % 4], strict=True):
        real, imag = rng.uniform(-1, 1, (2, *shape))
        array = (real + 1j * imag if "c" in dtype else real).astype(dtype)
        layouts = [array, array, array, np.asfortranarray(array), array[::-1]]
        arrays.append(layouts[rng.integers(5)])
    least = min(sizes) - 1
    i, j = rng.integers(-least, least, sizes[-1]), rng.integers(0, least, (2, 1), np.int32)
    return *arrays, 0.75, i, j, max(sizes)


def program(seed, args, length=7):
    """The text of a module with a function `f`, whose result depends on every line."""
    pick = random.Random(seed).choice
    scope = SCOPE | dict(zip(PARAMETERS.split(", "), args, strict=True))
    names, unused, lines = ["x", "y", "z"], [], []

    def index(*parts):
        return ", ".join(pick(parts) for _ in range(pick([1, 2, 2, 3])))

    while len(lines) < length:
        new, recent = f"v{len(lines)}", names + names[-2:] * 2
        reals = [name for name in recent if np.isrealobj(scope[name])]
        fancy = index("i", "i", "j", ":", "1", "...", "None", "1:")
        start = pick(["np.zeros_like({a})", "{a} * 2", "np.full_like({a}, -0.3)"])
        values = pick(["{a}[{fancy}] * 0.9", "{a}[{fancy}]", "scale", "{b}"])
        ufunc = pick(["add", "subtract", "maximum", "minimum"])
        inner = index(":", "1:", ":-1", "1:-1", "...")
        updates = [
            *[f"np.{ufunc}.at({new}, np.s_[{{fancy}}], {values})"] * 3,
            f"{new} {pick('+-*')}= {pick(['{b}', new, f'{new}[::-1]', f'np.sin({new})'])}",
            f"{new}[{inner}] {pick(['', '+'])}= {pick(['scale', '{b}', f'{{a}}[{inner}][::-1]'])}",
        ]
        update = f"{start}; {pick(updates)}; {pick([*updates[3:], 'pass'])}"
        a, b, r = pick(recent), pick(recent), pick(reals)
        text = pick(LINES).strip().replace("{update}", update)
        text = text.format(
            a=a,
            b=b,
            r=r,
            basic=index(":", "1:", ":-1", "::2", "::-1", "0", "-1", "None", "..."),
            fancy=fancy,
            subscripts=pick(["ijk,jk->ik", "ijk,ijk->kj", "jk,ijk->i", "ij,ij->", "ij,kji->ijk"]),
            one=pick([0, 1, -1]),
            along=f"axis={pick([0, 1, -1, (0, -1), None])}, keepdims={pick([True, False])}",
            op=pick(["add", "sub", "mean", "max", "min"]),
        )
        if ".at(" in text and not _is_safe_update(text, ufunc, scope, a, b, fancy):
            continue
        if ":" not in fancy:
            text = text.replace(f"np.s_[{fancy}]", f"({fancy},)")
        try:
            with warnings.catch_warnings(action="error"):
                exec(f"{new} = {text}", scope)
        except (ValueError, IndexError, TypeError, ArithmeticError, RuntimeWarning):
            continue
        if f"{new}[{inner}] " in text and not eval(f"{new}[{inner}]", scope).size:
            continue
        if 0 < np.size(scope[new]) <= 40 * args[0].size and np.ndim(scope[new]) < 6:
            unused = [name for name in unused if name not in text] + [new]
            names.append(new)
            lines.append(f"{new} = {text}")
    totals = [f"np.mean(np.sin(np.real({name} * (1 + 1j))))" for name in unused[:-1]]
    last = f"np.sum(np.abs({unused[-1]} + 3))" if seed % 3 else f"1.5 * {unused[-1]}"
    body = "\n    ".join([*lines, f"return {' + '.join([last, *totals])}"])
    return f"{HEADER}def f({PARAMETERS}):\n    {body}\n"


def _is_safe_update(text, ufunc, scope, a, b, fancy):
    """Leaves out complex extremes and lossy casts, and broadcasts that `ufunc.at` gets wrong."""
    if not np.ndim(scope[a]) or (ufunc.startswith("m") and np.iscomplexobj(scope[a])):
        return False
    is_other = f", {b});" in text
    return not is_other or (np.can_cast(scope[b].dtype, scope[a].dtype) and "j" not in fancy)
