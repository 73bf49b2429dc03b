"""Kaggle's batch kernels at the wire. A pushed kernel is really executed, in a clean folder."""

import json
import os
import re
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.fakes.kaggle import ENVIRONMENT, PORT, FakeKaggle
from tests.fakes.platforms import kaggle

USER = "ada"
FULL = "Maximum batch GPU session count of 2 reached."


@dataclass
class Kernel:
    folder: Path
    process: subprocess.Popen

    @property
    def log(self):
        return (self.folder / "log").read_text()


class FakeKernels(FakeKaggle):
    """`variables` are what a kernel finds in its environment. With `refusal`, no push succeeds."""

    def __init__(self, folder, variables):
        super().__init__()
        self.folder, self.variables = folder, variables
        self.datasets, self.competitions, self.kernels = {}, {}, {}
        self.refusal, self.hours_used, self.is_processing = "", 3, False

    def __exit__(self, *_):
        for slug in self.kernels:
            self.kill(slug)
        super().__exit__()

    def kill(self, slug):
        if (process := self.kernels[slug].process).poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def running(self):
        return [slug for slug, kernel in self.kernels.items() if kernel.process.poll() is None]

    def answer(self, method, body, authorization):
        if (
            method == "StartBlobUpload"
            or authorization != f"Bearer {ENVIRONMENT['KAGGLE_API_TOKEN']}"
        ):
            return super().answer(method, body, authorization)
        self.calls.append(method)
        try:
            return 200, getattr(self, re.sub("(?<!^)(?=[A-Z])", "_", method).lower())(body)
        except KeyError:
            return 403, {"code": 403, "message": "Permission denied"}

    def get(self, path):
        if found := re.fullmatch(r"/output/([^/]+)/(.+)", path):
            return (self.kernels[found[1]].folder / "working" / found[2]).read_bytes(), "text/plain"
        kernel = self.kernels[path.rpartition("/")[2]]
        lines = [
            {"stream_name": "stdout", "time": 1, "data": line}
            for line in kernel.log.splitlines(True)
        ]
        if kernel.process.poll() is not None:
            return json.dumps(lines).encode(), "application/json"
        return "".join(
            f"data: {json.dumps(line)}\n\n" for line in lines
        ).encode(), "text/event-stream"

    def hello(self, _):
        return {"userName": USER}

    def get_accelerator_quota_statistics(self, _):
        return {
            "gpuQuota": {"timeUsed": f"{self.hours_used * 3600}s", "totalTimeAllowed": "108000s"}
        }

    def create_dataset(self, body):
        assert body["isPrivate"] and re.fullmatch(r"[a-z0-9-]{6,50}", body["slug"])
        assert body["slug"] not in self.datasets
        self._add_version(body["files"])
        self.datasets[body["slug"]] = self.versions.pop()
        return {}

    def get_dataset_status(self, body):
        return {
            "status": "BLOBS_RECEIVED"
            if self.datasets[body["datasetSlug"]] and self.is_processing
            else "READY"
        }

    def save_kernel(self, body):
        slug = body["slug"].removeprefix(f"{USER}/")
        assert body["isPrivate"] and body["machineShape"] == "NvidiaTeslaT4"
        assert slug == body["newTitle"] and slug not in self.kernels
        assert body["sessionTimeoutSeconds"] <= 12 * 3600 and not self.is_processing
        if refusal := self.refusal or FULL * (len(self.running()) == 2):
            return {"error": refusal}
        folder = self.folder / slug
        sources = {
            f"datasets/{one}": self.datasets[one.split("/")[1]]
            for one in body["datasetDataSources"]
        }
        sources |= {
            name: self.competitions[name] for name in body.get("competitionDataSources", ())
        }
        for place, files in sources.items():
            (folder / "input" / place).mkdir(parents=True)
            for name, content in files.items():
                (folder / "input" / place / name).write_bytes(content)
        (folder / "working").mkdir()
        (folder / "script.py").write_text(body["text"])
        variables = kaggle(folder / "platform", run_type="Batch") | self.variables
        variables |= {"HOME": str(folder), "KAGGLE_CACHE_MOUNT_FOLDER": str(folder / "input")}
        with (folder / "log").open("w") as log:
            command = [sys.executable, folder / "script.py"]
            options = {"cwd": folder / "working", "env": variables, "start_new_session": True}
            self.kernels[slug] = Kernel(
                folder, subprocess.Popen(command, stdout=log, stderr=log, **options)
            )
        return {"versionNumber": 1}

    def get_kernel_session_status(self, body):
        code = self.kernels[body["kernelSlug"]].process.poll()
        if code:
            return {"status": "ERROR", "failureMessage": "The kernel ran out of memory."}
        return {"status": "RUNNING" if code is None else "COMPLETE"}

    def list_kernel_session_output(self, body):
        slug, at = body["kernelSlug"], int(body.get("pageToken") or 0)
        working = self.kernels[slug].folder / "working"
        names = sorted(
            str(path.relative_to(working)) for path in working.rglob("*") if path.is_file()
        )
        files = [
            {"fileName": name, "url": f"http://127.0.0.1:{PORT}/output/{slug}/{name}"}
            for name in names
        ]
        return {
            "files": files[at : at + 3],
            "nextPageToken": str(at + 3) if files[at + 3 :] else None,
        }
