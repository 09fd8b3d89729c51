"""A point inside the domain of each function. An integer there is an operand that is held."""

import numpy as np
from scipy import special

from tests.rules.harness import cplx, through_source

POINTS = {
    (0.7,): """
        kolmogi kolmogorov shichi airye bei beip ber berp it2i0k0 it2j0y0 it2struve0 itairy iti0k0
        itj0y0 itmodstruve0 itstruve0 kei keip kelvin ker kerp modfresnelm modfresnelp zetac cotdg
        ellipkm1 zeta
    """,
    (-0.7,): "ndtri_exp",
    (1.3, 0.6): """
        agm elliprc inv_boxcox inv_boxcox1p powm1 tklmbda hankel1e hankel2e jve yve struve modstruve
        pbdv pbvv pbwa hyp0f1 yv hankel1 hankel2 ellipkinc ellipeinc ellipj zeta eval_legendre
        eval_chebyt eval_chebyu eval_laguerre
    """,
    (4.0, 0.6): "ellipkinc",
    (0.4, 2.6): "chdtriv pdtrik",
    (0.8, 1.1): "stdtridf",
    (3, 0.4): """
        eval_chebyc eval_chebys eval_sh_chebyt eval_sh_chebyu eval_sh_legendre pdtri smirnov
        smirnovi mathieu_a mathieu_b
    """,
    (1.3, 2.1, 0.6): """
        betainccinv chndtr elliprd elliprf elliprg fdtri gdtr gdtrc gdtrix nctdtr nctdtrit
        log_wright_bessel wright_bessel besselpoly radian hyp1f1 hyperu
    """,
    (0.6, 2.1, 1.3): "chndtrix gdtria nrdtrimn",
    (0.3, 0.6, 1.3): "nrdtrisd",
    (2.1, 0.6, 1.3): "gdtrib",
    (2.1, 0.3, 0.6): "btdtrib chndtridf",
    (2.1, 1.3, 0.4): "chndtrinc",
    (0.4, 2.1, 0.6): "btdtria",
    (2, 5, 0.4): "bdtr bdtrc bdtri nbdtr nbdtrc nbdtri",
    (0.6, 5, 0.4): "bdtrik nbdtrik",
    (2, 0.6, 0.4): """
        bdtrin nbdtrin eval_gegenbauer eval_genlaguerre mathieu_cem mathieu_sem mathieu_modcem1
        mathieu_modsem1 mathieu_modcem2 mathieu_modsem2
    """,
    (1, 2.3, 0.4): "lpmv",
    (1, 2, 0.6): "obl_cv pro_cv",
    (0.7, 1.4, 2.3, 0.45): "hyp2f1 elliprj ncfdtr ncfdtri",
    (3, 1.4, 0.8, 0.45): "eval_jacobi eval_sh_jacobi",
    (1, 2, 0.6, 0.4): "obl_ang1 pro_ang1 obl_rad1",
    (1, 2, 0.6, 1.4): "pro_rad1 pro_rad2 obl_rad2",
    (1, 2, 0.6, float(special.obl_cv(1, 2, 0.6)), 0.4): "obl_ang1_cv obl_rad1_cv obl_rad2_cv",
    (1, 2, 0.6, float(special.pro_cv(1, 2, 0.6)), 0.4): "pro_ang1_cv",
    (1, 2, 0.6, float(special.pro_cv(1, 2, 0.6)), 1.4): "pro_rad1_cv pro_rad2_cv",
    (3.0, 0.6, 1.3): "fdtridfd",
    (3.0, 0.45, 1.0, 1.3): "ncfdtridfd",
    (0.3, 6.0, 4.0, 1.3): "ncfdtridfn",
    (3.0, 6.0, 0.45, 1.3): "ncfdtrinc",
    (0.7, 0.5, 1.2): "nctdtridf",
    (4.0, 0.7, 1.2): "nctdtrinc",
}
LEGENDRE = {"legendre_p": (3,), "assoc_legendre_p": (3, 1), "sph_legendre_p": (3, 1)}
# Older releases give uninitialised memory for the radial functions of the second kind.
HAS_RAD2 = np.isclose(special.pro_rad2(1, 2, 0.6, 1.4)[0], -10.2005)


def of(name, *args, **options):
    function = getattr(special, name, None)
    return through_source(f"scipy.special.{name}", lambda *x: function(*x), *args, **options)


SAMPLES = [
    *[
        of(name, *point, works=HAS_RAD2 or "rad2" not in name)
        for point, names in POINTS.items()
        for name in names.split()
    ],
    *[
        of(name + suffix, *orders, np.array([0.3, 0.8]))
        for name, orders in LEGENDRE.items()
        for suffix in ("", "_all")
    ],
    of("jve", np.array([[0.5], [2.0]]), cplx(2), nested=True),
    of("sph_harm_y_all", 2, 1, np.array([0.3, 2.0]), 0.4),
]
