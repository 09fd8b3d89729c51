"""The programs as they are written."""

import cupy
from inputs import each

import s2sad
from whole_programs import programs


def prepare(name, args, compiled):
    value_and_grad = s2sad.value_and_grad(getattr(programs, name), jit=compiled)
    on_device = each(cupy.asarray, args)

    def run():
        result = value_and_grad(*on_device)
        cupy.cuda.get_current_stream().synchronize()
        return result

    return run, cupy.asnumpy
