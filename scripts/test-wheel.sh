#!/bin/sh
# Installs a wheel in a new environment outside the checkout, and runs the README's Python example.
#
#     test-wheel.sh WHEEL
set -eu

place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
python3 -m venv "$place/venv"
"$place/venv/bin/python" -m pip install --quiet --no-compile "$1"
# shellcheck disable=SC2016 # The backquotes are Markdown's.
sed -n '/^```python$/,/^```$/{/^```/!p}' "$(dirname "$0")/../README.md" >"$place/example.py"
grep -q assert "$place/example.py"
cd "$place"
venv/bin/python -I example.py
echo "$(basename "$1") runs the README's example"
