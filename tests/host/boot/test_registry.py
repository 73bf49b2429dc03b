"""Looking a model up before it is pulled."""

import pytest

from agentnb.host.registry import RegistryModel
from tests.fakes.loopback import FakeServer, Raw


class Registry(FakeServer):
    status = 200

    def answer(self, seen, exchange):
        return Raw(self.status, {"layers": [{"size": 700}, {"size": 20}]})


@pytest.mark.parametrize(("status", "size"), [(200, 720), (401, 0), (412, 0)])
def test_the_size_is_known_unless_the_registry_tells_only_ollama(status, size):
    with Registry() as fake:
        fake.status = status
        assert RegistryModel("qwen3.5:9b", fake.url).disk_needed == size
