"""Six of the natural programs, rewritten for eager PyTorch with its own fused operations."""

import natural
import torch


def student_mixture(params, x):
    centres, packed, logits = params
    dim, dof = x.shape[1], natural.DEGREES_OF_FREEDOM
    raw = x.new_zeros(len(packed), dim, dim)
    raw[:, *torch.tril_indices(dim, dim, device=x.device)] = packed
    diagonals = raw.diagonal(dim1=1, dim2=2)
    factors = raw.tril(-1) + diagonals.exp().diag_embed()
    distances = ((x - centres[:, None]) @ factors).square().sum(2)
    scores = (logits + diagonals.sum(1))[:, None] - 0.5 * (dof + dim) * (distances / dof).log1p()
    return logits.logsumexp(0) - scores.logsumexp(0).mean()


def gru_tagger(weights, tokens, tags):
    embed, gates_in, gates_state, draft_in, draft_state, readout = weights
    state, total = embed.new_zeros(tokens.shape[1], len(readout)), 0.0
    for words, wanted in zip(tokens, tags, strict=True):
        x = torch.nn.functional.embedding(words, embed)
        keep, reset = (x @ gates_in + state @ gates_state).sigmoid().chunk(2, 1)
        state = torch.lerp((x @ draft_in + (reset * state) @ draft_state).tanh(), state, keep)
        total = total + torch.nn.functional.cross_entropy(state @ readout, wanted)
    return total / len(tokens)


def phase_field(phi, wanted):
    for _ in range(natural.PHASE_STEPS):
        around = sum(phi.roll(shift, axis) for axis in range(3) for shift in (1, -1))
        phi = phi + 0.1 * (0.8 * (around - 6 * phi) + phi * (1 - phi**2))
    return (phi - wanted).square().mean()


def soft_discs(radii, start):
    reach, box = radii[:, None] + radii, natural.DISC_BOX
    others = ~torch.eye(len(radii), dtype=torch.bool, device=radii.device)
    centres, velocity = start.T, 0.0
    for _ in range(natural.DISC_STEPS):
        offset = centres[:, :, None] - centres[:, None, :]
        offset = offset - box * (offset.detach() / box).round()
        squared = offset.square().sum(0)
        touching = others & (squared < reach**2)
        distance = torch.where(touching, squared, 1.0).sqrt()
        push = torch.where(touching, (reach - distance) ** 2 / distance, 0.0)
        velocity = 0.9 * velocity + 0.1 * (push * offset).sum(2)
        centres = centres + 0.5 * velocity
    return (centres - start.T).square().sum()


def fibre_pulse(phase, envelope, dispersion, wanted):
    frequencies = torch.fft.fftfreq(len(phase), 0.05, dtype=phase.dtype, device=phase.device)
    omega, dz, field = 2 * torch.pi * frequencies, 0.005, torch.polar(envelope, phase)
    for beta in dispersion:
        field = torch.fft.ifft(torch.fft.fft(field) * torch.exp(-0.5j * beta * dz * omega**2))
        field = field * torch.exp(1j * dz * field.abs() ** 2)
    return (field.abs() ** 2 - wanted).square().sum()


def sliced_transport(cloud, reference, directions):
    unit = (directions / directions.norm(dim=0)).T
    ours, theirs = (unit @ cloud.T).sort().values, (unit @ reference.T).sort().values
    return (ours - theirs).square().mean().sqrt() + 0.1 * (cloud.T.cov() - reference.T.cov()).norm()
