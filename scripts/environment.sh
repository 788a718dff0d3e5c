# Sourced by the scripts beside it: activates .venv, first making it and installing extra $1.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
[ -d "$root/.venv" ] || python3 -m venv "$root/.venv"
source "$root/.venv/bin/activate"
pip install --quiet -e "$root[$1]"
