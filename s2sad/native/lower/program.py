"""A region's forward and reverse code, for one choice of the inputs that vary."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from s2sad.native.lower import inputs
from s2sad.native.lower.inputs import Input
from s2sad.native.lower.lowering import Lowered
from s2sad.native.lower.outputs import ArrayOutput, NumberOutput
from s2sad.native.lower.reverse import Active, Adjoints, Reverse, find_active
from s2sad.native.lower.saving import Saver
from s2sad.native.lower.values import View
from s2sad.native.scalar import code
from s2sad.native.scalar.abreast import Abreast
from s2sad.native.scalar.code import Block, Value
from s2sad.native.scalar.integers import INT, whole
from s2sad.native.scalar.terms import Term, constant
from s2sad.native.scalar.unread import unread_work


@dataclass
class Program:
    """The reverse code is given the `seeds`, then the shadows of `shadowed` and `lent`.

    It gives the cotangents of `wanted`.
    """

    lowered: Lowered
    reverse: Block
    active: Active
    reread: set[Term]  # the families of buffers that the reverse code loads from
    seeds: list[NumberOutput]
    shadowed: list[int]  # positions among the inputs that are given
    lent: list[ArrayOutput]
    wanted: list[int]
    varying: dict[int, list[bool]]  # the operands of each call-out that has a derivative
    abreast: Mapping[Term, Abreast]  # the loops whose passes run so, by counter
    unread: set[code.Statement]  # of the forward code, which leaves them out


def differentiate(
    lowered: Lowered, varies: Sequence[bool], has_masks: bool, abreast: Mapping[Term, Abreast]
) -> Program:
    """Masks take most of the reverse code's time. Without them it fails if it ends in NaN."""
    b, family, outputs = lowered.builder, lowered.aliasing.family, lowered.outputs.leaves
    given, is_written = lowered.inputs.given, lowered.aliasing.is_written

    def node(one: Input) -> Value | Term:
        return family(one.value.buffer) if isinstance(one.value, View) else one.value.value

    sources = {
        node(x) for x, v in zip(given, varies, strict=True) if v and x.value.dtype.kind == "f"
    }
    written = (x for x in given if isinstance(x.value, View) and is_written(x.value.buffer))
    ends = (x.value if isinstance(x, NumberOutput) else family(x.buffer) for x in outputs)
    active = find_active(lowered, sources, {*ends, *map(node, written)})
    moving = [i for i, one in enumerate(given) if node(one) in active]
    shadowed = [i for i in moving if isinstance(given[i].value, View)]
    wanted = [i for i in moving if i not in shadowed]
    seeds = [x for x in outputs if isinstance(x, NumberOutput) and x.value in active]
    lent = [x for x in outputs if isinstance(x, ArrayOutput) and family(x.buffer) in active]

    saver = Saver(lowered)
    reverse = Reverse(lowered, active, saver, has_masks)
    adjoints: Adjoints = {}
    opening: list[code.Statement] = []
    for slot, seed in enumerate(seeds):
        cotangent = b.leaf(seed.dtype).term
        opening.append(inputs.given(cotangent, slot))
        reverse.add(adjoints, seed.value, cotangent)
    buffers = [*(given[i].value.buffer for i in shadowed), *(x.buffer for x in lent)]
    for slot, buffer in enumerate(buffers, len(seeds)):
        address = b.leaf(INT).term
        opening += [inputs.given(address, slot), code.Call(None, "lend", (buffer, address))]
        saver.need(buffer, (lowered.body,), steers=True)
    block = reverse.block(lowered.body, adjoints)
    block.statements[:0] = opening
    for slot, position in enumerate(wanted):
        value = given[position].value.value
        cotangent = adjoints.get(value, constant(0, value.term.dtype))
        block.statements.append(inputs.give(cotangent, slot))
        block.statements += [] if has_masks else [code.Call(None, "expect_number", (cotangent,))]
    for view in [] if has_masks else [given[position].value for position in shadowed]:
        checked = (view.buffer, whole(view.dtype.itemsize))
        block.statements.append(code.Call(None, "expect_numbers", checked))
    saver.supply(reverse.mirrors)
    return Program(
        lowered,
        block,
        active,
        saver.reread,
        seeds,
        shadowed,
        lent,
        wanted,
        reverse.varying,
        abreast,
        unread_work(lowered.body, lambda buffer: family(buffer) in saver.reread),
    )
