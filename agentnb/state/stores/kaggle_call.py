"""A script that makes one kagglehub call. Its last line of output is the answer, in JSON."""

import json
import sys


def call(action: str, handle: str, folder: str = "") -> dict[str, object]:
    try:
        import kagglehub
    except ImportError:
        return {"error": "This store needs kagglehub. Run: pip install kagglehub"}
    try:
        if action == "download":
            return {"path": kagglehub.dataset_download(handle)}
        kagglehub.dataset_upload(handle, folder, "Saved by agentnb", ignore_patterns=".*")
    except Exception as error:  # Kagglehub's errors share no base class.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if isinstance(error, OSError) and not status and not error.errno:
            return {"error": "Can't reach Kaggle. Check that the internet is switched on."}
        return {"error": f"Kaggle says: {error}", "status": status}
    return {}


if __name__ == "__main__":
    print(f"\n{json.dumps(call(*sys.argv[1:]))}")
