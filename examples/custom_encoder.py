"""The three stages around an encoder of your own, and their objectives in a loop of your own."""

import torch

from tougda_fast import TOUGDA
from tougda_fast.data.generated import generated_pair
from tougda_fast.nn import GIBConv, SAGEConv, collect_bottleneck
from tougda_fast.objectives import Alignment


class Encoder(torch.nn.Module):
    """Any module called as `encoder(x, edge_index)` will do, PyG's included."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.first, self.second = SAGEConv(features, 32), GIBConv(32, 32, prior=0.8)

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
        return self.second(self.first(x, edge_index).relu(), edge_index)


source, target = generated_pair()

# Given the class, the estimator prepares the features and passes it their width.
model = TOUGDA(encoder=Encoder).fit(source, target)
print(f"estimator: {(model.predict(target) == target.y).mean():.1%}")

# Or take one objective, here stage 2, into your own loop.
torch.manual_seed(0)
x_source, x_target = (torch.from_numpy(d.x.numeric.toarray()) for d in (source, target))
encoder, head, alignment = Encoder(x_source.shape[1]), torch.nn.Linear(32, 4), Alignment(32)
optimizer = torch.optim.Adam(
    torch.nn.ModuleList([encoder, head, alignment]).parameters(), 0.01, weight_decay=0.01
)
for _ in range(50):
    with collect_bottleneck() as bottleneck:
        z_source, z_target = (
            encoder(x_source, source.edge_index),
            encoder(x_target, target.edge_index),
        )
    loss = torch.nn.functional.cross_entropy(head(z_source), torch.from_numpy(source.y))
    optimizer.zero_grad()
    (loss + 0.01 * bottleneck.loss + 0.02 * alignment(z_source, z_target)).backward()
    optimizer.step()
predicted = head(encoder.eval()(x_target, target.edge_index)).argmax(1).numpy()
print(f"own loop: {(predicted == target.y).mean():.1%}")
