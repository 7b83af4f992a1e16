#!/usr/bin/env bash
# The image's entry point: `first-model`, `retrain`, or any polyrec command. It chooses the home:
# the shop's if data is mounted or named, or ever was, else the demo's, so that the two never mix.
set -euo pipefail
shopt -s nullglob
data=${DATA_DIR:-/data}
state=${STATE_DIR:-/var/lib/polyrec}

# A folder that cannot be listed would look empty, and the demo shop would be served in place of the real one.
if [[ -e $data && ! (-r $data && -x $data) ]]; then
  echo "polyrec: the container's user cannot read ./data. Run: chmod -R a+rX data" >&2
  exit 1
fi
# xargs splits as a shell would, quotes included, but expands and runs nothing.
words=$(xargs -r printf '%s\n' <<<"${IMPORT_FLAGS:-}")
flags=() sources=()
[[ -z $words ]] || mapfile -t flags <<<"$words"
for table in events items users; do
  for path in "$data/$table"*; do sources+=("--$table" "$path"); done
done
# The flags may name sources of their own, such as a bucket or a database.
if ((${#sources[@]})) || grep -qE '^--(events|items|users)(=|$)' <<<"$words"; then
  sources+=("${flags[@]}")
fi
if ((${#sources[@]})) || [[ -d $state/shop ]]; then
  home=$state/shop
elif others=("$data"/*) && ((${#others[@]})); then
  echo "polyrec: no name in ./data starts with events, items or users. Rename your files, such as to events.csv." >&2
  exit 1
else
  home=$state/demo
fi

case $1 in
first-model)
  if [[ $home == "$state/demo" ]]; then
    exec polyrec demo --home "$home" --no-serve
  elif [[ ! -f $home/models/live.json ]]; then
    exec polyrec train --home "$home" "${sources[@]}"
  elif ((${#sources[@]})); then
    # A bad export must not keep a working model from being served.
    polyrec import --home "$home" "${sources[@]}" || echo "Serving without this import." >&2
  fi
  ;;
retrain) exec polyrec train --home "$home" --every "${RETRAIN_EVERY:-6h}" "${sources[@]}" ;;
*) exec polyrec "$@" --home "$home" ;;
esac
