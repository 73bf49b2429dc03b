"""Colab, Kaggle and their GPUs, as a process sees them: variables, modules and nvidia-smi.

Each function writes what it needs into `folder` and returns the environment variables to set.
"""

import os

T4 = "Tesla T4, 15360"
DENIED = "<access is off>"  # As a secret's value. Kaggle then answers with an HTTP error.

_USERDATA = """
class SecretNotFoundError(Exception): pass
class NotebookAccessError(Exception): pass
class TimeoutException(Exception): pass

asked = []

def get(key):
    asked.append(key)
    secrets = {secrets!r}
    if secrets is None:
        raise TimeoutException(f"Requesting secret {{key}} timed out.")
    if key not in secrets:
        raise SecretNotFoundError(f"Secret {{key}} does not exist.")
    if secrets[key] == {denied!r}:
        raise NotebookAccessError(f"Notebook does not have access to secret {{key}}")
    return secrets[key]
"""

_KAGGLE_SECRETS = """
from urllib.error import HTTPError

class BackendError(Exception): pass

class UserSecretsClient:
    def get_secret(self, label):
        secrets = {secrets!r}
        if secrets is None:
            raise ConnectionError("Connection error trying to communicate with service.")
        if label not in secrets:
            raise BackendError(f"No user secrets exist for kernel id 1 and label {{label}}.")
        if secrets[label] == {denied!r}:
            refusal = HTTPError("", 400, "Bad Request", None, None)
            raise ConnectionError("Connection error trying to communicate.") from refusal
        return secrets[label]
"""


def machine(folder, gpus=()):
    """With no GPU, nvidia-smi fails as it does on a CPU runtime that has the driver's tools."""
    program = folder / "bin" / "nvidia-smi"
    program.parent.mkdir(parents=True, exist_ok=True)
    failure = "echo 'NVIDIA-SMI has failed to communicate with the NVIDIA driver.'; exit 9"
    program.write_text("#!/bin/sh\n" + ("\n".join(f"echo '{gpu}'" for gpu in gpus) or failure))
    program.chmod(0o755)
    return {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}


def colab(folder, gpus=(T4,), secrets=()):
    """With `secrets=None`, the store is out of reach."""
    package = folder / "modules" / "google" / "colab"
    package.mkdir(parents=True, exist_ok=True)
    (package / "__init__.py").touch()
    (package / "userdata.py").write_text(_USERDATA.format(secrets=secrets, denied=DENIED))
    return {
        **machine(folder, gpus),
        "COLAB_RELEASE_TAG": "release-colab-external-images_20260819-060000_RC00",
        "PYTHONPATH": str(folder / "modules"),
    }


def kaggle(folder, gpus=(T4, T4), secrets=(), run_type="Interactive"):
    """Its image is built on Colab's, whose secrets never answer there."""
    variables = colab(folder, gpus, secrets=None)
    (folder / "modules" / "kaggle_secrets.py").write_text(
        _KAGGLE_SECRETS.format(secrets=secrets, denied=DENIED)
    )
    return {**variables, "KAGGLE_KERNEL_RUN_TYPE": run_type}
