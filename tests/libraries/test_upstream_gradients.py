import pytest
import torch

from kernelwatch.worker.gradients.torch_gradients import Autodiff

VIEWS = {
    "transposed": lambda whole: whole[:3, :4].T,
    "sliced": lambda whole: whole[1::2, 1::2][:, :3],
    "expanded": lambda whole: whole[2, :3].expand(4, 3),
    "unaligned": lambda whole: whole.view(-1)[1:13].view(4, 3),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_the_backward_kernel_gets_a_copy_of_the_upstream_gradient_in_its_layout(view):
    x, upstream, received = torch.ones(4, 3, requires_grad=True), view(torch.rand(8, 8)), []

    def forward():
        y = 2 * x
        y.register_hook(received.append)
        return {"y": y}

    autodiff = Autodiff(None, forward, {"x": x}, ["x"])
    autodiff.forward({"y": upstream})
    autodiff.backward()
    (copy,) = received
    assert (copy.stride(), copy.storage_offset()) == (upstream.stride(), upstream.storage_offset())
    assert torch.equal(copy, upstream) and copy.data_ptr() != upstream.data_ptr()
