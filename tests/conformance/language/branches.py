"""Branches: only the path that ran may contribute, and its condition is not asked again."""

import numpy as np

from tests.conformance.cases import case, positive, real

W = np.array([0.7, -1.3, 2.1, 0.4])


@case(np.array([1.6, 0.3, -1.4, -0.2, 2.2]))
def elif_chain_takes_every_arm(x):
    total = 0.5
    for v in x:
        if v > 1:
            total = total * v
        elif v > 0:
            total = np.sin(total + v)
        elif v > -1:
            pass
        else:
            total = total - v**2
    return total


@case(1.3, 0.4)
def branch_falsifies_its_own_condition(x, y):
    flag = x > y
    if flag:
        x = x * y - 2.0
        flag = False
    else:
        y = y * x
    return np.sin(x) * y + flag


@case(np.array([0.0, 1.5, -2.0, 0.6]))
def conditional_expression_guards_a_singularity(x):
    total = 0.0
    for i in range(4):
        total += W[i] * (np.log(x[i]) / x[i] if x[i] > 0.1 else np.sin(x[i]))
    return total


@case(0.8, -1.7, 0.6)
def and_or_return_their_operands(x, y, z):
    nothing = None
    first = x or y
    last = x and y
    fallback = nothing or 0.0 or z
    skipped = nothing and nothing.missing
    return first**2 * np.sin(last) + fallback**3 + (skipped or x * z)


@case(0.3, 0.9)
def chained_comparison_evaluates_the_middle_once(x, y):
    stack = [x * 5.0, y * y, x * y]
    if 0.0 < stack.pop() < y <= 1.0:
        return stack.pop() * np.exp(x)
    return x + y


@case(real(4), False)
@case(real(4), True)
def variable_defined_in_one_branch(x, scaled):
    if scaled:
        scale = np.sum(x**2)
    y = np.sin(x)
    if scaled:
        y = y / scale
    return np.sum(W * y)


@case(-0.7, positive(4))
@case(0.7, positive(4))
def branches_disagree_on_shape_and_activity(t, x):
    if t > 0:
        a, b = x * t, 2.0
    else:
        a, b = 3, t * t
    return np.sum(W * np.sin(a * b + x))


@case(real(4))
def match_on_literals_sequences_and_mappings(x):
    for step in ["tanh", ("scale", x[0]), {"shift": x[1]}, ("scale", 9.0), None]:
        match step:
            case "tanh" | "squash":
                x = np.tanh(x)
            case ("scale", factor) if factor < 8.0:
                x = x * factor
            case {"shift": offset}:
                x = x + offset**2
            case _:
                x = x * W
    return np.sum(np.sin(x))
