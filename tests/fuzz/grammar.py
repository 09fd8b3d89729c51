"""What random programs are made of.

A template's `{x}` is an expression of type x, `{X}` a variable of that type, and `{@x}` an array of
that type that may share memory with a variable. `{=}` repeats the template's first hole, `#` is a
name of its own, and `...` on a line of its own is a block. The types:

    s  real scalar      z  complex scalar      i  index from -3 to 2    l  list of real scalars
    v  real, shape 3    w  complex, shape 3    k  index array, shape 3  r  list of `v`
    m  real, 3 by 3     e  real, any shape     q  mask, shape 3         d  dict of "s" and "v"
    c  condition        p  function of an `s`  o  object with .s and .v
    h  real, shape 2 or 1                      j  list of `o`
    n  `Pair`, with operators                  g  finite iterable of `s`

Each program uses a few topics and only some of their templates, so that the same few constructs
meet in many ways.
"""

import re

VARIABLES = {
    "s": ["a", "b", "c"],
    "v": ["u", "v", "x"],
    "m": ["m", "n"],
    "z": ["z"],
    "w": ["w", "y"],
    "e": ["e"],
    "i": ["i", "j"],
    "k": ["index"],
    "q": ["mask"],
    "l": ["items"],
    "r": ["rows"],
    "d": ["table"],
    "o": ["state", "other"],
    "j": ["crowd"],
    "n": ["pair"],
    "p": ["act", "react"],
}

# How a local variable starts. Every function has the parameters `a` and `u`.
STARTS = {
    "s": ["0.0", "0", "1.5", "a", "a * a", "u[1]", "np.sum(u)"],
    "v": [
        "np.zeros(3)",
        "np.ones(3)",
        "K * 2",
        "np.zeros_like(u)",
        "u",
        "u.copy()",
        "u * a",
        "u[::-1]",
    ],
    "m": ["np.zeros((3, 3))", "np.eye(3)", "np.outer(u, G)", "np.full((3, 3), a)", "(H * u).T"],
    "z": ["0j", "a * 1j", "complex(a, u[0])"],
    "w": ["np.zeros(3, complex)", "u * (1 + 2j)", "np.exp(1j * u)", "u.astype(complex)"],
    "e": ["0.0", "a", "u", "np.zeros(1)"],
    "i": ["0", "1", "2"],
    "k": ["np.array([2, 0, 2])", "np.argsort(u)", "np.arange(3)"],
    "q": ["u > 0", "np.array([True, False, True])"],
    "l": ["[a, 0.5, u[0]]", "[0.0] * 3", "list(u)", "[a] * 3"],
    "r": ["[u, u * a]", "[np.zeros(3), np.ones(3)]", "[np.ones(3)] * 2"],
    "d": ["{'s': a, 'v': u}", "dict(s=0.0, v=np.zeros(3))"],
    "o": ["State(a, u)", "State(0.5)", "Damped(a, u)", "Tank(a, u * 2)", "SHARED"],
    "j": ["[State(a, u), Tank(0.5, u * a)]", "[State(t) for t in u]", "[State(a)] * 2"],
    "n": ["Pair(a)", "Pair(u[0], a)", "Pair(0.5, 0.2)"],
    "p": ["np.sin", "math.tanh", "lambda t: t * t", "accumulator(a)", "lambda t: t * a"],
}

# How a variable, whose name is `$`, counts in the loss.
LOSSES = {
    "s": ["$", "math.sin($)"],
    "v": ["np.sum(K * $)", "K @ $", "np.sum(np.sin($ + K))", "$[0] - $[1] * $[2]"],
    "m": ["np.sum(np.sin($ + K) * K[:, None])", "K @ $ @ K[::-1]"],
    "z": ["($ * (0.3 + 0.8j)).real", "abs($ + 3)"],
    "w": ["np.sum($ * (K + 0.4j)).imag", "np.sum(np.abs($ + K) ** 2)"],
    "e": ["np.sum(np.sin($))"],
    "l": ["sum($) + $[0] * $[-1]"],
    "r": ["K @ $[0] - np.sum($[-1])"],
    "d": ["$['s'] + K @ $['v']"],
    "o": ["$.s + K @ $.v"],
    "j": ["$[0].s + $[-1].energy", "sum(t.s * t.v[0] for t in $)"],
    "n": ["$.p - $.q * $.p"],
}

PRELUDE = """\
import cmath, collections, contextlib, copy, dataclasses, functools, itertools, math, operator
import types
import numpy as np
from tests.fuzz.given import *
"""

# What a template's holes become once the nesting is deep enough.
LEAVES = {
    "s": ["{S}", "{S}", "{S}", "{V}[{i}]", "{V}[{i}]", "0.6", "1.3"],
    "v": ["{V}", "{V}", "{V}", "{V}", "{V}", "(K + 1)"],
    "m": ["{M}"],
    "z": ["{Z}"],
    "w": ["{W}"],
    "e": ["{E}", "{S}", "{V}"],
    "h": ["{V}[1:]", "{V}[:-1]", "{V}[1:]", "{V}[:1]"],
    "i": ["{I}", "{I}", "0", "1", "2", "(-1)"],
    "k": ["{K}", "[2, 0, 1]", "[1, 1, 0]"],
    "q": ["{Q}", "({V} > 0.1)"],
    "c": ["{S} > 0.1", "{V}[{i}] < {S}", "{I} == 1"],
    "l": ["{L}"],
    "r": ["{R}"],
    "d": ["{D}"],
    "o": ["{O}"],
    "j": ["{J}"],
    "n": ["{N}"],
    "g": ["{V}", "terms({V}, {S})", "({S}, {S})", "(t * {S} for t in {V})"],
    "p": ["{P}"],
    "@v": ["{V}"],
    "@m": ["{M}"],
    "@w": ["{W}"],
}


def templates(text):
    """Templates apart by ` | ` or a line break; within one, ` ; ` is a line break."""
    lines = re.sub(r" ;\n +", " ; ", text).strip().splitlines()
    parts = (part for line in lines for part in line.strip().split(" | "))
    return [part.replace(" ; ", "\n") for part in parts]


_TOPICS = {
    "scalars": {
        "s": """({s} + {s}) | ({s} - {s}) | ({s} * {s}) | ({s} * {s}) | ({s} / (2 + {s} ** 2))
            (-{s}) | (+{s}) | math.sin({s}) | np.cos({s}) | np.tanh({s}) | math.exp(-{s} ** 2)
            abs({s}) | max({s}, {s}) | min({s}, {s}, 0.4) | float({s}) | ({s} * {i}) | ({s} * 1.0)
            math.sqrt(1 + {s} ** 2) | math.hypot({s}, 1.0) | ({s} % 0.77) | (1.5 ** np.sin({s}))""",
        "i": "(({i} + 1) % 3) | (({I} - {I}) % 3) | int({s} > 0.2)",
        "c": "{s} > {s} | not {c} | ({c} and {c}) | ({c} or {c}) | -0.5 < {s} < 0.9 | {i} < {i}",
        "do": """{S} = {s} | {S} = {s} | {S} += {s} | {S} -= {s} | {S} *= {s} | {S} = {S}
            {S}, {S} = {s}, {s} | {S} = {S} = {s} | {I} = {i} | {S} /= 2 + {s} ** 2""",
    },
    "elements": {
        "s": "{V}[{i}] | {V}[{i}] | {M}[{i}, {i}] | {M}[{i}][{i}] | G[{i}]",
        "do": """{@v}[{i}] = {s} | {@v}[{i}] += {s} | {@v}[{i}] *= {s} | {@m}[{i}, {i}] = {s}
            {@m}[{i}, {i}] -= {s} | {@m}[{i}][{i}] *= {s} | {@v}[{i}] = 0.0
            {V}[{i}], {V}[{i}] = {V}[{i}], {V}[{i}] | {S} = {V}[{i}] = {s}""",
    },
    "branches": {
        "s": "({s} if {c} else {s}) | ({s} or {s})",
        "v": "({v} if {c} else {v})",
        "@v": "({@v} if {c} else {@v})",
        "do": """if {c}: ; ... | if {c}: ; ... ; else: ; ... | if {c}: ;     return {s}
            if {c}: ; ... ; elif {c}: ; ... ; else: ; ... | if {c}: ; ... ;     return {s}
            match {i}: ;     case 0: ;     ... ;     case 1: ;     ...""",
    },
    "loops": {
        "do": """for {I} in range(3): ; ... | for {I} in range(3): ; ... | for _ in range(2): ; ...
            for {I} in range({i}): ; ... | for {I} in range(2, -1, -1): ; ...
            for {I} in range(3): ;     for {I} in range(1, 3): ;     ...
            for {I} in range(2): ; ... ; else: ;     {S} = {s}
            # = 0 ; while # < 3 and {c}: ;     # += 1 ;     ...
            # = 0 ; while True: ;     # += 1 ;     if # > 2: ;         break ;     ...""",
        "exit": """if {c}: ;     break | if {c}: ;     continue
            if {c}: ;     {S} = {s} ;     break | if {c}: ;     {V} = {v} ;     continue""",
    },
    "iteration": {
        "s": """sum({S} * t for t in {v}) | sum([t * t for t in {v} if t > 0]) | max({v})
            sum(p * t for p, t in zip({v}, {v})) | ({S} := {s})""",
        "v": "np.array([{s} * t for t in {V}])",
        "do": """for {S} in {v}: ; ... | for {I}, {S} in enumerate({v}): ; ...
            for {S}, {S} in zip({v}, {v}): ; ... | for {V} in {m}: ; ...
            for {S} in reversed({v}): ; ... | for {V} in ({v}, {v}): ; ...
            {S}, {S}, {S} = {v} | {V}, {V}, _ = {m} | {S}, *_ = {v}""",
    },
    "arrays": {
        "s": """np.sum({v}) | ({v} @ {v}) | {v}.mean() | np.max({v}) | np.prod({v})
            np.linalg.norm({v}) | np.dot({v}, {v}) | {v}[{i}] | {v}[{i}].item()""",
        "v": """({v} + {v}) | ({v} * {v}) | ({v} * {s}) | ({s} - {v}) | np.sin({v}) | (-{v})
            np.tanh({v}) | ({v} / (2 + {v} ** 2)) | {v}.copy() | np.array([{s}, {s}, 0.3])
            np.cumsum({v}) | np.roll({v}, 1) | np.maximum({v}, {v}) | np.where({q}, {v}, {s})
            np.abs({v}) | np.full(3, {s}) | np.zeros(3) | np.clip({v}, -0.45, 0.85) | np.sort({v})
            np.concatenate([{v}[1:], {v}[:1]]) | np.exp(-{v} ** 2) | ({v} + 0) | ({v} * {v}[:1])""",
        "do": "{V} = {v} | {V} = {v} | {V} = {V} * {s} + {v} | {V}, {V} = {v}, {v}",
    },
    "matrices": {
        "s": "np.trace({m}) | {m}.sum() | {m}[{i}, {i}]",
        "v": "({m} @ {v}) | {m}.sum(axis=0) | np.mean({m}, axis=1) | np.diag({m}).copy()",
        "m": """({m} * {v}) | ({m} + {v}[:, None]) | np.outer({v}, {v}) | np.sin({m} @ {m})
            np.stack([{v}, {v}, {v}]) | ({m} - {m}.T) | {m}.copy() | ({m} * {s})
            ({m} - {m}.max(axis=1, keepdims=True)) | np.broadcast_to({v}, (3, 3)).copy()""",
        "do": """{M} = {m} | {M} += {m} | {M} *= {v} | {@m}[{i}] = {v} | {@m}[:, {i}] += {v}
            {@m}[1:, :2] = {m}[:2, 1:] | {@m}[:] = {v} | np.fill_diagonal({@m}, {s})""",
    },
    "views": {
        "@v": """{@v}[::-1] | {@v}[:] | {@m}[{i}] | {@m}[:, {i}] | np.asarray({@v}) | G
            {@m}.reshape(-1)[2:5] | {@m}.ravel()[::4] | {@v}.reshape(3, 1)[:, 0] | {@v}.view()
            np.ascontiguousarray({@v}) | {@v}.astype(float, copy=False) | np.flip({@v}) | {@v}.real
            {@v}[None].squeeze()""",
        "@m": "{@m}.T | {@m}[::-1] | {@m}[:, ::-1] | np.swapaxes({@m}, 0, 1) | H",
        "v": "{@v} | {@v} | {@v}",
        "m": "{@m} | {@m}",
        "do": """{V} = {@v} | {V} = {@v} | {V} = {V} | {M} = {@m} | {V}, {V} = {V}, {V}
            u, v = v, u""",
    },
    "writes": {
        "do": """{V} += {v} | {V} *= {v} | {V} -= {s} | {V} *= {s} | {V} /= 2 + {v} ** 2
            {@v}[:] = {v} | {@v}[...] = {s} | {@v}[1:] = {v}[:-1] | {@v}[:2] += {v}[1:]
            {@v}[::2] *= {s} | {@v}[1:] *= {@v}[:-1] | {@v}[:] = 0.5 | {V} **= 2
            {@v}[:2] = [{s}, {s}] | {@v}[{i} :] = {s} | {V} *= 1.5 | {V} += 1""",
    },
    "selections": {
        "s": "np.sum({v}[{q}]) | {v}[{K}[{i}]] | np.sum({v}, where={q})",
        "v": "{v}[{k}] | ({v} * {q}) | np.take({v}, {k}) | {m}[{k}, {k}] | np.where({q}, {v}, {v})",
        "q": "(~{q}) | ({q} & {q}) | ({v} > {s})",
        "do": """{@v}[{q}] = {s} | {@v}[{q}] *= {s} | {@v}[{Q}] = {v}[mask] | {@v}[{k}] = {v}
            {@v}[{k}] += {v} | {@v}[{k}] *= {s} | np.add.at({@v}, {k}, {v}) | {Q} = {q}
            {Q}[:] = {q} | {Q}[{i}] = {c} | {K}[{i}] = {i} | {K}[:] = {K}[::-1] | {K}.sort()
            np.multiply.at({@v}, {k}, {s}) | {@m}[{k}, {k}] = {v} | {@m}[{q}] = {v} | {Q} ^= {q}""",
    },
    "in-place calls": {
        "v": "np.add({v}, {v}, out={@v}) | np.sin({v}, out={@v})",
        "do": """np.multiply({v}, {v}, out={@v}) | np.tanh({v}, out={@v}) | np.copyto({@v}, {v})
            np.subtract({v}, {s}, {@v}) | np.multiply({v}, {s}, out={@v}, where={q})
            {@v}.fill({s}) | {@v}.sort() | np.put({@v}, {k}, {v}) | np.cumsum({v}, out={@v})
            np.copyto({@v}, {s}, where={q}) | np.matmul({m}, {v}, out={@v})
            np.putmask({@v}, {q}, {v}) | np.clip({v}, -0.45, 0.85, out={@v})
            np.sum({m} * 1.0, axis=0, out={@v})""",
    },
    "complex": {
        "s": "{z}.real | {z}.imag | abs({z}) | np.angle({z} + 9) | np.vdot({w}, {w}).real",
        "v": "{w}.real | np.imag({w}) | np.abs({w})",
        "@v": "{@w}.real | {@w}.imag",
        "@w": "{@w}[::-1]",
        "z": """({z} * {z}) | ({z} + {s}) | ({s} * 1j) | complex({s}, {s}) | {z}.conjugate()
            cmath.exp(1j * {s}) | {w}[{i}] | np.sum({w}) | ({z} / (2j + {s})) | ({w} @ {v})""",
        "w": """({w} * {w}) | ({w} * {v}) | ({v} * {z}) | ({w} - {z}) | np.conj({w}) | {@w}
            np.exp(1j * {v}) | np.fft.fft({w}) | np.fft.ifft({v}) | ({v} + 1j * {v}) | ({w} ** 2)
            ({m} @ {w}) | np.where({q}, {w}, {v})""",
        "do": """{Z} = {z} | {Z} *= {z} | {Z} += {s} | {Z} = {s} | {W} = {w} | {W} *= {w}
            {W} += {v} | {@w}[{i}] = {z} | {@w}[{i}] = {s} | {@w}[:] = {v} | {@w}[{k}] *= {z}
            {@w}.real = {v} | {@w}.imag *= {v} | np.conjugate({w}, out={@w})""",
    },
    "changing shapes": {
        "s": "np.sum({e}) | np.mean({e})",
        "e": """({e} * {e}) | ({e} + {e}) | np.sin({e}) | {s} | {v} | {m} | {v}[:, None] | {v}[:1]
            np.array({s}) | {V}[{i}, ...] | ({e} if {c} else {e}) | np.float64({s}) | {i}""",
        "do": "{E} = {e} | {E} = {E} * {e} | {E} *= {s} | {E} += {s} | {E} = {E} + {e}",
    },
    "lists": {
        "s": "{l}[{i}] | sum({l}) | max({l})",
        "v": "np.array({l}[-3:]) | sum({r}) | np.sum({r}, axis=0) | ({V} * {l}[:3])",
        "@v": "{R}[0] | {R}[-1]",
        "l": "[{s}, {s}, {s}] | {l}[::-1] | [t * {S} for t in {l}] | sorted({l}) | {v}.tolist()",
        "r": "[{v}, {v}] | list({m})",
        "do": """{L}.append({s}) | {L}[{i}] = {s} | {L}[{i}] *= {s} | {L} = {l} | {L} += [{s}]
            {L}.reverse() | {L}.insert(0, {s}) ; {S} = {L}.pop() | {R}.append({v}) | {R} = {r}
            {R}[0] = {v} | {R}[-1] += {v} | for {S} in {L}[:3]: ; ...
            for {V} in {R}[:2]: ; ...""",
    },
    "objects": {
        "s": "{d}['s'] | {o}.s | {o}.energy | {O}.advance({s})",
        "@v": "{D}['v'] | {O}.v",
        "v": "{d}['v'] | {o}.v",
        "d": "dict({d}) | dict(s={s}, v={v})",
        "o": "State({s}, {v})",
        "do": """{D}['s'] = {s} | {D}['s'] *= {s} | {D}['v'] = {v} | {D}['v'] += {v} | {D} = {d}
            {O}.s = {s} | {O}.s += {s} | {O}.v = {v} | {O}.v *= {s} | {O} = {o} | {O}.advance({s})
            {D}.update(s={s})""",
    },
    "lambdas": {
        "s": "{P}({s}) | {P}({s}) | (lambda t: t * {S})({s}) | sum(map({P}, {v}))",
        "do": """{P} = lambda t: t * {S} | {P} = lambda t, k={s}: t + k * k | {P} = np.cos
            {P} = lambda t: {V}[{i}] * t""",
    },
    "stencils": {
        "h": """({h} * {h}) | ({h} - {h}) | ({h} * {h} + {h}) | np.sin({h}) | ({h} * {s}) | {v}[2:]
            {v}[1:-1] | {m}[1:, 0] | ({h} * 1j + {h}).imag | ({h} / np.arange(1, 3))
            {h}.copy()""",
        "s": "np.sum({h} * {h}) | np.sum({h}[:, None] * {h}) | np.sum({m}[1:, :-1] * {h} + {h})",
        "do": """{@v}[1:] = {h} | {@v}[:-1] += {h} | {@v}[1:] *= {h} | {S} += np.sum({h})
            # = {h} ; ... ; {@m}[1:, :-1] -= # * {h}[:, None]
            # = {h} * {h} ; {S} = np.mean(# ** 2)""",
    },
    "undefined values": {
        "s": """np.sum(np.log({V})[{=} > 0]) | (np.sqrt({S}) if {=} > 0 else {s})
            np.nansum(np.sqrt({v} - 0.05)) | max(0.2, np.sqrt({s}))
            np.log({V})[np.argmax({=})]""",
        "v": """np.where({V} > 0, np.sqrt({=}) * {s}, {v}) | np.fmax(np.log({v}), {s})
            np.nan_to_num(np.sqrt({v} - 0.05) * {v})""",
        "do": """# = np.log({S}) * {s} ; if {=} > 0: ;     {S} = #
            # = np.sqrt({V}) * {v} ; #[{=} <= 0] = {s} ; {V} = #
            # = {S} ; {=} = np.sqrt(-1.0 - {=} ** 2) * {s} ; {=} = #
            # = np.log({V}) ; # *= {v} ; {S} = np.sum(#[{=} > 0])""",
    },
    "other sizes": {
        "s": """np.sum({v}[: {i}] ** 2) | np.sum({m}[{i} :, :2] * {v}[:2]) | len({v}[{i} :])
            np.sum(np.sin({v}[:1] + {m}[:, :1] * {v}[:2])) | np.diff({v}).prod()
            np.lib.stride_tricks.sliding_window_view({v}, 2)[1, 0]""",
        "v": """np.append({v}, {s})[1:] | np.broadcast_to({s}, 3) | np.tile({v}[:1], 3)
            np.broadcast_to({v}, (2, 3)).sum(0) | np.hstack([{s}, {v}[:2]]) | (np.arange(3) * {s})
            np.linspace({s}, {s}, 3) | np.split(np.repeat({v}, 2), 2)[1]
            (np.atleast_1d({s}) * {v}) | (np.expand_dims({s}, 0) + {v})""",
        "do": """# = np.broadcast_to({V}, (2, 3)) ; ... ; {S} = np.sum(#[1] * #[0])
            # = np.zeros(3, int) ; #[:] = 3 * {v} ; {V} = # * {v}
            # = np.array({s}) ; ... ; # *= {s} ; {S} = #[()]
            # = np.empty((2, 3)) ; #[0] = {v} ; #[1] = {s} ; {V} = #[{i} % 2]
            # = {V}[:0] ; for _ in range(3): ;     # = np.append(#, {s}) ; {V} = #""",
    },
    "bindings": {
        "s": "({s}, {s})[{I} % 2] | divmod({s}, 0.77)[1] | math.prod([{s}, {s}]) | pow({s}, 2)",
        "do": """# = None ; if {c}: ;     # = {s} ; ... ; if # is not None: ;     {S} += #
            # = None ; for _ in range(2): ;     # = {v} if # is None else # * {v} ; {V} = #
            # = {S}, {V} ; ... ; {S}, {V} = # | ({S}, {V}), {S} = ({s}, {v}), {s}
            # = {s} ; ... ; {S} = # * {s} ; del # | # = {v} ; ... ; {V} = # * {v}
            # = () ; for _ in range(2): ;     # += ({s},) ; {S} = #[0] * #[1]
            # = [[{s}], [{s}]] ; #[0].append({s}) ; {S} = #[0][1] * #[1][0]
            # = {c} ; ... ; if #: ; ... | assert {s} < 1e9""",
    },
    "calls": {
        "s": """power({s}, {I}) | blend({s}) | blend({s}, weight={s}) | blend({s}, {s}, {s})
            blend(*{v}) | functools.reduce(blend, {v}) | first({s}, {v}) | sum(terms({v}, {s}))
            functools.partial(blend, weight={s})({s}) | first({v}[{i}], {s})""",
        "v": "blend({v}, weight={s}) | first({v}, {s}) | power({v}, 2) | scaled({@v}, {s})",
        "@v": "first({@v}, {v})",
        "do": """scaled({@v}, {s}) | for {S} in terms({v}, {s}): ; ... | scaled(*[{V}, {s}])
            (scaled if {c} else blend)({V}, {s})""",
    },
    "handlers": {
        "do": """
            try: ; ... ;     if {c}: ;         1 / 0 ;     ... ; except ArithmeticError: ; ...
            try: ; ... ; finally: ;     {S} = {s} | with np.errstate(all='ignore'): ; ...
            try: ;     {S} = checked({s}) ;     ... ; except Refused: ; ... ; else: ; ...
            try: ;     {S} = {O}.spend({s}) ; except Refused as #: ;     {S} *= #.args[0]
            try: ; ... ;     checked({s}) ; except (KeyError, Refused): ; ... ; finally: ; ...
            try: ;     if {c}: ;         return {s} ;     ... ; finally: ;     {V}[{i}] *= {s}
            try: ; ... ;     if {c}: ;         raise Refused ;     ... ; except Exception: ; ...
            try: ;     {S} = {V}[{I} + 2] ;     ... ; except IndexError: ;     {S} = {s}
            try: ;     {S} = math.log({s}) ;     ... ; except ValueError: ; ...
            try: ;     for {S} in {g}: ;         {S} += checked({s}) ; except Refused: ; ...
            with contextlib.suppress(Refused): ; ... ;     {S} = checked({s}) ;     ...
            with {o} as {O}: ; ... ;     {S} = checked({s}) | with {O}: ; ...
            with shifted({o}, {s}) as {S}: ; ...""",
        "exit": "try: ;     {S} = checked({s}) ; except Refused: ;     continue",
    },
    "classes": {
        "s": """{o}.s | {o}.energy | {o}.advance({s}) | {o}({s}) | {o}[{i}] | sum({o}) | {o}.gain
            getattr({o}, 's') | getattr({o}, 'lost', {s}) | State.advance({o}, {s})""",
        "c": "{O} is {o} | isinstance({o}, State) | type({o}) is Tank",
        "@v": "{o}.v",
        "o": """Damped({s}, {v}) | Tank({s}, {@v}) | State(v={@v}, s={s}) | Tank.level({s})
            {o}.level({s}) | {o}.trade({o}) | ({o} if {c} else {o}) | copy.copy({o}) | SHARED
            copy.deepcopy({o}) | first({o}, {s}) | dataclasses.replace(State({s}), v={@v})""",
        "p": "{o} | {o}.advance",
        "do": """{O} = {o} | {O} = {O} | {O}, {O} = {o}, {o} | {o}.s = {s} | {o}.s *= {s}
            {o}.v = {@v} | {o}.v += {v} | {o}.v[{i}] = {s} | {o}[{i}] += {s} | {O} += {s}
            {o}.trade({o}) | {o}.advance({s}) | setattr({o}, 's', {s}) | {S}, {S}, _ = {o}
            # = {o}.advance ; ... ; {S} = #({s}) | # = {o}.v ; ... ; {V} = # * {O}.s
            for {O} in ({o}, {o}): ; ... | # = State({s}) ; #.gain = {s} ; {O} = #.trade({o})""",
    },
    "lists of objects": {
        "s": "sum(t.energy for t in {j}) | max(t.s for t in {j}) | {j}[{I} % 2].advance({s})",
        "v": "np.array([t.s for t in {j} * 2][:3]) | sum(t.v for t in {j})",
        "o": "{j}[0] | {j}[-1] | {j}[{I} % 2] | max({j}, key=lambda t: t.s)",
        "j": """[{o}, {o}] | {j}[::-1] | [State(t.s * {S}, t.v) for t in {j}] | list({j})
            sorted({j}, key=operator.attrgetter('s')) | ({j} + [{o}])""",
        "do": """{J} = {j} | {J}.append({o}) | {J}[{I} % 2] = {o} | {O} = {o} | {o}.s += {s}
            for {O} in {J}[:3]: ; ... | for # in {j}: ;     #.advance({s}) | {J}.reverse()
            for #, {O} in itertools.combinations({j}, 2): ;     #.trade({O})
            {J}.append({o}) ; {O} = {J}.pop(0) | {J}[0], {J}[1] = {J}[1], {J}[0]
            # = dict(p={o}, q={o}) ; ... ; for {O} in #.values(): ;     {O}.s *= {s}""",
    },
    "records": {
        "s": "{n}.p | {n}.q | ({n} @ {n}) | abs({n}) | Record({s}, {v}).weight",
        "c": "{n} | {n} < {n} | {n} > {n}",
        "n": """Pair({s}, {s}) | ({n} + {n}) | ({n} * {s}) | ({s} * {n}) | (-{n}) | ({s} + {n})
            sum([{n}, {n}]) | dataclasses.replace({n}, q={s}) | min({n}, {n}) | ({n} or {n})
            Pair(*{v}[:2]) | Pair(**dict(p={s}))""",
        "do": """{N} = {n} | {N} += {n} | {N} *= {s} | {S}, {S} = dataclasses.astuple({n})
            # = Record({s}, {@v}) ; ... ; {S}, {V}, _ = #._replace(weight={s})
            # = Record(v={v}, s={s}, weight={s}) ; #.v[{i}] = {s} ; {V} = #[1] * #.weight
            # = types.SimpleNamespace(s={s}, v={@v}) ; ... ; #.s *= {s} ; {V} = #.v * #.s
            match {n}: ;     case Pair({S}, q=#) if # > 0.1: ;     ...""",
    },
    "closures": {
        "s": "{p}({s}) | {P}({P}({s})) | remember({s}) | doubled(blend)({s}, weight={s})",
        "p": """accumulator({s}) | compose({p}, {p}) | doubled({p}) | ({p} if {c} else {p})
            functools.partial(blend, {s}, weight={s}) | (lambda t: t * {s}) | remember""",
        "do": """{P} = {p} | {P}({s}) | {S} = {P}({s}) | for {P} in ({p}, {p}): ; ...
            # = {p} ; ... ; {S} = #({s}) * #({s})
            # = [lambda t: t * p for p in {v}] ; ... ; {S} = #[{i}]({s})
            # = [lambda t, p=p: t * p for p in {v}] ; {S} = sum(t({S}) for t in #)
            # = [] ; for {S} in {v}: ;     #.append(lambda: {s}) ; {S} = #[0]() * #[-1]()
            # = dict(p={p}, q={p}) ; {S} = #['p' if {c} else 'q']({s})
            def #(t, *, p={s}): ;     {V}[{i}] *= t ;     return p * {s} ; ... ; {S} = #({s})""",
    },
    "generators": {
        "s": """sum({g}) | math.prod({g}) | max({g}, default=0.3) | next(iter({g}), {s})
            functools.reduce(blend, {g}, {s}) | np.sum(np.fromiter({g}, float)) | [{s}, *{g}][-1]
            math.fsum({g}) | sum(i * t for i, t in enumerate({g}, 1)) | sum(sorted({g})[:2])""",
        "c": "any(t > {S} for t in {g}) | all(t < 0.9 for t in {g})",
        "g": """terms({g}, {s}) | map({p}, {g}) | map(operator.mul, {g}, {g}) | {O}.steps(2) | {O}
            filter(lambda t: t > 0.1, {g}) | itertools.chain({g}, {g}) | itertools.islice({g}, 2)
            itertools.accumulate({g}) | itertools.accumulate({g}, blend, initial={s})
            (p * t for p, t in itertools.pairwise({g})) | (p * t for p, t in zip({g}, {g}))
            itertools.starmap(blend, itertools.product({g}, {v})) | itertools.repeat({s}, 2)
            itertools.takewhile(lambda t: t < 0.9, {g}) | (t * {S} for t in {g} if t > 0.1)
            itertools.islice(itertools.count({s}, {s}), 1, 3) | reversed(list({g}))""",
        "do": """for {S} in {g}: ; ... | for {S} in {g}: ; ... ; else: ;     {S} = {s}
            for {S}, {S} in zip({g}, {g}): ; ... | # = {g} ; ... ; {S} = sum(#)
            # = iter({g}) ; {S} = next(#, 0.2) ; ... ; for {S} in #: ; ...
            # = {g} ; {S} = sum(#) ; {S} += sum(#) | {L}.extend({g})
            # = iter({g}) ; for {S} in #: ;     if {c}: ;         break ; {S} += sum(#)
            # = averaging({s}) ; next(#) ; ... ; {S} = #.send({s}) * #.send({s})
            {S} = sum(guarded({g}, {O}))
            # = guarded({g}, {O}) ; {S} = next(#, 0.2) ; #.close() ; ...""",
        "exit": "if {c}: ;     break | if {c}: ;     continue",
    },
    "resumed iterators": {
        "s": "functools.cache(lambda t: t * {S})({I}) | next(terms({v}, {s}))",
        "g": """Ticks({s}) | (p - t for p, t in zip({g}, {g})) | terms({g}, {s}) | echoes({g}, {s})
            (p * t for p, t in zip(*itertools.tee({g}))) | (t * {S} for t in {g} if t > 0.1)""",
        "do": """# = iter({g}) ; for _ in range(2): ;     {S} += next(#, 0.3) ;     ...
            # = echoes({g}, {s}) ; {S} = next(#) ; ... ; {S} *= next(#, 0.5) ; {S} += sum(#)
            # = averaging({s}) ; next(#) ; for {I} in range(3): ;     {S} = #.send({s}) ;     ...
            #, #b = itertools.tee({g}) ; {S} = next(#, 0.1) ; ... ; {S} = sum(#b) * sum(#)
            for {S}, {S} in zip(echoes({v}, {s}), {g}): ; ... | for {S} in Ticks({s}): ; ...
            # = terms({v}, {s}) ; for _ in range(2): ;     for {S} in #: ;         break ;     ...
            # = functools.cache(lambda i: i * {S} + {s}) ; {S} = #({I}) ; ... ; {S} *= #({I})""",
    },
    "growing containers": {
        "do": """
            # = [] ; for {I} in range(3): ;     #.append(({s}, {v})) ;     ... ; {S}, {V} = #[{i}]
            # = [] ; for {S} in {V}: ;     #.append(State({s}, {@v})) ;     ... ; {O} = #[{i}]
            # = [] ; for _ in {V}: ;     #.append(dict(s={s}, v={v})) ;
                {V} = #[{i}]['v'] * #[0]['s']
            # = [] ; for _ in {V}: ;     #.append({@v}) ;     ... ; #[{i}][{i}] *= {s} ;
                {V} = sum(#)
            # = dict() ; for {I} in range(3): ;     #[{i}] = {s} ;     ... ; {S} = sum(#.values())
            # = dict() ; for _ in {V}: ;     #[{I}, 1] = #.get(({I}, 1), 0.5) * {s} ; {S} = len(#)
            # = [[0.0] * 3 for _ in {V}] ; for {S} in {V}: ;     #[{i}][{i}] += {s} ;
                {M} = np.array(#)
            # = [[0] * 3] * 3 ; for {S} in {V}: ;     #[{i}][{i}] += {s} ;
                {V} = np.array(#[{i}]) * 1.0
            # = collections.deque([{s}], 2) ; for _ in {V}: ;     #.append({s} * #[0]) ;
                {S} = sum(#)
            # = collections.defaultdict(float) ; for {S} in {V}: ;     #[{i}] += {s} ;
                {S} = #[1] * #[0]
            # = [{s}, {s}] ; for _ in {V}: ;     # = [#[1] * {s}, #[0]] ;     ... ; {S}, {S} = #
            # = [State(t) for t in {V}] ; for {I} in range(3): ;     #[{i}].s *= {s} ;
                {S} = #[{i}].s
            # = 'p' ; for _ in {V}: ;     {S} *= 2 if # == 'p' else {s} ;
                    # = 'q' if {c} else 'p'
            # = [] ; for _ in {V}: ;     #.append(({s}, {s})) ; #a, #b = zip(*#) ;
                {S} = #a[1] * #b[2]""",
    },
}
TOPICS = {
    topic: {symbol: templates(text) for symbol, text in table.items()}
    for topic, table in _TOPICS.items()
}

# What is rewritten to plain variables and loops before it is differentiated.
ABSTRACTIONS = ("classes", "lists of objects", "records", "closures", "generators", "handlers")
ABSTRACTIONS += ("resumed iterators", "growing containers")

# What whole-loop compilation takes on.
LOOP_NESTS = ("scalars", "elements", "branches", "loops")
