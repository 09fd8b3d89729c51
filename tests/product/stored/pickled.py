"""The functions behind the stored pickles. Each derivative is 12 at 2."""

import s2sad


def cube(x):
    return x**3


@s2sad.grad
def slope(x):
    return x**3


class Spring:
    k = 1.0

    def energy(self, x):
        return self.k * x**3

    @s2sad.grad
    def force(self, x):
        return self.k * x**3


def derivatives():
    return [
        *(s2sad.grad(cube, "x"), slope, s2sad.grad(Spring().energy), Spring().force),
        *(s2sad.grad(slope), s2sad.jacobian(cube), s2sad.hessian(cube)),
        *(s2sad.grad(s2sad.grad(cube)), s2sad.jacobian(slope)),
    ]
