#!/usr/bin/env python3
"""Checks which calls of the installed libmlx5 the shim stands in for, and where it sends them.

usage: fauxnic run -- mlx5dv_routing.py COMPILER LIBMLX5 MLX5DV_H
"""

import ctypes
import errno
import os
import re
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

COMPILER, LIBRARY, HEADER = sys.argv[1:]
PASSED_ON = 77

# The types that can be, or can lead to, an object of fauxnic's.
OURS = {"ibv_device", "ibv_context", "ibv_pd", "ibv_cq", "ibv_srq", "ibv_qp", "ibv_qp_ex", "ibv_ah",
        "mlx5dv_obj", "mlx5dv_mkey_init_attr", "mlx5dv_pp", "mlx5dv_sched_node",
        "mlx5dv_sched_leaf"}
CARRIED_OUT = re.compile("is_supported|open_device|query_device|_pp_|_sched_")


def exports(library: str) -> set[str]:
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return set(re.findall(r"\b_*mlx5dv_\w+", listing))


def declaration(name: str) -> tuple[bool, list[str]]:
    """Whether it returns a pointer, and the structures that it takes pointers to."""
    found = re.search(rf"(\*?)\s*\b{name}\(([^)]*)\);", Path(HEADER).read_text())
    assert found, name
    return found[1] == "*", re.findall(r"struct (\w+) \*", found[2])


def call(library: ctypes.CDLL, name: str, *arguments: int | bytes) -> int:
    function = getattr(library, name)
    function.restype = ctypes.c_int64
    words = [each if isinstance(each, bytes) else ctypes.c_int64(each) for each in arguments]
    return int(function(*words))


def make_objects() -> dict[str, int]:
    verbs = ctypes.CDLL("libibverbs.so.1", ctypes.RTLD_LOCAL)
    device = ctypes.c_int64.from_address(call(verbs, "ibv_get_device_list", 0)).value
    context = call(verbs, "ibv_open_device", device)
    pd = call(verbs, "ibv_alloc_pd", context)
    cq = call(verbs, "ibv_create_cq", context, 1, 0, 0, 0)
    qp = call(verbs, "ibv_create_qp", pd, struct.pack("4P8I", 0, cq, cq, 0, 1, 1, 1, 1, 0, 2, 0, 0))
    # An IPv6 address, so the GID index is 2; then is_global and the port.
    ah = call(verbs, "ibv_create_ah", pd, struct.pack("20xB8xBBx", 2, 1, 1))
    srq = call(verbs, "ibv_create_srq", pd, struct.pack("P4I", 0, 1, 1, 0, 0))
    assert qp and ah and srq
    return {"ibv_context": context, "ibv_pd": pd, "ibv_cq": cq, "ibv_srq": srq, "ibv_qp": qp,
            "ibv_qp_ex": qp, "ibv_ah": ah}


class Routing(unittest.TestCase):
    program = ctypes.CDLL(None, use_errno=True)
    installed = exports(LIBRARY)
    interposed = exports(os.environ["LD_PRELOAD"].split(":")[-1]) & installed
    objects: dict[str, int]

    @classmethod
    def setUpClass(cls) -> None:
        """Loads a libmlx5 whose calls all say that they were reached, out of RTLD_NEXT's sight."""
        source = "".join(f"long {name}() {{ return {PASSED_ON}; }}\n" for name in cls.installed)
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([COMPILER, "-xc", "-", "-shared", "-Wl,-soname,libmlx5.so.1", "-o",
                            f"{folder}/witness.so"], input=source, text=True, check=True)
            ctypes.CDLL(f"{folder}/witness.so", ctypes.RTLD_LOCAL)
        cls.objects = make_objects()

    def expect_refusal(self, name: str, *arguments: int | bytes) -> None:
        ctypes.set_errno(0)
        result = ctypes.c_int(call(self.program, name, *arguments)).value
        failure = -1 if name.endswith("_fd") else 0 if declaration(name)[0] else errno.EOPNOTSUPP
        self.assertEqual((result, ctypes.get_errno()), (failure, errno.EOPNOTSUPP), name)

    def test_the_shim_has_just_the_calls_that_can_be_given_our_objects(self) -> None:
        needed = {name for name in self.installed if OURS.intersection(declaration(name)[1])}
        self.assertEqual(self.interposed, needed)
        self.assertGreater(len(needed), 50)

    def test_a_call_about_our_object_is_refused(self) -> None:
        for name in self.interposed - {"mlx5dv_init_obj", "mlx5dv_create_mkey"}:
            if not CARRIED_OUT.search(name):
                self.expect_refusal(name, self.objects[declaration(name)[1][0]])
        self.expect_refusal("mlx5dv_create_mkey", struct.pack("2P", self.objects["ibv_pd"], 0))
        for place, kind in {0: "qp", 1: "cq", 2: "srq", 5: "ah", 6: "pd"}.items():
            only_one = bytes(16 * place) + struct.pack("P104x", self.objects[f"ibv_{kind}"])
            self.expect_refusal("mlx5dv_init_obj", only_one, 1 << place)

    def test_the_installed_library_calls_ours_no_mlx5(self) -> None:
        """A program that looks a call up on the library's own handle goes past the shim."""
        device = ctypes.c_int64.from_address(self.objects["ibv_context"]).value
        self.assertTrue(call(self.program, "mlx5dv_is_supported", device) & 0xff)
        self.assertFalse(call(ctypes.CDLL(LIBRARY), "mlx5dv_is_supported", device) & 0xff)

    def test_a_call_about_another_device_is_passed_on(self) -> None:
        # Each word points at the whole, so it passes for an object and for that object's context.
        foreign = (ctypes.c_int64 * 128)()
        address = ctypes.addressof(foreign)
        foreign[:] = [address] * len(foreign)
        for name in self.interposed - {"mlx5dv_pp_free", "mlx5dv_is_supported"}:
            self.assertEqual(call(self.program, name, *[address] * 7) & 0xff, PASSED_ON, name)
        self.assertTrue(call(self.program, "mlx5dv_is_supported", address) & 0xff)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
