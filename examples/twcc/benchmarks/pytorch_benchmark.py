import horovod.torch as hvd
import timing
import torch
import torchvision

options = timing.options()
hvd.init()
torch.cuda.set_device(hvd.local_rank())
model = torchvision.models.resnet50().cuda()
hvd.broadcast_parameters(model.state_dict(), root_rank=0)
optimizer = hvd.DistributedOptimizer(torch.optim.SGD(model.parameters(), lr=0.01), model.named_parameters())
images = torch.rand(options.batch_size, 3, 224, 224, device="cuda")
labels = torch.randint(1000, (options.batch_size,), device="cuda")


def step() -> float:
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    return loss.item()


timing.report(step, options, hvd.rank(), hvd.size())
