# shellcheck shell=bash
# Completion of ffkv and ffkv-cli for bash.
_ffkv() {
  local choice
  COMPREPLY=()
  while IFS= read -r choice; do
    COMPREPLY+=("$choice")
  done < <("$1" __complete "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
}
complete -o default -F _ffkv ffkv ffkv-cli
