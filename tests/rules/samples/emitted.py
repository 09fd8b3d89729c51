import s2sad_rules as rules
from tests.rules.harness import cplx, positive, real, sample

SAMPLES = [
    sample("s2sad_rules.times", lambda x, y: rules.times(x, y), cplx(2, 3), real(3)),
    sample("s2sad_rules.times", lambda x, y: rules.scaled(x, y), real(), real()),
    sample("s2sad_rules.select", lambda x, y: rules.select(x, y > 0), cplx(3), real(2, 3)),
    sample("s2sad_rules.over", lambda x, y: rules.over(x, y), cplx(3), positive(2, 3)),
    sample("s2sad_rules.over", lambda x, y: rules.divide(x, y), real(), positive()),
    sample("s2sad_rules.conj", lambda z: rules.conj(z), cplx(3)),
    sample("s2sad_rules.conj", lambda x: rules.conj(x), real(3)),
    sample("s2sad_rules.unbroadcast", lambda x, y: rules.unbroadcast(x, y), real(2, 3), real(2, 1)),
    sample("s2sad_rules.unbroadcast", lambda x, y: rules.spread(x, y), real(3), real(2, 3)),
    sample("s2sad_rules.unbroadcast", lambda z, y: rules.project(z, y), cplx(2, 3), real(3)),
    sample("s2sad_rules.unbroadcast", lambda z, y: rules.real_like(z, y), cplx(3), real()),
    sample("s2sad_rules.as_buffer", lambda x, z: rules.as_buffer(x, z), real(3), cplx(3)),
    sample("s2sad_rules.detached", lambda x: rules.detached(x), real(3)),
]
