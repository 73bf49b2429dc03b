"""A script that calls Kaggle. Each line of its input is a call, and gets one line of JSON."""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

LOG_SECONDS = 3
MISSING = "Kaggle's client is missing or too old. Run: pip install --upgrade kagglehub kagglesdk"
Answer = dict[str, Any]


def download(handle: str) -> Answer:
    import kagglehub

    return {"path": kagglehub.dataset_download(handle)}


def upload(handle: str, folder: str) -> Answer:
    import kagglehub

    kagglehub.dataset_upload(handle, folder, "Saved by agentnb", ignore_patterns=".*")
    return {}


def account() -> Answer:
    """The user's name and quota. The quota is asked first, since its error says more."""
    import kagglehub
    from kagglehub.config import get_kaggle_credentials

    if not get_kaggle_credentials():
        return {"error": "no account", "status": 401}
    quota = _kernels("get_accelerator_quota_statistics", "GetAcceleratorQuotaStatistics").gpu_quota
    left = quota and (quota.total_time_allowed - quota.time_used).total_seconds()
    return {"user": kagglehub.whoami(verbose=False)["username"], "seconds": left}


def dataset(handle: str) -> Answer:
    from kagglesdk.datasets.types.dataset_api_service import ApiGetDatasetStatusRequest

    request = ApiGetDatasetStatusRequest()
    request.owner_slug, request.dataset_slug = handle.split("/")
    return {"state": _client().datasets.dataset_api_client.get_dataset_status(request).status.name}


def push(folder: str, seconds: str) -> Answer:
    """Push a kernel, as `kaggle kernels push` does."""
    about = json.loads(Path(folder, "kernel-metadata.json").read_bytes())
    same = (
        "language",
        "kernel_type",
        "is_private",
        "enable_gpu",
        "enable_internet",
        "machine_shape",
    )
    answer = _kernels(
        "save_kernel",
        "SaveKernel",
        slug=about["id"],
        new_title=about["title"],
        text=Path(folder, about["code_file"]).read_text("utf-8"),
        dataset_data_sources=about["dataset_sources"],
        competition_data_sources=about["competition_sources"],
        session_timeout_seconds=int(seconds),
        **{name: about[name] for name in same},
    )
    invalid = [*answer.invalid_dataset_sources, *answer.invalid_competition_sources]
    return {"refusal": answer.error or "", "invalid": invalid}


def status(handle: str) -> Answer:
    answer = _kernels("get_kernel_session_status", "GetKernelSessionStatus", **_named(handle))
    found = {"state": answer.status.name, "failure": answer.failure_message or "", "log": ""}
    with suppress(OSError, ValueError):  # A log is good to have, and no more.
        if answer.status.name != "QUEUED":
            found["log"] = _log(handle)
    return found


def output(handle: str, folder: str, skipped: str) -> Answer:
    """Download a kernel's output. Only file names are used, so none lands outside the folder."""
    import httpx

    token = None
    while True:
        page = _kernels(
            "list_kernel_session_output",
            "ListKernelSessionOutput",
            page_token=token,
            **_named(handle),
        )
        for file in page.files or ():
            if file.file_name == skipped:
                continue
            download = httpx.stream("GET", file.url, follow_redirects=True, timeout=300)
            with download as answer, Path(folder, Path(file.file_name).name).open("wb") as copy:
                copy.writelines(answer.raise_for_status().iter_bytes())
        if not (token := page.next_page_token):
            return {}


def _log(handle: str) -> str:
    """A kernel's log so far. The SDK's own call would wait for a running one's end."""
    http = _client().http_client()
    http._init_session()
    url = http._get_request_url("kernels/logs/stream", handle)
    deadline, lines = time.monotonic() + LOG_SECONDS, list[bytes]()
    headers = {"Accept": "text/event-stream, */*", "Content-Type": None}  # As Kaggle's own client.
    with http._session.get(url, headers=headers, stream=True, timeout=LOG_SECONDS) as answer:
        if "event-stream" not in answer.headers.get("Content-Type", ""):
            return "".join(one.get("data", "") for one in answer.json() if isinstance(one, dict))
        with suppress(OSError):
            for line in answer.iter_lines(chunk_size=None):
                if line.startswith(b"data: {"):
                    lines.append(line[5:])
                if time.monotonic() > deadline or b"END_OF_LOG" in line:
                    break
    return "".join(json.loads(line).get("data", "") for line in lines)


def _named(handle: str) -> dict[str, str]:
    return dict(zip(("user_name", "kernel_slug"), handle.split("/"), strict=True))


def _client() -> Any:
    from kagglehub.clients import build_kaggle_client

    return build_kaggle_client()


def _kernels(method: str, kind: str, **fields: object) -> Any:
    from kagglesdk.kernels.types import kernels_api_service

    if not hasattr(kernels_api_service, f"Api{kind}Request"):
        raise ImportError(kind)
    request = getattr(kernels_api_service, f"Api{kind}Request")()
    for name, value in fields.items():
        setattr(request, name, value)
    return getattr(_client().kernels.kernels_api_client, method)(request)


def call(action: str, *words: str) -> Answer:
    calls = (download, upload, account, dataset, push, status, output)
    try:
        chosen: Any = next(one for one in calls if one.__name__ == action)
        return dict(chosen(*words))
    except ImportError:
        return {"error": MISSING}
    except Exception as error:  # Kagglehub's errors share no base class.
        code = getattr(getattr(error, "response", None), "status_code", None)
        if isinstance(error, OSError) and not code and not error.errno:
            return {"error": "Can't reach Kaggle. Check that the internet is switched on."}
        return {"error": f"Kaggle says: {error}", "status": code}


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr  # The client prints its progress.
    for line in sys.stdin:
        print(json.dumps(call(*json.loads(line))), file=answers, flush=True)
