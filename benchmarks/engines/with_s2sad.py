"""The workloads as they are written."""

import numpy as np
from inputs import each, program

import s2sad


def prepare(name, args, device, compiled):
    value_and_grad = s2sad.value_and_grad(program(name), jit=compiled)
    if device == "cpu":
        return lambda: value_and_grad(*args), np.asarray

    import cupy

    on_device = each(cupy.asarray, args)

    def run():
        result = value_and_grad(*on_device)
        cupy.cuda.get_current_stream().synchronize()
        return result

    return run, cupy.asnumpy
