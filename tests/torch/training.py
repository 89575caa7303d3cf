"""DDP, FSDP2 and tensor parallelism each train the example's model as one process does. For 2 or 4 ranks."""

import sys
from pathlib import Path

import torch
from support import DEVICE, RankTest, main
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor

sys.path.append(str(Path(__file__).parents[2] / "examples/torch"))
import transformer

transformer.WIDTH, transformer.HEAD_WIDTH, transformer.LAYERS, transformer.VOCABULARY = (
    64,
    16,
    2,
    50,
)


class Training(RankTest):
    def compare(self, spread, shares_the_batch):
        tokens = torch.randint(
            50, (2 * self.size, 9), generator=torch.Generator().manual_seed(1)
        ).to(DEVICE)
        untrained, alone, together = (
            transformer.Transformer().double().to(DEVICE) for _ in range(3)
        )
        together = spread(together, init_device_mesh(DEVICE, (self.size,)))
        own = tokens.chunk(self.size)[self.rank] if shares_the_batch else tokens
        for step in [transformer.training(alone, tokens), transformer.training(together, own)] * 4:
            step()
        for got, expected, before in zip(
            together.parameters(), alone.parameters(), untrained.parameters(), strict=True
        ):
            torch.testing.assert_close(
                got.full_tensor() if isinstance(got, DTensor) else got,
                expected,
                rtol=1e-9,
                atol=1e-12,
            )
            self.assertFalse(torch.equal(expected, before))
        return alone, together

    def test_ddp(self):
        self.compare(transformer.with_ddp, True)

    def test_fsdp2(self):
        self.compare(transformer.with_fsdp, True)

    def test_tensor_parallelism(self):
        alone, together = self.compare(transformer.with_tensor_parallelism, False)
        with torch.device(DEVICE):
            self.assertEqual(
                transformer.decoding(together, 10)(), transformer.decoding(alone, 10)()
            )


if __name__ == "__main__":
    main()
