# ruff: noqa: B905, RUF005
"""Lists, dicts and objects that change, and arrays that change inside them."""

import copy

import numpy as np

from tests.conformance.cases import case, real

W = np.array([0.7, -1.3, 2.1, 0.4, -0.9, 1.6])


@case(real(6))
def list_methods_move_elements(x):
    items = [x[0], 2.0]
    items.append(x[1] * items[-2])
    items.extend(np.sin(x[2:4]))
    items.insert(1, items.pop() * x[4])
    items[2:3] = [x[5], x[5] ** 2, items.pop(0)]
    del items[3]
    items.reverse()
    return sum(w * np.sin(v) for w, v in zip(W, items))


@case(real(6))
def list_grows_through_an_alias_after_use(x):
    items = [x[0], x[1]]
    alias = items
    before = np.array(items)
    alias += [x[2] * x[3]]
    alias = alias + [x[4]]
    items[0] = x[5]
    return np.sum(W[:2] * before**2) * items[-1] + len(items) * items[0] * alias[0]


@case(real(6))
def history_holds_one_array_many_times(x):
    state, aliased, copied = x * 1.0, [], []
    for _ in range(3):
        state += 0.3 * np.sin(state)
        aliased.append(state)
        copied.append(state.copy())
    return np.sum(W * np.stack(aliased) * np.cos(np.stack(copied)))


@case(real(6))
def repeated_list_shares_its_rows(x):
    rows = [[0.5] * 2] * 3
    for i in range(3):
        rows[i][i % 2] += x[i] * rows[0][0]
    return np.sum(W * np.sin(np.array(rows).ravel()))


@case(real(6))
def dict_entries_are_updated_and_removed(x):
    table = {"a": x[0], "b": 1.5}
    table["b"] *= x[1]
    table.update(a=table["a"] * x[2], c=x[3])
    table.setdefault("c", x[4])
    table["a"] = table.pop("a") ** 2
    table |= {"d": table.get("e", x[5])}
    return sum(w * np.sin(v) for w, v in zip(W, table.values()))


@case(real(6))
def shallow_copy_shares_arrays_and_deep_copy_does_not(x):
    fields = {"u": np.sin(x), "pair": (np.cos(x), 1.0)}
    shallow, deep = dict(fields), copy.deepcopy(fields)
    shallow["u"] *= x
    deep["pair"][0][:2] = x[4:]
    return np.sum(W * fields["u"] * deep["u"] + fields["pair"][0] * deep["pair"][0] ** 2)


@case({"w": real(6), "log": [real(6)]})
def argument_container_is_changed(params):
    params["log"].append(np.sin(params["w"]))
    params["w"] = params["w"] * params["log"][0]
    params["log"][0] *= 0.5
    return np.sum(W * params["w"] * params["log"][1] + params["log"][0] ** 2)


class Smoother:
    def __init__(self):
        self.level = 0.0
        self.state = np.zeros(6)

    def update(self, v):
        self.level = 0.5 * self.level + v
        self.state[1:] = self.state[:-1]
        self.state[0] = np.sin(self.level)
        self.state *= np.cos(v)


@case(real(4))
def methods_update_the_object(x):
    smoother = Smoother()
    state = smoother.state
    for v in x:
        smoother.update(v)
    return np.sum(W * state) * smoother.level


SCRATCH = np.zeros(6)


@case(real(6))
def module_buffer_holds_constants(x):
    for k in range(3):
        SCRATCH[:] = W + k
        x = np.sin(x * SCRATCH)
    return np.sum(W * x)


def energy_via_scratch(v):
    SCRATCH[:] = np.sin(v)
    return np.sum(W * SCRATCH**2)


@case(real(6))
def module_buffer_holds_differentiated_values(x):
    return energy_via_scratch(x) * energy_via_scratch(2 * x)
