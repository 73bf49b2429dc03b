"""Which settings for speed are tried, how each is judged, and what an engine is started with."""

import json
import struct
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from agentnb import AgentError, boot
from agentnb.cancel import Cancelled, CancelToken
from agentnb.events import Usage
from agentnb.host import weights
from agentnb.host.install import RELEASE_VERSION
from agentnb.host.platform import Gpu
from agentnb.host.proof import Proof
from agentnb.host.server import Loaded
from agentnb.host.speedups import environment, request_options, speedups_for
from agentnb.host.weights import Traits, attached_model
from agentnb.models.protocol import Completion, Outage, Profile
from agentnb.models.scripted import ScriptedModel
from agentnb.prompts.text.engines import COPY, COUNT_FILES, PASSAGE
from agentnb.settings import Settings
from agentnb.ui.doctor import examine
from tests.colab_env import ROOT
from tests.fakes.downloads import FakeReleases
from tests.fakes.ollama import FakeOllama
from tests.fakes.platforms import kaggle

T4 = Gpu("Tesla T4", 15 * 2**30)
QWEN = Traits("qwen35", has_draft_heads=True)
CUDA, NGRAMS, BATCHES = "CUDA 12", "speculation from the prompt", "reading in small batches"
HEADS = "speculation from draft heads"


def gguf(path, architecture="qwen35", *, template=True, padding=0, **numbers):
    def string(text):
        return struct.pack("<Q", len(text)) + text.encode()

    pairs = [string("general.architecture") + struct.pack("<I", 8) + string(architecture)]
    pairs += [string(f"{architecture}.{k}") + struct.pack("<II", 4, n) for k, n in numbers.items()]
    if template:
        pairs.append(string("tokenizer.chat_template") + struct.pack("<I", 8) + string("{{ x }}"))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        b"GGUF" + struct.pack("<IQQ", 3, 0, len(pairs)) + b"".join(pairs) + bytes(padding)
    )
    return path


@pytest.fixture
def runner(tmp_path):
    (tmp_path / "cuda_v12").mkdir()
    return tmp_path / "llama-server"


@dataclass
class Machine:
    """An engine on which each setting helps, unless `faults` says what it does instead."""

    faults: dict
    loads: list = field(default_factory=list)

    def effects(self, speedups):
        return {self.faults.get(one.name, one.name) for one in speedups}

    def load(self, speedups):
        self.loads.append([one.name for one in speedups])
        if "won't load" in self.effects(speedups) or "all" in self.faults:
            raise AgentError("Out of memory.")
        return Loaded(8192, 0 if "no GPU" in self.effects(speedups) else 1, True)

    def client(self, speedups):
        effects = self.effects(speedups)

        def reply(prompt):
            request, speed = prompt.messages[0].content, 45 if HEADS in effects else 30
            speed = 20 if "slower" in effects else speed
            if "crawls" in effects:
                return Cancelled()
            if request == COPY:
                if "crashes on a draft" in effects:
                    return Outage("It has stopped.")
                speed *= 3 if NGRAMS in effects else 1
            reading = 0.3 if BATCHES in effects and request.endswith(COUNT_FILES) else 1
            usage = Usage(tokens_out=40, generation_seconds=40 / speed, prefill_seconds=reading)
            return Completion("!!!" if "nonsense" in effects else PASSAGE, usage=usage)

        return ScriptedModel(reply, profile=Profile("", can_continue=True))


@pytest.mark.parametrize(
    ("faults", "why"),
    [
        ({}, ""),
        ({CUDA: "no GPU"}, "it found no GPU"),
        ({NGRAMS: "ignored"}, "1.0 times as fast"),
        ({NGRAMS: "crashes on a draft"}, "it failed: It has stopped"),
        ({BATCHES: "won't load"}, "it failed: Out of memory"),
        ({HEADS: "slower"}, "0.7 times as fast"),
        ({HEADS: "nonsense"}, "it failed: The model wrote nonsense"),
    ],
)
def test_only_the_setting_at_fault_is_turned_off(runner, faults, why):
    offered, machine = speedups_for(runner, [T4], QWEN, is_alone=False), Machine(faults)
    verdicts = Proof(machine, offered, CancelToken()).verdicts()
    assert [verdict.name for verdict in verdicts] == [CUDA, NGRAMS, BATCHES, HEADS]
    assert {one.name: one.detail for one in verdicts if not one.on} == dict.fromkeys(faults, why)
    if not faults:
        assert len(machine.loads) == 2


def test_a_model_that_cannot_copy_at_all_is_not_loaded_once_for_each_setting(runner, monkeypatch):
    monkeypatch.setattr("agentnb.host.probes.Probes.is_sound", False)
    offered, machine = speedups_for(runner, [T4], QWEN, is_alone=False), Machine({})
    assert all(one.on for one in Proof(machine, offered, CancelToken()).verdicts())
    assert len(machine.loads) == 4


def test_a_machine_that_is_too_slow_for_the_trials_boots_without_the_settings(runner):
    machine, offered = Machine({NGRAMS: "crawls"}), speedups_for(runner, [], QWEN, is_alone=True)
    verdicts = Proof(machine, offered, CancelToken()).verdicts()
    assert ([one.on for one in verdicts], len(machine.loads)) == ([False] * 3, 1)


def test_a_model_that_never_loads_is_an_error(runner):
    offered = speedups_for(runner, [T4], QWEN, is_alone=False)
    with pytest.raises(AgentError, match="Out of memory"):
        Proof(Machine({"all": ""}), offered, CancelToken()).verdicts()


def test_ollama_takes_them_as_variables_and_options_but_the_users_own_win(runner, monkeypatch):
    offered = speedups_for(runner, [T4], QWEN, is_alone=False)
    assert request_options(offered) == {"num_batch": 256, "draft_num_predict": 3}
    monkeypatch.setenv("LLAMA_ARG_SPEC_TYPE", "none")
    offered = speedups_for(runner, [T4], QWEN, is_alone=False)
    assert environment(offered) == {"OLLAMA_LLM_LIBRARY": "cuda_v12"}


def test_what_a_file_says_of_its_model(tmp_path):
    path = gguf(tmp_path / "a.gguf", "qwen35moe", context_length=262144, nextn_predict_layers=1)
    assert Traits.of(path) == Traits("qwen35moe", 262144, has_draft_heads=True, can_chat=True)
    assert not Traits.of(gguf(path, nextn_predict_layers=0)).has_draft_heads
    with pytest.raises(AgentError, match="no GGUF file"):
        boot(str(tmp_path / "absent.gguf"), engine="llama-server")


@pytest.fixture
def attached(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "KAGGLE_INPUT", tmp_path / "input")
    folder = tmp_path / "input" / "models" / "me" / "qwen" / "gguf" / "q4" / "1"
    gguf(folder / "mmproj-F16.gguf", padding=3000)
    gguf(folder / "embeddings.gguf", "bert", template=False, padding=2000)
    gguf(folder / "small.gguf")
    return gguf(folder / "Qwen3.5 9B.GGUF", padding=1000, context_length=4096)


def test_the_largest_attached_chat_model_that_fits_is_taken(attached):
    assert (attached_model(10_000), attached_model(500).name) == (attached, "small.gguf")


def test_a_users_own_ollama_gets_no_settings(monkeypatch):
    with FakeOllama() as fake:
        monkeypatch.setenv("OLLAMA_HOST", fake.url)
        boot(fake.model)
    assert [seen.body["options"] for seen in fake.seen if seen.path == "/api/chat"] == [
        {"num_ctx": 8192}
    ]


# A llama-server that notes how it was started, and that can't split by tensor.
PROGRAM = """#!{python}
import json, os, sys, time
sys.path.insert(0, {root!r})
from tests.fakes.llama import FakeLlama
arguments = sys.argv[1:]
with open({notes!r}, "a") as notes:
    print(json.dumps([arguments, dict(os.environ)]), file=notes)
if "tensor" in arguments:
    sys.exit("LLAMA_SPLIT_MODE_TENSOR not implemented for this architecture")
print("offloaded 33/33 layers to GPU\\nCUDA0 model buffer size = 5000 MiB", flush=True)
with FakeLlama(port=int(arguments[arguments.index("--port") + 1])) as fake:
    fake.model = arguments[arguments.index("--alias") + 1]
    time.sleep(400)
"""


def test_llama_server_comes_from_ollamas_archive_and_reads_an_attached_model(
    attached, become, empty_cache, tmp_path, monkeypatch
):
    become(kaggle)
    notes = tmp_path / "starts"
    program = PROGRAM.format(python=sys.executable, root=str(ROOT), notes=str(notes))
    backends = {f"lib/ollama/cuda_v{n}/libggml-cuda.so": b"" for n in (12, 13)}
    with FakeReleases("", RELEASE_VERSION) as fake:
        fake.publish({"bin/ollama": b"", "lib/ollama/llama-server": program.encode(), **backends})
        monkeypatch.setenv("AGENTNB_OLLAMA_RELEASES", fake.url)
        monkeypatch.setenv("AGENTNB_OLLAMA_VERSION", RELEASE_VERSION)
        booted = boot(engine="Llama-Server")
    starts = notes.read_text().splitlines()
    arguments, env = json.loads(starts[-1])

    assert (booted.engine, booted.on_gpu) == ("llama-server", 1)
    assert arguments[:2] == ["--model", str(attached)]
    assert arguments[arguments.index("--ctx-size") + 1] == "4096"
    assert Path(env["GGML_BACKEND_PATH"]).parent.name == "cuda_v12"
    assert str(Path(env["GGML_BACKEND_PATH"]).parent) in env["LD_LIBRARY_PATH"]
    assert (env["LLAMA_ARG_CTX_CHECKPOINTS"], env["LLAMA_ARG_CACHE_RAM"]) == ("4", "1024")
    said = "\n".join(finding.detail for finding in examine(Settings.load()))
    assert "CUDA 12 is on" in said
    assert "splitting by tensor is off (it failed: llama-server stopped: LLAMA_SPLIT" in said

    assert boot() == booted == boot("auto", engine="llama-server")
    assert notes.read_text().splitlines() == starts
