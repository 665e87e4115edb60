"""`nn.GRU` with the same weights and results, and a faster path on a CPU.

PyTorch's CPU GRU records a dozen small operations for each step, and allocates the result of each.
This one works in place on a cache-sized run of steps, and has its gradient written out.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

_CACHED_VALUES = 2**17  # hidden values in a run of steps: with their gates they stay in a core's cache


def runs_of_steps(steps: Tensor, hidden: int) -> tuple[Tensor, ...]:
    """Cache-sized pieces of a (time, batch, ...) tensor."""
    return steps.split(max(1, _CACHED_VALUES // (steps.shape[1] * hidden)))


class FastGRU(nn.GRU):
    def encode(self, steps: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The top layer's outputs (time, batch, hidden), and each layer's state at the last real step.

        `steps` is (time, batch, channels), padded at the end. Its dtype is the one computed in.
        """
        if steps.device.type != "cpu":
            return self.encode_stock(steps, lengths)
        last, rows, states = [], torch.arange(len(lengths)), None
        with torch.autocast("cpu", enabled=False):
            for layer in self.all_weights:
                weights = [weight.to(steps.dtype) for weight in layer]
                if torch.is_grad_enabled():
                    steps, state = _Layer.apply(steps, lengths, *weights)
                else:
                    # Each layer writes over the one below: fresh memory costs as much as the gates do.
                    states = _forward(steps, weights, states)
                    steps, state = states[1:], states[lengths, rows]
                last.append(state)
        return steps, torch.stack(last)

    def encode_stock(self, steps: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The same through PyTorch's own kernels, which on a GPU are cuDNN's."""
        if bool((lengths == len(steps)).all()):
            return self(steps)
        outputs, last = self(pack_padded_sequence(steps, lengths.cpu(), enforce_sorted=False))
        return pad_packed_sequence(outputs, total_length=len(steps))[0], last


def _affine(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    """x ↦ x @ weight.T + bias, prepared for many calls."""
    transposed = weight.t().contiguous()
    return lambda x: x @ transposed if bias is None else torch.addmm(bias, x, transposed)


def _forward(
    steps: Tensor,
    weights: Sequence[Tensor],
    states: Tensor | None,
    kept: list[tuple[Tensor, Tensor]] | None = None,
) -> Tensor:
    """One layer's states (1 + time, batch, hidden), from zero. `kept` receives what the gradient needs."""
    w_ih, w_hh, b_ih, b_hh = weights
    (time, batch, _), hidden = steps.shape, w_hh.shape[1]
    runs = runs_of_steps(steps, hidden)
    # tanh(a) = 2 sigmoid(2a) - 1, and a sigmoid costs a fraction of a tanh.
    double = steps.new_tensor([1, 1, 2]).repeat_interleave(hidden)
    from_input = _affine(w_ih * double[:, None], b_ih * double)
    from_state = _affine(w_hh * double[:, None], b_hh * double)
    minus_one = steps.new_full((batch, hidden), -1)

    states = steps.new_empty(1 + time, batch, hidden) if states is None else states
    state, targets = states[0].zero_(), iter(states[1:].unbind())
    for run in runs:
        gates = from_input(run.flatten(0, 1)).view(len(run), batch, -1)
        recurrent = []
        for both, reset, update, new in _by_step(gates[..., : 2 * hidden], *gates.chunk(3, 2)):
            to_both, to_new = from_state(state).split_with_sizes([2 * hidden, hidden], 1)
            both.add_(to_both).sigmoid_()
            torch.add(minus_one, new.addcmul_(reset, to_new).sigmoid_(), alpha=2, out=new)
            state = torch.lerp(new, state, update, out=next(targets))
            recurrent.append(to_new)
        if kept is not None:
            kept.append((gates, torch.stack(recurrent)))
    return states


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, steps: Tensor, lengths: Tensor, *weights: Tensor) -> tuple[Tensor, Tensor]:
        context.kept = []
        states = _forward(steps, weights, None, context.kept)
        context.save_for_backward(steps, lengths, states, *weights[:2])
        context.set_materialize_grads(False)
        return states[1:], states[lengths, torch.arange(len(lengths))]

    @staticmethod
    def backward(context: Any, d_outputs: Tensor | None, d_last: Tensor | None) -> tuple[Tensor | None, ...]:
        steps, lengths, states, w_ih, w_hh = context.saved_tensors
        batch, hidden = states.shape[1:]
        d_states = torch.zeros_like(states)
        if d_outputs is not None:
            d_states[1:] = d_outputs
        if d_last is not None:
            d_states[lengths, torch.arange(batch)] += d_last
        d_steps = steps.new_empty(steps.shape) if context.needs_input_grad[0] else None
        d_w_ih, d_w_hh = (torch.zeros_like(weight, dtype=torch.float32) for weight in (w_ih, w_hh))
        d_b_ih, d_b_hh = torch.zeros(2, 3 * hidden)
        to_state = _affine(w_hh.t(), None)

        stop = len(steps)
        while context.kept:
            gates, recurrent = context.kept.pop()
            start = stop - len(gates)
            before, d_before, d_after = (
                states[start:stop],
                d_states[start:stop],
                d_states[start + 1 : stop + 1],
            )
            # How each gate's input moves the state does not depend on later steps, so it is done at once.
            reset, update, new = gates.chunk(3, 2)
            slope_new = (1 - update).mul_(1 - new * new)
            d_gates = steps.new_empty(len(gates), batch, 3, hidden)
            by_reset, by_update, by_new = d_gates.unbind(2)
            torch.mul(recurrent.mul_(slope_new).mul_(0.5), _sigmoid_slope(reset), out=by_reset)
            torch.mul(before - new, _sigmoid_slope(update), out=by_update)
            torch.mul(slope_new, reset, out=by_new)

            flat = d_gates.flatten(2)
            tensors = d_gates, flat, d_after.unsqueeze(2), d_after, d_before, update
            for d_gate, d_flat, spread, d_state, d_earlier, carried in reversed(list(_by_step(*tensors))):
                d_gate.mul_(spread)
                d_earlier.addcmul_(d_state, carried).add_(to_state(d_flat))

            flat = flat.flatten(0, 1)
            d_w_hh += flat.t() @ before.flatten(0, 1)
            d_b_hh += flat.sum(0)
            torch.mul(slope_new, d_after, out=by_new)  # the input reaches `new` without passing `reset`
            d_w_ih += flat.t() @ steps[start:stop].flatten(0, 1)
            d_b_ih += flat.sum(0)
            if d_steps is not None:
                torch.mm(flat, w_ih, out=d_steps[start:stop].flatten(0, 1))
            stop = start
        return d_steps, None, d_w_ih, d_w_hh, d_b_ih, d_b_hh


def _sigmoid_slope(output: Tensor) -> Tensor:
    return torch.addcmul(output, output, output, value=-1)


def _by_step(*tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    return zip(*(tensor.unbind() for tensor in tensors), strict=True)
