# Sourced by the other scripts: makes .venv if need be, installs the project with the extras
# named in $EXTRAS, and puts it first on PATH. An environment named in AGENTNB_VENV is used instead.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${AGENTNB_VENV:-$root/.venv}
installed="$venv/.installed-${EXTRAS:-core}"

if [ ! -x "$venv/bin/python" ]; then
    python=$(command -v python3 || command -v python) || true
    if ! "${python:-false}" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
        echo "agentnb needs Python 3.10 or newer on PATH." >&2
        exit 1
    fi
    "$python" -m venv "$venv" || { rm -f "$venv/bin/python"; exit 1; }
fi
export PATH="$venv/bin:$PATH"
if [ ! "$installed" -nt "$root/pyproject.toml" ]; then
    echo "Installing agentnb in $venv" >&2
    install=(python -m pip install --quiet --disable-pip-version-check)
    if [[ ${EXTRAS:-} == dev ]]; then  # It has uv anyway, which is several times as fast.
        "${install[@]}" uv >&2
        install=(uv pip install --quiet --native-tls --compile-bytecode --python "$venv/bin/python")
    fi
    "${install[@]}" -e "$root${EXTRAS:+[$EXTRAS]}" >&2
    touch "$installed"
fi
