"""Builds the back end against the running PyTorch, and the Ferry that pkg-config finds."""

import shlex
import subprocess
import sys
from pathlib import Path

from setuptools import setup

FERRY = "ferry >= 0.2"


def ferry_flags(kind: str) -> list[str]:
    try:
        found = subprocess.run(
            ["pkg-config", kind, FERRY], capture_output=True, text=True, check=True
        )
    except FileNotFoundError:
        sys.exit("ferry.torch needs pkg-config to find Ferry.")
    except subprocess.CalledProcessError:
        sys.exit(
            f"ferry.torch needs an installed Ferry, but pkg-config finds no '{FERRY}'. "
            "Run 'make install', and add its lib/pkgconfig to PKG_CONFIG_PATH."
        )
    return shlex.split(found.stdout)


def build_options() -> dict[str, object]:
    compile_flags, link_flags = ferry_flags("--cflags"), ferry_flags("--libs")
    try:
        import torch
        from torch.utils.cpp_extension import BuildExtension, CppExtension
    except ModuleNotFoundError:
        sys.exit(
            "ferry.torch is built against your own PyTorch: "
            "install that first, and pass --no-build-isolation to pip."
        )
    extension = CppExtension(
        "ferry.torch._backend",
        ["csrc/module.cpp"],
        # conda keeps PyTorch's headers there.
        include_dirs=[f"{sys.prefix}/include"],
        extra_compile_args=["-std=c++20", "-g0", "-fvisibility=hidden", *compile_flags],
        extra_link_args=link_flags,
    )

    class Build(BuildExtension.with_options(use_ninja=False)):  # type: ignore[misc]
        def run(self) -> None:
            # What an earlier build has left may be for another PyTorch.
            self.force = True
            super().run()
            built = Path(self.get_ext_fullpath(extension.name))
            built.with_name("built_for_torch.txt").write_text(torch.__version__)

    return {"ext_modules": [extension], "cmdclass": {"build_ext": Build}}


setup(**build_options())
