"""The head start on a model's weights, which must never be what makes a boot fail."""

import pytest

from agentnb.host.progress import Bar
from agentnb.host.registry import RegistryModel
from tests.fakes.downloads import ranged, sha256
from tests.fakes.loopback import FakeServer, Raw

WEIGHTS = b"weights" * 100


class Registry(FakeServer):
    """`status` is that of the manifest. It drops the first `drops` downloads."""

    status, drops = 200, 0

    def answer(self, seen, exchange):
        if "/manifests/" in seen.path:
            layer = {"digest": f"sha256:{sha256(WEIGHTS)}", "size": len(WEIGHTS)}
            return Raw(self.status, {"layers": [layer]})
        if self.drops:
            self.drops -= 1
            exchange.break_off("drop")
        return ranged(WEIGHTS, seen)


def fetched_ahead(cache, **behaviour):
    with Registry() as fake:
        vars(fake).update(behaviour)
        RegistryModel("qwen3.5:9b", fake.url).fetch_ahead(Bar("weights"))
    return [path.read_bytes() for path in (cache / "downloads").iterdir()]


@pytest.mark.parametrize(("drops", "kept"), [(2, [WEIGHTS]), (3, [])])
def test_a_dropped_part_is_fetched_again(empty_cache, drops, kept):
    assert fetched_ahead(empty_cache, drops=drops) == kept


@pytest.mark.parametrize("status", [401, 412])
def test_a_registry_that_tells_only_ollama_is_left_to_the_pull(empty_cache, status):
    assert fetched_ahead(empty_cache, status=status) == []
