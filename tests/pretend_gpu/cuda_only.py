"""Host versions of the kernels that only CUDA has, or that take other arguments there."""

import torch

aten = torch.ops.aten


def _by_channel(x):
    """As (channels, values), in float32."""
    return x.float().transpose(0, 1).flatten(1)


def _spread(per_channel, x):
    return per_channel.reshape(-1, *[1] * (x.ndim - 2))


def batch_norm_stats(x, eps):
    values = _by_channel(x)
    return values.mean(1), (values.var(1, correction=0) + eps).rsqrt()


def batch_norm_gather_stats_with_counts(
    x, means, invstds, running_mean, running_var, momentum, eps, counts
):
    # Without running statistics, CUDA's kernel reads the counts in the type of the input.
    wanted = x.dtype if running_mean is None else running_mean.dtype
    if counts.dtype != wanted:
        raise RuntimeError(f"expected scalar type {wanted} but found {counts.dtype}")
    total = counts.sum()
    weights = counts.float() / total
    mean = weights @ means
    variance = weights @ (invstds.pow(-2) - eps + (means - mean).square())
    if running_mean is not None:
        running_mean += momentum * (mean - running_mean)
        running_var += momentum * (variance * total / (total - 1) - running_var)
    return mean, (variance + eps).rsqrt()


def batch_norm_elemt(x, weight, bias, mean, invstd, eps):
    scale = weight * invstd
    return (x.float() * _spread(scale, x) + _spread(bias - mean * scale, x)).to(x.dtype)


def batch_norm_backward_reduce(gradient, x, mean, invstd, *_):
    gradients = _by_channel(gradient)
    products = (gradients * (_by_channel(x) - mean[:, None])).sum(1)
    return gradients.sum(1), products, products * invstd, gradients.sum(1)


def batch_norm_backward_elemt(gradient, x, mean, invstd, weight, sums, products, counts):
    total, centred = counts.sum(), x.float() - _spread(mean, x)
    explained = _spread(sums / total, x) + centred * _spread(products * invstd**2 / total, x)
    return ((gradient.float() - explained) * _spread(weight * invstd, x)).to(x.dtype)


def cudnn_batch_norm(*arguments):
    workspace = torch.empty(0, dtype=torch.uint8)
    return (*aten.native_batch_norm(*arguments), workspace)


def cudnn_batch_norm_backward(x, gradient, weight, *rest):
    *statistics, eps, _ = rest
    wanted = [True, True, True]
    return aten.native_batch_norm_backward(gradient, x, weight, *statistics, True, eps, wanted)


def _softmax_kernels(name):
    """CUDA's can take half precision and give float32."""

    def forward(x, dim, half_to_float):
        return getattr(aten, name)(x.float() if half_to_float else x, dim, False)

    def backward(gradient, output, dim, dtype):
        return getattr(aten, f"{name}_backward_data")(gradient, output, dim, output.dtype).to(dtype)

    return {name: forward, f"{name}_backward_data": backward}


_BATCH_NORM = (
    *(batch_norm_stats, batch_norm_gather_stats_with_counts, batch_norm_elemt),
    *(batch_norm_backward_reduce, batch_norm_backward_elemt),
    *(cudnn_batch_norm, cudnn_batch_norm_backward),
)
SUBSTITUTES = {
    **{kernel.__name__: kernel for kernel in _BATCH_NORM},
    **_softmax_kernels("_softmax"),
    **_softmax_kernels("_log_softmax"),
    "_fused_sdp_choice": lambda *_, **__: int(torch.nn.attention.SDPBackend.MATH),
}
