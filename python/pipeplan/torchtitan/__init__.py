"""Sets a plan on a torchtitan config, and checks a config's pipeline. It supports torchtitan 0.4.

    config = llama3_8b()
    split = pipeplan.partition("config.json", devices=4, microbatches=16, seq_len=4096, to="torchtitan")
    pipeplan.torchtitan.apply(config, split)

`apply` also takes the directory that `pipeplan plan --for torchtitan -o` writes. Neither function needs a GPU or a
process group.
"""

from pipeplan.torchtitan._apply import apply
from pipeplan.torchtitan._check import check

__all__ = ["apply", "check"]
