#compdef ffkv ffkv-cli
# Completion of ffkv and ffkv-cli for zsh.
_ffkv() {
  local -a choices
  choices=(${(f)"$($words[1] __complete "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"})
  if (($#choices)); then
    compadd -U -- $choices
  else
    _files
  fi
}
compdef _ffkv ffkv ffkv-cli
# In a directory of fpath, this file is itself the function.
if [[ $funcstack[1] == _ffkv ]]; then
  _ffkv
fi
